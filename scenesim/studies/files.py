"""Study files: reading and writing them."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from scenesim.errors import InputError
from scenesim.formats.files import PathLike
from scenesim.settings import SettingError
from scenesim.studies.builtin import find_study, read_text
from scenesim.studies.given import normalize, to_plain
from scenesim.studies.keys import (
    UNSET,
    Keys,
    Table,
    as_table,
    in_common,
    map_files,
    map_values,
    with_value,
)
from scenesim.studies.simulation import Simulation
from scenesim.studies.study import Study, build_study
from scenesim.studies.variant import dump


def load_study(study: PathLike | Study, set: Mapping[str, Any] | None = None) -> Study:
    """Read a study file or a built-in study. `set` changes settings, by dotted keys.

    A run's folder stands for its study.
    """
    if isinstance(study, Study):
        return study.with_settings(set or {})
    path = find_study(study)
    try:
        return build_study(parse_toml(read_text(path), path.parent), path.stem, set)
    except SettingError as error:
        raise InputError(f"{path.name}: {error}") from None


def load_with_options(
    study: PathLike | Study, changes: Mapping[str, Any] | None, **top_level: Any
) -> Study:
    """Load a study with a job's `set`, and those of its options, such as `seed`, that are given."""
    given = {key: value for key, value in top_level.items() if value is not None}
    return load_study(study, {**as_table(changes or {}, "set"), **given})


def parse_toml(text: str, folder: Path) -> Table:
    """Return a study file's settings, not yet checked. Its paths are relative to `folder`."""
    try:
        data = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingError(f"not valid TOML: {error}{_hint(text, str(error))}") from None
    return map_files(normalize(data), lambda path: (folder / path.expanduser()).absolute())


def _hint(text: str, complaint: str) -> str:
    """Quote the line that TOML stumbled on, with the likely slip."""
    if not (place := re.search(r"line (\d+)", complaint)):
        return ""
    line = text.split("\n")[int(place[1]) - 1].strip(" \t")[:200]
    slips = {
        r"[\u201c\u201d\u2018\u2019]": "use straight quotes",
        r'".*\\': "write paths with /, or put them in single quotes",
        r"=\s*[1-9]\d{0,2}(,\d{3})+\b": "write thousands without commas, and decimals with a point",
        r"=\s*-?\d+,\d": "use a decimal point",
        r"[=\[,]\s*-?\.\d": "write a digit before the decimal point",
        r"[=\[,]\s*-?\d+\.(?!\d)": "write a digit after the decimal point",
        r"=\s*(True|False)": "write true or false in lower case",
        r"=\s*[^\W\d]": "put text in quotes",
        r"[\u00a0\u2000-\u200b\u202f\ufeff]": "it has a no-break or invisible space: type it anew",
        r"^```": "delete the lines of backticks",
    }
    cure = next((f": {cure}" for slip, cure in slips.items() if re.search(slip, line)), "")
    return f", in `{line}`{cure}"


def text_with_defaults(study: Study, measures: Table, scenes: int) -> str:
    """Return the study file, with the defaults of objects and viewer that all conditions share."""
    filled = {}
    if isinstance(study.source, Simulation):
        filled = in_common([to_plain(own.tables()) for case in study.source.cases for own in case])
    top = dump(study.settings) | {"title": study.title, "scenes": scenes}
    return study_text(with_value(top, (), filled | {"measures": measures}))


def study_text(data: Table) -> str:
    """Return settings as a study file. A function is written as its name."""
    written = map_values(to_plain(map_files(data, Path.absolute)), _to_toml)
    if "objects" in written:
        written["objects"] = [{"name": name} | table for name, table in written["objects"].items()]
    return tomli_w.dumps(
        {key: value for key, value in written.items() if value not in ({}, [])},
        multiline_strings=False,
    )


def _to_toml(keys: Keys, value: Any) -> Any:
    if isinstance(value, str | int | float):
        return value
    if value is None:
        return UNSET
    return getattr(value, "__qualname__", type(value).__name__)
