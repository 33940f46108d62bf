"""All that the engine knows of a scene: clouds of objects, and planes."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenesim.theory.medium import Floats, Shape, Weighted

Ints = NDArray[np.intp]
Range = tuple[float, float]
ENDLESS = (-math.inf, math.inf)
DISK, SQUARE, SPHERE, MESH = range(4)
NET_BITS = 14  # a Sobol net has 2 to this power points
CROWD = 4  # children in the way, beyond which a clump is tested only now and then
MOST_NEAR = 1000  # siblings to draw, beyond which those that miss a line take too long
LEAF = 4  # triangles in the smallest box of a mesh, at most


class Packed(NamedTuple):
    """A cloud as the kernels take it. Fields named `by_...` are cumulative shares."""

    kind: int
    box: Floats  # (2, 3)
    peak: float  # the greatest density
    profile: Floats  # as a share of that
    sizes: Floats
    by_number: Floats
    by_area: Floats
    area: float  # the mean: of one side of a leaf or a mesh, or of a sphere's cross-section
    reach: float  # of an object of size 1
    axis: Floats
    tilts: Floats  # cosines; none if isotropic
    by_tilt: Floats
    children: float  # 0 for Poisson centres
    spread: float
    widening: float  # of the variance that parents are drawn with, across a line
    triangles: Floats  # (t, 3, 3)
    by_triangle: Floats
    bounds: Floats  # (nodes, 2, 3): node 1 holds all triangles, and node i has 2i and 2i + 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Cloud:
    """Objects whose centres are Poisson, or come in Gaussian clumps, and lie within a box."""

    # A shape, or triangles (t, 3, 3) about the object's centre, whose z axis is its normal.
    grain: Shape | Floats
    box: tuple[Range, Range, Range]  # x, y and z; the first two may be endless
    density: float  # centres per cubic metre, averaged over the box
    sizes: Weighted  # radius, width of a square, or scale of a mesh
    # Angles in radians between the normals and `axis`, at uniform azimuth; None is isotropic.
    # Objects are also spun uniformly about their normals.
    inclinations: Weighted | None = None
    axis: tuple[float, float, float] = (0.0, 0.0, 1.0)
    profile: tuple[float, ...] = (1.0, 1.0)  # relative density at evenly spaced z, with mean 1
    clumps: tuple[float, float] | None = None  # children at peak density, and their SD
    # cloud_from_world. If the cloud moves, (k, 4, 4): one for each segment of a bundle.
    pose: Floats = field(default_factory=lambda: np.eye(4))

    @cached_property
    def packed(self) -> Packed:
        if isinstance(self.grain, str):
            kind, area, reach = _SHAPES[self.grain]
            triangles, areas, bounds = np.zeros((0, 3, 3)), np.ones(1), np.zeros((0, 2, 3))
        else:
            triangles, bounds = _hierarchy(self.grain)
            edges = triangles[:, 1:] - triangles[:, :1]
            areas = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) / 2
            kind, area, reach = MESH, areas.sum(), np.linalg.norm(triangles, axis=-1).max()
        sizes, numbers = np.array(sorted(self.sizes), float).T.copy()
        tilts, tilt_shares = np.array(self.inclinations or np.zeros((0, 2)), float).T
        children, spread = self.clumps or (0, 0)
        mean_area = float(area * numbers @ sizes**2)
        return Packed(
            kind=kind,
            box=np.array(self.box, float).T.copy(),
            peak=float(self.density * max(self.profile)),
            profile=np.array(self.profile, float) / max(self.profile),
            sizes=sizes,
            by_number=cumulative(numbers),
            by_area=cumulative(numbers * sizes**2),
            area=mean_area,
            reach=float(reach),
            axis=np.array(self.axis, float),
            tilts=np.cos(tilts),
            by_tilt=cumulative(tilt_shares),
            children=float(children),
            spread=float(spread),
            widening=self._widening(mean_area),
            triangles=triangles,
            by_triangle=cumulative(areas),
            bounds=bounds,
        )

    @property
    def reach(self) -> float:
        """The farthest that a point of any object lies from its centre."""
        return float(self.packed.reach * self.packed.sizes[-1])

    @property
    def thickness(self) -> float:
        """About the most objects, or whole clumps, that a line meets as it crosses the box."""
        objects = self.density * self.packed.area * (self.box[2][1] - self.box[2][0])
        return objects / math.sqrt(1 + self._opacity(self.packed.area))

    @property
    def cost(self) -> float:
        """About how long one of its units takes to test, where a lone leaf takes 1."""
        objects = 1.0
        if self.clumps:  # only the siblings near a line are drawn, and few beyond a crowd
            near = self.clumps[0] * min(1, (self.reach / self.clumps[1]) ** 2) / 3
            if near > MOST_NEAR:
                return math.inf
            for_crowd = CROWD * 4 * math.pi * self.reach**2 / self.packed.area
            objects = 2 + for_crowd * math.log1p(near / for_crowd)
        return objects * math.pow(max(1, len(self.packed.triangles)), 0.4)

    def _opacity(self, area: float) -> float:
        """About how many of its children a line through the middle of a clump meets."""
        children, spread = self.clumps or (0, 0)
        return children * area / (4 * math.pi * spread**2 + area)

    def _widening(self, area: float) -> float:
        """It changes only the error. It helps where a clump is opaque, and wider than a child."""
        opacity = self._opacity(area)
        if not self.clumps or opacity < CROWD:
            return 1.0
        return 1 + (1 - opacity / self.clumps[0]) * math.log(opacity / CROWD) / 2

    def locate(self, points: Floats) -> Floats:
        """Return the points (..., k, 3) of a bundle in the cloud's own frame."""
        if self.pose.ndim == 2:
            return np.asarray(points @ self.pose[:3, :3].T + self.pose[:3, 3])
        return np.asarray(
            np.vecdot(self.pose[:, :3, :3], points[..., None, :]) + self.pose[:, :3, 3]
        )

    def chord(self, origins: Floats, directions: Floats) -> tuple[Floats, Floats]:
        """Return the multiples of the directions between which rays can meet its objects."""
        starts = self.locate(origins)
        steps = directions @ self.pose[:3, :3].T
        faces = self.packed.box + np.array([[-self.reach], [self.reach]])
        with np.errstate(over="ignore"):
            ends = (faces[:, None] - starts) / np.where(steps == 0, 1e-300, steps)
        return np.maximum(ends.min(axis=0).max(axis=1), 0), ends.max(axis=0).min(axis=1)


