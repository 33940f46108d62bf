"""Measurements with error bars over their theory, and the residuals."""

import re
from itertools import cycle
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from scenesim.comparison.tables import Table
from scenesim.geometry.arrays import Floats
from scenesim.measures.estimate import Plot
from scenesim.reporting.labels import briefly, is_name
from scenesim.reporting.legends import Key
from scenesim.reporting.series import Roles, column_of, series_of
from scenesim.reporting.style import ink

MAX_MODEL_SERIES = 4  # with more curves than this, only our own theory is drawn
MAX_TICKS = 7  # a sweep of no more values than this has a tick at each
DASHES = ["--", ":", "-."]
MARKERS = ["s", "D", "^", "v"]
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Curve(NamedTuple):
    rows: pd.DataFrame
    x: Floats
    color: Any
    is_line: bool  # its points lie along a scale, and not over names


def draw_curves(table: Table, frame: pd.DataFrame, roles: Roles, ax: Axes) -> Key:
    """Draw the measurements over their models, and return what a legend should say."""
    plot, is_alone = table.plot or Plot(), len(roles.colors) == 1
    models = [("theory", "-", 0.9)]
    if len(roles.colors) <= MAX_MODEL_SERIES:
        models += [(name, dash, 0.7) for name, dash in zip(table.models, cycle(DASHES))]
    key = _series_key(roles)
    for curve in _curves(table, frame, roles, ax):
        looks: dict[str, dict[str, Any]] = {}
        for name, dash, weight in models:
            line = {"ls": dash, "lw": _width(weight), "marker": ""}
            looks[name] = line if curve.is_line else {"ls": "", "marker": "_", "ms": _size(2.7)}
        for name, marker in zip(table.references, cycle(MARKERS)):
            looks[name] = {"ls": "", "marker": marker, "mfc": "none", "ms": _size(1.2)}
        for name, look in looks.items():
            if np.isfinite(values := curve.rows[name].to_numpy()).any():
                ax.plot(curve.x, values, color=ink() if is_alone else curve.color, **look)
                words = name if name in table.references else name.replace("_", " ")
                key.models[words] = Line2D([], [], color=ink(), **look)
        is_joined = curve.is_line and frame["theory"].isna().all()  # or it would pass for theory
        _points(ax, curve, curve.rows["mean"].to_numpy(), "-" if is_joined else "")
    ax.set_ylabel(_quantity(table, frame))
    if plot.is_log:
        ax.set_yscale("log")
        _tick_decades(ax.yaxis)
        ax.relim()  # by the points alone, since an error bar may reach down to nothing
    return key


def _quantity(table: Table, frame: pd.DataFrame) -> str:
    plot = table.plot or Plot()
    if plot.series == "quantity" and frame["quantity"].nunique() == 1:  # no legend names it
        return str(frame["quantity"].iloc[0])
    if plot.y_label:
        return plot.y_label
    return str(frame[plot.panels].iloc[0]) if plot.panels else table.name.replace("_", " ")


def reach_zero(ax: Axes) -> None:
    """Start a scale at 0 if its values come near that, once all that shares it is drawn."""
    low, high = ax.get_ylim()
    if ax.get_yscale() == "linear" and 0 < low < 0.35 * high:
        ax.set_ylim(-0.02 * high, high)


def draw_residuals(table: Table, frame: pd.DataFrame, roles: Roles, ax: Axes) -> Key:
    """Draw the measurement less the theory, over the band within which the formula is accurate."""
    ax.axhline(0, color=ink(), lw=_width(0.5))
    for curve in _curves(table, frame, roles, ax):
        _points(ax, curve, (curve.rows["mean"] - curve.rows["theory"]).to_numpy(), "")
        if curve.is_line and "theory_accuracy" in curve.rows:
            band = curve.rows["theory_accuracy"].to_numpy()
            ax.fill_between(curve.x, -band, band, color=curve.color, alpha=0.15, lw=0)
    unit = re.search(r" \(.*\)$", _quantity(table, frame))
    ax.set_ylabel("residual" + (unit[0] if unit else ""))
    return _series_key(roles)


def _series_key(roles: Roles) -> Key:
    dots = {
        name: Line2D([], [], ls="", marker="o", ms=_size(0.8), mew=0, color=color)
        for name, color in zip(briefly(roles.colors), roles.colors.values(), strict=True)
    }
    if roles.series is None or roles.series in ("condition", "quantity"):
        return Key("", dots, {})
    return Key(str(roles.labels[roles.series]), dots, {})


