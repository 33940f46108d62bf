"""The flow fit's passes over its samples.

Samples come in rows that share a y. `x` is (1, columns) for an image, and (rows, 1) for dots.
"""

import math

import numpy as np
from numpy.typing import NDArray

from scenesim.geometry.arrays import Bools, Floats
from scenesim.jit import kernel


@kernel
def select(x: Floats, y: Floats, flow: NDArray[np.floating], radius: float, usable: Bools) -> None:
    """Clear `usable` outside the aperture and where the flow is unknown."""
    for row in range(len(y)):
        xs, values, keep = x[row % len(x)], flow[row], usable[row]
        room = radius**2 - y[row] ** 2
        for c in range(len(xs)):
            known = (abs(values[c, 0]) < math.inf) & (abs(values[c, 1]) < math.inf)
            keep[c] &= known & (xs[c] * xs[c] <= room)


@kernel
def add_moments(
    x: Floats, y: Floats, flow: NDArray[np.floating], usable: Bools, out: Floats
) -> None:
    """Add to row p of `out` the sums of y^p times x^0 to x^4, u x^0 to u x^2, and v and v x."""
    for row in range(len(y)):
        xs, values, keep = x[row % len(x)], flow[row], usable[row]
        n = x1 = x2 = x3 = x4 = u0 = u1 = u2 = v0 = v1 = 0.0
        for c in range(len(xs)):
            if keep[c]:
                at, square, u, v = xs[c], xs[c] * xs[c], values[c, 0], values[c, 1]
                n, x1, x2, x3, x4 = n + 1, x1 + at, x2 + square, x3 + at * square, x4 + square**2
                u0, u1, u2, v0, v1 = u0 + u, u1 + u * at, u2 + u * square, v0 + v, v1 + v * at
        sums, power = (n, x1, x2, x3, x4, u0, u1, u2, v0, v1), 1.0
        for p in range(5):
            for column in range(10):
                out[p, column] += power * sums[column]
            power *= y[row]


@kernel
def squared_residual(
    x: Floats, y: Floats, flow: NDArray[np.floating], usable: Bools, phi: Floats
) -> float:
    u0, v0, ux, uy, vx, vy, qx, qy = phi
    total = 0.0
    for row in range(len(y)):
        xs, values, keep, height = x[row % len(x)], flow[row], usable[row], y[row]
        for c in range(len(xs)):
            if keep[c]:
                second = qx * xs[c] + qy * height
                u = u0 + uy * height + xs[c] * (ux + second)
                v = v0 + vx * xs[c] + height * (vy + second)
                total += (values[c, 0] - u) ** 2 + (values[c, 1] - v) ** 2
    return total
