"""Fit `FITTED_POKING` of the gap measure: python analysis/gap_poking.py

Single objects are drawn on pixels. The number of centres at which one touches a polygon of pixels
is counted, and the area in which it touches a true disk is Steiner's. Tips account for the rest.
"""

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation
from scipy.stats import qmc

import scenesim as ss
from scenesim.counting import gap_matching, gaps
from scenesim.counting.gap_matching_kernels import interpolate
from scenesim.counting.gap_pattern_kernels import count_patterns

SHAPES = ("facing disk", "facing square", "tilted disk", "tilted square")
SIZES = (3, 4.5, 7, 12, 20)  # the objects' equivalent radii, in pixels
RADII = np.geomspace(2.5, 24, 60)
SHEETS, ACROSS = 32, 32  # each sheet holds ACROSS² objects
RIDGE = 0.004  # keeps the constants small where the data cannot tell them apart


def stretches(points, tilted):
    """Each object's projection (n, 2, 2): evenly spread turns, in space or in the image."""
    angles = np.column_stack([2 * np.pi * points[:, 0], np.arccos(points[:, 1]) * tilted])
    turns = Rotation.from_euler("zxz", np.column_stack([angles, 2 * np.pi * points[:, 2]]))
    return turns.as_matrix()[:, :2, :2] * np.sqrt(1 + tilted)


def draw(shape, size, points):
    """A sheet of objects that lie well apart, and their summed perimeter."""
    is_round, tilted = "disk" in shape, "tilted" in shape
    stretch = size * stretches(points, tilted) * (1 if is_round else np.sqrt(np.pi) / 2)
    cell = 2 * int(1.8 * size + RADII.max() + 3)
    offsets = np.indices((cell, cell)).reshape(2, -1) - cell / 2 - points[:, 3:, None]
    local = np.linalg.inv(stretch).astype(np.float32) @ offsets.astype(np.float32)
    covered = np.linalg.norm(local, ord=2 if is_round else np.inf, axis=1) <= 1
    sheet = covered.reshape(ACROSS, ACROSS, cell, cell).swapaxes(1, 2).reshape(ACROSS * cell, -1)
    turn = np.linspace(0, np.pi, 90 if is_round else 2, endpoint=False)
    speeds = np.linalg.norm(stretch @ [np.cos(turn), np.sin(turn)], axis=1)
    return np.pad(sheet, 32), speeds.mean(axis=1).sum() * (2 * np.pi if is_round else 8)


def one_family(shape, size):
    """For one object: its texture, and the shortfall of each polygon, (radii, growths)."""
    sobol, shortfall, touching = qmc.Sobol(5, rng=0), 0, 0
    for _ in range(SHEETS):
        sheet, perimeter = draw(shape, size, sobol.random(ACROSS**2))
        camera = ss.Camera(focal=1, resolution=sheet.shape)
        depth = np.where(sheet, np.float32(0.5), np.float32(2))
        (batch,) = gaps._batches(depth, camera, [1], RADII, "skip")
        counts = batch.count_disks(gaps._disk_to_grow)[0]
        exact = sheet.sum() + perimeter * RADII + ACROSS**2 * np.pi * RADII**2
        shortfall += exact[:, None] - (counts[:, :1] - counts[:, 1:])
        patterns = count_patterns(batch.planes, *sheet.shape, 1)
        touching += (patterns[:, :1] - patterns) / 4
    objects = SHEETS * ACROSS**2
    return touching / objects, shortfall / objects


def main():
    families = [(shape, size) for shape in SHAPES for size in SIZES]
    textures, shortfalls = zip(*(one_family(*family) for family in families), strict=True)
    # Each family at each radius is one case, as dense as leaves the disk a chance of about 1e-3.
    sizes = np.array([size for _, size in families])[:, None]
    density = np.minimum(2.5 / (np.pi * sizes**2), 7 / (np.pi * (sizes + RADII) ** 2))
    texture = (np.array(textures) * density[..., None]).reshape(density.size, -1)
    excess = np.exp(np.array(shortfalls) * density[..., None]).reshape(density.size, 1, -1)
    terms = np.array([[gap_matching.polygon_terms(radius)] for radius in RADII] * len(families))

    def errors(poking):
        matched = np.empty((density.size, 1))
        interpolate(excess, terms, texture, poking.reshape(2, 5), matched)
        return np.log(matched).ravel()

    fit = least_squares(lambda poking: np.append(errors(poking), RIDGE * poking), np.zeros(10))
    print("FITTED_POKING =", fit.x.reshape(2, 5).round(2).tolist())
    for family, error in zip(families, errors(fit.x.round(2)).reshape(density.shape), strict=True):
        print(*family, f"pixels: worst error {np.abs(error).max():.1%}")


if __name__ == "__main__":
    main()
