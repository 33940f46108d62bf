"""How wrong a stereo or a flow algorithm is, given as a function of pictures or as its files."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from scenesim.counting.errors import EDGE_STEPS, Grouping, metric_ratios
from scenesim.errors import InputError
from scenesim.formats.flow import read_flow
from scenesim.formats.maps import KITTI_STEPS, read_stored
from scenesim.geometry.arrays import Bytes, Floats32
from scenesim.measures.answers import check_answer
from scenesim.measures.base import DepthBins, bin_axes
from scenesim.measures.estimate import Axis, Counts, Estimate, Plot, Variable
from scenesim.rendering.flow import FrameFlow
from scenesim.settings import Count, Number, SettingError, Settings
from scenesim.trials.eye import Eye
from scenesim.trials.setup import Data, Setup
from scenesim.trials.stage import Look
from scenesim.trials.trial import Trial

PIXELS = ["both", "occluded", "out_of_view"]
LEVELS = ["to 1 px", "to 2 px", "to 3 px", "over 3 px", "outlier", "missing", "sum of errors"]
OTHER = "other"  # the class of whatever the first scene lacks
MAX_GROUPS = 255
WRAPPED_NO_MATCH = 2**16 - 16  # OpenCV's -16, cast to a PNG's unsigned numbers


class Predictions(Settings):
    """An algorithm's files, as `score` has found them."""

    files: tuple[str, ...]
    """For each variant, a path in which `{}` stands for the scene's number."""
    checksum: str
    """That of all the files, so that other answers make another run."""


