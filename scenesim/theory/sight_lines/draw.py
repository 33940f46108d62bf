"""One draw of sample points, and the chances that are worked out with it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scenesim.theory.medium import Floats
from scenesim.theory.sight_lines.world import NET_BITS, Cloud, Ints, World, cumulative

Bools = NDArray[np.bool_]
FAR = 1e9  # a segment this many times a ray's direction stands for the whole ray
NET = 2**NET_BITS
OPAQUE = 12  # units on a ray, which leave it a chance of 6 in a million
TOUCHING = 1 - 1e-9  # a segment that ends on a plane is not cut by it


class Surfaces(NamedTuple):
    """Points on rays that stand for all the surfaces that could be seen. Each is (rays, points)."""

    depth: Floats  # in multiples of the ray's direction; inf for the sky
    chance: Floats  # that the seen surface is one that the point stands for
    owner: Ints  # the number of its cloud, or that of its plane after the clouds; -1 for the sky


class _Units(NamedTuple):
    """Objects or clumps that stand for all that meet each bundle of segments."""

    weight: Floats  # (bundles, units): how many each stands for
    first: Floats  # (bundles, units, groups): its first t on each group of segments, or inf
    same: Bools  # (bundles, units): whether one object is first on the first two groups


@dataclass(frozen=True)
class Draw:
    """One of the independent repeats of an integral.

    Choose a pixel or a direction for each node by the first two columns of `points`, and ask the
    methods about its ray or its bundle of segments.
    """

    world: World = field(compare=False)
    number: int
    nodes: int
    samples: int  # units of each cloud, for each ray or bundle

    @cached_property
    def points(self) -> Floats:
        """(nodes, 4), spread evenly over the unit cube. The last two columns choose depths."""
        rows, rng = np.arange(self.nodes), np.random.default_rng(self.number)
        words = _net(self.number)[rows % NET, :4] ^ _shifts(rng, self.nodes, 4)[rows // NET]
        return np.asarray((words + 0.5) / 2**32)

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng([self.number, self.samples])

    def pick(self, mask: Bools) -> tuple[Ints, Ints]:
        """Return a row and a column for each node, spread evenly over an image's true pixels."""
        counts = np.bitwise_count(np.packbits(mask, axis=1)).sum(axis=1, dtype=np.intp)
        rows = np.searchsorted(np.cumsum(counts), self.points[:, 0] * counts.sum(), side="right")
        ranks = (self.points[:, 1] * counts[rows]).astype(np.intp)
        used, which = np.unique(rows, return_inverse=True)
        before = np.cumsum(counts[used]) - counts[used]
        return rows, np.flatnonzero(mask[used])[before[which] + ranks] % mask.shape[1]

    def clear(self, starts: ArrayLike, ends: ArrayLike) -> Floats:
        """The chance that all segments of a bundle are clear. They broadcast to (bundles, k, 3)."""
        return self.clear_up_to(starts, ends, None)[:, 0]

    def clear_up_to(
        self, starts: ArrayLike, ends: ArrayLike, counts: Sequence[int] | None
    ) -> Floats:
        """The same for the first so many segments, (bundles, counts). The counts ascend to k."""
        origins, steps = _as_bundles(starts, ends)
        lines = np.arange(origins.shape[1])
        stops = np.array(counts or [len(lines)])
        units = self._units(origins, steps, np.searchsorted(stops, lines, side="right"))
        is_cut = np.logical_or.accumulate(self._is_cut(origins, steps), axis=1)[:, stops - 1]
        return np.asarray(np.exp(-_met_up_to(units)) * ~is_cut)

    def patterns(self, starts: ArrayLike, ends: ArrayLike, count: int) -> Bools:
        """Draw which segments are clear, `count` times for each bundle: (bundles, count, k).

        This serves questions that would take 2^k voids, such as whether any segment is clear.
        """
        origins, steps = _as_bundles(starts, ends)
        bundles, lines, _ = origins.shape
        units = self._units(origins, steps, np.arange(lines))
        masks = np.packbits(np.isfinite(units.first), axis=2)
        cuts = np.packbits(self._is_cut(origins, steps), axis=1)
        blocked = np.empty((bundles, count, cuts.shape[1]), np.uint8)
        for bundle, weights in enumerate(units.weight):
            # A Poisson number of each unit, dealt out among the draws. Beyond 40, it is in all.
            numbers = self._rng.poisson(np.minimum(weights, 40) * count)
            draws = self._rng.integers(count, size=numbers.sum())
            blocked[bundle] = cuts[bundle]
            np.bitwise_or.at(blocked[bundle], draws, np.repeat(masks[bundle], numbers, axis=0))
        return np.asarray(np.unpackbits(blocked, axis=2, count=lines) == 0)

    def surfaces(self, origins: ArrayLike, directions: ArrayLike) -> Surfaces:
        """Where each ray stops. They broadcast to (rays, 3), and each ray's chances sum to 1."""
        starts, headings = _as_rays(origins, directions)
        backdrop, plane = self.world.backdrop(starts, headings)
        limits = self._horizons(starts, headings, backdrop)[:, None]
        units = self._units(starts[:, None], (limits * headings)[:, None], np.zeros(1, np.intp))
        order = np.argsort(units.first[..., 0], axis=1)
        depth = np.take_along_axis(units.first[..., 0], order, axis=1) * limits
        clear = np.exp(-np.cumsum(np.take_along_axis(units.weight, order, axis=1), axis=1))
        return Surfaces(
            np.column_stack([depth, backdrop]),
            -np.diff(clear, axis=1, prepend=1, append=0),
            np.column_stack([order // self.samples, self._plane_owner(plane)]),
        )

    def seen_too(
        self, origins: ArrayLike, directions: ArrayLike, eyes: ArrayLike
    ) -> tuple[Surfaces, Floats]:
        """Return seen surfaces, and for each the chance that it is seen and all `eyes` see it too.

        There is one ray for each node, and eyes broadcast to (rays, k, 3). A ray has only one point
        for each cloud and one for the planes, so use the ratio of sums of the two chances.
        """
        starts, headings = _as_rays(origins, directions)
        backdrop, plane = self.world.backdrop(starts, headings)
        others = np.asarray(eyes, float).reshape(np.shape(eyes) if np.ndim(eyes) > 1 else (1, 3))
        others = np.broadcast_to(others, (len(starts), *others.shape[-2:]))
        viewers = np.concatenate([starts[:, None], others], axis=1)
        groups = np.minimum(np.arange(viewers.shape[1]), 1)
        limits = self._horizons(starts, headings, backdrop)
        depths, chances, owners = [], [], []

        def add(depth: Floats, extent: Floats, owner: Ints, cloud: Cloud | None) -> None:
            used = extent > 0
            points = starts[used] + depth[used, None] * headings[used]
            sources, steps = _as_bundles(viewers[used], points[:, None])
            chance = np.zeros((len(starts), 2))
            chance[used] = self.clear_up_to(sources, points[:, None], [1, len(groups)])
            if cloud:  # Palm's form: the rate of surfaces whose own unit leaves the lines clear
                own = self._sample(cloud, sources, steps, groups, self.samples // 2, at_end=True)
                rate = own.weight.sum(axis=1, keepdims=True) - _met_up_to(own)
                chance[used] *= np.maximum(rate, 0) * (extent[used] / depth[used])[:, None]
            depths.append(np.where(used, depth, np.inf))
            chances.append(chance)
            owners.append(owner)

        for number, cloud in enumerate(self.world.clouds):
            near, far = cloud.chord(starts, headings)
            near, far = np.minimum(near, FAR), np.clip(far, 0, limits)
            depth = near + (far - near) * self.points[:, 2]
            add(depth, far - near, np.full(len(starts), number), cloud)
        add(backdrop, 1.0 * np.isfinite(backdrop), self._plane_owner(plane), None)
        seen, shared = np.transpose(chances)
        return Surfaces(np.transpose(depths), seen, np.transpose(owners)), shared

    def pairs(self, origins: ArrayLike, directions: ArrayLike, edges: Sequence[Floats]) -> Floats:
        """The mean chance that two rays, (pairs, 2, 3), stop in each two classes of depth.

        For each of some lists of n distinct edges, the result is (n + 1, n + 1, 2). The last axis
        tells whether they stop on the same object, or on different ones. The sky counts as one.
        """
        from scenesim.theory.sight_lines.line_kernels import count_pairs

        starts, headings = np.broadcast_arrays(np.asarray(origins, float), directions)
        backdrop, plane = self.world.backdrop(starts, headings)
        limits = self._horizons(starts.reshape(-1, 3), headings.reshape(-1, 3), backdrop.ravel())
        limits = limits.reshape(-1, 2)

        def sample(weight_of_backdrop: float, favour_rims: bool) -> _Units:
            units = self._units(starts, limits[..., None] * headings, np.arange(2), favour_rims)
            return _Units(
                np.pad(units.weight, ((0, 0), (0, 1)), constant_values=weight_of_backdrop),
                np.concatenate([units.first * limits[:, None], backdrop[:, None]], axis=1),
                np.column_stack([units.same, plane[:, 0] == plane[:, 1]]),
            )

        own, others = sample(1, favour_rims=True), sample(np.inf, favour_rims=False)
        first, second = others.first[..., 0], others.first[..., 1]
        orders = np.argsort(np.stack([first, second, np.minimum(first, second)], axis=1), axis=2)
        passing = np.exp(-others.weight)
        # One table is counted between all the edges, and its cells are then summed for each list.
        cuts = np.unique(edges)
        classes, theirs = (np.searchsorted(cuts, each.first, "right") for each in (own, others))
        fine = np.zeros((len(cuts) + 1, len(cuts) + 1, 2))
        count_pairs(
            own.weight, own.first, classes, own.same, passing, others.first, theirs, orders, fine
        )
        tables = []
        for each in edges:
            runs = np.append(0, np.searchsorted(cuts, each, "right"))
            tables.append(np.add.reduceat(np.add.reduceat(fine, runs, axis=0), runs, axis=1))
        return np.array([table / len(starts) for table in tables])

    def disks(
        self, eye: Floats, axes: Floats, slopes: Floats, depths: Floats, radii: Floats
    ) -> Floats:
        """The chance that no cloud hides any part of a disk, (rays, depths, radii).

        The eye's x, y and z are the columns of `axes`. Disks lie at a constant z, about the rays
        whose x/z and y/z are `slopes` (rays, 2). Planes are left to the caller.
        """
        from scenesim.theory.sight_lines.cone_kernels import STRETCH, count_intruders

        levels, which = np.unique(depths, return_inverse=True)
        rays = np.column_stack([slopes, np.ones(len(slopes))]) @ axes.T
        views = np.tile(axes.T, (len(rays), 1, 1))
        views[:, :2] -= slopes[..., None] * axes[:, 2]
        centre = self._units(
            *_as_bundles(eye, eye + levels[-1] * rays[:, None]), np.zeros(1, np.intp)
        )
        numbers = np.zeros((len(rays), len(levels), len(radii)))
        for cloud in self.world.clouds:
            packed, turn = cloud.packed, cloud.pose[:3, :3]
            tubes = np.pi * (radii.max() + STRETCH * packed.reach * packed.sizes) ** 2
            tubes *= np.diff(packed.by_number, prepend=0)
            count_intruders(
                packed,
                cumulative(tubes),
                tubes.sum(),
                cloud.locate(eye[None]),
                views @ turn.T,
                np.ascontiguousarray((rays @ turn.T)[:, None]),
                levels,
                np.array(radii, float),
                4 * self.samples,
                *self._supplies(4 * self.samples * len(rays)),
                numbers,
            )
        classes = np.searchsorted(levels / levels[-1], centre.first[..., 0])
        classes += (len(levels) + 1) * np.arange(len(rays))[:, None]
        on_ray = np.bincount(classes.ravel(), centre.weight.ravel(), len(rays) * (len(levels) + 1))
        numbers += np.cumsum(on_ray.reshape(len(rays), -1), axis=1)[:, :-1, None]
        return np.exp(-numbers[:, which])

    def _horizons(self, starts: Floats, headings: Floats, backdrop: Floats) -> Floats:
        """How far to follow each ray: to a plane, or to where almost none would get.

        Along an endless slab, samples would otherwise fall where nothing can be seen.
        """
        limits, most = np.minimum(backdrop, FAR), np.zeros(len(starts))
        for cloud in self.world.clouds:
            near, far = cloud.chord(starts, headings)
            most += cloud.packed.peak * cloud.packed.area * (np.clip(far, 0, limits) - near).clip(0)
        rays = np.flatnonzero(most * np.linalg.norm(headings, axis=1) > 2 * OPAQUE)
        while len(rays):
            steps = limits[rays, None] * headings[rays]
            units = self._units(starts[rays, None], steps[:, None], np.zeros(1, np.intp))
            order = np.argsort(units.first[..., 0], axis=1)
            # Capped, so that the cut rests on many samples.
            met = np.cumsum(np.take_along_axis(units.weight, order, axis=1).clip(max=1), axis=1)
            firsts = np.take_along_axis(units.first[..., 0], order, axis=1)
            cuts = np.where(met > OPAQUE, firsts, 1).min(axis=1, initial=1)
            limits[rays] *= cuts
            rays = rays[cuts < 0.7]
        return limits

    def _is_cut(self, starts: Floats, steps: Floats) -> Bools:
        return self.world.backdrop(starts, steps)[0] < TOUCHING

    def _plane_owner(self, plane: Ints) -> Ints:
        return np.where(plane < 0, -1, plane + len(self.world.clouds))

    def _units(
        self, starts: Floats, steps: Floats, groups: Ints, favour_rims: bool = False
    ) -> _Units:
        """The units of all clouds, one cloud after another."""
        parts = [
            self._sample(cloud, starts, steps, groups, self.samples, favour_rims=favour_rims)
            for cloud in self.world.clouds
        ]
        if len(parts) == 1:
            return parts[0]
        return _Units(*(np.concatenate(each, axis=1) for each in zip(*parts, strict=True)))

    def _sample(
        self,
        cloud: Cloud,
        starts: Floats,
        steps: Floats,
        groups: Ints,
        samples: int,
        at_end: bool = False,
        favour_rims: bool = False,
    ) -> _Units:
        from scenesim.theory.sight_lines.line_kernels import sample_units

        shape = len(starts), samples
        units = _Units(
            np.zeros(shape), np.full((*shape, groups.max() + 1), np.inf), np.zeros(shape, bool)
        )
        own_starts = np.ascontiguousarray(cloud.locate(starts))
        own_steps = np.ascontiguousarray(np.vecdot(cloud.pose[..., :3, :3], steps[..., None, :]))
        supplies = self._supplies(math.prod(shape))
        sample_units(
            cloud.packed, own_starts, own_steps, groups, at_end, favour_rims, *supplies, *units
        )
        return units

    def _supplies(
        self, points: int
    ) -> tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.uint64]]:
        """The numbers that a kernel samples by."""
        counter = self._rng.integers(2**64, size=1, dtype=np.uint64)
        net = _net(self.number)
        return net, _shifts(self._rng, points, net.shape[1]), counter


def _shifts(rng: np.random.Generator, points: int, dimensions: int) -> NDArray[np.uint32]:
    return rng.integers(2**32, size=(points // NET + 1, dimensions), dtype=np.uint32)


@cache
def _net(number: int) -> NDArray[np.uint32]:
    from scipy.stats.qmc import Sobol

    from scenesim.theory.sight_lines.grain_kernels import DIMENSIONS

    return np.asarray(Sobol(DIMENSIONS, bits=32, rng=number).random(NET) * 2**32, np.uint32)


def _met_up_to(units: _Units) -> Floats:
    """The number of units that meet each group of segments or an earlier one, (bundles, groups)."""
    is_met, numbers = np.zeros(units.weight.shape, bool), []
    for first in np.moveaxis(units.first, 2, 0):
        is_met |= first < np.inf
        numbers.append((units.weight * is_met).sum(axis=1))
    return np.transpose(numbers)


def _as_bundles(starts: ArrayLike, ends: ArrayLike) -> tuple[Floats, Floats]:
    """Return the starts of segments and the steps to their ends, each (bundles, k, 3)."""
    steps = np.array(np.subtract(ends, starts), float, ndmin=3)
    return np.broadcast_to(np.asarray(starts, float), steps.shape), steps


def _as_rays(origins: ArrayLike, directions: ArrayLike) -> tuple[Floats, Floats]:
    starts, headings = np.broadcast_arrays(np.array(origins, float, ndmin=2), directions)
    return starts, headings
