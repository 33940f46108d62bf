"""Opaque, two-sided shapes. Each holds many objects as arrays, in metres."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypedDict, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError, suggestion
from scenesim.geometry import pose
from scenesim.geometry.arrays import (
    Bytes,
    Floats,
    Ints,
    Ints32,
    as_floats,
    as_number,
    as_vector,
    assign,
    require_kind,
    unit,
)
from scenesim.geometry.colors import GREY, Color, as_colors
from scenesim.geometry.corridor import Corridor
from scenesim.geometry.motion import STILL, Motion, as_motion
from scenesim.geometry.volume import Volume

Kind = TypeVar("Kind", bound="Shape")


class Traits(TypedDict, total=False):
    """What every shape takes besides its geometry. `Shape` gives the meanings."""

    label: str
    name: str
    color: ArrayLike
    motion: Motion
    pivot: ArrayLike | None
    pose: Floats
    volume: Volume | Corridor | None


class GeometryKey:
    """Stands for a shape's arrays, so that what is built from them can be kept while they live."""


class Shape:
    """The traits that all shapes share. Shapes are frozen: `replace` gives a changed one."""

    label: str
    """The class of its objects, such as "leaf". By default its kind, or for copies their mesh's."""
    name: str = ""
    """The object of a study that it belongs to."""
    color: Color | Floats = GREY
    """A name, or red, green and blue from 0 to 1, or one of those for each object."""
    motion: Motion = STILL
    """Its `Motion`, in the world's axes and about `center`."""
    pivot: Floats | None = None
    """The point that it turns about, in its own frame. The default is its middle."""
    pose: Floats = pose.IDENTITY
    """A rigid 4 x 4 transform from its arrays to the world."""
    volume: Volume | Corridor | None = None  # sampled clutter is complete only for rays in here
    key: GeometryKey  # shared with the shapes that `replace` and `at` make of it

    def __len__(self) -> int:
        """The number of objects, and so of ids."""
        raise NotImplementedError

    def _middle(self) -> Floats:
        raise NotImplementedError

    def _build(self, traits: Traits, **geometry: object) -> None:
        for key in traits.keys() - Traits.__optional_keys__:
            hint = suggestion(key, sorted(Traits.__optional_keys__))
            raise TypeError(f"{type(self).__name__} got an unknown argument {key!r}. {hint}")
        assign(self, **geometry, **traits)
        if geometry:
            assign(self, key=GeometryKey())
        if not isinstance(self.label, str):
            raise InputError("label must be one name: make a shape for each class of object")
        if traits.get("pivot") is not None:
            assign(self, pivot=as_vector(np.asarray(traits["pivot"]), "pivot"))
        if "color" in traits:
            assign(self, color=as_colors(traits["color"], self._color_count()))
        if "pose" in traits:
            assign(self, pose=pose.as_transform(traits["pose"], "pose"))
        if "motion" in traits:
            assign(self, motion=as_motion(traits["motion"]))

    def _color_count(self) -> int:
        return len(self)

    def colors_of(self, objects: Ints | Ints32) -> Floats:
        """Return the colours of some of its objects, which count from 0, shape (n, 3)."""
        return np.broadcast_to(self.color, (len(self), 3))[objects]

    @property
    def center(self) -> Floats:
        """The point in the world that it turns about."""
        return pose.apply(self.pose, self._middle() if self.pivot is None else self.pivot)

    def replace(self, **traits: Unpack[Traits]) -> Self:
        """Return a shape with other traits that shares this one's arrays."""
        changed = copy.copy(self)
        changed._build(traits)
        return changed

    def at(self, time: float) -> Self:
        """Return the shape after `time` seconds of its motion."""
        if not self.motion:
            return self
        return self.replace(
            pose=self.motion.after(as_number(time, "time"), self.center) @ self.pose
        )


def unchecked(kind: type[Kind], traits: Traits, **geometry: Floats) -> Kind:
    """Make a shape of arrays that are known to be finite, of the right shapes and C-ordered."""
    shape = kind.__new__(kind)
    shape._build(traits, **geometry)
    return shape


class Scatter(Shape):
    """Objects that each have a centre."""

    centers: Floats

    def __len__(self) -> int:
        return len(self.centers)

    def _middle(self) -> Floats:
        return np.asarray(self.centers.sum(axis=0) / max(len(self), 1))


