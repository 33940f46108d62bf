"""Views and occlusion for any lens, by casting each pixel's ray. Only pinholes are rasterised."""

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.geometry import Camera, Scene, pose
from scenesim.geometry.arrays import Bools, Floats, Floats32, Ints32
from scenesim.jit import buffers
from scenesim.rendering.casting import Hits, blocked, trace
from scenesim.rendering.native.band_kernels import CONTACT


def draw(scene: Scene, camera: Camera, depth: Floats32, ids: Ints32 | None) -> None:
    """Fill `depth`, and `ids` if it is given, with what the camera sees."""
    hits = trace_pixels(scene, camera)
    depth[:] = hits.distance
    if ids is not None:
        ids[:] = hits.ids


def trace_pixels(scene: Scene, camera: Camera) -> Hits:
    """Return what each pixel's ray hits, with its depth as the distance."""
    if camera.optics.has_centre:
        return trace(scene, camera.position, world_rays(camera))
    origins = pose.apply(camera.world_from_camera, camera.origins())
    return trace(scene, origins, camera.rotation[:, 2])


def world_rays(camera: Camera) -> Floats:
    """Return each pixel's ray in the world's axes, shape (rows, columns, 3)."""
    turned = buffers.empty((*camera.shape, 3), np.float64)
    for rows, rays in camera.grid.ray_blocks():
        np.matmul(rays.reshape(-1, 3), camera.rotation.T, out=turned[rows].reshape(-1, 3))
    return turned


def hidden_from(scene: Scene, points: Floats, ids: ArrayLike, eye: Camera | Floats) -> Bools:
    """Say whether something lies between `eye` and each point, which is on the object `ids`.

    An orthographic eye looks along its own ray, and has none for a point outside its image.
    """
    if isinstance(eye, Camera) and not eye.optics.has_centre:
        axis = eye.rotation[:, 2]
        depths = np.where(eye.holds(eye.project(points)), (points - eye.position) @ axis, np.nan)
        steps = depths[..., None] * axis
        return blocked(scene, points - steps, steps, 1 - CONTACT, ids)
    position = eye.position if isinstance(eye, Camera) else eye
    return blocked(scene, position, points - position, 1 - CONTACT, ids)


def hidden_at_infinity(scene: Scene, directions: Floats, eye: Camera | Floats) -> Bools:
    """Say whether something lies in each direction from `eye`."""
    if isinstance(eye, Camera):
        require_sky(eye)
    return blocked(scene, eye.position if isinstance(eye, Camera) else eye, directions)


def require_sky(camera: Camera) -> None:
    if not camera.optics.has_centre:
        raise InputError(f"{camera.optics.noun} has no image of the sky, or of points at infinity")
