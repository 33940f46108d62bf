import llvmlite.binding
import numpy as np
import pytest

from scenesim import jit
from scenesim.jit import cache


def total(values):
    result = 0.0
    for value in values:
        result += value
    return result


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "CACHE_FOLDER", tmp_path)
    return tmp_path


def is_compiled_anew(dtype=np.float64):
    """Call the kernel as a new process would."""
    compilations = []
    with jit.announcing_compilation(lambda: compilations.append(1)):
        assert jit.kernel(total)(np.arange(5, dtype=dtype)) == 10
    return bool(compilations)


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :]


def test_a_damaged_kernel_is_compiled_anew_and_then_kept(folder):
    assert is_compiled_anew() and not is_compiled_anew()
    (file,) = (path for path in folder.rglob("*") if path.is_file())
    sound = file.read_bytes()
    places = np.random.default_rng(0).integers(len(sound), size=3).tolist()
    for damaged in [b"", sound[:-1], sound[:40], *(flipped(sound, at) for at in [0, *places])]:
        file.write_bytes(damaged)
        assert is_compiled_anew() and not is_compiled_anew()


def test_one_signatures_code_is_never_run_for_another(folder):
    assert is_compiled_anew(np.float64) and is_compiled_anew(np.int32)
    first, second = folder.rglob("*.kernel")
    contents = first.read_bytes(), second.read_bytes()
    first.write_bytes(contents[1])
    second.write_bytes(contents[0])
    assert is_compiled_anew(np.float64) and is_compiled_anew(np.int32)


def test_a_file_that_cannot_be_written_costs_only_time(folder):
    is_compiled_anew()
    (file,) = folder.rglob("*.kernel")
    file.unlink()
    file.mkdir()
    assert is_compiled_anew()
    assert list(file.parent.iterdir()) == [file]


def test_each_type_of_processor_has_its_own_folder():
    assert cache.CACHE_FOLDER.name.startswith(llvmlite.binding.get_host_cpu_name() + "-")


def test_files_whose_constants_are_compiled_in_name_the_folder_too():
    assert {"world.py", "pose.py", "simd.py"} <= {path.name for path in cache._sources()}
