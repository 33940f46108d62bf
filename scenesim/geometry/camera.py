"""A camera: a lens, its pixels and a pose."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.geometry import pose
from scenesim.geometry.arrays import Bools, Floats, as_vector, assign
from scenesim.geometry.lens_keys import FOLDS, Focal, as_focal, choose_lens
from scenesim.geometry.lenses import Equirectangular, Lens, LensName, Pinhole
from scenesim.geometry.pixel_grid import BLOCK, PixelGrid, folds, slope_limits

MAX_SIDE = 16_384  # pixels
SQUARE = 1e-3  # focal lengths that differ by less than this share pass for square pixels
BULGE = 2e-3  # by what share of its span a curved border may pass the places tried on it
ALL_AROUND = np.concatenate([np.eye(3), -np.eye(3)])


@dataclass(frozen=True, eq=False, init=False)
class Camera:
    """A camera. Its axes are x right, y down and z forward, and `resolution` is (width, height).

    `lens` is one of:

    - "pinhole": give `fov_deg`, the full horizontal angle of the centred image, or `focal`, in
      pixels: one number, or (fx, fy). `distortion` is OpenCV's 4, 5 or 8 coefficients.
    - "fisheye": equidistant, or with the 4 coefficients of cv2.fisheye. `fov_deg`, 180 by default,
      is the angle across the image circle, which spans the image's width unless `focal` is given.
    - "equirectangular": the whole sphere, unless `fov_deg` or `focal` is given.
    - "orthographic": parallel rays from an image that is `width` metres wide, on the camera's plane
      z = 0. A point outside that image is never occluded for it.

    `principal_point` is the (column, row) of the optical axis, by default the image's centre.
    `position` is in metres. `rotation` (3 x 3, or a SciPy `Rotation`) takes the camera's axes to
    the world's; `look_at` instead turns it to a point and keeps it level. See docs/cameras.md.
    """

    optics: Lens
    focal: Focal
    """Pixels for each unit of x/z, each radian or each metre, as the lens has it. It is one number,
    or (fx, fy) if they differ.
    """
    resolution: tuple[int, int]
    position: Floats
    rotation: Floats
    principal_point: tuple[float, float]

    def __init__(
        self,
        *,
        resolution: tuple[int, int],
        fov_deg: float | None = None,
        focal: ArrayLike | None = None,
        position: ArrayLike = (0, 0, 0),
        rotation: object = None,
        look_at: ArrayLike | None = None,
        principal_point: ArrayLike | None = None,
        lens: LensName = "pinhole",
        distortion: ArrayLike | None = None,
        width: float | None = None,
    ) -> None:
        columns, rows = _as_resolution(resolution)
        optics, focal = choose_lens(lens, (columns, rows), fov_deg, focal, width, distortion)
        if rotation is not None and look_at is not None:
            raise InputError("give rotation or look_at, not both")
        place = as_vector(position, "position")
        if look_at is not None:
            rotation = pose.looking_along(as_vector(look_at, "look_at") - place)
        if principal_point is None:
            principal_point = ((columns - 1) / 2, (rows - 1) / 2)
        assign(
            self,
            optics=optics,
            focal=focal,
            resolution=(columns, rows),
            position=place,
            rotation=np.eye(3) if rotation is None else pose.as_rotation(rotation, "rotation"),
            principal_point=tuple(as_vector(principal_point, "principal_point", 2).tolist()),
        )
        self._refuse_fold()

    def _refuse_fold(self) -> None:
        if self.distortion and folds(self.grid):
            hint = ", or give the fov_deg of the image circle" if self.lens == "fisheye" else ""
            raise InputError(f"{FOLDS}: check it against focal and resolution{hint}")

    @property
    def lens(self) -> LensName:
        return self.optics.name

    @property
    def distortion(self) -> tuple[float, ...]:
        return self.optics.distortion

    @property
    def is_pinhole(self) -> bool:
        """Whether it is a pinhole without distortion, which keeps straight lines straight."""
        return isinstance(self.optics, Pinhole)

    def require_pinhole(self, purpose: str) -> None:
        if not self.is_pinhole:
            raise InputError(
                f"{purpose} needs a pinhole without distortion, and cannot take {self.optics.noun}"
            )

    @property
    def grid(self) -> PixelGrid:
        return PixelGrid(self.optics, self.focal_xy, self.principal_point, self.resolution)

    @property
    def shape(self) -> tuple[int, int]:
        """The (rows, columns) of its images."""
        return self.resolution[1], self.resolution[0]

    @property
    def focal_xy(self) -> tuple[float, float]:
        """The focal length in pixels' widths, and in their heights."""
        return self.focal if isinstance(self.focal, tuple) else (self.focal, self.focal)

    @property
    def fx(self) -> float:
        """A pinhole's columns for each unit of x/z: a disparity is fx times baseline over z."""
        self.require_pinhole("a focal length")
        return self.focal_xy[0]

    @property
    def pixel_aspect(self) -> float:
        """A pixel's width over its height. Stretching y by this makes the pixels square."""
        fx, fy = self.focal_xy
        return fy / fx

    @property
    def has_square_pixels(self) -> bool:
        return math.isclose(*self.focal_xy, rel_tol=SQUARE)

    def square_focal(self, purpose: str) -> float:
        """Return the one focal length, for a `purpose` that needs a pinhole with square pixels."""
        self.require_pinhole(purpose)
        fx, fy = self.focal_xy
        if not self.has_square_pixels:
            raise InputError(
                f"{purpose} needs square pixels, but the focal lengths are {fx:g} and {fy:g}"
            )
        return fx

    @property
    def fov_deg(self) -> float:
        """The full horizontal angle of the centred image."""
        half_width = self.resolution[0] / 2 / self.focal_xy[0]
        x, _, z = self.optics.ray(*self.optics.clamp(half_width * np.array([-1, 1]), np.zeros(2)))
        left, right = map(math.atan2, *(np.broadcast_to(part, 2) for part in (x, z)))
        return round(math.degrees(right - left), 8)

    @property
    def wraps(self) -> bool:
        """Whether its last column lies beside its first. Flow then ends modulo the width."""
        turn = 2 * math.pi * self.focal_xy[0]
        return isinstance(self.optics, Equirectangular) and math.isclose(turn, self.resolution[0])

    @cached_property
    def intrinsics(self) -> Floats:
        """OpenCV's 3 x 3 matrix. For a pinhole, it takes a point to z (column, row, 1)."""
        (fx, fy), (column, row) = self.focal_xy, self.principal_point
        return np.array([[fx, 0, column], [0, fy, row], [0, 0, 1]])

    @cached_property
    def world_from_camera(self) -> Floats:
        """Its pose, as a 4 x 4 matrix."""
        return pose.rigid(self.rotation, self.position)

    @cached_property
    def camera_from_world(self) -> Floats:
        """The inverse of its pose."""
        return pose.invert(self.world_from_camera)

    @cached_property
    def pixels_from_world(self) -> Floats:
        """The 3 x 4 matrix that takes a point (x, y, z, 1) of the world to z (column, row, 1)."""
        self.require_pinhole("a projection matrix")
        return np.asarray(self.intrinsics @ self.camera_from_world[:3])

    @cached_property
    def corner_rays(self) -> Floats:
        """World directions whose cone holds all its rays, shape (n, 3).

        A pinhole's pass through the image's outer corners. A field of 180 degrees has six, which
        point every way.
        """
        return self.bounding_rays(BULGE)

    def bounding_rays(self, margin: float) -> Floats:
        """Return `corner_rays`, with another margin beyond a border that is curved."""
        if self.is_pinhole:
            limits = self.grid.edges()
        elif (found := slope_limits(self.grid)) is None:
            return ALL_AROUND
        else:
            limits = found + margin * (found - found[::-1])
        return np.asarray(_corners(limits, 1) @ self.rotation.T)

    @property
    def corner_origins(self) -> Floats:
        """World points whose hull holds the origins of its rays: its position, or four corners."""
        if self.optics.has_centre:
            return self.position[None]
        return pose.apply(self.world_from_camera, _corners(self.grid.edges().round(12), 0))

    def slopes_at(self, pixels: ArrayLike) -> Floats:
        """Return a pinhole's (x/z, y/z) at some (column, row), shape (..., 2)."""
        self.require_pinhole("a pixel's slope")
        return self._places(pixels)

    def pixels_at(self, slopes: ArrayLike) -> Floats:
        """Undo `slopes_at`."""
        self.require_pinhole("a pixel's slope")
        return np.asarray(np.multiply(slopes, self.focal_xy) + self.principal_point)

    def slopes(self) -> tuple[Floats, Floats]:
        """Return a pinhole's x/z for each column and y/z for each row, at the pixels' centres."""
        self.require_pinhole("a pixel's slope")
        return self.grid.places()

    def _places(self, pixels: ArrayLike) -> Floats:
        return np.asarray(np.subtract(pixels, self.principal_point) / self.focal_xy)

    def rays(self) -> Floats:
        """Return each pixel's ray in the camera's frame, shape (rows, columns, 3).

        A pixel sees its origin plus its depth times its ray. So a ray has z = 1, or length 1 for
        fisheye and equirectangular lenses. Outside the image circle it is NaN.
        """
        if self.is_pinhole:
            x, y = self.slopes()
            return np.stack(np.broadcast_arrays(x, y[:, None], 1.0), axis=-1)
        return self.grid.rays()

    def origins(self) -> Floats:
        """Return where the rays start in the camera's frame, to broadcast with `rays()`."""
        if self.optics.has_centre:
            return np.zeros(3)
        a, b = self.grid.places()
        return np.stack(np.broadcast_arrays(a, b[:, None], 0.0), axis=-1)

    def rays_at(self, pixels: ArrayLike) -> tuple[Floats, Floats]:
        """Return the origins and the rays at some (column, row), each of shape (..., 3)."""
        a, b = np.moveaxis(self._places(pixels), -1, 0)
        rays = np.stack(np.broadcast_arrays(*self.optics.ray(a, b), a)[:3], axis=-1)
        if self.optics.has_centre:
            return np.zeros_like(rays), rays
        return np.stack([a, b, np.zeros_like(a)], axis=-1), rays

    def has_ray(self) -> Bools:
        """Say for each pixel whether it lies within the image circle."""
        if self.is_pinhole:
            return np.ones(self.shape, np.bool_)
        return np.concatenate([np.isfinite(rays[..., 2]) for _, rays in self.grid.ray_blocks()])

    def solid_angles(self) -> Floats:
        """Return each pixel's solid angle in steradians; NaN outside the image circle."""
        return self.grid.solid_angles()

    def project(self, points: ArrayLike) -> Floats:
        """Return the (column, row) of world points, shape (..., 2).

        They are NaN for points that the lens does not take in: those behind a pinhole, or past a
        fold of the distortion, which OpenCV would put back in the image.
        """
        if np.shape(points)[-1:] != (3,):
            raise InputError(f"points must have shape (..., 3), got {np.shape(points)}")
        flat, transform = np.reshape(points, (-1, 3)), self.camera_from_world
        pixels = np.empty((len(flat), 2))
        for start in range(0, len(flat), BLOCK):
            part = slice(start, start + BLOCK)
            local = transform[:3, :3] @ flat[part].T + transform[:3, 3:]
            for axis, places in enumerate(self.optics.project(*local)):
                pixels[part, axis] = places * self.focal_xy[axis] + self.principal_point[axis]
        return pixels.reshape(*np.shape(points)[:-1], 2)

    def holds(self, pixels: Floats) -> Bools:
        """Say which (column, row) from `project` lie in the image."""
        (width, height), columns, rows = self.resolution, pixels[..., 0], pixels[..., 1]
        across = self.wraps or (columns >= -0.5) & (columns < width - 0.5)
        return np.asarray(across & (rows >= -0.5) & (rows < height - 0.5))

    def moved(self, transform: Floats) -> "Camera":
        """Return this camera after a rigid 4 x 4 transform of the world."""
        world_from_camera = pose.as_transform(transform, "transform") @ self.world_from_camera
        return self.placed(world_from_camera[:3, 3].copy(), world_from_camera[:3, :3].copy())

    def placed(self, position: Floats, rotation: Floats, shift: float = 0) -> "Camera":
        """Return its lens at another pose, with the image shifted by some columns.

        Nothing is checked, since a long path takes many thousands of these.
        """
        column, row = self.principal_point
        placed = object.__new__(Camera)
        assign(
            placed,
            optics=self.optics,
            focal=self.focal,
            resolution=self.resolution,
            principal_point=(column + shift, row),
            position=position,
            rotation=rotation,
        )
        return placed

    def with_pixels(
        self, resolution: ArrayLike, principal_point: ArrayLike, focal: ArrayLike | None = None
    ) -> "Camera":
        """Return its lens at its pose, with other pixels. Any past a fold have no ray."""
        changed = self.placed(self.position, self.rotation)
        assign(
            changed,
            focal=self.focal if focal is None else as_focal(focal),
            resolution=_as_resolution(resolution),
            principal_point=tuple(as_vector(principal_point, "principal_point", 2).tolist()),
        )
        return changed

    def zoomed(self, scale: float, resolution: ArrayLike, first: ArrayLike = (0, 0)) -> "Camera":
        """Return it with pixels `scale` times as fine, from the corner of the pixel `first` on."""
        principal_point = (np.subtract(self.principal_point, first) + 0.5) * scale - 0.5
        return self.with_pixels(resolution, principal_point, np.multiply(self.focal, scale))

    def cropped(self, box: tuple[slice, slice]) -> "Camera":
        """Return the camera whose image is `image[box]` of this one's. The box may have steps."""
        if not (isinstance(box, Sequence) and list(map(type, box)) == [slice, slice]):
            raise InputError(f"box must be rows and columns, as in np.s_[10:50, :], got {box!r}")
        rows, columns = (range(size)[part] for size, part in zip(self.shape, box, strict=True))
        steps = columns.step, rows.step
        if not (rows and columns and min(steps) > 0):
            raise InputError(f"box must run forwards over some pixels of the image, got {box!r}")
        principal_point = np.subtract(self.principal_point, (columns.start, rows.start)) / steps
        return self.with_pixels(
            (len(columns), len(rows)), principal_point, np.divide(self.focal, steps)
        )

    def resized(self, resolution: tuple[int, int]) -> "Camera":
        """Return a camera with the same horizontal field of view and other pixels."""
        scale = as_vector(resolution, "resolution", 2)[0] / self.resolution[0]
        shift = np.subtract(self.principal_point, (np.array(self.resolution) - 1) / 2)
        principal_point = (np.array(resolution) - 1) / 2 + shift * scale
        resized = self.with_pixels(resolution, principal_point, np.multiply(self.focal, scale))
        resized._refuse_fold()
        return resized


def _as_resolution(resolution: ArrayLike) -> tuple[int, int]:
    columns, rows = as_vector(resolution, "resolution", 2).tolist()
    if not all(1 <= side <= MAX_SIDE and side == int(side) for side in (columns, rows)):
        raise InputError(
            f"resolution must be two whole numbers from 1 to {MAX_SIDE}, got {resolution!r}"
        )
    return int(columns), int(rows)


def _corners(limits: Floats, z: float) -> Floats:
    (left, top), (right, bottom) = limits.tolist()
    return np.array([(left, top, z), (left, bottom, z), (right, top, z), (right, bottom, z)])
