"""The viewer's settings: the eyes, the pose of the head, and how it moves."""

import math
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from scenesim.errors import InputError
from scenesim.formats.files import KittiPair
from scenesim.generators.base import File
from scenesim.geometry import pose
from scenesim.geometry.camera import MAX_SIDE, Camera
from scenesim.geometry.eyes import Eyes
from scenesim.geometry.lenses import LensName
from scenesim.settings import (
    Count,
    NonNegative,
    Number,
    Positive,
    SettingError,
    Settings,
    Vector,
    Whole,
)
from scenesim.trials.calibrated import Calibrated, Wanted, load_calibration
from scenesim.trials.trajectory import CameraAxes, Reading, Trajectory, as_source, load_trajectory

MAX_PIXELS = 8192**2
MAX_FRAMES = 10_000
Side = Annotated[Count, Field(le=MAX_SIDE)]
LENS_KEYS = ("lens", "fov_deg", "focal", "width", "principal_point", "distortion")  # of `Camera`
TURN_KEYS = ("look_at", "rotation", "yaw_deg", "pitch_deg", "roll_deg")
# For each file: the keys that it decides, and those that say how it is read.
DECIDED = {
    "calibration": ("focal", "width", "principal_point", "distortion", "eyes", "screen"),
    "trajectory": ("position", *TURN_KEYS, "fixate", "motion", "screen"),
}
OPTIONS = {
    "calibration": ("calibration_pair", "rectified"),
    "trajectory": ("trajectory_up", "trajectory_camera", "trajectory_start", "trajectory_step"),
}


class ViewerMotion(Settings):
    """How the head moves. All vectors are in its own axes at time 0."""

    velocity: Vector = (0, 0, 0)
    """In m/s."""
    angular_velocity: Vector = (0, 0, 0)
    """In rad/s, right-handed about this vector."""
    sway: Vector = (0, 0, 0)
    """The amplitude of a sine that starts at its centre, in metres."""
    frequency: Annotated[Positive, Field(le=100)] = 0.5
    """That of the sway, in Hz."""


class Screen(Settings):
    """A display that is fixed in the world, centred on the z axis. Its pixels are the viewer's."""

    width: Positive
    """In metres."""
    distance: Positive
    """Its z, in metres."""


