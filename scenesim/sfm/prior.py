"""Priors over a plane's orientation."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from scenesim.errors import InputError
from scenesim.geometry.arrays import Floats
from scenesim.settings import NonNegative, Number, Settings

PriorFunction = Callable[[Floats, Floats], ArrayLike]


class OrientationPrior(Settings):
    """The density (1 + tan^2 slant)^exponent per unit theta, times a preference for one tilt.

    The defaults are the paper's, which are uniform over normals.
    """

    exponent: Annotated[Number, Field(le=-1.5)] = -1.5
    """At most -1.5. A lower one favours low slants."""
    concentration: NonNegative = 0
    """The preference is exp(concentration sin(slant) cos(tilt - tilt_deg))."""
    tilt_deg: Number = 90
    """The tilt that is preferred. A floor has 90."""


Prior = OrientationPrior | PriorFunction


def log_prior(prior: Prior, slant: Floats, tilt: Floats) -> Floats:
    """Return the log density per solid angle, up to a constant, at angles in radians."""
    if isinstance(prior, OrientationPrior):
        towards = np.sin(slant) * np.cos(tilt - np.radians(prior.tilt_deg))
        flatness = (-2 * prior.exponent - 3) * np.log(np.cos(slant))
        return np.asarray(flatness + prior.concentration * towards)
    slant_deg, tilt_deg = np.broadcast_arrays(np.degrees(slant), np.degrees(tilt) % 360)
    density = np.asarray(prior(slant_deg, tilt_deg), dtype=np.float64)
    if density.shape not in ((), slant_deg.shape):
        raise InputError(f"prior must return shape {slant_deg.shape}, got {density.shape}")
    if (bad := ~np.isfinite(density) | (density < 0)).any():
        raise InputError(f"prior must return finite densities, 0 or more, got {density[bad][0]}")
    with np.errstate(divide="ignore"):
        return np.broadcast_to(np.log(density), slant_deg.shape)
