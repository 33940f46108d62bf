"""Scenes on demand."""

import multiprocessing
import operator

import numpy as np
import pytest
from samples import tiny

import scenesim as ss

STUDY = tiny(
    viewer={"resolution": [24, 16], "frames": 3, "motion": {"velocity": [0.1, 0, 0]}},
    conditions={"a": {}, "b": {"viewer.iod": 0.1}},
    scenes=2,
)


def assert_same(sample, other):
    assert sample.keys() == other.keys()
    for name in sample:
        np.testing.assert_array_equal(sample[name], other[name], strict=True)


def test_samples_in_any_order_are_the_exported_files(tmp_path):
    ss.export(STUDY, tmp_path, format="npz", shading="light", workers=1)
    files = ss.trial_table(STUDY, format="npz")["file"]
    data = ss.Dataset(STUDY, shading="light", backend="native")
    assert len(data) == len(list(data)) == len(files) == 4
    for row in (3, 0, np.int64(2), -3):
        assert_same(data[row], dict(np.load(tmp_path / files.iloc[row])))
    with pytest.raises(IndexError):
        data[4]


def test_a_batch_holds_only_what_can_be_stacked():
    first, second = ss.Dataset(STUDY).__getitems__([0, 3])
    assert {"left_image", "left_disparity", "right_forward_flow"} <= first.keys()
    for name in first:
        assert np.stack([first[name], second[name]]).dtype.kind in "biuf"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_another_process_gets_the_same_sample(method):
    data = ss.Dataset(STUDY)
    here = data[1]
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert_same(pool.apply(operator.getitem, (data, 1)), here)
