"""Where compiled kernels are kept, and how a damaged one is told from a sound one.

Numba's own files have no checksum, so it would run a damaged kernel. They also share an index,
in which two processes can give one file to two signatures. Here each entry is one sealed file.
"""

import contextlib
import hashlib
import pickle
import re
import uuid
from functools import partial
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import platformdirs
from numba.core import serialize
from numba.core.runtime import rtsys

SEAL = hashlib.sha256().digest_size


def _sources() -> list[Path]:
    """Return the kernels' files, and those from which they take constants and types."""
    package = Path(__file__).parent.parent
    own = [*package.rglob("*kernels.py"), *package.glob("jit/*.py")]
    text = b"".join(path.read_bytes() for path in own).decode()
    modules = re.findall(r"^from scenesim\.(\S+) import", text, re.MULTILINE)
    imported = [package / f"{module.replace('.', '/')}.py" for module in modules]
    return sorted({*own, *filter(Path.is_file, imported)})


def _cache_folder() -> Path:
    """Numba misses changes in other files, so the folder is named after all sources."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in _sources())).hexdigest()
    processor = numba.config.CPU_NAME or llvmlite.binding.get_host_cpu_name()
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("scenesim")
    return Path(root, f"{processor}-{digest[:16]}")


CACHE_FOLDER = _cache_folder()


def keep_on_disk(compiled: Any) -> None:
    """Make a Numba function keep its machine code, if some folder can be written."""
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE_FOLDER)
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
        cache = compiled._cache
        cache._cache_file = SealedFiles(Path(cache.cache_path), cache._impl.filename_base)
        cache.load_overload = partial(_load, cache)
    numba.config.CACHE_DIR = users_folder


def _load(cache: Any, signature: object, context: Any) -> object:
    """Numba would first import all that it can compile, but machine code needs only its runtime."""
    rtsys.initialize(context)
    return cache._load_overload(signature, context)


class SealedFiles:
    """One function's entries. Numba's key holds the signature and the processor's features."""

    def __init__(self, folder: Path, function: str) -> None:
        self.folder, self.function = folder, function

    def load(self, key: object) -> object:
        """Return an entry, or None if it has to be compiled."""
        file = self._file(key)
        try:
            content = file.read_bytes()
        except OSError:
            return None
        if content[:SEAL] != _seal(file, content[SEAL:]):
            return None
        saved_key, entry = pickle.loads(content[SEAL:])
        return entry if saved_key == key else None  # two types can print alike

    def save(self, key: object, entry: object) -> None:
        file, content = self._file(key), serialize.dumps((key, entry))
        draft = file.with_suffix(f".{uuid.uuid4().hex}")
        with contextlib.suppress(OSError):  # a full disk costs only time
            try:
                draft.write_bytes(_seal(file, content) + content)
                draft.replace(file)
            finally:
                draft.unlink(missing_ok=True)

    def _file(self, key: object) -> Path:
        # The folder's name counts too, since Numba falls back on a folder beside the source.
        identity = repr((CACHE_FOLDER.name, numba.__version__, key)).encode()
        return self.folder / f"{self.function}.{hashlib.sha256(identity).hexdigest()[:16]}.kernel"


def _seal(file: Path, content: bytes) -> bytes:
    return hashlib.sha256(file.name.encode() + content).digest()
