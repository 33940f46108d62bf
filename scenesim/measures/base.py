"""What a study asks of every measure."""

import math
from dataclasses import replace
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field

from scenesim.counting.images import WHOLE, Part
from scenesim.geometry.arrays import Floats
from scenesim.geometry.volume import Range
from scenesim.measures.estimate import Average, Axis, Counts, Estimate, Variable
from scenesim.settings import Count, Positive, PositiveInterval, SettingError, Settings
from scenesim.trials.dots import DotField
from scenesim.trials.extents import DEPTH
from scenesim.trials.regions import STRIPS, Region
from scenesim.trials.setup import Data, Setup
from scenesim.trials.trial import Trial

MAX_BINS = 4000
FINEST_BIN = 1e-6  # as a share of its depth; the narrowest bin of inverse depth has that share too
Bins = Annotated[Count, Field(le=MAX_BINS)]
Depths = Annotated[tuple[Positive, ...], Field(min_length=1, max_length=1000)]


class Measure(Settings):
    """What is counted in each scene, and the tables that are made of those counts.

    `[measures.NAME]` turns a measure on, and a study without any gets `depth`. Each table has the
    columns `mean`, `sem` and `theory`: see docs/verdicts.md. A histogram gives shares of the pixels
    whose depth is known. The pixels in no bin are in the table `NAME_outside`, or `escapes` for
    depth, so that the two tables sum to one.

    By default the bins of depth, disparity and speed cover all that the first view can show, in any
    pose and over the whole range of any random setting. They follow from the settings, so the seed
    and the number of scenes do not change them. Conditions that differ only in their planes get the
    same bins.

    - Equal bins of depth cannot reach the horizon or the eye. They follow a plane to 10 times its
      least depth, and start at 1% of the far face's depth if the eye is inside the clutter.
    - They span the clutter's centres, and also the parts that stick out if those would take more
      than about 5% of the hits.
    - A generator of your own is drawn eight extra times to see where its shapes are, unless you
      give the measure's `range`. Giving the generator a `depth = [near, far]` also spares that,
      except for speed or a turned viewer.
    """

    kind: str
    """Which measure this is, by default its name. To take one twice, give the second another name
    and a `kind`.
    """

    version: ClassVar[int] = 1  # raise it when the counts change, so that no run mixes the two
    is_compiled: ClassVar[bool] = False  # its time goes to kernels, so threads can share it
    has_responses: ClassVar[bool] = False  # it has `response_columns`
    samples_rays: ClassVar[bool] = False  # its tables mean the same at any resolution
    is_score: ClassVar[bool] = False  # it scores an algorithm, and so has error maps and rivals
    stores_images: ClassVar[bool] = False  # images keep their types; all else is float64

    @property
    def runs_users_code(self) -> bool:
        return False

    def needs(self) -> Data:
        """Return what it needs of the source, beside depth."""
        return Data(0)

    def require(self, setup: Setup) -> None:
        """Refuse a source that lacks what it needs."""
        setup.require(self.needs())

    def resolve(self, setup: Setup) -> Self:
        """Return it with the defaults that depend on the scene filled in, or refuse the scene."""
        return self

    def default_cells(self) -> int:
        """Once resolved, return the length of an axis that a default may make long or short."""
        return 0

    def with_cells(self, cells: int, setup: Setup) -> Self:
        """Before it is resolved, hold that default to the length that another variant has."""
        return self

    def restore(self, axes: Counts) -> Self:
        """Return it with the defaults that a run had, given the values of its stored `axes`."""
        return self

    def count(self, trial: Trial) -> Counts:
        raise NotImplementedError

    def variables(self, counts: Counts) -> dict[str, Variable]:
        """Describe the arrays that `count` returned."""
        raise NotImplementedError

    def axes(self, setup: Setup) -> dict[str, Axis]:
        return {}

    def estimates(self, setup: Setup, shapes: dict[str, tuple[int, ...]]) -> list[Estimate]:
        """Return its tables, given the shapes of one scene's variables."""
        raise NotImplementedError

    def review(
        self,
        table: Estimate,
        setup: Setup,
        shapes: dict[str, tuple[int, ...]],
        average: Average,
        scenes: int,
    ) -> Estimate:
        """Return one of its tables, less any cells that the pooled counts show to be unsound."""
        return table

    def derived_estimates(self, setup: Setup, average: Average, scenes: int) -> list[Estimate]:
        """Return its tables that are functions of means, and so wait for all the scenes."""
        return []

    def stimulus_columns(self, trial: Trial) -> dict[str, float]:
        """Return what an export's table must say of a trial, for responses to it to be fitted."""
        return {}

    def response_columns(self, counts: Counts) -> Counts:
        """Return the columns of its table of single responses, for stacked scenes.

        They broadcast to (scenes, rows for each scene).
        """
        return {}

    def dot_field(self, setup: Setup) -> DotField | None:
        """Return the random dots that it shows to an observer, if it has any."""
        return None

    def bytes_per_scene(self, setup: Setup) -> float:
        """Return about how much it stores for each scene, if that can be large."""
        return 0

    def table_rows(self, setup: Setup) -> int:
        """Return how many rows its tables have under one variant, if that can be many."""
        return 0


