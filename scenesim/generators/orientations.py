"""How flat objects are turned: samplers for the leaf-angle distributions of `theory.leaves`."""

import numpy as np
from numpy.typing import ArrayLike

from scenesim.geometry import pose
from scenesim.geometry.arrays import Floats
from scenesim.theory.leaves import DE_WIT, Distribution, inclination_nodes

UNIT = np.ones(1)


def draw_axes(
    orientation: Distribution | float,
    axis: ArrayLike,
    count: int,
    rng: np.random.Generator,
    lengths: Floats = UNIT,
) -> Floats:
    """Return the x, y and z axes of `count` objects, shape (3, count, 3). z is the normal.

    `lengths` has one for each object, or one for all.
    """
    from scenesim.generators.clutter_kernels import fill_axes

    quaternions = draw_normals(4 * count, rng).reshape(count, 4)  # uniform rotations, once scaled
    axes = np.empty((3, count, 3))
    if orientation == "isotropic":
        fill_axes(quaternions, lengths, axes)
        return axes
    # The size of (w, z) against (x, y) is the tilt of z; their directions are azimuth and spin.
    half = _draw_inclinations(orientation, count, rng) / 2
    w, x, y, z = quaternions.T
    upright, leaning = np.cos(half) / np.hypot(w, z), np.sin(half) / np.hypot(x, y)
    quaternions *= np.column_stack([upright, leaning, leaning, upright])
    fill_axes(quaternions, UNIT, axes)
    axes = axes @ pose.looking_along(np.array(axis)).T
    axes *= lengths[:, None]
    return axes


def draw_normals(count: int, rng: np.random.Generator) -> Floats:
    """Return `rng.standard_normal(count)`, by Numba's build of the same sampler.

    NumPy's branches on each number's sign, which no processor can foresee. With AVX-512, Numba's
    has no such branch.
    """
    from scenesim.generators.clutter_kernels import fill_normals
    from scenesim.jit.draws import address_of

    if isinstance(rng, np.random.RandomState):  # which has another sampler
        return rng.standard_normal(count)
    normals = np.empty(count)
    with rng.bit_generator.lock:
        fill_normals(address_of(rng), normals)
    return normals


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
