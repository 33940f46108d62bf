"""The tables that a task gives across its differences: thresholds, and the trials needed."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
import scipy  # its parts load on first use, so a process that only draws tables does without them

from scenesim.comparison.pooling import blocks
from scenesim.comparison.psychometric import Threshold, fit_threshold, share_correct
from scenesim.comparison.tables import Table
from scenesim.geometry.arrays import Floats
from scenesim.measures.task import Observers
from scenesim.runs.stored import StoredRun
from scenesim.studies.study import Study
from scenesim.trials.task import DIFFERENCE, UNITS

LEVEL, POWER = 0.05, 0.8  # of the two-sided test that an experiment is planned for
RISE = 1.5  # of a threshold: an effect to plan for, where no model observer shows one
TRIALS_FOR_RISE = f"trials_for_{RISE:g}x"
MAX_ALL_PAIRS = 8  # with more conditions, each is compared with the first alone


@dataclass(frozen=True, eq=False)
class _Scores:
    """Axes are the study's first dimension, its other ones, the observer and the difference."""

    scenes: int
    shares: Floats  # (first, others, observers, differences)
    over_differences: Floats  # one scene's covariance; the last axis is doubled
    over_first: Floats  # that of its mean score, (others, observers, first, first)


def task_tables(run: StoredRun, study: Study, tables: Mapping[str, Table]) -> dict[str, Table]:
    """Return them by name, if the study has model observers."""
    source = next((own for own in tables.values() if isinstance(own.measure, Observers)), None)
    if source is None:
        return {}
    dims = {dim: labels for dim, labels in study.dims.items() if dim != DIFFERENCE}
    scores, rest = _sum_up(run, study, dims), replace(source, plot=None, references=[])
    assert study.variation.task is not None
    unit = UNITS[study.variation.task.ask]
    made = [
        replace(
            rest,
            own_name="thresholds",
            title=f"Thresholds, in {unit}",
            note="A threshold is the difference at which 75% of answers are correct. From low to "
            f"high is its 95% interval. {TRIALS_FOR_RISE} is the trials in each of two conditions "
            f"that would tell this threshold from one {RISE:g} times as high, at p < {LEVEL:g} in "
            f"{POWER:.0%} of experiments.",
            frame=pd.DataFrame(_thresholds(scores, study, dims)),
            groups=[*dims, "observer"],
        )
    ]
    if rows := list(_trials_needed(scores, study, dims)):
        compared = "conditions" if "condition" in dims else "values of the first sweep"
        made.append(
            replace(
                rest,
                own_name="trials_needed",
                title=f"Trials needed for each of two {compared}, to tell them apart",
                note="For a subject who answers as the observer does, but for the lapses, with the "
                f"trials spread evenly over the differences. The shares correct then differ at "
                f"p < {LEVEL:g} in {POWER:.0%} of experiments. Trials are blank where this run "
                "cannot tell the two apart itself. No built-in observer sees colour or luminance: "
                f"for such conditions, plan by {TRIALS_FOR_RISE} among the thresholds.",
                frame=pd.DataFrame(rows),
                groups=[*list(dims)[1:], "observer"],
            )
        )
    names = (f"task.{own.own_name}" if own.own_name in tables else own.own_name for own in made)
    return {name: replace(own, name=name) for name, own in zip(names, made, strict=True)}


def _sum_up(run: StoredRun, study: Study, dims: Mapping[str, list[Any]]) -> _Scores:
    first = len(next(iter(dims.values()), [None]))
    totals: Any = 0
    over_differences: Any = 0  # sums of products
    over_first: Any = 0
    for block in blocks(run.counts("task"), run.scenes):
        correct = block["correct"]
        y = correct.reshape(len(correct), first, -1, *correct.shape[-2:]).swapaxes(-1, -2)
        means = y.mean(axis=-1)
        totals += y.sum(axis=0)
        over_differences += np.einsum("sfrod,sfroe->frode", y, y)
        over_first += np.einsum("sfro,sgro->rofg", means, means)
    shares, scenes = totals / run.scenes, run.scenes

    def covariance(products: Floats, mean: Floats) -> Floats:
        return (products - scenes * mean[..., None] * mean[..., None, :]) / max(scenes - 1, 1)

    means = np.moveaxis(shares.mean(axis=-1), 0, -1)
    return _Scores(
        scenes, shares, covariance(over_differences, shares), covariance(over_first, means)
    )


