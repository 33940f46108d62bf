"""Targets: single objects whose visibility through the rest of the scene is measured."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from scenesim.generators.base import Generator
from scenesim.generators.coloring import OneColor
from scenesim.generators.mesh_file import MeshFile
from scenesim.geometry import Camera, Disks, Mesh, Scene, Shape, Spheres, Squares, pose
from scenesim.geometry.arrays import Floats
from scenesim.geometry.shapes import Traits, slanted_normal
from scenesim.settings import Number, Positive, SettingError, Vector

Angle = Annotated[Number, Field(gt=-90, lt=90)]
Subtense = Annotated[Number, Field(gt=0, lt=90)]


class Target(Generator):
    """A single object, whose visibility is measured or which a task is about.

    Give its `position` or its `distance`, and one key for its size.
    """

    kind: Literal["target"] = "target"
    shape: Literal["disk", "rectangle", "sphere", "mesh"] = "disk"
    """A disk or a sphere takes a radius. A rectangle or a mesh takes a size."""
    mesh: MeshFile | None = None
    """The file, for `shape = "mesh"`. Without a size, the mesh keeps the file's."""
    position: Vector | None = None
    """Its centre, in metres."""
    direction_deg: tuple[Number, Angle] | None = None
    """With `distance`: the angles to the right and up. Without it, the target is straight ahead."""
    distance: Positive | None = None
    """From the world's origin to its centre, in metres."""
    radius: Positive | None = None
    """In metres."""
    radius_deg: Subtense | None = None
    """As seen from the origin, and below 90."""
    size: Positive | tuple[Positive, Positive] | None = None
    """In metres: a rectangle's side, or its width and height, or a mesh's height."""
    size_deg: Subtense | tuple[Subtense, Subtense] | None = None
    """The same as seen from the origin, and below 90."""
    facing: Literal["z", "origin"] | None = None
    """Where it faces before any slant. By default it faces along z, but one that is sized in
    degrees faces the origin, so that it subtends them in any direction."""
    slant_deg: Angle = 0
    """How far it is then turned away, between -90 and 90."""
    tilt_deg: Number = 90
    """The direction in which it recedes, counterclockwise from the right."""
    color: OneColor = (0.85, 0.15, 0.1)
    """A name, a grey level, or red, green and blue from 0 to 1."""

    is_target: ClassVar[bool] = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.given("position", "distance") == "position" and self.direction_deg is not None:
            raise SettingError("goes with distance, not with position", "direction_deg")
        if (self.shape == "mesh") != (self.mesh is not None):
            raise SettingError('goes with shape = "mesh", and is then required', "mesh")
        own = "radius" if self.shape in ("disk", "sphere") else "size"
        key = self.given("radius", "radius_deg", "size", "size_deg", required=False)
        keeps_files_size = self.mesh is not None and key is None
        if key not in (own, f"{own}_deg") and not keeps_files_size:
            raise SettingError(f"the size of a {self.shape} is its {own} or {own}_deg")
        if self.mesh and isinstance(self.size or self.size_deg, tuple):
            raise SettingError("the size of a mesh is one number, its height", key or own)
        if not self.anchor().any():
            raise SettingError("must not be the world's origin, where the viewer is", "position")
        return self

    @model_serializer(mode="wrap")
    def _state_facing(self, dump: SerializerFunctionWrapHandler) -> Any:
        """Where it matters it is written out, so that no run of format 1 passes for this study."""
        return dump(self) | ({"facing": "origin"} if self.is_turned else {})

    @property
    def is_turned(self) -> bool:
        """Whether it is turned away from z to face the origin."""
        facing = self.facing or ("origin" if self.radius_deg or self.size_deg else "z")
        return facing == "origin" and self.shape != "sphere" and bool(self.anchor()[:2].any())

    def anchor(self) -> Floats:
        if self.position is not None:
            return np.array(self.position, np.float64)
        right, up = np.radians(self.direction_deg or (0, 0))
        direction = [np.sin(right) * np.cos(up), -np.sin(up), np.cos(right) * np.cos(up)]
        return np.asarray(np.array(direction) * self.distance)

    def half_sizes(self) -> Floats:
        """Return half its width and height, in metres."""
        distance = float(np.linalg.norm(self.anchor()))
        if self.radius_deg is not None:
            angle = math.radians(self.radius_deg)
            return np.full(2, distance * (math.sin if self.shape == "sphere" else math.tan)(angle))
        if self.size_deg is not None:
            return np.asarray(distance * np.tan(np.radians(self.size_deg) / 2) * np.ones(2))
        return np.asarray(np.ones(2) * (self.radius or np.divide(self.size or 0, 2)))

    def place(self) -> Shape:
        """Return it as a shape, for a `Scene`."""
        center, (half_width, half_height) = self.anchor(), self.half_sizes()
        traits = Traits(name=self.name, label="target", color=self.color)
        normal = slanted_normal(self.slant_deg, self.tilt_deg)
        hinge = np.cross((0, 0, -1), normal)  # sin(slant) long, and sinc makes that the slant
        turn = pose.rotation_about(hinge / np.sinc(abs(self.slant_deg) / 180))
        if self.is_turned:
            towards = pose.looking_along(center)
            normal, turn = towards @ normal, towards @ turn
        if self.mesh is not None:
            mesh = self.mesh.load()
            middle, half = mesh.bounding_box
            scale = half_height / half[1] if half_height else 1
            vertices = center + scale * (mesh.vertices - middle) @ turn.T
            return Mesh(vertices, mesh.faces, paint=mesh.paint, **traits)
        if self.shape == "sphere":
            return Spheres(center, half_width, **traits)
        if self.shape == "disk":
            return Disks(center, normal, half_width, **traits)
        return Squares(center, turn[:, 0] * half_width, turn[:, 1] * half_height, **traits)

    def build(self, cameras: Sequence[Camera], rng: np.random.Generator) -> Scene:
        return Scene(self.place()) if self.mesh else self._scene  # a mesh's file may change

    @cached_property
    def _scene(self) -> Scene:
        return Scene(self.place())

    def layers(self, cameras: Sequence[Camera]) -> tuple[()]:
        return ()

    def clouds(self) -> tuple[()]:
        return ()

    def files(self) -> tuple[Path, ...]:
        return self.mesh.files() if self.mesh else ()