def _named_regions(value: Any) -> Any:
    if isinstance(value, str) and value != "strips":
        raise ValueError(f'must be "strips" or a table of named regions, got {value!r}')
    return STRIPS if value == "strips" else value


class ImageMeasure(Measure):
    """A measure whose counts add up over pixels, and so can be split by region.

    It sees the scene without its targets, from the right eye, at the first frame.
    """

    regions: Annotated[
        Annotated[dict[str, Region], Field(min_length=1, max_length=64)] | None,
        BeforeValidator(_named_regions),
    ] = None
    """Parts of the image to measure apart, by name, as in `regions.top = { rows = [0, 0.5] }`.
    `"strips"` gives Langer & Mannan's centre, between and periphery. By default the whole image is
    measured. A simulated image is the right eye's first frame, without the targets.
    """

    is_compiled: ClassVar[bool] = True
    stored: ClassVar[dict[str, Variable]]

    def require(self, setup: Setup) -> None:
        super().require(setup)
        for name, region in (self.regions or {}).items():
            if region.eccentricity_deg and not setup.camera.optics.has_centre:
                problem = f"needs an eye that is a point, not {setup.camera.optics.noun}"
                raise SettingError(problem, "regions", name, "eccentricity_deg")

    def count_box(self, trial: Trial, box: Part) -> Counts:
        raise NotImplementedError

    def count_boxes(self, trial: Trial, boxes: list[Part]) -> list[Counts]:
        """Count in each box or ring. A measure whose parts share work has this, not `count_box`."""
        return [self.count_box(trial, box) for box in boxes]

    def cell_axes(self, setup: Setup) -> dict[str, Axis]:
        raise NotImplementedError

    def region_estimates(self, setup: Setup, region: Region | None) -> list[Estimate]:
        raise NotImplementedError

    def count(self, trial: Trial) -> Counts:
        trial = trial.without_targets
        if self.regions is None:
            return self.count_boxes(trial, [WHOLE])[0]
        sight = trial.setup.frames[0].line_of_sight()
        by_region = [region.parts(trial.camera, sight) for region in self.regions.values()]
        counted = iter(self.count_boxes(trial, [box for boxes in by_region for box in boxes]))
        parts = [[next(counted) for _ in boxes] for boxes in by_region]
        return {
            name: np.array([sum(box[name] for box in boxes) for boxes in parts])
            for name in parts[0][0]
        }

    def variables(self, counts: Counts) -> dict[str, Variable]:
        first = ("region",) if self.regions else ()
        return {
            name: self.stored[name]._replace(dims=first + self.stored[name].dims) for name in counts
        }

    def axes(self, setup: Setup) -> dict[str, Axis]:
        regions = {"region": Axis("region", list(self.regions))} if self.regions else {}
        return regions | self.cell_axes(setup)

    def table_rows(self, setup: Setup) -> int:
        rows = sum(math.prod(each.shape) for each in self.region_estimates(setup, None))
        return rows * len(self.regions or [None])

    def estimates(self, setup: Setup, shapes: dict[str, tuple[int, ...]]) -> list[Estimate]:
        if self.regions is None:
            return self.region_estimates(setup, None)
        return [
            replace(
                estimate,
                labels={"region": name} | estimate.labels,
                ratio=partial(_in_region, estimate, index),
            )
            for index, (name, region) in enumerate(self.regions.items())
            for estimate in self.region_estimates(setup, region)
        ]


