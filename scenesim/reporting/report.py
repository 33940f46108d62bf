"""Everything in a run's folder that is drawn from its results."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from scenesim.comparison.compare import Comparison
from scenesim.comparison.responses import response_blocks
from scenesim.comparison.tables import Table
from scenesim.errors import InputError
from scenesim.formats.tables import write_table
from scenesim.output.folder import OutputFolder
from scenesim.reporting import FigureFormat
from scenesim.reporting.algorithms import plot_algorithms, plot_along_variants, rivals
from scenesim.reporting.figures import plot, plot_table
from scenesim.reporting.labels import Labels
from scenesim.reporting.page import Picture, make_page
from scenesim.reporting.scenes import plot_scene
from scenesim.reporting.skies import plot_skies
from scenesim.reporting.stimuli import plot_stimuli
from scenesim.reporting.style import FigureFiles, as_files, formats_to_save, save_figure
from scenesim.runs.folder import REPORT
from scenesim.runs.second_process import SecondProcess
from scenesim.runs.stored import StoredRun
from scenesim.studies.study import Study


def draw_scene(run: StoredRun, study: Study | None) -> Figure | InputError:
    """Return the figure of the first scene, or why it cannot be drawn."""
    try:
        first = study.trial(0) if study else run.first_trial()
        drawn = study or run.study
        return plot_stimuli(drawn) or plot_skies(drawn) or plot_scene(first)
    except InputError as error:
        return error


def write_report(
    folder: Path,
    comparison: Comparison,
    first_scene: Figure | InputError,
    figure_format: FigureFormat,
    second: SecondProcess,
    study: Study | None = None,
) -> None:
    """Write the tables, summary, figures and page. `study` can draw what its file cannot."""
    with OutputFolder(folder, REPORT) as output:

        def embed(name: str, figure: Figure) -> Picture:
            return _picture(save_figure(figure, output, f"figures/{name}", figure_format))

        offered: dict[str, Callable[[], FigureFiles]] = {}
        figures, labels = {}, Labels(comparison.study)
        for name, table in comparison.tables.items():
            if not table.plot or table.frame["mean"].isna().all():
                continue
            if table.plot.kind == "psychometric":  # it draws on other tables too
                figures[name] = embed(name, plot(comparison, name))
            else:
                formats = formats_to_save(output, f"figures/{name}", figure_format)
                offered[name] = second.offer(partial(_draw_table, table, labels, formats))
        _write_numbers(comparison, output)
        if isinstance(first_scene, InputError):
            scene, no_scene = None, str(first_scene)
        else:
            scene, no_scene = embed("scene", first_scene), ""
        error_maps = _error_maps(comparison, study or comparison.run.study, folder, embed)
        overviews = []
        for kind, names in rivals(comparison).items():
            if len(comparison.study.variants) > 1:
                overviews.append(embed(f"{kind}.sweep", plot_along_variants(comparison, names)))
            overviews.append(embed(f"{kind}.algorithms", plot_algorithms(comparison, names)))
        for name in reversed(offered):  # from the last, until the two processes meet
            files = offered[name]()
            files.write(output, f"figures/{name}")
            figures[name] = _picture(files)
        page = make_page(comparison, figures, scene, no_scene, error_maps, overviews)
        output.write("report.html", page)


def _draw_table(table: Table, labels: Labels, formats: list[str]) -> FigureFiles:
    return as_files(plot_table(table, table.frame, labels), formats)


def _picture(files: FigureFiles) -> Picture:
    return Picture.of(files.contents["png"], files.inches)


def _error_maps(
    comparison: Comparison, study: Study, folder: Path, embed: Callable[[str, Figure], Picture]
) -> dict[str, Picture]:
    pictures = {}
    for name, measure in comparison.study.variants[0].measures.items():
        if not measure.is_score:
            continue
        from scenesim.reporting.error_maps import WIDTH, plot_error_maps

        try:
            pictures[name] = embed(f"{name}.errors", plot_error_maps(comparison, name, study))
        except InputError:  # the algorithm is no longer at hand, but its figure may be
            if (earlier := folder / "figures" / f"{name}.errors.png").is_file():
                pictures[name] = Picture.of(earlier.read_bytes(), WIDTH)
    return pictures


def _write_numbers(comparison: Comparison, output: OutputFolder) -> None:
    output.write_study("study.toml", comparison.run.text)  # always that of the report
    for name, frame in comparison.items():
        with output.draft(f"tables/{name}.csv") as draft:
            write_table(frame, draft)
    for name, measure in comparison.study.variants[0].measures.items():
        if measure.has_responses:
            with output.draft(f"tables/{name}_trials.csv") as draft:
                for number, block in enumerate(response_blocks(comparison.run, name)):
                    write_table(block, draft, append=number > 0)
    output.write(
        "summary.json", json.dumps(comparison.summary, indent=2, ensure_ascii=False) + "\n"
    )
