"""Users' depth or disparity maps, which take the place of a study's scenes."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from scenesim.errors import InputError
from scenesim.formats.files import KittiPair
from scenesim.generators.base import File
from scenesim.maps.files import files_in_format_1, files_of, find_maps
from scenesim.maps.layouts import EYES, Eye, MapFiles, MaskWhite, Quantity, Sign, Units
from scenesim.settings import Number, Positive, PositiveInterval, SettingError, Settings


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _alone(value: Any) -> Any:
    return value[0] if isinstance(value, list | tuple) and len(value) == 1 else value


Markers = Annotated[tuple[Number, ...], BeforeValidator(_listed)]
Focal = Annotated[Positive | tuple[Positive, Positive], BeforeValidator(_alone)]


class Maps(Settings):
    """Your own depth or disparity maps, in place of objects and a viewer: see docs/your-data.md.

    The keys after `files` say what the files do not, and an error names any that is needed. Each
    is also a keyword of `analyze` and `fit_clutter`, and an option of the command `analyze`.
    """

    files: Annotated[tuple[File, ...], Field(min_length=1)]
    """Maps, or folders of them. Once checked, it holds one map for each scene."""
    quantity: Quantity | None = None
    """What the maps hold: depth is z, distance is along the ray, and disparity is in pixels."""
    units: Units | None = None
    """The unit of depth or distance."""
    divisor: Positive | None = None
    """The stored number for one unit or one pixel: KITTI's is 256, and OpenCV's 16. Whole numbers
    need it, unless they are centimetres or millimetres."""
    sign: Sign | None = None
    """Whether the numbers are stored negated, for both eyes or for one. Disparity is otherwise
    left x minus right x."""
    array: str | None = None
    """Which array of an npz, or channel of an EXR. Without it, the only one that fits is read."""
    invalid: Markers | None = None
    """Stored numbers, before any scaling, that stand for no value."""
    sky: Markers | None = None
    """Stored numbers, before any scaling, that stand for a ray that hit nothing."""
    missing: Literal["unknown", "sky"] = "unknown"
    """What the other pixels without a valid value are."""
    as_is: bool | None = None
    """Take a suspected marker for a real surface, a principal point far off centre for right, and
    unlike files for one set. Without it, each of those is refused."""
    fov_deg: Annotated[Positive, Field(lt=180)] | None = None
    """The camera's full horizontal field of view, in degrees."""
    focal: Focal | None = None
    """The focal length in pixels, in place of `fov_deg`: one number, or fx and fy. An EXR whose
    pixels are not square needs both."""
    principal_point: tuple[Number, Number] | None = None
    """Its column and row. Without it, it is the image's centre."""
    baseline: Positive | None = None
    """The distance between the two cameras, in metres. Disparity and occlusion need it."""
    doffs: Number | None = None
    """In pixels: z = baseline focal / (disparity + doffs). Without it, it is 0."""
    eye: Eye | None = None
    """Which eye of a pair to measure, or whose maps these are. Without it, the right eye of a pair
    is measured, as in simulations, and a map that does not say is the left eye's."""
    calib_file: File | None = None
    """A calibration, in place of the keys from `fov_deg` to `doffs` as far as it goes: see
    docs/formats.md#calibrations. It must be for images of the map's size. If it gives no size,
    its principal point must lie within a tenth of the image of the centre."""
    calib_pair: KittiPair | None = None
    """Which of KITTI's pairs of cameras, if the calibration has only `P0` to `P3`."""
    mask_file: File | None = None
    """The occlusion mask of a single map."""
    mask_white: MaskWhite | None = None
    """What white means in a mask of two levels. Middlebury's three levels do not need it."""
    other_file: File | None = None
    """The other eye's map of a single scene, to tell occlusion from in place of a mask."""
    range: PositiveInterval | None = None
    """The near and far ends of the bins, in metres. Without it, they are those of the maps."""
    format_1: bool | None = None
    """scenesim sets this for a stored run of format 1, so that its maps are read as they were."""

    @model_validator(mode="before")
    @classmethod
    def _one_map_a_scene(cls, values: Any) -> Any:
        files = values.get("files") if isinstance(values, dict) else None
        files = [files] if isinstance(files, str | Path) else files
        if not (isinstance(files, list | tuple) and files) or values.get("format_1"):
            return values
        if not all(isinstance(file, str | Path) for file in files):
            raise SettingError(f"must be paths, got {files!r:.80}", "files")
        eye = values.get("eye") if values.get("eye") in EYES else None
        paths = (Path(file).expanduser().absolute() for file in files)
        return values | {"files": find_maps(paths, eye)}

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.given("fov_deg", "focal", required=False)
        if (key := self.given("mask_file", "other_file", required=False)) and self.files[1:]:
            raise SettingError(f"goes with one map, but there are {len(self.files)}", key)
        if both := set(self.invalid or ()) & set(self.sky or ()):
            raise SettingError(f"{both.pop():g} is also given as invalid", "sky")
        for key in ("calib_file", "mask_file", "other_file"):
            if (path := getattr(self, key)) and not path.is_file():
                raise SettingError(f"{path}: no such file", key)
        return self

    @cached_property
    def scenes(self) -> tuple[MapFiles, ...]:
        given: dict[str, Any] = {"calibration": self.calib_file} if self.calib_file else {}
        if self.mask_file or self.other_file:
            given |= {"mask": self.mask_file, "other": self.other_file, "matched": None}
        find = files_in_format_1 if self.format_1 else files_of
        return tuple(find(file)._replace(**given) for file in self.files)

    @cached_property
    def paths(self) -> list[Path]:
        """Every file that any scene reads."""
        return list(dict.fromkeys(path for scene in self.scenes for path in scene.paths))

    def refuse(self, keys: Iterable[str], reason: str) -> None:
        for key in keys:
            if getattr(self, key) is not None:
                raise InputError(f"leave out {key}: {reason}")
