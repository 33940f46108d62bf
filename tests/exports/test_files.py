"""Exported files, read by other people's code and checked against plain geometry."""

import json

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import CLUTTER

import scenesim as ss
from scenesim.exports import layout as export_layouts

pytestmark = pytest.mark.filterwarnings("ignore:.*see nothing")

WALL = {"kind": "plane", "distance": 4.5, "slant_deg": 30}
WALKER = {
    "fov_deg": 20,
    "resolution": [64, 40],
    "iod": 0.05,
    "frames": 3,
    "rate": 10,
    "yaw_deg": 3,
    "motion": {"velocity": [0.2, -0.1, 0.3], "angular_velocity": [0.02, -0.1, 0.05]},
}


def study(objects=(CLUTTER,), **viewer):
    return ss.Study(objects=list(objects), viewer=WALKER | viewer, scenes=1)


def exported(folder, study, format, **options):
    return ss.export(study, folder / format, format=format, workers=1, **options)


def arrays(folder, study, **options):
    with np.load(exported(folder, study, "npz", **options).folder / "scene_000000.npz") as file:
        return dict(file)


@pytest.fixture(scope="module")
def layouts(tmp_path_factory):
    """One sequence of clutter with sky behind it: its npz arrays, and the other two folders."""
    folder = tmp_path_factory.mktemp("layouts")
    middlebury, kitti = (exported(folder, study(), name) for name in ("middlebury", "kitti"))
    return arrays(folder, study()), middlebury.folder / "scene_000000", kitti.folder / "training"


def pillow(path):
    with Image.open(path) as image:
        return np.array(image)


def moved(data, source, target):
    """Return where each point of an (eye, frame) lands in another, less where it was."""
    (depth, lens, pose), (_, new_lens, new_pose) = (
        [data[f"{eye}_{name}"][frame] for name in ("depth", "intrinsics", "world_from_camera")]
        for eye, frame in (source, target)
    )
    rows, columns = np.indices(depth.shape)
    pixels = np.stack([columns, rows, np.ones_like(rows)], axis=-1)
    points = pixels @ np.linalg.inv(lens).T * np.where(np.isinf(depth), np.nan, depth)[..., None]
    step = np.linalg.inv(new_pose) @ pose
    landed = (points @ step[:3, :3].T + step[:3, 3]) @ new_lens.T
    return landed[..., :2] / landed[..., 2:] - pixels[..., :2]


def seen(data, prefix, frame):
    """Where a match exists: `prefix` is an eye, or an eye and a direction."""
    unmatched = data[f"{prefix}_occluded"][frame] | data[f"{prefix}_out_of_view"][frame]
    own = frame + prefix.endswith("backward")
    return ~unmatched & (data[f"{prefix.split('_')[0]}_ids"][own] >= 0)


@pytest.mark.parametrize(
    "viewer",
    [{}, {"eyes": "off-axis", "convergence": 2}, {"eyes": "toe-in", "convergence": 2}],
    ids=["parallel", "off-axis", "toe-in"],
)
def test_depth_intrinsics_and_poses_reproduce_disparity_and_flow(viewer, tmp_path):
    data = arrays(tmp_path, study(**viewer))
    assert data["left_image"].shape == (3, 40, 64, 3)
    assert data["times"].tolist() == [0, 0.1, 0.2]
    assert np.isinf(data["left_depth"]).any()
    assert ("left_vertical_disparity" in data) == (viewer.get("eyes") == "toe-in")
    for eye, other, sign in (("left", "right", -1), ("right", "left", 1)):
        for frame in range(3):
            shift = moved(data, (eye, frame), (other, frame))
            across = data[f"{eye}_disparity"][frame]
            down = data.get(f"{eye}_vertical_disparity", 0 * data[f"{eye}_disparity"])[frame]
            np.testing.assert_allclose(np.stack([across, down], -1), sign * shift, atol=1e-3)
            x, y = np.moveaxis(shift, -1, 0) + np.indices((40, 64))[::-1]
            outside = (abs(x - 31.5) > 32) | (abs(y - 19.5) > 20)
            np.testing.assert_array_equal(data[f"{eye}_out_of_view"][frame], outside)
        for frame in range(2):
            now, then = (eye, frame), (eye, frame + 1)
            for direction, ends in (("forward", (now, then)), ("backward", (then, now))):
                flow = data[f"{eye}_{direction}_flow"][frame]
                np.testing.assert_allclose(flow, moved(data, *ends), atol=1e-3)


