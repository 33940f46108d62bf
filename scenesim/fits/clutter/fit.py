"""Fit one uniform slab of equal disks or squares to depth maps.

Formulas give first estimates. Maps simulated from those are counted as the user's were, which
takes out the formulas' bias (indirect inference), and gives the intervals and the check of fit.
"""

import json
import math
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from scenesim import rendering
from scenesim.comparison.sensitivity import MUST_SEE, Sensitivity
from scenesim.comparison.verdicts import Verdict
from scenesim.errors import InputError
from scenesim.fits.base import Files, Fit, Layout
from scenesim.fits.clutter.alignment import check_alignment
from scenesim.fits.clutter.backdrop import plane_settings
from scenesim.fits.clutter.counts import GROUPS, Sampling, Shape, SizeTable, Summary
from scenesim.fits.clutter.figure import draw_attenuation, draw_map, draw_size
from scenesim.fits.clutter.maps import PILOT_MAPS, ClutterMaps, thin_camera
from scenesim.generators.clutter import Clutter
from scenesim.geometry import Camera, Scene
from scenesim.geometry.arrays import Bools, Floats, Floats32
from scenesim.output.folder import Kind
from scenesim.reporting.wording import percent
from scenesim.studies.study import Study, build_study

ALPHA = 0.01  # of the check of fit
ALIGNMENT_SHARE = 0.3  # of alpha, for parallel surfaces; the table of checks has the rest
REPLICATES = 2000
SIMULATED = 300, 2000  # the least and the most maps in a bootstrap's pool
MAX_OBJECTS = 500_000  # in one simulated map
MIN_OBJECTS = 30
FAR_RADIUS, MIN_SIDE = 2, 128  # pixels that thinning leaves, of the farthest objects and the image
OPAQUE = 0.01  # a slab that lets fewer rays through hides its far face
UNITS = {
    "attenuation": "1/m",
    "equivalent_radius": "m",
    "density": "1/m^3",
    "near": "m",
    "far": "m",
}
IN_SHORT = {
    Verdict.CONSISTENT: "consistent",
    Verdict.INCONSISTENT: "the model fails",
    Verdict.UNTESTED: "too little data to tell",
}


