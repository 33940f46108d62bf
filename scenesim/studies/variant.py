"""One condition at one point of the sweeps, checked: its objects, its viewer and its measures."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, TypeVar

from scenesim.errors import suggestion
from scenesim.generators import GENERATORS
from scenesim.generators.base import Generator
from scenesim.measures.base import Measure
from scenesim.measures.kinds import MEASURES
from scenesim.settings import SettingError, Settings
from scenesim.studies.keys import Table, as_table
from scenesim.trials.task import DIFFERENCE, Task
from scenesim.trials.viewer import Viewer

Part = TypeVar("Part", bound=Settings)
NAME = r"[^\W\d_][\w-]{0,59}"  # names become keys, folders and file names


@dataclass(frozen=True, eq=False)
class Variant:
    labels: dict[str, Any]  # its place on each dimension of the results
    given: Table  # its settings as they were given
    objects: tuple[Generator, ...]
    viewer: Viewer
    measures: dict[str, Measure]
    task: Task | None = None

    def tables(self) -> Table:
        """Return every setting, defaults too."""
        return {
            "objects": {each.name: dump(each) for each in self.objects},
            "viewer": dump(self.viewer),
            "measures": {name: dump(measure) for name, measure in self.measures.items()},
        } | ({"task": dump(self.task)} if self.task else {})


@contextmanager
def naming_variant(labels: dict[str, Any], *path: str) -> Iterator[None]:
    """Make the error of a setting say which variant it is in, and below which keys."""
    try:
        yield
    except SettingError as error:
        raise in_variant(error, labels).within(*path) from None


def in_variant(error: SettingError, labels: dict[str, Any]) -> SettingError:
    where = ", ".join(f"{dim} = {label}" for dim, label in labels.items())
    return SettingError(f"{error.problem} (where {where})", *error.path) if where else error


def describe_sweep(labels: Mapping[str, Any]) -> str:
    """Name a point of the sweeps in one cell, by which people's trials find the models' own."""
    return ", ".join(
        f"{dim} = {label}" if isinstance(label, str) else f"{dim} = {label:.12g}"
        for dim, label in labels.items()
        if dim not in ("condition", DIFFERENCE)
    )


def read_sweep(text: str) -> dict[str, str]:
    """Undo `describe_sweep`, but leave the values as text. Any other text gives nothing."""
    before, *parts = re.split(r"(?:^|, )([\w-]+(?:\.[\w-]+)+) = ", text)
    return {} if before else dict(zip(parts[::2], parts[1::2], strict=True))


def check_object(name: str, table: Any) -> Generator:
    table = {**as_table(table, "objects", name), "name": name}
    generator: Generator = _check_kind(GENERATORS, table, "objects", name)
    return generator


def check_measure(name: str, table: Any) -> Measure:
    if "kind" not in as_table(table, "measures", name) and name not in MEASURES:
        raise SettingError(f"unknown measure. {suggestion(name, MEASURES)}", "measures", name)
    measure: Measure = _check_kind(MEASURES, {"kind": name, **table}, "measures", name)
    return measure


def check(model: type[Part], table: Any, *path: str) -> Part:
    """Build settings from a table, with errors that give the whole path of a key."""
    values = as_table(table, *path)
    try:
        return model(**values)
    except SettingError as error:
        raise error.within(*path) from None


def _check_kind(kinds: Mapping[str, str], table: Table, section: str, name: str) -> Any:
    if not isinstance(kind := table.get("kind"), str) or kind not in kinds:
        problem = "is required" if kind is None else f"unknown kind {kind!r}"
        raise SettingError(f"{problem}. {suggestion(str(kind), kinds)}", section, name, "kind")
    if not re.fullmatch(NAME, name):
        raise SettingError(
            f"the name {name!r} must be a letter, then letters, digits, _ or -", section
        )
    return check(resolve_name(kinds[kind]), table, section, name)


def dump(settings: Settings) -> Table:
    return settings.model_dump(exclude_none=True)
