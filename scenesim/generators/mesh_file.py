"""Users' mesh files: read once, then placed alone or scattered as clutter."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

import numpy as np

from scenesim.formats.files import stamp
from scenesim.generators.base import File, Generator
from scenesim.geometry import Camera, Mesh, Scene, pose
from scenesim.geometry.arrays import Floats
from scenesim.geometry.volume import Range
from scenesim.settings import Positive, Settings, Vector


class MeshFile(Settings):
    """An OBJ, PLY, STL or glTF file, and how to read it: see docs/formats.md."""

    path: File
    """The file, relative to the study file."""
    up: pose.Up = "y"
    """The axis of the file that points up."""
    scale: Positive = 1.0
    """Metres for each unit of the file."""
    cutouts: bool = True
    """Whether to cut away what a texture's alpha makes transparent."""

    def load(self) -> Mesh:
        """Return the mesh in metres, with up along -y."""
        return self._mesh

    @cached_property
    def _mesh(self) -> Mesh:
        mesh = _read(self.path, self.up, self.cutouts, tuple(map(stamp, self.files())))
        return Mesh(mesh.vertices * self.scale, mesh.faces, paint=mesh.paint)

    def area(self) -> float:
        return self._mesh.area

    def files(self) -> tuple[Path, ...]:
        from scenesim.formats.meshes import mesh_files

        return tuple(mesh_files(self.path))


@lru_cache(maxsize=8)
def _read(path: Path, up: str, cutouts: bool, stamps: object) -> Mesh:
    from scenesim.formats.meshes import read_mesh

    return read_mesh(path, up=up, cutouts=cutouts)


class PlacedMesh(MeshFile, Generator):
    """One copy of an OBJ, PLY, STL or glTF file: see docs/formats.md."""

    kind: Literal["mesh"] = "mesh"
    position: Vector = (0, 0, 0)
    """Where its `origin` is put, in metres."""
    # "base" is the middle of the bottom of its bounding box; "file" keeps the file's own origin.
    origin: Literal["center", "base", "file"] = "center"
    """The point of the mesh that goes to `position`: the centre of its bounding box, the middle of
    that box's base, or the file's own origin.
    """
    rotation_deg: Vector = (0, 0, 0)
    """A turn about `position`, right-handed about this vector and by its length."""

    def place(self) -> Mesh:
        """Return the mesh at its place in the world."""
        return self._placed

    @cached_property
    def _placed(self) -> Mesh:
        mesh = self.load()
        middle, half = mesh.bounding_box
        origin = {"center": middle, "base": middle + half * (0, 1, 0), "file": 0}[self.origin]
        placing = pose.rigid(pose.rotation_about(np.radians(self.rotation_deg)), self.position)
        vertices = pose.apply(placing, mesh.vertices - origin)
        return Mesh(vertices, mesh.faces, paint=mesh.paint, name=self.name)

    def build(self, cameras: Sequence[Camera], rng: np.random.Generator) -> Scene:
        return Scene(self._placed)

    def anchor(self) -> Floats:
        return self._placed.center if self.origin == "file" else np.array(self.position, float)

    def primitives(self, cameras: Sequence[Camera]) -> float:
        return len(self.load().faces)

    def depth_range(self) -> tuple[float, float]:
        return self.bounds()[2]

    def bounds(self) -> tuple[Range, Range, Range]:
        x, y, z = (
            (middle - half, middle + half) for middle, half in self._placed.bounding_box.T.tolist()
        )
        return x, y, z
