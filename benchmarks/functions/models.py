"""The theory's formulas, the observer, and the fits to people's responses."""

import inspect
from functools import partial

import numpy as np
import statsmodels.api as sm

import scenesim as ss
from benchmarks import observer, responses

SLAB = {"attenuation": 0.7, "depth": (1, 4), "radius": 0.02, "iod": 0.06, "length": 0.1}
OTHERS = {"eyes": (0, 0.03, 0.06), "fov_deg": 12, "inclinations": "planophile", "children": 20}
FORMULAS = [
    ["survival", "depth_density", "inverse_depth_density"],
    ["binocular", "binocular_power"],
    ["seen_by_all", "seen_by_any", "seen_through_sweep"],
    ["gap_probability"],
    ["joint_depth"],
    ["two_ray_outcomes"],
    ["sweep_variance"],
    ["visible_fraction_covariance"],
    ["projection", "clumping_index"],
]


def formulas(count, _):
    z = np.linspace(1.1, 3.9, count)
    varied = {"z": z, "z_other": z[::-1], "v": 1 / z, "ratio": z / 2, "angle": z / 3}
    known = SLAB | OTHERS | varied | {"separation": z / 200, "spread": z / 50}

    def call(functions):
        keys = [inspect.signature(each).parameters.keys() & known for each in functions]
        pairs = list(zip(functions, keys, strict=True))
        return lambda: [each(**{key: known[key] for key in own}) for each, own in pairs]

    groups = {
        ", ".join(f"`{name}`" for name in names): [getattr(ss.theory, name) for name in names]
        for names in FORMULAS
    }
    paper = "gap_probability", "joint_depth", "large_leaf", "small_leaf"
    groups["the paper's four"] = [getattr(ss.theory.paper, name) for name in paper]
    for name, functions in groups.items():
        floor = call([ss.theory.survival] * len(functions))
        yield name, "as many of `survival`", call(functions), floor


def fits(count, _):
    """The trials repeat 60 stimuli."""
    rng, sfm = np.random.default_rng(0), ss.sfm
    phi, m, tilt_deg = (np.repeat(each, count // 60, axis=0) for each in observer.stimuli(60))
    model = sfm.Observer(field="small", grid=(observer.SLANTS, observer.TILTS))
    distinct = observer.stimuli(count // 10)
    yield (
        "`Observer.posterior` and four read-outs, for a tenth",
        "NumPy's solves",
        partial(observer.read_outs, model, *distinct),
        partial(observer.numpy_solves, model, *distinct),
    )
    posterior = "a posterior a trial", lambda: model.posterior(phi, m).mean_slant_deg()
    respond = partial(sfm.simulate_responses, phi, m, aperture_deg=8, rng=rng)
    yield "`simulate_responses`", posterior[0], respond, posterior[1]
    few = observer.stimuli(count // 60)[:2]
    yield (
        "`Posterior.object_motion`, for a sixtieth",
        "their posteriors",
        lambda: model.posterior(*few).object_motion().mean,
        lambda: model.posterior(*few).mean_slant_deg(),
    )
    slant, tilt = respond()
    fit = partial(sfm.fit_observer, phi, m, aperture_deg=8, slant_deg=slant, tilt_deg=tilt)
    yield "`fit_observer`", posterior[0], fit, posterior[1]

    def convert():
        theta = sfm.theta_from_orientation(45, tilt_deg)
        return sfm.flow_components(theta, m), sfm.orientation_from_theta(theta), sfm.heading_deg(m)

    yield (
        "the observer's conversions",
        "drawing `flow_matrix`'s numbers",
        convert,
        partial(rng.random, (count, 48)),
    )

    fit = partial(ss.fit_trials, responses.reports(count))
    yield "`fit_trials`, `fit_subjects`", posterior[0], fit, posterior[1]
    choices = responses.choices(count)
    is_right = choices["response"] == choices["correct_answer"]
    probit = sm.families.Binomial(sm.families.links.Probit())
    yield (
        "`fit_choices`",
        "statsmodels' probit, without lapses",
        partial(ss.fit_choices, choices),
        lambda: sm.GLM(1 * is_right, choices["difference"], probit).fit().conf_int(),
    )
