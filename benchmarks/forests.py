"""Forests, their occlusion, and any rays, by CPU time, beside Mitsuba at its best."""

import warnings
from functools import partial

import numpy as np

import scenesim as ss
from benchmarks import peers
from benchmarks.timing import cpu_ms, heading, process, row, times
from scenesim.rendering.native.band_kernels import CONTACT

MIXED = {"plants": ["broadleaf", "conifer", "bare", "shrub"], "variants": 1}
SUN = np.array([-0.45, -0.7, -0.55])
MEMORY = """
from benchmarks.forests import eyes, forest, ss
scene = forest({count})
ss.occluded(scene, ss.render(scene, eyes()[0]), eyes()[1])
"""


def forest(count, nearest=5, **settings):
    """Trees at the same density, however many."""
    side = 40 * (count / 35) ** 0.5
    area = {"x_range": (-side / 2, side / 2), "z_range": (nearest, nearest + side)}
    return ss.Forest(count=count, **area, **settings).sample(0)


def eyes(**placing):
    return ss.eye_pair(ss.Camera(fov_deg=60, resolution=(848, 480), **placing), 0.065)


def world_rays(camera):
    return camera.position, camera.rays() @ camera.rotation.T


def anew(scene):
    """The same shapes, checked again and with nothing built, as in a scene never seen before."""

    def fresh(shape):
        if isinstance(shape, ss.Instances):
            return ss.Instances(fresh(shape.mesh), shape.transforms)
        if isinstance(shape, ss.Mesh):
            return ss.Mesh(shape.vertices, shape.faces, parts=shape.parts)
        if isinstance(shape, ss.Squares):
            return ss.Squares(shape.centers, shape.half_u, shape.half_v)
        return shape  # a plane, for which nothing is built

    return ss.Scene(map(fresh, scene))


def draw_anew(scene, cameras):
    fresh = anew(scene)
    return [ss.render(fresh, camera) for camera in cameras]


def quickest(peer, origins, directions, expected, limit=None):
    """Cast with whichever hint of coherence suits the peer, having checked what it finds."""
    works = []
    for coherent in (True, False):
        work, order = peer.caster(origins, directions, coherent, limit)
        agreeing = np.isclose(work(), expected.ravel()[order], rtol=1e-3, atol=1e-4).mean()
        assert agreeing > 0.98, agreeing  # in float32, some points shadow themselves
        works.append(work)
    return works[np.argmin(cpu_ms(*works, seconds=0, warm=0))]


def built(scene, tuned):
    peer = peers.InstancedMitsuba(scene, tuned)
    peer.build()
    return peer


def views():
    stands = {
        "35 trees": lambda: (forest(35), eyes()),
        "350 trees": lambda: (forest(350), eyes()),
        "3,500 trees": lambda: (forest(3500), eyes()),
        "350 of four kinds": lambda: (forest(350, **MIXED), eyes()),
        "350, from 150 m": lambda: (forest(350, nearest=150), eyes()),
        "350, from above": lambda: (forest(350), eyes(position=(0, -80, 68), look_at=(0, 0, 69))),
    }
    later = []
    columns = "scene", "scenesim", "Mitsuba", "tuned", "lead", "over tuned"
    heading("A new forest for two eyes (ms)", *columns)
    for name, make in stands.items():
        scene, cameras = make()
        depth = ss.render(scene, cameras[0]).depth
        rivals = [built(scene, tuned) for tuned in (False, True)]
        casts = [quickest(rival, *world_rays(cameras[0]), depth) for rival in rivals]
        frame = cpu_ms(partial(ss.render, scene, cameras[0]), *casts, seconds=1, warm=0)
        own, *builds = cpu_ms(
            partial(draw_anew, scene, cameras), *(r.build for r in rivals), seconds=0, warm=0
        )
        _compare(name, own, *(b + 2 * view for b, view in zip(builds, frame[1:], strict=True)))
        later.append((name, *frame))
    heading("A later frame, for one eye (ms)", *columns)
    for cells in later:
        _compare(*cells)


def _compare(name, own, *others):
    row(name, own, *others, *(times(other / own) for other in others))


