"""The observer's posterior for a batch of trials, and what can be read from it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.geometry.arrays import Floats, Ints, as_floats
from scenesim.sfm.answers import biased
from scenesim.sfm.checks import as_batch, common_shape, flatten
from scenesim.sfm.frames import theta_from_orientation
from scenesim.sfm.grids import TURN, Grid
from scenesim.sfm.likelihood import Likelihood
from scenesim.sfm.motion import MotionPosterior
from scenesim.sfm.prior import log_prior
from scenesim.sfm.replication import PaperSolver
from scenesim.sfm.sampling import draw_orientations
from scenesim.sfm.solver import LEVELS, Solved, Solver
from scenesim.sfm.tilts import TiltMarginal

CHUNK = 2048  # trials
CACHE_BYTES = 250e6  # of tilt marginals; trials beyond it are solved again for each read-out
PACKED_FROM = 200_000  # trials; larger batches keep their marginals in 16 bits
MAX_VALUES = 500_000_000  # in one answer

ErrorKind = Literal["absolute", "signed", "folded"]
_ERROR_RANGES = {"absolute": (0, 180), "signed": (-180, 180), "folded": (0, 90)}


@dataclass(frozen=True, eq=False)
class OrientationMap:
    """Posterior mass in cells of slant and tilt."""

    slant_edges_deg: Floats
    """Shape (slants + 1,)."""
    tilt_edges_deg: Floats
    """Shape (tilts + 1,)."""
    mass: Floats
    """Shape (..., slants, tilts)."""


def tilt_error_edges(kind: ErrorKind = "absolute", bin_deg: float = 15) -> Floats:
    """Return the edges, in degrees, of the bins of `Posterior.tilt_error_histogram`."""
    if kind not in _ERROR_RANGES:
        raise InputError(f"kind must be one of {', '.join(_ERROR_RANGES)}, got {kind!r}")
    low, high = _ERROR_RANGES[kind]
    bins = round((high - low) / bin_deg) if 0.01 <= bin_deg <= 360 else 0
    if not math.isclose(bins * bin_deg, high - low):
        raise InputError(f"bin_deg must divide {high - low} and be 0.01 or more, got {bin_deg!r}")
    return np.linspace(low, high, bins + 1)


def fold_errors(signed: Floats, kind: ErrorKind) -> Floats:
    """Turn histograms of signed tilt error, shape (trials, bins), into those of another kind."""
    if kind == "signed":
        return signed
    clockwise, counterclockwise = np.hsplit(signed, 2)
    absolute = counterclockwise + clockwise[:, ::-1]
    if kind == "absolute":
        return absolute
    right, reverse = np.hsplit(absolute, 2)
    return right + reverse[:, ::-1]


class Posterior:
    """The posterior over a plane's orientation, for trials of any `shape`.

    Read-outs have the trials' shape. Their `tilt_deg` is the true tilt: one for all trials, or one
    for each. A tilt error has no meaning if the true slant is 0.

    Nothing is computed until it is asked for, and then a chunk at a time. Up to 250 MB of marginals
    are kept, so later read-outs are cheap. From 200,000 trials they are kept in 16 bits, which
    moves read-outs by about 1e-5. A posterior that needs over 8 million cells is refused, and so is
    an answer over 4 GB.
    """

    def __init__(self, likelihood: Likelihood, solver: Solver, shape: tuple[int, ...]) -> None:
        self.likelihood, self.shape, self._solver = likelihood, shape, solver
        # The first pass over the marginals fills these in.
        self._mean_slant, self._mean_tan_slant, self._log_evidence = np.empty((3, len(likelihood)))
        self._marginals: dict[int, list[TiltMarginal]] = {}
        self._cached_bytes, self._complete = 0, False

    def __repr__(self) -> str:
        return f"Posterior(shape={self.shape})"

    def reversal_rate(self, tilt_deg: ArrayLike) -> Floats:
        """Return the chance of a tilt error above 90 degrees."""
        return self._between(tilt_deg, np.array([90, 270]))[..., 0][()]

    def folded_error_over_45(self, tilt_deg: ArrayLike) -> Floats:
        """Return the chance that the tilt is nearer to sideways than to right or reversed."""
        return self.tilt_error_histogram(tilt_deg, kind="folded", bin_deg=45)[..., 1][()]

    def mean_folded_error_deg(self, tilt_deg: ArrayLike) -> Floats:
        """Return the mean of min(E, 180 - E), E being the absolute tilt error in degrees."""
        return np.degrees(self._read(tilt_deg, (), TiltMarginal.mean_folded))

    def tilt_error_histogram(
        self, tilt_deg: ArrayLike, *, kind: ErrorKind = "absolute", bin_deg: float = 15
    ) -> Floats:
        """Return the chance of each bin of tilt error, shape (..., bins).

        Errors are "absolute" (0 to 180), "signed" (-180 to 180, counterclockwise) or "folded"
        (0 to 90). `tilt_error_edges` gives the bins.
        """
        bins = len(tilt_error_edges(kind, bin_deg)) - 1
        copies = 360 // int(np.ptp(_ERROR_RANGES[kind]))
        edges = np.linspace(-np.pi, np.pi, copies * bins + 1)

        def histogram(marginal: TiltMarginal, origin: Floats) -> Floats:
            mass = fold_errors(marginal.between(origin, edges), kind)
            return np.asarray(mass / mass.sum(axis=1, keepdims=True))

        return self._read(tilt_deg, (bins,), histogram)

    def top_far(self, bias: float = 0.5) -> Floats:
        """Return the chance of answering that the top of the plane is the farther part.

        A response bias b turns the posterior's p into b p / (b p + (1 - b) (1 - p)).
        """
        if not 0 < bias < 1:
            raise InputError(f"bias must lie between 0 and 1, with 0.5 for none, got {bias!r}")
        return biased(self._between(0, np.array([0, 180]))[..., 0], bias)

    def mean_slant_deg(self) -> Floats:
        """Return the posterior's mean slant."""
        return np.degrees(self._filled(self._mean_slant))

    def mean_tan_slant(self) -> Floats:
        """Return the posterior's mean tan slant.

        If the flow says nothing of slant, the true mean is infinite and this depends on the grid.
        """
        return self._filled(self._mean_tan_slant)

    def log_likelihood(self, slant_deg: ArrayLike, tilt_deg: ArrayLike) -> Floats:
        """Return log p(phi | orientation, m), without the prior. Orientations broadcast."""
        theta = theta_from_orientation(slant_deg, tilt_deg)
        shape = common_shape(trials=self.shape, orientations=theta.shape[:-1])
        trials = np.arange(len(self.likelihood)).reshape(self.shape)
        trials, theta = np.broadcast_to(trials, shape).ravel(), flatten(theta, shape, (2,))
        values = np.empty(len(trials))
        for start in range(0, len(trials), CHUNK):
            part = slice(start, start + CHUNK)
            values[part] = self.likelihood.at_each(trials[part], theta[part])
        return values.reshape(shape)[()]

    def log_density(self, slant_deg: ArrayLike, tilt_deg: ArrayLike) -> Floats:
        """Return the log posterior density of orientations, per steradian of normals."""
        self._refuse_replication("log_density")
        values = self.log_likelihood(slant_deg, tilt_deg) - self._filled(self._log_evidence)
        slant, tilt = np.radians(slant_deg), np.radians(tilt_deg)
        return values + log_prior(self._solver.prior, np.abs(slant), tilt + np.pi * (slant < 0))

    def orientation(
        self, slant_bins: int | ArrayLike = 45, tilt_bins: int | ArrayLike = 72
    ) -> OrientationMap:
        """Return the mass in cells of slant and tilt. Give numbers of bins, or edges in degrees."""
        slant_edges = _edges(slant_bins, 90, "slant_bins")
        tilt_edges = _edges(tilt_bins, 360, "tilt_bins")
        mass = self._allocate((len(slant_edges) - 1, len(tilt_edges) - 1))
        for solved in self.solutions(LEVELS[2:]):
            rows = _overlaps(solved.grid.slant_edges, np.radians(slant_edges))
            columns = _overlaps(solved.grid.tilt_edges, np.radians(tilt_edges))
            mass[solved.trials] = rows.T @ solved.mass[solved.rows] @ columns
        return OrientationMap(slant_edges, tilt_edges, mass.reshape(self.shape + mass.shape[1:]))

    def sample(
        self, rng: np.random.Generator, size: int | None = None, *, lapse: float = 0
    ) -> tuple[Floats, Floats]:
        """Draw responses (slant_deg, tilt_deg), each of shape (...) or (..., size).

        A share `lapse` of them ignore the stimulus and are uniform over normals.
        """
        self._refuse_replication("sample")
        if not isinstance(rng, np.random.Generator):
            raise InputError(f"rng must be a NumPy Generator, such as default_rng(0), got {rng!r}")
        if not 0 <= lapse <= 1:
            raise InputError(f"lapse must lie from 0 to 1, got {lapse!r}")
        if size is not None and not (isinstance(size, int | np.integer) and size >= 1):
            raise InputError(f"size must be a whole number, 1 or more, got {size!r}")
        slant, tilt = self._allocate((size or 1,)), self._allocate((size or 1,))
        for solved in self.solutions():
            slant[solved.trials], tilt[solved.trials] = draw_orientations(
                solved, self.likelihood, self._solver.prior, rng, size or 1
            )
        lapses = rng.random(slant.shape) < lapse
        height, turn = rng.random((2, np.count_nonzero(lapses)))
        slant[lapses], tilt[lapses] = np.arccos(height), TURN * turn
        shape = self.shape if size is None else (*self.shape, size)
        return np.degrees(slant.reshape(shape)), np.degrees(tilt.reshape(shape)) % 360

    def object_motion(self) -> MotionPosterior:
        """Return the posterior over the plane's own motion in the world."""
        self._refuse_replication("object_motion")
        return self._over_motion(np.zeros_like(self.likelihood.m), np.ones(6), np.zeros(6))

    def self_motion(self, prior_sd: ArrayLike) -> MotionPosterior:
        """Return the posterior over self-motion (Eq 8), if m is only the mean of its prior.

        `prior_sd`, shape (6,), is that Gaussian prior's spread; 0 marks a component as known.
        """
        self._refuse_replication("self_motion")
        own, objects = as_floats(prior_sd, (6,), "prior_sd"), self.likelihood.motion_sd
        if own.min() < 0:
            raise InputError(f"prior_sd must not be negative, got {own.tolist()}")
        total = np.hypot(own, objects)
        share = np.divide(own, total, out=np.zeros(6), where=total > 0)
        wider = Posterior(replace(self.likelihood, motion_sd=total), self._solver, self.shape)
        return wider._over_motion(self.likelihood.m, -(share**2), share * objects)

    def _over_motion(self, offset: Floats, gain: Floats, spread: Floats) -> MotionPosterior:
        return MotionPosterior(
            self.likelihood, self._solver, self.shape, self.sample, offset, gain, spread
        )

    def solutions(self, levels: Sequence[tuple[int, int]] = LEVELS) -> Iterator[Solved]:
        """Yield every trial's whole posterior, on the grid that resolves it."""
        return self._solver.solve(self.likelihood, np.arange(len(self.likelihood)), levels)

    def _refuse_replication(self, method: str) -> None:
        if isinstance(self._solver, PaperSolver):
            raise InputError(f"{method} needs a polar grid: leave out the observer's grid")

    def _allocate(self, item: tuple[int, ...]) -> Floats:
        if len(self.likelihood) * math.prod(item) > MAX_VALUES:
            raise InputError(
                f"{len(self.likelihood):,} trials with {math.prod(item):,} values each would take "
                "over 4 GB: ask for fewer values, or give fewer trials at a time"
            )
        return np.empty((len(self.likelihood), *item))

    def _tilt_marginals(self) -> Iterator[TiltMarginal]:
        """Yield every trial's marginal."""
        count = len(self.likelihood)
        for start in range(0, count, CHUNK):
            if (marginals := self._marginals.get(start)) is None:
                marginals = self._summarize(np.arange(start, min(start + CHUNK, count)))
                self._cached_bytes += sum(marginal.nbytes for marginal in marginals)
                if self._cached_bytes <= CACHE_BYTES:
                    self._marginals[start] = marginals
            yield from marginals
        self._complete = True

    def _summarize(self, trials: Ints) -> list[TiltMarginal]:
        parts: dict[Grid, list[tuple[Ints, Floats]]] = {}
        for solved in self._solver.solve(self.likelihood, trials):
            slants, by_slant = solved.grid.slants, solved.by_slant[solved.rows]
            self._mean_slant[solved.trials] = by_slant @ slants
            self._mean_tan_slant[solved.trials] = by_slant @ np.tan(slants)
            self._log_evidence[solved.trials] = solved.log_evidence[solved.rows]
            # A copy of a trial's own grid leaves behind the large arrays that it has cached.
            grid = solved.grid if solved.grid.shared else replace(solved.grid)
            parts.setdefault(grid, []).append((solved.trials, solved.by_tilt[solved.rows]))
        marginals = []
        for grid, found in parts.items():
            indices, masses = map(np.concatenate, zip(*found, strict=True))
            marginal = TiltMarginal(indices, grid, masses)
            marginals.append(marginal if len(self.likelihood) < PACKED_FROM else marginal.packed())
        return marginals

    def _filled(self, values: Floats) -> Floats:
        if not self._complete:
            for _ in self._tilt_marginals():
                pass
        return values.copy().reshape(self.shape)[()]

    def _between(self, tilt_deg: ArrayLike, edges_deg: Floats) -> Floats:
        edges = np.radians(edges_deg)
        return self._read(tilt_deg, (len(edges) - 1,), lambda part, at: part.between(at, edges))

    def _read(
        self,
        tilt_deg: ArrayLike,
        item: tuple[int, ...],
        read: Callable[[TiltMarginal, Floats], Floats],
    ) -> Floats:
        tilt = as_batch(tilt_deg, (), "tilt_deg")
        if common_shape(trials=self.shape, tilt_deg=tilt.shape) != self.shape:
            raise InputError(
                f"tilt_deg must be one number or have the trials' shape {self.shape}, "
                f"got {tilt.shape}"
            )
        origin, values = flatten(np.radians(tilt % 360), self.shape), self._allocate(item)
        for marginal in self._tilt_marginals():
            values[marginal.trials] = read(marginal, origin[marginal.trials])
        return values.reshape(self.shape + item)


def _edges(bins: int | ArrayLike, span: float, name: str) -> Floats:
    if isinstance(bins, int | np.integer) and 1 <= bins <= 10_000:
        return np.linspace(0, span, bins + 1)
    edges = as_batch(bins, (), name)
    if edges.ndim != 1 or len(edges) < 2 or np.diff(edges).min() <= 0 or np.ptp(edges) > span:
        raise InputError(
            f"{name} must be a count up to 10000, or rising edges that span at most {span} "
            f"degrees, got {bins!r}"
        )
    return edges


def _overlaps(cell_edges: Floats, bin_edges: Floats) -> Floats:
    """Return the share of each cell that lies in each bin, shape (cells, bins), on a circle."""
    turns, past = np.divmod(bin_edges - cell_edges[:-1, None], TURN)
    return np.diff(turns + np.minimum(past / np.diff(cell_edges)[:, None], 1), axis=1)
