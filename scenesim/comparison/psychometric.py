"""Psychometric functions for a choice between two, fitted by penalised maximum likelihood.

Sensitivity grows as a power of the difference, and on a share of trials, the lapses, the answer is
a guess. With an exponent of 1 that is the cumulative Gaussian of an observer with fixed noise.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy  # its parts load on first use, so a process that only draws tables does without them
from numpy.typing import ArrayLike

from scenesim.geometry.arrays import Bools, Floats

CRITERION = 0.75
EXPONENTS = (0.25, 8.0)
MAX_LAPSE = 0.49  # from a half on, the function never reaches the criterion
# Weak priors, without which a few hundred trials are often fitted by a step with many lapses.
LOG_EXPONENT_SD = 0.7  # about 0
ERRORS_BETA = 10  # the share of errors at the ceiling, half the lapse, is Beta(1, this)
REACH = 10  # thresholds are sought up to this factor beyond the differences
MISFIT = 0.01  # the p below which the points scatter too widely about the function
MIN_SCENES = 10  # from which their own spread is trusted
NEVER = 1e-12


class Threshold(NamedTuple):
    """The 75% point and its interval, whose ends are 0 and inf where the answers set no limit."""

    threshold: float  # NaN if it lies outside the differences that were tried
    low: float
    high: float
    exponent: float  # NaN if no function goes with the threshold
    lapse: float
    note: str = ""


def share_correct(
    difference: ArrayLike, threshold: ArrayLike, exponent: ArrayLike, lapse: ArrayLike
) -> Floats:
    """Return the function that reaches 75% at `threshold`, lapses included."""
    attentive = np.subtract(1, lapse)
    at_threshold = scipy.special.ndtri(0.5 + (CRITERION - 0.5) / attentive)
    z = at_threshold * np.divide(difference, threshold) ** exponent
    return np.asarray(0.5 + attentive * (scipy.special.ndtr(z) - 0.5))


@dataclass(frozen=True, eq=False)
class _Answers:
    """Parameters are the logarithms of the threshold and of the exponent, and the lapse."""

    differences: Floats
    shares: Floats
    trials: Floats
    bounds: Floats  # (3, 2)

    def predict(self, parameters: Floats) -> Floats:
        threshold, exponent, lapse = parameters[..., None]
        shares = share_correct(self.differences, np.exp(threshold), np.exp(exponent), lapse)
        return np.asarray(np.minimum(shares, 1 - NEVER))

    def deviance(self, parameters: Floats) -> Floats:
        p, seen = self.predict(parameters), self.shares
        divergence = scipy.special.rel_entr(seen, p) + scipy.special.rel_entr(1 - seen, 1 - p)
        return np.asarray(2 * divergence @ self.trials)

    def cost(self, parameters: Floats) -> Floats:
        _, log_exponent, lapse = parameters
        penalty = (log_exponent / LOG_EXPONENT_SD) ** 2 - 2 * (ERRORS_BETA - 1) * np.log1p(
            -lapse / 2
        )
        return np.asarray(self.deviance(parameters) + penalty)

    def free(self, parameters: Floats) -> Bools:
        """Say which parameters are not held at a bound. The threshold always counts."""
        is_inside = (self.bounds[:, 0] < parameters) & (parameters < self.bounds[:, 1])
        return np.append(True, is_inside[1:])

    def search(self, log_thresholds: ArrayLike) -> tuple[Floats, Floats]:
        """Return the best parameters on a grid, and their cost, for each of some thresholds."""
        least, most = self.bounds[2]
        lapses = least + (most - least) * np.linspace(0, 1, 13) ** 2
        axes = (
            np.atleast_1d(log_thresholds),
            np.log(np.geomspace(*EXPONENTS, 17)),
            np.unique(lapses),
        )
        grid = np.reshape(np.meshgrid(*axes, indexing="ij"), (3, len(axes[0]), -1))
        costs = self.cost(grid)
        rows, best = np.arange(len(costs)), costs.argmin(axis=1)
        return grid[:, rows, best].T, costs[rows, best]

    def refine(self, start: Floats, hold_threshold: bool = False) -> tuple[Floats, float]:
        bounds = self.bounds.copy()
        if hold_threshold:
            bounds[0] = start[0]
        steps = 1e-7 * np.eye(3, 4, k=1)

        def with_gradient(parameters: Floats) -> tuple[float, Floats]:
            here, *beside = self.cost(parameters[:, None] + steps)
            return here, (beside - here) / 1e-7

        result = scipy.optimize.minimize(with_gradient, start, jac=True, bounds=bounds)
        return result.x, float(result.fun)

    def profile(self, log_threshold: float) -> float:
        return self.refine(self.search(log_threshold)[0][0], hold_threshold=True)[1]


def fit_threshold(
    differences: Floats,
    shares: Floats,
    trials: ArrayLike,
    *,
    confidence: float = 0.95,
    lapse: float | None = None,
    covariance: Floats | None = None,
) -> Threshold:
    """Fit the shares correct. A `lapse` is held, and otherwise it is fitted.

    A person's trials are independent. A model observer answers the same scenes at all differences,
    and `covariance` is that of one scene's scores. Its function may have any shape, so its interval
    takes in that of an interpolation too. Any fit that is poor gives way to the interpolation.
    """
    tried = np.argsort(differences)[np.count_nonzero(differences == 0) :]
    if not len(tried):
        return Threshold(math.nan, 0, math.inf, math.nan, math.nan, "no difference is above 0")
    least, most = differences[tried[[0, -1]]].tolist()
    lapses = (0, MAX_LAPSE) if lapse is None else (lapse, lapse)
    bounds = np.array([np.log([least / REACH, most * REACH]), np.log(EXPONENTS), lapses])
    counts = np.broadcast_to(np.asarray(trials, np.float64), differences.shape)[tried]
    answers = _Answers(differences[tried], shares[tried], counts, bounds)
    spread = None
    if covariance is not None and counts[0] >= MIN_SCENES:
        spread = covariance[np.ix_(tried, tried)]

    best, low, high = _fit(answers, confidence, spread)
    fit = Threshold(math.exp(best[0]), low, high, math.exp(best[1]), float(best[2]))
    crossing, start, end = _interpolate(answers, confidence, spread)
    if _fits_poorly(answers, best, spread):
        fit = Threshold(crossing, start, end, math.nan, math.nan, "poor fit: interpolated")
    elif covariance is not None:
        fit = fit._replace(low=min(low, start), high=max(high, end))
    # Nothing is known of the function beyond the differences, but that it goes on rising.
    low, high = min(fit.low, most), max(fit.high, least)
    if least <= fit.threshold <= most:
        return fit._replace(low=low, high=high)
    side = "below" if fit.threshold < least else "above"
    return Threshold(math.nan, low, high, math.nan, math.nan, f"{side} the range")


def _fit(
    answers: _Answers, confidence: float, spread: Floats | None
) -> tuple[Floats, float, float]:
    """Return the best parameters, and the ends of the threshold's profile-likelihood interval."""
    grid = np.linspace(answers.bounds[0, 0], answers.bounds[0, 1], 61)
    starts, costs = answers.search(grid)
    best, cost = min(map(answers.refine, starts[np.argsort(costs)[:3]]), key=lambda fit: fit[1])
    limit = cost + _quantile(answers, confidence, spread) ** 2 * _design_effect(
        answers, best, spread
    )
    inside = np.append(grid[costs < limit], best[0])

    def excess(log_threshold: float) -> float:
        return answers.profile(log_threshold) - limit

    low = _end(excess, inside.min(), grid[grid < inside.min()][::-1]) or 0
    high = _end(excess, inside.max(), grid[grid > inside.max()]) or math.inf
    return best, low, high