def _as_radii(radii: ArrayLike, count: int) -> Floats:
    checked = as_floats(radii, (count,), "radii")
    if count and checked.min() <= 0:
        raise InputError(f"radii must be positive, got {checked.min()}")
    return checked


@dataclass(frozen=True, eq=False, init=False)
class Disks(Scatter):
    """True disks: `centers` and `normals` of shape (n, 3), and `radii` of shape (n,), in metres.

    One normal or one radius serves all.
    """

    centers: Floats
    normals: Floats
    radii: Floats
    label = "disk"

    def __init__(
        self, centers: ArrayLike, normals: ArrayLike, radii: ArrayLike, **traits: Unpack[Traits]
    ) -> None:
        points = as_floats(centers, (-1, 3), "centers")
        facing = unit(as_floats(normals, points.shape, "normals"), "normals")
        self._build(traits, centers=points, normals=facing, radii=_as_radii(radii, len(points)))


@dataclass(frozen=True, eq=False, init=False)
class Squares(Scatter):
    """Squares, or any parallelograms, with corners at center +- half_u +- half_v; each (n, 3)."""

    centers: Floats
    half_u: Floats
    half_v: Floats
    label = "square"

    def __init__(
        self, centers: ArrayLike, half_u: ArrayLike, half_v: ArrayLike, **traits: Unpack[Traits]
    ) -> None:
        points = as_floats(centers, (-1, 3), "centers")
        self._build(
            traits,
            centers=points,
            half_u=as_floats(half_u, points.shape, "half_u"),
            half_v=as_floats(half_v, points.shape, "half_v"),
        )


@dataclass(frozen=True, eq=False, init=False)
class Spheres(Scatter):
    """Hollow spheres: `centers` of shape (n, 3), and `radii` of shape (n,) or one for all."""

    centers: Floats
    radii: Floats
    label = "sphere"

    def __init__(self, centers: ArrayLike, radii: ArrayLike, **traits: Unpack[Traits]) -> None:
        points = as_floats(centers, (-1, 3), "centers")
        self._build(traits, centers=points, radii=_as_radii(radii, len(points)))


@dataclass(frozen=True, eq=False, init=False)
class Plane(Shape):
    """The unbounded plane through `point`, at right angles to `normal`."""

    point: Floats
    normal: Floats
    label = "plane"

    def __init__(
        self, point: ArrayLike, normal: ArrayLike = (0, 0, -1), **traits: Unpack[Traits]
    ) -> None:
        facing = unit(as_vector(normal, "normal"), "normal")
        self._build(traits, point=as_vector(point, "point"), normal=facing)

    def __len__(self) -> int:
        return 1

    def _middle(self) -> Floats:
        return self.point


def slanted_normal(slant_deg: float, tilt_deg: float) -> Floats:
    """Return the normal, on the viewer's side, of a surface that recedes towards `tilt_deg`.

    Tilt runs counterclockwise from the right as the viewer sees it, so a floor has 90.
    """
    slant, tilt = np.radians([slant_deg, tilt_deg])
    return np.array([np.sin(slant) * np.cos(tilt), -np.sin(slant) * np.sin(tilt), -np.cos(slant)])


@dataclass(frozen=True, eq=False)
class Material:
    """How some faces of a mesh look: a colour, times an RGB texture if there is one."""

    color: Color = (1.0, 1.0, 1.0)
    texture: Bytes | None = None  # (rows, columns, 3); uv (0, 0) is its bottom left corner


@dataclass(frozen=True, eq=False)
class Paint:
    """A mesh's own materials. They change pictures only, never depth or ids."""

    materials: tuple[Material, ...]
    face_materials: Ints32  # (faces,), an index into `materials`
    uv: Floats | None = None  # (vertices, 2)
    vertex_colors: Floats | None = None  # (vertices, 3), from 0 to 1


def _as_indices(values: ArrayLike, shape: tuple[int, ...], stop: int, name: str) -> Ints32:
    indices = np.asarray(values)
    if indices.size == 0:
        indices = np.zeros((0, *shape[1:]), np.int32)
    if indices.dtype.kind not in "iu" or indices.shape != shape:
        raise InputError(
            f"{name} must be integers of shape {shape}, got {indices.dtype} {indices.shape}"
        )
    if indices.size and not 0 <= indices.min() <= indices.max() < stop:
        raise InputError(
            f"{name} must lie from 0 to {stop - 1}, got {indices.min()} to {indices.max()}"
        )
    return np.require(indices, np.int32, ["C", "W"])


