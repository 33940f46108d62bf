"""The Bayesian structure-from-motion observer of Colas, Droulez, Wexler and Bessière (2007)."""

import math
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, Field, field_validator, model_validator

from scenesim.errors import InputError
from scenesim.geometry.arrays import Floats
from scenesim.settings import Number, SettingError, Settings
from scenesim.sfm.checks import as_aperture, as_batch, common_shape, flatten
from scenesim.sfm.grids import PolarGrid, fixed_grid
from scenesim.sfm.likelihood import Likelihood
from scenesim.sfm.posterior import Posterior
from scenesim.sfm.prior import OrientationPrior, Prior
from scenesim.sfm.replication import PaperSolver
from scenesim.sfm.solver import Solver

APERTURES_DEG = {"small": 8.0, "large": 60.0}
SD2 = {"small": 5.0, "large": 0.2}
MAX_SIZE = 1e9  # of any sd, flow or motion, so that products of eight variances cannot overflow


def _noise(value: float) -> float:
    if not (0 < value <= MAX_SIZE or value == math.inf):
        raise ValueError(f"must be above 0 and at most {MAX_SIZE:g}, or inf, got {value!r}")
    return value


MotionSd = Annotated[Number, Field(ge=0, le=MAX_SIZE)]
NoiseSd = Annotated[float, Field(allow_inf_nan=True, strict=True), AfterValidator(_noise)]


def second_order_noise(
    aperture_deg: ArrayLike, small: float = SD2["small"], large: float = SD2["large"]
) -> Floats:
    """Return sd2: the power of the aperture's radius that gives `small` at 8 deg, `large` at 60.

    The paper gives only those two values; the rule that joins them is scenesim's.
    """
    narrow, wide = as_aperture(list(APERTURES_DEG.values()))
    place = np.log(as_aperture(aperture_deg) / narrow) / np.log(wide / narrow)
    return np.asarray(small ** (1 - place) * large**place)


