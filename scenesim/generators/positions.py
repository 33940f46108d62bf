"""Where clutter's centres lie: Poisson or clumped, each with the count that it will draw."""

import math
from functools import lru_cache
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from scenesim.errors import InputError
from scenesim.generators.base import MAX_PRIMITIVES
from scenesim.geometry.arrays import Floats
from scenesim.geometry.corridor import Corridor, Sight
from scenesim.geometry.route import Route
from scenesim.geometry.volume import Box, Volume
from scenesim.settings import Positive, Settings

SPREADS = 6  # a parent further off than this many SDs sends one child in 1e9
AMPLE = 10_000_000  # points, about a second's work: beyond this, most must not be drawn in vain
MAX_WASTE = 100
FEW = 10_000  # objects, which cost less to draw than a corridor does to find
Region = Volume | Corridor


class Clumps(Settings):
    """A Thomas process: each clump has a Poisson number of objects, spread about its middle.

    Clumps are refused if over 10 million points would be drawn, and 99% of them in vain.
    """

    size: Annotated[Positive, Field(le=1e6)]
    """The mean number of objects in a clump."""
    spread: Positive
    """Their SD from its middle along each axis, in metres."""


@lru_cache(maxsize=64)  # every scene of a study asks for the same
def choose_region(route: Route, box: Box, reach: float, sight: Sight, density: float) -> Region:
    """Return one pyramid, which serves any two of the eyes, unless a corridor saves much.

    Without a trajectory that is only where the pyramid cannot be drawn, so that seeds keep their
    scenes.
    """
    cameras, is_limited = route.distinct, math.isfinite(sight.limit)
    try:
        pyramid = Volume.covering(cameras, box, reach)
    except InputError:
        if not cameras:
            raise
        return Corridor.covering(route, box, reach, sight)
    count = expected_count(pyramid, density, None)
    is_wanted = route.is_recorded and count > FEW
    if not (is_wanted or is_limited or (count > MAX_PRIMITIVES and len(cameras) > 2)):
        return pyramid
    corridor = Corridor.covering(route, box, reach, sight)
    return corridor if 2 * expected_count(corridor, density, None) < count else pyramid


@lru_cache(maxsize=64)
def expected_count(volume: Region, density: float, clumps: Clumps | None) -> float:
    """Return the mean number of points that `draw_centers` holds on its way.

    Clumps that would cost far more than the objects that they give are refused.
    """
    wanted = float(density * _boxes(volume, None).volumes.sum())
    if clumps is None:
        return wanted
    children = float(density * _boxes(volume, clumps).volumes.sum())
    drawn = max(children, children / clumps.size)
    if drawn > max(AMPLE, MAX_WASTE * wanted):
        cause = f"clumps.spread is in metres, and {clumps.spread:g} reaches far beyond the view"
        if clumps.size * children < wanted:
            cause = f"clumps.size counts objects, and at {clumps.size:g} most clumps are empty"
        raise InputError(f"{cause}: {drawn:.3g} points would be drawn for {wanted:.3g} objects")
    return drawn


def draw_centers(
    volume: Region, density: float, clumps: Clumps | None, rng: np.random.Generator
) -> Floats:
    """Draw every centre whose object could reach into the volume, roughly from front to back."""
    from scenesim.generators.clutter_kernels import stretch_into_boxes

    lows, sizes, volumes = _boxes(volume, clumps)
    counts = rng.poisson(density / (clumps.size if clumps else 1) * volumes)
    points = rng.random((counts.sum(), 3))
    stretch_into_boxes(points, counts, lows, sizes)
    if clumps is None:
        return points
    points = np.repeat(points, rng.poisson(clumps.size, len(points)), axis=0)
    points += rng.normal(0, clumps.spread, points.shape)
    inside = volume.holds(points, volume.reach)
    for column, (low, high) in zip(points.T, volume.box, strict=True):
        inside &= (column >= low) & (column <= high)
    return np.compress(inside, points, axis=0)


def draw_counted(
    box: Box, count: int, profile: tuple[float, ...], rng: np.random.Generator
) -> Floats:
    """Draw so many independent centres in a whole box, in no order."""
    points, last = rng.random((count, 3)), len(profile) - 1
    # A profile is a sum of tents, one about each of its depths. The two at the ends are folded.
    weights = np.multiply(profile, [0.5, *[1] * (last - 1), 0.5])
    tents = rng.choice(last + 1, count, p=weights / weights.sum())
    steps = tents + points[:, 2] - rng.random(count)
    points[:, 2] = 1 - np.abs(1 - np.abs(steps) / last)
    low, high = np.transpose(box)
    return np.asarray(low + points * (high - low))


class _Boxes(NamedTuple):
    lows: Floats
    sizes: Floats
    volumes: Floats


@lru_cache(maxsize=64)
def _boxes(volume: Region, clumps: Clumps | None) -> _Boxes:
    lows, sizes = volume.boxes if clumps is None else volume.grown(SPREADS * clumps.spread).boxes
    return _Boxes(lows, sizes, sizes.prod(axis=1))
