"""Draw records into a band: some rows of 1/z and ids, few enough to stay in cache.

A small record is drawn over just its own rows, 8 columns at a time. A large one is drawn in 8 x 8
blocks, and skips those that it misses or that lie wholly in front of it. Sampled clutter comes
front to back, so most of what is hidden is never drawn.

A tile is as many blocks, side by side, as the processor's vectors are wide: one or two. Each block
is chosen and computed as if it were alone, so the picture is the same at either width.
"""

from typing import Any

import numpy as np

from scenesim.geometry.arrays import Ints32
from scenesim.jit import inline
from scenesim.jit.simd import (
    lane,
    least_of_eights,
    load,
    load_like,
    load_native,
    lowest_one,
    mask_of,
    maximum,
    minimum,
    multiply_add,
    narrow,
    pointer_into,
    prefetch,
    product,
    spread,
    sqrt,
    store,
    where,
    widen,
)
from scenesim.rendering.native.block_kernels import (
    BLOCK,
    LANES,
    ROWS,
    STRIPS,
    WORD_COLUMNS,
    Band,
    block_at,
    find_blocks,
    forms_at,
)
from scenesim.rendering.native.setup_kernels import (
    BOTTOM,
    BOX_COLUMNS,
    FORM_COLUMNS,
    KIND,
    LEFT,
    OWNER,
    REST,
    RIGHT,
    TOP,
    W,
)
from scenesim.rendering.native.shape_kernels import DISK, PLANE, SPHERE, SQUARE, TRIANGLE, covers

DEPTH, DEPTH_AND_IDS, SHADOWS = range(3)  # the jobs
SMALL = 48  # runs of 8 pixels that a small record's box holds, at most
NOTHING, HIDDEN = -1, -2
CONTACT = 1e-5  # a surface this close to a point, relative to its distance, does not hide it
OWN_CONTACT = 1e-3  # a flat object never hides its own points, even at a grazing angle
AHEAD = 24  # records to fetch before their turn
CACHE_LINE = 16  # pixels

TILE_BLOCKS = LANES // BLOCK
TILE_STARTS = -1 if TILE_BLOCKS == 1 else 0x0F0F0F0F0F0F0F0F  # the bits of tiles' first blocks
COLUMNS = np.arange(LANES, dtype=np.float32)
WITHIN_BLOCK = COLUMNS % BLOCK
BLOCK_START = COLUMNS - WITHIN_BLOCK


@inline
def _hit(kind: int, a: Any, b: Any, c: Any, w: Any, bulge: Any) -> tuple[Any, Any]:
    """Which rays hit, and 1/z where they do."""
    if kind != SPHERE:
        return covers(kind, a, b, c, w), w
    height2 = multiply_add(w, w, multiply_add(a, a, b * b) * -np.copysign(np.float32(1), bulge))
    return height2 >= 0, w + sqrt(height2) * abs(bulge)


@inline
def _draw_columns(mode: Any, forms: Any, x: Any, w: Any, place: Any, band: Band) -> Any:
    """Draw some columns from the forms' row on, given their x and W. Return each one's least 1/z.

    Nothing is drawn where W is NaN.
    """
    (kind, job, owner), (fa, fb, fc, fw), (at, rows) = mode, forms, place
    a, b, c = x * fa[0] + fa[3], x * fb[0] + fb[3], x * fc[0] + fc[3]
    farthest = spread(np.float32(np.inf), x)
    for _ in range(rows):
        seen, ids = load_like(band.inverse, at, x), load_like(band.owners, at, x)
        if job == SHADOWS:
            hit, near = _hit(
                kind, a + seen * fa[2], b + seen * fb[2], c + seen * fc[2], w + seen * fw[2], fc[0]
            )
            clearance = seen * (1 + CONTACT)
            if kind != TRIANGLE and kind != SPHERE:
                clearance = where(ids == owner, seen * (1 + OWN_CONTACT), clearance)
            store(band.owners, at, where(hit & (near > clearance), HIDDEN, ids))
        else:
            hit, near = _hit(kind, a, b, c, w, fc[0])
            if kind != PLANE:  # whose misses have 1/z below 0 already
                near = where(hit, near, 0)
            if job == DEPTH_AND_IDS:
                store(band.owners, at, where(near > seen, owner, ids))
            seen = maximum(near, seen)
            store(band.inverse, at, seen)
            farthest = minimum(farthest, seen)
        a, b, c, w = a + fa[1], b + fb[1], c + fc[1], w + fw[1]
        at += band.inverse.shape[1]
    return farthest


