"""Epipolar lines across the right eye's image, sampled more finely than its pixels.

Neighbouring rows of an image say much the same. So a camera with fewer rows and more columns costs
no more to render, and places an edge to a fraction of a pixel.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from scenesim.counting.images import Part
from scenesim.geometry import Camera
from scenesim.geometry.arrays import Bools, Floats, Ints, unit
from scenesim.geometry.camera import MAX_SIDE
from scenesim.settings import SettingError

FINER = 8  # samples for each column of pixels, and rows of pixels for each line
FEWEST_LINES = 32
GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly between whole numbers


@dataclass(frozen=True, eq=False)
class Scanlines:
    """Angles are in arcmin, and lie in the plane through both eyes and the line."""

    eye: Camera
    camera: Camera  # at the eye, with the left eye on its x axis
    iod: float

    @cached_property
    def bounds(self) -> Floats:
        """The angles at which samples start and stop, (lines, samples + 1)."""
        return self._angles(np.arange(-0.5, self.camera.resolution[0], dtype=np.float64))

    @cached_property
    def lengths(self) -> Floats:
        """The angle that each sample stands for."""
        return np.diff(self.bounds, axis=1)

    @cached_property
    def pitch(self) -> float:
        """The greatest of those."""
        return float(self.lengths.max())

    @cached_property
    def _stretch(self) -> Floats:
        """How far each line is from the eye on the plane z = 1, (lines, 1)."""
        return np.hypot(1, self.camera.slopes()[1])[:, None]

    def _angles(self, columns: Floats) -> Floats:
        slopes = (columns - self.camera.principal_point[0]) / self.camera.fx
        return 60 * np.degrees(np.arctan(slopes / self._stretch))

    @cached_property
    def _pixels(self) -> Ints:
        """The number of the eye's pixel that each sample lies in."""
        points = self.camera.position + self.camera.rays() @ self.camera.rotation.T
        columns, rows = np.moveaxis(self.eye.project(points).round().astype(np.intp), -1, 0)
        return np.asarray(np.ravel_multi_index((rows, columns), self.eye.shape, mode="clip"))

    def length(self, samples: Bools) -> Floats:
        """Return the angle that some samples stand for."""
        return np.asarray(np.einsum("ij,ij->", self.lengths, samples))

    def within(self, part: Part) -> Bools:
        """Say which samples lie in a part of the eye's image."""
        inside = np.zeros(self.eye.shape, np.bool_)
        inside[part] = True
        return np.ones(self.camera.shape, np.bool_) if inside.all() else inside.take(self._pixels)

    def partners(self, separation: float) -> Ints:
        """For every `FINER`th sample, the column of the one so far to its right; or -1."""
        return _partners(self, separation)


@lru_cache(maxsize=256)
def _partners(lines: Scanlines, separation: float) -> Ints:
    camera = lines.camera
    firsts = np.arange(0, camera.resolution[0], FINER)
    angles = np.radians((lines._angles(firsts.astype(float)) + separation) / 60)
    slopes = np.tan(np.minimum(angles, np.pi / 2 - 1e-9)) * lines._stretch
    # Rounded up or down in turn, so that the mean separation is the true one.
    dither = np.arange(angles.size).reshape(angles.shape) * GOLDEN % 1
    columns = np.floor(slopes * camera.fx + camera.principal_point[0] + dither).astype(np.intp)
    return np.where((columns < camera.resolution[0]) & (separation >= lines.pitch), columns, -1)


@lru_cache(maxsize=16)
def scanlines(right: Camera, left: Camera) -> Scanlines:
    """Return the lines across the largest upright rectangle that a pinhole's image holds."""
    across = unit(right.position - left.position, "the line between the eyes")
    down = unit(np.cross(right.rotation[:, 2], across), "the eyes' vertical")
    axes = np.column_stack([across, down, np.cross(across, down)])
    corners = right.corner_rays @ axes
    if corners[:, 2].min() <= 0:
        raise SettingError("needs a view that lies wholly before the line through the eyes")
    low, high = np.sort(corners[:, :2] / corners[:, 2:], axis=0)[1:3]
    width, height = right.resolution
    counts = np.array(
        [min(FINER * width, MAX_SIDE), max(height // FINER, min(height, FEWEST_LINES))]
    )
    focal = counts / (high - low)
    camera = right.placed(right.position, axes).with_pixels(counts, -low * focal - 0.5, focal)
    return Scanlines(right, camera, float(np.linalg.norm(right.position - left.position)))
