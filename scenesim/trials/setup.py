"""What a measure knows before any scene is drawn: the eyes' path, the objects and the theory."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import Flag, auto
from functools import cached_property
from typing import Literal, NamedTuple, TypedDict

import numpy as np

from scenesim.errors import NoTheory
from scenesim.generators.base import Generator
from scenesim.generators.clutter import Clutter
from scenesim.geometry import Camera, Motion, Plane, pose
from scenesim.geometry.arrays import Bools, Floats
from scenesim.geometry.eyes import unmet_rectification
from scenesim.geometry.motion import STILL
from scenesim.geometry.route import Route
from scenesim.settings import SettingError
from scenesim.theory.medium import Layer, Window
from scenesim.theory.sight_lines import Cloud, World
from scenesim.trials import extents
from scenesim.trials.extents import Quantity, Span
from scenesim.trials.regions import Direction, Region
from scenesim.trials.task import Question

Side = Literal["left", "right"]
OTHER_SIDE: dict[Side, Side] = {"left": "right", "right": "left"}


class Data(Flag):
    """What a source provides beside depth, and what a measure needs."""

    GEOMETRY = auto()  # the shapes themselves, to look at from anywhere
    IDS = auto()
    EVERY_PIXEL = auto()  # no depth is unknown
    SECOND_EYE = auto()
    OCCLUSION = auto()  # which points the second eye cannot see
    # The lens decides these.
    CENTRE = auto()  # each eye's rays start at one point
    PINHOLE = auto()  # without distortion
    SQUARE_PIXELS = auto()


OF_LENS = Data.CENTRE | Data.PINHOLE | Data.SQUARE_PIXELS
SQUARE_PINHOLE = Data.PINHOLE | Data.SQUARE_PIXELS
LACKING = {
    Data.GEOMETRY: "needs a simulated scene: a depth map does not say what lies behind",
    Data.IDS: "needs a simulated scene: a depth map does not tell objects apart",
    Data.SECOND_EYE: "needs two eyes: set viewer.iod, or the baseline of maps, in metres",
}


class Placement(NamedTuple):
    """Where an object is at one instant, and how it is moving."""

    pose: Floats  # world_from_drawn
    twist: Floats  # takes its points in the world to their velocities


@dataclass(frozen=True, eq=False)
class Frame:
    """One instant of a study."""

    camera: Camera  # the eye that one-eyed measures use: the right one of a simulated pair
    other: Camera | None = None
    time: float = 0.0
    motion: Motion = STILL  # of `camera`
    other_motion: Motion = STILL
    placements: dict[str, Placement] = field(default_factory=dict)  # of objects that move
    world: Floats = field(default_factory=lambda: pose.IDENTITY)  # how replay has moved everything
    side: Side = "right"  # of `camera`
    fixation: Floats | None = None  # the point in the world that the eyes look at
    recorded: "Frame | None" = None  # of a replay: the moving viewer's frame, whose pictures it has
    # Of a replay on a screen: takes points in an eye's axes to velocities that they seem to gain.
    drifts: dict[Side, Floats] = field(default_factory=dict)
    gazes: dict[Side, Floats] = field(default_factory=dict)  # of eyes that turn before a screen

    @cached_property
    def cameras(self) -> dict[Side, Camera]:
        """Its one or two eyes, from left to right."""
        if self.other is None:
            return {self.side: self.camera}
        return dict(sorted({self.side: self.camera, OTHER_SIDE[self.side]: self.other}.items()))

    @property
    def eyes(self) -> tuple[Camera, ...]:
        return tuple(self.cameras.values())

    def line_of_sight(self, side: Side | None = None) -> Direction:
        """Return the direction in which an eye looks, in its camera's axes.

        That is the optical axis, unless the two images are shifted against each other. Those stand
        for eyes that converge on the place in the images midway between their optical axes.
        """
        side = side or self.side
        eye, middle = self.cameras[side], np.mean([one.principal_point[0] for one in self.eyes])
        ray = self.gazes.get(side, eye.rays_at((float(middle), eye.principal_point[1]))[1])
        x, y, z = (ray / np.linalg.norm(ray)).tolist()
        return x, y, z

    def shrink(self, pixels: int) -> "Frame":
        """Return the frame with at most so many pixels on a side."""
        width, height = self.camera.resolution
        columns = max(1, width * pixels // max(width, height))
        rows = columns * height // width  # rounded down, so that it sees nothing new
        if columns >= width or not rows:
            return self
        other = self.other and self.other.resized((columns, rows))
        return replace(self, camera=self.camera.resized((columns, rows)), other=other)

    def seen_from(self, name: str, camera: Camera) -> Camera:
        """Return a camera in the frame of the named object as it was drawn."""
        placement = self.placements.get(name)
        return camera if placement is None else camera.moved(pose.invert(placement.pose))

    def motion_past(self, name: str) -> Motion:
        """Return the motion of `camera` relative to the named object, in the camera's axes."""
        if name not in self.placements:
            return self.motion
        camera, twist = self.camera, self.placements[name].twist
        theirs = camera.camera_from_world @ twist @ camera.world_from_camera
        return Motion.from_twist(self.motion.twist() - theirs)

    def velocities(self, name: str, places: Floats) -> Floats:
        """Return how the named object's points (n, 3) seem to move, in the axes of `camera`."""
        own = -pose.apply(self.motion_past(name).twist(), places)
        return own + places @ self.drifts[self.side].T if self.drifts else own


