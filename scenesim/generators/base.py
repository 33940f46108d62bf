"""What a study asks of every kind of object."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import AfterValidator, field_validator, model_validator

from scenesim.errors import InputError, NoTheory
from scenesim.geometry import Camera, Motion, Plane, Scene
from scenesim.geometry.arrays import Floats
from scenesim.geometry.route import Route
from scenesim.geometry.volume import UNBOUNDED, Range
from scenesim.settings import Settings, Vector
from scenesim.theory.medium import Layer
from scenesim.theory.sight_lines import Cloud

MAX_PRIMITIVES = 50_000_000  # in one scene: about 5 GB

File = Annotated[Path, AfterValidator(Path.absolute)]
"""A setting that names a file. In a study file, a key `path` is relative to that file."""


def as_rng(rng: np.random.Generator | int) -> np.random.Generator:
    """Return a source of random numbers, given one or its seed."""
    if isinstance(rng, int | np.integer):
        if rng < 0:
            raise InputError(f"a seed must not be negative, got {rng}")
        return np.random.default_rng(rng)
    if not isinstance(rng, np.random.Generator | np.random.RandomState):
        raise InputError(f"rng must be a NumPy Generator or a seed, got {type(rng).__name__}")
    return rng


def as_route(cameras: Camera | Sequence[Camera]) -> Route:
    """Return one or several cameras. Those of a plain list are taken to follow one another."""
    if isinstance(cameras, Route):
        return cameras
    given = tuple(cameras) if isinstance(cameras, Iterable) else (cameras,)
    for kind in set(map(type, given)):
        if not issubclass(kind, Camera):
            raise InputError(f"cameras must be a Camera or a list of them, got {kind.__name__}")
    return Route.through(given)


def _comparable(value: Any) -> Any:
    """Return settings in a form whose text is equal only if they are, with 1.0 equal to 1."""
    if isinstance(value, dict):
        return {key: _comparable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_comparable(item) for item in value]
    if isinstance(value, float):
        return int(value) if value.is_integer() else float(value)
    if hasattr(value, "__array__") and not np.isscalar(value):
        return type(value), id(value)  # its own text is rounded and cut short
    return value


class ObjectMotion(Settings):
    """Steady rigid motion about the object's centre."""

    velocity: Vector = (0, 0, 0)
    """Of its centre, in m/s."""
    angular_velocity: Vector = (0, 0, 0)
    """In rad/s, right-handed about this vector."""
    relative_to: Literal["world", "viewer"] = "world"
    """With `"viewer"`, both are in the viewer's axes, and the viewer carries the object along."""


class Generator(Settings):
    """Parameters that, with an rng, give shapes. Subclasses give `kind` its one value."""

    kind: str
    """Which kind of object this is."""
    name: str = ""
    """What other settings call it. The default is its kind, and a second of one kind gets a number,
    as in `clutter_2`.
    """
    motion: ObjectMotion | None = None
    """How it moves. Without this it stands still."""

    depends_on_view: ClassVar[bool] = False  # whether what it draws changes with the cameras
    needs_pilot: ClassVar[bool] = False  # only drawing it shows where it is
    is_target: ClassVar[bool] = False  # targets are left out of the other measures' views
    not_drawing: ClassVar[set[str]] = {"motion"}  # settings that leave `build`'s geometry alone

    @model_validator(mode="before")
    @classmethod
    def _name_after_kind(cls, values: Any) -> Any:
        if isinstance(values, dict) and not values.get("name"):
            return values | {"name": cls.model_fields["kind"].default}
        return values

    @field_validator("motion", mode="before")
    @classmethod
    def _accept_a_motion(cls, motion: Any) -> Any:
        return asdict(motion) if isinstance(motion, Motion) else motion

    @cached_property
    def drawing(self) -> str:
        """Text that is equal for generators that draw the same shapes, however those then move."""
        return repr(_comparable(self.model_dump(exclude=self.not_drawing)))

    @property
    def coloring(self) -> object:
        """What else is equal for generators whose shapes also have the same colours."""
        return None

    @property
    def fixed_shapes(self) -> Scene | None:
        """What `build` gives, if that is the same for all cameras and random numbers."""
        return None

    def build(self, cameras: Sequence[Camera], rng: np.random.Generator) -> Scene:
        """Draw the shapes, complete for all that `cameras` can see."""
        raise NotImplementedError

    def anchor(self) -> Floats:
        """The point that the object turns about, and that a viewer who fixates it looks at."""
        raise NotImplementedError

    def primitives(self, cameras: Sequence[Camera]) -> float:
        """About how many primitives it stores, without drawing them."""
        return 1

    def depth_range(self) -> tuple[float, float] | None:
        """The z that it spans in the world, if bounded."""
        return None

    def bounds(self) -> tuple[Range, Range, Range] | None:
        """The x, y and z that it spans, which default bins cover. The sides may be endless."""
        depth = self.depth_range()
        return (UNBOUNDED, UNBOUNDED, depth) if depth else None

    def bounds_for(self, camera: Camera, has_trajectory: bool) -> tuple[Range, Range, Range] | None:
        """The same, cut where the camera's sight ends if they are endless or hold a long path."""
        return self.bounds()

    def object_radius(self) -> float | None:
        """The equivalent radius of its objects, if it has many: the unit of gap sizes."""
        return None

    def layers(self, cameras: Sequence[Camera]) -> tuple[Layer, ...]:
        """Its clutter, in theory's neutral terms. Raises `NoTheory` if it has other shapes."""
        raise self._no_theory()

    def clouds(self) -> tuple[Cloud, ...]:
        """The same for the theory of sight lines, which also covers boxes and meshes."""
        raise self._no_theory()

    def _no_theory(self) -> NoTheory:
        kind = "" if self.name == self.kind else f", which is a {self.kind}"
        return NoTheory(f"no theory covers {self.name!r}{kind}")

    def planes(self) -> tuple[Plane, ...]:
        """Its unbounded planes, which theory can allow for."""
        return ()

    def files(self) -> tuple[Path, ...]:
        """Every file that it reads. Their contents are part of a study's identity."""
        return ()
