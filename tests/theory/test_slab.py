"""The plain formulas, against the direct quadrature of tests/plain_theory.py."""

import subprocess
import sys

import numpy as np
import pytest
from plain_theory import Slab, clump_cover, sharp
from scipy.integrate import quad

from scenesim import theory
from scenesim.errors import InputError
from scenesim.theory import paper

PITCH = 2 * np.tan(np.radians(6)) / 1024
SLAB = {"attenuation": 0.7, "depth": (1, 4)}
SQUARES = SLAB | {"radius": 0.04, "shape": "square"}
DISKS = SLAB | {"radius": 0.01}
DISK, SQUARE, SPHERE = Slab("disk", 0.01), Slab("square", 0.04), Slab("sphere", 0.04)
EYES = [0.05, 0, 0.01]


def options(slab):
    return SLAB | {"radius": slab.radius, "shape": slab.shape}


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=5e-5)


def test_survival():
    assert_close(theory.survival([0, 3, np.inf], **SLAB), np.exp([0, -1.4, -2.1]))
    for slab in SQUARE, SPHERE:
        expected = [slab.survival(z) for z in (1, 2, 4)]
        assert_close(theory.survival([1, 2, 4], **options(slab)), expected)


@pytest.mark.parametrize(
    ("slab", "z", "ratio"),
    [*((SQUARE, z, 1) for z in (2, 4, 6)), *((SPHERE, 2, ratio) for ratio in (0, 0.5, 2))],
)
def test_gaps(slab, z, ratio):
    assert_close(theory.gap_probability(z, ratio, **options(slab)), slab.gap(z, ratio))


@pytest.mark.parametrize(
    ("slab", "z"), [(DISK, 1.5), (DISK, 6), (SQUARE, 4), (SQUARE, np.inf), (SPHERE, np.inf)]
)
def test_two_eyes(slab, z):
    expected = slab.binocular(z, 0.05)
    assert_close(theory.binocular(z, iod=0.05, **options(slab)), expected)
    assert_close(theory.binocular_power(z, iod=0.05, **options(slab)), 2 - expected)


def test_the_papers_approximations():
    assert_close(paper.gap_probability(4, 2, **DISKS), DISK.gap(4, 2))
    expected = [Slab("disk", 0.04).kept_in_sight(z, 0.05) for z in (4, 9)]
    assert_close(paper.large_leaf([4, 9], radius=0.04, iod=0.05, **SLAB), expected)
    assert_close(paper.small_leaf(9, **SLAB), np.exp(-2.1))


def test_two_rays():
    found = theory.two_ray_outcomes(16 * PITCH, **SQUARES)
    assert_close(found, SQUARE.two_ray_outcomes(16 * PITCH))
    found = theory.visible_fraction_covariance(4, 4, fov_deg=12, **DISKS)
    assert_close(found, DISK.visible_fraction_variance(4, 12))


def test_many_eyes_and_a_moving_one():
    slab = Slab("square", 0.01)
    assert_close(theory.seen_by_all(3, eyes=EYES, **options(slab)), slab.seen_by_all(3, EYES))
    assert_close(theory.seen_by_any(3, eyes=EYES, **options(slab)), slab.seen_by_any(3, EYES))
    throughout = np.exp(-sharp(3)) * slab.kept_in_sight(3, 0.05)
    assert_close(theory.seen_through_sweep(3, length=0.05, **options(slab)), throughout)
    assert_close(theory.sweep_variance(3, length=0.05, **DISKS), DISK.sweep_variance(3, 0.05))


def test_ross_projection_and_nilson_index():
    leaf, ray = np.radians([60, 40])
    turns = np.linspace(0, 2 * np.pi, 100_000, endpoint=False)
    cosines = np.cos(leaf) * np.cos(ray) + np.sin(leaf) * np.sin(ray) * np.cos(turns)
    assert theory.projection(((leaf, 1),), ray) == pytest.approx(np.abs(cosines).mean(), rel=1e-6)
    index = theory.clumping_index(radius=0.04, children=[20, 1e-6], spread=0.05)
    assert_close(index, [clump_cover(0.04, 20, 0.05) / (20 * np.pi * 0.04**2), 1])


def test_disks_on_one_spot_cover_what_one_does():
    children = np.array([0.01, 1, 1000])
    index = theory.clumping_index(radius=1, children=children, spread=1e-5)
    np.testing.assert_allclose(index, -np.expm1(-children) / children, rtol=1e-4)


def test_densities_integrate_to_the_survival_function():
    in_z = quad(lambda z: theory.depth_density(z, **SLAB), 1, 2.5)[0]
    in_v = quad(lambda v: theory.inverse_depth_density(v, **SLAB), 0.4, 1)[0]
    assert [in_z, in_v] == pytest.approx([1 - np.exp(-0.7 * 1.5)] * 2)


