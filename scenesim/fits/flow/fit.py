"""The observer's posterior for a flow field of the user's own."""

import math
import os
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scenesim import sfm
from scenesim.errors import InputError
from scenesim.fits.base import Files, Fit, Layout
from scenesim.fits.flow.figure import draw_flow, draw_misfit, draw_posterior
from scenesim.formats.arrays import as_image
from scenesim.formats.files import PathLike
from scenesim.formats.flow import read_flow
from scenesim.geometry import Camera, Motion
from scenesim.geometry.arrays import Floats
from scenesim.geometry.motion import STILL
from scenesim.measures.base import bin_cells
from scenesim.output.folder import Kind
from scenesim.sfm.flow import largest_aperture_deg
from scenesim.sfm.grids import midpoints

MAX_SAMPLES = 1 << 21  # a larger image is sampled on a coarser grid
MAX_FLOW = 1e7  # pixels; more is a code for unknown flow, such as the 1e9 of Middlebury files
PLANAR_SHARE = 0.1  # of the flow's variation; a fit that leaves more is said to be poor


@dataclass(frozen=True, eq=False, repr=False)
class Observation(Fit):
    """What the observer makes of one flow field. Its panel 0 is the posterior, on polar axes."""

    kind = Kind("an observation of flow")
    figure_name = "posterior"

    flow: Floats
    """In pixels per second, shape (rows, columns, 2), and NaN where it was not used."""
    misfit: Floats
    """The same, less the planar flow."""
    fit: sfm.FlowFit
    """The planar flow that best explains it."""
    m: Floats
    """The camera's motion, in the model's frame."""
    observer: sfm.Observer
    posterior: sfm.Posterior
    """The posterior over the plane's slant and tilt."""
    camera: Camera

    @property
    def estimates(self) -> pd.DataFrame:
        """The flow's components. Their 95% intervals take the misfit for independent noise."""
        noise = self.fit.noise if self.fit.samples > 4 else math.nan
        reach = NormalDist().inv_cdf(0.975) * noise * np.sqrt(np.diag(self.fit.unit_covariance))
        table = pd.DataFrame({"parameter": sfm.COMPONENTS, "estimate": self.fit.phi})
        return table.assign(low=self.fit.phi - reach, high=self.fit.phi + reach)

    @cached_property
    def unexplained(self) -> float:
        """The share of the flow's variance over the image that the planar fit leaves."""
        variance = float(np.nanvar(self.flow[..., 0]) + np.nanvar(self.flow[..., 1])) / 2
        is_uniform = variance <= 1e-12 * np.nanmean(self.flow**2)
        return 0.0 if is_uniform else self.fit.residual**2 / variance

    @property
    def summary(self) -> dict[str, Any]:
        """The contents of `summary.json`."""
        cells = self.posterior.orientation(90, 180)
        solid_angles = -np.diff(np.cos(np.radians(cells.slant_edges_deg)))
        density = cells.mass / solid_angles[:, None]
        row, column = np.unravel_index(density.argmax(), density.shape)
        tilt_deg = float(midpoints(cells.tilt_edges_deg)[column])
        return {
            "phi": dict(zip(sfm.COMPONENTS, self.fit.phi.tolist(), strict=True)),
            "m": self.m.tolist(),
            "samples": self.fit.samples,
            "coverage": self.fit.coverage,
            "residual_pixels_per_s": self.fit.residual,
            "residual_rad_per_s": self.fit.residual / self.camera.fx,
            "unexplained": self.unexplained,
            "likeliest_slant_deg": float(midpoints(cells.slant_edges_deg)[row]),
            "likeliest_tilt_deg": tilt_deg,
            "opposite_half": float(self.posterior.reversal_rate(tilt_deg)),
            "mean_slant_deg": float(self.posterior.mean_slant_deg()),
            "top_far": float(self.posterior.top_far()),
        }

    def __str__(self) -> str:
        values = self.summary
        phi = {key: round(value, 6) + 0.0 for key, value in values["phi"].items()}
        lines = [
            "planar fit: {samples:,} pixels ({coverage:.0%} of the aperture), "
            "residual {residual_pixels_per_s:.3g} pixels/s, "
            "{unexplained:.1%} of the variance unexplained",
            "components: " + ", ".join(f"{key} {x:.3g}" for key, x in phi.items()),
            "likeliest: slant {likeliest_slant_deg:.0f} deg, tilt {likeliest_tilt_deg:.0f} deg; "
            "the opposite half of tilts has {opposite_half:.1%}",
            "mean slant {mean_slant_deg:.1f} deg, P(top far) {top_far:.3f}",
        ]
        if self.unexplained > PLANAR_SHARE:
            lines.append(
                "This flow is noisy, or not that of one rigid plane; the observer sees only its "
                "planar part. A smaller aperture may help."
            )
        return "\n".join(lines).format(**values)

    def _layout(self) -> Layout:
        panels = [
            partial(draw_posterior, self.posterior),
            partial(draw_flow, self.flow),
            partial(draw_misfit, self.misfit, self.unexplained),
        ]
        return Layout(panels, "10;20", (9.5, 4.6), polar=("0",))

    def _files(self) -> Files:
        cells = self.posterior.orientation()
        slants = pd.DataFrame(bin_cells("slant_deg", cells.slant_edges_deg))
        tilts = pd.DataFrame(bin_cells("tilt_deg", cells.tilt_edges_deg))
        table = slants.merge(tilts, how="cross").assign(probability=cells.mass.ravel())
        return {"posterior.csv": table, "summary.json": self.summary}


