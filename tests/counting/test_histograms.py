import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scenesim as ss

EDGES = np.linspace(1, 4, 7)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    shape=st.tuples(st.integers(1, 20), st.integers(1, 200)),
    step=st.tuples(st.integers(0, 9), st.integers(0, 3)),
)
def test_histograms_equal_numpys(seed, shape, step):
    rng = np.random.default_rng(seed)
    ids = (rng.random(shape) < rng.random()).cumsum().reshape(shape) % 50
    depth = rng.choice([*EDGES, *rng.uniform(0, 5, 20), np.inf, np.nan], 50).astype(np.float32)[ids]
    hidden = rng.random(shape) < 0.3
    classes = np.where(np.isnan(depth), 9, np.where(np.isinf(depth), 8, np.digitize(depth, EDGES)))
    within = np.s_[rng.integers(shape[0]) :, : rng.integers(shape[1] + 1)]

    seen, both = ss.measures.binocular_counts(depth, hidden, EDGES, within=within)
    assert (seen == np.bincount(classes[within].ravel(), minlength=10)).all()
    assert (both == np.bincount(classes[within][~hidden[within]], minlength=10)).all()
    assert (seen == ss.measures.depth_histogram(depth, EDGES, within=within)).all()

    expected = np.zeros((10, 10, 2), int)
    for row, column in np.indices(shape)[:, *within].reshape(2, -1).T:
        other = row + step[1], column + step[0]
        if other[0] < shape[0] and other[1] < shape[1]:
            expected[classes[row, column], classes[other], int(ids[row, column] != ids[other])] += 1
    pairs = ss.measures.neighbor_histogram(depth, EDGES, step=step, ids=ids, within=within)
    assert (pairs == expected).all()


@pytest.mark.parametrize("step", [1, 7, 70])
def test_an_objects_edge_counts_alike_in_any_column(step):
    flat, columns = np.full((1, 300), 2), np.arange(300)
    for edge in range(step, 300 - step):
        pairs = ss.measures.neighbor_histogram(flat, [1, 3], step=(step, 0), ids=[columns < edge])
        assert pairs[1, 1].tolist() == [300 - 2 * step, step]


def test_an_empty_scene_leaves_every_bin_empty():
    assert ss.measures.depth_histogram(np.full((3, 4), np.inf), [1, 2]).tolist() == [0, 0, 0, 12, 0]


def test_bad_edges_and_mismatched_images_are_refused():
    with pytest.raises(ss.InputError, match="ascending"):
        ss.measures.depth_histogram(np.ones((2, 2)), [2, 1])
    with pytest.raises(ss.InputError, match=r"shape \(2, 2\)"):
        ss.measures.binocular_counts(np.ones((2, 2)), np.ones((3, 2)), [1, 2])


@pytest.mark.parametrize(
    "edges",
    [
        np.linspace(1, 4, 21),
        1 / np.linspace(1, 0.25, 21),
        np.linspace(-30, 30, 4001),
        np.linspace(100, 100.01, 50),
        np.geomspace(0.1, 9, 30),
        [1, 2, 3.2, 4],
        [2],
        [0, 1, np.inf],
    ],
)
def test_values_on_and_beside_any_edges_fall_in_the_right_class(edges):
    edges = np.float32(edges)
    spread = np.random.default_rng(0).uniform(-5, 12, 5000)
    beside = [np.nextafter(edges, np.float32(way)) for way in (-np.inf, np.inf)]
    values = np.float32(
        [*edges, *beside[0], *beside[1], *spread, 0, -0.0, -np.inf, np.inf, 1e38, 1e-38]
    )
    expected = np.searchsorted(np.append(edges, np.inf), values, side="right")
    np.testing.assert_array_equal(ss.measures.binned([values], edges).classes[0], expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"edges": [np.nan]}, "ascending numbers"),
        ({"edges": "near"}, "edges must be a list of numbers"),
        ({"edges": 20}, "edges must be a list of numbers"),
        ({"step": (0.5, 0)}, "two whole numbers"),
        ({"step": 1}, "two whole numbers"),
        ({"ids": np.linspace(0, 0.9, 16).reshape(4, 4)}, "ids must be whole numbers"),
        ({"within": np.s_[:2]}, "two slices"),
    ],
)
def test_arguments_that_would_be_rounded_or_misread_are_refused(arguments, message):
    with pytest.raises(ss.InputError, match=message):
        ss.measures.neighbor_histogram(np.ones((4, 4)), **{"edges": [1, 2]} | arguments)


@pytest.mark.parametrize("bins", [251, 252])
def test_a_mask_leaves_out_its_pixels_on_both_sides_of_the_classes_that_fit_a_byte(bins):
    rng = np.random.default_rng(0)
    depth, within = rng.random((30, 70), np.float32), rng.random((30, 70)) < 0.5
    edges = np.linspace(0, 1, bins + 1, dtype=np.float32)
    counts = ss.measures.depth_histogram(depth, edges, within=within)
    assert counts.tolist() == [0, *np.histogram(depth[within], edges)[0], 0, 0, 0]
