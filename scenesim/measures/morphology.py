"""The number and shapes of the gaps at each depth: the connected regions that are seen through."""

from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from scenesim import counting
from scenesim.counting.images import Part
from scenesim.geometry.arrays import Floats
from scenesim.measures.base import AtDepths, Bins
from scenesim.measures.estimate import Axis, Counts, Estimate, Plot, Variable
from scenesim.trials.regions import Region
from scenesim.trials.setup import SQUARE_PINHOLE, Data, Setup
from scenesim.trials.trial import Trial

STORED = {
    "exposure": Variable(("z",), "m^2", "the area examined, at that depth"),
    "area": Variable(("z",), "m^2", "of all gaps, whole or cut by the border"),
    "perimeter": Variable(("z",), "m", "of all gaps"),
    "euler": Variable(("z",), "", "gaps less the islands of clutter within them"),
    "count": Variable(("z",), "", "whole gaps, weighted for those that the border cuts"),
    "whole_area": Variable(("z",), "m^2", "their weighted sum of areas"),
    "whole_perimeter": Variable(("z",), "m", "their weighted sum of perimeters"),
    "whole_radius": Variable(("z",), "m", "their weighted sum of inscribed radii"),
}
RATIOS = {
    "gaps per m²": ("count", "exposure"),
    "Euler number per m²": ("euler", "exposure"),
    "perimeter (m per m²)": ("perimeter", "exposure"),
    "open share": ("area", "exposure"),
    "share of that in counted gaps": ("whole_area", "area"),
    "mean area (m²)": ("whole_area", "count"),
    "mean perimeter (m)": ("whole_perimeter", "count"),
    "mean inscribed radius (m)": ("whole_radius", "count"),
}
SIZES: tuple[Literal["area", "perimeter", "radius"], ...] = ("area", "perimeter", "radius")
SIZE_LABELS = {"area": "area (m²)", "perimeter": "perimeter (m)", "radius": "inscribed radius (m)"}
EDGES = np.concatenate([[0], 2.0 ** np.arange(-24, 7), [np.inf]])  # octaves, in m or m²


class Morphology(AtDepths):
    """The number and shapes of the gaps at each depth: the connected regions that are seen through.

    - `morphology` has the gaps' number, Euler number and perimeter for each m², their share of the
      area, and their mean area, perimeter and inscribed radius.
    - `gap_sizes` has histograms of those three sizes, in octaves.

    It needs a pinhole with square pixels. It has no theory, because pixels bias it. Perimeters are
    3% to 13% low for disks of 8 pixels' radius, and 1% to 5% low at 20. Sharp corners shed specks,
    which raise the count and the Euler number at any resolution.

    Gaps that the border cuts are allowed for by Miles-Lantuéjoul weights. A gap too large ever to
    be seen whole is not counted, so the table also gives the share of the open area that lies in
    counted gaps.
    """

    kind: Literal["morphology"] = "morphology"
    bins: Bins = 6
    """The number of equal bins, whose far edges are the default `depths`."""

    stored: ClassVar = STORED | {
        "sizes": Variable(("z", "size", "octave"), "", "the weighted count, by each size")
    }

    def needs(self) -> Data:
        return SQUARE_PINHOLE

    def count_box(self, trial: Trial, box: Part) -> Counts:
        found = counting.gap_morphology(trial.depth, trial.camera, self.levels, within=box)
        sizes = np.stack([found.histogram(size, EDGES) for size in SIZES], axis=1)
        return {name: getattr(found, name) for name in STORED} | {"sizes": sizes}

    def cell_axes(self, setup: Setup) -> dict[str, Axis]:
        return {
            "z": Axis("z", self.levels, "m"),
            "size": Axis("size", SIZES),
            "size_lo": Axis("octave", EDGES[:-1], "m, or m^2"),
            "size_hi": Axis("octave", EDGES[1:], "m, or m^2"),
        }

    def region_estimates(self, setup: Setup, region: Region | None) -> list[Estimate]:
        z: Floats = self.levels[:, None]

        def ratios(counts: Counts) -> tuple[ArrayLike, ArrayLike]:
            above, below = np.array(
                [[counts[key] for key in pair] for pair in RATIOS.values()]
            ).transpose(1, 2, 3, 0)
            return above, below

        return [
            Estimate(
                "morphology",
                "Number and shape of the gaps",
                {"z": z, "quantity": list(RATIOS)},
                ratios,
                Plot(x="z", x_label="depth z (m)", panels="quantity"),
                note="A gap too large ever to be seen whole, such as one that percolates, is not "
                "counted. Areas, perimeters and radii are of the counted gaps.",
            ),
            Estimate(
                "gap_sizes",
                "Gaps by octaves of their area (m²), perimeter (m) and inscribed radius (m)",
                {
                    "z": z[..., None],
                    "size": np.array(SIZES)[:, None],
                    "size_lo": EDGES[:-1],
                    "size_hi": EDGES[1:],
                },
                lambda counts: (counts["sizes"], counts["exposure"][..., None, None]),
                Plot(
                    x="size",
                    y_label="gaps per m² in the octave",
                    series="z",
                    panels="size",
                    x_labels=SIZE_LABELS,
                    is_log=True,
                ),
            ),
        ]
