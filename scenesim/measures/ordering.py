"""How often two points on an epipolar line lie in opposite orders in the two eyes."""

from typing import ClassVar, Literal

import numpy as np

from scenesim.counting.images import Part
from scenesim.errors import NoTheory
from scenesim.measures.epipolar import (
    Angles,
    EpipolarMeasure,
    coarse_note,
    lines_of,
    rays_of,
)
from scenesim.measures.estimate import UNKNOWN, Axis, Counts, Estimate, Plot, Variable, stack
from scenesim.theory.medium import Prediction
from scenesim.theory.sight_lines import Draw, integrate, two_points
from scenesim.trials.regions import Region
from scenesim.trials.scanlines import FINER
from scenesim.trials.setup import Setup
from scenesim.trials.trial import Trial

BY_SEPARATION = ("separation",)
X_LABEL = "separation in the right eye (arcmin)"
ROUGH = 0.05  # a relative error of the theory that is worth more nodes


class Ordering(EpipolarMeasure):
    """How often two points on an epipolar line lie in opposite orders in the two eyes.

    They break the ordering constraint in this way if the left one is so much nearer that their
    disparities differ by more than their separation. A pair belongs to the region of its left
    point. Only occlusion counts, not the border of the left eye's image. The measure needs a
    simulated scene and two pinhole eyes, and samples the lines as
    docs/theory.md#along-epipolar-lines says.

    - `ordering` is the share of all pairs that both eyes see in opposite orders.
    - `ordering_binocular` is the same, as a share of the pairs that both eyes see.
    - `ordering_points` is the share of the points that both eyes see that are in any such pair. It
      is too low near the image's sides, since the other point must be in view.
    """

    kind: Literal["ordering"] = "ordering"
    separations_arcmin: Angles = (4, 8, 16, 32, 64, 128)
    """The angles between the two points, in the right eye. A cell is empty if its angle is less
    than one sample.
    """

    stored: ClassVar = {
        "pairs": Variable(BY_SEPARATION, "pairs", "pairs of samples"),
        "binocular_pairs": Variable(BY_SEPARATION, "pairs", "those on surfaces that both eyes see"),
        "reversed_pairs": Variable(
            BY_SEPARATION, "pairs", "those in the other order, seen from left"
        ),
        "binocular": Variable((), "arcmin", "the length of line on surfaces that both eyes see"),
        "out_of_order": Variable((), "arcmin", "that which is in any reversed pair"),
    }

    def count_boxes(self, trial: Trial, boxes: list[Part]) -> list[Counts]:
        from scenesim.counting.order import Order

        lines, seen = lines_of(trial.setup), trial.along_scanlines
        order = Order(seen.depth, seen.hidden, lines.camera.slopes()[0], lines.iod)
        partners = [lines.partners(each) for each in self.separations_arcmin]

        def count(part: Part) -> Counts:
            inside = lines.within(part)
            pairs = np.array([order.count_pairs(inside, each, FINER) for each in partners])
            return {
                "pairs": pairs[:, 0],
                "binocular_pairs": pairs[:, 1],
                "reversed_pairs": pairs[:, 2],
                "binocular": lines.length(inside & order.is_binocular),
                "out_of_order": lines.length(inside & order.has_changed_sides),
            }

        return list(map(count, boxes))

    def cell_axes(self, setup: Setup) -> dict[str, Axis]:
        return {"separation": Axis("separation", self.separations_arcmin, "arcmin")}

    def region_estimates(self, setup: Setup, region: Region | None) -> list[Estimate]:
        separations = np.array(self.separations_arcmin, np.float64)
        note = coarse_note(separations, lines_of(setup))

        def chances(nodes: int) -> Prediction:
            return stack([_reversed(setup, region, each, nodes) for each in separations.tolist()])

        def theory() -> Prediction:
            quick = chances(256)
            if np.isnan(quick.value).all():
                raise NoTheory("the region holds no pairs")
            is_rough = np.nansum(quick.accuracy * (quick.value > 0)) > ROUGH * np.nansum(
                quick.value
            )
            return chances(1024) if is_rough else quick

        return [
            Estimate(
                "ordering",
                "Pairs of points that both eyes see, in opposite orders",
                {"separation_arcmin": separations},
                lambda counts: (counts["reversed_pairs"], counts["pairs"]),
                Plot(x="separation_arcmin", x_label=X_LABEL, y_label="share of all pairs"),
                theory=theory,
                note=note,
            ),
            Estimate(
                "ordering_binocular",
                "Chance of opposite orders, given that both eyes see both points",
                {"separation_arcmin": separations},
                lambda counts: (counts["reversed_pairs"], counts["binocular_pairs"]),
                Plot(x="separation_arcmin", x_label=X_LABEL, y_label="share of binocular pairs"),
            ),
            Estimate(
                "ordering_points",
                "Points that both eyes see, and that are out of order with any other",
                {},
                lambda counts: (counts["out_of_order"], counts["binocular"]),
                Plot(y_label="share of binocular points"),
                note="The other point must lie in the image too.",
            ),
        ]


def _reversed(setup: Setup, region: Region | None, separation: float, nodes: int) -> Prediction:
    """The order is reversed if the left point's disparity passes the right's by their distance."""
    world, lines = setup.world(), lines_of(setup)
    two_points.require_plain(world, ("disk", "square", "sphere"))
    partners = lines.partners(separation)
    mask = lines.within(setup.mask(region))[:, ::FINER] & (partners >= 0)
    if not mask.any():
        return UNKNOWN
    left, right = (eye.position for eye in setup.frames[0].eyes)

    def tally(draw: Draw) -> float:
        rows, places = draw.pick(mask)
        firsts, seconds = FINER * places, partners[rows, places]
        apart = (seconds - firsts) / (lines.camera.fx * lines.iod)
        rays = rays_of(lines, rows, [firsts, seconds])
        return float(two_points.both_seen(draw, right, rays, left, apart).mean())

    return integrate(world, tally, nodes, 32).predict()
