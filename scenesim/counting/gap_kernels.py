"""Erode one-bit images as `gap_plans` has planned, and count what is left.

A plane is indexed [word, row]: each word holds 64 columns. It has a margin of one word on the
left and two on the right, and one tile of rows on top. Work goes by tiles of 64 x 16, and
passes over those that are empty, or lie among full ones. What is read from outside the image
may be anything, since no disk that lies inside it depends on that.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenesim.counting.histogram_kernels import LANES, Classes
from scenesim.geometry.arrays import Bytes, Ints
from scenesim.jit import inline, kernel
from scenesim.jit.simd import (
    bits,
    lane,
    load_wide,
    lowest_one,
    ones_in_lanes,
    prefetch,
    shift_in,
    spread,
    store,
    where,
)

Words = NDArray[np.uint64]
Tiles = NDArray[np.uint32]  # where in a plane's memory each starts
TILE, BAND = 16, 8  # rows that are skipped together, and that one vector holds
ROWS = np.arange(BAND)
EMPTY, MIXED, FULL = 0, 1, 3  # so that an AND of several is FULL only if all are
ROUND = 8  # shifts, at most, between two looks at which tiles need them
NEAR = 2 * TILE  # rows, or twice as many columns: shifts that stay among a tile's neighbours


@kernel
def pack_deeper(classes: Classes, ranks: Bytes, unknown: Any, planes: Words) -> bool:
    """Set a plane to the bits of class > rank for each rank, and the last to the known pixels.

    `unknown` is the class of NaN, and whether that counts as open. Return whether all are known.
    All classes are under 128.
    """
    (height, width), (unknown_class, is_open) = classes.shape, unknown
    words, missing = planes.shape[1] - 3, np.uint64(0)
    lines = np.zeros((BAND, words * 64), np.uint8)
    for top in range(0, planes.shape[2] - TILE, BAND):
        for row in range(BAND):
            source, line = classes[min(top + row, height - 1)], lines[row]
            for column in range(width):
                line[column] = source[column]
        for word in range(words):
            known = planes[-1, word + 1, top + TILE :]
            for row in range(BAND):
                at = (row * words + word) * 64
                pixels = load_wide(lines, at)
                is_unknown = pixels == unknown_class
                known[row] = ~bits(is_unknown)
                missing |= bits(is_unknown)
                if not is_open:
                    store(lines, at, where(is_unknown, 0, pixels))
            for level in range(len(ranks)):
                rank, deeper = ranks[level], planes[level, word + 1, top + TILE :]
                prefetch(deeper, BAND + BAND // 2)  # too many streams for the processor to foresee
                for row in range(BAND):
                    deeper[row] = bits(load_wide(lines, (row * words + word) * 64) > rank)
    return not missing


@inline
def bits_between(low: int, high: int) -> Any:
    """A word with the bits from `low` up to `high` set, as far as it has them."""
    ones, none = ~np.uint64(0), np.uint64(0)
    from_low = none if low > 63 else ones << np.uint64(max(low, 0))
    return from_low & ~(none if high > 63 else ones << np.uint64(max(high, 0)))


@inline
def _source_of(plane: Words, at: Any, dx: int, dy: int, is_near: bool) -> Any:
    """Where the tile at `at` reads the pixels at (+dx, +dy): always within the plane's memory."""
    wanted, last = at + (dx >> 6) * plane.shape[1] + dy, plane.size - plane.shape[1] - TILE
    return wanted if is_near else np.int64(min(np.uint64(wanted), np.uint64(last)))


@inline
def _shifted(plane: Words, at: int, dx: int) -> Any:
    if dx == 0:
        return load_wide(plane, at)
    return shift_in(load_wide(plane, at), load_wide(plane, at + plane.shape[1]), dx)


@inline
def _and_shifted(
    result: Words, source: Words, dx: int, dy: int, tiles: Tiles, is_near: bool
) -> None:
    """AND each pixel of some tiles with the source's at (+dx, +dy).

    The source may be the result if dy >= 0 and the tiles' columns run the way of dx: then nothing
    is read after it has been written.
    """
    for index in range(len(tiles)):
        at = np.int64(tiles[np.uint64(index)])
        read = _source_of(source, at, dx, dy, is_near)
        upper = load_wide(result, at) & _shifted(source, read, dx)
        lower = load_wide(result, at + BAND) & _shifted(source, read + BAND, dx)
        store(result, at, upper)
        store(result, at + BAND, lower)


