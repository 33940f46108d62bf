"""A lens with its pixels, but no pose. The cameras of a path share what is worked out here."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from scenesim.errors import InputError
from scenesim.geometry.arrays import Floats
from scenesim.geometry.lenses import Lens, Pair, Pinhole

BLOCK = 1 << 14  # pixels whose temporary arrays stay in cache
KEPT_BLOCKS = 768  # of rays, at most 300 MB: two 1280 x 720 lenses with their pictures
BORDER = 2049  # places on each side of the image


class PixelGrid(NamedTuple):
    lens: Lens
    focal: tuple[float, float]
    principal_point: tuple[float, float]
    resolution: tuple[int, int]

    def places(self) -> Pair:
        """Return a for each column, and b for each row."""
        (fx, fy), (column, row), (width, height) = self.focal, self.principal_point, self.resolution
        return (np.arange(width) - column) / fx, (np.arange(height) - row) / fy

    def edges(self) -> Floats:
        """Return the (a, b) of the image's outer corners, at the top left and the bottom right."""
        corners = np.array([(0, 0), self.resolution]) - 0.5
        return np.asarray((corners - self.principal_point) / self.focal)

    def border(self) -> Pair:
        """Return places all around the image."""
        (left, top), (right, bottom) = edges = self.edges()
        a, b = np.linspace(edges[0], edges[1], BORDER).T
        sides = np.repeat([[left, right], [top, bottom]], BORDER, axis=1)
        return np.concatenate([a, a, sides[0]]), np.concatenate([sides[1], b, b])

    def rays(self) -> Floats:
        """Return each pixel's ray, shape (rows, columns, 3)."""
        return np.concatenate([rays for _, rays in self.ray_blocks()])

    def solid_angles(self) -> Floats:
        """Return each pixel's solid angle in steradians; NaN outside the image circle."""
        if isinstance(self.lens, Pinhole):
            x, y = self.places()
            return np.asarray((1 + x**2 + y[:, None] ** 2) ** -1.5 / math.prod(self.focal))
        if not self.lens.has_centre:
            raise InputError(f"the pixels of {self.lens.noun} have no solid angle")
        rays = self.rays()
        x, y, z = np.moveaxis(rays, -1, 0) / np.linalg.norm(rays, axis=-1)
        # The gradients of a and b lie along the unit sphere, and their cross product is the area
        # of image for each steradian.
        flows = [self.lens.flow((x, y, z), tuple(axis)) for axis in np.eye(3)]
        of_a, of_b = np.swapaxes(flows, 0, 1)
        areas = np.linalg.norm(np.cross(of_a, of_b, axis=0), axis=0)
        return np.asarray(1 / (areas * math.prod(self.focal)))

    def ray_blocks(self, fewest_rows: int = 1) -> Iterator[tuple[slice, Floats]]:
        """Yield a power of two of rows at a time with their rays, which are read-only."""
        width, height = self.resolution
        kept_rows = 1 << max(BLOCK // width, 1).bit_length() - 1
        step = max(kept_rows, fewest_rows)
        for top in range(0, height, step):
            starts = range(top, min(top + step, height), kept_rows)
            blocks = [_rays(self, start, start + kept_rows) for start in starts]
            rays = np.concatenate(blocks) if len(blocks) > 1 else blocks[0]
            rays.flags.writeable = False
            yield slice(top, top + step), rays


@lru_cache(maxsize=KEPT_BLOCKS)
def _rays(grid: PixelGrid, top: int, bottom: int) -> Floats:
    a, b = grid.places()
    b = b[top:bottom, None]
    with np.errstate(all="ignore"):  # a picture's samples may lie just past a fold
        return np.stack(np.broadcast_arrays(*grid.lens.ray(a, b), a, b)[:3], axis=-1)


@lru_cache(maxsize=64)
def folds(grid: PixelGrid) -> bool:
    """Say whether the lens's distortion folds over inside the image."""
    return grid.lens.folds_at(*grid.border())


@lru_cache(maxsize=64)
def slope_limits(grid: PixelGrid) -> Floats | None:
    """Return the least and the greatest (x/z, y/z) around the image; None unless z is positive."""
    with np.errstate(all="ignore"):
        x, y, z = np.broadcast_arrays(*grid.lens.ray(*grid.lens.clamp(*grid.border())))
    if not np.nan_to_num(z, nan=1).min() > 1e-6 or np.isnan(z).all():
        return None
    slopes = np.column_stack([x / z, y / z])
    # Rounded, so that a lens has the same limits at every resolution.
    return np.array([np.nanmin(slopes, axis=0), np.nanmax(slopes, axis=0)]).round(9)
