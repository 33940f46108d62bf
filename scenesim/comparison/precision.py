"""Stop a run once its tables are as precise as was asked.

Stopping at the first small standard error favours runs that happen to look precise. So the rule
looks only at fixed counts of scenes, and trusts a cell's error only once many scenes bear on it.
"""

import math
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from scenesim.comparison.pooling import Pooled, averaging, start_pooling
from scenesim.comparison.tables import cell_rows, name_tables
from scenesim.errors import InputError, NoTheory, suggestion
from scenesim.geometry.arrays import Bools, Floats
from scenesim.measures.estimate import Counts
from scenesim.measures.function import FunctionMeasure
from scenesim.runs.batch import Batch, scene_count
from scenesim.runs.plan import Plan

Precision = float | Mapping[str, float]  # the largest `sem`, of every table or of those named

FIRST_LOOK, GROWTH = 100, 1.1  # each later look is at a tenth more scenes
MIN_EFFECTIVE_SCENES = 30
FAR_MORE = 20
MAX_LISTED = 1000  # cells that fell short


def _check(precision: Precision, plan: Plan) -> None:
    values: list[Any] = list(precision.values()) if isinstance(precision, Mapping) else [precision]
    for value in values or [precision]:
        if (
            isinstance(value, bool)
            or not isinstance(value, Real)
            or not 0 < float(value) < math.inf
        ):
            raise InputError(
                f"precision must be a positive number, or a table of them by name, got {value!r}"
            )
    if not plan.source.is_sample:
        raise InputError("precision needs error bars, and the views of a turntable have none")


class Cells:
    """Running sums for part of a table. It is a paired table's, if it has a control."""

    def __init__(self, table: str, target: float, own: Pooled, control: Pooled | None) -> None:
        self.table, self.target, self.own = table, target, own
        self._ratios = [own, control] if control else [own]
        # The terms are each ratio's numerator and denominator, in turn.
        terms, cells = 2 * len(self._ratios), math.prod(own.estimate.shape)
        self._sums, self._products = np.zeros((terms, cells)), np.zeros((terms, terms, cells))
        self._contributing = np.zeros(cells)
        self._is_share = np.ones((len(self._ratios), cells), bool)
        self._sizes = np.zeros((len(self._ratios), cells))  # sums of the numerators, unsigned
        self._theory: dict[Pooled, Floats] = {}  # worked out only where a cell is empty

    def add(self, block: Counts) -> None:
        terms = np.array([term for pooled in self._ratios for term in pooled.ratio(block)])
        above, below = terms[0::2], terms[1::2]
        self._sums += terms.sum(axis=1)
        self._products += np.einsum("isc,jsc->ijc", terms, terms)
        self._contributing += np.count_nonzero(below[0], axis=0)
        self._is_share &= ((above >= 0) & (above <= below)).all(axis=1)
        self._sizes += np.abs(above).sum(axis=1)

    @property
    def sem(self) -> Floats:
        """As the tables give it, but from one pass."""
        above, below = self._sums[0::2], np.where(self._sums[1::2], self._sums[1::2], np.nan)
        weights = np.empty_like(self._sums)
        weights[0::2], weights[1::2] = 1 / below, -above / below**2
        weights[2:] *= -1
        squares = np.einsum("ic,ijc,jc->c", weights, self._products, weights).clip(min=0)
        count = np.where(self._contributing > 1, self._contributing, np.nan)
        return np.asarray(np.sqrt(squares * count / (count - 1)))

    def effective_scenes(self) -> Floats:
        """Return (sum y)^2 / sum y^2. For a share, the rarer of it and its complement counts."""
        counts = []
        for place, pooled in enumerate(self._ratios):
            y, x = 2 * place, 2 * place + 1
            y_squares = self._products[y, y]
            rest = self._sums[x] - self._sums[y]
            rest_squares = self._products[x, x] - 2 * self._products[x, y] + y_squares
            own = _effective(self._sizes[place], y_squares)
            has_rest = self._is_share[place] & (rest > 1e-9 * self._sums[x])
            own = np.where(has_rest, np.minimum(own, _effective(rest, rest_squares)), own)
            if (is_empty := (own == 0) & (self._sums[x] != 0)).any():
                own = np.where(is_empty & self._may_stay_empty(pooled), np.inf, own)
            counts.append(own)
        return np.asarray(np.min(counts, axis=0))

    def _may_stay_empty(self, pooled: Pooled) -> Bools:
        """An empty cell is waited for, unless the theory says that it must be empty.

        Our own tables without a theory hold shares, and often some that cannot be. A share that no
        scene of n has touched is under 3 / n, with 95% confidence.
        """
        if pooled not in self._theory:
            values = np.full(pooled.estimate.shape, np.nan)
            with suppress(NoTheory):
                if pooled.estimate.theory:
                    values[...] = pooled.estimate.theory().value
            self._theory[pooled] = values.ravel()
        theory = self._theory[pooled]
        is_ours = not isinstance(pooled.measure, FunctionMeasure)
        is_small = is_ours & (self._contributing * self.target >= 3)
        return np.where(np.isnan(theory), is_small, np.abs(theory) < 1e-12)

    def has_rare_cells(self) -> bool:
        """Whether some cell needs far more scenes to be trusted than any needs for its error."""
        for_error = np.nanmax((self.sem / self.target) ** 2, initial=1)
        return bool(self.shortfall().max(initial=0) > FAR_MORE * for_error)

    def shortfall(self) -> Floats:
        """Return by what factor each cell needs more scenes. Up to 1, it is done."""
        with np.errstate(divide="ignore"):
            for_trust = MIN_EFFECTIVE_SCENES / self.effective_scenes()
        needed = np.fmax((self.sem / self.target) ** 2, for_trust)
        has_value = self.has_value()  # a blank cell claims nothing
        return np.where(has_value, needed, 0) if has_value.any() else np.full(len(needed), np.inf)

    def has_value(self) -> Bools:
        return np.asarray((self._sums[1::2] != 0).all(axis=0))


