"""Horizontal and vertical disparity: the differences of a point's angles in the two eyes."""

from functools import cache, cached_property, partial
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator

from scenesim import counting
from scenesim.counting.images import Part
from scenesim.geometry import Camera, pose
from scenesim.geometry.arrays import Floats
from scenesim.measures import disparity
from scenesim.measures.base import Bins, ImageMeasure, bin_axes, stored_range, tidy
from scenesim.measures.disparity import ARCMIN, BY_BIN, MOST_ARCMIN, within_reach
from scenesim.measures.estimate import Axis, Counts, Estimate, Variable
from scenesim.measures.shares import PLACES, outside_table, unknown_table
from scenesim.measures.sight_theory import SightTheory
from scenesim.settings import Interval, SettingError
from scenesim.theory.image.pixels import ROUNDING
from scenesim.theory.medium import Prediction
from scenesim.trials.extents import Points, Quantity, round_out
from scenesim.trials.regions import Region
from scenesim.trials.setup import Data, Frame, Setup
from scenesim.trials.trial import Trial

Coordinates = Literal["helmholtz", "fick", "harms"]
# Whether the azimuth, and the elevation, is a latitude.
LATITUDES = {"helmholtz": (True, False), "fick": (False, True), "harms": (False, False)}
DIRECTIONS, ANGLES = ("horizontal", "vertical"), ("azimuth", "elevation")
LEAST_ARCMIN = 0.1  # of a default range's half width, since all disparities may be the same
# Parallel eyes have no vertical disparity, but for this many arcmin. If that is an edge, all their
# points go to the bin above it.
NOISE = 1e-8
Arcmin = Annotated[Interval, AfterValidator(within_reach)]


