"""The order of points along epipolar lines. `places` are their x/z in the left eye, or NaN."""

import numpy as np

from scenesim.geometry.arrays import Bools, Floats32, Ints
from scenesim.jit import kernel


@kernel
def fill_places(
    depth: Floats32, hidden: Bools, slopes: Floats32, iod: float, out: Floats32
) -> None:
    for row in range(len(depth)):
        line, is_hidden, places = depth[row], hidden[row], out[row]
        for at in range(len(slopes)):
            place = slopes[at] + np.float32(iod) / line[at]
            places[at] = np.float32(np.nan) if is_hidden[at] | (line[at] == np.inf) else place


@kernel
def mark_out_of_order(places: Floats32, marks: Bools) -> None:
    """Go along each row from both ends at once. NaN fails every comparison, and so is passed by."""
    for row in range(len(places)):
        line, marked = places[row], marks[row]
        rightmost, leftmost = np.float32(-np.inf), np.float32(np.inf)
        for step in range(len(line)):
            early, late = np.uint64(step), np.uint64(len(line) - 1 - step)
            first, last = line[early], line[late]
            marked[early] |= first < rightmost
            marked[late] |= last > leftmost
            rightmost = first if first > rightmost else rightmost
            leftmost = last if last < leftmost else leftmost


@kernel
def count_pairs(places: Floats32, inside: Bools, partners: Ints, stride: int) -> tuple[int, ...]:
    pairs = binocular = turned = 0
    for row in range(len(partners)):
        line, is_inside, seconds = places[row], inside[row], partners[row]
        for at in range(len(seconds)):
            first = np.uint64(at * stride)
            if seconds[at] >= 0 and is_inside[first]:
                gain = line[np.uint64(seconds[at])] - line[first]
                pairs += 1
                binocular += not np.isnan(gain)
                turned += gain < 0
    return pairs, binocular, turned
