"""The pictures of docs/stereo-and-flow.md: python analysis/matchers.py"""

from tempfile import TemporaryDirectory

import cv2
import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

import scenesim as ss


def sgbm(left, right):
    sixteenths = cv2.StereoSGBM.create(0, 32, 5, P1=600, P2=2400).compute(left, right)
    return np.where(sixteenths < 0, np.nan, sixteenths / 16)


def dis(*frames):
    first, second = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames)
    return cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(first, second, None)


# Where SGBM goes wrong in the guide's study.
leaves = ss.Clutter(shape="square", equivalent_radius=0.05, attenuation=0.5, depth=(1, 4))
viewer = {"fov_deg": 40, "resolution": [320, 240], "iod": 0.06}
study = ss.Study(objects=[{"kind": "plane", "distance": 5}, leaves], viewer=viewer, scenes=10)
with TemporaryDirectory() as folder:
    ss.run(study, measures={"SGBM": {"kind": "stereo_error", "function": sgbm}}, out=folder)
    picture = Image.open(f"{folder}/figures/SGBM.errors.png").convert("RGB")
picture.thumbnail((800, 800))
picture.quantize(128, Image.Quantize.FASTOCTREE).save("docs/images/matcher-errors.png")

# The errors of SGBM and DIS against density and leaf size.
objects = [{"kind": "clutter", "depth": [1, 4]}, {"kind": "plane", "distance": 5}]
viewer = {"fov_deg": 40, "resolution": [480, 360], "iod": 0.04, "frames": 2}
viewer["motion"] = {"velocity": [2.4, 0, 0]}  # a frame later, the eye has moved by the baseline
density, size = "objects.clutter.attenuation", "objects.clutter.radius"
sweep = {density: [0.1, 0.25, 0.5, 1, 2], size: [0.01, 0.03, 0.1]}
measures = {"SGBM": {"kind": "stereo_error", "function": sgbm}}
measures["DIS"] = {"kind": "flow_error", "function": dis}
study = ss.Study(objects=objects, viewer=viewer, sweep=sweep, measures=measures, scenes=10)
comparison, where = ss.compare(ss.run(study)), {"pixels": "both", "metric": "bad2"}
figure, axes = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
for ax, name in zip(axes, measures, strict=True):
    ss.plot(comparison, name, ax=ax, where=where, x=density, series=size)
    ax.set(title=name, ylim=(0, 0.9))
figure.savefig("docs/images/matchers.png", dpi=110)
