"""Ctrl-C stops a job wherever it lands, and a write that is cut short vouches for nothing."""

import errno
import itertools
import signal
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import zarr
from samples import assert_same_results, tiny

import scenesim as ss
from scenesim.exports.record import Record
from scenesim.runs import store, workers
from scenesim.runs.checked_store import WritingStore


@pytest.fixture(autouse=True)
def scene_by_scene(monkeypatch):
    monkeypatch.setattr(store, "FLUSH_SECONDS", 0)
    monkeypatch.setattr(workers, "BATCH_SECONDS", 0)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # ignored in the background
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def press():
    signal.raise_signal(signal.SIGINT)


def press_in_a_callback():
    weakref.finalize({0}, press)


def press_under_a_bare_except():
    with suppress(BaseException):
        press()


def press_in_a_library_with_its_own_errors():
    try:
        press()
    except BaseException as error:
        raise RuntimeError("could not go on") from error


PRESSES = [
    press,
    press_in_a_callback,
    press_under_a_bare_except,
    press_in_a_library_with_its_own_errors,
]
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


def index_of(trial):
    return float(trial.index)


@pytest.mark.parametrize("pressing", PRESSES)
def test_ctrl_c_stops_a_run_before_the_scene_that_it_hit_is_kept(pressing, tmp_path):
    def measure(trial):
        if trial.index == 9:
            pressing()
        return index_of(trial)

    with pytest.raises(KeyboardInterrupt):
        ss.run(tiny(), out=tmp_path, scenes=20, measures={"index": measure}, workers=1)
    assert ss.open_results(tmp_path).attrs["scenes_done"] == 9
    assert ss.run(tiny(), scenes=3).attrs["scenes_done"] == 3


@pytest.mark.parametrize("pressing", PRESSES)
def test_ctrl_c_stops_an_export(pressing, tmp_path, monkeypatch):
    add_scene = Record.add_scene

    def add_and_press(record, *arguments):
        add_scene(record, *arguments)
        if record.done == 2:
            pressing()

    monkeypatch.setattr(Record, "add_scene", add_and_press)
    with pytest.raises(KeyboardInterrupt):
        ss.export(tiny(), tmp_path, scenes=6, format="npz", workers=1)
    assert len((tmp_path / "trials.csv").read_text().splitlines()) == 1 + 2


def test_a_programs_own_handler_is_left_to_decide_and_any_thread_can_run():
    heard = []
    before = signal.signal(signal.SIGINT, lambda *_: heard.append(True))
    try:
        results = ss.run(tiny(), scenes=3, measures={"zero": lambda trial: press() or 0}, workers=1)
    finally:
        signal.signal(signal.SIGINT, before)
    assert heard and results.attrs["scenes_done"] == 3
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(ss.run, tiny(), scenes=3).result().attrs["scenes_done"] == 3


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError, MemoryError])
def test_scenes_whose_write_was_cut_short_are_not_counted_and_are_done_again(
    error, tmp_path, monkeypatch
):
    write = zarr.Array.__setitem__
    options = {"scenes": 20, "measures": {"index": index_of}, "workers": 1, "report": False}

    def cut_short(array, scenes, values):
        if scenes == slice(9, 10):
            raise error
        write(array, scenes, values)

    with monkeypatch.context() as patch, pytest.raises(error):
        patch.setattr(zarr.Array, "__setitem__", cut_short)
        ss.run(tiny(), out=tmp_path, **options)
    assert ss.open_results(tmp_path).attrs["scenes_done"] == 9
    assert_same_results(ss.run(tiny(), out=tmp_path, **options), ss.run(tiny(), **options))


def fill_the_disk_after(files, folder, scenes, monkeypatch):
    put, written = WritingStore.put, itertools.count()

    def put_if_room(*arguments):
        if next(written) >= files:
            raise OSError(errno.ENOSPC, "No space left on device")
        put(*arguments)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(WritingStore, "put", put_if_room)
        ss.run(tiny(), out=folder, scenes=scenes)


@pytest.mark.parametrize("files", range(1, 5))
def test_a_run_stopped_as_it_begins_or_extends_is_not_called_damaged(files, tmp_path, monkeypatch):
    fill_the_disk_after(files, tmp_path, 5, monkeypatch)
    with pytest.raises(ss.InputError, match="no scene of this run has finished yet"):
        ss.report(tmp_path)
    ss.run(tiny(), out=tmp_path, scenes=5, report=False)
    fill_the_disk_after(files, tmp_path, 9, monkeypatch)
    assert_same_results(ss.open_results(tmp_path), ss.run(tiny(), scenes=5))
