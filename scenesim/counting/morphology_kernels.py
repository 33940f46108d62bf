"""Find gaps, and their sizes, from the runs of open pixels along rows.

Rows come as bits in words, with at least one closed pixel after the last. A cell is a block of
2 x 2 pixels. Gaps are 8-connected, so a cell meets at most one.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenesim.geometry.arrays import Bools, Floats, Ints, Ints32
from scenesim.jit import inline, kernel
from scenesim.jit.simd import count_ones, lowest_one

Words = NDArray[np.uint64]
ONE, LAST = np.uint64(1), np.uint64(63)
ROW, START, STOP, GAP = range(4)  # the columns of runs; a run ends before its STOP
# The columns of gaps: the first and last row and column, the pixels, and how often the outline
# passes between pixels that share a side, and that share a corner.
TOP, BOTTOM, LEFT, RIGHT, PIXELS, STRAIGHT, DIAGONAL = range(7)


@inline
def _with_next(row: Words, at: int) -> tuple[Any, Any]:
    """A word's pixels, and those to their right."""
    following = row[at + 1] if at + 1 < len(row) else np.uint64(0)
    return row[at], row[at] >> ONE | following << LAST


@kernel
def tally_cells(rows: Words, usable: Words) -> tuple[float, float, int, float]:
    """Return the usable cells' open pixels, straight and diagonal crossings, and Euler number.

    That is Gray's (1971), from the cells with one open pixel, with three, and with a diagonal.
    """
    corners = sides = diagonals = turns = 0
    for row in range(len(usable)):
        upper, lower = rows[row], rows[row + 1]
        for at in range(usable.shape[1]):
            (a, b), (c, d), cells = _with_next(upper, at), _with_next(lower, at), usable[row, at]
            a, b, c, d = a & cells, b & cells, c & cells, d & cells
            corners += count_ones(a) + count_ones(b) + count_ones(c) + count_ones(d)
            sides += count_ones(a ^ b) + count_ones(c ^ d) + count_ones(a ^ c) + count_ones(b ^ d)
            diagonals += count_ones(a ^ d) + count_ones(b ^ c)
            odd = a ^ b ^ c ^ d
            three, diagonal = odd & (a & b | c & d), (a ^ b) & (a ^ c) & (b ^ d)
            turns += count_ones(odd) - 2 * count_ones(three) - 2 * count_ones(diagonal)
    return corners / 4, sides / 2, diagonals, turns / 4


@inline
def _changes(row: Words, at: int) -> Any:
    """The pixels of a word that differ from those to their left."""
    before = row[at - 1] if at else np.uint64(0)
    return row[at] ^ (row[at] << ONE | before >> LAST)


