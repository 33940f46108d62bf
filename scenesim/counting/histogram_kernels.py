"""Classify and count pixels. Images are mostly long runs of one class, so runs are counted.

Images come flat, and to be counted must have 64 pixels more than the step, or than 1. A box is (its
first pixel, its rows, its columns, the image's width).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenesim.geometry.arrays import Floats32, Ints
from scenesim.jit import inline, kernel
from scenesim.jit.simd import (
    absolute,
    as_integers,
    bits,
    floor,
    lane_count,
    load_wide,
    lowest_one,
    maximum,
    minimum,
    store,
    truncate,
    where,
)

Classes = NDArray[np.uint8 | np.uint16]
LANES = 16  # of float32 in a wide vector
ONE = np.uint64(1)


@kernel
def classify(values: Floats32, edges: Floats32, ruler: Floats32, classes: Classes) -> None:
    """Count the edges at or below each value. The last edge is inf, and NaN gets one more.

    `ruler` is (invert, scale, offset, doubt): scale * (the value, or its inverse) + offset puts
    edge k within `doubt` of k + 1. That settles nearly all pixels, and the rest are looked up.
    """
    invert, scale, offset, doubt = ruler[0] != 0, ruler[1], ruler[2], ruler[3]
    count, in_vectors = len(edges), len(values) & -LANES
    found, low, high = 0, np.float32(0), np.float32(0)  # the latest class that was looked up
    for at in range(0, in_vectors, LANES):
        value = load_wide(values, at)
        place = (1 / maximum(value, 1e-30) if invert else value) * scale + offset
        place = minimum(maximum(place, 0.5), count - 0.5)
        whole = floor(place)
        doubts = bits((absolute(place - whole - 0.5) >= 0.5 - doubt) & (value == value))
        whole = where(value == value, where(value == np.inf, count, whole), count + 1)
        if doubts:
            is_as_before = (value >= low) & (high > value)
            whole, doubts = where(is_as_before, found, whole), doubts & ~bits(is_as_before)
        store(classes, at, as_integers(truncate(whole), classes.dtype.type))
        while doubts:
            pixel = np.uint64(at + lowest_one(doubts))
            doubts &= doubts - ONE
            if not low <= values[pixel] < high:
                found = _edges_up_to(edges, values[pixel])
                low = edges[found - 1] if found else np.float32(-np.inf)
                high = edges[min(found, count - 1)]
            classes[pixel] = found
    for at in range(in_vectors, len(values)):
        classes[at] = count + 1 if np.isnan(values[at]) else _edges_up_to(edges, values[at])


@inline
def _edges_up_to(edges: Floats32, value: Any) -> int:
    low, high = 0, len(edges)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if edges[middle] <= value else (low, middle)
    return low


@inline
def _differing(image: Any, at: int, step: int) -> Any:
    """A bit for each of the 64 pixels from `at` that differs from the one `step` further on."""
    found, start = np.uint64(0), min(at, len(image) - step - 64)  # so as to read within the image
    for part in range(0, 64, lane_count(load_wide(image, start))):
        differs = load_wide(image, start + part) != load_wide(image, start + part + step)
        found |= bits(differs) << np.uint64(part)
    return found >> np.uint64(at - start & 63)


@inline
def _run_ends(changes: Any, pixels: int) -> Any:
    """The last pixels of the runs in a word. A run also ends with the word, or with the row."""
    last = ONE << np.uint64(min(pixels, 64) - 1)
    return changes & (last - ONE) | last


@kernel
def count_flagged(classes: Classes, flags: Any, box: Any, counts: Ints) -> None:
    """Add to `counts[class, *flags]` for each pixel in the box. Flags are byte images, or None."""
    first, rows, columns, width = box
    for start in range(first, first + rows * width, width):
        for at in range(start, start + columns, 64):
            changes = _differing(classes, at, 1)
            if flags is not None:
                for image in flags:
                    changes |= _differing(image, at, 1)
            ends, before = _run_ends(changes, start + columns - at), -1
            while ends:
                last = lowest_one(ends)
                ends &= ends - ONE
                pixel = np.uint64(at + last)
                key = np.int64(classes[pixel])
                if flags is not None:
                    for image in flags:
                        key = 2 * key + (image[pixel] != 0)
                counts[np.uint64(key)] += last - before
                before = last


@kernel
def count_pairs(
    firsts: Classes, classes: Classes, ids: Any, step: int, box: Any, counts: Ints
) -> None:
    """Add to `counts[class in firsts, class a step on, ids differ]` for each pixel in the box."""
    first, rows, columns, width = box
    for start in range(first, first + rows * width, width):
        for at in range(start, start + columns, 64):
            apart = np.uint64(0) if ids is None else _differing(ids, at, step)
            changes = _differing(firsts, at, 1) | _differing(classes, at + step, 1)
            ends, before = _run_ends(changes | (apart ^ apart >> ONE), start + columns - at), -1
            while ends:
                last = lowest_one(ends)
                ends &= ends - ONE
                own, other = firsts[np.uint64(at + last)], classes[np.uint64(at + last + step)]
                counts[own, other, apart >> np.uint64(last) & ONE] += last - before
                before = last
