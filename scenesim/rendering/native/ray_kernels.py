"""Cast rays, a packet of 256 at a time: at the planes, and then at each copy that they reach."""

from typing import Any

import numpy as np

from scenesim.geometry.arrays import Floats, Ints
from scenesim.jit import inline, kernel
from scenesim.jit.simd import (
    flags,
    load_wide,
    pointer_into,
    spread,
    store,
    truncate,
    where,
)
from scenesim.rendering.native.bundle_kernels import (
    ALL,
    BEST,
    COPY,
    DIRECTION,
    FACE,
    GROUP,
    ORIGIN,
    OWN,
    OWNER,
    RAYS,
    SCENE,
    enter,
    enter_copy,
    loose_object,
    meet_loose,
    record,
    to_plane,
)
from scenesim.rendering.native.hierarchy_kernels import ARRAYS, KIND, NODES, leaf_of
from scenesim.rendering.native.mesh_kernels import through_mesh
from scenesim.rendering.native.packet_kernels import (
    BUNDLES,
    Packet,
    bundle_of,
    next_bundle,
    next_leaf,
    push_root,
)
from scenesim.rendering.native.shape_kernels import SQUARE, TRIANGLE
from scenesim.rendering.native.vector_kernels import dot, load_three, minus, three_at

EVERY_BUNDLE = (1 << BUNDLES) - 1
SIDE = 16  # of a packet's square of an image, which is 2 x 4 bundles of 8 x 4


@inline
def _through_loose(
    copies: Any, copy: int, packet: Packet, bundles: int, bottom: int, any_will_do: bool
) -> None:
    shape, top = copies.table[copies.shapes[copy]], push_root(packet, COPY, bundles, bottom)
    first, second, third = three_at(shape, ARRAYS, 1)
    tree = shape[NODES], ((first, 24), (second, 24), (third, 24 if shape[KIND] == SQUARE else 8))
    while top > bottom:
        code, bundles, top = next_leaf(packet, COPY, tree, bottom, top)
        if bundles:
            loose = loose_object(shape, leaf_of(code)[0], load_wide(packet.exact, 0))
            while bundles:
                number, bundles = next_bundle(bundles)
                meet_loose(bundle_of(packet, number), packet.rays[number], loose, any_will_do)


@inline
def _through_scene(copies: Any, packet: Packet, stack: Any, any_will_do: bool) -> None:
    arrays = (np.int64(copies.matrices.ctypes.data), 96), (np.int64(copies.shapes.ctypes.data), 4)
    tree = np.int64(copies.nodes.ctypes.data), arrays
    top = push_root(packet, SCENE, EVERY_BUNDLE, 0)
    while top:
        code, bundles, top = next_leaf(packet, SCENE, tree, 0, top)
        if not bundles:
            return
        copy, left = leaf_of(code)[0], bundles
        row = copies.shapes[copy]
        while left:
            number, left = next_bundle(left)
            bundle, rays = bundle_of(packet, number), packet.rays[number]
            enter_copy(bundle, rays, copies.matrices[copy], copies.frames[row])
        if copies.table[row, KIND] == TRIANGLE:
            through_mesh(copies, copy, packet, bundles, stack, any_will_do)
        else:
            _through_loose(copies, copy, packet, bundles, top, any_will_do)


@inline
def _begin(bundle: Any, frame: Floats, planes: Floats, any_will_do: bool) -> int:
    """Enter the scene's hierarchy, and try the planes, which are outside it. Return sound rays."""
    exact, rays = bundle[0], 0
    for at in range(0, RAYS, GROUP):
        origin = load_three(exact, ORIGIN + at, RAYS)
        direction = load_three(exact, DIRECTION + at, RAYS)
        length2 = dot(direction, direction)
        is_sound = (np.inf > dot(origin, origin) + length2) & (length2 > 0)
        rays |= flags(is_sound) << at
        store(exact, BEST + at, where(is_sound, load_wide(exact, BEST + at), np.nan))
        store(exact, OWNER + at, spread(-1.0, length2))
        store(exact, FACE + at, spread(-1.0, length2))
        enter(bundle, SCENE, at, frame)
        for row in range(len(planes)):
            plane = planes[row]
            toward = minus(three_at(plane, 0, 1), origin)
            distance = to_plane(three_at(plane, 3, 1), toward, direction)[0]
            record(bundle, at, rays, distance, (np.int64(plane[6]), -1, True, any_will_do))
    return rays


