"""Test one table against its theory, with the scene as the unit.

Cells are pooled into a few contrasts that are fixed in advance. Each contrast gets a t test of the
scenes' residuals, after the formula's stated accuracy is taken off the error; or, if its outcome is
rare, a bound that needs no variance. Bonferroni's rule joins the contrasts. The same sums say
how likely the test would be to reject a wrong theory.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy  # its parts load on first use, so a process that only draws tables does without them

from scenesim.geometry.arrays import Bools, Floats, Ints
from scenesim.theory.medium import Prediction

MIN_SCENES = 10
SCENES_PER_PART = 5
MAX_PARTS = 20
# A formula that is less accurate than both of these is neither shown nor tested.
LOOSE, NEGLIGIBLE = 0.25, 0.002
COMMON = 8  # effective scenes that must show an outcome, and its opposite, for a t test
SURELY_COMMON = 9  # so that another run would get a t test too
LUCKY = 0.001  # the share of runs whose variance may be too low by more than `power` allows for
TINY = 1e-300
ROUNDING = 1e-7  # the share of pixels that float32 depth can move across an edge


@dataclass(frozen=True)
class Outcome:
    p_value: float  # for the whole table, not yet adjusted for the run's other tables
    contrasts: int
    rare: int  # contrasts held only to a bound that needs no variance
    cells_left_out: int  # that have no accurate formula
    varies: bool  # whether any contrast has had both hits and misses


def where_accurate(theory: Prediction) -> Prediction:
    """Return a formula's values and accuracies, with NaN in the cells where it is too rough."""
    is_accurate = theory.accuracy <= np.maximum(LOOSE * theory.value, NEGLIGIBLE)
    return Prediction(*(np.where(is_accurate, part, np.nan) for part in theory))


class Sums(NamedTuple):
    """Sums over scenes, for each contrast. In one scene it counts `hits` out of `tries`."""

    hits: Floats
    misses: Floats  # for cells of a histogram, the pixels in none of them
    tries: Floats
    allowance: Floats  # the hits by which the formula may be off
    residual: Floats  # hits, less those that the formula expects
    residual_squared: Floats
    residual_cubed: Floats
    hits_squared: Floats
    misses_squared: Floats

    @property
    def observed(self) -> Floats:
        return self.hits / self.tries

    @property
    def excess(self) -> Floats:
        """The part of the residual that the formula's accuracy does not explain."""
        forgiven = self.allowance + ROUNDING * self.tries
        return np.asarray(np.sign(self.residual) * np.maximum(np.abs(self.residual) - forgiven, 0))

    @property
    def null(self) -> Floats:
        """The share nearest to the observed one that the formula's accuracy allows."""
        return np.clip(self.observed - self.excess / self.tries, 0, 1)

    @property
    def effective_scenes(self) -> Floats:
        """Kish's effective number of scenes that show hits, or that show misses if fewer do."""
        hits = self.hits**2 / np.maximum(self.hits_squared, TINY)
        misses = self.misses**2 / np.maximum(self.misses_squared, TINY)
        return np.minimum(hits, misses)


