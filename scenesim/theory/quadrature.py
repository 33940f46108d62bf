"""Nodes and weights."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scenesim.theory.medium import Floats

_VALUES_AT_ONCE = 2**13


@cache
def gauss(count: int) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes on [0, 1], and weights that sum to 1."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def integrate(function: Callable[[Floats], Floats], count: int) -> Floats:
    """Integrate over [0, 1] with so many Gauss-Legendre nodes.

    The function must broadcast. It is given as many nodes at once as stay in the cache, along a
    new first axis.
    """
    nodes, weights = gauss(count)
    total: Floats = weights[0] * function(nodes[0])
    nodes, weights = (each.reshape(-1, *[1] * total.ndim) for each in (nodes, weights))
    step = max(_VALUES_AT_ONCE // max(total.size, 1), 1)
    for start in range(1, count, step):
        part = slice(start, start + step)
        total = total + (weights[part] * function(nodes[part])).sum(axis=0)
    return total


def midpoints(count: int) -> Floats:
    """The centres of equal cells of [0, 1]."""
    return (np.arange(count) + 0.5) / count


def graded(cells: int) -> Floats:
    """Edges of cells of [0, 1] that shrink toward both ends."""
    return np.sin(np.linspace(0, np.pi / 2, cells + 1)) ** 2


def locate(values: ArrayLike, grid: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Each value's cell of an ascending grid, and how far through it the value lies."""
    position = np.interp(np.asarray(values, float), grid, np.arange(len(grid)))
    cell = np.minimum(position.astype(np.intp), len(grid) - 2)
    return cell, position - cell


def spread(values: ArrayLike, weights: ArrayLike, grid: Floats) -> Floats:
    """Move weighted values (..., n) onto a grid (g,), keeping their mean; returns (..., g).

    `spread(values, weights, grid) @ table` is the weighted sum of the table, interpolated linearly
    at the values. Values beyond the grid go to its ends.
    """
    cell, part, weight = np.broadcast_arrays(*locate(values, grid), np.asarray(weights, float))
    rows = cell.shape[:-1]
    size = math.prod(rows) * len(grid)
    index = (cell + np.arange(0, size, len(grid)).reshape(*rows, 1)).ravel()
    below = np.bincount(index, (weight * (1 - part)).ravel(), size)
    above = np.bincount(index + 1, (weight * part).ravel(), size)
    return np.asarray(below + above, float).reshape(*rows, len(grid))
