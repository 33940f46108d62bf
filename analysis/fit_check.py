"""How often the check of a clutter fit rejects one or two maps: of true clutter, and of rooms.

The test for parallel surfaces is quick, so it is also tried alone, on many more sets of maps.
Takes about ten minutes of one core: python analysis/fit_check.py [SETS [FITS]]
"""

import itertools
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import scenesim as ss
from scenesim.fits.clutter.alignment import check_alignment
from scenesim.fits.clutter.fit import ALIGNMENT_SHARE, ALPHA
from scenesim.geometry import Camera

SIDE = 128
BACKDROP = {"kind": "plane", "distance": 8, "slant_deg": 20}
SIZES = {"small": (0.015, 12), "large": (0.15, 40), "huge": (0.5, 80)}  # radius, field of view
SHAPES = "disk", "square", "sphere"


def rough(depth, rng):
    """Noise of 0.2% of the depth, and 10% of holes."""
    noisy = depth * rng.normal(1, 0.002, depth.shape)
    return np.where(rng.random(depth.shape) < 0.1, np.nan, noisy)


SENSORS = {
    "exact": lambda depth, rng: depth,
    "rough": rough,
    "rounded": lambda depth, rng: depth.round(2),
}


def clutter_maps(shape, size, sensor, seed, count=None):
    """By default one map or two, with or without a backdrop."""
    radius, fov_deg = SIZES[size]
    clutter = ss.Clutter(shape=shape, equivalent_radius=radius, attenuation=0.7, depth=(2, 5))
    viewer = {"fov_deg": fov_deg, "resolution": [SIDE, SIDE]}
    study = ss.Study(objects=[clutter] + [BACKDROP] * (seed // 2 % 2), viewer=viewer, seed=seed)
    rng = np.random.default_rng(seed)
    depths = (study.trial(index).depth for index in range(count or 1 + seed % 2))
    return [SENSORS[sensor](depth, rng) for depth in depths], fov_deg


def twenty_clutter_maps(*case):
    """A small bias in each map would add up."""
    return clutter_maps(*case, count=20)


def room(camera, rng):
    """Walls, floor and ceiling, seen askew, with eight boxes that stand square to them."""
    cos, sin = np.cos(turn := rng.uniform(-0.7, 0.7)), np.sin(turn)
    rays = camera.rays() @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])
    depth = np.maximum(np.array([-3, -1.5, -1]) / rays, np.array([3, 1.3, 5]) / rays).min(axis=-1)
    for _ in range(8):
        centre = rng.uniform([-3, 1.3, 1.5], [3, 1.3, 5])
        half = rng.uniform(0.15, 0.4, 3) * [1, 4, 1]
        faces = np.array([(centre - half) / rays, (centre + half) / rays])
        enters, leaves = faces.min(axis=0).max(axis=-1), faces.max(axis=0).min(axis=-1)
        depth = np.where((enters > 0) & (enters < leaves), np.minimum(depth, enters), depth)
    return depth


def room_maps(count, sensor, seed):
    rng, camera = np.random.default_rng(seed), Camera(resolution=(SIDE, SIDE), fov_deg=70)
    return [SENSORS[sensor](room(camera, rng), rng) for _ in range(count)], 70


def is_too_parallel(maps, fov_deg, seed):
    camera = Camera(resolution=(SIDE, SIDE), fov_deg=fov_deg)
    return check_alignment(maps, camera, np.random.default_rng(seed)) < ALIGNMENT_SHARE * ALPHA


def is_rejected(maps, fov_deg, seed):
    """NaN if the fit is refused, as for too few objects."""
    with tempfile.TemporaryDirectory() as folder:
        for index, depth in enumerate(maps):
            np.save(Path(folder, f"{index}.npy"), depth)
        try:
            fit = ss.fit_clutter(folder, seed=seed, quantity="depth", units="m", fov_deg=fov_deg)
        except ss.InputError:
            return np.nan
    return fit.outcome == "inconsistent"


def tally(check, make, cases, repeats):
    seeds, rows = itertools.count(), []
    for case in cases:
        for seed in itertools.islice(seeds, repeats):
            rows.append((*case, float(check(*make(*case, seed), seed))))
    *keys, outcome = (table := pd.DataFrame(rows)).columns
    print(f"{check.__name__}, {make.__name__}: {table[outcome].sum():g} of", table[outcome].count())
    print(table.groupby(keys)[outcome].agg(["sum", "count"]).unstack().to_string(), flush=True)


def main(sets=100, fits=4):
    warnings.filterwarnings("ignore", ".*of the pixels have no value")
    clutter = list(itertools.product(SHAPES, SIZES, SENSORS))
    rooms = list(itertools.product((1, 2), SENSORS))
    tally(is_too_parallel, twenty_clutter_maps, clutter, sets // 10)
    for check, repeats in (is_too_parallel, sets), (is_rejected, fits):
        tally(check, clutter_maps, clutter, repeats)
        tally(check, room_maps, rooms, repeats)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
