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
    as_integers,
    bits,
    count_ones,
    lane_count,
    load_wide,
    lowest_one,
    maximum,
    minimum,
    prefetch,
    store,
    truncate,
    where,
)

Classes = NDArray[np.uint8 | np.uint16]
Places = NDArray[np.uint64]
LANES = 16  # of float32 in a wide vector
ONE, TOP_BIT = np.uint64(1), np.uint64(1 << 63)
AHEAD = 1024  # pixels that are fetched before they are needed
FRACTION_BITS = 16
UNIT = np.float32(1 << FRACTION_BITS)
AT_ONCE = 6  # ends of runs that are listed together


@kernel
def classify(values: Floats32, edges: Floats32, ruler: Floats32, classes: Classes) -> None:
    """Count the edges at or below each value. The last edge is inf, and NaN gets one more.

    `ruler` is (invert, scale, offset, doubt): scale * (the value, or its inverse) + offset puts
    edge k within `doubt` of k + 1. That settles nearly all pixels, and the rest are looked up.
    """
    if ruler[0] != 0:  # a loop for each case is quicker than a test in the loop
        _classify(values, edges, ruler, classes, True)
    else:
        _classify(values, edges, ruler, classes, False)


@inline
def _classify(
    values: Floats32, edges: Floats32, ruler: Floats32, classes: Classes, invert: bool
) -> None:
    # Places are in fixed point, and are moved up by the doubt, so that only low fractions have any.
    scale, offset, margin = ruler[1] * UNIT, (ruler[2] + ruler[3]) * UNIT, 2 * ruler[3] * UNIT
    count, in_vectors = len(edges), len(values) & -LANES
    found, low, high = 0, np.float32(0), np.float32(0)  # the latest class that was looked up
    for at in range(0, in_vectors, LANES):
        value = load_wide(values, at)
        place = (1 / maximum(value, 1e-30) if invert else value) * scale + offset
        fixed = truncate(maximum(minimum(place, (count - 0.5) * UNIT), 0.5 * UNIT))
        whole = (fixed >> FRACTION_BITS) + as_integers(value == np.inf, np.int32)
        whole = where(value == value, whole, count + 1)
        store(classes, at, as_integers(whole, classes.dtype.type))
        is_in_doubt = np.int32(margin) >= fixed & int(UNIT) - 1
        if not bits(is_in_doubt):
            continue
        is_as_before = (value >= low) & (high > value)
        doubts = bits(is_in_doubt & (value == value)) & ~bits(is_as_before)
        store(classes, at, as_integers(where(is_as_before, found, whole), classes.dtype.type))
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
def _differing(images: Any, at: int, step: int) -> Any:
    """A bit for each of the 64 pixels from `at` that, in any image, differs `step` further on."""
    found, start = np.uint64(0), min(at, len(images[0]) - step - 64)  # so as to read within them
    for image in images:
        for part in range(0, 64, lane_count(load_wide(image, start))):
            prefetch(image, start + part + AHEAD)
            differs = load_wide(image, start + part) != load_wide(image, start + part + step)
            found |= bits(differs) << np.uint64(part)
    return found >> np.uint64(at - start & 63)


@inline
def _list_ends(word: Any, at: int, stop: int, ends: Places, count: int) -> int:
    """Add a word's pixels to a row's `count` ends of runs, and return the new count.

    The row's last pixel, before `stop`, ends a run too. Several places are written at a time,
    needed or not, which costs less than a mistaken branch.
    """
    if stop - at <= 64:
        last = ONE << np.uint64(stop - at - 1)
        word = word & (last - ONE) | last
    total = count + count_ones(word)
    while True:
        for place in range(AT_ONCE):
            ends[np.uint64(count + place)] = at + lowest_one(word)
            word &= word - ONE
        count += AT_ONCE
        if count >= total:
            return int(total)


@kernel
def count_flagged(images: Any, flags: Any, mask: Any, box: Any, counts: Ints) -> None:
    """Add to `counts[image, class]` for each pixel in the box, and in the mask if there is one.

    `images` is a tuple of classes. `flags` is a tuple of byte images, or None. Each flag appends
    a binary digit to the class.
    """
    first, rows, columns, width = box
    ends = np.empty(width + AT_ONCE, np.uint64)
    for start in range(first, first + rows * width, width):
        runs, before = 0, np.uint64(start - 1)
        for at in range(start, start + columns, 64):
            changes = _differing(images, at, 1)
            if flags is not None:
                changes |= _differing(flags, at, 1)
            if mask is not None:
                changes |= _differing((mask,), at, 1)
            runs = _list_ends(changes, at, start + columns, ends, runs)
        for run in range(runs):
            last = ends[run]
            length, before = np.int64(last - before), last
            if mask is not None and not mask[last]:
                continue
            for index in range(len(images)):
                key = np.int64(images[index][last])
                if flags is not None:
                    for flag in flags:
                        key = 2 * key + (flag[last] != 0)
                counts[index, np.uint64(key)] += length


@kernel
def count_pairs(images: Any, ids: Any, step: int, mask: Any, box: Any, counts: Ints) -> None:
    """Likewise add to `counts[image, class, class a step on, ids differ]`.

    With a step of 1, only the pair at the end of a run of one class and id reaches out of it. That
    pair is counted with the run, which halves their number.
    """
    first, rows, columns, width = box
    ends = np.empty(width + AT_ONCE, np.uint64)
    for start in range(first, first + rows * width, width):
        runs, before = 0, np.uint64(start - 1)
        for at in range(start, start + columns, 64):
            changes = np.uint64(0) if ids is None else _differing((ids,), at, step)
            if step != 1:
                # Whether the ids' differing goes on in the next word is not known, so a run ends.
                changes = (changes ^ changes >> ONE) | TOP_BIT | _differing(images, at + step, 1)
            changes |= _differing(images, at, 1)
            if mask is not None:
                changes |= _differing((mask,), at, 1)
            runs = _list_ends(changes, at, start + columns, ends, runs)
        for run in range(runs):
            last, other = ends[run], ends[run] + np.uint64(step)
            length, before = np.int64(last - before), last
            if mask is not None and not mask[last]:
                continue
            is_apart = np.uint64(0 if ids is None else ids[last] != ids[other])
            for index in range(len(images)):
                own, partner = images[index][last], images[index][other]
                if step == 1:
                    counts[index, own, own, 0] += length - 1
                counts[index, own, partner, is_apart] += 1 if step == 1 else length
