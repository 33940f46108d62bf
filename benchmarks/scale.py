"""Cores, long runs and huge scenes, each in a fresh process."""

import os
import tempfile
import threading
import time
import zlib
from contextlib import ExitStack
from unittest import mock

import google_crc32c
import numpy as np
import psutil

import scenesim as ss
from benchmarks.timing import cpu_ms, heading, process, row, times
from scenesim.runs.plan import Plan
from scenesim.runs.store import Store

RUN = """
import sys, time, scenesim as ss
name, side, scenes, workers, out, report = sys.argv[1:]
study = ss.load_study(name, set={"viewer.resolution": [int(side)] * 2})
ss.run(study, scenes=1)
wall, cpu = time.perf_counter(), time.process_time()
ss.run(study, scenes=int(scenes), workers=int(workers), out=out, report=False)
print(time.perf_counter() - wall, time.process_time() - cpu)
if report == "True":
    ss.report(out)
"""
HUGE = """
import time, numpy as np, scenesim as ss
study = ss.load_study("small-disks", set={
    "objects.clutter.equivalent_radius": 0.000144, "viewer.resolution": [4096, 4096]})
ss.run(study, scenes=1)
print(study.scene(0).object_count)
"""
FOREST = """
import numpy as np, scenesim as ss
scene = ss.Forest(count=35).sample(np.random.default_rng(0))
ss.render(scene, ss.Camera(fov_deg=60, resolution=(1024, 1024)))
print(sum(len(shape.transforms) * len(shape.mesh.faces) for shape in scene))
"""


def stored_run(name, side, scenes, workers, report=False):
    """Return the run's wall and CPU seconds, and the peak MB of all its processes together."""
    peak, finished = [0], threading.Event()

    def watch():
        while not finished.wait(2):  # seldom, since it takes its time from the workers
            try:
                family = psutil.Process().children(recursive=True)
                peak.append(sum(member.memory_info().rss for member in family) / 2**20)
            except psutil.NoSuchProcess:
                continue

    threading.Thread(target=watch).start()
    try:
        with tempfile.TemporaryDirectory() as folder:
            *_, own_peak, output = process("-c", RUN, name, side, scenes, workers, folder, report)
    finally:
        finished.set()
    return *map(float, output.split()[:2]), max(own_peak, *peak)


def cores():
    heading(
        "Two cores against one, stored runs",
        "study",
        "scenes",
        "one (s)",
        "two (s)",
        "gain",
        "peak MB, two",
    )
    small = [("large-squares", 128, scenes) for scenes in (30_000, 100_000)]
    for name, side, scenes in [("small-squares", 1024, 1000), *small]:
        (one, *_), (two, _, peak) = (stored_run(name, side, scenes, workers) for workers in (1, 2))
        row(f"{name}, {side}²", f"{scenes:,}", one, two, times(one / two), peak)


def long_runs():
    heading(
        "`large-squares` at 128², one worker, with its report",
        *("scenes", "bare scenes (CPU s)", "with runner and store", "added", "peak MB"),
    )
    plan = Plan(ss.load_study("large-squares", set={"viewer.resolution": [128, 128]}))
    plan.measure(range(1))
    start = time.process_time()
    for first in range(0, 10_000, 100):
        plan.measure(range(first, first + 100))
    each = (time.process_time() - start) / 10_000
    for scenes in (10_000, 100_000):
        _, cpu, peak = stored_run("large-squares", 128, scenes, 1, report=True)
        row(f"{scenes:,}", each * scenes, cpu, f"{cpu / (each * scenes) - 1:.0%}", peak)


def safety():
    """The wall time within every call that computes a checksum or waits for the disk."""
    heading(
        "`large-squares` at 128², stored, one worker (wall s)",
        *("scenes", "the run", "all of storing", "checksums and syncing", "which add"),
    )
    study = ss.load_study("large-squares", set={"viewer.resolution": [128, 128]})
    ss.run(study, scenes=1)
    scenes, storing, guarding = 100_000, [], []
    guards = (os, "fsync"), (zlib, "crc32"), (google_crc32c, "value")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        stack.enter_context(timing(Store, "flush", storing))
        for owner, name in guards:
            stack.enter_context(timing(owner, name, guarding))
        start = time.perf_counter()
        ss.run(study, scenes=scenes, workers=1, out=folder, report=False)
        wall = time.perf_counter() - start
    guarded = covered(guarding)
    row(f"{scenes:,}", wall, covered(storing), guarded, f"{guarded / (wall - guarded):.1%}")


def covered(spans):
    """Return the time within any of some (start, end). Folders are synced several at once."""
    total = reached = 0.0
    for start, end in sorted(spans):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total


def timing(owner, name, spent):
    function = getattr(owner, name)

    def timed(*arguments):
        start = time.perf_counter()
        result = function(*arguments)
        spent.append((start, time.perf_counter()))
        return result

    return mock.patch.object(owner, name, timed)


def huge_scenes():
    heading("Huge scenes, start-up included", "scene", "primitives", "wall (s)", "peak MB")
    for name, code in (("disks at 4096², four measures", HUGE), ("a forest at 1024²", FOREST)):
        wall, _, peak, output = process("-c", code)
        row(name, f"{int(output):,}", wall, peak)

    heading(
        "Ten times the work: a scene with four measures (ms)", "of", "once", "ten times", "ratio"
    )
    base = {"objects.clutter.equivalent_radius": 0.001, "viewer.resolution": [1024, 1024]}
    more = {
        "objects": {"objects.clutter.equivalent_radius": 0.001 / np.sqrt(10)},
        "pixels": {"viewer.resolution": [3238, 3238]},
    }
    for name, changes in more.items():
        plans = [Plan(ss.load_study("small-squares", set=base | extra)) for extra in ({}, changes)]
        once, tenfold = cpu_ms(*(lambda plan=plan: plan.measure(range(1)) for plan in plans))
        row(name, once, tenfold, tenfold / once)
