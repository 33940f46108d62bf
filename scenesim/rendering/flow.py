"""Optic flow and disparity, exact from geometry.

Pixels that see nothing have NaN, unless `sky` gives them the flow of a point at infinity. Pinholes
go through kernels, and other lenses through `lens_flow`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np
from numpy.typing import DTypeLike

from scenesim.errors import InputError
from scenesim.geometry import Camera, Motion, Scene, View, pose
from scenesim.geometry.arrays import Bools, Floats, Floats32, require_kind
from scenesim.geometry.motion import STILL, as_motion
from scenesim.jit import buffers
from scenesim.rendering import lens_flow, native, traced
from scenesim.rendering.flow_kernels import fill_flow, mark_leaving
from scenesim.rendering.seen import Body
from scenesim.rendering.views import camera_of, checked_image, exact_images, require_complete

KernelBody = tuple[tuple[int, int], Floats32, np.float32]  # as `flow_kernels` describes


def optic_flow(
    scene: Scene,
    view: View,
    motion: Motion = STILL,
    *,
    sky: bool = False,
    out: Floats32 | None = None,
) -> Floats32:
    """Return the instantaneous flow (u, v) in pixels per second, shape (rows, columns, 2).

    `view` is from `render`, and u runs to the right and v down. `motion` is the camera's, in its
    own axes, and shapes add their own motions. A pixel that sees nothing has NaN, or with `sky` the
    flow of a point at infinity. `out` is an earlier result to overwrite.
    """
    camera = camera_of(scene, view)
    twists = [
        shape.motion.twist(shape.center) if shape.motion else np.zeros((4, 4)) for shape in scene
    ]
    own = as_motion(motion).twist()
    relative = [
        (owners, camera.camera_from_world @ twist @ camera.world_from_camera - own)
        for owners, twist in _bodies(scene, twists)
    ]
    images = exact_images(scene, view)
    flow = buffers.empty((*camera.shape, 2), np.float32) if out is None else out
    checked_image(flow, camera, np.float32, (2,))
    if camera.is_pinhole:
        changes = [(owners, _in_pixels(change, camera)) for owners, change in relative]
        for body in _passes(changes, 0):
            fill_flow(*images, _slopes(camera), body, flow)
    else:
        lens_flow.fill_velocities(camera, images, relative, flow)
    if sky:
        traced.require_sky(camera)
        far = np.empty_like(flow)
        lens_flow.fill_velocities(camera, *lens_flow.as_sky(images, -own), far)
        np.copyto(flow, far, where=np.isinf(images[0])[..., None])
    return flow


def displacement(scene: Scene, view: View, camera: Camera, later: Scene | None = None) -> Floats32:
    """Return how far each seen point moves in the image, on the way from `view` to `camera`.

    The result is (u, v) in pixels, shape (rows, columns, 2), even where the point is hidden.
    `later` is the same scene at that camera's time, from `scene.at(time)`; it may be earlier too.
    A pixel that sees nothing has NaN. So has a point that the other lens does not take in, such as
    one behind a pinhole.
    """
    source, steps = camera_of(scene, view), _steps(scene, later)
    if not _are_pinholes(source, camera):
        return _displace(scene, view, camera, steps)[0]
    flow = buffers.empty((*source.shape, 2), np.float32)
    images = exact_images(scene, view)
    for body in _passes_to(source, camera, steps):
        fill_flow(*images, _slopes(source), body, flow)
    return flow


def disparity(scene: Scene, view: View, other: Camera) -> Floats32:
    """Return each seen point's (x, y) in the left eye's image less that in the right eye's.

    The result is in pixels, shape (rows, columns, 2), with NaN where the pixel sees nothing. `view`
    may be either eye's, and `other` is the other eye's camera. The view counts as the left eye's if
    `other` lies to its right.
    """
    shift = displacement(scene, view, other)
    is_left = pose.apply(view.camera.camera_from_world, other.position)[0] > 0
    return np.subtract(0, shift, out=shift) if is_left else shift


def out_of_view(scene: Scene, view: View, camera: Camera, later: Scene | None = None) -> Bools:
    """Say for each pixel whether its seen point falls outside another camera's image.

    `later` is as for `displacement`. Pixels that see nothing are False.
    """
    source, steps = camera_of(scene, view), _steps(scene, later)
    if not _are_pinholes(source, camera):
        return _displace(scene, view, camera, steps)[1]
    images = exact_images(scene, view)
    gone = buffers.empty(source.shape, np.bool_)
    for body in _passes_to(source, camera, steps):
        mark_leaving(*images, _slopes(source), body, camera.resolution, gone)
    return gone


@dataclass(frozen=True, eq=False)
class FrameFlow:
    """Flow from one frame to another, and why a point may have no match there.

    The masks do not overlap, and are False where the pixel sees nothing, unless `sky` was set.
    """

    flow: Floats32
    """Each seen point's displacement (u, v) in pixels, shape (rows, columns, 2)."""
    hidden: Bools
    """Where the point lies within the other image, but something covers it."""
    out_of_view: Bools
    """Where the point lies outside the other image."""

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats32:
        """Where an array is wanted, as by `flow_colors`, it stands for its flow."""
        return np.array(self.flow, dtype, copy=copy)

    @property
    def visible(self) -> Bools:
        """Where both frames show the point."""
        return np.asarray(np.isfinite(self.flow[..., 0]) & ~self.hidden & ~self.out_of_view)


