"""A canopy's leaf area index: the true one, and those that its gaps imply."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import NoTheory
from scenesim.generators.clutter import Clutter
from scenesim.generators.plants.forest import Forest
from scenesim.geometry import Instances, pose
from scenesim.geometry.arrays import Bools, Floats
from scenesim.geometry.volume import Range, part_in_box
from scenesim.measures.estimate import Average, Counts, Estimate, Plot
from scenesim.theory.canopy import Rule, miller_rule
from scenesim.theory.medium import Prediction
from scenesim.theory.quadrature import midpoints
from scenesim.theory.sight_lines import Integral
from scenesim.trials.trial import Trial

HINGE = (55, 60)  # degrees: about 57.5, leaves of any angles show half their area
ROUGHEST = 0.25  # the relative standard error of a gap fraction whose logarithm is still of use
WORST_RULE = 0.2  # the error beyond which the rings are too few to give an index
QUANTITIES = {
    "true_lai": "true LAI",
    "effective_lai_miller": "effective LAI, Miller",
    "effective_lai_57.5": "effective LAI, 57.5°",
    "clumping_index": "clumping index",
}
NOTE = (
    "The effective indices are what uniform leaves would need to leave these gaps, and wood counts "
    "in them. The clumping index is Miller's over the true one. rule_error is the most by which "
    "the rings used, which end at zenith_hi_deg, could be off for uniform leaves of unknown angles."
)


class Bands(NamedTuple):
    edges: Floats  # zenith angles, in degrees
    cosines: Floats  # of the ray with each band's mean path through a layer; NaN if of no use
    solid_angles: Floats


def true_leaf_area(trial: Trial) -> float:
    """Return the one-sided leaf area ahead of the eye, for a unit area across the optical axis."""
    total, frame = 0.0 if trial.setup.objects else math.nan, trial.setup.frames[0]
    for each in trial.setup.objects:
        camera = frame.seen_from(each.name, trial.camera)
        axis = camera.rotation[:, 2]
        if isinstance(each, Clutter):
            total += _leaf_area_along(each, camera.position, axis)
        elif isinstance(each, Forest) and abs(axis @ pose.DOWN) > 1 - 1e-9:
            level = float(camera.position[1])
            ahead = (level, math.inf) if axis @ pose.DOWN > 0 else (-math.inf, level)
            for shape in trial.scene:
                if shape.name == each.name and shape.label == "leaf":
                    assert isinstance(shape, Instances)
                    total += _area_between(shape, ahead) / each.ground_area
        elif not (each.is_target or each.planes()):
            return math.nan
    return total


def _area_between(leaves: Instances, levels: Range) -> float:
    """The area of upright, scaled copies between two values of y. A face counts by its middle."""
    mesh, scales, feet = leaves.mesh, leaves.transforms[:, 1, 1], leaves.transforms[:, 1, 3]
    middles = mesh.vertices[mesh.faces, 1].mean(axis=1)
    order = middles.argsort()
    areas_above = np.append(0, mesh.face_areas()[order].cumsum())
    top, bottom = (np.searchsorted(middles[order], (y - feet) / scales) for y in levels)
    return float((areas_above[bottom] - areas_above[top]) @ scales**2)


def _leaf_area_along(clutter: Clutter, start: Floats, direction: Floats) -> float:
    """The mean for each unit of area across a ray. A sphere counts half its surface."""
    try:
        (cloud,) = clutter.clouds()
    except NoTheory:
        return math.nan
    steps = np.where(np.abs(direction) < 1e-9, 0, direction)
    with np.errstate(divide="ignore", invalid="ignore"):
        first, last = part_in_box(start, steps, np.array(np.inf), cloud.box)
    if not np.isfinite(last - first):
        return 0.0 if last < first else math.nan
    depths = start[2] + steps[2] * (first + (last - first) * midpoints(1024))
    share = np.interp(depths, np.linspace(*clutter.depth, len(cloud.profile)), cloud.profile).mean()
    area = cloud.packed.area * (2 if clutter.shape == "sphere" else 1)
    return float(cloud.density * share * area * max(last - first, 0))


def leaf_area_table(
    bands: Bands, average: Average, scenes: int, expected: Callable[[], Integral]
) -> Estimate:
    """Gap fractions are averaged over the scenes before their logarithm is taken.

    Each scene's entry is the result plus its first-order pull on it, which gives the error bars.
    """
    gaps, known = average(lambda own: own["gaps"]), average(lambda own: own["known"])
    true = float(average(lambda own: own["leaf_area_index"]))

    def pulls(counts: Counts) -> Floats:
        """How far each scene moves the logarithm of each band's gap fraction."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(gaps > 0, counts["gaps"] / gaps - counts["known"] / known, 0)

    variances = average(lambda own: pulls(own) ** 2) / max(scenes - 1, 1)
    exists = np.isfinite(bands.cosines) & (known > 0)
    used = _unsaturated(exists, gaps, variances)
    is_hinge = exists & (bands.edges[:-1] >= HINGE[0]) & (bands.edges[1:] <= HINGE[1])
    (miller, miller_error), (hinge, hinge_error) = _miller(bands, used), _hinge(bands, is_hinge)
    slopes = -np.array([miller, hinge]) * np.nan_to_num(bands.cosines)

    def indices(fractions: Floats, bias: Floats | float = 0) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            effective = np.where(slopes != 0, slopes * (np.log(fractions) + bias), 0).sum(axis=1)
            values = np.array([true, *effective, effective[0] / true])
        return np.where(np.isfinite(values), values, np.nan)

    # The logarithm of a noisy mean is too low, by half its variance.
    values = indices(gaps / np.where(exists, known, 1), variances / 2)

    def ratio(counts: Counts) -> tuple[ArrayLike, ArrayLike]:
        effective, more = pulls(counts) @ slopes.T, counts["leaf_area_index"] - true
        clumping = (effective[:, 0] - values[3] * more) / (true or math.nan)
        entries = values + np.column_stack([more, effective, clumping])
        return np.nan_to_num(entries), np.isfinite(entries)

    def theory() -> Prediction:
        whole = np.where(exists, bands.solid_angles, 1)
        return expected().predict(lambda gaps: indices(gaps / whole), rare=0)

    reached = bands.edges[1:][used].max(initial=0) or np.nan
    return Estimate(
        "",
        "Leaf area index, true and effective, and the clumping index",
        {"quantity": list(QUANTITIES)},
        ratio,
        Plot(y_label="index", series="quantity", words={"quantity": QUANTITIES}),
        theory=theory,
        tested=False,
        note=NOTE,
        remarks={
            "zenith_hi_deg": [np.nan, reached, HINGE[1], reached],
            "rule_error": [np.nan, miller_error, hinge_error, miller_error],
        },
    )


