"""The number, sizes and shapes of gaps, as sums that pool over images without bias from borders."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from scenesim.counting import morphology_kernels
from scenesim.counting.gaps import Unknown, check_unknown
from scenesim.counting.images import WHOLE, Part, as_depth, as_mask, box_around, box_limits
from scenesim.counting.morphology_kernels import Words
from scenesim.errors import InputError
from scenesim.geometry import Camera
from scenesim.geometry.arrays import Bools, Floats, Ints, as_floats
from scenesim.jit import buffers


@dataclass(frozen=True, eq=False)
class WholeGaps:
    """The gaps at one depth that were seen whole. Each field has shape (gaps,)."""

    area: Floats  # square metres
    perimeter: Floats  # metres, holes included
    radius: Floats  # metres, of the largest inscribed disk
    weight: Floats  # how many such gaps it stands for, since larger ones are more often cut


@dataclass(frozen=True, eq=False)
class GapMorphology:
    """Sums over one image, each of shape (depths,), with lengths in metres at that depth.

    Add each over images and divide by the added `exposure` to get its mean per square metre.
    `area`, `perimeter` and `euler` cover all gaps, cut or not. `count` and what starts with
    `whole_` leave out gaps too large ever to be seen whole, such as one that percolates.
    """

    exposure: Floats  # the square metres that were examined
    area: Floats
    perimeter: Floats
    euler: Floats  # gaps minus the islands of clutter within them
    gaps: tuple[WholeGaps, ...]  # for each depth

    @property
    def count(self) -> Floats:
        return np.array([gaps.weight.sum() for gaps in self.gaps])

    @property
    def whole_area(self) -> Floats:
        """Over `count`, a gap's mean area. Over `area`, the share that the counted gaps explain."""
        return np.array([gaps.weight @ gaps.area for gaps in self.gaps])

    @property
    def whole_perimeter(self) -> Floats:
        return np.array([gaps.weight @ gaps.perimeter for gaps in self.gaps])

    @property
    def whole_radius(self) -> Floats:
        return np.array([gaps.weight @ gaps.radius for gaps in self.gaps])

    def histogram(self, size: Literal["area", "perimeter", "radius"], edges: ArrayLike) -> Floats:
        """Return `count` split into bins of one size, shape (depths, bins)."""
        if size not in ("area", "perimeter", "radius"):
            raise InputError(f"size must be 'area', 'perimeter' or 'radius', got {size!r}")
        bins = np.asarray(edges, np.float64)
        if bins.ndim != 1 or len(bins) < 2 or not (bins[1:] > bins[:-1]).all():
            raise InputError(f"edges must be two or more rising numbers, got {edges!r}")
        counts = np.zeros((len(self.gaps), len(bins) + 1))
        for row, gaps in zip(counts, self.gaps, strict=True):
            sizes = getattr(gaps, size)
            classes = bins.searchsorted(sizes, "right") - (sizes == bins[-1])
            row += np.bincount(classes, gaps.weight, len(row))
        return counts[:, 1:-1]


def gap_morphology(
    depth: ArrayLike,
    camera: Camera,
    depths: ArrayLike,
    *,
    unknown: Unknown = "skip",
    within: Part = WHOLE,
) -> GapMorphology:
    """Measure the gaps at each of `depths`: the 8-connected regions of pixels that are deeper.

    Area, perimeter and Euler number come from the patterns of 2 x 2 pixels `within` a box, so
    borders add nothing. A gap is whole if its bounding box and a rim of one pixel lie within the
    box, and is weighted by the inverse of the chance of that (Miles 1974, Lantuéjoul 1978). A
    boolean image may stand for the box.

    With `"skip"`, unknown (NaN) pixels are outside the box, so no pattern and no whole gap's
    bounding box holds one. That is unbiased if where they lie does not depend on the scene.
    Otherwise they count as `"open"` or as `"blocked"`.
    """
    image = as_depth(depth, camera.shape)
    levels = as_floats(depths, (-1,), "depths")
    if (levels <= 0).any():
        raise InputError(f"depths must be positive, got {depths!r}")
    check_unknown(unknown)
    mask = as_mask(within, image.shape)
    top, bottom, left, right = box_limits(box_around(within, image.shape, margin=1), image.shape)
    image = image[top:bottom, left:right]
    if min(image.shape) < 2:
        raise InputError(f"within must hold at least 2 x 2 pixels, got {image.shape}")
    known = ~np.isnan(image) if unknown == "skip" else np.ones(image.shape, np.bool_)
    if mask is not None:
        known &= mask[top:bottom, left:right]
    window = _Window(known[:-1, :-1] & known[:-1, 1:] & known[1:, :-1] & known[1:, 1:])
    pixels = levels / camera.square_focal("measuring the shapes of gaps")
    totals, gaps = np.zeros((len(levels), 3)), []
    for index, z in enumerate(levels.astype(np.float32)):
        is_open = image > z if unknown == "blocked" else ~(image <= z)
        totals[index], whole = _measure(is_open, window, pixels[index])
        gaps.append(whole)
    area, perimeter, euler = totals.T
    return GapMorphology(
        window.cells * pixels**2, area * pixels**2, perimeter * pixels, euler, tuple(gaps)
    )


