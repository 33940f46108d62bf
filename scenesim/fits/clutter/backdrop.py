"""Find a plane behind the clutter in a depth map, so that it is not taken for more clutter."""

import math
from typing import Any, NamedTuple

import numpy as np

from scenesim.geometry import Camera
from scenesim.geometry.arrays import Bools, Floats, Floats32

TILES = 8  # along each side of the image
MIN_TILES = 8  # whose deepest points must lie on the plane
TOLERANCES = (1e-5, 1e-4, 1e-3, 1e-2, 3e-2)  # shares of inverse depth: from rounding up to noise
TRIPLES = np.random.Generator(np.random.PCG64(0)).random((256, 3))  # one fixed design for all maps
SAMPLE_SIDE = 256
LEVEL = 0.005  # the steepest slope of a floor that is taken for level ground


class Backdrop(NamedTuple):
    """The plane 1/z = form . (x/z, y/z, 1). Points within `tolerance` of that lie on it."""

    form: Floats
    tolerance: float

    def inverse_depth(self, camera: Camera) -> Floats:
        x, y = camera.slopes()
        return np.asarray(self.form[0] * x + self.form[1] * y[:, None] + self.form[2])


def find_backdrop(depth: Floats32, camera: Camera) -> Backdrop | None:
    """Return the plane on which many of the deepest points lie, with nothing behind it.

    The far face of a slab is no such plane: it has as many points just before it as on it.
    """
    step = math.ceil(max(depth.shape) / SAMPLE_SIDE)
    x, y = (slopes[::step] for slopes in camera.slopes())
    inverse = 1 / depth[::step, ::step].astype(np.float64)
    rays = np.stack(np.broadcast_arrays(x, y[:, None], 1.0), axis=-1)
    deepest = _find_deepest(inverse)
    if len(deepest) < MIN_TILES:
        return None
    corners, values = rays.reshape(-1, 3)[deepest], inverse.ravel()[deepest]
    triples = (TRIPLES * len(values)).astype(int)
    triples = triples[np.abs(np.linalg.det(corners[triples])) > 1e-3 * np.ptp(x) * np.ptp(y)]
    forms = np.linalg.solve(corners[triples], values[triples][..., None])[..., 0]
    misfit = np.abs(forms @ corners.T / values - 1)
    for tolerance in TOLERANCES if len(forms) else ():
        support = max(misfit < tolerance, key=np.count_nonzero)
        if support.sum() < MIN_TILES:
            continue
        form = np.linalg.lstsq(corners[support], values[support])[0]
        for _ in range(3):  # a tile's deepest point lies at the back of the noise
            near = np.abs(inverse - rays @ form) < 2 * tolerance * inverse
            form = np.linalg.lstsq(rays[near], inverse[near])[0]
        plane = rays @ form
        height, band = inverse - plane, 2 * tolerance * plane
        on, behind, before = (
            np.count_nonzero((low * band < height) & (height < high * band) & (plane > 0))
            for low, high in ((-1, 1), (-1e9, -1), (1, 3))
        )
        if on > 100 * behind and on > 10 * (before + MIN_TILES) and _spans(near):
            return Backdrop(form, 2 * tolerance)
    return None


def _find_deepest(inverse: Floats) -> list[int]:
    """The flat index of the deepest point of each tile that shows no sky."""
    filled = np.where(np.isnan(inverse), np.inf, inverse).ravel()
    indices = np.arange(inverse.size).reshape(inverse.shape)
    bands = np.array_split(indices, TILES)
    tiles = [tile.ravel() for band in bands for tile in np.array_split(band, TILES, axis=1)]
    deepest = [tile[filled[tile].argmin()] for tile in tiles if tile.size]
    return [index for index in deepest if 0 < filled[index] < np.inf]


def _spans(pixels: Bools) -> bool:
    """Whether pixels spread over half the image's width or height, as one object's would not."""
    return any(
        np.ptp(places) > side / 2
        for places, side in zip(np.nonzero(pixels), pixels.shape, strict=True)
    )


def plane_settings(form: Floats) -> dict[str, Any] | None:
    """Return a study's object for a plane, if it is level or crosses the optical axis ahead."""
    a, b, c = form.tolist()
    if math.hypot(a, c) < LEVEL * b:
        return {"kind": "ground", "below": float(f"{1 / b:.5g}")}
    slant_deg = round(math.degrees(math.atan2(math.hypot(a, b), c)), 2)
    if slant_deg >= 90:
        return None
    return {
        "kind": "plane",
        "distance": 1 / c,
        "slant_deg": slant_deg,
        "tilt_deg": round(math.degrees(math.atan2(b, -a)), 2),
    }
