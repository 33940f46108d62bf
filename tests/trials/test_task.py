"""How a task arranges its trials, and what it refuses."""

import math

import numpy as np
import pytest
from tasks import LEAVES, denser, nearer, target

import scenesim as ss
from scenesim.runs.plan import Plan

SHAPES = {
    "disk": {"facing": "z"},
    "sphere": {"shape": "sphere"},
    "slanted bar": {"shape": "rectangle", "radius_deg": None, "size": [0.1, 0.02], "slant_deg": 40},
    "mesh": {"shape": "mesh", "radius_deg": None, "mesh": {"path": "tip.obj"}},
}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_targets_part_in_depth_about_their_mean_and_keep_their_image(shape, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tip.obj").write_text("v 0 0 0\nv 0.1 0 0\nv 0 0.08 0.02\nf 1 2 3\n")
    objects = [target("a", -3, distance=1.9, **shape), target("b", 4, distance=2.3, **shape)]
    viewer = {"position": [0.05, 0, -0.5], "yaw_deg": 1, "resolution": [200, 200]}
    study = nearer(objects=objects, viewer=viewer)
    plain = study.with_settings({"task": "none"}).trial(0)

    def depths(trial):
        centres = [each.anchor() for each in trial.setup.objects]
        return (centres - trial.camera.position) @ trial.camera.rotation[:, 2]

    for scene in 0, 1:
        trial = study.trial(scene, sweep={"difference": 0.8})
        step = 0.4 if trial.setup.question.correct_answer == "b" else -0.4
        assert depths(trial) == pytest.approx(depths(plain).mean() + np.array([step, -step]))
        assert set(plain.ids.flat) == {-1, 0, 1}
        assert np.array_equal(trial.ids, plain.ids)


def test_a_target_that_faces_the_origin_goes_on_doing_so():
    objects = [target("a", -40, radius_deg=8), target("b", 30, radius_deg=8)]
    study = nearer(objects=objects, viewer={"fov_deg": 110, "resolution": [200, 200]})
    assert np.array_equal(study.trial(0).ids, study.with_settings({"task": "none"}).trial(0).ids)


def test_regions_part_in_density_about_their_mean():
    mean = (4000 + 2.0 / (math.pi * 0.01**2)) / 2
    for scene in 0, 1:
        setup = denser().trial(scene, sweep={"difference": 1}).setup
        densities = {each.name: each.density for each in setup.objects}
        assert densities.pop(setup.question.correct_answer) == pytest.approx(1.5 * mean)
        assert list(densities.values()) == pytest.approx([0.5 * mean])


def test_the_trial_table_is_balanced_and_says_the_truth():
    study = nearer(
        None,
        task={"differences": [0.1, 0.2, 0.4]},
        conditions={"one": {}, "two": {"viewer.iod": 0.06}},
        sweep={"objects.a.color": ["red"]},
    )
    table = ss.trial_table(study, scenes=12, workers=1)
    assert list(table)[:6] == ["scene", "condition", "sweep", "ask", "difference", "correct_answer"]
    assert set(table.sweep) == {"objects.a.color = red"}
    counts = table.groupby(["condition", "difference", "correct_answer"]).size()
    assert len(counts) == 12 and set(counts) == {6}
    assert table.groupby(["scene", "difference"]).correct_answer.nunique().max() == 1
    assert table.groupby("scene").correct_answer.nunique().max() == 2
    for row in table.itertuples():
        scene = study.scene(row.scene, row.condition, {"difference": row.difference})
        z = {shape.name: shape.center[2] for shape in scene}
        assert min(z, key=z.get) == row.correct_answer
        assert abs(z["a"] - z["b"]) == pytest.approx(row.difference)


def test_clutter_is_complete_for_a_viewer_who_fixates_a_target_that_moves():
    viewer = {"fixate": "a", "iod": 0.06, "eyes": "toe-in", "fov_deg": 24}
    study = nearer(viewer=viewer, task={"differences": [2]})
    for scene in 0, 1:
        assert study.trial(scene).hidden.any()  # which is refused where no clutter was drawn


def test_the_task_counts_in_the_identity_and_other_studies_keep_theirs():
    study = nearer()
    identity = Plan(study).identity
    for change in {"task.differences": [0.2, 0.7]}, {"task.patch_arcmin": 5}:
        assert Plan(study.with_settings(change)).identity != identity
    assert not any("task" in key for key in Plan(study.with_settings({"task": "none"})).identity)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"task.between": ["a", "c"]}, "task.between: no target is named 'c'"),
        ({"task.between": ["a", "clutter"]}, "task.between: no target is named 'clutter'"),
        ({"task.between": ["a", "a"]}, "task.between: has 'a' twice"),
        ({"sweep.objects.b": ["none"]}, "no target is named 'b'.*where objects.b = none"),
        ({"task.ask": "denser"}, "task.between: no clutter is named 'a'"),
        ({"task.ask": "denser", "task.differences": [3]}, "task.differences: .* negative"),
        ({"task.differences": [0.1, 5]}, "task.differences: 5 m would put one target behind the"),
        ({"task.differences": [-0.1]}, r"task.differences\[0\]: must be greater than or equal"),
        ({"task.observers": ["disparity"]}, "task.observers: 'disparity' needs a condition with"),
        ({"task.observers": ["parallax"]}, "task.observers: 'parallax' needs a condition with"),
        ({"task.observers": ["visiblity"]}, "no observer is named 'visiblity'.*'visibility'"),
        ({"task.observers": [lambda _: "a", lambda _: "b"]}, "has '<lambda>' twice"),
        ({"task.observers": [lambda _: 1]}, "must return 'a', 'b', or None for a guess, got 1"),
        ({"objects.b.direction_deg": [20, 0]}, "'b', which is outside the image"),
        ({"objects.b.direction_deg": [170, 0]}, "task.between: 'b' is not in front of the viewer"),
        ({"viewer.lens": "fisheye"}, "task: needs a pinhole"),
        ({"sweep.task.differences": [[1], [2]]}, "sweep.task.differences: must be the same"),
        ({"turntable": {"object": "a", "step_deg": 1}}, "task: needs independent scenes"),
        ({"task": "none", "measures.task": {}}, r"measures.task: needs a \[task\]"),
        ({"task": "nearer"}, "task: must be a table"),
    ],
)
def test_a_task_that_cannot_be_is_refused_by_name(changes, message):
    with pytest.raises(ss.InputError, match=message):
        ss.run(nearer(LEAVES), set=changes, scenes=1, workers=1)
