"""Random numbers: each scene has a stream for each use, so that one use never shifts another."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    OBJECTS = 0
    SETTINGS = 1
    MEASURES = 2
    TEXTURES = 3
    SURVEY = 4
    ANSWERS = 5
    REPLACEMENTS = 6  # of objects that a clearance takes from a fixed count
    SENSOR = 7


def scene_rng(seed: int, index: int, stream: int, member: int = 0) -> np.random.Generator:
    """Keys have one length, and entries below 2**32, so that no two can collide.

    These are the words that `SeedSequence(seed, spawn_key=...)` would be slow to put together.
    """
    words = np.array([seed % 2**32, seed // 2**32, 0, 0, index, stream, member], np.uint32)
    return np.random.Generator(np.random.PCG64(words))
