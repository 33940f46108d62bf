"""This process: the cores that it may use, and its settings if it runs nothing but scenesim."""

import atexit
import gc
import sys


def core_count(workers: int | None) -> int:
    import loky  # which the commands' help and a second process do without

    return int(workers or loky.cpu_count())


def dedicate_process() -> None:
    # Importing and compiling make many objects that last, and each collection visits them again.
    gc.set_threshold(2000, 1000, 100)
    atexit.register(gc.freeze)  # a last collection of every library's objects only delays the exit
    sys.setswitchinterval(0.0005)  # or the thread that feeds a second process is always late
