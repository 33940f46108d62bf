"""Any shape as triangles, for tools that draw nothing else."""

import math
from functools import cache
from itertools import combinations

import numpy as np

from scenesim.errors import InputError
from scenesim.geometry import pose
from scenesim.geometry.arrays import Floats
from scenesim.geometry.shapes import Disks, Instances, Mesh, Paint, Plane, Shape, Spheres, Squares

DISK_SIDES = 64  # its rim strays from the true one by under 0.1% of the radius
SPHERE_SUBDIVISIONS = 3  # 1,280 faces, within 0.3% of the radius
PLANE_EXTENT = 1000.0  # metres
MAX_TRIANGLES = 100_000_000


def tessellate(shape: Shape, plane_extent: float = PLANE_EXTENT) -> Mesh:
    """Return a shape's triangles in the world frame, with `parts` giving each face's object.

    Disks keep their area and spheres their mean silhouette. A plane becomes a square that reaches
    `plane_extent` metres each way from its point. Label, name, colour and paint carry over.
    """
    unit, transforms = copies(shape, plane_extent)
    count = len(transforms)
    if count * len(unit.faces) > MAX_TRIANGLES:
        raise InputError(
            f"{len(shape):,} objects of class {shape.label!r} make {count * len(unit.faces):,} "
            f"triangles, and the limit is {MAX_TRIANGLES:,}: use fewer objects"
        )
    vertices = unit.vertices @ transforms[:, :3, :3].mT + transforms[:, None, :3, 3]
    index = np.arange(count, dtype=np.int32)[:, None]
    return Mesh(
        vertices.reshape(-1, 3),
        (unit.faces + index[..., None] * len(unit.vertices)).reshape(-1, 3),
        parts=(unit.parts + index * len(unit)).ravel(),
        paint=None if unit.paint is None else _repeated(unit.paint, count),
        label=shape.label,
        name=shape.name,
        color=shape.color
        if isinstance(shape.color, tuple)
        else shape.colors_of(np.arange(len(shape))),
    )


def copies(shape: Shape, plane_extent: float = PLANE_EXTENT) -> tuple[Mesh, Floats]:
    """Return a shape as one mesh and the (n, 4, 4) transforms of its vertices into the world."""
    match shape:
        case Mesh():
            unit, transforms = shape.replace(pose=pose.IDENTITY), pose.IDENTITY[None]
        case Instances():
            unit, transforms = shape.mesh, shape.transforms
        case Disks():
            axes = _axes_about(shape.normals) * shape.radii[:, None, None]
            unit, transforms = _disk(), _affine(axes, shape.centers)
        case Spheres():
            axes = np.eye(3) * shape.radii[:, None, None]
            unit, transforms = _sphere(), _affine(axes, shape.centers)
        case Squares():
            axes = np.stack([shape.half_u, shape.half_v, np.cross(shape.half_u, shape.half_v)], -1)
            unit, transforms = unit_square(), _affine(axes, shape.centers)
        case Plane():
            if not 0 < plane_extent < math.inf:
                raise InputError(f"plane_extent must be positive and finite, got {plane_extent!r}")
            axes = _axes_about(shape.normal[None]) * plane_extent
            unit, transforms = unit_square(), _affine(axes, shape.point[None])
        case _:
            raise InputError(f"expected a shape such as Disks, got {type(shape).__name__}")
    return unit, shape.pose @ transforms


def _affine(axes: Floats, origins: Floats) -> Floats:
    transforms = np.tile(pose.IDENTITY, (len(origins), 1, 1))
    transforms[:, :3, :3], transforms[:, :3, 3] = axes, origins
    return transforms


def _axes_about(normals: Floats) -> Floats:
    """Return rotations, shape (n, 3, 3), that turn +z to unit `normals`."""
    first = np.cross(np.eye(3)[np.abs(normals).argmin(axis=1)], normals)
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    return np.stack([first, np.cross(normals, first), normals], axis=-1)


def _repeated(paint: Paint, count: int) -> Paint:
    return Paint(
        paint.materials,
        np.tile(paint.face_materials, count),
        None if paint.uv is None else np.tile(paint.uv, (count, 1)),
        None if paint.vertex_colors is None else np.tile(paint.vertex_colors, (count, 1)),
    )


@cache
def unit_square() -> Mesh:
    return Mesh([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)], [(0, 1, 2), (0, 2, 3)])


@cache
def _disk() -> Mesh:
    """The regular polygon with the area of the unit disk."""
    step = 2 * math.pi / DISK_SIDES
    angles = np.arange(DISK_SIDES) * step
    rim = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(DISK_SIDES)])
    # Joining every other corner, again and again, gives fatter triangles than a fan does.
    faces = [
        (start, start + stride, (start + 2 * stride) % DISK_SIDES)
        for stride in (1 << level for level in range(DISK_SIDES.bit_length() - 2))
        for start in range(0, DISK_SIDES, 2 * stride)
    ]
    return Mesh(rim * math.sqrt(step / math.sin(step)), faces)


@cache
def _sphere() -> Mesh:
    """A subdivided icosahedron with the unit sphere's area, and so its mean silhouette (Cauchy)."""
    golden = (1 + math.sqrt(5)) / 2
    vertices = np.array(
        [np.roll((0, a, b * golden), turn) for a in (-1, 1) for b in (-1, 1) for turn in range(3)]
    )
    faces = np.array(
        [
            (a, b, c) if np.linalg.det(vertices[[a, b, c]]) > 0 else (a, c, b)
            for a, b, c in combinations(range(12), 3)
            if (vertices[[a, b, c]] @ vertices[[a, b, c]].T).min() > 0  # mutual neighbours
        ]
    )
    for _ in range(SPHERE_SUBDIVISIONS):
        sides = np.sort(faces[:, [(0, 1), (1, 2), (2, 0)]].reshape(-1, 2), axis=1)
        edges, middles = np.unique(sides, axis=0, return_inverse=True)
        six = np.hstack([faces, middles.reshape(-1, 3) + len(vertices)])
        faces = six[:, [(0, 3, 5), (3, 1, 4), (5, 4, 2), (3, 4, 5)]].reshape(-1, 3)
        vertices = np.vstack([vertices, vertices[edges].mean(axis=1)])
        vertices /= np.linalg.norm(vertices, axis=1, keepdims=True)
    return Mesh(vertices * math.sqrt(4 * math.pi / Mesh(vertices, faces).area), faces)
