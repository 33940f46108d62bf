"""Algorithms that were scored on the same scenes, side by side."""

from dataclasses import replace

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from scenesim.comparison.compare import Comparison
from scenesim.comparison.tables import Table
from scenesim.measures.estimate import Plot
from scenesim.reporting.curves import draw_curves
from scenesim.reporting.figures import plot_table
from scenesim.reporting.labels import Labels
from scenesim.reporting.layout import Margins, Sheet, panels_of
from scenesim.reporting.legends import legend_above
from scenesim.reporting.series import assign_roles, varying
from scenesim.reporting.style import keep_as_text, styled

COLUMNS = ["", "by_edge", "by_depth", "by_class"]  # a score's tables
MAX_VARIANTS = 4


def rivals(comparison: Comparison) -> dict[str, list[str]]:
    """Return the algorithms of each kind that has several."""
    by_kind: dict[str, list[str]] = {}
    for table in comparison.tables.values():
        if table.algorithm and not table.own_name and table.frame["mean"].notna().any():
            by_kind.setdefault(table.measure.kind, []).append(table.algorithm)
    return {kind: names for kind, names in by_kind.items() if len(names) > 1}


def plot_algorithms(comparison: Comparison, names: list[str]) -> Figure:
    """Draw bad2, with a row for each variant and a column for each way to group the pixels."""
    labels, tables = Labels(comparison.study), [_joined(comparison, names, own) for own in COLUMNS]
    columns = [
        panels_of(table.frame, varying(table.frame, table.groups), labels, MAX_VARIANTS)
        for table in tables
    ]
    panels = [panel for row in zip(*columns, strict=True) for panel in row]
    with styled():
        titles = [panel.title for panel in panels]
        sheet = Sheet(titles, len(tables), (2.3, 1.7), Margins(left=0.75, bottom=0.7))
        tops: dict[int, Axes] = {}  # each column has one scale
        for place, (_, rows) in enumerate(panels):
            column = place % len(tables)
            table, ax = tables[column], sheet.axes(place, sharey=tops.get(column))
            tops.setdefault(column, ax)
            key = draw_curves(table, rows, assign_roles(table, rows, None, "algorithm", labels), ax)
        for ax in tops.values():
            top = ax.get_ylim()[1]
            ax.set_ylim(-0.02 * top, top)
        legend_above(sheet.figure, key._replace(title=""))
        keep_as_text(sheet.figure.findobj(Text))
    return sheet.figure


def plot_along_variants(comparison: Comparison, names: list[str]) -> Figure:
    """Draw bad2 along the sweep or the conditions, with a panel for each kind of pixel."""
    table = _joined(comparison, names, "")
    titles = {"pixels": {"all": "all pixels", "both": "seen in both pictures"}}
    bad2 = table.frame["metric"].iloc[0]
    plot = Plot(y_label=bad2, series="algorithm", panels="pixels", words=titles)
    return plot_table(replace(table, plot=plot), table.frame, Labels(comparison.study))


def _joined(comparison: Comparison, names: list[str], own_name: str) -> Table:
    """Return one table's bad2 for all the algorithms."""
    tables = [own for own in comparison.tables.values() if own.own_name == own_name]
    tables = [own for own in tables if own.algorithm in names]
    frames = [own.frame.assign(algorithm=own.algorithm) for own in tables]
    frame = pd.concat(frames, ignore_index=True).query("metric == 'bad2'")
    first, plot = tables[0], tables[0].plot
    assert plot is not None
    if plot.series:  # the groups of pixels move to the x axis, without those that are empty
        frame = frame[frame.groupby(plot.series)["mean"].transform("count") > 0]
        plot = replace(plot, x=plot.series, series=None)
    return replace(first, frame=frame.replace(plot.words), plot=plot)
