"""Each statistic against a direct count, or against its theory at the default alpha of 0.001."""

import numpy as np
import pytest
from samples import tiny, verdicts

import scenesim as ss
from scenesim.theory.image.speed import flow_terms

WALL = {"kind": "plane", "distance": 5}


def test_all_pixels_are_accounted_for_and_regions_add_up():
    study = tiny(
        {"depth": {}, "parts": {"kind": "depth", "regions": "strips"}}, {"shape": "square"}
    )
    results = ss.run(study)
    whole = results["depth"]
    for counts, dim in ((whole["counts"], "z"), (whole["inverse_counts"], "v")):
        assert (counts.sum(dim) + whole["outside"].sum("place") == 48 * 48).all()
    assert (results["parts"]["counts"].sum("region") == whole["counts"]).all()
    depth = study.trial(5).depth
    np.testing.assert_array_equal(
        whole["inverse_counts"][5], np.histogram(1 / depth, 20, (0.25, 1))[0]
    )
    centre = results["parts"]["counts"].sel(region="centre")[5]
    np.testing.assert_array_equal(centre, np.histogram(depth[:, 16:32], 20, (1, 4))[0])


def test_discontinuities_are_counted_at_the_nearer_pixels_depth():
    study = tiny(
        {"neighbors": {"direction": ["horizontal", "vertical"], "separation": [1, 3], "bins": 3}},
        scenes=1,
    )
    table = ss.compare(ss.run(study))["discontinuities"].query(
        "direction == 'vertical' and separation == 3"
    )
    trial = study.trial(0)
    nearer = np.minimum(trial.depth[3:], trial.depth[:-3])[trial.ids[3:] != trial.ids[:-3]]
    np.testing.assert_allclose(table["mean"], np.histogram(nearer, 3, (1, 4))[0] / (45 * 48))


def test_binocular_visibility_pools_counts_and_goes_on_past_the_clutter():
    results = ss.run(tiny(["binocular"], more=[WALL]))
    counts, comparison = results["binocular"].to_dataset().sum("scene"), ss.compare(results)
    table = comparison["binocular"]
    np.testing.assert_allclose(
        table["mean"], counts["both"] / counts["seen"].where(counts["seen"] > 0)
    )
    assert table["z_lo"].iloc[-1] <= 5 < table["z_hi"].iloc[-1]
    np.testing.assert_allclose(comparison["binocular_power"]["mean"], 2 - table["mean"])


@pytest.mark.parametrize(("distance", "columns"), [(1, 24), (2, 12), (4, 6)])
def test_a_wall_leaves_the_other_image_by_its_disparity(distance, columns):
    """The view is 100 columns and 20 cm wide at 1 m, so 4.8 cm between the eyes is 24 columns."""
    viewer = {"fov_deg": 2 * np.degrees(np.arctan(0.1)), "resolution": [100, 4], "iod": 0.048}
    measures = {"binocular": {"bins": 1, "range": [0.5, 5]}}
    study = ss.Study(objects=[WALL | {"distance": distance}], viewer=viewer, measures=measures)
    table = ss.compare(ss.run(study, scenes=1))["out_of_view"]
    assert table["mean"].item() == pytest.approx(columns / 100)


def test_a_backdrop_on_the_edge_of_a_bin_is_not_lost():
    table = ss.compare(ss.run(tiny(["binocular"], more=[WALL | {"distance": 5.5}])))["binocular"]
    assert table.query("z_hi > 5.5")["mean"].notna().any()


def test_a_target_that_does_not_fit_the_image_gives_an_empty_cell():
    table = ss.compare(ss.run(tiny({"gaps": {"depths": [1.5], "ratios": [0, 9]}})))["gaps"]
    assert table["mean"].isna().tolist() == [False, True]


@pytest.mark.parametrize(
    "viewer",
    [
        {"motion": {"velocity": [0.3, 0, 0]}},
        {
            "motion": {"sway": [0, 0.04, 0], "frequency": 4},
            "iod": 0,
            "fixate": [0, 0, 2],
            "replay": True,
        },
    ],
)
def test_a_moving_viewer_agrees_with_theory(viewer):
    measures = ["speed", "viewpoints"] + ["disparity"] * ("iod" not in viewer)
    study = tiny(measures, {"equivalent_radius": 0.02}, viewer | {"frames": 6, "rate": 30}, [WALL])
    results = ss.run(study, scenes=150, workers=1)
    assert verdicts(ss.compare(results)) == {"consistent"}
    assert verdicts(ss.compare(results, set={"objects.clutter.attenuation": 0.9})) == {
        "inconsistent"
    }