def test_occlusion_is_what_a_ray_to_the_other_eye_meets(layouts):
    data, (disks,) = layouts[0], study().scene(0)
    depth, pose = data["left_depth"][0], data["left_world_from_camera"][0]
    rows, columns = np.nonzero(np.isfinite(depth))
    rays = np.c_[columns, rows, np.ones(len(rows))] @ np.linalg.inv(data["left_intrinsics"][0]).T
    eye = data["right_world_from_camera"][0, :3, 3]
    lines = rays * depth[rows, columns, None] @ pose[:3, :3].T + pose[:3, 3] - eye
    along = ((disks.centers - eye) * disks.normals).sum(axis=1) / (lines @ disks.normals.T)
    aside = np.linalg.norm(eye + along[..., None] * lines[:, None] - disks.centers, axis=-1)
    blocked = ((aside < disks.radii) & (along < 1 - 1e-5)).any(axis=1)
    np.testing.assert_array_equal(data["left_occluded"][0][rows, columns], blocked)
    assert (data["left_occluded"] & data["left_out_of_view"]).any()


def test_pillow_reads_the_middlebury_pair(layouts):
    data, folder, _ = layouts
    calibration = dict(line.split("=") for line in (folder / "calib.txt").read_text().splitlines())
    focal = float(calibration["cam0"].strip("[").split()[0])
    for side, eye in enumerate(("left", "right")):
        ids, disparity = data[f"{eye}_ids"][0], pillow(folder / f"disp{side}.pfm")
        np.testing.assert_array_equal(pillow(folder / f"im{side}.png"), data[f"{eye}_image"][0])
        np.testing.assert_array_equal(pillow(folder / f"depth{side}.pfm"), data[f"{eye}_depth"][0])
        np.testing.assert_array_equal(pillow(folder / f"ids{side}.png") @ [1, 256, 65536] - 1, ids)
        np.testing.assert_array_equal(np.isposinf(disparity), ids < 0)
        depth = float(calibration["baseline"]) * focal / (disparity + float(calibration["doffs"]))
        np.testing.assert_allclose(depth[ids >= 0] / 1000, data[f"{eye}_depth"][0][ids >= 0], 1e-5)
        mask = np.select([ids < 0, seen(data, eye, 0)], [0, 255], 128)
        np.testing.assert_array_equal(pillow(folder / f"mask{side}nocc.png"), mask)
        for why in ("occluded", "out_of_view"):
            stored = pillow(folder / f"mask{side}{why}.png")
            np.testing.assert_array_equal(stored, 255 * data[f"{eye}_{why}"][0])
    for name, values in json.loads((folder / "cameras.json").read_text()).items():
        np.testing.assert_array_equal(values, data[name])


@pytest.mark.filterwarnings("ignore:.*(cropped|negative)")
@pytest.mark.parametrize(
    "viewer",
    [
        {"eyes": "off-axis", "convergence": 1.2},
        {"eyes": "off-axis", "convergence": 1.2, "frames": 1, "motion": None},
        {"screen": {"width": 0.4, "distance": 1}, "position": [0.02, 0.01, 0]},
    ],
    ids=["sequence", "still", "screen"],
)
def test_off_axis_eyes_give_a_pair_in_range_and_whole_stimuli(viewer, tmp_path):
    base = {"resolution": [64, 40], "iod": 0.05} if "screen" in viewer else WALKER
    eyes = ss.Study(objects=[CLUTTER, WALL], viewer=base | viewer, scenes=1)
    data, result = arrays(tmp_path, eyes), exported(tmp_path, eyes, "middlebury")
    folder, stimuli = result.folder / "scene_000000", pd.read_csv(result.folder / "trials.csv")
    calibration = dict(line.split("=") for line in (folder / "calib.txt").read_text().splitlines())
    focal, width = float(calibration["cam0"].strip("[").split()[0]), int(calibration["width"])
    assert np.mean(data["left_disparity"][0] < 0) > 0.5
    assert result.notes[-1].startswith("1 pairs") and 50 < width < 64
    for side, eye, kept in (0, "left", np.s_[:, :width]), (1, "right", np.s_[:, -width:]):
        picture, disparity = data[f"{eye}_image"][0], pillow(folder / f"disp{side}.pfm")
        np.testing.assert_array_equal(pillow(result.folder / stimuli[f"{eye}_image"][0]), picture)
        assert abs(pillow(folder / f"im{side}.png") - picture[kept].astype(int)).max() <= 1
        assert 0 < disparity.min() < 2 and disparity.max() <= int(calibration["ndisp"]) - 1
        signed = data[f"{eye}_disparity"][0][kept]
        np.testing.assert_allclose(disparity, signed + 64 - width, atol=1e-4)
        depth = float(calibration["baseline"]) * focal / (disparity + float(calibration["doffs"]))
        np.testing.assert_allclose(depth / 1000, data[f"{eye}_depth"][0][kept], 1e-4)
        match = np.arange(width) + (disparity if side else -disparity)
        outside = abs(match - (width - 1) / 2) > width / 2
        np.testing.assert_array_equal(pillow(folder / f"mask{side}out_of_view.png") > 0, outside)


