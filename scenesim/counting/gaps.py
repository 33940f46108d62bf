"""Gaps: where a disk that faces the viewer would be wholly visible."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from scenesim.counting import gap_kernels, gap_matching
from scenesim.counting.gap_kernels import TILE
from scenesim.counting.gap_limits import is_resolved
from scenesim.counting.gap_plans import GROWTHS, Disk, DiskRule, Limits, Radii, schedule
from scenesim.counting.histograms import binned
from scenesim.counting.images import WHOLE, Part, as_depth, as_mask, box_limits
from scenesim.errors import InputError
from scenesim.geometry import Camera
from scenesim.geometry.arrays import Bools, Bytes, Floats, Floats32, Ints, as_floats, require_kind
from scenesim.jit import buffers

Unknown = Literal["skip", "open", "blocked"]
LEVELS_AT_ONCE = 32  # so that the bit planes never take more memory than the depth image


def check_unknown(unknown: Unknown) -> None:
    if unknown not in ("skip", "open", "blocked"):
        raise InputError(f"unknown must be 'skip', 'open' or 'blocked', got {unknown!r}")


def gap_fraction(
    depth: ArrayLike,
    camera: Camera,
    depths: ArrayLike,
    radii: ArrayLike,
    *,
    unknown: Unknown = "skip",
    within: Part = WHOLE,
) -> Floats:
    """Return the share of places where a true disk is wholly visible, shape (depths, radii).

    It is NaN where the image cannot tell. `true_gap_counts` says when, and explains the arguments.
    """
    fits, places = true_gap_counts(depth, camera, depths, radii, unknown=unknown, within=within)
    return np.asarray(fits / np.where(places > 0, places, np.nan))


def true_gap_counts(
    depth: ArrayLike,
    camera: Camera,
    depths: ArrayLike,
    radii: ArrayLike,
    *,
    unknown: Unknown = "skip",
    within: Part = WHOLE,
) -> tuple[Floats, Ints]:
    """Estimate on how many pixels a true disk is wholly visible, and count the pixels tried.

    The disk faces the viewer. `depth` is the image of `camera`, a pinhole with square pixels. Both
    results have shape (depths, radii). A disk of radius r metres at depth z has a radius of r focal
    / z pixels. Centres are tried only `within` a box or a boolean image, and that far, rounded up,
    from the image's border. None is tried for a disk under 2.5 pixels, but a radius of 0 is a
    point, and exact. The estimate is good to about 2% if what hides the disk is also 2.5 pixels in
    radius.

    Unknown (NaN) pixels count as `"open"` or as `"blocked"`, which bound the truth. With `"skip"`
    they are not tried as centres, and are open otherwise.
    """
    return true_gap_counts_in_parts(depth, camera, depths, radii, unknown, [within])[0]


def true_gap_counts_in_parts(
    depth: ArrayLike,
    camera: Camera,
    depths: ArrayLike,
    radii: ArrayLike,
    unknown: Unknown,
    parts: Sequence[Part],
) -> list[tuple[Floats, Ints]]:
    """Return `true_gap_counts` within each of some parts, which share the work on the image."""
    fits: list[list[Floats]] = [[] for _ in parts]
    places: list[list[Ints]] = [[] for _ in parts]
    for batch in _batches(depth, camera, depths, radii, unknown):
        texture = gap_matching.measure_texture(batch.planes, camera.shape)
        for index, part in enumerate(parts):
            counts = batch.count_disks(_disk_to_grow, part)
            fits[index].append(gap_matching.match_true_disks(counts[..., 1:], batch.radii, texture))
            places[index].append(counts[..., 0])
    return list(zip(map(np.concatenate, fits), map(np.concatenate, places), strict=True))


def gap_counts(
    depth: ArrayLike,
    camera: Camera,
    depths: ArrayLike,
    radii: ArrayLike,
    *,
    unknown: Unknown = "skip",
    within: Part = WHOLE,
) -> tuple[Ints, Ints]:
    """Count the centres on which a disk's pixels are all deeper than it, and the centres tried.

    The count is exact, at any radius, but a true disk is hidden more often than its pixels are.
    For that, and for the arguments, see `true_gap_counts`.
    """
    batches = _batches(depth, camera, depths, radii, unknown)
    counts = np.concatenate([batch.count_disks(_disk_of_pixels, within) for batch in batches])
    return counts[..., 1], counts[..., 0]


def _disk_of_pixels(radius: float) -> Disk:
    return Disk(int(radius * radius), 0)


def _disk_to_grow(radius: float) -> Disk | None:
    if not is_resolved(radius):
        return None
    return Disk(gap_matching.inner_radius2(radius), GROWTHS if radius else 0)


class _Batch(NamedTuple):
    """Some of the depths: a plane of the bits that are deeper for each, then the known pixels."""

    planes: gap_kernels.Words
    centres: gap_kernels.Words | None  # a plane of the pixels that may be centres, unless all may
    radii: Radii
    shape: tuple[int, int]

    def count_disks(self, rule: DiskRule, within: Part = WHOLE) -> Ints:
        """Return (depths, radii, 4): the centres tried, then the fits at each stage of growth."""
        centres = self.centres
        if (mask := as_mask(within, self.shape)) is not None:
            inside = _as_plane(mask, self.planes.shape[1:])
            centres = inside if centres is None else centres & inside
        limits = box_limits(within, self.shape)
        targets, shifts, area = schedule(rule, self.radii, self.shape, limits)
        tiles = _tiles(area, self.planes.shape[-1])
        counts = np.zeros((len(self.radii), len(self.radii[0]), 2 + GROWTHS), np.int64)
        gap_kernels.count_fits(self.planes, centres, tiles, targets, shifts, counts)
        return counts


def _batches(
    depth: ArrayLike, camera: Camera, depths: ArrayLike, radii: ArrayLike, unknown: Unknown
) -> Iterator[_Batch]:
    require_kind(camera, Camera, "camera")
    image = as_depth(depth, camera.shape)
    levels, sizes = as_floats(depths, (-1,), "depths"), as_floats(radii, (-1,), "radii")
    if not len(levels) or levels.min() <= 0 or sizes.min(initial=0) < 0:
        raise InputError(f"depths must be positive and radii not negative, got {levels}, {sizes}")
    check_unknown(unknown)
    focal = camera.square_focal("counting gaps")
    words, tiles = math.ceil(image.shape[1] / 64), math.ceil(len(image) / TILE)
    for start in range(0, len(levels), LEVELS_AT_ONCE):
        batch = levels[start : start + LEVELS_AT_ONCE]
        planes = buffers.empty((len(batch) + 1, words + 3, (tiles + 1) * TILE), np.uint64)
        edges, ranks = _edges_behind(tuple(batch.tolist()))
        classes = binned(image, edges)
        all_known = gap_kernels.pack_deeper(
            classes.classes, ranks, (classes.size - 1, unknown != "blocked"), planes
        )
        pixels = tuple(map(tuple, (sizes * focal / batch[:, None]).tolist()))
        centres = None if all_known or unknown != "skip" else planes[-1]
        yield _Batch(planes, centres, pixels, camera.shape)


@lru_cache(maxsize=256)
def _edges_behind(depths: tuple[float, ...]) -> tuple[Floats32, Bytes]:
    """Deeper than z is at least as deep as the next float32. Sort those, and rank each z."""
    behind = np.nextafter(np.array(depths, np.float32), np.inf)
    edges, ranks = np.unique(behind, return_inverse=True)
    return edges, ranks.astype(np.uint8)


def _as_plane(mask: Bools, shape: tuple[int, ...]) -> gap_kernels.Words:
    """Lay out a mask's bits as `pack_deeper` does."""
    packed = np.packbits(mask, axis=1, bitorder="little")
    words = np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8))).view("<u8").T
    plane = np.zeros(shape, np.uint64)
    plane[1 : 1 + len(words), TILE : TILE + len(mask)] = words
    return plane


@lru_cache(maxsize=256)
def _tiles(area: Limits, rows_of_plane: int) -> gap_kernels.Tiles:
    """List the tiles that touch a box of pixels."""
    top, bottom, left, right = area
    words = 1 + np.arange(left // 64, math.ceil(right / 64))
    rows = 1 + np.arange(top // TILE, math.ceil(bottom / TILE))
    return (words[:, None] * rows_of_plane + rows * TILE).astype(np.uint32).ravel()
