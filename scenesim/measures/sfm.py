"""A plane's rendered flow, fitted with eight components and shown to the Bayesian observer."""

import math
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, field_validator

from scenesim import sfm
from scenesim.errors import InputError, suggestion
from scenesim.geometry import Camera, Motion, Plane
from scenesim.geometry.arrays import Floats, Ints
from scenesim.measures import sfm_tables
from scenesim.measures.base import Measure
from scenesim.measures.estimate import Axis, Counts, Estimate, Variable
from scenesim.measures.sfm_tables import ERROR_BIN_DEG, SLANT_EDGES, TILT_EDGES, FigureName
from scenesim.settings import Count, NonNegative, Number, SettingError, Settings, Vector, Whole
from scenesim.sfm.flow import largest_aperture_deg
from scenesim.sfm.frames import DRIFTS
from scenesim.trials.dots import DotField
from scenesim.trials.setup import SQUARE_PINHOLE, Data, Setup
from scenesim.trials.trial import Trial

MIN_PIXELS_ACROSS = 8
FRONTAL_DEG = 1e-6  # a plane with less slant has no tilt
AMPLE_DOTS = 50  # a plane covers half the aperture or more, so a lone one gets 4 of these dots


class Belief(Settings):
    """What the observer takes its own motion to be: the truth, but for what is given here."""

    gain: Number = 1
    """A factor on both velocities."""
    velocity: Vector | None = None
    """In m/s and in the eye's axes, in place of the true one."""
    angular_velocity: Vector | None = None
    """In rad/s and in the eye's axes, in place of the true one."""

    def about(self, truth: Motion) -> Motion:
        return Motion(
            np.multiply(self.gain, self.velocity or truth.velocity),
            np.multiply(self.gain, self.angular_velocity or truth.angular_velocity),
        )


