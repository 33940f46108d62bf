"""Pictures of a bar before a wall, in which each column's meaning is known."""

from pathlib import Path

import numpy as np
import pytest
from drawn import legend_texts
from matplotlib.figure import Figure
from PIL import Image

import scenesim as ss
from scenesim.reporting.stimuli import plot_stimuli

# The focal length is 100 pixels. So the bar, at 1 m, has 8 pixels of disparity, and the wall 2.
BAR = """\
[[objects]]
kind = "target"
shape = "rectangle"
distance = 1
size = [0.2, 2]

[[objects]]
kind = "plane"
distance = 4

[viewer]
fov_deg = 43.60281897
resolution = [80, 10]
iod = 0.08

[conditions.still]
[conditions.moving]
viewer.motion.velocity = [1, 0, 0]
"""
HIDDEN, OUTSIDE = "hidden from the other eye", "outside the other eye's image"


@pytest.fixture
def study(tmp_path):
    (tmp_path / "bar.toml").write_text(BAR)
    return ss.load_study(tmp_path / "bar.toml")


def middle_rows(figure):
    return {ax.get_title(): np.asarray(ax.images[0].get_array())[5] for ax in figure.axes}


def tint(colors):
    """What is left of colours without their grey, at unit length; 0 for a grey."""
    rest = colors - np.mean(colors, axis=-1, keepdims=True)
    return rest / np.maximum(np.linalg.norm(rest, axis=-1, keepdims=True), 1e-9)


@pytest.mark.parametrize(
    ("eye", "bar", "hidden", "outside"),
    [
        ("left eye", range(34, 54), range(28, 34), [0, 1]),
        ("right eye", range(26, 46), range(46, 52), [78, 79]),
    ],
)
def test_each_eyes_marks_are_where_the_legend_says(study, eye, bar, hidden, outside):
    figure = ss.plot_scene(study.trial(0))
    row, (legend,) = middle_rows(figure)[eye], figure.legends
    key = dict(zip(legend_texts(legend), legend.legend_handles, strict=True))
    assert list(key) == ["near is light", HIDDEN, OUTSIDE]
    for name, columns in {HIDDEN: hidden, OUTSIDE: outside}.items():
        is_marked = tint(row) @ tint(np.array(key[name].get_facecolor()[:3])) > 0.99
        assert np.flatnonzero(is_marked).tolist() == list(columns)
    assert np.flatnonzero(row.min(axis=1) > row[10].max() + 100).tolist() == list(bar)

    ax = Figure().subplots()
    ss.plot_scene(study.trial(0), ax=ax, picture=eye)
    np.testing.assert_array_equal(middle_rows(ax.figure)[eye], row)


def test_flow_to_the_left_is_cyan_as_its_title_says(study):
    assert not any("flow" in title for title in middle_rows(ss.plot_scene(study.trial(0))))
    title, row = list(middle_rows(ss.plot_scene(study.trial(0, "moving"))).items())[-1]
    assert title.startswith("optic flow") and "cyan \N{LEFTWARDS ARROW}" in title
    (red, green, blue), wall = row[35].astype(int), row[10]
    assert red + 150 < min(green, blue)
    assert wall[0] > red + 100  # slower is paler


def test_a_preview_puts_the_left_eye_on_the_left_and_in_red(cli, study):
    status, output, _ = cli("preview", "bar.toml")
    assert status == 0
    assert {Path(line) for line in output.splitlines()} == set(Path("previews/bar").glob("*.png"))
    pair = np.array(Image.open("previews/bar/stereo.png"))[5].astype(int)
    anaglyph = np.array(Image.open("previews/bar/anaglyph.png"))[5].astype(int)
    rows = [pair[:80].sum(axis=1), pair[-80:].sum(axis=1), anaglyph[:, 0], anaglyph[:, 2]]
    centres = [np.flatnonzero(row != row[0]).mean() for row in rows]
    assert centres == [43.5, 35.5, 43.5, 35.5]


def test_a_preview_is_of_the_scene_seed_and_condition_asked_for(cli):
    small = {"viewer.resolution": [24, 24], "viewer.frames": 1}
    condition = list(ss.load_study("two-targets").data["conditions"])[-1]
    changes = [f"--set={key}={value}" for key, value in small.items()]
    asked = ["--scene", 3, "--seed", 5, "--condition", condition]
    assert cli("preview", "two-targets", "--out", "p", *changes, *asked)[0] == 0
    trial = ss.load_study("two-targets", set=small | {"seed": 5}).trial(3, condition)
    (path,) = (path for path in Path("p").glob("*.png") if path.stem in ("view", "stereo"))
    expected = ss.image(trial.scene, trial.camera, shading="light")
    np.testing.assert_array_equal(np.array(Image.open(path))[:, -24:], expected)


def test_an_observers_stimulus_is_the_dots_whose_flow_it_was_given():
    study = ss.load_study("self-motion")
    figure, results = plot_stimuli(study), ss.run(study, scenes=1, workers=1)
    assert [ax.get_title() for ax in figure.axes] == ["active", "immobile"]
    for ax, phi in zip(figure.axes, results["sfm"]["phi"][0].values, strict=True):
        starts, ends, _ = ax.lines[0].get_xydata().reshape(-1, 3, 2).transpose(1, 0, 2)
        seconds = float(ax.get_xlabel().split()[-2])
        assert len(starts) == results["sfm"]["samples"][0, 0] and ax.yaxis_inverted()
        assert ax.get_xlabel().startswith("8° across")
        gradient = np.linalg.lstsq(starts, (ends - starts) / seconds)[0]
        np.testing.assert_allclose(np.abs(gradient.T.ravel()), np.abs(phi[2:6]), atol=0.03)
        assert np.abs(phi[2:6]).max() > 0.2


def test_one_picture_can_be_chosen_without_axes(study):
    assert list(middle_rows(ss.plot_scene(study, picture="left eye"))) == ["left eye"]
    with pytest.raises(ss.InputError, match="picture must be one of"):
        ss.plot_scene(study, picture="third eye")


def test_a_preview_refuses_an_unknown_kind_of_mesh_before_it_writes(study, tmp_path):
    with pytest.raises(ss.InputError, match="mesh must be one of glb, ply, obj, got 'stl'"):
        ss.preview(study, tmp_path / "out", mesh="stl")
    assert not (tmp_path / "out").exists()
