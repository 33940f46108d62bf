"""A task's model observers, as a measure: whether each answers a trial correctly."""

from functools import partial
from typing import Literal, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.measures import cues, task_theory
from scenesim.measures.base import Measure
from scenesim.measures.estimate import Axis, Counts, Estimate, Plot, Variable
from scenesim.measures.sightings import Rays, aim, outline, sight
from scenesim.settings import SettingError
from scenesim.trials.setup import Data, Setup
from scenesim.trials.task import CUES, DIFFERENCE, OwnObserver, Question
from scenesim.trials.trial import Trial

GUESS = 0.5
TIE = 1e-9  # scores that differ by this share differ only by rounding
STORED = {
    "correct": Variable(("observer",), "", "1 if it answers correctly, and 0.5 if it guesses"),
    "answer": Variable((), "", "the place in task.between of the correct answer"),
}
DIFFERENCE_LABELS = {
    "nearer": "difference in depth (m)",
    "denser": "difference in density (share of mean)",
}
_aimed: WeakKeyDictionary[Setup, list[Rays]] = WeakKeyDictionary()  # scenes share their set-ups


class Observers(Measure):
    """The answers of a task's model observers. A study with a `[task]` has this measure unasked.

    - `psychometric`: the share of correct answers, by `difference` and `observer`.
    - `thresholds`: the difference at which 75% are correct, its 95% interval from `low` to `high`,
      and the fitted `exponent` and `lapse`. A threshold outside the differences is blank, and an
      interval that the answers do not close ends at 0 or `inf`. `trials_for_1.5x` is the trials in
      each of two conditions that would tell this threshold from one 1.5 times as high.
    - `trials_needed`: the `trials` in each of two conditions, `first` and `second`, that would tell
      them apart, with a 95% interval. It is blank where the run itself cannot tell them apart, and
      `low` then says how many are needed at least. With more than 8 conditions, each is compared
      with the first. Without conditions, the points of the first sweep are compared.

    `results["task"]["correct"]` has every single answer. The methods are in docs/observer.md.
    """

    kind: Literal["task"] = "task"

    def needs(self) -> Data:
        return Data.GEOMETRY | Data.PINHOLE

    def resolve(self, setup: Setup) -> Self:
        if not (setup.question and setup.question.task.observers):
            raise SettingError("needs a [task] with observers")
        for thing in setup.question.task.find_pair(setup.objects):
            outline(thing, setup.frames[0].seen_from(thing.name, setup.camera))  # or it is refused
        return self

    def count(self, trial: Trial) -> Counts:
        question = _question(trial.setup)
        task = question.task
        sightings = list(map(partial(sight, trial), task.between, _rays(trial.setup)))
        # Conditions share their noise, which pairs them. Differences do not.
        noises = trial.rng().standard_normal((len(task.differences), len(CUES), 2))
        noise = dict(zip(CUES, noises[task.differences.index(question.difference)], strict=True))
        correct = []
        for observer in task.observers:
            if isinstance(observer, OwnObserver):
                choice = _ask(observer, trial, task.between)
            else:
                scores = map(partial(cues.score, observer, task, trial), sightings, noise[observer])
                choice = _higher(*scores)
            correct.append(GUESS if choice is None else choice == question.answer)
        return {"correct": np.array(correct, np.float64), "answer": np.array(question.answer)}

    def variables(self, counts: Counts) -> dict[str, Variable]:
        return STORED

    def axes(self, setup: Setup) -> dict[str, Axis]:
        return {"observer": Axis("observer", _question(setup).task.observer_names)}

    def estimates(self, setup: Setup, shapes: dict[str, tuple[int, ...]]) -> list[Estimate]:
        task, formulas = _question(setup).task, task_theory.Formulas(setup, _question(setup))
        named = zip(task.observers, task.observer_names, strict=True)
        return [
            Estimate(
                "psychometric",
                f"Which is {task.ask}? The share of correct answers",
                {},
                partial(_share_correct, place),
                Plot("psychometric", x=DIFFERENCE, x_label=DIFFERENCE_LABELS[task.ask]),
                theory=formulas.of(observer),
                tested=not formulas.lacks_cue(observer),  # it could not be other than a half
                labels={"observer": name},
                note="A guess counts a half. Thresholds have 95% intervals. Where one lies outside "
                "the differences, it is an arrowhead. Dotted lines join points that no curve fits.",
            )
            for place, (observer, name) in enumerate(named)
        ]


def _question(setup: Setup) -> Question:
    assert setup.question is not None
    return setup.question


def _rays(setup: Setup) -> list[Rays]:
    if setup not in _aimed:
        task = _question(setup).task
        _aimed[setup] = [aim(setup, thing, task) for thing in task.find_pair(setup.objects)]
    return _aimed[setup]


def _share_correct(place: int, counts: Counts) -> tuple[ArrayLike, ArrayLike]:
    return counts["correct"][:, place], 1


def _higher(first: float, second: float) -> int | None:
    return int(second > first) if abs(first - second) > TIE * abs(first + second) else None


def _ask(observer: OwnObserver, trial: Trial, names: tuple[str, str]) -> int | None:
    if isinstance(observer.function, str):
        raise InputError(
            f"the observer {observer.name!r} is a Python function, which a study file cannot "
            "hold: run this study from the script that defines it"
        )
    choice = observer.function(trial)
    if choice is None:
        return None
    if not (isinstance(choice, str) and choice in names):
        raise InputError(
            f"the observer {observer.name!r} must return {names[0]!r}, {names[1]!r}, or None for "
            f"a guess, got {choice!r}"
        )
    return names.index(choice)
