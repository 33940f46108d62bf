"""Run a job over scenes, in batches, on threads, processes or Dask; and give results in order."""

import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import loky

from scenesim.errors import InputError, WorkerDied
from scenesim.formats.files import stamp
from scenesim.runs.assignment import (
    Assignment,
    Done,
    Job,
    Result,
    WorkerDiffers,
    pack_job,
    time_job,
)
from scenesim.runs.batch import Scenes
from scenesim.runs.library_threads import one_library_thread
from scenesim.runs.process import core_count
from scenesim.studies.copies import pack_files
from scenesim.studies.study import Study

Make = Callable[[Study], Job[Result]]
Task = Callable[[Scenes], Done]

BATCH_SECONDS, BATCH_BYTES = 0.15, 1 << 21
START_UP_SECONDS = 3.0  # less work than this is done before processes would pay off
THREAD_PIXELS = 1 << 19  # from here on a scene is nearly all kernels, which release the GIL
# These are done here: the first compiles the kernels once, and the second shows how long a scene
# takes, and what every other process must get for it.
FIRST_BATCHES = 2


@dataclass(frozen=True)
class Workers:
    """Where scenes are computed: on `count` local cores, or through a Dask client or scheduler."""

    count: int | None = None
    client: Any = None  # a `distributed.Client`, or a scheduler's address

    def __post_init__(self) -> None:
        if self.count is not None and not (
            isinstance(self.count, Integral) and 1 <= self.count <= 1024
        ):
            raise InputError(f"workers must be a whole number from 1 to 1024, got {self.count!r}")
        if self.count is not None and self.client is not None:
            raise InputError("give workers or a Dask scheduler, not both: a cluster has its own")

    @property
    def cores(self) -> int:
        """How many of this computer's cores may be used."""
        return core_count(self.count)

    def map(
        self, make: Make[Result], study: Study, scenes: Scenes
    ) -> Generator[Result, None, None]:
        """Yield the results of consecutive batches of scenes. `make` gives a worker its job."""
        if not scenes:
            return
        queue = _Queue(scenes)
        try:
            with one_library_thread():
                if self.client is None:
                    results = _on_cores(self.cores, make, study, queue)
                    yield from _while_files_stay(study, results)
                else:
                    yield from _on_cluster(self.client, make, study, queue)
        except BrokenExecutor:
            raise WorkerDied(scenes[queue.finished], scenes[queue.started - 1]) from None


class _Queue:
    """Hands out scenes in batches, sized by the latest one's cost. Results never depend on that."""

    def __init__(self, scenes: Scenes) -> None:
        self.scenes, self.started, self.finished = scenes, 0, 0
        self.latest: Done | None = None
        self._size = 1

    @property
    def waiting(self) -> int:
        return len(self.scenes) - self.started

    def _take(self, slots: int) -> Scenes:
        start = self.started
        self.started += max(1, min(self._size, self.waiting // (2 * slots)))
        return self.scenes[start : self.started]

    def _finish(self, done: Done) -> Any:
        self.latest, self.finished = done, self.finished + len(done.scenes)
        fitting = min(BATCH_SECONDS / max(done.seconds, 1e-6), BATCH_BYTES / max(done.size, 1))
        self._size = int(len(done.scenes) * min(fitting, 8))
        return done.result

    def work_here(self, task: Task, batches: float = float("inf")) -> Iterator[Any]:
        self.started = self.finished  # whatever others had in hand is done again
        while self.waiting and batches > 0:
            yield self._finish(task(self._take(1)))
            batches -= 1

    def work_on(
        self, submit: Callable[[Scenes], Future[Done]], slots: Callable[[], int]
    ) -> Iterator[Any]:
        """Keep a few batches a worker in flight, so that memory does not grow with the run."""
        flying: deque[Future[Done]] = deque()
        try:
            while self.waiting or flying:
                while self.waiting and len(flying) < (4 * slots() if self.latest else 1):
                    flying.append(submit(self._take(slots())))
                yield self._finish(flying.popleft().result())
        finally:
            flying.clear()  # Dask drops a task when its future is dropped


def _while_files_stay(study: Study, results: Generator[Any, None, None]) -> Iterator[Any]:
    """A mesh may be read again for any scene. A map is read for its own alone."""
    stamps = {} if study.settings.maps else {file: stamp(file) for file in study.source.files()}
    with closing(results):
        for result in results:
            for file in stamps:
                if stamp(file) != stamps[file]:
                    raise InputError(f"{file} has changed since this work began, so it stops here")
            yield result


def _on_cores(
    count: int, make: Make[Any], study: Study, queue: _Queue
) -> Generator[Any, None, None]:
    task = partial(time_job, make(study))
    yield from queue.work_here(task, FIRST_BATCHES)
    sample = queue.latest
    assert sample is not None
    is_short = sample.seconds / len(sample.scenes) * queue.waiting < START_UP_SECONDS
    # Users' functions need not be thread-safe, and an OpenGL context is slow to make.
    is_thread_safe = study.settings.backend == "native" and not study.has_users_code
    with ExitStack() as stack:
        if count > 1 and is_thread_safe and (is_short or _is_mostly_kernels(study)):
            threads = ThreadPoolExecutor(count)
            stack.callback(threads.shutdown, cancel_futures=True)
            yield from queue.work_on(partial(threads.submit, task), lambda: count)
        elif count > 1 and queue.waiting and not is_short:
            try:
                parcel = pack_job(make, study, b"", sample)
                processes = loky.ProcessPoolExecutor(
                    count, initializer=_start_process, initargs=(os.getpid(), parcel)
                )
                stack.callback(processes.shutdown, kill_workers=True)
                yield from queue.work_on(partial(processes.submit, _work_in_process), lambda: count)
            except WorkerDiffers as reason:
                warnings.warn(f"going on in one process, because {reason}", stacklevel=2)
    yield from queue.work_here(task)


def _on_cluster(client: Any, make: Make[Any], study: Study, queue: _Queue) -> Iterator[Any]:
    from scenesim.runs.cluster import Cluster

    with Cluster(client) as cluster:
        if study.settings.backend == "native":  # this computer need not have the workers' GPU
            yield from queue.work_here(partial(time_job, make(study)), FIRST_BATCHES)
        if queue.waiting:
            files = pack_files(study.source.files())
            with cluster.assign(pack_job(make, study, files, queue.latest)) as submit:
                yield from queue.work_on(submit, cluster.slots)


def _is_mostly_kernels(study: Study) -> bool:
    rows, columns = study.source.setups[0].camera.shape
    compiled = all(each.is_compiled for each in study.variants[0].measures.values())
    return compiled and rows * columns >= THREAD_PIXELS


_assignment: Assignment  # a worker process has one, for all its life


def _start_process(parent: int, parcel: bytes) -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""
    global _assignment
    _assignment = Assignment(parcel, "a worker process")
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    one_library_thread()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _work_in_process(scenes: Scenes) -> Done:
    return _assignment(scenes)
