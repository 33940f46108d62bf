"""The depth maps that a fit is given: their backdrop taken out, and their pixels thinned."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from scenesim.errors import InputError
from scenesim.fits.clutter.backdrop import Backdrop, find_backdrop
from scenesim.fits.clutter.counts import find_faces
from scenesim.geometry import Camera, View
from scenesim.geometry.arrays import Floats, Floats32

PILOT_MAPS = 20  # that decide how all are counted
LENS_TOLERANCE = 0.02


@dataclass(frozen=True, eq=False)
class ClutterMaps:
    """`count` views, read one at a time. All that is deeper than `beyond` is backdrop."""

    view: Callable[[int], View]
    count: int
    beyond: float | None = None
    eyes: tuple[Camera, ...] = ()  # the first map's one or two, from left to right
    _backdrops: dict[int, Backdrop | None] = field(default_factory=dict)

    @cached_property
    def camera(self) -> Camera:
        """The first map's lens, at the origin."""
        return thin_camera(self.view(0).camera, 1)

    @cached_property
    def span(self) -> tuple[float, float]:
        """About where the slab's faces are."""
        ends = [find_faces(self._clear_backdrop(i)[0]) for i in range(min(self.count, PILOT_MAPS))]
        if not any(ends):
            raise InputError("the maps show no clutter: only a backdrop, sky or unknown pixels")
        near, far = np.median([each for each in ends if each], axis=0).tolist()
        if far < 1.01 * near:
            raise InputError(f"the maps show no slab of clutter: their points lie at {near:.4g} m")
        return near, far

    def depths(self, stride: int = 1, limit: int | None = None) -> Iterator[Floats32]:
        """Yield every `stride`th pixel of each map, with inf for rays that pass the clutter."""
        for index in range(min(self.count, limit or self.count)):
            depth, behind = self._clear_backdrop(index)
            # Rays that the backdrop cuts short are left out, whatever the clutter does to them.
            depth[behind * self.span[1] > 1] = np.nan
            yield np.ascontiguousarray(depth[::stride, ::stride])

    def pilot_depths(self) -> Iterator[Floats32]:
        """Yield the first maps as far as `beyond`, with any plane that lies behind the clutter."""
        for index in range(min(self.count, PILOT_MAPS)):
            depth = self.view(index).depth
            yield np.where(depth > (self.beyond or np.inf), np.float32(np.inf), depth)

    def backdrop(self) -> Floats | None:
        """The median plane, if most of the maps read so far have one."""
        forms = [each.form for each in self._backdrops.values() if each]
        return np.median(forms, axis=0) if 2 * len(forms) > len(self._backdrops) else None

    def _clear_backdrop(self, index: int) -> tuple[Floats32, Floats]:
        """A map without its backdrop, and the backdrop's inverse depth."""
        view = self.view(index)
        depth, camera = view.depth.copy(), view.camera
        focal, first = camera.square_focal("fitting clutter"), self.camera.fx
        if abs(focal / first - 1) > LENS_TOLERANCE:
            raise InputError(
                f"map {index} has a focal length of {focal:g} pixels, and the first has "
                f"{first:g}: fit the maps of one camera at a time"
            )
        if camera.resolution != self.camera.resolution:
            raise InputError(
                f"map {index} has {camera.resolution} pixels, and the first has "
                f"{self.camera.resolution}: fit the maps of one size at a time"
            )
        if self.beyond:
            depth[depth > self.beyond] = np.inf
        elif index not in self._backdrops:
            self._backdrops[index] = find_backdrop(depth, camera)
        if not (backdrop := self._backdrops.get(index)):
            return depth, np.zeros(depth.shape)
        behind = backdrop.inverse_depth(camera)
        depth[1 / depth <= behind * (1 + backdrop.tolerance)] = np.inf
        return depth, behind


def thin_camera(camera: Camera, stride: int) -> Camera:
    """Return the camera, unposed, whose image is `image[::stride, ::stride]`."""
    return camera.cropped(np.s_[::stride, ::stride]).placed(np.zeros(3), np.eye(3))