def test_a_pair_with_nothing_left_to_crop_is_refused(tmp_path):
    with pytest.raises(ss.InputError, match=r"farthest points .* --images-only or the npz"):
        exported(tmp_path, study([WALL], eyes="off-axis", convergence=0.1), "middlebury")


def test_opencv_reads_the_middlebury_flow(layouts):
    data, top, _ = layouts
    for eye, folder in (("left", top), ("right", top / "right")):
        np.testing.assert_array_equal(pillow(folder / "frame02.png"), data[f"{eye}_image"][2])
        for name, prefix in (("flow01", f"{eye}_forward"), ("backward02", f"{eye}_backward")):
            flow = cv2.readOpticalFlow(str(folder / f"{name}.flo"))
            np.testing.assert_array_equal(
                np.where(flow > 1e9, np.nan, flow), data[f"{prefix}_flow"][1]
            )
            mask = pillow(folder / f"{name}nocc.png")
            np.testing.assert_array_equal(mask == 255, seen(data, prefix, 1))


def test_opencv_and_pillow_read_the_kitti_files(layouts):
    data, _, folder = layouts
    np.testing.assert_array_equal(pillow(folder / "image_2/000000_10.png"), data["left_image"][0])
    np.testing.assert_array_equal(pillow(folder / "image_3/000000_11.png"), data["right_image"][1])
    hit = data["left_ids"] >= 0
    for kind, valid in (("occ", hit[0]), ("noc", seen(data, "left", 0))):
        disparity = pillow(folder / f"disp_{kind}_0/000000_10.png") / 256
        np.testing.assert_array_equal(disparity > 0, valid)
        np.testing.assert_allclose(disparity[valid], data["left_disparity"][0][valid], atol=1 / 512)
    for name, direction, valid in (
        ("flow_occ/000000_10", "forward", hit[0]),
        ("flow_noc/000000_10", "forward", seen(data, "left_forward", 0)),
        ("backward_flow_noc/000000_11", "backward", seen(data, "left_backward", 0)),
    ):
        stored = cv2.imread(str(folder / f"{name}.png"), cv2.IMREAD_UNCHANGED)[..., ::-1]
        np.testing.assert_array_equal(stored[..., 2], valid)
        flow = (stored[valid, :2] - 2.0**15) / 64
        np.testing.assert_allclose(flow, data[f"left_{direction}_flow"][0][valid], atol=1 / 128)
    later = moved(data, ("left", 0), ("left", 1)) - moved(data, ("left", 0), ("right", 1))
    stored = pillow(folder / "disp_occ_1/000000_10.png") / 256
    np.testing.assert_allclose(stored[hit[0]], later[hit[0], 0], atol=1 / 500)


@pytest.mark.parametrize("frames", [1, 2, 3])
def test_loaders_that_pair_sorted_kitti_files_get_each_pictures_own_truth(frames, tmp_path):
    """RAFT-Stereo and KittiFlow list the frames `_10`, and Kitti2015Stereo lists every picture."""
    walk = study(frames=frames, motion=WALKER["motion"] if frames > 1 else None)
    root = exported(tmp_path, walk, "kitti", scenes=2).folder / "training"

    def listed(folder, pattern):
        return sorted(path.name for path in (root / folder).glob(pattern))

    assert len(listed("image_2", "*.png")) == 2 * frames
    for folder in "image_3", "disp_occ_0", "disp_occ_1", "disp_noc_0", "disp_noc_1", "obj_map":
        assert listed(folder, "*.png") == listed("image_2", "*.png")
    for folder in ["image_2", "flow_occ", "flow_noc"] if frames > 1 else ["image_2"]:
        assert listed(folder, "*_10.png") == ["000000_10.png", "000001_10.png"]
    assert not pillow(root / f"disp_occ_1/000001_{9 + frames}.png").any()


