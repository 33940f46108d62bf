import math
from itertools import product

import numpy as np
import pytest
import shapely
from scipy import ndimage, stats
from skimage import measure

import scenesim as ss

ALPHA = 1e-5  # the false-alarm rate of each comparison


def morphology(depth, depths=(1,), focal=1, **options):
    camera = ss.Camera(focal=focal, resolution=np.shape(depth)[::-1])
    return ss.measures.gap_morphology(depth, camera, depths, **options)


def as_depth(is_open):
    return np.where(is_open, np.inf, 0.5)


def test_a_disk_and_a_ring_in_metres():
    y, x = np.mgrid[:200, :300]
    ring = np.hypot(x - 200.3, y - 100.1)
    depth = np.where(np.hypot(x - 60.2, y - 90.4) < 40, 3, 0.5)
    depth[(ring > 30) & (ring < 60)] = np.inf
    found = morphology(depth, depths=[0.1, 2, 4], focal=200)  # at 2 m a pixel is 1 cm
    gaps = found.gaps[1]
    assert gaps.area == pytest.approx(np.pi * np.array([0.6**2 - 0.3**2, 0.4**2]), rel=0.005)
    assert gaps.perimeter == pytest.approx(2 * np.pi * np.array([0.9, 0.4]), rel=0.01)
    half_diagonal = 0.01 / math.sqrt(2)  # no point is further than this from a pixel's centre
    assert gaps.radius == pytest.approx([0.15, 0.4], abs=half_diagonal)
    assert found.euler.tolist() == [0, 1, 0]
    assert [len(each.area) for each in found.gaps] == [0, 2, 1]
    assert found.area[0] == found.exposure[0] == pytest.approx(199 * 299 * 0.0005**2)
    assert found.histogram("radius", [0, 0.2, np.inf])[1] == pytest.approx(gaps.weight)


@pytest.mark.parametrize(("blur", "width"), [(0, 62), (0, 63), (1, 126), (4, 130)])
def test_whole_gaps_match_scikit_image(blur, width):
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(90, width)), blur)
    is_open = np.pad(field > 0.3 * field.std(), 1)
    labels = measure.label(is_open)
    regions = measure.regionprops(labels)
    found = morphology(as_depth(is_open))
    distances = ndimage.distance_transform_edt(is_open)
    assert found.gaps[0].area.tolist() == [region.area for region in regions]
    assert found.gaps[0].perimeter == pytest.approx([r.perimeter_crofton for r in regions])
    assert found.gaps[0].radius == pytest.approx(
        ndimage.maximum(distances, labels, range(1, len(regions) + 1))
    )
    assert found.euler[0] == measure.euler_number(is_open)


@pytest.mark.parametrize("holes", [[], [(0, 3), (9, 2), (9, 3), (12, 11)]])
def test_borders_and_unknown_pixels_cause_no_bias(holes):
    """Pooled over every shift of a repeating pattern, each estimate must be exact."""
    tile = np.zeros((20, 20), bool)
    tile[1:7, 1:8], tile[3, 3], tile[10:12, 2:5], tile[15, 15] = True, False, True, True
    tile[range(8, 13), range(10, 15)] = True
    truth = morphology(as_depth(tile)).gaps[0]
    totals = np.zeros(8)
    for shift in product(range(20), repeat=2):
        depth = as_depth(np.roll(tile, shift, (0, 1)))
        for row, column in holes:
            depth[row + 2, column] = np.nan
        m = morphology(depth, within=np.s_[2:16, :15])
        sums = m.count, m.whole_area, m.whole_perimeter, m.whole_radius
        totals += np.concatenate([m.exposure, m.area, m.perimeter, m.euler, *sums])
    area, perimeter = tile.sum(), truth.perimeter.sum()
    expected = [area, perimeter, 3, 4, area, perimeter, truth.radius.sum()]
    assert totals[1:] / totals[0] * tile.size == pytest.approx(expected)


