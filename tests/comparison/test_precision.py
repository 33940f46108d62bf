"""Runs that stop at the precision asked."""

import json
import re

import numpy as np
import pytest
from samples import TEXT, assert_same_results, tiny

import scenesim as ss
from scenesim.comparison import fewer_pixels
from scenesim.comparison.precision import PrecisionGoal
from scenesim.reporting import progress
from scenesim.reporting.precision import AnnouncedGoal
from scenesim.runs.batch import Result
from scenesim.runs.plan import Plan

SMALL = {"resolution": [16, 16]}
LOOKS = [100, 110, 121, 134, 148, 163, 180, 198, 218, 240, 264, 291, 321, 354, 390, 429, 472, 520]


def study_of(**settings):
    return tiny({"depth": {"bins": 3}}, viewer=SMALL, **settings)


def worst_sem(results, table, scenes=None):
    return ss.compare(results.isel(scene=slice(scenes)))[table]["sem"].max()


def test_it_stops_at_the_first_look_that_is_precise_enough_on_any_workers_and_when_resumed(
    tmp_path,
):
    results = ss.run(study_of(), precision=0.008, workers=1)
    scenes = results.attrs["scenes_done"]
    assert scenes in LOOKS[1:]
    tables = ss.compare(results)
    assert max(frame["sem"].max() for frame in tables.values()) <= 0.008
    earlier = LOOKS[LOOKS.index(scenes) - 1]
    assert max(worst_sem(results, table, earlier) for table in tables) > 0.008
    assert_same_results(results, ss.run(study_of(), scenes=scenes))
    assert tables.summary["scenes"] == tables.summary["scenes_planned"] == scenes

    options = {"out": tmp_path, "report": False, "workers": 2}
    ss.run(study_of(), scenes=105, **options)
    assert_same_results(ss.run(study_of(), precision=0.008, **options), results)
    assert (
        ss.load_study(tmp_path).scenes == ss.open_results(tmp_path).attrs["scenes_done"] == scenes
    )

    ss.run(study_of(), scenes=scenes + 50, **options)
    assert ss.compare(tmp_path).precision is None
    assert_same_results(ss.run(study_of(), precision=0.008, **options), results)
    assert ss.compare(tmp_path).summary["scenes_planned"] == scenes + 50


def test_a_table_can_be_picked_and_a_paired_one_too():
    study = study_of(conditions={"a": {}, "b": {"objects.clutter.attenuation": 0.8}})
    results = ss.run(study, precision={"depth_paired": 0.008}, workers=1)
    scenes = results.attrs["scenes_done"]
    earlier = LOOKS[LOOKS.index(scenes) - 1]
    assert worst_sem(results, "depth_paired") <= 0.008 < worst_sem(results, "depth_paired", earlier)


def stop_of(values, precision):
    """Feed a goal a function's values, as a run would."""
    plan = Plan(tiny({"f": lambda trial: 0}, scenes=len(values)))
    goal = PrecisionGoal(precision, plan)
    goal.take({Result("f", "value"): np.asarray(values, float)})
    return goal


def test_a_rare_event_is_waited_for_however_small_its_error_looks():
    rare = np.arange(1, 5001) % 150 == 0  # none in the first 100 scenes; the 30th at 4,500
    for values in (rare, ~rare & (np.arange(5000) > 0)):
        goal = stop_of(values, 0.5)
        assert goal.is_met and 4350 <= goal.scenes <= 4500 * 1.1
    never = stop_of(np.zeros(500), 0.5)
    assert not never.is_met and never.record()["short"][0]["is_rare"]
    assert not stop_of(np.full(99, 2.0), 0.5).is_met
    assert stop_of(np.full(500, 2.0), 0.5).scenes == 100


def test_cells_that_cannot_be_filled_do_not_hold_a_run_and_rare_ones_are_announced():
    study = tiny({"disparity": {"bins": 2}}, viewer=SMALL)
    results = ss.run(study, precision=0.03, workers=1)
    assert (ss.compare(results)["disparity_outside"]["mean"] == 0).any()
    assert results.attrs["precision"]["reached"] and results.attrs["scenes_done"] < 1000

    told, plan = [], Plan(tiny({"f": lambda trial: 0}, scenes=50_000))
    AnnouncedGoal(0.1, plan, told.append).take({Result("f", "value"): np.zeros(100)})
    assert "rare cells in f may keep this run going to its cap of 50,000" in told[0]


