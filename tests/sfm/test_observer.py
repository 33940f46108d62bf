from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import chisquare, multivariate_normal, norm

from scenesim import sfm
from scenesim.errors import InputError
from scenesim.sfm import posterior as posterior_module

ALPHA = 1e-5  # the false-alarm rate of each statistical test
LARGE = sfm.Observer(field="large")
M = np.array([0.3, 0.1, 0.2, -0.2, 0.5, 0.1])
THETA = sfm.theta_from_orientation(40, 70)
PHI = sfm.flow_components(THETA, -M)

quick = settings(derandomize=True, deadline=None, max_examples=20, database=None)


def vectors(length):
    return st.lists(st.floats(-0.8, 0.8), min_size=length, max_size=length).map(np.array)


def read_outs(posterior, tilt_deg):
    means = [
        np.log(posterior.mean_tan_slant()),
        np.radians(posterior.mean_slant_deg()),
        np.radians(posterior.mean_folded_error_deg(tilt_deg)),
    ]
    histogram = posterior.tilt_error_histogram(tilt_deg, kind="signed")
    return np.concatenate([np.stack(means, axis=-1), histogram], axis=-1)


def test_closed_form_matches_a_sum_over_motion():
    observer = sfm.Observer(sd_t=0.2, sd_w=0.3, sd0=0.7, sd1=0.6, sd2=0.5)
    nodes, weights = np.polynomial.hermite_e.hermegauss(8)
    index = np.indices((8,) * 6).reshape(6, -1).T
    own, prior = nodes[index] * observer.motion_sd, (weights / weights.sum())[index].prod(axis=1)
    flows = (own - M) @ sfm.flow_matrix(THETA).T
    total = prior @ norm.pdf(PHI, flows, observer.noise_sd).prod(axis=1)
    assert_allclose(observer.posterior(PHI, M).log_likelihood(40, 70), np.log(total), atol=2e-5)


@pytest.mark.parametrize("flow_noise", ["model", "fit", "both"])
def test_masses_and_object_motion_match_plain_gaussian_algebra(flow_noise):
    def lopsided(slant_deg, tilt_deg):
        return 1.5 + np.sin(np.radians(tilt_deg)) * slant_deg / 90

    root = np.random.default_rng(0).normal(0, 0.1, (8, 8))
    extra = None if flow_noise == "model" else root @ root.T
    observer = LARGE.replace(flow_noise=flow_noise, grid=(6, 12), prior=lopsided)
    noise = np.diag(LARGE.noise_sd**2) * (flow_noise != "fit") + (0 if extra is None else extra)
    slant, tilt = np.meshgrid(np.arange(7.5, 90, 15), np.arange(15, 360, 30), indexing="ij")
    prior = np.diag(observer.motion_sd**2)
    densities, means, squares = [], [], []
    for flow in sfm.flow_matrix(sfm.theta_from_orientation(slant, tilt)).reshape(-1, 8, 6):
        covariance = flow @ prior @ flow.T + noise
        gain = prior @ flow.T @ np.linalg.inv(covariance)
        densities.append(multivariate_normal.pdf(PHI, -flow @ M, covariance))
        means.append(gain @ (PHI + flow @ M))
        squares.append(prior - gain @ flow @ prior + np.outer(means[-1], means[-1]))
    mass = densities * (np.sin(np.radians(slant)) * lopsided(slant, tilt)).ravel()
    mass /= mass.sum()

    posterior = observer.posterior(PHI, M, extra)
    assert_allclose(posterior.orientation(6, 12).mass.ravel(), mass, atol=1e-11)
    motion, mean = posterior.object_motion(), mass @ means
    assert_allclose(motion.mean, mean, atol=1e-10)
    expected = np.tensordot(mass, squares, 1) - np.outer(mean, mean)
    assert_allclose(motion.covariance, expected, atol=1e-10)


@quick
@given(vectors(8), vectors(6), st.floats(0, 360))
def test_rolling_the_stimulus_rolls_the_posterior(phi, m, angle):
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    turn = np.array([[cos, -sin], [sin, cos]])
    gradient = turn @ phi[2:6].reshape(2, 2) @ turn.T
    rolled_phi = np.concatenate([turn @ phi[:2], gradient.ravel(), turn @ phi[6:]])
    rolled_m = np.concatenate([turn @ m[:2], m[2:3], turn @ m[3:5], m[5:]])
    rolled = read_outs(LARGE.posterior(rolled_phi, rolled_m), 20 + angle)
    assert_allclose(rolled, read_outs(LARGE.posterior(phi, m), 20), atol=1e-4)