@pytest.mark.parametrize("replay", [False, True])
def test_kittis_foreground_is_what_moves_by_itself(replay, tmp_path):
    ball = {"kind": "target", "distance": 0.8, "radius_deg": 2, "motion": {"velocity": [0.1, 0, 0]}}
    moving = study([CLUTTER, ball], replay=replay)
    root = exported(tmp_path, moving, "kitti").folder / "training"
    is_ball = arrays(tmp_path, moving)["left_ids"][0] == moving.scene(0).object_count - 1
    objects = pillow(root / "obj_map/000000_10.png")
    assert objects.dtype == np.uint8 and is_ball.any()
    np.testing.assert_array_equal(objects, 2 * is_ball)


def test_kitti_calibration_and_poses_give_back_depth_and_motion(layouts):
    data, _, folder = layouts
    lines = (folder / "calib_cam_to_cam/000000.txt").read_text().splitlines()
    entries = {key: np.array(text.split(), float) for key, text in (x.split(":") for x in lines)}
    left, right = (entries[f"P_rect_0{number}"].reshape(3, 4) for number in (2, 3))
    np.testing.assert_allclose(left, np.c_[data["left_intrinsics"][0], np.zeros(3)])
    hit = data["left_ids"][0] >= 0
    depth = (left[0, 3] - right[0, 3]) / data["left_disparity"][0]
    np.testing.assert_allclose(depth[hit], data["left_depth"][0][hit], 1e-5)
    poses = data["left_world_from_camera"]
    stored = np.loadtxt(folder / "poses/000000.txt").reshape(3, 3, 4)
    np.testing.assert_allclose(stored, (np.linalg.inv(poses[0]) @ poses)[:, :3], atol=1e-11)


def test_classes_cover_the_ids(tmp_path):
    both = study([CLUTTER | {"name": "leaves"}, WALL], frames=1, motion=None)
    data, count = arrays(tmp_path, both), both.scene(0).object_count
    table = pd.read_csv(exported(tmp_path, both, "kitti").folder / "training/classes/000000.csv")
    rows = [[0, count - 2, "disk", "leaves"], [count - 1, count - 1, "plane", "plane"]]
    assert table.to_numpy().tolist() == rows
    for column in table:
        assert data[f"shape_{column}"].tolist() == table[column].tolist()


@pytest.mark.parametrize("shading", ["noise", "dots"])
def test_opencv_finds_the_disparity_and_flow_of_a_textured_plane(shading, tmp_path):
    plane = study([WALL | {"distance": 1.5}], resolution=[320, 240], fov_deg=40, frames=2)
    folder = exported(tmp_path, plane, "middlebury", shading=shading).folder / "scene_000000"
    left, right, later = (
        cv2.imread(str(folder / name), cv2.IMREAD_GRAYSCALE)
        for name in ("im0.png", "im1.png", "frame01.png")
    )
    matcher = cv2.StereoSGBM.create(0, 32, 5, P1=200, P2=800)
    error = abs(matcher.compute(left, right) / 16 - pillow(folder / "disp0.pfm"))
    assert np.mean(error[pillow(folder / "mask0nocc.png") == 255] < 1) > 0.9
    found = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(left, later, None)
    truth = cv2.readOpticalFlow(str(folder / "flow00.flo"))
    both = pillow(folder / "flow00nocc.png") == 255
    assert np.mean(np.linalg.norm(found - truth, axis=-1)[both] < 1) > 0.9
    assert np.mean(np.linalg.norm(truth, axis=-1) < 1) < 0.5  # so that no flow at all would fail


