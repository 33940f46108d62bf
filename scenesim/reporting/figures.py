"""A table's figure, laid out in panels; or one panel of it, on axes of one's own."""

from collections.abc import Mapping
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from scenesim.comparison.compare import Comparison, compare
from scenesim.comparison.tables import Table
from scenesim.errors import InputError, suggestion
from scenesim.measures.estimate import Plot
from scenesim.reporting.curves import draw_curves, draw_residuals, reach_zero, slanted_letters
from scenesim.reporting.grids import draw_joint, draw_polar, grid_of, polar_density
from scenesim.reporting.labels import Labels
from scenesim.reporting.layout import (
    LETTER,
    MAX_PANELS,
    Margins,
    Sheet,
    font_scale,
    panels_across,
    panels_of,
    wrap,
)
from scenesim.reporting.legends import Key, legend_above, legend_within
from scenesim.reporting.psychometric import plot_observers
from scenesim.reporting.series import Roles, assign_roles, column_of, varying
from scenesim.reporting.style import figure_of, keep_as_text, styled

RESIDUALS, CURVES = 0.22, 0.27  # the shares of a panel's height at which these end and begin


def plot(
    comparison: Comparison | xr.DataTree,
    name: str,
    *,
    ax: Axes | None = None,
    where: Mapping[str, Any] | None = None,
    x: str | None = None,
    series: str | None = None,
    show: str = "mean",
) -> Figure:
    """Draw the table `name` as the report does, and return the figure. A notebook shows it as is.

    `comparison` may also be a run's results.

    - `where` keeps the rows whose columns have some value, or one of a list, as in
      `{"viewer.iod": 0.05}`.
    - `x` and `series` are the columns that run along the x axis and that tell curves apart. Any
      other column that varies gets a panel for each value. Panels of one quantity share scales.
    - `ax` is axes of your own, on which one panel is drawn. Its legend goes where there are no
      data, and the y axis is extended if there is no such place.
    - `show` says what goes on `ax`: the "mean", the "residuals" of a curve, or the "theory" or
      another model of a table that is drawn as a picture.

    Fonts, lines, markers and the colour cycle follow your Matplotlib settings. Swept numbers take
    their colours, in order, from `image.cmap`, and a lone curve's figure takes `figure.figsize`.
    Only `text.usetex` is left off, so that names stay text.
    """
    comparison = comparison if isinstance(comparison, Comparison) else compare(comparison)
    if name not in comparison.tables:
        raise InputError(f"no table is named {name!r}. {suggestion(name, comparison.tables)}")
    table = comparison.tables[name]
    if table.plot is None:
        raise InputError(f"the table {name!r} has no figure")
    if ax is None and show != "mean":
        raise InputError(f"show={show!r} needs ax=, the axes to draw that on")
    frame = table.frame
    for column in filter(None, (*(where or {}), x, series)):
        if column not in frame and f"{column}_lo" not in frame:
            raise InputError(
                f"{name!r} has no column {column!r}. {suggestion(column, frame.columns)}"
            )
    for column, value in (where or {}).items():
        if column not in frame:
            raise InputError(
                f"{column!r} is in bins: choose one by its edge, {column}_lo or {column}_hi"
            )
        wanted, found = np.atleast_1d(value).tolist(), frame[column].unique().tolist()
        if missing := [each for each in wanted if each not in found]:
            raise InputError(f"no row has {column} = {missing[0]!r}: choose from {found}")
        frame = frame[frame[column].isin(wanted)]
    labels, worded = Labels(comparison.study), frame.replace(table.plot.words)
    with styled():
        if table.plot.kind == "psychometric":
            return plot_observers(comparison, worded, ax)
        if ax is not None:
            _draw_panel(table, worded, ax, (x, series), show, labels)
            keep_as_text([ax.xaxis.label, ax.yaxis.label])
            return figure_of(ax)
    return plot_table(table, frame, labels, x, series)


def plot_table(
    table: Table,
    frame: pd.DataFrame,
    labels: Labels,
    x: str | None = None,
    series: str | None = None,
) -> Figure:
    """Draw some rows of a table in a figure of their own. Psychometric functions need more."""
    assert table.plot is not None
    frame = frame.replace(table.plot.words)
    with styled():
        if table.plot.kind == "curve":
            figure = _curve_figure(table, frame, assign_roles(table, frame, x, series, labels))
        elif table.plot.kind == "polar":
            figure = _polar_figure(table, frame, labels)
        else:
            figure = _picture_figure(table, frame, labels)
        keep_as_text(figure.findobj(Text))
    return figure


def _draw_panel(
    table: Table,
    frame: pd.DataFrame,
    ax: Axes,
    choice: tuple[str | None, str | None],
    show: str,
    labels: Labels,
) -> None:
    assert table.plot is not None
    is_curve = table.plot.kind == "curve"
    roles = assign_roles(table, frame, *choice, labels) if is_curve else None
    if panels := varying(frame, roles.panels if roles else table.groups):
        raise InputError(f"one axes shows one value of {panels[0]!r}: choose it with where=")
    allowed = ["mean", "residuals"] if is_curve else ["mean", "theory", *table.models]
    if show not in allowed:
        raise InputError(f"show must be one of {allowed}, got {show!r}")
    if table.plot.kind == "polar":
        draw_polar(*grid_of(frame, table.plot, show), ax)
    elif roles is None:
        draw_joint(frame, table.plot, ax, show)
    elif show == "residuals":
        draw_residuals(table, frame, roles, ax)
    else:
        key = draw_curves(table, frame, roles, ax)
        reach_zero(ax)
        legend_within(ax, key)


