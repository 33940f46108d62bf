"""Scores of stereo and flow algorithms, against sums taken plainly from an npz export."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import ndimage

import scenesim as ss
from scenesim.formats.flow import write_flo, write_kitti_flow
from scenesim.formats.maps import write_pfm
from scenesim.reporting.algorithms import plot_algorithms, plot_along_variants
from scenesim.reporting.error_maps import plot_error_maps
from scenesim.reporting.figures import plot_table
from scenesim.reporting.labels import Labels

CLUTTER = {"kind": "clutter", "equivalent_radius": 0.05, "attenuation": 0.4, "depth": [1, 3]}
BALL = {"kind": "target", "shape": "sphere", "distance": 1.2, "radius": 0.1}
VIEWER = {"fov_deg": 30, "resolution": [64, 48], "iod": 0.6, "frames": 2, "rate": 1}
STUDY = ss.Study(
    objects=[CLUTTER, BALL, {"kind": "ground", "below": 0.5}],
    viewer=VIEWER | {"motion": {"velocity": [0.6, 0.1, 0]}},
    scenes=3,
)
ARRAYS = {"stereo_error": ("disparity", ""), "flow_error": ("forward_flow", "forward_")}
pytestmark = pytest.mark.filterwarnings("ignore:.*(see nothing|stored as unknown)")


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    ss.export(STUDY, folder, format="npz", workers=1)
    return folder, [dict(np.load(path)) for path in sorted(folder.glob("*.npz"))]


def planted(truth, index):
    """Errors of up to 5 pixels, and some gaps. Truths pass 60 pixels, where 5% is over 3."""
    rng = np.random.default_rng(index)
    answer = truth + rng.uniform(-1, 1, truth.shape).astype(np.float32) * 5
    answer[rng.random(truth.shape[:2]) < 0.1] = np.nan
    return answer


def oracle(scenes, kind, change=planted):
    """Return an algorithm that knows the truth. It finds its scene by both pictures' bytes."""

    def algorithm(first, second):
        for index, scene in enumerate(scenes):
            partner = scene["right_image"][0] if kind == "stereo_error" else scene["left_image"][1]
            if np.array_equal(first, scene["left_image"][0]) and np.array_equal(second, partner):
                first[:] = second[:] = 0  # which must harm no other algorithm
                return change(scene[f"left_{ARRAYS[kind][0]}"][0], index)
        raise AssertionError("these are not the export's pictures")

    return {"kind": kind, "function": algorithm}


def expected(scenes, kind, choose):
    errors, lengths = [], []
    for index, scene in enumerate(scenes):
        truth = scene[f"left_{ARRAYS[kind][0]}"][0]
        vectors = [own.reshape(48, 64, -1).astype(float) for own in (planted(truth, index), truth)]
        chosen = choose(scene) & (scene["left_ids"][0] >= 0)
        errors.append(np.linalg.norm(vectors[0] - vectors[1], axis=2)[chosen])
        lengths.append(np.linalg.norm(vectors[1], axis=2)[chosen])
    error, length = np.concatenate(errors), np.concatenate(lengths)
    if not error.size:
        return [np.nan] * 6
    missing = np.isnan(error)
    bad = [np.mean((error > limit) | missing) for limit in (1, 2, 3)]
    outliers = ((error > 3) & (error / length > 0.05)) | missing  # as in KITTI's devkit
    return [np.nanmean(error), *bad, outliers.mean(), missing.mean()]


def steps_to_edge(scene):
    """All objects here are flat or round, so an edge lies between two ids."""
    depth, ids = scene["left_depth"][0], scene["left_ids"][0]
    beside = np.zeros(depth.shape, bool)
    for one, other in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        far, near = np.maximum(depth[one], depth[other]), np.minimum(depth[one], depth[other])
        jump = (far > 1.02 * near) & (ids[one] != ids[other])
        beside[one] |= jump
        beside[other] |= jump
    return ndimage.distance_transform_cdt(~beside, "chessboard")