def test_the_screen_plane_keeps_its_pixels_wherever_the_head_is(tmp_path):
    viewer = {
        "screen": {"width": 0.4, "distance": 0.6},
        "resolution": [64, 40],
        "iod": 0.064,
        "position": [0.03, -0.02, 0.05],
        "motion": {"sway": [0.08, 0.03, 0.1], "frequency": 1},
        "frames": 4,
        "rate": 5,
    }
    on_screen = ss.Study(objects=[{"kind": "plane", "distance": 0.6}], viewer=viewer, scenes=1)
    data = arrays(tmp_path, on_screen)
    assert np.ptp(data["left_world_from_camera"][:, :3, 3], axis=0).min() > 0.04
    point, pixel = np.array([0.1, -0.05, 0.6, 1]), [31.5 + 16, 19.5 - 8]
    for eye in ("left", "right"):
        local = (np.linalg.inv(data[f"{eye}_world_from_camera"]) @ point)[:, :3, None]
        landed = (data[f"{eye}_intrinsics"] @ local)[..., 0]
        np.testing.assert_allclose(landed[:, :2] / landed[:, 2:], [pixel] * 4, atol=1e-9)
        for name in ("disparity", "forward_flow", "backward_flow"):
            assert abs(data[f"{eye}_{name}"]).max() < 1e-3
        assert abs(data[f"{eye}_image"].astype(int) - data["left_image"][0]).max() <= 3
    assert data["left_image"].std() > 15
    behind = on_screen.with_settings({"objects.plane.distance": 0.9})
    assert abs(arrays(tmp_path / "behind", behind)["left_forward_flow"]).max() > 2
    with pytest.warns(UserWarning):
        notes = exported(tmp_path, on_screen, "kitti").notes
    assert any(note.startswith("3 frames have other intrinsics") for note in notes)


def test_a_texture_changes_with_the_scene_but_not_with_the_condition(tmp_path):
    conditions = {"still": {}, "moving": {"viewer.motion.velocity": [1, 0, 0], "viewer.frames": 2}}
    plain = ss.Study(
        objects=[WALL], viewer={"resolution": [32, 32]}, conditions=conditions, scenes=2
    )
    folder = exported(tmp_path, plain, "middlebury", images_only=True).folder
    still, moving, other = (
        pillow(folder / name / "frame00.png")
        for name in ("still/scene_000000", "moving/scene_000000", "still/scene_000001")
    )
    np.testing.assert_array_equal(still, moving)
    assert np.mean(still == other) < 0.1
    names = {path.name for path in (folder / "moving/scene_000000").iterdir()}
    assert names == {"frame00.png", "frame01.png", "cameras.json"}


def test_what_kitti_cannot_hold_is_unknown_and_counted(tmp_path):
    rushing = study(
        eyes="off-axis", convergence=2, motion={"velocity": [5, 0, 0]}, frames=2, rate=1
    )
    data = arrays(tmp_path, rushing)
    with pytest.warns(UserWarning, match="stored as unknown") as warned:
        result = exported(tmp_path, rushing, "kitti")
    assert [str(each.message) for each in warned] == list(result.notes)
    counts = {note.split()[1]: int(note.split()[0].replace(",", "")) for note in result.notes}
    flows = np.stack([data["left_forward_flow"], data["left_backward_flow"]])
    assert counts["flow"] == (abs(flows[..., 0]) > 512).sum() > 0
    assert counts["pixels"] == np.isinf(data["left_depth"]).sum() > 0
    beyond = data["left_disparity"] <= 1 / 512
    assert counts["disparities"] == beyond.sum() + beyond[0].sum() > 0  # also in disp_occ_1
    assert not pillow(result.folder / "training/disp_occ_0/000000_10.png")[beyond[0]].any()


@pytest.mark.parametrize("format", ["middlebury", "kitti"])
def test_toe_in_eyes_and_too_many_ids_are_refused(format, tmp_path, monkeypatch):
    with pytest.raises(ss.InputError, match=r"viewer\.eyes: toe-in .* npz"):
        exported(tmp_path, study(eyes="toe-in", convergence=2), format)
    monkeypatch.setattr(export_layouts, "MAX_PNG_IDS", 10)
    with pytest.raises(ss.InputError, match=r"scene 0: it has .* objects.* npz"):
        exported(tmp_path, study(), format)
    assert not list(tmp_path.iterdir())


def test_motion_without_frames_is_pointed_out(tmp_path):
    with pytest.warns(UserWarning, match=r"set viewer\.frames"):
        assert "left_forward_flow" not in arrays(tmp_path, study(frames=1))


def test_ndisp_covers_what_only_the_right_eye_sees(tmp_path):
    nearer_on_the_right = {"kind": "plane", "distance": 1, "slant_deg": 45, "tilt_deg": 180}
    folder = exported(tmp_path, study([nearer_on_the_right], iod=0.2), "middlebury").folder
    scene = folder / "scene_000000"
    for name, maps in [
        ("calib.txt", ["disp0.pfm", "disp1.pfm"]),
        ("calib02.txt", ["disp02.pfm", "right/disp02.pfm"]),
    ]:
        calibration = dict(line.split("=") for line in (scene / name).read_text().splitlines())
        left, right = (pillow(scene / own).max() for own in maps)
        assert left + 2 < right <= int(calibration["ndisp"]) - 1 < right + 1
