"""The model's frame, and the only conversions between it and the rest of scenesim.

Colas et al. (2007) put the origin at the fixation point and the eye at (0, 0, 1), with x right,
y up and z towards the eye. The plane is z = chi x + ups y, and theta = (chi, ups). A motion is
(tx, ty, tz, wx, wy, wz): translation in fixation distances per second, and rotation about the
fixation point in rad/s. The flow components phi are (u0, v0, ux, uy, vx, vy, qx, qy):

    u = u0 + ux x + uy y + x (qx x + qy y)
    v = v0 + vx x + vy y + y (qx x + qy y)
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.geometry import Camera, Motion, Plane, pose
from scenesim.geometry.arrays import Floats, as_vector
from scenesim.sfm.checks import as_batch, common_shape

COMPONENTS = ("u0", "v0", "ux", "uy", "vx", "vy", "qx", "qy")
"""The names of the eight components of `phi`, in order."""
MOTION_AXES = ("vx", "vy", "vz", "wx", "wy", "wz")  # a `Motion`'s two vectors, end to end
# Pictures replayed on a screen also slide right and down, and grow, as no rigid motion makes them.
DRIFTS = ("drift_x", "drift_y", "drift_zoom")

_FLIP = np.array([1.0, -1.0, -1.0])  # half a turn about x: camera axes to the model's, and back
_EYE = np.array([0.0, 0.0, 1.0])
Y_UP_FROM_Y_DOWN = np.array([1.0, -1, 1, -1, -1, 1, 1, -1])  # for phi; its own inverse


def flow_matrix(theta: ArrayLike) -> Floats:
    """Return A(theta), shape (..., 8, 6), so that phi = A x for relative motion x (Appendix A)."""
    chi, ups = np.moveaxis(as_batch(theta, (2,), "theta"), -1, 0)
    zero, one = np.zeros_like(chi), np.ones_like(chi)
    rows = [
        [one, zero, zero, zero, zero, zero],
        [zero, one, zero, zero, zero, zero],
        [chi, zero, one, zero, chi, zero],
        [ups, zero, zero, zero, ups, -one],
        [zero, chi, zero, -chi, zero, one],
        [zero, ups, one, -ups, zero, zero],
        [zero, zero, chi, zero, -one, zero],
        [zero, zero, ups, one, zero, zero],
    ]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


FLOW_TERMS = flow_matrix([(0, 0), (1, 0), (0, 1)])  # A's constant, and its slopes in chi and ups
FLOW_TERMS[1:] -= FLOW_TERMS[0]


def flow_components(theta: ArrayLike, relative_motion: ArrayLike) -> Floats:
    """Return phi, shape (..., 8), for a plane whose motion is the object's minus the viewer's."""
    plane = as_batch(theta, (2,), "theta")
    motion = as_batch(relative_motion, (6,), "relative_motion")
    phi = np.zeros((*common_shape(theta=plane.shape[:-1], relative_motion=motion.shape[:-1]), 8))
    for weight, term in zip((np.ones(1), plane[..., :1], plane[..., 1:]), FLOW_TERMS, strict=True):
        phi += weight * motion @ term.T
    return phi


def theta_from_radians(slant: Floats, tilt: Floats) -> Floats:
    """Return theta, which points where the surface comes nearer: away from the tilt."""
    return np.stack([-np.tan(slant) * np.cos(tilt), -np.tan(slant) * np.sin(tilt)], axis=-1)


def theta_from_orientation(slant_deg: ArrayLike, tilt_deg: ArrayLike) -> Floats:
    """Return theta, shape (..., 2), for a surface that recedes towards `tilt_deg`."""
    slant, tilt = as_batch(slant_deg, (), "slant_deg"), as_batch(tilt_deg, (), "tilt_deg")
    common_shape(slant_deg=slant.shape, tilt_deg=tilt.shape)
    if (bad := np.abs(slant) > 90).any():
        raise InputError(f"slant_deg must lie from -90 to 90, got {slant[bad][0]}")
    return theta_from_radians(np.radians(slant), np.radians(tilt))


def orientation_from_theta(theta: ArrayLike) -> tuple[Floats, Floats]:
    """Return (slant_deg, tilt_deg), from 0 to 90 and from 0 to 360."""
    chi, ups = np.moveaxis(as_batch(theta, (2,), "theta"), -1, 0)
    return np.degrees(np.arctan(np.hypot(chi, ups))), (np.degrees(np.arctan2(ups, chi)) + 180) % 360


def plane_in_view(plane: Plane, camera: Camera) -> tuple[Floats, float]:
    """Return a plane's theta, and its depth in metres on the optical axis. It must lie ahead."""
    camera_from_plane = camera.camera_from_world @ plane.pose
    normal = camera_from_plane[:3, :3] @ plane.normal
    if abs(normal[2]) < 1e-12:
        raise InputError("the plane is parallel to the line of sight: turn the viewer towards it")
    distance = float(normal @ pose.apply(camera_from_plane, plane.point) / normal[2])
    _check_distance(distance)
    facing = _FLIP * normal
    return -facing[:2] / facing[2], distance