def of_class(scene, name):
    ids, runs = scene["left_ids"][0], scene["shape_class"] == name
    ends = zip(scene["shape_first_id"][runs], scene["shape_last_id"][runs], strict=True)
    return sum(((ids >= first) & (ids <= last) for first, last in ends), np.zeros_like(ids)) > 0


@pytest.mark.parametrize("kind", ARRAYS)
def test_the_truth_scores_0_and_a_planted_error_what_was_planted_in_every_split(kind, export):
    scenes, prefix = export[1], ARRAYS[kind][1]
    measures = {"true": oracle(scenes, kind, lambda truth, _: truth), "off": oracle(scenes, kind)}
    tables = ss.compare(ss.run(STUDY, measures=measures, workers=1))

    def by_pixels(scene, row):
        hidden, outside = (scene[f"left_{prefix}{why}"][0] for why in ("occluded", "out_of_view"))
        kinds = {"both": ~hidden & ~outside, "occluded": hidden & ~outside, "out_of_view": outside}
        return kinds.get(row["pixels"], True)

    def within(values, low, high):
        return (values >= low) & (values < high)

    splits = {
        "": by_pixels,
        "_by_depth": lambda own, row: within(own["left_depth"][0], row["z_lo"], row["z_hi"]),
        "_by_edge": lambda own, row: within(
            steps_to_edge(own), row["edge_from"], row["edge_to"] + 1
        ),
        "_by_class": lambda own, row: of_class(own, row["class"]),
    }
    metrics = ["epe", "bad1", "bad2", "bad3", "d1" if kind == "stereo_error" else "fl", "missing"]
    for ending, choose in splits.items():
        assert tables[f"true{ending}"]["mean"].max() == 0
        table = tables[f"off{ending}"]
        assert table["mean"].notna().sum() >= 18
        for start in range(0, len(table), 6):
            rows = table[start : start + 6]
            assert rows["metric"].tolist() == metrics
            wanted = expected(scenes, kind, lambda own, r=rows.iloc[0], c=choose: c(own, r))
            np.testing.assert_allclose(rows["mean"], wanted, rtol=1e-9)
    overall = tables["off"].query("pixels == 'all'")["mean"].to_numpy()
    assert overall[4] < overall[3]  # so the 5% rule had a say
    assert tables["off_by_class"]["class"].unique().tolist() == [
        "disk",
        "ground",
        "target",
        "other",
    ]


def test_algorithms_get_paired_differences(export):
    def shifted(extra):
        return oracle(export[1], "stereo_error", lambda truth, index: truth + index + extra)

    tables = ss.compare(ss.run(STUDY, measures={"a": shifted(0.25), "b": shifted(0.75)}, workers=1))
    alone, paired = tables["b"].iloc[0], tables["b_minus_a"].iloc[0]
    assert (paired["pixels"], paired["metric"]) == ("all", "epe")
    assert paired["mean"] == pytest.approx(0.5, abs=1e-5)
    assert paired["sem"] < 1e-5 and alone["sem"] > 0.4


def test_algorithms_are_drawn_side_by_side_in_every_group_of_pixels(export):
    measures = {
        "right": oracle(export[1], "stereo_error", lambda truth, _: truth),
        "rough": oracle(export[1], "stereo_error"),
    }
    tables = ss.compare(ss.run(STUDY, measures=measures, workers=1))
    axes = plot_algorithms(tables, list(measures)).axes
    for ax, ending in zip(axes, ["", "_by_edge", "_by_depth", "_by_class"], strict=True):
        for line, name in zip(ax.lines, measures, strict=True):
            expected = tables[name + ending].query("metric == 'bad2'")["mean"].dropna()
            x, y = line.get_data()
            np.testing.assert_array_equal(y[np.isfinite(y)], expected)
            assert np.isfinite(x).all()  # even in the last bin of depth, which has no end
    assert [own.get_text() for own in axes[0].get_xticklabels()][-1] == "out of view"
    assert [own.get_text() for own in axes[3].get_xticklabels()] == ["disk", "ground", "target"]
    as_reported = plot_table(tables.tables["rough"], tables["rough"], Labels())
    assert as_reported.axes[0].get_ylabel() == "end-point error (pixels)"


