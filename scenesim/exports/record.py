"""How far an export has come: export.json, and the trial table that grows with it."""

import json
import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pandas as pd

from scenesim.errors import InputError
from scenesim.exports.jobs import simulation_of
from scenesim.exports.options import Options
from scenesim.exports.stimuli import Row, stimulus_cells
from scenesim.formats.tables import table_text
from scenesim.output.folder import Kind, OutputFolder, sync
from scenesim.output.manifest import Checksum
from scenesim.rendering.pictures import LIGHT
from scenesim.runs.identity import digest, identify, require_same
from scenesim.studies.study import Study

RECORD, TABLE = "export.json", "trials.csv"
EXPORT = Kind("an export", marker=RECORD)
# Exports that leave these options alone keep the identity that they had without them.
UNSAID = (
    ("sky_flow", False),
    ("background", None),
    ("gamma", 1),
    ("light", LIGHT),
    ("blur", 0),
    ("sensor_noise", 0),
)
VERSION = 2  # raise this whenever the same study would be exported as other files


class Record:
    """A scene counts once it is committed, after its files and its rows."""

    def __init__(self, folder: Path, study: Study, options: Options) -> None:
        self.folder = OutputFolder(folder, EXPORT)
        given = dict(options.look) | options.model_dump(exclude={"look"})
        self.options = {key: value for key, value in given.items() if (key, value) not in UNSAID}
        settings = self.options | {"conditions and sweeps": study.dims, "version": VERSION}
        simulation = simulation_of(study)
        if options.look.shading == "dots" and any(simulation.dot_fields):
            settings["the observer's dots"] = simulation.dot_fields
        if any(own.viewer.replay for case in simulation.cases for own in case):
            settings["how this scenesim draws a replay"] = "as recorded"
        if any(stimuli := [stimulus_cells(simulation, trial) for trial in simulation.trials(0)]):
            settings["the observer's stimuli"] = stimuli
        self.identity = identify(study, [replace(own, measures={}) for own in study.variants])
        self.identity |= {key: digest(value) for key, value in settings.items()}
        self.load()

    def load(self) -> None:
        """Take up the folder's export, if it has one. Any other is refused."""
        state, path = self.folder.manifest.state or {}, self.folder.path / RECORD
        self.done: int = state.get("scenes", 0)
        self.losses = Counter[str](state.get("losses", {}))
        self.table = Checksum(*state.get("table", ()))
        self.trust()
        try:
            stored = state or (json.loads(path.read_bytes()) if path.exists() else None)
            identity = dict(stored["identity"]) if stored else self.identity
        except (ValueError, KeyError, TypeError):
            problem = "is damaged, or not scenesim's: choose another folder"
            raise InputError(f"{path} {problem}") from None
        if identity.get("version") != self.identity["version"]:
            raise InputError(
                f"{self.folder.path} was exported by a version of scenesim that writes other "
                "files, and has been left as it is: choose another folder"
            )
        require_same(self.folder.path, identity, self.identity)

    def scenes_of(self, names: list[str]) -> list[int]:
        """Return the finished scenes that some files belong to."""
        scenes = {self.folder.manifest.scenes.get(name) for name in names}
        return sorted(index for index in scenes if index is not None and index < self.done)

    def has_whole_table(self) -> bool:
        """Rows past the end are those of a scene that was cut short."""
        found = Checksum.of_file(self.folder.path / TABLE, limit=self.table.size)
        return (found or Checksum()) == self.table

    def restore_table(self, rows: list[Row]) -> None:
        path, text = self.folder.path / TABLE, _as_text(rows, header=True)
        if path.exists() and not text.startswith(path.read_bytes()):
            raise InputError(f"{path} has been edited: move it elsewhere, and it is written anew")
        path.unlink(missing_ok=True)
        self.folder.write(TABLE, text)
        self.table = Checksum().extend(text)

    def add_scene(self, rows: list[Row], losses: Counter[str]) -> None:
        text = _as_text(rows, header=not self.done)
        if self.done:
            with (self.folder.path / TABLE).open("ab") as file:
                file.truncate(self.table.size)
                file.write(text)
            sync(self.folder.path / TABLE)
            self.folder.list_file(TABLE, self.table.extend(text))
        else:
            self.folder.write(TABLE, text)
        self.done, self.table = self.done + 1, self.table.extend(text)
        self.losses += losses
        self.commit()

    def trust(self) -> None:
        self.trusted, self._as_trusted = self.done, (self.table, self.losses.copy())

    def rewind(self) -> None:
        """Remove the later scenes' files too, since other programs read whatever is there."""
        self.done, (self.table, self.losses) = self.trusted, self._as_trusted
        self.losses = self.losses.copy()
        os.truncate(self.folder.path / TABLE, self.table.size)
        self.folder.list_file(TABLE, self.table)
        self.commit()
        later = [name for name, index in self.folder.manifest.scenes.items() if index >= self.done]
        self.folder.remove(later)

    def commit(self) -> None:
        state = {"scenes": self.done, "losses": self.losses, "identity": self.identity}
        self.folder.write(RECORD, json.dumps(state | {"options": self.options}, indent=2) + "\n")
        self.folder.commit(state | {"table": self.table})


def _as_text(rows: list[Row], header: bool) -> bytes:
    """Cells go in as text, so that how one is written does not depend on the rows beside it."""
    cells = [{key: "" if pd.isna(cell) else str(cell) for key, cell in row.items()} for row in rows]
    return table_text(pd.DataFrame(cells), header=header).encode()
