"""Hierarchies of boxes: one for each shape's arrays, and one over all the copies in a scene.

Each is built on first use, and kept for as long as its shapes live, however they move.
"""

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from scenesim.errors import InputError
from scenesim.geometry import Disks, Instances, Mesh, Plane, Scene, Shape, Spheres, Squares, pose
from scenesim.geometry.arrays import Floats, Floats32, Ints, Ints32
from scenesim.geometry.shapes import GeometryKey
from scenesim.rendering.native import hierarchy_kernels as kernels
from scenesim.rendering.native.hierarchy_kernels import (
    ARRAYS,
    COLUMNS,
    FACE_BITS,
    FIRST_COPY,
    FIRST_ID,
    IDS_PER_COPY,
    KIND,
    LEAVES,
    NODE_SIZE,
    NODES,
    RANK,
    TRIANGLE_SIZE,
    WIDTH,
)
from scenesim.rendering.native.shape_kernels import DISK, SPHERE, SQUARE, TRIANGLE

MOST_PRIMITIVES, MOST_MESHES = 1 << FACE_BITS, 16  # in one hierarchy: what its codes can number
THINNEST = 1e-7  # a copy that is squashed flat keeps this share of its width, so as to invert
NO_LEAVES, NO_BOXES = np.zeros(0, np.float32), np.zeros((6, 0), np.float32)


class Hierarchy(NamedTuple):
    """`hierarchy_kernels` gives the layout."""

    frame: Floats
    nodes: Floats32
    leaves: Floats32


class Copies(NamedTuple):
    """A hierarchy over every placed copy of some shapes, as kernels take it."""

    frame: Floats
    nodes: Floats32
    shapes: Ints32  # each copy's row in the two tables, or the first of its meshes' rows
    matrices: Floats  # each copy's world_from_shape, (n, 3, 4)
    table: Ints  # `hierarchy_kernels` names the columns
    frames: Floats  # of the shapes' own hierarchies


NO_COPIES = Copies(
    np.ones(4),
    NO_LEAVES,
    np.zeros(0, np.int32),
    np.zeros((0, 3, 4)),
    np.zeros((0, 0), np.int64),
    np.zeros((0, 4)),
)


class _Placed(NamedTuple):
    """What is kept of `Copies`. The ids are left out, since pictures number the shapes anew."""

    placing: list[Any]  # each shape's key and pose
    copies: Copies
    hierarchies: list[Hierarchy]  # of each shape


# Keys are held weakly throughout, so that what is kept does not keep its shapes alive.
_Company = list[weakref.ref[GeometryKey]]
_own: WeakKeyDictionary[GeometryKey, dict[int, tuple[_Company, Hierarchy]]] = WeakKeyDictionary()
_latest: WeakKeyDictionary[GeometryKey, dict[bool, _Placed]] = WeakKeyDictionary()


def original(shape: Shape) -> Shape:
    """Return the shape whose arrays are drawn: the mesh of instances, or else the shape itself."""
    return shape.mesh if isinstance(shape, Instances) else shape


def primitive_count(shape: Shape) -> int:
    """Count the triangles, or the loose objects, in all copies of a shape."""
    if isinstance(shape, Instances):
        return len(shape.transforms) * len(shape.mesh.faces)
    return len(shape.faces) if isinstance(shape, Mesh) else len(shape)


def is_bounded(shape: Shape) -> bool:
    """Say whether a shape has a box, as all do but planes and empty shapes."""
    return not isinstance(shape, Plane) and primitive_count(shape) > 0


def hierarchy_of(*shapes: Shape) -> Hierarchy:
    """Return the hierarchy of one shape, or of some meshes that are placed alike."""
    first, *others = originals = [original(shape) for shape in shapes]
    company = [weakref.ref(other.key) for other in others]
    known = _own.setdefault(first.key, {})
    if len(company) not in known or known[len(company)][0] != company:
        meshes = [mesh for mesh in originals if isinstance(mesh, Mesh)]
        known[len(company)] = company, _over_faces(meshes) if meshes else _over_boxes(_boxes(first))
    return known[len(company)][1]


