import gc
import os

import pytest
from hypothesis.internal.conjecture import providers

# The tests already run on every core.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

# Full collections, which visit every library's objects, would take 7% of the tests' time.
gc.set_threshold(2000, 100, 100)

# Hypothesis also draws the constants of whichever modules are loaded, so a seeded test's cases
# would depend on the tests before it.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Run the command line in this process, in an empty folder: gives (status, output, errors)."""
    from scenesim.cli import run_command

    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr("sys.argv", ["scenesim", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            run_command()
        return stop.value.code, *capsys.readouterr()

    return call
