"""Every kind of generator and of measure."""

from functools import partial

import numpy as np
import trimesh

import scenesim as ss
from scenesim.runs.plan import Plan

CLUTTERS = {
    "disks": {},
    "squares": {"shape": "square"},
    "spheres": {"shape": "sphere"},
    "planophile leaves": {"orientation": "planophile"},
    "power-law sizes": {"equivalent_radius": {"power_law": (0.002, 0.03), "exponent": 3}},
    "clumps": {"clumps": {"size": 20, "spread": 0.03}},
}
DRAWS = "NumPy draws as many numbers"


def numbers_in(shapes):
    """How many floats describe some shapes."""
    holders = [*shapes, *(shape.mesh for shape in shapes if isinstance(shape, ss.Instances))]
    arrays = [value for each in holders for value in vars(each).values()]
    return sum(each.size for each in arrays if isinstance(each, np.ndarray) and each.dtype == float)


def generators(count, folder):
    rng = np.random.default_rng(0)
    eyes = ss.eye_pair(ss.Camera(fov_deg=20, resolution=(8, 8)), 0.05)
    slab = {"equivalent_radius": 0.004, "density": count / 2.9, "depth": (1, 4)}  # of 2.9 m³
    samplers = {
        name: partial(ss.Clutter(**slab | more).sample, eyes) for name, more in CLUTTERS.items()
    }
    for preset in "broadleaf", "conifer":
        samplers[f"a {preset} tree"] = ss.Tree(preset=preset, leaf_count=count).sample
    samplers["a forest, with a tree for 100 objects"] = ss.Forest(count=count // 100).sample
    for name, sample in samplers.items():
        numbers = numbers_in(ss.Scene(sample(rng)).shapes)
        yield name, DRAWS, partial(sample, rng), partial(rng.random, numbers)

    side = round((count / 4) ** 0.5)
    trimesh.creation.uv_sphere(count=(side, side)).export(path := folder / "ball.glb")
    load = partial(trimesh.load_mesh, path, process=False)
    yield "`read_mesh`", "trimesh", partial(ss.formats.meshes.read_mesh, path), load
    ball = ss.PlacedMesh(path=str(path)).place()
    save = partial(ss.formats.scenes.save_scene, ss.Scene(ball), folder / "saved.glb")
    bare = partial(trimesh.Trimesh, ball.vertices, ball.faces, process=False)
    yield "`save_scene`", "trimesh", save, lambda: bare().export(folder / "bare.glb")


def every_view(trial):
    return [eye.depth for frame in range(len(trial.setup.frames)) for eye in trial.eyes(frame)]


# What a measure cannot do without, besides drawing the scene.
VIEW = "its view", lambda trial: trial.depth
HIDDEN = "its view and occlusion", lambda trial: trial.hidden
FLOW = "its view and flow", lambda trial: trial.flow
VIEWS = "a view for each eye and frame", every_view
PICTURES = "two pictures", lambda trial: [eye.image() for eye in trial.eyes()]
MEASURES = {
    "depth": VIEW,
    "gaps": VIEW,
    "morphology": VIEW,
    "neighbors": VIEW,
    "binocular": HIDDEN,
    "disparity": HIDDEN,
    "disparity_steps": VIEW,
    "retinal_disparity": HIDDEN,
    "monocular_zones": HIDDEN,
    "ordering": HIDDEN,
    "speed": FLOW,
    "viewpoints": VIEWS,
    "views": VIEWS,
    "function": VIEW,
    "stereo_error": PICTURES,
    "flow_error": PICTURES,
}
OPTIONS = {
    "function": {"function": lambda trial: trial.depth[0, 0] < 2},
    "stereo_error": {"function": lambda left, _: np.full(left.shape[:2], 9.5), "divisor": 1},
    "flow_error": {"function": lambda first, _: np.full((*first.shape[:2], 2), 0.5), "divisor": 1},
}
BUILT_IN = {  # the kinds that need a study of their own, with only its first variant
    "targets": ("two-targets", VIEWS, {}),
    "task": ("which-is-nearer", VIEW, {"task.differences": [0.1], "task.observers": ["range"]}),
    "canopy": ("canopy", VIEW, {}),
    "sfm": ("shear", FLOW, {"measures.sfm.aperture_deg": 7}),
}


def studies(resolution):
    """Yield a study for each kind of measure, with its floor."""
    bare = {"viewer.resolution": resolution, "measures": "none"}
    for kind, floor in MEASURES.items():
        own = {f"measures.{kind}": {"kind": kind, **OPTIONS.get(kind, {})}}
        yield kind, ss.load_study("moving-viewer", set=bare).with_settings(own), floor
    for kind, (name, floor, more) in BUILT_IN.items():
        lone = {"viewer.resolution": resolution, "conditions": "none", "sweep": "none"}
        yield kind, ss.load_study(name, set=lone | more), floor


def measures(resolution, _):
    for kind, study, (name, floor) in studies(resolution):
        count = partial(Plan(study).measure, range(1))
        yield f"a scene with `{kind}`", name, count, lambda s=study, f=floor: f(s.trial(0))


def verdicts(resolution, _):
    """Theory is paid once a run, and hardly depends on its size."""
    for kind, study, _ in studies(resolution):
        if kind not in ("views", "disparity_steps", *OPTIONS):
            run = partial(ss.run, study, scenes=20, workers=1)
            yield f"`compare` for `{kind}`", "the run", partial(ss.compare, run()), run
