"""The study that measures a user's maps."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from scenesim.errors import InputError
from scenesim.formats.files import PathLike
from scenesim.maps.layouts import MIDDLEBURY
from scenesim.maps.settings import Maps
from scenesim.maps.source import MapSource
from scenesim.settings import SettingError
from scenesim.studies.study import Study, build_study

Files = PathLike | Sequence[PathLike]
MANY_UNKNOWN = 0.02  # of the pixels


def study_of_maps(files: Files, settings: Mapping[str, Any], changes: Mapping[str, Any]) -> Study:
    """Return the study that takes all the measures that some maps can give."""
    paths = as_paths(files)
    table = {key: value for key, value in settings.items() if value is not None}
    reading = {key: value for key, value in changes.items() if key.split(".")[0] == "maps"}
    name = name_of(paths[0]) if len(paths) == 1 else paths[0].parent.name
    try:
        study = build_study({"maps": table | {"files": paths}}, name or "maps", reading)
    except SettingError as error:
        raise SettingError(error.problem, *error.path[1:]) from None
    assert study.settings.maps is not None
    if _lacks_only_sky(study.settings.maps):
        study = study.with_settings({"maps.missing": "sky"})
    source = study.source
    assert isinstance(source, MapSource)
    found, unknown = source.maps, source.survey.unknown_share
    notes = {scene.layout.note for scene in found.scenes if not scene.export_record}
    for note in sorted(notes - {""}):
        warnings.warn(note, stacklevel=3)
    if unknown > MANY_UNKNOWN and not found.model_fields_set & {"missing", "invalid", "sky"}:
        warnings.warn(
            f"{unknown:.1%} of the pixels have no value, and are left out as unknown. "
            "If they are sky, give --missing sky (in Python, missing=)",
            stacklevel=3,
        )
    measures: dict[str, Any] = {f"measures.{measure}": {} for measure in source.default_measures()}
    return study.with_settings({"maps.files": found.files} | measures).with_settings(changes)


def _lacks_only_sky(maps: Maps) -> bool:
    """A Middlebury export has a value for each pixel that sees something. KITTI's has limits."""
    is_exported = all(own.export_record and own.layout is MIDDLEBURY for own in maps.scenes)
    return is_exported and "missing" not in maps.model_fields_set


def name_of(path: Path) -> str:
    """A folder has no extension, though its name may have a dot, as in density=0.15."""
    return path.name if path.is_dir() else path.stem


def as_paths(files: Files) -> list[Path]:
    listed: Any = [files] if isinstance(files, str | Path) else list(files)  # type: ignore[arg-type]
    if not listed or not all(isinstance(file, str | Path) for file in listed):
        raise InputError(
            f"files must be paths of maps or folders (np.save stores an array), got {files!r:.60}"
        )
    return [Path(file).expanduser().absolute() for file in listed]
