"""Priors for stereo matchers, from a run's joint histograms and its half-occlusions.

The penalty is `scale` min(|v - v'|^k, tau), as in Eq 17 of Langer & Mannan (2012), with a scale.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize

from scenesim.comparison.compare import Comparison, compare
from scenesim.errors import InputError
from scenesim.fits.base import Files, Fit, Layout
from scenesim.fits.smoothness.figure import draw_half_occlusion, draw_penalties
from scenesim.fits.smoothness.histograms import in_pixels, in_stored_bins, pixels_per_inverse_depth
from scenesim.geometry.arrays import Floats, Ints
from scenesim.measures.binocular import Binocular
from scenesim.measures.disparity import Disparity, disparity_ahead
from scenesim.output.folder import Kind
from scenesim.runs.stored import StoredRun
from scenesim.trials.setup import Setup

DISPARITY = "disparity (pixels)"
REPLICATES = 200
MIN_SCENES = 5
MIN_STEPS = 3  # differences between bins that must occur, for three parameters
EXPONENTS = 0.01, 4.0

Place = tuple[object, ...]  # a variant's labels


@dataclass(frozen=True, eq=False, repr=False)
class SmoothnessFit(Fit):
    """Penalties fitted to -ln P(v, v'), for each condition, region, direction and separation.

    Cells at one distance from the diagonal are pooled, and the diagonal's penalty is 0. The knee is
    kept to two bins or more, since any k would fit a penalty that is level from the first.
    """

    kind = Kind("a fit of smoothness")
    figure_name = "priors"

    scenes: int
    labels: list[str]  # the columns that tell the fits apart
    parameters: pd.DataFrame
    """`smoothness.csv`: `k`, `tau` and `scale`; the `knee`, tau^(1/k); and the `cap`, scale times
    tau, in nats. Each has its `estimate` in a `space` of inverse depth or of disparity, and with
    five scenes or more a 95% interval from resampling them. In bins of one pixel there are also
    semi-global matching's `P1`, for a step of one pixel, and `P2`, for the mean larger one."""
    curves: pd.DataFrame
    """`penalty.csv`: the measured and the fitted penalty at each difference."""
    widths: pd.DataFrame
    """`bin_widths.csv`: k again, with bins two and four times as wide."""
    half_occlusion: pd.DataFrame | None
    """`half_occlusion.csv`: the share of points hidden from the other eye, by disparity. It is None
    if the run does not tell."""

    @property
    def estimates(self) -> pd.DataFrame:
        return self.parameters

    def __str__(self) -> str:
        constant = [key for key in self.labels if self.parameters[key].nunique() <= 1]
        penalty, k = (
            frame.drop(columns=constant)
            .dropna(axis=1, how="all")
            .to_string(index=False, float_format="{:.4g}".format, na_rep="")
            for frame in (self.parameters, self.widths)
        )
        has_two = (self.parameters["parameter"] == "P1").any()
        two = "; P1 is for a step of one pixel, and P2 for any larger" if has_two else ""
        return (
            f"Penalty = scale * min(|v - v'|^k, tau), in nats{two}\n{penalty}\n\n"
            f"k holds for these bins alone, so choose bins as wide as the matcher's steps:\n{k}"
        )

    def _layout(self) -> Layout:
        penalties = partial(draw_penalties, self.parameters, self.curves, self.labels)
        if self.half_occlusion is None:
            return Layout([penalties], "0", (5, 3.8))
        half_occlusion = partial(draw_half_occlusion, self.half_occlusion)
        return Layout([penalties, half_occlusion], "01", (10, 3.8))

    def _files(self) -> Files:
        tables = {
            "smoothness.csv": self.parameters,
            "penalty.csv": self.curves,
            "bin_widths.csv": self.widths,
            "half_occlusion.csv": self.half_occlusion,
        }
        return {name: table for name, table in tables.items() if table is not None}


class Penalty(NamedTuple):
    k: float
    knee: float  # in bins
    cap: float

    def in_space(self, width: float) -> dict[str, float]:
        """All the parameters, for bins of this width."""
        knee = self.knee * width
        tau = knee**self.k
        return {"k": self.k, "tau": tau, "scale": self.cap / tau, "knee": knee, "cap": self.cap}


def fit_penalties(run: StoredRun, rng: np.random.Generator) -> SmoothnessFit:
    comparison = compare(run.results)
    study = comparison.study
    is_sample = comparison.scenes >= MIN_SCENES and study.source.is_sample
    places = [tuple(variant.labels.values()) for variant in study.variants]
    setups = dict(zip(places, study.source.setups, strict=True))
    histograms = in_pixels(run)
    if not histograms or any(_fit_penalty(own.wider[1]) is None for own in histograms):
        histograms = list(in_stored_bins(run))
    parameters, curves, widths = [], [], []
    for labels, width, by_step, wider, is_in_pixels in histograms:
        setup = setups[tuple(labels[dim] for dim in study.dims)]
        spaces = {"inverse depth (1/m)": width}  # the bins' width in each
        if scale := pixels_per_inverse_depth(setup):
            spaces[DISPARITY] = 1.0 if is_in_pixels else width * scale
        if (best := _fit_penalty(by_step.sum(axis=0))) is None:
            raise InputError(
                f"a penalty needs neighbours 0 bins apart, and at {MIN_STEPS} other distances: "
                "measure with more bins, as in `scenesim measure DIR neighbors.bins=100`"
            )
        resampled = _resample(by_step, rng) if is_sample else []
        replicates = [penalty for penalty in map(_fit_penalty, resampled) if penalty]
        for space, size in spaces.items():
            spread = [replicate.in_space(size) for replicate in replicates]
            parameters += _intervals(labels | {"space": space}, best.in_space(size), spread)
        if is_in_pixels:
            penalties, spread = _two_penalties(wider[1]), list(map(_two_penalties, resampled))
            parameters += _intervals(labels | {"space": DISPARITY}, penalties, spread)
        measured = _surprise(by_step.sum(axis=0))
        steps = np.arange(len(measured))
        columns = labels | {space: steps * size for space, size in spaces.items()}
        curves.append(pd.DataFrame(columns).assign(measured=measured, fitted=_curve(steps, *best)))
        for merge, merged in wider.items():
            if penalty := _fit_penalty(merged):
                sizes = {f"bin in {space}": merge * size for space, size in spaces.items()}
                widths.append(labels | sizes | {"k": penalty.k})
    tables = pd.DataFrame(parameters), pd.concat(curves, ignore_index=True), pd.DataFrame(widths)
    half_occlusion = _half_occlusion(comparison, setups)
    return SmoothnessFit(comparison.scenes, list(labels), *tables, half_occlusion)


def _resample(by_step: Floats, rng: np.random.Generator) -> list[Floats]:
    groups = len(by_step)
    return list(rng.multinomial(groups, np.full(groups, 1 / groups), REPLICATES) @ by_step)


def _intervals(
    labels: dict[str, object], best: dict[str, float], replicates: list[dict[str, float]]
) -> list[dict[str, object]]:
    rows = []
    for name, value in best.items():
        spread = [own[name] for own in replicates if np.isfinite(own[name])]
        low, high = np.quantile(spread, [0.025, 0.975]) if spread else (np.nan, np.nan)
        rows.append(labels | {"parameter": name, "estimate": value, "low": low, "high": high})
    return rows


def _two_penalties(by_step: Floats) -> dict[str, float]:
    """Semi-global matching's: for a step of one pixel, and for the mean cell of any larger one."""
    cells = len(by_step) - np.arange(len(by_step))
    larger = np.average(by_step[2:], weights=cells[2:])
    _, first, second = _surprise(np.array([by_step[0], by_step[1], larger]))
    return {"P1": first, "P2": second}


def _surprise(by_step: Floats) -> Floats:
    """-ln P, from 0 on the diagonal; NaN where no pair fell."""
    logs = np.log(np.where(by_step > 0, by_step, np.nan))
    return np.asarray(logs[:1] - logs)


def _curve(steps: Ints, k: float | Floats, knee: float | Floats, cap: float) -> Floats:
    return np.asarray(cap * np.minimum(steps / knee, 1) ** k)


def _fit_penalty(by_step: Floats) -> Penalty | None:
    """Fit by least squares, with each step weighted by its cells.

    The knee is kept to two bins or more: any k would fit a penalty that is level from the first.
    """
    surprise = _surprise(by_step)
    steps = np.flatnonzero(np.isfinite(surprise))[1:]
    if len(steps) < MIN_STEPS:
        return None
    values, root = surprise[steps], np.sqrt(len(by_step) - steps)
    # The knee makes local minima, so a coarse search picks the start.
    k, knee = np.meshgrid(np.geomspace(*EXPONENTS, 30), np.geomspace(2, steps[-1], 30))
    shapes = root * _curve(steps, k.reshape(-1, 1), knee.reshape(-1, 1), cap=1)
    caps = shapes @ (root * values) / (shapes**2).sum(axis=1)
    at = ((caps[:, None] * shapes - root * values) ** 2).sum(axis=1).argmin()
    low, high = zip(EXPONENTS, (2, steps[-1]), (-np.inf, np.inf), strict=True)
    solution = optimize.least_squares(
        lambda parameters: root * (_curve(steps, *parameters) - values),
        np.clip([k.flat[at], knee.flat[at], caps[at]], low, high),
        bounds=(low, high),
        ftol=1e-5,
    )
    return Penalty(*solution.x.tolist())


def _half_occlusion(comparison: Comparison, setups: dict[Place, Setup]) -> pd.DataFrame | None:
    """The run's own table by disparity; or else its table by depth, turned into one."""
    columns = ["disparity_lo", "disparity_hi", "mean", "sem"]
    if table := comparison.find(Disparity, "half_occlusion"):
        frame = table.frame
    elif table := comparison.find(Binocular, "binocular"):
        frame, dims = table.frame.assign(mean=1 - table.frame["mean"]), list(comparison.study.dims)
        for name, depth in ("disparity_lo", "z_hi"), ("disparity_hi", "z_lo"):
            frame[name] = [
                float(disparity_ahead(setups[tuple(place)], np.array([z]))[0])
                for *place, z in frame[[*dims, depth]].itertuples(index=False)
            ]
    if not table or frame["mean"].isna().all():
        return None
    return frame[[*table.groups, *columns]]
