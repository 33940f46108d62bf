"""Make sure that Ctrl-C stops a long job.

Python raises it wherever the program happens to be. In a weak reference's callback or under a bare
`except` it is dropped, and some libraries turn it into an error of their own.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

_was_pressed = False


@contextmanager
def heeding_ctrl_c() -> Iterator[None]:
    """Remember Ctrl-C during a job, unless the program handles it in a way of its own."""
    global _was_pressed
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    try:
        signal.signal(signal.SIGINT, _note_and_raise)
        yield
    except Exception:
        stop_if_pressed()
        raise
    else:
        stop_if_pressed()
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        _was_pressed = False


def stop_if_pressed() -> None:
    """Call this before keeping a result: the code that dropped Ctrl-C may have left it wrong."""
    if _was_pressed:
        raise KeyboardInterrupt


def _note_and_raise(*_: object) -> NoReturn:
    global _was_pressed
    _was_pressed = True
    raise KeyboardInterrupt
