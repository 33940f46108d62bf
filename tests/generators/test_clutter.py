"""Each statistical check here raises a false alarm on about 1 seed in 100,000."""

import numpy as np
import pytest
from scipy import stats

import scenesim as ss
from scenesim.generators.orientations import DE_WIT, draw_axes
from scenesim.generators.sizes import MixedSizes

ALPHA = 1e-5
EYES = ss.eye_pair(ss.Camera(fov_deg=12, resolution=(32, 32)), 0.05)


def clutter(**settings):
    return ss.Clutter(**{"radius": 0.04, "attenuation": 0.7, "depth": (1, 4)} | settings)


def escapes(description, camera, scenes):
    rng = np.random.default_rng(0)
    views = (ss.render(ss.Scene(description.sample(camera, rng)), camera) for _ in range(scenes))
    return np.array([view.ids < 0 for view in views])


def assert_chance(hits, chance):
    assert stats.binomtest(int(hits.sum()), hits.size, chance).pvalue > ALPHA


def test_as_many_rays_escape_at_the_edges_of_the_image_as_in_the_middle():
    # Its 16 rays are further apart than a disk is wide, and so are independent.
    camera = ss.Camera(fov_deg=30, resolution=(4, 4))
    disks = ss.Clutter(radius=0.1, density=8, depth=(2, 8))
    clear, chance = escapes(disks, camera, 3000), np.exp(-8 * np.pi * 0.1**2 * (8 - 2))
    assert_chance(clear[:, 1:3, 1:3], chance)
    assert_chance(clear[:, ::3, ::3], chance)
    assert stats.binomtest(int(clear.sum()), clear.size, chance**1.1).pvalue < ALPHA


@pytest.mark.parametrize("angle_deg", [0, 57.5])
def test_leaf_area_index_gives_beers_law(angle_deg):
    leaves = ss.Clutter(shape="square", width=0.1, leaf_area_index=3, depth=(1, 2))
    along = np.tan(np.radians(angle_deg))
    camera = ss.Camera(fov_deg=0.01, resolution=(1, 1), look_at=(along, 0, 1))
    assert_chance(escapes(leaves, camera, 5000), np.exp(-0.5 * 3 / np.cos(np.radians(angle_deg))))


CANOPY = {"radius": 0.05, "orientation": "isotropic", "leaf_area_index": 3, "depth": (-1, 1)}


@pytest.mark.parametrize(
    ("bounds", "look_at"),
    [
        ({"axis": (0, 1, 0), "x_range": (-1, 1), "y_range": (-4, -3.5)}, (0, -1, 0)),
        ({"axis": (-2, 0, 0), "x_range": (2, 2.3), "y_range": (-1, 1)}, (1, 0, 0)),
        ({"axis": (0, 1, 1), "depth": (1, 2)}, (0, 1, 1)),
        ({"axis": (0, 1, 0), "leaf_area_axis": (0, 0, 1), "depth": (1, 2)}, (0, 0, 1)),
    ],
)
def test_leaf_area_is_counted_along_its_axis(bounds, look_at):
    camera = ss.Camera(fov_deg=0.01, resolution=(1, 1), look_at=look_at)
    assert_chance(escapes(ss.Clutter(**CANOPY | bounds), camera, 1500), np.exp(-3 / 2))


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ({"axis": (0, 1, 0), "x_range": (-1, 1)}, "endless that way: bound it with y_range"),
        ({"axis": (0, 1, 1), "y_range": (-1, 1)}, "at a slant"),
    ],
)
def test_leaf_area_needs_one_length_along_its_axis(bounds, message):
    with pytest.raises(ss.InputError, match=message):
        ss.Clutter(**CANOPY | bounds)


