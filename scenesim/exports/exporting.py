"""Export a study's scenes into a folder, going on from wherever that stopped."""

import math
import shutil
import warnings
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from scenesim.errors import InputError, WorkerDied, naming_scene
from scenesim.exports.archive import Archive
from scenesim.exports.jobs import LAYOUTS, Exporter, Piece, count_pieces, simulation_of
from scenesim.exports.mp4 import Movie
from scenesim.exports.options import Options
from scenesim.exports.record import EXPORT, Record
from scenesim.exports.stimuli import Row
from scenesim.generators.clutter import Clutter
from scenesim.geometry import Camera
from scenesim.geometry.eyes import unmet_rectification
from scenesim.output.folder import OutputFolder, describe_damage
from scenesim.rendering.pictures import Shading
from scenesim.runs.ctrl_c import stop_if_pressed
from scenesim.runs.spot_checks import Parts, Watch, require_unchanged, spread_over
from scenesim.runs.workers import Workers
from scenesim.settings import SettingError
from scenesim.studies.files import text_with_defaults
from scenesim.studies.simulation import Simulation
from scenesim.studies.study import Study


@dataclass(frozen=True)
class Exported:
    """What a folder holds. `notes` say what its format could not."""

    folder: Path
    scenes: int
    notes: tuple[str, ...]


def export_study(
    study: Study,
    options: Options,
    folder: Path,
    workers: Workers,
    progress: Callable[[int, int], object],
) -> Exported:
    """Nothing is written until one frame has worked, and finished scenes are always kept."""
    simulation, layout = _check(study, options), LAYOUTS[options.format]
    layout.require_libraries()
    if not layout.holds_truth:
        options = options.replace(images_only=True)
    with naming_scene(0):
        options = options.replace(look=simulation.complete_look(options.look))
    record, each = Record(folder, study, options), count_pieces(simulation)
    output = record.folder

    def pieces_of(scenes: Sequence[int]) -> Iterator[Piece]:
        return stack.enter_context(closing(_pieces(workers, study, options, scenes, each)))

    look = partial(_look, output, pieces_of, each)
    with ExitStack() as stack:
        damaged = []
        if is_begun := record.done > 0:
            stack.enter_context(output)
            record.load()
            if study.has_users_code:
                require_unchanged(folder, spread_over(record.done), look)
            if not record.has_whole_table():
                record.restore_table(_rows(study, options, workers, record.done))
            damaged = output.damaged()
        redone = record.scenes_of(damaged)
        progress(min(record.done - len(redone), study.scenes), study.scenes)
        if redone:
            warnings.warn(f"{describe_damage(folder, damaged)}: writing them anew", stacklevel=3)
            pieces = pieces_of(redone)
            for index in redone:
                _write_scene(output, index, islice(pieces, each))
        if scenes := range(record.done, study.scenes):
            _require_room(folder, len(scenes), simulation, options)
            pieces = pieces_of(scenes)
            pieces = chain([next(pieces)], pieces)
            if not is_begun:
                stack.enter_context(output)
                record.load()
                if record.done:
                    raise InputError(f"another scenesim process has just written to {folder}")
        record.commit()
        if scenes or "study.toml" in damaged:
            output.write_study("study.toml", text_with_defaults(study, {}, study.scenes))
        watch = stack.enter_context(Watch(study, folder, record, look))
        for index in scenes:
            rows, losses = _write_scene(output, index, islice(pieces, each))
            stop_if_pressed()
            record.add_scene(rows, losses)
            watch.check_if_due()
            progress(record.done, study.scenes)
    notes = [f"{count:,} {what}" for what, count in record.losses.items()]
    return Exported(folder, record.done, (*notes, *_advice(study, options)))


def default_shading(study: Study) -> Shading:
    if any(simulation_of(study).dot_fields):
        return "dots"
    objects = (each for variant in study.variants for each in variant.objects)
    if any(isinstance(each, Clutter) and each.luminance for each in objects):
        return "flat"  # light would mix each object's angle into its luminance
    return "light" if study.variation.task else "noise"  # in grey noise, no one could find a target


def tabulate(study: Study, options: Options, workers: Workers) -> pd.DataFrame:
    """Return the trial table that an export would write."""
    _check(study, options)
    return pd.DataFrame(_rows(study, options, workers, study.scenes))


def _rows(study: Study, options: Options, workers: Workers, scenes: int) -> list[Row]:
    batches = workers.map(lambda own: Exporter(options, own).rows, study, range(scenes))
    return list(chain.from_iterable(batches))


