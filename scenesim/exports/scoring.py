"""The study that scores an algorithm's files for an export. Its truth is rendered anew."""

import json
import re
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from scenesim.errors import InputError
from scenesim.exports.jobs import variant_folders
from scenesim.exports.kitti import Kitti
from scenesim.exports.record import RECORD, VERSION
from scenesim.formats.files import MAP_SUFFIXES
from scenesim.formats.flow import FLOW_SUFFIXES, read_flow
from scenesim.formats.maps import read_map
from scenesim.output.manifest import Checksum
from scenesim.runs.identity import digest, identify
from scenesim.studies.files import load_study
from scenesim.studies.study import Study

Kind = Literal["stereo", "flow"]
SUFFIXES = {*MAP_SUFFIXES, *FLOW_SUFFIXES}
SCENE = re.compile(r"(?<!\d)\d{6,}")  # its number, as the export's own names have it
FRAME = re.compile(r"(?<!\d)\d{2,5}(?=\D*\.\w+$)")  # the last number before the extension


def study_for_scoring(
    export: Path,
    predictions: Mapping[str, Path],
    study: Study | None,
    kind: Kind | None,
    divisor: float | None,
) -> Study:
    """`study` is needed only where the export's study file cannot hold its functions."""
    if kind not in (None, "stereo", "flow"):
        raise InputError(f"kind must be 'stereo' or 'flow', got {kind!r}")
    try:
        record = json.loads((export / RECORD).read_bytes())
        scenes, identity, options = record["scenes"], record["identity"], record["options"]
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{export} is not an export: it has no readable {RECORD}") from None
    if identity.get("version") != digest(VERSION):
        raise InputError(f"{export} is from another version of scenesim: export it anew")
    study = load_study(study or export / "study.toml", {"scenes": scenes, "measures": "none"})
    now = identify(study, [replace(own, measures={}) for own in study.variants])
    now["conditions and sweeps"] = digest(study.dims)  # an export names its folders by them
    if differing := [key for key in now if now[key] != identity.get(key)]:
        raise InputError(
            f"the scenes of {export} cannot be rebuilt: its study now differs in {differing[0]}. "
            "If it has functions of yours, give it as study= in Python"
        )
    first = Kitti.FIRST_FRAME if options["format"] == "kitti" else 0
    frames = range(first, first + max(len(own.frames) for own in study.source.setups))
    measures = {}
    for name, folder in predictions.items():
        files = [_find_files(folder / own, scenes, frames) for own in variant_folders(study)]
        paths = [Path(own.format(index)) for own in files for index in range(scenes)]
        measures[name] = {
            "kind": f"{kind or _kind_of(paths[0])}_error",
            "predictions": {"files": files, "checksum": digest(list(map(Checksum.of_file, paths)))},
            "divisor": divisor,
            "shading": options["shading"],  # for the report's pictures
        }
    return study.with_settings({"measures": measures})


def name_folders(folders: list[Path]) -> dict[str, Path]:
    """Name each algorithm after its folder."""
    names: dict[str, Path] = {}
    for folder in folders:
        name = re.sub(r"[^\w-]+", "_", folder.name)[:50]
        name = name if name[:1].isalpha() and name != "random" else f"algorithm_{name}"
        names[f"{name}_{len(names) + 1}" if name in names else name] = folder
    return names


def _find_files(folder: Path, scenes: int, frames: range) -> str:
    """Return the path of the files, with a field for the scene. Each scene must have just one."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder of predictions")
    found: dict[int, list[str]] = {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        is_answer = path.suffix.lower() in SUFFIXES and not path.name.startswith(".")
        if is_answer and (number := SCENE.search(name)):
            found.setdefault(int(number[0]), []).append(name)
    if not found:
        raise InputError(
            f"{folder} holds no predictions: name each after its scene, as in scene_000000.pfm "
            f"or 000000_10.png ({', '.join(sorted(SUFFIXES))})"
        )
    firsts = {index: _without_later_frames(names, frames) for index, names in found.items()}
    if firsts != found:
        warnings.warn("files for later frames are left out: only the first is scored", stacklevel=2)
    first = firsts[min(firsts)][0]
    pattern = SCENE.sub("{0:06d}", _escape(first), count=1)
    for index, names in firsts.items():
        if len(names) > 1:
            raise InputError(
                f"{folder} holds both {names[0]} and {names[1]}: keep one file for each scene, "
                "for the left eye's first frame, and a folder for each algorithm"
            )
        if index >= scenes or names[0] != pattern.format(index):
            problem = "is of no scene in the export" if index >= scenes else f"is unlike {first}"
            raise InputError(f"{folder / names[0]} {problem}")
    if missing := [pattern.format(index) for index in range(scenes) if index not in found]:
        more = f" and {len(missing) - 3:,} more" if missing[3:] else ""
        raise InputError(f"{folder} lacks {', '.join(missing[:3])}{more}")
    return f"{_escape(str(folder))}/{pattern}"


def _without_later_frames(names: list[str], frames: range) -> list[str]:
    """Leave out 000007_11.png beside 000007_10.png, or flow01.flo beside flow00.flo."""

    def is_later(name: str) -> bool:
        if not (number := FRAME.search(name)) or int(number[0]) not in frames[1:]:
            return False
        return FRAME.sub(str(frames[0]).zfill(len(number[0])), name) in known

    known = set(names)
    return [name for name in names if not is_later(name)]


def _escape(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _kind_of(path: Path) -> Kind:
    """A file holds one number for each pixel, or two."""
    readers: dict[Kind, Any] = {"stereo": read_map, "flow": read_flow}
    problems = []
    for kind, read in readers.items():
        try:
            read(path)
            return kind
        except InputError as error:
            problems.append(f"as {kind}, {str(error).removeprefix(f'{path}: ')}")
    raise InputError(f"{path} cannot be read: {'; '.join(problems)}")