@dataclass(frozen=True, eq=False)
class World:
    """Independent clouds, and opaque planes."""

    clouds: tuple[Cloud, ...]
    # Each (a, b, c, d), with a x + b y + c z + d = 0. If it moves, (k, 4) as for a cloud's pose.
    planes: tuple[Floats, ...] = ()

    def backdrop(self, origins: Floats, directions: Floats) -> tuple[Floats, Ints]:
        """Return the multiple of each direction at which a ray meets a plane, and which plane.

        They are inf and -1 where it meets none.
        """
        shape = np.broadcast_shapes(origins.shape, directions.shape)[:-1]
        nearest, which = np.full(shape, np.inf), np.full(shape, -1)
        for number, plane in enumerate(self.planes):
            height = np.vecdot(origins, plane[..., :3]) + plane[..., 3]
            with np.errstate(divide="ignore", invalid="ignore"):
                along = -height / np.vecdot(directions, plane[..., :3])
            is_nearer = (along > 0) & (along < nearest)
            nearest, which = np.where(is_nearer, along, nearest), np.where(is_nearer, number, which)
        return nearest, which


_SHAPES = {
    "disk": (DISK, math.pi, 1.0),
    "square": (SQUARE, 1.0, math.sqrt(0.5)),
    "sphere": (SPHERE, math.pi, 1.0),
}


def cumulative(weights: Floats) -> Floats:
    return np.asarray(np.cumsum(weights) / (weights.sum() or 1))


def _hierarchy(triangles: Floats) -> tuple[Floats, Floats]:
    """Sort triangles by halving along the longest side, and return them with the halves' boxes.

    Of m nodes in a level, number j holds the triangles from j t // m up to (j + 1) t // m.
    """
    count, parts = len(triangles), 1
    bounds = [np.zeros((1, 2, 3))]
    while True:
        firsts = np.arange(parts) * count // parts
        low = np.minimum.reduceat(triangles.min(axis=1), firsts)
        high = np.maximum.reduceat(triangles.max(axis=1), firsts)
        bounds.append(np.stack([low - 1e-12, high + 1e-12], axis=1))
        if count <= LEAF * parts:
            return np.ascontiguousarray(triangles, float), np.concatenate(bounds)
        part = np.searchsorted(firsts, np.arange(count), side="right") - 1
        places = triangles.mean(axis=1)[np.arange(count), (high - low).argmax(axis=1)[part]]
        triangles, parts = triangles[np.lexsort((places, part))], 2 * parts