@pytest.mark.parametrize(
    ("clumps", "message"),
    [
        ({"size": 1e-6, "spread": 0.05}, "clumps.size counts objects"),
        ({"size": 20, "spread": 5}, "clumps.spread is in metres"),
    ],
)
def test_clumps_that_would_be_drawn_in_vain_are_refused(clumps, message):
    leaves = ss.Clutter(radius=0.04, attenuation=0.7, depth=(1, 4), clumps=clumps)
    with pytest.raises(ss.InputError, match=message):
        leaves.sample(EYES, 0)


def test_the_count_is_poisson_and_little_is_sampled_beyond_the_views():
    rng, disks = np.random.default_rng(1), clutter()
    counts = np.array([len(disks.sample(EYES, rng)) for _ in range(2000)])
    assert (
        ALPHA
        < stats.chi2.sf(counts.var() * len(counts) / counts.mean(), len(counts) - 1)
        < 1 - ALPHA
    )
    z = np.linspace(1, 4, 1000)
    side = 2 * (z * np.tan(np.radians(6)) + 0.04)
    needed = disks.mean_density * np.trapezoid(side * (side + 0.05), z)
    assert needed < counts.mean() < 1.06 * needed


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"shape": "square", "radius": None, "width": 0.2},
        {"shape": "sphere", "radius": {"uniform": [0.02, 0.1]}},
        {"clumps": {"size": 5, "spread": 0.05}},
    ],
)
def test_the_margin_holds_every_object_that_a_wider_sample_shows(settings):
    rng, described = np.random.default_rng(2), clutter(**settings, attenuation=0.1)
    eyes = ss.eye_pair(ss.Camera(fov_deg=12, resolution=(128, 96), look_at=(0.3, 0.1, 1)), 0.2)
    narrow = described.sample(eyes, rng).volume
    lows, sizes = narrow.boxes
    for _ in range(30):
        wide = described.sample([*eyes, ss.Camera(fov_deg=70, resolution=(8, 8))], rng)
        shown = np.unique([ss.render(ss.Scene(wide), eye).ids for eye in eyes])
        centers = wide.centers[shown[shown >= 0], None]
        assert ((centers >= lows) & (centers <= lows + sizes)).all(axis=2).any(axis=1).all()


def test_looking_where_nothing_was_sampled_is_refused():
    left, right = EYES
    scene = ss.Scene(clutter().sample([right], np.random.default_rng(3)))
    view = ss.render(scene, right)
    ss.render(scene, ss.Camera(fov_deg=5, resolution=(9, 9), position=(0, 0, -0.3)))  # lies within
    ss.render(scene, ss.Camera(fov_deg=50, resolution=(9, 9), look_at=(0, 0, -1)))  # looks away
    for look in (
        lambda: ss.render(scene, left),
        lambda: ss.render(scene, ss.Camera(fov_deg=13, resolution=(9, 9), position=right.position)),
        lambda: ss.occluded(scene, view, left.position),
        lambda: ss.render(
            ss.Scene(scene.shapes[0].replace(motion=ss.Motion((1, 0, 0)))).at(1), right
        ),
    ):
        with pytest.raises(ss.InputError, match="Pass every camera"):
            look()


def test_a_view_along_the_slab_needs_bounded_clutter():
    sideways, rng = (
        ss.Camera(fov_deg=40, resolution=(9, 9), look_at=(1, 0, 0)),
        np.random.default_rng(4),
    )
    with pytest.raises(ss.InputError, match="x_range and y_range"):
        clutter(depth=(-1, 1)).sample(sideways, rng)
    box = clutter(depth=(-1, 1), x_range=(1, 9), y_range=(-2, 2)).sample(sideways, rng)
    assert (ss.render(ss.Scene(box), sideways).ids >= 0).any()


