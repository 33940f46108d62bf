"""Users' maps: read back from exports, from plain files, and refused when they are unclear."""

import tracemalloc

import numpy as np
import pytest

import scenesim as ss
from scenesim.formats.maps import write_kitti_disparity, write_pfm

DEPTH = {"quantity": "depth", "units": "m", "fov_deg": 30}
BINS = {"range": [1, 6]}
MEASURES = {
    "depth": BINS,
    "neighbors": BINS,
    "binocular": BINS,
    "gaps": BINS | {"radii": [0, 0.02]},
    "disparity": {"range": [2, 20]},
}
SAME_BINS = {f"measures.{name}": table for name, table in MEASURES.items()}


@pytest.fixture(scope="module")
def study():
    return ss.Study(
        objects=[
            ss.Clutter(shape="square", equivalent_radius=0.04, attenuation=0.5, depth=(1, 4)),
            {"kind": "plane", "distance": 5.1},
        ],
        viewer={"resolution": [96, 64], "iod": 0.03},
        measures=MEASURES,
        scenes=3,
    )


def saved(path, values):
    np.save(path, np.asarray(values, np.float32))
    return path


def test_npz_reads_back_exactly(study, tmp_path):
    ss.export(study, format="npz", out=tmp_path, workers=1)
    run, read = ss.run(study, workers=1), ss.analyze(tmp_path, set=SAME_BINS, workers=1)
    for name in MEASURES:
        # Only in maps are thin parts looked for.
        counted = run[name].to_dataset().drop_vars(["checked", "halved"], errors="ignore")
        for key, counts in counted.data_vars.items():
            summed = counts.sum("objects") if "objects" in counts.dims else counts
            np.testing.assert_array_equal(read[name][key].squeeze(), summed.squeeze())


def test_only_the_first_frame_of_a_film_is_read(study, tmp_path):
    ss.export(study, format="npz", out=tmp_path / "export", scenes=1, workers=1)
    arrays = dict(np.load(tmp_path / "export" / "scene_000000.npz"))
    arrays["right_depth"] = film = arrays["right_depth"] + np.arange(500)[:, None, None]
    np.savez(path := tmp_path / "film.npz", **arrays)
    tracemalloc.start()
    depth = ss.Study(maps={"files": path}).trial(0).depth
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(depth, film[0])
    assert peak < film.nbytes / 4
    with pytest.raises(ss.InputError, match="leave out mask_file: this file says it all"):
        ss.analyze(path, mask_file=path)


def test_middlebury_reads_back_from_its_mask_or_the_other_eye(study, tmp_path):
    ss.export(study, format="middlebury", out=tmp_path, workers=1)
    run, read = ss.run(study, workers=1), ss.analyze(tmp_path, set=SAME_BINS, workers=1)
    for name, key in [("depth", "counts"), ("gaps", "clear"), ("binocular", "out_of_view")]:
        np.testing.assert_allclose(read[name][key], run[name][key], atol=2)
    truth = study.trial(0)
    hidden = truth.hidden & ~truth.out_of_view
    everything = {"files": list((tmp_path / "scene_000000").iterdir())}
    assert ss.Study(maps=everything).scenes == 1
    np.testing.assert_array_equal(ss.Study(maps=everything).trial(0).hidden, hidden)
    (tmp_path / "scene_000000" / "mask1nocc.png").unlink()
    by_matching = ss.Study(maps={"files": [tmp_path]}).trial(0).hidden
    assert (by_matching != hidden).mean() < 0.25 * hidden.mean()


@pytest.mark.filterwarnings("ignore:.*(see nothing|have no value)")
def test_an_exports_sky_is_sky_and_its_folder_keeps_its_whole_name(tmp_path):
    viewer = {"fov_deg": 40, "resolution": [32, 24], "iod": 0.1}
    folder = tmp_path / "density=0.15"
    ss.export(ss.Study(objects=[ss.Ground()], viewer=viewer, scenes=1), folder, workers=1)
    results, told = (ss.analyze(folder, workers=1, missing=own) for own in (None, "unknown"))
    assert [own["depth"]["unknown"].item() for own in (results, told)] == [0, 32 * 12]
    assert ss.compare(results).study.title == "density=0.15"


@pytest.mark.parametrize("inner", ["", "training"])  # the second is as release 0.1 laid it out
def test_kitti_reads_back_the_left_eye(study, tmp_path, inner):
    ss.export(study, format="kitti", out=tmp_path, workers=1)
    maps, truth = ss.Study(maps={"files": [tmp_path / inner]}), study.trial(2)
    left, read = ss.render(truth.scene, truth.other), maps.trial(2)
    assert maps.scenes == 3
    step = 1 / 256 / (0.03 * left.camera.focal)
    np.testing.assert_allclose(1 / read.depth, 1 / left.depth, atol=0.51 * step, rtol=0)
    hidden = ss.occluded(truth.scene, left, truth.camera)
    np.testing.assert_array_equal(read.hidden[~read.undecided], hidden[~read.undecided])


