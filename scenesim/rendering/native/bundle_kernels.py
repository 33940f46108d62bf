"""A bundle of 32 rays, and where they meet one primitive, in float64.

A set of a bundle's rays is a word with a bit for each. `exact` and `rough` hold rows of 32: the
rays in float64 with what they have hit, and the rays in float32, in the units of a hierarchy.
There are two levels of those: the hierarchy over the scene's copies, and that of one copy.
"""

from typing import Any

import numpy as np

from scenesim.jit import inline
from scenesim.jit.simd import (
    absolute,
    load_wide,
    lowest_one,
    mask_of,
    maximum,
    minimum,
    narrow,
    pointer,
    prefetch,
    spread,
    sqrt,
    store,
    where,
)
from scenesim.rendering.native.band_kernels import OWN_CONTACT
from scenesim.rendering.native.hierarchy_kernels import (
    ARRAYS,
    FIRST_COPY,
    FIRST_ID,
    IDS_PER_COPY,
    KIND,
    boxes_of,
)
from scenesim.rendering.native.shape_kernels import (
    DISK,
    SPHERE,
    SQUARE,
    TRIANGLE,
    covers,
    radii_across,
)
from scenesim.rendering.native.vector_kernels import (
    Vector,
    applied,
    cross,
    dot,
    load_three,
    magnitudes,
    minus,
    row_of,
    store_three,
    three_at,
    times,
    turned,
)

RAYS, GROUP = 32, 8  # in a bundle, and in a vector of float64
ALL = (1 << RAYS) - 1
SCENE, COPY = 0, 1  # the levels
# Rows of `exact`, for each level. A distance t is (t - SHIFT) * SCALE in the hierarchy's units.
ORIGIN, DIRECTION, SHIFT, SCALE, EXACT_LEVEL = (RAYS * row for row in (0, 3, 6, 7, 8))
BEST, OWNER, FACE, OWN, EXACT_SIZE = (2 * EXACT_LEVEL + RAYS * row for row in range(5))
# Rows of `rough`, for each level, after its ORIGIN and DIRECTION.
INVERSE, STRIDE, OFFSET, NEAR, FAR, ROUGH_LEVEL = (RAYS * row for row in (6, 9, 12, 15, 16, 17))
ROUGH_SIZE = 2 * ROUGH_LEVEL

TIE = 1e-12  # distances that differ by less than this share are equal, and the lower id wins
SEAM = 1e-9  # flat shapes grow by this share, so that no ray slips between two that share an edge
ROUNDED = 1e-6  # how far a point from a float32 depth may lie off its surface, over its distance
PARALLEL = 1e-13  # a ray at a smaller angle to a flat shape misses it


@inline
def next_group(rays: int) -> tuple[int, int]:
    """Where the first group with any of some rays starts, and the rays of the other groups."""
    at = lowest_one(rays) & -GROUP
    return at, rays & ~(255 << at)


@inline
def _narrowed(v: Vector) -> Vector:
    return narrow(v[0]), narrow(v[1]), narrow(v[2])


@inline
def _inverse(x: Any) -> Any:
    return 1 / where(absolute(x) > 1e-18, x, 1e-18)


@inline
def _set_far(bundle: Any, level: int, at: int, best: Any) -> None:
    (exact, rough), row = bundle, level * EXACT_LEVEL + at
    far = (best * (1 + 2 * TIE) - load_wide(exact, row + SHIFT)) * load_wide(exact, row + SCALE)
    store(rough, level * ROUGH_LEVEL + FAR + at, narrow(far))


@inline
def enter(bundle: Any, level: int, at: int, frame: Any) -> None:
    """Put a group of rays in a hierarchy's units.

    Each then starts where it passes the middle, so float32 serves however far off it began.
    """
    (exact, rough), row = bundle, level * EXACT_LEVEL + at
    origin = minus(load_three(exact, row + ORIGIN, RAYS), three_at(frame, 0, 1))
    direction, per_unit = load_three(exact, row + DIRECTION, RAYS), 1 / frame[3]
    length = sqrt(dot(direction, direction))
    per_length = 1 / length
    unit = times(direction, per_length)
    passed = dot(origin, unit)
    store(exact, row + SHIFT, 0 - passed * per_length)
    store(exact, row + SCALE, length * per_unit)
    o, d = _narrowed(times(minus(origin, times(unit, passed)), per_unit)), _narrowed(unit)
    inverse = _inverse(d[0]), _inverse(d[1]), _inverse(d[2])
    row = level * ROUGH_LEVEL + at
    store_three(rough, row + ORIGIN, RAYS, o)
    store_three(rough, row + DIRECTION, RAYS, d)
    store_three(rough, row + INVERSE, RAYS, inverse)
    store_three(rough, row + STRIDE, RAYS, magnitudes(inverse))
    store_three(
        rough, row + OFFSET, RAYS, (o[0] * inverse[0], o[1] * inverse[1], o[2] * inverse[2])
    )
    store(rough, row + NEAR, narrow(passed * per_unit))
    _set_far(bundle, level, at, load_wide(exact, BEST + at))


