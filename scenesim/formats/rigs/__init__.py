"""Calibration files: those of Middlebury, KITTI and Sintel, and the YAML of OpenCV and ROS."""

from scenesim.errors import InputError
from scenesim.formats.files import KittiPair, PathLike, reading
from scenesim.formats.rigs import data_sets, yaml_files
from scenesim.formats.rigs.rig import Lens, Rig, Rigs

__all__ = ["Lens", "Rig", "Rigs", "read_rigs"]

MAX_BYTES = 2_000_000  # OpenCV may save every corner of every view of its pattern


def read_rigs(path: PathLike, pair: KittiPair | None = None) -> Rigs:
    """Return a file's cameras, for raw images and for rectified ones. Either may be None.

    `pair` chooses among KITTI's four cameras. docs/formats.md#calibrations lists the files.
    """
    with reading(path, "a calibration") as file:
        if (size := file.stat().st_size) > MAX_BYTES:
            raise InputError(f"has {size:,} bytes; a calibration may have {MAX_BYTES:,}")
        if (suffix := file.suffix.lower()) == ".cam":
            return Rigs(rectified=data_sets.sintel_rig(file.read_bytes()))
        if suffix == ".xml":
            raise InputError("OpenCV's XML is not read: have it save the file as .yaml")
        text = file.read_text(encoding="utf-8-sig", errors="replace")
        if "\0" in text:
            raise InputError("is not UTF-8 text: save it as that")
        if suffix in (".yaml", ".yml", ".json") or text.startswith("%YAML"):
            return yaml_files.yaml_rigs(text)
        if data_sets.KITTI_PROJECTION.search(text):
            return data_sets.kitti_rigs(text, pair)
        return Rigs(rectified=data_sets.middlebury_rig(text))
