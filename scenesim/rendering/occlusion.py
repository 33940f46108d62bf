"""What another eye cannot see, decided against the geometry itself."""

import math

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.geometry import Camera, Scene, View
from scenesim.geometry.arrays import Bools, Floats, as_number, as_vector
from scenesim.rendering import native, traced
from scenesim.rendering.views import camera_of, exact_images, require_complete


def occluded(scene: Scene, view: View, eye: ArrayLike | Camera) -> Bools:
    """Say for each pixel whether something lies between its seen point and `eye`.

    `view` is from `render`, with its ids, and `eye` is a position in the world or a camera. The
    result has the shape (rows, columns), and is False where the pixel sees nothing. A surface
    within 0.001% of the point's distance does not hide it. Whether the point falls within the
    other eye's image is another question: see `out_of_view`.
    """
    camera = camera_of(scene, view)
    viewpoint, (depth, ids) = _checked(scene, camera, eye), exact_images(scene, view)
    if camera.is_pinhole and not isinstance(viewpoint, Camera):
        return native.cast_shadows(scene, camera, (depth, ids), viewpoint)
    return traced.hidden_in_view(scene, camera, (depth, ids), viewpoint)


def occluded_at(scene: Scene, camera: Camera, depth: float, eye: ArrayLike | Camera) -> Bools:
    """Say for each pixel whether `eye` cannot see the point in free space at `depth` on its ray.

    `depth` is in metres, measured as in a `View`, and may be inf. Whether the camera itself sees
    that far does not matter. `eye` and the result are as for `occluded`.
    """
    if not as_number(depth, "depth") > 0:
        raise InputError(f"depth must be positive, got {depth!r}")
    return np.asarray(occluded_at_each(scene, camera, np.array([depth], np.float64), eye)[0])


def occluded_at_each(
    scene: Scene, camera: Camera, depths: Floats, eye: ArrayLike | Camera
) -> Bools:
    """Return `occluded_at` for each of some positive depths, as (depths, rows, columns)."""
    viewpoint = _checked(scene, camera, eye)
    if camera.is_pinhole and not isinstance(viewpoint, Camera):
        return native.shadow_planes(scene, camera, depths, viewpoint)
    return np.array([_traced_at(scene, camera, depth, viewpoint) for depth in depths])


def _traced_at(scene: Scene, camera: Camera, depth: float, viewpoint: Floats | Camera) -> Bools:
    probes = native.plane_images(depth, camera.shape)
    if math.isinf(depth):
        return traced.hidden_at_infinity(scene, camera, np.ones(camera.shape, np.bool_), viewpoint)
    return traced.hidden_in_view(scene, camera, probes, viewpoint)


def _checked(scene: Scene, camera: Camera, eye: ArrayLike | Camera) -> Floats | Camera:
    """Return the eye's position; or its camera, if its rays do not start at one point."""
    if isinstance(eye, Camera) and not eye.optics.has_centre:
        require_complete(scene, camera)
        require_complete(scene, eye)
        return eye
    position = eye.position if isinstance(eye, Camera) else as_vector(eye, "eye")
    require_complete(scene, camera, position)
    return position
