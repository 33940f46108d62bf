"""Compute some stored scenes again, to see that a run is still the same experiment.

A study's identity cannot see all that a function may read, such as a file that it opens.
"""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from scenesim.errors import InputError
from scenesim.runs.batch import are_same
from scenesim.studies.study import Study

SECONDS, MOST_SCENES = 2.0, 32  # for the scenes between the first and the last
WATCH_SECONDS = 3.0  # the least time between two looks while the work goes on
WATCH_SHARE = 0.02  # of the time, at most

Parts = Mapping[str, Any]  # a scene's results, by what a message would call them
Look = Callable[[int], tuple[Parts, Parts]]  # gives a scene as computed now, and as stored


class Changed(InputError):
    """A stored scene no longer comes out as it did."""


def spread_over(count: int) -> list[int]:
    """Return the places of some of `count` scenes: the first, the last, then others at random."""
    if not count:
        return []
    number = min(count, max(4, count // 10), MOST_SCENES)
    others = np.random.default_rng(count).choice(count, number, replace=False).tolist()
    return list(dict.fromkeys([0, count - 1, *others]))[:number]


def require_unchanged(folder: Path | None, scenes: list[int], look: Look) -> None:
    """Parts that differ from one call to the next, such as a timing, cannot be checked."""
    erratic: set[str] = set()
    seen: set[str] = set()
    stop_at = time.monotonic() + SECONDS
    for place, index in enumerate(scenes):
        if place >= 2 and time.monotonic() > stop_at:
            return
        now, stored = look(index)
        changed = _differing(stored, now)
        # A part that has once come out as stored is no timing, whatever it does later.
        if doubtful := changed - seen:
            erratic |= doubtful & _differing(now, look(index)[0])
        seen |= stored.keys()
        if changed := changed - erratic:
            finding = (
                f"scene {index} no longer gives the same {min(changed)}. Code or data that the "
                "study uses has changed, or a function draws from another rng than it is given."
            )
            if folder is None:
                raise Changed(finding)
            raise Changed(
                f"{folder} holds a different experiment: {finding} Undo that, or choose another "
                "folder."
            )


def _differing(first: Parts, second: Parts) -> set[str]:
    return {name for name in first if not are_same(first[name], second.get(name, {}))}


class Watched(Protocol):
    """Scenes that are done in order. The first `trusted` are known to be of one experiment."""

    done: int
    trusted: int

    def trust(self) -> None:
        """Vouch for all that are done."""

    def rewind(self) -> None:
        """Disown all but the trusted."""


class Watch:
    """Looks at the work now and then, and when it ends or stops, if the study has users' code.

    A file that such code reads can change at any time.
    """

    def __init__(self, study: Study, folder: Path | None, work: Watched, look: Look) -> None:
        self._folder, self._work, self._look = folder, work, look
        self._can_change = study.has_users_code
        self._began = time.monotonic()
        self._due = self._began + WATCH_SECONDS

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error is not None:
            with suppress(Exception):  # what stopped the work is the news
                self._check()
        elif self._folder is not None or time.monotonic() > self._began + WATCH_SECONDS:
            self._check()

    def check_if_due(self) -> None:
        if (start := time.monotonic()) >= self._due:
            self._check()
            self._due = start + max(WATCH_SECONDS, (time.monotonic() - start) / WATCH_SHARE)

    def _check(self) -> None:
        work = self._work
        if not self._can_change or work.done == work.trusted:
            return
        # The second shows a change that has since been undone.
        scenes = list(dict.fromkeys([0, (work.trusted + work.done) // 2]))
        try:
            require_unchanged(self._folder, scenes, self._look)
        except Changed as error:
            work.rewind()
            if self._folder is None:
                raise
            raise Changed(f"{error} Its first {work.trusted:,} scene(s) are kept.") from None
        work.trust()
