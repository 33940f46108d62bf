"""Thresholds against statsmodels and simulation, and the trials needed against simulation."""

import math

import numpy as np
import pytest
from scipy.stats import norm

from scenesim.comparison.psychometric import Threshold, fit_threshold
from scenesim.comparison.thresholds import trials_for_rise, trials_needed

DIFFERENCES = np.geomspace(0.01, 0.32, 6)
TRUTH = norm.cdf(DIFFERENCES / 0.08)  # whose 75% point is:
THRESHOLD = 0.08 * norm.ppf(0.75)


@pytest.mark.parametrize("lapse", [0, 0.06])
def test_the_fit_is_that_of_statsmodels(lapse, monkeypatch):
    """With its lapse held, the function is a generalised linear model in log difference."""
    from statsmodels.genmod.families import Binomial, links
    from statsmodels.genmod.generalized_linear_model import GLM

    class Link(links.CDFLink):
        def __call__(self, p):
            return np.log(norm.ppf(np.clip(0.5 + (p - 0.5) / (1 - lapse), 0.501, 0.9999)))

        def inverse(self, eta):
            return 0.5 + (1 - lapse) * (norm.cdf(np.exp(eta)) - 0.5)

        def deriv(self, p):
            z = norm.ppf(0.5 + (p - 0.5) / (1 - lapse))
            return 1 / ((1 - lapse) * norm.pdf(z) * z)

    correct = np.random.default_rng(0).binomial(400, 0.5 + (1 - lapse) * (TRUTH - 0.5))
    design, link = np.column_stack([np.ones(6), np.log(DIFFERENCES)]), Link()
    model = GLM(np.column_stack([correct, 400 - correct]), design, Binomial(link, False))
    theirs = model.fit(start_params=[2.5, 1])
    intercept, slope = theirs.params
    log_threshold = (link(0.75) - intercept) / slope
    gradient = -np.array([1, log_threshold]) / slope
    margin = 1.96 * math.sqrt(gradient @ theirs.cov_params() @ gradient)
    by_default = fit_threshold(DIFFERENCES, correct / 400, 400)
    assert abs(math.log(by_default.threshold) - log_threshold) < margin / 4
    monkeypatch.setattr("scenesim.comparison.psychometric.LOG_EXPONENT_SD", math.inf)
    ours = fit_threshold(DIFFERENCES, correct / 400, 400, lapse=lapse)
    assert ours.threshold == pytest.approx(math.exp(log_threshold), rel=1e-3)
    assert ours.exponent == pytest.approx(slope, rel=1e-3)
    assert math.log(ours.high / ours.low) == pytest.approx(2 * margin, rel=0.03)


def test_the_interval_allows_for_scenes_that_serve_every_difference():
    """One noise for each scene: the threshold is a quantile of it, whose error is known."""
    noise = np.random.default_rng(0).normal(0, 0.08, (2000, 1))
    correct = (noise < DIFFERENCES).astype(float)
    shares, covariance = correct.mean(axis=0), np.cov(correct.T)
    paired = fit_threshold(DIFFERENCES, shares, 2000, lapse=0, covariance=covariance)
    alone = fit_threshold(DIFFERENCES, shares, 2000, lapse=0)
    of_quantile = math.sqrt(0.75 * 0.25 / 2000) / norm.pdf(THRESHOLD, scale=0.08)
    assert paired.high - paired.low == pytest.approx(2 * 1.96 * of_quantile, rel=0.2)
    assert alone.high - alone.low < 0.7 * 2 * 1.96 * of_quantile


def test_a_threshold_outside_the_differences_is_not_guessed():
    chance = fit_threshold(DIFFERENCES, np.full(6, 0.5), 100)
    assert math.isnan(chance.threshold) and chance[1:3] == (pytest.approx(0.32), math.inf)
    perfect = fit_threshold(DIFFERENCES, np.ones(6), 100)
    assert math.isnan(perfect.threshold) and perfect[1:3] == (0, pytest.approx(0.01))
    assert (chance.note, perfect.note) == ("above the range", "below the range")
    assert math.isnan(fit_threshold(np.zeros(1), np.full(1, 0.5), 100).threshold)


def test_points_that_no_function_fits_are_interpolated():
    smooth = fit_threshold(DIFFERENCES, TRUTH, 2000)
    assert smooth.threshold == pytest.approx(THRESHOLD, rel=5e-3) and not smooth.note
    straight = fit_threshold(DIFFERENCES[::-1], 0.5 + 1.5 * DIFFERENCES[::-1], 20_000)
    assert straight.threshold == pytest.approx(0.25 / 1.5, rel=5e-3)
    assert straight.low < 0.25 / 1.5 < straight.high
    assert "interpolated" in straight.note and math.isnan(straight.exponent)


@pytest.mark.parametrize("lapse", [0, 0.3])
def test_the_trials_needed_give_the_planned_power(lapse):
    shares = np.array([TRUTH, norm.cdf(DIFFERENCES / 0.05)])
    trials, low, high = trials_needed(shares, np.full(2, lapse), 0.01 * np.eye(2), 1000)
    assert low < trials < high
    assert power(shares, trials, lapse) == pytest.approx(0.8, abs=0.015)  # 5 standard errors


def test_the_trials_for_a_higher_threshold_give_the_planned_power():
    trials = trials_for_rise(Threshold(THRESHOLD, 0, 1, exponent=1, lapse=0), DIFFERENCES, 0.1)
    shares = np.array([TRUTH, norm.cdf(DIFFERENCES / (1.5 * 0.08))])
    assert power(shares, trials, 0.1) == pytest.approx(0.8, abs=0.015)
    assert math.isnan(trials_for_rise(fit_threshold(DIFFERENCES, np.ones(6), 50), DIFFERENCES, 0))


def power(shares, trials, lapse):
    """Simulate experiments, and return the share in which two conditions differ at p < 0.05."""
    each = int(trials) // 6
    p = (1 - lapse) * shares + lapse / 2
    seen = np.random.default_rng(0).binomial(each, p, (20_000, 2, 6)) / each
    error = np.sqrt((seen * (1 - seen)).sum(axis=(1, 2)) / (each - 1))
    z = (seen[:, 1] - seen[:, 0]).sum(axis=1) / error
    return (np.abs(z) > 1.96).mean()


def test_conditions_that_the_run_cannot_tell_apart_get_only_a_bound():
    shares = np.array([TRUTH, TRUTH - 0.005])
    trials, low, high = trials_needed(shares, np.zeros(2), 0.01 * np.eye(2), 100)
    assert math.isnan(trials) and 1000 < low < high == math.inf
