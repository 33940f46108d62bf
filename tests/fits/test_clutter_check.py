"""The check of a clutter fit accepts only what it could have rejected."""

import json

import numpy as np
import pytest
import skimage.data

import scenesim as ss
from scenesim.fits.clutter.alignment import check_alignment

SLAB = {"radius": 0.02, "attenuation": 0.7, "depth": (1, 4)}
VIEWER = {"fov_deg": 12, "resolution": [64, 64]}


def room(rng):
    """A depth map of walls, floor and ceiling, with boxes on the floor, over 90 degrees."""
    x, y = np.meshgrid(*2 * [np.linspace(-1, 1, 64)])
    rays = np.stack([x, y, np.ones_like(x)], axis=-1)
    low, high = np.array([-3, -1.5, -1]), np.array([3, 1.3, 5])
    depth = np.maximum(low / rays, high / rays).min(axis=-1)
    for _ in range(15):
        centre = rng.uniform([-3, 1.3, 1.5], [3, 1.3, 5])
        half = rng.uniform(0.15, 0.4, 3) * [1, 4, 1]
        faces = np.array([(centre - half) / rays, (centre + half) / rays])
        enters, leaves = faces.min(axis=0).max(axis=-1), faces.max(axis=0).min(axis=-1)
        depth = np.where(enters < leaves, np.minimum(depth, enters), depth)
    return depth


def fit_rooms(folder, count):
    rng = np.random.default_rng(0)
    for index in range(count):
        np.save(folder / f"{index}.npy", room(rng))
    return ss.fit_clutter(folder, quantity="depth", units="m", fov_deg=90)


@pytest.mark.filterwarnings("ignore:.*of the pixels")
def test_a_motorcycle_is_rejected_and_its_study_has_both_eyes(tmp_path):
    np.save(tmp_path / "map.npy", skimage.data.stereo_motorcycle()[2])
    rig = {"focal": 994.978, "principal_point": (311.193, 254.877), "baseline": 0.193001}
    rig |= {"doffs": 31.086, "quantity": "disparity"}
    fit = ss.fit_clutter(tmp_path / "map.npy", shape="square", seed=1, out=tmp_path / "fit", **rig)
    assert fit.outcome == "inconsistent" and "surfaces are parallel" in str(fit)

    trial = ss.load_study(tmp_path / "fit" / "fitted.toml").trial(0)
    seen = np.isfinite(trial.depth)
    expected = 0.193001 * 994.978 / trial.depth[seen] - 31.086
    np.testing.assert_allclose(trial.disparity[seen], expected, atol=1e-2)


@pytest.mark.parametrize("count", [1, 2])
def test_a_map_or_two_of_rooms_are_rejected(tmp_path, count):
    assert fit_rooms(tmp_path, count).outcome == "inconsistent"


@pytest.mark.parametrize("shape", ["square", "sphere"])
def test_objects_turned_at_random_are_seldom_called_parallel(shape):
    """At a true rate of 10%, over 11 of 40 would come once in 2,600 tries."""
    clutter = ss.Clutter(shape=shape, equivalent_radius=0.3, attenuation=0.7, depth=(2, 5))
    study = ss.Study(objects=[clutter], viewer={"fov_deg": 60, "resolution": [64, 64]})
    views, rng = (study.trial(index).view for index in range(40)), np.random.default_rng(0)
    chances = np.array([check_alignment([view.depth], view.camera, rng) for view in views])
    assert np.sum(chances < 0.1) <= 11 and np.any(chances < 1)


def test_parallel_surfaces_beyond_the_clutter_do_not_count(tmp_path):
    view = ss.Study(objects=[ss.Clutter(**SLAB)], viewer=VIEWER).trial(0).view
    depth, x = view.depth.copy(), np.linspace(-0.1, 0.1, 64)
    walls = (10 + 5 * (np.arange(64)[:, None] // 8)) / (1 + x)  # eight, all slanted alike
    depth[:, -8:] = walls[:, -8:]
    np.save(tmp_path / "map.npy", depth)
    assert check_alignment([depth], view.camera, np.random.default_rng(0)) < 0.003
    maps = {"quantity": "depth", "units": "m", "fov_deg": 12}
    assert ss.fit_clutter(tmp_path, shape="disk", beyond=5, **maps).p_parallel == 1


def test_true_clutter_is_untested_until_there_are_as_many_maps_as_it_asks_for(tmp_path):
    study = ss.Study(objects=[ss.Clutter(**SLAB)], viewer=VIEWER)
    fit = ss.fit_clutter(study, shape="disk", scenes=2, out=tmp_path)
    summary = json.loads((tmp_path / "fit.json").read_text())
    assert summary["verdict"] == "untested" and (summary["detectable_error"] or 1) > 0.25
    assert fit.verdict.startswith("There is too little data to tell")
    assert f"About {summary['maps_needed']} such maps would do" in fit.verdict
    assert "too little data to tell" in fit.plot().get_suptitle()
    assert fit.study.trial(0).setup.other is None
    longer = ss.fit_clutter(study, shape="disk", scenes=summary["maps_needed"])
    assert longer.detectable_error <= 0.25 and longer.outcome != "untested"


def test_a_fit_to_a_stereo_run_keeps_its_eyes_and_its_backdrop():
    wall = {"kind": "plane", "distance": 6, "slant_deg": 50, "tilt_deg": 0}
    study = ss.Study(objects=[ss.Clutter(**SLAB), wall], viewer=VIEWER | {"iod": 0.3})
    original, fitted = study.trial(0), ss.fit_clutter(study, shape="disk", scenes=3).study.trial(0)
    assert fitted.setup.baseline == pytest.approx(original.setup.baseline)
    on_wall = (original.depth > 4.1) & (fitted.depth > 4.1)
    assert on_wall.sum() > 10
    np.testing.assert_allclose(fitted.depth[on_wall], original.depth[on_wall], rtol=1e-3)


def test_level_ground_is_kept_as_ground():
    study = ss.Study(objects=[ss.Clutter(**SLAB), ss.Ground(below=0.1)], viewer=VIEWER)
    _, ground = ss.fit_clutter(study, shape="disk", scenes=3).study.variants[0].objects
    assert (ground.kind, ground.below) == ("ground", pytest.approx(0.1))