def _check(study: Study, options: Options) -> Simulation:
    simulation = simulation_of(study)
    simulation.check()
    viewers = [variant.viewer for case in simulation.cases for variant in case]
    is_turned_in = any(viewer.iod and viewer.eyes == "toe-in" for viewer in viewers)
    if is_turned_in and LAYOUTS[options.format].needs_rectified and not options.images_only:
        problem = (
            f"toe-in eyes have vertical disparity, which the {options.format} format cannot "
            'hold: use "off-axis" eyes, or the npz format'
        )
        raise SettingError(problem, "viewer", "eyes")
    for setup in simulation.setups:
        for eye in setup.frames[0].eyes:
            _check_lens(eye, options)
        need = setup.other and unmet_rectification(*setup.frames[0].eyes)
        if need and LAYOUTS[options.format].needs_rectified and not options.images_only:
            problem = f"the {options.format} format is for a rectified pair, which has {need}"
            raise SettingError(f"{problem}: use the npz format", "viewer", "calibration")
    return simulation


def _check_lens(eye: Camera, options: Options) -> None:
    layout, lens = LAYOUTS[options.format], eye.optics
    if layout.needs_rectified and not options.images_only and not eye.is_pinhole:
        raise InputError(
            f"the {options.format} format is for pinholes without distortion, and cannot take "
            f"{lens.noun}: use the npz format, or images only"
        )
    if options.sky_flow and not layout.holds_sky_flow:
        raise InputError(f"the {options.format} format has no flow for the sky: use the npz format")
    if options.sky_flow and not lens.has_centre:
        raise InputError(f"the sky has no flow through {lens.noun}")


def _require_room(folder: Path, scenes: int, simulation: Simulation, options: Options) -> None:
    """Refuse only what is sure not to fit: the size of PNG files is not known in advance."""
    least_bytes = LAYOUTS[options.format].least_bytes
    size = scenes * min(
        sum(
            math.prod(viewer.resolution)
            * least_bytes(2 if viewer.iod else 1, viewer.frames, options.images_only)
            for viewer in (variant.viewer for variant in case)
        )
        for case in simulation.cases
    )
    place = folder.absolute()
    free = shutil.disk_usage(next(filter(Path.exists, (place, *place.parents)))).free
    if size > free:
        raise InputError(
            f"{scenes:,} scene(s) would take at least {size / 1e9:,.1f} GB, and {folder} has "
            f"{free / 1e9:,.1f} GB free: ask for fewer scenes, frames or pixels, or images only"
        )


def _pieces(
    workers: Workers, study: Study, options: Options, scenes: Sequence[int], each: int
) -> Generator[Piece, None, None]:
    numbers: Sequence[int]
    if isinstance(scenes, range):
        numbers = range(scenes.start * each, scenes.stop * each)
    else:
        numbers = [index * each + part for index in scenes for part in range(each)]
    try:
        with closing(workers.map(partial(Exporter, options), study, numbers)) as batches:
            for batch in batches:
                yield from batch
    except WorkerDied as error:  # the pool takes the numbers of the pieces for those of scenes
        raise WorkerDied(error.first // each, error.last // each) from None


def _look(
    output: OutputFolder,
    pieces_of: Callable[[Sequence[int]], Iterator[Piece]],
    each: int,
    index: int,
) -> tuple[Parts, Parts]:
    """Export a scene again, elsewhere, and return the checksums of its files now and as listed."""
    with TemporaryDirectory(prefix="scenesim-") as scratch, OutputFolder(scratch, EXPORT) as again:
        _write_scene(again, index, islice(pieces_of([index]), each))
    now, listed = again.manifest.files, output.manifest.files
    return {"files": now}, {"files": {name: listed.get(name) or () for name in now}}


def _advice(study: Study, options: Options) -> Iterator[str]:
    is_for_motion = options.format == "mp4" or not options.images_only
    if is_for_motion and any(
        variant.viewer.frames == 1
        and (variant.viewer.moves or any(each.motion for each in variant.objects))
        for variant in study.variants
    ):
        yield "there is motion but one frame, and so no flow: set viewer.frames to 2 or more"


def _write_scene(
    folder: OutputFolder, index: int, pieces: Iterator[Piece]
) -> tuple[list[Row], Counter[str]]:
    """Write a scene's files, and return its rows of the trial table and its losses."""
    rows: list[Row] = []
    losses = Counter[str]()
    archive: Archive | Movie | None = None
    with ExitStack() as stack:
        for piece in pieces:
            for name, contents in piece.files.items():
                folder.write(name, contents, index)
            for name, slabs in piece.slabs.items():
                if archive is None or archive.name != name:
                    if archive:
                        archive.save()
                    kind: type[Archive | Movie] = Movie if name.endswith(".mp4") else Archive
                    archive = kind(folder, name, index)
                    stack.push(archive)
                for slab in slabs:
                    archive.add(slab)
            rows += piece.rows
            losses += piece.losses
        if archive:
            archive.save()
    return rows, losses
