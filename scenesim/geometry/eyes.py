"""Two eyes from one head, and eyes before a fixed screen."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.geometry import pose
from scenesim.geometry.arrays import as_number, as_vector, require_kind
from scenesim.geometry.camera import Camera

Eyes = Literal["parallel", "off-axis", "toe-in"]


def eye_pair(
    head: Camera, iod: float, eyes: Eyes = "parallel", distance: float | None = None
) -> tuple[Camera, Camera]:
    """Return the left and right eyes, `iod` metres apart, of a camera midway between them.

    Off-axis eyes shift their images, and toe-in eyes turn, so that the point straight ahead at
    `distance` has no disparity.
    """
    require_kind(head, Camera, "head")
    if not 0 <= as_number(iod, "iod") < math.inf:
        raise InputError(f"iod must be finite and not negative, got {iod!r}")
    if eyes not in ("parallel", "off-axis", "toe-in"):
        raise InputError(f"eyes must be 'parallel', 'off-axis' or 'toe-in', got {eyes!r}")
    if eyes != "parallel" and not (distance and as_number(distance, "distance") > 0):
        raise InputError(f"{eyes} eyes need a positive distance, got {distance!r}")
    if eyes == "off-axis":
        head.require_pinhole("an off-axis eye")

    def eye(x: float) -> Camera:
        slope = x / (distance or math.inf)
        turn = pose.rotation_about((0, -math.atan(slope) if eyes == "toe-in" else 0, 0))
        shift = head.fx * slope if eyes == "off-axis" else 0
        position = pose.apply(head.world_from_camera, (x, 0, 0))
        return head.placed(position, head.rotation @ turn, shift)

    return eye(-iod / 2), eye(iod / 2)


def unmet_rectification(left: Camera, right: Camera, *, pixels: float = 1e-6) -> str | None:
    """Return what a rectified pair has and these two lack, to within so many pixels."""
    step = (right.position - left.position) @ left.rotation
    needs = {
        "the same resolution": left.resolution == right.resolution,
        "the same focal length": math.dist(left.focal_xy, right.focal_xy) <= pixels,
        "principal points in one row": (
            abs(left.principal_point[1] - right.principal_point[1]) <= pixels
        ),
        "parallel axes": np.abs(left.rotation - right.rotation).max() <= 1e-9,
        "the right camera directly to the right": np.abs(step[1:]).max() < 1e-6 * step[0],
    }
    return next((need for need, is_met in needs.items() if not is_met), None)


def screen_camera(
    eye: ArrayLike, *, width: float, distance: float, resolution: tuple[int, int]
) -> Camera:
    """Return the camera whose image is a fixed screen, as seen from the point `eye`.

    The screen is `width` metres wide, faces along z, and is centred on (0, 0, `distance`).
    """
    position = as_vector(eye, "eye")
    if not 0 < as_number(width, "width") < math.inf:
        raise InputError(f"width must be positive and finite, got {width!r}")
    if not position[2] < as_number(distance, "distance"):
        raise InputError(f"the eye at {position.tolist()} is not before the screen at {distance}")
    per_metre = as_vector(resolution, "resolution", 2)[0] / width
    return Camera(
        focal=(distance - position[2]) * per_metre,
        resolution=resolution,
        position=position,
        principal_point=(np.array(resolution) - 1) / 2 + position[:2] * per_metre,
    )
