"""What the other eye sees of what this one sees. Only occlusion counts, not the image's border."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from scenesim import rendering
from scenesim.counting.images import Part
from scenesim.geometry import Camera
from scenesim.geometry.arrays import Floats
from scenesim.measures import sight_theory
from scenesim.measures.base import (
    MAX_BINS,
    DepthBins,
    Depths,
    bin_axes,
    bin_cells,
)
from scenesim.measures.depth import depth_classes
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
from scenesim.measures.shares import remainder_table
from scenesim.measures.sight_theory import SightTheory, closed_or
from scenesim.measures.ties import allow_depth_ties, allow_level_ties
from scenesim.theory import image, paper
from scenesim.theory.image.pixels import ROUNDING
from scenesim.theory.medium import Prediction
from scenesim.trials import extents
from scenesim.trials.regions import Region
from scenesim.trials.setup import Data, Setup
from scenesim.trials.trial import Trial

DEPTH = "depth z (m)"
SEEN_BY = ["right", "left", "both", "either", "one only"]
FROM_RIGHT_LEFT_BOTH = np.array([[1, 0, 0, 1, 1], [0, 1, 0, 1, 1], [0, 0, 1, -1, -2]])


class Binocular(DepthBins):
    """What the left eye sees of the points that the right eye sees, by their depth.

    Only occlusion counts as hiding a point, not the border of the left eye's image.

    - `binocular` is P(left | right), the chance that the left eye sees the point too. The columns
      `large_leaf` and `small_leaf` are Langer & Mannan's two models.
    - `binocular_visibility` has the shares of pixels that both eyes see, and that only one does.
    - `binocular_power` is 2 - P(left | right), the factor by which two eyes see more than one.
    - `out_of_view` is the share of the seen points that fall outside the left eye's image.

    With `depths`, three more tables describe points in free space. `binocular_probes` has the
    chance that the right eye sees such a point, and the left, both, either, or one only.
    `binocular_at` is P(left | right), and `half_occlusion_at` is 1 minus that.

    Without a `range`, `bins` bins span the clutter, and up to twice as many more cover the planes.
    """

    kind: Literal["binocular"] = "binocular"
    depths: Depths | None = None
    """Depths in metres at which to try a point in free space on every ray. They need a simulated
    scene. By default only surfaces are measured.
    """

    samples_rays: ClassVar[bool] = True
    stored: ClassVar = {
        "seen": Variable(("z",), "pixels", "points that this eye sees"),
        "decided": Variable(("z",), "pixels", "those of which it is known if the other eye does"),
        "both": Variable(("z",), "pixels", "those that nothing hides from the other eye"),
        "out_of_view": Variable(("z",), "pixels", "seen points outside the other eye's image"),
        "known": Variable((), "pixels", "pixels whose depth is known"),
        "probes": Variable(("probe", "eyes"), "pixels", "points in free space that the eyes see"),
    }

    def needs(self) -> Data:
        eyes = Data.SECOND_EYE | Data.CENTRE
        return eyes | Data.GEOMETRY if self.depths else eyes

    def resolve(self, setup: Setup) -> Self:
        if self.range:
            return super().resolve(setup)
        span = setup.span(extents.DEPTH)
        # Every variant must have as many bins as the one that needs most.
        needed = max(sum(self._more_bins(each)) for each in set(setup.survey(extents.DEPTH)))
        more = min(needed, 2 * self.bins, MAX_BINS - self.bins)
        ends, (before, after) = span.whole, self._more_bins(span)
        if span.clutter and before + after <= more:
            near, far = span.clutter
            width = (far - near) / self.bins
            if not before or near - before * width > width / 2:
                ends = round(near - before * width, 12), round(far + (more - before) * width, 12)
        if ends is None:
            return super().resolve(setup)
        return self.replace(bins=self.bins + more, range=ends).resolve(setup)

    def default_cells(self) -> int:
        return self.bins

    def with_cells(self, cells: int, setup: Setup) -> Self:
        if self.range or cells < self.bins:
            return self
        return self.replace(bins=cells, range=self.default_range(setup))

    def _more_bins(self, span: extents.Span) -> tuple[int, int]:
        """How many bins of the clutter's width the planes need before it, and after it."""
        if not (span.clutter and span.unrounded):
            return 0, 0
        (near, far), (nearest, farthest) = span.clutter, span.unrounded
        width = (far - near) / self.bins
        before, after = (max(length, 0) / width for length in (near - nearest, farthest - far))
        return math.ceil(before), math.ceil(after)

    def count_box(self, trial: Trial, box: Part) -> Counts:
        classes = trial.binned(self.edges)
        every, decided, hidden, out_of_view = classes.for_other_eye(
            trial.hidden, trial.undecided, trial.out_of_view, box
        )
        counts: dict[str, Any] = {
            "seen": every.in_bins,
            "decided": decided.in_bins,
            "both": decided.in_bins - hidden.in_bins,
            "out_of_view": out_of_view.in_bins,
            "known": every.known,
        }
        if self.depths:
            counts["probes"] = np.array([_probe(trial, z, box) for z in self.depths])
        return counts

    def cell_axes(self, setup: Setup) -> dict[str, Axis]:
        probes = {"probe": Axis("probe", self.depths or (), "m"), "eyes": Axis("eyes", SEEN_BY[:3])}
        return bin_axes("z", self.edges, "m") | (probes if self.depths else {})

    def region_estimates(self, setup: Setup, region: Region | None) -> list[Estimate]:
        cells, middles = bin_cells("z", self.edges), (self.edges[1:] + self.edges[:-1]) / 2
        given = "P(left | right)" if setup.baseline < 0 else "P(right | left)"

        edges, sight = self.edges, SightTheory(setup, region)

        def closed_conditional() -> Prediction:
            formula = partial(image.binocular, setup.layers, setup.window(region), setup.baseline)
            return allow_depth_ties(formula, edges, setup, region)

        def closed_out_of_view() -> Prediction:
            assert setup.other is not None
            arguments = setup.layers, setup.window(region), setup.baseline, _sides(setup.other)
            return allow_depth_ties(partial(image.out_of_view, *arguments), edges, setup, region)

        @cache
        def conditional() -> Prediction:
            general = partial(sight.seen_too, sight_theory.DEPTH, edges, ROUNDING * edges)
            return inner_bins(closed_or(closed_conditional, general))

        def out_of_view() -> Prediction:
            return inner_bins(closed_or(closed_out_of_view, lambda: sight.out_of_view(edges)))

        def power() -> Prediction:
            return Prediction(2 - conditional().value, conditional().accuracy)

        def shares() -> Prediction:
            seen = select(depth_classes(setup, region, edges), np.s_[1:-2])
            alone = Prediction(1 - conditional().value, conditional().accuracy)
            return stack([product(seen, conditional()), product(seen, alone)], axis=-1)

        def both_and_one(counts: Counts) -> tuple[ArrayLike, ArrayLike]:
            split = np.stack([counts["both"], counts["decided"] - counts["both"]], axis=-1)
            return split, counts["known"][:, None, None]

        estimates = [
            Estimate(
                "binocular",
                f"Chance that the other eye sees the point too, {given}",
                cells,
                lambda counts: (counts["both"], counts["decided"]),
                Plot(x="z", x_label=DEPTH, y_label=given),
                theory=conditional,
                models=_paper_models(setup, middles),
                note="" if Data.GEOMETRY in setup.provides else UNDECIDED,
            ),
            Estimate(
                "binocular_visibility",
                "Surface points seen by both eyes, and by this eye only",
                {name: np.asarray(column)[:, None] for name, column in cells.items()}
                | {"seen_by": ["both", "one only"]},
                both_and_one,
                Plot(x="z", x_label=DEPTH, y_label="share of pixels", series="seen_by"),
                theory=shares,
                tested=False,
            ),
            Estimate(
                "binocular_power",
                "Binocular power: how much more two eyes see than one",
                cells,
                lambda counts: (2 * counts["decided"] - counts["both"], counts["decided"]),
                Plot(x="z", x_label=DEPTH, y_label=f"2 \N{MINUS SIGN} {given}"),
                theory=power,
                tested=False,
            ),
            Estimate(
                "out_of_view",
                "Seen points that fall outside the other eye's image",
                cells,
                lambda counts: (counts["out_of_view"], counts["seen"]),
                Plot(x="z", x_label=DEPTH, y_label="share of seen points"),
                theory=out_of_view,
                tested=False,
            ),
            remainder_table("binocular", "the binocular tables", "seen", "known"),
        ]
        return estimates + (self._probe_estimates(setup, region) if self.depths else [])

    def _probe_estimates(self, setup: Setup, region: Region | None) -> list[Estimate]:
        z = np.array(self.depths)

        def closed() -> Prediction:
            eyes = np.array([(0, 0, 0), (setup.baseline, 0, 0)])
            window = setup.window(region)
            groups = eyes[:1], eyes[1:], eyes
            chances = [image.seen_by_all(setup.layers, window, group, z) for group in groups]
            return allow_level_ties(stack(chances, -1), z, setup, region)

        @cache
        def seen() -> Prediction:
            return closed_or(closed, lambda: SightTheory(setup, region).probes(z))

        def conditional() -> Prediction:
            (right, _, both), (right_error, _, both_error) = seen().value.T, seen().accuracy.T
            right = np.where(right > 2 * right_error, right, np.nan)
            return Prediction(
                both / right, (both_error + both / right * right_error) / (right - right_error)
            )

        at_one_depth = f" at {z[0]:g} m" if len(z) == 1 else ""
        weights = FROM_RIGHT_LEFT_BOTH
        return [
            Estimate(
                "binocular_probes",
                "Points in free space, by the eyes that see them",
                {"z": z[:, None], "seen_by": SEEN_BY},
                lambda counts: (counts["probes"] @ weights, counts["known"][:, None, None]),
                Plot(x="z", x_label=DEPTH, y_label="probability", series="seen_by"),
                theory=lambda: Prediction(
                    seen().value @ weights, seen().accuracy @ np.abs(weights)
                ),
                contrasts=np.arange(5 * len(z)).reshape(5, -1).T,
            ),
            Estimate(
                "binocular_at",
                "P(left | right) for points in free space",
                {"z": z},
                lambda counts: (counts["probes"][..., 2], counts["probes"][..., 0]),
                Plot(x="z", x_label=DEPTH, y_label="P(left | right)"),
                theory=conditional,
                models=_paper_models(setup, z),
            ),
            Estimate(
                "half_occlusion_at",
                "Half-occlusion of points in free space",
                {"z": z},
                lambda counts: (counts["probes"] @ (1, 0, -1), counts["probes"][..., 0]),
                Plot(x="z", x_label=DEPTH, y_label=f"hidden from the other eye{at_one_depth}"),
                theory=lambda: Prediction(1 - conditional().value, conditional().accuracy),
                tested=False,
            ),
        ]


def _sides(camera: Camera) -> tuple[float, float]:
    """The x/z of the left and the right border of its image."""
    left, right = camera.slopes_at([(-0.5, 0), (camera.resolution[0] - 0.5, 0)])[:, 0].tolist()
    return left, right


def _probe(trial: Trial, z: float, box: Part) -> list[int]:
    right = trial.depth[box] > z
    left = ~rendering.occluded_at(trial.scene, trial.camera, z, trial.other)[box]
    left &= trial.camera.has_ray()[box]
    return [int(np.count_nonzero(seen)) for seen in (right, left, right & left)]


def _paper_models(setup: Setup, z: Floats) -> dict[str, Callable[[], Floats]]:
    def small_leaf() -> Floats:
        slab = setup.paper_slab()
        return paper.small_leaf(z, attenuation=slab["attenuation"], depth=slab["depth"])

    return {
        "large_leaf": lambda: paper.large_leaf(z, iod=abs(setup.baseline), **setup.paper_slab()),
        "small_leaf": small_leaf,
    }


UNDECIDED = "Points whose occlusion the files leave open, as outside the other image, are left out."
