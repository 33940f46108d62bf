"""The panels of a clutter fit: each check beside the model, and maps as pictures."""

import math

import pandas as pd
from matplotlib.axes import Axes

from scenesim.geometry.arrays import Floats32
from scenesim.reporting.style import COLORS

PICTURE_SIDE = 512


def draw_attenuation(rows: pd.DataFrame, ax: Axes) -> None:
    _draw_check(ax, (rows["z_lo"] + rows["z_hi"]) / 2, rows, COLORS[0], "maps")
    ax.plot([], color=COLORS[0], lw=1, label="model, \N{PLUS-MINUS SIGN} 2 SD")
    ax.set(xlabel="depth z (m)", ylabel="share of rays that stop in the bin")
    ax.set(title="Attenuation", ylim=(0, None))
    ax.legend()


def draw_size(checks: pd.DataFrame, ax: Axes) -> None:
    for color, (_, rows) in zip(COLORS, checks.groupby("z_lo"), strict=False):
        label = f"to depths of {rows['z_lo'].min():.3g} to {rows['z_hi'].max():.3g} m"
        _draw_check(ax, rows["separation"], rows, color, label)
    ax.set_xscale("log", base=2)
    steps = checks["separation"].unique()
    ax.set_xticks(steps, [f"{step:g}" for step in steps])
    ax.set(xlabel="separation (pixels)", ylabel="share of objects that one ray alone meets")
    ax.set(title="Size", ylim=(0, None))
    ax.legend()


def draw_map(depth: Floats32, near: float, far: float, title: str, ax: Axes) -> None:
    step = math.ceil(max(depth.shape) / PICTURE_SIDE)
    ax.set_facecolor("#c83cc8")  # shows through unknown pixels
    ax.imshow(1 / depth[::step, ::step], cmap="gray", vmin=0.5 / far, vmax=1 / near)
    ax.set(title=title, xticks=[], yticks=[])
    ax.spines[:].set_visible(False)


def _draw_check(ax: Axes, x: pd.Series, rows: pd.DataFrame, color: str, label: str) -> None:
    band = 2 * rows["sd"]
    ax.fill_between(x, rows["model"] - band, rows["model"] + band, color=color, alpha=0.25, lw=0)
    ax.plot(x, rows["model"], color=color, lw=1)
    ax.plot(x, rows["measured"], "o", color=color, ms=4, label=label)
