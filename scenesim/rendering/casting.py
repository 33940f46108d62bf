"""Any rays against a scene."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from scenesim.errors import InputError
from scenesim.geometry import Plane, Scene, pose
from scenesim.geometry.arrays import Bools, Floats, Floats32, Ints, Ints32, require_kind
from scenesim.jit import buffers
from scenesim.rendering.native import hierarchy, ray_kernels
from scenesim.rendering.native.bundle_kernels import EXACT_SIZE, ROUGH_SIZE
from scenesim.rendering.native.hierarchy_kernels import STACK, morton_keys
from scenesim.rendering.native.mesh_kernels import QUEUE, WAITING
from scenesim.rendering.native.packet_kernels import BEAM_SIZE, BUNDLES

RUN, HEADING_BITS = 2048, 12  # scattered rays that are sorted by direction, and how finely
ALIKE, BESIDE = 0.9, 0.1  # neighbours' least cosine, and their widest gap over the rays' extent
AS_GIVEN = np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class Hits:
    """The first surface on each ray. The arrays have the rays' shape, less its last axis."""

    distance: Floats
    """From the ray's origin, in metres; inf where it hits nothing, and NaN where it holds a NaN."""
    ids: Ints32
    """The object that is hit, numbered as in a view; -1 for nothing."""
    faces: Ints32
    """The triangle that is hit, as a row of its mesh's `faces`; -1 for other shapes or nothing."""


class Caster:
    """A scene that is ready for many arrays of rays. `among` is the shapes to try, if not all."""

    def __init__(self, scene: Scene, among: Sequence[int] | None = None) -> None:
        tried = [(i, scene[i]) for i in (range(len(scene.shapes)) if among is None else among)]
        planes = [
            _plane_row(each, scene.first_ids[i]) for i, each in tried if isinstance(each, Plane)
        ]
        bounded = [i for i, each in tried if hierarchy.is_bounded(each)]
        self._planes, self._memory = np.reshape(planes, (-1, 7)), _memory()
        self._copies, in_use = hierarchy.copies_of(scene, bounded)
        self._in_use = scene, in_use  # the kernel has only their addresses

    def fill(self, hits: Any, given: Any, any_will_do: bool, order: Ints = AS_GIVEN) -> None:
        """Call `ray_kernels.cast_rays`. Nothing is checked."""
        ray_kernels.cast_rays(
            self._copies, self._planes, given, order, any_will_do, hits, self._memory
        )


def cast(scene: Scene, origins: ArrayLike, directions: ArrayLike) -> Hits:
    """Return what each ray hits first, and at what distance in metres.

    `origins` and `directions` are in the world, have shape (..., 3), and broadcast. Directions may
    have any length but 0. A ray with a NaN in it has a NaN distance. A ray that starts on a surface
    may hit that surface, so start it a little way off. Rays that leave the region in which clutter
    was sampled are refused, since they would miss objects there.

    Rays are fastest when neighbours in the array are neighbours in space, as in an image of shape
    (rows, columns, 3). The first call builds a hierarchy for each shape, which later calls share.
    """
    require_kind(scene, Scene, "scene")
    starts, steps = _as_vectors(origins, "origins"), _as_vectors(directions, "directions")
    try:
        np.broadcast_shapes(starts.shape, steps.shape)
    except ValueError:
        raise InputError(
            f"origins and directions must broadcast, got shapes {starts.shape} and {steps.shape}"
        ) from None
    lengths = np.sqrt(np.einsum("...i,...i", steps, steps))
    if not lengths.all():
        raise InputError("directions must not be zero")
    hits = trace(scene, starts, steps)
    for shape in scene.shapes:
        if shape.volume is not None:
            shape.volume.require_rays(starts, steps, hits.distance, shape.pose)
    np.multiply(hits.distance, lengths, out=hits.distance)
    return hits


def trace(scene: Scene, origins: ArrayLike, directions: ArrayLike) -> Hits:
    """Like `cast`, but it checks nothing, and distances are in multiples of the directions."""
    return _cast(scene, origins, directions, math.inf, -1, None, any_will_do=False)


def blocked(
    scene: Scene,
    origins: ArrayLike,
    directions: ArrayLike,
    limit: ArrayLike = math.inf,
    own: ArrayLike = -1,
    among: Sequence[int] | None = None,
) -> Bools:
    """Say for each ray whether it hits anything within `limit` times its direction.

    `own` is the id of the object that the ray starts or ends on. If that is flat it cannot block
    the ray, however its point was rounded; nor can the triangle that the ray ends on. Those four
    arguments broadcast. `among` is the places of the shapes to try, if not all.
    """
    return np.asarray(
        _cast(scene, origins, directions, limit, own, among, any_will_do=True).ids >= 0
    )


