"""Whether separate surfaces in depth maps are parallel, as a room's are and clutter's are not.

A map or two of large squares vary so much that, by its depths alone, a room could pass for one.
But each square is turned by itself. So the surfaces are spun at random about their lines of sight,
and the spins give the chance of so many parallel pairs (a Monte Carlo test). Spheres pass too, and
disks that face the viewer take no part.

The constants were chosen on a motorcycle and on simulated rooms. They bear on the test's power;
analysis/fit_check.py measures that, and its false alarms.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from scenesim.geometry import Camera
from scenesim.geometry.arrays import Floats, Floats32, Ints

TILES, MIN_TILE = 32, 4  # along a square image's side; the least side of one, in pixels
FLAT = 0.95  # the share of a tile's variance that a plane must explain; a step gives about 0.8
FACING = math.radians(10)  # a surface with less slant faces the viewer
PARALLEL = math.radians(5)
MAX_SURFACES = 30  # the largest, of each map
SPINS = 2000


class Surfaces(NamedTuple):
    """Flat pieces of a map, in the camera's frame."""

    points: Floats  # (surfaces, 3)
    normals: Floats  # (surfaces, 3)
    sizes: Floats  # (surfaces,): the square root of each one's number of tiles


def check_alignment(depths: Iterable[Floats32], camera: Camera, rng: np.random.Generator) -> float:
    """Return the chance that surfaces turned at random are as parallel as those of these maps."""
    measured, by_chance = 0.0, np.zeros(SPINS)
    for depth in depths:
        surfaces = _join_coplanar(*_flat_tiles(depth, camera))
        measured += float(_weigh_parallel_pairs(surfaces.normals, surfaces.sizes))
        by_chance += _weigh_parallel_pairs(_spin(surfaces, rng), surfaces.sizes)
    return (1 + int(np.count_nonzero(by_chance > measured - 1e-6))) / (1 + SPINS)


def _flat_tiles(depth: Floats32, camera: Camera) -> tuple[Floats, Floats]:
    """Return the centres and the normals of the tiles that are flat and slanted."""
    side = max(MIN_TILE, math.isqrt(depth.size) // TILES)
    rows, columns = (length // side for length in depth.shape)

    def tiled(image: Floats) -> Floats:
        """Shape (tiles, pixels, channels)."""
        whole = np.atleast_3d(image)[: rows * side, : columns * side]
        blocks = whole.reshape(rows, side, columns, side, whole.shape[2]).swapaxes(1, 2)
        return blocks.reshape(rows * columns, side * side, whole.shape[2])

    inverse, rays = tiled(1 / depth.astype(np.float64)), tiled(camera.rays())
    is_filled = np.mean(inverse > 0, axis=(1, 2)) > 0.5
    known = inverse[is_filled] > 0
    inverse, rays = np.where(known, inverse[is_filled], 0), rays[is_filled] * known
    forms = np.linalg.solve(rays.mT @ rays, rays.mT @ inverse)  # of the planes 1/z = form . ray
    unexplained = np.var(inverse - rays @ forms, axis=(1, 2), where=known)
    is_flat = unexplained < (1 - FLAT) * np.var(inverse, axis=(1, 2), where=known)
    points, normals = rays.sum(axis=1) / inverse.sum(axis=1), _unit(forms[..., 0])
    is_kept = is_flat & (normals[:, 2] < math.cos(FACING))
    return points[is_kept], normals[is_kept]


def _join_coplanar(points: Floats, normals: Floats) -> Surfaces:
    """Make one surface of the tiles in each plane, from the plane with most of them down."""
    heights = normals @ points.T  # [i, j] is that of tile j, along the normal of tile i
    off_plane = np.abs(heights - heights.diagonal()[:, None])
    is_coplanar = off_plane <= math.sin(PARALLEL) * cdist(points, points)
    # Generous, since a plane that noise split in two would look like a parallel pair.
    is_coplanar &= normals @ normals.T > math.cos(3 * PARALLEL)
    groups: list[Ints] = []
    while is_coplanar.any() and len(groups) < MAX_SURFACES:
        groups.append(group := np.flatnonzero(is_coplanar[is_coplanar.sum(axis=1).argmax()]))
        is_coplanar[group] = is_coplanar[:, group] = False

    def medians(vectors: Floats) -> Floats:
        return np.reshape([np.median(vectors[group], axis=0) for group in groups], (-1, 3))

    return Surfaces(medians(points), _unit(medians(normals)), np.sqrt(list(map(len, groups))))


def _spin(surfaces: Surfaces, rng: np.random.Generator) -> Floats:
    """Return the normals, shape (spins, surfaces, 3), each turned about its line of sight."""
    sight, normals = _unit(surfaces.points), surfaces.normals
    along = sight * np.sum(sight * normals, axis=1, keepdims=True)
    angles = rng.uniform(0, math.tau, (SPINS, len(normals), 1))
    across = (normals - along) * np.cos(angles) + np.cross(sight, normals) * np.sin(angles)
    return np.asarray(along + across)


def _weigh_parallel_pairs(normals: Floats, sizes: Floats) -> Floats:
    """Sum the products of their sizes: large surfaces have the surest normals."""
    is_parallel = np.abs(normals @ normals.mT) > math.cos(PARALLEL)
    return np.asarray(np.triu(is_parallel, 1) @ sizes @ sizes)


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
