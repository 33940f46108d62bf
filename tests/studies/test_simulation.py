"""Which scene an index gives, and how conditions, sweeps and random settings share it."""

import numpy as np
import pytest
from samples import CLUTTER, assert_same_results, tiny
from scipy import stats

import scenesim as ss
from scenesim.errors import SceneError
from scenesim.runs.plan import Plan
from scenesim.trials.streams import scene_rng


def centers(scene):
    return scene.shapes[0].centers


@pytest.mark.parametrize("seed", [0, 5, 2**32, 2**63 - 1])
def test_a_stream_is_the_child_that_numpy_would_spawn(seed):
    child = np.random.SeedSequence(seed).spawn(8)[7].spawn(3)[2].spawn(2)[1]
    ours, numpys = scene_rng(seed, 7, 2, 1), np.random.Generator(np.random.PCG64(child))
    assert ours.random() == numpys.random()
    assert ours.spawn(2)[1].random() == numpys.spawn(2)[1].random()


def test_scene_seven_is_the_same_alone_in_a_batch_and_at_another_resolution():
    study = tiny()
    alone = centers(study.scene(7))
    for changes in ({"viewer.resolution": [333, 333]}, {"scenes": 99}, {"measures.gaps": {}}):
        np.testing.assert_array_equal(centers(study.with_settings(changes).scene(7)), alone)
    for workers in (1, 2):
        results = ss.run(
            study, workers=workers, measures={"first": lambda trial: centers(trial.scene)[0]}
        )
        np.testing.assert_array_equal(results["first"]["value"][7], alone[0])
    assert not np.array_equal(centers(study.scene(8))[0], alone[0])
    assert not np.array_equal(centers(study.with_settings({"seed": 1}).scene(7))[0], alone[0])


def test_two_layers_are_drawn_independently():
    first, second = tiny(more=[CLUTTER]).scene(0)
    assert (first.name, second.name) == ("clutter", "clutter_2")
    assert not np.isin(first.centers, second.centers).any()


def test_conditions_and_sweeps_become_dimensions_and_share_their_scenes():
    study = tiny(
        conditions={"narrow": {}, "wide": {"viewer.fov_deg": 20}},
        sweep={"objects.clutter.attenuation": [0.2, 0.7, 1.0]},
    )
    np.testing.assert_array_equal(
        centers(study.scene(3, "narrow")), centers(study.scene(3, "wide"))
    )
    results = ss.run(study)
    assert results["depth"]["counts"].dims == (
        "scene",
        "condition",
        "objects.clutter.attenuation",
        "z",
    )
    trial = study.trial(3, "wide", {"objects.clutter.attenuation": 1.0})
    stored = results["depth"]["outside"].sel(
        {"condition": "wide", "objects.clutter.attenuation": 1.0, "place": "escaped"}
    )
    assert stored[3] == np.isinf(trial.depth).sum()
    table = ss.compare(results)["depth"]
    assert list(table)[:7] == [
        "condition",
        "objects.clutter.attenuation",
        "z_lo",
        "z_hi",
        "mean",
        "sem",
        "theory",
    ]
    assert len(table) == 2 * 3 * 20


def test_paired_differences_have_the_error_of_the_scenes_differences():
    study = tiny(conditions={"a": {}, "b": {"viewer.position": [0.004, 0, 0]}})
    results = ss.run(study, measures={"open": lambda trial: np.isinf(trial.depth).mean()})
    a, b = results["open"]["value"].to_numpy().T
    comparison = ss.compare(results)
    paired = comparison["open_paired"].iloc[0]
    assert paired["mean"] == pytest.approx((b - a).mean())
    assert paired["sem"] == pytest.approx((b - a).std(ddof=1) / np.sqrt(12))
    assert paired["sem"] < comparison["open"]["sem"].min() / 3


def test_random_settings_are_stored_shared_by_conditions_and_cost_the_theory():
    study = tiny(
        more=[{"kind": "plane", "distance": 5}],
        conditions={"a": {}, "b": {"viewer.iod": 0}},
        random={
            "objects.plane.distance": {"uniform": [5, 6]},
            "objects.clutter.shape": {"choice": ["disk", "sphere"]},
        },
    )
    results = ss.run(study, measures={"far": lambda trial: trial.depth.max()})
    drawn = results["random"]["objects.plane.distance"].to_numpy()
    assert len(set(drawn)) == 12
    np.testing.assert_allclose(results["far"]["value"], np.column_stack([drawn, drawn]), rtol=1e-6)
    shapes = results["random"]["objects.clutter.shape"]
    assert [study.scene(i).shapes[0].label for i in range(12)] == [
        shapes.choices[int(k)] for k in shapes
    ]
    assert "drawn anew" in ss.compare(results).verdicts["reason"][0]