def test_unknown_pixels_can_count_as_open_or_blocked():
    depth = as_depth(np.pad(np.ones((3, 3), bool), 2))
    depth[3, 3] = np.nan
    found = {rule: morphology(depth, unknown=rule) for rule in ("skip", "open", "blocked")}
    assert [each.gaps[0].area.tolist() for each in found.values()] == [[], [9], [8]]
    assert [each.exposure[0] for each in found.values()] == [32, 36, 36]
    nothing = morphology(np.full((4, 4), np.nan))
    assert nothing.exposure == nothing.count == nothing.area == 0


def pixelated_boolean_model(density, radius):
    """Exact means for disks seen at pixel centres, from the chances that pixels are all open."""
    disks = shapely.buffer(shapely.points([(0, 0), (1, 0), (0, 1), (1, 1)]), radius, quad_segs=256)
    members = [[bit for bit in range(4) if code >> bit & 1] for code in range(16)]
    all_open = [math.exp(-density * shapely.union_all(disks[bits]).area) for bits in members]
    inclusion = np.array([[code & part == part for code in range(16)] for part in range(16)])
    cells = [morphology(as_depth(np.isin([(0, 1), (2, 3)], bits))) for bits in members]
    values = [(each.area[0], each.perimeter[0], each.euler[0]) for each in cells]
    return np.linalg.solve(inclusion, all_open) @ values


def miles(density, radius):
    """The area, perimeter and Euler number of what random disks leave open, per unit area."""
    cover = density * np.pi * radius**2
    return np.exp(-cover) * np.array([1, 2 * np.pi * radius * density, density * (cover - 1)])


@pytest.mark.parametrize("cover", [0.5, 2, 3])
def test_fine_pixels_approach_the_formulas_of_miles(cover):
    """Not quite so for the Euler number: sharp corners of gaps shed pixels at any resolution."""
    radius = 200
    density = cover / (np.pi * radius**2)
    seen, true = pixelated_boolean_model(density, radius), miles(density, radius)
    assert seen[:2] == pytest.approx(true[:2], rel=0.01)
    assert 0 < (seen[2] - true[2]) / (density * cover * np.exp(-cover)) < 0.07


@pytest.mark.parametrize("cover", [0.5, 2.5])
def test_random_disks_follow_the_boolean_model(cover):
    radius, scenes, rng = 8, 300, np.random.Generator(np.random.PCG64(20_120_501))
    density, reach = cover / (np.pi * radius**2), 80 + radius
    camera = ss.Camera(focal=1, resolution=(160, 160))
    estimates = []
    for _ in range(scenes):
        count = rng.poisson(density * (2 * reach) ** 2)
        centers = rng.uniform((-reach, -reach, 1), (reach, reach, 1), (count, 3))
        depth = ss.render(ss.Scene(ss.Disks(centers, (0, 0, 1), radius)), camera).depth
        m = morphology(depth, depths=[2], focal=2)
        estimates.append(np.concatenate([m.area, m.perimeter, m.euler, m.count]) / m.exposure)
    local, counts = np.hsplit(np.array(estimates), [3])
    expected = pixelated_boolean_model(density, radius)
    assert (stats.ttest_1samp(local, expected[None]).pvalue > ALPHA).all()
    wrong = pixelated_boolean_model(1.15 * density, radius)
    assert (stats.ttest_1samp(local, wrong[None]).pvalue[:2] < ALPHA).all()
    if cover > 2:  # islands are then so rare that the Euler number counts the gaps
        assert stats.ttest_1samp(counts[:, 0], expected[2]).pvalue > ALPHA


@pytest.mark.parametrize(
    "bad", [{"depths": [0]}, {"unknown": "guess"}, {"within": np.s_[:1, :]}], ids=str
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(ss.InputError, match=next(iter(bad))):
        morphology(np.ones((4, 4)), **bad)
