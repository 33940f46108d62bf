"""The commands that run, show and report studies."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import scenesim as ss
from scenesim.cli import options
from scenesim.cli.options import RUNS, parse_changes
from scenesim.errors import InputError


def run(
    study: options.StudyName,
    out: options.Out = None,
    scenes: options.Scenes = None,
    precision: Annotated[
        list[str] | None,
        Option(
            metavar="[TABLE=]SEM",
            help="Go on until each cell's standard error is at most this, in all tables or in each "
            "one named. May be repeated. --scenes is then the cap, by default 100,000.",
        ),
    ] = None,
    seed: options.Seed = None,
    workers: options.Cores = None,
    changes: options.Changes = None,
    backend: options.Backend = None,
    scheduler: options.Scheduler = None,
    figures: options.Figures = "png",
) -> None:
    """Run a study, compare it with theory, and write a report.

    The folder gets report.html, figures, tables and every scene's results. If the run is stopped,
    the same command goes on from there. See docs/runs.md.
    """
    from scenesim.reporting.sharing import prepare_report
    from scenesim.runs.process import core_count
    from scenesim.runs.second_process import second_process

    with second_process(core_count(workers)) as second:
        prepare_report(second)  # before `ss.run` is imported, since another core is idle till then
        ss.run(
            study,
            scenes=scenes,
            precision=_parse_precision(precision) if precision else None,
            seed=seed,
            backend=backend,
            set=parse_changes(changes),
            out=out,
            parent=RUNS,
            workers=workers,
            client=scheduler,
            progress=True,
            figure_format=figures,
        )


def _parse_precision(items: list[str]) -> Any:
    """Read one number or TOML table, or else TABLE=SEM pairs."""
    if len(items) == 1 and ("=" not in items[0] or items[0].startswith("{")):
        (precision,) = parse_changes([f"precision={items[0]}"]).values()
        return _as_number(precision)
    if not all("=" in item for item in items):
        raise InputError("--precision takes one number, or TABLE=SEM for each table")
    return {table: _as_number(sem) for table, sem in parse_changes(items).items()}


def _as_number(value: Any) -> Any:
    """TOML wants a 0 before the point."""
    with suppress(ValueError):
        return float(value) if isinstance(value, str) else value
    return value


def list_studies() -> None:
    """Name the built-in studies."""
    titles = ss.list_studies()
    for name, title in titles.items():
        print(f"{name:{max(map(len, titles))}}  {title}")


def show(study: options.StudyName) -> None:
    """Print a study file, to copy and edit."""
    print(ss.show_study(study), end="")


def preview(
    study: options.StudyName,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where to write. By default, previews/NAME.")
    ] = None,
    scene: Annotated[int, Option(metavar="I", help="Which scene, from 0.")] = 0,
    condition: Annotated[
        str | None,
        Option(metavar="NAME", help="Which of the study's conditions. By default, the first."),
    ] = None,
    seed: options.Seed = None,
    changes: options.Changes = None,
    backend: options.Backend = None,
    mesh: Annotated[
        Literal["glb", "ply", "obj"] | None, Option(help="Save the geometry too, in this format.")
    ] = None,
    figures: options.Figures = "png",
) -> None:
    """Draw pictures of one scene, to check a study before running it.

    This writes preview.png, with depth and half-occlusions; view.png, or stereo.png and
    anaglyph.png for two eyes; and animation.gif if there are frames. A sweep is shown at its first
    point.
    """
    written = ss.preview(
        study,
        out,
        scene=scene,
        condition=condition,
        seed=seed,
        backend=backend,
        set=parse_changes(changes),
        mesh=mesh,
        figure_format=figures,
        progress=True,
    )
    print(*written, sep="\n")


def report(
    folder: options.RunFolder, workers: options.Cores = None, figures: options.Figures = "png"
) -> None:
    """Redraw a run's tables, figures and page, from the scenes that it has finished so far."""
    ss.report(folder, figures, workers=workers, progress=True)


def measure(
    folder: options.RunFolder,
    measures: Annotated[
        list[str],
        Argument(
            metavar="MEASURE...", help="A name, as in gaps; or a setting, as in gaps.bins=10."
        ),
    ],
    out: options.Out = None,
    workers: options.Cores = None,
    figures: options.Figures = "png",
) -> None:
    """Take other measures of a stored run's scenes, as a new run.

    Views that the run kept are read back. Whatever else a measure needs is rebuilt from the seed.
    """
    wanted = parse_changes([item if "=" in item else f"{item}={{}}" for item in measures])
    ss.remeasure(
        folder, wanted, out=out, parent=RUNS, workers=workers, progress=True, figure_format=figures
    )
