"""Visibility along the axis of one uniform slab. `scenesim.theory` explains the arguments."""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.theory import leaves
from scenesim.theory.checks import as_numbers
from scenesim.theory.medium import Floats, Layer, Shape
from scenesim.theory.pairs import Pairs
from scenesim.theory.quadrature import integrate
from scenesim.theory.silhouettes import Silhouettes

Depths = tuple[ArrayLike, ArrayLike]
SQUARE_WIDTH = float(np.sqrt(2 * np.pi))  # of a randomly oriented square with equivalent radius 1


@cache
def _unit(shape: Shape) -> Silhouettes:
    """Objects of equivalent radius 1, seen along the axis."""
    size = SQUARE_WIDTH if shape == "square" else 1.0
    facing = leaves.FACING if shape == "disk" else None
    layer = Layer(shape=shape, depth=(0, 1), density=1, sizes=((size, 1),), inclinations=facing)
    return Silhouettes(layer, np.array([[0.0, 0.0, 1.0]]))


@cache
def _square_table() -> tuple[Floats, Floats]:
    separations, missed = Pairs(_unit("square"), np.array([1.0, 0.0, 0.0])).table
    return separations, missed[:, 0]


@cache
def _lead_table(shape: Shape) -> tuple[Floats, Floats]:
    """Depths behind a face, and how much more of the slab a ray has met by then than if flat.

    Both are in radii. It is linear between the depths, and constant beyond them.
    """
    offsets, shares = _unit(shape).offsets
    met = np.maximum(offsets[:, None] - offsets, 0) @ shares[:, 0]
    return offsets, met - np.maximum(offsets, 0)


@dataclass(frozen=True)
class Slab:
    """The checked arguments of the plain functions, and the integrals that they share.

    The integrals take objects to be flat. `met` gives the flat slab that stands in for the real
    one. The terms for one ray and for two must both come from that, or they may contradict each
    other. Those for a target's rim and for a sweep only add to them, and use the real slab.
    """

    attenuation: Floats
    near: Floats
    far: Floats
    radius: Floats
    shape: Shape

    @classmethod
    def of(
        cls, attenuation: ArrayLike, depth: Depths, radius: ArrayLike | None, shape: Shape = "disk"
    ) -> "Slab":
        if shape not in get_args(Shape):
            raise InputError(f"shape must be one of {get_args(Shape)}, got {shape!r}")
        if radius is None and shape != "disk":
            raise InputError(f"radius is needed for the shape {shape!r}, which extends in depth")
        try:
            near, far = (as_numbers(face, "depth") for face in depth)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"depth must be (near, far), finite and from 0, got {depth!r}"
            ) from error
        if not (near < far).all():
            raise InputError(f"depth must be (near, far) with near < far, got {depth!r}")
        size = as_numbers(1 if radius is None else radius, "radius", positive=True)
        return cls(as_numbers(attenuation, "attenuation"), near, far, size, shape)

    @property
    def width(self) -> Floats:
        """The mean width of a silhouette."""
        return self.radius * (SQUARE_WIDTH if self.shape == "square" else 2)

    @property
    def diameter(self) -> Floats:
        return 2 * self.radius * _unit(self.shape).layer.reach

    def end(self, z: Floats) -> Floats:
        """Where a ray that runs to z leaves the slab."""
        return np.clip(z, self.near, self.far)

    def sharp_depth(self, z: Floats) -> Floats:
        """The optical depth if each object lay at the depth of its centre."""
        return self.attenuation * (self.end(z) - self.near)

    def _reached(self, z: Floats | float) -> Floats:
        """The depth by which a line meets as many flat objects as it meets real ones by z."""
        at_near, at_far = (
            np.interp((z - face) / self.radius, *_lead_table(self.shape))
            for face in (self.near, self.far)
        )
        return np.asarray(np.clip(z, self.near, self.far) + self.radius * (at_near - at_far))

    def met(self, z: Floats | float) -> "Slab":
        """The objects that a ray meets between the eye and z, as a slab of flat ones."""
        first = self._reached(0)
        if self.shape == "sphere":
            # Those around the eye are met from within, evenly enough, over one diameter.
            first = self.near + (first - self.near) * np.maximum(1 - z / self.diameter, 0)
        return replace(self, near=first, far=np.maximum(self._reached(z), first))

    @property
    def optical_depth(self) -> Floats:
        """The mean number of objects that a ray meets from face to face."""
        return self.attenuation * (self.far - self.near)

    @property
    def transmission(self) -> Floats:
        return np.asarray(np.exp(-self.optical_depth))

    def density(self, z: Floats) -> Floats:
        offsets, shares = _unit(self.shape).offsets
        inside = np.zeros(())
        for offset, share in zip(offsets, shares[:, 0], strict=True):
            centre = z - self.radius * offset
            inside = inside + share * (self.end(centre) == centre)
        if self.shape == "sphere":
            inside = inside + (z < self.diameter) * (self._reached(0) - self.near) / self.diameter
        return self.attenuation * inside * self.met(z).transmission

    def missed(self, separation: Floats) -> Floats:
        """1 - f: the share of one ray's objects that another, so far away, misses."""
        if self.shape == "square":
            return np.interp(separation / self.radius, *_square_table())
        return leaves.uncovered(self.shape, separation / self.radius)

    def _missed_integral(self, separation: Floats) -> Floats:
        """The integral of `missed` from 0 to a separation."""
        shift = separation / self.radius
        if self.shape == "square":
            grid, missed = _square_table()
            before = np.append(0, np.cumsum(np.diff(grid) * (missed[:-1] + missed[1:]) / 2))
            cell = np.searchsorted(grid, shift, side="right") - 1
            within = (shift - grid[cell]) * (missed[cell] + self.missed(separation)) / 2
            return np.asarray(self.radius * (before[cell] + within))
        sine = np.minimum(shift / 2, 1)
        cosine = np.sqrt(1 - sine**2)
        # Written so that nothing cancels at small shifts.
        lens = sine * np.arcsin(sine) - sine**4 * (2 + cosine) / (3 * (1 + cosine) ** 2)
        return np.asarray(self.radius * (4 / np.pi * lens + (shift - 2 * sine)))

    def lone(self, z: Floats, start: ArrayLike, growth: ArrayLike) -> Floats:
        """K: the number of objects before z that hit only the first of two rays.

        The rays are `start + growth * t` apart at depth t, and do not cross before z.
        """
        first, last = (np.abs(np.multiply(growth, t) + start) for t in (self.near, self.end(z)))
        # Where the distance hardly changes, the difference of two integrals would be rounding.
        is_steady = np.abs(last - first) <= 1e-5 * first
        rise = self._missed_integral(last) - self._missed_integral(first)
        mean = rise / np.where(is_steady, 1, last - first)
        if is_steady.any():
            mean = np.where(is_steady, self.missed((first + last) / 2), mean)
        return np.asarray(self.sharp_depth(z) * np.minimum(mean, 1))

    def shared(self, z: Floats, baseline: ArrayLike) -> Floats:
        """Pc: the chance that one eye sees a point at z, given that the other does."""
        return np.asarray(
            np.exp(-self.lone(z, baseline, -np.divide(baseline, np.maximum(z, 1e-30))))
        )

    def taper(self, z: Floats, power: int) -> Floats:
        """The optical depth to z, with each depth t weighted by (t / z) ** power."""
        rise = self.end(z) ** (power + 1) - self.near ** (power + 1)
        return np.asarray(self.attenuation * rise / ((power + 1) * np.maximum(z, 1e-30) ** power))

    def sweep_rate(self, z: Floats) -> Floats:
        """How often a point at z becomes hidden, per metre that the eye moves."""
        return self.width / (np.pi * self.radius**2) * (self.sharp_depth(z) - self.taper(z, 1))


