"""A run's pairs of neighbours, by how many bins apart they lie."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import xarray as xr

from scenesim.errors import InputError
from scenesim.geometry.arrays import Floats
from scenesim.measures.disparity_steps import DisparitySteps
from scenesim.measures.neighbors import Neighbors
from scenesim.runs.kept_views import with_other_measures
from scenesim.runs.plan import Plan, make_job
from scenesim.runs.runner import run_plan
from scenesim.runs.stored import StoredRun
from scenesim.runs.workers import Workers
from scenesim.trials.setup import Setup

MAX_GROUPS = 200  # scenes are resampled in this many groups at most
MAX_REDRAWN = 200  # scenes
MERGES = 1, 2, 4  # bins are joined by these numbers, to show what their width does


class Histogram(NamedTuple):
    labels: dict[str, object]
    width: float  # of a bin, in inverse depth
    by_step: Floats  # (groups of scenes, steps): the mean count of cells so far off the diagonal
    wider: dict[int, Floats]  # the same over all scenes, with bins joined by each of `MERGES`
    is_in_pixels: bool = False


def pixels_per_inverse_depth(setup: Setup) -> float | None:
    return (
        abs(setup.baseline) * setup.camera.fx if setup.other and setup.camera.is_pinhole else None
    )


def in_stored_bins(run: StoredRun) -> Iterator[Histogram]:
    if (name := _first_of_kind(run, Neighbors)) is None:
        raise InputError(
            "this run has no joint histograms: take them with `scenesim measure DIR neighbors`"
        )
    inner = slice(1, -1)  # the outer bins are open at one end
    pairs = run.counts(name)["inverse_pairs"].isel(v=inner, v_other=inner)
    _scene, *dims, _v, _v_other, _same_object = map(str, pairs.dims)
    for labels, own in _split(pairs, dims):
        joint = _by_group(own.isel(scene=slice(run.scenes))).sum(axis=-1)
        wider = {merge: _by_step(_merge_bins(joint.sum(axis=0), merge)) for merge in MERGES}
        yield Histogram(labels, float((own["v_hi"] - own["v_lo"])[0]), _by_step(joint), wider)


def in_pixels(run: StoredRun) -> list[Histogram]:
    """Return nothing without a baseline, or if the study has chosen its own pairs or bins."""
    scales = [pixels_per_inverse_depth(setup) for setup in run.study.source.setups]
    if not all(scales) or _has_own_choice(run) or (pairs := _count_steps(run)) is None:
        return []
    histograms = []
    for scale, (labels, own) in zip(scales, _split(pairs, list(run.study.dims)), strict=True):
        assert scale is not None
        counts = _by_group(own)
        counts = counts[:, : np.flatnonzero(counts.any(axis=0)).max(initial=0) + 1]
        wider = {merge: _per_cell(_merge_steps(counts.sum(axis=0), merge)) for merge in MERGES}
        labels |= {"direction": "horizontal", "separation": 1}
        histograms.append(Histogram(labels, 1 / scale, _per_cell(counts), wider, True))
    return histograms


def _has_own_choice(run: StoredRun) -> bool:
    name, usual = _first_of_kind(run, Neighbors), Neighbors()
    chosen = [variant.measures[name] for variant in run.study.variants] if name else []
    keys = "bins", "direction", "separation", "regions"
    return any(getattr(own, key) != getattr(usual, key) for own in chosen for key in keys)


def _count_steps(run: StoredRun) -> xr.DataArray | None:
    """Take them from the run, or else from its first scenes, if those can be drawn again."""
    if name := _first_of_kind(run, DisparitySteps):
        return run.counts(name)["pairs"].isel(scene=slice(run.scenes))
    try:
        study = with_other_measures(run, {"disparity_steps": {}})
        plan = Plan(study.with_settings({"scenes": min(run.scenes, MAX_REDRAWN)}))
        results = run_plan(plan, None, Workers(), lambda done, total: None, make_job)
    except InputError:
        return None
    is_alike = study.dims == run.study.dims  # not if the run sweeps a measure's setting
    return results["disparity_steps"].to_dataset()["pairs"] if is_alike else None


def _first_of_kind(run: StoredRun, kind: type) -> str | None:
    measures = run.study.variants[0].measures
    return next((name for name in measures if isinstance(measures[name], kind)), None)


def _split(
    array: xr.DataArray, dims: list[str]
) -> Iterator[tuple[dict[str, object], xr.DataArray]]:
    for place in np.ndindex(*(array.sizes[dim] for dim in dims)):
        own = array.isel(dict(zip(dims, place, strict=True)))
        yield {dim: own[dim].item() for dim in dims}, own


def _by_group(by_scene: xr.DataArray) -> Floats:
    scenes = len(by_scene)
    starts = np.linspace(0, scenes, min(scenes, MAX_GROUPS) + 1).astype(int)
    return np.array([by_scene[a:b].to_numpy().sum(axis=0) for a, b in pairwise(starts)])


def _by_step(joint: Floats) -> Floats:
    both, bins = joint + joint.swapaxes(-1, -2), joint.shape[-1]
    means = [both.diagonal(step, -2, -1).mean(axis=-1) / 2 for step in range(bins)]
    return np.array(means).T


def _per_cell(counts: Floats) -> Floats:
    """Share each step's pairs among its cells in the smallest joint histogram that holds them."""
    bins = counts.shape[-1]
    cells = 2 * (bins - np.arange(bins))
    cells[0] = bins
    return np.asarray(counts / cells)


def _merge_bins(joint: Floats, merge: int) -> Floats:
    bins = len(joint) // merge
    whole = joint[: bins * merge, : bins * merge]
    return np.asarray(whole.reshape(bins, merge, bins, merge).sum(axis=(1, 3)))


def _merge_steps(counts: Floats, merge: int) -> Floats:
    """Averaged over where the wider bins begin, a step falls on the two nearest wider ones."""
    whole, rest = np.divmod(np.arange(len(counts)), merge)
    steps = np.concatenate([whole, whole + (rest > 0)])
    shares = np.concatenate([counts * (1 - rest / merge), counts * rest / merge])
    return np.asarray(np.bincount(steps, shares), np.float64)
