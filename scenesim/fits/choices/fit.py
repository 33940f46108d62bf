"""Each subject's psychometric function and threshold in each condition, beside the models'."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from scenesim.comparison.compare import Comparison, compare
from scenesim.comparison.psychometric import MAX_LAPSE, fit_threshold
from scenesim.errors import InputError
from scenesim.fits.base import Files, Fit, Layout
from scenesim.fits.choices.table import LABELS, Columns, read_choices
from scenesim.fits.people import Source
from scenesim.formats.files import PathLike
from scenesim.output.folder import Kind
from scenesim.reporting import style
from scenesim.reporting.labels import Labels
from scenesim.reporting.psychometric import Condition, Drawing, Function, observers_functions
from scenesim.trials.task import DIFFERENCE, MAX_DIFFERENCES, UNITS

MAX_FUNCTIONS = 2000
BELOW_CHANCE = 0.001  # the p at which a subject is said to do worse than guessing


@dataclass(frozen=True, eq=False, repr=False)
class ChoiceFit(Fit):
    """People's psychometric functions and thresholds."""

    kind = Kind("a fit to choices")

    thresholds: pd.DataFrame
    """A row for each subject and condition, with the columns of a run's table of that name."""
    psychometric: pd.DataFrame
    """The share correct at each difference, as `mean` and `sem`."""
    confidence: float
    notes: tuple[str, ...]
    drawing: Drawing

    @property
    def estimates(self) -> pd.DataFrame:
        """The thresholds. One that lies outside the differences is NaN."""
        table = self.thresholds.rename(columns={"threshold": "estimate"})
        table.insert(table.columns.get_loc("estimate"), "parameter", "threshold")
        return table.drop(columns=["trials", "exponent", "lapse"])

    def __str__(self) -> str:
        unit = f", in {UNITS[self.drawing.ask]}" if self.drawing.ask in UNITS else ""
        title = f"75% thresholds{unit}, with {100 * self.confidence:g}% intervals"
        shown = self.thresholds.drop(columns=[] if self.thresholds["note"].any() else "note")
        table = shown.to_string(index=False, float_format="{:.3g}".format, na_rep="")
        return "\n".join([title, table, *self.notes])

    def plot(self, ax: Axes | None = None, panel: int = 0) -> Figure:
        """Draw all the panels or, on `ax`, one: the conditions in turn, and last the thresholds."""
        with style.styled():
            if ax is None:
                return self.drawing.figure()
            figure = super().plot(ax, panel)
            self.drawing.add_key(ax)
        return figure

    def _layout(self) -> Layout:
        return Layout(self.drawing.panels, "0", (5, 4))

    def _files(self) -> Files:
        return {"thresholds.csv": self.thresholds, "psychometric.csv": self.psychometric}


def fit_choices(
    trials: Source | Sequence[Source],
    *,
    models: Comparison | xr.DataTree | PathLike | None = None,
    response: str | None = None,
    keys: Mapping[str, str] | None = None,
    subject: str | None = None,
    lapse: float | None = None,
    confidence: float = 0.95,
) -> ChoiceFit:
    """Fit people's answers to a task: an export's trials.csv, with a column of responses added.

    `trials` are CSV files or DataFrames. The other arguments are the options of
    docs/commands.md#fit-choices, with `keys` a dict such as `{"f": "left"}`.
    """
    if not 0 < confidence < 1:
        raise InputError(f"confidence must lie between 0 and 1, got {confidence!r}")
    if lapse is not None and not 0 <= lapse <= MAX_LAPSE:
        raise InputError(f"lapse must lie from 0 to {MAX_LAPSE}, got {lapse!r}")
    table, notes = read_choices(trials, Columns(response, subject, keys or {}))
    groups = table.groupby(list(LABELS), sort=False)
    if len(groups) > MAX_FUNCTIONS or groups[DIFFERENCE].nunique().max() > MAX_DIFFERENCES:
        raise InputError(
            f"a fit takes up to {MAX_FUNCTIONS:,} subjects times conditions, with up to "
            f"{MAX_DIFFERENCES} differences each"
        )
    # Trials come shuffled, so their order says nothing.
    in_order = sorted(groups, key=lambda group: [_natural(label) for label in group[0]])
    functions, rows, points = [], [], []
    for (who, condition, sweep), own in in_order:
        shares = own.groupby(DIFFERENCE)["correct"].agg(trials="size", mean="mean").reset_index()
        shares["sem"] = np.sqrt(shares["mean"] * (1 - shares["mean"]) / shares["trials"])
        arrays = (shares[column].to_numpy() for column in (DIFFERENCE, "mean", "trials"))
        fit = fit_threshold(*arrays, confidence=confidence, lapse=lapse)
        labels = dict(zip(LABELS, (who, condition, sweep), strict=True))
        functions.append(Function(who, Condition(condition, sweep), shares, fit, True))
        rows.append(labels | {"trials": len(own)} | fit._asdict())
        points.append(pd.DataFrame(labels | dict(shares)))
    notes += _below_chance(table)
    ask, study = table["ask"].iloc[0] or None, None
    if models is not None:
        comparison = models if isinstance(models, Comparison) else compare(models)
        beside, ask = _models_beside(comparison, functions, ask)
        functions, study = beside + functions, comparison.study
    unused = [label for label in LABELS if (table[label] == "").all()]
    thresholds, psychometric = (
        frame.drop(columns=unused)
        for frame in (pd.DataFrame(rows), pd.concat(points, ignore_index=True))
    )
    drawing = Drawing(functions, ask, Labels(study))
    return ChoiceFit(thresholds, psychometric, confidence, tuple(notes), drawing)


def _below_chance(table: pd.DataFrame) -> list[str]:
    """Swapped keys would otherwise pass for a subject who cannot do the task."""
    scores = table.groupby("subject", sort=False)["correct"].agg(["sum", "size"]).astype(int)
    return [
        f"{who} is right on only {correct:,} of {trials:,} trials, which is worse than guessing: "
        "check that the keys are not swapped."
        for who, correct, trials in scores.itertuples()
        if special.bdtr(correct, trials, 0.5) < BELOW_CHANCE
    ]


def _natural(label: str) -> list[str | float]:
    """Sort numbers within text by their size."""
    parts = re.split(r"(\d+(?:\.\d+)?)", label)
    return [float(part) if place % 2 else part for place, part in enumerate(parts)]


def _models_beside(
    comparison: Comparison, people: list[Function], ask: str | None
) -> tuple[list[Function], str]:
    """Return the observers' functions in the people's conditions, and what the run asks."""
    functions, task = observers_functions(comparison), comparison.study.variation.task
    assert task is not None
    if ask not in (None, task.ask):
        raise InputError(f"the trials ask which is {ask}, but the models' run which is {task.ask}")
    theirs, ours = ({each.condition for each in group} for group in (people, functions))
    if not theirs & ours:
        raise InputError(
            f"the models' run has the conditions {sorted(map(str, ours))[:8]}, but the trials "
            f"have {sorted(map(str, theirs))[:8]}: run the study that was exported"
        )
    shared = [each for each in functions if each.condition in theirs]
    # An observer without its cue would only repeat the line of chance.
    return [each for each in shared if (each.points["mean"] != 0.5).any()], task.ask
