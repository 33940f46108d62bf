import numpy as np
import pytest
from scipy import stats

import scenesim as ss
from scenesim.geometry.tessellation import tessellate
from scenesim.reporting.figures import plot_table
from scenesim.reporting.labels import Labels
from scenesim.reporting.skies import plot_skies
from scenesim.reporting.terminal import print_verdicts
from scenesim.runs.stored import StoredRun
from scenesim.theory.canopy import miller_rule

ALPHA = 1e-5  # the false-alarm rate of each statistical test
LEAVES = {"kind": "clutter", "radius": 0.12, "leaf_area_index": 3, "depth": [0.5, 1]}
FISHEYE = {"lens": "fisheye", "fov_deg": 150, "resolution": [64, 64]}


def compare(leaves=(), viewer=FISHEYE, canopy=(), **settings):
    study = {"objects": [LEAVES | dict(leaves)], "viewer": viewer, "scenes": 40} | settings
    return ss.compare(ss.run(ss.Study(**study, measures={"canopy": dict(canopy)}), workers=1))


def indices(comparison):
    return comparison["canopy"].set_index("quantity")


def p_value(row, truth, scenes=40):
    return 2 * stats.t.sf(abs(row["mean"] - truth) / row["sem"], scenes - 1)


@pytest.mark.parametrize("orientation", ["isotropic", "planophile", "erectophile"])
def test_a_uniform_canopy_has_its_own_effective_index(orientation):
    comparison = compare({"orientation": orientation})
    table = indices(comparison)
    assert table["mean"]["true_lai"] == pytest.approx(3)
    miller, hinge = table.loc["effective_lai_miller"], table.loc["effective_lai_57.5"]
    assert p_value(miller, 3) > ALPHA > p_value(miller, 3.5)
    assert p_value(hinge, hinge["theory"]) > ALPHA
    assert miller["theory"] == pytest.approx(3, rel=0.002)
    assert hinge["theory"] == pytest.approx(3, rel=0.01)
    assert table["mean"]["clumping_index"] == pytest.approx(miller["mean"] / 3)
    assert "inconsistent" not in set(comparison.verdicts["verdict"])


def test_gaps_are_shares_of_solid_angle_whatever_the_lens():
    def cap(cameras, rng):
        return ss.Disks([(0, 0, 1)], (0, 0, 1), np.tan(np.radians(40)))

    cosines = np.cos(np.radians([30, 40, 50]))
    expected = [0, (cosines[1] - cosines[2]) / (cosines[0] - cosines[2])]
    for lens in ({"fov_deg": 110}, {"lens": "fisheye"}, {"lens": "equirectangular"}):
        viewer, rings = lens | {"resolution": [300, 300]}, {"rings_deg": [0, 30, 50]}
        comparison = compare(viewer=viewer, canopy=rings, objects=[cap], scenes=1)
        gaps = comparison["canopy_gaps"]
        assert gaps["mean"].tolist() == pytest.approx(expected, abs=0.01)
        assert gaps["zenith_hi_deg"].tolist() == [30, 50]
        assert indices(comparison)["mean"].isna().all()


def test_level_leaves_have_the_same_theory_at_all_angles_overhead_or_ahead():
    overhead = {"axis": [0, 1, 0], "y_range": [-1, -0.5], "x_range": [-5, 5], "depth": [-5, 5]}
    for leaves, viewer in (({}, FISHEYE), (overhead, FISHEYE | {"pitch_deg": 90})):
        comparison = compare(leaves, viewer, scenes=1)
        assert comparison["canopy_gaps"]["theory"].tolist() == pytest.approx([np.exp(-3)] * 5, 1e-4)
        assert indices(comparison)["mean"]["true_lai"] == pytest.approx(3)


