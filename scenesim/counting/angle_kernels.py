"""Turn shifts in the image into angles at the eye. `x` and `y` are the rays' slopes."""

from typing import Any

import numpy as np

from scenesim.geometry.arrays import Floats, Floats32
from scenesim.jit import inline, kernel

PAST_RIGHT_ANGLE = np.float32(1e30)  # where a tangent would turn round


@kernel
def fill_disparities(
    shifts: Floats32, x: Floats32, other_x: Floats32, per_pixel: Any, pixels: Any, tangents: Any
) -> None:
    """Copy the disparities, and give the tangent of the left eye's azimuth less the right's.

    The other eye sees a point at the slope `other_x + per_pixel * disparity`.
    """
    sign = np.float32(1) if per_pixel > 0 else np.float32(-1)
    for row in range(shifts.shape[0]):
        source, copied, written = shifts[row], pixels[row], tangents[row]
        for column in range(len(x)):
            copied[column] = source[column]
        for column in range(len(x)):
            turn = per_pixel * copied[column]
            across = sign * (other_x[column] - x[column] + turn)
            along = np.float32(1) + x[column] * (other_x[column] + turn)
            written[column] = across * PAST_RIGHT_ANGLE if along <= 0 else across / along


@kernel
def fill_retinal_disparities(
    depth: Floats32,
    rays: Floats,
    eyes: Any,
    latitudes: tuple[bool, bool],
    sign: float,
    tangents: tuple[Floats32, Floats32],
) -> None:
    """Give the tangents of this eye's azimuth and elevation, each less the other's, times `sign`.

    `eyes` is (own, other, offset). A ray is `own @ ray` in this eye's axes, and its point lies
    along `other @ ray + offset / depth` in the other's. `latitudes` says which of the two angles
    are latitudes. Arrays are flat and matrices are tuples, so that LLVM can use vectors.
    """
    (own, other, offset), (of_azimuth, of_elevation) = eyes, latitudes
    horizontals, verticals = tangents
    for at in range(len(depth)):
        ray = rays[3 * at], rays[3 * at + 1], rays[3 * at + 2]
        nearness = 1 / np.float64(depth[at])
        x, y, z = _turned(own, ray)
        u, v, w = _turned(other, ray)
        u, v, w = u + offset[0] * nearness, v + offset[1] * nearness, w + offset[2] * nearness
        horizontal = _tangent(x, _ahead(y, z, of_azimuth), u, _ahead(v, w, of_azimuth))
        vertical = _tangent(-y, _ahead(x, z, of_elevation), -v, _ahead(u, w, of_elevation))
        horizontals[at] = sign * horizontal if nearness > 0 else np.nan
        verticals[at] = sign * vertical if nearness > 0 else np.nan


@inline
def _turned(turn: Any, ray: Any) -> Any:
    (a, b, c), (x, y, z) = turn, ray
    return (
        a[0] * x + a[1] * y + a[2] * z,
        b[0] * x + b[1] * y + b[2] * z,
        c[0] * x + c[1] * y + c[2] * z,
    )


@inline
def _ahead(aside: float, z: float, is_latitude: bool) -> float:
    """The side of a right triangle beside an angle. A latitude's takes in the third axis."""
    return float(np.sqrt(aside * aside + z * z)) if is_latitude else z


@inline
def _tangent(sine: float, cosine: float, other_sine: float, other_cosine: float) -> float:
    across = sine * other_cosine - cosine * other_sine
    along = cosine * other_cosine + sine * other_sine
    return float(across * PAST_RIGHT_ANGLE if along <= 0 else across / along)


@kernel
def fill_speeds(
    flow: Floats32, x: Floats32, y: Floats32, per_pixel: Any, pixels: Any, radians: Any
) -> None:
    """Give the length of the flow in the image, and the rate at which the ray turns."""
    for row in range(len(y)):
        source, in_image, at_eye = flow[row].reshape(-1), pixels[row], radians[row]
        for column in range(len(x)):
            u, v = source[2 * column], source[2 * column + 1]
            in_image[column] = np.sqrt(u * u + v * v)
            u, v = u * per_pixel[0], v * per_pixel[1]
            twist = x[column] * v - y[row] * u
            squared_length = np.float32(1) + x[column] * x[column] + y[row] * y[row]
            at_eye[column] = np.sqrt(u * u + v * v + twist * twist) / squared_length
