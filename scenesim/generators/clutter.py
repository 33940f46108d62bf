"""Clutter: disks, squares, spheres or copies of a mesh, scattered at random in a slab."""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from scenesim.errors import InputError, NoTheory
from scenesim.generators.base import MAX_PRIMITIVES, as_rng, as_route
from scenesim.generators.clutter_keys import ClutterKeys
from scenesim.generators.coloring import colored
from scenesim.generators.orientations import draw_axes
from scenesim.generators.positions import (
    Region,
    choose_region,
    draw_centers,
    draw_counted,
    expected_count,
)
from scenesim.geometry import Camera, Disks, Instances, Scene, Shape, Spheres, Squares
from scenesim.geometry.arrays import Floats
from scenesim.geometry.corridor import Sight, farthest_seen
from scenesim.geometry.shapes import Traits, unchecked
from scenesim.geometry.volume import UNBOUNDED, Range
from scenesim.settings import SettingError
from scenesim.theory.leaves import inclination_nodes, projection
from scenesim.theory.medium import Layer
from scenesim.theory.sight_lines import Cloud

FINE = 128  # nodes that stand for a distribution of sizes or angles, to better than 1e-5
COPY_COST = 4  # primitives that take as much memory as the matrices of one copy of a mesh
OPAQUE = 21  # the optical depth that one ray in a billion gets through
STICKING_OUT = 0.05  # the share of hits that default bins may leave in front of a slab


