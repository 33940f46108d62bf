"""A forced-choice task: its settings, and how one trial's objects are arranged to pose it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from scenesim.errors import suggestion
from scenesim.generators.base import Generator
from scenesim.generators.clutter import Clutter
from scenesim.generators.target import Target
from scenesim.geometry import Camera
from scenesim.geometry.arrays import Floats, unit
from scenesim.settings import Count, NonNegative, Number, Positive, SettingError, Settings
from scenesim.trials.streams import Stream, scene_rng
from scenesim.trials.viewer import Viewer

DIFFERENCE = "difference"  # the last dimension of a task's results
CUES = ("visibility", "range", "disparity", "parallax")  # the built-in observers
UNITS = {"nearer": "metres", "denser": "shares of the mean density"}  # of the differences
SAME_THROUGHOUT = ("ask", "between", "differences", "observers")  # these cannot vary
MAX_DIFFERENCES = 100
MAX_POINTS_ACROSS = 512


class OwnObserver(Settings):
    """An observer of your own. In Python, a bare function among `observers` does as well."""

    name: str
    """Its name in the tables and figures."""
    function: Callable[..., Any] | str
    """Takes a `Trial`, and returns the name of the object that it chooses, or None for a guess. A
    stored study holds only the function's name."""


def _known_observer(value: Any) -> Any:
    if isinstance(value, dict):
        return OwnObserver(**value)
    if not isinstance(value, OwnObserver) and value not in CUES:
        raise ValueError(f"no observer is named {value!r}. {suggestion(value, CUES)}")
    return value


