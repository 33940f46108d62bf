"""The engine against exact laws.

The engine's points are fixed, so these tests give the same result every time.
"""

from dataclasses import replace
from itertools import product

import numba
import numpy as np
import pytest
from plain_theory import escape_from_clumps
from scipy.spatial import ConvexHull

import scenesim as ss
from scenesim import theory
from scenesim.theory.sight_lines import FAR, Cloud, Draw, World, clear, integrate
from scenesim.theory.sight_lines.vector_kernels import choose, on_circle
from scenesim.theory.sight_lines.world import ENDLESS

SLAB = {"attenuation": 0.7, "depth": (1, 4), "radius": 0.04}
EYE, AHEAD = np.zeros(3), np.array([0.0, 0, 1])


def world_of(**options):
    return World(ss.Clutter(**SLAB | options).clouds())


def cloud_of(grain, **options):
    box = ENDLESS, ENDLESS, (1, 4)
    return Cloud(**{"grain": grain, "box": box, "density": 30, "sizes": ((0.2, 1),)} | options)


def covers(prediction, exact, relative):
    """The stated error holds, and is small enough for that to mean something."""
    assert (np.abs(prediction.value - exact) <= prediction.accuracy).all()
    assert (prediction.accuracy <= relative * np.asarray(exact)).all()


def test_the_stated_error_covers_the_exact_law_for_two_eyes():
    z, iod = np.meshgrid(np.linspace(1.2, 6, 10), np.geomspace(0.005, 0.5, 10))
    eyes = iod[..., None, None] * np.array([(0, 0, 0), (1, 0, 0)])
    exact = theory.survival(z, **SLAB) * theory.binocular(z, iod=iod, **SLAB)
    found = clear(world_of(), eyes, z[..., None, None] * AHEAD, samples=256)
    covers(found, exact, 0.08)
    assert np.median(np.abs(found.value - exact) / found.accuracy) > 0.03


def test_a_convex_mesh_shows_a_quarter_of_its_area():
    points = np.random.default_rng(1).normal(size=(60, 3))
    hull = ConvexHull(points / np.linalg.norm(points, axis=1, keepdims=True))
    cloud = cloud_of(hull.points[hull.simplices], density=3)
    exact = np.exp(-3 * 3 * 0.2**2 * hull.area / 4 * np.sqrt(2))
    covers(clear(World((cloud,)), EYE, FAR * np.array([1, 0, 1]), 2**14), exact, 0.01)


def test_a_box_limits_centres():
    disks = cloud_of("disk", box=((0, 9), (0, 9), (1, 4)), inclinations=((0, 1),), density=10)
    covers(clear(World((disks,)), EYE, 9 * AHEAD), np.exp(-30 * np.pi * 0.2**2 / 4), 0.01)


@pytest.mark.parametrize(("size", "spread"), [(20, 0.05), (4, 0.01)])
def test_clumps_have_nilsons_index(size, spread):
    world = world_of(attenuation=0.07, depth=(1, 31), clumps={"size": size, "spread": spread})
    near, far = (clear(world, EYE, z * AHEAD, 2**14) for z in (2, 30))  # so the faces cancel
    index = theory.clumping_index(radius=0.04, children=size, spread=spread)
    error = near.accuracy / near.value + far.accuracy / far.value
    assert abs(np.log(near.value / far.value) - 0.07 * 28 * index) < error < 0.01


def test_clumps_lose_their_children_outside_the_slab():
    world = world_of(clumps={"size": 20, "spread": 0.05})
    covers(clear(world, EYE, FAR * AHEAD, 2**14), escape_from_clumps(0.04, 20, 0.05), 0.01)


@pytest.mark.parametrize(("size", "spread"), [(500, 0.1), (300, 0.02)])
def test_opaque_clumps_hide_rays_and_disks_by_the_exact_law(size, spread):
    """A facing disk hides part of a target as a disk with both their radii hides its centre."""
    world = world_of(attenuation=7, depth=(1, 4), clumps={"size": size, "spread": spread})
    ray = clear(world, EYE, FAR * AHEAD)
    covers(ray, escape_from_clumps(0.04, size, spread) ** 10, 0.05)

    def tally(draw):  # from so far off that the cone is a cylinder
        depths, radii = np.array([1e4 + 5]), np.array([0.04])
        return draw.disks(-1e4 * AHEAD, np.eye(3), np.zeros((1, 2)), depths, radii)

    exact = escape_from_clumps(0.08, size, spread) ** (10 * 2**2)
    covers(integrate(world, tally, 1, 2048).predict(), exact, 0.1)


def test_spheres_are_shells():
    spheres = cloud_of("sphere", box=(ENDLESS, ENDLESS, (-9, 9)), sizes=((1, 1),), density=0.2)
    swept, enclosing = np.pi * 0.5 + 4 * np.pi / 3, np.pi * (4 + 0.5) * (2 - 0.5) ** 2 / 12
    covers(clear(World((spheres,)), EYE, 0.5 * AHEAD), np.exp(-0.2 * (swept - enclosing)), 0.002)


def test_planes_block_and_poses_move_clutter():
    (cloud,) = world_of().clouds
    wall = np.array([0, 0, 1, -3.0])
    found = clear(World((cloud,), (wall,)), EYE, np.array([2, 3, 3.1])[:, None, None] * AHEAD)
    assert found.value == pytest.approx([np.exp(-0.7), np.exp(-1.4), 0], abs=1e-9)
    poses = np.array([np.eye(4), np.eye(4)])
    poses[1, 0, 3] = 1  # so the two segments meet different objects
    found = clear(World((replace(cloud, pose=poses),)), EYE, [3 * AHEAD, 3 * AHEAD])
    assert found.value == pytest.approx(np.exp(-2.8))


