"""The loops of clutter sampling that NumPy is slow at, or would need many passes for."""

from numba.np.random.distributions import random_standard_normal

from scenesim.geometry.arrays import Floats, Ints
from scenesim.jit import inline, kernel
from scenesim.jit.draws import bits_at

# This one gives NumPy's very numbers. Numba's Poisson sampler does not.
_standard_normal = inline(random_standard_normal)


@kernel
def fill_normals(address: int, normals: Floats) -> None:
    bits = bits_at(address)
    for i in range(len(normals)):
        normals[i] = _standard_normal(bits)


@kernel
def fill_axes(quaternions: Floats, lengths: Floats, axes: Floats) -> None:
    """Fill `axes`, shape (3, n, 3), with x, y and z as turned by any quaternions (w, x, y, z).

    `lengths` has one for each quaternion, or one for all.
    """
    for i in range(len(quaternions)):
        w, x, y, z = quaternions[i, 0], quaternions[i, 1], quaternions[i, 2], quaternions[i, 3]
        k, length = 2 / (w * w + x * x + y * y + z * z), lengths[i if len(lengths) > 1 else 0]
        axes[0, i, 0] = length * (1 - k * (y * y + z * z))
        axes[0, i, 1] = length * (k * (x * y + w * z))
        axes[0, i, 2] = length * (k * (x * z - w * y))
        axes[1, i, 0] = length * (k * (x * y - w * z))
        axes[1, i, 1] = length * (1 - k * (x * x + z * z))
        axes[1, i, 2] = length * (k * (y * z + w * x))
        axes[2, i, 0] = length * (k * (x * z + w * y))
        axes[2, i, 1] = length * (k * (y * z - w * x))
        axes[2, i, 2] = length * (1 - k * (x * x + y * y))


@kernel
def stretch_into_boxes(points: Floats, counts: Ints, lows: Floats, sizes: Floats) -> None:
    """Move points of the unit cube into boxes: the first `counts[0]` into the first, and so on."""
    start = 0
    for box in range(len(counts)):
        for i in range(start, start + counts[box]):
            for axis in range(3):
                points[i, axis] = lows[box, axis] + sizes[box, axis] * points[i, axis]
        start += counts[box]
