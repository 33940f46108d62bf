"""The clumping index of disks that come in Gaussian clumps: a Thomas process."""

import numpy as np
from numpy.typing import ArrayLike

from scenesim.theory.checks import as_numbers
from scenesim.theory.medium import Floats
from scenesim.theory.quadrature import integrate


def clumping_index(*, radius: ArrayLike, children: ArrayLike, spread: ArrayLike) -> Floats:
    """Nilson's index: the factor by which clumping lowers the attenuation of facing disks.

    Clumps hold a Poisson number of disks with mean `children`, offset by a Gaussian whose standard
    deviation on each axis is `spread`. It holds for slabs much deeper than a clump.
    """
    from scipy.special import chndtr

    size = as_numbers(radius, "radius", positive=True) / as_numbers(spread, "spread", positive=True)
    count = as_numbers(children, "children", positive=True)
    # In spreads from a clump's centre: every child covers up to `inner`, and none beyond `outer`.
    inner, outer = np.maximum(size - 6, 0), size + 6

    def ring(u: Floats) -> Floats:
        distance = inner + u * (outer - inner)
        by_one_child = chndtr(size**2, 2, distance**2)
        return np.asarray(-np.expm1(-count * by_one_child) * 2 * distance * (outer - inner))

    covered = -np.expm1(-count) * inner**2 + integrate(ring, 56)
    return np.asarray(covered / (count * size**2))