class Score(DepthBins, Look):
    """Scores the left eye, or the only one, in the first frame. The pictures are an export's."""

    function: Callable[..., Any] | str | None = None
    """The algorithm, which can be given only in Python. A stored study keeps just its name."""
    options: dict[str, Any] = {}
    """Further keywords for the function."""
    predictions: Predictions | None = None
    """Files in place of a function. `score` fills this in."""
    divisor: Number | None = None
    """The number in an answer that stands for one pixel. Without it, an answer is refused if it is
    in whole numbers, or if it is mostly a multiple of the truth, such as 16, 1/2 or -1 times it.
    With 1, it is scored as it is."""
    bins: Annotated[Count, Field(le=MAX_GROUPS)] = 8
    """The number of bins of depth, up to 255. The first and the last are open-ended."""
    classes: Annotated[tuple[str, ...], Field(max_length=MAX_GROUPS)] | None = None
    """The classes to tell apart, without it those in the first scene. The rest are `other`."""
    regions: None = None
    """A score takes no regions."""

    is_compiled: ClassVar[bool] = False
    is_score: ClassVar[bool] = True
    outlier: ClassVar[str]  # KITTI's name for the share of outliers
    quantity: ClassVar[str]

    def truth(self, eye: Eye) -> FrameFlow:
        raise NotImplementedError

    def partner(self, trial: Trial) -> Eye:
        """Return the eye that takes the second picture."""
        raise NotImplementedError

    def read(self, path: str) -> tuple[Any, float | None]:
        """Return a file's answer, and its divisor if one is still to be applied."""
        raise NotImplementedError

    @property
    def runs_users_code(self) -> bool:
        return self.function is not None

    def resolve(self, setup: Setup) -> Self:
        if (self.function is None) == (self.predictions is None):
            raise SettingError("is required: a function of two pictures", "function")
        if self.divisor == 0:
            raise SettingError("cannot be 0", "divisor")
        classes = self.classes or setup.classes()[: MAX_GROUPS - 1]
        named = [name for name in classes if name != OTHER]
        return super().resolve(setup).replace(classes=(*named, OTHER))

    def restore(self, axes: Counts) -> Self:
        return super().restore(axes).replace(classes=axes["class"].tolist())

    def pictures(self, trial: Trial) -> tuple[Bytes, Bytes]:
        """Algorithms share the rendering, and each gets copies that it may write to."""
        look = {key: getattr(self, key) for key in Look.model_fields}

        def picture(eye: Eye) -> Bytes:
            return trial.shared((eye.side, eye.frame, repr(look)), lambda: eye.image(**look)).copy()

        return picture(_first_eye(trial)), picture(self.partner(trial))

    def answer_and_truth(self, trial: Trial) -> tuple[Floats32, FrameFlow]:
        truth = trial.shared(self.kind, lambda: self.truth(_exact_eye(trial)))
        if isinstance(self.function, str):
            raise InputError(
                f"a measure scores the Python function {self.function}, which a study file "
                "cannot hold: run this study from the script that defines it"
            )
        if self.function is not None:
            source = f"the answer of {getattr(self.function, '__name__', 'the function')}"
            answer, divisor = self.function(*self.pictures(trial), **self.options), self.divisor
        else:
            assert self.predictions is not None
            source = self.predictions.files[trial.setup.place].format(trial.index)
            answer, divisor = self.read(source)
        try:
            return check_answer(answer, truth.flow, divisor), truth
        except InputError as error:
            raise InputError(f"{source} {error}") from None

    def count(self, trial: Trial) -> Counts:
        answer, truth = self.answer_and_truth(trial)
        eye, masks = _exact_eye(trial), (truth.hidden, truth.out_of_view)
        grouping = trial.shared(
            (self.kind, self.range, self.bins, self.classes),
            lambda: Grouping(eye.scene, eye.view, masks, self.edges[1:-1], self.classes or ()),
        )
        return grouping.tally(answer, truth.flow)._asdict()

    def variables(self, counts: Counts) -> dict[str, Variable]:
        dims = {"by_pixels": "pixels", "by_depth": "z", "by_edge": "edge", "by_class": "class"}
        meaning = "pixels by the size of their error, and the sum of their errors"
        return {name: Variable((dim, "level"), "pixels", meaning) for name, dim in dims.items()}

    def axes(self, setup: Setup) -> dict[str, Axis]:
        return bin_axes("z", self.edges, "m") | {
            "pixels": Axis("pixels", PIXELS),
            "edge": Axis("edge", [0, *EDGE_STEPS], "pixels"),
            "class": Axis("class", list(self.classes or ())),
            "level": Axis("level", LEVELS),
        }

    def table_rows(self, setup: Setup) -> int:
        return 0

    def estimates(self, setup: Setup, shapes: dict[str, tuple[int, ...]]) -> list[Estimate]:
        metrics = {
            "epe": "end-point error (pixels)",
            **{f"bad{n}": f"missing or over {n} px off" for n in (1, 2, 3)},
            self.outlier: f"share of outliers ({self.outlier.capitalize()})",
            "missing": "share without an answer",
        }
        depths = [0, *self.edges[1:-1], np.inf]

        def table(name: str, by: str, rows: dict[str, Any], ratio: Any, plot: Plot) -> Estimate:
            cells: dict[str, ArrayLike] = {key: np.array(own)[:, None] for key, own in rows.items()}
            title = f"Error in {self.quantity}, by {by}"
            return Estimate(name, title, cells | {"metric": list(metrics)}, ratio, plot)

        words = {"metric": metrics, "pixels": {"out_of_view": "out of view"}}
        along = partial(Plot, panels="metric", words=words)
        return [
            table(
                "",
                "kind of pixel",
                {"pixels": ["all", *PIXELS]},
                _overall,
                along(series="pixels"),
            ),
            table(
                "by_depth",
                "depth",
                {
                    "z": (self.edges[1:] + self.edges[:-1]) / 2,
                    "z_lo": depths[:-1],
                    "z_hi": depths[1:],
                },
                lambda counts: metric_ratios(counts["by_depth"]),
                along(x="z", x_label="depth z (m)"),
            ),
            table(
                "by_edge",
                "distance to a depth edge",
                {"edge_from": [0, *EDGE_STEPS], "edge_to": [*(EDGE_STEPS - 1), np.inf]},
                lambda counts: metric_ratios(counts["by_edge"]),
                along(x="edge_from", x_label="pixels from a depth edge, at least"),
            ),
            table(
                "by_class",
                "class",
                {"class": self.classes},
                lambda counts: metric_ratios(counts["by_class"]),
                along(series="class"),
            ),
        ]


