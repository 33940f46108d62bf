import contextlib
import os
import pickle
import re
import subprocess
import sys
import time
import warnings
from functools import partial

import psutil
import pytest

import scenesim as ss
from scenesim import counting, rendering
from scenesim.measures import gaps
from scenesim.reporting.sharing import make_report, prepare_report
from scenesim.runs.plan import Plan
from scenesim.runs.rehearsal import rehearsal_of
from scenesim.runs.second_process import NO_PROCESS, SecondProcess, second_process
from scenesim.studies.files import load_study

SMALL = {"viewer.resolution": [64, 64], "measures": {"depth": {}, "neighbors": {}}}


def patiently(second, job):
    collect = second.offer(job)
    second._messenger.submit(int).result()  # so that the job is not taken back
    return collect()


def test_jobs_are_done_there_unless_they_are_wanted_before_they_begin():
    with SecondProcess(is_allowed=True) as second:
        assert patiently(second, partial(print, "no part of a reply")) is None
        there = patiently(second, os.getpid)
        assert there != os.getpid()
        second.offer(partial(time.sleep, 600))
        assert second.offer(os.getpid)() == os.getpid()
    assert not psutil.pid_exists(there)


def test_errors_and_warnings_appear_here():
    with SecondProcess(is_allowed=True) as second, pytest.raises(ValueError, match="'many'"):
        patiently(second, partial(int, "many"))
    with SecondProcess(is_allowed=True) as second, pytest.warns(UserWarning, match="mind this"):
        patiently(second, partial(warnings.warn, "mind this"))


def test_nothing_is_lost_if_it_dies_or_a_job_cannot_be_sent():
    with SecondProcess(is_allowed=True) as second:
        assert patiently(second, lambda: "local") == "local"
        psutil.Process(patiently(second, os.getpid)).kill()
        assert patiently(second, partial(abs, -3)) == 3


def test_it_ends_in_the_middle_of_a_job_when_its_parent_is_killed():
    script = """
import functools, os, time
from scenesim.runs.second_process import SecondProcess
second = SecondProcess(is_allowed=True)
collect = second.offer(os.getpid)
second._messenger.submit(int).result()
second.offer(functools.partial(time.sleep, 600))
print(collect(), flush=True)
time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    assert child.pid != parent.pid
    deadline = time.monotonic() + 20
    with contextlib.suppress(psutil.NoSuchProcess):
        while child.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.02)


class OnlyThere(SecondProcess):
    """Takes no job back, and does none here."""

    def offer(self, job):
        if not self._process:
            self._start()
        return partial(self._ask, pickle.dumps(job))


def test_a_report_is_the_same_whichever_process_compares_and_draws(tmp_path):
    def files(name, second):
        results = ss.run("large-disks", scenes=12, set=SMALL, out=tmp_path / name, report=False)
        make_report(tmp_path / name, results, "png", False, second)
        paths = filter(os.path.isfile, (tmp_path / name).rglob("*"))
        return {path.relative_to(tmp_path / name): path.read_bytes() for path in paths}

    with OnlyThere(is_allowed=True) as second:
        assert files("shared", second) == files("alone", NO_PROCESS)


def test_a_program_that_may_have_set_matplotlib_up_draws_alone():
    import matplotlib  # noqa: F401

    with SecondProcess(is_allowed=True) as second:
        assert prepare_report(second) is NO_PROCESS


def test_one_worker_starts_no_process(tmp_path, monkeypatch):
    monkeypatch.setattr("scenesim.api.prepare_report", lambda second: second)
    monkeypatch.delattr(SecondProcess, "_start")
    ss.run(
        "large-disks", scenes=2, set=SMALL | {"measures": {"depth": {}}}, out=tmp_path, workers=1
    )
    assert (tmp_path / "report.html").exists()


def test_an_inner_block_shares_the_process_and_leaves_it_running():
    with second_process(2) as outer:
        with second_process(2) as inner:
            there = patiently(inner, os.getpid)
        assert patiently(outer, os.getpid) == there != os.getpid()
    with second_process(1) as later:
        assert later.offer(os.getpid)() == os.getpid()


@pytest.mark.parametrize(("workers", "starts"), [("1", []), ("2", ["before the API"])])
def test_the_command_starts_one_process_at_most_and_does_so_first(tmp_path, workers, starts):
    script = """
import sys
from scenesim.cli import main
from scenesim.runs.second_process import SecondProcess
start = SecondProcess._start

def announce(self):
    print("start:", "after" if "scenesim.api" in sys.modules else "before", "the API")
    start(self)

SecondProcess._start = announce
main()
"""
    small = ["--scenes=2", "--set=viewer.resolution=[64,64]", "--set=measures={depth={}}"]
    command = [sys.executable, "-c", script, "run", "large-disks", *small, "--workers", workers]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert re.findall("start: (.*)", printed.stdout) == starts
    assert "report.html" in printed.stdout


def test_a_rehearsal_counts_without_rendering(monkeypatch):
    rehearse = pickle.loads(pickle.dumps(rehearsal_of(Plan(load_study("large-disks", SMALL)))))
    shapes, binned = [], counting.binned

    def spy(depth, *arguments, **options):
        shapes.append(depth.shape)
        return binned(depth, *arguments, **options)

    monkeypatch.setattr(counting, "binned", spy)
    monkeypatch.setattr(rendering, "render", None)
    rehearse()
    assert set(shapes) == {(64, 64)}


def test_a_rehearsal_compiles_no_check_that_the_clutter_does_not_need(monkeypatch):
    checks = []
    monkeypatch.setattr(gaps, "count_with_halved", lambda *arguments: checks.append(arguments))
    rehearsal_of(Plan(load_study("large-disks", SMALL)))()
    assert not checks
    rehearsal_of(Plan(load_study("bare-tree", SMALL | {"measures.gaps": {}})))()
    assert checks
