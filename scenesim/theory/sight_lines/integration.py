"""Repeat an integral with independent sample points, to find its value and measure its error."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError, NoTheory
from scenesim.theory.medium import Floats, Prediction
from scenesim.theory.sight_lines.draw import Draw
from scenesim.theory.sight_lines.world import World

REPEATS = 16
STANDARD_ERRORS = 4.5  # Student's t with 15 degrees of freedom passes this once in 2,400 times
THINNING = 4  # the run that shows the bias has this many times fewer samples
UNSEEN = 8  # nodes' worth of an outcome that all repeats miss once in 3,000 times
COSTLIEST = 1000  # times the time of a lone leaf
THICK = 4  # objects on a line, beyond which a node needs more samples


@dataclass(frozen=True, eq=False)
class Integral:
    """What a tally gave in each repeat."""

    repeats: Floats
    thinned: Floats  # their mean with fewer samples for each node
    nodes: int  # in all repeats together

    def predict(
        self, function: Callable[[Floats], Floats] = np.asarray, rare: ArrayLike = 1
    ) -> Prediction:
        """Return a smooth function of the mean tally, such as a part or a ratio, and its error.

        The error has three terms. The noise is from the jackknife. The exponential of a noisy
        number is too high, by a bias that falls at least as 1 / samples. And a cell that some
        repeat left at 0 or 1 may hold something too rare to be met: `rare` is the most that one
        node gives to a cell.
        """
        total = self.repeats.sum(axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            value = function(total / REPEATS)
            without = [function((total - each) / (REPEATS - 1)) for each in self.repeats]
            noise = np.std(without, axis=0) * math.sqrt(REPEATS - 1)
            bias = np.abs(function(self.thinned) - value) / (THINNING - 1)
            alone = np.array([function(each) for each in self.repeats])
        is_sparse = ((alone == 0) | (alone == 1)).any(axis=0)
        unseen = is_sparse * np.multiply(rare, UNSEEN / self.nodes)
        return Prediction(value, STANDARD_ERRORS * noise + bias + unseen + 1e-12)

    def ratio(self, above: int, below: int, reached: int | None = None) -> Prediction:
        """Return one row of the tally over another. It is NaN in cells that a repeat left empty.

        Row `reached`, or else `below`, has at most the share of nodes that add to each cell.
        """
        value, accuracy = self.predict(lambda mean: mean[above] / mean[below], rare=0)
        parts = self.repeats[:, above], self.repeats[:, below]
        # Where repeats show only one outcome, the other may be too rare to be met.
        is_sparse = ((parts[0] <= 0) | (parts[0] >= parts[1])).any(axis=0)
        is_reached = (parts[1] > 0).all(axis=0)
        nodes = self.nodes * self.repeats[:, below if reached is None else reached].mean(axis=0)
        accuracy = accuracy + is_sparse * UNSEEN / np.maximum(nodes, UNSEEN)
        return Prediction(*(np.where(is_reached, part, np.nan) for part in (value, accuracy)))


def integrate(
    world: World,
    tally: Callable[[Draw], ArrayLike],
    nodes: int = 256,
    samples: int = 256,
    fewest: int = 16,
    slowest: float = math.inf,
) -> Integral:
    """Average a `tally`, which is itself a mean over the nodes of a draw.

    Each node gets `samples` units of each cloud. Both numbers are powers of two. Thick clutter gets
    more samples. Clutter that is slow to test gets fewer if it is thin, and fewer nodes, down to
    `fewest`: enough fewer to take at most `slowest` times as long as lone leaves. The result is
    always the same.
    """
    if not world.clouds:
        raise NoTheory("the scene has no clutter")
    if (cost := sum(cloud.cost for cloud in world.clouds)) > COSTLIEST:
        raise NoTheory("the clumps hold too many objects, or too fine a mesh, for the theory")
    # Both the time and the error grow slowly with the cost, and past `slowest` the error alone.
    slower = _power_of_two(max(cost**0.75 / 2, cost / slowest, 1))
    thickness = max(cloud.thickness for cloud in world.clouds)
    least = 1 / min(slower, 4) if nodes > fewest else 1  # samples are given up only for nodes
    more = _power_of_two(np.clip(thickness / THICK, least, 16))
    nodes, samples = max(int(nodes / (more * slower)), min(nodes, fewest)), int(samples * more)

    def run(count: int) -> Floats:
        return np.array([tally(Draw(world, number, nodes, count)) for number in range(REPEATS)])

    return Integral(run(samples), run(samples // THINNING).mean(axis=0), REPEATS * nodes)


def clear(world: World, starts: ArrayLike, ends: ArrayLike, samples: int = 4096) -> Prediction:
    """Return the chance that all k segments of a bundle are clear.

    Their `starts` and `ends` are points in metres, which broadcast to (..., k, 3).
    """
    first, last = np.broadcast_arrays(_as_points(starts, "starts"), _as_points(ends, "ends"))
    shape, bundles = first.shape[:-2], (-1, *first.shape[-2:])

    def tally(draw: Draw) -> Floats:
        return draw.clear(first.reshape(bundles), last.reshape(bundles)).reshape(shape)

    return integrate(world, tally, 1, samples).predict(rare=0)


def _as_points(points: ArrayLike, name: str) -> Floats:
    array = np.array(points, float, ndmin=2)
    if array.shape[-1] != 3 or not np.isfinite(array).all():
        raise InputError(f"{name} must be finite points (x, y, z), got {points!r}")
    return array


def _power_of_two(least: float) -> float:
    return 2.0 ** math.ceil(math.log2(least))
