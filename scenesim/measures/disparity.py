"""Histograms of horizontal disparity, left minus right: in pixels, and as an angle."""

import math
from collections.abc import Callable
from functools import cache, cached_property
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator

from scenesim import counting
from scenesim.counting.images import Part
from scenesim.geometry import Camera, pose
from scenesim.geometry.arrays import Floats
from scenesim.measures.base import Bins, ImageMeasure, bin_axes, bin_cells, stored_range, tidy
from scenesim.measures.estimate import (
    Axis,
    Counts,
    Estimate,
    Plot,
    Variable,
    inner_bins,
    product,
    select,
    stack,
)
from scenesim.measures.shares import (
    PLACES,
    count_outside,
    outside_table,
    remainder_table,
    unknown_table,
)
from scenesim.measures.sight_theory import SightTheory, closed_or
from scenesim.measures.ties import allow_ties
from scenesim.settings import Interval, SettingError
from scenesim.theory import image
from scenesim.theory.image.pixels import ROUNDING
from scenesim.theory.medium import Prediction
from scenesim.trials.extents import Points, Quantity, round_out
from scenesim.trials.regions import Region
from scenesim.trials.setup import Data, Setup
from scenesim.trials.trial import Trial

ARCMIN = 60 * 180 / math.pi  # in a radian
MOST_ARCMIN = 3600
ANGULAR = "angular_"  # starts the names of counts and tables by angle
ANGULAR_NOTE = "The point's Fick azimuth in the left eye, less that in the right."
BY_BIN = {
    "counts": "pixels in each bin of disparity",
    "hidden": "those hidden from the other eye",
    "decided": "those of which that is known",
}


def within_reach(span: tuple[float, float]) -> tuple[float, float]:
    if max(map(abs, span)) > MOST_ARCMIN:
        raise ValueError(f"must lie within {MOST_ARCMIN} arcmin of 0, got {list(span)}")
    return span


