"""Timing rivals turn about, and printing what was found as Markdown tables."""

import os
import statistics
import subprocess
import sys
import time


def cpu_ms(*works, seconds=2.0, warm=1, least=3):
    """Return the median CPU time of each function, over all threads. They take turns."""
    for work in works * warm:
        work()
    times, deadline = [], time.monotonic() + seconds
    while len(times) < least or (time.monotonic() < deadline and len(times) < 2000):
        times.append([])
        for work in works:
            start = time.process_time()
            work()
            times[-1].append(1e3 * (time.process_time() - start))
    return [statistics.median(column) for column in zip(*times, strict=True)]


def process(*arguments, cwd=None, env=None, status=0):
    """Run Python afresh. Return its wall seconds, CPU seconds, peak MB and output."""
    start = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=cwd,
        env=os.environ | (env or {}),
    )
    output = child.stdout.read()
    _, code, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(code) != status:
        raise RuntimeError(f"{arguments} failed:\n{output}")
    wall = time.perf_counter() - start
    return wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output


def command(*arguments, **options):
    return process("-m", "scenesim", *arguments, **options)


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(_text, cells)) + " |", flush=True)


def times(ratio):
    return f"**{_text(ratio)}x**"


def _text(cell):
    if not isinstance(cell, float):
        return "" if cell is None else str(cell)
    return f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}"
