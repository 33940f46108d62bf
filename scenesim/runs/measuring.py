"""Measure some scenes into a batch."""

from collections.abc import Sequence

import numpy as np

from scenesim.errors import naming_scene
from scenesim.measures.base import Measure
from scenesim.measures.estimate import Counts
from scenesim.runs.batch import RANDOM, Batch, Result, Scenes, Shapes, require_alike
from scenesim.studies.study import Study
from scenesim.studies.variant import Variant
from scenesim.trials.source import Source


def measure_scenes(
    study: Study, source: Source, variants: Sequence[Variant], scenes: Scenes
) -> Batch:
    rows = _Rows(len(scenes), study.shape)
    for row, index in enumerate(scenes):
        with naming_scene(index):
            trials = source.trials(index)
            for place, variant in zip(np.ndindex(study.shape), variants, strict=True):
                trial = trials.pop(0)  # so that its images are freed before the next one's are made
                for name, measure in variant.measures.items():
                    rows.note(name, measure, measure.count(trial), (row, *place))
            for keys, draw in study.variation.draw(index).items():
                key = Result(RANDOM, ".".join(keys))
                rows.batch.setdefault(key, np.empty(len(scenes)))[row] = draw.number
    return rows.batch


class _Rows:
    """A batch whose arrays are made when their first results show their shapes."""

    def __init__(self, scenes: int, variants: tuple[int, ...]) -> None:
        self.batch: Batch = {}
        self._leading = scenes, *variants
        self._shapes: dict[str, Shapes] = {}  # of each measure's first results

    def note(self, name: str, measure: Measure, counts: Counts, at: tuple[int, ...]) -> None:
        results = {Result(name, variable): np.asarray(own) for variable, own in counts.items()}
        shapes = {key: own.shape for key, own in results.items()}
        require_alike(self._shapes.setdefault(name, shapes), shapes)
        for key, own in results.items():
            if key not in self.batch:
                shape = *self._leading, *own.shape
                self.batch[key] = np.empty(shape, own.dtype if measure.stores_images else float)
            self.batch[key][at] = own
