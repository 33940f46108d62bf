"""A study's simulated scenes. Each depends on the seed, its index and the geometry alone."""

import math
import warnings
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from scenesim import rendering
from scenesim.errors import InputError, suggestion
from scenesim.generators.base import MAX_PRIMITIVES, Generator
from scenesim.geometry import Camera, Scene
from scenesim.geometry.route import Route
from scenesim.rendering.pictures import TEXTURED
from scenesim.settings import SettingError
from scenesim.studies.copies import pack_files
from scenesim.studies.keys import Keys
from scenesim.studies.schema import StudySettings
from scenesim.studies.units import find_slips
from scenesim.studies.variant import Variant, in_variant, naming_variant
from scenesim.studies.variation import Variation
from scenesim.trials.clearing import clear_of_targets, zones_of
from scenesim.trials.dots import DotField, Dots
from scenesim.trials.setup import Data, Setup
from scenesim.trials.source import Source
from scenesim.trials.stage import Look, Stage
from scenesim.trials.streams import Stream, scene_rng
from scenesim.trials.survey import PILOT_SEED, Survey
from scenesim.trials.task import DIFFERENCE, Question, Task
from scenesim.trials.timeline import Timeline
from scenesim.trials.trial import Trial

MAX_VIEWS = 50_000  # frames times conditions
BYTES_PER_PRIMITIVE = 110
SURVEYED_DRAWS = 16  # of the random settings, beside their extremes
FLAT_PICTURES = "a replay on a screen shows flat pictures, and not the scene"
Cameras = dict[str, Route]  # for each distinct object, all that look at it


