"""A study made ready to run: its measures resolved, its size checked, and its work for a scene."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from scenesim.measures.base import Measure
from scenesim.runs.batch import RANDOM, Batch, Scenes
from scenesim.runs.identity import identify
from scenesim.runs.measuring import measure_scenes
from scenesim.settings import SettingError
from scenesim.studies.files import text_with_defaults
from scenesim.studies.given import to_plain
from scenesim.studies.keys import in_common
from scenesim.studies.study import Study
from scenesim.studies.variant import Variant, dump, naming_variant
from scenesim.trials.setup import Setup
from scenesim.trials.source import Source

MAX_SCENE_BYTES = 4e9
FREE_ROWS, MAX_ROWS = 2_000_000, 10_000_000  # of all tables


class Plan:
    """Its trials come from the study's own source, unless another is given."""

    def __init__(self, study: Study, source: Source | None = None) -> None:
        self.source = source or study.source
        if not study.variants[0].measures:
            names = self.source.default_measures()
            study = study.with_settings({f"measures.{name}": {} for name in names})
        if RANDOM in study.variants[0].measures:
            raise SettingError("this name is kept for the settings drawn", "measures", RANDOM)
        self.study, self.setups = study, self.source.setups
        self.variants = _resolve_alike(study.variants, self.setups)
        self.scenes = study.scenes  # a goal that is met sooner lowers it

    def check(self) -> None:
        self.source.check()
        size = sum(
            measure.bytes_per_scene(setup)
            for setup, variant in zip(self.setups, self.variants, strict=True)
            for measure in variant.measures.values()
        )
        if size > MAX_SCENE_BYTES:
            problem = (
                f"would store {size / 1e9:,.1f} GB for each scene; the limit is "
                f"{MAX_SCENE_BYTES / 1e9:g} GB"
            )
            raise SettingError(problem, "measures")
        self._check_tables()

    def _check_tables(self) -> None:
        """A table costs the same for any scenes, so a very large one needs pixels to fill it."""
        measures, variants = self.variants[0].measures, len(self.variants)
        rows = {name: variants * own.table_rows(self.setups[0]) for name, own in measures.items()}
        pixels = self.study.scenes * sum(math.prod(setup.camera.shape) for setup in self.setups)
        total = sum(rows.values())
        if total > min(max(FREE_ROWS, pixels), MAX_ROWS):
            problem = (
                f"the tables would have {total:,} rows, for {pixels:,} pixels in all. The limit is "
                f"{FREE_ROWS:,} rows, or one for each pixel up to {MAX_ROWS:,}: ask for fewer "
                "bins, regions or sweep points"
            )
            raise SettingError(problem, "measures", max(rows, key=rows.__getitem__))

    @cached_property
    def identity(self) -> dict[str, str]:
        return identify(self.study, self.variants)

    def text(self, scenes: int | None = None) -> str:
        """The study file, with every default filled in that is the same in all conditions."""
        filled = in_common([to_plain(own.tables()["measures"]) for own in self.study.variants])
        for name in filled:
            first, *others = (to_plain(dump(own.measures[name])) for own in self.variants)
            if all(table == first for table in others):
                filled[name] = first
        return text_with_defaults(self.study, filled, scenes or self.scenes)

    def measure(self, scenes: Scenes) -> Batch:
        """Sample, render and measure some scenes."""
        return measure_scenes(self.study, self.source, self.variants, scenes)


def _resolve_alike(variants: Sequence[Variant], setups: Sequence[Setup]) -> list[Variant]:
    """Variants share their arrays, so a default gives way to the shortest axis among them."""
    resolved = list(map(_resolve, variants, setups))
    for name in variants[0].measures:
        cells = [variant.measures[name].default_cells() for variant in resolved]
        fewest = min(cells)
        for place, (given, setup) in enumerate(zip(variants, setups, strict=True)):
            if cells[place] > fewest:
                with naming_variant(given.labels, "measures", name):
                    measure = given.measures[name].with_cells(fewest, setup).resolve(setup)
                measures = resolved[place].measures | {name: measure}
                resolved[place] = replace(given, measures=measures)
    return resolved


def _resolve(variant: Variant, setup: Setup) -> Variant:
    measures: dict[str, Measure] = {}
    for name, measure in variant.measures.items():
        with naming_variant(variant.labels, "measures", name):
            measure.require(setup)
            measures[name] = measure.resolve(setup)
    return replace(variant, measures=measures)


def make_job(study: Study) -> Callable[[Scenes], Batch]:
    """A worker's job. It stands here so that workers need not load the store's libraries."""
    with warnings.catch_warnings(action="ignore"):  # the run's own plan has given them
        return Plan(study).measure
