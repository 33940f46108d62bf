"""What can be told of a store without its manifest: one of format 1, or one copied alone."""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr

METADATA = "zarr.json"
# What Zarr, Blosc and xarray raise on bytes that they cannot decode.
UNREADABLE = (ValueError, RuntimeError, TypeError, LookupError, AttributeError)

# Format 1 has no checksums, and left out each chunk that held only the array's fill value.
COUNTED_IN = ("pixels", "pairs")  # the units of its whole numbers
MAY_BE_ALL_NAN = {
    *("flow", "share", "whole", "phi", "residual", "tilt_deg", "mean_tan_slant", "tilt_errors"),
    *("reversal_rate", "mean_folded_error_deg", "folded_error_over_45"),
}
BLOSC_SIZE = slice(12, 16)  # the bytes of a Blosc header that give the length of the whole


class Inventory(NamedTuple):
    required: list[str]
    optional: list[str]  # chunks of scenes that are either blank or lost, if they are not there


def is_by_scene(array: Any) -> bool:
    return tuple(array.metadata.dimension_names or ())[:1] == ("scene",)


def with_scenes(key: str, contents: bytes, scenes: int) -> bytes:
    """Return a store's file as it would be if the arrays had room for just so many scenes."""
    if key.rpartition("/")[2] != METADATA:
        return contents
    metadata = json.loads(contents)
    if (metadata.get("dimension_names") or [])[:1] != ["scene"]:
        return contents
    metadata["shape"][0] = scenes
    return json.dumps(metadata, indent=2).encode()


def take_inventory(root: Path, attrs: dict[str, Any]) -> Inventory:
    """Work out from a store's own metadata which files its finished scenes need."""
    is_format_1 = attrs["scenesim_format"] == 1
    if is_format_1:
        paths = [path.relative_to(root).as_posix() for path in root.glob("*/*/")]
    else:
        paths = attrs["arrays"]
    groups = {*attrs["measures"], *(path.partition("/")[0] for path in paths)}
    nodes = sorted({*groups, *paths})
    inventory = Inventory([METADATA, *(f"{node}/{METADATA}" for node in nodes)], [])
    for path in paths:
        try:
            array = zarr.open_array(root, path=path, mode="r")
        except (OSError, *UNREADABLE):
            continue  # its metadata is in the list, and is named when it is read
        chunks = chunk_keys(array, attrs["scenes_done"])
        if not (is_format_1 and _may_be_blank(array)):
            inventory.required.extend(chunks)
        elif is_by_scene(array):
            inventory.optional.extend(chunks)
    return inventory


def chunk_keys(array: Any, scenes: int) -> list[str]:
    """Return the files that an array needs for the first `scenes`."""
    shape = (scenes, *array.shape[1:]) if is_by_scene(array) else array.shape
    grid = [math.ceil(size / chunk) for size, chunk in zip(shape, array.chunks, strict=True)]
    return [f"{array.path}/{array.metadata.encode_chunk_key(at)}" for at in np.ndindex(*grid)]


def _may_be_blank(array: Any) -> bool:
    if not is_by_scene(array):
        return bool(array.size == 1 and array.dtype.kind in "ib")  # an axis of one 0 or False
    is_users = array.attrs.get("long_name") == array.basename
    return bool(is_users or array.dtype.kind != "f" or array.basename in MAY_BE_ALL_NAN)


def split_chunk_key(key: str) -> tuple[str, tuple[int, ...]]:
    """Return an array's path and a chunk's place in it, from a key such as depth/counts/c/3/0."""
    path, _, place = key.rpartition("/c/")
    return path, tuple(map(int, place.split("/")))


async def looks_whole(root: Path, key: str, data: bytes, format_number: int) -> bool:
    """Whether a file can be decoded, which tests a chunk's own checksum if it has one."""
    try:
        if key.rpartition("/")[2] == METADATA:
            json.loads(data)
            await zarr.api.asynchronous.open(store=(root / key).parent, mode="r")
            return True
        path, place = split_chunk_key(key)
        array = await zarr.api.asynchronous.open_array(store=root, path=path, mode="r")
        lacks_checksum = format_number == 1 and is_by_scene(array)
        if lacks_checksum and int.from_bytes(data[BLOSC_SIZE], "little") != len(data):
            return False
        edges = zip(place, array.chunks, strict=True)
        values: Any = await array.getitem(tuple(slice(i * n, (i + 1) * n) for i, n in edges))
    except (OSError, *UNREADABLE):
        return False
    if lacks_checksum and array.attrs.get("units") in COUNTED_IN:
        counts = values[~np.isnan(values)]
        return bool(np.all((counts >= 0) & (counts < 2**53) & (counts == counts.round())))
    return True
