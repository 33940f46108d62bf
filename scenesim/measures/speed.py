"""Histograms of speed at the first frame: in the image, and as an angle at the eye."""

from functools import cache, cached_property
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from scenesim import counting
from scenesim.counting.classes import ByClass
from scenesim.counting.images import Part
from scenesim.errors import NoTheory
from scenesim.geometry.arrays import Floats
from scenesim.geometry.volume import Range
from scenesim.measures.base import ImageMeasure, bin_axes, bin_cells, stored_range, tidy
from scenesim.measures.estimate import Axis, Counts, Estimate, Plot, Variable, select
from scenesim.measures.shares import PLACES, count_outside, outside_table, remainder_table
from scenesim.measures.sight_theory import SightTheory, closed_or
from scenesim.settings import Count, Interval, SettingError
from scenesim.theory.image.pixels import ROUNDING
from scenesim.theory.image.speed import Speeds
from scenesim.theory.medium import Prediction
from scenesim.trials.extents import Points, Quantity
from scenesim.trials.regions import Region
from scenesim.trials.setup import Data, Setup
from scenesim.trials.trial import Trial

STILL = 1e-6  # the noise of velocities, in pixels or degrees per second


class Speed(ImageMeasure):
    """How fast the seen points move at the first frame, for a pinhole eye.

    `speed` has the share of pixels in each bin of speed in the image. `angular_speed` has the same
    for the rate at which the line of sight to the point turns.
    """

    kind: Literal["speed"] = "speed"
    bins: Annotated[Count, Field(le=500)] = 20
    """The number of equal bins in each histogram, up to 500."""
    range: Interval | None = None
    """The ends of the bins, in pixels per second. By default they run from 0 to just past the
    fastest point.
    """
    range_deg_per_s: Interval | None = None
    """The ends of the angular bins. By default they match `range` at the image's centre, or cover
    all that is seen if no `range` is given.
    """

    version: ClassVar[int] = 2  # the first had no angles, and did not count outside the bins
    stored: ClassVar = {
        "counts": Variable(("speed",), "pixels", "pixels in each bin of speed"),
        "outside": Variable(("place",), "pixels", "pixels in no bin"),
        "angular_counts": Variable(("deg_per_s",), "pixels", "pixels in each bin of angular speed"),
        "angular_outside": Variable(("place",), "pixels", "pixels in no bin of that"),
        "pixels": Variable((), "pixels", "all pixels, those that see nothing too"),
    }

    def needs(self) -> Data:
        return Data.GEOMETRY | Data.PINHOLE

    def restore(self, axes: Counts) -> Self:
        angles = stored_range(axes, "deg_per_s") if "deg_per_s_lo" in axes else None
        return self.replace(range=stored_range(axes, "speed"), range_deg_per_s=angles)

    def resolve(self, setup: Setup) -> Self:
        for key in "range", "range_deg_per_s":
            if (given := getattr(self, key)) and given[0] < 0:
                raise SettingError(f"must not be negative, got {list(given)}", key)
        if self.range:
            at_centre = tidy(np.degrees(self.range) / min(setup.camera.focal_xy)).tolist()
            return self.replace(range_deg_per_s=self.range_deg_per_s or at_centre)
        return self.replace(
            range=_up_to_fastest(setup, IN_PIXELS),
            range_deg_per_s=self.range_deg_per_s or _up_to_fastest(setup, IN_DEGREES),
        )

    @cached_property
    def edges(self) -> Floats:
        assert self.range is not None
        return tidy(np.linspace(*self.range, self.bins + 1))

    @cached_property
    def angular_edges(self) -> Floats:
        assert self.range_deg_per_s is not None
        return tidy(np.linspace(*self.range_deg_per_s, self.bins + 1))

    def count_boxes(self, trial: Trial, boxes: list[Part]) -> list[Counts]:
        pixels, radians = counting.speed_images(trial.flow, trial.camera)
        in_image = counting.binned(pixels, self.edges)
        at_eye = counting.binned(radians, np.radians(self.angular_edges))

        def count(box: Part) -> Counts:
            total = pixels[box].size
            by_speed, by_angle = ByClass.of(in_image.counts(box)), ByClass.of(at_eye.counts(box))
            return {
                "counts": by_speed.in_bins,
                "outside": count_outside(by_speed, total),
                "angular_counts": by_angle.in_bins,
                "angular_outside": count_outside(by_angle, total),
                "pixels": np.array(total),
            }

        return list(map(count, boxes))

    def cell_axes(self, setup: Setup) -> dict[str, Axis]:
        return (
            bin_axes("speed", self.edges, "pixels/s")
            | bin_axes("deg_per_s", self.angular_edges, "deg/s")
            | {"place": Axis("place", PLACES)}
        )

    def region_estimates(self, setup: Setup, region: Region | None) -> list[Estimate]:
        @cache
        def speeds() -> Speeds:
            layers, frame = setup.layers, setup.frames[0]
            names = [each.name for each in setup.objects if not each.is_target]
            motion, *others = map(frame.motion_past, names)
            if any(np.abs(other.twist() - motion.twist()).max() > 1e-7 for other in others):
                raise NoTheory("the objects do not all move as one")
            return Speeds(layers, setup.window(region), motion.velocity, motion.angular_velocity)

        def in_pixels() -> Prediction:
            if not setup.camera.has_square_pixels:
                raise NoTheory("the theory of speed in pixels is for square ones")
            return speeds().histogram(self.edges / setup.camera.fx)

        def general(quantity: Quantity, edges: Floats) -> Prediction:
            slack = ROUNDING * edges[-1] * (edges > 0)  # no speed is below 0
            return select(SightTheory(setup, region).histogram(quantity, edges, slack), np.s_[1:-2])

        in_image = Estimate(
            "speed",
            "Speed in the image",
            bin_cells("speed", self.edges),
            lambda counts: (counts["counts"], counts["pixels"][:, None]),
            Plot(x="speed", x_label="speed (pixels/s)", y_label="share of pixels"),
            theory=lambda: closed_or(in_pixels, lambda: general(IN_PIXELS, self.edges)),
        )
        if self.range_deg_per_s is None:  # counts of the first version
            return [in_image, remainder_table("speed", "speed", "counts", "pixels")]
        return [
            in_image,
            outside_table("speed", "speed", "outside", "pixels"),
            Estimate(
                "angular_speed",
                "Angular speed: how fast the line of sight to a point turns",
                bin_cells("deg_per_s", self.angular_edges),
                lambda counts: (counts["angular_counts"], counts["pixels"][:, None]),
                Plot(x="deg_per_s", x_label="speed (deg/s)", y_label="share of pixels"),
                theory=lambda: closed_or(
                    lambda: speeds().histogram(np.radians(self.angular_edges), angular=True),
                    lambda: general(IN_DEGREES, self.angular_edges),
                ),
            ),
            outside_table("angular_speed", "angular speed", "angular_outside", "pixels"),
        ]


def _up_to_fastest(setup: Setup, quantity: Quantity) -> Range:
    _, fastest = setup.span(quantity).unrounded or (0, 0)
    if fastest < STILL:
        raise SettingError("is required, in pixels per second; or set viewer.motion", "range")
    return 0, float(f"{1.05 * fastest:.2g}")


def _in_pixels(points: Points) -> Floats:
    places, velocities = points.places, points.velocities
    flow = (velocities - places * velocities[:, 2:] / places[:, 2:]) / places[:, 2:]
    return np.asarray(np.hypot(*(flow[:, :2] * points.camera.focal_xy).T))


def _in_degrees(points: Points) -> Floats:
    sweep = np.linalg.norm(np.cross(points.places, points.velocities), axis=1)
    return np.asarray(np.degrees(sweep / np.vecdot(points.places, points.places)))


IN_PIXELS = Quantity(_in_pixels, needs_motion=True)
IN_DEGREES = Quantity(_in_degrees, needs_motion=True)