class Observer(Settings):
    """An observer who infers a plane's orientation from its flow and from self-motion.

    The defaults are Table 2 of Colas et al. (2007), read as standard deviations; docs/observer.md
    has the model. An observer is frozen, and `observer.replace(sd_w=0.4)` gives a changed one.
    """

    field: Literal["small", "large"] | None = None
    """One of the paper's two fields: 8° with an `sd2` of 5, or 60° with 0.2."""
    aperture_deg: Annotated[Number, Field(gt=0, lt=180)] | None = None
    """In place of `field`, any full angle. It sets `sd2` by `second_order_noise`. In a study, the
    default is the stimulus's."""
    sd_t: MotionSd = 0.3
    """The prior SD of an object's translation, in fixation distances per second. It may be 0."""
    sd_w: MotionSd = 1.2
    """The prior SD of an object's rotation, in rad/s. It may be 0."""
    sd0: NoiseSd = 1.0
    """The noise on the image's translation, in 1/s. With `inf` that is ignored."""
    sd1: NoiseSd = 0.025
    """The same for first-order flow."""
    sd2: NoiseSd | None = None
    """The same for second-order flow. By default it follows from `field` or `aperture_deg`."""
    flow_noise: Literal["model", "fit", "both"] = "model"
    """The noise that it assumes: those three SDs, the covariance of the flow's fit, or their sum.
    It is never taken as less than 1e-7 of the larger of `sd_t` and `sd_w`."""
    prior: Prior = Field(default_factory=OrientationPrior)
    """By default, uniform over normals. In Python it may be a function of arrays (slant_deg,
    tilt_deg) that returns a density relative to that. A function is seen only at the grid's nodes,
    so a peak narrower than about 5° may be missed."""
    grid: Literal["auto", "square", "lattice"] | PolarGrid = "auto"
    """With "auto", the whole hemisphere is refined for each trial until it converges. A `PolarGrid`
    or a pair (slants, tilts) is fixed. "square" is the paper's 33 x 33 values of theta from -4 to
    4, and "lattice" adds its sum over 11 values of each motion. Those two only replicate its
    tables: they leave out steep planes, and the lattice aliases, so that a small change of speed
    or tilt can double its mean tan slant."""

    @field_validator("grid", mode="before")
    @classmethod
    def _grid_from_pair(cls, grid: Any) -> Any:
        if isinstance(grid, tuple | list) and len(grid) == 2:
            return PolarGrid(slants=grid[0], tilts=grid[1])
        return grid

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.given("field", "aperture_deg", required=False)
        if self.grid == "lattice" and (self.flow_noise != "model" or 0 in (self.sd_t, self.sd_w)):
            raise SettingError("'lattice' needs flow_noise 'model', sd_t > 0 and sd_w > 0", "grid")
        return self

    def with_default_aperture(self, aperture_deg: float) -> Self:
        """Return it with a stimulus's aperture, unless it has a field or an aperture already."""
        return self if self.field or self.aperture_deg else self.replace(aperture_deg=aperture_deg)

    @property
    def motion_sd(self) -> Floats:
        """The prior spread of each component of object motion, shape (6,)."""
        return np.repeat([self.sd_t, self.sd_w], 3)

    @property
    def noise_sd(self) -> Floats:
        """The model's noise on each flow component, shape (8,); zero if `flow_noise` is "fit"."""
        if self.flow_noise == "fit":
            return np.zeros(8)
        if self.sd2 is not None:
            sd2 = self.sd2
        elif self.field is not None:
            sd2 = SD2[self.field]
        elif self.aperture_deg is not None:
            sd2 = float(second_order_noise(self.aperture_deg))
        else:
            raise InputError("the observer needs field ('small' or 'large'), aperture_deg or sd2")
        return np.repeat([self.sd0, self.sd1, sd2], [2, 4, 2])

    def posterior(
        self, phi: ArrayLike, m: ArrayLike | None = None, covariance: ArrayLike | None = None
    ) -> Posterior:
        """Return the posterior for flow components (..., 8) and self-motion (..., 6).

        Without `m` the viewer is still. `covariance`, (..., 8, 8), is that of phi, for a
        `flow_noise` of "fit" or "both". All three broadcast.
        """
        flow, motion = _bounded(phi, 8, "phi"), _bounded(np.zeros(6) if m is None else m, 6, "m")
        if (covariance is None) != (self.flow_noise == "model"):
            raise InputError(
                f"flow_noise is {self.flow_noise!r}: give covariance if, and only if, "
                "it is 'fit' or 'both'"
            )
        extra = None if covariance is None else _as_covariance(covariance)
        shape = common_shape(
            phi=flow.shape[:-1],
            m=motion.shape[:-1],
            covariance=() if extra is None else extra.shape[:-2],
        )
        likelihood = Likelihood(
            flatten(flow, shape, (8,)),
            flatten(motion, shape, (6,)),
            self.motion_sd,
            self.noise_sd,
            None if extra is None else flatten(extra, shape, (8, 8)),
        )
        return Posterior(likelihood, self.solver(), shape)

    def solver(self) -> Solver:
        """Return what puts this observer's posteriors on its grid."""
        # A user's function may change between calls, so what it returns is not kept.
        cached = isinstance(self.prior, OrientationPrior)
        return (_cached_solver if cached else _solver)(self.prior, self.grid)


def _solver(prior: Prior, grid: str | PolarGrid) -> Solver:
    if isinstance(grid, PolarGrid):
        return Solver(prior, fixed_grid(grid))
    return Solver(prior) if grid == "auto" else PaperSolver(prior, lattice=grid == "lattice")


_cached_solver = lru_cache(maxsize=8)(_solver)


def _bounded(values: ArrayLike, length: int, name: str) -> Floats:
    """Return a private copy, since the posterior reads it only later."""
    array = as_batch(values, (length,), name)
    if (size := max(array.max(initial=0), -array.min(initial=0))) > MAX_SIZE:
        raise InputError(f"{name} must be at most {MAX_SIZE:g} in size, got {size:g}")
    return array.copy()


def _as_covariance(values: ArrayLike) -> Floats:
    matrices = as_batch(values, (8, 8), "covariance")
    sd = np.sqrt(np.abs(np.diagonal(matrices, axis1=-2, axis2=-1))) + 1e-100
    correlation = matrices / sd[..., None] / sd[..., None, :]
    if (
        np.abs(correlation - correlation.mT).max(initial=0) > 1e-4
        or np.linalg.eigvalsh(correlation).min(initial=0) < -1e-13
        or sd.max(initial=0) > MAX_SIZE
    ):
        raise InputError(
            f"covariance must be symmetric and positive semidefinite, with sds up to {MAX_SIZE:g}"
        )
    return matrices.copy()
