"""A study's scenes on demand, as its npz export would hold them."""

import operator
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenesim.errors import naming_scene
from scenesim.exports.exporting import default_shading
from scenesim.exports.jobs import simulation_of
from scenesim.exports.npz import Npz
from scenesim.exports.options import Options
from scenesim.formats.files import PathLike
from scenesim.studies.files import load_with_options
from scenesim.studies.study import Study
from scenesim.trials.stage import Look

Sample = dict[str, NDArray[Any]]


class Dataset:
    """Training data on demand. Nothing is stored, and any order gives the same samples.

    `data[i]` is a dict of the arrays that an export writes for row i of its `trials.csv`: see
    docs/export.md#npz. That is scene i, if there are no conditions or sweeps. The keywords are
    those of `export`, and `look` stands for the ones from `shading` to `sensor_noise`.

    It needs no torch, and goes into PyTorch's `DataLoader` as it is, under fork or spawn. Batches
    leave out what cannot be stacked: the lens's name, and the `shape_...` lists of classes. With
    `batch_size=None` you get those too.
    """

    def __init__(
        self,
        study: Study | PathLike,
        *,
        scenes: int | None = None,
        seed: int | None = None,
        set: Mapping[str, Any] | None = None,
        images_only: bool = False,
        sky_flow: bool = False,
        backend: str | None = None,
        **look: Any,
    ) -> None:
        self.study = load_with_options(study, set, scenes=scenes, seed=seed, backend=backend)
        simulation = simulation_of(self.study)
        simulation.check()
        look["shading"] = look.get("shading") or default_shading(self.study)
        asked = Look(**look)
        with naming_scene(0):
            complete = simulation.complete_look(asked)
        self._options = Options(
            format="npz", look=complete, images_only=images_only, sky_flow=sky_flow
        )

    def __len__(self) -> int:
        return self.study.scenes * len(self.study.variants)

    def __getitem__(self, row: int) -> Sample:
        index, place = divmod(range(len(self))[operator.index(row)], len(self.study.variants))
        slabs: dict[str, list[NDArray[Any]]] = {}
        with naming_scene(index):
            trial = self.study.source.trials(index)[place]
            for number in range(len(trial.setup.frames)):
                for slab in Npz(trial, number, self._options, Path()).write():
                    slabs.setdefault(slab.name, []).append(slab.values)
        return {name: np.concatenate(parts) for name, parts in slabs.items()}

    def __getitems__(self, rows: Sequence[int]) -> list[Sample]:
        """A `DataLoader` calls this for a batch. It cannot stack text, or lists of any length."""
        return [
            {
                name: array
                for name, array in self[row].items()
                if array.dtype.kind != "U" and not name.startswith("shape_")
            }
            for row in rows
        ]