class Simulation(Source):
    def __init__(
        self, settings: StudySettings, variation: Variation, variants: list[Variant]
    ) -> None:
        self.settings, self.variation, self.variants = settings, variation, variants
        if (views := sum(variant.viewer.frames for variant in variants)) > MAX_VIEWS:
            problem = f"come to {views:,} over all conditions; the limit is {MAX_VIEWS:,}"
            raise SettingError(problem, "viewer", "frames")
        if settings.turntable:
            self.noun, self.is_sample = "view", False
            self._check_turntable(settings.turntable.object)
        # An object keeps its stream in conditions that drop or add others.
        names = [*settings.objects, *(each.name for own in variants for each in own.objects)]
        self._streams = {name: member for member, name in enumerate(dict.fromkeys(names))}
        self._survey = Survey(self._sample_setups)
        self.setups = self._set_up(variants, 0)  # with typical values for what is random

    def _check_turntable(self, name: str) -> None:
        for variant in self.variants:
            solid = [each.name for each in variant.objects if not each.depends_on_view]
            if name not in solid:
                problem = f"must name an object other than clutter. {suggestion(name, solid)}"
                raise SettingError(problem, "turntable", "object")

    @property
    def cases(self) -> list[list[Variant]]:
        """The variants as they typically are, and with each random setting at its extremes."""
        return [self.variants, *self.variation.extremes]

    def _sample_setups(self) -> list[list[Setup]]:
        """Set-ups that stand for all the scenes, whatever the seed and their number."""
        cases, turntable = self.cases[1:], self.settings.turntable
        for index in range(SURVEYED_DRAWS if self.variation.random else 0):
            drawn = self.variation.draw(index, PILOT_SEED)
            cases.append(self.variation.variants({keys: own.value for keys, own in drawn.items()}))
        samples = [self.setups, *(self._set_up(case, 0) for case in cases)]
        if turntable and turntable.step_deg:
            turns = [angle / turntable.step_deg for angle in range(30, 360, 30)]
            samples += [self._set_up(self.variants, index) for index in turns]
        return samples

    def _set_up(self, variants: list[Variant], index: float) -> list[Setup]:
        drawn, task = self.variation.random, self.variation.task
        random_objects = frozenset(keys[1] for keys in drawn if keys[0] == "objects")
        random_objects |= frozenset(task.between if task else ())  # they differ with the answer
        is_viewer_random = any(keys[0] == "viewer" for keys in drawn) or any(
            variant.viewer.fixate in random_objects for variant in variants
        )
        turned, uncovered = None, None
        if turntable := self.settings.turntable:
            turned = turntable.object, math.radians(turntable.step_deg * index)
            uncovered = "the views of a turntable are not independent"
        elif is_viewer_random:
            uncovered = "the viewer's settings are drawn anew for each scene"
        setups, backend = [], self.settings.backend
        for place, variant in enumerate(variants):
            with naming_variant(variant.labels):
                question = self._question(variant, int(index))
                objects = question.arrange(question.answer) if question else variant.objects
                frames = Timeline(variant.viewer, objects, turned).frames()
                _check_backend(backend, frames[0].eyes)
            provides = Data.GEOMETRY | Data.IDS | Data.EVERY_PIXEL
            if variant.viewer.iod:
                provides |= Data.SECOND_EYE | Data.OCCLUSION
            setups.append(
                Setup(
                    frames,
                    provides,
                    objects,
                    backend,
                    random_objects,
                    FLAT_PICTURES if variant.viewer.replays_on_screen else uncovered,
                    self._survey,
                    place,
                    has_trajectory=variant.viewer.path is not None,
                    question=question,
                    classes=lambda: self._classes,
                )
            )
        return setups

    def _question(self, variant: Variant, index: int) -> Question | None:
        if (task := variant.task) is None:
            return None
        difference = variant.labels[DIFFERENCE]
        answer = task.draw_answers(self.settings.seed, index)[difference]
        eyes = Timeline(variant.viewer, variant.objects).frames()[0].eyes
        is_fixed = all(keys[1] not in task.between for keys in self.variation.random)
        return Question(task, difference, answer, variant.objects, eyes, is_fixed)

    @cached_property
    def _opposites(self) -> list[Setup]:
        """For a task, the set-ups of scene 1, whose answers are all the opposite of scene 0's."""
        return self._set_up(self.variants, 1) if self.variation.task else []

    def _answered(self, task: Task, index: int) -> list[Setup]:
        answers = task.draw_answers(self.settings.seed, index)
        return [
            own
            if own.question and own.question.answer == answers[own.question.difference]
            else other
            for own, other in zip(self.setups, self._opposites, strict=True)
        ]

    def files(self) -> list[Path]:
        variants = [own for case in self.cases for own in case]
        parts = {id(each): each.files for own in variants for each in own.objects}
        readers = [*parts.values(), *(own.viewer.files for own in variants)]
        return sorted({file for files in readers for file in files()})

    def snapshot(self) -> bytes:
        return pack_files(files) if (files := self.files()) else b""

    def check(self) -> None:
        self._check_units()
        for setups in (self.setups, *(self._set_up(case, 0) for case in self.variation.extremes)):
            cameras = _cameras(setups)
            for setup in setups:
                _check_size(setup, cameras)
                with naming_variant(self.variants[setup.place].labels):
                    zones_of(setup)

    def _check_units(self) -> None:
        questions: dict[Keys, SettingError] = {}  # one for a setting, however many variants have it
        for variant, setup in zip(self.variants, self.setups, strict=True):
            for slip in find_slips(variant, setup.camera):
                error = in_variant(SettingError(slip.problem, *slip.keys), variant.labels)
                if slip.is_certain:
                    raise error
                questions.setdefault(slip.keys, error)
        for question in questions.values():
            warnings.warn(str(question), stacklevel=1)

    def variants_of(self, index: int) -> list[Variant]:
        """Return the variants with the random settings of one scene."""
        drawn = {keys: draw.value for keys, draw in self.variation.draw(index).items()}
        return self.variation.variants(drawn) if drawn else self.variants

    def trials(self, index: int) -> list[Trial]:
        setups, cameras = self.setups, self._fixed_cameras
        if self.variation.random or self.settings.turntable:
            setups = self._set_up(self.variants_of(index), index)
            cameras = _cameras(setups)
        elif task := self.variation.task:
            setups = self._answered(task, index)
        built: dict[str, tuple[object, Scene]] = {}  # the latest of each name, to bound memory

        def draw(setup: Setup) -> Scene:
            for each in setup.objects:
                key = each.drawing, each.coloring
                if each.name not in built or built[each.name][0] != key:
                    built[each.name] = key, self._build(each, index, cameras)
            return Scene(
                self._clear(each, built[each.name][1], setup, index) for each in setup.objects
            )

        rng = partial(self._rng, index)
        stages = (
            Stage(
                own, rng, partial(draw, own), self.complete_look, find_dots=partial(self._dots, own)
            )
            for own in setups
        )
        return [Trial(stage, index) for stage in stages]

    @cached_property
    def dot_fields(self) -> list[DotField | None]:
        """For each variant, the dots of the first measure that has any."""
        return list(map(_dot_field, self.variants, self.setups))

    def _dots(self, setup: Setup) -> Dots | None:
        field = self.dot_fields[setup.place]
        return field and Dots(field, setup)

    def _build(self, thing: Generator, index: int, cameras: Cameras) -> Scene:
        if thing.fixed_shapes is not None:
            return thing.fixed_shapes
        turntable, name = self.settings.turntable, thing.name
        if turntable and turntable.object == name:
            index = 0
        rng = scene_rng(self.settings.seed, index, Stream.OBJECTS, self._streams[name])
        shapes = thing.build(cameras[thing.drawing], rng)
        if all(each.name == name for each in shapes):
            return shapes
        return Scene(each if each.name == name else each.replace(name=name) for each in shapes)

    def _clear(self, thing: Generator, drawn: Scene, setup: Setup, index: int) -> Scene:
        seed, member = self.settings.seed, self._streams[thing.name]
        rng = partial(scene_rng, seed, index, Stream.REPLACEMENTS, member)
        return clear_of_targets(thing, drawn, setup, rng)

    def _rng(self, index: int, stream: Stream) -> np.random.Generator:
        """A turntable shows one object from many sides, so its scenes share a texture."""
        is_shared = self.settings.turntable and stream is Stream.TEXTURES
        return scene_rng(self.settings.seed, 0 if is_shared else index, stream)

    def complete_look(self, look: Look) -> Look:
        """Fill in the defaults that would otherwise change from one picture to the next."""
        if look.shading == "dots" and all(self.dot_fields):
            return look
        if look.shading in TEXTURED and look.texture_size is None:
            return look.replace(texture_size=self._texture_size)
        if look.shading == "depth" and look.depth_range is None:
            ends = [end for setup in self.setups for end in setup.default_depths() or ()]
            return look.replace(depth_range=(min(ends, default=1), max(ends, default=10)))
        return look

    @cached_property
    def _classes(self) -> list[str]:
        return sorted({shape.label for trial in self.trials(0) for shape in trial.stage.drawn})

    @cached_property
    def _texture_size(self) -> float:
        first = self.trials(0)[0]
        return rendering.default_texture_size(first.scene, first.camera)

    @cached_property
    def _fixed_cameras(self) -> Cameras:
        return _cameras([*self.setups, *self._opposites])


