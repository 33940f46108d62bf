"""Expected values for a rendered image, each with a bound on its error.

`layers` are independent slabs of clutter, and `window` holds the pixels and the opaque planes.
Values are shares of the window's pixels. Depths fall into the classes of `edges`: 0 is nearer than
the first edge, i runs from edge i - 1 up to edge i, and the last is at or beyond the last edge,
escapes included. Requests that no formula covers raise `NoTheory`.

The bounds widen near the faces of a slab, and as objects grow relative to their distance. They are
no proofs: their sizes are those of `theory.fitted`. Planes are counted pixel by pixel.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from scenesim.theory.checks import as_edges
from scenesim.theory.image.eyes import (
    binocular,
    out_of_view,
    seen_by_all,
    seen_by_any,
    seen_through_sweep,
)
from scenesim.theory.image.gaps import gap_fraction
from scenesim.theory.image.neighbors import discontinuities, neighbor_histogram, straddling
from scenesim.theory.image.pixels import Pixels, optical_depth
from scenesim.theory.medium import Layer, Prediction, Window

__all__ = [
    "binocular",
    "depth_histogram",
    "discontinuities",
    "gap_fraction",
    "neighbor_histogram",
    "out_of_view",
    "seen_by_all",
    "seen_by_any",
    "seen_through_sweep",
    "straddling",
]


def depth_histogram(layers: Sequence[Layer], window: Window, edges: ArrayLike) -> Prediction:
    """The share of pixels in each depth class, (n + 2,) for n bins.

    It allows for oblique rays, and for objects that reach through a slab's faces.
    """
    pixels, z = Pixels(window), np.append(0, as_edges(edges))
    depth, error = optical_depth(pixels.see(layers), pixels, z)
    unblocked, survival = pixels.open_to(z), np.exp(-depth)
    value, coarse = -np.diff(pixels.sum(unblocked, survival), append=0)
    at_edges = np.abs(pixels.sum(unblocked, survival * error)[0]) + pixels.borderline(z)
    accuracy = np.abs(value - coarse) + at_edges + np.append(at_edges[1:], 0) + 1e-12
    return Prediction(np.maximum(value, 0), accuracy)
