"""The look of all figures, and saving them."""

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, get_args

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.text import Text

from scenesim.output.folder import OutputFolder
from scenesim.reporting import FigureFormat

# Okabe and Ito's colours, which people with colour-vision deficiencies can tell apart.
COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c6d31"]
DPI = 130
# Users' names stay text, whatever their settings.
AS_TEXT: dict[Any, Any] = {"text.parse_math": False, "text.usetex": False}
# Each of these holds only where the user has left Matplotlib's default.
STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler("color", COLORS),
    "axes.titlesize": "medium",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-6, 6),
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "legend.fontsize": "small",
    "legend.title_fontsize": "small",
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.hashsalt": "scenesim",
}


@contextmanager
def styled() -> Iterator[None]:
    ours = {key: STYLE[key] for key in STYLE if mpl.rcParams[key] == mpl.rcParamsDefault[key]}
    with mpl.rc_context(ours | AS_TEXT), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the page shows such text too
        yield


class ShownFigure(Figure):
    """A figure that a notebook shows, though pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        with styled():
            self.savefig(picture, format="png")
        return picture.getvalue()


def figure_of(ax: Axes) -> Figure:
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def keep_as_text(texts: Iterable[Text]) -> None:
    """Show these texts as they are, yet let the user put mathematics in place of plain ones."""
    for text in texts:
        text.set_parse_math("$" not in text.get_text())
        text.set_usetex(False)


def ink() -> Any:
    """The colour of what belongs to no series, which must show on any background."""
    return mpl.rcParams["axes.labelcolor"]


def series_colors(count: int) -> list[Any]:
    """Return colours that are only told apart: the user's cycle, if it is long enough."""
    cycle = mpl.rcParams["axes.prop_cycle"].by_key().get("color", COLORS)
    return cycle[:count] if count <= len(cycle) else ordered_colors(count)


def ordered_colors(count: int) -> list[Any]:
    """Return colours along the user's colour map, short of its end, which is often too pale."""
    scale = mpl.colormaps.get_cmap(mpl.rcParams["image.cmap"])
    return [scale(0.8 * at / max(1, count - 1)) for at in range(count)]


class FigureFiles(NamedTuple):
    contents: dict[str, bytes]  # by format
    inches: float  # across

    def write(self, folder: OutputFolder, stem: str) -> None:
        for suffix, content in self.contents.items():
            folder.write(f"{stem}.{suffix}", content)


def formats_to_save(folder: OutputFolder, stem: str, also: str) -> list[str]:
    """Return PNG, and `also` another format. Those saved earlier are redrawn, not left stale."""
    return [
        suffix
        for suffix in get_args(FigureFormat)
        if suffix in ("png", also) or f"{stem}.{suffix}" in folder.manifest.files
    ]


def as_files(figure: Figure, formats: Iterable[str]) -> FigureFiles:
    contents = {}
    for suffix in formats:
        file = io.BytesIO()
        quick: Any = {"pil_kwargs": {"compress_level": 2}} if suffix == "png" else {}
        with styled():
            figure.savefig(file, format=suffix, dpi=DPI, **quick)
        contents[suffix] = file.getvalue()
    return FigureFiles(contents, figure.get_figwidth())


def save_figure(figure: Figure, folder: OutputFolder, stem: str, also: str = "png") -> FigureFiles:
    files = as_files(figure, formats_to_save(folder, stem, also))
    files.write(folder, stem)
    return files
