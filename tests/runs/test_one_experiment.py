"""A run never goes on with changed code or data, and never depends on who computes a scene."""

import errno
import importlib
import os
import shutil
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from samples import assert_same_results, snapshot, tiny

import scenesim as ss
from scenesim.errors import SceneError
from scenesim.output.folder import OutputFolder
from scenesim.runs import runner, spot_checks, store, workers
from scenesim.runs.folder import RESULTS
from scenesim.runs.plan import Plan, make_job

VIEWER = {"fov_deg": 10, "resolution": [8, 8]}
# Each of these finds the wall's distance in another way. The file holds it too.
MODULES = {
    "attribute": "import params\ndef distance(): return params.DISTANCE",
    "helper": "import params\ndef distance(): return params.helper()",
    "numba": "from params import compiled\ndef distance(): return compiled()",
    "import inside": "def distance():\n    import params\n    return params.DISTANCE",
    "data file": "def distance(): return float(open('distance.txt').read())",
}
WALL = """
import scenesim as ss
def wall(cameras, rng): return ss.Plane((0, 0, distance()))
"""
PARAMS = """
import numba
DISTANCE = {0}
def helper(): return {0}
compiled = numba.njit(lambda: {0})
"""


@pytest.fixture
def write_modules(tmp_path, monkeypatch):
    """Gives a study of a wall, from modules written anew, as after an edit and a restart."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in ("params", "mine"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    def write(way, distance):
        (tmp_path / "params.py").write_text(PARAMS.format(distance))
        (tmp_path / "distance.txt").write_text(str(distance))
        (tmp_path / "mine.py").write_text(MODULES[way] + WALL)
        forget()
        wall = importlib.import_module("mine").wall
        return ss.Study(objects=[wall], viewer=VIEWER, measures={"z": lambda t: t.depth.mean()})

    yield write
    forget()


def keep(study, folder, **options):
    return ss.run(study, out=folder, report=False, **{"workers": 1} | options)


def depths(results):
    return results["z"]["value"].to_numpy().round(4).tolist()


@pytest.mark.parametrize("way", MODULES)
def test_a_change_is_refused_however_it_reaches_the_function(way, write_modules, tmp_path):
    keep(write_modules(way, 2), "run", scenes=3)
    before = snapshot(tmp_path / "run")
    for scenes in (3, 6):
        with pytest.raises(ss.InputError, match=r"a different (study|experiment)"):
            keep(write_modules(way, 5), "run", scenes=scenes)
    assert snapshot(tmp_path / "run") == before
    assert depths(keep(write_modules(way, 2), "run", scenes=6)) == [2] * 6


@pytest.mark.parametrize("format", ["middlebury", "npz"])
def test_an_export_refuses_changed_data_too(format, write_modules, tmp_path):
    def export(distance, scenes):
        study = write_modules("data file", distance)
        return ss.export(study, "out", format=format, scenes=scenes, texture_size=0.1)

    export(2, scenes=2)
    before = snapshot(tmp_path / "out")
    with pytest.raises(ss.InputError, match="scene 0 no longer gives the same files"):
        export(5, scenes=4)
    assert snapshot(tmp_path / "out") == before
    assert export(2, scenes=4).scenes == 4


def edit_at_scene_20(trial):
    if trial.index == 20 and not Path("edited").exists():
        Path("edited").touch()
        Path("distance.txt").write_text("5")
    return 0


@pytest.mark.parametrize("seconds_between_looks", [0, 1000])
def test_a_file_changed_during_a_run_stops_it_and_leaves_no_mixed_scenes(
    seconds_between_looks, write_modules, monkeypatch
):
    monkeypatch.setattr(spot_checks, "WATCH_SECONDS", seconds_between_looks)
    options = {"scenes": 40, "measures": {"edit": edit_at_scene_20}}
    with pytest.raises(ss.InputError, match=r"no longer gives the same measures\.z"):
        keep(write_modules("data file", 2), "run", **options)
    assert set(depths(ss.open_results("run"))) <= {2}
    assert depths(keep(write_modules("data file", 2), "run", **options)) == [2] * 40


def test_a_file_changed_during_a_run_in_memory_stops_it(write_modules, monkeypatch):
    monkeypatch.setattr(spot_checks, "WATCH_SECONDS", 0)
    with pytest.raises(ss.InputError, match=r"^scene 0 no longer gives the same measures\.z"):
        ss.run(write_modules("data file", 2), scenes=40, measures={"edit": edit_at_scene_20})


def test_a_run_killed_before_it_saw_a_change_shows_no_mixed_scenes(write_modules, monkeypatch):
    def run(distance, scenes):
        study = write_modules("data file", distance)
        return keep(study, "run", scenes=scenes, measures={"edit": edit_at_scene_20})

    run(2, scenes=10)
    with monkeypatch.context() as killed:  # every scene reaches the disk, and no look follows
        killed.setattr(spot_checks.Watch, "__exit__", lambda *_: None)
        run(2, scenes=40)
    assert depths(ss.open_results("run")) == [2] * 10
    with pytest.raises(ss.InputError, match="a different experiment"):
        run(5, scenes=40)
    assert depths(run(2, scenes=40)) == [2] * 40


def test_scenes_that_were_not_yet_checked_survive_a_kill(tmp_path, monkeypatch):
    def note(trial):
        with (tmp_path / "computed").open("a") as file:
            file.write(".")
        return trial.index

    with monkeypatch.context() as killed:
        killed.setattr(spot_checks.Watch, "__exit__", lambda *_: None)
        keep(tiny(), tmp_path / "run", scenes=40, measures={"index": note})
    results = keep(tiny(), tmp_path / "run", scenes=40, measures={"index": note})
    assert results["index"]["value"].to_numpy().tolist() == list(range(40))
    assert len((tmp_path / "computed").read_text()) == 40 + len(spot_checks.spread_over(40))


@pytest.mark.parametrize("scenes_before", [0, 2])
def test_a_file_changed_during_an_export_leaves_no_mixed_scenes(scenes_before, tmp_path):
    calls, distance = tmp_path / "calls", tmp_path / "distance.txt"

    def wall(cameras, rng):
        if calls.exists():
            calls.write_text(calls.read_text() + ".")
            if len(calls.read_text()) == 8:
                distance.write_text("5")
        return ss.Plane((0, 0, float(distance.read_text())))

    def export(folder, scenes):
        study = ss.Study(objects=[wall], viewer=VIEWER)
        return ss.export(study, tmp_path / folder, scenes=scenes, texture_size=0.1, workers=1)

    distance.write_text("2")
    if scenes_before:
        export("out", scenes_before)
    calls.touch()
    with pytest.raises(ss.InputError, match=f"Its first {scenes_before} scene"):
        export("out", 12)
    assert len({file.parent for file in tmp_path.glob("out/scene*/*")}) == scenes_before
    distance.write_text("2")
    export("out", 12)
    mended = snapshot(tmp_path / "out")
    shutil.rmtree(tmp_path / "out")
    export("out", 12)
    assert snapshot(tmp_path / "out") == mended


def test_a_mesh_edited_during_a_run_stops_it(tmp_path):
    mesh = tmp_path / "leaf.obj"
    mesh.write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    study = ss.Study(
        objects=[{"kind": "mesh", "path": mesh, "position": [0, 0, 2]}],
        viewer=VIEWER,
        random={"objects.mesh.scale": {"uniform": [1, 2]}},  # so each scene loads it anew
    )

    def edit(trial):
        if trial.index == 20 and not (tmp_path / "edited").exists():
            (tmp_path / "edited").touch()
            mesh.write_text("v 0 0 0\nv 10 0 0\nv 0 1 0\nf 1 2 3\n")
        return trial.scene.shapes[0].bounding_box[1, 0]

    with pytest.raises(ss.InputError, match=r"leaf\.obj has changed since"):
        keep(study, tmp_path / "run", scenes=40, measures={"half_width": edit})
    assert (ss.open_results(tmp_path / "run")["half_width"]["value"] <= 1).all()
    mesh.write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    restored = keep(study, tmp_path / "run", scenes=40, measures={"half_width": edit})
    assert restored["half_width"]["value"].max() <= 1


def test_a_function_may_hold_a_tensor_that_refuses_to_be_an_array():
    class Weight:
        value = 2

        def __array__(self, *_, **__):
            raise RuntimeError("Can't call numpy() on Tensor that requires grad")

    weight = Weight()
    assert depths(ss.run(tiny(), scenes=1, measures={"z": lambda trial: weight.value})) == [2]


def test_the_state_of_a_library_installed_elsewhere_is_no_part_of_a_study(tmp_path, monkeypatch):
    (folder := tmp_path / ".local/site-packages").mkdir(parents=True)
    (folder / "cached.py").write_text("SEEN = {}\ndef twice(x): return SEEN.setdefault(x, 2 * x)")
    monkeypatch.syspath_prepend(folder)
    twice = importlib.import_module("cached").twice
    measures = {"z": lambda trial: twice(trial.index)}
    keep(tiny(), tmp_path / "run", scenes=2, measures=measures)
    assert depths(keep(tiny(), tmp_path / "run", scenes=3, measures=measures)) == [0, 2, 4]


def test_a_timing_does_not_keep_a_run_from_being_healed(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MAX_CHUNK_SCENES", 2)
    measures = {"clock": lambda trial: time.perf_counter()}
    keep(tiny(), tmp_path, scenes=4, measures=measures)
    (tmp_path / "results.zarr/clock/value/c/0").unlink()
    with pytest.warns(UserWarning, match="redoing"):
        assert keep(tiny(), tmp_path, scenes=4, measures=measures)["clock"]["value"].min() > 0


def test_a_timing_does_not_keep_a_run_from_going_on(tmp_path):
    measures = {"clock": lambda trial: time.perf_counter()}
    keep(tiny(), tmp_path, scenes=3, measures=measures)
    longer = keep(tiny(), tmp_path, scenes=6, measures=measures)
    assert_same_results(longer.drop_nodes("clock"), ss.run(tiny(), scenes=6))


def test_a_generator_of_the_users_own_would_repeat_its_draws_and_is_refused(tmp_path):
    def start(scenes):
        own = np.random.default_rng(0)
        return keep(tiny(), tmp_path, scenes=scenes, measures={"draw": lambda trial: own.random()})

    start(3)
    with pytest.raises(ss.InputError, match="another rng than it is given"):
        start(6)


def test_processes_that_would_not_see_a_modules_state_are_not_used(write_modules, monkeypatch):
    monkeypatch.setattr(workers, "START_UP_SECONDS", 0)
    study = write_modules("attribute", 2)
    sys.modules["params"].DISTANCE = 3
    with pytest.warns(UserWarning, match="one process, because a worker process gets other"):
        assert depths(ss.run(study, scenes=30, workers=2)) == [3] * 30


def test_a_function_that_cannot_be_sent_runs_here(monkeypatch):
    monkeypatch.setattr(workers, "START_UP_SECONDS", 0)
    lock = threading.Lock()
    with pytest.warns(UserWarning, match="cannot be sent"):
        results = ss.run(tiny(), workers=2, measures={"free": lambda trial: not lock.locked()})
    assert results["free"]["value"].sum() == 12


@pytest.fixture
def client():
    """One worker in a process of its own."""
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with (
        # Or the worker waits half a minute for a scheduler that is gone.
        pytest.importorskip("dask").config.set({"distributed.comm.timeouts.connect": "5s"}),
        distributed.LocalCluster(**options, host="127.0.0.1", silence_logs=100) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_dask_gets_files_once_and_a_worker_that_differs_or_a_lost_scheduler_is_named(
    client, tmp_path, monkeypatch
):
    from distributed.diagnostics.plugin import SchedulerPlugin

    monkeypatch.setattr(workers, "BATCH_BYTES", 1)
    (address,) = client.nthreads()
    mesh, sizes = tmp_path / "leaf.obj", []
    mesh.write_text("v 0 0 1\nv 0.1 0 1\nv 0 0.1 1\nf 1 2 3\n" + "# padding\n" * 100_000)

    class Scale(SchedulerPlugin):
        def update_graph(self, scheduler, *, tasks, **_):
            import cloudpickle

            sizes.extend(len(cloudpickle.dumps(scheduler.tasks[key].run_spec)) for key in tasks)

    client.cluster.scheduler.add_plugin(Scale())
    study = tiny(more=[{"kind": "mesh", "path": mesh}])
    assert_same_results(ss.run(study, client=client), ss.run(study))
    assert len(sizes) == 10 and sum(sizes) < mesh.stat().st_size / 10

    with pytest.raises(ss.InputError, match=f"{address} gets other results"):
        ss.run(tiny(), client=client, measures={"pid": lambda trial: os.getpid()})
    for name, value, cause in [
        ("identity.SAMPLER_VERSION", 99, "a NumPy that draws other random numbers"),
        ("assignment.version", lambda package: "0.0.1", "another version of scenesim"),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(f"scenesim.runs.{name}", value)
            with pytest.raises(ss.InputError, match=f"{address} has {cause}"):
                ss.run(tiny(), client=client)

    def leave(done, total):
        if done == 5:
            client.cluster.sync(client.cluster.scheduler.close)

    plan = Plan(tiny(scenes=500))
    with pytest.raises(SceneError, match="contact with the Dask scheduler was lost"):
        runner.run_plan(plan, tmp_path / "run", workers.Workers(client=client), leave, make_job)
    assert 5 <= ss.open_results(tmp_path / "run").attrs["scenes_done"] < 500


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS])
def test_a_file_system_without_locks_still_keeps_two_writers_apart(code, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    keep(tiny(), tmp_path, scenes=3)
    monkeypatch.setattr("fcntl.flock", refuse)
    assert_same_results(keep(tiny(), tmp_path), ss.run(tiny()))
    with OutputFolder(tmp_path, RESULTS), pytest.raises(ss.InputError, match="has no locks"):
        keep(tiny(), tmp_path, scenes=20)