def observe(
    flow: ArrayLike | PathLike,
    *,
    fov_deg: float,
    interval: float | None = None,
    per_second: bool = False,
    motion: Motion = STILL,
    distance: float | None = None,
    aperture_deg: float | None = None,
    principal_point: ArrayLike | None = None,
    observer: sfm.Observer | None = None,
    array: str | None = None,
    divisor: float | None = None,
    invalid: float | None = None,
) -> Observation:
    """Show the observer a flow file, or an array of shape (rows, columns, 2), in pixels.

    The flow is either a displacement over `interval` seconds, or a velocity `per_second`. `motion`
    is the camera's, in its own axes; a translation needs the plane's `distance` on the optical
    axis, in metres. Without an aperture the whole image is used, and the observer's second-order
    noise is that of a circle of the same area. `array`, `divisor` and `invalid` are `read_flow`'s.
    Unknown flow is left out, and an image of over 2 million pixels is sampled on a coarser grid.
    """
    if (interval is None) != per_second:
        raise InputError(
            "flow does not carry its unit of time: give either --interval, the seconds between its "
            "two frames, or --per-second if it is a velocity (in Python, interval= or per_second=)"
        )
    if interval is not None and not 1e-6 <= interval <= 1e6:
        raise InputError(f"interval must lie from 1e-6 to 1e6 seconds, got {interval!r}")
    m = sfm.self_motion(motion, distance=1 if distance is None else distance)
    if distance is None and motion.velocity.any():
        raise InputError("a velocity needs distance: the plane's depth ahead, in metres")
    if isinstance(flow, str | os.PathLike):
        image = read_flow(flow, array=array, divisor=divisor, invalid=invalid)
    elif (array, divisor, invalid) != (None, None, None):
        raise InputError("array, divisor and invalid are for files: an array holds pixels and NaN")
    else:
        image = as_image(flow, (2,), "flow")
    rows, columns = image.shape[:2]
    camera = Camera(fov_deg=fov_deg, resolution=(columns, rows), principal_point=principal_point)
    if aperture_deg is not None and aperture_deg > (most := largest_aperture_deg(camera)) + 1e-6:
        raise InputError(
            f"aperture_deg {aperture_deg:g} does not fit in the image, which holds {most:.4g}: "
            "leave it out to use the whole image"
        )

    step = math.ceil(math.sqrt(rows * columns / MAX_SAMPLES))
    shifts = image[::step, ::step].astype(np.float64)
    shifts[~(np.isfinite(shifts[..., 0]) & np.isfinite(shifts[..., 1]))] = np.nan
    if (largest := np.nanmax(np.abs(shifts), initial=0)) > MAX_FLOW:
        raise InputError(f"the flow reaches {largest:.3g} pixels: mark unknown flow with NaN")
    dots = np.stack(np.meshgrid(np.arange(0.0, columns, step), np.arange(0.0, rows, step)), axis=-1)
    if interval is not None:
        dots += np.nan_to_num(shifts) / 2  # a displacement is the velocity at its midpoint
    speeds, dots = shifts.reshape(-1, 2) / (interval or 1), dots.reshape(-1, 2)
    fit = sfm.fit_planar_flow(speeds, camera, dots=dots, aperture_deg=aperture_deg)

    if aperture_deg is None:
        radius = math.sqrt(rows * columns / math.pi)
        aperture_deg = math.degrees(2 * math.atan(radius / camera.fx))
    else:
        radius = camera.fx * math.tan(math.radians(aperture_deg) / 2)
        speeds[np.hypot(*(dots - camera.principal_point).T) > radius] = np.nan
    observer = (observer or sfm.Observer()).with_default_aperture(aperture_deg)
    covariance = None if observer.flow_noise == "model" else fit.covariance()
    misfit = speeds - sfm.planar_flow(fit.phi, camera, dots)
    posterior = observer.posterior(fit.phi, m, covariance)
    speeds, misfit = speeds.reshape(shifts.shape), misfit.reshape(shifts.shape)
    return Observation(speeds, misfit, fit, m, observer, posterior, camera)
