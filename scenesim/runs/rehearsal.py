"""Compile a study's counting kernels in a second process, while the first compiles the renderer."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from scenesim.generators.base import Generator
from scenesim.geometry import Scene, View
from scenesim.measures.base import Measure
from scenesim.runs.plan import Plan
from scenesim.trials.setup import Data, Frame, Setup
from scenesim.trials.stage import Stage
from scenesim.trials.trial import Trial

SIDE = 1024  # pixels, at most


def rehearsal_of(plan: Plan) -> Callable[[], None]:
    """Return a job that measures an empty scene, and so leaves those kernels in the cache."""
    measures = [each for each in plan.variants[0].measures.values() if each.is_compiled]
    setup = plan.setups[0]
    # The objects decide which kernels a measure uses, but a user's own would have to be imported.
    objects = () if plan.study.has_users_code else setup.objects
    return partial(_rehearse, setup.frames[0].shrink(SIDE), setup.provides, objects, measures)


def _rehearse(
    frame: Frame, provides: Data, objects: tuple[Generator, ...], measures: list[Measure]
) -> None:
    setup, camera = Setup((frame,), provides, objects), frame.camera
    sky = np.full(camera.shape, np.inf, np.float32), np.full(camera.shape, -1, np.int32)
    # With these given, nothing is rendered.
    images = {"view": View(*sky, camera, exact=True), "hidden": np.zeros(camera.shape, np.bool_)}
    trial = Trial(Stage(setup, np.random.default_rng, Scene, recall=lambda *_: images), 0)
    for measure in measures:  # in the order in which the first process will want them
        with suppress(Exception):  # it may need objects, and the first process will compile it
            measure.count(trial)