def copies_of(scene: Scene, places: Sequence[int]) -> tuple[Copies, object]:
    """Return the hierarchy over some bounded shapes, and what to hold on to while it is in use."""
    if not places:
        return NO_COPIES, None
    shapes = [scene[place] for place in places]
    placing = [(weakref.ref(shape.key), shape.pose.tobytes()) for shape in shapes]
    # The largest shape keeps it: one for the scene's meshes alone, and one for all its shapes.
    latest = _latest.setdefault(max(shapes, key=primitive_count).key, {})
    has_loose = any(not isinstance(original(shape), Mesh) for shape in shapes)
    placed = latest.get(has_loose)
    if placed is None or placed.placing != placing:
        placed = latest[has_loose] = _Placed(placing, *_over_copies(shapes))
    table = placed.copies.table.copy()
    for row, shape, place in zip(table, shapes, places, strict=True):
        row[KIND], arrays = _arrays(shape)
        row[ARRAYS : ARRAYS + 3] = [array.ctypes.data for array in arrays]
        row[FIRST_ID], row[IDS_PER_COPY] = scene.first_ids[place], len(original(shape))
    return placed.copies._replace(table=table), placed


def _arrays(shape: Shape) -> tuple[int, tuple[Any, Any, Any]]:
    match original(shape):
        case Mesh() as mesh:
            return TRIANGLE, (mesh.vertices, mesh.faces, mesh.parts)
        case Squares() as squares:
            return SQUARE, (squares.centers, squares.half_u, squares.half_v)
        case Disks() as disks:
            return DISK, (disks.centers, disks.normals, disks.radii)
        case Spheres() as spheres:
            return SPHERE, (spheres.centers, spheres.centers, spheres.radii)
    raise TypeError(f"cannot draw a {type(shape).__name__}")


def _boxes(shape: Shape) -> Floats:
    """Return the middles and the half sizes of loose objects, shape (6, n)."""
    kind, (centers, second, third) = _arrays(shape)
    boxes = np.empty((6, len(centers)))
    boxes[:3] = centers.T
    if kind == SQUARE:
        boxes[3:] = (np.abs(second) + np.abs(third)).T
    elif kind == DISK:
        squares = second.T**2
        boxes[3:] = third * np.sqrt(squares[[1, 2, 0]] + squares[[2, 0, 1]])
    else:
        boxes[3:] = third
    return boxes


def _over_faces(meshes: Sequence[Mesh]) -> Hierarchy:
    starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes]).tolist()
    vertices = _joined([mesh.vertices for mesh in meshes])
    faces = _joined([mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)])
    labels = _joined(
        [
            np.arange(len(mesh.faces), dtype=np.int32) | k << FACE_BITS
            for k, mesh in enumerate(meshes)
        ]
    )
    frame = _frame(np.array([mesh.bounding_box.ravel() for mesh in meshes]).T)
    leaves = aligned(len(faces) * TRIANGLE_SIZE + WIDTH)  # with room for a last vector
    middles = leaves[: faces.size].reshape(3, -1)  # borrowed, since fresh memory is slow
    kernels.face_middles(vertices, faces, frame, middles)
    codes, order = _branches(middles, WIDTH)
    kernels.fill_leaves((vertices, faces, labels), frame, codes, order, leaves)
    nodes = aligned(len(codes) * NODE_SIZE)
    kernels.bound(codes, leaves, NO_BOXES, order, nodes)
    return Hierarchy(frame, nodes, leaves)


def _over_boxes(boxes: Floats) -> Hierarchy:
    frame = _frame(boxes)
    boxes[:3] -= frame[:3, None]
    scaled = (boxes / frame[3]).astype(np.float32)
    codes, order = _branches(scaled[:3], 1)
    nodes = aligned(len(codes) * NODE_SIZE)
    kernels.bound(codes, NO_LEAVES, scaled, order, nodes)
    return Hierarchy(frame, nodes, NO_LEAVES)


def _joined(arrays: list[Any]) -> Any:
    return np.concatenate(arrays) if len(arrays) > 1 else arrays[0]


