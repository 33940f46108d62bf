"""Choose the triangles of a scene's meshes that are worth drawing."""

import weakref
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from scenesim.geometry import Camera, Instances, Mesh, Scene, Shape, pose
from scenesim.geometry.arrays import Bools, Floats, Floats32, Ints, Ints32
from scenesim.geometry.shapes import GeometryKey
from scenesim.jit import buffers
from scenesim.rendering.native import cull_kernels, hierarchy, point_kernels
from scenesim.rendering.native.band_kernels import CONTACT
from scenesim.rendering.native.cull_kernels import BOX_SIZE, LIST_SIZE, QUEUE
from scenesim.rendering.native.hierarchy_kernels import FIRST_COPY, RANK, STACK
from scenesim.rendering.native.point_kernels import CHUNK, STRIP, Points
from scenesim.rendering.native.projection_kernels import PROJECTION_SIZE

FEWEST_FACES = 150_000  # in a scene's meshes: fewer are drawn sooner than they are culled
SMALLEST_COPY = 100  # faces: clutter of smaller meshes is drawn sooner than its copies are sorted
BUILD = 4  # drawings of a whole mesh that cost as much as its hierarchy
AT_INFINITY = 1e30
NO_FLOATS, NO_STARTS = np.zeros(0, np.float32), np.zeros(0, np.int32)

Chosen = dict[int, Ints]  # for some shapes, by their place in the scene: copy << 32 | face, sorted
_faces_drawn: weakref.WeakKeyDictionary[GeometryKey, int] = weakref.WeakKeyDictionary()


def worth_culling(scene: Scene, camera: Camera) -> list[int]:
    """Return the places of the shapes to cull for one more drawing. It changes only the time.

    Nobody knows how often a mesh will be drawn, so its hierarchy is built once drawing it whole
    would have cost as much. For the many copies in a forest, that is at once.
    """
    meshes = {
        index: mesh
        for index, shape in enumerate(scene.shapes)
        if isinstance(mesh := hierarchy.original(shape), Mesh) and hierarchy.is_bounded(shape)
    }
    if sum(hierarchy.primitive_count(scene[index]) for index in meshes) < FEWEST_FACES:
        return []
    faces_per_copy: Counter[int] = Counter()  # by number of copies: a plant's meshes count as one
    for index, mesh in meshes.items():
        faces_per_copy[_copy_count(scene[index])] += len(mesh.faces)
    for index in list(meshes):
        if (copies := _copy_count(scene[index])) > 1 and faces_per_copy[copies] < SMALLEST_COPY:
            del meshes[index]
    counts = [hierarchy.primitive_count(scene[index]) for index in meshes]
    if sum(counts) < max(FEWEST_FACES, camera.resolution[0] * camera.resolution[1]):
        return []
    for mesh, count in zip(meshes.values(), counts, strict=True):
        _faces_drawn[mesh.key] = _faces_drawn.get(mesh.key, 0) + count
    return [i for i, mesh in meshes.items() if _faces_drawn[mesh.key] > BUILD * len(mesh.faces)]


