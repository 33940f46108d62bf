"""From the pixels of any lens out to their points, in bands of rows that stay in cache."""

from collections.abc import Iterator

import numpy as np

from scenesim.geometry import Camera
from scenesim.geometry.arrays import Floats, Floats32, Ints32
from scenesim.rendering.native.ray_kernels import SIDE
from scenesim.rendering.seen_kernels import move_points

Body = tuple[tuple[int, int], Floats]  # a range of ids that move as one, and a 4 x 4 matrix
Images = tuple[Floats32, Ints32]  # depth and ids


def as_one(matrix: Floats) -> list[Body]:
    """Return one body for all pixels."""
    return [((-1, 0), matrix)]


def moved_points(
    camera: Camera, images: Images, bodies: list[Body], by_axis: bool = False
) -> Iterator[tuple[slice, Floats]]:
    """Yield some rows, and their points in the camera's frame times their bodies' matrices.

    The shape is (rows, columns, 3), or (3, rows, columns) if `by_axis`.
    """
    (depth, ids), (xs, ys) = images, camera.grid.places()
    if camera.optics.has_centre:
        xs, ys = np.zeros_like(xs), np.zeros_like(ys)
    bounds = np.array([-(2**31), *(stop for (_, stop), _ in bodies[:-1]), 2**31])
    matrices = np.array([matrix for _, matrix in bodies] or [np.zeros((4, 4))])
    for rows, rays in camera.grid.ray_blocks(fewest_rows=SIDE):
        points = np.empty((3, *rays.shape[:2]) if by_axis else rays.shape)
        filled = points.transpose(1, 2, 0) if by_axis else points
        move_points(rays, (xs, ys[rows]), (depth[rows], ids[rows]), (bounds, matrices), filled)
        yield rows, points


def pixels_of(camera: Camera, points: Floats) -> Floats:
    """Return the (column, row) of points (3, ...) in the camera's frame, shape (..., 2)."""
    pixels = np.empty((2, *points.shape[1:]))
    for axis, places in enumerate(camera.optics.project(*points)):
        np.multiply(places, camera.focal_xy[axis], out=pixels[axis])
        pixels[axis] += camera.principal_point[axis]
    return np.moveaxis(pixels, 0, -1)
