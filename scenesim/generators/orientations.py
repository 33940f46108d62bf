"""How flat objects are turned: samplers for the leaf-angle distributions of `theory.leaves`."""

import numpy as np

from scenesim.geometry import pose
from scenesim.geometry.arrays import Floats
from scenesim.theory.leaves import DE_WIT, Distribution, inclination_nodes


def draw_axes(
    orientation: Distribution | float, axis: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Return the x, y and z axes of `count` objects, shape (3, count, 3). z is the normal."""
    from scenesim.generators.clutter_kernels import axes_of_quaternions

    quaternions = rng.standard_normal((count, 4))  # uniform rotations, once scaled
    if orientation == "isotropic":
        return axes_of_quaternions(quaternions)
    # The size of (w, z) against (x, y) is the tilt of z; their directions are azimuth and spin.
    half = _draw_inclinations(orientation, count, rng) / 2
    w, x, y, z = quaternions.T
    upright, leaning = np.cos(half) / np.hypot(w, z), np.sin(half) / np.hypot(x, y)
    quaternions *= np.column_stack([upright, leaning, leaning, upright])
    return np.asarray(axes_of_quaternions(quaternions) @ pose.looking_along(axis).T)


def _draw_inclinations(
    orientation: Distribution | float, count: int, rng: np.random.Generator
) -> Floats:
    if not isinstance(orientation, str) or orientation not in DE_WIT:
        return np.full(count, (inclination_nodes(orientation) or ())[0][0])
    strength, frequency = DE_WIT[orientation]
    angles = rng.uniform(0, np.pi / 2, count)
    # The density at an angle and at its mirror image add up to a constant, so reflect, not reject.
    period = np.pi / frequency
    mirrored = (2 * (angles // period) + 1) * period - angles
    keep = 2 * rng.random(count) < 1 + strength * np.cos(frequency * angles)
    return np.where(keep, angles, mirrored)