def _overall(counts: Counts) -> tuple[ArrayLike, ArrayLike]:
    parts = counts["by_pixels"]
    return metric_ratios(np.concatenate([parts.sum(axis=1, keepdims=True), parts], axis=1))


def _first_eye(trial: Trial) -> Eye:
    return trial.eye(next(iter(trial.setup.frames[0].cameras)))


def _exact_eye(trial: Trial) -> Eye:
    if (eye := _first_eye(trial).exact) is trial:
        return eye  # keeping it would make a cycle
    return trial.shared("scored eye", lambda: eye)


class StereoError(Score):
    """The errors of a stereo algorithm in the first frame: see docs/stereo-and-flow.md.

    `function(left, right)` is given an export's pictures, in uint8 RGB. It returns the left eye's
    disparity in pixels, of shape (rows, columns), with NaN or a mask for no answer. OpenCV's mark,
    exactly -1, is no answer too, unless the scene has negative disparities.

    Each table has a `mean` and a `sem` for each `metric`. Pixels are pooled over the scenes, and
    those that see no surface are left out.

    - `epe` is the mean end-point error, in pixels, over the pixels with an answer.
    - `bad1`, `bad2` and `bad3` are the shares with an error over 1, 2 and 3 pixels.
    - `d1` is KITTI 2015's share of outliers, whose error is over both 3 pixels and 5% of the truth.
    - `missing` is the share without an answer. Those also count as bad and as outliers.

    The tables are named after the measure:

    - `NAME` is by `pixels`: `all`, those seen in `both` pictures, those `occluded` in the second,
      and those `out_of_view` of it.
    - `NAME_by_depth` is by depth, from `z_lo` to `z_hi`.
    - `NAME_by_edge` is by the steps, as a king moves, to a pixel at a depth edge. An edge is a jump
      of 2% between neighbours, but not within one plane, disk, square or sphere.
    - `NAME_by_class` is by `class`, such as `leaf` or `ground`.
    - `NAME_minus_FIRST` is a further algorithm less the first of its kind, scene by scene.
    """

    kind: Literal["stereo_error"] = "stereo_error"

    outlier: ClassVar[str] = "d1"
    quantity: ClassVar[str] = "disparity"

    def needs(self) -> Data:
        return Data.GEOMETRY | Data.SECOND_EYE

    def truth(self, eye: Eye) -> FrameFlow:
        return FrameFlow(eye.disparity, eye.hidden, eye.out_of_view)

    def partner(self, trial: Trial) -> Eye:
        return trial.eye("right")

    def read(self, path: str) -> tuple[Any, float | None]:
        stored = read_stored(path)
        if path.lower().endswith(".png"):
            numbers = np.where(stored.numbers == WRAPPED_NO_MATCH, np.nan, stored.floats())
            if self.divisor is None:  # a guess, which the answer's scale must bear out
                return numbers / KITTI_STEPS, None
            return numbers, self.divisor
        is_unscaled = stored.numbers.dtype.kind != "f" and self.divisor is None
        return stored.numbers if is_unscaled else stored.floats(), self.divisor


class FlowError(Score):
    """The errors of a flow algorithm, from frame 0 to frame 1 of the left or only eye.

    `function(first, second)` is given an export's pictures, in uint8 RGB. It returns (u, v) in
    pixels, of shape (rows, columns, 2), with NaN or a mask for no answer. The tables are those of
    `stereo_error`, with `fl` as the name for `d1`.
    """

    kind: Literal["flow_error"] = "flow_error"

    outlier: ClassVar[str] = "fl"
    quantity: ClassVar[str] = "flow"

    def needs(self) -> Data:
        return Data.GEOMETRY

    def resolve(self, setup: Setup) -> Self:
        if len(setup.frames) < 2:
            raise SettingError("needs two pictures in time: set viewer.frames to 2")
        return super().resolve(setup)

    def truth(self, eye: Eye) -> FrameFlow:
        return eye.frame_flow()

    def partner(self, trial: Trial) -> Eye:
        return trial.eye(_first_eye(trial).side, frame=1)

    def read(self, path: str) -> tuple[Any, float | None]:
        if self.divisor is None:
            return read_flow(path), None
        return read_flow(path, divisor=abs(self.divisor)), np.sign(self.divisor)
