"""Settings for a process that runs nothing but scenesim, and so none of a user's code."""

import atexit
import gc
import sys


def dedicate_process() -> None:
    # Importing and compiling make many objects that last, and each collection visits them again.
    gc.set_threshold(2000, 1000, 100)
    atexit.register(gc.freeze)  # a last collection of every library's objects only delays the exit
    sys.setswitchinterval(0.0005)  # or the thread that feeds a second process is always late
