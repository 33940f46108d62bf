"""The chance that a disk facing the viewer is wholly visible, by its depth and size."""

import math
from dataclasses import replace
from functools import partial
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from scenesim.counting.gap_limits import LEAST_RADIUS
from scenesim.counting.images import Part
from scenesim.errors import NoTheory
from scenesim.geometry.arrays import Bools, Floats
from scenesim.measures.base import AtDepths
from scenesim.measures.estimate import Average, Axis, Counts, Estimate, Plot, Variable
from scenesim.measures.gap_resolution import (
    allow_for_pixels,
    count_with_halved,
    fineness_needed,
    knows_all_sizes,
    resolution_needed,
)
from scenesim.measures.sight_theory import SightTheory, closed_or
from scenesim.measures.ties import allow_level_ties
from scenesim.settings import NonNegative, SettingError
from scenesim.theory import image, paper
from scenesim.theory.image.pixels import ROUNDING
from scenesim.theory.medium import Prediction
from scenesim.trials.regions import Region
from scenesim.trials.setup import SQUARE_PINHOLE, Data, Setup
from scenesim.trials.trial import Trial

Sizes = Annotated[tuple[NonNegative, ...], Field(min_length=1, max_length=100)]
CELLS = ("z", "size")


class Gaps(AtDepths):
    """The chance that a disk parallel to the image is wholly visible. It needs a pinhole with
    square pixels.

    - `gaps` has that chance by the disk's depth `z` and its `radius`. Off the axis the disk
      subtends less than `radius_deg_on_axis`. The column `paper` is Langer & Mannan's Eq 13. A cell
      is empty where the disk does not fit the image, or where the image is narrower than
      `resolution_needed`: see docs/theory.md#gaps-on-pixels.
    - `gap_bounds`, for maps with unknown pixels, has the chance if all of those block the disk, and
      if none does.
    """

    kind: Literal["gaps"] = "gaps"
    ratios: Sizes | None = None
    """The disks' radii, as multiples of the clutter's equivalent radius. By default they are 0,
    0.5, 1 and 2.
    """
    radii: Sizes | None = None
    """The disks' radii in metres, in place of `ratios`. Without clutter they default to about 0, 4,
    8 and 16 pixels at the greatest depth.
    """

    version: ClassVar[int] = 3
    stored: ClassVar = {
        "clear": Variable(CELLS, "pixels", "centres on which the true disk is wholly visible"),
        "places": Variable(CELLS, "pixels", "centres tried"),
        "checked": Variable(CELLS, "pixels", "clear, where thin parts have to be looked for"),
        "halved": Variable(CELLS, "pixels", "the same from half the rows and columns, to scale"),
        "bounds": Variable(
            (*CELLS, "bound"), "pixels", "clear, if unknown pixels block, or are open"
        ),
        "all_places": Variable(CELLS, "pixels", "centres tried for the bounds"),
    }

    def needs(self) -> Data:
        return SQUARE_PINHOLE

    def resolve(self, setup: Setup) -> Self:
        gaps, size = super().resolve(setup), self.given("ratios", "radii", required=False)
        if size == "ratios" and setup.object_radius() is None:
            raise SettingError("need clutter to be ratios of: give radii, in metres", size)
        if size is not None:
            return gaps
        if setup.object_radius() is not None:
            return gaps.replace(ratios=(0, 0.5, 1, 2))
        few_pixels = float(f"{4 * gaps.levels.max() / setup.camera.fx:.1g}")
        return gaps.replace(radii=(0, few_pixels, 2 * few_pixels, 4 * few_pixels))

    def restore(self, axes: Counts) -> Self:
        return super().restore(axes).replace(radii=axes["radius"].tolist())

    def _radii(self, setup: Setup) -> Floats:
        return np.array(self.radii or np.multiply(self.ratios or (), setup.object_radius() or 0))

    def _sizes(self, setup: Setup) -> dict[str, Floats]:
        radii = self._radii(setup)
        ratios = self.ratios or radii / (setup.object_radius() or np.nan)
        return {"ratio": np.array(ratios, np.float64), "radius": radii}

    def count_boxes(self, trial: Trial, boxes: list[Part]) -> list[Counts]:
        from scenesim.counting.gaps import true_gap_counts_in_parts

        arguments = trial.depth, trial.camera, self.levels, self._radii(trial.setup)
        count = partial(true_gap_counts_in_parts, *arguments, parts=boxes)
        counts: list[Counts] = []
        if knows_all_sizes(trial.setup):
            for clear, places in count("skip"):
                # All conditions store the same arrays, also those that need no check.
                none = np.zeros(clear.shape)
                counts.append({"clear": clear, "places": places, "checked": none, "halved": none})
        else:
            counts += count_with_halved(*arguments, boxes)
        if Data.EVERY_PIXEL in trial.setup.provides:
            return counts
        return [
            {**own, "bounds": np.stack([fewest, most], axis=-1), "all_places": all_places}
            for own, (fewest, all_places), (most, _) in zip(
                counts, count("blocked"), count("open"), strict=True
            )
        ]

    def cell_axes(self, setup: Setup) -> dict[str, Axis]:
        sizes = self._sizes(setup)
        axes = {
            "z": Axis("z", self.levels, "m"),
            "ratio": Axis("size", sizes["ratio"]),
            "radius": Axis("size", sizes["radius"], "m"),
        }
        return (
            axes
            if Data.EVERY_PIXEL in setup.provides
            else axes | {"bound": Axis("bound", ["lower", "upper"])}
        )

    def table_rows(self, setup: Setup) -> int:
        """Without `resolution_needed`, which is slow, most of all for tables that are too large."""
        tables = self._tables(setup, "", "clear", np.array(True))
        return sum(math.prod(each.shape) for each in tables) * len(self.regions or [None])

    def estimates(self, setup: Setup, shapes: dict[str, tuple[int, ...]]) -> list[Estimate]:
        measure = _PixelGaps.model_construct(**dict(self)) if "fits" in shapes else self
        return AtDepths.estimates(measure, setup, shapes)

    def region_estimates(self, setup: Setup, region: Region | None) -> list[Estimate]:
        z, radii = self.levels[:, None], self._radii(setup)
        needed = resolution_needed(setup, self.levels, radii)
        can_tell = needed <= setup.camera.resolution[0]

        def closed() -> Prediction:
            if (setup.backdrop_range() or (np.inf,))[0] < z.max() * (1 - ROUNDING):
                raise NoTheory("the closed form is for disks in front of every plane")
            arguments = setup.layers, setup.window(region), self.levels, radii
            exact = image.gap_fraction(*arguments, frame=setup.window())
            return allow_level_ties(exact, self.levels, setup, region)

        def theory() -> Prediction:
            if setup.clouds and not can_tell.any():
                raise NoTheory(f"gaps need an image at least {needed.min():,} pixels wide")
            exact = closed_or(closed, lambda: SightTheory(setup, region).gaps(self.levels, radii))
            return allow_for_pixels(exact, radii)

        def disk_model() -> Floats:
            slab = setup.paper_slab()
            if (setup.backdrop_range() or (np.inf,))[0] < z.max():
                raise NoTheory("the paper's model has no backdrop")
            return paper.gap_probability(z, radii / slab["radius"], **slab)

        notes = [] if can_tell.all() else [COARSE_NOTE.format(LEAST_RADIUS, needed.max())]
        if Data.EVERY_PIXEL not in setup.provides:
            notes.append(UNKNOWN_NOTE)
        gaps, *bounds = self._tables(setup, "a target is", "clear", can_tell)
        order = np.arange(needed.size).reshape(needed.shape, order="F")
        gaps = replace(
            gaps,
            theory=theory,
            models={"paper": disk_model},
            # An empty cell adds nothing to the contrast that it joins.
            contrasts=np.where(can_tell, order, order.flat[can_tell.argmax()]),
            note=" ".join(notes),
            remarks={"resolution_needed": needed},
        )
        remarks: dict[str, ArrayLike] = {"resolution_needed": needed[..., None]}
        return [gaps, *(replace(table, remarks=remarks) for table in bounds)]

    def review(
        self,
        table: Estimate,
        setup: Setup,
        shapes: dict[str, tuple[int, ...]],
        average: Average,
        scenes: int,
    ) -> Estimate:
        """Empty the cells that hang on parts too thin for the pixels."""
        if table.name != "gaps" or knows_all_sizes(setup):
            return table
        if "halved" not in shapes:  # versions 1 and 2 did not look
            return replace(table, note=f"{table.note} {THIN_NOTE}".strip())
        fineness = fineness_needed(average, scenes)
        if self.regions:
            fineness = fineness[list(self.regions).index(table.labels["region"])]
        if (shown := fineness <= 1).all():
            return table

        def ratio(counts: Counts) -> tuple[ArrayLike, ArrayLike]:
            clear, places = table.ratio(counts)
            return np.multiply(clear, shown), np.multiply(places, shown)

        width = np.where(shown, 1, np.ceil(fineness * setup.camera.resolution[0])).astype(int)
        needed = np.maximum(table.remarks["resolution_needed"], width)
        note = f"{table.note} {HALVED_NOTE}".strip()
        return replace(table, ratio=ratio, note=note, remarks={"resolution_needed": needed})

    def _tables(self, setup: Setup, subject: str, fits: str, shown: Bools) -> list[Estimate]:
        """Return the table of the variable `fits`, and that of its bounds if it has any."""
        z, sizes = self.levels[:, None], self._sizes(setup)
        # Off the axis the disk is further away and foreshortened, so it has no one angle.
        cells = {"z": z, **sizes, "radius_deg_on_axis": np.degrees(np.arctan(sizes["radius"] / z))}
        plot = Plot(x="z", x_label="depth z (m)", y_label="gap probability", series="radius")
        gaps = Estimate(
            "gaps",
            f"Chance that {subject} wholly visible",
            {**cells},
            lambda counts: (counts[fits] * shown, counts["places"] * shown),
            replace(plot, series="ratio") if self.ratios else plot,
        )
        if Data.EVERY_PIXEL in setup.provides:
            return [gaps]
        bounds = Estimate(
            "gap_bounds",
            f"Bounds on the chance that {subject} wholly visible",
            {name: column[..., None] for name, column in cells.items()}
            | {"bound": ["lower", "upper"]},
            lambda counts: (counts["bounds"], counts["all_places"][..., None]),
            replace(plot, panels="bound"),
            note="The lower bound counts unknown pixels as blocked, and the upper one as open.",
        )
        return [gaps, bounds]


