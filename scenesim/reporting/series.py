"""Which of a table's columns runs along the x axis, and which tell curves and panels apart."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from scenesim.comparison.tables import Table
from scenesim.measures.estimate import Plot
from scenesim.reporting.labels import Labels
from scenesim.reporting.style import ordered_colors, series_colors

MAX_SERIES = 12


@dataclass(frozen=True)
class Roles:
    x: str | None
    series: str | None
    panels: list[str]
    colors: dict[Any, Any]  # for each value of the series, in the legend's order, in every panel
    labels: Labels


def assign_roles(
    table: Table, frame: pd.DataFrame, x: str | None, series: str | None, labels: Labels
) -> Roles:
    plot = table.plot or Plot()
    groups = varying(frame, table.groups)
    spare = varying(frame, (plot.series, *groups))
    x = x or plot.x
    # Cells that move with a sweep still vary within it; a single cell gives way to the sweep.
    if x is None or (groups and x == plot.x and _is_single(frame, x, groups)):
        numeric = [column for column in groups if pd.api.types.is_numeric_dtype(frame[column])]
        x = next(iter(numeric + groups + spare), None)
    spare = [column for column in spare if column != x]
    series = series or next((c for c in spare if frame[c].nunique() <= MAX_SERIES), None)
    taken = (series,) if plot.x_labels and x == plot.x else (x, series)
    panels = [column for column in (plot.panels, *spare) if column and column not in taken]
    values = series_of(frame, series).unique().tolist()
    return Roles(x, series, panels, colors_of(values), labels)


def _is_single(frame: pd.DataFrame, x: str, groups: list[str]) -> bool:
    return bool(
        column_of(frame, x).groupby([frame[group] for group in groups]).nunique().max() == 1
    )


def column_of(frame: pd.DataFrame, name: str) -> Any:
    """Return the column of that name, or the middles of its bins unless it holds numbers too."""
    is_numbers = name in frame and pd.api.types.is_numeric_dtype(frame[name])
    if is_numbers or f"{name}_lo" not in frame:
        return frame[name]
    return (frame[f"{name}_lo"] + frame[f"{name}_hi"]) / 2


def series_of(frame: pd.DataFrame, series: str | None) -> Any:
    """Return the curve that each row belongs to."""
    if series is None:
        return pd.Series("measured", index=frame.index)
    return column_of(frame, series)


def varying(frame: pd.DataFrame, columns: Iterable[str | None]) -> list[str]:
    """Return those of the columns that hold more than one value."""
    return [column for column in columns if column and frame[column].nunique() > 1]


def split(
    frame: pd.DataFrame, columns: list[str], labels: Labels | None = None, joint: str = ", "
) -> list[tuple[str, pd.DataFrame]]:
    """Return the rows for each combination of the columns' values, with its label."""
    if not columns:
        return [("", frame)]
    own = [(labels or Labels())[column] for column in columns]
    return [
        (joint.join(label.at(value) for label, value in zip(own, values, strict=True)), rows)
        for values, rows in frame.groupby(columns, sort=False, dropna=False)
    ]


def colors_of(values: list[Any]) -> dict[Any, Any]:
    """Give numbers, and lists of numbers, colours in their order; and names distinct ones."""
    with suppress(ValueError, TypeError):
        if len(values) > 1:
            return dict(zip(sorted(values, key=_size), ordered_colors(len(values)), strict=True))
    return dict(zip(values, series_colors(len(values)), strict=True))


def _size(value: Any) -> list[float]:
    numbers = json.loads(value) if isinstance(value, str) else value
    if isinstance(numbers, bool):
        raise TypeError("a switch has no size")
    return list(map(float, np.ravel(numbers)))
