"""A table is consistent only if its test could have seen an error."""

import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from samples import tiny, verdicts
from scipy import optimize, stats

import scenesim as ss
from scenesim.comparison.evidence import Evidence
from scenesim.comparison.sensitivity import LIKELY
from scenesim.comparison.verdicts import Verdict, run_tests
from scenesim.theory.medium import Prediction

ALPHA = 0.001


def evidence(shares, expected, accuracy=0.0):
    """Shares have a row for each scene."""
    shares = shares.reshape(len(shares), -1)
    value = np.broadcast_to(expected, shares.shape[1:])
    made = Evidence(Prediction(value, np.full(value.shape, accuracy)), None, len(shares))
    made.add(shares, np.ones(shares.shape))
    return made


def judged(*arguments):
    ((_, p_value, sensitivity),) = run_tests([evidence(*arguments)], ALPHA)
    return Verdict.of(p_value, ALPHA, sensitivity), sensitivity


def scatter(mean, sd, scenes):
    """Shares with just that mean and standard deviation, and no skew."""
    return mean + sd * stats.zscore(np.linspace(-1, 1, scenes), ddof=1)


@pytest.mark.parametrize("tables", [1, 50])
def test_without_skew_it_is_the_textbooks_least_detectable_effect(tables):
    critical = stats.t.isf(ALPHA / tables / 2, 99)
    effect = optimize.brentq(lambda shift: stats.nct.sf(critical, 99, shift) - 0.8, 1, 9)
    # It must also pass the critical value if the variance is at its upper confidence limit.
    effect = max(effect, critical * np.sqrt(99 / stats.chi2.ppf(0.001, 99)))
    _, _, sensitivity = run_tests([evidence(scatter(0.2, 0.004, 100), 0.2)] * tables, ALPHA)[0]
    # Rounding up to two digits adds as much as 10%.
    assert 0.99 < sensitivity.detectable_error / (effect * 0.004 / 10 / 0.2) < 1.11


def test_the_formulas_accuracy_counts_twice_and_no_scenes_make_up_for_it():
    shares = scatter(0.2, 1e-5, 100)
    verdict, sensitivity = judged(shares, 0.2, 0.01)
    assert (verdict, sensitivity.detectable_error) == ("consistent", 0.11)
    verdict, sensitivity = judged(shares, 0.2, 0.03)
    assert (verdict, sensitivity.detectable_error) == ("untested", 0.31)
    assert sensitivity.scenes_needed is None


def test_more_scenes_are_asked_for_if_only_their_finer_contrasts_would_see_an_error():
    """The formula is rough in each half of the table, but exact in its first cell."""
    expected, accuracy = np.full(20, 0.02), np.append(0, np.full(19, 0.004))
    few, many = (np.tile(scatter(0.02, 1e-4, scenes)[:, None], 20) for scenes in (12, 100))
    verdict, sensitivity = judged(few, expected, accuracy)
    assert (verdict, sensitivity.scenes_needed) == ("untested", 100)
    assert judged(many, expected, accuracy)[0] == "consistent"


def test_a_share_and_its_opposite_are_equally_well_tested():
    shares = scatter(0.05, 0.02, 20)
    assert judged(shares, 0.05) == judged(1 - shares, 0.95)


def test_a_histogram_earns_nothing_by_adding_up_to_one():
    """Its first half holds nearly everything, in every scene. The rest varies widely."""
    rest, split = scatter(0.01, 0.003, 12), np.resize([0.2, 0.8], 12)
    shares = np.column_stack([(1 - rest) * split, (1 - rest) * (1 - split), rest / 2, rest / 2])
    assert judged(shares, shares.mean(axis=0))[0] == "untested"


@pytest.mark.parametrize(
    ("expected", "verdict"), [(0.01, "untested"), (0.001, "untested"), (0.5, "inconsistent")]
)
def test_a_rare_outcome_is_untested_unless_it_rejects(expected, verdict):
    shares = np.append(np.zeros(98), [0.5, 0.5])  # for 0.001, p is 0.2
    found, sensitivity = judged(shares, expected)
    assert (found, sensitivity.detectable_error) == (verdict, None)
    assert sensitivity.scenes_needed > 5000  # a quarter of a count needs some hundreds of events


def test_ten_scenes_do_not_vouch_for_three_times_the_density():
    study = ss.load_study("large-squares", set={"viewer.resolution": [96, 96]})
    results = ss.run(study, scenes=10, workers=1)
    table = ss.compare(results, set={"objects.clutter.attenuation": 2.1}).verdicts
    assert len(table) == 8 and set(table["verdict"]) == {"untested"}
    assert table["reason"].str.startswith("too few scenes").all()


def test_a_table_that_never_varies_says_that_no_scenes_would_do():
    wall = {"kind": "plane", "distance": 0.5}
    comparison = ss.compare(ss.run(tiny(more=[wall]), scenes=30, workers=1))
    assert verdicts(comparison) == {"untested"}
    assert comparison.verdicts["reason"].str.contains("no number of such scenes").all()


def test_other_runs_reject_the_detectable_error_as_often_as_is_claimed():
    """The quick form of `calibration.py power`. The true rates are 80% or more, and over 99%."""
    script = runpy.run_path(str(Path(__file__).parents[2] / "analysis" / "calibration.py"))
    results = ss.run(
        tiny(["depth", "binocular"], {"equivalent_radius": 0.02}), scenes=400, workers=1
    )
    tables, rng = script["tested_tables"](results), np.random.default_rng(0)
    assert len(tables) == 4
    for table in tables.values():
        claims, once, twice = script["rejections"](table, 40, ALPHA / 4, rng, runs=40)
        assert all(claim.detectable_error for claim in claims)
        assert once >= 0.5 and twice >= 0.9


def test_a_run_that_scatters_little_by_luck_claims_no_error_that_others_would_miss():
    """Ten scenes of these shares reject an error of 50% in under a third of runs.

    Taking each run's scatter at its word, 32 of these 1,000 runs would claim a figure.
    """
    runs = np.random.default_rng(0).gamma(20, 0.2 / 20, (1000, 10, 2))
    rejected = [evidence(shares, 0.2 * 1.5).outcome().p_value < ALPHA / 8 for shares in runs[:100]]
    powers = (partial(evidence(shares, 0.2).power, level=ALPHA / 8) for shares in runs)
    claims = [power(np.array([0.5]), 10)[0] >= LIKELY for power in powers]
    assert np.mean(rejected) < 1 / 3 and sum(claims) <= 5
