"""The points that the pixels of any lens see, each moved with its body."""

from typing import Any

import numpy as np

from scenesim.geometry.arrays import Floats, Floats32
from scenesim.jit import inline, kernel
from scenesim.rendering.native.vector_kernels import applied, dot, plus, row_of


@inline
def _unpacked(matrix: Floats) -> Any:
    return (row_of(matrix, 0), row_of(matrix, 1), row_of(matrix, 2)), row_of(matrix.T, 3)


@kernel
def move_points(rays: Floats, starts: Any, images: Any, bodies: Any, points: Floats) -> None:
    """Fill `points`, shape (rows, columns, 3), with NaN where the depth is not finite.

    `starts` is the x of each column's origins and the y of each row's. `bodies` is the bounds
    between their ids, from below the least to above the greatest, and their matrices.
    """
    (xs, ys), (depth, ids), (bounds, matrices) = starts, images, bodies
    body, (turn, shift), first, stop = 0, _unpacked(matrices[0]), bounds[0], bounds[1]
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            while not first <= ids[row, column] < stop:
                body += 1 if ids[row, column] >= stop else -1
                (turn, shift), first, stop = (
                    _unpacked(matrices[body]),
                    bounds[body],
                    bounds[body + 1],
                )
            along = np.float64(depth[row, column])
            along += along - along  # inf becomes NaN
            x, y, z = rays[row, column, 0], rays[row, column, 1], rays[row, column, 2]
            point = x * along + xs[column], y * along + ys[row], z * along
            x, y, z = plus(applied(turn, point), shift)
            points[row, column, 0], points[row, column, 1], points[row, column, 2] = x, y, z


@kernel
def project_velocities(
    gradients: Floats32, velocities: Floats, depth: Floats32, has_centre: bool, flow: Floats32
) -> None:
    """`gradients` are for a depth of 1. Seen from one centre, a farther point moves more slowly."""
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            velocity, scale = (
                row_of(velocities[row], column),
                1 / depth[row, column] if has_centre else 1,
            )
            for axis in range(2):
                flow[row, column, axis] = (
                    dot(row_of(gradients[row, column], axis), velocity) * scale
                )
