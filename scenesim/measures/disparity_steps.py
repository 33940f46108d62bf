"""How many whole pixels of disparity lie between neighbours: what a matcher's penalties are for."""

from typing import Literal

import numpy as np

from scenesim.measures.base import Measure
from scenesim.measures.estimate import Axis, Counts, Estimate, Variable
from scenesim.trials.setup import Data, Setup
from scenesim.trials.trial import Trial

LARGEST = 1023  # larger steps count as this


class DisparitySteps(Measure):
    """How many whole pixels of disparity lie between two pixels side by side, if both see a
    surface.

    It has no table of its own. `scenesim priors` fits a stereo matcher's penalties to its counts:
    see docs/your-data.md.
    """

    kind: Literal["disparity_steps"] = "disparity_steps"

    def needs(self) -> Data:
        return Data.SECOND_EYE

    def count(self, trial: Trial) -> Counts:
        with np.errstate(invalid="ignore"):
            steps = np.abs(np.diff(np.rint(trial.without_targets.disparity), axis=1))
        # Most steps are 0, and are quicker counted than gathered.
        others = np.minimum(steps[(steps > 0) & (steps < np.inf)], LARGEST).astype(np.intp)
        pairs = np.bincount(others, minlength=LARGEST + 1)
        pairs[0] = np.count_nonzero(steps == 0)
        return {"pairs": pairs}

    def variables(self, counts: Counts) -> dict[str, Variable]:
        return {"pairs": Variable(("step",), "pairs", "pairs by their step in rounded disparity")}

    def axes(self, setup: Setup) -> dict[str, Axis]:
        return {"step": Axis("step", np.arange(LARGEST + 1), "pixels")}

    def estimates(self, setup: Setup, shapes: dict[str, tuple[int, ...]]) -> list[Estimate]:
        return []
