"""Pictures of one scene."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from scenesim import rendering
from scenesim.errors import InputError
from scenesim.geometry import Instances, Mesh
from scenesim.geometry.arrays import Bytes, Floats32
from scenesim.geometry.lenses import Equirectangular
from scenesim.reporting.style import ShownFigure, figure_of, styled
from scenesim.studies.study import Study
from scenesim.trials.eye import Eye
from scenesim.trials.setup import Data
from scenesim.trials.trial import Trial

SIDE = 640  # pixels, at most, of a picture in a figure
FLOW_KEY = ": red \u2192, yellow \u2193, cyan \u2190, violet \u2191"
HIDDEN, OUT_OF_VIEW, UNKNOWN = (230, 75, 30), (40, 120, 220), (200, 60, 200)
NO_RAY = (255, 255, 255)  # outside the image circle, the page shows


def scene_pictures(trial: Trial) -> dict[str, Bytes]:
    """Return what each eye sees, by title: shaded by inverse depth, with half-occlusions marked."""
    if Data.GEOMETRY not in trial.setup.provides:
        return {"depth": _mark(trial, inverse_extent([trial.depth]))}
    eyes = [eye.exact for eye in trial.shrink(SIDE).eyes()]
    right, extent, pictures = eyes[-1], inverse_extent([eye.depth for eye in eyes]), {}
    if needs_light(trial):
        pictures["the scene"] = right.image("light")
    for eye in eyes:
        pictures[f"{eye.side} eye" if trial.setup.other else "depth"] = _mark(eye, extent)
    if trial.setup.frames[0].motion or any(shape.motion for shape in trial.scene):
        pictures["optic flow"] = rendering.flow_colors(right.flow, top_speed(right) or None)
    return pictures


def plot_scene(
    trial: Trial | Study, *, ax: Axes | None = None, picture: str | None = None
) -> Figure:
    """Draw pictures of a trial, or of a study's first scene, side by side, and return the figure.

    Each eye's view is shaded by inverse depth, with its half-occlusions marked. They are titled
    "left eye" and "right eye", or "depth" if there is one eye. Meshes and targets add "the scene",
    in light, and motion adds "optic flow". A picture has at most 640 pixels on a side.

    `picture` is the title of the only one to draw. `ax` is axes of your own, which take that one,
    by default the right eye's or the only eye's.
    """
    trial = trial.trial(0) if isinstance(trial, Study) else trial
    pictures = scene_pictures(trial)
    if picture is not None:
        if picture not in pictures:
            raise InputError(f"picture must be one of {list(pictures)}, got {picture!r}")
        pictures = {picture: pictures[picture]}
    with styled():
        if ax is not None:
            title = picture or ("right eye" if "right eye" in pictures else "depth")
            _show(ax, title, pictures[title])
            return figure_of(ax)
        key = _key(trial.setup.provides)
        rows, columns = next(iter(pictures.values())).shape[:2]
        width = min(5.2, 11.4 / len(pictures), 5.2 * columns / rows)
        height = width * rows / columns + 0.75
        figure = ShownFigure(figsize=(max(len(pictures) * width, 1.7 * len(key)), height))
        edges = {
            "left": 0.005,
            "right": 0.995,
            "bottom": 0.42 / height,
            "top": 1 - 0.33 / height,
            "wspace": 0.03,
        }
        for axes, item in zip(
            figure.subplots(1, len(pictures), squeeze=False, gridspec_kw=edges)[0],
            pictures.items(),
            strict=True,
        ):
            _show(axes, *item)
        figure.legend(handles=key, loc="lower center", ncols=4, columnspacing=1, handlelength=1)
    return figure


def _key(provides: Data) -> list[Patch]:
    """Only what was computed is listed."""
    marks = {}
    if Data.OCCLUSION in provides:
        marks["hidden from the other eye"] = HIDDEN
    if Data.SECOND_EYE in provides:
        marks["outside the other eye's image"] = OUT_OF_VIEW
    if Data.EVERY_PIXEL not in provides:
        marks["unknown"] = UNKNOWN
    key = [Patch(color="#" + bytes(color).hex(), label=name) for name, color in marks.items()]
    return [Patch(facecolor="0.92", edgecolor="0.5", label="near is light"), *key]


def needs_light(trial: Trial) -> bool:
    """Whether it has meshes or targets, which depth alone would not show well."""
    has_meshes = any(isinstance(shape, Mesh | Instances) for shape in trial.scene)
    return has_meshes or any(each.is_target for each in trial.setup.objects)


def top_speed(eye: Eye) -> float:
    """The speed that gets the full colour. Near a map's poles, it would wash all the rest out."""
    u, v = np.moveaxis(eye.flow, -1, 0)
    if isinstance(eye.camera.optics, Equirectangular):
        _, latitudes = eye.camera.grid.places()
        u = u * np.cos(latitudes)[:, None]
    return float(np.nan_to_num(np.hypot(u, v)).max())


def inverse_extent(depths: list[Floats32]) -> tuple[float, float]:
    """The least and the greatest inverse depth to shade."""
    inverse = np.concatenate([1 / depth[np.isfinite(depth)][::7] for depth in depths])
    far, near = np.percentile(inverse, [0, 99.5]).tolist() if len(inverse) else (0, 1)
    return (far, near) if near > 1.001 * far else (0.5 * far, 1.5 * near)


def _mark(eye: Eye, extent: tuple[float, float]) -> Bytes:
    depth = eye.depth
    level = np.clip(np.nan_to_num((1 / depth - extent[0]) / (extent[1] - extent[0])), 0, 1) ** 0.6
    grey = np.where(np.isinf(depth), 0, 35 + 215 * level)
    picture = np.dstack([grey.astype(np.uint8)] * 3)
    if eye.setup.other:
        for mask, color in (eye.out_of_view, OUT_OF_VIEW), (eye.hidden, HIDDEN):
            picture[mask] = 0.35 * grey[mask][:, None] + 0.65 * np.array(color)
    picture[np.isnan(depth)] = UNKNOWN
    picture[~eye.camera.has_ray()] = NO_RAY
    return picture


def _show(ax: Axes, title: str, picture: Bytes) -> None:
    ax.imshow(picture, interpolation="bilinear")
    ax.set_title(title + FLOW_KEY * (title == "optic flow"), y=1)
    ax.set_axis_off()
