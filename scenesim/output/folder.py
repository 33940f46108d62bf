"""An output folder: one kind of work, one writer at a time, and never half a file.

Only a file that we wrote, and that is as we left it, is ever replaced or removed.
"""

import errno
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, SoftFileLock, Timeout

from scenesim.errors import InputError
from scenesim.output.manifest import Checksum, Manifest, stays_inside

DRAFT = ".unfinished-"  # starts the name of a file that is being written
SET_ASIDE = "set-aside"  # the subfolder for changed files that were in the way
LOCK = ".manifest.lock"  # ends the name of a lock
LOG_SLACK = 1 << 20  # bytes that a manifest may grow by, past doubling, before it is rewritten
SYNC_THREADS = 16  # a store has a hundred folders, and the disk answers for many at once
LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


@dataclass(frozen=True)
class Kind:
    name: str  # as messages say it: "a preview"
    manifest: str = "scenesim.manifest"
    marker: str = ""  # a name that shows a folder to be of this kind, even without its manifest
    patience: float = 0  # seconds to wait for another writer


class OutputFolder:
    """Making one only checks the folder. Writing needs a `with` block, which locks it."""

    def __init__(self, path: str | os.PathLike[str], kind: Kind) -> None:
        self.path, self.kind = Path(path).expanduser(), kind
        self._written: list[str] = []  # in the present or latest `with` block
        self._log_path = self.path / kind.manifest
        self._unsynced: set[Path] = set()  # folders with new entries
        self._moved: list[str] = []
        self._read_manifest()

    @property
    def written(self) -> list[Path]:
        return [self.path / name for name in self._written]

    def _read_manifest(self) -> None:
        path, kind = self.path, self.kind
        if path.is_file():
            raise InputError(f"{path} is a file, not a folder")
        self.manifest = Manifest(self._log_path)
        if self.manifest.kind not in (None, kind.name):
            raise InputError(f"{path} holds {self.manifest.kind}: choose another folder")
        names = {file.name for file in path.glob("*")} - LITTER
        if self.manifest.kind or kind.marker in names:
            return
        if foreign := [
            name for name in names if not name.startswith(DRAFT) and not name.endswith(LOCK)
        ]:
            raise InputError(
                f"{path} already holds other files, such as {min(foreign)!r}: choose a new or "
                "empty folder"
            )

    def __enter__(self) -> Self:
        self.path.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            stack.enter_context(self._lock())
            self._read_manifest()
            self._lists_all = self.manifest.state is not None
            self._start_log()
            stack.callback(lambda: self._log.close())
            self._held, self._written = stack.pop_all(), []
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        with self._held:
            if error is None:
                self.commit(self.manifest.state or {})
                self._log.close()
                self._rewrite_manifest()
        if moved := self._moved:
            warnings.warn(
                f"{len(moved):,} file(s) in {self.path} were not as scenesim wrote them, and are "
                f"now kept as {', '.join(moved[:3])}{', ...' if moved[3:] else ''}",
                stacklevel=2,
            )

    def _lock(self) -> Any:
        """The system's lock dies with its process. Where there is none, a file must do."""
        path = self.path / f".{self._log_path.stem}{LOCK}"
        cure = "wait for it, or choose another folder"
        try:
            try:
                return FileLock(path, fallback_to_soft=False).acquire(self.kind.patience)
            except OSError as error:
                if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP):
                    raise
            path = path.with_name(f".held{path.name}")
            cure += f". This file system has no locks, so if that process has died, delete {path}"
            return SoftFileLock(path).acquire(self.kind.patience)
        except Timeout:
            raise InputError(
                f"another scenesim process is writing to {self.path}: {cure}"
            ) from None

    def _start_log(self) -> None:
        self._rewrite_manifest()
        sync(self.path)
        self._log = self._log_path.open("ab", buffering=0)
        self._log_limit = 2 * self._log.tell() + LOG_SLACK

    def _rewrite_manifest(self) -> None:
        """Settle what a stopped writer left open, and list each file once, in order."""
        manifest = self.manifest
        for name, versions in manifest.pending.items():
            if (found := Checksum.of_file(self.path / name)) in versions:
                manifest.files[name] = found
        manifest.pending = {}
        files = (manifest.entry(*item) for item in sorted(manifest.files.items()))
        with self._replace(self._log_path) as draft, draft.open("wb") as log:
            entries = chain([{"kind": self.kind.name}], files, [{"commit": manifest.state}])
            log.writelines(map(manifest.apply, entries))

    def write(self, name: str, contents: str | bytes, scene: int | None = None) -> None:
        with self.draft(name, scene) as draft:
            draft.write_bytes(contents.encode() if isinstance(contents, str) else contents)

    def write_study(self, name: str, text: str) -> None:
        """People edit study files, and look for their own version beside ours."""
        if name in self.manifest.files and self._has_changed(name):
            self._move(name, Path(name))
        self.write(name, text)

    @contextmanager
    def draft(self, name: str, scene: int | None = None) -> Iterator[Path]:
        """Yield a path to write to. It takes the place of the file `name` once it is whole."""
        if not stays_inside(name):
            raise InputError(f"{name!r} is no name for a file in {self.path}")
        with self._replace(self.path / name) as draft:
            yield draft
            checksum = Checksum.of_file(draft)
            assert checksum is not None
            if self._has_changed(name, checksum):
                if self._lists_all and not self.manifest.versions(name):
                    raise InputError(f"{self.path / name} is not scenesim's: move it elsewhere")
                self._move(name, Path(SET_ASIDE, name))
            self.list_file(name, checksum, scene)
        self._written.append(name)

    def overwrite(self, name: str, contents: bytes) -> None:
        """Write a file whose place the caller has already checked."""
        with self._replace(self.path / name) as draft:
            draft.write_bytes(contents)
            self.list_file(name, Checksum().extend(contents))

    def set_aside(self, name: str) -> None:
        if self._has_changed(name):
            self._move(name, Path(SET_ASIDE, name))

    def forget(self, name: str) -> None:
        self.manifest.files.pop(name, None)

    def list_file(self, name: str, checksum: Checksum, scene: int | None = None) -> None:
        self._log.write(self.manifest.apply(self.manifest.entry(name, checksum, scene)))

    def remove_earlier(self) -> None:
        """Remove our files that this `with` block has not written."""
        self.remove(self.manifest.files.keys() - set(self._written))

    def remove(self, names: Iterable[str]) -> None:
        """Remove some of our files, unless they have changed."""
        for name in names:
            if not self._has_changed(name):
                (self.path / name).unlink(missing_ok=True)
                self.forget(name)

    def commit(self, state: Any) -> None:
        """Force all that has been written to the disk, and note how far the work has come."""
        with ThreadPoolExecutor(SYNC_THREADS) as threads:
            list(threads.map(sync, self._unsynced))
        self._unsynced.clear()
        self._log.write(self.manifest.apply({"commit": state}))
        os.fsync(self._log.fileno())
        if self._log.tell() > self._log_limit:
            self._log.close()
            self._start_log()

    def damaged(self) -> list[str]:
        """Return the names of our files that are lost, cut or altered. This reads them all."""
        versions = self.manifest.versions
        names = self.manifest.files
        return [name for name in names if Checksum.of_file(self.path / name) not in versions(name)]

    def _has_changed(self, name: str, *also_ours: Checksum) -> bool:
        """Whether replacing a file would lose anything. An empty one holds nothing."""
        found = Checksum.of_file(self.path / name)
        return found not in (None, Checksum(), *self.manifest.versions(name), *also_ours)

    def _move(self, name: str, place: Path) -> None:
        numbered = (place.with_stem(f"{place.stem}-edited-{number}") for number in count(1))
        target = next(each for each in numbered if not (self.path / each).exists())
        (self.path / target).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).rename(self.path / target)
        self._moved.append(str(target))

    @contextmanager
    def _replace(self, path: Path) -> Iterator[Path]:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(DRAFT + path.name)
        try:
            yield draft
            sync(draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        self._unsynced.update(self.path / each for each in path.relative_to(self.path).parents)


def sync(path: Path) -> None:
    """Force a file, or a folder's entries, to the disk. Windows has no call for a folder."""
    if os.name == "posix" or path.is_file():
        descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def describe_damage(folder: Path, names: list[str]) -> str:
    more = f" and {len(names) - 3:,} more" if names[3:] else ""
    return f"in {folder}, these are lost or damaged: {', '.join(names[:3])}{more}"


def as_file_name(text: str) -> str:
    """Return a name that leads nowhere else, whatever text it is made of."""
    return re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", text).lstrip(".") or "_"
