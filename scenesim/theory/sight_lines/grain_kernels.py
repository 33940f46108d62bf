"""One object of a cloud: how it is turned, and where a segment crosses it."""

import math

from scenesim.jit import inline
from scenesim.theory.medium import Floats
from scenesim.theory.sight_lines.vector_kernels import (
    Axes,
    Vector,
    axes_about,
    choose,
    cross,
    dot,
    on_circle,
    outward,
    plus,
    times,
    vector,
)
from scenesim.theory.sight_lines.world import DISK, MESH, SPHERE, Packed

# What each coordinate of a sample point decides. The first ones are spread most evenly.
ALONG, RADIUS, BEARING, TILT, AZIMUTH, SIZE, SPIN, TRIANGLE, PARENT = range(9)
DIMENSIONS = PARENT + 4


@inline
def turn(pole: Vector, cosine: float, azimuth: float, spin: float) -> Axes:
    """Axes whose z leans from a pole. The azimuth and the spin are in turns."""
    sine, (x, y), (c, s) = math.sqrt(1 - cosine**2), on_circle(azimuth), on_circle(spin)
    about = axes_about(pole)
    normal = outward(about, (sine * x, sine * y, cosine))
    down, level = outward(about, (cosine * x, cosine * y, -sine)), outward(about, (-y, x, 0.0))
    return plus(times(down, c), level, s), plus(times(level, c), down, -s), normal


@inline
def orient(cloud: Packed, tilt: float, azimuth: float, spin: float) -> Axes:
    """An object's axes, from three uniform numbers."""
    cosine = cloud.tilts[choose(cloud.by_tilt, tilt)] if len(cloud.tilts) else 2 * tilt - 1
    return turn(vector(cloud.axis), cosine, azimuth, spin)


@inline
def relative_density(cloud: Packed, centre: Vector) -> float:
    """The density at a point within the box, as a share of the peak."""
    near, far, last = cloud.box[0, 2], cloud.box[1, 2], len(cloud.profile) - 1
    if last == 1 and cloud.profile[0] == cloud.profile[1]:  # the usual case, without dividing
        return 1.0
    place = (centre[2] - near) / (far - near) * last
    cell = min(max(int(place), 0), last - 1)
    return float(
        cloud.profile[cell] + (place - cell) * (cloud.profile[cell + 1] - cloud.profile[cell])
    )


@inline
def clip(box: Floats, start: Vector, step: Vector, low: float, high: float) -> tuple[float, float]:
    """Narrow an interval of t to where start + t step is within a box."""
    for axis in range(3):
        if step[axis] != 0:
            first = (box[0, axis] - start[axis]) / step[axis]
            second = (box[1, axis] - start[axis]) / step[axis]
            low, high = max(low, min(first, second)), min(high, max(first, second))
        elif not box[0, axis] <= start[axis] <= box[1, axis]:
            high = -math.inf
    return low, high


@inline
def holds(box: Floats, point: Vector) -> bool:
    x, y, z = point
    return bool(
        box[0, 0] <= x <= box[1, 0] and box[0, 1] <= y <= box[1, 1] and box[0, 2] <= z <= box[1, 2]
    )


@inline
def skip(node: int) -> int:
    """The next node of a mesh's hierarchy that is not below this one; 1 after the last."""
    while node & 1:
        node >>= 1
    return node + 1


@inline
def leaf_range(cloud: Packed, node: int) -> tuple[int, int]:
    leaves, count = len(cloud.bounds) // 2, len(cloud.triangles)
    return (node - leaves) * count // leaves, (node - leaves + 1) * count // leaves


@inline
def _through_triangle(corners: Floats, start: Vector, step: Vector) -> float:
    """The t at which a line crosses a triangle, or -1 (Moller & Trumbore 1997)."""
    origin = vector(corners[0])
    first, second = plus(vector(corners[1]), origin, -1.0), plus(vector(corners[2]), origin, -1.0)
    offset = plus(start, origin, -1.0)
    p, q = cross(step, second), cross(offset, first)
    scale = 1 / dot(p, first)
    u, v = dot(p, offset) * scale, dot(q, step) * scale
    return dot(q, second) * scale if u >= 0 and v >= 0 and u + v <= 1 else -1.0


@inline
def _cross_mesh(
    cloud: Packed, start: Vector, step: Vector, after: float, end: float
) -> tuple[int, float]:
    count, first, node = 0, math.inf, 1
    while True:
        low, high = clip(cloud.bounds[node], start, step, 0.0, end)
        if low <= high and 2 * node < len(cloud.bounds):
            node *= 2
            continue
        if low <= high:
            begin, stop = leaf_range(cloud, node)
            for triangle in range(begin, stop):
                t = _through_triangle(cloud.triangles[triangle], start, step)
                if 0 < t < end:
                    count, first = count + (t > after), min(first, t)
        node = skip(node)
        if node == 1:
            return count, first


@inline
def crossings(
    cloud: Packed, start: Vector, step: Vector, after: float, end: float
) -> tuple[int, float]:
    """Where start + t step crosses an object of size 1, in its own frame, for 0 < t < `end`.

    Return the number of crossings beyond `after`, and the first t of all, which may be inf.
    """
    if cloud.kind == MESH:
        return _cross_mesh(cloud, start, step, after, end)
    first = second = -1.0
    if cloud.kind == SPHERE:
        middle = -dot(start, step) / dot(step, step)
        nearest = plus(start, step, middle)
        if dot(nearest, nearest) < 1:
            half = math.sqrt((1 - dot(nearest, nearest)) / dot(step, step))
            first, second = middle - half, middle + half
    else:
        t = -start[2] / step[2]
        x, y, _ = plus(start, step, t)
        if x * x + y * y <= 1 if cloud.kind == DISK else abs(x) <= 0.5 and abs(y) <= 0.5:
            first = t
    count = int(after < first < end) + int(after < second < end)
    return count, first if 0 < first < end else second if 0 < second < end else math.inf


@inline
def off_line(point: Vector, start: Vector, step: Vector) -> float:
    """The squared distance from a point to a line."""
    moment = cross(plus(point, start, -1.0), step)
    return dot(moment, moment) / dot(step, step)
