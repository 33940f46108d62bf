"""The part of a box that is seen from a long or turning path, which no one pyramid fits.

The path is cut into legs. Each leg has a pyramid about its own heading, cut off by a ball where its
rays have left the box or been stopped. Objects are drawn in the cells that touch any leg's region.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scenesim.errors import InputError
from scenesim.geometry import pose
from scenesim.geometry.arrays import Bools, Floats
from scenesim.geometry.camera import Camera
from scenesim.geometry.route import Route, Walk
from scenesim.geometry.volume import ROUNDING, Box, grow, part_in_box, refuse_rays, uncovered_view

LEGS = 100  # at most about so many for the path's length, and as many for its turns
LEAST_TURN = math.radians(10)  # of a leg
MAX_PAIRS = 100_000  # of a cell and a leg, beyond which cells are not halved
MAX_HALVINGS = 60
FRINGE = 0.25  # the volume of cells that no leg wholly holds, over that of the others
OUTWARD = np.array([(-1.0, 0, 0), (0, -1, 0), (1, 0, 0), (0, 1, 0), (0, 0, -1)])


class Sight(NamedTuple):
    """How far rays need be followed, in metres."""

    horizon: float = math.inf  # so much clutter stops any ray
    skin: float = 0  # how deep into the box the clutter is thinner than that supposes
    limit: float = math.inf  # the user's own


class _Leg(NamedTuple):
    """The points within `radius` of `center` for which `normals @ point <= offsets`."""

    normals: Floats  # (5, 3): four sides and a back. Zero for a view that no pyramid holds.
    offsets: Floats
    center: Floats
    radius: Floats


@dataclass(frozen=True, eq=False)
class Corridor:
    """Holds each view, and the lines to what it sees from the eyes of the frames beside it.

    The first view is also covered for all the eyes that stay near it. It is used as a `Volume` is.
    """

    box: Box  # x, y and z of the centres
    reach: float  # how far an object extends from its centre
    sight: Sight
    legs: _Leg  # stacked

    @classmethod
    def covering(cls, route: Route, box: Box, reach: float, sight: Sight) -> "Corridor":
        def leg(frames: Walk, eyes: Floats) -> _Leg:
            cameras = [camera for frame in frames for camera in frame]
            rays = np.concatenate([camera.corner_rays for camera in cameras])
            if math.isinf(distance := farthest_seen(eyes, rays, box, reach, sight)):
                raise InputError(
                    f"the view from {cameras[0].position.round(3).tolist()} runs along the "
                    "clutter's slab, so it would hold endless objects: turn the view, narrow it to "
                    "under 180 degrees, bound the clutter with x_range and y_range, or give it a "
                    "sight_distance"
                )
            normals = _normals(rays, cameras[len(cameras) // 2].rotation)
            center = (eyes.min(axis=0) + eyes.max(axis=0)) / 2
            radius = np.linalg.norm(eyes - center, axis=1).max() + distance
            return _Leg(normals, (eyes @ normals.T).max(axis=0), center, radius)

        legs, walks = [], list(dict.fromkeys(route.walks))
        for walk, cuts in zip(walks, _cuts(walks, min(sight.horizon, sight.limit)), strict=True):
            for start, stop in pairwise(cuts):
                legs.append(leg(walk[start:stop], _origins(walk[max(start - 1, 0) : stop + 1])))
            first, eyes = leg(walk[:1], _origins(walk[:1])), _origins(walk)
            is_near = np.linalg.norm(eyes - first.center, axis=1) <= first.radius / 4
            legs.append(leg(walk[:1], np.concatenate([_origins(walk[:1]), eyes[is_near]])))
        return cls(box, reach, sight, _Leg(*map(np.array, zip(*legs, strict=True))))

    def grown(self, margin: float) -> "Corridor":
        """Return it with its box and its reach grown by `margin` on every side."""
        if margin not in self._grown:
            self._grown[margin] = replace(
                self, box=grow(self.box, margin), reach=self.reach + margin
            )
        return self._grown[margin]

    @cached_property
    def _grown(self) -> dict[float, "Corridor"]:
        return {}

    @property
    def is_cut_by_box(self) -> bool:
        return bool(np.isfinite(self.box[:2]).any())

    @cached_property
    def boxes(self) -> tuple[Floats, Floats]:
        """The low corners and the sizes of cells that hold every centre within reach of a leg."""
        radii = self.legs.radius[:, None] + self.reach
        low, high = np.transpose(self.box)
        low = np.maximum(low, (self.legs.center - radii).min(axis=0))
        size = np.maximum(np.minimum(high, (self.legs.center + radii).max(axis=0)) - low, 0)
        # The open cells are all of one size. Each is paired with the legs that may touch it.
        lows, cells, legs = low[None], np.zeros(len(radii), np.intp), np.arange(len(radii))
        found: list[Floats] = []
        for halvings in range(MAX_HALVINGS + 1):
            touches, holds = self._overlap(lows[cells] + size / 2, size / 2, legs)
            is_full = np.bincount(cells[holds], minlength=len(lows)) > 0
            found.append(np.hstack(np.broadcast_arrays(lows[is_full], size)))
            is_open = touches & ~is_full[cells]
            kept, cells = np.unique(cells[is_open], return_inverse=True)
            lows, legs = lows[kept], legs[is_open]
            full = sum(each[:, 3:].prod(axis=1).sum() for each in found)
            is_fine = len(lows) * size.prod() <= FRINGE * full
            if is_fine or len(legs) > MAX_PAIRS or halvings == MAX_HALVINGS:
                break
            step = np.where(np.arange(3) == size.argmax(), size / 2, 0)
            cells, legs = np.concatenate([cells, cells + len(lows)]), np.tile(legs, 2)
            lows, size = np.concatenate([lows, lows + step]), size - step
        boxes = np.concatenate([*found, np.hstack(np.broadcast_arrays(lows, size))])
        boxes = boxes[np.argsort(boxes[:, 2], kind="stable")]
        return boxes[:, :3].copy(), boxes[:, 3:].copy()

    def _overlap(self, middles: Floats, half: Floats, legs: np.ndarray) -> tuple[Bools, Bools]:
        """Say for each cell whether its leg may reach it, and whether that holds all of it."""
        normals, offsets, centers, radii = self.legs
        heights = np.einsum("nij,nj->ni", normals[legs], middles) - offsets[legs] - self.reach
        slack, apart = (np.abs(normals) @ half)[legs], np.abs(middles - centers[legs])
        nearest = np.linalg.norm(np.maximum(apart - half, 0), axis=1) - self.reach
        farthest = np.linalg.norm(apart + half, axis=1) - self.reach
        return (
            (heights <= slack).all(axis=1) & (nearest <= radii[legs]),
            (heights <= -slack).all(axis=1) & (farthest <= radii[legs]),
        )

    def holds(self, points: Floats, margin: float | Floats) -> Bools:
        """Keep all points: to try each against the legs would cost more than it saves."""
        return np.ones(len(points), np.bool_)

    def require(self, camera: Camera, world_from_shape: Floats, eye: Floats | None = None) -> None:
        """Refuse a view, or the lines from `eye` to what it sees, that would miss objects."""
        shape_from_world = pose.invert(world_from_shape)
        origins = pose.apply(shape_from_world, camera.corner_origins)
        rays = camera.bounding_rays(0) @ shape_from_world[:3, :3].T
        distance = farthest_seen(origins, rays, self.box, self.reach, self.sight)
        eyes = origins if eye is None else np.vstack([origins, pose.apply(shape_from_world, eye)])
        is_within = (self.legs.normals @ rays.T <= ROUNDING * np.abs(rays).max()).all(axis=(1, 2))
        if not any(
            _has(leg, eyes, distance).all() for leg in self._each_leg(np.flatnonzero(is_within))
        ):
            raise uncovered_view(
                eye,
                "Along a long or turning path, that region holds each frame's views, for its own "
                "eyes and those of the next and the last frame: compare nearer frames",
            )

    def require_rays(
        self, origins: Floats, directions: Floats, lengths: Floats, world_from_shape: Floats
    ) -> None:
        """Refuse rays that would miss objects within `lengths` times their directions."""
        shape_from_world = pose.invert(world_from_shape)
        starts, steps = np.broadcast_arrays(
            pose.apply(shape_from_world, origins), directions @ shape_from_world[:3, :3].T
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            lengths = np.minimum(lengths, self.sight.limit / np.linalg.norm(steps, axis=-1))
            first, last = part_in_box(starts, steps, lengths, grow(self.box, self.reach))
            ends = np.array([starts + steps * along[..., None] for along in (first, last)])
            strays = ends[:, first < last]
            for leg in self._each_leg(range(len(self.legs.radius))):
                strays = strays[:, ~_has(leg, strays).all(axis=0)]
        refuse_rays(strays.shape[1])

    def _each_leg(self, places: Sequence[int] | np.ndarray) -> Iterator[_Leg]:
        return (_Leg(*(column[place] for column in self.legs)) for place in places)


def _has(leg: _Leg, points: Floats, room: float = 0) -> Bools:
    """Say which points lie in a leg's region, with so much room left in its ball."""
    slack = ROUNDING * (1 + np.abs(leg.center).max() + leg.radius)
    is_in_ball = np.linalg.norm(points - leg.center, axis=-1) + room <= leg.radius + slack
    return np.asarray(is_in_ball & (points @ leg.normals.T <= leg.offsets + slack).all(axis=-1))