@pytest.mark.filterwarnings("ignore:Stopped at 100 scenes, without")
def test_a_blank_part_of_a_table_does_not_hold_a_run_unless_all_are_blank():
    outside = {"outside": {"eccentricity_deg": [20, 30]}}
    for regions, is_reached in (outside | {"whole": {}}, True), (outside, False):
        study = tiny({"depth": {"bins": 3, "regions": regions}}, viewer=SMALL, scenes=150)
        results = ss.run(study, scenes=150, precision=0.1, workers=1)
        assert results.attrs["precision"]["reached"] == is_reached


@pytest.mark.parametrize("others", [{}, {"depth": 0.1}])
def test_a_named_table_that_is_blank_is_not_called_precise_nor_waited_for(others):
    study = tiny({"depth": {"bins": 3}, "gaps": {"depths": [2], "radii": [0.01]}}, viewer=SMALL)
    with pytest.warns(UserWarning, match="without the precision asked: every cell of gaps is"):
        results = ss.run(study, scenes=500, precision=others | {"gaps": 0.1}, workers=1)
    assert results.attrs["scenes_done"] == 100 and not results.attrs["precision"]["reached"]
    assert ss.compare(results)["gaps"]["mean"].isna().all()


def test_intervals_cover_after_stopping():
    """A rule that covers 95% fails this about once in 300 seeds."""
    rng, covered = np.random.default_rng(0), 0
    for _ in range(300):
        values = rng.exponential(size=1000)  # skewed, as counts of large objects are
        kept = values[: stop_of(values, 0.06).scenes]
        covered += abs(kept.mean() - 1) < 1.96 * kept.std(ddof=1) / np.sqrt(len(kept))
    assert covered >= 274


def test_the_command_lists_the_cells_that_the_cap_cut_short(cli, tmp_path):
    (tmp_path / "tiny.toml").write_text(TEXT)
    options = "--scenes", 100, "--set", "viewer.resolution=[16,16]", "--out", "run"
    status, output, _ = cli("run", "tiny.toml", "--precision", "depth=.006", *options)
    summary = json.loads((tmp_path / "run/summary.json").read_text())["precision"]
    table = ss.compare("run")["depth"]
    short = table[table["sem"] > 0.006].sort_values("sem", ascending=False)
    assert status == 0 and 0 < len(short) < len(table)
    assert (summary["asked"], summary["reached"]) == ({"depth": 0.006}, False)
    assert [cell["where"]["z_lo"] for cell in summary["short"]] == short["z_lo"].tolist()
    assert [cell["sem"] for cell in summary["short"]] == pytest.approx(short["sem"].tolist())
    sentence = f"The cap of 100 scenes left {len(short)} cell(s) short"
    assert sentence in output and sentence in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize(
    "precision, message",
    [
        (0, "positive number"),
        ("fine", "positive number"),
        ({}, "positive number"),
        ({"depth": float("nan")}, "positive number"),
        ({"dept": 0.01}, "no table is named 'dept'. Did you mean 'depth'"),
    ],
)
def test_a_precision_that_cannot_be_is_refused_with_nothing_written(precision, message, tmp_path):
    with pytest.raises(ss.InputError, match=message):
        ss.run(study_of(), precision=precision, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_fewer_pixels_are_advised_only_where_the_tables_would_mean_the_same(monkeypatch):
    # In place of a clock, a scene costs its pixels.
    monkeypatch.setattr(
        fewer_pixels, "_seconds_per_scene", lambda plan: np.prod(plan.setups[0].camera.shape)
    )
    study = tiny(
        {"depth": {"bins": 3}, "neighbors": {"bins": 2}}, viewer={"resolution": [128, 128]}
    )

    def advice(precision):
        goal = PrecisionGoal(precision, Plan(study.with_settings({"scenes": 10**6})))
        goal.take(goal.plan.measure(range(100)))
        return fewer_pixels.advise_fewer_pixels(goal)

    # Objects span many pixels, so the scenes needed hardly change: the gain is nearly 16.
    assert re.search(r"\[32,32\], .* about 1[4-7] times sooner", advice({"depth": 0.001}))
    assert advice({"neighbors": 0.001}) is None


def test_a_log_gets_the_time_left(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    ss.run(study_of(), precision=0.008, workers=1, progress=True)
    assert "scenes, 0:00:" in capsys.readouterr().err
