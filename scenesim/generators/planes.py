"""Unbounded planes: backdrops, stimuli and the ground."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from scenesim.generators.base import Generator
from scenesim.geometry import Camera, Plane, Scene
from scenesim.geometry.arrays import Floats
from scenesim.geometry.shapes import slanted_normal
from scenesim.settings import Number, Positive


class _PlaneGenerator(Generator):
    def place(self) -> Plane:
        raise NotImplementedError

    @cached_property
    def fixed_shapes(self) -> Scene:
        return Scene(self.place())

    def build(self, cameras: Sequence[Camera], rng: np.random.Generator) -> Scene:
        return self.fixed_shapes

    def anchor(self) -> Floats:
        return self.place().point

    def layers(self, cameras: Sequence[Camera]) -> tuple[()]:
        return ()

    def clouds(self) -> tuple[()]:
        return ()

    def planes(self) -> tuple[Plane]:
        return (self.place(),)


class SlantedPlane(_PlaneGenerator):
    """An unbounded plane, as a backdrop or a stimulus. The theory allows for it."""

    kind: Literal["plane"] = "plane"
    distance: Positive
    """Where it crosses the z axis, in metres."""
    slant_deg: Annotated[Number, Field(gt=-90, lt=90)] = 0
    """The angle between its normal and the z axis."""
    tilt_deg: Number = 90
    """The direction in which it recedes, counterclockwise from the right. A floor has 90."""

    def place(self) -> Plane:
        """Return it as a shape."""
        normal = slanted_normal(self.slant_deg, self.tilt_deg)
        return Plane((0, 0, self.distance), normal, name=self.name)


class Ground(_PlaneGenerator):
    """Level, unbounded ground. The theory allows for it."""

    kind: Literal["ground"] = "ground"
    below: Number = 1.6
    """How far it lies below the world's origin, in metres. This is its y."""

    def place(self) -> Plane:
        """Return it as a shape, labelled "ground"."""
        earth = (0.45, 0.42, 0.3)
        return Plane((0, self.below, 0), (0, -1, 0), name=self.name, label="ground", color=earth)
