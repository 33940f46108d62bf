"""Psychometric functions and their thresholds, of model observers and of people."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

from scenesim.comparison.compare import Comparison
from scenesim.comparison.psychometric import CRITERION, Threshold, share_correct
from scenesim.errors import InputError
from scenesim.measures.task import DIFFERENCE_LABELS, Observers
from scenesim.reporting.labels import Labels
from scenesim.reporting.layout import wrap
from scenesim.reporting.legends import Key, add_legend, legend_within
from scenesim.reporting.style import ShownFigure, figure_of, series_colors
from scenesim.studies.variant import describe_sweep, read_sweep
from scenesim.trials.task import DIFFERENCE

MAX_PANELS = 15
PANEL_INCHES = 2.5, 2.45
TITLE_LETTERS = 28  # that fit across a panel
WIDE = 12  # differences that span this factor get a logarithmic axis
MARKERS = "os^Dv<>PXph"


class Condition(NamedTuple):
    """The cells of an export's columns `condition` and `sweep`. Either may be empty."""

    name: str
    sweep: str

    def __str__(self) -> str:
        return ", ".join(filter(None, self))


@dataclass(frozen=True, eq=False)
class Function:
    """The answers of one observer or subject under one condition."""

    who: str
    condition: Condition
    points: pd.DataFrame  # difference, mean and sem; and theory, for a model
    fit: Threshold
    is_person: bool = False


def observers_functions(comparison: Comparison, rows: pd.DataFrame | None = None) -> list[Function]:
    """Return a run's functions, or those that some rows of its psychometric table belong to."""
    thresholds, table = (
        comparison.find(Observers, name) for name in ("thresholds", "psychometric")
    )
    if thresholds is None or table is None:
        raise InputError("this run has no model observers: its study needs a [task]")
    fits, functions = dict(list(thresholds.frame.groupby(thresholds.groups))), []
    for key, points in (table.frame if rows is None else rows).groupby(
        thresholds.groups, sort=False
    ):
        labels = dict(zip(thresholds.groups, key, strict=True))
        who, fit = labels.pop("observer"), fits[key].iloc[0][list(Threshold._fields)]
        condition = Condition(labels.get("condition", ""), describe_sweep(labels))
        functions.append(Function(who, condition, points, Threshold(*fit)))
    return functions


def plot_observers(comparison: Comparison, rows: pd.DataFrame, ax: Axes | None) -> Figure:
    task = comparison.study.variation.task
    assert task is not None
    drawing = Drawing(observers_functions(comparison, rows), task.ask, Labels(comparison.study))
    if ax is None:
        return drawing.figure()
    if len(drawing.conditions) > 1:
        raise InputError("one axes shows one condition and sweep point: choose it with where=")
    drawing.panels[0](ax)
    drawing.add_key(ax)
    return figure_of(ax)