@pytest.mark.filterwarnings("ignore:the canopy's outer rings")
@pytest.mark.parametrize(
    "leaves", [{"clumps": {"size": 10, "spread": 0.1}}, {"x_range": [-1, 1], "y_range": [-1, 1]}]
)
def test_clumped_or_bounded_leaves_seem_fewer_as_the_theory_says(leaves):
    row = indices(compare(leaves, canopy={"rings_deg": [0, 30, 65]})).loc["effective_lai_57.5"]
    assert p_value(row, row["theory"]) > ALPHA > p_value(row, 3)


def test_error_bars_are_the_jackknifes():
    study = ss.Study(objects=[LEAVES], viewer=FISHEYE, measures="canopy", scenes=16)
    results = ss.run(study, workers=1)
    subsets = (results.isel(scene=np.delete(range(16), left_out)) for left_out in range(16))
    means = [indices(ss.compare(subset))["mean"].to_numpy() for subset in subsets]
    jackknife = np.std(means, axis=0) * np.sqrt(15)
    assert indices(ss.compare(results))["sem"].tolist() == pytest.approx(jackknife, 0.1, 1e-9)
    assert StoredRun(results).measures("canopy")[0].rings_deg == (0, 15, 30, 45, 60, 75)


def test_rings_without_gaps_are_left_out_and_said_to_be():
    sweep = {"objects.clutter.leaf_area_index": [4.5, 8]}
    table = indices(compare({"orientation": "isotropic"}, sweep=sweep))
    (_, dense), (_, opaque) = table.loc["effective_lai_miller"].iterrows()
    assert dense["zenith_hi_deg"] < 75 and p_value(dense, 4.5) > ALPHA
    assert opaque["rule_error"] > 0.2 and np.isnan(opaque["mean"])


def test_the_rule_is_millers_own_when_the_rings_reach_the_horizon():
    cosines = np.linspace(1, 0, 201)
    weights, error = miller_rule(np.arccos(cosines[1:] + 1 / 400), -np.diff(cosines))
    assert weights == pytest.approx(np.full(200, 2 / 200), rel=0.02) and error < 1e-3


def test_a_stands_true_index_is_its_leaf_area_over_its_ground():
    plant = {"height": 4, "orders": 2, "leaf_length": 0.4, "leaf_area_index": 2}
    stand = {"kind": "forest", "plants": plant, "count": 100, "z_range": [-20, 20]}
    stand |= {"height_variation": 0, "avoid_eyes": False, "below": 0}
    comparison = compare(objects=[stand], viewer=FISHEYE | {"pitch_deg": 90}, scenes=2)
    expected = 100 * 2 * np.pi * (0.9 * 4 / 2) ** 2 / 40**2
    assert indices(comparison)["mean"]["true_lai"] == pytest.approx(expected, rel=0.05)


def test_a_stands_true_index_leaves_out_the_leaves_behind_the_eye():
    plant = {"height": 4, "orders": 2, "leaf_length": 0.4, "leaf_area_index": 2}
    stand = ss.Forest(plants=plant, count=30, z_range=(-20, 20), below=2.5, avoid_eyes=False)
    for pitch, sign in ((90, -1), (-90, 1)):
        viewer = FISHEYE | {"pitch_deg": pitch}
        study = ss.Study(objects=[stand], viewer=viewer, measures="canopy", scenes=1)
        meshes = [tessellate(shape) for shape in study.scene(0) if shape.label == "leaf"]
        a, b, c = np.concatenate([mesh.vertices[mesh.faces] for mesh in meshes]).swapaxes(0, 1)
        areas = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2
        ahead = areas[sign * (a + b + c)[:, 1] > 0].sum()
        assert 0.1 < ahead / areas.sum() < 0.9
        found = ss.run(study, workers=1)["canopy"]["leaf_area_index"].item()
        assert found == pytest.approx(ahead / 40**2)


