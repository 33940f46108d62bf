"""Which 8 x 8 blocks of a band a record may cover, and which it covers wholly.

A band is four blocks high. Its blocks are numbered down each column of blocks, and then across,
and a set of blocks is a word with a bit for each, over 128 columns of pixels.
"""

from typing import Any, NamedTuple

import numpy as np

from scenesim.geometry.arrays import Floats32, Ints32
from scenesim.jit import inline
from scenesim.jit.simd import NATIVE_BITS, flags, load_native, maximum, minimum, product
from scenesim.rendering.native.setup_kernels import BOTTOM, LEFT, NEAREST, RIGHT, TOP, A, B, C, W
from scenesim.rendering.native.shape_kernels import PLANE, SPHERE, SQUARE, TRIANGLE

BLOCK, STRIPS = 8, 4  # pixels on a side of a block, and rows of blocks in a band
ROWS = STRIPS * BLOCK
LANES = NATIVE_BITS // 32
WORD_COLUMNS = 64 // STRIPS * BLOCK
BLOCK_X, BLOCK_Y = BLOCK * np.array(np.divmod(np.arange(LANES), STRIPS), np.float32)


class Band(NamedTuple):
    inverse: Floats32  # 1/z
    owners: Ints32
    lows: Floats32  # each block's least 1/z, or less
    highs: Floats32  # and its most, for shadows


@inline
def block_at(row: int, column: int) -> Any:
    """The number of the block that holds a pixel of the band."""
    return np.uint64((column >> 3) * STRIPS + (row >> 3))


@inline
def _form(forms: Floats32, at: int, y: Any) -> Any:
    return forms[at], forms[at + 1], forms[at + 2], forms[at + 3] + product(forms[at + 1], y)


@inline
def forms_at(forms: Floats32, y: Any) -> Any:
    """Each form's factors of x, y and w, and its value in the record's first column at row y."""
    return _form(forms, A, y), _form(forms, B, y), _form(forms, C, y), _form(forms, W, y)


@inline
def _add(w: Any, form: Any, factor: Any) -> Any:
    return (
        w[0] + factor * form[0],
        w[1] + factor * form[1],
        w[2] + factor * form[2],
        w[3] + factor * form[3],
    )


@inline
def _edges(kind: int, forms: Any, shrink: Any) -> Any:
    """Four forms that are positive within a triangle, or within the square about another shape."""
    a, b, c, w = forms
    if kind == TRIANGLE:
        return a, b, c, c
    return _add(w, a, shrink), _add(w, a, -shrink), _add(w, b, shrink), _add(w, b, -shrink)


@inline
def _most(form: Any, x: Any, depths: Any) -> Any:
    """The most that a form reaches in the blocks that start at `x`, over their ranges of 1/z."""
    (by_x, by_y, by_w, start), (farthest, nearest, shadow) = form, depths
    low, high = np.float32(-0.01), np.float32(BLOCK - 0.99)  # a little wide, against rounding
    most = x * by_x + (start + max(low * by_x, high * by_x) + max(low * by_y, high * by_y))
    return most + maximum(farthest * by_w, nearest * by_w) if shadow else most


@inline
def _least(form: Any, x: Any) -> Any:
    """The least that a form reaches within a pixel of the blocks that start at `x`."""
    (by_x, by_y, _, start), side = form, np.float32(BLOCK)
    return x * by_x + (start + (min(-by_x, side * by_x) + min(-by_y, side * by_y)))


@inline
def _worth_drawing(kind: int, forms: Any, x: Any, depths: Any) -> Any:
    """Which blocks a record may cover, or shadow, in front of what is there."""
    (_, _, bulge, w), (farthest, _, shadow), one = forms, depths, np.float32(1)
    a, b, c, d = _edges(kind, forms, one)
    inside = minimum(_most(a, x, depths), _most(b, x, depths))
    inside = minimum(minimum(inside, _most(c, x, depths)), _most(d, x, depths))
    if kind == PLANE or (kind == SPHERE and bulge[0] < 0):  # these have no outline
        inside = x * x
    if kind == SPHERE:
        return inside >= 0
    if shadow:
        return (inside >= 0) & (_most((w[0], w[1], w[2] - one, w[3]), x, depths) > 0)
    return (inside >= 0) & (_most(w, x, depths) > farthest)


@inline
def _well_inside(kind: int, forms: Any, x: Any) -> Any:
    """Which blocks lie so far within a square or a triangle that no rounding can miss a pixel."""
    a, b, c, d = _edges(kind, forms, np.float32(1.001))
    return minimum(minimum(_least(a, x), _least(b, x)), minimum(_least(c, x), _least(d, x))) > 0


@inline
def find_blocks(kind: int, shadow: bool, record: Any, corner: Any, band: Band) -> tuple[int, int]:
    """The blocks to draw, and those that need no test of the outline.

    `corner` is the band's first row, and the column at which the two words start.
    """
    (forms, box), (top, start) = record, corner
    y = load_native(BLOCK_Y, 0) + (top - box[TOP])
    here, in_rows = forms_at(forms, y), (y > -BLOCK) & (box[BOTTOM] - box[TOP] >= y)
    wanted, covered = 0, 0
    for offset in range(0, min(WORD_COLUMNS, box[RIGHT] + 1 - start), LANES // STRIPS * BLOCK):
        x = load_native(BLOCK_X, 0) + (start + offset - box[LEFT])
        in_box = in_rows & (x > -BLOCK) & (box[RIGHT] - box[LEFT] >= x)
        first, bit = block_at(0, start + offset), offset * STRIPS >> 3
        farthest = load_native(band.lows, first)
        depths = farthest, minimum(load_native(band.highs, first), forms[NEAREST]), shadow
        may_show = _worth_drawing(kind, here, x, depths) & (forms[NEAREST] > farthest)
        wanted |= flags(may_show & in_box) << bit
        if not shadow and kind in (SQUARE, TRIANGLE):
            covered |= flags(_well_inside(kind, here, x)) << bit
    return wanted, covered