def test_algorithms_are_drawn_together_along_a_sweep():
    def flat(disparity):
        return {"kind": "stereo_error", "function": lambda left, _: np.full((48, 64), disparity)}

    measures, key = {"near": flat(40.0), "far": flat(25.0)}, "objects.clutter.attenuation"
    results = ss.run(STUDY, set={f"sweep.{key}": [0.2, 0.5, 1]}, measures=measures, workers=1)
    tables = ss.compare(results)
    first, *others = plot_along_variants(tables, list(measures)).axes
    assert (first.get_title(), first.get_ylabel()) == ("all pixels", "missing or over 2 px off")
    assert [ax.get_title() for ax in others] == ["seen in both pictures", "occluded", "out of view"]
    for line, name in zip(first.lines, measures, strict=True):
        expected = tables[name].query("metric == 'bad2' and pixels == 'all'")
        np.testing.assert_array_equal(line.get_xydata(), expected[[key, "mean"]])


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda truth: truth[::2], r"has the shape \(24, 64\), but the pictures need \(48, 64\)"),
        (lambda truth: (16 * np.nan_to_num(truth)).astype(np.int16), "16 for OpenCV"),
        (lambda truth: 16 * truth, "about 16 times the truth"),
        (lambda truth: truth / 2, "about 0.5 times the truth"),
        (lambda truth: -truth, "about -1 times the truth"),
        (lambda truth: None, "must be an array of numbers, got NoneType"),
    ],
)
def test_a_wrong_size_or_scale_is_named(change, message, export):
    measure = oracle(export[1], "stereo_error", lambda truth, _: change(truth))
    with pytest.raises(ss.InputError, match=f"scene 0: the answer of algorithm .*{message}"):
        ss.run(STUDY, measures={"f": measure}, workers=1)


def test_a_masked_pixel_has_no_answer(export):
    def masked(truth, index):
        answer = planted(truth, index)
        return np.ma.array(np.nan_to_num(answer), mask=np.isnan(answer))

    measures = {"nan": oracle(export[1], "stereo_error")}
    measures["masked"] = oracle(export[1], "stereo_error", masked)
    tables = ss.compare(ss.run(STUDY, measures=measures, workers=1))
    pd.testing.assert_frame_equal(tables["masked"], tables["nan"])


def test_a_divisor_settles_the_scale_and_a_constant_error_on_a_wall_is_no_scale(export):
    measure = oracle(export[1], "stereo_error", lambda truth, _: 16 * truth) | {"divisor": 16}
    assert ss.compare(ss.run(STUDY, measures={"f": measure}, workers=1))["f"]["mean"].max() == 0

    viewer = {"focal": 100, "resolution": [32, 32], "iod": 0.06}
    wall = ss.Study(objects=[{"kind": "plane", "distance": 2}], viewer=viewer, scenes=1)
    measures = {"stereo_error": {"function": lambda left, right: np.full((32, 32), 6.0)}}
    assert ss.compare(ss.run(wall, measures=measures))["stereo_error"]["mean"][0] == pytest.approx(
        3
    )
    with pytest.raises(ss.InputError, match=r"viewer\.frames to 2"):
        ss.run(wall, measures={"f": {"kind": "flow_error", "function": print}})


def save(scenes, folder, kind, name, write):
    for index, scene in enumerate(scenes):
        path = folder / name.format(index)
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path, planted(scene[f"left_{ARRAYS[kind][0]}"][0], index))
    return folder


