import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import scenesim as ss
from scenesim.counting import gap_plans, gaps


def by_distance_transform(is_open, pixels, centers):
    rim = math.ceil(pixels)
    tried = np.zeros_like(is_open)
    tried[rim : max(rim, len(tried) - rim), rim : max(rim, tried.shape[1] - rim)] = True
    tried &= centers
    distance = ndimage.distance_transform_edt(is_open) if not is_open.all() else np.inf
    return (tried & (distance > pixels)).sum(), tried.sum()


@pytest.mark.parametrize("radius2", [*range(30), 100, 577, 2500, 9487, 40_001])
def test_a_plan_builds_exactly_the_digital_disk(radius2):
    reach = math.isqrt(radius2)
    built = np.zeros((2 * reach + 1,) * 2, bool)
    left, top = np.add(gap_plans.first_pixel(radius2), reach)
    built[top, left] = True
    for dx, dy in gap_plans.shifts_between(Counter(), gap_plans.hull_edges(radius2)):
        rows, columns = np.nonzero(built)
        assert columns.min() + dx >= 0 and dy >= 0
        built[rows + dy, columns + dx] = True
    for dx, dy in gap_plans.stray_pixels(radius2):
        built[top + dy, left + dx] = True
    assert (built == (((np.indices(built.shape) - reach) ** 2).sum(axis=0) <= radius2)).all()


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    width=st.sampled_from([1, 7, 63, 64, 65, 128, 150, 256, 300]),
    height=st.integers(1, 120),
    unknown=st.sampled_from(["skip", "open", "blocked"]),
)
def test_counts_equal_those_of_a_distance_transform(seed, width, height, unknown):
    rng = np.random.default_rng(seed)
    depth = np.where(rng.random((height, width)) < 0.01, rng.uniform(1, 4, (height, width)), np.inf)
    depth[rng.random(depth.shape) < rng.choice([0, 0.002])] = np.nan
    camera = ss.Camera(focal=100, resolution=(width, height))
    depths, radii = [1.01, 1.1, 2], [0, 0.02, *rng.uniform(0, 0.4, 3)]
    within = slice(*np.sort(rng.integers(0, height + 1, 2))), slice(rng.integers(width), None)
    within = within if seed % 2 else np.s_[:, :]
    centers = np.zeros(depth.shape, bool)
    centers[within] = ~np.isnan(depth[within]) if unknown == "skip" else True
    counts = ss.measures.gap_counts(depth, camera, depths, radii, unknown=unknown, within=within)
    for i, z in enumerate(depths):
        is_open = (depth > z) | (np.isnan(depth) & (unknown != "blocked"))
        for j, r in enumerate(radii):
            assert (counts[0][i, j], counts[1][i, j]) == by_distance_transform(
                is_open, r * 100 / z, centers
            )


def test_large_targets_in_a_tall_image_equal_a_distance_transform():
    camera = ss.Camera(fov_deg=6, resolution=(530, 1100))
    clutter = ss.Clutter(radius=0.01, attenuation=0.05, depth=(1, 4))
    depth = ss.render(ss.Scene(clutter.sample(camera, np.random.default_rng(0))), camera).depth
    radii = np.array([0.003, 0.02, 0.032, 0.05])
    fits, places = ss.measures.gap_counts(depth, camera, [1.2, 2], radii)
    assert fits.min() > 0
    for (i, j), count in np.ndenumerate(fits):
        z = [1.2, 2][i]
        assert (count, places[i, j]) == by_distance_transform(
            depth > z, radii[j] * camera.focal / z, True
        )


def test_an_empty_scene_is_all_gap_but_a_target_too_large_or_too_small_has_no_answer():
    camera, depths = ss.Camera(focal=500, resolution=(640, 480)), np.arange(1, 41)
    fraction = ss.measures.gap_fraction(np.full(camera.shape, np.inf), camera, depths, [0, 0.1, 99])
    assert (fraction[:, 0] == 1).all() and np.isnan(fraction[:, 2]).all()
    np.testing.assert_array_equal(fraction[:, 1], np.where(50 / depths >= 2.5, 1, np.nan))


@pytest.mark.parametrize("unknown", ["skip", "open", "blocked"])
@pytest.mark.parametrize("pixels", [2.5, 3, 7.3, 20])
def test_grown_disks_are_counted_as_an_erosion_counts_them(pixels, unknown):
    rng = np.random.default_rng(0)
    depth = rng.choice([1, np.nan, 5], (90, 150), p=[0.001, 0.001, 0.998])
    camera, rim = ss.Camera(focal=2, resolution=(150, 90)), math.ceil(pixels)
    (batch,) = gaps._batches(depth, camera, [2], [pixels], unknown)
    is_open = (depth > 2) | (np.isnan(depth) & (unknown != "blocked"))
    tried = np.pad(np.ones((90 - 2 * rim, 150 - 2 * rim), bool), rim)
    tried &= ~np.isnan(depth) | (unknown != "skip")
    disk = ((np.indices((2 * rim + 1,) * 2) - rim) ** 2).sum(axis=0) < pixels**2
    once = disk | np.roll(disk, 1, axis=0)
    once |= np.roll(once, 1, axis=1)
    twice = ndimage.binary_dilation(disk, np.ones((3, 3)))
    fits = [(ndimage.binary_erosion(is_open, each) & tried).sum() for each in (disk, once, twice)]
    assert batch.count_disks(gaps._disk_to_grow)[0, 0].tolist() == [tried.sum(), *fits]


@pytest.mark.parametrize("hole", [15, 60])
def test_a_true_disk_moves_in_a_round_hole_as_geometry_says(hole):
    """Holes are unlike the clutter for which the measure is made. There it is good to 0.2 pixel."""
    side, radii = 2 * hole + 25, np.array([2.5, 3.3, 4.7, 6])
    rng, counts = np.random.default_rng(0), []
    for x, y in side / 2 + rng.random((20, 2)):
        inside = np.hypot(np.arange(side) - x, np.arange(side)[:, None] - y) < hole
        camera = ss.Camera(focal=2, resolution=(side, side))
        counts.append(ss.measures.true_gap_counts(np.where(inside, 5, 1), camera, [2], radii)[0][0])
    np.testing.assert_allclose(np.sqrt(np.mean(counts, axis=0) / np.pi), hole - radii, atol=0.2)


def test_disks_that_share_their_edges_count_as_each_does_alone():
    """Some have stray pixels, two are equal, and they come in no order."""
    rng = np.random.default_rng(0)
    depth = np.where(rng.random((200, 260)) < 3e-4, 1, 5)
    camera, radii = ss.Camera(focal=2, resolution=(260, 200)), [*rng.uniform(0, 40, 40), 7, 0, 7]
    assert any(gap_plans.stray_pixels(int(radius**2)) for radius in radii)
    together = ss.measures.gap_counts(depth, camera, [2], radii)[0][0]
    assert together.tolist() == [by_distance_transform(depth > 2, r, True)[0] for r in radii]
