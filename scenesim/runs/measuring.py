"""Measure some scenes into a batch.

A small scene's time goes mostly to Python, which is much quicker while its code is still in the
processor's caches. So such scenes take each step together: all are sampled, then all are rendered,
and so on. That changes no result.
"""

import time
from collections.abc import Sequence

import numpy as np

from scenesim.errors import naming_scene
from scenesim.measures.base import Measure
from scenesim.measures.estimate import Counts
from scenesim.runs.batch import RANDOM, Batch, Result, Scenes, Shapes, require_alike
from scenesim.studies.study import Study
from scenesim.studies.variant import Variant
from scenesim.trials.setup import Data
from scenesim.trials.source import Source
from scenesim.trials.stage import computed_so_far

SMALL = 0.003  # seconds for a scene, which also bounds its memory
TOGETHER = 4  # small scenes; the memory of many more would come afresh from the system each time


def measure_scenes(
    study: Study, source: Source, variants: Sequence[Variant], scenes: Scenes
) -> Batch:
    """Scenes go alone until one has shown that they are small, and which images they need."""
    job, are_alike = _Job(study, source, variants, scenes), _are_alike(study, source)
    waiting, together = range(len(scenes)), 1
    images: list[list[str]] = [[] for _ in variants]
    while waiting:
        rows, waiting, start = waiting[:together], waiting[together:], time.perf_counter()
        needed = job.measure(rows, images)
        if are_alike and time.perf_counter() - start < SMALL:
            together, images = TOGETHER, needed
    return job.batch


def _are_alike(study: Study, source: Source) -> bool:
    """Whether one scene speaks for all. Maps, random settings and users' code may vary widely."""
    is_simulated = Data.GEOMETRY in source.setups[0].provides
    return is_simulated and not study.variation.random and not study.has_users_code


class _Job:
    def __init__(
        self, study: Study, source: Source, variants: Sequence[Variant], scenes: Scenes
    ) -> None:
        self.study, self.source, self.variants, self.scenes = study, source, variants, scenes
        self.batch: Batch = {}
        self._shapes: dict[str, Shapes] = {}  # of each measure's first results

    def measure(self, rows: range, images: list[list[str]]) -> list[list[str]]:
        """Fill some rows of the batch, with each variant's `images` made first.

        Return the images that each variant turned out to need.
        """
        by_scene, needed = [], []
        for row in rows:
            with naming_scene(self.scenes[row]):
                by_scene.append(self.source.trials(self.scenes[row]))
                self._note_random_settings(row)
        places = np.ndindex(self.study.shape)
        for place, variant, names in zip(places, self.variants, images, strict=True):
            # Taken out, so that their images are freed before the next variant's are made.
            trials = {row: own.pop(0) for row, own in zip(rows, by_scene, strict=True)}
            for name in names:
                for row in rows:
                    with naming_scene(self.scenes[row]):
                        getattr(trials[row], name)
            for name, measure in variant.measures.items():
                for row in rows:
                    with naming_scene(self.scenes[row]):
                        self._note(name, measure, measure.count(trials[row]), (row, *place))
            needed.append(computed_so_far(trials[rows[0]]))
        return needed

    def _note(self, name: str, measure: Measure, counts: Counts, at: tuple[int, ...]) -> None:
        results = {Result(name, variable): np.asarray(own) for variable, own in counts.items()}
        shapes = {key: own.shape for key, own in results.items()}
        require_alike(self._shapes.setdefault(name, shapes), shapes)
        for key, own in results.items():
            if key not in self.batch:
                shape = len(self.scenes), *self.study.shape, *own.shape
                self.batch[key] = np.empty(shape, own.dtype if measure.stores_images else float)
            self.batch[key][at] = own

    def _note_random_settings(self, row: int) -> None:
        for keys, draw in self.study.variation.draw(self.scenes[row]).items():
            key = Result(RANDOM, ".".join(keys))
            self.batch.setdefault(key, np.empty(len(self.scenes)))[row] = draw.number
