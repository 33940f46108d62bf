"""A second process, for work that holds the interpreter's lock: compiling, importing and drawing.

Nothing depends on it. What it has not begun when the result is wanted, or has failed at, is done in
the first process, so errors and warnings appear there as usual. It writes nothing into a run.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from queue import SimpleQueue
from typing import Any, TypeVar

from scenesim.runs.process import dedicate_process

Value = TypeVar("Value")


class SecondProcess(ExitStack):
    """It starts with the first job offered, and ends with the `with` block or with this process.

    A pool of loky's would not do: it cannot give back the jobs that it has queued.
    """

    def __init__(self, is_allowed: bool) -> None:
        super().__init__()
        self._is_allowed = is_allowed
        self._process: subprocess.Popen[bytes] | None = None
        self._messenger = ThreadPoolExecutor(1)

    def offer(self, job: Callable[[], Value]) -> Callable[[], Value]:
        """Queue a job, and return a function that gives its result."""
        if not self._is_allowed:
            return job
        if self._process is None:
            self._start()
        # It is pickled now, since the caller may go on to change what it refers to.
        try:
            message = pickle.dumps(job)
        except (pickle.PicklingError, AttributeError, TypeError):
            return job
        future = self._messenger.submit(self._ask, message)

        def collect() -> Value:
            return job() if future.cancel() or future.exception() else future.result()

        return collect

    def _start(self) -> None:
        # A warning must not go unseen, so it fails the job.
        strict = ["-W", "error::UserWarning", "-W", "error::RuntimeWarning"]
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", *strict, "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            )
        except OSError:  # the system has no room for another process
            self._is_allowed = False
        else:
            self.callback(self._stop, self._process)

    def _ask(self, message: bytes) -> Any:
        assert self._process and self._process.stdin and self._process.stdout
        self._process.stdin.write(message)
        self._process.stdin.flush()
        return pickle.loads(pickle.load(self._process.stdout))

    def _stop(self, process: "subprocess.Popen[bytes]") -> None:
        with suppress(OSError), process:  # its pipe may hold part of a job
            process.kill()
            self._messenger.shutdown(cancel_futures=True)


NO_PROCESS = SecondProcess(is_allowed=False)
_enclosing = ContextVar[SecondProcess | None]("second process", default=None)


@contextmanager
def second_process(cores: int) -> Iterator[SecondProcess]:
    """Yield that of an enclosing block, if any, so that a command can start one for its job."""
    with SecondProcess(is_allowed=cores > 1) as own:
        second = _enclosing.get() or own
        own.callback(_enclosing.reset, _enclosing.set(second))
        yield second


def _serve() -> None:
    """A job that fails ends this process, and so leaves all the others to the first."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing printed is taken for a reply
    jobs: SimpleQueue[Callable[[], object]] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                jobs.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)  # the first process has gone, perhaps in the middle of a job

    threading.Thread(target=listen, daemon=True).start()
    try:
        while True:
            job = jobs.get()
            # Twice, so that a reply is read whole even if it cannot be unpacked.
            pickle.dump(pickle.dumps(job()), replies)
            replies.flush()
    finally:
        os._exit(1)


if __name__ == "__main__":
    dedicate_process()
    _serve()
