"""The formulas of docs/theory.md by direct quadrature, with none of scenesim's numerics.

All are for the paper's slab, of attenuation 0.7 from 1 to 4 m.
"""

from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
from scipy.stats import ncx2, norm

RATE, NEAR, FAR = 0.7, 1, 4
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(96)


def nodes(low, high):
    return low + (high - low) * (_NODES + 1) / 2, (high - low) * _WEIGHTS / 2


def integral(function, low, high):
    at, weights = nodes(low, high)
    return float(np.array([function(x) for x in at]) @ weights)


def sharp(z):
    """The optical depth to z, of objects that lie at their centres' depths."""
    return RATE * (np.clip(z, NEAR, FAR) - NEAR)


def square_overlap(shift):
    """The share of a unit square that its copy covers, shifted in a random direction."""
    r = np.minimum(shift, np.sqrt(2))
    wide = np.maximum(r, 1)
    far = np.pi - 4 * np.arccos(1 / wide) + 4 * np.sqrt(wide**2 - 1) - wide**2 - 2
    return np.where(r < 1, np.pi - 4 * r + r**2, far) / np.pi


@dataclass(frozen=True)
class Slab:
    shape: str
    radius: float

    @property
    def width(self):
        return self.radius * (np.sqrt(2 * np.pi) if self.shape == "square" else 2)

    def overlap(self, shift):
        """f: the mean share of a silhouette that its shifted copy covers."""
        x = np.asarray(shift) / self.width
        if self.shape != "square":
            x = np.minimum(x, 1)
            return 2 / np.pi * (np.arccos(x) - x * np.sqrt(1 - x**2))
        # A square is hit in proportion to its cosine, which also stretches the shift on it.
        (cosine, by_cosine), (turn, by_turn) = nodes(0, 1), nodes(0, np.pi / 2)
        stretch = np.hypot(np.cos(turn) / cosine[:, None], np.sin(turn))
        return (
            square_overlap(x[..., None, None] * stretch)
            @ by_turn
            @ (cosine * by_cosine)
            * 4
            / np.pi
        )

    def survival(self, z):
        """On a face of the slab, or further from both than an object reaches."""
        if self.shape == "sphere":  # hit, on average, 2/3 of a radius before its centre
            return np.exp(-sharp(z + 2 / 3 * self.radius))
        # On a square, a hit lies (sqrt 2 + asinh 1) / 6 widths from the centre on average. Of that,
        # 2 / pi is along the slope, whose mean sine is 2 / 3, and half of all hits lie in front.
        poke = self.width * (np.sqrt(2) + np.arcsinh(1)) / 6 * (2 / np.pi) * (2 / 3) / 2
        side = {NEAR: 1, FAR: -1}.get(z, 0) * (self.shape == "square")
        return np.exp(-sharp(z) - side * RATE * poke)

    def lone(self, apart, z):
        """K: the objects before z that meet only the first of two rays, `apart(t)` at depth t."""
        at, weights = nodes(NEAR, np.clip(z, NEAR, FAR))
        return RATE * (1 - self.overlap(apart(at))) @ weights

    def binocular(self, z, iod):
        return np.exp(-self.lone(lambda t: iod * (1 - t / z), z))

    def both_clear(self, z, angle):
        return np.exp(-sharp(z) - self.lone(lambda t: angle * t, z))

    def gap(self, z, ratio):
        rim = ratio * self.width / self.radius
        swept = integral(lambda t: rim * t / z + (ratio * t / z) ** 2, NEAR, min(z, FAR))
        # Objects centred behind the target poke through its rim and its face.
        cap = rim * np.pi * self.radius**2 / (2 * self.width) + ratio**2 * self.width / 2
        return self.survival(z) * np.exp(-RATE * (swept + cap * (self.shape != "disk" and z < FAR)))

    def two_ray_outcomes(self, angle):
        """One object, two objects, one escape, two escapes."""
        same = integral(
            lambda z: RATE * self.overlap(angle * z) * self.both_clear(z, angle), NEAR, FAR
        )
        both = self.both_clear(FAR, angle)
        one = 2 * (np.exp(-sharp(FAR)) - both)
        return [same, 1 - same - one - both, one, both]

    def seen_by_all(self, z, eyes):
        steps = [self.binocular(z, b - a) for a, b in pairwise(sorted(eyes))]
        return self.survival(z) * np.prod(steps)

    def seen_by_any(self, z, eyes):
        """By inclusion and exclusion."""
        groups = [each for size in range(len(eyes)) for each in combinations(eyes, size + 1)]
        return -sum((-1) ** len(group) * self.seen_by_all(z, group) for group in groups)

    def kept_in_sight(self, z, length):
        """The chance that a visible point stays so, while the eye moves by `length`."""
        strip = integral(lambda t: self.width * length * (1 - t / z), NEAR, min(z, FAR))
        return np.exp(-RATE / (np.pi * self.radius**2) * strip)

    def sweep_variance(self, z, length):
        alone = self.survival(z)
        shared = integral(lambda s: (length - s) * (self.binocular(z, s) - alone), 0, length)
        return 2 * alone * shared / length**2

    def visible_fraction_variance(self, z, fov_deg):
        side = 2 * np.tan(np.radians(fov_deg) / 2)

        def ring(angle):
            covariance = self.both_clear(z, angle) - self.survival(z) ** 2
            return 2 * np.pi * angle * square_overlap(angle / side) * covariance

        return integral(ring, 0, self.width / NEAR) / side**2


def clump_cover(radius, children, spread):
    """The mean area that a Gaussian clump of a Poisson number of facing disks covers."""
    at, weights = nodes(0, radius + 8 * spread)
    hit = ncx2.cdf((radius / spread) ** 2, 2, (at / spread) ** 2)
    return -np.expm1(-np.multiply.outer(children, hit)) @ (2 * np.pi * at * weights)


def escape_from_clumps(radius, children, spread):
    """Each clump counts with those of its children that lie within the slab."""
    cuts = [NEAR - 6 * spread, NEAR + 6 * spread, FAR - 6 * spread, FAR + 6 * spread]
    parents, weights = np.concatenate([nodes(*ends) for ends in pairwise(cuts)], axis=1)
    inside = norm.cdf(FAR, parents, spread) - norm.cdf(NEAR, parents, spread)
    clumps = RATE / (np.pi * radius**2) / children
    return np.exp(-clumps * clump_cover(radius, children * inside, spread) @ weights)
