"""Which of the observer's parameters a fit seeks, on what scale, and within what bounds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scenesim.errors import InputError, suggestion
from scenesim.geometry.arrays import Floats
from scenesim.sfm.responses import SD2_BY_FIELD, ResponseModel, observer_for
from scenesim.sfm.scoring import Maximum, Scoring

SEARCH_FACTOR = 100.0  # each sd, and the odds of the bias, stay within this factor of their start
LAPSE_RANGE = (1e-5, 0.99)
SHARES = ("lapse", "bias")  # the parameters that are not sds


def to_log(name: str, value: float) -> float:
    """Return the log of a parameter, or of a bias's odds."""
    with np.errstate(divide="ignore"):
        return float(np.log(value / (1 - value) if name == "bias" else value))


def from_log(name: str, log: float) -> float:
    return 1 / (1 + math.exp(-log)) if name == "bias" else math.exp(log)


@dataclass(frozen=True, eq=False)
class Search:
    model: ResponseModel
    values: dict[str, float]  # those that are held, and where the others start
    free: list[str]

    @classmethod
    def of(cls, model: ResponseModel, fixed: Mapping[str, float]) -> "Search":
        values = model.starting_values()
        search = cls(model, values, list(values))
        return search._with(search._spell_out(fixed, "fixed"))

    def holding(self, more: Mapping[str, float]) -> "Search":
        """Return the search for a simpler model."""
        held = self._spell_out(more, "against")
        if not held:
            raise InputError("each model in against must hold a parameter, as in {'sd_t': 0}")
        for name in held:
            if name not in self.free:
                problem = f"{name} is fixed in the full model, so no simpler one can hold it"
                raise InputError(problem)
        return self._with(held)

    def values_at(self, point: Floats) -> dict[str, float]:
        return self.values | dict(zip(self.free, map(from_log, self.free, point), strict=True))

    def climb(self, start: Mapping[str, float] | None = None) -> Maximum:
        point = self._point(start or self.values)
        return self.scoring.maximize(np.clip(point, *self.scoring.bounds.T))

    @cached_property
    def scoring(self) -> Scoring:
        bounds = self._point(self.values)[:, None] + math.log(SEARCH_FACTOR) * np.array([-1, 1])
        if "lapse" in self.free:
            bounds[self.free.index("lapse")] = np.log(LAPSE_RANGE)
        return Scoring(lambda point: self.model.log_likelihoods(self.values_at(point)), bounds)

    def _point(self, values: Mapping[str, float]) -> Floats:
        return np.array([to_log(name, values[name]) for name in self.free])

    def _spell_out(self, given: Mapping[str, float], what: str) -> dict[str, float]:
        """With several apertures, sd2 stands for its value in all of them."""
        held = dict(given)
        if "sd2" in held and "sd2" not in self.values:
            held = dict.fromkeys(SD2_BY_FIELD, held.pop("sd2")) | held
        for name in held:
            if name not in self.values:
                hint = suggestion(name, self.values)
                raise InputError(f"{what} has no parameter {name!r}. {hint}")
        return held

    def _with(self, held: dict[str, float]) -> "Search":
        model, values = self.model, self.values | held
        free = [name for name in self.free if name not in held]
        if len(model.stimuli) <= len(free):
            raise InputError(f"{len(free)} parameters need more trials, got {len(model.stimuli)}")
        if not 0 <= values["lapse"] < 1:
            raise InputError(f"lapse must lie from 0 to below 1, got {values['lapse']!r}")
        if not 0 < values.get("bias", 0.5) < 1:
            raise InputError(f"bias must lie between 0 and 1, got {values['bias']!r}")
        is_one_sd2 = len({values.get(name) for name in SD2_BY_FIELD}) == 1
        for name in free if is_one_sd2 else [*free, *SD2_BY_FIELD]:
            if not 0 < values[name] < math.inf:
                raise InputError(f"{name} must be above 0 and finite here, got {values[name]!r}")
        observer_for(model.observer, values, model.stimuli.apertures[0])
        if not np.isfinite(model.log_likelihoods(values)).all():
            raise InputError("the prior rules out some responses: let lapse be fitted")
        return Search(model, values, free)