def test_a_turntable_turns_one_tree_and_gives_no_error_bars():
    tree = {"kind": "tree", "preset": "bare", "height": 2, "position": [0, 1, 3], "orders": 2}
    study = ss.Study(
        objects=[tree],
        viewer={"fov_deg": 40, "resolution": [64, 64]},
        turntable={"object": "tree", "step_deg": 90},
        scenes=5,
    )
    depths = [study.trial(index).depth for index in range(5)]
    assert np.isclose(depths[0], depths[4]).mean() > 0.999 > np.isclose(depths[0], depths[1]).mean()
    assert ss.compare(ss.run(study))["depth"]["sem"].isna().all()
    grove = ss.compare(ss.run(study.with_settings({"turntable": "none"})))
    assert grove["depth"]["sem"].max() > 0


def row_of_spheres(cameras, rng, count):
    return ss.Spheres(rng.uniform((-0.1, -0.1, 2), (0.1, 0.1, 3), (count, 3)), 0.03)


def cover(trial):
    near = (trial.depth < 2.5).sum()
    return {"near": near, "hit": (trial.ids >= 0).sum(), "by_row": (trial.ids >= 0).sum(axis=1)}


def test_users_functions_are_stored_pooled_and_tabulated(tmp_path):
    study = ss.Study(
        objects=[{"function": row_of_spheres, "options": {"count": 5}}],
        viewer={"resolution": [32, 24]},
        measures={"cover": {"function": cover, "ratios": {"share": ["near", "hit"]}}},
        scenes=15,
    )
    results = ss.run(study, out=tmp_path)
    assert_same_results(results, ss.run(study))
    near, hit = (results["cover"][key].to_numpy() for key in ("near", "hit"))
    assert hit[4] == (ss.render(study.scene(4), study.trial(4).camera).ids >= 0).sum()
    share = ss.report(tmp_path)["cover_share"].iloc[0]
    assert share["mean"] == pytest.approx(near.sum() / hit.sum())
    assert share["sem"] == pytest.approx(
        (near - share["mean"] * hit).std(ddof=1) / hit.mean() / np.sqrt(15)
    )
    assert len((tmp_path / "tables" / "cover_by_row.csv").read_text().splitlines()) == 25
    with pytest.raises(ss.InputError, match="script that defines it"):
        ss.run(tmp_path)


def test_changing_a_function_or_what_it_reads_is_another_study(tmp_path):
    def nearer_than(limit):
        return {"near": lambda trial: (trial.depth < limit).mean()}

    ss.run(tiny(), measures=nearer_than(2), out=tmp_path, report=False)
    ss.run(tiny(), measures=nearer_than(2), out=tmp_path, report=False, scenes=14)
    for other in (nearer_than(3), {"near": lambda trial: (trial.depth > 2).mean()}):
        with pytest.raises(ss.InputError, match=r"differs in measures\.near\.function"):
            ss.run(tiny(), measures=other, out=tmp_path)


def test_a_scene_that_fails_is_named_and_those_before_it_are_kept(tmp_path):
    with pytest.raises(SceneError, match="scene 9 failed: ZeroDivisionError"):
        ss.run(tiny(), measures={"odd": lambda trial: 1 / (trial.index - 9)}, out=tmp_path)
    assert 2 <= ss.open_results(tmp_path)["odd"].sizes["scene"] <= 9


def test_results_too_large_for_memory_need_a_folder():
    with pytest.raises(ss.InputError, match="out="):
        ss.run(tiny(["neighbors"]), scenes=1_000_000)


def test_restating_a_setting_or_moving_the_clutter_keeps_conditions_paired():
    conditions = {
        "base": {},
        "restated": {
            "objects.clutter": {"shape": "disk", "depth": [1.0, 4.0]},
            "viewer.fov_deg": 20,
        },
        "moving": {"objects.clutter.motion.velocity": [1, 0, 0]},
    }
    study = tiny(viewer={"frames": 2}, conditions=conditions)
    for name in conditions:
        np.testing.assert_array_equal(centers(study.scene(0, name)), centers(study.scene(0)))