class _Window:
    """The cells of 2 x 2 pixels that are examined."""

    def __init__(self, usable: Bools) -> None:
        self.bits, self.cells = _as_bits(usable), np.count_nonzero(usable)
        self.height, self.width = usable.shape
        self.has_holes = self.cells < usable.size
        if self.has_holes:
            self.table = morphology_kernels.count_placements(usable)
            self.holes_before = np.pad((~usable).cumsum(0, np.int32).cumsum(1, np.int32), (1, 0))

    def placements(self, heights: Ints, widths: Ints) -> Ints:
        """In how many places rectangles of cells fit."""
        if self.has_holes:
            return self.table[heights, widths]
        return np.asarray((self.height - heights + 1) * (self.width - widths + 1))

    def holds(self, top: Ints, bottom: Ints, left: Ints, right: Ints) -> Bools:
        """Whether rectangles of cells, each given by its first and last, are free of holes."""
        if not self.has_holes:
            return np.ones(len(top), np.bool_)
        sums, low, far = self.holes_before, bottom + 1, right + 1
        return np.asarray(sums[low, far] + sums[top, left] == sums[top, far] + sums[low, left])


def _as_bits(image: Bools) -> Words:
    """Return the rows in 64-bit words, with a last bit to spare."""
    packed = np.packbits(image, axis=1, bitorder="little")
    rows = np.zeros((len(image), image.shape[1] // 64 + 1), "<u8")
    rows.view(np.uint8)[:, : packed.shape[1]] = packed
    return rows


def _perimeter(straight: float | Ints, diagonal: float | Ints) -> Floats:
    """Crofton's, from the outline's crossings along rows and columns, and along diagonals."""
    return np.asarray((straight + diagonal / math.sqrt(2)) * math.pi / 8)


def _measure(is_open: Bools, window: _Window, pixel: float) -> tuple[Floats, WholeGaps]:
    """Return the area, perimeter and Euler number of all gaps in pixels, and the whole gaps."""
    bits = _as_bits(is_open)
    area, *crossings, euler = morphology_kernels.tally_cells(bits, window.bits)
    runs = morphology_kernels.find_runs(bits)
    gaps = morphology_kernels.join_runs(runs)
    top, bottom, left, right = gaps.T[:4]
    whole = (top > 0) & (left > 0) & (bottom < window.height) & (right < window.width)
    # A gap's cells start a row above its pixels, and a column to their left.
    whole[whole] = window.holds(top[whole] - 1, bottom[whole], left[whole] - 1, right[whole])
    room = buffers.empty(is_open.shape, np.uint16)
    radii = morphology_kernels.inscribed_radii(is_open, runs, whole, room)
    top, bottom, left, right, pixels, straight, diagonal = gaps[whole].T
    return np.array([area, _perimeter(*crossings), euler]), WholeGaps(
        area=pixels * pixel**2,
        perimeter=_perimeter(straight, diagonal) * pixel,
        radius=radii[whole] * pixel,
        weight=window.cells / window.placements(bottom - top + 2, right - left + 2),
    )