@pytest.mark.parametrize(
    "kind, name, write, tolerance",
    [
        ("stereo_error", "scene_{:06d}/disp0SGM.pfm", write_pfm, 0),
        ("stereo_error", "scene_{:06d}.npy", np.save, 0),
        ("flow_error", "{:06d}.flo", write_flo, 0),
        ("flow_error", "flow/{:06d}_10.png", write_kitti_flow, 0.01),
    ],
)
def test_scores_from_files_equal_scores_in_memory(kind, name, write, tolerance, export, tmp_path):
    folder, scenes = export
    in_memory = ss.compare(ss.run(STUDY, measures={"mine": oracle(scenes, kind)}, workers=1))
    from_files = ss.compare(ss.score(folder, save(scenes, tmp_path / "mine", kind, name, write)))
    assert list(from_files) == list(in_memory)
    for table in ["mine"] if tolerance else in_memory:
        pd.testing.assert_frame_equal(from_files[table], in_memory[table], atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    "format, first, later",
    [
        ("kitti", "{:06d}_10.flo", "{:06d}_11.flo"),
        ("npz", "{:06d}/flow00.flo", "{:06d}/flow01.flo"),
    ],
)
def test_files_for_later_frames_are_left_out(format, first, later, export, tmp_path):
    ss.export(STUDY, tmp_path / "data", format=format, images_only=True, workers=1)
    mine = save(export[1], tmp_path / "mine", "flow_error", first, write_flo)
    alone = ss.compare(ss.score(tmp_path / "data", mine, workers=1))["mine"]
    save(export[1], mine, "flow_error", later, lambda path, flow: write_flo(path, flow + 9))
    with pytest.warns(UserWarning, match="later frames are left out"):
        both = ss.compare(ss.score(tmp_path / "data", mine, workers=1))["mine"]
    pd.testing.assert_frame_equal(both, alone)

    save(export[1], mine, "flow_error", later.replace("1.", "7."), write_flo)  # no such frame
    with pytest.raises(ss.InputError, match="holds both"), pytest.warns(UserWarning):
        ss.score(tmp_path / "data", mine)


def test_opencvs_mark_for_no_match_is_no_answer(export, tmp_path):
    def sixteenths(truth, index):
        answer = planted(truth, index).clip(min=1)
        return np.nan_to_num(16 * answer, nan=-16).astype(np.int16)

    def clean(truth, index):
        answer = sixteenths(truth, index)
        return np.where(answer < 0, np.nan, answer / 16)

    measures = {"clean": oracle(export[1], "stereo_error", clean)}
    measures["raw"] = oracle(export[1], "stereo_error", sixteenths) | {"divisor": 16}
    tables = ss.compare(ss.run(STUDY, measures=measures, workers=1))
    for index, scene in enumerate(export[1]):
        wrapped = sixteenths(scene["left_disparity"][0], index).astype(np.uint16)
        Image.fromarray(wrapped).save(tmp_path / f"{index:06d}.png")
    from_files = ss.compare(ss.score(export[0], {"png": tmp_path}, divisor=16, workers=1))
    pd.testing.assert_frame_equal(tables["raw"], tables["clean"])
    pd.testing.assert_frame_equal(from_files["png"], tables["clean"])


def test_a_missing_spare_or_odd_file_is_named(export, tmp_path):
    folder, scenes = export
    mine = save(scenes, tmp_path / "mine", "stereo_error", "{:06d}.npy", np.save)

    def refused(message):
        with pytest.raises(ss.InputError, match=message):
            ss.score(folder, mine)

    with pytest.raises(ss.InputError, match=r"the name 'raft\.v2' must be a letter"):
        ss.score(folder, {"raft.v2": mine})
    with pytest.raises(ss.InputError, match="kind must be 'stereo' or 'flow', got 'disparity'"):
        ss.score(folder, mine, kind="disparity")

    good = np.load(mine / "000001.npy")
    np.save(mine / "000001.npy", 256 * scenes[1]["left_disparity"][0])
    refused(r"000001\.npy is about 256 times the truth")
    np.save(mine / "000001.npy", good[:, 1:])
    refused(r"000001\.npy has the shape \(48, 63\)")
    (mine / "000001.npy").rename(mine / "000007.npy")
    refused(r"000007\.npy is of no scene in the export")
    (mine / "000007.npy").rename(mine / "000002_11.npy")
    refused(r"both 000002\.npy and 000002_11\.npy")
    (mine / "000002_11.npy").unlink()
    refused(r"lacks 000001\.npy")

    edited = shutil.copytree(folder, tmp_path / "edited") / "study.toml"
    edited.write_text(edited.read_text().replace("seed = 0", "seed = 1"))
    with pytest.raises(ss.InputError, match="its study now differs in seed"):
        ss.score(edited.parent, mine)


