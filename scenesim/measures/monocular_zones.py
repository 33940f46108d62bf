"""Monocular zones: the stretches of an epipolar line whose surfaces only the right eye sees."""

from dataclasses import replace
from functools import cache
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from scenesim.counting import epipolar
from scenesim.counting.images import Part
from scenesim.errors import NoTheory
from scenesim.geometry.arrays import Bools, Floats
from scenesim.measures.epipolar import (
    Angles,
    EpipolarMeasure,
    coarse_note,
    lines_of,
    rays_of,
)
from scenesim.measures.estimate import Axis, Counts, Estimate, Plot, Variable
from scenesim.theory.medium import Prediction
from scenesim.theory.sight_lines import Draw, Integral, integrate, two_points
from scenesim.trials.regions import Region
from scenesim.trials.scanlines import Scanlines
from scenesim.trials.setup import Setup
from scenesim.trials.trial import Trial

QUANTITIES = ["monocular share", "zones per arcmin"]
MONOCULAR, ZONES, LENGTH = range(3)  # of the theory's tally


class MonocularZones(EpipolarMeasure):
    """Monocular zones: unbroken stretches of an epipolar line whose surfaces are hidden from the
    left eye.

    A zone may span several objects, and the sky is in none. It belongs to the region of its right
    end. The measure needs a simulated scene and two pinhole eyes, and samples the lines as
    docs/theory.md#along-epipolar-lines says.

    - `monocular_zones` has the share of the lines' length that is monocular, and the number of
      zones for each arcmin of line.
    - `monocular_mean_width` is the first of those over the second, in arcmin.
    - `monocular_widths` has the zones for each arcmin of line that are wider than each width, so
      differences give a histogram. Zones are counted only where that width would fit, so the
      image's border adds no bias.
    """

    kind: Literal["monocular_zones"] = "monocular_zones"
    widths_arcmin: Angles = (1, 2, 4, 8, 16, 32, 48, 64, 96, 128)
    """The widths for the table `monocular_widths`. A cell is empty if its width is less than one
    sample.
    """

    stored: ClassVar = {
        "length": Variable((), "arcmin", "of the epipolar lines"),
        "monocular": Variable((), "arcmin", "on which the surface is hidden from the left eye"),
        "zones": Variable((), "", "the zones that end on them, with those that slip by"),
        "wider": Variable(("width",), "", "zones wider than this"),
        "tried": Variable(("width",), "arcmin", "the length on which such zones were looked for"),
    }

    def count_boxes(self, trial: Trial, boxes: list[Part]) -> list[Counts]:
        lines, hidden = lines_of(trial.setup), trial.along_scanlines.hidden
        zones = epipolar.monocular_zones(hidden, lines.bounds)
        widths = np.array(self.widths_arcmin, np.float64)

        def count(part: Part) -> Counts:
            inside = _within(lines, part)
            length, is_told = lines.length(inside), widths >= lines.pitch
            wider, too_near = epipolar.wider_zones(zones, lines.bounds, inside, widths, lines.pitch)
            return {
                "length": length,
                "monocular": lines.length(inside & hidden),
                "zones": zones.weights[inside[zones.rows, zones.columns]].sum(),
                "wider": wider * is_told,
                "tried": (length - too_near).round(6) * is_told,
            }

        return list(map(count, boxes))

    def cell_axes(self, setup: Setup) -> dict[str, Axis]:
        return {"width": Axis("width", self.widths_arcmin, "arcmin")}

    def region_estimates(self, setup: Setup, region: Region | None) -> list[Estimate]:
        @cache
        def integral() -> Integral:
            return _integrate(setup, region)

        def per_length() -> Prediction:
            value, accuracy = integral().predict(lambda mean: mean[:LENGTH] / mean[LENGTH])
            return Prediction(np.where(value <= 1, value, np.nan), accuracy)  # tested as shares

        def totals(counts: Counts) -> tuple[ArrayLike, ArrayLike]:
            return np.column_stack([counts["monocular"], counts["zones"]]), counts["length"][
                :, None
            ]

        widths = np.array(self.widths_arcmin, np.float64)
        return [
            Estimate(
                "monocular_zones",
                "Monocular zones along epipolar lines",
                {"quantity": QUANTITIES},
                totals,
                Plot(panels="quantity"),
                theory=per_length,
            ),
            Estimate(
                "monocular_mean_width",
                "Mean width of a monocular zone",
                {},
                lambda counts: (counts["monocular"], counts["zones"]),
                Plot(y_label="width (arcmin)"),
                theory=lambda: integral().predict(lambda mean: mean[MONOCULAR] / mean[ZONES]),
                tested=False,
            ),
            Estimate(
                "monocular_widths",
                "Monocular zones that are wider than an angle",
                {"width_arcmin": widths},
                lambda counts: (counts["wider"], counts["tried"]),
                Plot(x="width_arcmin", x_label="width (arcmin)", y_label="zones per arcmin"),
                note=coarse_note(widths, lines_of(setup)),
            ),
        ]


def _within(lines: Scanlines, part: Part) -> Bools:
    """The samples of a part, less those that lack the neighbours by which a zone is weighed."""
    inside = lines.within(part)
    inside[:, [0, -2, -1]] = False
    return inside


def _integrate(setup: Setup, region: Region | None) -> Integral:
    """A zone ends where a sample is monocular and the next is not.

    The counts' weights amount to extrapolating from steps of two samples and of one, to none.
    """
    world, lines = setup.world(), lines_of(setup)
    two_points.require_plain(world, ("disk", "square"))
    mask = _within(lines, setup.mask(region))
    if not mask.any():
        raise NoTheory("the region holds no samples")
    left, right = (eye.position for eye in setup.frames[0].eyes)

    def tally(draw: Draw) -> Floats:
        rows, columns = draw.pick(mask)
        rays = rays_of(lines, rows, [columns, columns + 1, columns + 2])
        lengths = lines.lengths[rows, columns]
        surfaces, shared = draw.seen_too(right, rays[:, 0], left)
        monocular = (surfaces.chance - shared).sum(axis=1)
        # Each copy of the draw starts from the same numbers, so that their errors partly cancel.
        one, two = (
            two_points.first_hidden(replace(draw), right, rays[:, [0, step]], left)
            for step in (1, 2)
        )
        return np.asarray(np.mean([monocular * lengths, 2 * one - two / 2, lengths], axis=1))

    return integrate(world, tally, 128, 128)
