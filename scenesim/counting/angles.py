"""Images of disparity and speed, each in pixels and as a true angle at the eye."""

import numpy as np

from scenesim.counting import angle_kernels
from scenesim.counting.images import as_depth
from scenesim.errors import InputError
from scenesim.geometry import Camera, pose
from scenesim.geometry.arrays import Floats, Floats32
from scenesim.jit import buffers


def disparity_images(
    disparity: Floats32, camera: Camera, other: Camera, *, is_left: bool
) -> tuple[Floats32, Floats32]:
    """Return the disparity in pixels, and the tangent of the left eye's azimuth less the right's.

    `disparity` is left x minus right x at each pixel of `camera`, shape (rows, columns), as are
    both results. The cameras are parallel pinholes, and `is_left` says which `camera` is.
    """
    if disparity.shape != camera.shape:
        raise InputError(f"disparity must have shape {camera.shape}, got {disparity.shape}")
    columns, focal = np.arange(camera.resolution[0]), other.fx
    other_x = (columns - other.principal_point[0]) / focal
    pixels, tangents = (buffers.empty(camera.shape, np.float32) for _ in range(2))
    angle_kernels.fill_disparities(
        np.require(disparity, np.float32, ["W"]),
        camera.slopes()[0].astype(np.float32),
        other_x.astype(np.float32),
        np.float32((-1 if is_left else 1) / focal),
        pixels,
        tangents,
    )
    return pixels, tangents


def retinal_disparity_images(
    depth: Floats32,
    camera: Camera,
    eyes: tuple[Floats, Floats],
    is_left: bool,
    latitudes: tuple[bool, bool],
) -> Floats32:
    """Return the tangents of horizontal and vertical disparity, (2, rows, columns).

    Each is the left eye's angle less the right's, and NaN where `depth` shows no point. `eyes` are
    the 4 x 4 poses, world from eye, of the left eye and the right. `is_left` says which one is at
    `camera`. `latitudes` says whether the azimuth, and the elevation, is a latitude and not a
    longitude: Helmholtz's coordinates are (True, False), and Fick's (False, True).
    """
    image = as_depth(depth, camera.shape)
    own, other = (
        pose.invert(eye) @ camera.world_from_camera for eye in eyes[:: 1 if is_left else -1]
    )
    turns = (tuple(map(tuple, matrix[:3, :3].tolist())) for matrix in (own, other))
    placing, sign = (*turns, tuple(other[:3, 3].tolist())), 1.0 if is_left else -1.0
    tangents = buffers.empty((2, *camera.shape), np.float32)
    for rows, rays in camera.grid.ray_blocks():
        outputs = tangents[0, rows].ravel(), tangents[1, rows].ravel()
        angle_kernels.fill_retinal_disparities(
            image[rows].ravel(), rays.ravel(), placing, latitudes, sign, outputs
        )
    return tangents


def speed_images(flow: Floats32, camera: Camera) -> tuple[Floats32, Floats32]:
    """Return the speed in pixels per second, and in radians per second, each (rows, columns).

    `flow` is a pinhole's, as `optic_flow` gives it. The radians are those that the ray turns by.
    """
    if flow.shape != (*camera.shape, 2):
        raise InputError(f"flow must have shape {(*camera.shape, 2)}, got {flow.shape}")
    x, y = (slopes.astype(np.float32) for slopes in camera.slopes())
    per_pixel = tuple(np.float32(1 / focal) for focal in camera.focal_xy)
    pixels, radians = (buffers.empty(camera.shape, np.float32) for _ in range(2))
    angle_kernels.fill_speeds(
        np.require(flow, np.float32, ["C", "W"]), x, y, per_pixel, pixels, radians
    )
    return pixels, radians
