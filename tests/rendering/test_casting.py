import gc
import pickle
import weakref

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import brute_force, embree, random_shapes, rays_of
from scipy.spatial.transform import Rotation

import scenesim as ss
from scenesim.rendering.casting import blocked, trace
from scenesim.rendering.native import hierarchy

KINDS = ["disks", "squares", "spheres", "triangles"]


def unit_vectors(rng, *shape):
    vectors = rng.normal(size=(*shape, 3))
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def scattered(mesh, count, rng, flatten=1.0):
    """Sheared and mirrored instances, and the same as separate meshes."""
    transforms = np.tile(np.eye(4), (count, 1, 1))
    transforms[:, :3] = rng.normal(size=(count, 3, 4)) * (0.6, 0.6, 0.6 * flatten, 1)
    copies = [
        ss.Mesh(mesh.vertices @ t[:3, :3].T + t[:3, 3], mesh.faces, parts=mesh.parts)
        for t in transforms
    ]
    return ss.Instances(mesh, transforms), copies


@settings(max_examples=12, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32), count=st.integers(1, 60), away=st.sampled_from([0, 1e5]))
def test_any_rays_among_any_shapes_agree_with_brute_force(seed, count, away):
    rng = np.random.default_rng(seed)
    shapes = [random_shapes(kind, count, rng, -2, 2, rng.choice([0.2, 1])) for kind in KINDS]
    shapes.append(ss.Plane(rng.normal(0, 3, 3), rng.normal(size=3)))
    instances, copies = scattered(random_shapes("triangles", 20, rng, -1, 1, 0.3), 4, rng)
    placing = np.eye(4)
    placing[:3, :3], placing[:3, 3] = Rotation.random(rng=rng).as_matrix(), away
    scene, plain = (
        ss.Scene([shape.replace(pose=placing) for shape in [*meshes, *shapes]])
        for meshes in ([instances], copies)
    )
    origins, directions = away + rng.normal(size=(3, 1, 3)), unit_vectors(rng, 300)
    hits = ss.cast(scene, origins, 7 * directions)
    limits = rng.uniform(0, 3, 300)
    stopped = blocked(scene, origins, directions, limits)
    for row, (origin,) in enumerate(origins):
        distance, ids = brute_force(plain, origin, directions)
        np.testing.assert_allclose(hits.distance[row], distance, rtol=1e-7, atol=1e-8)
        np.testing.assert_array_equal(hits.ids[row], ids)
        np.testing.assert_array_equal(stopped[row], distance < limits)