def _curves(table: Table, frame: pd.DataFrame, roles: Roles, ax: Axes) -> list[Curve]:
    """Lay out the x axis, and return the curves along it."""
    plot = table.plot or Plot()
    values = column_of(frame, roles.x) if roles.x else pd.Series("", index=frame.index)
    is_line = pd.api.types.is_numeric_dtype(values)
    ax.set_xlabel(_x_label(plot, frame, roles, values))
    if plot.is_log:
        frame = frame.assign(mean=frame["mean"].where(frame["mean"] > 0))
    if not is_line:
        values = pd.Series(_tick_names(values, ax), index=values.index)
    elif roles.x in table.groups:
        _tick_sweep(np.unique(values), ax)
    elif plot.is_log and roles.x == plot.x:
        if f"{plot.x}_lo" in frame:  # the middle of a bin, on this scale
            frame = frame[(frame[f"{plot.x}_lo"] > 0) & np.isfinite(frame[f"{plot.x}_hi"])]
            values = np.sqrt(frame[f"{plot.x}_lo"] * frame[f"{plot.x}_hi"])
        ax.set_xscale("log")
        _tick_decades(ax.xaxis)
    elif pd.api.types.is_integer_dtype(values):
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    series, curves = series_of(frame, roles.series), []
    for place, (value, color) in enumerate(roles.colors.items()):
        x = values[frame.index[series == value]].sort_values(kind="stable")
        dodge = 0 if is_line else 0.7 * ((place + 0.5) / len(roles.colors) - 0.5)
        if len(x):
            curves.append(Curve(frame.loc[x.index], x.to_numpy(np.float64) + dodge, color, is_line))
    return curves


def _x_label(plot: Plot, frame: pd.DataFrame, roles: Roles, values: Any) -> str:
    if roles.x == plot.x:
        return plot.x_labels[frame[plot.panels].iloc[0]] if plot.x_labels else plot.x_label
    ticks_say_it = roles.x in ("condition", plot.series) and all(map(is_name, values))
    return str(roles.labels[roles.x]) if roles.x and not ticks_say_it else ""


def slanted_letters(names: Any) -> int:
    """Return the length of the longest name if they must be slanted to fit along x, or else 0."""
    longest = max(len(str(name)) for name in names)
    return longest if len(names) * longest > 36 else 0


def _tick_names(values: Any, ax: Axes) -> Any:
    """Give each name a tick, and return each value's place."""
    places, names = pd.factorize(values)
    is_crowded = bool(slanted_letters(names))
    ax.set_xticks(
        range(len(names)),
        names,
        rotation=25 * is_crowded,
        ha="right" if is_crowded else "center",
        rotation_mode="anchor",
        parse_math=False,
        usetex=False,
    )
    ax.set_xlim(-0.6, len(names) - 0.4)
    return places


def _tick_sweep(values: Floats, ax: Axes) -> None:
    """A sweep that goes up by factors gets a log scale, and a short one a tick at each value."""
    is_log = len(values) > 2 and 0 < 8 * values[0] <= values[-1]
    is_log = is_log and _evenness(np.log(values)) > _evenness(values)
    if is_log:
        ax.set_xscale("log")
        _tick_decades(ax.xaxis)
    if 1 < len(values) <= MAX_TICKS and _evenness(np.log(values) if is_log else values) > 0.12:
        ax.set_xticks(values)
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: _signed(value)))


def _evenness(ascending: Floats) -> float:
    """The least step, as a share of the whole span."""
    return float(np.diff(ascending).min() / np.ptp(ascending))


def _tick_decades(axis: Axis) -> None:
    """Matplotlib's own labels need its typesetter of mathematics, which is slow to load."""

    def label(value: float, _: object) -> str:
        power = np.log10(value)
        if abs(power) < 3 or not np.isclose(power, round(power)):
            return f"{value:g}"
        return "10" + str(round(power)).translate(SUPERSCRIPTS)

    axis.set_major_locator(LogLocator())
    axis.set_major_formatter(FuncFormatter(label))
    axis.set_minor_locator(NullLocator())


def _signed(value: float) -> str:
    return f"{value:.5g}".replace("-", "\N{MINUS SIGN}")


def _points(ax: Axes, curve: Curve, y: Floats, line: str) -> None:
    x, error = curve.x, curve.rows["sem"].to_numpy()
    size = _size(0.7 if len(x) <= 30 else 0.5)
    ax.vlines(x, y - error, y + error, color=curve.color, lw=_width(0.7), linestyles="-")
    ax.plot(x, y, ls=line, lw=_width(0.6), marker="o", ms=size, mew=0, color=curve.color)


def _width(weight: float) -> float:
    return float(weight * mpl.rcParams["lines.linewidth"])


def _size(weight: float) -> float:
    return float(weight * mpl.rcParams["lines.markersize"])
