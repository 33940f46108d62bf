"""`results.zarr`: written by one process, in scene order, with the count of finished scenes last.

Each file is replaced atomically, and is on the disk before that count is raised. So a kill or a
power cut at any moment leaves a store whose first `scenes_done` scenes are whole.

With users' functions the count waits for a spot check too. The manifest's `scenes_written` then
runs ahead of it, so that a kill loses no more than in any other run.
"""

import json
import math
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from typing import Any

import numpy as np
import xarray as xr
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.storage import MemoryStore, StorePath

from scenesim.output.folder import OutputFolder, describe_damage
from scenesim.output.manifest import Checksum
from scenesim.runs.batch import Batch, Result, Scenes, byte_count, scene_count
from scenesim.runs.checked_store import ESSENTIAL, Damaged, WritingStore
from scenesim.runs.folder import STORE
from scenesim.runs.opening import open_results
from scenesim.runs.plan import Plan
from scenesim.runs.results import as_tree
from scenesim.runs.unlisted import METADATA, chunk_keys, is_by_scene, split_chunk_key, with_scenes
from scenesim.studies.copies import file_digest

CHUNK_BYTES, MAX_CHUNK_SCENES = 1 << 22, 4096
FLUSH_BYTES, FLUSH_SECONDS = 1 << 26, 2.0  # what a kill can cost, beside the scenes in hand
LOST = Checksum(size=-1)  # no file matches it

Compute = Callable[[Scenes], Generator[Batch, None, None]]


