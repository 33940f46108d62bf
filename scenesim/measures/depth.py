"""p(z) and p(v): the share of pixels in each bin of depth and of inverse depth."""

from functools import cache
from typing import ClassVar, Literal

import numpy as np

from scenesim import counting
from scenesim.counting.classes import ByClass
from scenesim.counting.images import Part
from scenesim.geometry.arrays import Floats
from scenesim.measures.base import DepthBins, bin_axes, bin_cells
from scenesim.measures.estimate import Axis, Counts, Estimate, Plot, Variable, select
from scenesim.measures.shares import unknown_table
from scenesim.measures.sight_theory import DEPTH, SightTheory, closed_or
from scenesim.measures.ties import allow_ties
from scenesim.theory import image, paper
from scenesim.theory.image.pixels import ROUNDING
from scenesim.theory.medium import Prediction
from scenesim.trials.regions import Region
from scenesim.trials.setup import Data, Setup
from scenesim.trials.trial import Trial

PLACES = ["nearer", "beyond", "escaped"]  # than the first bin; the last bin; hit nothing


def depth_classes(setup: Setup, region: Region | None, edges: Floats) -> Prediction:
    """The expected shares of pixels: nearer than the edges, in each bin, beyond, and escaped."""

    def closed(moved: Floats) -> Prediction:
        return image.depth_histogram(setup.layers, setup.window(region), np.append(moved, np.inf))

    return closed_or(
        lambda: allow_ties(closed, edges, ROUNDING * edges),
        lambda: SightTheory(setup, region).histogram(DEPTH, edges, ROUNDING * edges),
    )


class Depth(DepthBins):
    """The depth of the surface that each pixel sees.

    - `depth` is the share of pixels in each bin of depth z, and `inverse_depth` that in equal bins
      of v = 1/z. Their column `paper` is Langer & Mannan's exponential law.
    - `escapes` has the rays that stop in no bin: `nearer` than the first, `beyond` the last, or
      `escaped` without a hit.
    - `unknown`, for your own maps, is the share of pixels that have no depth.
    """

    kind: Literal["depth"] = "depth"

    samples_rays: ClassVar[bool] = True
    stored: ClassVar = {
        "counts": Variable(("z",), "pixels", "pixels in each bin of depth"),
        "inverse_counts": Variable(("v",), "pixels", "pixels in each bin of inverse depth"),
        "outside": Variable(("place",), "pixels", "pixels of known depth in no bin"),
        "known": Variable((), "pixels", "pixels whose depth is known, escapes included"),
        "unknown": Variable((), "pixels", "pixels whose depth is unknown"),
    }

    def count_box(self, trial: Trial, box: Part) -> Counts:
        binnings = trial.binned(self.edges), trial.binned(self.inverse_depths)
        by_depth, by_inverse = map(ByClass.of, counting.counts_of_each(binnings, box))
        return {
            "counts": by_depth.in_bins,
            "inverse_counts": by_inverse.in_bins[::-1],
            "outside": np.array([by_depth.nearer, by_depth.beyond, by_depth.escaped]),
            "known": np.array(by_depth.known),
            "unknown": by_depth.unknown,
        }

    def cell_axes(self, setup: Setup) -> dict[str, Axis]:
        places = {"place": Axis("place", PLACES)}
        return (
            bin_axes("z", self.edges, "m") | bin_axes("v", self.inverse_edges[::-1], "1/m") | places
        )

    def region_estimates(self, setup: Setup, region: Region | None) -> list[Estimate]:
        nearer, *bins, beyond, escaped = range(self.bins + 3)  # the formula's classes

        @cache
        def by_class(inverse: bool) -> Prediction:
            edges = self.inverse_depths if inverse else self.edges
            return depth_classes(setup, region, edges)

        def exponential(edges: Floats) -> Floats:
            slab = setup.paper_slab()
            return -np.diff(
                paper.small_leaf(edges, attenuation=slab["attenuation"], depth=slab["depth"])
            )

        estimates = [
            Estimate(
                "depth",
                "Depth of the visible surface, p(z)",
                bin_cells("z", self.edges),
                lambda counts: (counts["counts"], counts["known"][:, None]),
                Plot(x="z", x_label="depth z (m)", y_label="probability of the bin"),
                theory=lambda: select(by_class(inverse=False), bins),
                models={"paper": lambda: exponential(self.edges)},
            ),
            Estimate(
                "inverse_depth",
                "Inverse depth of the visible surface, p(v)",
                bin_cells("v", self.inverse_edges[::-1]),
                lambda counts: (counts["inverse_counts"], counts["known"][:, None]),
                Plot(x="v", x_label="inverse depth v (1/m)", y_label="probability of the bin"),
                theory=lambda: select(by_class(inverse=True), bins[::-1]),
                models={"paper": lambda: exponential(self.inverse_depths)[::-1]},
            ),
            Estimate(
                "escapes",
                "Rays that stop in no bin",
                {"place": PLACES},
                lambda counts: (counts["outside"], counts["known"][:, None]),
                theory=lambda: select(by_class(inverse=False), [nearer, beyond, escaped]),
                note="Nearer than the first bin, on a surface beyond the last, or on nothing.",
            ),
        ]
        if Data.EVERY_PIXEL not in setup.provides:
            estimates.append(unknown_table("unknown"))
        return estimates