class Clutter(ClutterKeys):
    """Objects whose centres lie at random between two depths, without lateral limit by default.

    Give one size: `radius`, `width`, `equivalent_radius` or `scale`. Each takes a number or a
    distribution, such as `{ uniform = [0.01, 0.05] }`. Give one amount: `density`, `attenuation`,
    `leaf_area_index` or `count`.

    Conditions that differ only in `color`, `luminance` or `clear` share their objects.
    """

    depends_on_view: ClassVar[bool] = True
    not_drawing: ClassVar[set[str]] = {"motion", "color", "luminance"}

    def sample(self, cameras: Camera | Sequence[Camera], rng: np.random.Generator | int) -> Shape:
        """Draw all the objects that can show in these cameras, or hide a point from one of them.

        `rng` is a NumPy Generator or a seed. Views from other cameras are refused if they could
        miss objects.
        """
        if self.clear:
            raise SettingError("needs the targets of a study: use its scene() or trial()", "clear")
        return self._draw(as_route(cameras), as_rng(rng))

    def _draw(self, cameras: Camera | Sequence[Camera], rng: np.random.Generator) -> Shape:
        if self.count is None:
            return self._draw_poisson(cameras, rng)
        centers = draw_counted(self._box, self.count, self._profile, rng)
        sizes = self._sizes.draw(self.count, rng) * self._size_factor
        return self._colored(
            self._shapes(centers, sizes, rng, Traits(name=self.name)), centers, rng
        )

    def _draw_poisson(self, cameras: Camera | Sequence[Camera], rng: np.random.Generator) -> Shape:
        volume = self._volume(cameras)
        peak = self.mean_density * max(self._profile)
        if (count := expected_count(volume, peak, self.clumps)) > MAX_PRIMITIVES:
            raise InputError(
                f"this would be about {count:.3g} objects; the limit is {MAX_PRIMITIVES:,}"
            )
        centers = draw_centers(volume, peak, self.clumps, rng)
        if self.profile is not None:
            depths = np.linspace(*self.depth, len(self.profile))
            chance = np.interp(centers[:, 2], depths, self.profile) / max(self.profile)
            centers = centers[rng.random(len(centers)) < chance]
        sizes = self._sizes.draw(len(centers), rng) * self._size_factor
        if len(sizes) > 1:  # the margin was for the largest
            near = volume.holds(centers, sizes * self._reach_per_size)
            centers, sizes = np.compress(near, centers, axis=0), sizes[near]
        shape = self._shapes(centers, sizes, rng, Traits(name=self.name, volume=volume))
        return self._colored(shape, centers, rng)

    def _colored(self, shape: Shape, centers: Floats, rng: np.random.Generator) -> Shape:
        return colored(shape, self.color, self.luminance, centers[:, 2], self.depth, rng)

    @property
    def coloring(self) -> object:
        return self.color, self.luminance

    def _shapes(
        self, centers: Floats, sizes: Floats, rng: np.random.Generator, traits: Traits
    ) -> Shape:
        radii = sizes if len(sizes) == len(centers) else sizes[0]  # or one for all
        if self.shape == "sphere":
            return Spheres(centers, radii, **traits)
        if self.shape == "disk" and self._orientation == "facing":
            return Disks(centers, self.axis, radii, **traits)
        turn = partial(draw_axes, self._orientation, self.axis, len(centers), rng)
        if self.shape == "disk":
            return Disks(centers, turn()[2], radii, **traits)
        if self.mesh is None:
            halves = turn(sizes / 2)
            return unchecked(Squares, traits, centers=centers, half_u=halves[0], half_v=halves[1])
        element = self.mesh.load()
        transforms = np.tile(np.eye(4), (len(centers), 1, 1))
        # The mesh's up, -y, becomes the normal on the viewer's side of the axis.
        x, y, z = turn(sizes)
        linear = np.stack([x, z, -y], axis=-1)
        transforms[:, :3, :3] = linear
        transforms[:, :3, 3] = centers - linear @ element.center
        return Instances(element, transforms, **traits)

    def _volume(self, cameras: Camera | Sequence[Camera]) -> Region:
        peak = self.mean_density * max(self._profile)
        return choose_region(as_route(cameras), self._box, self._reach, self._sight, peak)

    @cached_property
    def _sight(self) -> Sight:
        """The horizon is for the clearest direction, at the thinnest part of the profile."""
        shown = 0.0 if self.mesh else 1.0  # a mesh hides an unknown part of itself
        if self.shape in ("disk", "square"):
            angles = np.radians(np.arange(91))
            shown = float(projection(inclination_nodes(self._orientation), angles).min())
        silhouette, skin = self._mean_area * shown, self._reach
        if self.clumps:  # a clump's objects hide each other; this is a lower bound on the rest
            area = 2 * math.pi * self.clumps.spread**2 / self.clumps.size
            silhouette, skin = area * math.log1p(silhouette / area), skin + 2 * self.clumps.spread
        attenuation = self.mean_density * min(self._profile) * silhouette if shown > 1e-9 else 0
        horizon = OPAQUE / attenuation if attenuation and not self.clear else math.inf
        return Sight(horizon, skin, self.sight_distance or math.inf)

    def build(self, cameras: Sequence[Camera], rng: np.random.Generator) -> Scene:
        return Scene(self._draw(cameras, rng))

    def anchor(self) -> Floats:
        ranges = self.x_range or (0, 0), self.y_range or (0, 0), self.depth
        return np.array([(low + high) / 2 for low, high in ranges])

    def primitives(self, cameras: Sequence[Camera]) -> float:
        peak = self.mean_density * max(self._profile)
        count = self.count or expected_count(self._volume(cameras), peak, self.clumps)
        return count * (max(len(self.mesh.load().faces) / 50, COPY_COST) if self.mesh else 1)

    def depth_range(self) -> tuple[float, float]:
        return self.depth

    def bounds(self) -> tuple[Range, Range, Range]:
        """In depth these are the centres' own, unless much that is seen would stick out of them."""
        reach, (near, far) = self._reach, self.depth
        x, y = (span or UNBOUNDED for span in (self.x_range, self.y_range))
        is_flat = self.shape in ("disk", "square") and self._projection > 1 - 1e-9
        # About how far before its centre an object is hit, and how deep rays get into the slab.
        lead = reach if self.shape == "sphere" else 0 if is_flat else reach / 4
        per_metre = max(self.mean_density * math.pi * self.object_radius() ** 2, 1 / (far - near))
        if lead * per_metre > STICKING_OUT:
            near, far = near - reach, far + reach
        return (x[0] - reach, x[1] + reach), (y[0] - reach, y[1] + reach), (near, far)

    def bounds_for(self, camera: Camera, has_trajectory: bool) -> tuple[Range, Range, Range]:
        box, ahead = self.bounds(), camera.corner_rays[:, 2]
        is_endless = ahead.min() <= 0 <= ahead.max() and not np.isfinite(box).all()
        distance = self._sight.limit
        if is_endless or has_trajectory:
            rays = camera.corner_origins, camera.corner_rays
            distance = farthest_seen(*rays, self._box, self._reach, self._sight)
        distance += float(np.abs(camera.corner_origins - camera.position).max())
        x, y, z = (
            (max(low, place - distance), min(high, place + distance))
            for (low, high), place in zip(box, camera.position.tolist(), strict=True)
        )
        return x, y, z

    def _require_all_in_sight(self) -> None:
        if self._sight.limit < math.inf:
            raise NoTheory(f"{self.name!r} is complete only within its sight_distance")

    def object_radius(self) -> float:
        return math.sqrt(self._mean_area * (0.5 if self.mesh else self._projection) / math.pi)

    def layers(self, cameras: Sequence[Camera]) -> tuple[Layer]:
        self._require_all_in_sight()
        if self.shape == "mesh" or self.clumps:
            raise NoTheory(f"no closed form covers {self.name!r}, which has meshes or clumps")
        if self._volume(cameras).is_cut_by_box:
            raise NoTheory(f"the x_range or y_range of {self.name!r} ends within the view")
        sizes, weights = self._sizes.nodes()
        layer = Layer(
            shape=self.shape,
            depth=self.depth,
            density=self.mean_density,
            sizes=tuple(zip((sizes * self._size_factor).tolist(), weights.tolist(), strict=True)),
            inclinations=inclination_nodes(self._orientation),
            axis=self._axis,
            profile=self._profile,
        )
        return (layer,)

    def clouds(self) -> tuple[Cloud]:
        self._require_all_in_sight()
        grain: Any = self.shape
        if self.mesh:
            element = self.mesh.load()
            x, y, z = (element.vertices - element.center).T
            grain = np.column_stack([x, -z, y])[element.faces]
        sizes, weights = self._sizes.nodes(FINE)
        cloud = Cloud(
            grain=grain,
            box=self._box,
            density=self.mean_density,
            sizes=tuple(zip((sizes * self._size_factor).tolist(), weights.tolist(), strict=True)),
            inclinations=inclination_nodes(self._orientation, FINE),
            axis=self._axis,
            profile=self._profile,
            clumps=(self.clumps.size, self.clumps.spread) if self.clumps else None,
        )
        return (cloud,)

    def files(self) -> tuple[Path, ...]:
        return self.mesh.files() if self.mesh else ()
