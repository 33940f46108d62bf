"""Clutter: disks, squares, spheres or copies of a mesh, scattered at random in a slab."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from scenesim.errors import InputError, NoTheory
from scenesim.generators.base import MAX_PRIMITIVES, Generator, as_rng, as_route
from scenesim.generators.clearance import Clearance
from scenesim.generators.coloring import Luminance, Palette, colored
from scenesim.generators.mesh_file import MeshFile
from scenesim.generators.orientations import draw_axes
from scenesim.generators.positions import (
    Clumps,
    Region,
    choose_region,
    draw_centers,
    draw_counted,
    expected_count,
)
from scenesim.generators.sizes import MixedSizes
from scenesim.geometry import Camera, Disks, Instances, Scene, Shape, Spheres, Squares
from scenesim.geometry.arrays import Floats, unit
from scenesim.geometry.corridor import Sight, farthest_seen
from scenesim.geometry.shapes import Traits
from scenesim.geometry.volume import UNBOUNDED, Range
from scenesim.settings import Interval, NonNegative, Number, Positive, SettingError, Vector, Whole
from scenesim.theory.leaves import Distribution, inclination_nodes, projection
from scenesim.theory.medium import Layer
from scenesim.theory.sight_lines import Cloud

FINE = 128  # nodes that stand for a distribution of sizes or angles, to better than 1e-5
COPY_COST = 4  # primitives that take as much memory as the matrices of one copy of a mesh
OPAQUE = 21  # the optical depth that one ray in a billion gets through
STICKING_OUT = 0.05  # the share of hits that default bins may leave in front of a slab


class Clutter(Generator):
    """Objects whose centres lie at random between two depths, without lateral limit by default.

    Give one size: `radius`, `width`, `equivalent_radius` or `scale`. Each takes a number or a
    distribution, such as `{ uniform = [0.01, 0.05] }`. Give one amount: `density`, `attenuation`,
    `leaf_area_index` or `count`.

    Conditions that differ only in `color`, `luminance` or `clear` share their objects.
    """

    kind: Literal["clutter"] = "clutter"
    shape: Literal["disk", "square", "sphere", "mesh"] = "disk"
    """The shape of each object."""
    mesh: MeshFile | None = None
    """The file that `shape = "mesh"` scatters. Its up axis counts as its normal."""
    radius: Positive | MixedSizes | None = None
    """Of a disk or a sphere, in metres."""
    width: Positive | MixedSizes | None = None
    """Of a square, in metres."""
    equivalent_radius: Positive | MixedSizes | None = None
    """That of the disk with the same mean silhouette along z, in metres. Meshes have none."""
    scale: Positive | MixedSizes | None = None
    """A factor on the size of a mesh. Without it, the mesh keeps its own size."""
    density: NonNegative | None = None
    """Centres per cubic metre."""
    attenuation: NonNegative | None = None
    """Per metre along z: the density times the mean silhouette. Meshes have none."""
    leaf_area_index: NonNegative | None = None
    """One-sided leaf area over a unit area of ground. Spheres have none."""
    leaf_area_axis: Vector | None = None
    """The normal of that ground, by default `axis`. The clutter must end along it, so `[0, 1, 0]`
    needs `y_range`. With `[0, 0, 1]`, leaf area is counted from near to far.
    """
    count: Annotated[Whole, Field(ge=0, le=MAX_PRIMITIVES)] | None = None
    """Exactly so many objects in the box of `x_range`, `y_range` and `depth`. Those that `clear`
    removes are made up elsewhere. Such clutter has no theory and no `clumps`.
    """
    depth: Interval
    """`[near, far]`: the z of the centres, in metres. `near` may be behind the eye."""
    orientation: Distribution | Annotated[Number, Field(ge=0, le=90)] | None = None
    """How the normals lie about `axis`: along it, at random, by one of de Wit's distributions of
    leaf angles, or at one angle in degrees. Without this, disks are `"facing"` and the rest
    `"isotropic"`.
    """
    axis: Vector = (0, 0, 1)
    """The direction that `orientation` refers to. The default suits a view straight into a canopy.
    For one seen from the side, give `[0, 1, 0]`.
    """
    profile: Annotated[tuple[NonNegative, ...], Field(min_length=2, max_length=256)] | None = None
    """Relative densities at evenly spaced depths from near to far, linear in between. The amount is
    then the mean. Without this the density is uniform.
    """
    clumps: Clumps | None = None
    """Gathers the objects into clumps. Without this they are independent."""
    color: Palette | None = None
    """A name, a grey level, or red, green and blue from 0 to 1. Of a list of names or triples, each
    object draws one. It covers a mesh's own paint. The default is grey, or white with `luminance`.
    """
    luminance: Luminance | None = None
    """A factor on the colour that follows depth. The shading `flat` shows it unchanged."""
    clear: Clearance | None = None
    """Keeps the objects away from the targets: a distance in metres, or a table. Such clutter has
    no theory.
    """
    x_range: Interval | None = None
    """Limits on the x of the centres, in metres. Without this there are none."""
    y_range: Interval | None = None
    """The same for y."""
    sight_distance: Positive | None = None
    """Metres from the eyes beyond which objects may be left out. It ends a view that would hold too
    many objects, at the cost of the theory: see docs/cameras.md#clutter-along-a-path.
    """

    depends_on_view: ClassVar[bool] = True
    not_drawing: ClassVar[set[str]] = {"motion", "color", "luminance"}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.shape == "mesh") != (self.mesh is not None):
            raise SettingError('goes with shape = "mesh", and is then required', "mesh")
        own = {"square": "width", "mesh": "scale"}.get(self.shape, "radius")
        size = self.given("radius", "width", "equivalent_radius", "scale", required=False)
        if size not in ((own, None) if self.mesh else (own, "equivalent_radius")):
            keys = own if self.mesh else f"{own} or equivalent_radius"
            raise SettingError(f"the size of a {self.shape} is its {keys}", *[size] if size else [])
        amount = self.given("density", "attenuation", "leaf_area_index", "count")
        if amount == "count" and not (self.x_range and self.y_range):
            raise SettingError("needs a box to fill: give x_range and y_range", amount)
        if amount == "count" and self.clumps:
            raise SettingError("cannot go with clumps, whose numbers vary: give density", amount)
        if self.shape == "sphere" and self.orientation is not None:
            raise SettingError("spheres have no orientation", "orientation")
        if self.shape == "sphere" and amount == "leaf_area_index":
            raise SettingError("spheres are not leaves: give density or attenuation", amount)
        if self.mesh and amount == "attenuation":
            raise SettingError("for meshes, give density or leaf_area_index", amount)
        if self.profile is not None and not any(self.profile):
            raise SettingError("must not be zero throughout", "profile")
        for key in ("axis", "leaf_area_axis"):
            if getattr(self, key) == (0, 0, 0):
                raise SettingError("must not be zero", key)
        if amount == "leaf_area_index":
            self._leaf_path()
        edge_on = not self.mesh and self._projection < 1e-9
        if edge_on and (amount == "attenuation" or size == "equivalent_radius"):
            raise SettingError(f"these leaves are edge on along z: give density and {own}")
        return self

    @model_serializer(mode="wrap")
    def _state_leaf_area_axis(self, dump: SerializerFunctionWrapHandler) -> Any:
        """Stored studies without this key counted along z, and must not be taken for this one."""
        is_off_z = self.leaf_area_index is not None and any(self.axis[:2])
        return dump(self) | (
            {"leaf_area_axis": self.leaf_area_axis or self.axis} if is_off_z else {}
        )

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
        axes = draw_axes(self._orientation, np.array(self.axis), len(centers), rng)
        if self.shape == "disk":
            return Disks(centers, axes[2], radii, **traits)
        if self.mesh is None:
            axes[:2] *= sizes[:, None] / 2
            return Squares(centers, axes[0], axes[1], **traits)
        element = self.mesh.load()
        transforms = np.tile(np.eye(4), (len(centers), 1, 1))
        # The mesh's up, -y, becomes the normal on the viewer's side of the axis.
        linear = np.stack([axes[0], axes[2], -axes[1]], axis=-1) * sizes[:, None, None]
        transforms[:, :3, :3] = linear
        transforms[:, :3, 3] = centers - linear @ element.center
        return Instances(element, transforms, **traits)

    @cached_property
    def mean_density(self) -> float:
        """Centres per cubic metre, however the amount was given."""
        if self.density is not None:
            return self.density
        if self.count is not None:
            return self.count / float(np.ptp(self._box, axis=1).prod())
        if self.attenuation is not None:
            return self.attenuation / (self._mean_area * self._projection)
        return (self.leaf_area_index or 0) / (self._mean_area * self._leaf_path())

    def _leaf_path(self) -> float:
        """The length of clutter on a line along which its leaf area is counted."""
        axis = self.leaf_area_axis or self.axis
        cosines = np.abs(unit(np.array(axis, np.float64), "axis")).tolist()
        ranges = {"x_range": self.x_range, "y_range": self.y_range, "depth": self.depth}
        crossed = {
            key: cosine for key, cosine in zip(ranges, cosines, strict=True) if cosine > 1e-9
        }
        paths = [(span[1] - span[0]) / crossed[key] for key in crossed if (span := ranges[key])]
        if len(paths) == 1:
            return float(paths[0])
        if paths:
            problem = "which crosses the clutter's box at a slant, so that its length varies"
        else:
            problem = f"and the clutter is endless that way: bound it with {' or '.join(crossed)}"
        raise SettingError(
            f"is counted along {list(axis)}, {problem}. Or give density; or "
            "leaf_area_axis = [0, 0, 1], to count it from near to far",
            "leaf_area_index",
        )

    @cached_property
    def _sizes(self) -> MixedSizes:
        size = self.radius or self.width or self.equivalent_radius or self.scale or 1.0
        return size if isinstance(size, MixedSizes) else MixedSizes(values=(size,))

    @cached_property
    def _size_factor(self) -> float:
        """The true size for each unit of the size given."""
        if self.equivalent_radius is None:
            return 1.0
        return math.sqrt(math.pi / (self._area_per_size2 * self._projection))

    @property
    def _area_per_size2(self) -> float:
        return self.mesh.area() if self.mesh else 1.0 if self.shape == "square" else math.pi

    @property
    def _reach_per_size(self) -> float:
        if self.mesh:
            return float(np.linalg.norm(self.mesh.load().bounding_box[1]))
        return math.sqrt(0.5) if self.shape == "square" else 1.0

    @cached_property
    def _mean_area(self) -> float:
        sizes, weights = self._sizes.nodes()
        return float(self._area_per_size2 * self._size_factor**2 * weights @ sizes**2)

    @property
    def _orientation(self) -> Distribution | float:
        if self.orientation is not None:
            return self.orientation
        return "facing" if self.shape == "disk" else "isotropic"

    @property
    def _axis(self) -> tuple[float, float, float]:
        x, y, z = unit(np.array(self.axis, dtype=np.float64), "axis").tolist()
        return x, y, z

    @cached_property
    def _projection(self) -> float:
        """The mean share of an object's area that shows along z."""
        if self.shape == "sphere":
            return 1.0
        return float(
            projection(inclination_nodes(self._orientation), math.acos(abs(self._axis[2])))
        )

    @cached_property
    def _profile(self) -> tuple[float, ...]:
        given = np.array(self.profile or (1, 1))
        return tuple((given / np.trapezoid(given, dx=1 / (len(given) - 1))).tolist())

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

    @property
    def _box(self) -> tuple[Range, Range, Range]:
        return self.x_range or UNBOUNDED, self.y_range or UNBOUNDED, self.depth

    @cached_property
    def _reach(self) -> float:
        return self._sizes.largest * self._size_factor * self._reach_per_size

    def build(self, cameras: Sequence[Camera], rng: np.random.Generator) -> Scene:
        return Scene(self._draw(cameras, rng))

    def anchor(self) -> Floats:
        ranges = self.x_range or (0, 0), self.y_range or (0, 0), self.depth
        return np.array([(low + high) / 2 for low, high in ranges])

    def primitives(self, cameras: Sequence[Camera]) -> float:
        peak = self.mean_density * max(self._profile)
        count = self.count or expected_count(self._volume(cameras), peak, self.clumps)
        return count * (max(len(self.mesh.load().faces) / 50, COPY_COST) if self.mesh else 1)

    @property
    def mean_size(self) -> float:
        """The mean radius, width or scale of its objects, in the terms in which it was given."""
        sizes, weights = self._sizes.nodes()
        return float(weights @ sizes)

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
