"""The pyrender back end: headless OpenGL through EGL, on a GPU where there is one."""

import os
import threading
from functools import cache
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from scenesim.errors import InputError
from scenesim.geometry import (
    Camera,
    Disks,
    Instances,
    Mesh,
    Plane,
    Scene,
    Shape,
    Spheres,
    pose,
)
from scenesim.geometry.arrays import Floats, Floats32, Ints32
from scenesim.geometry.shapes import Scatter
from scenesim.geometry.tessellation import copies, unit_square
from scenesim.jit import buffers

if TYPE_CHECKING:
    from scenesim.rendering.opengl.canvas import Batch, Canvas

MAX_COPIES = 20_000_000  # disks, squares and spheres; each takes several matrices on its way
MESH_SIDE = 1024  # pixels
INSTALL = (
    'Run `pip install ".[gl]"` in the clone of scenesim and, on Debian or Ubuntu, '
    "`apt install libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri libxrender1`. "
    "The native back end needs neither."
)
_threads = threading.local()
_importing = threading.Lock()


def draw(scene: Scene, camera: Camera, depth: Floats32, ids: Ints32 | None) -> None:
    """Fill `depth`, and `ids` if it is given, with what the camera sees."""
    camera.require_pinhole("the pyrender back end")
    canvas = _canvas()
    count = sum(len(shape.centers) for shape in scene if isinstance(shape, Scatter))
    if count > MAX_COPIES:
        raise InputError(
            f"pyrender draws at most {MAX_COPIES:,} objects, got {count:,}: use the native back end"
        )
    # OpenGL moves vertices by up to 1/512 of a pixel, which shows in the fine twigs of a small
    # image. So meshes are drawn larger, and the pixels at the wanted centres are kept.
    has_meshes = any(isinstance(shape, Mesh | Instances) for shape in scene)
    zoom = round(MESH_SIDE / max(camera.resolution)) if has_meshes else 1
    if zoom <= 1:
        canvas.draw(_batches(scene, camera), camera, depth, ids)
        return
    sizes = camera.resolution, camera.principal_point, camera.focal_xy
    fine = camera.with_pixels(*np.multiply(sizes, zoom))
    fine_depth, fine_ids = (buffers.empty(fine.shape, dtype) for dtype in (np.float32, np.int32))
    canvas.draw(_batches(scene, fine), fine, fine_depth, None if ids is None else fine_ids)
    depth[:] = fine_depth[::zoom, ::zoom]
    if ids is not None:
        ids[:] = fine_ids[::zoom, ::zoom]


def device_name() -> str:
    """Return what OpenGL calls the device that draws; "llvmpipe" is Mesa's software renderer."""
    return _canvas().device_name


def _canvas() -> "Canvas":
    """Return this thread's canvas, which is made on first use and kept."""
    try:
        with _importing:
            os.environ.setdefault("PYOPENGL_PLATFORM", "egl")
            from scenesim.rendering.opengl import canvas as gl_canvas

            forked = os.getpid() != gl_canvas.OWNER
            if not forked and not hasattr(_threads, "canvas"):
                _threads.canvas = gl_canvas.Canvas()
    except Exception as error:  # PyOpenGL and pyglet each fail in several ways without a library
        raise InputError(f"the pyrender back end cannot start ({error}). {INSTALL}") from error
    if forked:  # the driver's threads are gone, so drawing would hang
        raise InputError("OpenGL does not survive a fork: start worker processes by 'spawn'")
    canvas: Canvas = _threads.canvas
    return canvas


def _batches(scene: Scene, camera: Camera) -> "list[Batch]":
    pairs = zip(scene.shapes, scene.first_ids, strict=False)
    batches = (_batch(shape, first_id, camera) for shape, first_id in pairs)
    return [batch for batch in batches if len(batch.faces) and len(batch.camera_from_copies)]


def _batch(shape: Shape, first_id: int, camera: Camera) -> "Batch":
    from scenesim.rendering.opengl.canvas import Batch

    mesh, transforms = copies(shape, plane_extent=1)
    transforms, kind = camera.camera_from_world @ transforms, "TRIANGLES"
    match shape:
        case Disks():
            mesh, kind = unit_square(), "DISKS"
        case Spheres():
            mesh, kind = _cube(), "SPHERES"
        case Plane():
            transforms, kind = _plane_form(transforms[0], camera), "PLANE"
    # About its own middle, a mesh far from the origin keeps its detail in float32.
    middle = mesh.bounding_box[0]
    if middle.any():
        transforms = transforms @ pose.rigid(translation=middle)
    vertices, faces, parts = _with_vertex_parts(mesh)
    return Batch(kind, vertices - middle, faces, parts, transforms, (first_id, len(mesh)))


def _plane_form(camera_from_plane: Floats, camera: Camera) -> Floats:
    """Pack 1/z as (by column, by row, at a pixel), and that pixel, into a matrix's last columns.

    The pixel is by the horizon, where float32 would otherwise lose 1/z in rounding.
    """
    normal, point = camera_from_plane[:3, 2:].T
    if abs(distance := normal @ point) <= 1e-13 * np.abs(normal * point).sum():
        return np.zeros((0, 4, 4))  # seen edge on
    form = np.linalg.solve(camera.intrinsics.T, normal / distance)
    slope, middle = form[:2], np.divide(camera.resolution, 2)
    foot = middle - slope * (form @ (*middle, 1)) / (slope @ slope or 1)
    pixel = foot.round().clip(0, camera.resolution)
    # Lowered a little, so that rounding cannot make a ray along the plane hit it.
    at_pixel = form @ (*pixel, 1) - 1e-13 * np.abs(slope) @ camera.resolution
    packed = np.zeros((1, 4, 4))
    packed[0, :3, 2], packed[0, :2, 3] = (*slope, at_pixel), pixel
    return packed


def _with_vertex_parts(mesh: Mesh) -> tuple[Floats, Ints32, Ints32]:
    """Return vertices, faces and each vertex's part. If parts share a vertex, no faces do after."""
    parts = np.zeros(len(mesh.vertices), np.int32)
    parts[mesh.faces] = mesh.parts[:, None]
    if (parts[mesh.faces] == mesh.parts[:, None]).all():
        return mesh.vertices, mesh.faces, parts
    corners = np.arange(mesh.faces.size, dtype=np.int32).reshape(-1, 3)
    return mesh.vertices.take(mesh.faces.ravel(), axis=0), corners, mesh.parts.repeat(3)


@cache
def _cube() -> Mesh:
    sides = [(0, 1, 3, 2), (4, 5, 7, 6), (0, 1, 5, 4), (2, 3, 7, 6), (0, 2, 6, 4), (1, 3, 7, 5)]
    faces = np.array(sides)[:, [(0, 1, 2), (0, 2, 3)]].reshape(-1, 3)
    return Mesh(list(product((-1, 1), repeat=3)), faces)
