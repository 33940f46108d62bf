"""Pool a measure over scenes, a block of them at a time, so that memory stays flat."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import xarray as xr

from scenesim.comparison.evidence import MIN_SCENES, Evidence, where_accurate
from scenesim.errors import InputError, NoTheory
from scenesim.geometry.arrays import Floats
from scenesim.measures.base import Measure
from scenesim.measures.estimate import Average, Counts, Estimate
from scenesim.runs.stored import StoredRun
from scenesim.studies.study import Study
from scenesim.theory.medium import Prediction
from scenesim.trials.setup import Setup

BLOCK_BYTES = 1 << 23
ROUNDING = 1e-14  # a relative error up to this comes from summing a value that never varies


@dataclass(eq=False)
class Pooled:
    """One estimate under one variant. Arrays run over its cells, flattened."""

    measure: Measure
    estimate: Estimate
    labels: dict[str, Any]  # the variant's
    place: tuple[int, ...]  # the variant's, on the study's dimensions
    scenes: int
    theory: Prediction | None = None
    no_theory: str = ""  # why not
    models: dict[str, Floats] = field(default_factory=dict)
    evidence: Evidence | None = None
    control: "Pooled | None" = None  # the same cells in the first condition

    def __post_init__(self) -> None:
        cells = int(np.prod(self.estimate.shape))
        self._above, self._below = np.zeros(cells), np.zeros(cells)
        self.contributing = np.zeros(cells, int)  # the scenes that have anything to say of a cell
        self._squares, self._difference_squares = np.zeros(cells), np.zeros(cells)
        self._influence = np.zeros(0)

    def predict(self) -> None:
        shape = self.estimate.shape
        if self.estimate.theory:
            try:
                parts = (np.broadcast_to(part, shape).ravel() for part in self.estimate.theory())
                self.theory = where_accurate(Prediction(*parts))
            except NoTheory as reason:
                self.no_theory = str(reason)
        for name, model in self.estimate.models.items():
            with suppress(NoTheory):
                self.models[name] = np.broadcast_to(model(), shape).ravel()
        if self.theory and self.estimate.tested and self.scenes >= MIN_SCENES:
            self.evidence = Evidence(self.theory, self.estimate.contrasts, self.scenes)

    def ratio(self, block: Counts) -> tuple[Floats, Floats]:
        """Return the cells' numerators and denominators, each (scenes, cells)."""
        index: Any = (slice(None), *self.place)
        own = {key: values[index] for key, values in block.items()}
        rows = len(next(iter(own.values())))
        above, below = (
            np.broadcast_to(np.asarray(part, np.float64), (rows, *self.estimate.shape)).reshape(
                rows, -1
            )
            for part in self.estimate.ratio(own)
        )
        return above, below

    def add(self, block: Counts) -> None:
        above, below = self.ratio(block)
        self._above += above.sum(axis=0)
        self._below += below.sum(axis=0)
        self.contributing += np.count_nonzero(below, axis=0)
        if self.evidence:
            self.evidence.add(above, below)

    def influence(self, block: Counts) -> Floats:
        above, below = self.ratio(block)
        return np.asarray((above - self.mean * below) / self._denominator)

    def add_spread(self, block: Counts) -> None:
        """The second pass: how far each scene pulls the ratio, alone and beside the control."""
        self._influence = self.influence(block)
        self._squares += np.einsum("ij,ij->j", self._influence, self._influence)
        if self.control:
            self._difference_squares += ((self._influence - self.control._influence) ** 2).sum(
                axis=0
            )

    @property
    def _denominator(self) -> Floats:
        return np.where(self._below != 0, self._below, np.nan)

    @property
    def mean(self) -> Floats:
        return np.asarray(self._above / self._denominator)

    def standard_error(self, squares: Floats) -> Floats:
        contributing = np.where(self.contributing > 1, self.contributing, np.nan)
        error = np.sqrt(squares * contributing / (contributing - 1))
        return np.where(error <= ROUNDING * np.abs(self.mean), 0, error)

    @property
    def sem(self) -> Floats:
        """NaN where fewer than two scenes have anything to say."""
        return self.standard_error(self._squares)

    @property
    def difference_sem(self) -> Floats:
        return self.standard_error(self._difference_squares)