def test_a_sweep_may_not_undo_a_condition_nor_bring_back_what_it_drops():
    for section, value in (("sweep", [0.01, 0.02]), ("random", {"uniform": [0, 1]})):
        with pytest.raises(ss.InputError, match=rf"mono\.viewer\.iod: is set under \[{section}"):
            tiny(conditions={"mono": {"viewer.iod": 0}}, **{section: {"viewer.iod": value}})
    with pytest.raises(ss.InputError, match="decided under"):
        tiny(sweep={"viewer.motion": [{"sway": [1, 0, 0]}]}).with_settings(
            {"viewer.motion.sway.0": 2}
        )
    study = tiny(
        more=[{"kind": "plane", "distance": 5}],
        conditions={"wall": {}, "open": {"objects.plane": "none"}},
        sweep={"objects.plane.slant_deg": [0, 9]},
    )
    assert [len(variant.objects) for variant in study.variants] == [2, 2, 1, 1]


class Nearer:
    def __init__(self, limit):
        self.limit = limit

    def __call__(self, trial):
        return (trial.depth < self.limit).mean()


def test_an_objects_state_and_the_order_of_regions_are_part_of_the_identity():
    def identity(measure):
        return Plan(tiny({"mine": measure})).identity

    assert identity(Nearer(2)) == identity(Nearer(2)) != identity(Nearer(3))
    assert identity(Nearer(2).__call__) != identity(Nearer(3).__call__)
    halves = [("top", {"rows": [0, 0.5]}), ("bottom", {"rows": [0.5, 1]})]
    first, second = (identity({"kind": "depth", "regions": dict(halves[::way])}) for way in (1, -1))
    assert first != second


def test_scenes_where_a_measure_is_nan_are_left_out_and_counted_and_inf_is_refused():
    results = ss.run(
        tiny(), measures={"odd": lambda trial: trial.index if trial.index % 2 else np.nan}
    )
    row = ss.compare(results)["odd"].iloc[0]
    assert (row["mean"], row["contributing_scenes"]) == (6, 6)
    assert row["sem"] == pytest.approx(np.std(range(1, 12, 2), ddof=1) / np.sqrt(6))
    with pytest.raises(ss.InputError, match=r"scene \d+: .* infinite"):
        ss.run(tiny(), measures={"mean": lambda trial: trial.depth.mean()})


def test_a_functions_options_are_the_users_own(tmp_path):
    def describe(trial, blur="default", path=None, weights=None, limit=1):
        assert (path, limit) == ("not/a/file", None) and isinstance(weights, np.ndarray)
        return {"none": 0, "box": 1}[blur] + (2 * weights).sum()

    options = {"path": "not/a/file", "weights": np.ones(3), "limit": None}
    study = tiny(
        {"mine": {"function": describe, "options": options}},
        sweep={"measures.mine.options.blur": ["none", "box"]},
        scenes=2,
    )
    ss.run(study, out=tmp_path, report=False)
    table = ss.compare(tmp_path)["mine"].set_index("measures.mine.options.blur")
    assert table["mean"].to_dict() == {"none": 6, "box": 7}


def test_conditions_that_differ_deep_in_a_large_option_get_their_own_shapes():
    def ball(cameras, rng, depths):
        return ss.Spheres((0, 0, depths[2500]), 0.1)

    near, far = np.ones(5000), np.ones(5000)
    far[2500] = 3
    study = ss.Study(
        objects=[{"function": ball, "name": "ball", "options": {"depths": near}}],
        viewer={"resolution": [8, 8]},
        conditions={"near": {}, "far": {"objects.ball.options.depths": far}},
        measures={"z": lambda trial: centers(trial.scene)[0, 2]},
    )
    assert ss.run(study, scenes=1)["z"]["value"].values.tolist() == [[1, 3]]


@pytest.mark.parametrize(
    ("table", "law"),
    [
        ({"normal": [3, 0.2]}, stats.norm(3, 0.2)),
        ({"uniform": [2, 8]}, stats.uniform(2, 6)),
        ({"log_uniform": [2, 8]}, stats.loguniform(2, 8)),
    ],
)
def test_a_random_setting_follows_its_distribution(table, law):
    """Each case fails by chance once in 10,000."""
    study = tiny(more=[{"kind": "plane", "distance": 3}], random={"objects.plane.distance": table})
    drawn = [draw.value for index in range(1000) for draw in study.variation.draw(index).values()]
    assert stats.kstest(drawn, law.cdf).pvalue > 1e-4
