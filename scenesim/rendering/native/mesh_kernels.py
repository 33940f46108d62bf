"""Take a packet's bundles through one copy of a mesh, one after another, nearest box first.

Each ray is tried on 16 boxes or triangles at once, in float32. The rays of a bundle share the
stack, the sorting and the trips to memory, which are most of what a lone ray costs. A set on the
stack is a bundle's number << RAYS | some of its rays.
"""

from typing import Any

import numpy as np

from scenesim.jit import inline
from scenesim.jit.simd import (
    absolute,
    count_ones,
    flags,
    lane,
    least,
    load_wide,
    lowest_one,
    mask_of,
    pointer,
    pointer_into,
    spread,
    where,
)
from scenesim.rendering.native.band_kernels import OWN_CONTACT
from scenesim.rendering.native.bundle_kernels import (
    ALL,
    COPY,
    DIRECTION,
    FAR,
    NEAR,
    ORIGIN,
    RAYS,
    fetch_corners,
    fetch_face,
    meet_triangle,
    rays_at_children,
)
from scenesim.rendering.native.hierarchy_kernels import (
    CODES,
    LEAVES,
    NODE_SIZE,
    NODES,
    PADDING,
    STACK,
    WIDTH,
    count_beyond,
    face_of,
    fetch_leaf,
    fetch_node,
    leaf_of,
    triangles_of,
)
from scenesim.rendering.native.packet_kernels import Packet, bundle_of, next_bundle, rough_of
from scenesim.rendering.native.shape_kernels import TRIANGLE, covers
from scenesim.rendering.native.vector_kernels import cross, dot, magnitudes, minus, plus, three_at

WAITING = 64  # triangles that wait to be tried exactly: each a row of the table, a face and a set
QUEUE = 4  # leaves that wait, past the end of the stack, while they are fetched from memory
END = 2 * OWN_CONTACT


@inline
def _open_node(address: Any, node: int, rough: Any, chosen: int, stack: Any, top: int) -> int:
    """Push the children that a set's rays reach, each with those rays, and the nearest last."""
    nodes, (codes, sets, distances, _) = pointer(address, np.float32), stack
    reaching, nearest = rays_at_children(nodes, node, rough, chosen & ALL)
    children = wanted = flags(reaching != 0)
    while children:
        child = lowest_one(children)
        children &= children - 1
        at = top + count_beyond(nearest, child, wanted)
        code = pointer(address, np.int32)[node * NODE_SIZE + CODES + child]
        codes[at], distances[at] = code, lane(nearest, child)
        sets[at] = chosen & (~ALL | lane(reaching, child))
        if code >= 0:
            fetch_node(nodes, code)
    return int(top + count_ones(wanted))


@inline
def _pop(packet: Packet, stack: Any, at: int) -> tuple[Any, int, Any]:
    """An entry's code, its set less the rays that have since hit something nearer, and its rows."""
    codes, sets, distances, _ = stack
    rough = rough_of(packet, sets[at] >> RAYS, COPY)
    low = flags(load_wide(rough, FAR) >= distances[at])
    high = flags(load_wide(rough, FAR + WIDTH) >= distances[at])
    return np.int64(codes[at]), sets[at] & (~ALL | low | high << WIDTH), rough


