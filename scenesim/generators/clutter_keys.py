"""The keys of clutter: their checks, and the density and sizes that follow from them."""

import math
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from scenesim.generators.base import MAX_PRIMITIVES, Generator
from scenesim.generators.clearance import Clearance
from scenesim.generators.coloring import Luminance, Palette
from scenesim.generators.mesh_file import MeshFile
from scenesim.generators.positions import (
    Clumps,
)
from scenesim.generators.sizes import MixedSizes
from scenesim.geometry.arrays import unit
from scenesim.geometry.volume import UNBOUNDED, Range
from scenesim.settings import Interval, NonNegative, Number, Positive, SettingError, Vector, Whole
from scenesim.theory.leaves import Distribution, inclination_nodes, projection


class ClutterKeys(Generator):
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

    @property
    def _box(self) -> tuple[Range, Range, Range]:
        return self.x_range or UNBOUNDED, self.y_range or UNBOUNDED, self.depth

    @cached_property
    def _reach(self) -> float:
        return self._sizes.largest * self._size_factor * self._reach_per_size

    @property
    def mean_size(self) -> float:
        """The mean radius, width or scale of its objects, in the terms in which it was given."""
        sizes, weights = self._sizes.nodes()
        return float(weights @ sizes)
