"""A value on a bin's edge is a tie that rounding decides, so a formula must allow for both."""

from collections.abc import Callable

import numpy as np

from scenesim.geometry.arrays import Floats
from scenesim.theory import image
from scenesim.theory.image.pixels import ROUNDING
from scenesim.theory.medium import Prediction
from scenesim.trials.regions import Region
from scenesim.trials.setup import Setup

Formula = Callable[[Floats], Prediction]  # of ascending edges
CONTACT = 1e-5  # a surface this near to a point, for its distance, hides it from no other eye
FEW_TIES = 1e-4  # a share of the pixels that is not worth working out a costly formula again


def allow_ties(formula: Formula, edges: Floats, slack: Floats) -> Prediction:
    """Return a formula's values, with an accuracy that holds if each edge is off by its `slack`.

    Neighbouring edges are moved opposite ways, so that each bin grows once and shrinks once.
    """
    value, accuracy = formula(edges)
    widths = np.diff(edges, prepend=-np.inf, append=np.inf)
    room = 0.49 * np.minimum(widths[:-1], widths[1:])
    shifts = np.minimum(slack, room) * (-1) ** np.arange(len(edges))
    for moved in formula(edges + shifts), formula(edges - shifts):
        accuracy = np.fmax(accuracy, np.abs(moved.value - value) + moved.accuracy)
    return Prediction(value, accuracy)


def allow_depth_ties(
    formula: Formula, edges: Floats, setup: Setup, region: Region | None
) -> Prediction:
    """Do so for edges of depth, if a surface lies on one or the clutter is dense beside one."""
    slack = ROUNDING * edges
    before, after = (
        image.depth_histogram(setup.layers, setup.window(region), edges + sign * slack).value
        for sign in (-1, 1)
    )
    is_tied = np.abs(np.cumsum(after - before)).max() > FEW_TIES
    return allow_ties(formula, edges, slack) if is_tied else formula(edges)


def allow_level_ties(
    chance: Prediction, levels: Floats, setup: Setup, region: Region | None
) -> Prediction:
    """Widen the accuracy of chances (levels, n) that points at single depths are seen."""
    depths, order = np.unique(levels, return_inverse=True)
    before, after = (
        1 - np.cumsum(image.depth_histogram(setup.layers, setup.window(region), z).value[:-1])
        for z in (depths * (1 - CONTACT - ROUNDING), depths * (1 + ROUNDING))
    )
    tied, clear = np.abs(before - after)[order, None], np.maximum(after, 1e-12)[order, None]
    # Sight lines meet at the point, so a surface that touches it blocks them all at once.
    doubt = tied * np.maximum(chance.value / clear, 1)
    return Prediction(chance.value, chance.accuracy + np.minimum(doubt, 1))