def occlusion():
    heading("`occluded` for one view (ms)", "scene", "scenesim", "Mitsuba, tuned", "lead")
    close = ss.eye_pair(ss.Camera(fov_deg=50, resolution=(1024, 1024)), 0.05)
    for name, scene, (left, right) in (
        ("leafy tree, 200,000 faces, 1024²", ss.Tree(leaf_count=40_000).sample(0), close),
        ("35 trees", forest(35), eyes()),
        ("350 trees", forest(350), eyes()),
        ("3,500 trees", forest(3500), eyes()),
    ):
        view = ss.render(scene, right)
        own, lines = partial(ss.occluded, scene, view, left), view.points() - left.position
        rival = quickest(built(scene, True), left.position, lines, own(), 1 - CONTACT)
        _compare(name, *cpu_ms(own, rival, seconds=1))


def _fisheye(side):
    y, x = (np.indices((side, side)) - (side - 1) / 2) * np.pi / side
    angle = np.hypot(x, y)
    directions = np.dstack([x * np.sinc(angle / np.pi), -np.cos(angle), y * np.sinc(angle / np.pi)])
    return np.where(angle[..., None] < np.pi / 2, directions, np.nan)


def rays():
    rng, trees, camera = np.random.default_rng(0), forest(350), eyes()[0]
    squares = ss.Clutter(shape="square", equivalent_radius=0.003, attenuation=0.7, depth=(1, 4))
    narrow = ss.Camera(fov_deg=35, resolution=(512, 512))
    scattered = rng.uniform((-60, -8, 5), (60, 1.6, 125), (200_000, 3))
    directions, loose = rng.normal(size=scattered.shape), ss.Scene(squares.sample(narrow, 0))
    among_squares = rng.uniform((-0.5, -0.5, 2), (0.5, 0.5, 4), (100_000, 3))
    works = {
        "a pinhole's, in 350 trees": (trees, *world_rays(camera)),
        "a fisheye's, looking up": (trees, np.array([0, 0, 60]), _fisheye(640)),
        "from seen points to the sun": (trees, ss.render(trees, camera).points() + SUN / 100, SUN),
        "random": (trees, scattered, directions),
        "parallel, from random points": (trees, scattered, SUN),
        "a pinhole's, in 200,000 squares": (loose, *world_rays(narrow)),
        "random, in those squares": (anew(loose), among_squares, directions[:100_000]),
    }
    columns = "ns a ray", "Mitsuba, tuned", "lead", "with the build (ms)", "Mitsuba", "lead"
    heading("`cast`", "rays", *columns)
    for name, (scene, origins, directions) in works.items():
        distance = ss.cast(scene, origins, directions).distance
        peer, count = built(scene, True), np.count_nonzero(~np.isnan(distance))
        units = directions / np.linalg.norm(directions, axis=-1, keepdims=True)
        own, other, whole, build = cpu_ms(
            partial(ss.cast, scene, origins, directions),
            quickest(peer, origins, units, distance),
            lambda s=scene, o=origins, d=directions: ss.cast(anew(s), o, d),
            peer.build,
            seconds=0,
            warm=0,
        )
        each = 1e6 * own / count, 1e6 * other / count, times(other / own)
        row(name, *each, whole, build + other, times((build + other) / whole))


def growth():
    columns = "trees", "sampling (ms)", "a new forest for two eyes (ms)", "a later frame (ms)"
    heading("Larger forests", *columns)
    peak = process("-c", MEMORY.format(count=100_000))[2]  # first: a child starts at our size
    counts, works = (35, 350, 3500, 10_000, 35_000, 100_000), []
    for count in counts:
        scene = forest(count)
        works += partial(forest, count), partial(draw_anew, scene, eyes())
        works.append(partial(ss.render, scene, eyes()[0]))
    for count, cells in zip(counts, np.reshape(cpu_ms(*works, seconds=5), (-1, 3)), strict=True):
        row(f"{count:,}", *cells)
    print(f"\nA process that samples, renders and occludes 100,000 trees peaks at {peak:,.0f} MB.")


def main():
    warnings.filterwarnings("ignore", ".* too many leaves and branches to number")
    for section in (growth, views, occlusion, rays):  # growth first, for its memory
        section()