def test_open_sky_that_is_no_gap_between_leaves_is_not_measured_unawares():
    stand = {"kind": "forest", "plants": {"orders": 1, "leaf_count": 9}, "count": 9}
    stand |= {"x_range": [-30, 30], "z_range": [-30, 30]}
    settings = {"viewer": FISHEYE | {"pitch_deg": 90}, "scenes": 1}
    with pytest.raises(ss.InputError, match=r"measures\.canopy.*avoid_eyes = false"):
        compare(objects=[stand], **settings)
    stand["avoid_eyes"] = True
    compare(objects=[stand], **settings)
    needed = (1.2 * 7 - 1.6) * np.tan(np.radians(75))
    with pytest.warns(UserWarning, match=f"sides of 'forest'.* {needed:.3g} m each way"):
        compare(objects=[stand | {"z_range": [-20, 30]}], **settings)
    with pytest.warns(UserWarning, match="sides of 'clutter'"):
        compare({"x_range": [-2, 2]}, scenes=1)


def test_a_run_stops_when_the_indices_are_as_precise_as_asked():
    viewer = FISHEYE | {"resolution": [32, 32]}
    study = ss.Study(objects=[LEAVES | {"leaf_area_index": 2}], viewer=viewer, measures="canopy")
    results = ss.run(study, precision={"canopy": 0.017}, workers=1)
    scenes = results.attrs["scenes_done"]
    earlier = results.isel(scene=slice(int(scenes / 1.1)))
    now, before = (indices(ss.compare(each))["sem"].max() for each in (results, earlier))
    assert scenes > 110 and now <= 0.017 < before


@pytest.mark.parametrize(
    ("viewer", "rings", "message"),
    [
        ({"fov_deg": 40}, [0, 30, 60], "no pixel from 30 to 60 .* a wider lens"),
        (FISHEYE, [0, 0.1, 60], "more pixels"),
        (FISHEYE, [30, 15], "must rise"),
        ({"lens": "orthographic", "width": 1}, [0, 15], "orthographic"),
    ],
)
def test_rings_that_the_image_cannot_fill_are_refused(viewer, rings, message):
    with pytest.raises(ss.InputError, match=f"measures.canopy.*{message}"):
        compare(viewer=viewer, canopy={"rings_deg": rings})


def test_the_report_has_both_tables_and_a_picture_of_each_sky(tmp_path):
    study = ss.Study(objects=[LEAVES], viewer=FISHEYE, measures="canopy", scenes=2)
    study = study.with_settings({"sweep.objects.clutter.leaf_area_index": [1, 2]})
    ss.run(study, out=tmp_path, workers=1)
    ss.report(tmp_path)
    assert {"canopy", "canopy_gaps"} <= {path.stem for path in tmp_path.glob("tables/*.csv")}
    sparse, dense = (ax.images[0].get_array().mean() for ax in plot_skies(study).axes)
    assert sparse > dense


def test_the_terminal_shows_the_indices(capsys):
    comparison = compare(scenes=4, conditions={"a": {}, "b": {"objects.clutter.radius": 0.1}})
    print_verdicts(comparison)
    rows = [line.split()[1:3] for line in capsys.readouterr().out.splitlines()]
    for quantity, mean in indices(comparison)["mean"].items():
        assert [quantity, f"{mean:.3g}"] in rows


def test_the_figure_of_the_report_names_the_indices_in_words():
    table = compare(scenes=4).tables["canopy"]
    ticks = plot_table(table, table.frame, Labels()).axes[-1].get_xticklabels()
    assert "effective LAI, Miller" in [" ".join(tick.get_text().split()) for tick in ticks]


def test_a_figure_of_one_index_names_it():
    comparison = compare(scenes=4, conditions={"a": {}, "b": {"objects.clutter.radius": 0.1}})
    figure = ss.plot(comparison, "canopy", where={"quantity": "clumping_index"})
    assert figure.axes[0].get_ylabel() == "clumping index"


def test_an_index_that_never_varies_has_no_error():
    errors = indices(compare({"leaf_area_index": 3.2}, scenes=30))["sem"]
    assert errors["true_lai"] == 0 < errors["clumping_index"]