@inline
def _draw_tile(mode: Any, record: Any, place: Any, blocks: Any, band: Band) -> None:
    """Draw the tile at (the band's first row, row in the band, column).

    `blocks` has the words of `find_blocks`, shifted so that they start at this tile.
    """
    (kind, job, owner), (forms, box), (top, row, column) = mode, record, place
    (wanted, covered), x, y = blocks, column - box[LEFT], top + row - box[TOP]
    lanes, is_covered = 0, True
    for block in range(TILE_BLOCKS):
        lanes |= (wanted >> block * STRIPS & 1) * (0xFF << block * BLOCK)
        is_covered &= covered >> block * STRIPS & 1 == 1
    columns, within = load_native(COLUMNS, 0) + x, load_native(WITHIN_BLOCK, 0)
    is_wanted = mask_of(lanes, columns)

    # W at each block's corner comes from float64.
    by_x, by_y = np.float64(forms[W]) + forms[REST], np.float64(forms[W + 1]) + forms[REST + 1]
    start = np.float64(forms[W + 3]) + forms[REST + 2] + by_y * y
    corners = start + product(by_x, widen(load_native(BLOCK_START, 0) + x))
    here, stride = forms_at(forms, np.float32(y)), band.inverse.shape[1]
    at = row * stride + column
    if kind == PLANE and job != SHADOWS:  # and so does each row's, for the horizon's sake
        for step in range(BLOCK):
            w = product(forms[W], within) + narrow(corners + by_y * step)
            _draw_columns(mode, here, columns, where(is_wanted, w, np.nan), (at, 1), band)
            at += stride
        return

    w = where(is_wanted, multiply_add(within, forms[W], narrow(corners)), np.nan)
    if is_covered:
        drawn = _draw_columns((PLANE, job, owner), here, columns, w, (at, BLOCK), band)
    else:
        drawn = _draw_columns(mode, here, columns, w, (at, BLOCK), band)
    if job != SHADOWS:
        lows = least_of_eights(where(is_wanted, drawn, 0))
        for offset in range(0, LANES, BLOCK):
            number = block_at(row, column + offset)
            band.lows[number] = max(band.lows[number], lane(lows, offset))


@inline
def _draw_large(mode: Any, record: Any, top: int, band: Band, upcoming: Any) -> None:
    (kind, job, _), box = mode, record[1]
    for start in range(box[LEFT] & -LANES, box[RIGHT] + 1, WORD_COLUMNS):
        wanted, covered = find_blocks(kind, job == SHADOWS, record, (top, start), band)
        tiles = (wanted | wanted >> (TILE_BLOCKS - 1) * STRIPS) & TILE_STARTS
        while tiles:
            bit = lowest_one(tiles)
            tiles &= tiles - 1
            row, column = (bit & STRIPS - 1) * BLOCK, start + (bit >> 2) * BLOCK
            # Each tile fetches its share of the images, so that memory works while we draw.
            for pixel in range(0, LANES * BLOCK, CACHE_LINE):
                prefetch(upcoming[0], column * ROWS + row * LANES + pixel)
                if job != DEPTH:
                    prefetch(upcoming[1], column * ROWS + row * LANES + pixel)
            _draw_tile(mode, record, (top, row, column), (wanted >> bit, covered >> bit), band)


@inline
def _draw_record(kind: int, job: int, record: Any, top: int, band: Band, upcoming: Any) -> None:
    forms, box = record
    mode, left, span = (kind, job, box[OWNER]), box[LEFT], box[RIGHT] - box[LEFT]
    if kind == PLANE or ((span >> 3) + 1) * (box[BOTTOM] - box[TOP] + 1) > SMALL:
        _draw_large(mode, record, top, band, upcoming)
        return
    first, last = max(box[TOP], top), min(box[BOTTOM], top + ROWS - 1)
    here, x = forms_at(forms, np.float32(first - box[TOP])), load(COLUMNS, 0)
    at = (first - top) * band.inverse.shape[1] + left
    for column in range(0, span + 1, BLOCK):
        place = at + column, last - first + 1
        _draw_columns(mode, here, x, x * here[3][0] + here[3][3], place, band)
        x = x + BLOCK


@inline
def draw_band(job: int, records: Any, entries: Ints32, top: int, band: Band, upcoming: Any) -> None:
    """Draw some records into the band that starts at row `top`; or mark what they shadow.

    `upcoming` points to the depths and the ids that the caller will read or write next.
    """
    for index in range(len(entries)):
        coming = entries[np.uint64(min(index + AHEAD, len(entries) - 1))]
        prefetch(records[0], coming * FORM_COLUMNS)
        prefetch(records[0], coming * FORM_COLUMNS + W + 3)
        prefetch(records[1], coming * BOX_COLUMNS)
        number = entries[np.uint64(index)]
        record = (
            pointer_into(records[0], number * FORM_COLUMNS),
            pointer_into(records[1], number * BOX_COLUMNS),
        )
        # Each kind gets loops of its own, with the others' tests folded away.
        kind = record[1][KIND]
        if kind == SQUARE:
            _draw_record(SQUARE, job, record, top, band, upcoming)
        elif kind == TRIANGLE:
            _draw_record(TRIANGLE, job, record, top, band, upcoming)
        elif kind == DISK:
            _draw_record(DISK, job, record, top, band, upcoming)
        elif kind == SPHERE:
            _draw_record(SPHERE, job, record, top, band, upcoming)
        else:
            _draw_record(PLANE, job, record, top, band, upcoming)
