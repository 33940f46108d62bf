"""The threads of BLAS and OpenMP, which would compete with our own."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache

from threadpoolctl import ThreadpoolController


def one_library_thread() -> AbstractContextManager[object]:
    """Hold each library to one thread: from now on, or to the end of a `with` block."""
    limit: AbstractContextManager[object] = _libraries(len(sys.modules)).limit(limits=1)
    return limit


@lru_cache(maxsize=1)
def _libraries(modules_imported: int) -> ThreadpoolController:
    """The search takes milliseconds, so it is made again only after an import."""
    return ThreadpoolController()
