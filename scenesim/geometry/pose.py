"""Rigid transforms, as 4 x 4 matrices named `target_from_source`."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.geometry.arrays import Floats, as_floats, unit

IDENTITY = np.eye(4)
STRETCH = 1e-4  # what the rounding of a rigid transform may leave
DOWN = np.array([0.0, 1.0, 0.0])
Up = Literal["x", "y", "z", "-x", "-y", "-z"]  # the axis of a file that points up
# The rotation that turns each up axis to -y. All but those for x leave x alone.
WORLD_FROM_FILE = {
    "x": ((0, 1, 0), (-1, 0, 0), (0, 0, 1)),
    "y": ((1, 0, 0), (0, -1, 0), (0, 0, -1)),
    "z": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
    "-x": ((0, -1, 0), (1, 0, 0), (0, 0, 1)),
    "-y": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "-z": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
}


def cross_matrix(vector: ArrayLike) -> Floats:
    """Return the matrix that takes p to `vector` x p."""
    x, y, z = np.asarray(vector, dtype=np.float64)
    return np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])


def rotation_about(rotation_vector: ArrayLike) -> Floats:
    """Return the right-handed rotation about a vector by its length in radians.

    This is Rodrigues' formula. SciPy has it too, but checking a study must not load SciPy.
    """
    if not np.count_nonzero(rotation_vector):
        return IDENTITY[:3, :3].copy()
    cross = cross_matrix(rotation_vector)
    turns = float(np.linalg.norm(np.asarray(rotation_vector))) / math.pi
    return np.asarray(
        np.eye(3) + np.sinc(turns) * cross + np.sinc(turns / 2) ** 2 / 2 * cross @ cross
    )


def looking_along(direction: Floats) -> Floats:
    """Return the rotation that turns +z to `direction` and keeps x level."""
    forward = unit(direction, "the direction from the eye to the point it looks at")
    level = math.hypot(forward[0], forward[2])
    right = np.array([forward[2], 0, -forward[0]]) / level if level else np.array([1.0, 0, 0])
    return np.column_stack([right, cross_matrix(forward) @ right, forward])


def as_rotation(rotation: object, name: str) -> Floats:
    """Return a checked 3 x 3 rotation, from a matrix or a SciPy `Rotation`."""
    given = rotation.as_matrix() if hasattr(rotation, "as_matrix") else np.asarray(rotation)
    if given.shape != (3, 3):
        raise InputError(f"{name} must be a 3 x 3 matrix or a SciPy Rotation, got {rotation!r}")
    matrix = as_floats(given, (3, 3), name)
    if np.abs(matrix @ matrix.T - np.eye(3)).max() > 1e-6 or np.linalg.det(matrix) < 0:
        raise InputError(f"{name} must be a rotation matrix, got {matrix.tolist()}")
    return matrix.copy()


def as_transform(transform: ArrayLike, name: str) -> Floats:
    """Return a rigid 4 x 4 matrix. An array is not copied, so `IDENTITY` stays itself."""
    if np.shape(transform) != (4, 4):
        raise InputError(f"{name} must be a 4 x 4 matrix, got shape {np.shape(transform)}")
    matrix = as_floats(transform, (4, 4), name)
    if np.abs(matrix[:, :3].T @ matrix[:, :3] - IDENTITY[:3, :3]).max() > STRETCH:
        raise InputError(
            f"{name} must be a rotation, with a translation in its last column, got "
            f"{matrix.round(6).tolist()}. To scale a mesh, use Instances"
        )
    return matrix


def rigid(rotation: ArrayLike | None = None, translation: ArrayLike = (0, 0, 0)) -> Floats:
    """Return the transform that rotates about the origin and then translates."""
    matrix = IDENTITY.copy()
    if rotation is not None:
        matrix[:3, :3] = rotation
    matrix[:3, 3] = translation
    return matrix


def invert(transform: Floats) -> Floats:
    """Return the inverse of a rigid transform."""
    back = transform[:3, :3].T
    return rigid(back, -back @ transform[:3, 3])


def apply(transform: Floats, points: ArrayLike) -> Floats:
    """Transform points of shape (..., 3)."""
    return np.asarray(np.asarray(points) @ transform[:3, :3].T + transform[:3, 3])
