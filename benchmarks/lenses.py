"""Each lens beside a pinhole, on the same number of pixels."""

import numpy as np

import scenesim as ss
from benchmarks.forests import anew
from benchmarks.timing import cpu_ms, heading, row
from scenesim.geometry import pose

SIZE = (848, 480)
LENSES = {
    "pinhole": {"focal": 424},
    "distortion": {"focal": (421.3, 425.9), "distortion": (-0.05, 0.06, 4e-4, -6e-4, -0.02)},
    "fisheye": {"lens": "fisheye", "focal": 310, "distortion": (-0.007, 0.04, -0.04, 0.007)},
    "equirectangular": {"lens": "equirectangular"},
    "orthographic": {"lens": "orthographic", "width": 8},
}
CLUTTER = ss.Clutter(
    shape="square", width=0.08, density=100, depth=(1, 4), x_range=(-5, 5), y_range=(-5, 5)
)
FOREST = ss.Forest(count=350, x_range=(-63, 63), z_range=(-63, 63))


def main():
    around = ss.Camera(resolution=SIZE, lens="equirectangular")
    scenes = {
        "30,000 squares": ss.Scene(CLUTTER.sample(around, 0)),
        "350 trees": FOREST.sample(0) + ss.Ground().place(),
    }
    for title, scene in scenes.items():
        columns = (
            "rays, once",
            "view",
            "of a new scene",
            "occluded",
            "optic_flow",
            "frame_flow",
            "picture",
        )
        heading(f"Lenses at 848 x 480 among {title}, CPU ms", "lens", *columns)
        for name, keys in LENSES.items():
            row(name, *_times(scene, keys))


def _times(scene, keys):
    camera, motion = ss.Camera(resolution=SIZE, **keys), ss.Motion((0.1, 0, 1), (0, 0.2, 0))
    other, view = camera.moved(pose.rigid(translation=(0.05, 0, 0))), ss.render(scene, camera)
    rng = np.random.default_rng(0)

    def new_rays():  # of a lens that has not been met, since a known one's are kept
        return ss.Camera(
            resolution=SIZE, principal_point=rng.normal((423, 239), 0.1), **keys
        ).rays()

    works = (
        lambda: ss.render(scene, camera),
        lambda: ss.render(anew(scene), camera),
        lambda: ss.occluded(scene, view, other),
        lambda: ss.optic_flow(scene, view, motion),
        lambda: ss.frame_flow(scene, view, other),
        lambda: ss.image(scene, camera),
    )
    return *cpu_ms(new_rays, seconds=0), *cpu_ms(*works, seconds=0)
