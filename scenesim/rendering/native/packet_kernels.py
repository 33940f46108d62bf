"""Take a packet of 8 bundles through a hierarchy of boxes: a scene's copies, or loose objects.

A node is opened with one test, of a beam that holds all the rays. Each box that the beam reaches is
then tried on 16 rays at once. Where the rays are too few for that to pay, each is tried on the
node's 16 boxes instead.

A set of a packet's rays is a word for each bundle, and a bit for each bundle that has any. An entry
of the stack is a box's place among the nodes << 16 | its depth << 8 | its bundles. `reaching` has,
for each depth and bundle, the rays that may reach each child of the node that is open there.
"""

from typing import Any, NamedTuple

import numpy as np

from scenesim.jit import inline
from scenesim.jit.simd import (
    count_ones,
    flags,
    lane,
    least,
    load_wide,
    lowest_one,
    mask_of,
    maximum,
    minimum,
    pointer,
    pointer_into,
    prefetch,
    spread,
    store,
    where,
)
from scenesim.rendering.native.bundle_kernels import (
    DIRECTION,
    EXACT_SIZE,
    FAR,
    INVERSE,
    NEAR,
    OFFSET,
    ORIGIN,
    RAYS,
    ROUGH_LEVEL,
    ROUGH_SIZE,
    rays_at_children,
    through_box,
)
from scenesim.rendering.native.hierarchy_kernels import (
    CODES,
    DEPTH,
    HALVES,
    MIDDLES,
    NODE_SIZE,
    PADDING,
    WIDTH,
    boxes_of,
    count_beyond,
    fetch_node,
    leaf_of,
)
from scenesim.rendering.native.vector_kernels import load_three, magnitudes, three_at

BUNDLES = 8
BEAM_SIZE = 12  # for each of its 6 sides: where it starts, and 1 over its slope
ROOT = -1  # the place of the box around a whole hierarchy
CUBE = np.float32(1.01)  # that box's half size


class Packet(NamedTuple):
    """Pointers to memory."""

    exact: Any  # each bundle's rows
    rough: Any
    rays: Any  # each bundle's rays in the latest box
    beams: Any  # for each level
    stack: Any
    reaching: Any


@inline
def bundle_of(packet: Packet, number: int) -> Any:
    exact, rough = number * EXACT_SIZE, number * ROUGH_SIZE
    return pointer_into(packet.exact, exact), pointer_into(packet.rough, rough)


@inline
def next_bundle(bundles: int) -> tuple[int, int]:
    """The first of some bundles, and the others."""
    return lowest_one(bundles), bundles & bundles - 1


@inline
def rough_of(packet: Packet, number: int, level: int) -> Any:
    return pointer_into(packet.rough, number * ROUGH_SIZE + level * ROUGH_LEVEL)


@inline
def _hand_down(packet: Packet, depth: int) -> None:
    """Let the latest rays reach all children."""
    like = load_wide(packet.reaching, 0)
    for number in range(BUNDLES):
        rays = spread(np.int32(packet.rays[number]), like)
        store(packet.reaching, (depth * BUNDLES + number) * WIDTH, rays)


@inline
def push_root(packet: Packet, level: int, bundles: int, top: int) -> int:
    """Start the latest rays of some bundles on a level's hierarchy. Return the new top."""
    _hand_down(packet, level * DEPTH)
    packet.stack[top] = ROOT << 16 | level * DEPTH << 8 | bundles
    return top + 1


@inline
def _try_box(packet: Packet, level: int, box: Any, reaching: Any, bundles: int) -> tuple[int, int]:
    """Make the rays that pass through a box the latest. Return their bundles, and their number."""
    kept = count = 0
    while bundles:
        number, bundles = next_bundle(bundles)
        rough, rays = rough_of(packet, number, level), 0
        for at in range(0, RAYS, WIDTH):
            inverse = load_three(rough, INVERSE + at, RAYS)
            offset = load_three(rough, OFFSET + at, RAYS)
            start, stop = through_box(box, inverse, offset, magnitudes(inverse))
            near, far = load_wide(rough, NEAR + at), load_wide(rough, FAR + at)
            rays |= flags(minimum(stop, far) >= maximum(start, near)) << at
        rays &= reaching[number * WIDTH]
        packet.rays[number] = rays
        kept, count = kept | int(rays != 0) << number, count + count_ones(rays)
    return kept, count


@inline
def _set_beam(packet: Packet, level: int, bundles: int) -> None:
    """Bound the latest rays, from where they start or come near the hierarchy, by six planes."""
    for axis in range(3):
        low = high = low_slope = high_slope = spread(np.float32(np.inf), load_wide(packet.rough, 0))
        left = bundles
        while left:
            number, left = next_bundle(left)
            rough = rough_of(packet, number, level)
            for at in range(0, RAYS, WIDTH):
                used, row = mask_of(packet.rays[number] >> at, low), axis * RAYS + at
                slope = where(used, load_wide(rough, DIRECTION + row), np.nan)
                near = maximum(load_wide(rough, NEAR + at), -2)
                start = load_wide(rough, ORIGIN + row) + slope * near
                low, high = minimum(start, low), minimum(0 - start, high)  # which pass over NaN
                low_slope, high_slope = minimum(slope, low_slope), minimum(0 - slope, high_slope)
        beam = pointer_into(packet.beams, level * BEAM_SIZE + 4 * axis)
        beam[0], beam[1] = least(low) - PADDING, 1 / (least(low_slope) - PADDING)
        beam[2], beam[3] = least(high) - PADDING, 1 / (least(high_slope) - PADDING)