def as_depth(z: ArrayLike, name: str = "z") -> Floats:
    return as_numbers(z, name, infinite=True)


def survival(
    z: ArrayLike,
    *,
    attenuation: ArrayLike,
    depth: Depths,
    radius: ArrayLike | None = None,
    shape: Shape = "disk",
) -> Floats:
    """S: the chance that a ray is clear up to depth z. At z = inf, the chance that it escapes.

    Squares and spheres need `radius`, since they reach through the faces of the slab.
    """
    return Slab.of(attenuation, depth, radius, shape).met(as_depth(z)).transmission


def depth_density(
    z: ArrayLike,
    *,
    attenuation: ArrayLike,
    depth: Depths,
    radius: ArrayLike | None = None,
    shape: Shape = "disk",
) -> Floats:
    """p(z), per metre (Eq 6). It integrates to 1 less the chance of escape."""
    return Slab.of(attenuation, depth, radius, shape).density(as_depth(z))


def inverse_depth_density(
    v: ArrayLike,
    *,
    attenuation: ArrayLike,
    depth: Depths,
    radius: ArrayLike | None = None,
    shape: Shape = "disk",
) -> Floats:
    """p(v) for v = 1/z (Eq 10). Inside the slab it peaks at v = attenuation / 2."""
    z = 1 / np.maximum(as_numbers(v, "v"), 1e-30)
    return np.asarray(Slab.of(attenuation, depth, radius, shape).density(z) * z**2)


