"""Keeping the rendered views themselves, so that they can be looked at or measured later."""

import math
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from scenesim.measures.base import Measure
from scenesim.measures.estimate import Axis, Counts, Estimate, Variable
from scenesim.trials.setup import Data, Setup
from scenesim.trials.trial import Trial

IMAGES = ("frame", "eye", "row", "column")
STORED = {
    "depth": Variable(IMAGES, "m", "depth, as in a view; inf where the ray hit nothing"),
    "ids": Variable(IMAGES, "", "the object seen; -1 for nothing"),
    "flow": Variable((*IMAGES, "component"), "pixels/s", "instantaneous flow"),
    "hidden": Variable(IMAGES, "", "something hides the seen point from the other eye"),
    "out_of_view": Variable(IMAGES, "", "the seen point falls outside the other eye's image"),
}


class Views(Measure):
    """Stores the images of every frame and eye, to look at or to measure later.

    It has no table. `scenesim measure` reads the views that were kept, and rebuilds whatever else
    it needs from the seed. Rebuilding is usually as quick as reading, so keep views when you want
    the images themselves, or when your own generator is slow.
    """

    kind: Literal["views"] = "views"
    keep: Annotated[tuple[Literal["depth", "ids", "flow", "masks"], ...], Field(min_length=1)] = (
        "depth",
        "ids",
        "masks",
    )
    """The images to store. The masks, `hidden` and `out_of_view`, are stored only if there are two
    eyes.
    """

    stores_images: ClassVar[bool] = True

    def needs(self) -> Data:
        return Data.GEOMETRY | Data.SECOND_EYE if set(self.keep) == {"masks"} else Data.GEOMETRY

    def count(self, trial: Trial) -> Counts:
        names: list[str] = [name for name in ("depth", "ids", "flow") if name in self.keep]
        if "masks" in self.keep and trial.setup.other:
            names += ["hidden", "out_of_view"]
        frames, sides = len(trial.setup.frames), len(trial.setup.frames[0].eyes)
        kept = {}
        for name in names:
            first = getattr(trial, name)
            kept[name] = np.empty((frames, sides, *first.shape), first.dtype)
        for frame in range(frames):
            for side, eye in enumerate(trial.eyes(frame)):
                for name in names:
                    kept[name][frame, side] = getattr(eye, name)
        return kept

    def variables(self, counts: Counts) -> dict[str, Variable]:
        return {name: STORED[name] for name in counts}

    def axes(self, setup: Setup) -> dict[str, Axis]:
        axes = {
            "time": Axis("frame", [frame.time for frame in setup.frames], "s"),
            "eye": Axis("eye", list(setup.frames[0].cameras)),
        }
        return axes | ({"component": Axis("component", ["u", "v"])} if "flow" in self.keep else {})

    def estimates(self, setup: Setup, shapes: dict[str, tuple[int, ...]]) -> list[Estimate]:
        return []

    def bytes_per_scene(self, setup: Setup) -> float:
        per_pixel = sum({"flow": 8, "masks": 2}.get(name, 4) for name in self.keep)
        return per_pixel * sum(math.prod(eye.shape) for frame in setup.frames for eye in frame.eyes)
