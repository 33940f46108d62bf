"""Rigid motion at an instant."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.geometry.arrays import Floats, as_vector, assign
from scenesim.geometry.pose import cross_matrix, rigid, rotation_about


@dataclass(frozen=True, eq=False, init=False)
class Motion:
    """The velocity of a body's centre in m/s, and its angular velocity about it in rad/s.

    A camera's motion is in the camera's own axes. A shape's is in the world's axes.
    """

    velocity: Floats
    angular_velocity: Floats

    def __init__(
        self, velocity: ArrayLike = (0, 0, 0), angular_velocity: ArrayLike = (0, 0, 0)
    ) -> None:
        assign(
            self,
            velocity=as_vector(velocity, "velocity"),
            angular_velocity=as_vector(angular_velocity, "angular_velocity"),
        )

    def __bool__(self) -> bool:
        return self is not STILL and any(self.velocity.tolist() + self.angular_velocity.tolist())

    def twist(self, center: ArrayLike = (0, 0, 0)) -> Floats:
        """Return the 4 x 4 matrix that takes a point (x, y, z, 1) of the body to its velocity."""
        matrix = np.zeros((4, 4))
        matrix[:3, :3] = cross_matrix(self.angular_velocity)
        matrix[:3, 3] = self.velocity - matrix[:3, :3] @ np.asarray(center)
        return matrix

    @classmethod
    def from_twist(cls, twist: Floats, center: ArrayLike = (0, 0, 0)) -> "Motion":
        """Undo `twist`."""
        velocity = twist[:3, 3] + twist[:3, :3] @ np.asarray(center)
        return cls(velocity, (twist[2, 1], twist[0, 2], twist[1, 0]))

    def after(self, time: float, center: ArrayLike = (0, 0, 0)) -> Floats:
        """Return the transform that the body has undergone after `time` seconds of this motion."""
        turn = rotation_about(self.angular_velocity * time)
        start = np.asarray(center)
        return rigid(turn, start + self.velocity * time - turn @ start)


STILL = Motion()


def as_motion(motion: Motion | None) -> Motion:
    if not isinstance(motion, Motion | None):
        raise InputError(f"motion must be a Motion, as in Motion(velocity=...), got {motion!r}")
    return STILL if motion is None else motion
