"""What `observe` and `fit-observer` report: their figures, intervals and files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from drawn import assert_holds, dots, error_bars, legend_texts, lines
from numpy.testing import assert_allclose
from plain_observer import PlainPosterior
from scipy.stats import chi2

import scenesim as ss

HELD = {"sd_t": 0.3, "sd0": 1, "sd1": 0.025, "sd2": 5, "lapse": 0.2}
STIMULI = pd.DataFrame({"slant_deg": [35, 65], "tilt_deg": [90, 200], "plane_wy": [-0.5, -0.5]})
REPEATS = 60


def expected_posteriors(sd_w):
    """The observer's y axis points up, so a turn about the eye's y axis changes its sign."""
    thetas = ss.sfm.theta_from_orientation(STIMULI["slant_deg"], STIMULI["tilt_deg"])
    flows = ss.sfm.flow_components(thetas, (0, 0, 0, 0, 0.5, 0))
    return [PlainPosterior(phi, sd_w=sd_w) for phi in flows]


@pytest.fixture(scope="module")
def trials():
    rng, tables = np.random.default_rng(0), []
    for index, posterior in enumerate(expected_posteriors(sd_w=0.5)):
        cells = rng.choice(len(posterior.mass), REPEATS, p=posterior.mass)
        responses = {
            "reported_slant_deg": posterior.slant_deg[cells],
            "reported_tilt_deg": posterior.tilt_deg[cells],
        }
        tables.append(pd.DataFrame(responses).assign(**STIMULI.loc[index]))
    return pd.concat(tables, ignore_index=True).assign(distance=0.6, aperture_deg=8)


@pytest.fixture(scope="module")
def fit(trials):
    return ss.fit_trials(trials, fixed=HELD)


def test_the_interval_ends_where_the_likelihood_has_fallen_as_far_as_95_percent_allows(trials, fit):
    row = fit.estimates.set_index("parameter").loc["sd_w"]
    assert row["low"] < row["estimate"] < row["high"]
    for end in row[["low", "high"]]:
        at_end = ss.fit_trials(trials, fixed=HELD | {"sd_w": end})
        fall = 2 * (fit.log_likelihood - at_end.log_likelihood)
        assert fall == pytest.approx(chi2.ppf(0.95, 1), rel=0.15)


def test_the_figure_gives_each_estimate_beside_its_name(fit):
    ax, table = ss.plot_trial_fit(fit).axes[0], fit.estimates
    assert ax.get_title() == "estimates, with 95% intervals"
    names = [label.get_text().splitlines()[1] for label in ax.get_yticklabels()]
    assert sorted(names) == sorted(["sd_w", *(f"{name}, fixed" for name in HELD)])
    assert [name.split(",")[0] for name in names] == table["parameter"].tolist()
    assert_holds(np.concatenate(dots(ax)), table["estimate"], ax.get_yticks())
    place = names.index("sd_w")
    assert_holds(lines(ax)[place], fit.intervals["sd_w"], [place, place])


def test_the_figure_sets_responses_over_the_fits_predictions_with_its_lapses(trials, fit):
    _, errors, slants = ss.plot_trial_fit(fit).axes
    posteriors = expected_posteriors(fit.parameters["sd_w"])
    assert legend_texts(errors.get_legend()) == ["still (120)"]

    turn = np.radians(trials["reported_tilt_deg"] - trials["tilt_deg"])
    share = np.histogram(np.degrees(np.arccos(np.cos(turn))), 12, (0, 180))[0] / 120
    at, sem = np.arange(7.5, 180, 15), np.sqrt(share * (1 - share) / 120)
    assert_holds(*dots(errors), at, share)
    assert_holds(*error_bars(errors), at, share - sem, share + sem)
    chances = list(map(PlainPosterior.tilt_error_histogram, posteriors, STIMULI["tilt_deg"]))
    assert_allclose(lines(errors)[0][:, 1], 0.8 * np.mean(chances, axis=0) + 0.2 / 12, atol=1e-3)

    reported = trials["reported_slant_deg"].to_numpy().reshape(2, REPEATS)
    mean, sem = reported.mean(axis=1), reported.std(axis=1, ddof=1) / np.sqrt(REPEATS)
    assert_holds(*dots(slants), [35, 65], mean)
    assert_holds(*error_bars(slants), [35, 65], mean - sem, mean + sem)
    # Normals that are uniform have a mean slant of one radian.
    predicted = [0.8 * each.mean_slant_deg() + 0.2 * np.degrees(1) for each in posteriors]
    assert_allclose(lines(slants)[0][:, 1], predicted, atol=0.02)


def test_fit_observer_writes_and_prints_the_same_fit(cli, trials, fit):
    trials.to_csv("people.csv", index=False)
    held = [f"--fix={name}={value}" for name, value in HELD.items()]
    status, output, _ = cli("fit-observer", "people.csv", "--out", "f", *held)
    assert status == 0 and str(fit) in output
    pd.testing.assert_frame_equal(pd.read_csv("f/parameters.csv"), fit.estimates)
    summary = json.loads(Path("f/summary.json").read_text())
    assert (summary["trials"], summary["confidence"]) == (120, 0.95)
    assert summary["log_likelihood"] == pytest.approx(fit.log_likelihood)


def test_the_summary_is_json_whatever_is_infinite_or_so_named(cli, trials):
    trials.assign(subject=np.tile(["Infinity", "b"], REPEATS)).to_csv("people.csv")
    held = [f"--fix={name}={value}" for name, value in (HELD | {"sd2": "inf"}).items()]
    assert cli("fit-observer", "people.csv", "--out", "f", "--figures", "pdf", *held)[0] == 0
    subjects = json.loads(Path("f/summary.json").read_text())["subjects"]
    assert subjects["Infinity"]["parameters"]["sd2"] == "inf"
    assert Path("f/fit.pdf").is_file()


def test_tilts_in_radians_are_refused(trials):
    in_radians = trials.assign(reported_tilt_deg=np.radians(trials["reported_tilt_deg"]))
    with pytest.raises(ss.InputError, match="'reported_tilt_deg' seems to be in radians"):
        ss.fit_trials(in_radians, fixed=HELD)


@pytest.fixture(scope="module")
def flow():
    """A floor, slanted by 45 degrees, seen by an eye that circles it at 1 rad/s."""
    floor = ss.Scene([ss.Plane((0, 0, 2), (0, -1, -1))])
    view = ss.render(floor, ss.Camera(fov_deg=60, resolution=(48, 32)))
    return ss.optic_flow(floor, view, ss.Motion((2, 0, 0), (0, -1, 0)))


def test_observe_writes_and_prints_the_models_posterior(cli, flow):
    np.save("flow.npy", flow)
    changes = ["--set", "sd2=0.5", "--set", "sd_w=0.8", "--out", "o"]
    status, output, _ = cli("observe", "flow.npy", "--fov-deg", 60, "--per-second", *changes)
    phi = ss.sfm.flow_components((0, -1), (0, 0, 0, 0, -1, 0))
    expected = PlainPosterior(phi, sd2=0.5, sd_w=0.8)
    summary = json.loads(Path("o/summary.json").read_text())
    assert status == 0
    assert summary["mean_slant_deg"] == pytest.approx(expected.mean_slant_deg(), abs=0.02)
    assert summary["top_far"] == pytest.approx(expected.top_far(), abs=1e-3)
    opposite = expected.reversal_rate(summary["likeliest_tilt_deg"])
    assert summary["opposite_half"] == pytest.approx(opposite, abs=1e-3)
    assert (
        f"slant {summary['mean_slant_deg']:.1f} deg, P(top far) {summary['top_far']:.3f}" in output
    )
    cells = pd.read_csv("o/posterior.csv").query("slant_deg_hi <= 40 and tilt_deg_hi <= 90")
    inside = (expected.slant_deg < 40) & (expected.tilt_deg < 90)
    assert cells["probability"].sum() == pytest.approx(expected.mass[inside].sum(), abs=1e-3)


def test_the_observations_figure_shows_where_the_flow_is_not_planar(flow):
    spoilt = flow.copy()
    spoilt[5, 40] += (3, 4)
    seen = ss.observe(spoilt, fov_deg=60, per_second=True)
    panels = {ax.get_title().partition(":")[0]: ax for ax in ss.plot_observation(seen).axes}
    assert_allclose(panels["the flow"].images[0].get_array(), ss.flow_colors(spoilt))
    left = np.zeros((32, 48))
    left[5, 40] = 5
    misfit = panels["what the planar fit leaves"]
    assert_allclose(misfit.images[0].get_array(), left, atol=0.1)
    share = 5**2 / (32 * 48) / spoilt.var(axis=(0, 1)).sum()
    assert seen.summary["unexplained"] == pytest.approx(share, rel=0.02)
    alone = ss.plot_posterior(seen.posterior).axes[0].collections[0]
    assert_allclose(panels["the posterior"].collections[0].get_array(), alone.get_array())