@quick
@given(vectors(8), vectors(6), st.floats(1e-3, 1e3))
def test_scaling_everything_changes_nothing(phi, m, k):
    scaled = sfm.Observer(sd_t=0.3 * k, sd_w=1.2 * k, sd0=k, sd1=0.025 * k, sd2=0.2 * k)
    found = read_outs(scaled.posterior(k * phi, k * m), 20)
    assert_allclose(found, read_outs(LARGE.posterior(phi, m), 20), atol=1e-9)


@quick
@given(vectors(2), vectors(6), vectors(6), vectors(3))
def test_a_known_eye_rotation_changes_nothing(theta, x, m, turn):
    eye = np.concatenate([-np.cross(turn, (0, 0, 1)), turn])
    turning = LARGE.posterior(sfm.flow_components(theta, x - eye), m + eye)
    still = LARGE.posterior(sfm.flow_components(theta, x), m)
    assert_allclose(read_outs(turning, 20), read_outs(still, 20), atol=1e-9)


@pytest.mark.parametrize(
    "changes",
    [
        {"sd_t": 0.02, "sd_w": 0.05},
        {"sd_t": 0, "sd2": np.inf, "sd1": 0.01},
        {"sd0": 0.01, "sd1": 0.005, "sd2": 0.01},
        {"prior": lambda slant, tilt: (slant < 50) & (tilt < 100)},
        {"prior": sfm.OrientationPrior(exponent=-20, concentration=300, tilt_deg=100)},
    ],
)
def test_the_grid_follows_a_narrow_posterior(changes):
    observer = LARGE.replace(**changes)
    fine = observer.replace(grid=sfm.PolarGrid(slants=900, tilts=1800, tilt_deg=70))
    expected = read_outs(fine.posterior(PHI, M), 70)
    assert_allclose(read_outs(observer.posterior(PHI, M), 70), expected, atol=3e-4)


@pytest.mark.parametrize("flow_noise", ["model", "fit"])
@pytest.mark.parametrize("sd", [1e-4, 1e-7])
def test_two_spikes_get_the_weights_of_laplaces_method(sd, flow_noise):
    # Planar flow has two exact readings, which swap the normal with the eye's velocity.
    velocity = M[:3] + np.cross(M[3:], (0, 0, 1))
    thetas = np.array([THETA, -velocity[:2] / velocity[2]])
    observer = sfm.Observer(sd0=sd, sd1=sd, sd2=sd, flow_noise=flow_noise)
    weights = []
    for theta in thetas:
        flow = sfm.flow_matrix(theta)
        x = np.linalg.lstsq(flow, PHI)[0]
        assert_allclose(flow @ x, PHI, atol=1e-12)
        jacobian = np.column_stack([flow, *((sfm.flow_matrix(theta + np.eye(2)) - flow) @ x)])
        prior = norm.pdf(x, -M, observer.motion_sd).prod() * (1 + theta @ theta) ** -1.5
        weights.append(prior / abs(np.linalg.det(jacobian)))
    weights = np.array(weights) / sum(weights)
    assert weights.min() > 1e-3
    posterior = observer.posterior(PHI, M, sd**2 * np.eye(8) if flow_noise == "fit" else None)
    assert_allclose(posterior.mean_tan_slant(), weights @ np.hypot(*thetas.T), rtol=1e-4)
    assert_allclose(posterior.reversal_rate(140), weights[1], rtol=1e-3)  # tilts are 70 and 21


@pytest.mark.parametrize("cache_bytes", [0, 1e9])
def test_a_batch_equals_its_trials_one_by_one(monkeypatch, cache_bytes):
    monkeypatch.setattr(posterior_module, "CHUNK", 4)
    monkeypatch.setattr(posterior_module, "CACHE_BYTES", cache_bytes)
    speeds = np.array([0, 0.1, 1, 5, 300])[:, None, None]  # they need different grids
    phi, m = speeds * PHI, speeds * M * np.array([[1], [0.5]])
    tilts = np.linspace(-400, 400, 10).reshape(5, 2)
    observer = LARGE.replace(prior=sfm.OrientationPrior(concentration=2))
    batch = read_outs(observer.posterior(phi, m), tilts)
    for i, j in np.ndindex(5, 2):
        alone = read_outs(observer.posterior(phi[i, 0], m[i, j]), tilts[i, j])
        assert_allclose(batch[i, j], alone, atol=1e-7)
    assert observer.posterior(np.empty((0, 8))).reversal_rate(0).shape == (0,)


