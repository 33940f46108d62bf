import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import scenesim as ss
from scenesim.geometry import pose
from scenesim.geometry.shapes import Material, Paint, slanted_normal
from scenesim.geometry.tessellation import tessellate
from scenesim.rendering import opengl

PAPER = ss.Camera(fov_deg=12, resolution=(1024, 1024))
SMALL = ss.Camera(fov_deg=60, resolution=(161, 119))
GROUND = ss.Plane((0, 1.6, 0), (0, -1, 0))


@pytest.fixture
def gl():
    try:
        opengl.device_name()
    except ss.InputError as error:
        if os.environ.get("SCENESIM_REQUIRE_GL"):
            raise
        pytest.skip(str(error))


def clutter(shape, radius, camera, seed=0):
    cloud = ss.Clutter(shape=shape, equivalent_radius=radius, attenuation=0.7, depth=(1, 4))
    return ss.Scene(cloud.sample([camera], np.random.default_rng(seed)))


def assert_back_ends_agree(scene, camera):
    ours = ss.render(scene, camera)
    theirs = ss.render(scene, camera, backend="pyrender")
    assert (ours.ids >= 0).mean() > 0.05
    assert np.isclose(theirs.depth, ours.depth, rtol=1e-4, atol=0).mean() >= 0.999
    assert (theirs.ids == ours.ids).mean() >= 0.999
    assert (np.isposinf(theirs.depth) == (theirs.ids == -1)).all()


def every_shape():
    rng = np.random.default_rng(1)
    centers = rng.uniform((-1.5, -1, 2), (1.5, 1, 5), (4, 12, 3))
    halves = rng.normal(0, 0.15, (2, 12, 3))
    squares = ss.Squares(centers[0], *halves)
    fan = [(0, 0, 0), (0.3, 0, 0), (0, 0.3, 0.1), (-0.3, 0, 0)]
    texture = rng.integers(0, 256, (4, 4, 3), np.uint8)
    paint = Paint((Material(texture=texture),), np.zeros(2, np.int32), np.array(fan)[:, :2] * 3)
    two_parts = ss.Mesh(fan, [(0, 1, 2), (0, 3, 2)], parts=[1, 0], paint=paint)
    return ss.Scene(
        [
            squares,
            ss.Disks(np.zeros((0, 3)), (0, 0, 1), 1),
            ss.Disks(centers[1], halves[0], 0.2, color=(1, 0, 0)),
            ss.Spheres(centers[2], 0.2),
            tessellate(squares).replace(pose=pose.rigid(translation=(0.3, 0.2, 0.1))),
            ss.Instances(two_parts, [pose.rigid(np.diag([-1, 2, 1]), at) for at in centers[3]]),
            GROUND,
        ]
    )


@pytest.mark.parametrize("shape", ["disk", "square"])
@pytest.mark.parametrize("radius", [0.04, 0.01])
def test_the_papers_scenes_agree(gl, shape, radius):
    scene = clutter(shape, radius, PAPER)
    assert_back_ends_agree(scene, PAPER)
    assert_back_ends_agree(ss.Scene([scene, ss.Plane((0, 0, 5.57), slanted_normal(75, 90))]), PAPER)


@pytest.mark.parametrize(("preset", "side"), [("bare", 1024), ("broadleaf", 512), ("conifer", 256)])
def test_a_tree_on_the_ground_agrees(gl, preset, side):
    tree = ss.Tree(preset=preset, position=(0, 1.6, 15))
    camera = ss.Camera(fov_deg=35, resolution=(side, side), look_at=tree.anchor())
    assert_back_ends_agree(ss.Scene([tree.sample(np.random.default_rng(0)), GROUND]), camera)


@pytest.mark.parametrize("far", [0, 1e6])
def test_every_shape_agrees_for_any_pose_and_principal_point(gl, far):
    placing = pose.rigid(pose.rotation_about((0.4, 2, -0.7)), (far, 3, -far))
    camera = ss.Camera(
        focal=400, resolution=(483, 357), principal_point=(200.3, 150), rotation=np.eye(3)
    ).moved(placing @ pose.rigid(pose.rotation_about((0, 0, 0.3))))
    scene = ss.Scene(shape.replace(pose=placing @ shape.pose) for shape in every_shape())
    assert_back_ends_agree(scene, camera)
    assert_back_ends_agree(ss.Scene(map(tessellate, scene.shapes[:-1])), camera)