@kernel
def _listed(plane: Words, states: Bytes, room: Tiles, bounds: Ints) -> Tiles:
    """List the tiles that are not EMPTY, column by column, and downward in each.

    `bounds[word]` gets the place in the list at which that column ends.
    """
    column, count = plane.shape[1] // TILE, 0
    for word in range(1, len(plane) - 2):
        for first in range(word * column + 1, (word + 1) * column, 64):
            waiting = bits(load_wide(states, first) != EMPTY)
            waiting &= bits_between(0, (word + 1) * column - first)
            while waiting:
                room[np.uint64(count)] = (first + lowest_one(waiting)) * TILE
                waiting &= waiting - np.uint64(1)
                count += 1
        bounds[word] = count
    return room[:count]


@kernel
def _from_the_right(tiles: Tiles, bounds: Ints, room: Tiles) -> Tiles:
    """List the same tiles with their columns in reverse. Both lists need `LANES` of spare room."""
    for word in range(len(bounds) - 1, 0, -1):
        first, stop = bounds[word - 1], bounds[word]
        for at in range(first, stop, LANES):
            store(room, len(tiles) - stop + at - first, load_wide(tiles, at))
    return room[: len(tiles)]


@inline
def _note_states(plane: Words, tiles: Tiles, states: Bytes) -> None:
    for index in range(len(tiles)):
        at = np.int64(tiles[np.uint64(index)])
        upper, lower = load_wide(plane, at), load_wide(plane, at + BAND)
        has_any, has_all = bits((upper | lower) != 0) != 0, bits((upper & lower) != -1) == 0
        states[np.uint64(at) // np.uint64(TILE)] = has_any + has_all * (FULL - MIXED)


@inline
def _mark_busy(plane: Words, states: Bytes, is_near: bool, busy: Bytes) -> None:
    """Copy the states, but as EMPTY for the full tiles that shifts will leave full."""
    column = plane.shape[1] // TILE
    for at in range(column, (len(plane) - 2) * column, 64):
        own = around = load_wide(states, at)
        for beside in range(-1, 2):
            for below in range(3):
                around = around & load_wide(states, at + beside * column + below)
        store(busy, at, where(around == FULL, EMPTY, own) if is_near else own)


@kernel
def _erode(
    plane: Words, states: Bytes, shifts: Ints, busy: Bytes, room: Tiles, bounds: Ints
) -> None:
    """Erode a plane by some shifts, a round of them at a time, and keep its tiles' states."""
    stop = 0
    while stop < len(shifts):
        start, reach = stop, 0
        while stop < min(start + ROUND, len(shifts)):
            further = reach + max((abs(shifts[stop, 0]) + 1) // 2, shifts[stop, 1])
            if further > NEAR and stop > start:
                break
            stop, reach = stop + 1, further
        _mark_busy(plane, states, reach <= NEAR, busy)
        rightward = _listed(plane, busy, room[0], bounds)
        if not len(rightward):
            return
        leftward = _from_the_right(rightward, bounds, room[1])
        for step in range(start, stop):
            dx, dy = shifts[step, 0], shifts[step, 1]
            _and_shifted(plane, plane, dx, dy, leftward if dx < 0 else rightward, reach <= NEAR)
        _note_states(plane, rightward, states)


@inline
def _grown(plane: Words, at: Any, growths: int) -> Any:
    """A band of rows, eroded by a square that reaches so many pixels to the right and down."""
    left, right = load_wide(plane, at), load_wide(plane, at + plane.shape[1])
    for down in range(1, growths + 1):
        left = left & load_wide(plane, at + down)
        right = right & load_wide(plane, at + plane.shape[1] + down)
    fits = left
    for across in range(1, growths + 1):
        fits = fits & shift_in(left, right, across)
    return fits


@inline
def _centred(among: Any, at: Any, y: Any, box: Any, columns: Any, dx: int, dy: int) -> Any:
    """The bits of a band of rows `y` that lie (+dx, +dy) from a centre."""
    kept = where((y >= box[0] + dy) & (box[1] + dy > y), spread(columns, y), 0)
    if among is not None:
        kept = kept & _shifted(among, _source_of(among, at, -dx, -dy, False), -dx)
    return kept


@inline
def _total(lanes: Any) -> Any:
    total = np.int64(0)
    for place in range(BAND):
        total += np.int64(lane(lanes, place))
    return total


@kernel
def _count(plane: Words, among: Any, tiles: Tiles, box: Any, dx: Any, dy: Any, growths: Any) -> Any:
    """Count the centres in a box whose bit at (+dx, +dy) is set, in some tiles of a plane.

    Return that and, if there are `growths`, the same after one and after two. Centres are the bits
    of the plane `among`, or all pixels if that is None.
    """
    left, right, stride = box[2] + dx, box[3] + dx, plane.shape[1]
    plain = once = twice = load_wide(plane, 0) & 0
    word, columns, moved_columns = -1, np.uint64(0), np.uint64(0)
    for index in range(len(tiles)):
        tile = np.int64(tiles[np.uint64(index)])
        while tile >= (word + 2) * stride:
            word += 1
            columns = bits_between(left - 64 * word, right - 64 * word)
            moved_columns = bits_between(left - 1 - 64 * word, right - 1 - 64 * word)
        for row in range(0, TILE, BAND):
            at = tile + row
            y = load_wide(ROWS, 0) + (at - (word + 1) * stride - TILE)
            kept = _centred(among, at, y, box, columns, dx, dy)
            plain = plain + ones_in_lanes(kept & _grown(plane, at, 0))
            if not growths:
                continue
            once = once + ones_in_lanes(kept & _grown(plane, at, 1))
            # A disk grows to the right and down, so the second growth moves its centre a pixel.
            kept = _centred(among, at, y, box, moved_columns, dx - 1, dy - 1)
            twice = twice + ones_in_lanes(kept & _grown(plane, at, 2))
    return _total(plain), _total(once), _total(twice)


@inline
def _copy(source: Words, tiles: Tiles, mask: int, result: Words) -> None:
    """Copy some tiles, with a mask of -1, or clear them, with 0."""
    for index in range(len(tiles)):
        at = np.int64(tiles[np.uint64(index)])
        store(result, at, load_wide(source, at) & mask)
        store(result, at + BAND, load_wide(source, at + BAND) & mask)


@kernel
def count_fits(
    planes: Words, centres: Any, area: Tiles, targets: Ints, shifts: Ints, counts: Ints
) -> None:
    """Count the centres tried, and those on which each `Target` fits, into `counts[level, size]`.

    Centres are the bits of the plane `centres`, or all pixels if that is None. The tiles of `area`
    hold every pixel that a target covers.
    """
    size = planes[0].size
    memory = np.zeros(2 * size + 8, np.uint64)
    skip = np.int64(-memory.ctypes.data & 63) // 8
    scratch = memory[skip : skip + 2 * size].reshape((2, *planes.shape[1:]))
    # `base` is eroded by the shifts that a level's targets share, and `spare` by one's own too.
    base, spare = scratch[0], scratch[1]
    marks = np.zeros((3, size // TILE + 128), np.uint8)  # with room for vectors to run over
    base_states, spare_states, busy = marks[0], marks[1], marks[2]
    room, bounds = np.empty((2, len(area) + LANES), np.uint32), np.zeros(len(base) - 2, np.int64)
    for index in range(len(targets)):
        level, place, shared, own, strays, stop, growths, dx, dy = targets[index, :9]
        top, bottom, left, right = targets[index, 9:]
        box, image, found = (top, bottom, left, right), planes[level], counts[level, place]
        if centres is None:
            found[0] = (bottom - top) * (right - left)
        else:
            zero = np.int64(0)
            found[0] = _count(centres, None, area, box, zero, zero, zero)[0]

        if index == 0 or level != targets[index - 1, 0]:
            _copy(image, area, -1, base)
            _note_states(base, area, base_states)
        _erode(base, base_states, shifts[shared:own], busy, room, bounds)

        # A copy is needed only if this target changes what the next one starts from.
        is_last = index + 1 == len(targets) or level != targets[index + 1, 0]
        is_copied = not is_last and own < stop
        result, states = (spare, spare_states) if is_copied else (base, base_states)
        if is_copied:
            _copy(base, _listed(base, base_states, room[0], bounds), -1, result)
            for at in range(0, size // TILE, 64):
                store(states, at, load_wide(base_states, at))
        _erode(result, states, shifts[own:strays], busy, room, bounds)

        live = _listed(result, states, room[0], bounds)
        for stray in range(strays, stop):
            _and_shifted(result, image, shifts[stray, 0], shifts[stray, 1], live, False)
        fits = _count(result, centres, live, box, dx, dy, growths)
        for grown in range(growths + 1):
            found[1 + grown] = fits[grown]
        if is_copied:
            _copy(result, live, 0, result)
