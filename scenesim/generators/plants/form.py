"""The botanical parameters of a plant, and the counts and sizes that follow from them."""

import math
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field

from scenesim.generators.coloring import OneColor
from scenesim.generators.plants.presets import LEAVES, CrownShape, LeafShape
from scenesim.settings import Count, NonNegative, Number, Settings, Whole

Value = TypeVar("Value")


def as_list(value: Any) -> Any:
    """Let a lone value stand for a list of one."""
    return value if isinstance(value, list | tuple | np.ndarray) else (value,)


ByOrder = Annotated[tuple[Value, ...], Field(min_length=1), BeforeValidator(as_list)]
Share = Annotated[Number, Field(ge=0, le=1)]
Ratio = Annotated[Number, Field(ge=1e-3, le=100)]
Angle = Annotated[Number, Field(ge=0, le=180)]
Tropism = Annotated[Number, Field(ge=-100, le=100)]
Tally = Annotated[Count, Field(le=10**12)]  # keeps the estimate of faces within a float

LONGEST_LEAF = 2 / 3  # of the plant's height, so that short grass has short blades


def of_order(values: tuple[Value, ...], index: int) -> Value:
    """Return one entry of a list by order, whose last entry serves all higher orders."""
    return values[min(index, len(values) - 1)]


class TreeForm(Settings):
    """What a plant looks like, wherever it stands. Sizes of wood are relative to its height."""

    height: Annotated[Number, Field(ge=1e-3, le=1e3)] = 7
    """Metres from the foot to the highest twig. Leaves may stand above it. Wood scales with it,
    while leaves keep their size and change in number.
    """

    crown_shape: CrownShape = "round"
    """The outline at which branches stop."""
    crown_ratio: Annotated[Share, Field(ge=0.01)] = 0.76
    """The crown's length over the height."""
    crown_spread: Ratio = 0.9
    """The outline's greatest width over the height."""
    raggedness: Annotated[Share, Field(le=0.9)] = 0.2
    """The greatest share by which a limb, with all that it bears, falls short of the outline."""

    stems: Tally = 1
    """The number of trunks that rise from the foot."""
    lean_deg: Annotated[Angle, Field(le=85)] = 3
    """The most that they lean at the foot."""
    slenderness: Annotated[Number, Field(ge=1)] = 24
    """The height over a trunk's diameter, above the flare of its foot."""
    apical_dominance: Share = 0.5
    """At 1 the trunk runs to the top, and at 0 it ends in a fork at the crown's base."""
    pipe_exponent: Annotated[Number, Field(ge=1)] = 2.2
    """A stem's radius to this power is proportional to the length of wood that it bears. At 2, a
    fork keeps the cross-section.
    """

    orders: Annotated[Whole, Field(ge=0, le=20)] = 4
    """The number of orders of branches. The trunk bears the first."""
    branches: ByOrder[Tally] = (16, 7, 5, 4)
    """By order: the mean number of branches on a parent. Longer parents bear more."""
    whorl: ByOrder[Tally] = (1,)
    """By order: the branches at one node. 1 is alternate, and 2 is opposite."""
    divergence_deg: ByOrder[Number] = (137.5,)
    """By order: the turn about the parent from one node to the next. 180 gives flat sprays."""
    branch_angle_deg: ByOrder[Angle] = (82, 50)
    """By order: the angle from the parent."""
    length_ratio: ByOrder[Ratio] = (3, 0.55, 0.6)
    """By order: the length of a branch at its parent's base, over the parent's. At the tip it is
    half that. The outline then shortens a limb to as little as 2%, and any other branch to 30%.
    """
    angle_closing: Share = 0.75
    """The share of the branch angle that is lost from the lowest limb to the highest."""
    branch_free: Annotated[Share, Field(le=0.9)] = 0.3
    """The share at the base of a branch that bears nothing."""

    curvature_deg: ByOrder[Angle] = (9, 26, 30)
    """By order, from the trunk: the SD of a stem's random change of direction, end to end."""
    gravitropism: ByOrder[Tropism] = (0.4, 0.4, 0.3)
    """By order, from the trunk: the radians by which a stem turns up over its length, times the
    cosine of its elevation. A negative value droops.
    """
    segments: ByOrder[Annotated[Whole, Field(ge=2, le=1000)]] = (14, 12, 7, 4, 2)
    """By order, from the trunk: the mesh's segments along a stem."""
    sides: ByOrder[Annotated[Whole, Field(ge=3, le=1000)]] = (12, 8, 5, 3)
    """By order, from the trunk: the mesh's sides around a stem."""

    leaves: bool = True
    """Whether it has leaves. The wood is the same either way."""
    leaves_on: Literal["twigs", "base"] = "twigs"
    """`"twigs"` are the two highest orders, and `"base"` is the lowest 30% of the trunks."""
    leaf_shape: LeafShape = "ovate"
    """An ovate leaf has 4 triangles, a diamond 2, a needle 1 and a blade 13."""
    leaf_length: Annotated[Number, Field(ge=1e-5)] = 0.13
    """The mean length of a leaf, in metres. It is cut to two thirds of `height` if longer."""
    leaf_aspect_ratio: Annotated[Number, Field(ge=0.1, le=1e4)] = 1.7
    """That length over a leaf's width."""
    leaf_area_index: NonNegative = 5
    """One-sided leaf area over the area of ground within the crown's outline."""
    leaf_count: Annotated[Whole, Field(ge=0, le=10**12)] | None = None
    """A number of leaves, which overrules `leaf_area_index`."""
    leaf_angle_deg: Angle = 60
    """The angle of a leaf from its twig. Leaves spiral about that by the golden angle."""
    leaf_roll_deg: Angle = 40
    """The SD of a leaf's roll about its midrib, from level."""
    leaf_droop: Tropism = 0.7
    """As `gravitropism`, but downwards and for a leaf."""

    bark_color: OneColor = (0.4, 0.31, 0.23)
    """A name, or red, green and blue from 0 to 1."""
    leaf_color: OneColor = (0.3, 0.52, 0.18)
    """The same for the leaves."""

    @property
    def crown_radius(self) -> float:
        return self.crown_spread * self.height / 2

    @property
    def mean_leaf_length(self) -> float:
        return min(self.leaf_length, LONGEST_LEAF * self.height)

    @property
    def leaf_area(self) -> float:
        """The area of one side of a leaf of mean length, in square metres."""
        widths = LEAVES[self.leaf_shape]
        fullness = float(np.trapezoid(widths)) / (len(widths) - 1)
        return fullness * self.mean_leaf_length**2 / self.leaf_aspect_ratio

    @property
    def leaf_total(self) -> int:
        """The number of leaves, however it was given."""
        if not self.leaves:
            return 0
        if self.leaf_count is not None:
            return self.leaf_count
        per_layer = math.pi * self.crown_radius**2 / self.leaf_area
        return round(min(self.leaf_area_index * per_layer, 1e300))

    @property
    def stem_counts(self) -> list[int]:
        """The number of stems of each order, from the trunks up."""
        counts = [self.stems]
        for order in range(self.orders):
            counts.append(counts[-1] * of_order(self.branches, order))
        return counts

    @property
    def face_count(self) -> int:
        """The exact number of triangles in its meshes."""
        wood = sum(
            count * of_order(self.sides, order) * (2 * of_order(self.segments, order) - 1)
            for order, count in enumerate(self.stem_counts)
        )
        widths = LEAVES[self.leaf_shape]
        per_leaf = sum(width > 0 for width in widths[:-1] + widths[1:])
        return wood + self.leaf_total * per_leaf
