"""What users type by analogy either works, or is refused in their terms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import scenesim as ss

CAMERA = ss.Camera(fov_deg=30, resolution=(32, 24))
BALL = ss.Spheres((0, 0, 2), 0.3)
SCENE = ss.Scene(BALL)
VIEW = ss.View(np.ones(CAMERA.shape, np.float32), None, CAMERA)
CLUTTER = ss.Clutter(radius=0.04, attenuation=0.7, depth=(1, 4))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ss.Camera(fov_deg=(30, 20), resolution=(4, 4)), "fov_deg must be a number"),
        (lambda: ss.Camera(focal=(400, 0), resolution=(4, 4)), "focal must be positive"),
        (lambda: CAMERA.project((1, 2)), r"points must have shape \(..., 3\)"),
        (lambda: CAMERA.cropped((0, 10, 0, 10)), "np.s_"),
        (lambda: CAMERA.moved((1, 0, 0)), "4 x 4"),
        (lambda: CAMERA.moved(np.diag([2, 2, 2, 1])), "transform must be a rotation"),
        (lambda: BALL.replace(pose=np.diag([2, 2, 2, 1])), "To scale a mesh, use Instances"),
        (lambda: BALL.replace(pose=np.eye(4) + np.eye(4, k=-3)), "in its last column"),
        (lambda: ss.image(SCENE, CAMERA, depth_range=("1", "2")), "depth_range must be"),
        (lambda: CLUTTER.sample(CAMERA, -1), "seed must not be negative"),
        (lambda: ss.eye_pair(CAMERA, -0.06), "iod must be finite and not negative"),
        (lambda: ss.screen_camera((0, 0, 0), width=0, distance=1, resolution=(4, 4)), "width"),
        (lambda: ss.View(VIEW.depth.T, None, CAMERA), r"\(rows, columns\)"),
        (lambda: ss.View(VIEW.depth, VIEW.depth.T, CAMERA), "ids must have the camera's"),
        (lambda: ss.Scene(ss.Ground()), r"place\(\)"),
        (lambda: ss.Spheres((0, 0, 1), 1, motion=(1, 0, 0)), r"Motion\(velocity"),
        (lambda: ss.render(SCENE, ss.eye_pair(CAMERA, 0.06)), "camera must be a Camera, got tuple"),
        (lambda: ss.image(SCENE, VIEW), "camera must be a Camera, got View"),
        (lambda: ss.optic_flow(SCENE, CAMERA), r"view must be a View, from render\(\)"),
        (lambda: ss.optic_flow(SCENE, VIEW, (1, 0, 0)), "motion must be a Motion"),
        (lambda: ss.object_table(BALL, VIEW), "scene must be a Scene"),
        (lambda: ss.disparity(SCENE, VIEW, VIEW), "other camera must be a Camera"),
        (lambda: ss.displacement(SCENE, VIEW, CAMERA, 0.1), r"scene.at\(time\)"),
        (lambda: ss.occluded_at(SCENE, CAMERA, [1, 2], CAMERA), "depth must be a number"),
        (lambda: CLUTTER.sample(np.random.default_rng(0), CAMERA), "cameras must be a Camera"),
        (lambda: SCENE.class_of(VIEW), "such as view.ids"),
        (lambda: SCENE.class_of([0, 1]), "id 1 is not of this scene"),
        (lambda: ss.Spheres([(0, 0, 1), (0, 0, 2)], 1, label=["a", "b"]), "label must be one name"),
        (lambda: ss.measures.depth_histogram(VIEW, [1, 2]), "such as view.depth, got View"),
        (lambda: ss.load_study("small-squares", set=["scenes=2"]), "set: must be a table"),
        (lambda: ss.run("small-squares", set="scenes=2"), "set: must be a table"),
        (lambda: ss.compare(ss.Study(objects=[CLUTTER])), r"run\(study\)"),
        (lambda: CLUTTER.sample(CAMERA, None), "rng must be a NumPy Generator or a seed"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(ss.InputError, match=message):
        call()


def test_a_box_with_steps_gives_the_camera_of_those_pixels():
    box = np.s_[1::3, 4:20:2]
    assert_allclose(CAMERA.cropped(box).rays(), CAMERA.rays()[box], atol=1e-12)


def test_a_seed_stands_for_its_generator():
    drawn = (CLUTTER.sample(CAMERA, rng).centers for rng in (3, np.random.default_rng(3)))
    assert_array_equal(*drawn)


def test_scenes_add_and_are_indexed():
    wall = ss.Plane((0, 0, 5))
    assert (SCENE + wall)[1] is wall and (SCENE + SCENE).object_count == 2


def test_a_generator_takes_a_motion():
    assert CLUTTER.replace(motion=ss.Motion((1, 0, 0))).motion.velocity == (1, 0, 0)


def test_a_frames_flow_can_be_shown():
    flow = ss.frame_flow(SCENE, VIEW, ss.eye_pair(CAMERA, 0.06)[0])
    assert_array_equal(ss.flow_colors(flow), ss.flow_colors(flow.flow))


def test_conditions_share_shapes_only_if_their_options_are_equal():
    def ball(cameras, rng, depths):
        return ss.Spheres((0, 0, depths[0][1000]), 0.1)

    near, far = np.ones((2, 2001))
    far[1000] = 2  # which the array's text leaves out
    conditions = {"near": {}, "far": {"objects.ball.options": {"depths": [far]}}}
    thing = {"kind": "function", "name": "ball", "function": ball, "options": {"depths": [near]}}
    trials = ss.Study(objects=[thing], conditions=conditions).source.trials(0)
    assert [trial.scene[0].centers[0, 2] for trial in trials] == [1, 2]
    assert ss.PlacedMesh(path="a1.0.obj").drawing != ss.PlacedMesh(path="a1.obj").drawing
    assert ss.Tree(height=7.0).drawing == ss.Tree().drawing


def test_a_targets_or_a_plants_colour_may_be_named():
    assert ss.Tree(leaf_color="red").leaf_color == (1, 0, 0)
    assert ss.Target(distance=2, radius=0.1, color="blue").place().color == (0, 0, 1)


@pytest.mark.parametrize("measures", ["neighbors", ["neighbors"]])
def test_measures_are_added_by_name(measures):
    study = ss.Study(objects=[CLUTTER], viewer={"resolution": (8, 8)}, measures="depth")
    results = ss.run(study, scenes=1, measures=measures, workers=1)
    assert list(results.children) == ["depth", "neighbors"]
