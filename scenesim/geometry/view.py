"""What one camera sees."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.geometry import pose
from scenesim.geometry.arrays import Floats, Floats32, Ints32, require_kind
from scenesim.geometry.camera import Camera


@dataclass(frozen=True, eq=False)
class View:
    """What one camera sees, as images of shape (rows, columns). `render` makes one."""

    depth: Floats32
    """z in the camera's frame, in metres; for fisheye and equirectangular lenses, the distance.

    It is inf where the ray hit nothing, and NaN where it is unknown or the pixel is outside the
    image circle.
    """
    ids: Ints32 | None
    """The number of the scene's object at each pixel, with -1 for nothing.

    It is None for users' maps, and after `render(..., ids=False)`.
    """
    camera: Camera
    """The camera that saw it."""
    exact: bool = False
    """Whether the native renderer made it. If not, occlusion and flow first draw it again."""

    def __post_init__(self) -> None:
        require_kind(self.camera, Camera, "camera")
        self._require_shape(self.depth, "depth")
        if self.ids is not None:
            self._require_shape(self.ids, "ids")

    def _require_shape(self, image: ArrayLike, name: str) -> None:
        if (shape := np.asarray(image).shape) != self.camera.shape:
            raise InputError(
                f"{name} must have the camera's (rows, columns), {self.camera.shape}, got {shape}"
            )

    def distance(self) -> Floats:
        """Return the distance along each pixel's ray, in metres, shape (rows, columns)."""
        if self.camera.is_pinhole:
            x, y = self.camera.slopes()
            return np.asarray(self.depth * np.sqrt(1 + x**2 + y[:, None] ** 2))
        rays = self.camera.grid.rays()
        return np.asarray(self.depth * np.sqrt(np.einsum("...i,...i", rays, rays)))

    def points(self) -> Floats:
        """Return the seen points in the world, shape (rows, columns, 3); NaN where none is."""
        depth = np.where(np.isfinite(self.depth), self.depth, np.nan)
        points = self.camera.rays() @ self.camera.rotation.T
        origins = pose.apply(self.camera.world_from_camera, self.camera.origins())
        for axis in range(3):  # NumPy is slow to broadcast along a last axis of three
            points[..., axis] *= depth
            points[..., axis] += origins[..., axis]
        return points