def test_a_huge_batch_loses_little_by_packing(monkeypatch):
    phi = np.outer([0.1, 1, 5], PHI)
    exact = read_outs(LARGE.posterior(phi, M), 33)
    monkeypatch.setattr(posterior_module, "PACKED_FROM", 1)
    assert 0 < abs(read_outs(LARGE.posterior(phi, M), 33) - exact).max() < 2e-5


def test_later_read_outs_solve_nothing(monkeypatch):
    posterior = LARGE.posterior(PHI, M)
    expected = read_outs(LARGE.posterior(PHI, M), 33)
    posterior.top_far()
    monkeypatch.delattr(posterior_module.Solver, "solve")
    assert_allclose(read_outs(posterior, 33), expected)


def test_signed_errors_run_counterclockwise():
    precise = LARGE.replace(sd_t=0.01, sd_w=0.01, sd1=0.002).posterior(PHI, M)
    for kind, true_tilt, start in [
        ("signed", 107, -45),
        ("absolute", 107, 30),
        ("folded", 230, 15),
    ]:
        likeliest = precise.tilt_error_histogram(true_tilt, kind=kind).argmax()
        assert sfm.tilt_error_edges(kind)[likeliest] == start


def test_samples_follow_the_posterior_even_from_a_coarse_grid():
    rng = np.random.default_rng(3)
    slant, tilt = LARGE.replace(grid=(15, 24)).posterior([PHI, -PHI], M).sample(rng, 40_000)

    def p_value(observer):
        cells = observer.posterior(PHI, M).orientation(30, 48)
        edges = cells.slant_edges_deg, cells.tilt_edges_deg
        counts, expected = np.histogram2d(slant[0], tilt[0], edges)[0], 40_000 * cells.mass
        rare = expected < 10
        return chisquare(*(np.append(x[~rare], x[rare].sum()) for x in (counts, expected))).pvalue

    assert p_value(LARGE.replace(grid=(600, 960))) > ALPHA
    assert p_value(LARGE.replace(grid=(15, 24))) < ALPHA  # the coarse cells themselves


def test_motion_samples_have_the_mixtures_moments():
    motion = LARGE.posterior(PHI, M).self_motion(prior_sd=(1, 1, 1, 0.5, 0.5, 0.5))
    draws = motion.sample(np.random.default_rng(4), 20_000)
    limit = norm.isf(ALPHA / 24) / np.sqrt(len(draws))
    squares = (draws - motion.mean) ** 2
    assert (abs(draws.mean(axis=0) - motion.mean) < limit * motion.sd).all()
    assert (abs(squares.mean(axis=0) - motion.sd**2) < limit * squares.std(axis=0)).all()
    assert (abs(squares.mean(axis=0) - 1.2 * motion.sd**2) > limit * squares.std(axis=0)).all()


exact = np.vectorize(Decimal, otypes=[object])


def exact_motion(observer, theta):
    """The mean and covariance of object motion at one orientation, in decimals."""
    flow, prior = exact(sfm.flow_matrix(theta)), np.diag(exact(observer.motion_sd) ** 2)
    rows = np.hstack([flow @ prior @ flow.T + np.diag(exact(observer.noise_sd) ** 2), flow @ prior])
    for i in range(8):
        pivot = rows[i] / rows[i, i]
        rows -= np.outer(rows[:, i], pivot)
        rows[i] = pivot
    gain = rows[:, 8:].T
    return gain @ (exact(PHI) + flow @ exact(M)), prior - gain @ flow @ prior


@pytest.mark.parametrize(("sd1", "sd2", "sd_t"), [(2e-7, 2e-7, 0.3), (2e-7, 5, 0.3), (1e-3, 1, 0)])
def test_object_motion_stays_accurate_when_the_noise_is_tiny(sd1, sd2, sd_t):
    observer = sfm.Observer(sd0=sd1, sd1=sd1, sd2=sd2, sd_t=sd_t, grid=(9, 18))
    posterior = observer.posterior(PHI, M)
    solved = next(posterior.solutions())
    kept = solved.mass[0] > 1e-12
    with localcontext(prec=70):
        masses = exact(solved.mass[0, kept])
        masses /= masses.sum()
        cells = [exact_motion(observer, theta) for theta in solved.grid.theta[kept]]
        means, within = map(np.array, zip(*cells, strict=True))
        mean = masses @ means
        between = (means - mean).T * masses @ (means - mean)
        covariance = (np.tensordot(masses, within, 1) + between).astype(float)
    motion, sd = posterior.object_motion(), np.sqrt(np.diag(covariance))
    assert (abs(motion.mean - mean.astype(float)) <= 1e-6 * sd).all()
    assert (abs(motion.covariance - covariance) <= 1e-6 * np.outer(sd, sd)).all()