@inline
def _near_triangles(leaves: Any, code: int, rough: Any, rays: int, any_will_do: bool) -> Any:
    """For each triangle of a leaf, the rays that may hit it. Those that surely do are cut short."""
    corner, a, b = triangles_of(leaves, code)
    normal, sizes = cross(a, b), plus(magnitudes(a), magnitudes(b))
    slack = PADDING * (sizes[0] + sizes[1] + sizes[2])
    slack = where(mask_of((1 << leaf_of(code)[1]) - 1, slack), slack, np.nan)
    reaching = spread(np.int32(0), slack)
    while rays:
        ray = lowest_one(rays)
        bit, rays = rays & -rays, rays & rays - 1
        p = minus(corner, three_at(rough, ORIGIN + ray, RAYS))
        direction = three_at(rough, DIRECTION + ray, RAYS)
        moment, slope = cross(p, direction), dot(normal, direction)
        # The products of s, t, 1 and the distance with the slope's size:
        sign, one = where(slope >= 0, spread(np.float32(1), slope), -1), absolute(slope)
        s, t = dot(b, moment) * sign, 0 - dot(a, moment) * sign
        inside = covers(TRIANGLE, s + slack, t + slack, one - s - t + 2 * slack, one)
        if not flags(inside):
            continue
        distance, far = dot(normal, p) * sign, min(rough[FAR + ray], np.float32(4))
        least_distance, most = distance - 4 * slack, (distance + 4 * slack) / one
        reaching = where(inside & (one * far >= least_distance), reaching | bit, reaching)
        surely = covers(TRIANGLE, s - slack, t - slack, one - s - t - 2 * slack, one)
        surely = surely & (least_distance > one * rough[NEAR + ray]) & (far > most)
        if any_will_do:  # close to its end, a ray may yet be let through its own object
            surely = surely & ((1 - END) * rough[FAR + ray] + END * rough[NEAR + ray] > most)
        stop = spread(np.float32(-np.inf), most) if any_will_do else most
        rough[FAR + ray] = least(where(surely, stop, far))
    return reaching


@inline
def _settle(
    copies: Any, copy: int, packet: Packet, waiting: Any, count: int, any_will_do: bool
) -> None:
    """Try the waiting triangles exactly. They are met together so as to be fetched together."""
    for at in range(0, 3 * count, 3):
        fetch_corners(copies.table[waiting[at]], waiting[at + 1])
    placed = copy, copies.matrices[copy]
    for at in range(0, 3 * count, 3):
        row, face, chosen = three_at(waiting, at, 1)
        bundle = bundle_of(packet, chosen >> RAYS)
        meet_triangle(bundle, chosen & ALL, copies.table[row], face, placed, any_will_do)


@inline
def through_mesh(
    copies: Any, copy: int, packet: Packet, bundles: int, stack: Any, any_will_do: bool
) -> None:
    """The latest rays of the bundles must be in the copy's frame."""
    row, (codes, sets, distances, waiting) = np.int64(copies.shapes[copy]), stack
    shape, top, queued, done, count = copies.table[row], 0, 0, 0, 0
    leaves = pointer(shape[LEAVES], np.float32)
    while bundles:
        number, bundles = next_bundle(bundles)
        codes[top], sets[top], distances[top] = 0, number << RAYS | packet.rays[number], -4
        top += 1
    while top or done < queued:
        if top and queued - done < QUEUE:
            top -= 1
            code, chosen, rough = _pop(packet, stack, top)
            if chosen & ALL and code >= 0:
                top = _open_node(shape[NODES], code, rough, chosen, stack, top)
            elif chosen & ALL:
                at, queued = STACK + queued % QUEUE, queued + 1
                codes[at], sets[at], distances[at] = code, chosen, distances[top]
                fetch_leaf(leaves, code)
        else:
            (code, chosen, rough), done = _pop(packet, stack, STACK + done % QUEUE), done + 1
            reaching = _near_triangles(leaves, code, rough, chosen & ALL, any_will_do)
            members = flags(reaching != 0)
            while members:
                member = lowest_one(members)
                mesh, face = face_of(shape[LEAVES], code, member)
                fetch_face(copies.table[row + mesh], face)
                entry = pointer_into(waiting, 3 * count)
                entry[0], entry[1] = row + mesh, face
                entry[2] = chosen & (~ALL | lane(reaching, member))
                members, count = members & members - 1, count + 1
        is_last = not top and done == queued
        if count and (is_last or count > WAITING - WIDTH):
            _settle(copies, copy, packet, waiting, count, any_will_do)
            count = 0
