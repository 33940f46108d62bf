"""Rendering, occlusion and flow, by CPU time, beside the peers."""

import os
import subprocess
import sys
from functools import partial
from itertools import cycle

import numpy as np

import scenesim as ss
from benchmarks import peers
from benchmarks.timing import cpu_ms, heading, row, times
from scenesim.jit import simd

RNG = np.random.default_rng(0)
ONLY_AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}


def eyes(fov_deg=12, resolution=(1024, 1024)):
    return ss.eye_pair(ss.Camera(fov_deg=fov_deg, resolution=resolution), 0.05)


def clutter(cameras, radius, **settings):
    settings = {"shape": "square", "attenuation": 0.7, "depth": (1, 4)} | settings
    description = ss.Clutter(equivalent_radius=radius, **settings)
    return cameras, [description.sample(cameras, RNG) for _ in range(3)]


def plants(cameras, generator):
    return cameras, [generator.sample(RNG) for _ in range(2)]


MAIN = {
    "large: R = 0.04, 12°, 1024²": lambda: clutter(eyes(), 0.04),
    "small: R = 0.01, 12°, 1024²": lambda: clutter(eyes(), 0.01),
    "dense: R = 0.003, 35°, 1024²": lambda: clutter(eyes(35), 0.003),
    "tiny: R = 0.04, 12°, 128²": lambda: clutter(eyes(12, (128, 128)), 0.04),
    "leafy tree, 200,000 faces, 1024²": lambda: plants(eyes(50), ss.Tree(leaf_count=40_000)),
}
OTHERS = {
    "disks": lambda: clutter(eyes(), 0.01, shape="disk"),
    "spheres": lambda: clutter(eyes(), 0.02, shape="sphere"),
    "100°, 1920 x 1080": lambda: clutter(eyes(100, (1920, 1080)), 0.03),
    "1°, 333 x 1501": lambda: clutter(eyes(1, (333, 1501)), 0.003),
    "eye inside the clutter": lambda: clutter(eyes(60), 0.02, depth=(-1, 3)),
    "deep: optical depth 30": lambda: clutter(eyes(), 0.01, attenuation=10),
    "sub-pixel objects, 128²": lambda: clutter(eyes(12, (128, 128)), 0.001),
    "one huge triangle": lambda: (
        eyes(),
        [ss.Mesh([(-9, -9, 2), (9, -9, 3), (0, 9, 9)], [(0, 1, 2)])],
    ),
}


def ours(cameras, shapes, reuse=True, ids=True):
    """Each call checks new arrays into a new scene, as for a scene never seen before."""
    views = [ss.render(ss.Scene(), camera, ids=ids) if reuse else None for camera in cameras]
    pairs, turns = list(zip(cameras, views, strict=True)), cycle(shapes)

    def work():
        shape = next(turns)
        if isinstance(shape, ss.Squares):
            shape = ss.Squares(shape.centers, shape.half_u, shape.half_v, volume=shape.volume)
        scene = ss.Scene(shape)
        return [ss.render(scene, eye, out=view, ids=ids) for eye, view in pairs]

    return work


def theirs(peer, cameras, shapes):
    draw, turns = peer(cameras), cycle([peers.triangles(shape) for shape in shapes])
    return lambda: draw(*next(turns))


def same_picture(views, depths):
    """A peer that drew something else would make the comparison empty."""
    ours, theirs = views[-1].depth.ravel(), depths[-1].ravel()
    seen = (ours > peers.NEAR) & (ours < peers.FAR)
    assert np.isclose(ours[seen], theirs[seen], rtol=1e-2).mean() > 0.8


def fill(images):
    for image in images:
        image.fill(1)


def render_table(title, workloads):
    """ModernGL gives depth alone. The floor is the time to write the outputs once."""
    columns = "depth alone", "floor", "with ids", "without out=", "floor", "ModernGL"
    heading(title, "scene", *columns, "lead", "lead with ids")
    for name, make in workloads.items():
        cameras, shapes = make()
        alone, with_ids = ours(cameras, shapes, ids=False), ours(cameras, shapes)
        peer, views = theirs(peers.ModernGL, cameras, shapes), with_ids()
        same_picture(views, peer())
        depths, ids = [view.depth for view in views], [view.ids for view in views]
        # Each takes turns with the peer, so that our caches are as cold as its own.
        first, second = (cpu_ms(work, peer, seconds=0.8) for work in (alone, with_ids))
        fresh = cpu_ms(ours(cameras, shapes, reuse=False), peer, seconds=0.3)[0]
        floors = [
            cpu_ms(partial(fill, out), peer, seconds=0.1)[0] for out in (depths, depths + ids)
        ]
        figures = first[0], floors[0], second[0], fresh, floors[1], first[1]
        row(name, *figures, times(first[1] / first[0]), times(second[1] / second[0]))


def render():
    vectors = f"{simd.NATIVE_BITS}-bit vectors"
    render_table(f"A new scene for two eyes, with {vectors} (ms)", MAIN)
    render_table(f"Other scenes, with {vectors} (ms)", OTHERS)
    if simd.NATIVE_BITS == simd.WIDE_BITS:
        command = [sys.executable, "-m", "benchmarks", "render"]
        subprocess.run(command, env=os.environ | ONLY_AVX2, check=True)


def all_peers():
    """`render` times only ModernGL. It is the fastest, though Mitsuba is level in deep clutter."""
    rivals = peers.ModernGL, peers.Mitsuba, peers.Open3D
    heading("The peers, for two eyes (ms)", "scene", *(rival.__name__ for rival in rivals))
    for name, make in (MAIN | OTHERS).items():
        cameras, shapes = make()
        views, works = ours(cameras, shapes)(), [theirs(peer, cameras, shapes) for peer in rivals]
        for work in works:
            same_picture(views, work())
        row(name, *cpu_ms(*works, seconds=0, warm=0))


def occlusion():
    heading("`occluded` for one view (ms)", "scene", "scenesim", "Mitsuba", "Open3D", "lead")
    for name, make in (MAIN | dict(list(OTHERS.items())[2:6])).items():
        (left, right), (shape, *_) = make()
        scene = ss.Scene(shape)
        view = ss.render(scene, right)
        seen = np.isfinite(view.depth)
        points = view.points()[seen] - left.position
        segments = np.hstack([np.broadcast_to(left.position, points.shape), points]).astype("f4")
        works = [partial(ss.occluded, scene, view, left)]
        for peer in (peers.Mitsuba([]), peers.Open3D([])):
            peer.load(*peers.triangles(shape))
            works.append(peer.shadows(segments))
            assert (works[-1]() == works[0]()[seen]).mean() > 0.98
        own, *others = cpu_ms(*works)
        row(name, own, *others, times(min(others) / own))


def flow_and_images():
    heading(
        "For one 1024² view (ms)",
        "scene",
        "render",
        "flow",
        "frame flow, masks",
        "lit image",
        "noise image",
    )
    motion = ss.Motion((0.1, 0, 0.2), (0, 0.1, 0))
    for name in [*list(MAIN)[:2], list(MAIN)[-1]]:
        (left, right), (shape, *_) = MAIN[name]()
        scene = ss.Scene(shape)
        view = ss.render(scene, right)
        row(
            name,
            *cpu_ms(
                partial(ss.render, scene, right),
                partial(ss.optic_flow, scene, view, motion),
                partial(ss.frame_flow, scene, view, left),
                partial(ss.image, scene, right),
                partial(ss.image, scene, right, shading="noise"),
            ),
        )