class _PixelGaps(Gaps):
    """The tables of a run by version 1, whose `fits` count a disk's pixels and not the disk."""

    def region_estimates(self, setup: Setup, region: Region | None) -> list[Estimate]:
        def theory() -> Prediction:
            raise NoTheory("this run counted a target's pixels, and the theory is for a true disk")

        gaps, *bounds = self._tables(setup, "a target's pixels are", "fits", np.array(True))
        return [replace(gaps, theory=theory, note=PIXELS_NOTE), *bounds]


COARSE_NOTE = (
    "A cell is empty where the image cannot tell: the target or the clutter's objects are under "
    "{} pixels in radius, or too many objects slip between pixels. The column resolution_needed "
    "gives the image's least width for each cell, and {:,} pixels would do for them all."
)
THIN_NOTE = "Things thinner than a few pixels, such as twigs, are not fully allowed for."
HALVED_NOTE = (
    "Some cells are empty because parts such as twigs are too thin for the pixels: half as many "
    "rows and columns change them by over 2%, and by half their error bar. For those, "
    "resolution_needed is an estimate."
)
PIXELS_NOTE = (
    "This run counted only the pixels within each disk, so the true disk's chance is lower. "
    "A new run gives that."
)
UNKNOWN_NOTE = (
    "Targets are centred on known pixels, and unknown pixels under them count as open. That is "
    "nearly unbiased only if pixels go missing independently of the scene: see the bounds."
)
