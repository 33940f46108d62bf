import numba
import numpy as np
import pytest

from scenesim import jit
from scenesim.jit import cache


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "CACHE_FOLDER", tmp_path)
    return tmp_path


def test_a_kernel_that_only_kernels_call_is_no_entry_of_its_own(folder):
    @jit.kernel
    def blank(count):
        return np.zeros(count, np.int16)

    @jit.kernel
    def padded(count):
        return blank(count + 2)

    assert padded(1).tolist() == [0, 0, 0]
    assert not blank.signatures and len(list(folder.rglob("*.kernel"))) == 1
    assert blank(2).tolist() == [0, 0]

    @numba.njit
    def users_own(count):  # Numba keeps the `np.zeros` that it compiled for the kernels
        return np.zeros(count, np.int16)

    assert users_own(1).tolist() == [0]


def test_numba_works_for_users_after_a_kernel_has_failed_to_compile():
    with pytest.raises(numba.TypingError):
        jit.kernel(lambda number: number.no_such_thing)(1)
    assert numba.njit(lambda number: number + 1)(1) == 2
