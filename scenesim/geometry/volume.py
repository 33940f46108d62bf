"""The part of a slab that some cameras can see, for sampling clutter and for guarding it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scenesim.errors import InputError
from scenesim.geometry import pose
from scenesim.geometry.arrays import Bools, Floats
from scenesim.geometry.camera import Camera

Range = tuple[float, float]
Box = tuple[Range, Range, Range]
UNBOUNDED = (-math.inf, math.inf)
SLICES = 32  # boxes that a volume is cut into along z for sampling
ROUNDING = 1e-10  # how far a ray may seem to stray, relative to its coordinates


@dataclass(frozen=True, eq=False)
class Volume:
    """A box of centres, cut down to a pyramid that holds every ray that will be asked about.

    The pyramid's four sides bound -x, -y, x and y by `offsets + slopes * z`. It holds each
    camera's view, and every line from any of the eyes to any point that another one sees.
    """

    box: tuple[Range, Range, Range]  # x, y and z of the centres
    reach: float  # how far an object extends from its centre
    offsets: Floats
    slopes: Floats
    cameras: tuple[Camera, ...]  # known to be covered

    @classmethod
    def covering(
        cls, cameras: Sequence[Camera], box: tuple[Range, Range, Range], reach: float
    ) -> "Volume":
        if not cameras:
            raise InputError(
                "clutter is sampled for the cameras that will see it: give at least one"
            )
        rays = np.concatenate([camera.corner_rays for camera in cameras])
        eyes = np.concatenate([camera.corner_origins for camera in cameras])
        heading = np.sign(rays[0, 2])
        if (rays[:, 2] * heading).min() <= 0:
            if not np.isfinite(box).all():
                raise InputError(
                    "the view runs along the clutter's slab, so it would hold endless objects: "
                    "turn the view, narrow it to under 180 degrees, or bound the clutter with "
                    "x_range and y_range"
                )
            return cls(box, reach, np.full(4, np.inf), np.zeros(4), tuple(cameras))
        # Rounding makes the scene the same at every resolution, whose rays differ in the last bit.
        slopes = heading * np.round((_sideways(rays) / np.abs(rays[:, 2:])).max(axis=0), 12)
        offsets = (_sideways(eyes) - slopes * eyes[:, 2:]).max(axis=0)
        return cls(box, reach, offsets, slopes, tuple(cameras))

    def _limits(self, z: Floats, margin: float) -> Floats:
        """Bounds on -x, -y, x and y of the points at depth z within `margin` of the pyramid."""
        return np.stack([self._limit(side, z, margin) for side in range(4)], axis=-1)

    def _limit(self, side: int, z: Floats, margin: float | Floats) -> Floats:
        slope = self.slopes[side]
        return np.asarray(self.offsets[side] + z * slope + margin * np.hypot(1, slope))

    def grown(self, margin: float) -> "Volume":
        """Return the volume with its box and its reach grown by `margin` on every side."""
        return replace(self, box=grow(self.box, margin), reach=self.reach + margin)

    @property
    def is_cut_by_box(self) -> bool:
        """Whether the box's sides, not only its near and far faces, leave out objects in view."""
        (x_lo, x_hi), (y_lo, y_hi), depth = self.box
        limits = self._limits(np.array(depth), self.reach)
        return bool((limits > (-x_lo, -y_lo, x_hi, y_hi)).any())

    @cached_property
    def boxes(self) -> tuple[Floats, Floats]:
        """The low corners and the sizes of boxes that hold every centre within reach of a ray."""
        (x_lo, x_hi), (y_lo, y_hi), depth = self.box
        z = np.linspace(*depth, SLICES + 1)
        limits = self._limits(z, self.reach)
        limits = np.minimum(np.maximum(limits[:-1], limits[1:]), (-x_lo, -y_lo, x_hi, y_hi))
        low = np.column_stack([-limits[:, :2], z[:-1]])
        return low, np.maximum(np.column_stack([limits[:, 2:], z[1:]]) - low, 0)

    def holds(self, points: Floats, margin: float | Floats) -> Bools:
        """Say which points are within `margin` of every side of the pyramid."""
        (x, y, z), inside = points.T, np.ones(len(points), np.bool_)
        for side, outward in enumerate((-x, -y, x, y)):
            inside &= outward <= self._limit(side, z, margin)
        return inside

    def require(self, camera: Camera, world_from_shape: Floats, eye: Floats | None = None) -> None:
        """Refuse a view, or the lines from `eye` to what it sees, that would miss objects."""
        known_eye = eye is None or any(eye is known.position for known in self.cameras)
        if world_from_shape is pose.IDENTITY and known_eye and camera in self.cameras:
            return
        shape_from_world = pose.invert(world_from_shape)
        origins = camera.corner_origins
        eyes = pose.apply(shape_from_world, [*origins, origins[0] if eye is None else eye])
        # Without the margin that the pyramid has, so that a part of a covered view is covered.
        if not self._covers(eyes, camera.bounding_rays(0) @ shape_from_world[:3, :3].T):
            cure = "Pass every camera and eye to sample(), as in clutter.sample([left, right], rng)"
            raise uncovered_view(eye, cure)

    def require_rays(
        self, origins: Floats, directions: Floats, lengths: Floats, world_from_shape: Floats
    ) -> None:
        """Refuse rays that would miss objects within `lengths` times their directions."""
        shape_from_world = pose.invert(world_from_shape)
        starts = pose.apply(shape_from_world, origins)
        outward = np.column_stack([_sideways(np.eye(3)).T[:, :2], -self.slopes]).T
        scale = 1 + np.nanmax(np.abs(starts), initial=0)
        beyond = starts @ outward - self.offsets - ROUNDING * scale
        rates = directions @ (shape_from_world[:3, :3].T @ outward)
        if not ((beyond > 0).any() or (rates > 0).any()):
            return
        # Only the part of a ray that lies within reach of the box can miss anything.
        steps = directions @ shape_from_world[:3, :3].T
        with np.errstate(divide="ignore", invalid="ignore"):
            inside = part_in_box(starts, steps, lengths, grow(self.box, self.reach))
            first, last = (end[..., None] for end in inside)
            rates -= ROUNDING * np.linalg.norm(steps, axis=-1, keepdims=True)
            strays = (first < last) & (beyond + rates * np.where(rates > 0, last, first) > 0)
        refuse_rays(int(np.count_nonzero(strays.any(axis=-1))))

    def _covers(self, eyes: Floats, rays: Floats) -> bool:
        """Whether the hull of the rays from all the eyes stays in the pyramid within the slab."""
        (x_lo, x_hi), (y_lo, y_hi), (near, far) = self.box
        faces = np.array([near - self.reach, far + self.reach])
        # The hull's corners are the eyes, and where its edges cross the slab's faces.
        first, second = np.triu_indices(len(eyes), 1)
        starts = np.concatenate([np.repeat(eyes, len(rays), axis=0), eyes[first]])
        steps = np.concatenate([np.tile(rays, (len(eyes), 1)), eyes[second] - eyes[first]])
        ends = np.repeat([1e300, 1], [len(eyes) * len(rays), len(first)])
        with np.errstate(divide="ignore", invalid="ignore"):
            along = (faces[:, None] - starts[:, 2]) / steps[:, 2]
            crossings = starts + along[..., None] * steps
        crosses = (along >= 0) & (along <= ends)
        inside = (eyes[:, 2] >= faces[0]) & (eyes[:, 2] <= faces[1])
        corners = np.concatenate([crossings[crosses], eyes[inside]])
        beyond = _sideways(corners) > self._limits(
            corners[:, 2], ROUNDING * (1 + np.abs(corners).max(initial=0))
        )
        endless = rays[:, 2].min() <= 0 <= rays[:, 2].max()
        # A side that lies outside the box cuts nothing off.
        cuts = self._limits(faces, self.reach).min(axis=0) < (-x_lo, -y_lo, x_hi, y_hi)
        return not (cuts & (beyond.any(axis=0) | (endless and len(corners) > 0))).any()