@inline
def enter_copy(bundle: Any, rays: int, matrix: Any, frame: Any) -> None:
    """Take some rays from the world into a copy's own frame, given its `world_from_shape`."""
    exact, columns = bundle[0], matrix.T
    a, b, c = row_of(columns, 0), row_of(columns, 1), row_of(columns, 2)
    scale = 1 / dot(cross(a, b), c)
    back = times(cross(b, c), scale), times(cross(c, a), scale), times(cross(a, b), scale)
    while rays:
        at, rays = next_group(rays)
        origin = minus(load_three(exact, ORIGIN + at, RAYS), row_of(columns, 3))
        direction = load_three(exact, DIRECTION + at, RAYS)
        store_three(exact, EXACT_LEVEL + ORIGIN + at, RAYS, applied(back, origin))
        store_three(exact, EXACT_LEVEL + DIRECTION + at, RAYS, applied(back, direction))
        enter(bundle, COPY, at, frame)


@inline
def through_box(box: Any, inverse: Vector, offset: Vector, stride: Vector) -> tuple[Any, Any]:
    """Where rays' lines enter and leave boxes. The lanes are either rays or boxes."""
    (x, y, z), (half_x, half_y, half_z) = box
    a, b, c = minus((x * inverse[0], y * inverse[1], z * inverse[2]), offset)
    u, v, w = stride
    start = maximum(maximum(a - half_x * u, b - half_y * v), c - half_z * w)
    return start, minimum(minimum(a + half_x * u, b + half_y * v), c + half_z * w)


@inline
def rays_at_children(nodes: Any, node: int, rough: Any, rays: int) -> tuple[Any, Any]:
    """For each child of a node: which of some rays reach it, and how far along the first does."""
    boxes = boxes_of(nodes, node)
    is_child = boxes[1][0] >= 0
    reaching, nearest = spread(np.int32(0), is_child), spread(np.float32(np.inf), is_child)
    while rays:
        ray = lowest_one(rays)
        inverse, offset = three_at(rough, INVERSE + ray, RAYS), three_at(rough, OFFSET + ray, RAYS)
        start, stop = through_box(boxes, inverse, offset, three_at(rough, STRIDE + ray, RAYS))
        hit = minimum(stop, rough[FAR + ray]) >= maximum(start, rough[NEAR + ray])
        reaching = where(hit, reaching | (rays & -rays), reaching)
        nearest = where(hit, minimum(start, nearest), nearest)
        rays &= rays - 1
    return where(is_child, reaching, 0), nearest


@inline
def _lanes(v: Vector, like: Any) -> Vector:
    return spread(v[0], like), spread(v[1], like), spread(v[2], like)


@inline
def to_plane(normal: Vector, p: Vector, direction: Vector) -> tuple[Any, Any]:
    """The distance to the plane through p, or NaN; and 1 / (normal . direction)."""
    slope = dot(normal, direction)
    size = dot(normal, normal) * dot(direction, direction)
    scale = where(slope * slope > PARALLEL**2 * size, 1 / slope, np.nan)
    return dot(normal, p) * scale, scale


@inline
def _to_flat(kind: int, p: Vector, sides: Any, direction: Vector) -> Any:
    (a, b), moment = sides, cross(p, direction)
    distance, scale = to_plane(cross(a, b), p, direction)
    s, t, one = dot(b, moment) * scale, 0 - dot(a, moment) * scale, spread(1 + SEAM, scale)
    inside = covers(kind, s + SEAM / 3, t + SEAM / 3, one - s - t, one)
    return where(inside, distance, np.nan)


@inline
def _to_sphere(p: Vector, radius: float, direction: Vector) -> Any:
    moment, length2, middle = cross(p, direction), dot(direction, direction), dot(p, direction)
    half = sqrt(radius * radius * length2 - dot(moment, moment))
    return where(middle > half, middle - half, middle + half) / length2


@inline
def _ends_on(exact: Any, at: int, distance: Any, normal: Vector, owner: int) -> Any:
    """Which rays end on their own object, in the plane of a triangle that they seem to hit first.

    At a grazing angle, the rounding of a ray's end puts that hit far before it.
    """
    direction, limit = load_three(exact, DIRECTION + at, RAYS), load_wide(exact, BEST + at)
    behind = (limit - distance) * dot(normal, direction)
    allowed = (ROUNDED * ROUNDED * dot(normal, normal)) * limit * limit * dot(direction, direction)
    is_close = (allowed > behind * behind) & (distance > limit * (1 - OWN_CONTACT))
    return is_close & (load_wide(exact, OWN + at) == owner)