@inline
def _within_side(side: Any, reach: Any, start: Any, stop: Any) -> tuple[Any, Any]:
    """Narrow a stretch of the beam to where one of its sides is short of `reach`."""
    crossing = (reach - side[0]) * side[1]
    if side[1] > 0:
        return start, minimum(crossing, stop)
    return maximum(crossing, start), stop


@inline
def _beam_at_children(nodes: Any, node: int, beam: Any) -> tuple[Any, Any]:
    """The children that a beam reaches, and how far along it each begins."""
    middles, halves = boxes_of(nodes, node)
    start, stop = spread(np.float32(0), halves[0]), spread(np.float32(np.inf), halves[0])
    for axis in range(3):
        low, high = pointer_into(beam, 4 * axis), pointer_into(beam, 4 * axis + 2)
        start, stop = _within_side(low, halves[axis] + middles[axis], start, stop)
        start, stop = _within_side(high, halves[axis] - middles[axis], start, stop)
    return (stop >= start) & (halves[0] >= 0), start


@inline
def _fetch_rows(arrays: Any, index: int) -> None:
    for address, size in arrays:
        prefetch(pointer(address, np.uint8), index * size)
        prefetch(pointer(address, np.uint8), (index + 1) * size - 1)


@inline
def _by_beam(packet: Packet, level: int, nodes: Any, node: int, latest: Any) -> tuple[Any, Any]:
    """For each child of a node: the bundles that may reach it, and about how far along it is."""
    depth, bundles, _ = latest
    reached, nearest = _beam_at_children(nodes, node, pointer_into(packet.beams, level * BEAM_SIZE))
    _hand_down(packet, depth)
    return where(reached, spread(np.int32(bundles), nearest), 0), nearest


@inline
def _by_ray(packet: Packet, level: int, nodes: Any, node: int, latest: Any) -> tuple[Any, Any]:
    """The same, from each of the latest rays."""
    (depth, bundles, _), like = latest, load_wide(nodes, 0)
    sets, nearest = spread(np.int32(0), like), spread(np.float32(np.inf), like)
    while bundles:
        number, bundles = next_bundle(bundles)
        rough = rough_of(packet, number, level)
        reaching, starts = rays_at_children(nodes, node, rough, packet.rays[number])
        store(packet.reaching, (depth * BUNDLES + number) * WIDTH, reaching)
        sets, nearest = where(reaching != 0, sets | 1 << number, sets), minimum(starts, nearest)
    return sets, nearest


@inline
def _open_node(packet: Packet, level: int, tree: Any, node: int, latest: Any, top: int) -> int:
    """Push the children that the latest rays may reach, with the nearest last.

    `latest` is the children's depth, those rays' bundles, and their number.
    """
    (address, arrays), (depth, bundles, count) = tree, latest
    nodes, beam_pays = pointer(address, np.float32), count > RAYS
    if beam_pays:
        sets, nearest = _by_beam(packet, level, nodes, node, latest)
        beam_pays = count > 2 * count_ones(bundles) * count_ones(flags(sets != 0))
    if not beam_pays:
        sets, nearest = _by_ray(packet, level, nodes, node, latest)
    children = wanted = flags(sets != 0)
    while children:
        child = lowest_one(children)
        children &= children - 1
        place = node * NODE_SIZE + child
        entry = place << 16 | depth << 8 | lane(sets, child)
        packet.stack[top + count_beyond(nearest, child, wanted)] = entry
        code = pointer(address, np.int32)[place + CODES]
        if code >= 0:
            fetch_node(nodes, code)
        else:
            _fetch_rows(arrays, leaf_of(code)[0])
    return int(top + count_ones(wanted))


@inline
def next_leaf(packet: Packet, level: int, tree: Any, bottom: int, top: int) -> Any:
    """Go on to the next leaf that any rays reach, and make those the latest.

    Return its code, its bundles and the new top; or no bundles, with the stack down to `bottom`.
    `tree` is the nodes' address, and the address and row size of each array that leaves index.
    """
    address = tree[0]
    nodes = pointer(address, np.float32)
    while top > bottom:
        top -= 1
        entry = packet.stack[top]
        place, depth = entry >> 16, entry >> 8 & 255
        if place == ROOT:
            zero = np.float32(0)
            code, box = 0, ((zero, zero, zero), (CUBE, CUBE, CUBE))
        else:
            code = pointer(address, np.int32)[place + CODES]
            box = three_at(nodes, place + MIDDLES, WIDTH), three_at(nodes, place + HALVES, WIDTH)
        reaching = pointer_into(packet.reaching, depth * BUNDLES * WIDTH + place % WIDTH)
        bundles, count = _try_box(packet, level, box, reaching, entry & 255)
        if not count:
            continue
        if code < 0:
            return code, bundles, top
        if place == ROOT and count > RAYS:
            _set_beam(packet, level, bundles)
        top = _open_node(packet, level, tree, code, (depth + 1, bundles, count), top)
    return 0, 0, top