class Disparity(ImageMeasure):
    """Horizontal disparity, left minus right, between two pinhole eyes.

    - `disparity` has the share of pixels in each bin of disparity in pixels: of the points that
      this eye sees, and of those that both see.
    - `half_occlusion` has the share of each bin's points that are hidden from the other eye.
    - `angular_disparity` and `angular_half_occlusion` are the same by arcmin of Fick's azimuth. For
      other coordinates, use `retinal_disparity`.
    """

    kind: Literal["disparity"] = "disparity"
    bins: Bins = 20
    """The number of equal bins in each histogram, up to 4,000."""
    range: Interval | None = None
    """The ends of the bins, in pixels. By default they cover all that is seen."""
    range_arcmin: Annotated[Interval, AfterValidator(within_reach)] | None = None
    """The ends of the angular bins, within 3,600 arcmin of 0. By default they match `range` at the
    image's centre, or cover all that is seen if no `range` is given.
    """

    version: ClassVar[int] = 2  # the first had no angles, and did not count outside the bins
    stored: ClassVar = {
        **{name: Variable(("disparity",), "pixels", text) for name, text in BY_BIN.items()},
        **{ANGULAR + name: Variable(("arcmin",), "pixels", text) for name, text in BY_BIN.items()},
        "outside": Variable(("place",), "pixels", "pixels of known depth in no bin"),
        "angular_outside": Variable(("place",), "pixels", "those in no bin of the angle"),
        "known": Variable((), "pixels", "pixels whose depth is known, escapes included"),
        "unknown": Variable((), "pixels", "pixels whose depth is unknown"),
    }

    def needs(self) -> Data:
        return Data.SECOND_EYE | Data.PINHOLE

    def restore(self, axes: Counts) -> Self:
        angles = stored_range(axes, "arcmin") if "arcmin_lo" in axes else None
        return self.replace(range=stored_range(axes, "disparity"), range_arcmin=angles)

    def resolve(self, setup: Setup) -> Self:
        pixels = self.range or setup.span(IN_PIXELS).whole
        if pixels is None:
            raise SettingError("is required, in pixels: nothing in view implies one", "range")
        if self.range_arcmin:
            return self.replace(range=pixels)
        if self.range:
            low, high = (ARCMIN * end / setup.camera.fx for end in self.range)
        else:
            low, high = round_out(setup.span(IN_ARCMIN).unrounded or (0, 1))
        low, high = min(max(low, -MOST_ARCMIN), MOST_ARCMIN - 1), min(high, MOST_ARCMIN)
        angles = tidy(np.array([low, max(high, 1 - MOST_ARCMIN)])).tolist()
        return self.replace(range=pixels, range_arcmin=angles)

    @cached_property
    def edges(self) -> Floats:
        assert self.range is not None
        return tidy(np.linspace(*self.range, self.bins + 1))

    @cached_property
    def angular_edges(self) -> Floats:
        assert self.range_arcmin is not None
        return tidy(np.linspace(*self.range_arcmin, self.bins + 1))

    def count_boxes(self, trial: Trial, boxes: list[Part]) -> list[Counts]:
        camera, other = trial.camera, trial.other
        pixels, tangents = counting.disparity_images(
            trial.disparity, camera, other, is_left=trial.side == "left"
        )
        angles = self.angular_edges / ARCMIN + _image_vergence(camera, other)
        by_prefix = {
            "": counting.binned(pixels, self.edges),
            ANGULAR: counting.binned(tangents, np.tan(angles)),
        }
        return [count_classes(trial, by_prefix, box) for box in boxes]

    def cell_axes(self, setup: Setup) -> dict[str, Axis]:
        return (
            bin_axes("disparity", self.edges, "pixels")
            | bin_axes("arcmin", self.angular_edges, "arcmin")
            | {"place": Axis("place", PLACES)}
        )

    def region_estimates(self, setup: Setup, region: Region | None) -> list[Estimate]:
        sight = SightTheory(setup, region)

        @cache
        def in_pixels() -> Prediction:
            slack = ROUNDING * (np.abs(self.edges) + setup.camera.resolution[0])
            return closed_or(
                lambda: _closed_form(setup, region, self.edges),
                lambda: by_sight_lines(sight, IN_PIXELS, self.edges, slack),
            )

        @cache
        def in_arcmin() -> Prediction:
            edges = self.angular_edges
            return by_sight_lines(sight, IN_ARCMIN, edges, ROUNDING * (np.abs(edges) + ARCMIN))

        estimates = tables("", "disparity", "pixels", self.edges, in_pixels)
        if self.range_arcmin is None:  # counts of the first version
            return [*estimates, remainder_table("disparity", "disparity", "counts", "known")]
        estimates += [
            outside_table("disparity", "disparity", "outside", "known"),
            *tables(ANGULAR, "arcmin", "arcmin", self.angular_edges, in_arcmin, ANGULAR_NOTE),
            outside_table("angular_disparity", "angular disparity", "angular_outside", "known"),
        ]
        if Data.EVERY_PIXEL not in setup.provides:
            estimates.append(unknown_table("disparity_unknown"))
        return estimates


def count_classes(trial: Trial, by_prefix: dict[str, "counting.Binned"], box: Part) -> Counts:
    depth, unknown = trial.depth[box], 0
    if Data.EVERY_PIXEL not in trial.setup.provides or not trial.camera.is_pinhole:
        unknown = int(np.count_nonzero(np.isnan(depth)))
    known = depth.size - unknown
    counts = {"known": np.array(known), "unknown": np.array(unknown)}
    for prefix, classes in by_prefix.items():
        every, decided, hidden, _ = classes.for_other_eye(trial.hidden, trial.undecided, None, box)
        counts[prefix + "counts"] = every.in_bins
        counts[prefix + "hidden"] = hidden.in_bins
        counts[prefix + "decided"] = decided.in_bins
        counts[prefix + "outside"] = count_outside(every, known)
    return counts