def _unsaturated(exists: Bools, gaps: Floats, variances: Floats) -> Bools:
    """Return the bands out to the last one in which enough gaps were seen."""
    is_open = np.logical_and.accumulate(~exists | (gaps > 0)) & exists
    is_known = is_open & (variances <= ROUGHEST**2)
    return is_open & np.logical_or.accumulate(is_known[::-1])[::-1]


def _miller(bands: Bands, used: Bools) -> Rule:
    if not used.any():
        return Rule(np.full(len(used), np.nan), math.nan)
    widths = -np.diff(np.cos(np.radians(bands.edges)))
    return _spread(miller_rule(np.arccos(bands.cosines[used]), widths[used]), used)


def _hinge(bands: Bands, used: Bools) -> Rule:
    if not used.any():
        return Rule(np.full(len(used), np.nan), math.nan)
    shares = bands.solid_angles[used] / bands.solid_angles[used].sum()
    return _spread(Rule.of(2 * shares, np.arccos(bands.cosines[used])), used)


def _spread(rule: Rule, used: Bools) -> Rule:
    """Return a rule with a weight for every band. They are NaN if it is too rough."""
    weights = np.zeros(len(used))
    weights[used] = rule.weights if rule.error <= WORST_RULE else np.nan
    return Rule(weights, rule.error)