def _in_region(estimate: Estimate, index: int, counts: Counts) -> tuple[ArrayLike, ArrayLike]:
    return estimate.ratio({name: values[:, index] for name, values in counts.items()})


def _named_range(value: Any) -> Any:
    if isinstance(value, str) and value != "clutter":
        raise ValueError(f'must be [near, far] or "clutter", got {value!r}')
    return value


class DepthBins(ImageMeasure):
    """A measure over equal bins of depth."""

    bins: Bins = 20
    """The number of equal bins of depth, up to 4,000."""
    range: Annotated[
        PositiveInterval | Literal["clutter"] | None, BeforeValidator(_named_range)
    ] = None
    """The `[near, far]` ends of the bins, in metres. By default they cover all that is seen.
    `"clutter"` leaves out the planes, as Langer & Mannan do.
    """

    def default_range(self, setup: Setup) -> Range | None:
        return setup.span(DEPTH).whole

    def resolve(self, setup: Setup) -> Self:
        span = self.range or self.default_range(setup)
        if isinstance(span, str):
            span = setup.default_depths()
        if span is None and not setup.objects:
            raise SettingError("has nothing to measure: the study has no [[objects]]")
        if span is None:
            raise SettingError("is required, as [near, far]: nothing in view implies one", "range")
        if (span[1] - span[0]) / self.bins < FINEST_BIN * span[1]:
            problem = f"{self.bins} bins over {list(span)} are too fine for depths of 7 digits"
            raise SettingError(problem, "bins")
        return self.replace(range=span)

    def restore(self, axes: Counts) -> Self:
        if isinstance(self.range, tuple):
            return self
        return self.replace(range=stored_range(axes, "z"), bins=len(axes["z_lo"]))

    @cached_property
    def edges(self) -> Floats:
        assert isinstance(self.range, tuple)
        return tidy(np.linspace(*self.range, self.bins + 1))

    @cached_property
    def inverse_edges(self) -> Floats:
        """The edges of equal bins of 1/z, descending so that depth ascends."""
        assert isinstance(self.range, tuple)
        return tidy(np.linspace(1 / self.range[0], 1 / self.range[1], self.bins + 1))

    @cached_property
    def inverse_depths(self) -> Floats:
        """The depths of `inverse_edges`."""
        return tidy(np.concatenate([self.edges[:1], 1 / self.inverse_edges[1:-1], self.edges[-1:]]))


class AtDepths(DepthBins):
    """A measure at single depths: those given, or else the far edge of each bin."""

    depths: Depths | None = None
    """The depths to measure at, in metres, in place of `bins` and `range`. By default they are the
    far edge of each bin, and the bins span only the clutter.
    """

    def default_range(self, setup: Setup) -> Range | None:
        return setup.default_depths()  # behind the clutter, nothing changes with depth

    def resolve(self, setup: Setup) -> Self:
        return self if self.depths else super().resolve(setup)

    def restore(self, axes: Counts) -> Self:
        return self.replace(depths=axes["z"].tolist())

    @cached_property
    def levels(self) -> Floats:
        return np.array(self.depths) if self.depths else self.edges[1:]


def tidy(values: Floats) -> Floats:
    """Drop the last digits' noise, so that a table says 1.9 and not 1.9000000000000001."""
    return np.array([float(f"{value:.12g}") for value in values.tolist()])


def bin_axes(name: str, edges: Floats, units: str) -> dict[str, Axis]:
    """Return the axes `name`, `name_lo` and `name_hi` of the bins between ascending edges."""
    low, high = edges[:-1], edges[1:]
    ends = {name: (low + high) / 2, f"{name}_lo": low, f"{name}_hi": high}
    return {key: Axis(name, values, units) for key, values in ends.items()}


def bin_cells(name: str, edges: Floats) -> dict[str, ArrayLike]:
    """Return the columns `name_lo` and `name_hi` of the bins between ascending edges."""
    return {f"{name}_lo": edges[:-1], f"{name}_hi": edges[1:]}


def stored_range(axes: Counts, name: str) -> tuple[float, float]:
    """Return the ends of the bins that `bin_axes` described."""
    return float(axes[f"{name}_lo"][0]), float(axes[f"{name}_hi"][-1])
