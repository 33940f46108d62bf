"""An export's trials.csv, with people's answers added as they would save them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from drawn import assert_holds, dots
from scipy.stats import chi2

import scenesim as ss

HELD = {"sd_t": 0.3, "sd0": 1, "sd1": 0.025, "sd2": 5, "lapse": 0.05}
FIX = "--fix=" + ",".join(f"{name}={value}" for name, value in HELD.items())
REPORTED = ["reported_slant_deg", "reported_tilt_deg"]


@pytest.fixture(scope="module")
def study():
    return ss.Study(
        scenes=3,
        objects=[{"kind": "plane", "distance": 0.6, "tilt_deg": 90}],
        viewer={
            "fov_deg": 8,
            "resolution": [16, 16],
            "fixate": "plane",
            "motion": {"velocity": [0.6, 0, 0]},
        },
        measures={"sfm": {"observer": {"sd_w": 0.5}, "responses": 20, "lapse": 0.05}},
        conditions={"active": {}, "immobile": {"viewer.replay": True}},
        random={"objects.plane.slant_deg": {"uniform": [-60, 60]}},
    )


@pytest.fixture(scope="module")
def simulated(study):
    return ss.trial_rows(ss.run(study), "sfm")


@pytest.fixture(scope="module")
def trials(study, simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    ss.export(study, folder, images_only=True, workers=1)
    return pd.read_csv(folder / "trials.csv").merge(simulated[["scene", "condition", *REPORTED]])


def save_as_psychopy(trials, path, participant):
    """It has a byte-order mark, a row for the instructions, and a comma at the end of each row."""
    keys = np.where(trials["reported_tilt_deg"] < 180, "up", "down")
    rows = trials.drop(columns=REPORTED).assign(**{"key_resp.keys": keys})
    missed = rows[:1].assign(**{"key_resp.keys": "None"})
    table = pd.concat([pd.DataFrame({"welcome.started": [0.1]}), rows, missed])
    table = table.assign(participant=participant, **{"": ""})
    table.to_csv(path, index=False, encoding="utf-8-sig")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["slant and tilt", "tilt alone"])
def test_the_export_fits_as_the_runs_own_table_does(trials, simulated, kind, tmp_path):
    unasked = REPORTED[:1] if kind == "tilt alone" else []
    trials.drop(columns=unasked).to_csv(tmp_path / "answers.csv", index=False)
    fit = ss.fit_trials(tmp_path / "answers.csv", fixed=HELD)
    own = ss.fit_trials(simulated, ask="tilt" if unasked else None, fixed=HELD)
    assert (fit.responses, fit.trials) == (kind, 120)
    pd.testing.assert_frame_equal(fit.estimates, own.estimates)
    assert len(fit.plot().axes) == 3 - len(unasked)


def test_psychopys_files_are_fitted_by_subject_and_against_a_simpler_model(cli, trials):
    people = {"007": trials[::2], "=p2": trials[1::2]}
    for file, (name, table) in zip(["a.csv", "b.csv"], people.items(), strict=True):
        save_as_psychopy(table, file, name)
    asked = ["--ask=top-far", "--response=key_resp.keys", "--key=up=yes", "--key=down=no", FIX]
    status, output, errors = cli("fit-observer", "a.csv", "b.csv", *asked, "--against=bias=0.5")
    assert (status, errors) == (0, "")
    assert output.startswith("007: 60 trials of yes or no")
    assert "Trials left out, since they have no response: 2." in output
    assert list(json.loads(Path("fits/a/summary.json").read_text())["subjects"]) == list(people)

    models = pd.read_csv("fits/a/models.csv", dtype={"subject": str}).query("model != 'full'")
    assert models["subject"].tolist() == ["007", "'=p2", "(all)"]
    assert models["p"].iloc[2] == pytest.approx(chi2.sf(models["statistic"][:2].sum(), 2))
    estimates = pd.read_csv("fits/a/parameters.csv")["estimate"].to_numpy().reshape(2, -1)
    for row, table in zip(estimates, people.values(), strict=True):
        answers = table.assign(response=table["reported_tilt_deg"] < 180)
        alone = ss.fit_trials(answers, ask="top-far", fixed=HELD, against=[{"bias": 0.5}])
        np.testing.assert_allclose(row, alone.estimates["estimate"])

    _, output, _ = cli("fit-observer", "a.csv", "b.csv", *asked, "--pool")
    assert output.startswith("120 trials") and "pools the trials of 2 subjects" in output
    assert not Path("fits/a/models.csv").exists()


def test_the_figure_sets_the_share_of_yes_over_the_fit(trials):
    answers = trials.assign(response=trials["reported_tilt_deg"] > 180, subject="s1")
    fits = ss.fit_subjects(answers, ask="bottom-far", fixed=HELD | {"bias": 0.5})
    fit, (estimates, choices) = fits.fits["s1"], fits.plot().axes
    (label,) = estimates.get_yticklabels()
    assert label.get_text() == "prior SD of rotation (rad/s)\nsd_w"
    assert_holds(*dots(estimates), [fit.parameters["sd_w"]], [0])
    bottom_far = 1 - fit.observer(8).posterior(fit.phi, fit.m).top_far()
    answers = answers.assign(slant=-answers["plane_slant_deg"], fit=0.95 * bottom_far + 0.025)
    active = answers[answers["condition"] == "active"]
    means = active.groupby(active["slant"] // 10)[["slant", "response", "fit"]].mean()
    assert_holds(dots(choices)[0], means["slant"], means["response"])
    np.testing.assert_allclose(choices.lines[0].get_ydata(), means["fit"], atol=1e-6)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {}, "the responses need columns named"),
        ({"reported_slant": 1, "reported_tilt_deg": 1}, {}, "column named 'reported_slant_deg'"),
        ({"response": 1}, {"ask": "far"}, "ask must be one of"),
        ({"response": "up"}, {"ask": "top-far"}, "column 'response': must be 1 or 0"),
        ({"response": [*"ab"] * 60}, {"ask": "top-far", "keys": {"a": "yes"}}, "means, got 'b'"),
        ({"dial": 400}, {"ask": "tilt", "response": "dial"}, "column 'dial': must lie from -360"),
        ({"dial": 1}, {"ask": "tilt", "response": "dial", "subject": "who"}, "named 'who'"),
        ({"reported_tilt_deg": 1, "subject": ["a", ""] * 60}, {}, "must name the subject"),
        ({"reported_tilt_deg": 1, "subject": range(120)}, {}, "subject '0': 6 parameters need"),
    ],
)
def test_what_is_wrong_is_named(trials, tmp_path, columns, options, message):
    table = trials.drop(columns=REPORTED).assign(**columns)
    table.to_csv(tmp_path / "answers.csv", index=False)
    for source in table, tmp_path / "answers.csv":
        with pytest.raises(ss.InputError, match=message):
            ss.fit_subjects(source, **options)


@pytest.mark.filterwarnings("ignore:there is motion but one frame")
def test_an_export_is_not_extended_with_another_aperture(tmp_path):
    small = {"viewer.resolution": [32, 32], "measures.sfm.dots": "none"}
    ss.export(ss.load_study("self-motion", set=small), tmp_path, scenes=1, workers=1)
    other = ss.load_study("self-motion", set=small | {"measures.sfm.aperture_deg": 6})
    with pytest.raises(ss.InputError, match="the observer's stimuli"):
        ss.export(other, tmp_path, scenes=2, workers=1)


def test_the_table_gives_the_rendered_flow_of_a_replay_on_a_screen():
    study = ss.Study(
        scenes=2,
        objects=[{"kind": "plane", "distance": 0.7, "slant_deg": 40, "tilt_deg": 60}],
        viewer={
            "screen": {"distance": 0.6, "width": 0.2},
            "resolution": [24, 24],
            "fixate": "plane",
            "replay": True,
            "motion": {"velocity": [0.2, -0.15, 0.1]},
        },
        measures={"sfm": {"aperture_deg": 8}},
    )
    results = ss.run(study)
    for table in ss.trial_table(study).assign(reported_tilt_deg=0), ss.trial_rows(results, "sfm"):
        fit = ss.fit_trials(table, fixed=HELD | {"sd_w": 1})
        np.testing.assert_allclose(fit.phi, results["sfm"]["phi"].squeeze(), atol=1e-4)
