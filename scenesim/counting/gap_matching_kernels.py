"""The arithmetic of `gap_matching`. With so few numbers, NumPy's calls would cost far more."""

import math
from typing import Any

from scenesim.counting import gap_pattern_kernels as patterns
from scenesim.geometry.arrays import Floats
from scenesim.jit import inline, kernel


@inline
def _texture(touching: Floats) -> tuple[float, float, float, float, float]:
    """Solve Steiner's formula for what hides one depth, per square pixel.

    Return the objects' summed widths, as far as they are the same in all directions; the rest of
    them, taken to be of sides along rows and columns; the objects; the tips, one pixel wide, that
    point along a given row or column; and those that point along a given diagonal.
    """
    across = touching[patterns.PAIR] - touching[patterns.POINT]
    diagonally = (touching[patterns.DIAGONAL] - touching[patterns.POINT]) / math.sqrt(2)
    upright = (diagonally - across) / (math.sqrt(2) - 1)
    side_tips = touching[patterns.SIDE_FILLED] - touching[patterns.SIDE_CUP]
    corner_tips = touching[patterns.CORNER_FILLED] - touching[patterns.CORNER_CUP]
    euler = touching[patterns.SQUARE] - touching[patterns.PAIR] - across
    # In clumps, holes cancel objects from the Euler number. Each tip is still an object's.
    return across - upright, upright, max(euler, corner_tips), side_tips, corner_tips


@inline
def _excess(terms: Floats, texture: Any, poking: Floats) -> float:
    """A polygon's chance of being clear, over the true disk's."""
    round_width, upright_width, objects, side_tips, corner_tips = texture
    shortfall = terms[0] * round_width + terms[1] * upright_width + terms[2] * objects
    for term in range(len(terms)):
        shortfall += terms[term] * (side_tips * poking[0, term] + corner_tips * poking[1, term])
    return math.exp(min(max(shortfall, -50.0), 50.0))


@kernel
def interpolate(
    fits: Floats, terms: Floats, touching: Floats, poking: Floats, true: Floats
) -> None:
    """Take `fits` (depths, radii, growths + 1) to where a polygon is clear as often as the disk.

    `terms` has the `polygon_terms` of each fit. `touching` (depths, patterns) has each pattern's N
    plus any constant. The result goes into `true`, (depths, radii).
    """
    for level in range(len(fits)):
        texture = _texture(touching[level])
        for size in range(fits.shape[1]):
            counts, taken, change = fits[level, size], 1.0, 0.0
            before = _excess(terms[level, size, 0], texture, poking)
            for grown in range(1, len(counts)):
                after = _excess(terms[level, size, grown], texture, poking)
                taken = min(max((before - 1) / max(before - after, 1e-12), 0.0), taken)
                change += taken * (counts[grown] - counts[grown - 1])
                before = after
            true[level, size] = counts[0] + change