def self_motion(motion: Motion, *, distance: float) -> Floats:
    """Return the model's m, shape (6,), for a camera's motion in its own axes.

    `distance` is the plane's depth on the optical axis, in metres. The motion is referred to that
    point. At a speed of s fixation distances per second, a viewer who

    - moves right and holds fixation has (0, 0, 0, 0, s, 0);
    - moves right without turning has (s, 0, 0, 0, 0, 0);
    - moves forward has (0, 0, -s, 0, 0, 0);
    - is still and pursues a target that goes right has (s, 0, 0, 0, -s, 0).
    """
    _check_distance(distance)
    _check_motion(motion)
    return _about_fixation(motion.velocity / distance, motion.angular_velocity, lever=1)


def _about_fixation(velocity: Floats, spin: Floats, lever: float) -> Floats:
    """Refer a motion to the fixation point, from one `lever` fixation distances nearer the eye."""
    at_fixation = velocity + np.cross(spin, (0, 0, lever))
    return np.concatenate([_FLIP * at_fixation, _FLIP * spin], axis=-1)


def stimulus_components(
    theta: Floats, distance: Floats, plane: Floats, eye: Floats, drifts: Floats
) -> tuple[Floats, Floats]:
    """Return phi and m for trials whose motions, shape (trials, 6), run along `MOTION_AXES`.

    Both are in the eye's axes. The plane's is about its point on the line of sight.
    `drifts`, shape (trials, 3), run along `DRIFTS`.
    """
    own = _about_fixation(plane[:, :3] / distance[:, None], plane[:, 3:], lever=0)
    m = _about_fixation(eye[:, :3] / distance[:, None], eye[:, 3:], lever=1)
    right, down, zoom = drifts.T
    none = np.zeros(len(drifts))
    added = np.column_stack([right, -down, zoom, none, none, zoom, none, none])
    return flow_components(theta, own - m) + added, m


def camera_motion(m: ArrayLike, *, distance: float) -> Motion:
    """Return the camera's `Motion` for the model's `m`, which undoes `self_motion`."""
    _check_distance(distance)
    motion = as_vector(m, "m", 6)
    return Motion(distance * _FLIP * eye_velocity(motion), _FLIP * motion[3:])


def object_motion(motion: Motion, camera: Camera, *, center: ArrayLike, distance: float) -> Floats:
    """Return the model's object motion, shape (6,), for a shape's motion in the world's axes.

    `center` is the point in the world that the shape turns about, as in `shape.center`.
    """
    _check_motion(motion)
    twist = motion.twist(as_vector(center, "center"))
    about_eye = Motion.from_twist(camera.camera_from_world @ twist @ camera.world_from_camera)
    return self_motion(about_eye, distance=distance)


def eye_velocity(m: ArrayLike) -> Floats:
    """Return the velocity of the eye itself, shape (..., 3), in the model's axes and units."""
    motion = as_batch(m, (6,), "m")
    return np.asarray(motion[..., :3] + np.cross(motion[..., 3:], _EYE))


def heading_deg(m: ArrayLike) -> tuple[Floats, Floats]:
    """Return the eye's direction of travel: degrees right of straight ahead, and degrees up."""
    right, up, back = np.moveaxis(eye_velocity(m), -1, 0)
    if ((right == 0) & (up == 0) & (back == 0)).any():
        raise InputError("heading is undefined: the eye's velocity is zero")
    return np.degrees(np.arctan2(right, -back)), np.degrees(np.arctan2(up, np.hypot(right, back)))


def _check_distance(distance: float) -> None:
    if not 0 < distance < math.inf:
        raise InputError(
            f"distance must be positive and finite, got {distance!r}: "
            "the fixation point must lie on the plane, in front of the viewer"
        )


def _check_motion(motion: object) -> None:
    if not isinstance(motion, Motion):
        raise InputError(f"motion must be a Motion(velocity, angular_velocity), got {motion!r}")