def _effective(total: Floats, squares: Floats) -> Floats:
    return np.asarray(total**2 / np.where(squares > 0, squares, np.inf))


class PrecisionGoal:
    """Takes a run's scenes in order, and cuts the plan short where they are enough."""

    def __init__(self, precision: Precision, plan: Plan) -> None:
        _check(precision, plan)
        self.precision, self.plan = precision, plan
        self.scenes, self.is_met = 0, False
        self.expected = self._look = FIRST_LOOK
        self._pooled: dict[str, list[Pooled]] = {}  # by measure
        self._cells: dict[str, list[Cells]] = {}
        self._kept: dict[str, list[Counts]] = {}  # of measures whose tables are functions of means

    def take(self, batch: Batch) -> None:
        if not self._cells:
            for name in self.plan.variants[0].measures:
                self._start_pooling(name, _counts_of(name, batch, slice(None)))
            self._cells = self._choose_cells()
        start, count = 0, scene_count(batch)
        while start < count and self.scenes < self.plan.scenes:
            look = min(self._look, self.plan.scenes)
            stop = min(count, start + look - self.scenes)
            for name, parts in self._cells.items():
                block = _counts_of(name, batch, slice(start, stop))
                if name in self._kept:
                    self._kept[name].append({key: array.copy() for key, array in block.items()})
                for cells in parts:
                    cells.add(block)
            self.scenes, start = self.scenes + stop - start, stop
            if self.scenes == look:
                self._decide()

    @property
    def has_looked(self) -> bool:
        return self.scenes >= FIRST_LOOK

    def _decide(self) -> None:
        for name in self._kept.keys() & self._cells.keys():
            self._pool_anew(name)
        worst = max((cells.shortfall().max(initial=0) for cells in self.parts()), default=0)
        if self.has_looked and worst <= 1:
            self.plan.scenes, self.is_met = self.scenes, not self.blank_tables()
        self._look = math.ceil(round(self._look * GROWTH, 6))
        self.expected = math.ceil(min(max(self._look, self.scenes * worst), self.plan.scenes))

    def parts(self) -> list[Cells]:
        """Return the parts to wait for.

        One of our own that is wholly blank, as for a region outside the image, would never fill.
        """
        return [
            cells
            for cells in chain(*self._cells.values())
            if cells.has_value().any() or isinstance(cells.own.measure, FunctionMeasure)
        ]

    def blank_tables(self) -> list[str]:
        """Return those that were asked for by name, or are all there is, and have no number."""
        filled = {cells.table for cells in self.parts()}
        if filled and not isinstance(self.precision, Mapping):
            return []
        asked = dict.fromkeys(cells.table for cells in chain(*self._cells.values()))
        return [table for table in asked if table not in filled]

    def _start_pooling(self, name: str, counts: Counts) -> None:
        """Set up a measure's tables. Those that are functions of means hold for these scenes."""
        plan, scenes = self.plan, len(next(iter(counts.values()), ()))
        shapes = {key: array.shape[1 + len(plan.study.dims) :] for key, array in counts.items()}
        measures, estimates = [variant.measures[name] for variant in plan.variants], []
        for number, place in enumerate(np.ndindex(plan.study.shape)):
            measure, setup = measures[number], plan.setups[number]
            average = averaging(lambda: [counts], place, scenes)
            if derived := measure.derived_estimates(setup, average, scenes):
                self._kept.setdefault(name, [])
            estimates.append(measure.estimates(setup, shapes) + derived)
        self._pooled[name] = start_pooling(plan.study, measures, estimates, 0)

    def _pool_anew(self, name: str) -> None:
        blocks = self._kept[name]
        counts = {key: np.concatenate([block[key] for block in blocks]) for key in blocks[0]}
        self._kept[name] = [counts]
        self._start_pooling(name, counts)
        self._cells[name] = self._choose_cells()[name]
        for cells in self._cells[name]:
            cells.add(counts)

    def _choose_cells(self) -> dict[str, list[Cells]]:
        by_measure = self._pooled
        measure_of = {pooled: name for name, group in by_measure.items() for pooled in group}
        tables: dict[str, list[tuple[Pooled, Pooled | None]]] = {}
        for table, group in name_tables(by_measure).items():
            tables[table] = [(pooled, None) for pooled in group]
            if paired := [pooled for pooled in group if pooled.control]:
                tables[f"{table}_paired"] = [(pooled, pooled.control) for pooled in paired]
        asked = self.precision
        targets = asked if isinstance(asked, Mapping) else dict.fromkeys(tables, asked)
        if not tables:
            raise InputError("precision is that of a table, and this study's measures have none")
        chosen: dict[str, list[Cells]] = {}
        for table, target in targets.items():
            if table not in tables:
                raise InputError(
                    f"precision: no table is named {table!r}. {suggestion(table, tables)}"
                )
            for pooled, control in tables[table]:
                cells = Cells(table, float(target), pooled, control)
                chosen.setdefault(measure_of[pooled], []).append(cells)
        return chosen

    def record(self) -> dict[str, Any]:
        """Return what was asked, and the cells that are not done, with the worst first."""
        short = []
        for cells in self.parts():
            shortfall = cells.shortfall()
            if not (shortfall > 1).any():
                continue
            rows = cell_rows(cells.own, sem=cells.sem).drop(columns=[*cells.own.estimate.remarks])
            is_rare = cells.effective_scenes() < MIN_EFFECTIVE_SCENES
            for place, row in rows[shortfall > 1].to_dict("index").items():
                where = {key: _for_json(value) for key, value in row.items()}
                cell = {"table": cells.table, "sem": where.pop("sem"), "where": where}
                short.append((shortfall[place], cell | {"is_rare": bool(is_rare[place])}))
        short.sort(key=lambda item: -item[0])
        asked = self.precision
        return {
            "asked": {k: float(v) for k, v in asked.items()}
            if isinstance(asked, Mapping)
            else float(asked),
            "scenes": self.scenes,
            "reached": self.is_met,
            "blank_tables": self.blank_tables(),
            "cells_short": dict(Counter(cell["table"] for _, cell in short)),
            "short": [cell for _, cell in short[:MAX_LISTED]],
        }


def _counts_of(measure: str, batch: Batch, scenes: slice) -> Counts:
    return {key.variable: array[scenes] for key, array in batch.items() if key.measure == measure}


def _for_json(value: Any) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value
