"""Random dots: those that an observer is given, carried by their surfaces from frame to frame.

They are uniform in the first image, and all of one size, so that it says nothing of the plane.
Surface that enters the aperture later gets dots as it does so, as dense in the image as the first,
and dots that leave come back if their surface does.

Dots are white, or black on a light background. A red cross marks the fixation point, or else the
aperture's middle. Of two eyes, the aperture lies straight ahead of the right one, and the left eye
has it where it sees the same place on the plane. Occluders hide the dots whose centres are behind
them, and are drawn unlit; mixed-in ones show only by dots of their own. Noise is not drawn.
"""

from typing import NamedTuple

import numpy as np

from scenesim import rendering
from scenesim.errors import InputError
from scenesim.geometry import Camera, Scene, Shape, pose
from scenesim.geometry.arrays import Bools, Bytes, Floats
from scenesim.rendering.pictures.marks import draw_marks, to_levels
from scenesim.trials.setup import Setup, Side
from scenesim.trials.stage import Look, Stage
from scenesim.trials.streams import Stream

DIAMETER = 3  # pixels, unless the look has a texture_size
MARK_COLOR = (1, 0, 0)
# The fixation cross, as a row and a column of overlapping disks. The unit is a dot's diameter.
MARK = np.linspace(-1.5, 1.5, 25)[:, None, None] * np.eye(2)
MARK_WIDTH = 2 / 3
ROUNDING = 1e-6
BATCH = 1 << 18  # pairs of a dot and a view that are tried at once


class DotField(NamedTuple):
    """So many dots on a plane, in a circle about the line of sight."""

    plane: str
    number: int
    radius: float  # in tangent units
    on_occluders: bool  # other objects carry dots too, and are otherwise unseen

    def scatter(self, camera: Camera, rng: np.random.Generator) -> Floats:
        """Return the dots' columns and rows, counted from the aperture's middle."""
        area, turn = rng.random((2, self.number))
        points = self.radius * camera.fx * np.sqrt(area) * np.exp(2j * np.pi * turn)
        return np.column_stack([points.real, points.imag])


