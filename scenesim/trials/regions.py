"""Parts of the image that are measured apart."""

from functools import lru_cache
from itertools import pairwise
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from scenesim.counting.images import Box, Part
from scenesim.geometry import Camera
from scenesim.geometry.arrays import Bools, Floats32, Ints
from scenesim.geometry.pixel_grid import PixelGrid
from scenesim.settings import Interval, SettingError, Settings


def _within_image(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] < 0 or span[1] > 1:
        raise ValueError(f"must be shares of the image, from 0 to 1, got {list(span)}")
    return span


def _within_sphere(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] < 0 or span[1] > 180:
        raise ValueError(f"must be degrees from the line of sight, from 0 to 180, got {list(span)}")
    return span


def _as_strips(columns: Any) -> Any:
    """Let a lone [left, right] stand for a list of one strip."""
    is_lone = isinstance(columns, list | tuple) and any(map(np.isscalar, columns))
    return [columns] if is_lone else columns


def _as_band(rows: Any) -> Any:
    """Let rows be written as columns are, in a list of one."""
    if not isinstance(rows, list | tuple) or any(map(np.isscalar, rows)):
        return rows
    if len(rows) != 1:
        raise ValueError("must be one [top, bottom]: make a region for each band")
    return rows[0]


Direction = tuple[float, float, float]
Span = Annotated[Interval, AfterValidator(_within_image)]


class Region(Settings):
    """A part of the image that is measured apart, as in `regions.top = { rows = [0, 0.5] }`."""

    columns: Annotated[tuple[Span, ...], Field(min_length=1), BeforeValidator(_as_strips)] = (
        (0, 1),
    )
    """`[left, right]`, as shares of the width, or a list of such strips from left to right."""
    rows: Annotated[Span, BeforeValidator(_as_band)] = (0, 1)
    """`[top, bottom]`, as shares of the height."""
    eccentricity_deg: Annotated[Interval, AfterValidator(_within_sphere)] | None = None
    """Keeps only the ring between two true angles from the line of sight, as far as it lies in the
    image. That line is the optical axis, but for off-axis eyes and screens it is the ray to the
    point that they converge on or fixate. An orthographic lens has no rings.
    """

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(first[1] > second[0] for first, second in pairwise(self.columns)):
            raise SettingError("must run from left to right without overlap", "columns")
        return self

    def boxes(self, camera: Camera) -> list[Box]:
        width, height = camera.resolution
        rows = slice(*(round(share * height) for share in self.rows))
        return [(rows, slice(*(round(share * width) for share in span))) for span in self.columns]

    def mask(self, camera: Camera, sight: Direction = (0, 0, 1)) -> Bools:
        """Return where it is in the image of an eye that looks along `sight`."""
        inside = np.zeros(camera.shape, np.bool_)
        for box in self.boxes(camera):
            inside[box] = True
        if self.eccentricity_deg:
            least, most = self.eccentricity_deg
            angles = _eccentricities(camera.grid, sight)
            inside &= (angles >= least) & (angles <= most if most == 180 else angles < most)
        return inside

    def parts(self, camera: Camera, sight: Direction = (0, 0, 1)) -> list[Part]:
        """Return it in pieces to count: boxes, which are quicker, or one mask."""
        return [self.mask(camera, sight)] if self.eccentricity_deg else [*self.boxes(camera)]

    def pixels(self, camera: Camera) -> tuple[Ints, Ints]:
        """Return the columns and the rows of its boxes."""
        boxes = self.boxes(camera)
        return np.r_[tuple(columns for _, columns in boxes)], np.r_[boxes[0][0]]


@lru_cache(maxsize=8)
def _eccentricities(grid: PixelGrid, sight: Direction) -> Floats32:
    """Each pixel's angle from a direction, in degrees; NaN if it has no ray."""
    angles = np.empty(grid.resolution[::-1], np.float32)
    for rows, rays in grid.ray_blocks():
        across = np.linalg.norm(np.cross(rays, sight), axis=-1)
        angles[rows] = np.degrees(np.arctan2(across, rays @ sight))
    return angles


# Langer & Mannan's six strips, paired by their distance from the middle.
STRIPS = {
    "centre": {"columns": [(2 / 6, 4 / 6)]},
    "between": {"columns": [(1 / 6, 2 / 6), (4 / 6, 5 / 6)]},
    "periphery": {"columns": [(0, 1 / 6), (5 / 6, 1)]},
}