@inline
def record(bundle: Any, at: int, rays: int, distance: Any, hit: Any) -> None:
    """Keep the hits that are the best so far. `hit` is an id, a face, and two kinds of flag."""
    exact, (owner, face, is_flat, any_will_do) = bundle[0], hit
    best, owners = load_wide(exact, BEST + at), load_wide(exact, OWNER + at)
    wins = best * where(owners > owner, spread(1 + TIE, best), 1 - TIE) > distance
    wins = wins & (distance > 0) & mask_of(rays >> at, best)
    if is_flat:
        wins = wins & (load_wide(exact, OWN + at) != owner)
    best = where(wins, spread(-np.inf, best) if any_will_do else distance, best)
    store(exact, BEST + at, best)
    store(exact, OWNER + at, where(wins, owner, owners))
    store(exact, FACE + at, where(wins, face, load_wide(exact, FACE + at)))
    _set_far(bundle, SCENE, at, best)
    _set_far(bundle, COPY, at, best)


@inline
def fetch_face(shape: Any, face: Any) -> None:
    prefetch(pointer(shape[ARRAYS + 1], np.int32), 3 * face + 1)
    prefetch(pointer(shape[ARRAYS + 2], np.int32), face)


@inline
def fetch_corners(shape: Any, face: Any) -> None:
    for corner in three_at(pointer(shape[ARRAYS + 1], np.int32), 3 * face, 1):
        prefetch(pointer(shape[ARRAYS], np.float64), 3 * corner + 1)


@inline
def _group_towards(exact: Any, at: int, p: Vector) -> tuple[Vector, Vector]:
    """For a group of rays in a copy's frame: the way from their origins to p, and directions."""
    origin = load_three(exact, EXACT_LEVEL + ORIGIN + at, RAYS)
    return minus(p, origin), load_three(exact, EXACT_LEVEL + DIRECTION + at, RAYS)


@inline
def meet_triangle(
    bundle: Any, rays: int, shape: Any, face: Any, placed: Any, any_will_do: bool
) -> None:
    """Try some rays on a face. `placed` is its copy's number, and its `world_from_shape`."""
    (copy, matrix), exact, like = placed, bundle[0], load_wide(bundle[0], 0)
    vertices = pointer(shape[ARRAYS], np.float64)
    i, j, k = three_at(pointer(shape[ARRAYS + 1], np.int32), 3 * face, 1)
    p = three_at(vertices, 3 * i, 1)
    a, b = minus(three_at(vertices, 3 * j, 1), p), minus(three_at(vertices, 3 * k, 1), p)
    first_id = shape[FIRST_ID] + (copy - shape[FIRST_COPY]) * shape[IDS_PER_COPY]
    owner = first_id + pointer(shape[ARRAYS + 2], np.int32)[face]
    left = rays
    while left:
        at, left = next_group(left)
        toward, direction = _group_towards(exact, at, p)
        distance = _to_flat(TRIANGLE, toward, (_lanes(a, like), _lanes(b, like)), direction)
        if any_will_do:
            normal = cross(turned(matrix, a), turned(matrix, b))
            distance = where(_ends_on(exact, at, distance, normal, owner), np.nan, distance)
        record(bundle, at, rays, distance, (owner, face, False, any_will_do))


@inline
def loose_object(shape: Any, index: int, like: Any) -> Any:
    """Its kind, id, centre, sides and radius, for `meet_loose`."""
    kind, third = shape[KIND], pointer(shape[ARRAYS + 2], np.float64)
    center = three_at(pointer(shape[ARRAYS], np.float64), 3 * index, 1)
    a = _lanes(three_at(pointer(shape[ARRAYS + 1], np.float64), 3 * index, 1), like)
    if kind == SQUARE:
        sides, radius = (a, _lanes(three_at(third, 3 * index, 1), like)), 0.0
    else:
        radius = third[index]
        sides = radii_across(a, radius) if kind == DISK else (a, a)
    return kind, shape[FIRST_ID] + index, center, sides, radius


@inline
def meet_loose(bundle: Any, rays: int, loose: Any, any_will_do: bool) -> None:
    (kind, owner, center, sides, radius), left = loose, rays
    while left:
        at, left = next_group(left)
        toward, direction = _group_towards(bundle[0], at, center)
        if kind == SPHERE:
            distance = _to_sphere(toward, radius, direction)
        else:
            distance = _to_flat(kind, toward, sides, direction)
        record(bundle, at, rays, distance, (owner, -1, kind != SPHERE, any_will_do))