def tables(
    prefix: str,
    column: str,
    units: str,
    edges: Floats,
    theory: Callable[[], Prediction],
    note: str = "",
) -> list[Estimate]:
    """`theory` gives each bin's share of pixels, and the chance that the other eye sees it too."""
    what = f"{prefix}disparity".replace("_", " ")
    cells, label = bin_cells(column, edges), f"{what} ({units})"

    def shares(counts: Counts) -> tuple[Floats, Floats]:
        every, hidden, decided = (counts[prefix + name] for name in BY_BIN)
        # A map that comes with nothing about occlusion has no share seen by both, not 0.
        is_told = decided.any(axis=1) | ~every.any(axis=1)
        known = np.stack([counts["known"], counts["known"] * is_told], axis=-1)
        return np.stack([every, decided - hidden], axis=-1), known[:, None]

    def expected_shares() -> Prediction:
        seen, too = (select(theory(), np.s_[:, column]) for column in (0, 1))
        return stack([seen, product(seen, too)], axis=-1)

    return [
        Estimate(
            prefix + "disparity",
            what.capitalize(),
            {name: np.asarray(ends)[:, None] for name, ends in cells.items()}
            | {"seen_by": ["this eye", "both"]},
            shares,
            Plot(x=column, x_label=label, y_label="share of pixels", series="seen_by"),
            theory=expected_shares,
            contrasts=np.arange(2 * (len(edges) - 1)).reshape(2, -1).T,
            note=note,
        ),
        Estimate(
            prefix + "half_occlusion",
            f"Half-occlusion: points hidden from the other eye, by {what}",
            cells,
            lambda counts: (counts[prefix + "hidden"], counts[prefix + "decided"]),
            Plot(x=column, x_label=label, y_label="share of seen points"),
            theory=lambda: Prediction(1 - theory().value[:, 1], theory().accuracy[:, 1]),
        ),
    ]


def by_sight_lines(
    sight: SightTheory, quantity: Quantity, edges: Floats, slack: Floats
) -> Prediction:
    seen = select(sight.histogram(quantity, edges, slack), np.s_[1:-2])
    return stack([seen, inner_bins(sight.seen_too(quantity, edges, slack))], axis=-1)


def _closed_form(setup: Setup, region: Region | None, edges: Floats) -> Prediction:
    """Each bin is one of depth."""
    layers, window = setup.layers, setup.window(region)
    at_infinity = float(disparity_ahead(setup, np.array([1e300]))[0])
    gain = abs(setup.baseline) * setup.camera.fx

    def formula(edges: Floats) -> Prediction:
        inverse = (edges[::-1] - at_infinity) / gain
        # Bins that lie wholly beyond infinity stay empty.
        depths = np.append(1 / inverse[inverse > 0], np.inf)[: len(edges)]
        seen = image.depth_histogram(layers, window, depths)
        too = image.binocular(layers, window, setup.baseline, depths)
        empty = np.tile([0, np.nan], (len(edges) - len(depths), 1))
        return Prediction(*(np.vstack([empty, part[-2:0:-1]]) for part in stack([seen, too], -1)))

    return allow_ties(formula, edges, ROUNDING * (np.abs(edges) + abs(at_infinity)))


def disparity_ahead(setup: Setup, depths: Floats) -> Floats:
    """The disparity of points on the eye's optical axis."""
    assert setup.other is not None
    return _disparities(setup.camera, setup.other, depths[:, None] * (0, 0, 1))


def _disparities(camera: Camera, other: Camera, places: Floats) -> Floats:
    points = pose.apply(camera.world_from_camera, places)
    shift = (other.project(points) - camera.project(points))[:, 0]
    return np.asarray(side_of(camera, other) * shift)


def side_of(camera: Camera, other: Camera) -> int:
    """1 if the other eye is the left one, and -1 if not."""
    return 1 if pose.apply(camera.camera_from_world, other.position)[0] < 0 else -1


def _image_vergence(camera: Camera, other: Camera) -> float:
    """Shifted images stand for eyes that converge by this angle, on a point of no disparity."""
    middle = (camera.principal_point[0] + other.principal_point[0]) / 2
    own, others = (math.atan(eye.slopes_at((middle, 0))[0]) for eye in (camera, other))
    return side_of(camera, other) * (others - own)


def _in_pixels(points: Points) -> Floats:
    if points.other is None:
        return np.zeros(0)
    return _disparities(points.camera, points.other, points.places)


def _in_arcmin(points: Points) -> Floats:
    if (other := points.other) is None:
        return np.zeros(0)
    camera = points.camera
    theirs = pose.apply(other.camera_from_world @ camera.world_from_camera, points.places)
    own, others = (np.arctan2(each[:, 0], each[:, 2]) for each in (points.places, theirs))
    angles = side_of(camera, other) * (others - own) - _image_vergence(camera, other)
    return np.asarray(ARCMIN * angles)


IN_PIXELS, IN_ARCMIN = Quantity(_in_pixels), Quantity(_in_arcmin)