def test_unequal_focal_lengths_agree(gl):
    assert_back_ends_agree(every_shape(), ss.Camera(focal=(150, 230), resolution=(201, 159)))


def test_a_row_that_grazes_the_ground_agrees(gl):
    rise = pose.rotation_about((np.arctan(40 / 150 - 1e-6), 0, 0))
    camera = ss.Camera(focal=150, resolution=(100, 101), rotation=rise)
    assert ss.render(ss.Scene(GROUND), camera).depth[90, 0] > 1e6
    assert_back_ends_agree(ss.Scene(GROUND), camera)


def test_shapes_around_and_behind_the_eye_agree(gl):
    floor = ss.Squares((0, 0.5, 0), (3, 0, 0), (0, 0, 3))
    wall = ss.Disks((0.4, 0, 0), (1, 0, 0), 2)
    behind = ss.Spheres([(0, 0, -3), (0.1, 0, 0.2)], [1, 5])
    planes = ss.Plane((0, 0, -1)), ss.Plane((0, 0, 3), (0, 1, 0))
    assert_back_ends_agree(ss.Scene([floor, wall, behind, *planes]), SMALL)


def test_ids_can_be_left_out_and_out_is_reused(gl):
    first = ss.render(every_shape(), SMALL, backend="pyrender", ids=False)
    assert first.ids is None
    assert not first.exact
    second = ss.render(ss.Scene(), SMALL, backend="pyrender", out=first)
    assert second.depth is first.depth
    assert np.isposinf(second.depth).all()
    assert (second.ids == -1).all()
    with pytest.raises(ss.InputError, match="out must"):
        ss.render(ss.Scene(), PAPER, backend="pyrender", out=first)


@pytest.mark.parametrize("shading", ["depth", "object", "light", "noise", "dots"])
def test_pictures_agree(gl, shading):
    ours, theirs = (
        ss.image(every_shape(), SMALL, shading=shading, backend=backend).astype(int)
        for backend in ("native", "pyrender")
    )
    assert ours.std() > 20
    assert (np.abs(ours - theirs) > 2).mean() < 0.003


def test_threads_come_and_go_with_contexts_of_their_own(gl):
    def depth(seed):
        return ss.render(clutter("disk", 0.2, SMALL, seed), SMALL, backend="pyrender").depth

    with ThreadPoolExecutor(2) as pool:
        threaded = list(pool.map(depth, range(6)))
    assert np.array_equal(threaded, [depth(seed) for seed in range(6)])


def test_memory_stays_flat(gl):
    def resident_after(scenes):
        for _ in range(scenes):
            ss.render(scene, SMALL, backend="pyrender")
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    vertices = np.random.default_rng(0).uniform(-1, 1, (50_000, 3))  # a megabyte to upload
    scene = ss.Scene(ss.Mesh(vertices, [(0, 1, 2)]))
    before = resident_after(10)
    assert resident_after(60) - before < 20e6


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_is_refused_rather_than_left_to_hang(gl):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        result = pool.apply_async(opengl.device_name)
        with pytest.raises(ss.InputError, match="spawn"):
            result.get(timeout=30)


@pytest.mark.parametrize(
    "breakage",
    ["sys.modules['pyrender'] = None", "os.environ['__EGL_VENDOR_LIBRARY_FILENAMES'] = ''"],
)
def test_one_message_says_what_to_install(breakage):
    script = f"""
import os, sys
{breakage}
import scenesim as ss
try:
    ss.render(ss.Scene(), ss.Camera(fov_deg=10, resolution=(8, 8)), backend="pyrender")
except ss.InputError as error:
    print(error)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install ".[gl]"' in done.stdout
    assert "libegl1" in done.stdout
    assert "Traceback" not in done.stderr
