"""What a source supplies for one trial, and all of the trial's eyes share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Generic, NoReturn, Protocol, TypeVar

import numpy as np
from pydantic import Field, field_validator

from scenesim.errors import InputError
from scenesim.generators.coloring import OneColor
from scenesim.geometry import Motion, Scene, pose
from scenesim.geometry.arrays import Bytes
from scenesim.geometry.shapes import Shape
from scenesim.rendering.pictures import GAMMAS, LIGHT, MAX_BLUR, MAX_SUPERSAMPLE, Shading
from scenesim.settings import Count, Number, Positive, PositiveInterval, Settings, Vector
from scenesim.trials.setup import LACKING, Data, Frame, Setup, Side
from scenesim.trials.streams import Stream

Value = TypeVar("Value")


class on_demand(Generic[Value]):
    """Like `cached_property`, whose one lock in Python 3.11 would make all threads take turns."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, owner: Any, _: type | None = None) -> Value:
        if owner is None:
            return self  # type: ignore[return-value]
        value: Value = owner.__dict__.setdefault(self.compute.__name__, self.compute(owner))
        return value


class Look(Settings):
    """How pictures look: see docs/images.md. All of a study's scenes share the defaults."""

    shading: Shading = "noise"
    """What the picture shows of each surface."""
    texture_size: Positive | None = None
    """The grain of a texture or a dot's diameter, in metres. The default is about four pixels in
    the first scene, or 1/256 for `"natural"`.
    """
    depth_range: PositiveInterval | None = None
    """The `[near, far]` of the shading `"depth"`. The default is that of the objects."""
    supersample: Annotated[Count, Field(le=MAX_SUPERSAMPLE)] = 2
    """The samples on each side of a pixel, at most 16."""
    background: OneColor | None = None
    """A colour for the pixels that see nothing, in place of the sky or of black."""
    gamma: Annotated[Number, Field(ge=GAMMAS[0], le=GAMMAS[1])] = 1
    """That of the display on which the light is to be linear, from 0.2 to 5."""
    light: Vector = LIGHT
    """The direction towards the light or the sun, in the world."""
    blur: Annotated[Number, Field(ge=0, le=MAX_BLUR)] = 0
    """The SD of a Gaussian blur, in pixels, at most 100."""
    sensor_noise: Annotated[Number, Field(ge=0, le=1)] = 0
    """The SD of Gaussian noise in each channel, as a share of full light. The scene seeds it, and
    it differs between eyes and frames.
    """

    @field_validator("light")
    @classmethod
    def _check_light(cls, light: Vector) -> Vector:
        if not any(light):
            raise ValueError("must not be zero")
        return light


class Display(Protocol):
    """Pictures that are more than a shading of the scene."""

    def picture(self, stage: "Stage", side: Side, number: int, look: Look) -> Bytes: ...


def _no_geometry() -> NoReturn:
    raise InputError(f"this {LACKING[Data.GEOMETRY]}")


@dataclass(frozen=True, eq=False)
class Stage:
    setup: Setup
    rng: Callable[[Stream], np.random.Generator]
    draw: Callable[[], Scene] = _no_geometry
    complete_look: Callable[[Look], Look] = lambda look: look
    # The images of an eye in a frame that are known already, by the names of `Eye`'s attributes.
    recall: Callable[[Side, int], Mapping[str, Any]] = lambda side, frame: {}
    find_dots: Callable[[], Display | None] = lambda: None

    @on_demand
    def dots(self) -> Display | None:
        """An observer's dots, for the shading "dots"."""
        return self.find_dots()

    @on_demand
    def drawn(self) -> Scene:
        return self.draw()

    def restage(self, setup: Setup, drawn: Scene | None = None) -> "Stage":
        """Return a stage for another set-up or other shapes, to which no known image applies."""
        scene = self.drawn if drawn is None else drawn
        stage = Stage(setup, self.rng, lambda: scene, self.complete_look)
        return replace(stage, find_dots=lambda: self.dots) if drawn is None else stage

    def scene_at(self, frame: Frame) -> Scene:
        if not frame.placements and not any(shape.motion for shape in self.drawn):
            return self.drawn
        return Scene(_place(shape, frame) for shape in self.drawn)


def _place(shape: Shape, frame: Frame) -> Shape:
    """Apply a shape's own motion, if a user's function gave it one, and then its object's."""
    shape = shape.at(frame.time)
    if (placement := frame.placements.get(shape.name)) is None:
        return shape
    moved, twist = placement
    if shape.motion:
        twist = twist + moved @ shape.motion.twist(shape.center) @ pose.invert(moved)
    origin = (moved @ shape.pose)[:3, 3]
    return shape.replace(
        pose=moved @ shape.pose, pivot=(0, 0, 0), motion=Motion.from_twist(twist, origin)
    )
