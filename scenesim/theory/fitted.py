"""The constants that are fitted, not derived.

Each was set so that a formula, or the bound on its error, agrees with simulated scenes. They are
round numbers, and may fail for clutter unlike any that was tried. The other numbers in the package
are geometry, or the sizes of grids.
"""

# These two enter predicted values, for pairs of pixels among objects that extend in depth.
# Close rays part at outlines, which lie farther from a leaf's centre than its area does. So they
# blur a slab's face by this much more than one ray does. It is 0.2 to 1 for the usual orientations.
OUTLINE_BLUR = 0.65
# Of the objects within the lag between two rays' hits on a leaf, the share that cuts through it.
# The accuracy of `discontinuities` includes this whole term.
CUTTING_SHARE = 0.75

# This one decides which cells of the gaps table are empty. Below this radius, in pixels, an object
# begins to be missed.
SPECK_RADIUS = 1.25

# The rest enter only `accuracy`. Each scales a term that a formula leaves out or approximates.

# Relative errors of quadrature.
ONE_RAY_QUADRATURE = 5e-4
FLAT_PAIR_QUADRATURE = 2e-4
PAIR_QUADRATURE = 2e-3
DEPTH_GRID_QUADRATURE = 5e-4
GAP_QUADRATURE = 2e-3

# Pairs of pixels.
OUTLINE_BLUR_DOUBT = 0.3
PAIR_AT_FACE = 0.05
PAIR_DIVERGING = 0.06  # rays that are not parallel across an object
OVERHANG_DOUBT = 0.04
OVERHANG_AT_FACE = 0.5
OVERHANG_DIVERGING = 0.5

# Two eyes.
OBJECT_BESIDE_POINT = 0.15
OBJECT_BESIDE_EYE = 0.04
CHANGE_WITHIN_CELL = 0.02  # of the depth grid
SPHERE_LIMB = 0.1

# Objects that poke through a disk from behind.
GAP_CAP = 0.01
GAP_RIM_AT_FACE = 0.15
GAP_DISK_AT_FACE = 0.1
