"""Maximum-likelihood fit of the observer to people's responses."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.geometry.arrays import Floats
from scenesim.sfm.answers import as_answers
from scenesim.sfm.nested import NestedModel, is_on_edge
from scenesim.sfm.observer import Observer
from scenesim.sfm.responses import ResponseModel, Stimuli, observer_for
from scenesim.sfm.scoring import Maximum
from scenesim.sfm.search import SHARES, Search, from_log

LOOSE_FACTOR = 10.0  # an interval whose ends differ by more does not identify its parameter
_QUADRATIC_WITHIN = 0.2  # of a log, around its estimate, the log likelihood is near quadratic
_TRADE_OFF = 0.9  # correlation of two estimates


@dataclass(frozen=True, eq=False)
class ObserverFit:
    """The observer that best explains some responses."""

    parameters: dict[str, float]
    """Those that were fitted, and those that were held."""
    intervals: dict[str, tuple[float, float]]
    """Of the fitted ones. An end at 0 or inf is one that the data leave open."""
    confidence: float
    """The level of the intervals."""
    log_likelihood: float
    """Of densities per steradian or per radian, or of the chances of yes and no."""
    trials: int
    """The number of responses."""
    responses: str
    """Their kind, in words."""
    unidentified: tuple[str, ...]
    """The parameters whose intervals span over a factor of 10, or over 0.2 for lapse and bias."""
    notes: tuple[str, ...]
    """What the design cannot tell, such as pairs of parameters that trade off."""
    start: Observer
    """The observer that gave the starting values, the prior and the grid."""
    nested: tuple[NestedModel, ...]
    """The simpler models that it was tested against."""

    @property
    def aic(self) -> float:
        """Akaike's criterion. Of any models of the same responses, the lowest is best."""
        return 2 * (len(self.intervals) - self.log_likelihood)

    def observer(self, aperture_deg: float) -> Observer:
        """Return the fitted observer, for an aperture."""
        return observer_for(self.start, self.parameters, aperture_deg)

    def __str__(self) -> str:
        lines = [
            f"{self.trials} trials of {self.responses}, "
            f"log likelihood {self.log_likelihood:.1f}, AIC {self.aic:.1f}",
            f"{'':10}{'estimate':>10}  {100 * self.confidence:g}% interval",
        ]
        for name, value in self.parameters.items():
            interval = self.intervals.get(name)
            spread = "{:.3g} to {:.3g}".format(*interval) if interval else "fixed"
            lines.append(f"{name:10}{value:10.3g}  {spread}")
        return "\n".join([*lines, *map(str, self.nested), *self.notes])


def fit_observer(
    phi: ArrayLike,
    m: ArrayLike | None = None,
    *,
    aperture_deg: ArrayLike,
    slant_deg: ArrayLike | None = None,
    tilt_deg: ArrayLike | None = None,
    farther: ArrayLike | None = None,
    side_deg: ArrayLike = 90,
    fixed: Mapping[str, float] | None = None,
    against: Sequence[Mapping[str, float]] = (),
    start: Observer | None = None,
    confidence: float = 0.95,
) -> ObserverFit:
    """Fit the observer's sds and a lapse rate to one response for each row of `phi`.

    `phi` is (trials, 8). `m`, shape (6,) or (trials, 6), and `aperture_deg` are for all trials or
    for each. The responses are `slant_deg` and `tilt_deg`, `tilt_deg` alone, or `farther`: true
    where the side of the plane towards `side_deg`, by default the top, was called the farther one.

    The parameters are sd_t, sd_w, sd0, sd1, lapse, and either sd2, if all stimuli have one
    aperture, or sd2_small and sd2_large, its values at 8 and 60 degrees. With `farther` there is
    also bias. `fixed` holds any of them at a value. Each item of `against` holds more of them, and
    that simpler model is tested. `start` gives the starting values, the prior and the grid. The
    search is local, and stays within a factor of 100 of each starting SD. docs/observer.md has the
    method.
    """
    if not 0.5 <= confidence < 1:
        raise InputError(f"confidence must lie from 0.5 to below 1, got {confidence!r}")
    start, stimuli = start or Observer(), Stimuli.of(phi, m, aperture_deg)
    answers = as_answers(len(stimuli), slant_deg, tilt_deg, farther, side_deg)
    search = Search.of(ResponseModel(stimuli, answers, start), fixed or {})
    best, nested = _maximize(search, against)
    names = search.free

    if names and _looks_random(best, answers.log_guess):
        intervals = {name: (0.0, 1.0 if name in SHARES else math.inf) for name in names}
        notes = ["The fit is no better than random responses: check the units and the tilts' sign."]
    else:
        z = NormalDist().inv_cdf((1 + confidence) / 2)
        intervals = {name: _interval(search, best, name, z) for name in names}
        notes = [_looseness(n, *ends) for n, ends in intervals.items() if _is_loose(n, *ends)]
        notes += _combinations(names, best.covariance(), z)
    if not best.converged:
        notes.append("The search stopped before it converged: try other starting values.")
    return ObserverFit(
        parameters=search.values_at(best.point),
        intervals=intervals,
        confidence=confidence,
        log_likelihood=best.value,
        trials=len(stimuli),
        responses=answers.description,
        unidentified=tuple(name for name in names if _is_loose(name, *intervals[name])),
        notes=tuple(notes),
        start=start,
        nested=nested,
    )


