"""From counts for polygons of pixels to the count for a true disk.

Among Poisson objects, a set is clear with chance exp(-N), where N objects are expected to touch it.
The pixels in a disk span a smaller polygon, and objects' tips poke in between them, so their N is
short of the disk's. The polygon is therefore counted three times, grown by a row and a column each
time. Steiner's formula gives each one's shortfall, with coefficients that are read off the image.
The counts are then interpolated to where the shortfall is nil.

The model only chooses a place between real counts, at most 1.3 pixels of radius apart. So it does
little harm to an image that is not of Poisson objects.
"""

import math
from functools import lru_cache

import numpy as np

from scenesim.counting import gap_kernels
from scenesim.counting import gap_pattern_kernels as patterns
from scenesim.counting.gap_matching_kernels import interpolate
from scenesim.counting.gap_plans import GROWTHS, Radii, hull_edges
from scenesim.geometry.arrays import Floats, Ints
from scenesim.geometry.camera import MAX_SIDE

# What a side tip and a corner tip add to the shortfall, for each of `polygon_terms`. These are
# fitted, by analysis/gap_poking.py, to single disks and squares of 3 to 20 pixels' radius.
FITTED_POKING = np.array([[-2.66, 0.37, -1.8, 1.28, 0.16], [0.14, 1.07, 0.7, -1.33, 0.74]])
ENOUGH_BLOCKS, SPARSEST = 64, 4  # a large image's texture is read from a share of its blocks


def inner_radius2(radius: float) -> int:
    """Return the greatest dx^2 + dy^2 that lies strictly within a radius, or 0."""
    return max(math.ceil(radius * radius) - 1, 0)


def measure_texture(planes: gap_kernels.Words, shape: tuple[int, int]) -> Floats:
    """Return each pattern's N plus a constant, (depths, patterns)."""
    blocks = math.ceil(shape[0] / patterns.BLOCK) * math.ceil(shape[1] / 64)
    stride = min(max(blocks // ENOUGH_BLOCKS, 1), SPARSEST)
    counts = patterns.count_patterns(planes, *shape, stride)
    return np.asarray(-np.log(np.maximum(counts, 0.5)))


def polygon_terms(radius: float) -> Floats:
    """Return what multiplies the texture in the shortfall, for each growth of a disk's pixels.

    The columns are what the polygon lacks in half its perimeter, in its width plus its height, and
    in area; then the number of pixels on its outline, and its perimeter.
    """
    radius2 = inner_radius2(radius)
    edges = hull_edges(radius2)
    (dx, dy), repeats = np.transpose(list(edges)), np.array(list(edges.values()))
    # These edges are the top and the right side, whose opposites complete the polygon.
    rise = np.cumsum(dy * repeats) - dy * repeats / 2 - math.isqrt(radius2)
    area = -2 * rise @ (dx * repeats)
    outline, perimeter = 2 * repeats.sum(), 2 * np.hypot(dx, dy) @ repeats
    width, terms = 2 * math.isqrt(radius2), []
    for _ in range(GROWTHS + 1):
        lacking = math.pi * radius - perimeter / 2, 4 * radius - 2 * width
        terms.append([*lacking, math.pi * radius**2 - area, outline, perimeter])
        area, width = area + 2 * width + 1, width + 1
        outline, perimeter = outline + 4, perimeter + 4
    return np.array(terms)


def match_true_disks(fits: Ints, radii: Radii, texture: Floats) -> Floats:
    """Interpolate the counts (depths, radii, growths + 1) to those of true disks."""
    true = np.empty(fits.shape[:2])
    interpolate(fits.astype(np.float64), _terms(radii), texture, FITTED_POKING, true)
    return true


@lru_cache(maxsize=256)
def _terms(radii: Radii) -> Floats:
    """A point lacks nothing, and a disk wider than any image is never counted."""
    terms = np.zeros((*np.shape(radii), GROWTHS + 1, 5))
    for place, radius in np.ndenumerate(radii):
        if 0 < radius < MAX_SIDE / 2:
            terms[place] = polygon_terms(radius)
    return terms