def test_a_batch_has_the_motions_and_likelihoods_of_its_trials():
    rng = np.random.default_rng(0)
    phi, m = PHI * rng.uniform(0.1, 3, (4, 1)), rng.normal(M, 0.02, (4, 6))
    sharp = LARGE.replace(sd0=0.01, sd1=0.01)
    batch, alone = sharp.posterior(phi, m), list(map(sharp.posterior, phi, m))
    motion = batch.object_motion()
    assert_allclose(
        motion.covariance, [own.object_motion().covariance for own in alone], atol=1e-12
    )
    draws = motion.sample(rng, 1500)
    assert (
        abs(draws.mean(axis=1) - motion.mean) < norm.isf(ALPHA / 48) * motion.sd / 1500**0.5
    ).all()
    shown, thetas = np.array([0, 0, 0, 0, 0, 3, 1, 1, 0]), rng.normal(size=(9, 2))
    expected = [
        alone[trial].log_likelihood(*sfm.orientation_from_theta(theta))
        for trial, theta in zip(shown, thetas, strict=True)
    ]
    assert_allclose(batch.likelihood.at_each(shown, thetas), expected)


def test_without_flow_the_posterior_is_the_prior():
    blind = {"sd0": np.inf, "sd1": np.inf, "sd2": np.inf}
    uniform = sfm.Observer(**blind).posterior(PHI)
    assert_allclose(uniform.mean_slant_deg(), np.degrees(1))
    assert_allclose(uniform.log_density(30, 10), -np.log(2 * np.pi))
    flat = sfm.Observer(**blind, prior={"exponent": -2}).posterior(PHI)
    assert_allclose(flat.mean_tan_slant(), np.pi / 2)


POSTERIOR = LARGE.posterior([PHI, PHI])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sfm.Observer().posterior(PHI), "needs field"),
        (lambda: sfm.Observer(field="small", aperture_deg=8), "not both"),
        (lambda: sfm.Observer(sd1=0), "sd1"),
        (lambda: sfm.Observer(sd2=np.nan), "sd2"),
        (lambda: sfm.Observer(sd_w=-1), "sd_w"),
        (lambda: sfm.Observer(grid="latice"), "lattice"),
        (lambda: sfm.Observer(grid="lattice", sd_t=0), "sd_t > 0"),
        (lambda: LARGE.posterior(PHI[:6]), r"phi must have shape \(..., 8\)"),
        (lambda: LARGE.posterior([PHI, PHI * np.nan]), r"finite, got nan at index \[1, 0\]"),
        (lambda: LARGE.posterior(PHI * 1e200), "at most"),
        (lambda: LARGE.posterior([PHI] * 2, [M] * 3), "broadcast"),
        (lambda: LARGE.posterior(PHI, M, np.eye(8)), "flow_noise"),
        (lambda: LARGE.replace(flow_noise="both").posterior(PHI), "give covariance"),
        (lambda: LARGE.replace(flow_noise="fit").posterior(PHI, M, -np.eye(8)), "semidefinite"),
        (lambda: LARGE.replace(prior=lambda s, t: 0).posterior(PHI).top_far(), "prior is zero"),
        (lambda: LARGE.replace(prior=lambda s, t: -s).posterior(PHI).top_far(), "0 or more"),
        (lambda: LARGE.replace(grid="square").posterior(PHI).object_motion(), "polar grid"),
        (lambda: POSTERIOR.reversal_rate([1, 2, 3]), "tilt_deg"),
        (lambda: POSTERIOR.reversal_rate(np.nan), "tilt_deg"),
        (lambda: POSTERIOR.tilt_error_histogram(0, bin_deg=7), "divide 180"),
        (lambda: POSTERIOR.top_far(bias=1), "bias"),
        (lambda: POSTERIOR.sample(0), "rng"),
        (lambda: POSTERIOR.sample(np.random.default_rng(0), 10**10), "4 GB"),
        (lambda: POSTERIOR.orientation(slant_bins=[10, 0]), "rising"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