def grow(box: Box, margin: float) -> Box:
    x, y, z = ((low - margin, high + margin) for low, high in box)
    return x, y, z


def part_in_box(starts: Floats, steps: Floats, lengths: Floats, box: Box) -> tuple[Floats, Floats]:
    """Return after how many steps each ray enters a box, and leaves it or ends."""
    low, high = np.transpose(box)
    crossings = (low - starts) / steps, (high - starts) / steps
    first = np.maximum(np.minimum(*crossings).max(axis=-1), 0)
    return first, np.minimum(np.maximum(*crossings).min(axis=-1), lengths)


def uncovered_view(eye: Floats | None, cure: str) -> InputError:
    """Return the error for a view, or for the lines to it from `eye`, that would miss objects."""
    what = "this camera" if eye is None else f"the eye at {np.round(eye, 6).tolist()}"
    return InputError(
        f"{what} would look outside the region where the clutter was sampled, and see too few "
        f"objects. {cure}"
    )


def refuse_rays(strays: int) -> None:
    if strays:
        raise InputError(
            f"{strays:,} of the rays would pass outside the region where the clutter was "
            "sampled, and meet too few objects: give sample() cameras whose views hold them"
        )


def _sideways(points: Floats) -> Floats:
    return np.concatenate([-points[:, :2], points[:, :2]], axis=1)
