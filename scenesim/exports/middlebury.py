"""Stereo pairs as in Scharstein et al. (2014), and flow as in Baker et al. (2011)."""

import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scenesim.errors import InputError
from scenesim.exports.layout import (
    Layout,
    Slab,
    flow_match,
    stereo_match,
    write_reasons,
)
from scenesim.formats.calibration import write_calibration
from scenesim.formats.flow import write_flo
from scenesim.formats.images import write_image, write_mask
from scenesim.formats.maps import write_pfm
from scenesim.geometry.arrays import Bytes
from scenesim.rendering.flow import FrameFlow
from scenesim.trials.eye import Eye
from scenesim.trials.setup import Side
from scenesim.trials.trial import Trial

LEAST_DISPARITY = 0.5  # pixels, in a cropped pair: safely above 0
CROPPED = "pairs im0.png and im1.png are cropped, so that their disparities are positive"
NEGATIVE = "disparities are negative in the files of the frames, which keep the whole pictures"


class _View(NamedTuple):
    picture: Bytes
    eye: Eye  # with exact ground truth


class Middlebury(Layout):
    @staticmethod
    def least_bytes(eyes: int, frames: int, images_only: bool) -> int:
        return 0 if images_only else eyes * (4 * eyes * frames + 16 * (frames - 1))

    def write(self) -> list[Slab]:
        folder = self.root / f"scene_{self.scene}"
        if self.number == 0:
            self._write_cameras(folder / "cameras.json")
            if not self.images_only:
                self._write_classes(folder / "classes.csv")
        views = [self._view(eye) for eye in self.trial.eyes(self.number)]
        if self._has_frames:
            self._write_frame(views, folder)
        if self.frame.other and self.number == 0:
            if not self.images_only and (columns := _columns_to_crop(views)):
                views = [self._view(eye) for eye in _cropped(self.trial, columns).eyes()]
                self.losses[CROPPED] += 1
            for camera, view in enumerate(views):
                self._write_view(view, folder / f"im{camera}.png", str(camera))
            self._write_calibration(views, folder / "calib.txt")
        return []

    def frames_of(self, side: Side) -> str:
        inner = "right/" if side == "right" and self.frame.other else ""
        digits = max(2, len(str(len(self.frames) - 1)))
        return f"scene_{self.scene}/{inner}frame%0{digits}d.png"

    def first_image(self, side: Side) -> str:
        if self.frame.other and not self._is_off_axis:
            return f"scene_{self.scene}/im{int(side == 'right')}.png"
        return self.frames_of(side) % 0

    @property
    def _is_off_axis(self) -> bool:
        """Then the pair may be cropped, and only the frames are sure to be the study's stimuli."""
        return len({tuple(camera.principal_point) for camera in self.frames[0].eyes}) > 1

    @property
    def _has_frames(self) -> bool:
        return self.is_sequence or self._is_off_axis or not self.frame.other

    def _view(self, eye: Eye) -> _View:
        return _View(eye.image(**dict(self.look)), eye.exact)

    def _write_frame(self, views: list[_View], folder: Path) -> None:
        paths = [self.root / (self.frames_of(view.eye.side) % self.number) for view in views]
        number = paths[0].stem.removeprefix("frame")
        for view, path in zip(views, paths, strict=True):
            self._write_view(view, path, number)
            if not self.images_only:
                self._write_flows(view.eye, path.parent, number)
        self._write_calibration(views, folder / f"calib{number}.txt")

    def _write_view(self, view: _View, picture: Path, number: str) -> None:
        write_image(picture, view.picture)
        if self.images_only:
            return
        eye, folder = view.eye, picture.parent
        self._write_surfaces(eye, folder / f"depth{number}.pfm", folder / f"ids{number}.png")
        if stereo := stereo_match(eye):
            write_pfm(folder / f"disp{number}.pfm", eye.disparity)
            self.losses[NEGATIVE] += int(np.count_nonzero(eye.disparity < 0))
            self._write_masks(eye, stereo, folder / f"mask{number}")

    def _write_calibration(self, views: list[_View], path: Path) -> None:
        """Its range covers both eyes, since the nearest point may be in only one image."""
        if len(views) == 2 and not self.images_only:
            left, right = (view.eye for view in views)
            write_calibration(path, left.camera, right.camera, [left.disparity, right.disparity])

    def _write_flows(self, eye: Eye, folder: Path, number: str) -> None:
        for name, step in (("flow", 1), ("backward", -1)):
            if flow := flow_match(eye, step):
                lost = write_flo(folder / f"{name}{number}.flo", flow.flow)
                self.losses["flow vectors pass 1e9 pixels, and are stored as unknown"] += lost
                self._write_masks(eye, flow, folder / f"{name}{number}")

    def _write_masks(self, eye: Eye, match: FrameFlow, stem: Path) -> None:
        write_mask(f"{stem}nocc.png", match.visible, eye.ids >= 0)
        write_reasons(match, Path(f"{stem}occluded.png"), Path(f"{stem}out_of_view.png"))


def _columns_to_crop(views: list[_View]) -> int:
    """Loaders take a disparity of 0 for unknown, and drop the sign of a negative one."""
    least = min(np.nanmin(view.eye.disparity, initial=np.inf) for view in views)
    return math.ceil(LEAST_DISPARITY - least) if least <= 0 else 0


def _cropped(trial: Trial, columns: int) -> Trial:
    """Return the first pair without the left image's last columns and the right one's first.

    That adds so many pixels to each disparity, and takes them from doffs. Moving the images instead
    would show places where no clutter was drawn.
    """
    frame = trial.setup.frames[0]
    left, right = frame.eyes
    width, height = right.resolution
    if columns >= width:
        raise InputError(
            f"its farthest points are {columns:,} pixels apart in images {width:,} wide, so no "
            "Middlebury pair holds them: use a wider view, --images-only or the npz format"
        )
    pair = replace(
        frame,
        camera=right.cropped(np.s_[0:height, columns:width]),
        other=left.cropped(np.s_[0:height, 0 : width - columns]),
    )
    return Trial(trial.stage.restage(replace(trial.setup, frames=(pair,))), trial.index)