def frame_flow(
    scene: Scene, view: View, camera: Camera, later: Scene | None = None, *, sky: bool = False
) -> FrameFlow:
    """Return the flow from `view` to `camera`, with its masks.

    The result's `flow` is that of `displacement`, which explains `later`. Its `hidden` says where
    something covers the point in the other image, `out_of_view` where the point lies outside that
    image, and `visible` where both frames show it. With `sky`, pixels that see nothing get the flow
    and the masks of a point at infinity.
    """
    depth, ids = exact_images(scene, view)
    view, steps = View(depth, ids, view.camera, exact=True), _steps(scene, later)
    later = scene if later is None else later
    are_pinholes = _are_pinholes(view.camera, camera)
    require_complete(later, camera)
    if are_pinholes:
        flow = displacement(scene, view, camera, later)
        gone = out_of_view(scene, view, camera, later)
        hidden = np.zeros_like(gone)
        for (first, stop), step in steps:
            # A camera carried along with a body still sees that body's points at the same depths.
            if (mine := (ids >= first) & (ids < stop)).any():
                carried = view.camera.moved(step)
                hidden |= mine & native.cast_shadows(later, carried, (depth, ids), camera.position)
    else:
        flow, gone = _displace(scene, view, camera, steps)
        staying = np.where(gone, np.float32(np.nan), depth)
        hidden = traced.hidden_in_view(later, view.camera, (staying, ids), camera, steps)
    surfaces = FrameFlow(flow, hidden & ~gone, gone)
    return with_sky(surfaces, scene, view, camera, later) if sky else surfaces


def with_sky(
    surfaces: FrameFlow,
    scene: Scene,
    view: View,
    camera: Camera,
    later: Scene,
    step: Floats = pose.IDENTITY,
) -> FrameFlow:
    """Add the sky to the flow of the surfaces. `step` is the sky's own, if the world has turned."""
    traced.require_sky(view.camera)
    images, carried = exact_images(scene, view), view.camera.moved(step)
    turn = camera.camera_from_world @ carried.world_from_camera
    flow, gone = lens_flow.displace(view.camera, *lens_flow.as_sky(images, turn), camera)
    is_sky = np.isinf(images[0])
    return FrameFlow(
        np.where(is_sky[..., None], flow, surfaces.flow),
        surfaces.hidden | traced.hidden_at_infinity(later, carried, is_sky & ~gone, camera),
        surfaces.out_of_view | gone,
    )


def _are_pinholes(source: Camera, camera: Camera) -> bool:
    require_kind(camera, Camera, "the other camera")
    return source.is_pinhole and camera.is_pinhole


def _displace(
    scene: Scene, view: View, camera: Camera, steps: list[Body]
) -> tuple[Floats32, Bools]:
    to_camera = [
        (owners, camera.camera_from_world @ step @ view.camera.world_from_camera)
        for owners, step in steps
    ]
    return lens_flow.displace(view.camera, exact_images(scene, view), to_camera, camera)


def _passes(changes: list[tuple[tuple[int, int], Floats32]], step: float) -> Iterator[KernelBody]:
    """The first pass is for all pixels, and each later one overwrites those of its own body."""
    for index, (owners, change) in enumerate(changes or [((0, 0), np.zeros((4, 4), np.float32))]):
        yield owners if index else (-1, 0), change, np.float32(step)


def _passes_to(source: Camera, camera: Camera, steps: list[Body]) -> Iterator[KernelBody]:
    changes = [(owners, _change(source, camera, step.tobytes())) for owners, step in steps]
    return _passes(changes, 1 / source.fx)


@lru_cache(maxsize=64)  # every scene of a study asks for the same
def _change(source: Camera, camera: Camera, packed_step: bytes) -> Floats32:
    """The change of a body's points that would make the source's image the camera's."""
    lens, step = np.eye(4), np.frombuffer(packed_step).reshape(4, 4)
    lens[:2, :2] *= np.divide(camera.focal_xy, source.focal_xy)
    lens[:2, 2] = source.slopes_at(camera.principal_point)
    change = lens @ camera.camera_from_world @ step @ source.world_from_camera - pose.IDENTITY
    return _in_pixels(change, source)


def _in_pixels(change: Floats, camera: Camera) -> Floats32:
    stretch = np.array([1, camera.pixel_aspect, 1, 1])
    return np.asarray(stretch[:, None] * change / stretch * camera.fx, np.float32)


@lru_cache(maxsize=16)
def _slopes(camera: Camera) -> tuple[Floats32, ...]:
    x, y = camera.slopes()
    return x.astype(np.float32), (y * camera.pixel_aspect).astype(np.float32)


def _steps(scene: Scene, later: Scene | None) -> list[Body]:
    if later is None:
        return [((0, scene.object_count), pose.IDENTITY)]
    if not isinstance(later, Scene) or later.first_ids != scene.first_ids:
        raise InputError("later must hold the same objects as the scene: use scene.at(time)")
    steps = [
        pose.IDENTITY if then.pose is now.pose else then.pose @ pose.invert(now.pose)
        for now, then in zip(scene, later, strict=True)
    ]
    return list(_bodies(scene, steps))


def _bodies(scene: Scene, matrices: list[Floats]) -> Iterator[Body]:
    """Join neighbouring shapes that move alike, since each body costs a pass over the image."""
    for _, run in groupby(range(len(matrices)), key=lambda index: matrices[index].tobytes()):
        members = list(run)
        yield (scene.first_ids[members[0]], scene.first_ids[members[-1] + 1]), matrices[members[0]]
