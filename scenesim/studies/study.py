"""A study, checked. Settings pass one way: given, top level, variation, variants, source."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from scenesim.errors import suggestion
from scenesim.generators.function import FunctionGenerator
from scenesim.geometry import Scene
from scenesim.maps.source import MapSource
from scenesim.settings import SettingError
from scenesim.studies.distributions import sweep_labels
from scenesim.studies.given import apply_changes, normalize, to_plain
from scenesim.studies.keys import Table, as_table, map_files, split
from scenesim.studies.schema import MAX_SCENES, StudySettings
from scenesim.studies.simulation import Simulation
from scenesim.studies.variant import naming_variant
from scenesim.studies.variation import Locate, Variation
from scenesim.trials.source import Source
from scenesim.trials.task import OwnObserver
from scenesim.trials.trial import Trial


class Study:
    """Takes a study file's top-level keys as arguments, with dicts for its tables.

    `objects` may also hold generators such as `Clutter(...)`. An object or a measure may be a plain
    function: `function(cameras, rng)` returns shapes, and `function(trial)` returns numbers. See
    docs/study-files.md and docs/extending.md.
    """

    def __init__(self, **settings: Any) -> None:
        self._check(settings, "study")

    def _check(self, settings: Table, name: str, locate: Locate | None = None) -> None:
        self.name, self._locate = name, locate  # the name is that of its file
        self.data = normalize(settings)
        self.settings = StudySettings(**self.data | _maps_at(self.data, locate))
        of_scenes = {"objects", "viewer", "turntable", "task"}
        if self.settings.maps and (extra := self.data.keys() & of_scenes):
            raise SettingError("cannot go with maps, which take the place of a scene", extra.pop())
        self.variation = Variation(self.settings, locate)
        self.dims, self.variants = self.variation.dims, self.variation.variants()
        for variant in self.variants:
            with naming_variant(variant.labels):
                if variant.measures.keys() != self.variants[0].measures.keys():
                    raise SettingError("must be the same in all conditions", "measures")
                if variant.task:
                    variant.task.find_pair(variant.objects)
        if task := self.variation.task:
            if self.settings.turntable:
                raise SettingError("needs independent scenes, and a turntable has one", "task")
            task.require_cues([variant.viewer for variant in self.variants])

    @cached_property
    def source(self) -> Source:
        """Where its trials come from. This is the first step that reads any file."""
        if maps := self.settings.maps:
            return MapSource(maps, self.settings.seed, len(self.variants))
        return Simulation(self.settings, self.variation, self.variants)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.dims.values()))

    @property
    def title(self) -> str:
        return self.settings.title or self.name

    @property
    def scenes(self) -> int:
        if maps := self.settings.maps:
            return min(
                self.settings.scenes if "scenes" in self.data else MAX_SCENES, len(maps.files)
            )
        return self.settings.scenes

    @property
    def has_users_code(self) -> bool:
        objects = [each for own in self.variants for each in own.objects]
        observers = self.variation.task.observers if self.variation.task else ()
        if any(
            isinstance(each, FunctionGenerator | OwnObserver) for each in (*objects, *observers)
        ):
            return True
        return any(each.runs_users_code for own in self.variants for each in own.measures.values())

    def __repr__(self) -> str:
        measures = ", ".join(self.variants[0].measures) or "none"
        return (
            f"<Study {self.title!r}: {self.scenes} scenes, {len(self.variants)} condition(s), "
            f"measures: {measures}>"
        )

    def __getstate__(self) -> tuple[Table, str]:
        return self.data, self.name

    def __setstate__(self, state: tuple[Table, str]) -> None:
        self._check(*state)

    def with_settings(self, changes: Mapping[str, Any]) -> "Study":
        """Return the study with some settings changed, by dotted keys. "none" removes one.

        Even with no changes it is a new study, which finds its files as they now are.
        """
        return build_study(self.data, self.name, changes, self._locate)

    def trial(
        self, index: int, condition: str | None = None, sweep: Mapping[str, Any] | None = None
    ) -> Trial:
        """Rebuild scene `index` as a measure gets it, by default in the first variant.

        `sweep` picks a point of the sweeps, as in `{"viewer.iod": 0.05}`.
        """
        if not (isinstance(index, int | np.integer) and 0 <= index < MAX_SCENES):
            raise SettingError(f"a scene's index is a whole number from 0, got {index!r}")
        wanted = dict(sweep or {}) | ({} if condition is None else {"condition": condition})
        place = 0
        for dim, labels in self.dims.items():
            label = wanted.pop(dim, labels[0])
            label = label if label in labels else sweep_labels([label])[0]
            if label not in labels:
                raise SettingError(f"has no {label!r}. {suggestion(label, labels)}", dim)
            place = place * len(labels) + labels.index(label)
        if wanted:
            raise SettingError("does not vary in this study", next(iter(wanted)))
        return self.source.trials(int(index))[place]

    def scene(
        self, index: int, condition: str | None = None, sweep: Mapping[str, Any] | None = None
    ) -> Scene:
        """Rebuild the geometry of scene `index`, as it is at the first frame."""
        return self.trial(index, condition, sweep).scene


def build_study(
    data: Table, name: str, changes: Mapping[str, Any] | None = None, locate: Locate | None = None
) -> Study:
    """Check a study's settings, after `changes` by dotted keys."""
    changes = as_table(changes or {}, "set")
    given = {key: to_plain(value, split(key)) for key, value in changes.items()}
    study = Study.__new__(Study)
    study._check(apply_changes(data, {split(k): v for k, v in given.items()}), name, locate)
    study.variation.refuse_undone(given)
    return study


def _maps_at(data: Table, locate: Locate | None) -> Table:
    return map_files({"maps": data["maps"]}, locate) if locate and "maps" in data else {}