class Sfm(Measure):
    """Shows a plane's flow to the structure-from-motion observer of docs/observer.md.

    It sees a circle about the right eye's line of sight, at the first frame, which for a sway is
    the middle of the swing. Conditions share their dots and noise. Their responses are
    independent, unless the stimulus and the observer are the same too.

    The table `sfm` has the mean of each of these:

    - `reversal_rate`: the chance of a tilt error E above 90°.
    - `mean_folded_error_deg`, `folded_error_over_45`: the mean of min(E, 180° - E), and its chance
      of passing 45°. A plane without slant has no tilt, and is left out of all tilt errors.
    - `top_far`: the chance of answering that the top is farther.
    - `mean_slant_deg`, `mean_tan_slant`: the posterior's means.
    - `seen`: the share of the aperture that shows the plane.
    - `residual`: the root mean square of what the planar fit leaves, in rad/s.
    - `guessed`: the share of scenes with under 4 samples, or with all but one in line. The observer
      then guesses from its prior. The guess counts in the means, since dropping the hardest scenes
      would flatter them, but it has no `residual` or `mean_tan_slant`.

    `sfm_trials` has a row for each response, which `fit-observer` reads. For each scene,
    `results["sfm"]` also has the true stimulus, `phi`, `m`, `tilt_errors` in bins of 15°, and the
    `posterior` in cells of 5° by 10°.
    """

    kind: Literal["sfm"] = "sfm"
    plane: str | None = None
    """The name of the plane or ground to judge, if there are several. The line of sight must meet
    it."""
    aperture_deg: Annotated[Number, Field(gt=0, lt=180)] | None = None
    """The circle's full angle; by default, the largest in the image. It sets the observer's `sd2`,
    unless `observer` does."""
    dots: Annotated[Whole, Field(ge=4, le=1_000_000)] | None = None
    """From 4 to a million samples, uniform in the aperture and new for each scene. An export shows
    these very dots. Without it, every pixel is a sample."""
    noise: Annotated[NonNegative, Field(le=100)] = 0
    """The SD of Gaussian noise on each sample's u and v, in rad/s. Set `observer.flow_noise` to
    "both" or "fit" with it, or the observer trusts 4 noisy dots as much as 1,000. The fit's
    covariance is for the larger of this noise and the noise that its residual implies."""
    occluders: Literal["left-out", "mixed-in"] = "left-out"
    """With "mixed-in", the flow of other objects is fitted as if it were the plane's."""
    belief: Belief = Field(default_factory=Belief)
    """The eye's motion as the observer takes it; by default, the truth."""
    observer: sfm.Observer = Field(default_factory=sfm.Observer)
    """By default, the paper's. It cannot have the paper's grids, or a function as its prior."""
    responses: Annotated[Count, Field(le=10_000)] = 1
    """How many responses to draw for each scene, up to 10,000."""
    lapse: Annotated[Number, Field(ge=0, le=1)] = 0
    """The share of those responses that are random. The means do not include it."""
    bias: Annotated[Number, Field(gt=0, lt=1)] = 0.5
    """The bias of `top_far` towards yes. With 0.5 there is none."""
    figures: tuple[FigureName, ...] = ("reversal_rate", "tilt_error", "posterior")
    """The results that get a figure and a table of their own. `seen` and `guessed` are added
    whenever there are other objects or under 50 dots."""

    version: ClassVar[int] = 2  # the first did not keep the drift of a replay on a screen
    has_responses: ClassVar[bool] = True

    @field_validator("observer")
    @classmethod
    def _suits_a_study(cls, observer: sfm.Observer) -> sfm.Observer:
        if observer.grid in ("square", "lattice"):
            problem = f"{observer.grid!r} only replicates the paper's tables, and not from flow"
            raise SettingError(f"{problem}: leave this out", "grid")
        if not isinstance(observer.prior, sfm.OrientationPrior):
            problem = "must be a table of settings, since a run cannot store a function"
            raise SettingError(f"{problem}: give the stored phi and m to that observer", "prior")
        return observer

    def needs(self) -> Data:
        return Data.GEOMETRY | SQUARE_PINHOLE

    def resolve(self, setup: Setup) -> Self:
        planes = {each.name: plane for each in setup.objects for plane in each.planes()}
        if not planes:
            raise SettingError('needs an object with kind = "plane" or "ground"')
        name = self.plane or (next(iter(planes)) if len(planes) == 1 else "")
        if name not in planes:
            problem = f"no plane is named {name!r}" if name else "is required, among several planes"
            raise SettingError(f"{problem}. {suggestion(name, planes)}", "plane")
        try:
            sfm.plane_in_view(planes[name], setup.frames[0].seen_from(name, setup.camera))
        except InputError as error:
            raise SettingError(f"the line of sight must meet {name!r}: {error}") from None
        aperture_deg = self.aperture_deg or round(largest_aperture_deg(setup.camera), 9)
        _aperture_radius(aperture_deg, setup.camera)
        return self.replace(plane=name, aperture_deg=aperture_deg)

    def dot_field(self, setup: Setup) -> DotField | None:
        if not self.dots:
            return None
        setup.require(self.needs())
        return self.resolve(setup)._dot_field(setup.camera)

    def _dot_field(self, camera: Camera) -> DotField:
        assert self.plane and self.dots and self.aperture_deg
        radius = _aperture_radius(self.aperture_deg, camera)
        return DotField(self.plane, self.dots, radius, self.occluders == "mixed-in")

    @cached_property
    def _observer(self) -> sfm.Observer:
        assert self.aperture_deg is not None
        return self.observer.with_default_aperture(self.aperture_deg)

    def stimulus_columns(self, trial: Trial) -> dict[str, float]:
        trial.setup.require(self.needs())
        _, stimulus = self.resolve(trial.setup)._stimulus(trial)
        columns = sfm_tables.stimulus_columns(stimulus | _drifts(trial))
        return {name: float(value) for name, value in columns.items()}

    def _stimulus(self, trial: Trial) -> tuple[int, dict[str, Any]]:
        """Return the plane's id, and the truth about the plane and the eye."""
        camera, eye = trial.camera, trial.setup.frames[0].motion
        place, plane = next(
            (place, shape)
            for place, shape in enumerate(trial.scene)
            if isinstance(shape, Plane) and shape.name == self.plane
        )
        theta, distance = sfm.plane_in_view(plane, camera)
        slant_deg, tilt_deg = sfm.orientation_from_theta(theta)
        twist = plane.motion.twist(plane.center)
        own = Motion.from_twist(
            camera.camera_from_world @ twist @ camera.world_from_camera, (0, 0, distance)
        )
        return trial.scene.first_ids[place], {
            "aperture_deg": self.aperture_deg,
            "distance": distance,
            "slant_deg": slant_deg,
            "tilt_deg": tilt_deg if slant_deg > FRONTAL_DEG else np.nan,
            "plane_motion": np.concatenate([own.velocity, own.angular_velocity]),
            "eye_motion": np.concatenate([eye.velocity, eye.angular_velocity]),
        }

    def count(self, trial: Trial) -> Counts:
        camera, rng, eye = trial.camera, trial.rng(), trial.setup.frames[0].motion
        plane_id, counts = self._stimulus(trial)
        fit, seen = self._fit(trial, plane_id, rng)
        m = sfm.self_motion(self.belief.about(eye), distance=counts["distance"])
        counts |= {"m": m, "seen": seen, "samples": fit.samples if fit else 0}
        rng = _own_stream(rng, *counts.values(), self._observer.noise_sd, self._observer.motion_sd)
        posterior = self._posterior(fit, m, camera.fx)
        counts |= self._read_outs(posterior, counts["tilt_deg"], rng)
        counts |= {
            "guessed": fit is None,
            "phi": fit.phi if fit else np.full(8, np.nan),
            "residual": fit.residual / camera.fx if fit else np.nan,
            # The prior's mean tan slant is infinite.
            "mean_tan_slant": posterior.mean_tan_slant() if fit else np.nan,
        }
        return counts | _drifts(trial)

    def _fit(
        self, trial: Trial, plane_id: int, rng: np.random.Generator
    ) -> tuple[sfm.FlowFit | None, float]:
        """Return the fit, if there is flow enough, and the plane's share of the aperture."""
        assert self.aperture_deg is not None
        camera = trial.camera
        radius, (x, y) = _aperture_radius(self.aperture_deg, camera), camera.slopes()
        inside = x**2 <= radius**2 - y[:, None] ** 2
        shows = trial.ids == plane_id
        seen = np.count_nonzero(shows & inside) / np.count_nonzero(inside)
        flow, dots = trial.flow, None
        if self.dots:
            dots = _pixels_under(self._dot_field(camera).scatter(camera, rng), camera)
            at = dots[:, 1], dots[:, 0]
            flow, shows, inside = flow[at], shows[at], np.ones(self.dots, bool)
        noisy = flow + rng.normal(0, self.noise * camera.fx, flow.shape) if self.noise else flow
        mask = inside & shows if self.occluders == "left-out" else inside
        try:
            return sfm.fit_planar_flow(noisy, camera, mask=mask, dots=dots), seen
        except sfm.TooLittleFlow:
            return None, seen

    def _posterior(self, fit: sfm.FlowFit | None, m: Floats, focal: float) -> sfm.Posterior:
        observer = self._observer
        if fit is None:
            blind = observer.replace(flow_noise="model", sd0=math.inf, sd1=math.inf, sd2=math.inf)
            return blind.posterior(np.zeros(8))
        if observer.flow_noise == "model":
            return observer.posterior(fit.phi, m)
        # A few samples can fit well by chance, so the residual may only raise the known noise.
        known = self.noise * focal
        noise = max(known, fit.noise) if fit.samples > 4 else known
        return observer.posterior(fit.phi, m, fit.covariance(noise))

    def _read_outs(
        self, posterior: sfm.Posterior, tilt_deg: float, rng: np.random.Generator
    ) -> dict[str, Any]:
        origin = float(np.nan_to_num(tilt_deg))
        errors = {
            "reversal_rate": posterior.reversal_rate(origin),
            "mean_folded_error_deg": posterior.mean_folded_error_deg(origin),
            "folded_error_over_45": posterior.folded_error_over_45(origin),
            "tilt_errors": posterior.tilt_error_histogram(
                origin, kind="signed", bin_deg=ERROR_BIN_DEG
            ),
        }
        slants, tilts = posterior.sample(rng, self.responses, lapse=self.lapse)
        return {key: np.where(np.isnan(tilt_deg), np.nan, errors[key]) for key in errors} | {
            "top_far": posterior.top_far(self.bias),
            "mean_slant_deg": posterior.mean_slant_deg(),
            # Rounded, so that the edges span exactly one turn.
            "posterior": posterior.orientation(
                SLANT_EDGES, round(origin * 2**20) / 2**20 + TILT_EDGES
            ).mass,
            "reported_slant_deg": slants,
            "reported_tilt_deg": tilts,
        }

    def variables(self, counts: Counts) -> dict[str, Variable]:
        return sfm_tables.STORED

    def axes(self, setup: Setup) -> dict[str, Axis]:
        return sfm_tables.axes()

    def estimates(self, setup: Setup, shapes: dict[str, tuple[int, ...]]) -> list[Estimate]:
        may_guess = len(setup.objects) > 1 or (self.dots or AMPLE_DOTS) < AMPLE_DOTS
        shown = dict.fromkeys([*self.figures, *(["seen", "guessed"] if may_guess else [])])
        return [*map(sfm_tables.figure_table, shown), sfm_tables.summary_table()]

    def response_columns(self, counts: Counts) -> Counts:
        return sfm_tables.response_columns(counts)