def _maximize(
    search: Search, against: Sequence[Mapping[str, float]]
) -> tuple[Maximum, tuple[NestedModel, ...]]:
    """Searches are local, so the full model and each simpler one also start from the other's best.

    Otherwise a search that stopped short would pass for evidence.
    """
    if isinstance(against, Mapping):
        raise InputError(f"against must be a list of simpler models, as in [{dict(against)}]")
    simpler = [search.holding(held) for held in against]
    best, values = search.climb(), []
    for each in simpler:
        starts = each.climb(), each.climb(search.values_at(best.point))
        own = max(starts, key=lambda maximum: maximum.value)
        if own.value > best.value:
            again = search.climb(each.values_at(own.point))
            best = again if again.value > best.value else best
        values.append(own.value)
    return best, tuple(
        NestedModel(
            held=dict(held),
            free=len(each.free),
            log_likelihood=value,
            statistic=2 * max(best.value - value, 0),
            df=len(search.free) - len(each.free),
            edges=int(is_on_edge(held)),
        )
        for held, each, value in zip(against, simpler, values, strict=True)
    )


def _looks_random(best: Maximum, log_guess: float) -> bool:
    """Tell whether a likelihood-ratio test fails to reject that every response is a lapse."""
    from scipy.special import chdtr

    responses, parameters = best.scores.shape
    gain = max(best.value - responses * log_guess, 0)
    return bool(chdtr(parameters, 2 * gain) < 0.999)


def _interval(search: Search, best: Maximum, name: str, z: float) -> tuple[float, float]:
    index = search.free.index(name)
    reach = z * math.sqrt(best.covariance()[index, index])
    if reach < _QUADRATIC_WITHIN:
        ends = [best.point[index] + side * reach for side in (-1, 1)]
    else:
        ends = [search.scoring.profile_limit(best, index, side, z) for side in (-1, 1)]
    low, high = (from_log(name, end) for end in ends)
    return low, min(high, 1.0) if name in SHARES else high


def _is_loose(name: str, low: float, high: float) -> bool:
    return high - low > 0.2 if name in SHARES else high > LOOSE_FACTOR * low


def _looseness(name: str, low: float, high: float) -> str:
    if low == 0 and high == math.inf:
        known = "any value fits about as well"
    elif low == 0:
        known = f"they only show that it is below {high:.3g}"
    elif high == math.inf:
        known = f"they only show that it is above {low:.3g}"
    else:
        known = f"anything from {low:.3g} to {high:.3g} fits"
    return f"These trials do not identify {name}: {known}."


def _combinations(names: list[str], covariance: Floats, z: float) -> list[str]:
    """Describe pairs that trade off, and how well a factor common to all the sds is known."""
    errors = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(errors, errors)
    notes = [
        f"{names[i]} and {names[j]} trade off (correlation {correlation[i, j]:+.2f}): "
        f"{'raising both' if correlation[i, j] > 0 else 'raising one and lowering the other'} "
        "changes the fit little."
        for i, j in np.argwhere(np.triu(np.abs(correlation), 1) > _TRADE_OFF)
    ]
    common = np.array([name not in SHARES for name in names], dtype=np.float64)
    if common.sum() > 1:
        factor = math.exp(min(z / math.sqrt(common @ np.linalg.solve(covariance, common)), 50))
        notes.append(
            f"With their ratios held, the fitted sds are known to a common factor of {factor:.3g}. "
            "Scaling all sds together with phi and m changes nothing, so their size rests on the "
            "units of the stimuli."
        )
    return notes
