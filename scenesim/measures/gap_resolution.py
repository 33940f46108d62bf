"""How fine an image must be to tell whether a true disk is wholly visible, and how well it does."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from scenesim.counting.gap_limits import LEAST_RADIUS, ROUNDING, is_resolved
from scenesim.counting.images import Part
from scenesim.errors import NoTheory
from scenesim.geometry import Camera
from scenesim.geometry.arrays import Floats, Ints
from scenesim.measures.estimate import Average, Counts
from scenesim.theory.image.slipping import coarsest_pitch
from scenesim.theory.medium import Layer, Prediction
from scenesim.trials import extents
from scenesim.trials.setup import Setup

# The relative error that pixels leave in a chance of COMMON or more. In a rarer one it grows with
# the number of objects that could have been missed. Both are fitted to analysis/gap_truth.py.
PIXEL_ERROR, COMMON = 0.02, 0.01
TINY = 1e-300


def resolution_needed(setup: Setup, depths: Floats, radii: Floats) -> Ints:
    """Return the least width of an image of this field of view, in pixels, (depths, radii).

    The disk must span enough pixels. So must the clutter's objects, where they are known.
    """
    z = depths[:, None]
    pitch = np.where(radii > 0, radii, np.inf) / z / LEAST_RADIUS
    farthest = np.minimum(z, (setup.depth_range() or (0, np.inf))[1])
    for size in filter(None, (each.object_radius() for each in setup.objects)):
        pitch = np.minimum(pitch, size / farthest / LEAST_RADIUS)
    with suppress(NoTheory):
        slipping = coarsest_pitch(_like_layers(setup), setup.window(), depths, radii, PIXEL_ERROR)
        pitch = np.minimum(pitch, slipping)
    span = setup.camera.resolution[0] / setup.camera.fx
    width = np.ceil(np.minimum(span / pitch * (1 - ROUNDING), 2**53))
    return np.where(radii > 0, width, 1).astype(np.int64)


def _like_layers(setup: Setup) -> Sequence[Layer]:
    """The clutter as slabs that face the eye. Where it is not, they hide at least as much."""
    with suppress(NoTheory):
        return setup.layers
    layers = []
    for name, cloud in setup.clouds.items():
        camera = setup.frames[0].seen_from(name, setup.camera)
        depths = extents.through_box(camera, cloud.box)[:, 2]
        if isinstance(cloud.grain, str) and len(depths) and np.ptp(depths):
            x, y, z = (cloud.axis @ camera.rotation).tolist()
            layers.append(
                Layer(
                    shape=cloud.grain,
                    depth=(float(depths.min()), float(depths.max())),
                    density=cloud.density,
                    sizes=cloud.sizes,
                    inclinations=cloud.inclinations,
                    axis=(x, y, z),
                )
            )
    return layers


def knows_all_sizes(setup: Setup) -> bool:
    """Whether `resolution_needed` has allowed for the thinnest things in the scene."""
    try:
        return all(isinstance(cloud.grain, str) for cloud in setup.clouds.values())
    except NoTheory:
        return False


def count_with_halved(
    depth: NDArray[np.float32], camera: Camera, depths: Floats, radii: Floats, boxes: list[Part]
) -> Iterator[Counts]:
    """Count true disks in each box, and again on every second row and column, to the same scale.

    Where a disk is too small for the halved image, a larger one stands in for it in that check.
    That errs on the safe side, since a larger disk has more thin parts in front of it.
    """
    from scenesim.counting.gaps import true_gap_counts_in_parts

    tried = np.append(radii, 2 * LEAST_RADIUS * depths.max() / camera.fx)
    inside = np.zeros((len(boxes), *camera.shape), bool)
    for mask, box in zip(inside, boxes, strict=True):
        mask[box] = True
    fewer = np.ascontiguousarray(depth[::2, ::2])
    coarse = Camera(focal=camera.fx / 2, resolution=(fewer.shape[1], fewer.shape[0]))
    is_own = is_resolved(radii * coarse.fx / depths[:, None])
    for (clear, places), (fewer_clear, fewer_places) in zip(
        true_gap_counts_in_parts(depth, camera, depths, tried, "skip", boxes),
        true_gap_counts_in_parts(fewer, coarse, depths, tried, "skip", list(inside[:, ::2, ::2])),
        strict=True,
    ):
        scaled = fewer_clear * places / np.maximum(fewer_places, 1)
        both = np.array([clear, scaled]) * (fewer_places > 0)
        full, half = np.where(is_own, both[..., :-1], both[..., -1:]) * (radii > 0)
        yield {"clear": clear[:, :-1], "places": places[:, :-1], "checked": full, "halved": half}


def fineness_needed(average: Average, scenes: int) -> Floats:
    """Return how many times wider the image must be for each cell: at most 1 where it will do.

    What thin parts add to a chance grows about in step with the pixels' size. So halving the
    image changes the chance by about as much as the full image is wrong, and by half that in
    very coarse ones. The change must be within PIXEL_ERROR, or half the chance's standard error.
    """
    clear, places = (average(itemgetter(name)) for name in ("clear", "places"))
    full, half = (average(itemgetter(name)) for name in ("checked", "halved"))
    chance = clear / np.maximum(places, TINY)
    variance = average(lambda counts: (counts["clear"] - chance * counts["places"]) ** 2)
    relative_sem = np.sqrt(variance / max(scenes - 1, 1)) / np.maximum(clear, TINY)
    change = np.abs(half - full) / np.maximum(np.maximum(full, half), TINY)
    return np.where(clear > 0, change / np.maximum(PIXEL_ERROR, relative_sem / 2), 0)


def allow_for_pixels(exact: Prediction, radii: Floats) -> Prediction:
    """Widen a formula's accuracy, (depths, radii), by the error that the measure may have."""
    rarity = np.log(np.clip(exact.value, TINY, COMMON)) / np.log(COMMON)
    allowance = (radii > 0) * PIXEL_ERROR * rarity * exact.value
    return Prediction(exact.value, exact.accuracy + allowance)