@pytest.mark.parametrize(("missing", "unknown", "escaped"), [("unknown", 3, 1), ("sky", 0, 4)])
def test_zero_and_negative_depths_are_missing(tmp_path, missing, unknown, escaped):
    file = saved(tmp_path / "a.npy", [[0, -1, np.nan, np.inf], [1500, 2000, 2500, 3000]])
    results = ss.analyze(file, missing=missing, **DEPTH | {"units": "mm"})
    assert results["depth"]["unknown"].item() == unknown
    assert results["depth"]["outside"].values.tolist() == [[0, 0, escaped]]
    table = ss.compare(results)["depth"]
    assert table["z_lo"].min() == 1.5
    assert table["sem"].isna().all()


def test_each_missing_fact_names_its_option(cli, tmp_path):
    write_kitti_disparity(tmp_path / "d.png", np.linspace(5, 50, 600).reshape(20, 30))
    given = {}
    for key, value in [
        ("quantity", "disparity"),
        ("divisor", 256),
        ("fov_deg", 60),
        ("baseline", 0.5),
    ]:
        options = [word for name in given for word in (f"--{name.replace('_', '-')}", given[name])]
        status, _, errors = cli("analyze", "d.png", "--out", "run", *options)
        assert status == 2
        assert f"--{key.replace('_', '-')}" in errors
        given[key] = value
    assert not (tmp_path / "run").exists()
    table = ss.compare(ss.analyze("d.png", **given))["disparity"]
    assert table["mean"][table["seen_by"] == "this eye"].sum() == pytest.approx(1)
    assert table["mean"][table["seen_by"] == "both"].isna().all()


def test_bad_files_are_refused(tmp_path):
    file = tmp_path / "a.pfm"
    write_pfm(file, np.ones((8, 8)))
    for data, problem in (
        (file.read_bytes()[:-9], "cut short"),
        (b"Pf\n99999 99999\n-1\n", "claims"),
    ):
        file.write_bytes(data)
        with pytest.raises(ss.InputError, match=problem):
            ss.analyze(file, **DEPTH)


def test_the_stored_study_resumes_its_own_run(tmp_path):
    file, out = saved(tmp_path / "a.npy", [[1, 2], [3, 4]]), tmp_path / "run"
    first = ss.analyze(file, out=out, report=False, **DEPTH)
    again = ss.run(out / "study.toml", out=out, report=False)
    assert again.attrs["identity"] == first.attrs["identity"]


def test_distances_along_the_rays_become_depths(study, tmp_path):
    view = study.trial(0).view
    maps = {"files": [saved(tmp_path / "a.npy", 100 * view.distance())], "fov_deg": 12}
    read = ss.Study(maps=maps | {"quantity": "distance", "units": "cm"}).trial(0)
    np.testing.assert_allclose(read.depth, view.depth, rtol=1e-6)


@pytest.mark.parametrize(
    ("key", "name"), [("mask_file", "mask0nocc.png"), ("other_file", "disp1.pfm")]
)
def test_files_named_by_options_count_as_those_found_beside_a_map(study, tmp_path, key, name):
    ss.export(study, format="middlebury", out=tmp_path / "data", workers=1, scenes=1)
    scene = tmp_path / "data" / "scene_000000"
    if key == "other_file":
        (scene / "mask0nocc.png").unlink()
    found = ss.Study(maps={"files": [scene / "disp0.pfm"]}).trial(0)
    alone = (scene / "disp0.pfm").rename(tmp_path / "mine.pfm")
    options = {"files": [alone], "calib_file": scene / "calib.txt", key: scene / name}
    named = ss.Study(maps=options | {"quantity": "disparity", "eye": "left"}).trial(0)
    assert named.hidden.any()
    np.testing.assert_array_equal(named.hidden, found.hidden)
    np.testing.assert_array_equal(named.depth, found.depth)


@pytest.mark.parametrize(("eye", "other_column"), [("left", 9), ("right", 3)])
def test_the_principal_point_is_that_of_the_maps_own_eye(eye, other_column, tmp_path):
    """`doffs` is the right eye's column less the left's. Only the true centre gives a flat wall."""
    rows, columns = np.mgrid[:8, :12]
    np.save(tmp_path / "wall.npy", 2 * np.sqrt(10**2 + (columns - 6) ** 2 + (rows - 4) ** 2) / 10)
    lens = {"focal": 10, "principal_point": [6, 4], "baseline": 0.1, "doffs": 3, "eye": eye}
    maps = {"files": [tmp_path / "wall.npy"], "quantity": "distance", "units": "m"} | lens
    trial = ss.Study(maps=maps).trial(0)
    np.testing.assert_allclose(trial.depth, 2, rtol=1e-6)
    assert tuple(trial.other.principal_point) == (other_column, 4)
