"""Likelihood-ratio tests of simpler observers: those that hold some of a fit's parameters."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class NestedModel:
    """A simpler model's best fit, beside that of the full one."""

    held: Mapping[str, float]
    """The values that it holds, beyond those that the full model holds."""
    free: int
    """The number of its fitted parameters."""
    log_likelihood: float
    """At its own best fit."""
    statistic: float
    """Twice the log likelihood that it loses."""
    df: int
    """How many parameters fewer it has."""
    edges: int
    """1 if it holds any at 0 or inf, the edge of their range. A sum has one for each subject."""

    @property
    def name(self) -> str:
        return ", ".join(f"{name}={value:g}" for name, value in self.held.items())

    @property
    def aic(self) -> float:
        """Akaike's criterion. It makes no allowance for edges, and so leans to a model on one."""
        return 2 * (self.free - self.log_likelihood)

    @property
    def p(self) -> float:
        """The chance of so large a statistic, if the simpler model is true.

        Half of all samples would take a parameter beyond its edge, and so gain nothing from it:
        each edge takes away a degree of freedom with chance 1/2 (Self and Liang 1987). For several
        edges in one fit that is an upper bound, whatever their correlations (Kodde and Palm 1986).
        """
        from scipy.special import chdtrc

        lost = np.arange(self.edges + 1)
        chances = np.array(
            [math.comb(self.edges, count) / 2**self.edges for count in lost.tolist()]
        )
        is_left = lost < self.df
        tails = chdtrc(self.df - lost[is_left], self.statistic)
        return float(chances[is_left] @ tails) if self.statistic > 0 else 1.0

    def __str__(self) -> str:
        p = f"p = {self.p:.2g}" if self.p > 1e-10 else "p < 1e-10"
        return (
            f"With {self.name}: likelihood ratio statistic {self.statistic:.1f}, df {self.df}, "
            f"{p}; AIC {self.statistic - 2 * self.df:+.1f} from the full model's."
        )

    @classmethod
    def sum(cls, models: Sequence["NestedModel"]) -> "NestedModel":
        """Join the fits of one model to independent subjects, each with parameters of their own."""
        return cls(
            models[0].held,
            sum(model.free for model in models),
            sum(model.log_likelihood for model in models),
            sum(model.statistic for model in models),
            sum(model.df for model in models),
            sum(model.edges for model in models),
        )


def is_on_edge(held: Mapping[str, float]) -> bool:
    """No sd or lapse rate lies below 0, and no noise beyond that of flow that is ignored."""
    return any(value in (0, math.inf) for value in held.values())