@inline
def _place_bundle(corner: Any, number: int, shape: Any, order: Ints, places: Any) -> int:
    """Find where a bundle's rays are in the arrays, and return those that are real.

    The rest repeat a real one, so that all can be read.
    """
    (top, left), (height, width), real = corner, shape, 0
    for at in range(0, RAYS, GROUP):
        if height > 1:
            row, column = top + number // 2 * 4 + at // GROUP, left + number % 2 * GROUP
        else:
            row, column = 0, left + number * RAYS + at
        count = max(min(width - column, GROUP), 0) if row < height else 0
        real |= (1 << count) - 1 << at
        for ray in range(GROUP):
            places[at + ray] = row * width + column + ray
    if real != ALL or len(order):
        for ray in range(RAYS):
            place = places[ray if real >> ray & 1 else 0] if real else 0
            places[ray] = order[place] if len(order) and real >> ray & 1 else place
    return real


@inline
def _read(values: Any, places: Any, columns: int, rows: Any) -> None:
    """Fill some of a bundle's rows, from an array that has a row for each ray or one for all."""
    flat = pointer_into(values, 0)
    if len(values) == 1:
        for column in range(columns):
            same = spread(np.float64(flat[column]), load_wide(rows, 0))
            for at in range(0, RAYS, GROUP):
                store(rows, column * RAYS + at, same)
    else:
        for ray in range(RAYS):
            given = pointer_into(flat, places[ray] * columns)
            for column in range(columns):
                rows[column * RAYS + ray] = given[column]


@inline
def _read_rays(given: Any, places: Any, exact: Any) -> None:
    origins, directions, limits, own = given
    _read(origins, places, 3, pointer_into(exact, ORIGIN))
    _read(directions, places, 3, pointer_into(exact, DIRECTION))
    _read(limits, places, 1, pointer_into(exact, BEST))
    _read(own, places, 1, pointer_into(exact, OWN))


@inline
def _write_hits(exact: Any, places: Any, rays: int, is_in_rows: bool, hits: Any) -> None:
    distances, ids, faces = hits
    if is_in_rows and rays == ALL:
        for at in range(0, RAYS, GROUP):
            store(distances, places[at], load_wide(exact, BEST + at))
            store(ids, places[at], truncate(load_wide(exact, OWNER + at)))
            store(faces, places[at], truncate(load_wide(exact, FACE + at)))
        return
    for ray in range(RAYS):
        if rays >> ray & 1:
            at = places[ray]
            pointer_into(distances, at)[0] = exact[BEST + ray]
            pointer_into(ids, at)[0] = np.int32(exact[OWNER + ray])
            pointer_into(faces, at)[0] = np.int32(exact[FACE + ray])


@kernel
def cast_rays(
    copies: Any, planes: Floats, given: Any, order: Ints, any_will_do: bool, hits: Any, memory: Any
) -> None:
    """Fill images of distances, ids and faces. If `any_will_do`, only the ids' signs count.

    `given` is origins, directions, greatest distances and own ids: one for each ray, or one for
    all. A row of `planes` is a point, a normal and an id. `memory` is that of a packet, and a
    mesh's stack. Rays are taken in squares, unless the images have one row, and maybe an `order`.
    """
    (exact, rough, latest, beams, entries, reaching), (codes, sets, nearest, faces) = memory
    packet = Packet(
        pointer_into(exact, 0),
        pointer_into(rough, 0),
        pointer_into(latest, 0),
        pointer_into(beams, 0),
        pointer_into(entries, 0),
        pointer_into(reaching, 0),
    )
    stack = (
        pointer_into(codes, 0),
        pointer_into(sets, 0),
        pointer_into(nearest, 0),
        pointer_into(faces, 0),
    )
    height, width = hits[0].shape
    places, real = np.empty((BUNDLES, RAYS), np.int64), np.empty(BUNDLES, np.int64)
    for top in range(0, height, SIDE):
        for left in range(0, width, SIDE if height > 1 else BUNDLES * RAYS):
            for number in range(BUNDLES):
                real[number] = _place_bundle(
                    (top, left), number, hits[0].shape, order, places[number]
                )
                _read_rays(given, places[number], bundle_of(packet, number)[0])
            for number in range(BUNDLES):
                sound = _begin(bundle_of(packet, number), copies.frame, planes, any_will_do)
                packet.rays[number] = sound & real[number]
            if len(copies.shapes):
                _through_scene(copies, packet, stack, any_will_do)
            for number in range(BUNDLES):
                rows = bundle_of(packet, number)[0]
                _write_hits(rows, places[number], real[number], not len(order), hits)