def _end(excess: Callable[[float], float], inside: float, outwards: Floats) -> float | None:
    """Return the threshold at which the interval ends, if it does."""
    for beyond in outwards:
        if excess(beyond) > 0:
            if excess(inside) >= 0:  # the search from the grid fell short of the best fit
                return math.exp(beyond)
            return math.exp(scipy.optimize.brentq(excess, inside, beyond, xtol=1e-4))
        inside = beyond
    return None


def _quantile(answers: _Answers, confidence: float, spread: Floats | None) -> float:
    level = (1 + confidence) / 2
    if spread is None:
        return float(scipy.special.ndtri(level))
    return float(scipy.special.stdtrit(answers.trials[0] - 1, level))


def _design_effect(answers: _Answers, best: Floats, spread: Floats | None) -> float:
    """Return the threshold's variance, over what it would be under binomial trials.

    Guesses that count a half lower it, and scenes that serve every difference may raise it.
    """
    if spread is None:
        return 1
    p = answers.predict(best)
    sd = np.sqrt(p * (1 - p))
    slopes = (answers.predict(best[:, None] + 1e-6 * np.eye(3)) - p) / 1e-6
    pull = np.linalg.pinv((slopes[answers.free(best)] / sd).T)[0] / sd  # of each share on it
    variance = float(pull @ spread @ pull)
    return variance / float(pull**2 @ sd**2) if variance > 0 else 1


def _fits_poorly(answers: _Answers, best: Floats, spread: Floats | None) -> bool:
    deviance, freedom = answers.deviance(best), len(answers.shares) - answers.free(best).sum()
    if spread is not None and spread.trace() > 0:
        deviance = deviance * (answers.shares @ (1 - answers.shares)) / spread.trace()
    return bool(freedom > 0 and scipy.special.chdtrc(freedom, deviance) < MISFIT)


def _interpolate(answers: _Answers, confidence: float, spread: Floats | None) -> list[float]:
    """Return where a monotone cubic through the shares reaches the criterion, or inf if nowhere.

    Then comes the interval, from where the cubic is last surely below to where it is surely above.
    """
    knots, shares = np.append(0, answers.differences), np.append(0.5, answers.shares)
    dense = np.linspace(knots[:-1], knots[1:], 500).T.ravel()
    nudges = np.diag(np.append(0, np.full(len(answers.shares), 1e-6)))  # none, then each in turn
    cubics = scipy.interpolate.PchipInterpolator(knots, shares[:, None] + nudges)(dense)
    curve, weights = cubics[:, 0], (cubics[:, 1:] - cubics[:, :1]) / 1e-6
    of_one = np.diag(answers.shares * (1 - answers.shares)) if spread is None else spread
    error = np.sqrt(((weights @ (of_one / answers.trials)) * weights).sum(axis=1).clip(0))
    # The true function may bend between two differences by as much again as the cubic does.
    bend = curve - np.interp(dense, knots, shares)
    margin = np.hypot(_quantile(answers, confidence, spread) * error, bend)
    high = dense[curve - margin >= CRITERION].min(initial=math.inf)
    low = dense[(curve + margin < CRITERION) & (dense < high)].max(initial=0)
    crossing = dense[(curve >= CRITERION) & (dense > low)].min(initial=math.inf)
    return [float(crossing), float(low), float(high)]
