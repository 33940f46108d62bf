"""Measure some scenes into a batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
    rows, places = _Rows(len(scenes), study.shape), list(np.ndindex(study.shape))
    for row, index in enumerate(scenes):
        with naming_scene(index):
            trials = source.trials(index)
            for place, variant in zip(places, variants, strict=True):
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
        # By measure, and then by variable: the shapes of its first results, and its arrays.
        self._shapes: dict[str, dict[str, tuple[int, ...]]] = {}
        self._arrays: dict[str, dict[str, NDArray[Any]]] = {}

    def note(self, name: str, measure: Measure, counts: Counts, at: tuple[int, ...]) -> None:
        shapes = {variable: np.asarray(own).shape for variable, own in counts.items()}
        if name not in self._shapes:
            self._shapes[name], self._arrays[name] = shapes, {}
            for variable, own in counts.items():
                dtype = np.asarray(own).dtype if measure.stores_images else float
                array = np.empty((*self._leading, *shapes[variable]), dtype)
                self.batch[Result(name, variable)] = self._arrays[name][variable] = array
        elif shapes != self._shapes[name]:
            require_alike(_of_measure(name, self._shapes[name]), _of_measure(name, shapes))
        for variable, array in self._arrays[name].items():
            array[at] = counts[variable]


def _of_measure(name: str, shapes: dict[str, tuple[int, ...]]) -> Shapes:
    return {Result(name, variable): shape for variable, shape in shapes.items()}