class Evidence:
    """Running sums over scenes, for one table's contrasts."""

    def __init__(self, theory: Prediction, order: Ints | None, scenes: int) -> None:
        value, accuracy = theory.value.ravel(), theory.accuracy.ravel()
        covered = np.flatnonzero(np.isfinite(value))
        self.left_out = value.size - covered.size
        _, rank = np.unique(
            covered if order is None else order.ravel()[covered], return_inverse=True
        )
        self._available = int(rank.max(initial=-1)) + 1
        self.contrasts = sum(self._splits(scenes))
        # The finest split is summed even if it is not tested, to tell what more scenes would do.
        splits = sorted({*self._splits(scenes), *self._splits(MAX_PARTS * SCENES_PER_PART)})
        self._parts = np.repeat(splits, splits) if splits else np.ones(1)  # of each column's split
        columns, first = len(self._parts), 0
        self._weights = np.zeros((value.size, columns))
        for parts in splits:
            self._weights[covered, first + rank * parts // self._available] = 1
            first += parts
        self._cells = np.maximum(self._weights.sum(axis=0), 1)
        self._expected = self._weights * np.nan_to_num(value)[:, None]
        self._allowed = self._weights * np.nan_to_num(accuracy)[:, None]
        self.scenes, self._most_tries = 0, np.zeros(columns)
        self._is_exclusive = np.ones(columns, bool)  # so far, its cells add up to 1 at most
        self._counts = np.zeros((7, columns))
        # [i, j] is the sum of residual^i tries^j, which gives the residuals of a shifted theory.
        self._moments = np.zeros((4, 4, columns))

    def _splits(self, scenes: int) -> list[int]:
        """Return the numbers of parts into which the table is split. Each part is a contrast."""
        finest = min(self._available, MAX_PARTS, scenes // SCENES_PER_PART)
        # The halves show an error that is spread thinly over many cells.
        return [parts for parts in sorted({2, finest}) if 0 < parts <= finest]

    def _is_tested(self, scenes: int) -> Bools:
        """Return which columns a run of so many scenes could test."""
        return np.asarray(self._parts <= max(self._splits(scenes), default=0))

    def add(self, above: Floats, below: Floats) -> None:
        """Add scenes: the numerators and denominators of the cells, each (scenes, cells)."""
        hits, tries = above @ self._weights, below @ self._weights
        elsewhere = tries / self._cells - hits  # a histogram's pixels in none of these cells
        self._is_exclusive &= (elsewhere >= -ROUNDING * tries).all(axis=0)
        allowance, misses = below @ self._allowed, tries - hits
        terms = [hits, tries, allowance, elsewhere, hits**2, misses**2, elsewhere**2]
        self._counts += np.sum(terms, axis=1)
        residual = hits - below @ self._expected
        self._moments += np.einsum("isc,jsc->ijc", _powers(residual), _powers(tries))
        self._most_tries = np.maximum(self._most_tries, tries.max(axis=0))
        self.scenes += len(hits)

    def _sums(self, shift: Floats | float = 0.0) -> Sums:
        """Return the sums for a theory whose shares are all higher by `shift`."""
        hits, tries, allowance, elsewhere, hits_squared, misses_squared, elsewhere_squared = (
            self._counts
        )
        m = self._moments
        return Sums(
            hits=hits,
            misses=np.where(self._is_exclusive, elsewhere, tries - hits),
            tries=tries,
            allowance=allowance,
            residual=m[1, 0] - shift * m[0, 1],
            residual_squared=m[2, 0] - 2 * shift * m[1, 1] + shift**2 * m[0, 2],
            residual_cubed=(
                m[3, 0] - 3 * shift * m[2, 1] + 3 * shift**2 * m[1, 2] - shift**2 * shift * m[0, 3]
            ),
            hits_squared=hits_squared,
            misses_squared=np.where(self._is_exclusive, elsewhere_squared, misses_squared),
        )

    def outcome(self) -> Outcome:
        tried = (self._most_tries > 0) & self._is_tested(self.scenes)
        sums = Sums(*(each[tried] for each in self._sums()))
        by_t = 2 * scipy.special.stdtr(self.scenes - 1, -_t_statistic(sums, self.scenes))
        is_common = sums.effective_scenes > COMMON
        least = np.where(is_common, by_t, _bound(sums, self._most_tries[tried])).min(initial=1)
        return Outcome(
            p_value=min(1.0, float(least) * self.contrasts),
            contrasts=self.contrasts,
            rare=self.contrasts - int(is_common.sum()),
            cells_left_out=self.left_out,
            varies=bool(sums.effective_scenes.any()),
        )

    def power(self, errors: Floats, scenes: int, level: float) -> Floats:
        """Return the chance that so many scenes like these give the table a p below `level`.

        The theory is taken to be off from the measured values by each relative error: too high or
        too low, whichever is harder to see. Only the best contrast with a t test is counted.

        A few scenes may scatter little by luck, and the best of many contrasts often does. So a
        contrast counts only if it would show the error with its variance at an upper limit too.
        """
        own, growth = self._sums(), scenes / self.scenes
        with np.errstate(divide="ignore", invalid="ignore"):
            # A share near 1 cannot be far off, so it is the rest that has to show the error.
            lesser = np.minimum(own.hits, own.misses)
            wrong = own.residual + np.array([errors, -errors])[..., None] * lesser
            # The formula's own error may hide as much again as the test forgives.
            sums = self._sums(wrong / own.tries)._replace(allowance=2 * own.allowance)
            t = _t_statistic(Sums(*(growth * each for each in sums)), scenes)
        freedom, effective = scenes - 1, growth * own.effective_scenes
        critical = -scipy.special.stdtrit(freedom, level / sum(self._splits(scenes)) / 2)
        is_sure = (effective > SURELY_COMMON) & (t * _luckiest_scatter(effective) > critical)
        best = np.where(is_sure & self._is_tested(scenes), t, 0).max(axis=-1)
        # The noncentral t distribution is nearly normal, with this spread.
        spread = np.sqrt(1 + critical**2 / (2 * freedom))
        return np.asarray(scipy.special.ndtr((best.min(axis=0) - critical) / spread))


def _luckiest_scatter(scenes: Floats) -> Floats:
    """Return the sample SD, over the true one, below which only `LUCKY` runs fall (chi-square)."""
    freedom = np.maximum(scenes - 1, 1)
    return np.asarray(np.sqrt(scipy.special.chdtri(freedom, 1 - LUCKY) / freedom))


def _powers(values: Floats) -> Floats:
    squares = values**2
    return np.array([np.ones_like(values), values, squares, squares * values])


def _t_statistic(sums: Sums, n: int) -> Floats:
    """Return the size of Student's t, with the variance that the null value would have.

    A skewed sample that lacks its rare large values has too low a mean and too low a variance. So
    the variance is carried to the null value: in proportion to the mean squared, or along the
    sample's own skew, whichever makes it larger.
    """
    mean = sums.residual / n
    variance = np.maximum(sums.residual_squared - n * mean**2, 0) / (n - 1)
    third_moment = (sums.residual_cubed - 3 * mean * sums.residual_squared) / n + 2 * mean**3
    with np.errstate(divide="ignore", invalid="ignore"):
        growth = np.maximum(sums.null / sums.observed, (1 - sums.null) / (1 - sums.observed))
        slope = np.nan_to_num(third_moment / variance, posinf=0, neginf=0)
        at_null = np.maximum(variance * growth**2, variance - slope * sums.excess / n)
        return np.where(sums.excess == 0, 0, np.abs(sums.excess) / np.sqrt(n * at_null))


def _bound(sums: Sums, most_tries: Floats) -> Floats:
    """Return the lesser of Hoeffding's (1963) and Markov's bounds, which hold for any shares."""
    observed, null = sums.observed, sums.null
    divergence = scipy.special.rel_entr(observed, null) + scipy.special.rel_entr(
        1 - observed, 1 - null
    )
    hoeffding = np.exp(-sums.tries / most_tries * divergence)
    markov = np.where(observed > null, null / np.maximum(observed, TINY), 1)
    return np.asarray(2 * np.minimum(hoeffding, markov))