def test_viewpoints_count_what_each_eyes_shadows_leave_at_each_depth():
    viewer = {"motion": {"velocity": [1, 0.3, 1]}, "frames": 3, "resolution": [45, 70]}
    depths = [1.2, 1.5, 2, 2.5, 3, 3.5]
    study = tiny({"viewpoints": {"depths": depths, "frames": [1, 3]}}, viewer=viewer)
    trial, counts = study.trial(0), ss.run(study, scenes=1, workers=1)["viewpoints"]
    eyes = [eye.camera for frame in range(3) for eye in trial.eyes(frame)]
    for level, z in enumerate(depths):
        # A view with this depth everywhere takes the road that reads each pixel's own.
        flat = np.full(trial.depth.shape, z, np.float32), np.full(trial.depth.shape, -1, np.int32)
        view = ss.View(*flat, trial.camera, exact=True)
        seen = np.array([~ss.occluded(trial.scene, view, eye) for eye in eyes])
        for name, over_eyes in ("always", np.all), ("ever", np.any):
            expected = [over_eyes(seen[:count], axis=0).sum() for count in (2, 6)]
            assert counts[name].values.reshape(-1, 2)[level].tolist() == expected


def test_forward_motion_has_a_theory():
    study = tiny(["speed", "viewpoints"], viewer={"motion": {"velocity": [0.1, 0, 1]}, "frames": 3})
    table = ss.compare(ss.run(study, scenes=200, workers=1)).verdicts.set_index("statistic")[
        "verdict"
    ]
    assert (table["speed"], table["ever_visible"]) == ("consistent", "consistent")


def test_off_axis_disparity_changes_sign_at_the_screen():
    study = tiny(["disparity"], viewer={"eyes": "off-axis", "convergence": 2})
    comparison = ss.compare(ss.run(study, scenes=200, workers=1))
    focal = 24 / np.tan(np.radians(6))
    table = comparison["disparity"]
    assert [table["disparity_lo"].min(), table["disparity_hi"].max()] == pytest.approx(
        focal * 0.05 * np.array([-0.25, 0.5])
    )
    assert verdicts(comparison) == {"consistent"}


def target(**settings):
    return {"kind": "target", "distance": 2, "radius": 0.02} | settings


def test_a_flat_targets_shares_and_its_chance_of_being_whole_match_theory():
    study = tiny(
        ["targets", "depth"],
        {"equivalent_radius": 0.03},
        {"resolution": [200, 200], "fov_deg": 6},
        [target()],
    )
    results = ss.run(study, scenes=1500, workers=1)
    comparison = ss.compare(results)
    # Being whole is one yes or no a scene, so these scenes could not show an error of 25% in it.
    table = comparison.verdicts.set_index("statistic")["verdict"]
    assert table.pop("targets_whole") == "untested" and set(table) == {"consistent"}
    clutter = {"attenuation": 0.7, "depth": (1, 4)}
    s, pc = (
        ss.theory.survival(2, **clutter),
        ss.theory.binocular(2, iod=0.05, radius=0.03, **clutter),
    )
    expected = [s, s, s * pc, s * (2 - pc), s * (2 - pc)]
    np.testing.assert_allclose(comparison["targets"]["theory"], expected, rtol=1e-3)
    whole = ss.theory.gap_probability(2, 2 / 3, radius=0.03, **clutter)
    assert comparison["targets_whole"]["theory"][0] == pytest.approx(whole, rel=0.03)
    assert verdicts(ss.compare(results, set={"objects.clutter.attenuation": 1.0})) == {
        "inconsistent"
    }


def test_a_bar_cuts_a_target_in_two():
    bar = target(name="bar", shape="rectangle", radius=None, size=[0.02, 1], distance=1)
    card = target(name="card", shape="rectangle", radius=None, size=[0.2, 0.1])
    study = ss.Study(
        objects=[bar, card],
        viewer={"resolution": [420, 420], "fov_deg": 2 * np.degrees(np.arctan(0.105))},
        measures=["targets"],
        scenes=1,
    )
    results = ss.run(study)
    card = results["targets"].sel(target="card").isel(scene=0)
    assert (card["pixels"], card["fragments"], card["whole"]) == (200 * 100, 2, 0)
    assert card["share"].sel(seen_by="right") == pytest.approx(0.8)
    assert card["fragment_sizes"][:3].to_numpy().tolist() == [8000, 8000, 0]


@pytest.mark.parametrize("shape", ["disk", "sphere"])
def test_a_target_sized_in_degrees_subtends_them(shape):
    study = ss.Study(
        objects=[target(shape=shape, radius=None, radius_deg=10)], viewer={"fov_deg": 30}
    )
    radius = study.trial(0).camera.focal * np.tan(np.radians(10))
    assert (study.trial(0).ids == 0).sum() == pytest.approx(np.pi * radius**2, rel=1e-3)


