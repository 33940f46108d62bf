"""Whether a point stays visible along the viewer's path, and whether it is ever seen."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from scenesim import rendering
from scenesim.counting.images import Part, box_around
from scenesim.geometry.arrays import Floats, Ints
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
LEVELS_AT_ONCE = 4  # they share the work on each object, and each takes 3 bytes a pixel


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
        lost = np.zeros((2, len(self.levels), len(self.frames)), np.int64)
        if pixels := np.count_nonzero(trial.camera.has_ray()[box]):
            for start in range(0, len(self.levels), LEVELS_AT_ONCE):
                some = slice(start, start + LEVELS_AT_ONCE)
                lost[:, some] = _count_hidden(trial, box, self.levels[some], self.frames)
        return {"always": pixels - lost[0], "ever": pixels - lost[1], "pixels": np.int64(pixels)}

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


def _count_hidden(trial: Trial, box: Part, depths: Floats, stops: tuple[int, ...]) -> Ints:
    """Count the points hidden from any eye so far, and from all: shape (2, depths, stops)."""
    crop = box_around(box, trial.camera.shape)
    camera = trial.camera if crop == np.s_[:, :] else trial.camera.cropped(crop)
    inside = box[crop] if isinstance(box, np.ndarray) else np.ones(camera.shape, np.bool_)
    from_all = np.tile(inside, (len(depths), 1, 1))
    from_any = np.zeros_like(from_all)
    counts = []
    for number, frame in enumerate(trial.setup.frames[: stops[-1]], start=1):
        scene = trial.scene_at(frame)
        carried = camera.moved(frame.world) if frame.placements else camera
        for eye in frame.eyes:
            hidden = rendering.occluded_at_each(scene, carried, depths, eye)
            from_any |= hidden
            from_all &= hidden
        if number in stops:
            from_any &= inside
            counts.append([np.count_nonzero(image) for image in (*from_any, *from_all)])
    return np.transpose(counts).reshape(2, len(depths), len(stops))
