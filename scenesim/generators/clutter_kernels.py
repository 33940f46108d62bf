"""The loops of clutter sampling that NumPy would need many passes for."""

import numpy as np

from scenesim.geometry.arrays import Floats, Ints
from scenesim.jit import kernel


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