@pytest.mark.parametrize("direction", [[50, 0], [-30, 40], [120, 10]])
def test_a_target_subtends_its_degrees_in_any_direction(direction):
    def outline(**settings):
        """Its area, width and height on the plane z = 1 of an eye that looks at it."""
        viewer = {"fov_deg": 30, "resolution": [256, 256], "yaw_deg": direction[0]}
        thing = target(radius=None, direction_deg=direction, **settings)
        trial = ss.Study(objects=[thing], viewer=viewer | {"pitch_deg": direction[1]}).trial(0)
        seen, pixel = trial.ids == 0, 1 / trial.camera.focal
        return seen.sum() * pixel**2, *(seen.any(axis=axis).sum() * pixel for axis in (0, 1))

    wide, tall = 2 * np.tan(np.radians([10, 5]))
    assert outline(radius_deg=10) == pytest.approx([np.pi * wide**2 / 4, wide, wide], rel=0.01)
    card = outline(shape="rectangle", size_deg=[20, 10])
    assert card == pytest.approx([wide * tall, wide, tall], rel=0.015)
    foreshortening = abs(np.cos(np.radians(direction)).prod())
    along_z, facing = (outline(radius_deg=5, facing=facing)[0] for facing in ("z", "origin"))
    assert along_z == pytest.approx(facing * foreshortening, rel=0.02)


def test_a_target_out_of_view_has_no_share():
    study = tiny(["targets"], more=[target(direction_deg=[40, 0])])
    assert ss.compare(ss.run(study))["targets"]["mean"].isna().all()


def test_morphology_pools_to_the_area_and_the_number_of_planted_gaps():
    def grid_of_bars(cameras, rng):
        steps = np.arange(-9, 10)[:, None] * 0.1 + rng.uniform(0, 0.1, 2)
        upright = ss.Squares(np.c_[steps[:, 0], [(0, 1)] * 19], (0.025, 0, 0), (0, 2, 0))
        level = ss.Squares(np.c_[[0] * 19, steps[:, 1], [1] * 19], (2, 0, 0), (0, 0.025, 0))
        return [upright, level]

    viewer = {"fov_deg": 2 * np.degrees(np.arctan(0.3)), "resolution": [240, 240]}
    study = ss.Study(
        objects=[grid_of_bars], viewer=viewer, measures={"morphology": {"depths": [2]}}
    )
    table = ss.compare(ss.run(study))["morphology"].set_index("quantity")
    # At z = 2 the holes are 0.1 m wide, and 0.2 m apart.
    expected = {
        "gaps per m²": 25,
        "Euler number per m²": 25,
        "open share": 0.25,
        "mean area (m²)": 0.01,
    }
    for quantity, value in expected.items():
        assert abs(table["mean"][quantity] - value) <= 4.5 * table["sem"][quantity] + 1e-6 * value


def test_the_flow_that_the_theory_of_speed_assumes_is_the_rendered_flow():
    camera, motion = (
        ss.Camera(fov_deg=80, resolution=(9, 7)),
        ss.Motion((1, -2, 3), (0.4, 0.5, -0.6)),
    )
    scene, (x, y) = ss.Scene(ss.Plane((0, 0, 5))), camera.slopes()
    a, b = flow_terms(x, y[:, None], motion.velocity, motion.angular_velocity)
    rendered = ss.optic_flow(scene, ss.render(scene, camera), motion)
    np.testing.assert_allclose(camera.focal * np.moveaxis(a + b / 5, 0, -1), rendered, atol=1e-5)


def test_a_mesh_target_has_the_height_that_it_is_given(tmp_path):
    (tmp_path / "card.obj").write_text("v 5 0 0\nv 7 0 0\nv 7 4 0\nv 5 4 0\nf 1 2 3 4\n")
    card = target(shape="mesh", mesh={"path": tmp_path / "card.obj"}, radius=None, size_deg=6)
    trial = ss.Study(objects=[card]).trial(0)
    side = 2 * trial.camera.focal * np.tan(np.radians(3))
    assert (trial.ids == 0).any(axis=1).sum() == pytest.approx(side, abs=1)
    assert (trial.ids == 0).any(axis=0).sum() == pytest.approx(side / 2, abs=1)


def test_bins_may_span_from_a_hands_breadth_to_a_kilometre():
    study = tiny({"depth": {"range": [0.1, 1000], "bins": 200}})
    table = ss.compare(ss.run(study, scenes=2, workers=1))["depth"]
    assert table["theory"][0] == pytest.approx(1 - np.exp(-0.7 * 3), rel=0.01)
    with pytest.raises(ss.InputError, match="too fine"):
        ss.run(tiny({"depth": {"range": [2, 2.00001]}}), workers=1)


@pytest.mark.parametrize(("velocity", "is_on_a_line"), [([1, 0, 0], True), ([0, 1, 0], False)])
def test_only_eyes_on_one_line_have_a_continuous_sweep(velocity, is_on_a_line):
    viewer = {"frames": 3, "motion": {"velocity": velocity}}
    results = ss.run(tiny({"viewpoints": {"depths": [3]}}, viewer=viewer), scenes=2, workers=1)
    assert ("continuous_sweep" in ss.compare(results)["always_visible"]) == is_on_a_line


def test_keeping_only_the_masks_of_one_eye_is_refused():
    with pytest.raises(ss.InputError, match="needs two eyes"):
        ss.run(tiny({"views": {"keep": ["masks"]}}, viewer={"iod": 0}), workers=1)