class Store:
    """A run's results on disk. Making one only reads; `begin` makes it ready for more scenes."""

    def __init__(self, output: OutputFolder, plan: Plan) -> None:
        self.output, self.plan, self._files = output, plan, WritingStore(output)
        self._record = {key: self._files.record[key] for key in ESSENTIAL}
        self.trusted = int(self._record["scenes_done"])
        self.done = self._written = int(self._files.record.get("scenes_written", self.trusted))
        self.damaged = self._files.damaged()
        # Format 1 left out blank chunks, so these may be blank or lost. They are redone too.
        self._in_doubt = self._files.missing(self._files.inventory().optional)
        self._waiting: list[Batch] = []
        self._waiting_bytes, self._flushed_at = 0, time.monotonic()

    @classmethod
    def create(cls, output: OutputFolder, plan: Plan, first: Batch) -> "Store":
        """Lay out an empty store for results like `first`."""
        attrs = as_tree(plan, first).attrs | {"scenes_done": 0}
        output.commit({key: attrs[key] for key in ESSENTIAL})
        store = cls(output, plan)
        store._open(_lay_out(plan, first))
        return store

    def read(self, index: int, keys: Iterable[Result]) -> Batch:
        """Return what is whole of a finished scene's results."""
        self.flush()
        batch: Batch = {}
        for key in keys:
            with suppress(Damaged, FileNotFoundError):
                array = zarr.open_array(self._files, path=str(key), mode="r+", zarr_format=3)
                if index // array.chunks[0] not in self._damaged_rows(key):
                    batch[key] = np.asarray(array[index : index + 1])
        return batch

    def _damaged_rows(self, key: Result) -> set[int]:
        """Return the places, along the scenes, of an array's damaged chunks."""
        chunks = [name for name in self.damaged + self._in_doubt if name.startswith(f"{key}/c/")]
        return {split_chunk_key(name)[1][0] for name in chunks}

    def begin(self, compute: Compute) -> None:
        """Redo whatever is damaged. The damaged files are kept aside, in case they were edits."""
        layout = self._lost_layout(compute)
        if self.damaged:
            problem = describe_damage(self._files.root, self.damaged)
            warnings.warn(f"{problem}: redoing them", stacklevel=2)
        if not self.output.manifest.state:
            self._list_files()
        for key in self.damaged:
            self.output.set_aside(f"{STORE}/{key}")
        self._open(layout)
        self._redo_chunks(compute)
        for key in self._files.missing(self.damaged):  # chunks of scenes that never finished
            self.output.forget(f"{STORE}/{key}")
        self.damaged, self._in_doubt = [], []
        self.trust()

    def _lost_layout(self, compute: Compute) -> dict[str, bytes]:
        """Return the metadata and axes that are damaged, or were perhaps never written."""
        is_format_1 = self._record["scenesim_format"] == 1
        is_new = not self.done and not is_format_1
        if not (is_new or self.damaged):
            return {}
        (first,) = compute([0])
        layout = _lay_out(self.plan, first)
        if not self.output.manifest.state:  # then nothing vouches for the chunks of such arrays
            lost_metadata = {key: layout[key] for key in layout if key in self.damaged}
            self.damaged = sorted({*self.damaged, *_chunks_of(lost_metadata, self.done)})
        lost = {key: layout[key] for key in layout if is_new or key in self.damaged}
        if lost and is_format_1:
            problem = describe_damage(self._files.root, list(lost))
            raise Damaged(f"{problem}. In format 1 those cannot be redone: choose another folder.")
        return lost

    def _list_files(self) -> None:
        """Start a manifest."""
        required, optional = self._files.inventory()
        self.damaged += self._in_doubt
        damaged = set(self.damaged)
        for key in {*required, *optional, *damaged}:
            checksum = None if key in damaged else Checksum.of_file(self._files.root / key)
            self.output.list_file(f"{STORE}/{key}", checksum or LOST)
        self.output.commit(self._record)

    def _open(self, layout: dict[str, bytes]) -> None:
        for key, contents in layout.items():
            self._files.put(key, contents)
        with zarr.config.set({"array.write_empty_chunks": True}):  # so that a loss can be seen
            self._root = zarr.open_group(self._files, mode="r+", use_consolidated=False)
            self._arrays = {
                Result(name, key): array
                for name, group in self._root.groups()
                for key, array in group.arrays()
                if is_by_scene(array)
            }
        self.shapes = {key: array.shape[1:] for key, array in self._arrays.items()}
        self.resize(max(self.done, *(array.shape[0] for array in self._arrays.values())))
        study = self.plan.study
        if not study.settings.maps and (files := study.source.files()):  # they may have moved
            digests: dict[str, Any] = {str(file): file_digest(file) for file in files}
            self._root.update_attributes({"file_digests": digests})

    def resize(self, size: int | None = None) -> None:
        """Make room for the scenes planned. Any that were finished beyond those are kept."""
        size = max(self.done, self.plan.scenes) if size is None else size
        for array in self._arrays.values():
            if array.shape[0] != size:
                array.resize((size, *array.shape[1:]))
        self._root.update_attributes({"study": self.plan.text(size), "name": self.plan.study.name})

    def batches(self) -> Iterator[Batch]:
        """Yield the finished scenes' counts."""
        measures = self.plan.variants[0].measures
        images = {name for name, measure in measures.items() if measure.stores_images}
        arrays = {key: own for key, own in self._arrays.items() if key.measure not in images}
        scene_bytes = sum(8 * math.prod(array.shape[1:]) for array in arrays.values())
        step = max(1, FLUSH_BYTES // max(scene_bytes, 1))
        for start in range(0, self.done, step):
            part = slice(start, min(start + step, self.done))
            yield {key: np.asarray(array[part]) for key, array in arrays.items()}

    def _redo_chunks(self, compute: Compute) -> None:
        lengths = {key: array.chunks[0] for key, array in self._arrays.items()}
        rows = {key: own for key in lengths if (own := self._damaged_rows(key))}
        spans = {(row * lengths[key], lengths[key]) for key in rows for row in rows[key]}
        scenes = sorted({start + step for start, length in spans for step in range(length)})
        scenes = [index for index in scenes if index < self.done]
        gathered: dict[Result, list[Any]] = {key: [] for key in rows}
        with closing(compute(scenes)) as batches:
            places = ((batch, place) for batch in batches for place in range(scene_count(batch)))
            for index, (batch, place) in zip(scenes, places, strict=True):
                for key, values in gathered.items():
                    if index // lengths[key] in rows[key]:
                        values.append(batch[key][place].copy())
                        if len(values) == lengths[key] or index + 1 == self.done:
                            self._replace_chunks(key, index + 1 - len(values), values)
                            values.clear()

    def _replace_chunks(self, key: Result, start: int, values: list[Any]) -> None:
        """Each is written whole, so that Zarr need not read it and a kill cannot half mend it."""
        array = self._arrays[key]
        stop = min(start + array.chunks[0], array.shape[0])
        block = np.full((stop - start, *array.shape[1:]), array.fill_value, array.dtype)
        block[: len(values)] = values
        array[start:stop] = block

    def append(self, batch: Batch) -> None:
        self._waiting.append(batch)
        self._waiting_bytes += byte_count(batch)
        self.done += scene_count(batch)
        if self._waiting_bytes > FLUSH_BYTES or time.monotonic() - self._flushed_at > FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        if waiting:
            self.done = self._written  # should the writing be cut short, these scenes are lost
            stop = self._written + sum(map(scene_count, waiting))
            for key, array in self._arrays.items():
                array[self._written : stop] = np.concatenate([batch[key] for batch in waiting])
            self._commit(stop)
        self._flushed_at = time.monotonic()

    def trust(self) -> None:
        self.flush()
        self.trusted = self.done
        self._commit(self.done)

    def rewind(self) -> None:
        self.flush()
        self.done = self.trusted
        self._commit(self.done)

    def _commit(self, scenes: int) -> None:
        if not self.plan.study.has_users_code:
            self.trusted = scenes
        self._record = self._record | {"scenes_done": self.trusted}
        ahead = {"scenes_written": scenes} if scenes > self.trusted else {}
        self.output.commit(self._record | ahead)
        self.done = self._written = scenes
        self._root.update_attributes(self._record)

    def finish(self, notes: dict[str, Any]) -> xr.DataTree:
        """Return the planned scenes. `notes` become attributes of the root."""
        self.flush()
        self.resize()
        self._root.update_attributes(notes)
        tree = open_results(self._files.root).isel(scene=slice(self.plan.scenes))
        tree.attrs["study"] = self.plan.text()
        return tree


def _lay_out(plan: Plan, first: Batch) -> dict[str, bytes]:
    """Return the files of a store without scenes: its metadata and its axes. The root is last."""
    tree = as_tree(plan, first).isel(scene=slice(0))
    encoding: dict[str, Any] = {}
    for node in tree.subtree:
        checked = {"compressors": (BloscCodec(), Crc32cCodec())}
        encoding[node.path] = {key: dict(checked) for key in node.variables}
    for (name, variable), array in first.items():
        encoding[f"/{name}"][variable] = _encoding(array)
    arrays = [f"{path}/{key}".lstrip("/") for path, own in encoding.items() for key in own]
    tree.attrs |= {"scenes_done": 0, "arrays": arrays}
    files: dict[str, Any] = {}
    tree.to_zarr(
        MemoryStore(files),
        zarr_format=3,
        consolidated=False,
        encoding=encoding,
        write_empty_chunks=True,
    )
    keys = sorted(files, key=METADATA.__eq__)
    return {key: with_scenes(key, files[key].to_bytes(), plan.scenes) for key in keys}


def _chunks_of(files: dict[str, bytes], scenes: int) -> Iterator[str]:
    """Yield the chunks of each array whose metadata is among some files."""
    for key, contents in files.items():
        path, _, name = key.rpartition("/")
        if name == METADATA and (metadata := json.loads(contents))["node_type"] == "array":
            array = zarr.Array.from_dict(StorePath(MemoryStore(), path), metadata)
            yield from chunk_keys(array, scenes)


def _encoding(sample: Any) -> dict[str, Any]:
    """Large chunks, since each costs a sync: many scenes' counts, or part of a scene's images."""
    chunk = [
        min(MAX_CHUNK_SCENES, max(1, CHUNK_BYTES // max(sample[0].nbytes, 1))),
        *sample.shape[1:],
    ]
    for axis in range(1, len(chunk)):
        excess = math.prod(chunk) * sample.itemsize / CHUNK_BYTES
        chunk[axis] = max(1, math.ceil(chunk[axis] / max(excess, 1)))
    codecs = BloscCodec(cname="lz4", clevel=3, shuffle="shuffle"), Crc32cCodec()
    unwritten = {"f": np.nan, "b": False}.get(sample.dtype.kind, -1)
    return {"chunks": tuple(chunk), "compressors": codecs, "fill_value": unwritten}