@dataclass(frozen=True, eq=False)
class Drawing:
    """A panel for each condition, and one for all the thresholds. People are drawn over models."""

    functions: Sequence[Function]
    ask: str | None
    labels: Labels

    @cached_property
    def conditions(self) -> list[Condition]:
        return list(dict.fromkeys(each.condition for each in self.functions))

    @property
    def panels(self) -> list[Callable[[Axes], None]]:
        return [
            *(partial(self._draw_functions, one) for one in self.conditions),
            self._draw_thresholds,
        ]

    def figure(self) -> Figure:
        *curves, thresholds = self.panels
        panels = [*curves[:MAX_PANELS], thresholds]
        across = 3 if len(panels) == 3 else math.ceil(math.sqrt(len(panels)))
        down, key = math.ceil(len(panels) / across), self._key()
        width = max(across * PANEL_INCHES[0], 5.6)
        columns = max(1, int(width // (0.55 + 0.07 * max(map(len, key)))))
        rows = math.ceil(len(key) / columns)
        inches = width, down * PANEL_INCHES[1] + 0.2 * rows + 0.1
        figure = ShownFigure(figsize=inches, layout="constrained")
        for place, draw in enumerate(panels):
            ax = figure.add_subplot(down, across, place + 1)
            draw(ax)
            if place % across and draw is not thresholds:
                ax.set_ylabel("")
        if len(curves) > MAX_PANELS:
            figure.suptitle(f"The first {MAX_PANELS} of {len(curves)} conditions", size="medium")
        add_legend(figure, key, loc="outside lower center", ncols=math.ceil(len(key) / rows))
        return figure

    def add_key(self, ax: Axes) -> None:
        legend_within(ax, Key("", self._key(), {}))

    @cached_property
    def _looks(self) -> dict[tuple[bool, str], dict[str, Any]]:
        """Beside people, models are faint lines. Alone, either kind gets colours."""
        everyone = dict.fromkeys((each.is_person, each.who) for each in self.functions)
        models, people = ([one for one in everyone if one[0] is kind] for kind in (False, True))
        looks = {
            one: {"color": color, "marker": "o", "ms": 2.5 if people else 4, "lw": 1.1}
            | {"alpha": 0.65 if people else 1}
            for one, color in zip(models, series_colors(len(models)), strict=True)
        }
        greys = [str(level) for level in np.linspace(0, 0.55, len(people))]
        colors = greys if models or len(people) == 1 else series_colors(len(people))
        for one, color, marker in zip(people, colors, cycle(MARKERS)):
            looks[one] = {"color": color, "marker": marker, "ms": 4.5, "lw": 1.5, "zorder": 3}
        return looks

    def _key(self) -> dict[str, Line2D]:
        has_people = any(is_person for is_person, _ in self._looks)
        key = {
            f"{who} (model)" if has_people and not is_person else who: Line2D([], [], **look)
            for (is_person, who), look in self._looks.items()
        }
        if any(self._theory(each) is not None for each in self.functions):
            key["theory"] = Line2D([], [], ls="", marker="_", ms=10, color="0.15")
        return key

    def _theory(self, function: Function) -> Any:
        """It is left out where it only says that an observer without its cue must guess."""
        theory = function.points.get("theory")
        if theory is None or any(each.is_person for each in self.functions):
            return None
        return None if theory.isna().all() or (theory == 0.5).all() else theory

    @cached_property
    def _differences(self) -> Any:
        return np.unique(np.concatenate([each.points[DIFFERENCE] for each in self.functions]))

    def _scale(self, ax: Axes, axis: str) -> tuple[float, float]:
        """Make an axis one of differences, and return its limits."""
        least, most = self._differences[0], self._differences[-1] or 1
        smallest = self._differences[self._differences > 0].min(initial=most)
        limits = least - 0.05 * most, 1.05 * most
        if most >= WIDE * smallest:
            options = {} if least else {"linthresh": smallest, "linscale": 0.3}
            getattr(ax, f"set_{axis}scale")("log" if least else "symlog", **options)
            limits = least / 1.4 if least else -0.3 * smallest, 1.4 * most
            ticks = getattr(ax, f"{axis}axis")
            steps = (1,) if most > 300 * smallest else (1, 3)
            places = LogLocator(subs=steps).tick_values(smallest, most)
            ticks.set_ticks([*[0] * (not least), *places[places >= smallest / 1.4]])
            ticks.set_major_formatter("{x:g}")
            ticks.set_minor_formatter(NullFormatter())
        getattr(ax, f"set_{axis}lim")(limits)
        return limits

    def _phrases(self, condition: Condition) -> list[str]:
        return list(filter(None, [condition.name, *self.labels.of_sweep(condition.sweep)]))

    def _draw_functions(self, condition: Condition, ax: Axes) -> None:
        self._scale(ax, "x")
        for level in 0.5, CRITERION:
            ax.axhline(level, color="0.8", lw=0.6, zorder=0)
        for each in self.functions:
            if each.condition == condition:
                self._draw_function(each, ax)
        lowest = min(
            (each.points["mean"] - each.points["sem"].fillna(0)).min() for each in self.functions
        )
        ax.set_ylim(max(min(lowest, 0.45), 0) - 0.02, 1.02)
        ax.set_title(wrap("\n".join(self._phrases(condition)), TITLE_LETTERS))
        ax.set(xlabel=self._label("difference"), ylabel="proportion correct")

    def _draw_function(self, function: Function, ax: Axes) -> None:
        points, fit = function.points.sort_values(DIFFERENCE), function.fit
        look = self._looks[function.is_person, function.who]
        x, y = points[DIFFERENCE], points["mean"]
        ax.errorbar(x, y, points["sem"], **_but(look, ls="", elinewidth=0.7, mew=0))
        if math.isnan(fit.exponent):
            ax.plot(x, y, **_but(look, marker="", ls=":"))
        else:
            dense = np.union1d(np.geomspace(x[x > 0].min(), x.max()), np.linspace(x.min(), x.max()))
            fitted = share_correct(dense, fit.threshold, fit.exponent, fit.lapse)
            ax.plot(dense, fitted, **_but(look, marker=""))
        if (theory := self._theory(function)) is not None:
            ax.plot(function.points[DIFFERENCE], theory, "_", ms=10, color=look["color"])

    def _draw_thresholds(self, ax: Axes) -> None:
        """A threshold outside the differences is an arrowhead at the edge."""
        limits, shown = self._scale(ax, "y"), self.conditions[:MAX_PANELS]
        order, most = list(self._looks), self._differences[-1]
        for each in self.functions:
            if each.condition not in shown:
                continue
            look, fit = self._looks[each.is_person, each.who] | {"ms": 4.5}, each.fit
            dodge = 0.7 * ((order.index((each.is_person, each.who)) + 0.5) / len(order) - 0.5)
            x = shown.index(each.condition) + dodge
            if math.isnan(fit.threshold):
                y, marker = (limits[1], "^") if fit.high > most else (limits[0], "v")
                ax.plot(x, y, **_but(look, marker=marker, mfc="white", clip_on=False))
            else:
                ax.plot([x, x], np.clip([fit.low, fit.high], *limits), **_but(look, marker=""))
                ax.plot(x, fit.threshold, **_but(look, mew=0))
        names, setting = self._name_places(shown)
        is_crowded = len(names) * max(map(len, names)) > TITLE_LETTERS
        ax.set_xlabel(setting)
        ax.set_xticks(
            range(len(shown)),
            names,
            rotation=35 * is_crowded,
            ha="right" if is_crowded else "center",
            rotation_mode="anchor",
        )
        ax.set(xlim=(-0.5, len(shown) - 0.5), ylabel=self._label("threshold"))
        ax.set_title("75% thresholds", pad=9)

    def _name_places(self, conditions: list[Condition]) -> tuple[list[str], str]:
        """Return a tick for each, and a label for the axis if just one setting is swept."""
        sweeps = [read_sweep(each.sweep) for each in conditions]
        keys = {key for sweep in sweeps for key in sweep}
        if len(keys) != 1 or not all(sweeps):
            return [", ".join(self._phrases(each)) for each in conditions], ""
        key = keys.pop()
        names = [
            ", ".join(filter(None, [each.name, sweep[key]]))
            for each, sweep in zip(conditions, sweeps, strict=True)
        ]
        return names, wrap(str(self.labels[key]), TITLE_LETTERS)

    def _label(self, word: str) -> str:
        return DIFFERENCE_LABELS.get(self.ask or "", DIFFERENCE).replace(DIFFERENCE, word)


def _but(look: dict[str, Any], **changes: Any) -> dict[str, Any]:
    return look | changes
