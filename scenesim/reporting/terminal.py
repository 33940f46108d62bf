"""A run's verdicts, as the commands print them."""

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from scenesim.comparison.compare import Comparison
from scenesim.comparison.tables import Table as ResultTable
from scenesim.comparison.thresholds import TRIALS_FOR_RISE
from scenesim.comparison.verdicts import Verdict
from scenesim.measures.canopy import Canopy
from scenesim.measures.task import Observers
from scenesim.reporting import wording
from scenesim.reporting.labels import Labels
from scenesim.reporting.precision import describe_precision
from scenesim.reporting.progress import console
from scenesim.reporting.series import split

MAX_ROWS = 24
COLORS = {Verdict.CONSISTENT: "green", Verdict.INCONSISTENT: "bold red", Verdict.UNTESTED: "yellow"}


def print_verdicts(comparison: Comparison) -> None:
    screen, rows = console(), wording.verdict_rows(comparison)
    overall, sentence = wording.headline(comparison)
    screen.print(Text(comparison.study.title, "bold") + f": {wording.scene_count(comparison)}")
    if comparison.precision:
        screen.print(describe_precision(comparison.precision))
    if wording.has_tests(comparison):
        shown = wording.summed_rows(comparison)
        if len(shown) > MAX_ROWS:
            shown = [row for row in shown if row.verdict is Verdict.INCONSISTENT]
        if shown:
            screen.print(_verdict_table(shown[:MAX_ROWS]), soft_wrap=False)
        if more := len(shown[MAX_ROWS:]):
            screen.print(f"The report lists {more} more that are inconsistent.")
        screen.print(sentence, style=COLORS[overall])
    if strength := wording.strength(comparison):
        screen.print(strength)
    hopeless = [row for row in rows if row.verdict is Verdict.UNTESTED and not row.scenes_needed]
    for reason in dict.fromkeys(row.reason for row in hopeless):
        screen.print(f"untested: {reason}")
    if thresholds := comparison.find(Observers, "thresholds"):
        frame = thresholds.frame.drop(columns=["exponent", "lapse"])
        frame = frame.rename(columns={TRIALS_FOR_RISE: TRIALS_FOR_RISE.replace("_", " ")})  # wraps
        _print_if_short(comparison, frame, screen, thresholds.title)
    elif indices := comparison.find(Canopy, ""):
        frame = indices.frame.filter([*indices.groups, "quantity", "mean", "sem", "theory"])
        _print_if_short(comparison, frame, screen, indices.title)
    elif (scores := _scores_by_algorithm(comparison)) is not None:
        _print_if_short(comparison, scores, screen, "Errors over all pixels")
        for table in comparison.tables.values():
            if table.measure.is_score and table.own_name == "minus" and len(scores) <= MAX_ROWS:
                _print_differences(comparison, table, screen)
    elif not rows:  # a run without verdicts shows its numbers instead
        for table in list(comparison.tables.values())[:1]:
            _print_if_short(comparison, table.frame, screen, table.title)


def _scores_by_algorithm(comparison: Comparison) -> pd.DataFrame | None:
    """Return a row for each algorithm and variant, with a column for each metric."""
    tables = [own for own in comparison.tables.values() if own.algorithm]
    frames = [own.frame.assign(algorithm=own.algorithm) for own in tables if not own.own_name]
    if not frames:
        return None
    overall, rows = pd.concat(frames).query("pixels == 'all'"), ["algorithm", *tables[0].groups]
    return overall.pivot_table("mean", rows, "metric", sort=False).reset_index()


def _print_differences(comparison: Comparison, table: ResultTable, screen: Console) -> None:
    """One algorithm less another. Their `epe` may be over different pixels, but `bad2` is not."""
    rows = table.frame.query("pixels == 'all' and metric == 'bad2'").dropna(subset="mean")
    name = table.name.replace("_minus_", " minus ")
    for place, own in split(rows, table.groups, Labels(comparison.study)):
        mean, sem = own.iloc[0][["mean", "sem"]]
        error = "" if pd.isna(sem) else f" ± {sem:.2g} (standard error)"
        screen.print(Text(f"{name}{place and f' ({place})'}: bad2 {mean:+.3g}{error}"))


def _verdict_table(rows: list[wording.VerdictRow]) -> Table:
    headings = ["statistic", "largest\nerror", "detectable\nerror", "p", "verdict"]
    if any(row.scenes_needed for row in rows):
        headings.append("scenes\nneeded")
    table = Table(*headings, box=box.SIMPLE_HEAD)
    for row in rows:
        name = Text(f"{row.table} ({row.place})" if row.place else row.table)
        verdict = Text(row.verdict, COLORS[row.verdict])
        cells = name, row.error, row.detectable, row.p, verdict, row.scenes_needed
        table.add_row(*cells[: len(headings)])
    return table


def _print_if_short(
    comparison: Comparison, frame: pd.DataFrame, screen: Console, title: str
) -> None:
    if len(frame) <= 2 * MAX_ROWS:
        shown = frame.dropna(axis=1, how="all")
        table = Table(
            box=box.SIMPLE_HEAD, title=Text(title), title_justify="left", padding=(0, 0, 0, 1)
        )
        for heading in wording.headings(comparison, shown.columns):
            table.add_column(Text(heading), overflow="fold")
        for row in shown.itertuples(index=False):
            table.add_row(*(Text(wording.number(value, 3)) for value in row))
        screen.print(table, soft_wrap=False)
