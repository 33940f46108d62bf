"""Draw docs/images/shadings.png: one scene under five shadings, and its flow."""

from pathlib import Path

import numpy as np
from PIL import Image

import scenesim as ss

SHADINGS = ["light", "depth", "object", "noise", "dots"]

if __name__ == "__main__":
    tree = ss.Tree(position=(-1.5, 1.6, 12)).sample(0)
    ball = ss.Spheres([(1.8, 0.7, 7)], 0.9, color=(0.9, 0.35, 0.2))
    scene = ss.Scene([tree, ball, ss.Plane((0, 1.6, 0), (0, -1, 0), color=(0.6, 0.57, 0.4))])
    camera = ss.Camera(fov_deg=50, resolution=(320, 320), look_at=(0, -1, 10))
    pictures = [ss.image(scene, camera, shading=shading) for shading in SHADINGS]
    flow = ss.optic_flow(scene, ss.render(scene, camera), ss.Motion(velocity=(0, 0, 1)))
    pictures.append(ss.flow_colors(flow))
    gallery = Image.fromarray(np.vstack([np.hstack(pictures[:3]), np.hstack(pictures[3:])]))
    gallery.save(Path(__file__).parents[1] / "docs/images/shadings.png", optimize=True)
