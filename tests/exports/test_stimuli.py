"""The trial table: what varied, how much of each target is seen, and which files to show."""

import ast

import numpy as np
import pandas as pd
import pytest
from samples import tiny

import scenesim as ss

pytestmark = pytest.mark.filterwarnings("ignore:.*see nothing")

TARGET = {"kind": "target", "name": "red-disk", "distance": 2.5, "radius_deg": 2}


@pytest.fixture(scope="module")
def study():
    return tiny(
        measures=["targets"],
        more=[TARGET],
        viewer={"resolution": [24, 24]},
        conditions={
            "one eye": {"viewer.iod": "none"},
            "sway": {"viewer.motion.sway": [0.05, 0, 0], "viewer.frames": 2},
        },
        sweep={"objects.clutter.depth.1": [3, 4]},
        random={
            "objects.red-disk.distance": {"uniform": [2, 3]},
            "objects.red-disk.slant_deg": {"choice": [20, "none"]},
        },
        scenes=4,
    )


@pytest.mark.parametrize("format", ["middlebury", "kitti", "npz"])
def test_the_file_is_the_data_frame_and_names_files_that_exist(study, format, tmp_path):
    ss.export(study, tmp_path, format=format, scenes=2, images_only=True, workers=1)
    table = pd.read_csv(tmp_path / "trials.csv")
    pd.testing.assert_frame_equal(table, ss.trial_table(study, format=format, scenes=2))
    assert len(table) == 2 * 4
    assert all(name.isidentifier() and name[0].isalpha() for name in table)
    named = table.filter(regex="^file$|_image$").stack().dropna().tolist()
    for pattern in table.filter(regex="(left|right)_frames").stack().dropna():
        named.append(pattern % (11 if format == "kitti" else 1))
    assert len(set(named)) == (8 if format == "npz" else 20)
    assert all((tmp_path / name).is_file() for name in named)


def test_settings_are_those_of_the_scenes(study):
    table = ss.trial_table(study)
    assert table.scene.tolist() == np.repeat(range(4), 4).tolist()
    assert table.condition[:4].tolist() == ["one eye", "one eye", "sway", "sway"]
    assert table.clutter_depth_1[:4].tolist() == [3, 4, 3, 4]
    assert table.viewer_iod[:4].tolist() == [0, 0, 0.05, 0.05]
    assert table.viewer_frames[:4].tolist() == [1, 1, 2, 2]
    assert ast.literal_eval(table.viewer_motion_sway[2]) == [0.05, 0, 0]
    assert set(table.red_disk_slant_deg) == {0, 20}
    for row in table.itertuples():
        disk = study.scene(row.scene).shapes[-1]
        assert disk.centers[0, 2] == row.red_disk_distance
        assert np.degrees(np.arccos(-disk.normals[0, 2])) == pytest.approx(row.red_disk_slant_deg)


def test_the_exported_ids_and_the_shares_are_those_of_a_run(study, tmp_path):
    ss.export(study, tmp_path, format="npz", workers=1)
    table = pd.read_csv(tmp_path / "trials.csv")
    run = ss.run(study, workers=1)["targets"]
    for file, seen in zip(table.file, run["seen_pixels"].to_numpy().ravel(), strict=True):
        with np.load(tmp_path / file) as data:
            assert (data["right_ids"][0] == data["shape_first_id"][-1]).sum() == seen
    np.testing.assert_array_equal(table.red_disk_pixels, run["pixels"].to_numpy().ravel())
    np.testing.assert_allclose(table.filter(like="_share_"), run["share"].to_numpy().reshape(-1, 5))


def test_columns_stay_distinct_and_text_stays_text():
    twins = [TARGET, TARGET | {"name": "red_disk", "distance": 3}]
    conditions = {"[print(1)]": {}, "alone": {"objects.red_disk": "none"}}
    table = ss.trial_table(tiny(more=twins, conditions=conditions, scenes=1))
    assert table.condition[0] == "'[print(1)]"
    assert table.red_disk_pixels.notna().tolist() == [True, True]
    assert table.red_disk_pixels_.notna().tolist() == [True, False]


def read_conditions(path):
    """Read as PsychoPy does: with pandas, then numbers with either mark, then lists as Python."""

    def convert(cell):
        if isinstance(cell, str) and cell.startswith("[") and cell.endswith("]"):
            return eval(cell)
        try:
            return float(cell.replace(",", "."))
        except (AttributeError, ValueError):
            return cell

    return pd.read_csv(path).map(convert)


@pytest.mark.parametrize(
    ("names", "marked"),
    [
        (["None", "NA", "N/A", "n/a", "null", "NULL", "<NA>", "#N/A", "nan", "1.#IND"], True),
        (["1", "007", "1,5", "-2", "1e3", "1_0", "inf", " 3"], True),
        (["True", "false", "TRUE"], True),
        (["=1+1", "-x", "@a", "[1]", "[exit()]", "'None"], True),
        (["none", "near", "1 m", "yes", "a,b", 'say "a"', "[a"], False),
    ],
    ids=["missing", "numbers", "booleans", "code", "plain"],
)
def test_names_come_back_as_text(names, marked, tmp_path):
    named = tiny(viewer={"resolution": [4, 4]}, conditions={name: {} for name in names}, scenes=1)
    ss.export(named, tmp_path, images_only=True, supersample=1, workers=1)
    expected = [f"'{name}" for name in names] if marked else names
    assert read_conditions(tmp_path / "trials.csv").condition.tolist() == expected
    assert ss.trial_table(named).condition.tolist() == expected


def test_lists_come_back_as_they_were(tmp_path):
    def wall(cameras, rng, extras):
        return ss.Disks(centers=[[0, 0, 2]], radii=1, normals=[[0, 0, -1]])

    lists = [["NA", 1.5], [[True, "[a]"], float("inf")]]
    walls = ss.Study(
        objects=[{"kind": "function", "function": wall, "options": {"extras": []}}],
        viewer={"resolution": [4, 4]},
        sweep={"objects.function.options.extras": lists},
        scenes=1,
    )
    ss.export(walls, tmp_path, images_only=True, workers=1)
    assert read_conditions(tmp_path / "trials.csv").function_options_extras.tolist() == lists


def test_a_turntable_gives_its_angle():
    turntable = {"object": "red-disk", "step_deg": 15}
    table = ss.trial_table(tiny(more=[TARGET], turntable=turntable, scenes=3))
    assert table.turntable_deg.tolist() == [0, 15, 30]


def test_a_luminance_reaches_the_pictures_unchanged_by_default():
    changes = {"orientation": "isotropic", "luminance": {"near": 0.6, "far": 0.6}}
    study = tiny().with_settings({f"objects.clutter.{key}": to for key, to in changes.items()})
    levels = np.unique(ss.Dataset(study)[0]["right_image"])
    # At an edge, some of a pixel's four samples fall on the black background.
    assert levels == pytest.approx(0.6 * 255 * np.arange(5) / 4, abs=0.51)
