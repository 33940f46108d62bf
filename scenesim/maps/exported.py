"""The first frame of scenesim's own npz, which says all that it holds."""

from pathlib import Path
from typing import Any

import numpy as np

from scenesim.errors import InputError
from scenesim.formats.arrays import Numbers, read_first_image
from scenesim.formats.files import reading
from scenesim.geometry import Camera, View
from scenesim.maps.cameras import LENS, PAIR
from scenesim.maps.images import MapImages
from scenesim.maps.settings import Maps
from scenesim.trials.setup import OTHER_SIDE

VALUES = ("quantity", "units", "divisor", "sign", "invalid", "sky")
FILES = ("calib_file", "mask_file", "other_file")


def read_exported(path: Path, settings: Maps) -> MapImages | None:
    """Return None for any other file."""
    if path.suffix.lower() != ".npz" or settings.array:
        return None
    with reading(path, "an npz file"), np.load(path) as archive:
        return _first_frame(archive, settings) if "right_intrinsics" in archive else None


def _first_frame(archive: Any, settings: Maps) -> MapImages:
    settings.refuse([*LENS, *PAIR, *VALUES, *FILES], "this file says it all")
    eye = settings.eye or "right"
    if f"{eye}_depth" not in archive:
        raise InputError(f"holds no depth for the {eye} eye")
    if f"{eye}_lens" in archive:
        raise InputError("was exported through another lens than a plain pinhole, which maps need")

    def first(name: str, dtype: type, side: str = eye) -> Numbers:
        with archive.zip.open(f"{side}_{name}.npy") as stream:
            return read_first_image(stream).astype(dtype)

    depth = first("depth", np.float32)
    height, width = depth.shape

    def camera(side: str) -> Camera:
        lens, pose = (first(name, float, side) for name in ("intrinsics", "world_from_camera"))
        return Camera(
            resolution=(width, height),
            focal=lens.diagonal()[:2],
            principal_point=lens[:2, 2],
            position=pose[:3, 3],
            rotation=pose[:3, :3],
        )

    view = View(depth, None, camera(eye))
    other = OTHER_SIDE[eye]
    if f"{other}_intrinsics" not in archive:
        return MapImages(view)
    disparity = first("disparity", np.float32)
    masks = first("out_of_view", bool), first("occluded", bool)
    return MapImages(view, eye, camera(other), disparity, *masks)