def _dot_field(variant: Variant, setup: Setup) -> DotField | None:
    for name, measure in variant.measures.items():
        with naming_variant(variant.labels, "measures", name):
            if field := measure.dot_field(setup):
                return field
    return None


def _check_backend(backend: str, eyes: tuple[Camera, ...]) -> None:
    for eye in eyes:
        if backend != "native" and not eye.is_pinhole:
            raise SettingError(f'{backend} cannot take {eye.optics.noun}: use "native"', "backend")


def _cameras(setups: list[Setup]) -> Cameras:
    """An object is drawn for the cameras of all the variants that share it, which pairs them."""
    routes: dict[str, list[Route]] = {}
    for setup in setups:
        for each in setup.objects:
            routes.setdefault(each.drawing, []).append(setup.cameras_for(each.name))
    return {drawing: Route.joining(own) for drawing, own in routes.items()}


def _check_size(setup: Setup, cameras: Cameras) -> None:
    counts = {}
    for each in setup.objects:
        try:
            counts[each.name] = each.primitives(cameras[each.drawing])
        except InputError as error:
            raise SettingError(str(error), "objects", each.name) from None
    if (total := sum(counts.values())) > MAX_PRIMITIVES:
        problem = (
            f"a scene would hold about {total:.3g} objects or faces, in "
            f"{total * BYTES_PER_PRIMITIVE / 1e9:.3g} GB; the limit is {MAX_PRIMITIVES:,}. "
            "Narrow the view, or ask for fewer or larger objects"
        )
        raise SettingError(problem, "objects", max(counts, key=counts.__getitem__))
