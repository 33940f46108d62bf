"""What a user's own measure may return."""

import numpy as np
import pytest
from samples import tiny

import scenesim as ss


def tables(function, **options):
    study = tiny({"own": {"function": function, **options}})
    return ss.compare(ss.run(study, scenes=3, workers=1))


def test_masked_values_are_left_out_of_the_mean():
    table = tables(lambda trial: np.ma.masked_equal([trial.index, 5], 0))["own"]
    assert table["mean"].tolist() == [1.5, 5] and table["contributing_scenes"].tolist() == [2, 3]


def test_a_ratio_may_divide_each_row_by_its_own_total():
    result = {"hits": [[1, 2, 3], [4, 6, 8]], "tries": [1, 2]}
    table = tables(lambda trial: result, ratios={"rate": ("hits", "tries")})["own_rate"]
    assert table["mean"].tolist() == [1, 2, 3, 2, 3, 4]


@pytest.mark.parametrize(
    ("result", "problem"),
    [
        ({}, "an empty dict"),
        ({"a": [], "b": 1}, r"its a is \[\]"),
        ({"a": [[1], [1, 2]], "b": 1}, "rows of different lengths"),
        ({"a": 1, "b": [1, 2, 3]}, "cannot divide 'a'"),
        ({"a": [1, 2], "b": [1, 2, 3]}, "cannot divide 'a'"),
    ],
)
def test_results_that_make_no_table_are_refused_at_the_first_scene(result, problem):
    with pytest.raises(ss.InputError, match=f"scene 0: .*{problem}"):
        tables(lambda trial: result, ratios={"rate": ("a", "b")})
