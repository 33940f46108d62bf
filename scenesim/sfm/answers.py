"""What a person may report of a plane, and how likely each report is under a posterior.

Each stands for one sample from the posterior: all of it, its tilt, or the side that it recedes to.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.geometry.arrays import Bools, Floats, Ints
from scenesim.sfm.checks import as_batch, common_shape, flatten
from scenesim.sfm.frames import theta_from_orientation, theta_from_radians
from scenesim.sfm.grids import TURN, Grid
from scenesim.sfm.likelihood import Likelihood
from scenesim.sfm.prior import Prior, log_prior
from scenesim.sfm.tilts import TiltMarginal

RAREST = 1e-6  # the grids cannot tell a smaller chance of a yes or a no from 0


@dataclass(frozen=True, eq=False)
class Beliefs:
    """The posteriors of some stimuli on one grid, and the trials that show those stimuli."""

    trials: Ints
    shown: Ints  # each trial's stimulus, as a row of `likelihood`, `by_tilt` and `log_evidence`
    likelihood: Likelihood
    prior: Prior
    grid: Grid
    by_tilt: Floats
    log_evidence: Floats


class Answers(ABC):
    """One answer for each trial."""

    description: ClassVar[str]
    log_guess: ClassVar[float]  # the log likelihood of any answer that is a lapse
    parameters: ClassVar[Mapping[str, float]] = {}  # those of this kind alone, and their starts

    @abstractmethod
    def log_likelihoods(self, beliefs: Beliefs) -> Floats:
        """Return the log likelihood of the answers to those trials, without lapse or bias."""

    def with_bias(self, log_likelihoods: Floats, values: Mapping[str, float]) -> Floats:
        return log_likelihoods


@dataclass(frozen=True, eq=False)
class Orientations(Answers):
    """Likelihoods are densities per steradian of normals."""

    description = "slant and tilt"
    log_guess = -math.log(TURN)

    slant: Floats
    tilt: Floats

    @cached_property
    def _theta(self) -> Floats:
        return theta_from_radians(self.slant, self.tilt)

    def log_likelihoods(self, beliefs: Beliefs) -> Floats:
        rows, shown = beliefs.trials, beliefs.shown
        joint = beliefs.likelihood.at_each(shown, self._theta[rows])
        joint += log_prior(beliefs.prior, self.slant[rows], self.tilt[rows])
        return joint - beliefs.log_evidence[shown]


@dataclass(frozen=True, eq=False)
class Tilts(Answers):
    """Likelihoods are densities per radian."""

    description = "tilt alone"
    log_guess = -math.log(TURN)

    tilt: Floats

    def log_likelihoods(self, beliefs: Beliefs) -> Floats:
        # Summed at the very tilt: the grid's marginal, if interpolated, is noise in its tails.
        grid, shown, tilt = beliefs.grid, beliefs.shown, self.tilt[beliefs.trials, None]
        joint = beliefs.likelihood[shown].at(theta_from_radians(grid.slants, tilt))
        joint += log_prior(beliefs.prior, grid.slants, tilt)
        values = joint - beliefs.log_evidence[shown, None]
        rings, peak = np.sin(grid.slants) * np.diff(grid.slant_edges), values.max(axis=1)
        peak[peak == -np.inf] = 0  # the prior rules that tilt out
        with np.errstate(divide="ignore"):
            return np.asarray(peak + np.log(np.exp(values - peak[:, None]) @ rings))


@dataclass(frozen=True, eq=False)
class Choices(Answers):
    """Yes or no: is the side of the plane that lies towards `side` the farther one?"""

    description = "yes or no"
    log_guess = -math.log(2)
    parameters: ClassVar[Mapping[str, float]] = {"bias": 0.5}

    is_yes: Bools
    side: Floats

    def log_likelihoods(self, beliefs: Beliefs) -> Floats:
        rows = beliefs.trials
        chosen = self.side[rows] + np.pi * ~self.is_yes[rows]
        marginal = TiltMarginal(rows, beliefs.grid, beliefs.by_tilt[beliefs.shown])
        chance = marginal.between(chosen, np.array([-np.pi / 2, np.pi / 2]))[:, 0]
        return np.log(np.clip(chance, RAREST, 1 - RAREST))

    def with_bias(self, log_likelihoods: Floats, values: Mapping[str, float]) -> Floats:
        bias = np.where(self.is_yes, values["bias"], 1 - values["bias"])
        return np.log(biased(np.exp(log_likelihoods), bias))


def biased(chance: Floats, bias: Floats | float) -> Floats:
    """Return the chance of an answer whose odds are multiplied by those of `bias`."""
    return bias * chance / (bias * chance + (1 - bias) * (1 - chance))


def as_answers(
    count: int,
    slant_deg: ArrayLike | None,
    tilt_deg: ArrayLike | None,
    farther: ArrayLike | None,
    side_deg: ArrayLike,
) -> Answers:
    """Check the responses to `count` trials, and tell their kind from which of them are given."""

    def require_count(names: str, shape: tuple[int, ...]) -> None:
        if shape != (count,):
            raise InputError(
                f"{names} must have one response for each of the {count} trials, got shape {shape}"
            )

    if farther is not None and slant_deg is None and tilt_deg is None:
        said, side = as_batch(farther, (), "farther"), as_batch(side_deg, (), "side_deg")
        require_count("farther", said.shape)
        require_count("side_deg", common_shape(farther=said.shape, side_deg=side.shape))
        if (bad := ~np.isin(said, (0, 1))).any():
            raise InputError(f"farther must be true or false, got {said[bad][0]:g}")
        return Choices(said == 1, flatten(np.radians(side), (count,)))
    if farther is not None or tilt_deg is None:
        raise InputError("the responses must be slant_deg and tilt_deg, tilt_deg alone, or farther")
    tilt = np.radians(as_batch(tilt_deg, (), "tilt_deg"))
    if slant_deg is None:
        require_count("tilt_deg", tilt.shape)
        return Tilts(tilt)
    require_count("slant_deg and tilt_deg", theta_from_orientation(slant_deg, tilt_deg).shape[:-1])
    slant = flatten(np.radians(as_batch(slant_deg, (), "slant_deg")), (count,))
    return Orientations(np.abs(slant), tilt + np.pi * (slant < 0))
