"""What the fit counts in a depth map, and the estimates of the clutter that those counts give.

Maps come here with their backdrop taken out: inf is any ray that passes through the clutter.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from scenesim import counting
from scenesim.geometry import Camera
from scenesim.geometry.arrays import Floats, Floats32, Ints
from scenesim.theory.axial.slab import Slab

Shape = Literal["disk", "square"]
LEVELS = 8  # depths at which a map is cut into nearer and deeper
GROUPS = 2  # of levels, for neighbours: the slab's front and its back
STRAY = 0.001  # the share of a map's points, at each end, that do not count as its faces
SATURATED = 0.7  # neighbours with more of their objects unshared say little about size
KNOWN = slice(0, -1)  # of the classes of depth: the last is that of unknown pixels
RADII = np.geomspace(0.05, 5000, 81)  # in pixels at the slab's middle


def find_faces(depth: Floats32) -> tuple[float, float] | None:
    """Return the least and the greatest depth of a map's points, but for a few strays."""
    points = depth[np.isfinite(depth)]
    if not len(points):
        return None
    ranks = [int(STRAY * len(points)), -1 - int(STRAY * len(points))]
    near, far = np.partition(points, ranks)[ranks].tolist()
    return near, far


class Summary(NamedTuple):
    """What sums of counts say. Each array has a first axis for sets of maps."""

    attenuation: Floats
    near: Floats
    far: Floats
    survival: Floats  # (levels,): the share of rays that pass each level
    transmission: Floats  # the share that pass the whole slab
    unshared: Floats  # (groups, separations): the mean of 1 - f, where f is the objects' overlap


@dataclass(frozen=True, eq=False)
class Sampling:
    """One fixed way to count, for the user's maps and for simulated ones alike."""

    camera: Camera
    span: tuple[float, float]  # about where the faces are
    separations: tuple[int, ...]  # in pixels

    @cached_property
    def levels(self) -> Floats:
        near, far = self.span
        return near + (far - near) * np.linspace(0.02, 0.98, LEVELS)

    def count(self, depth: Floats32) -> Floats:
        """Return one map's counts as a vector, which adds up over maps."""
        classes = counting.binned(depth, self.levels)
        by_class = np.array(
            [classes.pairs((step, 0)) + classes.pairs((0, step)) for step in self.separations]
        )[:, KNOWN, KNOWN, 0]
        # Every ray reaches class 0, and those that pass level i reach class i + 1.
        rays = _sum_tails(classes.counts()[KNOWN], axis=0)
        pairs = _sum_tails(_sum_tails(by_class, axis=1), axis=2)
        past = np.arange(LEVELS) + 1
        one = _sum_groups((pairs[:, past, 0] + pairs[:, 0, past]).T / 2)
        both = _sum_groups(pairs[:, past, past].T)
        faces = find_faces(depth)
        ends = (1, *faces) if faces else (0, 0, 0)
        return np.concatenate([ends, rays, pairs[:, 0, 0], one.ravel(), both.ravel()])

    def summarize(self, sums: Floats) -> Summary:
        """Turn summed counts, shape (sets, counts), into estimates; NaN for too empty a set."""
        steps = len(self.separations)
        lengths = [3, 1, LEVELS, 1, steps, GROUPS * steps]
        ends, rays, passed, escaped, pairs, one, both = np.split(sums, np.cumsum(lengths), axis=1)
        maps, near, far = ends.T
        with np.errstate(divide="ignore", invalid="ignore"):
            survival = passed / rays
            # Rays pass each interval between levels with one chance; this is its likeliest value.
            passing = survival[:, 1:].sum(axis=1) / survival[:, :-1].sum(axis=1)
            pairs_in_group = pairs[:, None] * LEVELS / GROUPS
            one, both = (part.reshape(-1, GROUPS, steps) / pairs_in_group for part in (one, both))
            return Summary(
                attenuation=-np.log(passing) / (self.levels[1] - self.levels[0]),
                near=near / maps,
                far=far / maps,
                survival=survival,
                transmission=(escaped / rays).ravel(),
                unshared=_unshared(one, both),
            )


@dataclass(frozen=True, eq=False)
class SizeTable:
    """The two-ray law, tabulated by the objects' radius so that it can be read backwards."""

    sampling: Sampling
    shape: Shape
    measured: Summary  # of the user's maps

    @cached_property
    def _log_radii(self) -> Floats:
        return np.asarray(np.log(RADII * np.mean(self.sampling.span) / self.sampling.camera.fx))

    @cached_property
    def _unshared(self) -> Floats:
        """Shape (radii, groups, separations)."""
        z, attenuation = self.sampling.levels[:, None, None], self.measured.attenuation[0]
        radii = np.exp(self._log_radii)[:, None]
        # The span is that of seen surfaces, not of centres, so no object reaches through its faces.
        slab = Slab.of(attenuation, self.sampling.span, radii, self.shape)
        angles = np.array(self.sampling.separations) / self.sampling.camera.fx
        one = np.exp(-slab.sharp_depth(z))
        both = one * np.exp(-slab.lone(z, 0, angles))
        one, both = (_sum_groups(chance) * GROUPS / LEVELS for chance in (one, both))
        return np.moveaxis(_unshared(one, both), 0, 1)

    def radius(self, unshared: Floats) -> Floats:
        """The radius that explains the first separations, up to any that is saturated."""
        is_unsaturated = self.measured.unshared[0].mean(axis=0) < SATURATED
        steps = max(1, int(np.cumprod(is_unsaturated).sum()))
        measured = unshared[..., :steps].mean(axis=(1, 2))
        table = self._unshared[..., :steps].mean(axis=(1, 2))
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.exp(np.interp(-np.log(measured), -np.log(table), self._log_radii)))

    def unshared(self, radius: Floats) -> Floats:
        columns = np.log(self._unshared.reshape(len(RADII), -1).T)
        logs = [np.interp(np.log(radius), self._log_radii, column) for column in columns]
        return np.asarray(np.exp(logs).T.reshape(len(radius), GROUPS, -1))


def _sum_tails(counts: Ints, axis: int) -> Ints:
    return np.flip(np.flip(counts, axis).cumsum(axis), axis)


def _sum_groups(by_level: Floats | Ints) -> Floats:
    return np.asarray(by_level.reshape(GROUPS, -1, *by_level.shape[1:]).sum(axis=1))


def _unshared(one: Floats, both: Floats) -> Floats:
    """K / -ln S: of the objects that would stop one ray, the share that miss its neighbour."""
    return np.asarray(np.log(both / one) / np.log(one))