def test_the_command_scores_each_condition_and_draws_error_maps(cli, tmp_path):
    study = STUDY.with_settings({"sweep": {"objects.clutter.attenuation": [0.2, 0.6]}})
    ss.export(study, "pairs", format="kitti", scenes=2, workers=1)
    for path in (tmp_path / "pairs").rglob("disp_occ_0/*_10.png"):
        target = tmp_path / "truth" / path.parents[2].name
        target.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, target)
    one = "--workers", 1
    shutil.copytree("truth", "again")
    status, output, errors = cli("score", "pairs", "truth", "again", "--out", "scores", *one)
    assert status == 0, errors
    rows = [line.split() for line in output.splitlines()]
    assert [row[:2] for row in rows if row[-1:] == ["0"]] == [
        [name, density] for name in ("truth", "again") for density in ("0.2", "0.6")
    ]
    assert "again minus truth (clutter attenuation = 0.6 /m): bad2 +0 ± 0" in output
    page = (tmp_path / "scores/report.html").read_text()
    assert "The algorithms side by side" in page and "again: Error in disparity, by depth" in page
    assert (tmp_path / "scores/figures/stereo_error.sweep.png").is_file()
    table = pd.read_csv("scores/tables/truth.csv").query("pixels == 'all'")
    assert table["objects.clutter.attenuation"].unique().tolist() == [0.2, 0.6]
    assert table["mean"].max() < 1 / 512  # KITTI's rounding
    assert "Where truth goes wrong" in (tmp_path / "scores/report.html").read_text()
    shutil.rmtree("truth")
    assert cli("report", "scores")[0] == 0
    assert "Where truth goes wrong" in (tmp_path / "scores/report.html").read_text()


def test_the_error_maps_are_of_the_median_and_the_worst_scene(export):
    def spoil(truth, index):
        answer = truth.copy()
        answer[: [20, 30, 10][index]] += 2.5
        return answer

    study = STUDY.with_settings({"measures.f": oracle(export[1], "stereo_error", spoil)})
    _, median, worst, _, _ = axes = plot_error_maps(ss.compare(ss.run(study)), "f", study).axes
    assert [axes[0].get_title(), worst.get_title()] == ["Median: scene 0", "Worst: scene 1"]
    drawn, truth = median.images[0].get_array(), export[1][0]["left_disparity"][0]
    np.testing.assert_allclose(drawn.filled(np.nan), spoil(truth, 0) - truth, atol=1e-5)


def test_conditions_are_listed_once_even_if_one_shows_nothing(cli):
    def flat(left, right):
        return np.ones(left.shape[:2])

    conditions = {"near": {}, "aside": {"viewer.yaw_deg": 180}}
    viewer = {"resolution": [32, 24], "iod": 0.01}
    study = ss.Study(objects=[BALL], viewer=viewer, conditions=conditions, scenes=1)
    measure = {"kind": "stereo_error", "function": flat, "divisor": 1, "range": [1, 2]}
    ss.run(study, measures={"a": measure, "b": measure}, out="run", workers=1)
    status, output, errors = cli("report", "run")
    assert status == 0, errors
    assert "b minus a (near): bad2 +0" in output
    assert "paired" not in output and "nan" not in output
