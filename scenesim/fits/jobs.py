"""The fits to a run or to maps, as whole jobs. Each imports its own libraries."""

from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from scenesim.errors import InputError
from scenesim.formats.files import PathLike
from scenesim.reporting import FigureFormat
from scenesim.runs.folder import STORE
from scenesim.studies.of_maps import Files, as_paths, study_of_maps
from scenesim.studies.study import Study, build_study

if TYPE_CHECKING:
    import xarray as xr

    from scenesim.fits.clutter.fit import ClutterFit
    from scenesim.fits.smoothness.fit import SmoothnessFit

MAX_FITTED_SCENES = 200  # of a simulated run, unless more are asked for


def fit_clutter(
    source: "Files | Study | xr.DataTree",
    *,
    shape: Literal["disk", "square"] | None = None,
    beyond: float | None = None,
    scenes: int | None = None,
    condition: str | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    figure_format: FigureFormat = "png",
    **maps: Any,
) -> "ClutterFit":
    """Fit a uniform slab of disks or squares, by default whichever fits better, to depth maps.

    `source` is a run's folder or results, a study, or files and keywords as for `analyze`. A run
    with conditions needs the `condition`. The first `scenes` are used: by default all of the user's
    maps, or 200 simulated ones. A plane behind the clutter is found; for any other backdrop, give
    the depth in metres `beyond` which it lies. `seed` is that of the simulated maps. `out` is a
    folder for the study file, tables and figure. See docs/your-data.md#fitting-the-clutter-model.
    """
    from scenesim.fits.clutter.fit import ClutterFit, fit_slab
    from scenesim.fits.clutter.maps import ClutterMaps

    if shape not in (None, "disk", "square"):
        raise InputError(f"shape must be 'disk' or 'square', got {shape!r}")
    if beyond is not None and not (isinstance(beyond, Real) and float(beyond) > 0):
        raise InputError(f"beyond must be positive, got {beyond!r}")
    if scenes is not None and not (isinstance(scenes, Integral) and scenes > 0):
        raise InputError(f"scenes must be positive and whole, got {scenes!r}")
    ClutterFit.check_output(out, figure_format)
    rng, (study, available) = _rng(seed), _study_of(source, maps)
    if swept := [keys for keys in study.variation.sweep if keys[0] != "measures"]:
        raise InputError(f"a fit is to one kind of scene, but this run sweeps {'.'.join(swept[0])}")
    if condition is None and len(names := study.dims.get("condition", ())) > 1:
        raise InputError(f"give the condition (--condition) to fit, one of: {', '.join(names)}")
    count = min(available, scenes or (available if study.settings.maps else MAX_FITTED_SCENES))
    eyes = study.trial(0, condition).setup.frames[0].eyes
    views = ClutterMaps(
        lambda i: study.trial(i, condition).without_targets.view, count, beyond, eyes
    )
    fit = fit_slab(views, (shape,) if shape else ("disk", "square"), rng)
    if out is not None:
        fit.save(out, figure_format)
    return fit


def fit_smoothness(
    results: "xr.DataTree | PathLike",
    *,
    seed: int = 0,
    out: PathLike | None = None,
    figure_format: FigureFormat = "png",
) -> "SmoothnessFit":
    """Fit the penalty min(|v - v'|^k, tau) to a run's joint histograms, simulated or analyzed.

    `results` may be the run's folder. `seed` is that of the bootstrap over scenes. `out` is a
    folder for the tables and the figure. See docs/your-data.md#priors-for-stereo-matchers.

    With a baseline, the bins are whole pixels of disparity, which the measure `disparity_steps`
    counts. `analyze` takes that measure by itself; for a simulated run without it, the first 200
    scenes are drawn again. The histograms of `neighbors` serve instead if the study sets their
    `bins`, `direction`, `separation` or `regions`, if the scenes cannot be drawn again, or if
    disparities span under four pixels.
    """
    from scenesim.fits.smoothness.fit import SmoothnessFit, fit_penalties
    from scenesim.runs.stored import StoredRun

    SmoothnessFit.check_output(out, figure_format)
    fit = fit_penalties(StoredRun(results), _rng(seed))
    if out is not None:
        fit.save(out, figure_format)
    return fit


def _study_of(source: "Files | Study | xr.DataTree", maps: dict[str, Any]) -> tuple[Study, int]:
    """Return the study whose scenes are to be fitted, and how many of them there are."""
    import xarray as xr

    from scenesim.runs.opening import open_results
    from scenesim.runs.stored import StoredRun

    if not isinstance(source, Study | xr.DataTree):
        folder, *more = paths = as_paths(source)
        if more or not (folder.name == STORE or (folder / STORE).is_dir()):
            study = study_of_maps(paths, maps, {})
            return study, study.scenes
        source = open_results(folder)
    if given := [key for key, value in maps.items() if value is not None]:
        raise InputError(f"a run has its own {given[0]}: to change it, fit or analyze the maps")
    if isinstance(source, Study):
        return source, source.scenes
    stored = StoredRun(source)
    study = build_study(stored.data, stored.name)
    stored.require_same_scenes(study)
    return study, stored.scenes


def _rng(seed: int) -> np.random.Generator:
    if not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"seed must be a whole number from 0, got {seed!r}")
    return np.random.Generator(np.random.PCG64(seed))