class Task(Settings):
    """A forced choice between two objects, for model observers and for people.

    Every scene is shown at every difference, in every condition and at every point of the sweeps.
    Those may vary any key but the first four. `difference` is the last dimension of the results,
    as in `study.trial(0, sweep={"difference": 0.05})`.

    Scenes 2k and 2k + 1 have opposite answers, so an even number of scenes is balanced. Which comes
    first is drawn anew for each difference, so knowing a scene does not give its answer away.
    docs/experiments.md takes a task from its design to a subject's threshold.
    """

    ask: Literal["nearer", "denser"]
    """For "nearer", two targets go to their mean depth, less and plus half the difference. Each is
    scaled about the point between the eyes, so that from there it keeps its place and size in the
    image. This needs a pinhole. For "denser", two clutters get their mean density times
    1 ± difference / 2, and a fixed `count` must come out whole. Their boxes should mirror each
    other, or their shapes will bias the choice."""
    between: tuple[str, str]
    """The names of the two objects, which are also the two answers."""
    differences: Annotated[tuple[NonNegative, ...], Field(min_length=1, max_length=MAX_DIFFERENCES)]
    """Up to 100, in metres of depth or in shares of the mean density."""
    observers: tuple[Annotated[str | OwnObserver, BeforeValidator(_known_observer)], ...] = CUES[:2]
    """Any of "visibility", "range", "disparity" and "parallax" (docs/observer.md), or none. In
    Python, one may be a function that takes a `Trial` and returns the name that it chooses, or
    None for a guess."""
    disparity_noise_arcmin: NonNegative = 2
    """The SD of the disparity that one patch measures. The default is not measured in people."""
    parallax_noise_arcmin: NonNegative = 10
    """The SD of the shift that one patch measures. The default is not measured in people."""
    patch_arcmin: Positive = 10
    """The side of a patch, whose noise is independent of its neighbours'."""
    points: Annotated[Count, Field(le=MAX_POINTS_ACROSS)] = 32
    """The least number of an observer's rays across each object. It casts two for each patch if
    that is more, up to 512."""
    lapse: Annotated[Number, Field(ge=0, lt=1)] = 0.05
    """The share of trials on which a subject guesses. Only the trials needed depend on it."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        listed = self.between, self.differences, self.observer_names
        for key, values in zip(("between", "differences", "observers"), listed, strict=True):
            if repeated := [value for value in values if values.count(value) > 1]:
                raise SettingError(f"has {repeated[0]!r} twice", key)
        if self.ask == "denser" and (largest := max(self.differences)) > 2:
            problem = f"are shares of the mean density, and {largest:g} would make one negative"
            raise SettingError(f"{problem}: the limit is 2", "differences")
        return self

    @property
    def observer_names(self) -> list[str]:
        return [each if isinstance(each, str) else each.name for each in self.observers]

    def find_pair(self, objects: Sequence[Generator]) -> list[Generator]:
        """Return the two objects that it is about."""
        kind, noun = (Target, "target") if self.ask == "nearer" else (Clutter, "clutter")
        suited = {each.name: each for each in objects if isinstance(each, kind)}
        for name in self.between:
            if name not in suited:
                hint = suggestion(name, suited) if suited else f'Add two of kind = "{noun}".'
                raise SettingError(f"no {noun} is named {name!r}. {hint}", "task", "between")
        return [suited[name] for name in self.between]

    def require_cues(self, viewers: Sequence[Viewer]) -> None:
        """Refuse an observer that could only guess, in every condition."""
        if "disparity" in self.observers and not any(viewer.iod for viewer in viewers):
            problem = "'disparity' needs a condition with two eyes: set viewer.iod, in metres"
            raise SettingError(problem, "task", "observers")
        if "parallax" in self.observers and all(viewer.frames == 1 for viewer in viewers):
            problem = "'parallax' needs a condition with viewer.motion and 2 or more viewer.frames"
            raise SettingError(problem, "task", "observers")

    def draw_answers(self, seed: int, index: int) -> dict[float, int]:
        """Return the place in `between` of the correct answer to a scene, for each difference.

        Scenes 2k and 2k + 1 have opposite answers. Each difference has its own coin, or a subject
        who recognised the clutter would know the answer.
        """
        coins = scene_rng(seed, index // 2, Stream.ANSWERS).integers(2, size=len(self.differences))
        return dict(zip(self.differences, (coins ^ index % 2).tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class Question:
    """The task as one trial poses it."""

    task: Task
    difference: float
    answer: int  # the place in `task.between` of the correct one
    given: Sequence[Generator]  # the study's objects, before they are arranged
    eyes: Sequence[Camera]  # in the first frame
    is_fixed: bool  # no setting of the two objects is drawn at random

    @property
    def correct_answer(self) -> str:
        return self.task.between[self.answer]

    def arrange(self, answer: int) -> tuple[Generator, ...]:
        """Return the objects, with the two made to differ so that `answer` is correct."""
        steps = self.difference * np.array([-0.5, 0.5] if answer else [0.5, -0.5])
        match self.task.find_pair(self.given):
            case Target() as first, Target() as second:
                pair: Sequence[Generator] = self._part_in_depth([first, second], -steps)
            case Clutter() as first, Clutter() as second:
                pair = _part_in_density([first, second], steps)
        changed = {each.name: each for each in pair}
        return tuple(changed.get(each.name, each) for each in self.given)

    def _part_in_depth(self, targets: list[Target], steps: Floats) -> list[Target]:
        """Scaling a target about the point between the eyes leaves its image there the same."""
        if not self.eyes[0].is_pinhole:
            raise SettingError(
                f"needs a pinhole, and cannot take {self.eyes[0].optics.noun}", "task"
            )
        head = np.mean([eye.position for eye in self.eyes], axis=0)
        ahead = unit(np.sum([eye.rotation[:, 2] for eye in self.eyes], axis=0), "the gaze")
        depths = np.array([(target.anchor() - head) @ ahead for target in targets])
        if depths.min() <= 0:
            name = targets[depths.argmin()].name
            raise SettingError(f"{name!r} is not in front of the viewer", "task", "between")
        if (wanted := depths.mean() + steps).min() <= 0:
            raise SettingError(
                f"{self.difference:g} m would put one target behind the eye, since their mean "
                f"depth is {depths.mean():.3g} m",
                "task",
                "differences",
            )
        factors = (wanted / depths).tolist()
        return [_scale(one, head, factor) for one, factor in zip(targets, factors, strict=True)]


def _scale(target: Target, origin: Floats, factor: float) -> Target:
    half_width, half_height = (factor * target.half_sizes()).tolist()
    size: dict[str, Any] = {"size": (2 * half_width, 2 * half_height)}
    if target.shape in ("disk", "sphere"):
        size = {"radius": half_width}
    elif target.mesh:  # which keeps its file's size, unless it is given one
        size = {"size": 2 * (half_height or factor * target.mesh.load().bounding_box[1, 1])}
    position = origin + factor * (target.anchor() - origin)
    unset = dict.fromkeys(["distance", "direction_deg", "radius_deg", "size_deg"])
    facing = "origin" if target.is_turned else "z"
    return target.replace(position=position.tolist(), facing=facing, **unset, **size)


def _part_in_density(regions: list[Clutter], steps: Floats) -> list[Clutter]:
    mean = sum(region.mean_density for region in regions) / 2
    return [
        _with_density(region, mean * (1 + step))
        for region, step in zip(regions, steps.tolist(), strict=True)
    ]


def _with_density(region: Clutter, density: float) -> Clutter:
    if not region.count:
        return region.replace(density=density, attenuation=None, leaf_area_index=None, count=None)
    count = region.count * density / region.mean_density
    if abs(count - round(count)) > 1e-6:
        problem = f"must give whole counts, but one gives {region.name!r} {count:.6g} objects"
        raise SettingError(problem, "task", "differences")
    return region.replace(count=round(count))