class PaperSlab(TypedDict):
    """The arguments that describe clutter to Langer & Mannan's formulas."""

    attenuation: float
    depth: tuple[float, float]
    radius: float


@dataclass(frozen=True, eq=False)
class Setup:
    """One condition of a study. Users' maps have a frame, but no objects."""

    frames: tuple[Frame, ...]
    provides: Data
    objects: tuple[Generator, ...] = ()
    backend: Literal["native", "pyrender"] = "native"
    random_objects: frozenset[str] = frozenset()  # names whose settings change with the scene
    uncovered: str | None = None  # why no theory applies, whatever the objects are
    # The range of a quantity under each of the study's variants.
    survey: Callable[[Quantity], list[Span]] = lambda quantity: [Span(None, None, None)]
    place: int = 0  # its variant's number
    has_trajectory: bool = False
    question: Question | None = None  # if the study has a task
    classes: Callable[[], list[str]] = list  # the labels in the first scene, over all variants

    @property
    def camera(self) -> Camera:
        return self.frames[0].camera

    @property
    def other(self) -> Camera | None:
        return self.frames[0].other

    def require(self, needs: Data) -> None:
        for lacking in needs & ~self.provides & ~OF_LENS:
            raise SettingError(LACKING[lacking])
        for eye in self.frames[0].eyes:
            lens, (fx, fy) = eye.optics, eye.focal_xy
            if Data.CENTRE in needs and not lens.has_centre:
                raise SettingError(f"needs eyes that are points, and cannot take {lens.noun}")
            if Data.PINHOLE in needs and not eye.is_pinhole:
                problem = f"needs a pinhole without distortion, and cannot take {lens.noun}"
                raise SettingError(problem)
            if Data.SQUARE_PIXELS in needs and not eye.has_square_pixels:
                problem = f"needs square pixels, but the focal lengths are {fx:g} and {fy:g}"
                raise SettingError(problem)

    def cameras_for(self, name: str) -> Route:
        """Return every view of the named object that a measure can ask for, in its own frame."""
        views = tuple(
            tuple(frame.seen_from(name, eye) for eye in frame.eyes) for frame in self.frames
        )
        moving = [frame for frame in self.frames if name in frame.placements]
        # Points of the first view are followed through the path, while the object may move on.
        first = tuple((frame.seen_from(name, self.camera.moved(frame.world)),) for frame in moving)
        return Route((views, first) if first else (views,), self.has_trajectory)

    def object_radius(self) -> float | None:
        """Return the equivalent radius of the first clutter."""
        return next(filter(None, (each.object_radius() for each in self.objects)), None)

    def span(self, quantity: Quantity) -> Span:
        """Return the range of a quantity over all that the first view can show."""
        return self.survey(quantity)[self.place]

    def default_depths(self) -> tuple[float, float] | None:
        """Return the depths of all that is seen but the planes or, failing that, of the planes."""
        span = self.span(extents.DEPTH)
        return span.clutter or span.whole

    def depth_range(self) -> tuple[float, float] | None:
        """Return the depths in view of the objects whose settings bound them. Nothing is drawn."""
        frame, depths = self.frames[0], np.zeros(0)
        for each in self.objects:
            if box := each.bounds_for(frame.seen_from(each.name, self.camera), self.has_trajectory):
                places = extents.through_box(frame.seen_from(each.name, self.camera), box)
                depths = np.append(depths, self.camera.optics.depth(places))
        return (float(depths.min()), float(depths.max())) if len(depths) else None

    def backdrop_range(self) -> tuple[float, float] | None:
        """Return the least and the greatest depth of the planes in view; the latter may be inf."""
        x, y = (
            slopes[np.linspace(0, len(slopes) - 1, 33).astype(int)]
            for slopes in self.camera.slopes()
        )
        nearness = [a * x + b * y[:, None] + c for a, b, c in map(self._form, self._planes)]
        inverse = np.max([*nearness, np.zeros((33, 33))], axis=0)
        if not inverse.any():
            return None
        return float(1 / inverse.max()), float(1 / inverse.min()) if inverse.min() else math.inf

    @cached_property
    def _planes(self) -> list[Plane]:
        return [plane for each in self.objects for plane in each.planes()]

    @property
    def plane_forms(self) -> tuple[tuple[float, float, float], ...]:
        """Each plane's (a, b, c), such that the eye sees it at 1/z = a x/z + b y/z + c."""
        return tuple(map(self._form, self._planes))

    def _form(self, plane: Plane) -> tuple[float, float, float]:
        return extents.plane_form(plane, self.camera)

    def _require_fixed(self) -> None:
        if self.uncovered:
            raise NoTheory(self.uncovered)
        for each in self.objects:
            if each.name in self.random_objects and not each.is_target:
                raise NoTheory(f"the settings of {each.name!r} are drawn anew for each scene")
            if isinstance(each, Clutter) and (each.count is not None or each.clear):
                key = "clearance" if each.clear else "fixed count"
                raise NoTheory(f"{each.name!r} has a {key}, and the theory is for Poisson clutter")

    @cached_property
    def clouds(self) -> dict[str, Cloud]:
        """The clutter by name, as it is drawn. Raises `NoTheory` if that is not all."""
        self._require_fixed()
        clouds = {each.name: cloud for each in self.objects for cloud in each.clouds()}
        if not clouds:
            raise NoTheory("the scene holds no clutter")
        return clouds

    def world(self, frames: Sequence[Frame] = ()) -> World:
        """Return all but the targets, for the theory of sight lines, in the first frame.

        Or give `frames`, one for each segment of the bundles that will be asked about.
        """

        def drawn_from_world(name: str) -> Floats:
            poses = [
                pose.invert(frame.placements[name].pose if name in frame.placements else np.eye(4))
                for frame in frames or self.frames[:1]
            ]
            return np.array(poses) if frames else poses[0]

        return World(
            tuple(replace(one, pose=drawn_from_world(name)) for name, one in self.clouds.items()),
            tuple(
                np.append(one.normal, -one.normal @ one.point) @ drawn_from_world(one.name)
                for one in self._planes
            ),
        )

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        """The clutter, from the eye at the first frame. Raises `NoTheory` if that is not all."""
        self._require_fixed()
        layers = [one for each in self.objects for one in each.layers(self.cameras_for(each.name))]
        if not layers:
            raise NoTheory("the scene holds no clutter")
        if np.abs(self.camera.rotation - np.eye(3)).max() > 1e-9:
            raise NoTheory("the theory is for an eye that looks straight into the slab, along z")
        if self.other and (need := unmet_rectification(*self.frames[0].eyes)):
            raise NoTheory(f"the theory is for a rectified pair, which has {need}")
        for plane in self._planes:
            eyes = [frame.seen_from(plane.name, eye) for frame in self.frames for eye in frame.eyes]
            if len({bool(plane.normal @ (eye.position - plane.point) > 0) for eye in eyes}) > 1:
                raise NoTheory(f"the plane {plane.name!r} passes between the viewpoints")
        z = float(self.camera.position[2])
        return tuple(replace(one, depth=(one.depth[0] - z, one.depth[1] - z)) for one in layers)

    def mask(self, region: Region | None = None) -> Bools:
        """Return the pixels of the first view that lie in a region and have a ray."""
        has_ray, sight = self.camera.has_ray(), self.frames[0].line_of_sight()
        return has_ray & region.mask(self.camera, sight) if region else has_ray

    def window(self, region: Region | None = None, step: tuple[int, int] = (0, 0)) -> Window:
        """Return the pixels of a region that have a neighbour `step` further on, and the planes."""
        self._require_pinhole_theory()
        if region and region.eccentricity_deg:
            raise NoTheory("the closed forms are for boxes of the image, not rings")
        (x, y), (width, height) = self.camera.slopes(), self.camera.resolution
        columns, rows = (
            region.pixels(self.camera) if region else (np.arange(width), np.arange(height))
        )
        columns, rows = columns[columns < width - step[0]], rows[rows < height - step[1]]
        if not (len(columns) and len(rows)):
            raise NoTheory("the region holds no pixels")
        fx, fy = self.camera.focal_xy
        return Window(
            x=x[columns], y=y[rows], pitch=1 / (fy if step[1] else fx), planes=self.plane_forms
        )

    def _require_pinhole_theory(self) -> None:
        if not self.camera.is_pinhole:
            raise NoTheory(f"the theory is for a plain pinhole, not {self.camera.optics.noun}")

    @property
    def baseline(self) -> float:
        """How far to the right of `camera` the other eye is; negative for a left eye."""
        assert self.other is not None
        return float(pose.apply(self.camera.camera_from_world, self.other.position)[0])

    def viewpoints(self, frames: int | None = None) -> Floats:
        """Return where the eyes are in the first `frames`, from the first view of a still scene."""
        first = self.camera.camera_from_world
        for frame in self.frames[:frames]:
            for name, placement in frame.placements.items():
                if not np.allclose(placement.pose, frame.world, rtol=0, atol=1e-12):
                    raise NoTheory(f"{name!r} moves, and the theory is for a still scene")
        return np.array(
            [
                pose.apply(first @ pose.invert(frame.world), eye.position)
                for frame in self.frames[:frames]
                for eye in frame.eyes
            ]
        )

    def paper_slab(self) -> PaperSlab:
        """Return the clutter as the paper models it: one uniform slab of equal objects."""
        self._require_pinhole_theory()
        layer, *more = self.layers
        uniform = len(layer.sizes) == 1 and len(set(layer.profile)) == 1
        radius = self.object_radius()
        if more or not uniform or not radius or not layer.density or layer.depth[0] < 0:
            raise NoTheory("the paper's models are for one uniform slab of equal objects")
        return {
            "attenuation": layer.density * math.pi * radius**2,
            "depth": layer.depth,
            "radius": radius,
        }
