"""The panels of a fit to responses: the estimates, and the responses over what they predict."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from scenesim.fits.base import Layout
from scenesim.fits.responses.predictions import ERROR_EDGES
from scenesim.fits.responses.table import SIDES_DEG, SLANT
from scenesim.reporting.labels import Labels
from scenesim.reporting.style import COLORS
from scenesim.sfm.grids import midpoints

SLANT_BIN_DEG = 10
MAX_APERTURES = 4  # that the figure tells apart
KEY = "dots: responses; lines: the fit"
LOOSE_COLOR = "0.6"


def arrange(estimates: Callable[[Axes], None], responses: pd.DataFrame, ask: str) -> Layout:
    group = responses["is_moving"].map({True: "moving", False: "still"})
    if 1 < responses["aperture_deg"].nunique() <= MAX_APERTURES:
        group += responses["aperture_deg"].map(", {:g}°".format)
    responses, panels = responses.assign(group=group), [estimates]
    if ask in SIDES_DEG:
        panels.append(partial(draw_choices, responses, ask.removesuffix("-far")))
    else:
        panels.append(partial(draw_tilt_errors, responses))
    if SLANT in responses:
        panels.append(partial(draw_slants, responses))
    return Layout(panels, "012"[: len(panels)], (4 * len(panels) + 1, 3.9))


def draw_estimates(estimates: pd.DataFrame, confidence: float, ax: Axes) -> None:
    names, is_identified = estimates["parameter"], estimates["status"] == "identified"
    _draw_intervals(estimates.assign(place=range(len(names))), confidence, ax, size=1)
    labels = names.map(_describe) + (", " + estimates["status"]).mask(is_identified, "")
    ax.set_yticks(range(len(labels)), labels)


def draw_subjects(estimates: pd.DataFrame, confidence: float, ax: Axes) -> None:
    """Each parameter that was fitted has a band, in which the subjects run down in order."""
    fitted = estimates[estimates["status"] != "fixed"]
    (bands, names), (turns, subjects) = (
        fitted[key].factorize() for key in ("parameter", "subject")
    )
    count = max(len(subjects), 1)
    places = bands + 0.7 * ((turns + 0.5) / count - 0.5)
    _draw_intervals(fitted.assign(place=places), confidence, ax, size=min(2 / count**0.5, 1))
    ax.set_yticks(range(len(names)), map(_describe, names))
    ax.set_yticks(np.arange(len(names)) - 0.5, minor=True)
    ax.grid(which="major", axis="y", visible=False)
    ax.grid(which="minor", axis="y", color="0.9")
    ax.set_xlabel("subjects in order, downwards; grey is unidentified")


def _describe(parameter: str) -> str:
    """Give its words and unit, and below them the name that the tables have."""
    return f"{Labels()[parameter]}\n{parameter}"


def _draw_intervals(estimates: pd.DataFrame, confidence: float, ax: Axes, size: float) -> None:
    values = estimates[["estimate", "low", "high"]].to_numpy()
    finite = np.append(values[(values > 0) & (values < np.inf)], 1)
    ends = finite.min() / 3, finite.max() * 3
    rows = zip(estimates["place"], estimates["status"], np.clip(values, *ends), strict=True)
    for place, status, (estimate, low, high) in rows:
        color = COLORS[0] if status == "identified" else LOOSE_COLOR
        ax.plot([low, high], [place, place], color=color, lw=2 * size)
        ax.plot(estimate, place, "o", color=color, ms=5 * size)
    ax.set(xscale="log", xlim=ends, title=f"estimates, with {100 * confidence:g}% intervals")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.tick_params(which="minor", labelbottom=False, left=False)
    ax.invert_yaxis()


def draw_tilt_errors(responses: pd.DataFrame, ax: Axes) -> None:
    middles = midpoints(ERROR_EDGES)
    for color, (name, group) in zip(COLORS, responses.groupby("group"), strict=False):
        slanted = group[group["slant"] > 0]  # a frontal plane has no tilt
        count, label = max(len(slanted), 1), f"{name} ({len(group):,})"
        share = np.histogram(slanted["error"], ERROR_EDGES)[0] / count
        predicted = sum(slanted["predicted_errors"], np.zeros(len(middles))) / count
        ax.plot(middles, predicted, color=color, lw=1.2)
        error = np.sqrt(share * (1 - share) / count)
        ax.errorbar(middles, share, error, fmt="o", ms=3.5, lw=1, color=color, label=label)
    ax.set(xlabel="absolute tilt error (deg)", ylabel="share of trials")
    ax.set(xticks=range(0, 181, 45), ylim=(0, None), title=KEY)
    ax.legend()


def draw_slants(responses: pd.DataFrame, ax: Axes) -> None:
    _draw_means(responses, ax)
    ax.set(xlabel="true slant (deg)", ylabel="mean reported slant (deg)")


def draw_choices(responses: pd.DataFrame, side: str, ax: Axes) -> None:
    _draw_means(responses, ax)
    ax.set(xlabel=f"true slant (deg), positive if the {side} is farther", ylim=(-0.03, 1.03))
    ax.set(ylabel=f"share of answers that the {side} is farther", title=KEY)
    ax.legend()


def _draw_means(responses: pd.DataFrame, ax: Axes) -> None:
    for color, (name, group) in zip(COLORS, responses.groupby("group"), strict=False):
        # Rounded, or a slant on the edge of a bin would fall now on one side and now on the other.
        bins = group.groupby(group["slant"].round(6) // SLANT_BIN_DEG)
        slant, reported = bins["slant"].mean(), bins["reported"]
        ax.plot(slant, bins["predicted"].mean(), color=color, lw=1.2, marker="_")
        mean, error, label = reported.mean(), reported.sem(), f"{name} ({len(group):,})"
        ax.errorbar(slant, mean, error, fmt="o", ms=3.5, lw=1, color=color, label=label)
