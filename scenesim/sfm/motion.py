"""Posteriors over motion: a Gaussian for each orientation, mixed by its posterior."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scenesim.geometry.arrays import Bools, Floats
from scenesim.sfm.frames import heading_deg, theta_from_orientation
from scenesim.sfm.likelihood import Likelihood, interpolation
from scenesim.sfm.solver import Solver

_NEGLIGIBLE_MASS = 1e-12
_CELLS_AT_ONCE = 2**12

# If the noise has no preferred direction, the mean at one orientation has harmonics of tilt up to
# the third, and so its square has six. A few key tilts then stand for all, with weights of both
# signs. A variance this much smaller than the terms that cancel in it is summed cell by cell.
_HARMONICS = 6
_MAX_CANCELLED = 1e5


@dataclass(frozen=True, eq=False)
class MotionPosterior:
    """The posterior over a motion (tx, ty, tz, wx, wy, wz), in the model's frame and units.

    It is a mixture, with a Gaussian for each orientation of the plane.
    """

    # The flow informs on e, the plane's motion beyond what the assumed self-motion explains. This
    # motion is `offset` + `gain` e, plus independent noise of `spread`.
    likelihood: Likelihood
    solver: Solver
    shape: tuple[int, ...]  # of the batch of trials
    sample_orientations: Callable[[np.random.Generator, int | None], tuple[Floats, Floats]]
    offset: Floats  # (trials, 6)
    gain: Floats
    spread: Floats

    @property
    def mean(self) -> Floats:
        """Shape (..., 6)."""
        return (self.offset + self.gain * self._moments[0]).reshape(*self.shape, 6)

    @property
    def covariance(self) -> Floats:
        """Shape (..., 6, 6). The mixture may have several modes: `sample` shows them."""
        covariance = self._moments[1] * np.outer(self.gain, self.gain) + np.diag(self.spread**2)
        return np.asarray(covariance).reshape(*self.shape, 6, 6)

    @property
    def sd(self) -> Floats:
        """Shape (..., 6)."""
        return np.asarray(np.sqrt(np.diagonal(self.covariance, axis1=-2, axis2=-1)))

    def heading_deg(self) -> tuple[Floats, Floats]:
        """Return the heading of the mean self-motion: degrees right of ahead, and degrees up."""
        return heading_deg(self.mean)

    def sample(self, rng: np.random.Generator, size: int | None = None) -> Floats:
        """Draw motions, shape (..., 6), or (..., size, 6)."""
        slant_deg, tilt_deg = self.sample_orientations(rng, size)
        count = 1 if size is None else size
        thetas = theta_from_orientation(slant_deg, tilt_deg).reshape(-1, count, 2)
        draws = rng.standard_normal((len(thetas), count, 6))
        step = max(_CELLS_AT_ONCE // count, 1)
        for start in range(0, len(thetas), step):
            trials = np.arange(start, min(start + step, len(thetas)))
            means, roots = self.likelihood[trials].motions(thetas[trials])
            draws[trials] = means.mT + np.einsum("tijc,tcj->tci", roots, draws[trials])
        draws = self.offset[:, None] + self.gain * draws + rng.normal(0, self.spread, draws.shape)
        return draws.reshape(*np.shape(slant_deg), 6)

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        likelihood = self.likelihood
        mean, covariance = np.empty((len(likelihood), 6)), np.empty((len(likelihood), 6, 6))
        for solved in self.solver.solve(likelihood, np.arange(len(likelihood))):
            trials, masses = solved.trials, solved.mass[solved.rows]
            is_done = np.zeros(len(trials), bool)
            if likelihood.covariance is None:
                thetas, to_tilts = interpolation(solved.grid, _HARMONICS)
                weights = (masses @ to_tilts.T).reshape(len(trials), -1)
                mean[trials], covariance[trials], is_done = _mix(
                    likelihood[trials], thetas, weights
                )
            for trial, mass in zip(trials[~is_done, None], masses[~is_done], strict=True):
                kept = mass > _NEGLIGIBLE_MASS
                thetas, weights = solved.grid.theta[None, kept], mass[None, kept] / mass[kept].sum()
                mean[trial], covariance[trial], _ = _mix(likelihood[trial], thetas, weights)
        return mean, covariance


def _mix(trials: Likelihood, thetas: Floats, weights: Floats) -> tuple[Floats, Floats, Bools]:
    """Return the mean and covariance of e, and whether they survived rounding, for each trial.

    `thetas` is (1, cells, 2), and `weights` (trials, cells).
    """
    means = np.empty((len(trials), 6, weights.shape[1]))
    covariance = np.zeros((len(trials), 6, 6))
    for start in range(0, weights.shape[1], _CELLS_AT_ONCE):
        part = slice(start, start + _CELLS_AT_ONCE)
        means[..., part], roots = trials.motions(thetas[:, part])
        within = np.einsum("tikc,tjkc->tijc", roots, roots)
        covariance += np.vecdot(within, weights[:, None, None, part])
    mean = np.vecdot(means, weights[:, None])
    means -= mean[..., None]
    covariance += means * weights[:, None] @ means.mT
    cancelled = np.vecdot(means, means) * np.abs(weights).max(axis=1, keepdims=True)
    variances = np.diagonal(covariance, axis1=1, axis2=2)
    return mean, covariance, np.asarray((cancelled <= _MAX_CANCELLED * variances).all(axis=1))