class Dots:
    """One trial's dots. The aperture keeps its pixels in every frame."""

    def __init__(self, field: DotField, setup: Setup) -> None:
        self.field = field
        self._frames = [frame.recorded or frame for frame in setup.frames]
        self._first = self._frames[0].camera
        self._radius = field.radius * self._first.fx
        self._points: dict[int, Floats] = {}  # by a shape's place in the scene, in its own frame

    def picture(self, stage: Stage, side: Side, number: int, look: Look) -> Bytes:
        """Draw a frame. The stage's cameras may be cropped, or have fewer pixels."""
        frame, own = self._frames[number], stage.setup.frames[number].cameras[side]
        scene, eye = stage.scene_at(frame), frame.cameras[side]
        camera, scale = own.placed(eye.position, eye.rotation), own.fx / eye.fx
        fixed = self._middle_point(stage)
        middle = self._middles(fixed)[side]
        diameter = self._diameter(look, fixed) * scale
        mark = middle if frame.fixation is None else eye.project(frame.fixation)
        middle, mark = camera.pixels_at(eye.slopes_at([middle, mark]))

        points = self._carried(stage, scene)
        points = points[_within(camera.project(points) - middle, self._radius * scale)]
        if len(scene.shapes) > 1:
            rays = points - eye.position
            points = points[~rendering.blocked(scene, eye.position, rays, 1 - ROUNDING)]

        picture = self._backdrop(scene, camera, middle, self._radius * scale, look)
        ink = float(np.mean(look.background or 0) <= 0.5)
        draw_marks(picture, camera.project(points), diameter, ink, look.gamma)
        cross = mark + diameter * MARK.reshape(-1, 2)
        draw_marks(picture, cross, MARK_WIDTH * diameter, MARK_COLOR, look.gamma)
        return picture

    def _middle_point(self, stage: Stage) -> Floats:
        """Where the first line of sight meets the plane."""
        plane = next(one for one in stage.scene_at(self._frames[0]) if one.name == self.field.plane)
        hit = _hits(plane, self._first, np.array([self._first.principal_point]))
        return pose.apply(plane.pose, hit[0])

    def _middles(self, point: Floats) -> dict[Side, Floats]:
        return {side: eye.project(point) for side, eye in self._frames[0].cameras.items()}

    def _diameter(self, look: Look, point: Floats) -> float:
        if look.texture_size is None:
            return DIAMETER
        depth = pose.apply(self._first.camera_from_world, point)[2]
        diameter = float(look.texture_size * self._first.fx / depth)
        if not 1 <= diameter <= self._radius:
            raise InputError(
                f"texture_size is a dot's diameter in metres, and {look.texture_size:g} makes "
                f"it {diameter:.3g} pixels. It must lie from 1 to {self._radius:.3g}"
            )
        return diameter

    def _backdrop(
        self, scene: Scene, camera: Camera, middle: Floats, radius: float, look: Look
    ) -> Bytes:
        """The background, and in the aperture any occluders that carry no dots, unlit."""
        background = look.background or (0, 0, 0)
        row = np.tile(to_levels(background, look.gamma), (camera.resolution[0], 1))
        picture = np.tile(row, (camera.resolution[1], 1, 1))
        if self.field.on_occluders or len(scene.shapes) == 1:
            return picture
        scene = Scene(
            one.replace(color=background) if one.name == self.field.plane else one for one in scene
        )
        rows, columns = np.ogrid[: camera.shape[0], : camera.shape[1]]
        inside = (columns - middle[0]) ** 2 + (rows - middle[1]) ** 2 <= radius**2
        flat = rendering.image(scene, camera, **dict(look.replace(shading="flat")))
        return np.where(inside[..., None], flat, picture)

    def _carried(self, stage: Stage, scene: Scene) -> Floats:
        """All the dots, in the world, where the scene's shapes have taken them."""
        if not self._points:
            scenes = list(map(stage.scene_at, self._frames))
            middles = self._middles(self._middle_point(stage))
            self._points = {
                place: self._sow(stage, [each.shapes[place] for each in scenes], middles)
                for place, shape in enumerate(scene)
                if self.field.on_occluders or shape.name == self.field.plane
            }
        return np.concatenate(
            [pose.apply(scene.shapes[place].pose, own) for place, own in self._points.items()]
        )

    def _sow(self, stage: Stage, shapes: list[Shape], middles: dict[Side, Floats]) -> Floats:
        """Return the dots of a shape, given in each frame. The observer's own come first."""
        views = [
            (shape, frame.cameras[side], middles[side])
            for shape, frame in zip(shapes, self._frames, strict=True)
            for side in reversed(frame.cameras)
        ]
        # Each of these takes the shape's points to the unit disk, if they are in that aperture.
        windows = np.array(
            [
                [[1, 0, -column], [0, 1, -row], [0, 0, self._radius]]
                @ eye.pixels_from_world
                @ one.pose
                for one, eye, (column, row) in views
            ]
        )
        observers, later, points = stage.rng(Stream.MEASURES), stage.rng(Stream.TEXTURES), []
        for at, (shape, eye, middle) in enumerate(views):
            pixels = middle + self.field.scatter(self._first, later if at else observers)
            points.append(_outside_all(_hits(shape, eye, pixels), windows[:at]))
        return np.concatenate(points)


def _hits(shape: Shape, eye: Camera, pixels: Floats) -> Floats:
    """Return where the pixels' rays meet a shape, in its own frame. Misses are left out."""
    rays = eye.rays_at(pixels)[1] @ eye.rotation.T
    depths = rendering.trace(Scene(shape), eye.position, rays).distance
    is_hit = np.isfinite(depths)
    return pose.apply(pose.invert(shape.pose), eye.position + depths[is_hit, None] * rays[is_hit])


def _within(offsets: Floats, radius: float) -> Bools:
    return np.asarray(np.hypot(*offsets.T) <= radius * (1 + ROUNDING))


def _outside_all(points: Floats, windows: Floats) -> Floats:
    """The latest windows are tried first, since they leave few points for the rest."""
    step = 2
    while len(windows) and len(points):
        windows, latest = windows[:-step], windows[-step:]
        x, y, z = np.moveaxis(latest[..., :3] @ points.T + latest[..., 3:], 1, 0)
        points = points[(np.hypot(x, y) > z).all(axis=0)]
        step = 1 + BATCH // (1 + len(points))
    return points
