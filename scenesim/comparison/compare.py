"""Results beside theory: the tables, and a verdict on each."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
import xarray as xr

from scenesim.comparison.algorithms import algorithm_tables
from scenesim.comparison.pooling import pool
from scenesim.comparison.tables import Table, build_paired_table, build_table, name_tables
from scenesim.comparison.thresholds import task_tables
from scenesim.comparison.verdicts import Judgement, judge
from scenesim.errors import InputError, suggestion
from scenesim.formats.files import PathLike
from scenesim.measures.base import Measure
from scenesim.runs.checked_store import Damaged
from scenesim.runs.library_threads import one_library_thread
from scenesim.runs.stored import StoredRun
from scenesim.studies.study import Study


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Mapping[str, pd.DataFrame]):
    """A run's tables and verdicts. It maps each table's name to a DataFrame.

    A table has one row for each cell under each condition, sweep point and region. The columns that
    name the cell are followed by:

    - `mean` and `sem`, the measurement and its standard error over scenes;
    - `theory`, our best formula, and `theory_accuracy`, a bound on its absolute error;
    - any other models, such as `paper`, and any references;
    - `contributing_scenes`, if some scenes had nothing to say of a cell.
    """

    run: StoredRun
    study: Study  # as the theory was told it
    tables: dict[str, Table]
    judgements: list[Judgement]

    @property
    def scenes(self) -> int:
        """The number of scenes that were pooled."""
        return self.run.scenes

    @property
    def precision(self) -> dict[str, Any] | None:
        """What precision the run was stopped at, if it was and has not been extended since."""
        record = self.run.results.attrs.get("precision")
        return dict(record) if record and record["scenes"] == self.scenes else None

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self.tables:
            raise KeyError(f"no table is named {name!r}; there are: {', '.join(self.tables)}")
        return self.tables[name].frame

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def __len__(self) -> int:
        return len(self.tables)

    def find(self, kind: type[Measure], own_name: str) -> Table | None:
        """Return a table of the first measure of a class, whatever the user has named that."""
        of_kind = (table for table in self.tables.values() if isinstance(table.measure, kind))
        return next((table for table in of_kind if table.own_name == own_name), None)

    @property
    def verdicts(self) -> pd.DataFrame:
        """One row for each table, condition, sweep point and region that could have a theory.

        `statistic` names the table. The other columns are `p_value`, `max_abs_error`,
        `detectable_error`, `scenes_needed`, `verdict` and `reason`: see docs/verdicts.md.
        """
        rows = [each.where | each.rows()[0] for each in self.judgements]
        columns = ["statistic", *dict.fromkeys(key for row in rows for key in row["where"])]
        numbers = ["p_value", "max_abs_error", "detectable_error", "scenes_needed"]
        frame = pd.DataFrame(rows, columns=[*columns, *numbers, "verdict", "reason"])
        return frame.astype(dict.fromkeys(numbers, float))

    @property
    def summary(self) -> dict[str, Any]:
        """The contents of `summary.json`.

        Each of its `comparisons` has `statistic`, `where`, `model`, `p_value`, `max_abs_error`,
        `detectable_error`, `scenes_needed`, `verdict` and `reason`. If the run was stopped at a
        precision, `precision` has `asked`, `reached`, `cells_short` by table, and the worst 1,000
        of those cells as `short`.
        """
        precision = {"precision": self.precision} if self.precision else {}
        return {
            "title": self.study.title,
            "scenes": self.scenes,
            "scenes_planned": max(self.study.scenes, self.scenes),
            "alpha": self.study.settings.alpha,
            **precision,
            "comparisons": [row for each in self.judgements for row in each.rows()],
            "versions": dict(self.run.results.attrs["versions"]),
        }

    def __repr__(self) -> str:
        verdicts = (
            self.verdicts.drop(columns="reason").to_string(index=False) + "\n"
            if self.judgements
            else ""
        )
        return (
            f"{self.study.title}: {self.scenes} scenes\n{verdicts}tables: {', '.join(self.tables)}"
        )


def compare(results: xr.DataTree | PathLike, set: Mapping[str, Any] | None = None) -> Comparison:
    """Pool a run's scenes into tables, and test them against theory.

    `results` is what `run` returned, or the run's folder. `set` changes the settings that the
    theory is given, by dotted key, to try another hypothesis on the same data. It never changes the
    data's bins or labels.
    """
    run = StoredRun(results)
    if not run.scenes:
        raise InputError("no scene of this run has finished yet")
    study = run.study_with(set) if set else run.study
    if _what_is_measured(study) != _what_is_measured(run.study):
        raise InputError("set changes what was measured, and may change only the theory")
    with one_library_thread():  # more gain nothing, and their number would decide the last digits
        return _compare(run, study)


def _compare(run: StoredRun, study: Study) -> Comparison:
    try:
        by_measure = {name: pool(run, name, study) for name in study.variants[0].measures}
    except KeyError as missing:
        if run.results.attrs["scenesim_format"] > 1:
            raise
        # Format 1 has no list of its arrays to check on opening.
        raise Damaged(f"this run has lost an array: {missing} is gone") from None
    parts, tables = name_tables(by_measure), {}
    for name in {each.table for each in study.settings.references} - parts.keys():
        warnings.warn(
            f"references: no table of counts is named {name!r}. {suggestion(name, parts)}",
            stacklevel=3,
        )
    owners = {each: name for name, pooled in by_measure.items() for each in pooled}
    for name, group in parts.items():
        tables[name] = build_table(name, group, study, owners[group[0]])
        if paired := [pooled for pooled in group if pooled.control]:
            tables[f"{name}_paired"] = build_paired_table(tables[name], paired, study)
    tables |= task_tables(run, study, tables) | algorithm_tables(run, by_measure)
    return Comparison(run, study, tables, judge(parts, study.settings.alpha))


def _what_is_measured(study: Study) -> Any:
    return study.dims, [variant.measures for variant in study.variants]
