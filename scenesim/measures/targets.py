"""How much of each target is seen, as a share of the target drawn alone."""

from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from scenesim import rendering
from scenesim.errors import NoTheory
from scenesim.generators.target import Target
from scenesim.geometry import Camera, Scene, View
from scenesim.geometry.arrays import Bools, Floats
from scenesim.measures import target_sight_theory, target_theory
from scenesim.measures.base import Measure
from scenesim.measures.estimate import Axis, Counts, Estimate, Plot, Variable, where_known
from scenesim.settings import SettingError
from scenesim.theory.medium import Prediction
from scenesim.trials.setup import Data, Setup
from scenesim.trials.trial import Trial

SEEN_BY = ["left", "right", "both", "either", "any frame"]
LARGEST = 16  # fragments whose sizes are stored
STORED = {
    "pixels": Variable(("target",), "pixels", "its area in the right eye, drawn alone"),
    "seen_pixels": Variable(("target",), "pixels", "its area in the right eye, in the scene"),
    "share": Variable(("target", "seen_by"), "", "the share of it that is seen; NaN if moot"),
    "whole": Variable(("target",), "", "1 if the right eye sees all of it"),
    "fragments": Variable(("target",), "", "connected pieces that the right eye sees"),
    "fragment_sizes": Variable(("target", "rank"), "pixels", "the largest pieces, in order"),
}


class Targets(Measure):
    """How much of each target is seen.

    - `targets` has the share of the target that is seen by the left eye, the right, both, and
      either. "any frame" is the share that some eye sees, within its image, at some time.
    - `targets_whole` is the chance that the right eye sees all of it.
    - `target_fragments` has the number and sizes of the pieces that the right eye sees, counted on
      the image's own pixels.

    The shares are of what the right eye's first frame shows of the target when it is drawn alone.
    They come from a close-up if it is under 32 pixels across, and `targets_whole` from one of 512,
    so both hold for a target of any size.
    """

    kind: Literal["targets"] = "targets"

    version: ClassVar[int] = 2

    def resolve(self, setup: Setup) -> Self:
        if not _targets(setup):
            raise SettingError('needs an object with kind = "target"')
        if setup.other:  # parallel rays say nothing of a point beside the other image
            setup.require(Data.CENTRE)
        return self

    def count(self, trial: Trial) -> Counts:
        rows = [_count_one(trial, target) for target in _targets(trial.setup)]
        return {name: np.array([row[name] for row in rows], np.float64) for name in STORED}

    def variables(self, counts: Counts) -> dict[str, Variable]:
        return STORED

    def axes(self, setup: Setup) -> dict[str, Axis]:
        names = [target.name for target in _targets(setup)]
        return {"target": Axis("target", names), "seen_by": Axis("seen_by", SEEN_BY)}

    def estimates(self, setup: Setup, shapes: dict[str, tuple[int, ...]]) -> list[Estimate]:
        targets = _targets(setup)
        names = np.array([target.name for target in targets])
        is_version_1 = "seen_pixels" not in shapes

        def pieces(counts: Counts) -> tuple[ArrayLike, ArrayLike]:
            if is_version_1:
                seen = np.nan_to_num(counts["share"][..., 1]) * counts["pixels"]
            else:
                seen = counts["seen_pixels"]
            drawn = counts["pixels"] > 0
            above = [counts["fragments"], seen, counts["fragment_sizes"][..., 0]]
            return np.stack(above, axis=-1), np.stack([drawn, counts["fragments"], drawn], axis=-1)

        whole = Estimate(
            "targets_whole",
            "Chance that the right eye sees the whole target",
            {"target": names},
            lambda counts: where_known(counts["whole"]),
            Plot(y_label="probability", series="target"),
            theory=lambda: target_theory.for_each(
                target_theory.whole, target_sight_theory.whole, setup, targets
            ),
        )
        quantities = ["number", "mean size (pixels)", "largest (pixels)"]
        return [
            Estimate(
                "targets",
                "Share of each target that is seen",
                {"target": names[:, None], "seen_by": SEEN_BY},
                lambda counts: where_known(counts["share"]),
                Plot(y_label="share seen", series="seen_by", panels="target"),
                theory=lambda: target_theory.for_each(
                    target_theory.shares, target_sight_theory.shares, setup, targets
                ),
            ),
            _of_pixels(whole) if is_version_1 else whole,
            Estimate(
                "target_fragments",
                "Fragments of each target that the right eye sees",
                {"target": names[:, None], "quantity": quantities},
                pieces,
                Plot(series="target", panels="quantity"),
                note="These are pieces of the image. Finer pixels would find more of them.",
            ),
        ]


def _targets(setup: Setup) -> list[Target]:
    return [each for each in setup.objects if isinstance(each, Target)]


def _of_pixels(whole: Estimate) -> Estimate:
    """The table of a run by version 1, which judged a target by its pixels alone."""

    def theory() -> Prediction:
        raise NoTheory("this run counted a target's pixels, and the theory is for a true disk")

    return replace(
        whole,
        title="Chance that the right eye sees all of a target's pixels",
        theory=theory,
        note="The chance for the whole target is lower. A new run gives that.",
    )


def _seen(scene: Scene, points: View, eye: Camera) -> Bools:
    return np.isfinite(points.depth) & ~rendering.occluded(scene, points, eye)


def _count_one(trial: Trial, target: Target) -> dict[str, Any]:
    scene, first = trial.scene, trial.setup.frames[0]
    pixels = target_theory.points_of(scene, target.name, trial.camera)

    def points(across: int) -> View | None:
        closer = target_theory.close_up(target, first, across)
        return target_theory.points_of(scene, target.name, closer) if closer else pixels

    shares = _shares(trial, points(target_theory.SHARES_ACROSS))
    whole = np.floor(shares[1])
    # Tips poke in between points. So a target whose points all show is looked at more closely.
    if whole == 1 and (finer := points(target_theory.WHOLE_ACROSS)):
        whole = not rendering.occluded(scene, finer, finer.camera).any()
    return {"share": shares, "whole": whole} | _count_pixels(scene, pixels)


def _shares(trial: Trial, points: View | None) -> Floats:
    """Return the share of a target's points that is seen, for each of `SEEN_BY`."""
    if points is None:
        return np.full(len(SEEN_BY), np.nan)
    scene, other = trial.scene, trial.setup.other
    right = _seen(scene, points, points.camera)
    left = _seen(scene, points, other) if other else right
    ever = left | right
    for frame in trial.setup.frames[1:]:
        later = trial.scene_at(frame)
        for eye in frame.eyes:
            ever |= rendering.frame_flow(scene, points, eye, later).visible
    counts = np.array([seen.sum() for seen in (left, right, left & right, left | right, ever)])
    shares = counts / np.isfinite(points.depth).sum()
    if other is None:
        shares[[0, 2]] = np.nan
    return np.asarray(shares)


def _count_pixels(scene: Scene, pixels: View | None) -> dict[str, Any]:
    from skimage.measure import label

    sizes = np.zeros(LARGEST)
    if pixels is None:
        return {"pixels": 0, "seen_pixels": 0, "fragments": 0, "fragment_sizes": sizes}
    seen = _seen(scene, pixels, pixels.camera)
    pieces = np.sort(np.bincount(label(seen, connectivity=2).ravel())[1:])[::-1]
    sizes[: len(pieces)] = pieces[:LARGEST]
    return {
        "pixels": np.isfinite(pixels.depth).sum(),
        "seen_pixels": seen.sum(),
        "fragments": len(pieces),
        "fragment_sizes": sizes,
    }
