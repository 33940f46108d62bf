"""Count the places where small patterns of pixels are wholly open, in planes of bits."""

import numpy as np

from scenesim.counting.gap_kernels import BAND, TILE, Words, bits_between
from scenesim.geometry.arrays import Ints
from scenesim.jit import inline, kernel
from scenesim.jit.simd import count_ones, prefetch

BLOCK = 64  # rows that are sampled together, in a word of columns
# The columns of `count_patterns`. A cup is a pixel's five neighbours that lie toward one side, or
# toward one corner. It is filled if the pixel itself is open too.
TRIED, POINT, PAIR, DIAGONAL, SQUARE, SIDE_CUP, SIDE_FILLED, CORNER_CUP, CORNER_FILLED = range(9)


@inline
def _row(plane: Words, word: int, row: int) -> tuple[np.uint64, np.uint64, np.uint64]:
    """Each pixel's left neighbour, itself, and its right neighbour."""
    at, one, rest = np.uint64(row + TILE), np.uint64(1), np.uint64(63)
    before, middle, after = plane[word, at], plane[word + 1, at], plane[word + 2, at]
    return middle << one | before >> rest, middle, middle >> one | after << rest


@inline
def _known_around(known: Words, word: int, row: int) -> np.uint64:
    a, b, c = _row(known, word, row - 1)
    d, e, f = _row(known, word, row)
    g, h, i = _row(known, word, row + 1)
    return a & b & c & d & e & f & g & h & i


@kernel
def count_patterns(planes: Words, height: int, width: int, stride: int) -> Ints:
    """Count each pattern, in its four turns, in every plane but the last, which marks known pixels.

    Patterns are tried around pixels whose 3 x 3 neighbours are known, in one of every `stride`
    blocks. The result is (planes - 1, 9).
    """
    counts = np.zeros((len(planes) - 1, 9), np.int64)
    usable = np.empty(BLOCK, np.uint64)
    for word in range(planes.shape[1] - 3):
        columns = bits_between(1 - 64 * word, width - 1 - 64 * word)
        for top in range(1 + word % stride * BLOCK, height - 1, stride * BLOCK):
            rows, tried = min(BLOCK, height - 1 - top), 0
            for row in range(rows):
                usable[row] = _known_around(planes[-1], word, top + row) & columns
                tried += 4 * count_ones(usable[row])
            for level in range(len(counts)):
                counts[level, TRIED] += tried
                _fetch_block(planes[level + 1], word, top)
                _count_block(planes[level], word, top, usable[:rows], counts[level])
    return counts


@inline
def _fetch_block(plane: Words, word: int, top: int) -> None:
    """Ask for a block ahead of its use: the processor cannot foresee the jump between planes."""
    for column in range(word, word + 3):
        for row in range(0, BLOCK + BAND, BAND):
            prefetch(plane, column * plane.shape[1] + TILE + top + row)


@inline
def _count_block(plane: Words, word: int, top: int, usable: Words, counts: Ints) -> None:
    point = pair = diagonal = square = side_cup = side_filled = corner_cup = corner_filled = 0
    for row in range(len(usable)):
        nw, n, ne = _row(plane, word, top + row - 1)
        w, centre, e = _row(plane, word, top + row)
        sw, s, se = _row(plane, word, top + row + 1)
        here = usable[row]
        centre &= here
        point += 4 * count_ones(centre)
        for ahead, beside, right, left, far_side, far_corner in (
            (n, ne, e, w, nw, se),
            (e, se, s, n, ne, sw),
            (s, sw, w, e, se, nw),
            (w, nw, n, s, sw, ne),
        ):
            quarter = ahead & beside & right & here
            toward_side, toward_corner = quarter & far_side & left, quarter & far_side & far_corner
            pair += count_ones(centre & ahead)
            diagonal += count_ones(centre & beside)
            square += count_ones(centre & quarter)
            side_cup += count_ones(toward_side)
            side_filled += count_ones(centre & toward_side)
            corner_cup += count_ones(toward_corner)
            corner_filled += count_ones(centre & toward_corner)
    counts[POINT] += point
    counts[PAIR] += pair
    counts[DIAGONAL] += diagonal
    counts[SQUARE] += square
    counts[SIDE_CUP] += side_cup
    counts[SIDE_FILLED] += side_filled
    counts[CORNER_CUP] += corner_cup
    counts[CORNER_FILLED] += corner_filled
