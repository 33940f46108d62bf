"""The likelihood of a plane's orientation, with motion integrated out in closed form.

With object motion N(0, S) and flow noise N(0, R), r = phi + A m is N(0, C), C = A S A' + R.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from scenesim.geometry.arrays import Floats, Ints
from scenesim.sfm.frames import FLOW_TERMS, theta_from_radians
from scenesim.sfm.grids import TURN, Grid

# Flow noise is kept above this share of the largest motion sd, so that C is never singular.
NOISE_FLOOR = 1e-7
_NO_NOISE = 1e-100  # an sd that stands for 0, by which the kernels would divide

# Rolling the stimulus turns shear at twice the angle and nothing faster. So, if R has no preferred
# direction, r' C^-1 r has harmonics of tilt up to the fourth, and nine tilts give it at all others.
_HARMONICS = 4
_MAX_INTERPOLATED = 1e9  # larger values would bury a narrow peak in their rounding


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Some trials, and what an observer assumes of them. Arrays have one row a trial."""

    phi: Floats
    m: Floats
    motion_sd: Floats  # (6,)
    noise_sd: Floats  # (8,) or (trials, 8); inf where a component is ignored
    covariance: Floats | None = None  # (trials, 8, 8), added to the flow noise

    def __len__(self) -> int:
        return len(self.phi)

    def __getitem__(self, trials: Ints) -> "Likelihood":
        return replace(
            self,
            phi=self.phi[trials],
            m=self.m[trials],
            noise_sd=self.noise_sd if self.noise_sd.ndim == 1 else self.noise_sd[trials],
            covariance=None if self.covariance is None else self.covariance[trials],
        )

    def noise_roots(self) -> tuple[Ints, Floats]:
        """Return the k components that count, and Cholesky factors of R, (trials or 1, k, k)."""
        sd = np.atleast_2d(self.noise_sd)
        used = np.flatnonzero(np.isfinite(sd).all(axis=0))
        floor = NOISE_FLOOR * (self.motion_sd.max() or 1.0)
        roots = np.maximum(sd[:, used, None], floor) * np.eye(len(used))
        if self.covariance is None:
            return used, roots
        # The diagonal is nudged so that rounding cannot make a singular covariance indefinite.
        extra = self.covariance[:, used[:, None], used] * (1 + 1e-13 * np.eye(len(used)))
        return used, np.asarray(np.linalg.cholesky(roots**2 + extra), dtype=np.float64)

    def at(self, theta: Floats) -> Floats:
        """Return the log likelihood, (trials, cells), at `theta`, (trials or 1, cells, 2)."""
        from scenesim.sfm.observer_kernels import log_likelihoods

        arrays = self._for_kernels(theta)
        out = np.empty((len(self), theta.shape[1]))
        log_likelihoods(*arrays, out)
        return out

    def at_each(self, trials: Ints, theta: Floats) -> Floats:
        """Return the log likelihood of `trials`, (n,), each at its own `theta`, (n, 2).

        The kernel is fast only across cells, so a trial's repeats are set side by side as cells.
        """
        index, is_new = np.arange(len(trials)), np.append(True, trials[1:] != trials[:-1])
        if is_new.all():
            return self[trials].at(theta[:, None])[:, 0]
        width = math.ceil(len(trials) / np.count_nonzero(is_new))
        columns = (index - np.maximum.accumulate(index * is_new)) % width
        rows = np.cumsum(columns == 0) - 1
        cells = np.zeros((rows[-1] + 1, width, 2))
        cells[rows, columns] = theta
        return np.asarray(self[trials[columns == 0]].at(cells)[rows, columns])

    def motions(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return the Gaussian over object motion at each `theta`, (trials or 1, cells, 2).

        Its mean is (trials, 6, cells), and the root of its covariance (trials or 1, 6, 6, cells).
        """
        from scenesim.sfm.observer_kernels import motions

        terms, variances, roots, residuals, thetas = self._for_kernels(theta)
        known, cells = terms.shape[1], theta.shape[1]
        joint_terms = np.zeros((3, known + 6, 6))
        joint_terms[:, :known], joint_terms[0, known:] = terms, np.eye(6)
        joint_roots = np.tile(_NO_NOISE * np.eye(known + 6), (len(roots), 1, 1))
        joint_roots[:, :known, :known] = roots
        means = np.empty((len(self), 6, cells))
        spreads = np.zeros((max(len(roots), len(thetas)), 6, 6, cells))
        motions(joint_terms, variances, joint_roots, residuals, thetas, means, spreads)
        spreads[:, variances == 0] = 0
        return means, spreads

    def _for_kernels(self, theta: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        used, roots = self.noise_roots()
        residuals = (self.m @ FLOW_TERMS.reshape(-1, 6).T).reshape(len(self), 3, 8)
        residuals[:, 0] += self.phi
        arrays = FLOW_TERMS[:, used], self.motion_sd**2, roots, residuals[..., used], theta.mT
        terms, variances, roots, residuals, thetas = map(np.ascontiguousarray, arrays)
        return terms, variances, roots, residuals, thetas

    def on(self, grid: Grid) -> Floats:
        """Return the log likelihood at every node of a grid, shape (trials, slants, tilts)."""
        shape = (len(self), *grid.shape)
        if self.covariance is not None:
            return self.at(grid.theta.reshape(1, -1, 2)).reshape(shape)
        thetas, weights = interpolation(grid, _HARMONICS)
        at_keys = self.at(thetas)
        if not grid.shared and at_keys.min() < -_MAX_INTERPOLATED:
            return self.at(grid.theta.reshape(1, -1, 2)).reshape(shape)
        return (at_keys.reshape(-1, len(weights)) @ weights).reshape(shape)


def interpolation(grid: Grid, harmonics: int) -> tuple[Floats, Floats]:
    """Return theta at a few key tilts of each slant, and weights, (keys, tilts), for all tilts.

    They are exact for a function with so many harmonics of tilt.
    """
    return (_kept_interpolation if grid.shared else _interpolation)(grid, harmonics)


def _interpolation(grid: Grid, harmonics: int) -> tuple[Floats, Floats]:
    frequencies = np.arange(-harmonics, harmonics + 1)
    keys = TURN * np.arange(len(frequencies)) / len(frequencies)
    thetas = theta_from_radians(grid.slants[:, None], keys).reshape(1, -1, 2)
    return thetas, np.cos(np.multiply.outer(frequencies, grid.tilts - keys[:, None])).mean(axis=0)


_kept_interpolation = lru_cache(maxsize=16)(_interpolation)
