"""A trial: one scene under one condition."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from scenesim import counting
from scenesim.geometry import Scene
from scenesim.geometry.arrays import Floats
from scenesim.trials.eye import Eye
from scenesim.trials.scanlines import scanlines
from scenesim.trials.setup import Frame, Side
from scenesim.trials.stage import Stage, Value, on_demand
from scenesim.trials.streams import Stream


class Trial(Eye):
    """One scene under one condition, which is what a measure is given.

    It is also an `Eye`: the right one in the first frame, or the eye of a user's map. `index` is
    the scene's number, and `setup.frames` lists the frames.
    """

    def __init__(self, stage: Stage, index: int) -> None:
        super().__init__(stage, stage.setup.frames[0].side, 0)
        self.index = index
        self._shared: dict[Hashable, Any] = {}

    def eye(self, side: Side | None = None, frame: int = 0) -> Eye:
        """Return the "left" or the "right" eye in any frame. Keep it, to render it only once."""
        if side in (None, self.side) and frame == 0:
            return self
        return Eye(self.stage, side or self.side, frame)

    def eyes(self, frame: int = 0) -> list[Eye]:
        """Return a frame's one or two eyes, from left to right."""
        return [self.eye(side, frame) for side in self.setup.frames[0].cameras]

    def scene_at(self, frame: int | Frame) -> Scene:
        """Return the scene in a frame, given by its number or as one of `setup.frames`."""
        if isinstance(frame, Frame):
            return self.stage.scene_at(frame)
        return self.eye(frame=frame).scene

    def rng(self) -> np.random.Generator:
        """Return this scene's stream for measures, from its start. All conditions share it."""
        return self.stage.rng(Stream.MEASURES)

    def binned(self, edges: Floats) -> "counting.Binned":
        """Return the depth in classes. Measures that use the same edges share the work."""
        return self.shared(edges.tobytes(), lambda: counting.binned(self.depth, edges))

    def shared(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Compute something once for all the measures that ask for it by the same key."""
        if key not in self._shared:
            self._shared[key] = compute()
        value: Value = self._shared[key]
        return value

    def shrink(self, pixels: int, frames: int = 1) -> "Trial":
        """Return the first frames of this trial, with at most so many pixels on a side."""
        smaller = tuple(frame.shrink(pixels) for frame in self.setup.frames[:frames])
        return Trial(self.stage.restage(replace(self.setup, frames=smaller)), self.index)

    @on_demand
    def along_scanlines(self) -> Eye:
        """The eye with the camera of its `Scanlines`, whose rows are epipolar lines."""
        frame = replace(self.setup.frames[0], camera=scanlines(self.camera, self.other).camera)
        setup = replace(self.setup, frames=(frame,), backend="native")
        return Eye(self.stage.restage(setup), self.side, 0)

    @property
    def without_targets(self) -> "Trial":
        # Not cached as self: a cycle would keep every scene's images until a collection.
        """The same trial with its targets left out, as most measures see it."""
        return self._clutter_only or self

    @on_demand
    def _clutter_only(self) -> "Trial | None":
        targets = {each.name for each in self.setup.objects if each.is_target}
        if not targets:
            return None
        rest = Scene(shape for shape in self.stage.drawn if shape.name not in targets)
        return Trial(self.stage.restage(self.setup, rest), self.index)
