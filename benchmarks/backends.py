"""How closely the two back ends agree and how long they take, and the cost of pictures.

Run it with one thread: OMP_NUM_THREADS=1 python benchmarks/backends.py
"""

import resource
import time
from functools import partial

import numpy as np

import scenesim as ss
from scenesim.rendering import opengl

NARROW = ss.Camera(fov_deg=12, resolution=(1024, 1024))
WIDE = ss.Camera(fov_deg=35, resolution=(1024, 1024))
GROUND = ss.Plane((0, 1.6, 0), (0, -1, 0))
BACKDROP = ss.Plane((0, 0, 5.57), (0, -0.966, -0.259))


def clutter(shape, radius, camera, rng):
    cloud = ss.Clutter(shape=shape, equivalent_radius=radius, attenuation=0.7, depth=(1, 4))
    return ss.Scene(cloud.sample([camera], rng))


def workloads(rng):
    for shape in ("disk", "square"):
        for radius in (0.04, 0.01):
            yield f"{shape}s, R = {radius}", clutter(shape, radius, NARROW, rng), NARROW
    yield (
        "small squares, backdrop",
        ss.Scene([clutter("square", 0.01, NARROW, rng), BACKDROP]),
        NARROW,
    )
    yield "squares, R = 0.003, 35 deg", clutter("square", 0.003, WIDE, rng), WIDE
    for preset in ("bare", "broadleaf", "conifer"):
        tree = ss.Tree(preset=preset, position=(0, 1.6, 15))
        camera = ss.Camera(fov_deg=35, resolution=(1024, 1024), look_at=tree.anchor())
        yield f"{preset} tree, ground", ss.Scene([tree.sample(rng), GROUND]), camera


def milliseconds(job, repeats=5):
    """Return the least CPU time and the least wall time, after a first run to warm up."""
    job()
    times = []
    for _ in range(repeats):
        start = np.array([time.process_time(), time.perf_counter()])
        job()
        times.append((time.process_time(), time.perf_counter()) - start)
    return 1000 * np.min(times, axis=0)


def compare_back_ends(rng):
    print(f"OpenGL device: {opengl.device_name()}. Times are ms for one view, with ids.")
    print(f"{'':28} {'same depth':>10} {'same id':>9} {'native':>7} {'GL CPU':>7} {'GL wall':>8}")
    for name, scene, camera in workloads(rng):
        ours = ss.render(scene, camera)
        theirs = ss.render(scene, camera, backend="pyrender")
        depth = np.isclose(theirs.depth, ours.depth, rtol=1e-4, atol=0).mean()
        ids = (theirs.ids == ours.ids).mean()
        _, native = milliseconds(partial(ss.render, scene, camera, out=ours))
        cpu, wall = milliseconds(partial(ss.render, scene, camera, backend="pyrender", out=theirs))
        print(f"{name:28} {depth:10.4%} {ids:9.4%} {native:7.1f} {cpu:7.1f} {wall:8.1f}")


def watch_memory(rng):
    camera = NARROW.resized((256, 256))
    for scenes in range(1, 1001):
        ss.render(clutter("square", 0.01, camera, rng), camera, backend="pyrender")
        if scenes in (100, 1000):
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"Peak memory after {scenes} pyrender scenes: {peak:.0f} MB")


def time_pictures(rng):
    scene = ss.Scene([clutter("square", 0.01, NARROW, rng), BACKDROP])
    print("CPU ms for a native picture of small squares and a backdrop, 1024 x 1024:")
    for shading in ("depth", "object", "light", "noise", "dots"):
        plain, smooth = (
            milliseconds(partial(ss.image, scene, NARROW, shading=shading, supersample=side))[0]
            for side in (1, 2)
        )
        print(f"{shading:8} {plain:6.1f} with one sample a pixel, {smooth:6.1f} with 2 x 2")


def main():
    for part in (watch_memory, compare_back_ends, time_pictures):
        part(np.random.default_rng(0))


if __name__ == "__main__":
    main()
