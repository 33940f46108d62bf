"""Vectors as tuples, which stay in registers, and the numbers that the integrals are sampled at."""

import math

import numpy as np
from numpy.typing import NDArray

from scenesim.jit import inline
from scenesim.theory.medium import Floats
from scenesim.theory.sight_lines.world import NET_BITS

Vector = tuple[float, float, float]
Axes = tuple[Vector, Vector, Vector]
Words = NDArray[np.uint32]
Counter = NDArray[np.uint64]  # of one element
COSINE_TERMS = tuple((-1) ** k / math.factorial(2 * k) for k in range(6))
SINE_TERMS = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(6))


@inline
def vector(row: Floats) -> Vector:
    return row[0], row[1], row[2]


@inline
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def times(a: Vector, factor: float) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


@inline
def plus(a: Vector, b: Vector, factor: float) -> Vector:
    """a + factor b."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@inline
def outward(axes: Axes, a: Vector) -> Vector:
    """From the axes' frame to the one that they are given in."""
    return plus(plus(times(axes[0], a[0]), axes[1], a[1]), axes[2], a[2])


@inline
def inward(axes: Axes, a: Vector) -> Vector:
    return dot(axes[0], a), dot(axes[1], a), dot(axes[2], a)


@inline
def axes_about(pole: Vector) -> Axes:
    """Right-handed axes whose z is a unit vector (Duff et al. 2017)."""
    x, y, z = pole
    sign = math.copysign(1.0, z)
    a = -1 / (sign + z)
    b = x * y * a
    return (1 + sign * x * x * a, sign * b, -sign * x), (b, sign + y * y * a, -y), pole


@inline
def _series(terms: tuple[float, ...], x: float) -> float:
    """Sum six terms of a power series in pairs, which need not wait for each other."""
    a, b, c, d, e, f = terms
    return (a + b * x) + x * x * (c + d * x) + (x * x) ** 2 * (e + f * x)


@inline
def on_circle(turns: float) -> tuple[float, float]:
    """The cosine and the sine of 0 to 1 turns, to 1e-12, without a call to the library."""
    angle = (turns - 0.5) * (math.pi / 4)  # an eighth of the angle from the half turn
    sine, cosine = angle * _series(SINE_TERMS, angle * angle), _series(COSINE_TERMS, angle * angle)
    for _ in range(3):
        sine, cosine = 2 * sine * cosine, cosine * cosine - sine * sine
    return -cosine, -sine


@inline
def choose(cumulative: Floats, share: float) -> int:
    """The first index whose cumulative share is above this one."""
    low, left = 0, len(cumulative)
    while left > 1:  # by arithmetic, since a branch would be mistaken half of the time
        half = left >> 1
        low += half * (not cumulative[np.uint64(low + half - 1)] > share)
        left -= half
    return low


@inline
def fill_point(point: Floats, net: Words, shifts: Words, index: int) -> None:
    """Take a point of the unit cube from a Sobol net, which is shifted anew on each pass."""
    row, lap = index & (2**NET_BITS - 1), index >> NET_BITS
    for axis in range(len(point)):
        point[axis] = ((net[row, axis] ^ shifts[lap, axis]) + 0.5) * 2.0**-32


@inline
def uniform(counter: Counter) -> float:
    """The next number of SplitMix64, in (0, 1). Clumps take too many numbers for a net."""
    counter[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = counter[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (float((bits ^ (bits >> np.uint64(31))) >> np.uint64(12)) + 0.5) * 2.0**-52


@inline
def normals(first: float, second: float) -> tuple[float, float]:
    """Two standard normal numbers from two uniform ones (Box & Muller 1958)."""
    radius, (x, y) = math.sqrt(-2 * math.log(first)), on_circle(second)
    return radius * x, radius * y
