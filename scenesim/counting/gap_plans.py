"""Plan the erosion of one-bit images by digital disks, in passes that grow as radius^(2/3).

A disk's pixels are the sum of the edges of their hull, but for a few strays. To erode by an edge is
to AND the image with itself, shifted. The order is free, so the edges that a disk has in common
with all the larger ones at its depth are done only once.
"""

import math
import operator
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from scenesim.geometry.arrays import Ints

Radii = tuple[tuple[float, ...], ...]  # in pixels, by depth and size
Limits = tuple[int, int, int, int]  # a box's top, bottom, left and right
Shift = tuple[int, int]  # columns and rows
Edges = Counter[Shift]  # how many times each edge of a hull repeats its shortest step
GROWTHS = 2  # times that a disk can be grown, each time by one row and one column


class Disk(NamedTuple):
    """The pixels with dx^2 + dy^2 <= radius2, and how often they are grown and counted again."""

    radius2: int
    growths: int


DiskRule = Callable[[float], Disk | None]  # for a radius in pixels; None if it is not counted


class Target(NamedTuple):
    """A disk to count, as `count_fits` takes it. Four of its fields index the list of shifts."""

    level: int
    size: int
    shared: int  # the shifts that later targets of its level need too start here,
    own: int  # then come the rest,
    strays: int  # and then the places of its stray pixels, from its first pixel
    stop: int
    growths: int
    dx: int  # its first pixel, from its centre
    dy: int
    top: int  # the box of its centres
    bottom: int
    left: int
    right: int


class Schedule(NamedTuple):
    targets: Ints  # a row for each `Target`, by level and then by radius
    shifts: Ints  # (shifts, 2)
    area: Limits  # holds every pixel that a target covers


def _half_widths(radius2: int) -> list[int]:
    reach = math.isqrt(radius2)
    return [math.isqrt(radius2 - dy * dy) for dy in range(-reach, reach + 1)]


def first_pixel(radius2: int) -> Shift:
    """Return the left end of a disk's top row, from its centre."""
    reach = math.isqrt(radius2)
    return -math.isqrt(radius2 - reach * reach), -reach


@lru_cache(maxsize=4096)
def hull_edges(radius2: int) -> Edges:
    """Return the top edge of a disk's hull, and then those of its right side, downward."""
    corners: list[Shift] = []
    for y, x in enumerate(_half_widths(radius2)):
        while len(corners) > 1:
            (x0, y0), (x1, y1) = corners[-2:]
            if (x1 - x0) * (y - y0) > (x - x0) * (y1 - y0):
                break
            corners.pop()
        corners.append((x, y))
    edges = Counter({(1, 0): 2 * corners[0][0]})
    for dx, dy in np.diff(corners, axis=0).tolist():
        repeats = math.gcd(dx, dy)
        edges[dx // repeats, dy // repeats] = repeats
    return edges


def shifts_between(done: Edges, wanted: Edges) -> list[Shift]:
    """Return the shifts that make the sum of some edges that of more, the longest first.

    A shift can double an edge. The longest go first because they empty most of the image.
    """
    shifts = []
    for (dx, dy), repeats in wanted.items():
        length = done[dx, dy]
        while length < repeats:
            more = min(length + 1, repeats - length)
            shifts.append((more * dx, more * dy))
            length += more
    return sorted(shifts, key=lambda shift: -math.hypot(*shift))


@lru_cache(maxsize=4096)
def stray_pixels(radius2: int) -> list[Shift]:
    """Return the pixels of a disk that the sum of its edges misses, from its first pixel."""
    # Each set of pixels is one long integer, a row after the other, so that a shift is one step.
    (dx, dy), row_bytes = first_pixel(radius2), math.isqrt(radius2) // 4 + 1
    width, start = 8 * row_bytes, dx - dy
    summed = 1 << start
    for across, down in reversed(shifts_between(Counter(), hull_edges(radius2))):
        summed |= summed << down * width + across
    rows = ((2 << 2 * half) - 1 << -dy - half for half in _half_widths(radius2))
    disk = int.from_bytes(b"".join(row.to_bytes(row_bytes, "little") for row in rows), "little")
    missed, strays = disk ^ summed, []
    while missed:
        place = missed.bit_length() - 1
        missed ^= 1 << place
        strays.append((place % width - start, place // width))
    return strays


@lru_cache(maxsize=256)
def schedule(rule: DiskRule, radii: Radii, shape: tuple[int, int], limits: Limits) -> Schedule:
    """Plan the disks that can be centred within some limits, and lie wholly in the image."""
    (height, width), (top, bottom, left, right) = shape, limits
    targets: list[Target] = []
    shifts: list[Shift] = []
    widest = 0
    for level, row in enumerate(radii):
        disks = []
        for size in np.argsort(row).tolist():
            rim = math.ceil(min(row[size], width))
            box = max(top, rim), min(bottom, height - rim), max(left, rim), min(right, width - rim)
            if box[0] < box[1] and box[2] < box[3] and (disk := rule(row[size])):
                disks.append((size, disk, box))
                widest = max(widest, rim)
        done: Edges = Counter()
        hulls = [hull_edges(disk.radius2) for _, disk, _ in disks]
        for (size, disk, box), hull, shared in zip(disks, hulls, _in_common(hulls), strict=True):
            starts = [len(shifts)]
            own = shifts_between(shared, hull)
            for part in (shifts_between(done, shared), own, stray_pixels(disk.radius2)):
                shifts += part
                starts.append(len(shifts))
            fields = level, size, *starts, disk.growths, *first_pixel(disk.radius2), *box
            targets.append(Target(*fields))
            done = shared
    rows = max(top - widest, 0), min(bottom + widest, height)
    columns = max(left - widest, 0), min(right + widest, width)
    return Schedule(
        np.array(targets, np.int64).reshape(-1, len(Target._fields)),
        np.array(shifts, np.int64).reshape(-1, 2),
        (*rows, *columns),
    )


def _in_common(hulls: list[Edges]) -> list[Edges]:
    """For each hull, the edges that it has in common with all that come after it."""
    return list(accumulate(reversed(hulls), operator.and_))[::-1]