def _as_vectors(values: ArrayLike, name: str) -> Floats:
    try:
        vectors = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}") from None
    if vectors.shape[-1:] != (3,):
        raise InputError(f"{name} must have shape (..., 3), got {vectors.shape}")
    if np.isinf(vectors).any():
        raise InputError(f"{name} must not be infinite")
    return vectors


def _cast(
    scene: Scene,
    origins: ArrayLike,
    directions: ArrayLike,
    limit: ArrayLike,
    own: ArrayLike,
    among: Sequence[int] | None,
    any_will_do: bool,
) -> Hits:
    shape = np.broadcast_shapes(
        np.shape(origins)[:-1], np.shape(directions)[:-1], np.shape(limit), np.shape(own)
    )
    given = (
        _per_ray(origins, shape, (3,), np.float64),
        _per_ray(directions, shape, (3,), np.float64),
        _per_ray(limit, shape, (), np.float64),
        _per_ray(own, shape, (), np.int32),
    )
    # Rows that are too short or too few for a bundle are run together.
    is_image = len(shape) > 1 and shape[-1] >= 8 and math.prod(shape[:-1]) >= 4
    width = shape[-1] if is_image else math.prod(shape)
    order = _order(*given[:2])
    width = len(order) or width
    image = math.prod(shape) // max(width, 1), width
    hits = tuple(buffers.empty(image, dtype) for dtype in (np.float64, np.int32, np.int32))
    Caster(scene, among).fill(hits, given, any_will_do, order)
    return Hits(*(values.reshape(shape) for values in hits))


def _memory() -> tuple[Any, Any]:
    """Return what a `Packet` points to, and a stack for meshes."""
    packet = (
        hierarchy.aligned(2 * BUNDLES * EXACT_SIZE).view(np.float64),
        hierarchy.aligned(BUNDLES * ROUGH_SIZE),
        np.zeros(BUNDLES, np.int64),
        np.zeros(2 * BEAM_SIZE, np.float32),
        np.empty(STACK, np.int64),
        hierarchy.aligned(BUNDLES * STACK).view(np.int32),
    )
    entries = (np.empty(STACK + QUEUE, dtype) for dtype in (np.int32, np.int64, np.float32))
    return packet, (*entries, np.empty(3 * WAITING, np.int64))


def _order(origins: Floats, directions: Floats) -> Ints:
    """Put scattered rays in runs that start near each other, and each run in order of direction."""
    count = max(len(origins), len(directions))
    if count < RUN:
        return AS_GIVEN
    pairs = np.arange(0, count - 1, count // 64)
    here, there = (np.nan_to_num(origins.take(at, 0, mode="clip")) for at in (pairs, pairs + 1))
    heading, turned = (_units(directions.take(at, 0, mode="clip")) for at in (pairs, pairs + 1))
    extent, gaps = np.ptp(here, axis=0).max() or 1, np.cross(there - here, heading.T)
    part = ((heading * turned).sum(axis=0) < ALIKE) | (np.abs(gaps).max(axis=1) > BESIDE * extent)
    if part.mean() < 0.5:
        return AS_GIVEN
    index_bits, places = count.bit_length(), np.arange(count)
    low_bits, order, runs = (1 << index_bits) - 1, places, np.zeros_like(places)
    if len(origins) == count:
        cube = np.subtract(origins.T, here.mean(axis=0)[:, None], order="C") / extent
        order = np.sort(morton_keys(cube.astype(np.float32), index_bits)) & low_bits
        runs = places // RUN
    if len(directions) == count:
        headings = morton_keys(_units(directions), 62 - HEADING_BITS) >> 62 - HEADING_BITS
        keys = (runs << HEADING_BITS | headings[order]) << index_bits | places
        order = order[np.sort(keys) & low_bits]
    return order


def _units(vectors: Floats) -> Floats32:
    """Return rough unit vectors, shape (3, n)."""
    with np.errstate(all="ignore"):
        x, y, z = rows = vectors.T.astype(np.float32, order="C")
        return np.asarray(rows / np.sqrt(x * x + y * y + z * z))


def _per_ray(
    values: ArrayLike, shape: tuple[int, ...], item: tuple[int, ...], dtype: DTypeLike
) -> Any:
    """Return a row for each ray, or one row for all."""
    array = np.asarray(values, dtype)
    if array.size != math.prod(item) and array.shape != shape + item:
        array = np.broadcast_to(array, shape + item)
    return np.require(array, requirements=["C", "W", "A"]).reshape(-1, *item)


def _plane_row(plane: Plane, own_id: int) -> list[float]:
    return [*pose.apply(plane.pose, plane.point), *plane.pose[:3, :3] @ plane.normal, own_id]