def for_view(scene: Scene, culled: list[int], camera: Camera) -> Chosen:
    """Return the triangles that may show."""
    width, height = camera.resolution
    floors = buffers.zeros((_cell_count(camera) * STRIP + CHUNK,), np.float32)
    points = Points(width, height, floors, NO_FLOATS, NO_FLOATS, NO_STARTS)
    centring = np.array([[1, 0, -(width // 2)], [0, 1, -(height // 2)], [0, 0, 1]])
    return _cull(cull_kernels.cull_view, scene, culled, centring @ camera.pixels_from_world, points)


def for_shadows(
    scene: Scene,
    culled: list[int],
    camera: Camera,
    images: tuple[Floats32, Ints32],
    eye: Floats,
    at_infinity: bool,
) -> tuple[Chosen, Bools]:
    """Return the triangles that may yet hide a point from `eye`, and the points surely hidden."""
    depth, ids = images
    offset = camera.pixels_from_world[:, :3] @ (eye - camera.position)
    scale, shift = _fit_image(camera, depth, offset)
    floors, xs, ys = (buffers.empty((depth.size + CHUNK,), np.float32) for _ in range(3))
    starts = buffers.zeros((_cell_count(camera) + 2,), np.int32)
    points = Points(*camera.resolution, floors, xs, ys, starts)
    pixels = buffers.empty((depth.size,), np.int32)
    hidden, strays = (buffers.zeros(camera.shape, np.bool_) for _ in range(2))
    lens = tuple(offset), tuple(scale), tuple(shift), AT_INFINITY if at_infinity else np.nan
    stray_count = point_kernels.place_points(depth, lens, points, pixels, strays)
    if stray_count:
        # Rays decide those, and round otherwise: so leave out what is culled only when drawn often.
        culled = [index for index in culled if _copy_count(scene[index]) > BUILD]
    if not culled:
        return {}, hidden

    matrix = camera.pixels_from_world - np.outer(offset, (0, 0, 0, 1))
    fitting = np.array([[scale[0], 0, shift[0]], [0, scale[1], shift[1]], [0, 0, 1]])
    chosen = _cull(cull_kernels.cull_shadows, scene, culled, fitting @ matrix, points)
    point_kernels.mark_hidden(floors, pixels[: starts[-1]], hidden.reshape(-1))
    if stray_count:  # beside or behind the eye, where its image cannot hold them
        from scenesim.rendering import casting

        depths = np.minimum(depth[strays], AT_INFINITY, dtype=np.float64)[:, None]
        lines = camera.rays()[strays] @ camera.rotation.T * depths + (camera.position - eye)
        hidden[strays] = casting.blocked(scene, eye, lines, 1 - CONTACT, ids[strays], among=culled)
    return chosen, hidden


def _copy_count(shape: Shape) -> int:
    return len(shape.transforms) if isinstance(shape, Instances) else 1


def _cell_count(camera: Camera) -> int:
    width, height = camera.resolution
    return width * -(-height // STRIP)


def _fit_image(camera: Camera, depth: Floats32, offset: Floats) -> tuple[Floats, Floats]:
    """Return a scale and a shift that bring the other eye's image of the points onto the cells."""
    size = np.array(camera.resolution)
    corners = np.array([(0, 0), size - 1])
    nearest = min(max(float(depth.min()), 2 * offset[2]), AT_INFINITY)
    moved = (corners * nearest - offset[:2]) / (nearest - offset[2])
    low = np.maximum(np.minimum(moved[0], 0), -2 * size) - 1
    high = np.minimum(np.maximum(moved[1], size - 1), 3 * size) + 1
    scale = np.maximum(size - 1, 0.5) / (high - low)
    return scale, -low * scale - size // 2


def _cull(
    kernel: Callable[..., int], scene: Scene, culled: list[int], matrix: Floats, points: Any
) -> Chosen:
    copies, _in_use = hierarchy.copies_of(scene, culled)
    memory = (
        np.empty(STACK + QUEUE, np.int32),
        np.empty((STACK + QUEUE) * BOX_SIZE, np.float32),
        np.empty((1 + QUEUE) * LIST_SIZE, np.int64),
        np.empty(2 * PROJECTION_SIZE, np.float32),
        pose.IDENTITY[:3],
    )
    kept = buffers.empty((2 * points.width * points.height + 64,), np.int64)
    while (count := kernel(copies, matrix, points, kept, memory)) < 0:
        kept = np.empty(4 * len(kept), np.int64)
    kept = kept[:count]
    kept.sort()  # the rasteriser gives a tie to what comes first
    firsts = copies.table[:, FIRST_COPY] + copies.table[:, RANK] << 32
    parts = np.split(kept, np.searchsorted(kept, firsts[1:]))
    return {
        index: np.subtract(part, first, out=part)
        for index, part, first in zip(culled, parts, firsts, strict=True)
    }