def test_a_ray_along_an_endless_slab():
    def tally(draw):
        depth, chance, _ = draw.surfaces(2 * AHEAD, np.tile((1.0, 0, 0), (draw.nodes, 1)))
        return (chance * (depth > 1)).sum(axis=1).mean()

    covers(integrate(world_of(orientation="isotropic"), tally, 16).predict(), np.exp(-0.7), 0.01)


def test_any_of_several_eyes():
    places = np.array([0, 0.02, 0.05, 0.2])
    eyes = np.outer(places, (1, 0, 0))

    def tally(draw):
        return draw.patterns(eyes, 3 * AHEAD, 4096).any(axis=2).mean()

    exact = theory.seen_by_any(3, eyes=places, **SLAB)
    covers(integrate(world_of(), tally, 1, 4096).predict(), exact, 0.03)


def test_gaps_among_disks():
    z, ratios = np.array([3, 1.5, 5]), np.array([0, 0.5, 2])

    def tally(draw):
        return draw.disks(EYE, np.eye(3), np.zeros((1, 2)), z, 0.04 * ratios)[0]

    exact = theory.gap_probability(z[:, None], ratios, **SLAB)
    covers(integrate(world_of(), tally, 1, 1024).predict(), exact, 0.05)


def test_two_rays_among_disks():
    rays = np.array([[(0, 0, 1), (0.01, 0, 1)]])

    def outcomes(table):
        return np.array([table[0, 0, 0], table[0, 0, 1], 2 * table[0, 1, 1], table[1, 1, 0]])

    found = integrate(world_of(), lambda draw: draw.pairs(EYE, rays, [[9]])[0], 1, 2**14)
    covers(found.predict(outcomes), theory.two_ray_outcomes(separation=0.01, **SLAB), 0.03)


def test_lists_of_edges_give_together_what_each_gives_alone():
    rays, edges = np.array([[(0, 0, 1), (0.01, 0, 1)]]), [[1, 2, 3.5], [1.2, 2, np.inf]]

    def tables(lists):
        return Draw(world_of(), 0, 1, 256).pairs(EYE, rays, lists)

    together = tables(edges)
    np.testing.assert_allclose(together, [tables([each])[0] for each in edges], atol=1e-14)
    assert together[0, 1, 2, 1] > 0 and together[1, 3, 3, 0] > 0


def test_the_kernels_own_cosines_and_searches_are_numpys():
    circle, search = numba.njit(lambda t: on_circle(t)), numba.njit(lambda a, x: choose(a, x))
    turns = np.linspace(0, 1, 1001)
    found = [complex(*circle(each)) for each in turns]
    np.testing.assert_allclose(found, np.exp(2j * np.pi * turns), rtol=0, atol=1e-12)
    for count, share in product(range(1, 10), np.arange(-1, 6, 0.5)):
        shares = np.arange(count) // 2
        wanted = min(np.searchsorted(shares, share, side="right"), count - 1)
        assert search(shares, share) == wanted


@pytest.mark.parametrize("shape", ["square", "sphere"])
@pytest.mark.parametrize("depth", [(1, 4), (0, 3)])
def test_the_closed_form_for_two_rays_allows_for_deep_objects(shape, depth):
    slab = {"attenuation": 0.7, "depth": depth, "shape": shape}
    z = np.array([1, 2, *(depth[1] + np.array([-0.1, 0, 1]))])
    rays = np.array([(0, 0, 1), (0.01, 0, 1)])
    world = World(ss.Clutter(equivalent_radius=0.2, **slab).clouds())
    found = clear(world, EYE, z[:, None, None] * rays)
    # Flat objects would be 3% to 10% off.
    formula = theory.joint_depth(z, z, separation=0.01, radius=0.2, **slab)
    np.testing.assert_allclose(formula, found.value, rtol=0.01)


def test_a_mesh_of_a_square_gives_what_a_square_does():
    corners = np.array([(x, y, 0) for x, y in product((-0.5, 0.5), repeat=2)])

    def tally(draw):
        rays = np.tile(AHEAD, (len(draw.points), 1))
        seen, shared = draw.seen_too(EYE, rays, (0.1, 0, 0))
        gaps = draw.disks(EYE, np.eye(3), rays[:32, :2], np.array([2.0]), np.array([0.05]))
        return seen.chance.mean(), shared.mean(), gaps.mean()

    square, mesh = (
        integrate(World((cloud_of(grain, clumps=(3, 0.1)),)), tally, 128, 64).predict()
        for grain in ("square", corners[np.array([(0, 1, 2), (1, 2, 3)])])
    )
    covers(mesh._replace(accuracy=mesh.accuracy + square.accuracy), square.value, 0.08)


@pytest.mark.parametrize("end", [(0, 0, np.inf), (0, np.nan, 3), (0, 3)])
def test_a_segment_needs_a_finite_end(end):
    world = World(ss.Clutter(radius=0.04, attenuation=0.7, depth=(1, 4)).clouds())
    with pytest.raises(ss.InputError, match="ends must be finite points"):
        clear(world, (0, 0, 0), end)
