"""Whether a point stays visible along the viewer's path, and whether it is ever seen."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from scenesim import rendering
from scenesim.counting.images import Part, box_around
from scenesim.geometry.arrays import Floats
from scenesim.measures.base import AtDepths, Bins
from scenesim.measures.estimate import Axis, Counts, Estimate, Plot, Variable, stack
from scenesim.measures.sight_theory import SightTheory, closed_or, require_few
from scenesim.measures.ties import allow_level_ties
from scenesim.settings import Count, SettingError
from scenesim.theory import image
from scenesim.theory.image.eyes import line_up
from scenesim.theory.medium import Prediction
from scenesim.trials.regions import Region
from scenesim.trials.setup import Data, Setup
from scenesim.trials.trial import Trial

CELLS = ("z", "frames")
DEFAULT_STOPS = 9  # numbers of frames, from one to all


class Viewpoints(AtDepths):
    """Whether a point stays visible along the viewer's path, and whether it is ever seen.

    The points lie in free space, on the rays of the first view. Only occlusion counts, not whether
    a point stays within the image.

    - `always_visible` is the chance that every eye in the first N frames sees the point. If the
      eyes lie on one line, square to the line of sight, `continuous_sweep` is the chance for an eye
      that moves along all of it.
    - `ever_visible` is the chance that at least one of them does.
    """

    kind: Literal["viewpoints"] = "viewpoints"
    bins: Bins = 4
    """The number of equal bins, whose far edges are the default `depths`."""
    frames: Annotated[tuple[Count, ...], Field(min_length=1, max_length=100)] | None = None
    """The values of N. By default there are up to nine, from one frame to all."""

    samples_rays: ClassVar[bool] = True
    stored: ClassVar = {
        "always": Variable(CELLS, "pixels", "points that every viewpoint sees"),
        "ever": Variable(CELLS, "pixels", "points that at least one viewpoint sees"),
        "pixels": Variable((), "pixels", "points tried at each depth"),
    }

    def needs(self) -> Data:
        return Data.GEOMETRY | Data.CENTRE

    def restore(self, axes: Counts) -> Self:
        return super().restore(axes).replace(frames=axes["frames"].tolist())

    def resolve(self, setup: Setup) -> Self:
        total = len(setup.frames)
        if total * len(setup.frames[0].eyes) < 2:
            raise SettingError("needs several viewpoints: set viewer.motion and viewer.frames")
        if self.frames and max(self.frames) > total:
            raise SettingError(f"must not pass the viewer's {total} frames", "frames")
        frames = self.with_cells(DEFAULT_STOPS, setup).frames or ()
        return super().resolve(setup).replace(frames=sorted(set(frames)))

    def default_cells(self) -> int:
        return len(self.frames or ())

    def with_cells(self, cells: int, setup: Setup) -> Self:
        stops = np.linspace(len(setup.frames), 1, cells).round().astype(int).tolist()
        return self if self.frames else self.replace(frames=stops)

    def count_box(self, trial: Trial, box: Part) -> Counts:
        assert self.frames is not None
        counts = np.zeros((2, len(self.levels), len(self.frames)), np.int64)
        if not (pixels := np.count_nonzero(trial.camera.has_ray()[box])):
            return {"always": counts[0], "ever": counts[1], "pixels": np.int64(0)}
        crop = box_around(box, trial.camera.shape)
        camera = trial.camera if crop == np.s_[:, :] else trial.camera.cropped(crop)
        inside = box[crop] if isinstance(box, np.ndarray) else np.s_[:, :]
        path = [(trial.scene_at(frame), frame) for frame in trial.setup.frames[: self.frames[-1]]]
        for level, z in enumerate(self.levels.tolist()):
            once_hidden, always_hidden = np.zeros(camera.shape, bool), np.ones(camera.shape, bool)
            for number, (scene, frame) in enumerate(path, start=1):
                carried = camera.moved(frame.world) if frame.placements else camera
                for eye in frame.eyes:
                    hidden = rendering.occluded_at(scene, carried, z, eye)
                    once_hidden |= hidden
                    always_hidden &= hidden
                if number in self.frames:
                    lost = [np.count_nonzero(each[inside]) for each in (once_hidden, always_hidden)]
                    counts[:, level, self.frames.index(number)] = pixels - np.array(lost)
        return {"always": counts[0], "ever": counts[1], "pixels": np.int64(pixels)}

    def cell_axes(self, setup: Setup) -> dict[str, Axis]:
        return {"z": Axis("z", self.levels, "m"), "frames": Axis("frames", self.frames or ())}

    def region_estimates(self, setup: Setup, region: Region | None) -> list[Estimate]:
        frames = self.frames or ()
        cells: dict[str, Any] = {"z": self.levels[:, None], "frames": frames}

        def closed(ever: bool) -> Prediction:
            law = image.seen_by_any if ever else image.seen_by_all
            layers, window = setup.layers, setup.window(region)
            paths = [np.unique(setup.viewpoints(count).round(12), axis=0) for count in frames]
            require_few(len(paths[-1]))
            chances = stack([law(layers, window, eyes, self.levels) for eyes in paths], axis=-1)
            return allow_level_ties(chances, self.levels, setup, region)

        def theory(ever: bool) -> Prediction:
            sight = SightTheory(setup, region)
            return closed_or(
                lambda: closed(ever), lambda: sight.along_path(self.levels, frames, ever)
            )

        def sweep() -> Floats:
            layers, window = setup.layers, setup.window(region)
            paths = [line_up(setup.viewpoints(count).round(12))[0] for count in frames]
            laws = [
                image.seen_through_sweep(layers, window, eyes[0], eyes[-1], self.levels)
                for eyes in paths
            ]
            return stack(laws, axis=-1).value

        return [
            Estimate(
                "always_visible",
                "Chance that a point stays visible from every viewpoint",
                cells,
                lambda counts: (counts["always"], counts["pixels"][:, None, None]),
                Plot(x="frames", x_label="frames", y_label="probability", series="z"),
                theory=lambda: theory(ever=False),
                models={"continuous_sweep": sweep},
                note="The continuous sweep also counts objects that pass between two frames.",
            ),
            Estimate(
                "ever_visible",
                "Chance that at least one viewpoint sees a point",
                cells,
                lambda counts: (counts["ever"], counts["pixels"][:, None, None]),
                Plot(x="frames", x_label="frames", y_label="probability", series="z"),
                theory=lambda: theory(ever=True),
            ),
        ]
