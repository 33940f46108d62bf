"""One eye in one frame: its picture and its ground truth, each computed on first use.

Measures, exports, previews and kept views all read it.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from scenesim import rendering
from scenesim.errors import InputError
from scenesim.geometry import Camera, Scene, View, pose
from scenesim.geometry.arrays import Bools, Bytes, Floats32, Ints32
from scenesim.rendering.pictures import Shading
from scenesim.rendering.pictures.sensor import degrade
from scenesim.trials.screens import drift_flow
from scenesim.trials.setup import LACKING, OTHER_SIDE, Data, Side
from scenesim.trials.stage import Look, Stage, on_demand
from scenesim.trials.streams import Stream


class Eye:
    """One eye in one frame, with its picture and its ground truth. Each is computed on first use.

    `camera` is its `Camera`, `side` is "left" or "right", and `frame` is the frame's number. Its
    images are indexed [row, column], with the units and signs of docs/conventions.md.
    """

    # In users' maps, where it is not known whether the other eye sees the point.
    undecided: Bools | None = None

    def __init__(self, stage: Stage, side: Side, frame: int) -> None:
        self.stage, self.setup, self.side, self.frame = stage, stage.setup, side, frame
        self.camera = self._camera_of(side, frame)
        vars(self).update(stage.recall(side, frame))

    def _camera_of(self, side: Side, frame: int) -> Camera:
        frames = self.setup.frames
        if side not in OTHER_SIDE:
            raise InputError(f"an eye is 'left' or 'right', got {side!r}")
        if frame not in range(len(frames)):
            raise InputError(
                f"there is no frame {frame!r}: they count from 0 to {len(frames) - 1}, "
                "as viewer.frames says"
            )
        if side not in (cameras := frames[frame].cameras):
            raise InputError(f"this {LACKING[Data.SECOND_EYE]}")
        return cameras[side]

    @property
    def other(self) -> Camera:
        """The other eye's camera."""
        return self._camera_of(OTHER_SIDE[self.side], self.frame)

    @on_demand
    def scene(self) -> Scene:
        """The objects where they are, and moving as they do, in this frame."""
        return self.stage.scene_at(self.setup.frames[self.frame])

    @on_demand
    def view(self) -> View:
        """What it sees, as `render` gives it."""
        return rendering.render(self.scene, self.camera, backend=self.setup.backend, ids=True)

    @property
    def depth(self) -> Floats32:
        """The view's depth, in metres; inf where nothing is seen."""
        return self.view.depth

    @property
    def ids(self) -> Ints32:
        """The view's ids; -1 where nothing is seen."""
        if self.view.ids is None:
            raise InputError(f"this {LACKING[Data.IDS]}")
        return self.view.ids

    @on_demand
    def hidden(self) -> Bools:
        """Where something hides the seen point from the other eye."""
        return rendering.occluded(self.scene, self.view, self.other)

    @on_demand
    def out_of_view(self) -> Bools:
        """Where the seen point falls outside the other eye's image."""
        return rendering.out_of_view(self.scene, self.view, self.other)

    @on_demand
    def disparities(self) -> Floats32:
        """Left minus right, in pixels, with x and y on the last axis."""
        return rendering.disparity(self.scene, self.view, self.other)

    @on_demand
    def disparity(self) -> Floats32:
        """Left x minus right x, in pixels."""
        return self.disparities[..., 0]

    @on_demand
    def flow(self) -> Floats32:
        """The instantaneous flow in pixels per second, with u and v on the last axis."""
        frame = self.setup.frames[self.frame]
        motion = frame.motion if self.side == frame.side else frame.other_motion
        flow = rendering.optic_flow(self.scene, self.view, motion)
        return flow + drift_flow(self.camera, frame.drifts[self.side]) if frame.drifts else flow

    def frame_flow(
        self, step: int = 1, side: Side | None = None, *, sky: bool = False
    ) -> "rendering.FrameFlow":
        """Return the `flow` in pixels to the frame `step` later, and its masks.

        Those are `hidden` and `out_of_view`. A `step` of -1 goes back. The flow ends in the same
        eye, unless `side` names the other. With `sky`, pixels that see nothing get the flow of a
        point at infinity.
        """
        camera = self._camera_of(side or self.side, self.frame + step)
        now, then = self.setup.frames[self.frame], self.setup.frames[self.frame + step]
        ends = self.scene, self.view, camera, self.stage.scene_at(then)
        flow = rendering.frame_flow(*ends)
        # A replay turns the sky with everything else.
        return rendering.with_sky(flow, *ends, then.world @ pose.invert(now.world)) if sky else flow

    def image(self, shading: Shading = "noise", **options: Any) -> Bytes:
        """Return the picture, as uint8 RGB. With the same options, an export has this very one.

        The options are `texture_size`, `depth_range`, `supersample`, `background`, `gamma`,
        `light`, `blur` and `sensor_noise`, as for `scenesim.image`. If the measure `sfm` has dots,
        the shading "dots" shows those.
        """
        look = self.stage.complete_look(Look(shading=shading, **options))
        picture = self._clean_image(look.replace(blur=0, sensor_noise=0))
        if not look.blur and not look.sensor_noise:
            return picture
        seed = int(self.stage.rng(Stream.SENSOR).integers(2**63))
        rng = np.random.default_rng([seed, self.side == "right", self.frame])
        return degrade(picture, self.camera, look.blur, look.sensor_noise, look.gamma, rng)

    def _clean_image(self, look: Look) -> Bytes:
        if look.shading == "dots" and (dots := self.stage.dots):
            return dots.picture(self.stage, self.side, self.frame, look)
        scene, camera = self._as_recorded()
        seed = int(self.stage.rng(Stream.TEXTURES).integers(2**32))
        backend = self.setup.backend
        return rendering.image(scene, camera, backend=backend, seed=seed, **dict(look))

    def _as_recorded(self) -> tuple[Scene, Camera]:
        """A replay draws what the moving viewer saw, so that even light and rounding agree."""
        if (recorded := self.setup.frames[self.frame].recorded) is None:
            return self.scene, self.camera
        eye = recorded.cameras[self.side]
        return self.stage.scene_at(recorded), self.camera.placed(eye.position, eye.rotation)

    @property
    def exact(self) -> "Eye":
        """The same eye with the native back end, whose depth and ids are exact."""
        if self.setup.backend == "native":
            return self
        return Eye(self.stage.restage(replace(self.setup, backend="native")), self.side, self.frame)