def _frame(boxes: Floats) -> Floats:
    """Return the middle and the half side of a cube around some boxes."""
    low, high = (boxes[:3] - boxes[3:]).min(axis=1), (boxes[:3] + boxes[3:]).max(axis=1)
    return np.append((high + low) / 2, (high - low).max() / 2 or 1)


def _branches(middles: Floats32, leaf_size: int) -> tuple[Ints32, Ints]:
    """Return the nodes' codes, and the primitives in the order of the leaves."""
    count = middles.shape[1]
    if count >= MOST_PRIMITIVES:
        raise InputError(f"a shape holds under {MOST_PRIMITIVES:,} faces or objects, got {count:,}")
    keys = kernels.morton_keys(middles, count.bit_length())
    keys.sort()
    codes = kernels.branch(keys, leaf_size)
    keys &= (1 << count.bit_length()) - 1
    return codes, keys


def aligned(size: int) -> Floats32:
    """Return zeros that start on a cache line."""
    memory = np.zeros(size + WIDTH, np.float32)
    skip = -memory.ctypes.data % 64 // 4
    return memory[skip : skip + size]


def _groups(shapes: Sequence[Shape]) -> list[list[Shape]]:
    """Join neighbours that are placed alike, as a tree's wood and leaves are: one walk serves."""
    groups: list[list[Shape]] = []
    for shape in shapes:
        if groups and len(groups[-1]) < MOST_MESHES and _are_alike(groups[-1][0], shape):
            groups[-1].append(shape)
        else:
            groups.append([shape])
    return groups


def _are_alike(one: Shape, other: Shape) -> bool:
    return (
        isinstance(one, Instances)
        and isinstance(other, Instances)
        and (one.transforms is other.transforms or np.array_equal(one.transforms, other.transforms))
        and np.array_equal(one.pose, other.pose)
    )


def _over_copies(shapes: Sequence[Shape]) -> tuple[Copies, list[Hierarchy]]:
    table, own = np.zeros((len(shapes), COLUMNS), np.int64), list[Hierarchy]()
    placings, first_rows, first_copy, rank = [], [], 0, 0
    for group in _groups(shapes):
        hierarchy, placing = hierarchy_of(*group), _world_from_copies(group[0])[:, :3]
        for row in table[len(own) : len(own) + len(group)]:
            row[NODES], row[LEAVES] = hierarchy.nodes.ctypes.data, hierarchy.leaves.ctypes.data
            row[FIRST_COPY], row[RANK] = first_copy, rank - first_copy
            rank += len(placing)
        placings.append(placing)
        first_rows.append(len(own))
        own += [hierarchy] * len(group)
        first_copy += len(placing)
    frames = np.array([hierarchy.frame for hierarchy in own])
    rows = np.repeat(np.array(first_rows, np.int32), [len(placing) for placing in placings])
    matrices = np.ascontiguousarray(np.concatenate(placings))
    boxes, volumes = np.empty((6, len(rows))), np.empty(len(rows))
    kernels.bound_copies(table, frames, rows, matrices, boxes, volumes)
    if (flat := np.flatnonzero(volumes < THINNEST)).size:
        matrices[flat, :, :3] = _thickened(matrices[flat, :, :3])
    frame, nodes, _ = _over_boxes(boxes)
    return Copies(frame, nodes, rows, matrices, table, frames), own


def _world_from_copies(shape: Shape) -> Floats:
    if not isinstance(shape, Instances):
        return shape.pose[None]
    return shape.transforms if shape.pose is pose.IDENTITY else shape.pose @ shape.transforms


def _thickened(matrices: Floats) -> Floats:
    """Return matrices that can be inverted; or zeros, for those that leave only a line."""
    left, scales, right = np.linalg.svd(matrices)
    scales[:, 2] = np.maximum(scales[:, 2], THINNEST * scales[:, 1])
    scales[scales[:, 1] < 1e-12 * scales[:, 0]] = 0
    return np.asarray(left * scales[:, None] @ right)
