"""A report's work, shared with a second process. Importing this loads no large library.

While this process imports Matplotlib and draws the scene, the second compares the results with
theory. Then both draw the tables.
"""

import sys
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from scenesim.reporting import FigureFormat
from scenesim.runs.second_process import NO_PROCESS, SecondProcess

if TYPE_CHECKING:
    import xarray as xr

    from scenesim.comparison.compare import Comparison
    from scenesim.comparison.tables import Table
    from scenesim.comparison.verdicts import Judgement
    from scenesim.studies.study import Study


def prepare_report(second: SecondProcess) -> SecondProcess:
    """Have a second process get ready, and return the one to give `make_report`."""
    if "matplotlib" in sys.modules:  # its settings may have been changed, in this process alone
        return NO_PROCESS
    second.offer(_get_ready)
    return second


@cache
def _get_ready() -> None:
    """Import all that a report needs, and load the fonts."""
    import scipy.special  # noqa: F401

    from scenesim.reporting import report, style  # noqa: F401

    figure = style.ShownFigure(figsize=(1, 1))
    figure.subplots()
    style.as_files(figure, ["png"])


def make_report(
    folder: Path,
    results: "xr.DataTree",
    figure_format: FigureFormat,
    shown: bool,
    second: SecondProcess,
    study: "Study | None" = None,
) -> "Comparison":
    """Write the report and, if `shown`, print its verdicts. `study` draws what its file cannot."""
    judged = second.offer(partial(_judge, results))

    from scenesim.comparison.compare import Comparison
    from scenesim.reporting.report import draw_scene, write_report
    from scenesim.reporting.terminal import print_verdicts
    from scenesim.runs.stored import StoredRun

    run = StoredRun(results)
    scene = draw_scene(run, study)
    comparison = Comparison(run, run.study, *judged())
    write_report(folder, comparison, scene, figure_format, second, study)
    if shown:
        print_verdicts(comparison)
        print(f"Report: {folder / 'report.html'}")
    return comparison


def _judge(results: "xr.DataTree") -> tuple[dict[str, "Table"], list["Judgement"]]:
    """Return the parts of a comparison that can be pickled."""
    from scenesim.comparison.compare import compare

    comparison = compare(results)
    return comparison.tables, comparison.judgements
