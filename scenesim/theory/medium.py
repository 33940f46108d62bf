"""Clutter and images in neutral terms: all that the formulas know of a scene."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Shape = Literal["disk", "square", "sphere"]
Weighted = tuple[tuple[float, float], ...]  # (value, weight) pairs whose weights sum to 1


@dataclass(frozen=True, kw_only=True)
class Layer:
    """A slab of objects without lateral limit, whose centres are Poisson."""

    shape: Shape
    depth: tuple[float, float]  # z of the centres; the near face may lie behind the eye
    density: float  # centres per cubic metre, averaged over the slab
    sizes: Weighted  # radius, or width for squares
    # Angles in radians between the normals and `axis`, at uniform azimuth; None is isotropic.
    # Squares are also spun uniformly about their normals.
    inclinations: Weighted | None = None
    axis: tuple[float, float, float] = (0.0, 0.0, 1.0)
    # Relative density at evenly spaced depths from face to face, linear between, with mean 1.
    profile: tuple[float, ...] = (1.0, 1.0)

    @property
    def reach(self) -> float:
        """The farthest that a point of any object lies from its centre."""
        largest = max(size for size, _ in self.sizes)
        return largest * 0.5**0.5 if self.shape == "square" else largest

    @property
    def size_shares(self) -> tuple[Floats, Floats]:
        """The sizes, and the share of all silhouette area that each accounts for."""
        sizes, weights = np.array(self.sizes, dtype=np.float64).T
        return sizes, weights * sizes**2 / (weights @ sizes**2)

    @property
    def mean_area(self) -> float:
        """The mean area of one side of a leaf, or of a sphere's cross-section."""
        mean_square = sum(weight * size**2 for size, weight in self.sizes)
        return mean_square if self.shape == "square" else np.pi * mean_square

    def density_at(self, z: ArrayLike) -> Floats:
        """Centres per cubic metre at depth z."""
        depths = np.linspace(*self.depth, len(self.profile))
        relative = np.interp(np.asarray(z, float), depths, self.profile, 0, 0)
        return np.asarray(self.density * relative)

    @cached_property
    def _profile_tables(self) -> tuple[Floats, Floats, Floats]:
        """The profile, its integral up to each node in steps, and its rise over each step."""
        profile = np.array(self.profile)
        return profile, np.cumsum(profile) - (profile + profile[0]) / 2, np.diff(profile)

    def column(self, z: ArrayLike) -> Floats:
        """Centres per square metre that are nearer than z, those behind the eye included."""
        near, far = self.depth
        profile, before, rises = self._profile_tables
        step = (far - near) / (len(profile) - 1)
        position = (np.clip(z, near, far) - near) / step
        cell = np.minimum(position.astype(np.intp), len(profile) - 2)
        part = position - cell
        within = part * (profile[cell] + part * rises[cell] / 2)
        return np.asarray(self.density * step * (before[cell] + within))

    def unevenness(self, z: Floats) -> Floats:
        """Centres per square metre, within reach of z, that the density at z fails to account for.

        Formulas that treat objects as flat in depth err in proportion to this.
        """
        even = self.density_at(z) * self.reach
        before, at, after = (self.column(z + k * self.reach) for k in (-1, 0, 1))
        return np.asarray(np.abs(at - before - even) + np.abs(after - at - even))


@dataclass(frozen=True, eq=False, kw_only=True)
class Window:
    """The pixels of an eye at the origin that looks along +z, and the planes that it sees."""

    x: Floats  # x/z of each column that is measured, ascending; there may be breaks
    y: Floats  # y/z of each row
    pitch: float  # between neighbouring pixels, on the plane z = 1
    # Each plane's (a, b, c), such that it has 1/z = a x + b y + c. All eyes are on one side of it.
    planes: tuple[tuple[float, float, float], ...] = ()


class Prediction(NamedTuple):
    """A formula's values, NaN where it does not apply, and a bound on their absolute error."""

    value: Floats
    accuracy: Floats
