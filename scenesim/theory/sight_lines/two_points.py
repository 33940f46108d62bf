"""Two rays from one eye, and what a second eye sees of the two surfaces that they meet.

This is Palm's form taken twice. Two surfaces are seen, and a set S of segments is clear, with the
density V(S) r r', where each r is the rate of objects at its point that leave S clear. A plane has
r = 1. To that is added the case of one object under both rays, which has one r.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from scenesim.errors import NoTheory
from scenesim.theory.medium import Floats
from scenesim.theory.sight_lines.draw import FAR, Draw, _met_up_to
from scenesim.theory.sight_lines.world import Cloud, World

# The segments are this eye's two, the other eye's to the second point, and then its to the first.
GROUPS = np.array([0, 0, 0, 1])


class _Case(NamedTuple):
    """One way for the rays to stop. Each array has a row for each node."""

    depths: Floats  # (nodes, 2)
    weight: Floats  # what the node stands for
    owners: tuple[Cloud | None, ...]  # whose rates are still to be multiplied in


def require_plain(world: World, grains: tuple[str, ...]) -> None:
    """Refuse clutter in which an object or a clump could hide one of its own two points."""
    for cloud in world.clouds:
        if cloud.clumps or not (isinstance(cloud.grain, str) and cloud.grain in grains):
            shapes = ", ".join(f"{grain}s" for grain in grains)
            raise NoTheory(f"the theory of pairs of points is for clutter without clumps: {shapes}")


def first_hidden(draw: Draw, eye: Floats, rays: Floats, other: Floats) -> Floats:
    """The chance that `other` cannot see the first ray's surface, and nothing hides the second's.

    `rays` is (nodes, 2, 3). The second ray may meet nothing. All objects must be flat.
    """
    total = np.zeros(len(rays))
    for case in _cases(draw, eye, rays, np.full(len(rays), -np.inf)):
        second, both = _chances(draw, case, eye, rays, other, draw.samples // 2, True).T
        total += second - both
    return total


def both_seen(draw: Draw, eye: Floats, rays: Floats, other: Floats, apart: Floats) -> Floats:
    """The chance that `other` sees both surfaces, and the first's 1/depth is `apart` greater.

    Depths are multiples of the rays. Objects must be flat, unless `apart` rules out their having
    two such points.
    """
    total = np.zeros(len(rays))
    for case in _cases(draw, eye, rays, apart):
        on_surfaces = case._replace(weight=case.weight * (case.depths[:, 1] < FAR))
        # Few objects let lines by on both sides, so their rates need most of the samples.
        total += _chances(draw, on_surfaces, eye, rays, other, 4 * draw.samples, False)[:, 1]
    return total


def _cases(draw: Draw, eye: Floats, rays: Floats, apart: Floats) -> Iterator[_Case]:
    """Yield pairs of depths that stand for all whose inverses differ by more than `apart`."""
    backdrop = np.minimum(draw.world.backdrop(eye, rays)[0], FAR)

    def span(cloud: Cloud | None, ray: int) -> tuple[Floats, Floats]:
        if cloud is None:
            return backdrop[:, ray], backdrop[:, ray]
        near, far = cloud.chord(np.broadcast_to(eye, rays[:, ray].shape), rays[:, ray])
        return np.clip(near, 1 / FAR, FAR), np.clip(far, 1 / FAR, backdrop[:, ray])

    def choose(cloud: Cloud | None, ray: int, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """A depth between two more limits, and the extent that it stands for."""
        near, far = span(cloud, ray)
        if cloud is None:
            return near, np.where((low <= near) & (near <= high), 1.0, 0.0)
        near, far = np.maximum(near, low), np.minimum(far, high)
        extent = np.maximum(far - near, 0)
        return near + extent * draw.points[:, 2 + ray], extent

    def inverse(values: Floats) -> Floats:
        return 1 / np.maximum(values, 0.5 / FAR)

    anywhere = np.zeros(len(rays)), np.full(len(rays), FAR)
    for owners in product([*draw.world.clouds, None], repeat=2):
        deepest = inverse(1 / span(owners[1], 1)[1] + apart)
        first, extent = choose(owners[0], 0, anywhere[0], np.minimum(deepest, FAR / 2))
        second, more = choose(owners[1], 1, inverse(1 / first - apart), anywhere[1])
        yield _Case(np.column_stack([first, second]), extent * more, owners)
    for cloud in draw.world.clouds:
        if cloud.grain != "sphere":
            first, extent = choose(cloud, 0, *anywhere)
            ends = np.column_stack([first, backdrop[:, 1]])
            second, rate = _on_one_object(draw, cloud, eye, rays, ends, apart)
            yield _Case(np.column_stack([first, second]), extent * rate, (None, None))


def _on_one_object(
    draw: Draw, cloud: Cloud, eye: Floats, rays: Floats, ends: Floats, apart: Floats
) -> tuple[Floats, Floats]:
    """Find the objects at the first ray's end that cross the second, far enough back.

    Return the depth there of one that is drawn from among them, and the rate of them all.
    """
    steps = rays * ends[..., None]
    starts = np.broadcast_to(eye, steps.shape)
    units = draw._sample(cloud, starts, steps, np.arange(2), draw.samples, at_end=True)
    depths = units.first[..., 1] * ends[:, 1:]
    is_case = np.isfinite(depths) & (1 / ends[:, :1] - 1 / depths > apart[:, None])
    sums = np.cumsum(units.weight * is_case, axis=1)
    chosen = (sums > draw.points[:, 3:] * sums[:, -1:]).argmax(axis=1)
    depth = np.minimum(depths[np.arange(len(rays)), chosen], ends[:, 1])
    return depth, sums[:, -1] / ends[:, 0]


def _chances(
    draw: Draw,
    case: _Case,
    eye: Floats,
    rays: Floats,
    other: Floats,
    rate_samples: int,
    favour_rims: bool,
) -> Floats:
    """The chance of a case with the second point not hidden, and with neither, (nodes, 2)."""
    chances, used = np.zeros((len(rays), 2)), case.weight > 0
    if not used.any():
        return chances
    depths = case.depths[used]
    ends = (eye + depths[..., None] * rays[used])[:, [0, 1, 1, 0]]
    starts = np.tile([eye, eye, other, other], (len(ends), 1, 1))
    starts[depths[:, 1] >= FAR, 2] = eye  # the sky is never called hidden
    steps = ends - starts
    units = draw._units(starts, steps, GROUPS, favour_rims)
    is_cut = np.logical_or.accumulate(draw._is_cut(starts, steps), axis=1)[:, 2:]
    found = case.weight[used, None] * np.exp(-_met_up_to(units)) * ~is_cut
    for ray, cloud in enumerate(case.owners):
        if cloud:
            order = [ray, 1 - ray, 2, 3]  # an object is placed at the end of the first segment
            lines = starts[:, order], steps[:, order], GROUPS
            own = draw._sample(cloud, *lines, rate_samples, True, favour_rims)
            rates = np.maximum(own.weight.sum(axis=1, keepdims=True) - _met_up_to(own), 0)
            found *= rates / depths[:, ray, None]
    chances[used] = found
    return chances
