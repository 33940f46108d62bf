"""Many plants on level ground: a forest, a hedge or a meadow."""

import math
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from scenesim.errors import InputError
from scenesim.generators.base import MAX_PRIMITIVES, Generator, as_rng, as_route
from scenesim.generators.plants.form import Tally, as_list
from scenesim.generators.plants.tree import Tree
from scenesim.geometry import Camera, Instances, Mesh, Scene
from scenesim.geometry.arrays import Bools, Floats, Ints
from scenesim.geometry.volume import Range
from scenesim.settings import Count, Interval, NonNegative, Number, Positive, SettingError

MAX_PLANTS = 1_000_000
MOST_IDS = 2_000_000_000  # which leaves room in int32 for the rest of a scene
PLANT_COST = 8  # primitives that take as much memory as placing one plant
EYE_ROOM = 0.2  # metres kept free around an eye
DENSEST_PACKING = 0.45  # disks dropped at random jam when they cover 0.547 of a plane
MAX_ROUNDS = 200  # of drawing places, before the ground counts as full
PAIRS_AT_ONCE = 1_000_000  # of a plant and an eye


def _as_plants(plants: Any) -> list[Any]:
    return [{"preset": plant} if isinstance(plant, str) else plant for plant in as_list(plants)]


class Forest(Generator):
    """Plants at random places on level ground: a forest, a hedge or a meadow. See docs/plants.md.

    Each is a turned and scaled copy of one of a few variants. Give either `count` or `density`, for
    at most a million plants.
    """

    kind: Literal["forest"] = "forest"
    plants: Annotated[tuple[Tree, ...], Field(min_length=1), BeforeValidator(_as_plants)] = Field(
        default="broadleaf", validate_default=True
    )
    """One kind of plant or a list of them: names of presets, `Tree`s, or tables of a tree's keys.
    Their `position`, `turn_deg` and `motion` play no part.
    """
    shares: tuple[Positive, ...] | None = None
    """How common each kind is. Without this they are equally common."""
    variants: Annotated[Count, Field(le=1000)] = 3
    """The plants that are grown of each kind, or one if the kind has a `seed`."""
    x_range: Interval = (-20, 20)
    """The limits on the x of their feet, in metres."""
    z_range: Interval = (10, 50)
    """The same for z."""
    below: Number = 1.6
    """The y of their feet. The ground itself is a separate object."""
    count: Tally | None = None
    """The number of plants."""
    density: NonNegative | None = None
    """Plants per square metre. Without `spacing`, their number is Poisson."""
    spacing: NonNegative = 0
    """The least distance between two feet, in metres."""
    height_variation: Annotated[NonNegative, Field(lt=1)] = 0.2
    """Each copy is scaled, leaves and all, by a factor that is uniform within this of 1."""
    random_turn: bool = True
    """Whether each copy is turned at random."""
    avoid_eyes: bool = True
    """Plants nothing whose bounding cylinder comes within 0.2 m of an eye. That leaves a clearing
    as wide as a crown, so turn it off to stand under the canopy.
    """
    clearance: Positive | None = None
    """Metres to keep free about each eye's path, by pruning. It takes the place of `avoid_eyes`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        amount = self.given("count", "density") or ""
        if self.shares is not None and len(self.shares) != len(self.plants):
            raise SettingError(
                f"needs one value for each of the {len(self.plants)} plants, "
                f"got {list(self.shares)}",
                "shares",
            )
        if not self.mean_count <= MAX_PLANTS:
            raise SettingError(
                f"gives {self.mean_count:.3g} plants; the limit is {MAX_PLANTS:,}", amount
            )
        if self.mean_count > self._capacity:
            raise SettingError(
                f"{self.spacing} m leaves room for about {self._capacity:.0f} plants at random "
                f"places, not {self.mean_count:.0f}. Lower it or {amount}, or widen the area",
                "spacing",
            )
        if (size := self.primitives(())) > MAX_PRIMITIVES:
            raise SettingError(
                f"this forest would cost as much as {size:.3g} faces; the limit is "
                f"{MAX_PRIMITIVES:,}. Lower {amount} or variants, or use simpler plants"
            )
        return self

    @property
    def mean_count(self) -> float:
        """The mean number of plants, however the amount was given."""
        return self.count or (self.density or 0) * self.ground_area

    @property
    def _sides(self) -> list[float]:
        return [high - low for low, high in (self.x_range, self.z_range)]

    @property
    def _capacity(self) -> float:
        if not self.spacing:
            return math.inf
        cells = math.prod(side / self.spacing + 1 for side in self._sides)
        return max(1, DENSEST_PACKING * cells / (math.pi / 4))

    @property
    def _variants(self) -> tuple[list[Tree], Floats]:
        """A tree to grow for each variant, at the origin, and the chance of each."""
        repeats = np.array([self.variants if plant.seed is None else 1 for plant in self.plants])
        chances = np.repeat((self.shares or 1) / repeats, repeats)
        trees = [plant.replace(position=(0, 0, 0), turn_deg=0) for plant in self.plants]
        kinds = np.repeat(np.arange(len(trees)), repeats)
        return [trees[kind] for kind in kinds], chances / chances.sum()

    def sample(
        self, rng: np.random.Generator | int, cameras: Camera | Sequence[Camera] = ()
    ) -> Scene:
        """Grow the variants and plant copies, clear of the cameras or else of the world's origin.

        Returns `Instances` labelled "trunk", "branch" and "leaf", with an id for each of those.
        """
        rng, (trees, chances) = as_rng(rng), self._variants
        grown = [[mesh for mesh in tree.sample(rng) if isinstance(mesh, Mesh)] for tree in trees]
        if self.mean_count * max(sum(map(len, meshes)) for meshes in grown) > MOST_IDS:
            grown = [[_as_one_object(mesh) for mesh in meshes] for meshes in grown]
            warnings.warn(
                f"{self.mean_count:,.0f} plants have too many leaves and branches to number, so "
                "all the leaves of a plant share one id, and all its branches another",
                stacklevel=2,
            )
        route = as_route(cameras) or as_route(Camera(fov_deg=60, resolution=(1, 1)))
        cylinders = np.array([_bounding_cylinder(meshes) for meshes in grown])
        if self.clearance:
            from scenesim.generators.plants.clearance import Clearing

            clearing = Clearing(route, self.clearance, grown, cylinders[:, 0])
            plots = self._plant(chances, lambda some: clearing.spares(*self._copies(some)), rng)
            groups = clearing.prune(*self._copies(plots))
        else:
            eyes = np.array([camera.position for camera in route.distinct])
            plots = self._plant(chances, partial(self._clear_of, eyes, cylinders), rng)
            groups = []
            for variant, meshes in enumerate(grown):
                _, transforms = self._copies(plots.compress(plots[:, 4] == variant, axis=0))
                groups += [(mesh, transforms) for mesh in meshes]
        return Scene(
            Instances(mesh, copies, name=self.name, pivot=self.anchor())
            for mesh, copies in groups
            if len(copies)
        )

    def _copies(self, plots: Floats) -> tuple[Ints, Floats]:
        """Return each plant's variant, and its world_from_plant."""
        x, z, scale, turn, variant = plots.T
        transforms = np.zeros((len(plots), 4, 4))
        transforms[:, 0, 0] = transforms[:, 2, 2] = scale * np.cos(turn)
        transforms[:, 2, 0] = scale * np.sin(turn)
        transforms[:, 0, 2] = -transforms[:, 2, 0]
        transforms[:, 1, 1] = scale
        for row, values in enumerate((x, self.below, z, 1)):
            transforms[:, row, 3] = values
        return variant.astype(np.int64), transforms

    def _plant(
        self, chances: Floats, may_stand: Callable[[Floats], Bools], rng: np.random.Generator
    ) -> Floats:
        """Return x, z, scale, turn and variant of each plant, by random sequential placing."""
        poisson = self.count is None and not self.spacing
        count = int(rng.poisson(self.mean_count)) if poisson else round(self.mean_count)
        scales = 1 - self.height_variation, 1 + self.height_variation
        turns = 0, 2 * math.pi * self.random_turn
        low, high = np.transpose([self.x_range, self.z_range, scales, turns])
        plots = np.zeros((0, 5))
        batch = max(count // 2, 64)
        for _ in range(MAX_ROUNDS):
            variants = rng.choice(len(chances), batch, p=chances)
            fresh = np.column_stack([rng.uniform(low, high, (batch, 4)), variants])
            if self.avoid_eyes or self.clearance:
                fresh = fresh.compress(may_stand(fresh), axis=0)
            if self.spacing:
                fresh = fresh[_spaced(fresh[:, :2], plots[:, :2], self.spacing)]
            plots = np.concatenate([plots, fresh])
            if len(plots) >= count:
                return plots[:count]
        raise InputError(
            f"only {len(plots)} of the {count} plants of {self.name!r} found room. Widen x_range "
            "or z_range, lower spacing or clearance, or set avoid_eyes to false"
        )

    def _clear_of(self, eyes: Floats, cylinders: Floats, plots: Floats) -> Bools:
        x, z, scale, _, variant = plots.T
        radii, heights = cylinders.T.take(variant.astype(int), axis=1) * scale + EYE_ROOM
        feet, places = plots[:, :2], eyes[:, ::2]
        # A long path has many eyes, so only the plants that reach its bounding box meet them all.
        (left, front), (right, back) = places.min(axis=0), places.max(axis=0)
        clear = np.maximum(np.abs(x - x.clip(left, right)), np.abs(z - z.clip(front, back))) > radii
        near = np.flatnonzero(~clear)
        for some in np.array_split(near, 1 + len(near) * len(eyes) // PAIRS_AT_ONCE):
            apart = np.hypot(*(feet[some] - places[:, None]).transpose(2, 0, 1))
            is_above = self.below - eyes[:, 1:2] > heights[some]
            clear[some] = ((apart > radii[some]) | is_above).all(axis=0)
        return np.asarray(clear)

    @property
    def ground_area(self) -> float:
        """The area in which the feet stand, in square metres."""
        return math.prod(self._sides)

    def build(self, cameras: Sequence[Camera], rng: np.random.Generator) -> Scene:
        return self.sample(rng, cameras)

    def anchor(self) -> Floats:
        """The middle of the area, at half the height of the tallest kind."""
        y = self.below - max(plant.height for plant in self.plants) / 2
        return np.array([np.mean(self.x_range), y, np.mean(self.z_range)])

    def primitives(self, cameras: Sequence[Camera]) -> float:
        faces = np.array([tree.face_count for tree in self._variants[0]])
        return float(faces.sum() + self.mean_count * PLANT_COST)

    def depth_range(self) -> tuple[float, float]:
        return self.bounds()[2]

    def bounds(self) -> tuple[Range, Range, Range]:
        largest = 1 + self.height_variation
        reach = largest * max(plant.reach for plant in self.plants)
        height = largest * max(plant.height for plant in self.plants)
        x, z = ((low - reach, high + reach) for low, high in (self.x_range, self.z_range))
        return x, (self.below - height, self.below), z


def _as_one_object(mesh: Mesh) -> Mesh:
    return Mesh(mesh.vertices, mesh.faces, label=mesh.label, color=mesh.color)


def _bounding_cylinder(meshes: Sequence[Mesh]) -> tuple[float, float]:
    """Return the radius and the height of a plant whose foot is at the origin."""
    x, y, z = np.concatenate([mesh.vertices for mesh in meshes]).T
    return math.sqrt((x * x + z * z).max()), -y.min()


def _spaced(fresh: Floats, standing: Floats, spacing: float) -> Bools:
    """Say which fresh points keep their distance from the standing and the earlier fresh ones."""
    from scipy.spatial import KDTree

    kept = np.isinf(KDTree(standing).query(fresh, distance_upper_bound=spacing)[0])
    pairs = KDTree(fresh[kept]).query_pairs(spacing, output_type="ndarray")
    kept[np.flatnonzero(kept)[pairs.max(axis=1)]] = False
    return np.asarray(kept)