class Viewer(Settings):
    """A head with one eye or two: their lens, where it stands and how it moves.

    docs/cameras.md explains the lenses, calibrations and trajectories. A run keeps copies of those
    files, and their contents count in its identity.
    """

    # A key that is None is no part of a study's identity.
    lens: LensName | None = None
    """The kind of lens. The default is `"pinhole"`, or what the calibration says. A calibration
    with 4 coefficients that names no model needs it.
    """
    fov_deg: Positive | None = None
    """The full horizontal angle, or that across a fisheye's image circle. Without this or `focal`,
    a pinhole has 12, a fisheye 180 and an equirectangular lens the whole sphere.
    """
    focal: Positive | tuple[Positive, Positive] | None = None
    """The focal length in pixels, as one number or `[fx, fy]`, in place of `fov_deg`. A fisheye
    takes both.
    """
    width: Positive | None = None
    """The width of an orthographic lens's image, in metres."""
    principal_point: tuple[Number, Number] | None = None
    """The `[column, row]` of the optical axis, by default the image's centre."""
    distortion: tuple[Number, ...] | None = None
    """OpenCV's 4, 5 or 8 coefficients for a pinhole, or the 4 of `cv2.fisheye`."""
    resolution: tuple[Side, Side] = (512, 512)
    """The width and the height, in pixels. A calibration's own size is the default if it has one,
    and another of the same shape scales its cameras.
    """
    iod: NonNegative = 0
    """The distance between the eyes, in metres. With 0 there is one eye. With a calibration the
    default is its baseline, 0 keeps its left camera, and a file of one camera gives a parallel
    pair.
    """
    eyes: Eyes = "parallel"
    """`"off-axis"` shifts the two images, and `"toe-in"` turns the eyes, so that the distance
    `convergence` has no disparity.
    """
    convergence: Positive | None = None
    """The distance of zero disparity, in metres. The default is that of `fixate`."""
    screen: Screen | None = None
    """A fixed display, in place of a lens. Each image is then that screen, wherever the head is."""
    position: Vector = (0, 0, 0)
    """The point midway between the eyes, in metres."""
    look_at: Vector | None = None
    """A point to face at the start, in place of `yaw_deg` and `pitch_deg`. Without any of them, the
    head faces along z.
    """
    rotation: tuple[Vector, Vector, Vector] | None = None
    """The 3 x 3 matrix from the head's axes to the world's, in place of `look_at` and the angles.
    """
    yaw_deg: Number | None = None
    """A turn of the head to the right."""
    pitch_deg: Annotated[Number, Field(ge=-90, le=90)] | None = None
    """A turn of the head upward. At 90 it looks straight up."""
    roll_deg: Number | None = None
    """A turn about the line of sight, with the right side going down."""
    fixate: Vector | str | None = None
    """A point or an object's name, which the head then pursues, keeping its roll. Before a screen
    the eyes alone turn, which changes their flow but not the pictures.
    """
    motion: ViewerMotion | None = None
    """How the head moves. Without this or a trajectory it is still."""
    replay: bool = False
    """The head stays still and the scene takes the inverse motion, which gives the same pictures
    and the same flow. Before a screen, the flow is that of those pictures at the still eye, and
    there is no theory.
    """
    frames: Annotated[Count, Field(le=MAX_FRAMES)] = 1
    """The number of frames, at most 10,000. With a trajectory the default is all the poses taken.
    """
    rate: Positive = 60
    """Frames a second, unless a trajectory has time stamps."""
    calibration: File | None = None
    """A file of OpenCV, ROS, Middlebury or KITTI that gives the cameras: see docs/formats.md."""
    calibration_pair: KittiPair | None = None
    """Which two of KITTI's four cameras to take."""
    rectified: bool | None = None
    """True takes the calibration's cameras for rectified images, and false those for raw ones. The
    default is raw, if the file has that.
    """
    trajectory: Annotated[Any, BeforeValidator(as_source)] = None
    """A TUM or KITTI file with a pose for each frame, or a list of such rows. In Python it may also
    be an array of shape (n, 3, 4) or (n, 4, 4).
    """
    trajectory_up: pose.Up | None = None
    """The axis of the trajectory's world that points up. The default is `"-y"`, as in KITTI. TUM
    and ROS have `"z"`: their x, y and z then become our x, z and -y.
    """
    trajectory_camera: CameraAxes | None = None
    """The axes of the trajectory's camera. The default, `"opencv"`, is also TUM's and KITTI's.
    `"opengl"` looks along -z with y up, and `"ros"` along x with z up.
    """
    trajectory_start: Annotated[Whole, Field(ge=0)] | None = None
    """The first pose to take, counted from 0, which is the default."""
    trajectory_step: Count | None = None
    """Takes only every so many poses. The default takes each."""

    @model_validator(mode="before")
    @classmethod
    def _default_field(cls, values: Any) -> Any:
        if not isinstance(values, dict) or values.get("lens") not in (None, "pinhole"):
            return values
        is_set = values.keys() & {"screen", "fov_deg", "focal", "calibration"}
        return values if is_set else values | {"fov_deg": 12}

    @model_serializer(mode="wrap")
    def _leave_out_unused_rate(self, dump: SerializerFunctionWrapHandler) -> Any:
        is_unused = self.path and self.path.is_stamped
        return {key: value for key, value in dump(self).items() if key != "rate" or not is_unused}

    def camera(self) -> Camera:
        """Return its lens, at the origin. Eyes before a screen have none of their own."""
        if self.rig:
            return self.rig.eyes[0]
        keys = {key: value for key in LENS_KEYS if (value := getattr(self, key)) is not None}
        return Camera(resolution=self.resolution, **keys)

    @cached_property
    def rig(self) -> Calibrated | None:
        given = {key: getattr(self, key) for key in self.model_fields_set}
        wanted = Wanted._make(map(given.get, Wanted._fields))
        return load_calibration(self.calibration, wanted) if self.calibration else None

    @cached_property
    def path(self) -> Trajectory | None:
        if self.trajectory is None:
            return None
        reading = Reading(
            start=self.trajectory_start or 0,
            step=self.trajectory_step or 1,
            up=self.trajectory_up or "-y",
            camera=self.trajectory_camera or "opencv",
            rate=self.rate,
        )
        return load_trajectory(self.trajectory, reading)

    def times(self) -> list[float]:
        """Return the time of each frame, in seconds from the first."""
        if self.path:
            return list(self.path.times[: self.frames].tolist())
        return [index / self.rate for index in range(self.frames)]

    @property
    def moves(self) -> bool:
        return self.motion is not None or self.path is not None

    def files(self) -> tuple[Path, ...]:
        return tuple(each for each in (self.calibration, self.trajectory) if isinstance(each, Path))

    def _read_files(self) -> None:
        """Fill in the defaults that the calibration and the trajectory give."""
        for file, decided in DECIDED.items():
            is_given = getattr(self, file) is not None
            for key in decided if is_given else OPTIONS[file]:
                if getattr(self, key) != type(self).model_fields[key].default:
                    problem = "cannot go with a {}, which decides it" if is_given else "needs a {}"
                    raise SettingError(problem.format(file), key)
        given, found = self.model_fields_set, dict[str, Any]()
        if self.rig:
            found |= {"resolution": self.rig.eyes[0].resolution, "iod": self.rig.baseline}
        if self.path:
            count = found["frames"] = len(self.path.times)
            if self.frames > count:
                raise SettingError(f"must not pass the trajectory's {count:,} poses", "frames")
            if count > MAX_FRAMES and "frames" not in given:
                raise SettingError(
                    f"has {count:,} poses, and the limit is {MAX_FRAMES:,} frames: take some, with "
                    "frames, trajectory_start or trajectory_step",
                    "trajectory",
                )
            if self.path.is_stamped and "rate" in given:
                raise SettingError("cannot go with time stamps: use trajectory_step", "rate")
        vars(self).update({key: value for key, value in found.items() if key not in given})

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._read_files()
        self.given("fov_deg", "screen", required=False)
        for turn in ("yaw_deg", "pitch_deg"):
            self.given("look_at", turn, required=False)
        for turn in ("look_at", "yaw_deg", "pitch_deg", "roll_deg", "fixate"):
            self.given("rotation", turn, required=False)
        if math.prod(self.resolution) > MAX_PIXELS:
            size = (
                f"{math.prod(self.resolution):,} pixels, or "
                f"{8e-9 * math.prod(self.resolution):.1f} GB a view"
            )
            raise SettingError(f"makes {size}; the limit is {MAX_PIXELS:,}", "resolution")
        turns = self.motion is not None and any(self.motion.angular_velocity)
        if turns and self.fixate is not None:
            raise SettingError(
                "cannot go with fixate, which decides how the head turns",
                "motion",
                "angular_velocity",
            )
        if self.screen:
            for key in (*LENS_KEYS, *TURN_KEYS, "convergence"):
                if getattr(self, key) is not None:
                    raise SettingError(
                        "cannot go with a screen, which fixes the images' plane", key
                    )
            if turns or self.eyes == "toe-in":
                raise SettingError("fixes the images' plane, so the head cannot turn", "screen")
        elif self.eyes != "parallel" and self.convergence is None and self.fixate is None:
            raise SettingError(
                f"is required for {self.eyes} eyes, unless they fixate", "convergence"
            )
        elif self.eyes == "parallel" and self.convergence is not None:
            raise SettingError('goes with eyes = "off-axis" or "toe-in"', "convergence")
        if not (self.screen or self.rig):
            self._check_camera()
        return self

    @property
    def replays_on_screen(self) -> bool:
        """Then it sees flat pictures, whose flow is not that of any rigid scene."""
        return bool(self.replay and self.screen and self.motion)

    def _check_camera(self) -> None:
        try:
            camera = self.camera()
            if self.rotation:
                pose.as_rotation(self.rotation, "rotation")
        except InputError as error:
            key, _, problem = str(error).partition(" ")  # as in "fov_deg must lie between"
            if key in type(self).model_fields:
                raise SettingError(problem, key) from None
            raise SettingError(str(error)) from None
        if self.eyes == "off-axis" and not camera.is_pinhole:
            problem = f'cannot be off-axis with {camera.optics.noun}: use "parallel" or "toe-in"'
            raise SettingError(problem, "eyes")