def _origins(frames: Walk) -> Floats:
    return np.concatenate([camera.corner_origins for frame in frames for camera in frame])


def _cuts(walks: list[Walk], distance: float) -> Iterator[list[int]]:
    """Yield for each walk the frames at which legs start, and its end. Rays go `distance` far."""
    lengths, turns = [], []
    for walk in walks:
        poses = np.array([frame[0].world_from_camera[:3] for frame in walk])
        steps = np.diff(poses, axis=0, prepend=poses[:1])
        lengths.append(np.linalg.norm(steps[..., 3], axis=1).cumsum())
        turns.append(np.linalg.norm(steps[..., :3], axis=(1, 2)).cumsum() / math.sqrt(2))
    shortest = distance / 8 if math.isfinite(distance) else ROUNDING
    length = max(shortest, sum(each[-1] for each in lengths) / LEGS)
    turn = max(LEAST_TURN, sum(each[-1] for each in turns) / LEGS)
    for gone, turned in zip(lengths, turns, strict=True):
        # An offset keeps the cuts away from the frames of an even path, where rounding would tell.
        numbers = np.floor(gone / length + turned / turn + math.pi / 100)
        yield [*np.unique(numbers, return_index=True)[1].tolist(), len(numbers)]


def _normals(rays: Floats, axes: Floats) -> Floats:
    """Return the outward normals of a pyramid about the z of `axes` that holds the rays."""
    local = rays @ axes
    if local[:, 2].min() <= 0:
        return np.zeros_like(OUTWARD)
    normals = OUTWARD.copy()
    normals[:4, 2] = -(local @ OUTWARD[:4].T / local[:, 2:]).max(axis=0)
    return np.asarray(normals / np.linalg.norm(normals, axis=1, keepdims=True) @ axes.T)


def farthest_seen(eyes: Floats, rays: Floats, box: Box, reach: float, sight: Sight) -> float:
    """Return how far from these eyes anything can show within the cone of these rays."""
    low, high = np.transpose(box)
    # For each of the box's six faces: where it is, where the eyes are, and how fast rays go out.
    faces, places = np.concatenate([-low, high]), np.hstack([-eyes, eyes])
    rates = np.hstack([-rays, rays]) / np.linalg.norm(rays, axis=1, keepdims=True)
    slowest, fastest = rates.min(axis=0), rates.max(axis=0)
    room, gaps = faces + reach - places.min(axis=0), places.max(axis=0) - (faces - sight.skin)
    with np.errstate(divide="ignore", invalid="ignore"):
        to_leave = np.where(slowest > 0, np.maximum(room, 0) / slowest, np.inf).min()
        to_enter = np.where(gaps > 0, np.where(fastest < 0, -gaps / fastest, np.inf), 0).max()
    to_corner = np.linalg.norm(np.maximum(room[:3], room[3:]))
    return float(min(to_leave, to_corner, to_enter + sight.horizon, sight.limit))
