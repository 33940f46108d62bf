"""Flow for any lens: from each pixel out to its point, and back through the lens."""

from functools import lru_cache

import numpy as np

from scenesim.geometry import Camera, pose
from scenesim.geometry.arrays import Bools, Floats, Floats32
from scenesim.geometry.pixel_grid import PixelGrid
from scenesim.jit import buffers
from scenesim.rendering.seen import Body, Images, as_one, moved_points, pixels_of
from scenesim.rendering.seen_kernels import project_velocities

KEPT_LENSES = 2  # those of a stereo rig, at 24 bytes a pixel


def fill_velocities(camera: Camera, images: Images, twists: list[Body], flow: Floats32) -> None:
    """Fill in the instantaneous flow. A twist takes a point to its velocity past the camera."""
    gradients, (depth, _) = _gradients(camera.grid), images
    for rows, velocities in moved_points(camera, images, twists):
        project_velocities(
            gradients[rows], velocities, depth[rows], camera.optics.has_centre, flow[rows]
        )


@lru_cache(maxsize=KEPT_LENSES)
def _gradients(grid: PixelGrid) -> Floats32:
    """Return each pixel's flow for a unit velocity along x, y and z, at a depth of 1."""
    gradients = np.empty((*grid.resolution[::-1], 2, 3), np.float32)
    axes = tuple(np.eye(3)[..., None, None])
    for rows, rays in grid.ray_blocks():
        points = tuple(np.moveaxis(rays, -1, 0).copy())
        for axis, rates in enumerate(grid.lens.flow(points, axes)):
            gradients[rows, :, axis] = np.moveaxis(rates * grid.focal[axis], 0, -1)
    return gradients


def displace(
    source: Camera, images: Images, steps: list[Body], camera: Camera
) -> tuple[Floats32, Bools]:
    """Return each seen point's displacement, and whether it leaves the other camera's image.

    A step takes a point from the source's frame to its new place in the other camera's.
    """
    flow, gone = buffers.empty((*source.shape, 2), np.float32), np.isfinite(images[0])
    lines, columns = (np.arange(float(size)) for size in source.shape)
    is_round = source.wraps and camera.wraps
    for rows, moved in moved_points(source, images, steps, by_axis=True):
        pixels = pixels_of(camera, moved)
        gone[rows] &= ~camera.holds(pixels)
        across = pixels[..., 0] - columns
        if is_round:  # the shorter way
            across -= camera.resolution[0] * np.rint(across / camera.resolution[0])
        flow[rows, :, 0], flow[rows, :, 1] = across, pixels[..., 1] - lines[rows, None]
    return flow, gone


def as_sky(images: Images, matrix: Floats) -> tuple[Images, list[Body]]:
    """Return the sky alone as a body. Points at infinity turn, but no translation moves them."""
    depth, ids = images
    far = np.where(np.isinf(depth), np.float32(1), np.float32(np.nan))
    return (far, ids), as_one(pose.rigid(matrix[:3, :3]))