@dataclass(frozen=True, eq=False, init=False)
class Mesh(Shape):
    """Triangles: `vertices` of shape (n, 3), and `faces` of shape (m, 3) that index them.

    A mesh is one object, unless `parts`, shape (m,), numbers each face's object from 0.
    """

    vertices: Floats
    faces: Ints32
    parts: Ints32
    part_count: int
    paint: Paint | None
    label = "mesh"

    def __init__(
        self,
        vertices: ArrayLike,
        faces: ArrayLike,
        *,
        parts: ArrayLike | None = None,
        paint: Paint | None = None,
        **traits: Unpack[Traits],
    ) -> None:
        points = as_floats(vertices, (-1, 3), "vertices")
        try:
            count = len(np.atleast_1d(faces))
        except ValueError:
            raise InputError("faces must all be triangles, with three indices each") from None
        owners = np.zeros(count, np.int32) if parts is None else parts
        owners = _as_indices(owners, (count,), count, "parts")
        self._build(
            traits,
            vertices=points,
            faces=_as_indices(faces, (count, 3), len(points), "faces"),
            parts=owners,
            part_count=int(owners.max(initial=0)) + 1,
            paint=paint,
        )

    def __len__(self) -> int:
        return self.part_count

    @property
    def area(self) -> float:
        """The area of one side of its faces."""
        return float(self.face_areas().sum())

    def face_areas(self) -> Floats:
        """Return the area of one side of each face."""
        first, second, third = self.vertices[self.faces.T]
        return np.asarray(np.linalg.norm(np.cross(second - first, third - first), axis=1) / 2)

    @cached_property
    def bounding_box(self) -> Floats:
        """The middle and the half sizes of the box around its vertices, shape (2, 3)."""
        # Columns one by one, since NumPy is slow to reduce along the long axis of narrow rows.
        columns = self.vertices.T if len(self.vertices) else np.zeros((3, 1))
        low, high = np.array([(column.min(), column.max()) for column in columns]).T
        return np.array([(high + low) / 2, (high - low) / 2])

    def _middle(self) -> Floats:
        return np.asarray(self.bounding_box[0])


@dataclass(frozen=True, eq=False, init=False)
class Instances(Shape):
    """Copies of one `mesh`, which is stored once.

    `transforms`, shape (n, 4, 4), takes the mesh to each copy's place, and may scale, shear or
    mirror it. Each copy has its own ids, one for each part of the mesh. Label and colour are the
    mesh's unless given, and `color` may have a row for each copy.
    """

    mesh: Mesh
    transforms: Floats

    def __init__(self, mesh: Mesh, transforms: ArrayLike, **traits: Unpack[Traits]) -> None:
        require_kind(mesh, Mesh, "mesh")
        matrices = as_floats(transforms, (-1, 4, 4), "transforms")
        if np.abs(matrices[:, 3].T.copy() - pose.IDENTITY[3, :, None]).max(initial=0) > 1e-9:
            raise InputError("each of the transforms must have (0, 0, 0, 1) as its last row")
        if mesh.pose is not pose.IDENTITY:
            matrices, mesh = matrices @ mesh.pose, mesh.replace(pose=pose.IDENTITY)
        assign(self, label=mesh.label, color=mesh.color)
        self._build(traits, mesh=mesh, transforms=matrices)

    def _color_count(self) -> int:
        return len(self.transforms)

    def colors_of(self, objects: Ints | Ints32) -> Floats:
        copies, parts = np.divmod(objects, len(self.mesh))
        if self.color is self.mesh.color:
            return self.mesh.colors_of(parts)
        return np.broadcast_to(self.color, (len(self.transforms), 3))[copies]

    def __len__(self) -> int:
        return len(self.transforms) * len(self.mesh)

    def _middle(self) -> Floats:
        middles = self.transforms[:, :3] @ np.append(self.mesh._middle(), 1)
        return np.asarray(middles.sum(axis=0) / max(len(middles), 1))