@dataclass(frozen=True, eq=False, repr=False)
class ClutterFit(Fit):
    """A slab of clutter that `fit_clutter` has fitted to depth maps.

    Its folder gets `fitted.toml`, `fit.json`, `parameters.csv`, `checks.csv` and `fit.png`.
    docs/your-data.md gives the method and its limits.
    """

    kind = Kind("a fit of clutter")

    shape: Shape
    """The objects' shape."""
    maps: int
    """The number of maps."""
    parameters: pd.DataFrame
    """`attenuation`, `equivalent_radius`, `density`, `near` and `far`, as the index, each with its
    `estimate`, the `low` and `high` ends of a 95% interval, and its `units`."""
    checks: pd.DataFrame
    """Each `measured` quantity beside the `model`'s, and their difference `z` in standard
    deviations."""
    p_checks: float
    """The chance under the model of so large a greatest `z`."""
    p_parallel: float
    """The chance that surfaces turned at random are as parallel as those in the first 20 maps."""
    sensitivity: Sensitivity
    study: Study
    """A study that makes look-alikes. It has the maps' second eye, if they have one."""
    example: Floats32  # the first map's depth

    @property
    def estimates(self) -> pd.DataFrame:
        return self.parameters.reset_index()

    @property
    def p_value(self) -> float:
        """That of the whole check: the two chances, joined by Bonferroni's rule with weights."""
        return min(1, self.p_checks / (1 - ALIGNMENT_SHARE), self.p_parallel / ALIGNMENT_SHARE)

    @property
    def detectable_error(self) -> float | None:
        """The least relative error that would be rejected both in the clearest check by depth and
        in the clearest by separation."""
        return self.sensitivity.detectable_error

    @property
    def outcome(self) -> Verdict:
        """`inconsistent` if `p_value` is under 0.01. Otherwise it is `consistent` if an error of
        25% would have been rejected, and `untested` if not."""
        return Verdict.of(self.p_value, ALPHA, self.sensitivity)

    @property
    def maps_needed(self) -> int | None:
        """If the model is untested, about how many such maps would test it."""
        return self.sensitivity.scenes_needed if self.outcome is Verdict.UNTESTED else None

    @property
    def consistent(self) -> bool:
        return self.outcome is Verdict.CONSISTENT

    @property
    def verdict(self) -> str:
        """The outcome in words."""
        if self.consistent:
            return (
                f"The model is consistent with the maps (p = {self.p_value:.2g}). The check would "
                f"have rejected an error of {percent(self.detectable_error)}."
            )
        if self.outcome is Verdict.UNTESTED:
            advice = f"About {self.maps_needed:,} such maps would do. " if self.maps_needed else ""
            return (
                "There is too little data to tell whether the model suits the maps: the check "
                f"would have missed an error of {percent(MUST_SEE)}. {advice}"
                "The estimates and their intervals hold only if the model is right."
            )
        return (
            f"The model fails (p = {self.p_value:.2g}): {self._describe_failure()}. The estimates "
            "describe the nearest uniform slab, and their intervals do not hold: for clumps, trees "
            "or hedges, the radius is not that of the leaves."
        )

    def _describe_failure(self) -> str:
        if self.p_parallel < ALIGNMENT_SHARE * ALPHA:
            return "separate surfaces are parallel, as in a room, and not turned at random"
        worst = self.checks.iloc[int(self.checks["z"].abs().argmax())]
        what = (
            f"the rays that stop between {worst['z_lo']:.3g} and {worst['z_hi']:.3g} m"
            if worst["check"] == "stopping"
            else f"neighbours {worst['separation']:g} px apart"
        )
        return f"it is {abs(worst['z']):.1f} standard deviations off for {what}"

    def __str__(self) -> str:
        table = self.parameters.to_string(float_format="{:.4g}".format)
        maps = "1 map" if self.maps == 1 else f"{self.maps} maps"
        return f"{self.shape.capitalize()}s fitted to {maps}\n{table}\n{self.verdict}"

    def _layout(self) -> Layout:
        near, far = self.parameters["estimate"][["near", "far"]]
        is_stopping = self.checks["check"] == "stopping"
        panels = [
            partial(draw_attenuation, self.checks[is_stopping]),
            partial(draw_size, self.checks[~is_stopping]),
            partial(draw_map, self.example, near, far, "The first map"),
            partial(draw_map, self.study.trial(0).depth, near, far, "A scene of the fitted model"),
        ]
        title = f"{self.study.title}: {IN_SHORT[self.outcome]} (p = {self.p_value:.2g})"
        return Layout(panels, "01;23", (9.6, 7.2), title)

    def _files(self) -> Files:
        summary = {
            "shape": self.shape,
            "maps": self.maps,
            "parameters": json.loads(self.parameters.to_json(orient="index")),
            "alpha": ALPHA,
            "p_value": self.p_value,
            "p_checks": self.p_checks,
            "p_parallel": self.p_parallel,
            "detectable_error": self.detectable_error,
            "maps_needed": self.maps_needed,
            "verdict": self.outcome.value,
        }
        tables = {"parameters.csv": self.estimates, "checks.csv": self.checks}
        return {"fitted.toml": self.study, "fit.json": summary, **tables}


def fit_slab(maps: ClutterMaps, shapes: tuple[Shape, ...], rng: np.random.Generator) -> ClutterFit:
    """Fit each shape, and return the fit whose checks are off by least."""
    sampling, stride = _choose_sampling(maps)
    sums, holes = np.zeros(()), list[Bools]()
    for depth in maps.depths(stride):
        sums = sums + sampling.count(depth)
        if len(holes) < PILOT_MAPS:
            holes.append(np.isnan(depth))
    summary = _summarize(sampling, sums)
    p_parallel = check_alignment(maps.pilot_depths(), maps.camera, *rng.spawn(1))
    fittings = [_Fitting(maps, sampling, stride, summary, holes, shape) for shape in shapes]
    fits = [fitting.fit(p_parallel, rng) for fitting in fittings]
    return min(fits, key=lambda fit: float((fit.checks["z"] ** 2).sum()))


def _choose_sampling(maps: ClutterMaps) -> tuple[Sampling, int]:
    """Choose the pixels and the separations that suit the objects' size, from a first look."""
    side = min(maps.camera.resolution)
    if side < 16:
        raise InputError(f"a fit needs maps of at least 16 x 16 pixels, got {side} on one side")
    pilot = Sampling(maps.camera, maps.span, (1,))
    first = _summarize(pilot, np.sum([pilot.count(d) for d in maps.depths(1, PILOT_MAPS)], axis=0))
    if first.unshared.mean() > 0.9:
        raise InputError(
            "neighbouring pixels are all but independent: objects smaller than a pixel, or noise, "
            "have no size that a map can show"
        )
    radius = SizeTable(pilot, "disk", first).radius(first.unshared)[0]
    largest, smallest = (radius * maps.camera.fx / z for z in maps.span)
    stride = max(1, int(min(smallest / FAR_RADIUS, side / MIN_SIDE)))
    reach = min(max(8 * largest / stride, 16), side / stride / 4)
    separations = tuple(2**power for power in range(int(math.log2(reach)) + 1))
    return Sampling(thin_camera(maps.camera, stride), maps.span, separations), stride


