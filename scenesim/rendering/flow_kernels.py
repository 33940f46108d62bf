"""Flow from depth, for points that all move as one rigid body.

A body is (owners, change, step). `owners` is its range of ids, or all pixels if it starts
at -1. `change` takes (x/z, y/z, 1, 1/z) to the point's change of place, times focal length over z;
working with the change keeps float32 accurate. `step` is 1/focal length for a finite displacement,
and 0 for a velocity. Everything comes with y stretched so that the pixels are square.
"""

from typing import Any

import numpy as np

from scenesim.geometry.arrays import Bools, Floats32, Ints32
from scenesim.jit import inline, kernel
from scenesim.jit.simd import as_integers, load_wide, minimum, store

LANES = 16  # of float32 in a wide vector


@inline
def _row_terms(change: Floats32, y: Any) -> Any:
    return (
        (change[0, 0], change[0, 1] * y + change[0, 2], change[0, 3]),
        (change[1, 0], change[1, 1] * y + change[1, 2], change[1, 3]),
        (change[2, 0], change[2, 1] * y + change[2, 2], change[2, 3]),
    )


@inline
def _flow(terms: Any, step: Any, x: Any, y: Any, w: Any) -> tuple[Any, Any, Any]:
    """Return u and v, each times the third result: the point's new depth over its old one."""
    a, b, c = terms
    forward = c[0] * x + c[1] + c[2] * w
    u, v = a[0] * x + a[1] + a[2] * w, b[0] * x + b[1] + b[2] * w
    return u - x * forward, v - y * forward, np.float32(1) + step * forward


@kernel
def fill_flow(depth: Floats32, ids: Ints32, slopes: Any, body: Any, flow: Floats32) -> None:
    (xs, ys), (owners, change, step) = slopes, body
    first, stop = np.int32(owners[0]), np.int32(owners[1])
    line = np.empty(2 * len(xs), np.float32)
    for row in range(len(ys)):
        y, depths, seen, written = ys[row], depth[row], ids[row], flow[row].reshape(-1)
        terms, results = _row_terms(change, y), written if first < 0 else line
        for column in range(len(xs)):
            w = np.float32(1) / depths[column]
            u, v, ahead = _flow(terms, step, xs[column], y, w)
            scale = np.float32(1) / ahead if (w > 0) & (ahead > 0) else np.float32(np.nan)
            results[2 * column], results[2 * column + 1] = u * scale, v * scale
        if first >= 0:
            pairs, new_pairs = written.view(np.uint64), line.view(np.uint64)
            for column in range(len(xs)):
                mine = (seen[column] >= first) & (seen[column] < stop)
                pairs[column] = new_pairs[column] if mine else pairs[column]


@kernel
def mark_leaving(
    depth: Floats32, ids: Ints32, slopes: Any, body: Any, size: Any, gone: Bools
) -> None:
    """Mark the body's points that end up outside an image of this size, or behind its camera."""
    (xs, ys), ((first, stop), change, step), (width, height) = slopes, body, size
    padded = np.zeros((3, len(xs) + LANES), np.float32)
    slope, middles, rest = padded[0], padded[1], padded[2]
    line, in_vectors = np.empty(len(xs) + LANES, np.uint8), len(xs) & -LANES
    for column in range(len(xs)):
        slope[column], middles[column] = xs[column], column + 0.5
    for row in range(len(ys)):
        y, depths, seen, marks = ys[row], depth[row], ids[row], gone[row]
        terms = _row_terms(change, y)
        for column in range(in_vectors, len(xs)):
            rest[column - in_vectors] = depths[column]
        for at in range(0, len(xs), LANES):
            w = 1 / (load_wide(depths, at) if at < in_vectors else load_wide(rest, 0))
            u, v, ahead = _flow(terms, step, load_wide(slope, at), y, w)
            u, v = u + load_wide(middles, at) * ahead, v + (row + 0.5) * ahead
            is_inside = (minimum(u, v) >= 0) & (width * ahead > u) & (height * ahead > v)
            store(line, at, 1 - as_integers(is_inside | (w == 0), np.uint8))
        if first < 0:
            for column in range(len(xs)):
                marks[column] = line[column]
        else:
            for column in range(len(xs)):
                is_mine = (seen[column] >= np.int32(first)) & (seen[column] < np.int32(stop))
                marks[column] = line[column] != 0 if is_mine else marks[column]