@pytest.mark.parametrize("size", [(16, 32), (37, 21), (5, 70), (1, 300)])
@pytest.mark.parametrize(("apart", "fan"), [(0, 0.3), (1, 0), (0.5, -0.2), (0.02, 3)])
def test_images_of_rays_that_spread_or_cross_agree_with_brute_force(size, apart, fan):
    """Neighbours go together as a beam, which must hold them all, whatever its heading."""
    rng = np.random.default_rng(5)
    scene = ss.Scene([random_shapes(kind, 40, rng, -2, 2, 0.4) for kind in KINDS])
    places = np.moveaxis(np.indices(size), 0, -1) / size - 0.5
    for axes in (np.eye(3), Rotation.random(rng=rng).as_matrix()):
        origins = (apart * places @ axes[:2] - axes[2]).round(1)  # a few, for brute force's sake
        directions = fan * places @ axes[:2] + axes[2]
        directions[0, :3] = np.nan
        hits = trace(scene, origins, directions)
        alone = trace(scene, origins.reshape(-1, 3)[::-1], directions.reshape(-1, 3)[::-1])
        np.testing.assert_array_equal(hits.ids.ravel(), alone.ids[::-1])
        for origin in (origins[0, -1], origins[size[0] // 2, size[1] // 2]):
            own = (origins == origin).all(axis=-1)
            np.testing.assert_array_equal(
                hits.ids[own], brute_force(scene, origin, directions[own])[1]
            )


def test_a_tree_agrees_with_embree_and_names_the_face():
    rng = np.random.default_rng(0)
    scene = ss.Tree(leaf_count=3000).sample(rng)
    triangles = np.concatenate([mesh.vertices[mesh.faces] for mesh in scene])
    origin, directions = np.array([0.5, -3, 10]), unit_vectors(rng, 30_000)
    hits = ss.cast(scene, origin, directions)
    distance, _ = embree(triangles)(scene, origin, directions)
    assert 0.1 < np.isfinite(distance).mean() < 0.9
    assert np.isclose(hits.distance, distance, rtol=1e-9).mean() >= 0.9999
    for mesh, first in zip(scene, scene.first_ids, strict=False):
        mine = (hits.ids >= first) & (hits.ids < first + len(mesh))
        np.testing.assert_array_equal(first + mesh.parts[hits.faces[mine]], hits.ids[mine])


def test_an_image_of_rays_gives_the_depths_and_ids_of_render():
    rng = np.random.default_rng(1)
    shapes = [random_shapes(kind, 200, rng) for kind in KINDS]
    scene = ss.Scene([shapes, shapes, ss.Plane((0, 1, 0), (0, -1, 0))])  # so every hit is a tie
    camera = ss.Camera(fov_deg=60, resolution=(101, 67))
    origin, directions = rays_of(camera)
    hits, view = trace(scene, origin, directions.reshape(67, 101, 3)), ss.render(scene, camera)
    np.testing.assert_array_equal(hits.ids, view.ids)
    np.testing.assert_allclose(hits.distance, view.depth, rtol=1e-5)
    assert set(scene.shape_of(hits.ids).ravel()) == {-1, 0, 1, 2, 3, 8}


def test_no_ray_slips_through_the_edges_or_corners_of_a_closed_mesh():
    ball = trimesh.creation.icosphere(3)
    targets = np.concatenate([ball.vertices, ball.vertices[ball.edges_unique].mean(axis=1)])
    hits = ss.cast(ss.Scene(ss.Mesh(ball.vertices, ball.faces)), (0, 0, 0), targets)
    np.testing.assert_allclose(hits.distance, np.linalg.norm(targets, axis=1), rtol=1e-12)


def test_parallel_rays_from_very_far_off_along_an_axis():
    disks = ss.Disks([(0, 0, 0), (0.02, 0, 1)], (0, 0, 1), 0.01)
    origins = [(x, 0, -1e9) for x in (0.0099, 0.0101, 0.0301)]
    hits = ss.cast(ss.Scene(disks), origins, (0, 0, 1))
    assert hits.ids.tolist() == [0, 1, -1]
    assert hits.distance.tolist() == pytest.approx([1e9, 1e9 + 1, np.inf], abs=1e-6)


def test_copies_that_are_squashed_flat_are_still_hit():
    rng = np.random.default_rng(2)
    one = random_shapes("triangles", 1, rng, -1, 1, 1)
    instances, copies = scattered(one, 30, rng, flatten=0)
    directions = unit_vectors(rng, 500)
    distance, ids = brute_force(ss.Scene(copies), np.zeros(3), directions)
    hits = ss.cast(ss.Scene(instances), (0, 0, 0), directions)
    assert (ids >= 0).any()
    np.testing.assert_array_equal(hits.ids, ids)
    np.testing.assert_allclose(hits.distance, distance, atol=1e-4)


def test_nan_rays_give_nan_and_empty_things_give_nothing():
    scene = ss.Scene([ss.Spheres([(0, 0, 3)], 1), ss.Spheres([], 1), ss.Mesh([], [])])
    hits = ss.cast(scene, (0, 0, 0), [(0, 0, 2), (np.nan, 0, 1), (0, 1, 0)])
    np.testing.assert_array_equal(hits.distance, [2, np.nan, np.inf])
    assert hits.ids.tolist() == [0, -1, -1]
    assert ss.cast(ss.Scene(), (0, 0, 0), (0, 0, 1)).distance == np.inf
    assert ss.cast(scene, (0, 0, 0), np.zeros((0, 3))).ids.shape == (0,)


def test_a_flat_object_does_not_block_its_own_rays_but_a_sphere_does():
    scene = ss.Scene([ss.Disks([(0, 0, 1)], (0, 0, 1), 0.1), ss.Spheres([(0, 3, 0)], 1)])
    directions = [(0, 0, 1), (0, 0, 1), (0, 1, 0)]
    assert blocked(scene, (0, 0, 0), directions, own=[0, 1, 1]).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("origins", "directions", "message"),
    [
        ((0, 0), (0, 0, 1), r"origins must have shape \(..., 3\)"),
        ((0, 0, 0), (0, 0, 0), "directions must not be zero"),
        ((0, 0, np.inf), (0, 0, 1), "origins must not be infinite"),
        (np.zeros((2, 3)), np.ones((3, 3)), "must broadcast"),
        ((0, 0, 0), "up", "directions must be numbers"),
    ],
)
def test_bad_rays_are_refused(origins, directions, message):
    with pytest.raises(ss.InputError, match=message):
        ss.cast(ss.Scene(), origins, directions)


def test_a_hierarchy_is_shared_by_all_uses_of_a_mesh_and_goes_with_it():
    mesh = random_shapes("triangles", 50, np.random.default_rng(3))
    moving = mesh.replace(motion=ss.Motion((1, 0, 0)))
    built = hierarchy.hierarchy_of(mesh)
    assert hierarchy.hierarchy_of(ss.Instances(moving.at(1), [np.eye(4)])) is built
    aims = mesh.vertices[mesh.faces].mean(axis=1)
    before = ss.cast(ss.Scene(moving), (0, 0, 0), aims)
    after = ss.cast(pickle.loads(pickle.dumps(ss.Scene(moving))).at(2), (2, 0, 0), aims)
    np.testing.assert_array_equal(ss.cast(ss.Scene(moving).at(2), (2, 0, 0), aims).ids, before.ids)
    np.testing.assert_array_equal(after.ids, before.ids)
    nodes = weakref.ref(built.nodes)
    del mesh, moving, built
    gc.collect()
    assert nodes() is None


def test_rays_that_leave_the_sampled_part_of_clutter_are_refused():
    camera = ss.Camera(fov_deg=20, resolution=(16, 16))
    scene = ss.Scene(ss.Clutter(radius=0.02, attenuation=0.2, depth=(1, 2)).sample(camera, 0))
    ss.cast(scene, (0, 0, 0), [*camera.corner_rays, (0, 0, -1), (1, 0, 0), (np.nan, 0, 1)])
    ss.cast(scene, (0.1, 0, 3), (0, 0, -1))
    with pytest.raises(ss.InputError, match="1 of the rays would pass outside"):
        ss.cast(scene, (0, 0, 0), [(0, 0, 1), (0.5, 0, 1)])
    with pytest.raises(ss.InputError, match="outside the region"):
        ss.cast(scene, (1, 0, 0), (0, 0, 1))


def test_many_scattered_rays_come_back_in_their_own_order():
    rng = np.random.default_rng(4)
    scene = ss.Scene([random_shapes(kind, 100, rng, -2, 2, 0.4) for kind in KINDS])
    origins, directions = rng.normal(size=(2, 10, 500, 3))
    origins[0, 0], directions[0, 1] = np.nan, np.nan
    for starts in (origins, np.zeros((10, 1, 3)), origins[1, 0]):
        hits = ss.cast(scene, starts, directions)
        for row, (start, direction) in enumerate(
            zip(*np.broadcast_arrays(starts, directions), strict=True)
        ):
            few = ss.cast(scene, start, direction)
            np.testing.assert_array_equal(hits.ids[row], few.ids)
            np.testing.assert_array_equal(hits.distance[row], few.distance)
    parallel = [ss.cast(scene, start, (1, 2, 3)).ids for start in origins]
    np.testing.assert_array_equal(ss.cast(scene, origins, (1, 2, 3)).ids, parallel)