def gap_probability(
    z: ArrayLike,
    ratio: ArrayLike,
    *,
    attenuation: ArrayLike,
    depth: Depths,
    radius: ArrayLike,
    shape: Shape = "disk",
) -> Floats:
    """The chance that a facing disk of radius `ratio * radius` at depth z is wholly visible.

    Exact for disks, where it is Eq 13. For squares and spheres in the paper's slab, and a `ratio`
    up to 2, it is good to about 1% at a radius of 0.04, and 7% at 0.2.
    """
    slab = Slab.of(attenuation, depth, radius, shape)
    z, ratio = as_depth(z), as_numbers(ratio, "ratio")
    rim = ratio * slab.width / slab.radius
    exponent = slab.met(z).optical_depth + rim * slab.taper(z, 1) + ratio**2 * slab.taper(z, 2)
    if shape != "disk":
        # Objects centred behind the target poke through its rim and its face.
        leads = np.pi * slab.radius**2 / (2 * slab.width), slab.width / 2
        for weight, lead in zip((rim, ratio**2), leads, strict=True):
            exponent = exponent + weight * (slab.sharp_depth(z + lead) - slab.sharp_depth(z))
    return np.asarray(np.exp(-exponent))


def joint_depth(
    z: ArrayLike,
    z_other: ArrayLike,
    *,
    separation: ArrayLike,
    attenuation: ArrayLike,
    depth: Depths,
    radius: ArrayLike,
    shape: Shape = "disk",
) -> Floats:
    """The chance that one ray is clear up to z and another up to `z_other`.

    The rays leave one eye, `separation` apart on the plane z = 1. Differences along both axes give
    the joint histogram, its diagonal included.
    """
    slab = Slab.of(attenuation, depth, radius, shape)
    z, other = as_depth(z), as_depth(z_other, "z_other")
    nearer, deeper = slab.met(np.minimum(z, other)), slab.met(np.maximum(z, other))
    lone = nearer.lone(nearer.far, 0, as_numbers(separation, "separation"))
    return np.asarray(np.exp(-deeper.optical_depth - lone))


class Outcomes(NamedTuple):
    """The chances of what two rays from one eye can meet. They sum to 1."""

    same: Floats  # one object stops both
    different: Floats  # two objects stop them
    one_escapes: Floats
    both_escape: Floats


def two_ray_outcomes(
    separation: ArrayLike,
    *,
    attenuation: ArrayLike,
    depth: Depths,
    radius: ArrayLike,
    shape: Shape = "disk",
) -> Outcomes:
    """The chances of what two rays from one eye meet, if they are `separation` apart at z = 1.

    The result's fields sum to 1. One object stops both rays in `same`, and two objects stop them in
    `different`. The others are `one_escapes` and `both_escape`.
    """
    slab = Slab.of(attenuation, depth, radius, shape).met(np.inf)
    angle = as_numbers(separation, "separation")
    # One object can stop both only until they part by its diameter, and while light is left.
    last = slab.end(slab.diameter / np.maximum(angle, 1e-30))
    span = np.minimum(last - slab.near, 30 / np.maximum(slab.attenuation, 1e-30))

    def stopping_both(u: Floats) -> Floats:
        z = slab.near + u * span
        clear = np.exp(-slab.sharp_depth(z) - slab.lone(z, 0, angle))
        return np.asarray(span * slab.attenuation * (1 - slab.missed(angle * z)) * clear)

    same = integrate(stopping_both, 48)
    escape = slab.transmission
    both = escape * np.exp(-slab.lone(slab.far, 0, angle))
    one = 2 * (escape - both)
    return Outcomes(same, np.maximum(1 - same - one - both, 0), one, both)


def visible_fraction_covariance(
    z: ArrayLike,
    z_other: ArrayLike,
    *,
    fov_deg: ArrayLike,
    attenuation: ArrayLike,
    depth: Depths,
    radius: ArrayLike,
    shape: Shape = "disk",
) -> Floats:
    """The covariance between scenes of the shares of an image deeper than z and than `z_other`.

    The image is square, and `fov_deg` is its full width. With both depths equal, this is the
    variance. Objects should span several pixels.
    """
    slab = Slab.of(attenuation, depth, radius, shape)
    z, other = as_depth(z), as_depth(z_other, "z_other")
    if ((fov := as_numbers(fov_deg, "fov_deg", positive=True)) >= 180).any():
        raise InputError(f"fov_deg must be below 180, got {fov_deg!r}")
    side = 2 * np.tan(np.radians(fov) / 2)
    nearer, deeper = slab.met(np.minimum(z, other)), slab.met(np.maximum(z, other))
    farthest = np.minimum(np.sqrt(2) * side, slab.diameter / np.maximum(nearer.near, 1e-30))
    alone = nearer.transmission

    def from_pairs(u: Floats) -> Floats:
        h = farthest * u**2
        pairs = 4 * np.pi * u * farthest * h * (1 - leaves.uncovered("square", h / side))
        excess = np.exp(-nearer.lone(nearer.far, 0, h)) - alone
        return np.asarray(pairs / side**2 * excess)

    return np.asarray(deeper.transmission * integrate(from_pairs, 64))
