"""People's choices: from an export's table, as experiments save it, to thresholds and a figure."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import norm
from tasks import compared, denser, nearer

import scenesim as ss

DIFFERENCES = [0.05, 0.1, 0.2, 0.4, 0.8]
SDS = {"one": 0.4, "two": 0.15}
STUDY = nearer(
    task={"differences": DIFFERENCES, "observers": ["range", "disparity"], "points": 4},
    conditions={"one": {}, "two": {"viewer.iod": 0.064}},
)


def answered(table, seed=0, scale=1):
    """Add the responses of a subject with Gaussian noise."""
    signed = table["difference"].where(table["correct_answer"] == "a", -table["difference"])
    noise = np.random.default_rng(seed).normal(0, scale * table["condition"].map(SDS))
    return table.assign(response=np.where(signed + noise > 0, "a", "b"))


@pytest.fixture(scope="module")
def trials():
    return answered(pd.concat([ss.trial_table(STUDY, scenes=2, workers=1)] * 50, ignore_index=True))


@pytest.fixture(scope="module")
def plain(trials):
    return ss.fit_choices(trials).thresholds.drop(columns="subject")


def as_psychopy(table, participant="p01"):
    """Shuffled, with a row of instructions, a second keyboard, and an empty last column."""
    table = table.sample(frac=1, random_state=0)
    keys = {"go.keys": "space", "key_resp.keys": table["response"]}
    scores = {"key_resp.corr": 1 * (table["response"] == table["correct_answer"])}
    rows = table.drop(columns="response").assign(**keys, **scores, **{"trials.thisN": 0})
    rows = pd.concat([pd.DataFrame({"welcome.keys": ["space"]}), rows], ignore_index=True)
    return rows.assign(participant=participant, **{"": ""})


def test_thresholds_are_the_subjects_and_those_of_a_probit_regression(trials, plain):
    from statsmodels.discrete.discrete_model import Probit

    for row in plain.itertuples():
        own = trials[trials["condition"] == row.condition]
        signed = own["difference"].where(own["correct_answer"] == "a", -own["difference"])
        slope = Probit(own["response"] == "a", signed).fit(disp=False).params.iloc[0]
        assert row.trials == 500
        assert row.low < norm.ppf(0.75) / slope < row.high
        assert row.threshold == pytest.approx(norm.ppf(0.75) / slope, rel=0.1)
        # At 4 standard errors, a false alarm comes once in 15,000 times.
        assert abs(row.threshold - norm.ppf(0.75) * SDS[row.condition]) < row.high - row.low


def with_lists(table):
    return as_psychopy(table).assign(
        **{"key_resp.keys": lambda t: "['" + t["key_resp.keys"] + "']"}
    )


@pytest.mark.parametrize(
    ("saved", "dialect", "options"),
    [
        (as_psychopy, {"encoding": "utf-8-sig"}, {}),
        (as_psychopy, {"sep": ";", "decimal": ","}, {}),
        (as_psychopy, {}, {"response": "key_resp.corr"}),
        (
            lambda t: as_psychopy(t).assign(
                **{"trials.key_resp.keys": lambda t: t["key_resp.keys"]}
            ),
            {},
            {},
        ),
        (with_lists, {"sep": "\t"}, {}),
        (lambda t: t.assign(response=t["response"].str.upper()), {}, {}),
        (
            lambda t: t.assign(response=t["response"].map({"a": 1, "b": 2})),
            {},
            {"keys": {1: "a", 2: "b"}},
        ),
        (lambda t: t.assign(correct=t["response"] == t["correct_answer"], response=""), {}, {}),
        (lambda t: t.rename(columns={"response": "Said"}), {}, {"response": "Said"}),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_fit(
    trials, plain, saved, dialect, options, tmp_path
):
    table = saved(trials.copy())
    table.to_csv(tmp_path / "p01.csv", index=False, **dialect)
    for source in table, tmp_path / "p01.csv":
        fit = ss.fit_choices(source, **options)
        pd.testing.assert_frame_equal(fit.thresholds.drop(columns="subject"), plain)


def test_subjects_and_sweeps_are_fitted_apart_and_misses_are_counted(trials, plain, tmp_path):
    for name, table in {"s10": trials, "s9": answered(trials, 1, scale=0.7)}.items():
        missed = table[:2].assign(response=["None", ""])
        pd.concat([missed, table]).to_csv(tmp_path / f"{name}.csv", index=False)
    fit = ss.fit_choices([tmp_path / "s10.csv", tmp_path / "s9.csv"])
    assert fit.estimates["subject"].tolist() == ["s9", "s9", "s10", "s10"]
    assert fit.estimates["estimate"][2:].tolist() == plain["threshold"].tolist()
    assert "no response: 4." in str(fit)
    swept = trials.assign(sweep="density = " + trials["condition"]).drop(columns="condition")
    assert ss.fit_choices(swept).thresholds["threshold"].tolist() == plain["threshold"].tolist()


def test_swapped_keys_are_pointed_out(trials):
    assert "swapped" not in str(ss.fit_choices(trials))
    wrong = (trials["response"] != trials["correct_answer"]).sum()
    note = f"subject 1 is right on only {wrong} of 1,000 trials"
    assert note in str(ss.fit_choices(trials, keys={"a": "b", "b": "a"}))


def test_the_guides_simulated_subject_has_the_thresholds_that_it_states(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    guide = (Path(__file__).parents[2] / "docs/experiments.md").read_text("utf-8")
    study, script, _ = re.findall(r"^```(?:toml|py)\n(.*?)^```", guide, re.MULTILINE | re.DOTALL)
    Path("depth.toml").write_text(study, encoding="utf-8")
    small = {"viewer.resolution": [16, 16]}
    table = ss.trial_table("depth.toml", scenes=2, set=small, workers=1)
    Path("stimuli").mkdir()
    pd.concat([table] * 1000).to_csv("stimuli/trials.csv", index=False)
    exec(script, {})
    fit = ss.fit_choices("stimuli/data/p01.csv")
    assert fit.thresholds["threshold"].tolist() == pytest.approx([0.04, 0.01], rel=0.1)


def test_from_the_export_to_a_figure_beside_the_models(cli, tmp_path):
    small = ["--set", "viewer.resolution=[16,16]", "--set", "conditions.sway=none", "--workers", 1]
    small += ["--set", "task.observers=[visibility,disparity]"]
    assert cli("export", "which-is-nearer", *small, "--scenes", 2, "--out", "stimuli")[0] == 0
    ss.run(tmp_path / "stimuli/study.toml", out="models", report=False, workers=1)
    assert '"shading": "light"' in (tmp_path / "stimuli/export.json").read_text()
    table = pd.concat([pd.read_csv(tmp_path / "stimuli/trials.csv")] * 10, ignore_index=True)
    is_right = np.random.default_rng(0).random(len(table)) < norm.cdf(table["difference"] / 0.06)
    table["response"] = np.where(is_right == (table["correct_answer"] == "left"), "left", "right")
    as_psychopy(table).to_csv(tmp_path / "data.csv", index=False, encoding="utf-8-sig")

    status, output, _ = cli("fit-choices", "data.csv", "--models", "models", "--figures", "pdf")
    assert status == 0 and "75% thresholds, in metres" in output and "p01" in output
    written = {path.name for path in (tmp_path / "fits/data").iterdir()}
    assert {"thresholds.csv", "psychometric.csv", "fit.png", "fit.pdf"} <= written

    fit = ss.fit_choices(tmp_path / "data.csv", models=tmp_path / "models")
    figure = fit.plot()
    key = [text.get_text() for text in figure.legends[0].get_texts()]
    assert key == ["visibility (model)", "disparity (model)", "p01"]
    assert figure.axes[0].get_xlabel() == "difference in depth (m)"
    ax = Figure().add_subplot()
    assert fit.plot(ax, 1) is ax.figure and ax.get_title() == "two-eyes"
    x, y = ax.lines[-1].get_xydata().T
    assert np.interp(0.75, y, x) == pytest.approx(fit.thresholds["threshold"][1], rel=0.01)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.drop(columns="response"), {}, "no column holds responses"),
        (lambda t: t.drop(columns="correct_answer"), {}, "column named 'correct_answer'"),
        (
            lambda t: t.assign(response="f"),
            {},
            "row 2, column 'response': must be 'a' or 'b', unless --key",
        ),
        (lambda t: t.assign(choice="a"), {}, "both 'response' and 'choice' may hold"),
        (lambda t: t.assign(difference=-0.1), {}, "'difference': must not be negative"),
        (lambda t: t.assign(difference=t.index / 1e3), {}, "up to 100 differences"),
        (lambda t: t.assign(ask=t["condition"]), {}, "different tasks"),
        (lambda t: t, {"lapse": 0.6}, "lapse must lie from 0 to 0.49"),
        (lambda t: t, {"response": "respones"}, "Did you mean 'response'"),
    ],
)
def test_a_table_that_cannot_be_fitted_is_refused(trials, change, options, message, tmp_path):
    change(trials).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(ss.InputError, match=message):
        ss.fit_choices(tmp_path / "t.csv", **options)


def test_models_of_another_experiment_are_refused(trials):
    others = {
        "but the models' run which is denser": denser(),
        "run the study that was exported": nearer(),
        "has no model observers": nearer(task={"observers": []}),
    }
    for message, study in others.items():
        with pytest.raises(ss.InputError, match=message):
            ss.fit_choices(trials, models=compared(study, 1))
