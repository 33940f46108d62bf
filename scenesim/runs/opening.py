"""Open a stored run."""

from pathlib import Path
from typing import Any

import xarray as xr
from zarr.core.buffer import Buffer, BufferPrototype

from scenesim.errors import InputError
from scenesim.formats.files import PathLike
from scenesim.runs.checked_store import CheckedStore, Damaged
from scenesim.runs.folder import RESULTS, STORE
from scenesim.runs.unlisted import METADATA, UNREADABLE, with_scenes


class FinishedScenes(CheckedStore):
    """Ends every array there. Their own lengths differ while a run resizes them, one by one."""

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: Any = None
    ) -> Buffer | None:
        found = await super().get(key, prototype, byte_range)
        if found is None or not key.endswith(METADATA):
            return found
        contents = with_scenes(key, found.to_bytes(), self.record["scenes_done"])
        return prototype.buffer.from_bytes(contents)


def open_results(path: PathLike) -> xr.DataTree:
    """Open the finished scenes of a run, lazily. `path` is its folder or its `results.zarr`.

    The tree has a group for each measure, and the group `random` for the settings drawn. There, a
    choice that is not a number is stored as its place in the attribute `choices`. Each array has
    the dimensions `scene`, then `condition` and the sweeps, then its own, with `units` and
    `long_name`. An axis that differs between conditions has their dimensions too. Counts are
    float64, which holds them exactly.

    | Root attribute | Holds |
    |---|---|
    | `scenesim_format` | the format's number |
    | `study`, `name`, `measures` | the text of `study.toml`, its name, and the measures in order |
    | `identity` | a digest for each setting |
    | `versions` | of scenesim, NumPy and others, when the run began |
    | `arrays` | the path of every array |
    | `precision` | as in `summary.json`, if the run was stopped at one |
    | `scenes_done` | how many scenes, from the first on, are finished and on the disk |
    | `file_digests` | the contents of the study's files, by which a moved one is found |

    The root's array `_inputs`, if any, is a zip archive of those files, or an npz of the first map.
    A chunk holds up to 4 MB and 4,096 scenes. Every chunk is written, and ends in a CRC-32C. Scenes
    not yet written read as NaN in other programs, and are left out here.

    A lost file is named at once, and an altered one when it is read. Without `results.manifest`,
    altered metadata go unseen.

    Format 1 lacks `arrays`, `_inputs` and the checksums, and counts `leaf_area_index` along z. In
    it, only lost or unreadable files and counts that are not whole can be seen. It leaves out blank
    chunks, so a lost chunk of kept masks or of your own measure looks blank. `remeasure` rebuilds
    such masks from the seed.
    """
    given = Path(path).expanduser()
    is_folder = (given / STORE).is_dir() or (given / RESULTS.manifest).is_file()
    store = FinishedScenes(given / STORE if is_folder else given)
    if lost := store.missing(store.inventory().required):
        raise Damaged.of(store.root, lost)
    try:
        tree = xr.open_datatree(
            store,  # type: ignore[arg-type]
            engine="zarr",
            zarr_format=3,
            consolidated=False,
            chunks=None,
            cache=False,
            decode_timedelta=False,
        )
    except (OSError, *UNREADABLE) as error:
        if not store.record["scenes_done"]:  # the store may be only partly laid out
            raise InputError("no scene of this run has finished yet") from None
        raise Damaged.of(store.root, store.damaged() or [f"a {METADATA} ({error})"]) from None
    tree.attrs["scenes_done"] = store.record["scenes_done"]
    return tree