@kernel
def find_runs(rows: Words) -> Ints32:
    """Return the runs in reading order, each with its own number as its GAP."""
    ends = 0
    for row in range(len(rows)):
        for at in range(rows.shape[1]):
            ends += count_ones(_changes(rows[row], at))
    runs, ends = np.empty((ends // 2, 4), np.int32), 0
    for row in range(len(rows)):
        for at in range(rows.shape[1]):
            changes = _changes(rows[row], at)
            while changes:
                run = ends >> 1
                runs[run, ROW], runs[run, GAP] = row, run
                runs[run, START + (ends & 1)] = 64 * at + lowest_one(changes)
                changes &= changes - ONE
                ends += 1
    return runs


@inline
def _first_of_gap(runs: Ints32, run: Any) -> Any:
    while runs[run, GAP] != run:
        runs[run, GAP] = runs[runs[run, GAP], GAP]
        run = runs[run, GAP]
    return run


@kernel
def join_runs(runs: Ints32) -> Ints:
    """Number the gaps in reading order, give each run its GAP, and return the gaps."""
    contacts = np.zeros((len(runs), 2), np.int32)  # with the row above: by sides, and by corners
    above, count = 0, len(runs)
    for run in range(len(runs)):
        row, start, stop = runs[run, ROW], runs[run, START], runs[run, STOP]
        while runs[above, ROW] < row - 1 or (runs[above, ROW] < row and runs[above, STOP] < start):
            above += 1
        other = above
        while runs[other, ROW] < row and runs[other, START] <= stop:
            low, high = runs[other, START], runs[other, STOP]
            contacts[run, 0] += min(stop, high) - max(start, low)
            for shift in (-1, 1):
                contacts[run, 1] += max(min(stop, high + shift) - max(start, low + shift), 0)
            mine, theirs = _first_of_gap(runs, run), _first_of_gap(runs, other)
            runs[max(mine, theirs), GAP] = min(mine, theirs)
            count -= mine != theirs
            other += 1
    gaps, count = np.zeros((count, 7), np.int64), 0
    for run in range(len(runs)):
        row, start, stop = runs[run, ROW], runs[run, START], runs[run, STOP]
        if runs[run, GAP] == run:
            gap, count = count, count + 1
            gaps[gap, TOP], gaps[gap, LEFT] = row, start
        else:  # it names an earlier run of its gap, which has the gap's number by now
            gap = runs[runs[run, GAP], GAP]
        runs[run, GAP], gaps[gap, BOTTOM] = gap, row
        gaps[gap, LEFT] = min(gaps[gap, LEFT], start)
        gaps[gap, RIGHT] = max(gaps[gap, RIGHT], stop - 1)
        gaps[gap, PIXELS] += stop - start
        gaps[gap, STRAIGHT] += 2 + 2 * (stop - start - contacts[run, 0])
        gaps[gap, DIAGONAL] += 4 * (stop - start) - 2 * contacts[run, 1]
    return gaps


@inline
def _clearance(upright: Any, at: int) -> float:
    """The distance to the nearest closed pixel, given that along each column of the row."""
    least, step = np.int64(upright[at]) ** 2, 1
    while step * step < least:
        nearer = np.int64(min(upright[np.uint64(at - step)], upright[np.uint64(at + step)]))
        least, step = min(least, step * step + nearer * nearer), step + 1
    return math.sqrt(least)


@kernel
def inscribed_radii(is_open: Bools, runs: Ints32, wanted: Bools, clear: Any) -> Floats:
    """The greatest distance from a pixel of each wanted gap to one outside all gaps.

    Wanted gaps must not touch the border. `clear` is room for an image of uint16.
    """
    height, width = is_open.shape
    clear[0], clear[-1] = 0, 0  # it gets the pixels up or down to the gap's edge
    for row in range(1, height - 1):
        line, above, here = is_open[row], clear[row - 1], clear[row]
        for at in range(width):
            here[at] = above[at] + 1 if line[at] else 0
    for row in range(height - 2, 0, -1):
        below, here = clear[row + 1], clear[row]
        for at in range(width):
            here[at] = min(here[at], np.uint16(below[at] + 1))
    radii = np.zeros(len(wanted))
    for stride in (8, 1):  # a first look at a few runs lets the second pass over most pixels
        for run in range(0, len(runs), stride):
            gap, upright = runs[run, GAP], clear[runs[run, ROW]]
            if not wanted[gap]:
                continue
            radius = radii[gap]
            at = runs[run, START] + int(radius)
            while at < runs[run, STOP] - int(radius):
                distance = _clearance(upright, at) if upright[at] > radius else upright[at]
                radius = max(radius, distance)
                at += 1 + int(radius - distance)  # distance grows by at most 1 a pixel
            radii[gap] = radius
    return radii


@kernel
def count_placements(usable: Bools) -> Ints:
    """For every height and width, the number of rectangles that hold usable cells only."""
    height, width = usable.shape
    table = np.zeros((height + 2, width + 2), np.int64)
    tall, stack = np.zeros(width + 1, np.int64), np.empty(width + 1, np.int64)
    for row in range(height):
        tall[:width] = (tall[:width] + 1) * usable[row]
        size = 0
        for at in range(width + 1):
            # Each column that is popped ends a widest run, for a range of heights.
            while size and tall[stack[size - 1]] >= tall[at]:
                size -= 1
                before = stack[size - 1] if size else -1
                table[tall[stack[size]], at - before - 1] += 1
                table[max(tall[before], tall[at]), at - before - 1] -= 1
            stack[size] = at
            size += 1
    for row in range(height, 0, -1):
        table[row] += table[row + 1]
    for row in range(1, height + 1):
        for _ in range(2):  # a run of n holds n - w + 1 rectangles of width w
            for at in range(width, 0, -1):
                table[row, at] += table[row, at + 1]
    return table
