"""What each kind of shape is, for the rasteriser and for rays alike.

A flat shape is some of the points p + s a + t b. Its sides a and b are a square's half sides, a
triangle's edges from its corner p, or two radii of a disk.
"""

from typing import Any

from scenesim.jit import inline
from scenesim.jit.simd import absolute, maximum, minimum, multiply_add, spread, where
from scenesim.rendering.native.vector_kernels import Vector, times

SQUARE, DISK, TRIANGLE, SPHERE, PLANE, CUBOID = range(6)  # a cuboid only bounds a mesh


@inline
def covers(kind: int, s: Any, t: Any, rest: Any, one: Any) -> Any:
    """Whether a flat shape holds a point, given s, t, 1 - s - t and 1, all times one factor."""
    if kind == PLANE:
        return one >= 0
    if kind == SQUARE:
        return one >= maximum(absolute(s), absolute(t))
    if kind == DISK:
        return one * one >= multiply_add(s, s, t * t)
    return minimum(minimum(s, t), rest) >= 0


@inline
def radii_across(normal: Vector, radius: Any) -> tuple[Vector, Vector]:
    """Two radii at right angles to a unit normal and to each other (Duff et al. 2017)."""
    x, y, z = normal
    sign = where(z >= 0, spread(1.0, z), -1)
    k = -1 / (sign + z)
    u = times((1 + sign * x * x * k, sign * x * y * k, 0 - sign * x), radius)
    v = times((x * y * k, sign + y * y * k, 0 - y), radius)
    return u, v
