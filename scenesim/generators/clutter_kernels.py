"""The loops of clutter sampling that NumPy would need many passes for."""

import math

import numpy as np
from numba.np.random import _constants as ziggurat
from numpy.typing import NDArray

from scenesim.geometry.arrays import Floats, Ints
from scenesim.jit import inline, kernel

Words = NDArray[np.uint64]
# NumPy's ziggurat: each layer's width for a unit of 52 bits, the units under the curve, its height
WIDTHS, UNDER, HEIGHTS = ziggurat.wi_double, ziggurat.ki_double, ziggurat.fi_double
TAIL, PER_TAIL = ziggurat.ziggurat_nor_r, ziggurat.ziggurat_nor_inv_r
SIGNS = np.array([1.0, -1.0])


@inline
def _uniform(word: np.uint64) -> float:
    return np.int64(word >> np.uint64(11)) * 2.0**-53


@kernel
def fill_normals(words: Words, normals: Floats) -> tuple[int, int]:
    """Make of random words the normal numbers that NumPy would. Return how many of each that took.

    It stops where the next number needs more words than are left. Each takes at least one.
    """
    used = made = 0
    while used < len(words) and made < len(normals):
        word, after = np.int64(words[np.uint64(used)]), used + 1
        layer, units = np.uint8(word), word >> 9 & (1 << 52) - 1
        value = units * WIDTHS[layer] * SIGNS[word >> 8 & 1]
        if units >= np.int64(UNDER[layer]):
            if layer == 0:
                beyond = height = 0.0
                while 2 * height <= beyond * beyond:
                    if after + 2 > len(words):
                        return used, made
                    beyond = -PER_TAIL * math.log1p(-_uniform(words[after]))
                    height, after = -math.log1p(-_uniform(words[after + 1])), after + 2
                value = (TAIL + beyond) * SIGNS[units >> 8 & 1]
            elif after == len(words):
                return used, made
            else:
                rise, after = (
                    (HEIGHTS[layer - 1] - HEIGHTS[layer]) * _uniform(words[after]),
                    after + 1,
                )
                if rise + HEIGHTS[layer] >= math.exp(-0.5 * value * value):
                    used = after
                    continue
        normals[np.uint64(made)] = value
        used, made = after, made + 1
    return used, made


@kernel
def axes_of_quaternions(quaternions: Floats) -> Floats:
    """Return the rotated x, y and z axes, shape (3, n, 3), of any quaternions (w, x, y, z)."""
    axes = np.empty((3, len(quaternions), 3))
    for i in range(len(quaternions)):
        w, x, y, z = quaternions[i, 0], quaternions[i, 1], quaternions[i, 2], quaternions[i, 3]
        k = 2 / (w * w + x * x + y * y + z * z)
        axes[0, i, 0], axes[0, i, 1] = 1 - k * (y * y + z * z), k * (x * y + w * z)
        axes[1, i, 0], axes[1, i, 1] = k * (x * y - w * z), 1 - k * (x * x + z * z)
        axes[2, i, 0], axes[2, i, 1] = k * (x * z + w * y), k * (y * z - w * x)
        axes[0, i, 2], axes[1, i, 2] = k * (x * z - w * y), k * (y * z + w * x)
        axes[2, i, 2] = 1 - k * (x * x + y * y)
    return axes


@kernel
def stretch_into_boxes(points: Floats, counts: Ints, lows: Floats, sizes: Floats) -> None:
    """Move points of the unit cube into boxes: the first `counts[0]` into the first, and so on."""
    start = 0
    for box in range(len(counts)):
        for i in range(start, start + counts[box]):
            for axis in range(3):
                points[i, axis] = lows[box, axis] + sizes[box, axis] * points[i, axis]
        start += counts[box]
