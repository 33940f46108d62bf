"""The native back end: feed a scene's shapes to the rasteriser, in batches of bounded size."""

import threading
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from scenesim.geometry import (
    Camera,
    Disks,
    Instances,
    Mesh,
    Plane,
    Scene,
    Shape,
    Spheres,
    Squares,
    pose,
)
from scenesim.geometry.arrays import Bools, Floats, Floats32, Ints, Ints32
from scenesim.jit import buffers
from scenesim.rendering.native import culling, raster_kernels, setup_kernels
from scenesim.rendering.native.block_kernels import BLOCK, LANES, ROWS, STRIPS
from scenesim.rendering.native.culling import Chosen

BATCH = 1 << 18  # records; larger images take more, since each batch goes over the whole image
ALL_FACES = np.zeros(0, np.int64)
_thread = threading.local()


def draw(scene: Scene, camera: Camera, depth: Floats32, ids: Ints32 | None) -> None:
    """Fill `depth`, and `ids` if it is given, with what the camera sees."""
    first, culled = True, culling.worth_culling(scene, camera)
    chosen = culling.for_view(scene, culled, camera) if culled else {}
    memory = band_memory(camera.resolution[0])
    for records, count, last in batches(scene, camera, None, chosen):
        raster_kernels.draw(records, count, depth, ids, first, last, memory)
        first = False


def cast_shadows(
    scene: Scene,
    camera: Camera,
    images: tuple[Floats32, Ints32],
    eye: Floats,
    at_infinity: bool = False,
) -> Bools:
    """Say whether something lies between `eye` and the point at each pixel's depth."""
    chosen: Chosen = {}
    if culled := culling.worth_culling(scene, camera):
        chosen, hidden = culling.for_shadows(scene, culled, camera, images, eye, at_infinity)
    else:
        hidden = buffers.zeros(camera.shape, np.bool_)
    memory = band_memory(camera.resolution[0])
    for records, count, _ in batches(scene, camera, eye, chosen):
        raster_kernels.cast_shadows(records, count, *images, at_infinity, hidden, memory)
    return hidden


def shadow_planes(scene: Scene, camera: Camera, depths: Floats, eye: Floats) -> Bools:
    """The same for each of some depths, which all pixels share. One set of records serves all."""
    if culling.worth_culling(scene, camera):  # then each depth has records of its own
        planes = (plane_images(depth, camera.shape) for depth in depths)
        return np.array([cast_shadows(scene, camera, plane, eye, True) for plane in planes])
    hidden = buffers.zeros((len(depths), *camera.shape), np.bool_)
    memory = band_memory(camera.resolution[0])
    for records, count, _ in batches(scene, camera, eye, {}):
        for depth, marks in zip(depths, hidden, strict=True):
            band = plane_images(depth, (ROWS, camera.shape[1]))
            raster_kernels.cast_shadows(records, count, *band, True, marks, memory)
    return hidden


def plane_images(depth: float, shape: tuple[int, int]) -> tuple[Floats32, Ints32]:
    """Return the depths and ids of points in free space."""
    return np.full(shape, depth, np.float32), np.full(shape, -1, np.int32)


def batches(
    scene: Scene, camera: Camera, eye: Floats | None, chosen: Chosen
) -> Iterator[tuple[Any, int, bool]]:
    """Yield buffers of records, the number in them, and whether that is the last batch."""
    width, height = camera.resolution
    records = _record_buffers(max(BATCH, width * height // 8))
    offset = (0.0, 0.0, 0.0) if eye is None else _offset(camera, eye.tobytes())
    target = (*records, width, height, offset)
    count = 0
    origin = camera.position if eye is None else eye
    for index, (shape, first_id) in enumerate(zip(scene.shapes, scene.first_ids, strict=False)):
        if index in chosen and not len(chosen[index]):
            continue
        record, arrays, matrix = _plan(shape, camera, origin, chosen.get(index, ALL_FACES))
        count, resume = record(arrays, matrix, first_id, target, count, 0)
        while resume >= 0:
            yield records, count, False
            count, resume = record(arrays, matrix, first_id, target, 0, resume)
    yield records, count, True


@lru_cache(maxsize=64)  # every scene of a study asks for the same
def _offset(camera: Camera, packed_eye: bytes) -> tuple[float, ...]:
    """Another eye's place, in the camera's homogeneous pixels."""
    step = np.frombuffer(packed_eye) - camera.position
    return tuple((camera.pixels_from_world[:, :3] @ step).tolist())


def _plan(
    shape: Shape, camera: Camera, eye: Floats, chosen: Ints
) -> tuple[Any, tuple[Any, ...], Floats]:
    """Return a shape's kernel, the arrays that it reads, and `pixels_from_shape`."""
    matrix = camera.pixels_from_world
    if shape.pose is not pose.IDENTITY:
        matrix = matrix @ shape.pose
    match shape:
        case Squares():
            return setup_kernels.record_squares, (shape.centers, shape.half_u, shape.half_v), matrix
        case Disks():
            return setup_kernels.record_disks, (shape.centers, shape.normals, shape.radii), matrix
        case Spheres():
            local_eye = pose.apply(pose.invert(shape.pose), [eye])
            return setup_kernels.record_spheres, (shape.centers, shape.radii, local_eye), matrix
        case Plane():
            return setup_kernels.record_plane, (shape.point[None], shape.normal[None]), matrix
        case Mesh():
            return setup_kernels.record_meshes, (*_mesh_arrays(shape), chosen), matrix[None]
        case Instances():
            return (
                setup_kernels.record_meshes,
                (*_mesh_arrays(shape.mesh), chosen),
                _pixels_from_copies(matrix, shape, chosen),
            )
    raise TypeError(f"cannot draw a {type(shape).__name__}")


def _pixels_from_copies(matrix: Floats, shape: Instances, chosen: Ints) -> Floats:
    """If any faces are chosen, only their copies' matrices are filled in: a forest shows few."""
    if not len(chosen):
        return matrix @ shape.transforms
    copies = chosen >> 32
    used = copies[np.append(True, copies[1:] != copies[:-1])]
    matrices = np.empty((len(shape.transforms), 3, 4))
    matrices[used] = matrix @ shape.transforms[used]
    return matrices


def _mesh_arrays(mesh: Mesh) -> tuple[Any, ...]:
    return mesh.vertices, mesh.faces, mesh.parts, mesh.part_count, mesh.bounding_box


def band_memory(width: int) -> raster_kernels.BandMemory:
    """Return this thread's memory for a band, which a kernel would be slow to compile code for.

    Rows start an odd number of cache lines apart, with room to spill into.
    """
    if getattr(_thread, "width", 0) != width:
        stride = 16 * ((width + 31) // 16 | 1)
        inverse, owners = buffers.aligned((2, ROWS, stride), np.float32)
        lows, highs = np.empty((2, stride // BLOCK * STRIPS + LANES), np.float32)
        _thread.width, _thread.band = width, (inverse, owners.view(np.int32), lows, highs)
    memory: raster_kernels.BandMemory = _thread.band
    return memory


def _record_buffers(capacity: int) -> tuple[Floats32, Ints32]:
    """Each thread keeps its buffers: fresh memory would cost more in page faults than drawing."""
    if getattr(_thread, "capacity", 0) < capacity:
        _thread.capacity = capacity
        _thread.records = (
            buffers.aligned((capacity, setup_kernels.FORM_COLUMNS), np.float32),
            buffers.aligned((capacity, setup_kernels.BOX_COLUMNS), np.int32),
        )
    records: tuple[Floats32, Ints32] = _thread.records
    return records[0][:capacity], records[1][:capacity]
