"""Responses: samples from the posterior, mixed with lapses that are uniform over normals."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.geometry.arrays import Floats, Ints
from scenesim.sfm.answers import Answers, Beliefs
from scenesim.sfm.checks import as_aperture, as_batch, common_shape, flatten
from scenesim.sfm.likelihood import Likelihood
from scenesim.sfm.observer import SD2, Observer, second_order_noise
from scenesim.sfm.posterior import Posterior

SD2_BY_FIELD = ("sd2_small", "sd2_large")
_MAX_GROUPS = 4  # with more apertures than this, a batch for each costs more than it saves


@dataclass(frozen=True, eq=False)
class Stimuli:
    """What was shown, with one row for each response."""

    phi: Floats
    m: Floats
    apertures: Floats

    @classmethod
    def of(cls, phi: ArrayLike, m: ArrayLike | None, aperture_deg: ArrayLike) -> "Stimuli":
        flow = as_batch(phi, (8,), "phi")
        motion = as_batch(np.zeros(6) if m is None else m, (6,), "m")
        apertures = np.asarray(aperture_deg)
        shape = common_shape(
            phi=flow.shape[:-1], m=motion.shape[:-1], aperture_deg=as_aperture(apertures).shape
        )
        if len(shape) != 1:
            raise InputError(f"phi must have one row a trial, shape (trials, 8), got {flow.shape}")
        apertures = flatten(apertures.astype(np.float64), shape)
        return cls(flatten(flow, shape, (8,)), flatten(motion, shape, (6,)), apertures)

    def __len__(self) -> int:
        return len(self.phi)

    def distinct(self) -> tuple["Stimuli", list[Ints]]:
        """Return each stimulus once, and for each the rows that show it."""
        rows = np.column_stack([self.phi, self.m, self.apertures])
        rows, places, counts = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
        showing = np.split(np.argsort(places.ravel()), np.cumsum(counts)[:-1])
        return Stimuli(rows[:, :8], rows[:, 8:14], rows[:, 14]), showing

    def posteriors(self, observer: Observer, sd2: Floats) -> Iterator[tuple[Ints, Posterior]]:
        """Yield groups of rows with their posterior, `sd2` being given for each row."""
        if observer.flow_noise != "model":
            raise InputError(f"responses need flow_noise 'model', got {observer.flow_noise!r}")
        noise = np.empty((len(self), 8))
        noise[:, :2], noise[:, 2:6], noise[:, 6:] = observer.sd0, observer.sd1, sd2[:, None]
        values = np.unique(sd2)
        if len(values) > _MAX_GROUPS:
            groups = [(np.arange(len(self)), noise)]
        else:
            groups = [(rows := np.flatnonzero(sd2 == value), noise[rows[0]]) for value in values]
        for rows, noise_sd in groups:
            likelihood = Likelihood(self.phi[rows], self.m[rows], observer.motion_sd, noise_sd)
            yield rows, Posterior(likelihood, observer.solver(), rows.shape)


def simulate_responses(
    phi: ArrayLike,
    m: ArrayLike | None = None,
    *,
    aperture_deg: ArrayLike,
    rng: np.random.Generator,
    observer: Observer | None = None,
    lapse: float = 0,
) -> tuple[Floats, Floats]:
    """Draw one reported (slant_deg, tilt_deg) for each row of `phi`.

    Each row's aperture sets its sd2, unless the observer has an sd2 of its own.
    """
    stimuli, observer = Stimuli.of(phi, m, aperture_deg), observer or Observer()
    sd2 = second_order_noise(stimuli.apertures)
    if observer.sd2 is not None:
        sd2[:] = observer.sd2
    slant, tilt = np.empty((2, len(stimuli)))
    for rows, posterior in stimuli.posteriors(observer, sd2):
        slant[rows], tilt[rows] = posterior.sample(rng, lapse=lapse)
    return slant, tilt


def observer_for(start: Observer, values: Mapping[str, float], aperture_deg: float) -> Observer:
    """Return the observer that has a fit's parameter values, at one aperture."""
    sds = {name: values[name] for name in ("sd_t", "sd_w", "sd0", "sd1")}
    sd2 = float(_sd2(values, np.asarray(aperture_deg)))
    return start.replace(**sds, sd2=sd2, field=None, aperture_deg=aperture_deg)


def _sd2(values: Mapping[str, float], apertures: Floats) -> Floats:
    small, large = (values[name if name in values else "sd2"] for name in SD2_BY_FIELD)
    if small == large:
        return np.full(apertures.shape, small, dtype=np.float64)
    return second_order_noise(apertures, small, large)


class ResponseModel:
    """The likelihood of the observer's parameters, given one response to each stimulus."""

    def __init__(self, stimuli: Stimuli, answers: Answers, observer: Observer) -> None:
        if observer.grid in ("square", "lattice"):
            raise InputError("a fit needs a polar grid: leave out the observer's grid")
        self.stimuli, self.answers, self.observer = stimuli, answers, observer
        self._distinct, self._trials = stimuli.distinct()  # experiments repeat their stimuli
        self._attentive = lru_cache(maxsize=16)(self._solve)  # lapse and bias do not change it

    def starting_values(self) -> dict[str, float]:
        start, apertures = self.observer, np.unique(self.stimuli.apertures)
        values = {"sd_t": start.sd_t, "sd_w": start.sd_w, "sd0": start.sd0, "sd1": start.sd1}
        if len(apertures) == 1:
            values["sd2"] = start.sd2 or float(second_order_noise(apertures[0]))
        else:
            values |= {f"sd2_{field}": start.sd2 or sd2 for field, sd2 in SD2.items()}
        return values | {"lapse": 0.02, **self.answers.parameters}

    def log_likelihoods(self, values: Mapping[str, float]) -> Floats:
        """Return the log likelihood of each response."""
        sds = tuple(item for item in values.items() if item[0].startswith("sd"))
        attentive, lapse = self.answers.with_bias(self._attentive(sds), values), values["lapse"]
        if lapse == 0:
            return attentive
        guess = math.log(lapse) + self.answers.log_guess
        return np.logaddexp(attentive + math.log1p(-lapse), guess)

    def _solve(self, sds: tuple[tuple[str, float], ...]) -> Floats:
        values, found = dict(sds), np.empty(len(self.stimuli))
        observer = observer_for(self.observer, values, self.stimuli.apertures[0])
        for beliefs in self._beliefs(observer, _sd2(values, self._distinct.apertures)):
            found[beliefs.trials] = self.answers.log_likelihoods(beliefs)
        return found

    def _beliefs(self, observer: Observer, sd2: Floats) -> Iterator[Beliefs]:
        """Solve each distinct stimulus, and hand its posterior to all the trials that show it."""
        for group, posterior in self._distinct.posteriors(observer, sd2):
            for solved in posterior.solutions():
                showing = [self._trials[stimulus] for stimulus in group[solved.trials].tolist()]
                yield Beliefs(
                    np.concatenate(showing),
                    np.repeat(np.arange(len(showing)), list(map(len, showing))),
                    posterior.likelihood[solved.trials],
                    observer.prior,
                    solved.grid,
                    solved.by_tilt[solved.rows],
                    solved.log_evidence[solved.rows],
                )
