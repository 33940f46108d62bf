"""Whole jobs. Each command is one call here, so Python can do all that the commands can.

Each job imports its own libraries, after its study has been checked.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, get_args

from scenesim.errors import InputError
from scenesim.exports.options import Format, Options
from scenesim.formats.files import PathLike
from scenesim.output.folder import OutputFolder, as_file_name
from scenesim.rendering.pictures import LIGHT, Shading
from scenesim.reporting import FigureFormat, check_format
from scenesim.reporting.sharing import make_report, prepare_report
from scenesim.runs.ctrl_c import heeding_ctrl_c
from scenesim.runs.folder import RESULTS, run_folder
from scenesim.runs.identity import digest
from scenesim.runs.plan import Plan, make_job
from scenesim.runs.rehearsal import rehearsal_of
from scenesim.runs.second_process import NO_PROCESS, second_process
from scenesim.studies.files import load_with_options
from scenesim.studies.given import as_measures
from scenesim.studies.keys import as_table
from scenesim.studies.of_maps import Files, as_paths, study_of_maps
from scenesim.studies.study import Study
from scenesim.trials.stage import Look

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from numpy.typing import ArrayLike

    from scenesim.comparison.compare import Comparison
    from scenesim.exports.exporting import Exported

Changes = Mapping[str, Any] | None  # to a study's settings, by dotted keys
MeshFormat = Literal["glb", "ply", "obj"]
PRECISION_CAP = 100_000  # scenes, unless another cap is given


class RunOptions(TypedDict, total=False):
    """Where and how a run is done: see `run`."""

    out: PathLike | None
    parent: PathLike | None
    workers: int | None
    client: Any
    progress: bool
    report: bool
    figure_format: FigureFormat


def run(
    study: Study | PathLike,
    *,
    scenes: int | None = None,
    precision: float | Mapping[str, float] | None = None,
    seed: int | None = None,
    backend: str | None = None,
    set: Changes = None,
    measures: Mapping[str, Callable[..., Any] | Mapping[str, Any]] | Sequence[str] | None = None,
    **options: Unpack[RunOptions],
) -> "xr.DataTree":
    """Run a study, and return each scene's results as an `xarray.DataTree`, a group a measure.

    `study` is a `Study`, a study file or a built-in name. `compare` pools the results into tables.

    - `scenes`, `seed` and `backend` replace the study's own. `set` changes any other setting by its
      dotted key, as in `{"viewer.fov_deg": 20}`.
    - `measures` adds to the study's own. It is a list of the names of built-in measures, or a dict
      from names to tables of settings or to functions of a `Trial`.
    - `precision` makes the run go on until every cell's `sem` is at most that. A dict gives one for
      each table that matters. `scenes` is then the cap, by default 100,000. See
      docs/runs.md#stopping-at-a-precision.

    The `options` say where and how it is done:

    - `out` is a folder in which the run is stored, and from which it goes on if it was stopped. The
      results are then read lazily. Without a folder, results of over 1 GB are refused.
    - `parent` names the folder as the command does, PARENT/NAME-HASH, so that a changed study gets
      another.
    - `report=False` leaves out the tables, figures and page with which a stored run ends.
    - `figure_format`, "pdf" or "svg", saves the figures in that format as well as in PNG.
    - `workers` is the number of cores to use, by default all that this process may. With 1, no
      other process is started.
    - `client` is a Dask client or a scheduler's address, to use instead of `workers`.
    - `progress=True` prints what the command prints.
    """
    added = {f"measures.{name}": measure for name, measure in as_measures(measures or {}).items()}
    changes = {**as_table(set or {}, "set"), **added}
    loaded = load_with_options(study, changes, scenes=scenes, seed=seed, backend=backend)
    if precision is not None and scenes is None and "scenes" not in changes:
        loaded = loaded.with_settings({"scenes": max(loaded.scenes, PRECISION_CAP)})
    return _run(loaded, make_job, precision, **options)


def analyze(files: Files, *, set: Changes = None, **options: Any) -> "xr.DataTree":
    """Measure depth or disparity maps, and return their results as `run` does, with its options.

    `files` are maps, or folders of them: see docs/your-data.md. The other keywords say what the
    files do not, such as `quantity`, `units` and `fov_deg`: see docs/study-files.md#maps.
    """
    of_run = {key: options.pop(key) for key in RunOptions.__annotations__ if key in options}
    return _run(study_of_maps(files, options, set or {}), make_job, **of_run)


def remeasure(
    folder: PathLike, measures: Mapping[str, Any] | Sequence[str], **options: Unpack[RunOptions]
) -> "xr.DataTree":
    """Take other measures of a stored run's finished scenes, as a new run, and return its results.

    `measures` and the `options` are as for `run`, but the stored run's own measures are left out.
    Views that it kept are read back. Whatever else a measure needs is rebuilt from the seed.
    """
    from scenesim.runs.kept_views import make_job_from_run, with_other_measures
    from scenesim.runs.stored import StoredRun

    study = with_other_measures(StoredRun(folder), as_measures(measures))
    return _run(study, partial(make_job_from_run, run_folder(folder).absolute()), **options)


@heeding_ctrl_c()
def _run(
    study: Study,
    make: Any,
    precision: float | Mapping[str, float] | None = None,
    /,
    out: PathLike | None = None,
    parent: PathLike | None = None,
    workers: int | None = None,
    client: Any = None,
    progress: bool = False,
    report: bool = True,
    figure_format: FigureFormat = "png",
) -> "xr.DataTree":
    plan = Plan(study)
    plan.check()
    check_format(figure_format)
    if out is None and parent is not None:
        out = Path(parent, f"{as_file_name(study.name)}-{digest(plan.identity)[:8]}")
    folder = None if out is None else OutputFolder(out, RESULTS).path

    from scenesim.runs.workers import Workers

    places, has_report = Workers(workers, client), folder is not None and report
    with second_process(places.cores) as second:
        # A table holds its measure, so a user's function would have to be imported there.
        partner = prepare_report(second) if has_report and not study.has_users_code else NO_PROCESS

        from scenesim.jit import announcing_compilation
        from scenesim.reporting.progress import console, progress_bar
        from scenesim.runs.runner import run_plan

        if progress and (understood := plan.source.describe()):
            console().print(understood)
        goal = None
        if precision is not None:
            from scenesim.reporting.precision import AnnouncedGoal, describe_precision

            goal = AnnouncedGoal(precision, plan, partial(_note, progress))
        rehearse = cache(lambda: second.offer(rehearsal_of(plan)))
        with progress_bar(progress, folder) as advance, announcing_compilation(rehearse):
            results = run_plan(plan, folder, places, advance, make, goal)
        if goal and not goal.is_met and not (progress and has_report):
            _note(progress, describe_precision(goal.record()))
        if folder is not None and report:
            make_report(folder, results, figure_format, progress, partner, plan.study)
    return results


def report(
    folder: PathLike,
    figure_format: FigureFormat = "png",
    *,
    workers: int | None = None,
    progress: bool = False,
) -> "Comparison":
    """Redraw the tables, figures and page of a stored run, and return its `Comparison`.

    The run may be unfinished, or still going on. `figure_format`, `workers` and `progress` are as
    for `run`.
    """
    check_format(figure_format)

    from scenesim.runs.workers import Workers

    with second_process(Workers(workers).cores) as second:
        partner = prepare_report(second)

        from scenesim.runs.opening import open_results

        results = open_results(folder)
        return make_report(run_folder(folder), results, figure_format, progress, partner)


def preview(
    study: Study | PathLike,
    out: PathLike | None = None,
    *,
    scene: int = 0,
    condition: str | None = None,
    seed: int | None = None,
    backend: str | None = None,
    set: Changes = None,
    mesh: MeshFormat | None = None,
    figure_format: FigureFormat = "png",
    progress: bool = False,
) -> list[Path]:
    """Write pictures of one scene to `out`, by default previews/NAME, and return their paths.

    `preview.png` is the figure of `plot_scene`. At full size, one eye gives `view.png`, and two
    give `stereo.png` and `anaglyph.png`. A sequence also gives `animation.gif`, which has its first
    240 frames beside their flow.

    `scene` counts from 0. The `condition` is by default the first, and a sweep is at its first
    point. `mesh`, "glb", "ply" or "obj", saves the geometry too. The rest are as for `run`.
    """
    loaded = load_with_options(study, set, seed=seed, backend=backend)
    loaded.source.check()
    check_format(figure_format)
    if mesh is not None and mesh not in (known := get_args(MeshFormat)):
        raise InputError(f"mesh must be one of {', '.join(known)}, got {mesh!r}")
    trial = loaded.trial(scene, condition)

    from scenesim.reporting.preview import write_preview
    from scenesim.reporting.progress import progress_bar

    with progress_bar(progress):
        folder = out or Path("previews", as_file_name(loaded.name))
        return write_preview(trial, folder, mesh, figure_format)


@heeding_ctrl_c()
def export(
    study: Study | PathLike,
    out: PathLike,
    *,
    format: Format = "middlebury",
    scenes: int | None = None,
    seed: int | None = None,
    set: Changes = None,
    shading: Shading | None = None,
    texture_size: float | None = None,
    supersample: int = 2,
    background: "ArrayLike | None" = None,
    gamma: float = 1,
    light: "ArrayLike" = LIGHT,
    blur: float = 0,
    sensor_noise: float = 0,
    images_only: bool = False,
    sky_flow: bool = False,
    backend: str | None = None,
    workers: int | None = None,
    client: Any = None,
    progress: bool = False,
) -> "Exported":
    """Write a study's pictures, their ground truth and trials.csv, or go on with doing so.

    docs/export.md describes the files of each `format`.

    - `shading` to `sensor_noise` are as for `image`. By default the shading is "noise", or "light"
      for a task, or "flat" for clutter with a `luminance`, or "dots" for an `sfm` measure with
      dots, which are then the ones shown. The `texture_size` is by default about 4 pixels in
      scene 0, or 4 mm for "natural".
    - `images_only` writes just the pictures, the cameras and `trials.csv`.
    - `sky_flow` gives pixels that see nothing the flow of a point at infinity, in an npz.
    - `backend` draws the pictures. Ground truth always comes from the native renderer.
    - The rest are as for `run`. Dask's workers need no shared disk.

    The result has the `folder`, its number of `scenes`, and `notes` on what the format could not
    hold. Those are printed with `progress`, and are otherwise given as warnings.
    """
    loaded = load_with_options(study, set, scenes=scenes, seed=seed, backend=backend)

    from scenesim.exports.exporting import default_shading, export_study
    from scenesim.reporting.progress import progress_bar
    from scenesim.runs.workers import Workers

    look = Look(
        shading=shading or default_shading(loaded),
        texture_size=texture_size,
        supersample=supersample,
        background=background,
        gamma=gamma,
        light=light,
        blur=blur,
        sensor_noise=sensor_noise,
    )
    options = Options(format=format, look=look, images_only=images_only, sky_flow=sky_flow)
    folder = Path(out).expanduser()
    with progress_bar(progress, folder) as advance:
        exported = export_study(loaded, options, folder, Workers(workers, client), advance)
    for note in exported.notes:
        _note(progress, note)
    return exported


def score(
    export: PathLike,
    predictions: PathLike | Sequence[PathLike] | Mapping[str, PathLike],
    *,
    kind: Literal["stereo", "flow"] | None = None,
    divisor: float | None = None,
    study: Study | None = None,
    **options: Unpack[RunOptions],
) -> "xr.DataTree":
    """Score an algorithm's files for an export, and return results as `run` does, with its options.

    `predictions` is a folder for each algorithm, which names its tables unless a dict does. It
    holds one file for each scene, for the left eye's first frame, with the scene's six digits in
    its path. If the export has a folder for each condition, so must it, by the same names. Files
    for later frames are left out. A missing file, any other spare one, a wrong size or a wrong
    scale is refused by name.

    `kind` is by default what the files hold. `divisor` is the number in them that stands for one
    pixel; a PNG's is by default KITTI's. In a PNG of disparity, 0 is no answer, and so is 65520,
    which is what becomes of OpenCV's -16. For the tables, see docs/study-files.md#stereo_error.

    The truth is rendered anew from the export's `study.toml`, so no format has rounded it. `study`
    is needed only if the export was made with functions of yours.
    """
    from scenesim.exports.scoring import name_folders, study_for_scoring

    if isinstance(predictions, Mapping):
        folders = dict(zip(predictions, as_paths(list(predictions.values())), strict=True))
    else:
        folders = name_folders(as_paths(predictions))
    (root,) = as_paths(export)
    scored = study_for_scoring(root, folders, study, kind, divisor)
    scored.name = f"{root.name}-scores"
    return _run(scored, make_job, **options)


def trial_table(
    study: Study | PathLike,
    *,
    format: Format = "middlebury",
    scenes: int | None = None,
    seed: int | None = None,
    set: Changes = None,
    workers: int | None = None,
    client: Any = None,
) -> "pd.DataFrame":
    """Return the trials.csv that `export` writes in this `format`, without drawing any picture.

    It serves to choose scenes, such as those in which two targets are about equally hidden. For
    its columns, see docs/export.md#trialscsv.
    """
    loaded = load_with_options(study, set, scenes=scenes, seed=seed)

    from scenesim.exports.exporting import tabulate
    from scenesim.runs.workers import Workers

    return tabulate(loaded, Options(format=format, look=Look()), Workers(workers, client))


def _note(is_printed: bool, note: str) -> None:
    from scenesim.reporting.progress import console

    if is_printed:
        console(stderr=True).print(f"note: {note}")
    else:
        warnings.warn(note, stacklevel=3)