def _drifts(trial: Trial) -> dict[str, Any]:
    frame = trial.setup.frames[0]
    drift = frame.drifts.get(frame.side, np.zeros((3, 3)))
    return dict(zip(DRIFTS, (drift[0, 2], drift[1, 2], drift[0, 0]), strict=True))


def _aperture_radius(aperture_deg: float, camera: Camera) -> float:
    """Return the radius in tangent units, if the image holds and resolves the aperture."""
    if aperture_deg > (largest := largest_aperture_deg(camera)) + 1e-6:
        problem = f"{aperture_deg:g} does not fit in the image, which holds {largest:.6g}"
        raise SettingError(f"{problem}: raise viewer.fov_deg", "aperture_deg")
    radius = math.tan(math.radians(aperture_deg) / 2)
    if (across := 2 * radius * camera.fx) < MIN_PIXELS_ACROSS - 1e-6:
        problem = f"{aperture_deg:g} is {across:.2g} pixels across, and needs {MIN_PIXELS_ACROSS}"
        raise SettingError(f"{problem}: raise viewer.resolution", "aperture_deg")
    return radius


def _pixels_under(dots: Floats, camera: Camera) -> Ints:
    """Return the (column, row) of the pixels under dots, which count from the aperture's middle."""
    pixels = np.rint(dots + camera.principal_point)
    return np.asarray(np.clip(pixels, 0, np.subtract(camera.resolution, 1)), np.int64)


def _own_stream(rng: np.random.Generator, *stimulus: Any) -> np.random.Generator:
    """Conditions share their dots and noise, but a fit needs their responses to be independent."""
    rounded = np.nan_to_num(np.hstack(stimulus), posinf=0).round(5) + 0.0
    return np.random.default_rng([rng.integers(2**63), *rounded.view(np.uint64).tolist()])
