"""Means, errors and paired differences, against sums taken scene by scene."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import tiny
from threadpoolctl import threadpool_limits

import scenesim as ss

CONDITIONS = {"thin": {"objects.clutter.attenuation": 0.3}, "thick": {}}
EDGES = np.linspace(1, 4, 4)


@pytest.fixture(scope="module")
def results():
    measures = {"depth": {"bins": 3, "range": [1, 4]}, "binocular": {"bins": 3, "range": [1, 4]}}
    study = tiny(measures, conditions=CONDITIONS, sweep={"viewer.iod": [0.02, 0.05]})
    return ss.run(study, workers=1)


def rows_of(table, condition, iod):
    return table[(table["condition"] == condition) & (table["viewer.iod"] == iod)]


@pytest.mark.parametrize("iod", [0.02, 0.05])
def test_a_paired_table_is_each_condition_minus_the_first_at_the_same_sweep_point(results, iod):
    paired = ss.compare(results)["depth_paired"]
    assert set(zip(paired["condition"], paired["minus"], strict=True)) == {("thick", "thin")}
    shares = results["depth"]["counts"].sel({"viewer.iod": iod}) / 48**2
    difference = (shares.sel(condition="thick") - shares.sel(condition="thin")).to_numpy()
    rows = rows_of(paired, "thick", iod)
    assert_allclose(rows["mean"], difference.mean(axis=0))
    assert_allclose(rows["sem"], difference.std(axis=0, ddof=1) / np.sqrt(12))
    clear = np.exp(-0.7 * (EDGES - 1)) - np.exp(-0.3 * (EDGES - 1))
    assert_allclose(rows["theory"], -np.diff(clear), atol=1e-5)


@pytest.mark.parametrize(("condition", "iod"), [("thin", 0.05), ("thick", 0.02)])
def test_a_ratios_error_is_that_of_the_documented_formula(results, condition, iod):
    own = results["binocular"].to_dataset().sel({"condition": condition, "viewer.iod": iod})
    y, x = own["both"].to_numpy(), own["seen"].to_numpy()
    ratio = y.sum(axis=0) / x.sum(axis=0)
    rows = rows_of(ss.compare(results)["binocular"], condition, iod)
    assert_allclose(rows["mean"], ratio)
    assert_allclose(rows["sem"], (y - ratio * x).std(axis=0, ddof=1) / x.mean(axis=0) / np.sqrt(12))


def test_each_summary_row_has_the_largest_error_of_its_own_model_and_place(results):
    comparison = ss.compare(results)
    rows = comparison.summary["comparisons"]
    assert len(rows) == 4 * (2 + 2 + 1 + 3)  # depth, inverse depth, escapes, binocular
    for row in rows:
        where = row["where"]
        table = rows_of(comparison[row["statistic"]], where["condition"], where["viewer.iod"])
        error = (table["mean"] - table[row["model"]]).abs().max()
        assert row["max_abs_error"] == pytest.approx(error)
        assert (row["p_value"] is None) == (row["verdict"] == "untested")
        assert row["model"] == "theory" or row["verdict"] == "untested"


def with_reference(**reference):
    study = tiny(references=[{"name": "theirs", "table": "depth", "value": 7} | reference])
    return ss.compare(ss.run(study, scenes=2, workers=1))


@pytest.mark.parametrize("name", ["mean", "theory", "paper", "theory_accuracy"])
def test_a_reference_never_replaces_a_column(name):
    table = with_reference(name=name)["depth"]
    assert (table[name] < 1).all() and (table[f"{name} (reference)"] == 7).all()


def test_a_reference_that_matches_nothing_is_named():
    with pytest.warns(UserWarning, match="named 'dept'. Did you mean 'depth'"):
        with_reference(table="dept")
    note = with_reference(where={"zlo": 1}).tables["depth"].note
    assert note == "No row matches the reference 'theirs'."


def test_no_digit_of_a_table_depends_on_the_number_of_blas_threads():
    results = ss.run("large-disks", scenes=12, set={"viewer.resolution": [64, 64]})
    tables = []
    for threads in 1, 2:
        with threadpool_limits(threads):
            tables.append(ss.compare(results))
    assert all(tables[0][name].equals(tables[1][name]) for name in tables[0])
