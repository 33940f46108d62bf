"""One procedural plant: a tree, a shrub or a tuft of grass."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from scenesim.generators.base import MAX_PRIMITIVES, Generator, as_rng
from scenesim.generators.plants.form import TreeForm, of_order
from scenesim.generators.plants.growth import SIZE_SCATTER, UP, grow_leaves, grow_wood
from scenesim.generators.plants.meshes import join, ribbons, tubes
from scenesim.generators.plants.presets import LEAVES, PRESETS, Preset
from scenesim.geometry import Camera, Scene, pose
from scenesim.geometry.arrays import Floats
from scenesim.geometry.volume import Range
from scenesim.settings import Number, SettingError, Vector, Whole

ROOT_FLARE = 1.3  # a trunk's radius at the ground over its radius just above


class Tree(TreeForm, Generator):
    """One tree, shrub or tuft of grass: see docs/plants.md.

    `preset` fills in all that is not given, and the defaults shown are the broadleaf's. A key that
    goes by order takes one number for all orders of branches, or a list whose last value serves all
    higher orders. Unless the list starts from the trunk, it starts with the branches that the trunk
    bears.
    """

    kind: Literal["tree"] = "tree"
    preset: Preset = "broadleaf"
    """The plant whose settings are the defaults. In Python, `model_dump()` lists them."""
    position: Vector = (0, 1.6, 10)
    """The foot of the trunk, in metres. Up is -y."""
    turn_deg: Number = 0
    """A turn about the vertical through the foot, counterclockwise from above."""
    seed: Annotated[Whole, Field(ge=0)] | None = None
    """Fixes one plant. Without it, every scene has a new one."""

    @model_validator(mode="wrap")
    @classmethod
    def _fill_from_preset(cls, values: Any, check: Callable[[Any], Self]) -> Self:
        if not isinstance(values, dict):
            return check(values)
        preset = next((PRESETS[name] for name in PRESETS if name == values.get("preset")), {})
        tree = check(preset | values)
        # What a preset supplied must not outlast it in `replace(preset=...)`.
        tree.model_fields_set.difference_update(preset.keys() - values.keys())
        return tree

    @model_validator(mode="after")
    def _refuse_too_many_faces(self) -> Self:
        if self.face_count > MAX_PRIMITIVES:
            raise SettingError(
                f"this tree would have {sum(self.stem_counts[1:]):.3g} branches and "
                f"{self.leaf_total:.3g} leaves, in {self.face_count:.3g} faces; the limit is "
                f"{MAX_PRIMITIVES:,}. Lower orders or branches, or ask for fewer or larger leaves"
            )
        return self

    def sample(self, rng: np.random.Generator | int) -> Scene:
        """Grow the plant, as meshes labelled "trunk", "branch" and "leaf", where it has any.

        `rng` is a NumPy Generator or a seed. Each trunk, branch and leaf has its own id.
        """
        rng = as_rng(rng if self.seed is None else self.seed)
        orders, radii = grow_wood(self, rng)
        radii[0][0] *= ROOT_FLARE
        wood = [
            tubes(stems, radii[order], of_order(self.sides, order))
            for order, stems in enumerate(orders)
        ]
        foliage = []
        if self.leaf_total:
            width = self.mean_leaf_length / self.leaf_aspect_ratio
            foliage = [ribbons(grow_leaves(self, orders, rng), width, LEAVES[self.leaf_shape])]
        placing = pose.rigid(pose.rotation_about(math.radians(self.turn_deg) * UP), self.position)
        return Scene(
            join(organs, placing, label=label, color=color, name=self.name, pivot=self.anchor())
            for label, color, organs in [
                ("trunk", self.bark_color, wood[:1]),
                ("branch", self.bark_color, wood[1:]),
                ("leaf", self.leaf_color, foliage),
            ]
            if organs
        )

    @property
    def reach(self) -> float:
        """About how far it extends from the vertical through its foot, in metres."""
        longest_leaf = (1 + SIZE_SCATTER) * self.mean_leaf_length if self.leaf_total else 0
        if self.leaves_on == "base":
            return max(self.crown_radius, longest_leaf)
        return self.crown_radius + longest_leaf

    def build(self, cameras: Sequence[Camera], rng: np.random.Generator) -> Scene:
        return self.sample(rng)

    def anchor(self) -> Floats:
        """The point at half its height, above its foot."""
        return np.asarray(self.position + self.height / 2 * UP)

    def primitives(self, cameras: Sequence[Camera]) -> float:
        return self.face_count

    def depth_range(self) -> tuple[float, float]:
        return self.bounds()[2]

    def bounds(self) -> tuple[Range, Range, Range]:
        (x, y, z), reach = self.position, self.reach
        return (x - reach, x + reach), (y - self.height, y), (z - reach, z + reach)
