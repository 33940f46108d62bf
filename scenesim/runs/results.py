"""Per-scene results as an xarray tree: a group for each measure."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from scenesim.errors import InputError
from scenesim.measures.estimate import Axis
from scenesim.runs.batch import RANDOM, Batch, Result, byte_count, scene_count, shapes_of
from scenesim.runs.plan import Plan

FORMAT = 2
INPUTS = "_inputs"  # what is kept of the files that the study reads; no measure can have this name
MAX_MEMORY = 1e9  # bytes of results that a run without a folder may hold
PACKAGES = ("scenesim", "numpy", "numba", "scipy", "xarray", "zarr")

_version = cache(version)  # each look takes 0.4 ms, and the loaded code stays as it is


def as_tree(plan: Plan, batch: Batch) -> xr.DataTree:
    """Label the arrays of one scene or more."""
    arrays: dict[str, dict[str, Any]] = {}
    for (name, variable), array in batch.items():
        arrays.setdefault(name, {})[variable] = array
    groups = {name: _dataset(plan, name, arrays[name]) for name in plan.variants[0].measures}
    drawn = {}
    for keys, law in plan.study.variation.random.items():
        notes = {} if law.is_numeric else {"choices": [str(each) for each in law.choice or ()]}
        drawn[".".join(keys)] = "scene", arrays[RANDOM][".".join(keys)], notes
    if drawn:
        groups[RANDOM] = xr.Dataset(drawn)
    attrs = {
        "scenesim_format": FORMAT,
        "name": plan.study.name,
        "study": plan.text(),
        "measures": list(plan.variants[0].measures),
        "identity": plan.identity,
        "versions": {package: _version(package) for package in PACKAGES},
        "scenes_done": scene_count(batch),
    }
    root = xr.Dataset(attrs=attrs)
    if snapshot := plan.source.snapshot():
        root[INPUTS] = f"{INPUTS}_byte", np.frombuffer(snapshot, np.uint8)
    return xr.DataTree.from_dict({"/": root, **groups})


def _dataset(plan: Plan, name: str, arrays: dict[str, Any]) -> xr.Dataset:
    study, measure = plan.study, plan.variants[0].measures[name]
    first = (0,) * (1 + len(study.dims))
    described = measure.variables({key: array[first] for key, array in arrays.items()})
    variables = {
        key: (
            ("scene", *study.dims, *own.dims),
            arrays[key],
            {"units": own.units, "long_name": own.meaning},
        )
        for key, own in described.items()
    }
    coords: dict[str, Any] = dict(study.dims)
    axes = [
        variant.measures[name].axes(setup)
        for variant, setup in zip(plan.variants, plan.setups, strict=True)
    ]
    for key in axes[0]:
        coords |= _coordinate(
            key, [each[key] for each in axes], dict(zip(study.dims, study.shape, strict=True))
        )
    return xr.Dataset(variables, {key: _storable(value) for key, value in coords.items()})


def _coordinate(key: str, axes: list[Axis], sizes: dict[str, int]) -> dict[str, Any]:
    """An axis that differs between conditions gets their dimensions too."""
    dim, values, attrs = (
        axes[0].dim,
        np.array([axis.values for axis in axes]),
        {"units": axes[0].units},
    )
    if all(row.tobytes() == values[0].tobytes() for row in values):
        return {key: (dim, values[0], attrs)}
    stacked = values.reshape(*sizes.values(), -1)
    return {f"{key}_value" if key == dim else key: ((*sizes, dim), stacked, attrs)}


def _storable(coordinate: Any) -> Any:
    """Zarr has a standard type for text of any length, but none for NumPy's padded text."""
    dims, values, attrs = coordinate if isinstance(coordinate, tuple) else (None, coordinate, None)
    values = np.asarray(values)
    values = values.astype(object) if values.dtype.kind == "U" else values
    return values if dims is None else (dims, values, attrs)


def scenes_that_fit(first: Batch) -> int:
    """Return how many scenes like this one a run without a folder may hold."""
    return int(MAX_MEMORY // max(byte_count(first), 1))


class MemoryResults:
    """The results of a run that has no folder."""

    def __init__(self, plan: Plan, first: Batch) -> None:
        scenes = plan.scenes
        if scenes > scenes_that_fit(first):
            size = byte_count(first) * scenes
            raise InputError(
                f"the results of {scenes:,} scenes would take {size / 1e9:,.1f} GB of memory: "
                "give out= a folder, to store them there"
            )
        self.plan, self.done, self.trusted = plan, 0, 0
        self.shapes = shapes_of(first)
        self.arrays = {
            key: np.empty((scenes, *array.shape[1:]), array.dtype) for key, array in first.items()
        }

    def append(self, batch: Batch) -> None:
        for key, array in batch.items():
            self.arrays[key][self.done : self.done + len(array)] = array
        self.done += scene_count(batch)

    def read(self, index: int, keys: Iterable[Result]) -> Batch:
        return {key: self.arrays[key][index : index + 1] for key in keys if key in self.arrays}

    def trust(self) -> None:
        self.trusted = self.done

    def rewind(self) -> None:
        self.done = self.trusted

    def finish(self, notes: dict[str, Any]) -> xr.DataTree:
        kept = {key: array[: self.plan.scenes] for key, array in self.arrays.items()}
        tree = as_tree(self.plan, kept)
        tree.attrs |= notes
        return tree