def _thresholds(
    scores: _Scores, study: Study, dims: Mapping[str, list[Any]]
) -> Iterator[dict[str, Any]]:
    assert study.variation.task is not None
    task = study.variation.task
    differences, lapses = np.array(task.differences), _lapses(scores, study)
    places = product(*dims.values(), task.observer_names)
    for place, labels in zip(np.ndindex(scores.shares.shape[:3]), places, strict=True):
        fit = fit_threshold(
            differences,
            scores.shares[place],
            scores.scenes,
            covariance=scores.over_differences[place],
        )
        trials = trials_for_rise(fit, differences, lapses.item(place[:2]))
        row = dict(zip([*dims, "observer"], labels, strict=True)) | fit._asdict()
        yield row | {TRIALS_FOR_RISE: trials}


def _lapses(scores: _Scores, study: Study) -> Floats:
    """Return a subject's lapse rate, as (first, others)."""
    lapses = [own.task.lapse for own in study.variants if own.task]
    return np.reshape(lapses, scores.shares[:, :, 0].shape)[..., 0]


def trials_for_rise(fit: Threshold, differences: Floats, lapse: float) -> float:
    """Return the trials in each of two conditions, if one needs `RISE` times the differences."""
    if math.isnan(fit.exponent):
        return math.nan
    thresholds = fit.threshold * np.array([[1], [RISE]])
    shares = share_correct(differences, thresholds, fit.exponent, fit.lapse)
    return trials_needed(shares, np.full(2, lapse), np.zeros((2, 2)), scenes=2)[0]


def _trials_needed(
    scores: _Scores, study: Study, dims: Mapping[str, list[Any]]
) -> Iterator[dict[str, Any]]:
    """Without conditions, it is the points of the first sweep that are told apart."""
    assert study.variation.task is not None
    names, *others = dims.values() or [[]]
    pairs = [
        pair
        for pair in combinations(range(len(names)), 2)
        if len(names) <= MAX_ALL_PAIRS or pair[0] == 0
    ]
    lapses = _lapses(scores, study)
    places = product(*others, study.variation.task.observer_names)
    for place, labels in zip(np.ndindex(scores.shares.shape[1:3]), places, strict=True):
        for first, second in pairs:
            both = [first, second]
            lapse = lapses[both, place[0]]
            covariance = scores.over_first[place][np.ix_(both, both)]
            needed = trials_needed(scores.shares[both, *place], lapse, covariance, scores.scenes)
            yield (
                dict(zip([*list(dims)[1:], "observer"], labels, strict=True))
                | {"first": names[first], "second": names[second], "lapse": lapse.mean()}
                | dict(zip(("trials", "low", "high"), needed, strict=True))
            )


def trials_needed(
    shares: Floats, lapses: Floats, covariance: Floats, scenes: int
) -> tuple[float, float, float]:
    """Return the trials in each of two conditions, with the 95% interval that the run leaves.

    `shares` is (2, differences), and `covariance` is that of one scene's two mean scores.
    """
    attentive = 1 - lapses
    p = 0.5 + attentive[:, None] * (shares - 0.5)
    gap, variance = abs(p[0].mean() - p[1].mean()), (p * (1 - p)).mean(axis=1).sum()
    contrast = attentive * [1, -1]
    error = math.sqrt(max(float(contrast @ covariance @ contrast), 0) / scenes)
    margin = scipy.special.stdtrit(scenes - 1, 0.975) * error if scenes > 1 else 1
    z = scipy.special.ndtri(1 - LEVEL / 2) + scipy.special.ndtri(POWER)
    differences: int = shares.shape[1]

    def trials(gap: float) -> float:
        """In whole scenes, each of which is shown at every difference."""
        if gap <= 1e-9:
            return math.inf
        return differences * max(math.ceil(float(variance * (z / gap) ** 2) / differences), 1)

    return (
        trials(gap) if gap > margin + 1e-9 else math.nan,
        trials(gap + margin),
        trials(gap - margin),
    )