def _curve_figure(table: Table, frame: pd.DataFrame, roles: Roles) -> Figure:
    plot, has_theory = table.plot or Plot(), bool(frame["theory"].notna().any())
    panels = panels_of(frame, roles.panels, roles.labels)
    titles = [title for title, _ in panels]
    if plot.panels in roles.panels and (plot.x_labels or not plot.y_label):
        titles = [title.partition("\n")[2] for title in titles]  # an axis says it already
    margins = Margins(bottom=Margins().bottom + _room_for_names(frame, roles.x))
    size = _panel_size(len(panels), has_theory, margins)
    sheet = Sheet(titles, panels_across(frame, roles.panels, 3), size, margins)

    key = Key("", {}, {})
    # The first axes on each scale, by the quantity that it shows.
    along: dict[str, Axes] = {}
    upright: dict[str, Axes] = {}
    residual: dict[str, Axes] = {}
    for place, (_, rows) in enumerate(panels):
        quantity = rows[plot.panels].iloc[0] if plot.panels else ""
        x, y = quantity if plot.x_labels else "", "" if plot.y_label else quantity
        ax = sheet.axes(place, CURVES * has_theory, sharex=along.get(x), sharey=upright.get(y))
        along.setdefault(x, ax)
        upright.setdefault(y, ax)
        own = draw_curves(table, rows, roles, ax)
        key = own._replace(models=key.models | own.models)
        ax.set_ylabel(wrap(ax.get_ylabel(), int(size[1] / LETTER) + 6))
        if has_theory:
            below = sheet.axes(place, 0, RESIDUALS, sharex=ax, sharey=residual.get(y))
            residual.setdefault(y, below)
            draw_residuals(table, rows, roles, below)
            ax.set_xlabel("")
            ax.tick_params(labelbottom=False)
    for ax in upright.values():
        reach_zero(ax)
    legend_above(sheet.figure, key)
    if len(panels) == 1 and _has_own_size():
        sheet.figure.set_size_inches(mpl.rcParams["figure.figsize"])
    return sheet.figure


def _has_own_size() -> bool:
    return bool(mpl.rcParams["figure.figsize"] != mpl.rcParamsDefault["figure.figsize"])


def _panel_size(count: int, has_theory: bool, margins: Margins) -> tuple[float, float]:
    if count == 1 and _has_own_size():
        width, height = (side / font_scale() for side in mpl.rcParams["figure.figsize"])
        return max(1, width - margins.left - margins.right), max(1, height - margins.bottom - 0.4)
    width = 4.4 if count == 1 else 2.8
    return width, 0.64 * width / (1 - CURVES * has_theory)


def _room_for_names(frame: pd.DataFrame, x: str | None) -> float:
    """Long names along the x axis are slanted, and reach further down."""
    if x is None or pd.api.types.is_numeric_dtype(values := column_of(frame, x)):
        return 0
    return 0.42 * LETTER * slanted_letters(values.unique())


def _polar_figure(table: Table, frame: pd.DataFrame, labels: Labels) -> Figure:
    assert table.plot is not None
    columns = varying(frame, table.groups)
    panels = panels_of(frame, columns, labels)
    grids = [grid_of(rows, table.plot, "mean") for _, rows in panels]
    densest = max(polar_density(*grid).max() for grid in grids)
    titles, margins = [title for title, _ in panels], Margins(0.42, 0.55, 0.3, 0.3)
    sheet = Sheet(titles, panels_across(frame, columns, 4), (1.9, 1.9), margins)
    for place, grid in enumerate(grids):
        ax = sheet.axes(place, projection="polar")
        mesh = draw_polar(*grid, ax, densest)
        ax.set_xlabel(f"angle: {table.plot.x_label}\nradius: {table.plot.y_label}", size="small")
    sheet.figure.colorbar(mesh, sheet.scale_axes(), label="density / greatest")
    return sheet.figure


def _picture_figure(table: Table, frame: pd.DataFrame, labels: Labels) -> Figure:
    assert table.plot is not None
    shown = {"mean": "measured"} | ({"theory": "theory"} if frame["theory"].notna().any() else {})
    columns = varying(frame, table.groups)
    panels = [
        ("\n".join(filter(None, [title, name * (len(shown) > 1)])), rows, column)
        for title, rows in panels_of(frame, columns, labels, MAX_PANELS // len(shown))
        for column, name in shown.items()
    ]
    across = 4 if len(shown) > 1 else panels_across(frame, columns, 4)
    side = 2.5 if len(panels) == 1 else 1.75
    sheet = Sheet([title for title, *_ in panels], across, (side, side), Margins(0.8, right=0.05))
    first = None
    for place, (_, rows, column) in enumerate(panels):
        ax = sheet.axes(place, sharex=first, sharey=first)
        mesh, first = draw_joint(rows, table.plot, ax, column), first or ax
        ax.set_ylabel(wrap(ax.get_ylabel(), int(side / LETTER) + 6))
    sheet.figure.colorbar(mesh, sheet.scale_axes(), label="\N{MINUS SIGN}ln P", extend="both")
    return sheet.figure
