"""Pooled estimates as the tables that users see."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from scenesim.comparison.pooling import Pooled
from scenesim.measures.base import Measure
from scenesim.measures.estimate import Plot
from scenesim.studies.distributions import sweep_labels
from scenesim.studies.keys import leaves
from scenesim.studies.schema import Reference
from scenesim.studies.study import Study


@dataclass(frozen=True, eq=False)
class Table:
    """One row for each cell under each condition."""

    name: str
    title: str
    note: str
    frame: pd.DataFrame
    groups: list[str]  # the columns for conditions, sweeps and regions
    models: list[str]  # the columns of other formulas
    references: list[str]  # the columns of published numbers
    plot: Plot | None
    measure: Measure
    own_name: str  # within its measure
    is_bookkeeping: bool = False
    algorithm: str = ""  # the name of the one that it scores


def name_tables(measures: dict[str, list[Pooled]]) -> dict[str, list[Pooled]]:
    """Gather the parts of each table. Two that would share a name both become MEASURE.TABLE."""
    parts: dict[tuple[str, str], list[Pooled]] = {}
    for measure, pooled in measures.items():
        for each in pooled:
            parts.setdefault((measure, each.estimate.name), []).append(each)
    names: dict[tuple[str, str], str] = {}
    for (measure, own), (first, *_) in parts.items():
        if not own:
            names[measure, own] = measure
        else:
            names[measure, own] = own if measure == first.measure.kind else f"{measure}_{own}"
    # Names become those of files, beside the paired tables, the responses and the scene's picture.
    taken = [*names.values(), *(f"{name}_paired" for name in names.values()), "scene"]
    taken += [
        f"{name}_trials" for name, own in measures.items() if own and own[0].measure.has_responses
    ]
    uses = Counter(name.casefold() for name in taken)
    return {
        name if uses[name.casefold()] == 1 else f"{measure}.{own or 'value'}": parts[measure, own]
        for (measure, own), name in names.items()
    }


def cell_rows(pooled: Pooled, **values: Any) -> pd.DataFrame:
    estimate = pooled.estimate
    cells, remarks = (
        {key: np.broadcast_to(column, estimate.shape).ravel() for key, column in columns.items()}
        for columns in (estimate.cells, estimate.remarks)
    )
    return pd.DataFrame(pooled.labels | estimate.labels | cells | values | remarks)


def build_table(name: str, group: list[Pooled], study: Study, measure_name: str) -> Table:
    first, dependent = group[0], not study.source.is_sample
    algorithm = measure_name if first.measure.is_score else ""
    frame = pd.concat(
        [
            cell_rows(
                pooled,
                mean=pooled.mean,
                sem=np.nan if dependent else pooled.sem,
                theory=pooled.theory.value if pooled.theory else np.nan,
                **pooled.models,
                theory_accuracy=pooled.theory.accuracy if pooled.theory else np.nan,
            )
            for pooled in group
        ],
        ignore_index=True,
    )
    accuracy = frame.pop("theory_accuracy")
    own = [each for each in study.settings.references if each.table == name]
    references = _add_references(frame, own)
    unmatched = [column for column in references if frame[column].isna().all()]
    notes = [first.estimate.note, *(f"No row matches the reference {c!r}." for c in unmatched)]
    if accuracy.notna().any():
        frame["theory_accuracy"] = accuracy
    contributing = np.concatenate([pooled.contributing for pooled in group])
    if (contributing < first.scenes).any():
        frame["contributing_scenes"] = contributing
    return Table(
        name,
        ": ".join(filter(None, [algorithm, first.estimate.title or name])),
        " ".join(filter(None, notes)),
        frame,
        [*first.labels, *first.estimate.labels],
        list(dict.fromkeys(model for pooled in group for model in pooled.models)),
        references,
        first.estimate.plot,
        first.measure,
        first.estimate.name,
        first.estimate.is_bookkeeping,
        algorithm,
    )


def _add_references(frame: pd.DataFrame, references: list[Reference]) -> list[str]:
    """Add a column for each name, and return the columns. None replaces one of the table's own."""
    taken = {*frame.columns, "theory_accuracy", "contributing_scenes"}
    columns = []
    for reference in references:
        column = f"{reference.name} (reference)" if reference.name in taken else reference.name
        frame.loc[_matching(frame, reference), column] = reference.value
        columns.append(column)
    return list(dict.fromkeys(columns))


def _matching(frame: pd.DataFrame, reference: Reference) -> Any:
    matches = pd.Series(True, index=frame.index)
    for keys, value in leaves(reference.where):
        matches &= frame.get(".".join(keys)) == sweep_labels([value])[0]
    return matches


def build_paired_table(table: Table, group: list[Pooled], study: Study) -> Table:
    control, dependent = study.dims["condition"][0], not study.source.is_sample
    frames = [
        cell_rows(
            pooled,
            minus=control,
            mean=pooled.mean - pooled.control.mean,
            sem=np.nan if dependent else pooled.difference_sem,
            theory=_difference(pooled, pooled.control),
        )
        for pooled in group
        if pooled.control
    ]
    title = f"{table.title}: each condition minus {control!r}, scene by scene"
    frame = pd.concat(frames, ignore_index=True)
    name, aside = f"{table.name}_paired", table.is_bookkeeping
    own = f"{table.own_name}_paired"
    return Table(name, title, "", frame, table.groups, [], [], None, table.measure, own, aside)


def _difference(first: Pooled, second: Pooled) -> Any:
    return first.theory.value - second.theory.value if first.theory and second.theory else np.nan
