"""The approximations of Langer & Mannan (2012), to draw beside the better formulas.

They treat all objects as disks of the equivalent `radius` that face the eye. The arguments are
those of `scenesim.theory`, and broadcast.
"""

import numpy as np
from numpy.typing import ArrayLike

from scenesim.theory.axial import slab
from scenesim.theory.axial.slab import Depths, Slab, as_depth
from scenesim.theory.checks import as_numbers
from scenesim.theory.medium import Floats


def gap_probability(
    z: ArrayLike, ratio: ArrayLike, *, attenuation: ArrayLike, depth: Depths, radius: ArrayLike = 1
) -> Floats:
    """Eq 13, extended beyond the slab. It is exact for disks, whatever their radius."""
    return slab.gap_probability(z, ratio, attenuation=attenuation, depth=depth, radius=radius)


def large_leaf(
    z: ArrayLike, *, iod: ArrayLike, attenuation: ArrayLike, depth: Depths, radius: ArrayLike
) -> Floats:
    """P(left | right) if no object fits between the two rays: Eq 19, extended beyond the slab."""
    rate = Slab.of(attenuation, depth, radius).sweep_rate(as_depth(z))
    return np.asarray(np.exp(-rate * as_numbers(iod, "iod")))


def small_leaf(z: ArrayLike, *, attenuation: ArrayLike, depth: Depths) -> Floats:
    """P(left | right) if no object touches both rays: Eq 20, extended beyond the slab."""
    return slab.survival(z, attenuation=attenuation, depth=depth)


def joint_depth(
    z: ArrayLike,
    z_other: ArrayLike,
    *,
    separation: ArrayLike,
    attenuation: ArrayLike,
    depth: Depths,
    radius: ArrayLike,
) -> Floats:
    """The chance that two rays are clear up to z and `z_other`, to first order in `separation`.

    This is the paper's appendix, with A1 corrected. Its diagonal turns negative once the rays are
    more than pi / 2 radii apart.
    """
    clutter = Slab.of(attenuation, depth, radius)
    z, other = as_depth(z), as_depth(z_other, "z_other")
    nearer = clutter.end(np.minimum(z, other))
    rate = 2 * as_numbers(separation, "separation") / (np.pi * clutter.radius)
    lone = rate * nearer * clutter.taper(nearer, 1)
    return np.asarray(np.exp(-clutter.sharp_depth(np.maximum(z, other)) - lone))