class RetinalDisparity(ImageMeasure):
    """Horizontal and vertical disparity in true angles: a point's angle in the left eye less that
    in the right.

    Azimuths are positive to the right and elevations upward, so a point within the Vieth-Müller
    circle has a positive horizontal disparity. An eye's z axis is its line of sight, and its x axis
    lies in the plane of regard. So there is no cyclovergence, and corresponding points have equal
    angles.

    `horizontal_disparity` and `vertical_disparity` have the share of pixels in each bin: of the
    points that the right eye sees, and of those that nothing hides from the left. Each pixel's
    value is exact. The pixels of a wide image differ in solid angle, though, so use rings as
    `regions` to weigh directions evenly. Any lens but an orthographic one will do, and so will your
    own maps.
    """

    kind: Literal["retinal_disparity"] = "retinal_disparity"
    coordinates: Coordinates = "helmholtz"
    """How directions are measured, which matters off the axis (Read, Phillipson & Glennerster 2009,
    Journal of Vision 9(13):11).

    With y down and r the distance, a longitude is atan(x / z) or atan(-y / z), and a latitude is
    asin(x / r) or asin(-y / r). Helmholtz's azimuth is a latitude, and so is Fick's elevation. The
    other angles are longitudes. If elevation is a longitude, vertical disparity does not depend on
    distance, and parallel eyes have none.
    """
    bins: Bins = 21
    """The number of equal bins in each histogram, up to 4,000."""
    horizontal_arcmin: Arcmin | None = None
    """The ends of the horizontal bins, within 3,600 arcmin of 0. By default they cover all that is
    seen.
    """
    vertical_arcmin: Arcmin | None = None
    """The same for the vertical bins, which by default are centred on 0."""

    samples_rays: ClassVar[bool] = True
    stored: ClassVar = {
        **{
            f"{direction}_{name}": Variable((direction,), "pixels", text)
            for direction in DIRECTIONS
            for name, text in BY_BIN.items()
        },
        "horizontal_outside": Variable(("place",), "pixels", "pixels of known depth in no bin"),
        "vertical_outside": Variable(("place",), "pixels", "pixels of known depth in no bin"),
        "known": Variable((), "pixels", "pixels whose depth is known, escapes included"),
        "unknown": Variable((), "pixels", "pixels whose depth is unknown"),
    }

    def needs(self) -> Data:
        return Data.SECOND_EYE | Data.CENTRE

    def resolve(self, setup: Setup) -> Self:
        return self.replace(
            horizontal_arcmin=self.horizontal_arcmin or self._default_range(setup, 0),
            vertical_arcmin=self.vertical_arcmin or self._default_range(setup, 1),
        )

    def _default_range(self, setup: Setup, axis: int) -> tuple[float, float]:
        span = setup.span(_quantity(self.coordinates, axis)).unrounded
        if span is None:
            problem = "is required, as [least, most]: nothing in view implies one"
            raise SettingError(problem, f"{DIRECTIONS[axis]}_arcmin")
        low, high = np.clip(span, LEAST_ARCMIN - MOST_ARCMIN, MOST_ARCMIN - LEAST_ARCMIN).tolist()
        middle = 0 if DIRECTIONS[axis] == "vertical" else (low + high) / 2
        half = max(high - middle, middle - low, LEAST_ARCMIN)
        low, high = round_out((middle - half, middle + half))
        return max(low, -MOST_ARCMIN), min(high, MOST_ARCMIN)

    def restore(self, axes: Counts) -> Self:
        return self.replace(**{f"{name}_arcmin": stored_range(axes, name) for name in DIRECTIONS})

    @cached_property
    def edges(self) -> dict[str, Floats]:
        assert self.horizontal_arcmin is not None
        assert self.vertical_arcmin is not None
        spans = zip(DIRECTIONS, (self.horizontal_arcmin, self.vertical_arcmin), strict=True)
        return {name: tidy(np.linspace(*span, self.bins + 1).round(10)) for name, span in spans}

    def count_boxes(self, trial: Trial, boxes: list[Part]) -> list[Counts]:
        eyes = _retinas(trial.setup.frames[0])
        tangents = counting.retinal_disparity_images(
            trial.depth, trial.camera, eyes, trial.side == "left", LATITUDES[self.coordinates]
        )
        by_prefix = {
            f"{name}_": counting.binned(image, np.tan((edges - NOISE) / ARCMIN))
            for image, (name, edges) in zip(tangents, self.edges.items(), strict=True)
        }
        return [disparity.count_classes(trial, by_prefix, box) for box in boxes]

    def cell_axes(self, setup: Setup) -> dict[str, Axis]:
        axes = {"place": Axis("place", PLACES)}
        for name, edges in self.edges.items():
            axes |= bin_axes(name, edges, "arcmin")
        return axes

    def region_estimates(self, setup: Setup, region: Region | None) -> list[Estimate]:
        sight, estimates = SightTheory(setup, region), []

        @cache
        def theory(axis: int) -> Prediction:
            edges = self.edges[DIRECTIONS[axis]]
            slack = ROUNDING * (np.abs(edges) + ARCMIN)
            return disparity.by_sight_lines(sight, _quantity(self.coordinates, axis), edges, slack)

        for axis, (name, edges) in enumerate(self.edges.items()):
            note = (
                f"The point's {self.coordinates.capitalize()} {ANGLES[axis]} in the left eye, less "
                "that in the right."
            )
            shares, _ = disparity.tables(
                f"{name}_", "arcmin", "arcmin", edges, partial(theory, axis), note
            )
            outside = outside_table(shares.name, f"{name} disparity", f"{name}_outside", "known")
            estimates += [shares, outside]
        if Data.EVERY_PIXEL not in setup.provides:
            estimates.append(unknown_table("retinal_disparity_unknown"))
        return estimates


def _retinas(frame: Frame) -> tuple[Floats, Floats]:
    """The poses in the world of the left eye and the right, turned along their lines of sight."""
    left, right = (_turned(eye, frame.line_of_sight(side)) for side, eye in frame.cameras.items())
    return left, right


def _turned(eye: Camera, sight: tuple[float, float, float]) -> Floats:
    down = np.cross(sight, (1, 0, 0)) / np.hypot(sight[1], sight[2])
    axes = np.column_stack([np.cross(down, sight), down, sight])
    return pose.rigid(eye.rotation @ axes, eye.position)


@cache
def _quantity(coordinates: Coordinates, axis: int) -> Quantity:
    def angles(retina: Floats, points: Floats) -> Floats:
        places = pose.apply(pose.invert(retina), points) * (1, -1, 1)
        if LATITUDES[coordinates][axis]:
            return np.asarray(np.arcsin(places[:, axis] / np.linalg.norm(places, axis=1)))
        return np.asarray(np.arctan2(places[:, axis], places[:, 2]))

    def in_arcmin(points: Points) -> Floats:
        if points.other is None:
            return np.zeros(0)
        camera, other = points.camera, points.other
        is_right = disparity.side_of(camera, other) > 0
        frame = Frame(camera, other, side="right" if is_right else "left", gazes=points.gazes)
        places = pose.apply(camera.world_from_camera, points.places)
        left, right = (angles(retina, places) for retina in _retinas(frame))
        return np.asarray(ARCMIN * ((left - right + np.pi) % (2 * np.pi) - np.pi) + NOISE)

    return Quantity(in_arcmin)
