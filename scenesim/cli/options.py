"""The arguments and options that several commands share."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from scenesim.errors import InputError

RUNS = "runs"  # the folder in which a run gets its own, unless --out names one
StudyName = Annotated[str, Argument(metavar="STUDY", help="A study file, or a built-in name.")]
RunFolder = Annotated[Path, Argument(metavar="DIR", help="The folder of a run.")]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="Where to write. By default, runs/NAME-HASH.")
]
Scenes = Annotated[
    int | None,
    Option(metavar="N", help="How many scenes, if not the study's own number. More extends a run."),
]
Seed = Annotated[
    int | None, Option(metavar="S", help="The seed of all random draws, if not the study's own.")
]
Cores = Annotated[int | None, Option(metavar="W", help="Cores to use. By default, all allowed.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler, instead of --workers.")
]
Backend = Annotated[
    Literal["native", "pyrender"] | None, Option(help="The renderer, if not the study's own.")
]
Figures = Annotated[
    Literal["png", "pdf", "svg"], Option(help="Save figures in this format as well as PNG.")
]
Changes = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a setting of the study, as in viewer.fov_deg=20. May be repeated.",
    ),
]


def parse_changes(items: list[str] | None) -> dict[str, Any]:
    """Read KEY=VALUE pairs. A value is TOML, or else text whose quotes the shell has taken."""
    changes = {}
    for item in items or ():
        key, equals, text = (part.strip() for part in item.partition("="))
        if not (key and equals):
            raise InputError(f"--set takes KEY=VALUE, as in viewer.fov_deg=20, got {item!r}")
        try:
            changes[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            is_list = text.startswith("[") and text.endswith("]")
            changes[key] = [word.strip() for word in text[1:-1].split(",")] if is_list else text
    return changes


def parse_keys(items: list[str] | None, example: str = "") -> dict[str, str]:
    """Return the answer that each response stands for."""
    keys = {}
    for item in items or ():
        response, _, answer = (part.strip() for part in item.rpartition("="))
        if not (response and answer):
            hint = f", as in {example}" if example else ""
            raise InputError(f"--key takes RESPONSE=ANSWER{hint}, got {item!r}")
        keys[response] = answer
    return keys
