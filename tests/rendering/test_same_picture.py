"""The picture does not depend on the width of the vectors, or on how a view is asked for."""

import dataclasses
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from oracles import random_shapes

import scenesim as ss
from scenesim.jit import simd
from scenesim.rendering import native

CAMERA = ss.Camera(fov_deg=50, resolution=(301, 75), position=(0.3, -0.2, 0), look_at=(0, 0, 2))
EYE = np.array([0.1, -0.1, 0.15])
DRAW_RECORDS = """
import pickle, sys
import numpy as np
from scenesim.jit import simd
from scenesim.rendering.native import band_memory, raster_kernels

results = []
for shape, view, shadows in pickle.load(sys.stdin.buffer):
    depth, ids, hidden = (np.zeros(shape, dtype) for dtype in ("f4", "i4", bool))
    raster_kernels.draw(*view, depth, ids, True, True, band_memory(shape[1]))
    raster_kernels.cast_shadows(*shadows, depth, ids, False, hidden, band_memory(shape[1]))
    results.append((depth, ids, hidden))
pickle.dump((simd.NATIVE_BITS, results), sys.stdout.buffer)
"""


def scenes():
    """Small and large shapes of each kind; and coplanar squares, where rounding picks the id."""
    rng = np.random.default_rng(0)
    ground = ss.Plane((0, 0.3, 0), (0.1, -1, 0))
    for size in (0.03, 0.3):
        kinds = "disks", "squares", "spheres", "triangles"
        yield ss.Scene([ground, *(random_shapes(kind, 40, rng, size=size) for kind in kinds)])
    centers = rng.uniform((-0.6, -0.3, 2), (0.6, 0.3, 2), (60, 3))
    yield ss.Scene(ss.Squares(centers, (0.2, 0, 0), (0, 0.1, 0)))


def records(scene, eye):
    ((buffers, count, _),) = native.batches(scene, CAMERA, eye, {})
    return tuple(buffer[:count].copy() for buffer in buffers), count


@pytest.mark.skipif(simd.NATIVE_BITS == simd.BITS, reason="this processor has only one width")
def test_narrower_vectors_give_the_same_bits():
    jobs = [(CAMERA.shape, records(scene, None), records(scene, EYE)) for scene in scenes()]
    answer = subprocess.run(
        [sys.executable, "-c", DRAW_RECORDS],
        input=pickle.dumps(jobs),
        env=os.environ | {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""},
        stdout=subprocess.PIPE,
        check=True,
    )
    width, results = pickle.loads(answer.stdout)
    assert width == 256
    for scene, (depth, ids, hidden) in zip(scenes(), results, strict=True):
        view = ss.render(scene, CAMERA)
        assert len(np.unique(ids)) > 10
        np.testing.assert_array_equal(depth, view.depth)
        np.testing.assert_array_equal(ids, view.ids)
        np.testing.assert_array_equal(hidden, ss.occluded(scene, view, EYE))


def test_depth_alone_is_the_same_depth_in_one_batch_or_many(monkeypatch):
    crowd = random_shapes("squares", 20_000, np.random.default_rng(1), size=0.01)
    for scene in scenes():
        alone = ss.render(scene, CAMERA, ids=False)
        assert alone.ids is None
        np.testing.assert_array_equal(alone.depth, ss.render(scene, CAMERA).depth)
    whole = ss.render(ss.Scene(crowd), CAMERA)
    monkeypatch.setattr(native, "BATCH", 1)
    assert len(list(native.batches(ss.Scene(crowd), CAMERA, None, {}))) > 1
    np.testing.assert_array_equal(ss.render(ss.Scene(crowd), CAMERA, ids=False).depth, whole.depth)


def test_other_lenses_give_depth_alone_too():
    scene, camera = next(scenes()), ss.Camera(fov_deg=100, resolution=(24, 16), lens="fisheye")
    alone = ss.render(scene, camera, ids=False)
    assert alone.ids is None
    np.testing.assert_array_equal(alone.depth, ss.render(scene, camera).depth)


def test_a_view_without_ids_can_be_reused_for_one_with_them():
    scene = next(scenes())
    alone = ss.render(scene, CAMERA, ids=False)
    view = ss.render(scene, CAMERA, out=alone)
    assert view.depth is alone.depth
    np.testing.assert_array_equal(view.ids, ss.render(scene, CAMERA).ids)


def test_a_view_serves_however_its_arrays_are_laid_out():
    scene = next(scenes())
    view = ss.render(scene, CAMERA)
    hidden = ss.occluded(scene, view, EYE)
    view.ids.flags.writeable = False
    other = dataclasses.replace(view, depth=np.asfortranarray(view.depth, np.float64))
    np.testing.assert_array_equal(ss.occluded(scene, other, EYE), hidden)


@pytest.mark.parametrize(
    "use",
    [
        lambda scene, view: ss.occluded(scene, view, EYE),
        lambda scene, view: ss.optic_flow(scene, view, ss.Motion(velocity=(0, 0, 1))),
        lambda scene, view: ss.frame_flow(scene, view, CAMERA),
        ss.object_table,
    ],
)
def test_what_needs_ids_says_so(use):
    scene = next(scenes())
    with pytest.raises(ss.InputError, match="render it without ids=False"):
        use(scene, ss.render(scene, CAMERA, ids=False))