def test_joint_depth_runs_from_one_ray_to_independent_rays():
    joint = theory.joint_depth(2, 3, separation=[0, 1], **DISKS)
    np.testing.assert_allclose(joint, np.exp([-1.4, -2.1]))
    exact, first_order = (
        model.joint_depth(4, 4, separation=PITCH, **DISKS) for model in (theory, paper)
    )
    assert exact == pytest.approx(DISK.both_clear(4, PITCH), rel=1e-6)
    assert first_order == pytest.approx(exact, rel=1e-4)


@pytest.mark.parametrize("shape", ["disk", "square", "sphere"])
@pytest.mark.parametrize("depth", [(1, 4), (0, 3), (0.1, 0.2)])
def test_the_formulas_agree_on_what_one_ray_does(shape, depth):
    slab = {"attenuation": 0.7, "depth": depth, "radius": 0.2, "shape": shape}
    z = np.linspace(0.01, 4.5, 90)
    alone = theory.survival(z, **slab)
    assert_close(theory.gap_probability(z, 0, **slab), alone)
    assert_close(theory.joint_depth(z, z, separation=0, **slab), alone)
    assert_close(theory.seen_by_any(z, eyes=[0, 0], **slab), alone)
    assert_close(theory.two_ray_outcomes(0, **slab).both_escape, theory.survival(np.inf, **slab))
    middles = (np.arange(45_000) + 0.5) * 1e-4  # none is on a face, where the density jumps
    stopped = theory.depth_density(middles, **slab).sum() * 1e-4
    assert stopped == pytest.approx(1 - alone[-1], rel=1e-3)
    # Two eyes are never less alike than independent ones, so no variance is negative.
    for length in 0.01, 1, 500:
        assert (theory.binocular(z, iod=length, **slab) >= alone - 1e-12).all()
        variance = theory.sweep_variance(z, length=length, **slab)
        assert (variance >= -1e-15).all()
        assert (variance <= alone * (1 - alone) + 1e-12).all()


def test_arguments_broadcast():
    grid = {"attenuation": [[0.2], [0.7]], "depth": (1, 4), "radius": [0.01, 0.02, 0.04]}
    table = theory.seen_by_any(3, eyes=EYES, **grid)
    expected = [Slab("disk", radius).seen_by_any(3, EYES) for radius in (0.01, 0.04)]
    np.testing.assert_allclose(table[1, ::2], expected, rtol=1e-5)


def test_integrals_over_many_depths_are_those_of_each():
    z = np.linspace(1.5, 6, 500)
    table = theory.sweep_variance(z, length=[[0.01], [0.05]], **DISKS)
    assert_close(table[1, [0, -1]], [DISK.sweep_variance(end, 0.05) for end in (1.5, 6)])


@pytest.mark.parametrize("options", [DISKS, SQUARES])
def test_nearly_parallel_rays_lose_no_digits(options):
    far = theory.binocular(10.0 ** np.arange(4, 20), iod=0.01, **options)
    parallel = theory.binocular(np.inf, iod=0.01, **options)
    assert (abs(far - parallel) < 1e-10 + 10.0 ** -np.arange(4, 20) * 2).all()


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"attenuation": -1}, "attenuation"),
        ({"depth": (4, 1)}, "depth"),
        ({"depth": 4}, "depth"),
        ({"radius": np.nan}, "radius"),
        ({"radius": None}, "radius"),
        ({"shape": "cube"}, "shape"),
    ],
)
def test_bad_arguments_are_named(change, name):
    with pytest.raises(InputError, match=name):
        theory.survival(2, **SQUARES | change)


def test_importing_loads_no_scipy():
    code = "import sys, scenesim.theory.image; sys.exit('scipy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(("name", "sign"), [("planophile", 1), ("erectophile", -1)])
def test_the_projection_of_named_leaf_angles_is_their_mean_cosine(name, sign):
    tilts, turns = (
        np.meshgrid(*[(np.arange(400) + 0.5) / 400] * 2) * np.c_[[np.pi / 2, np.pi]][..., None]
    )
    cosines = np.cos(tilts) * np.cos(0.5) + np.sin(tilts) * np.sin(0.5) * np.cos(turns)
    mean = np.average(np.abs(cosines), weights=1 + sign * np.cos(2 * tilts))
    assert theory.projection(name, 0.5) == pytest.approx(mean, rel=1e-3)


def test_projection_takes_one_angle_and_refuses_degrees():
    assert theory.projection(0.3, -0.5) == pytest.approx(np.cos(0.3) * np.cos(0.5))
    with pytest.raises(ValueError, match="radians"):
        theory.projection("planophile", 30)
    with pytest.raises(ValueError, match="Did you mean 'planophile'"):
        theory.projection("planophyle", 0.5)
