"""Two eyes, many eyes and a moving eye, for a point on the axis of one uniform slab.

Eyes lie on a line square to the axis. `scenesim.theory` explains the arguments.
"""

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.theory.axial.slab import Depths, Slab, as_depth
from scenesim.theory.checks import as_numbers
from scenesim.theory.laws import at_least_one
from scenesim.theory.medium import Floats, Shape
from scenesim.theory.quadrature import integrate


def binocular(
    z: ArrayLike,
    *,
    iod: ArrayLike,
    attenuation: ArrayLike,
    depth: Depths,
    radius: ArrayLike,
    shape: Shape = "disk",
) -> Floats:
    """P(left | right): the chance that one eye sees a point at depth z, if the other does.

    `iod` is the distance between the eyes.
    """
    slab, z = Slab.of(attenuation, depth, radius, shape), as_depth(z)
    return slab.met(z).shared(z, as_numbers(iod, "iod"))


def binocular_power(
    z: ArrayLike,
    *,
    iod: ArrayLike,
    attenuation: ArrayLike,
    depth: Depths,
    radius: ArrayLike,
    shape: Shape = "disk",
) -> Floats:
    """How many times likelier either of two eyes is to see a point than one eye is (Eq 25)."""
    return 2 - binocular(
        z, iod=iod, attenuation=attenuation, depth=depth, radius=radius, shape=shape
    )


def _in_order(eyes: ArrayLike) -> Floats:
    places = np.asarray(eyes, float)
    if places.ndim != 1 or not places.size or not np.isfinite(places).all():
        raise InputError(f"eyes must be a list of finite positions along a line, got {eyes!r}")
    return np.sort(places)


def seen_by_all(
    z: ArrayLike,
    *,
    eyes: ArrayLike,
    attenuation: ArrayLike,
    depth: Depths,
    radius: ArrayLike,
    shape: Shape = "disk",
) -> Floats:
    """The chance that every eye sees a point at depth z.

    `eyes` lists their positions along a line that is square to the axis.
    """
    slab, z = Slab.of(attenuation, depth, radius, shape), as_depth(z)
    met = slab.met(z)
    chance = met.transmission
    for step in np.diff(_in_order(eyes)):
        chance = chance * met.shared(z, step)
    return chance


def seen_by_any(
    z: ArrayLike,
    *,
    eyes: ArrayLike,
    attenuation: ArrayLike,
    depth: Depths,
    radius: ArrayLike,
    shape: Shape = "disk",
) -> Floats:
    """The chance that at least one eye sees a point at depth z.

    `eyes` lists their positions along a line that is square to the axis.
    """
    slab, z, places = Slab.of(attenuation, depth, radius, shape), as_depth(z), _in_order(eyes)
    met = slab.met(z)
    alone = met.transmission
    places = places.reshape(-1, *[1] * alone.ndim)
    return at_least_one(
        np.broadcast_to(alone, (len(places), *alone.shape)),
        lambda eye, others: met.shared(z, places[eye] - places[others]),
    )


def seen_through_sweep(
    z: ArrayLike,
    *,
    length: ArrayLike,
    attenuation: ArrayLike,
    depth: Depths,
    radius: ArrayLike,
    shape: Shape = "disk",
) -> Floats:
    """The chance that a point at depth z stays visible while the eye moves sideways by `length`."""
    slab, z = Slab.of(attenuation, depth, radius, shape), as_depth(z)
    swept = slab.sweep_rate(z) * as_numbers(length, "length")
    return np.asarray(np.exp(-slab.met(z).optical_depth - swept))


def sweep_variance(
    z: ArrayLike,
    *,
    length: ArrayLike,
    attenuation: ArrayLike,
    depth: Depths,
    radius: ArrayLike,
    shape: Shape = "disk",
) -> Floats:
    """The variance of the share of a sideways sweep of `length` with a point at depth z in sight.

    The mean of that share is `survival`.
    """
    slab, z = Slab.of(attenuation, depth, radius, shape), as_depth(z)
    length, met = as_numbers(length, "length"), slab.met(z)
    alone = met.transmission

    def excess(u: Floats) -> Floats:
        # Nodes crowd toward short baselines, over which visibility is most alike.
        return np.asarray(6 * u**2 * (1 - u**3) * (met.shared(z, length * u**3) - alone))

    return np.asarray(alone * integrate(excess, 64))
