"""A rectified pair of cameras, as a calibration file holds it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.formats.files import KittiPair, PathLike, target
from scenesim.formats.rigs import read_rigs
from scenesim.formats.rigs.data_sets import MILLIMETRES
from scenesim.formats.rigs.rig import ROUNDING
from scenesim.geometry import Camera
from scenesim.geometry.arrays import Floats
from scenesim.geometry.eyes import unmet_rectification


@dataclass(frozen=True, eq=False)
class Calibration:
    """Two cameras that differ only by a step to the right and their principal points' columns."""

    left: Camera
    right: Camera

    def __post_init__(self) -> None:
        need = unmet_rectification(self.left, self.right, pixels=ROUNDING)
        if not (self.left.is_pinhole and self.right.is_pinhole):
            need = "plain pinholes"
        if need:
            raise InputError(f"calib.txt describes only a rectified pair, which has {need}")

    @property
    def baseline(self) -> float:
        """The distance between the cameras, in metres."""
        return math.dist(self.left.position, self.right.position)

    @property
    def doffs(self) -> float:
        """The right principal point's column minus the left one's."""
        return self.right.principal_point[0] - self.left.principal_point[0]

    def depth(self, disparity: ArrayLike) -> Floats:
        """Return z = baseline f / (d + doffs) in metres; NaN where d is unknown or impossible."""
        shift = np.asarray(disparity, np.float64) + self.doffs
        possible = np.where(np.isfinite(shift) & (shift >= 0), np.abs(shift), np.nan)
        with np.errstate(divide="ignore"):
            return np.asarray(self.baseline * self.left.fx / possible)


def read_calibration(path: PathLike, pair: KittiPair | None = None) -> Calibration:
    """Return the file's cameras, in metres, with the world's origin midway between them."""
    rig = read_rigs(path, pair).rectified
    if not (rig and rig.right and rig.baseline and rig.in_metres and (size := rig.lens.resolution)):
        raise InputError(
            f"{path}: does not give a rectified pair, the size of its images and a baseline in "
            "metres; read_rigs returns what it does give"
        )
    half = rig.baseline / 2
    return Calibration(rig.lens.pinhole(size, -half), rig.right.pinhole(size, half))


def write_calibration(path: PathLike, left: Camera, right: Camera, disparity: ArrayLike) -> None:
    """Write a calib.txt. The range of the finite `disparity` gives ndisp, vmin and vmax."""
    pair, values = Calibration(left, right), np.asarray(disparity)
    known = values[np.isfinite(values)]
    low, high = (math.floor(known.min()), math.ceil(known.max())) if known.size else (0, 0)
    entries = {
        "cam0": _matrix(left),
        "cam1": _matrix(right),
        "doffs": f"{pair.doffs:.15g}",
        "baseline": f"{pair.baseline * MILLIMETRES:.15g}",
        "width": left.resolution[0],
        "height": left.resolution[1],
        "ndisp": max(high, 0) + 1,
        "isint": 0,
        "vmin": low,
        "vmax": high,
        "dyavg": 0,
        "dymax": 0,
    }
    text = "".join(f"{key}={value}\n" for key, value in entries.items())
    target(path, "a calibration", [".txt"]).write_bytes(text.encode())


def _matrix(camera: Camera) -> str:
    rows = (" ".join(f"{value:.15g}" for value in row) for row in camera.intrinsics)
    return f"[{'; '.join(rows)}]"
