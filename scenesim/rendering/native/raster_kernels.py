"""Go through an image band by band: fill the band, draw its records, and write it out."""

from typing import Any

import numpy as np

from scenesim.geometry.arrays import Bools, Floats32, Ints, Ints32
from scenesim.jit import inline, kernel
from scenesim.jit.simd import (
    lane,
    least_of_eights,
    load_native,
    maximum,
    minimum,
    pointer_into,
    prefetch,
    spread,
    store,
)
from scenesim.rendering.native.band_kernels import (
    COLUMNS,
    DEPTH,
    DEPTH_AND_IDS,
    HIDDEN,
    NOTHING,
    SHADOWS,
    draw_band,
)
from scenesim.rendering.native.block_kernels import BLOCK, LANES, ROWS, Band, block_at
from scenesim.rendering.native.outline_kernels import FAR
from scenesim.rendering.native.setup_kernels import BOTTOM, LEFT, OWNER, RIGHT, TOP

BandMemory = tuple[Floats32, Ints32, Floats32, Floats32]  # for as many columns as the image has
AHEAD = 1024  # pixels to fetch before they are written


@kernel
def _sort_into_bands(boxes: Ints32, count: int, height: int) -> tuple[Ints, Ints32]:
    """List the records that touch each band, in order: band k has entries[ends[k]:ends[k + 1]]."""
    ends = np.zeros(height // ROWS + 4, np.int64)
    for record in range(count):
        ends[np.uint64(boxes[record, TOP] // ROWS + 2)] += 1
        ends[np.uint64(boxes[record, BOTTOM] // ROWS + 3)] -= 1
    for _ in range(2):
        for band in range(1, len(ends)):
            ends[band] += ends[band - 1]
    entries = np.empty(ends[-1], np.int32)
    for record in range(count):
        band, last = boxes[record, TOP] // ROWS, boxes[record, BOTTOM] // ROWS
        while band <= last:
            entries[np.uint64(ends[np.uint64(band + 1)])] = record
            ends[np.uint64(band + 1)] += 1
            band += 1
    return ends, entries


@kernel
def _new_band(memory: BandMemory) -> Band:
    """An empty band."""
    band = Band(*memory)
    for row in range(ROWS):
        for column in range(band.inverse.shape[1]):
            band.inverse[row, column], band.owners[row, column] = 0, NOTHING
    for block in range(len(band.lows)):
        band.lows[block] = band.highs[block] = 0
    return band


@inline
def _row_of(images: Any, row: int) -> Any:
    """Pointers to a row of the depths and of the ids."""
    depth, ids = images
    return pointer_into(depth, row * depth.shape[1]), pointer_into(ids, row * depth.shape[1])


@inline
def _read_band(job: int, images: Any, top: int, escaped: Any, band: Band) -> None:
    """For shadows, depths are inverted, and `escaped` stands for an infinite one."""
    (depth, ids), (height, width) = images, images[0].shape
    for row in range(min(ROWS, height - top)):
        values, labels = depth[top + row], ids[top + row]
        new_values, new_labels = band.inverse[row], band.owners[row]
        for column in range(width):
            value = values[column]
            inverted = np.float32(1) / value if value < np.inf else escaped
            new_values[column] = inverted if job == SHADOWS else value
            if job != DEPTH:
                new_labels[column] = labels[column]
    like = load_native(COLUMNS, 0)
    for row in range(0, ROWS, BLOCK):
        for column in range(0, width, LANES):
            low, high = spread(np.float32(FAR), like), spread(np.float32(-1), like)
            for step in range(BLOCK):
                seen = load_native(band.inverse, (row + step) * band.inverse.shape[1] + column)
                low, high = minimum(seen, low), maximum(seen, high)  # which pass over NaN
            low, high = least_of_eights(low), 0 - least_of_eights(0 - high)
            for offset in range(0, LANES, BLOCK):
                block = block_at(row, column + offset)
                band.lows[block], band.highs[block] = lane(low, offset), lane(high, offset)


@inline
def _empty_band(job: int, images: Any, top: int, invert: bool, band: Band) -> None:
    """Write the band out, and leave it empty."""
    (height, width), like = images[0].shape, load_native(COLUMNS, 0)
    far, nothing = spread(np.float32(0), like), spread(np.int32(NOTHING), like)
    rest = width & -LANES
    for row in range(min(ROWS, height - top)):
        depth, ids = _row_of(images, top + row)
        inverse, owners = _row_of((band.inverse, band.owners), row)
        for column in range(0, rest, LANES):
            prefetch(depth, column + AHEAD)
            values = load_native(inverse, column)
            store(depth, column, 1 / values if invert else values)
            store(inverse, column, far)
            if job == DEPTH_AND_IDS:
                prefetch(ids, column + AHEAD)
                store(ids, column, load_native(owners, column))
                store(owners, column, nothing)
        for column in range(rest, rest + (width & LANES - 1)):
            depth[column] = np.float32(1) / inverse[column] if invert else inverse[column]
            if job == DEPTH_AND_IDS:
                ids[column] = owners[column]
        store(inverse, rest, far)
        store(owners, rest, nothing)
    for block in range(len(band.lows)):
        band.lows[block] = 0


@kernel
def draw(
    records: Any,
    count: int,
    depth: Floats32,
    ids: Ints32 | None,
    first: bool,
    last: bool,
    memory: BandMemory,
) -> None:
    """Draw one batch of records. Between the first batch and the last, `depth` holds 1/z."""
    if ids is None:  # decided while compiling; the stand-in for ids is never touched
        job, images = DEPTH, (depth, depth.view(np.int32))
    else:
        job, images = DEPTH_AND_IDS, (depth, ids)
    height = len(depth)
    ends, entries = _sort_into_bands(records[1], count, height)
    band = _new_band(memory)
    for number, top in enumerate(range(0, height, ROWS)):
        own = entries[ends[number] : ends[number + 1]]
        if first or last or len(own):
            if not first:
                _read_band(job, images, top, np.float32(0), band)
            draw_band(job, records, own, top, band, _row_of(images, top))
            _empty_band(job, images, top, last, band)


@kernel
def cast_shadows(
    records: Any,
    count: int,
    depth: Floats32,
    ids: Ints32,
    at_infinity: bool,
    hidden: Bools,
    memory: BandMemory,
) -> None:
    """Mark the pixels whose points one batch of records hides from the other eye.

    An infinite depth is a point too if `at_infinity`, and otherwise is nothing to hide. If `depth`
    and `ids` have only one band's rows, those stand for every band, and the ids must be NOTHING.
    """
    height, width = hidden.shape
    ends, entries = _sort_into_bands(records[1], count, height)
    band, escaped, last_read = _new_band(memory), np.float32(0 if at_infinity else np.nan), -1
    for number, top in enumerate(range(0, height, ROWS)):
        own, source = entries[ends[number] : ends[number + 1]], top % len(depth)
        if len(own):
            if source != last_read:
                _read_band(SHADOWS, (depth, ids), source, escaped, band)
                last_read = source
            upcoming = _row_of((depth, ids), (top + ROWS) % len(depth))
            draw_band(SHADOWS, records, own, top, band, upcoming)
            for row in range(min(ROWS, height - top)):
                marks, owners = hidden[top + row], band.owners[row]
                for column in range(width):
                    marks[column] |= owners[column] == HIDDEN
                    owners[column] = NOTHING


@kernel
def count_alone(records: Any, width: int, height: int, counts: Ints, memory: BandMemory) -> None:
    """Add the pixels that each owner would cover alone. Its records must follow one another."""
    boxes = records[1]
    ends, entries = _sort_into_bands(boxes, len(boxes), height)
    band = _new_band(memory)
    itself = _row_of((band.inverse, band.owners), 0)
    for number, top in enumerate(range(0, height, ROWS)):
        stop, end = ends[number], ends[number + 1]
        while stop < end:
            start, owner = stop, boxes[entries[stop], OWNER]
            left, right, first, last = width, 0, height, 0
            while stop < end and boxes[entries[stop], OWNER] == owner:
                box = boxes[entries[stop]]
                left, right = min(left, box[LEFT]), max(right, box[RIGHT])
                first, last = min(first, box[TOP]), max(last, box[BOTTOM])
                stop += 1
            draw_band(DEPTH_AND_IDS, records, entries[start:stop], top, band, itself)
            # Drawing spills over to the edges of blocks.
            for row in range(max(first - top, 0) & -BLOCK, min((last - top) | 7, ROWS - 1) + 1):
                for column in range(left & -BLOCK, right + BLOCK):
                    is_in_image = (column < width) & (top + row < height)
                    counts[owner] += is_in_image & (band.owners[row, column] != NOTHING)
                    band.inverse[row, column], band.owners[row, column] = 0, NOTHING
                    band.lows[block_at(row, column)] = 0