@pytest.mark.parametrize("orientation", ["isotropic", *DE_WIT])
def test_normals_follow_their_distribution_about_any_axis(orientation):
    axis = np.array([1, -2, 2]) / 3
    axes = draw_axes(orientation, axis, 20_000, np.random.default_rng(5))
    strength, frequency = DE_WIT.get(orientation, (0, 1))

    def cdf(angle):
        if orientation == "isotropic":
            return 1 - np.cos(angle)
        return 2 / np.pi * (angle + strength * np.sin(frequency * angle) / frequency)

    assert stats.kstest(np.arccos(np.abs(axes[2] @ axis)), cdf).pvalue > ALPHA
    np.testing.assert_allclose(np.cross(axes[0], axes[1]), axes[2], atol=1e-12)


@pytest.mark.parametrize("exponent", [0, 1, 3])
def test_power_law_sizes_and_their_quadrature_agree_with_the_density(exponent):
    sizes = MixedSizes(power_law=(0.01, 0.1), exponent=exponent)
    grid = np.linspace(0.01, 0.1, 100_001)
    cdf = np.cumsum(grid**-exponent) / np.sum(grid**-exponent)
    drawn = sizes.draw(20_000, np.random.default_rng(6))
    assert stats.kstest(drawn, lambda x: np.interp(x, grid, cdf)).pvalue > ALPHA
    nodes, weights = sizes.nodes()
    assert weights @ nodes**2 == pytest.approx(
        np.average(grid**2, weights=grid**-exponent), rel=1e-3
    )


def test_equivalent_radius_and_attenuation_give_the_papers_squares():
    squares = ss.Clutter(shape="square", equivalent_radius=0.04, attenuation=0.7, depth=(1, 4))
    assert squares.mean_density == pytest.approx(0.7 / (np.pi * 0.04**2))
    half_u = squares.sample(EYES, np.random.default_rng(7)).half_u
    width = np.sqrt(2 * np.pi * 0.04**2)  # a random square shows half its area
    np.testing.assert_allclose(2 * np.linalg.norm(half_u, axis=1), width, rtol=1e-6)


def test_at_a_wide_angle_every_sphere_that_touches_the_view_is_kept():
    camera = ss.Camera(fov_deg=140, resolution=(8, 8))
    spheres = ss.Clutter(shape="sphere", radius=0.2, density=1, depth=(1, 2))
    volume = spheres.sample(camera, np.random.default_rng(8)).volume
    along, outward = (np.array([np.sin(a), 0, np.cos(a)]) for a in np.radians([70, 160]))
    assert volume.holds(5 * along + [[0.199], [0.201]] * outward, 0.2).tolist() == [True, False]
    # The boxes that centres are drawn in must hold every such centre too, at every depth.
    centers = np.linspace(3.6, 6.3, 200)[:, None] * along + 0.199 * outward
    lows, sizes = volume.boxes
    assert (
        ((centers[:, None] >= lows) & (centers[:, None] <= lows + sizes))
        .all(axis=2)
        .any(axis=1)
        .all()
    )


def test_a_scattered_mesh_hides_as_much_as_squares_of_its_shape(tmp_path):
    (tmp_path / "tile.obj").write_text("v 5 0 5\nv 6 0 5\nv 6 0 6\nv 5 0 6\nf 1 2 3 4\n")
    mesh = {"path": tmp_path / "tile.obj", "scale": 0.3}
    ray = ss.Camera(fov_deg=0.01, resolution=(1, 1))
    for orientation, shown in (("isotropic", 0.5), ("facing", 1)):
        tiles = ss.Clutter(
            shape="mesh", mesh=mesh, leaf_area_index=3, depth=(1, 2), orientation=orientation
        )
        assert_chance(escapes(tiles, ray, 2500), np.exp(-3 * shown))


def test_views_far_from_the_origin_are_not_refused():
    eyes = ss.eye_pair(ss.Camera(fov_deg=13, resolution=(4, 4)), 0.05)
    scene = ss.Scene(
        clutter(radius=100, attenuation=1e-4, depth=(1e4, 1e5)).sample(
            eyes, np.random.default_rng(9)
        )
    )
    assert ss.occluded(scene, ss.render(scene, eyes[1]), (-0.025, 0, 0)).shape == (4, 4)
