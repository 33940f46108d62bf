"""What every fit has: a table of estimates, a figure, files, and one way of printing."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scenesim.errors import InputError
from scenesim.formats.files import PathLike
from scenesim.formats.tables import write_table
from scenesim.output.folder import Kind, OutputFolder
from scenesim.reporting import check_format, style
from scenesim.studies.files import study_text
from scenesim.studies.keys import Keys, map_values
from scenesim.studies.study import Study

Files = Mapping[str, pd.DataFrame | Study | Mapping[str, object]]  # for CSV, TOML and JSON


@dataclass(frozen=True)
class Layout:
    """A figure's panels, each a function that draws on the axes that it is given."""

    panels: Sequence[Callable[[Axes], object]]
    mosaic: str  # the panels' numbers, row by row: "01;23"
    inches: tuple[float, float]
    title: str = ""
    polar: tuple[str, ...] = ()  # the numbers of the panels that need polar axes


class Fit(ABC):
    """The result of any fit. Printing it gives a summary."""

    kind: ClassVar[Kind]  # of its folder
    figure_name: ClassVar[str] = "fit"

    @property
    @abstractmethod
    def estimates(self) -> pd.DataFrame:
        """A row for each `parameter`: its `estimate`, and an interval from `low` to `high`."""

    @abstractmethod
    def _layout(self) -> Layout: ...

    @abstractmethod
    def _files(self) -> Files: ...

    def __repr__(self) -> str:
        return str(self)

    def plot(self, ax: Axes | None = None, panel: int = 0) -> Figure:
        """Draw all the panels of a fit or, on `ax`, the one of that number. Return the figure."""
        layout = self._layout()
        if panel not in range(len(layout.panels)):
            raise InputError(f"panel must be from 0 to {len(layout.panels) - 1}, got {panel!r}")
        with style.styled():
            if ax is not None:
                layout.panels[panel](ax)
                return style.figure_of(ax)
            figure = style.ShownFigure(figsize=layout.inches, layout="constrained")
            polar = {layout.polar: {"projection": "polar"}}
            axes = figure.subplot_mosaic(layout.mosaic, per_subplot_kw=polar)  # type: ignore[arg-type]
            for number, draw in enumerate(layout.panels):
                draw(axes[str(number)])
            if layout.title:
                figure.suptitle(layout.title)
        return figure

    @classmethod
    def check_output(cls, folder: PathLike | None, figure_format: str = "png") -> None:
        """Refuse what `save` would, so that no work is done in vain."""
        check_format(figure_format)
        if folder is not None:
            OutputFolder(folder, cls.kind)

    def save(self, folder: PathLike, figure_format: str = "png") -> list[Path]:
        """Write a fit's tables and figure, in place of an earlier fit's. Return their paths.

        The figure is a PNG, and also a "pdf" or an "svg" if `figure_format` says so.
        """
        self.check_output(folder, figure_format)
        files, figure = self._files(), self.plot()
        with OutputFolder(folder, self.kind) as output:
            for name, contents in files.items():
                if isinstance(contents, pd.DataFrame):
                    with output.draft(name) as draft:
                        write_table(contents, draft)
                elif isinstance(contents, Study):
                    comment = "".join(f"# {line}\n" for line in str(self).splitlines())
                    output.write_study(name, f"{comment}\n{study_text(contents.data)}")
                else:
                    text = json.dumps(map_values(contents, _for_json), indent=2)
                    output.write(name, text + "\n")
            style.save_figure(figure, output, self.figure_name, figure_format)
            output.remove_earlier()
        return output.written


def _for_json(_: Keys, value: object) -> object:
    """JSON has no infinity, which a fixed sd may be."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


plot_fit = plot_observation = plot_trial_fit = Fit.plot
write_observation = write_trial_fit = Fit.save