def _summarize(sampling: Sampling, sums: Floats) -> Summary:
    summary = sampling.summarize(sums[None])
    has_neighbors = np.isfinite(summary.unshared[..., 0]).all()
    if not (0 < summary.attenuation[0] < math.inf and has_neighbors):
        raise InputError("the maps hold too few known neighbouring pixels, or objects, to fit")
    return summary


@dataclass(frozen=True, eq=False)
class _Fitting:
    """One shape's fit. Its parameters are the logarithms of attenuation, radius, near and far."""

    maps: ClutterMaps
    sampling: Sampling
    stride: int
    measured: Summary
    holes: list[Bools]  # unknown pixels, which simulated maps are given too
    shape: Shape

    @cached_property
    def _table(self) -> SizeTable:
        return SizeTable(self.sampling, self.shape, self.measured)

    def fit(self, p_parallel: float, rng: np.random.Generator) -> ClutterFit:
        count = self.maps.count
        size = int(np.clip(10 * count, *SIMULATED))
        first = truth = self._estimates(self.measured)[0]
        for pool_size in (size // 8, size // 8, size):
            drawn_at, pool = truth, self._simulate(truth, pool_size, rng)
            expected = self.sampling.summarize(pool.sum(axis=0)[None])
            truth = drawn_at + first - self._estimates(expected)[0]
        weights = rng.multinomial(count, np.full(size, 1 / size), REPLICATES)
        replicates = self.sampling.summarize(pool if count == 1 else weights @ pool)
        # The pool's own mean is uncertain too.
        widening = math.sqrt(1 + count / size)
        errors = widening * (self._estimates(replicates) - self._estimates(expected))
        parameters = self._intervals(truth, errors[np.isfinite(errors).all(axis=1)])
        checks, p_checks, critical = self._check(replicates, widening)
        sensitivity = Sensitivity.of(partial(_power, checks, critical, count), count)
        study, example = self._study(parameters["estimate"]), self.maps.view(0).depth
        return ClutterFit(
            self.shape, count, parameters, checks, p_checks, p_parallel, sensitivity, study, example
        )

    def _estimates(self, summary: Summary) -> Floats:
        radius = self._table.radius(summary.unshared)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log([summary.attenuation, radius, summary.near, summary.far]).T

    def _simulate(self, parameters: Floats, count: int, rng: np.random.Generator) -> Floats:
        attenuation, radius, near, far = np.exp(parameters).tolist()
        camera = self.sampling.camera
        if not (np.isfinite(parameters).all() and near < far):
            raise InputError("no slab of clutter gives maps like these")
        clutter = Clutter(
            shape=self.shape, equivalent_radius=radius, attenuation=attenuation, depth=(near, far)
        )
        if not MIN_OBJECTS <= (objects := int(clutter.primitives([camera]))) <= MAX_OBJECTS:
            raise InputError(
                f"the maps suggest {objects:,} objects in view, of radius {radius:.2g} m, from "
                f"{near:.3g} to {far:.3g} m; a fit needs {MIN_OBJECTS} to {MAX_OBJECTS:,}. If part "
                "of that is a backdrop, give the depth where it starts as beyond (--beyond)"
            )
        counts, view = [], None
        for index in range(count):
            view = rendering.render(Scene(clutter.sample(camera, rng)), camera, out=view)
            view.depth[self.holes[index % len(self.holes)]] = np.nan
            counts.append(self.sampling.count(view.depth))
        return np.array(counts)

    def _intervals(self, estimate: Floats, errors: Floats) -> pd.DataFrame:
        """Basic bootstrap intervals of 95%, on the scale of logarithms."""
        low, high = np.quantile(_add_density(estimate - errors), [0.025, 0.975], axis=1)
        logs = {"estimate": _add_density(estimate), "low": low, "high": high}
        frame = pd.DataFrame(logs, pd.Index(UNITS, name="parameter")).apply(np.exp)
        if self.measured.transmission[0] < OPAQUE:
            frame.loc["far", "high"] = math.inf
        return frame.assign(units=list(UNITS.values()))

    def _residuals(self, summary: Summary) -> Floats:
        """What each set of maps leaves unexplained by its own estimates."""
        attenuation, radius, _, _ = np.exp(self._estimates(summary)).T
        passing = np.exp(-attenuation * np.diff(self.sampling.levels)[0])[:, None]
        stopping = passing * summary.survival[:, :-1] - summary.survival[:, 1:]
        unshared = summary.unshared - self._table.unshared(radius)
        return np.hstack([stopping, unshared.reshape(len(radius), -1)])

    def _check(self, replicates: Summary, widening: float) -> tuple[pd.DataFrame, float, float]:
        """Return the checks, their p-value, and the greatest `z` that would pass."""
        own, residuals = self._residuals(self.measured)[0], self._residuals(replicates)
        residuals = pd.DataFrame(np.where(np.isfinite(residuals), residuals, np.nan))
        centre, spread = residuals.mean().to_numpy(), widening * residuals.std().to_numpy()
        spread = np.where(spread > 0, spread, np.nan)
        z = np.where(np.isfinite(own), own - centre, np.nan) / spread
        worst = (widening * (residuals - centre) / spread).abs().max(axis=1)
        p_value = (1 + (worst >= np.nanmax(np.abs(z))).sum()) / (1 + len(worst))
        measured = np.append(-np.diff(self.measured.survival[0]), self.measured.unshared)
        levels, steps = self.sampling.levels, self.stride * np.array(self.sampling.separations)
        groups = levels.reshape(GROUPS, -1)
        places = [("stopping", *ends, np.nan) for ends in pairwise(levels)]
        places += [("parting", each[0], each[-1], step) for each in groups for step in steps]
        frame = pd.DataFrame(places, columns=["check", "z_lo", "z_hi", "separation"])
        frame = frame.assign(measured=measured, model=measured - z * spread, sd=spread, z=z)
        return frame, float(p_value), float(worst.quantile(1 - (1 - ALIGNMENT_SHARE) * ALPHA))

    def _study(self, estimate: "pd.Series[float]") -> Study:
        value = {key: float(f"{number:.5g}") for key, number in estimate.items()}
        clutter = {key: value[key] for key in ("equivalent_radius", "attenuation")}
        depth = [value["near"], value["far"]]
        objects = [{"kind": "clutter", "shape": self.shape, **clutter, "depth": depth}]
        form, camera = self.maps.backdrop(), self.maps.camera
        if form is not None and (plane := plane_settings(form)):
            objects.append(plane)
        viewer = {"fov_deg": round(camera.fov_deg, 6), "resolution": list(camera.resolution)}
        if len(self.maps.eyes) == 2:
            viewer |= _pair_settings(*self.maps.eyes)
        title = f"{self.shape.capitalize()}s fitted to depth maps"
        return build_study({"title": title, "objects": objects, "viewer": viewer}, "fitted")


def _pair_settings(left: Camera, right: Camera) -> dict[str, Any]:
    """Return a viewer's keys for two eyes, with the measured one, the right, at the origin."""
    iod = float(f"{math.dist(left.position, right.position):.6g}")
    settings: dict[str, Any] = {"iod": iod, "position": [-iod / 2, 0, 0]}
    if (doffs := right.principal_point[0] - left.principal_point[0]) > 0:
        convergence = float(f"{iod * right.fx / doffs:.6g}")
        settings |= {"eyes": "off-axis", "convergence": convergence}
    return settings


def _power(checks: pd.DataFrame, critical: float, maps: int, errors: Floats, scenes: int) -> Floats:
    """Return the chance that `scenes` such maps show each relative error, in each kind of check."""
    lesser = np.minimum(checks["measured"], 1 - checks["measured"])
    clearest = (lesser / checks["sd"]).groupby(checks["check"]).max()
    z = errors * clearest.fillna(0).min() * math.sqrt(scenes / maps)
    return np.asarray(special.ndtr(z - critical))


def _add_density(logs: Floats) -> Floats:
    """Turn the four fitted logarithms into a row for each parameter in `UNITS`."""
    log_attenuation, log_radius, log_near, log_far = logs.T
    log_density = log_attenuation - 2 * log_radius - math.log(math.pi)
    return np.array([log_attenuation, log_radius, log_density, log_near, log_far])
