"""The sizes of clutter's objects: one size, or a distribution."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from scenesim.geometry.arrays import Floats
from scenesim.settings import Number, Positive, PositiveInterval, SettingError, Settings

NODES = 24  # of the quadrature that stands for a continuous distribution in theory


class MixedSizes(Settings):
    """A distribution of sizes, in place of one size. Give `uniform`, `power_law` or `values`."""

    uniform: PositiveInterval | None = None
    """`[low, high]`, between which all sizes are equally common."""
    power_law: PositiveInterval | None = None
    """`[low, high]`, between which the density of sizes goes as size to the power of `-exponent`.
    """
    exponent: Annotated[Number, Field(ge=-10, le=10)] | None = None
    """That of `power_law`, from -10 to 10."""
    values: Annotated[tuple[Positive, ...], Field(min_length=1, max_length=32)] | None = None
    """Up to 32 sizes."""
    weights: tuple[Positive, ...] | None = None
    """The relative number of objects of each of the `values`. Without this they are equally common.
    """

    @model_validator(mode="after")
    def _check(self) -> Self:
        law = self.given("uniform", "power_law", "values")
        if (law == "power_law") != (self.exponent is not None):
            raise SettingError("goes with power_law, and is then required", "exponent")
        if self.weights is not None and len(self.weights) != len(self.values or ()):
            raise SettingError("needs one weight for each of the values", "weights")
        return self

    @property
    def largest(self) -> float:
        return max(self.uniform or self.power_law or self.values or ())

    def nodes(self, count: int = NODES) -> tuple[Floats, Floats]:
        """Return sizes, and weights that sum to 1, over which to average smooth functions."""
        if self.values:
            sizes, weights = np.array(self.values), np.array(self.weights or [1] * len(self.values))
        else:
            low, high = np.log(self.uniform or self.power_law or ())
            places, weights = np.polynomial.legendre.leggauss(count)
            sizes = np.exp(low + (high - low) * (places + 1) / 2)
            weights = weights * sizes ** (1 - (self.exponent or 0))
        return sizes, weights / weights.sum()

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Return `count` sizes, or just one if it is the size of all."""
        if self.values and len(self.values) == 1:
            return np.array(self.values, np.float64)
        if self.values:
            sizes, weights = self.nodes()
            return rng.choice(sizes, count, p=weights)
        low, high = self.uniform or self.power_law or (0, 0)
        power, shares = 1 - (self.exponent or 0), rng.random(count)
        if power == 0:
            return np.asarray(low * (high / low) ** shares)
        return np.asarray(
            low * np.exp(np.log1p(shares * np.expm1(power * np.log(high / low))) / power)
        )
