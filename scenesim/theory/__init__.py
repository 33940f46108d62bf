"""Formulas for visibility in random clutter, which correct and extend Langer & Mannan (2012).

These functions hold on the axis of one uniform slab, and broadcast over their numeric arguments.
Lengths are in metres, a depth `z` may be inf, and "Eq n" refers to the paper. They share these
arguments:

- `attenuation` is the paper's lambda: the mean number of objects that a ray meets in a metre.
- `depth` is the (near, far) pair of depths between which the objects' centres lie.
- `radius` is that of the disk with the same mean silhouette.
- `shape` is "disk" (facing the eye), "square" (oriented at random) or "sphere".

For disks they are all exact. Squares and spheres extend in depth. All formulas allow for that in
the number of objects that one ray meets, but the overlap of two rays is that of flat objects.
docs/theory.md gives the formulas, and describes `theory.image` and `theory.sight_lines`, which
cover other scenes.
"""

from scenesim.theory import paper
from scenesim.theory.axial.slab import (
    depth_density,
    gap_probability,
    inverse_depth_density,
    joint_depth,
    survival,
    two_ray_outcomes,
    visible_fraction_covariance,
)
from scenesim.theory.axial.viewpoints import (
    binocular,
    binocular_power,
    seen_by_all,
    seen_by_any,
    seen_through_sweep,
    sweep_variance,
)
from scenesim.theory.clumps import clumping_index
from scenesim.theory.leaves import projection

__all__ = [
    "binocular",
    "binocular_power",
    "clumping_index",
    "depth_density",
    "gap_probability",
    "inverse_depth_density",
    "joint_depth",
    "paper",
    "projection",
    "seen_by_all",
    "seen_by_any",
    "seen_through_sweep",
    "survival",
    "sweep_variance",
    "two_ray_outcomes",
    "visible_fraction_covariance",
]
