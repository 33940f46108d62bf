"""Posteriors over motion: a Gaussian for each orientation, mixed by its posterior."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scenesim.geometry.arrays import Floats
from scenesim.sfm.frames import flow_matrix, heading_deg, theta_from_orientation
from scenesim.sfm.likelihood import Likelihood
from scenesim.sfm.solver import Solver

_NEGLIGIBLE_MASS = 1e-12
_CELLS_AT_ONCE = 2**14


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
        for trial, theta in enumerate(thetas):
            means, roots = _given(self.likelihood[np.array([trial])], theta)
            draws[trial] = means + np.einsum("cij,cj->ci", roots, draws[trial])
        draws = self.offset[:, None] + self.gain * draws + rng.normal(0, self.spread, draws.shape)
        return draws.reshape(*np.shape(slant_deg), 6)

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        likelihood = self.likelihood
        mean, covariance = np.zeros((len(likelihood), 6)), np.zeros((len(likelihood), 6, 6))
        for solved in self.solver.solve(likelihood, np.arange(len(likelihood))):
            for trial, mass in zip(solved.trials, solved.mass[solved.rows], strict=True):
                kept = mass > _NEGLIGIBLE_MASS
                weights, thetas = mass[kept] / mass[kept].sum(), solved.grid.theta[kept]
                means = np.empty((len(weights), 6))
                for start in range(0, len(weights), _CELLS_AT_ONCE):
                    part = slice(start, start + _CELLS_AT_ONCE)
                    means[part], roots = _given(likelihood[np.array([trial])], thetas[part])
                    covariance[trial] += np.tensordot(weights[part], roots @ roots.mT, 1)
                mean[trial] = weights @ means
                means -= mean[trial]
                covariance[trial] += means.T * weights @ means
        return mean, covariance


def _given(trial: Likelihood, theta: Floats) -> tuple[Floats, Floats]:
    """Return the mean of e, (cells, 6), and a root of its covariance, at each orientation.

    This is ridge regression of r on A, by QR since the noise may be tiny.
    """
    used, roots = trial.noise_roots()
    flows = flow_matrix(theta)[:, used]
    residual = trial.phi[0, used] + flows @ trial.m[0]
    data = np.linalg.inv(roots) @ np.dstack([flows * trial.motion_sd, residual])
    ridge = np.broadcast_to(np.eye(6, 7), (len(theta), 6, 7))
    triangle = np.asarray(np.linalg.qr(np.concatenate([data, ridge], axis=1), mode="r"))
    root = trial.motion_sd[:, None] * np.linalg.inv(triangle[:, :6, :6])
    return np.einsum("cij,cj->ci", root, triangle[:, :6, 6]), root