def pool(run: StoredRun, name: str, hypothesis: Study) -> list[Pooled]:
    """Pool one measure. The result runs through the variants, and within each its estimates."""
    study, data, scenes = run.study, run.counts(name), run.scenes
    shapes = {str(key): array.shape[1 + len(study.dims) :] for key, array in data.data_vars.items()}
    measures, estimates = run.measures(name), []

    def tables(number: int, setup: Setup) -> list[Estimate]:
        place = tuple(map(int, np.unravel_index(number, study.shape)))
        average = averaging(lambda: blocks(data, scenes), place, scenes)
        measure = measures[number]
        counted = measure.estimates(setup, shapes)
        counted = [measure.review(table, setup, shapes, average, scenes) for table in counted]
        return counted + measure.derived_estimates(setup, average, scenes)

    for number, measure in enumerate(measures):
        own = tables(number, study.source.setups[number])
        if hypothesis is not study:
            told = hypothesis.source.setups[number]
            measure.require(told)
            own = _with_theory_of(own, tables(number, told))
        estimates.append(own)
    pooled = start_pooling(study, measures, estimates, scenes)
    for each in pooled:
        each.predict()
    for step in (Pooled.add, Pooled.add_spread) if pooled else ():
        for block in blocks(data, scenes):
            for each in pooled:
                step(each, block)
    return pooled


def averaging(read: Callable[[], Iterable[Counts]], place: tuple[int, ...], scenes: int) -> Average:
    """Return the mean over the scenes of any function of one variant's counts."""
    index: Any = (slice(None), *place)

    def average(function: Callable[[Counts], Floats]) -> Floats:
        owns = ({key: block[key][index] for key in block} for block in read())
        return np.asarray(sum(function(own).sum(axis=0) for own in owns) / scenes)

    return average


def start_pooling(
    study: Study, measures: list[Measure], estimates: list[list[Estimate]], scenes: int
) -> list[Pooled]:
    """Return empty sums, given a measure and its estimates for each variant."""
    by_place: dict[tuple[int, ...], list[Pooled]] = {}
    for number, place in enumerate(np.ndindex(study.shape)):
        measure, labels = measures[number], study.variants[number].labels
        by_place[place] = [Pooled(measure, own, labels, place, scenes) for own in estimates[number]]
        if "condition" in study.dims and place[0]:
            for own, control in zip(by_place[place], by_place[0, *place[1:]], strict=False):
                own.control = control if _same_cells(own.estimate, control.estimate) else None
    return [each for group in by_place.values() for each in group]


def _with_theory_of(measured: list[Estimate], told: list[Estimate]) -> list[Estimate]:
    """The cells and their labels stay those of the data, whatever the theory is told."""
    if [each.shape for each in measured] != [each.shape for each in told]:
        raise InputError("set changes what was measured, and may change only the theory")
    return [
        replace(own, theory=other.theory, models=other.models)
        for own, other in zip(measured, told, strict=True)
    ]


def _same_cells(first: Estimate, second: Estimate) -> bool:
    def describe(estimate: Estimate) -> Any:
        return (
            estimate.name,
            estimate.labels,
            [np.asarray(c).tobytes() for c in estimate.cells.values()],
        )

    return bool(describe(first) == describe(second))


def blocks(data: xr.Dataset, scenes: int) -> Iterator[Counts]:
    variables = {str(key): array.variable for key, array in data.data_vars.items()}
    size = max(
        1, BLOCK_BYTES * data.sizes["scene"] // sum(array.nbytes for array in variables.values())
    )
    for start in range(0, scenes, size):
        yield {
            key: array[start : min(start + size, scenes)].to_numpy()
            for key, array in variables.items()
        }
