"""Views and occlusion for any lens, by casting each pixel's ray. Only pinholes are rasterised."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.geometry import Camera, Scene, pose
from scenesim.geometry.arrays import Bools, Floats, Floats32, Ints32
from scenesim.jit import buffers
from scenesim.rendering.casting import Caster, blocked
from scenesim.rendering.native.band_kernels import CONTACT
from scenesim.rendering.seen import Body, Images, as_one, moved_points, pixels_of

ENDLESS, NO_OWNER = np.array([np.inf]), np.array([-1], np.int32)


def draw(
    scene: Scene, camera: Camera, depth: Floats32, ids: Ints32 | None, faces: Ints32 | None = None
) -> None:
    """Fill `depth`, and any `ids` and `faces`, with what the camera sees."""
    ids = buffers.empty(camera.shape, np.int32) if ids is None else ids
    caster, has_centre = Caster(scene), camera.optics.has_centre
    # The points at a depth of 1 are the rays' directions, and those at 0 their origins.
    depth.fill(1 if has_centre else 0)
    placing = pose.rigid(camera.rotation) if has_centre else camera.world_from_camera
    shared = np.array([camera.position if has_centre else camera.rotation[:, 2]])
    for rows, points in moved_points(camera, (depth, ids), as_one(placing)):
        each = points.reshape(-1, 3)
        origins, directions = (shared, each) if has_centre else (each, shared)
        hits = _new_hits(points)
        caster.fill(hits, (origins, directions, ENDLESS, NO_OWNER), any_will_do=False)
        depth[rows], ids[rows] = hits[:2]
        if faces is not None:
            faces[rows] = hits[2]


def hidden_from(scene: Scene, points: Floats, ids: ArrayLike, eye: Floats) -> Bools:
    """Say whether something lies between `eye` and each point, which is on the object `ids`."""
    return blocked(scene, eye, points - eye, 1 - CONTACT, ids)


def hidden_in_view(
    scene: Scene,
    camera: Camera,
    images: Images,
    eye: Camera | Floats,
    steps: list[Body] | None = None,
) -> Bools:
    """Say whether something lies between `eye` and each pixel's point, after any `steps`."""
    steps = steps or as_one(pose.IDENTITY)

    def points_in(
        frame_from_world: Floats, by_axis: bool = False
    ) -> Iterator[tuple[slice, Floats]]:
        bodies = [
            (owners, frame_from_world @ step @ camera.world_from_camera) for owners, step in steps
        ]
        return moved_points(camera, images, bodies, by_axis)

    caster, hidden = Caster(scene), buffers.empty(camera.shape, np.bool_)
    if isinstance(eye, Camera) and not eye.optics.has_centre:
        # Such an eye looks along its own ray, and has none for a point outside its image.
        onto_eye = eye.world_from_camera @ np.diag([1, 1, 0, 1]) @ eye.camera_from_world
        feet, local = points_in(onto_eye), points_in(eye.camera_from_world, by_axis=True)
        axis = np.array([eye.rotation[:, 2]])
        for (rows, origins), (_, points) in zip(feet, local, strict=True):
            limits = np.where(eye.holds(pixels_of(eye, points)), (1 - CONTACT) * points[2], np.nan)
            given = origins.reshape(-1, 3), axis, limits.ravel(), images[1][rows].ravel()
            hidden[rows] = _blocked(caster, origins, given)
        return hidden
    origin, limit = np.array([_position(eye)]), np.array([1 - CONTACT])
    for rows, lines in points_in(pose.rigid(translation=-origin[0])):
        given = origin, lines.reshape(-1, 3), limit, images[1][rows].ravel()
        hidden[rows] = _blocked(caster, lines, given)
    return hidden


def hidden_at_infinity(scene: Scene, camera: Camera, asked: Bools, eye: Camera | Floats) -> Bools:
    """Say whether something lies in the direction of each `asked` pixel's ray, from `eye`."""
    if isinstance(eye, Camera):
        require_sky(eye)
    caster, hidden = Caster(scene), buffers.empty(camera.shape, np.bool_)
    images = np.where(asked, np.float32(1), np.float32(np.nan)), np.zeros(camera.shape, np.int32)
    origin = np.array([_position(eye)])
    for rows, rays in moved_points(camera, images, as_one(pose.rigid(camera.rotation))):
        hidden[rows] = _blocked(caster, rays, (origin, rays.reshape(-1, 3), ENDLESS, NO_OWNER))
    return hidden


def _position(eye: Camera | Floats) -> Floats:
    return eye.position if isinstance(eye, Camera) else eye


def _new_hits(band: Floats) -> tuple[Any, ...]:
    return tuple(np.empty(band.shape[:2], dtype) for dtype in (np.float64, np.int32, np.int32))


def _blocked(caster: Caster, band: Floats, given: Any) -> Bools:
    hits = _new_hits(band)
    caster.fill(hits, given, any_will_do=True)
    return np.asarray(hits[1] >= 0)


def require_sky(camera: Camera) -> None:
    if not camera.optics.has_centre:
        raise InputError(f"{camera.optics.noun} has no image of the sky, or of points at infinity")
