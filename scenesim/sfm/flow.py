"""Least-squares fit of the eight components of planar flow."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.geometry import Camera
from scenesim.geometry.arrays import Bools, Floats, as_floats, require_kind
from scenesim.sfm.checks import as_aperture
from scenesim.sfm.frames import Y_UP_FROM_Y_DOWN

MAX_CONDITION = 1e11  # of the scaled normal equations; beyond it, rounding reaches 1e-5

# Each component's term in u and in v, as (power of y, power of x).
_IN_U = (0, 0), None, (0, 1), (1, 0), None, None, (0, 2), (1, 1)
_IN_V = None, (0, 0), None, None, (0, 1), (1, 0), (1, 1), (2, 0)
_BASIS = np.zeros((8, 2, 3, 3))  # component, u or v, power of y, power of x
for _component, _axis in np.ndindex(8, 2):
    if _powers := (_IN_U, _IN_V)[_axis][_component]:
        _BASIS[_component, _axis][_powers] = 1
_UNSTRETCHING = np.array([0, -1, 0, 1, -1, 0, 0, 1])  # each component's power of a stretch of y


class TooLittleFlow(InputError):
    """The samples are too few, or too nearly in line, to fix the eight components."""


@dataclass(frozen=True, eq=False)
class FlowFit:
    """The planar flow that best explains some measured flow."""

    phi: Floats
    """The eight components, in tangent units per second and in the model's frame."""
    residual: float
    """The root mean square of what is left in u and v, in pixels per second."""
    samples: int
    """The number of pixels or dots that were used."""
    coverage: float
    """Their share of the aperture's pixels, or of the dots in the aperture."""
    unit_covariance: Floats
    """That of phi, shape (8, 8), for noise with an SD of 1 pixel per second."""

    @property
    def noise(self) -> float:
        """The sd of the noise on u and v that would leave this residual."""
        if self.samples == 4:
            raise InputError("4 dots leave no residual to estimate noise from: give noise")
        return self.residual * math.sqrt(self.samples / (self.samples - 4))

    def covariance(self, noise: float | None = None) -> Floats:
        """Return the 8 x 8 covariance of phi, for independent noise of sd `noise` on u and v.

        By default the noise is estimated from the residual.
        """
        noise = self.noise if noise is None else noise
        if not 0 <= noise < math.inf:
            raise InputError(f"noise must be finite and not negative, got {noise!r}")
        return noise**2 * self.unit_covariance


def fit_flow(
    flow: ArrayLike,
    camera: Camera,
    *,
    aperture_deg: float | None = None,
    mask: ArrayLike | None = None,
    dots: ArrayLike | None = None,
) -> Floats:
    """Return the 8 components of a flow, shape (8,). `fit_planar_flow` explains the arguments."""
    return fit_planar_flow(flow, camera, aperture_deg=aperture_deg, mask=mask, dots=dots).phi


def fit_planar_flow(
    flow: ArrayLike,
    camera: Camera,
    *,
    aperture_deg: float | None = None,
    mask: ArrayLike | None = None,
    dots: ArrayLike | None = None,
) -> FlowFit:
    """Fit the 8 components to flow in pixels per second, by linear least squares.

    `flow` is (rows, columns, 2), or (n, 2) at `dots`, which are (n, 2) as (column, row).
    A sample is used if its flow is finite, `mask` is true there, and it lies in the circular
    aperture of full angle `aperture_deg` about the optical axis. Another surface that shows there
    is fitted too, unless it is masked. Under 4 samples, or all but one on a line, raise
    `TooLittleFlow`.

    Divide a displacement between frames by the time between them. That is biased in proportion to
    the interval, unless each sample is placed at the midpoint of its displacement.
    """
    from scenesim.sfm.flow_kernels import select

    require_kind(camera, Camera, "camera")
    camera.require_pinhole("the fit of planar flow")
    radius = math.inf if aperture_deg is None else float(as_aperture(aperture_deg))
    if dots is None:
        x, y = camera.slopes()
        values, usable = _checked(flow, mask, camera.shape, "the camera's (rows, columns, 2)")
        x = x[None]
        offered = usable.size if aperture_deg is None else _pixels_in_aperture(camera, radius)
    else:
        x, y = _slopes(camera, dots)
        values, usable = _checked(flow, mask, x.shape, "one (u, v) for each of the dots")
        offered = int(np.count_nonzero(x**2 <= radius**2 - y**2))
        x, values, usable = x.reshape(-1, 1), values.reshape(-1, 1, 2), usable.reshape(-1, 1)
    select(x, y, values, radius, usable)
    samples = int(np.count_nonzero(usable))
    if samples < 4:
        raise TooLittleFlow(
            f"the fit needs known flow at 4 or more points, got {samples}: "
            "the rest are NaN, masked or outside the aperture"
        )
    # Planar flow stays planar when y is stretched, so it is fitted where the pixels are square.
    stretch = camera.pixel_aspect
    phi, squares, covariance = _least_squares(x, y * stretch, values, usable)
    to_model = Y_UP_FROM_Y_DOWN * stretch**_UNSTRETCHING / camera.fx
    return FlowFit(
        phi=phi * to_model,
        residual=math.sqrt(squares / (2 * samples)),
        samples=samples,
        coverage=min(samples / offered, 1.0),
        unit_covariance=covariance * np.outer(to_model, to_model),
    )


def planar_flow(phi: ArrayLike, camera: Camera, dots: ArrayLike) -> Floats:
    """Return the flow that `phi` stands for, in pixels per second, at dots of shape (n, 2)."""
    u0, v0, ux, uy, vx, vy, qx, qy = as_floats(phi, (8,), "phi") * Y_UP_FROM_Y_DOWN
    x, y = _slopes(camera, dots)
    bend = qx * x + qy * y
    fx, fy = camera.focal_xy
    u, v = u0 + uy * y + x * (ux + bend), v0 + vx * x + y * (vy + bend)
    return np.column_stack([fx * u, fy * v])


def largest_aperture_deg(camera: Camera) -> float:
    """Return the full angle of the largest circle about the optical axis that is in the image."""
    before = np.add(camera.principal_point, 0.5)
    reaches = np.minimum(before, camera.resolution - before) / camera.focal_xy
    return math.degrees(2 * math.atan(max(reaches.min(), 0)))


def _slopes(camera: Camera, dots: ArrayLike) -> Floats:
    """Return x and y, (2, n). NumPy is slow along an axis of two, unless that is the outer one."""
    pixels = np.asfortranarray(as_floats(dots, (-1, 2), "dots"))
    return np.ascontiguousarray(camera.slopes_at(pixels).T)


def _checked(
    flow: ArrayLike, mask: ArrayLike | None, shape: tuple[int, ...], wanted: str
) -> tuple[Floats, Bools]:
    """Return the flow as C-ordered floats, and a private mask."""
    values = np.asarray(flow)
    if values.shape != (*shape, 2) or values.dtype.kind not in "fiu":
        raise InputError(
            f"flow must be numbers of shape {(*shape, 2)}, {wanted}; "
            f"got {values.dtype} {values.shape}"
        )
    usable = np.ones(shape, bool) if mask is None else np.array(mask, order="C")
    if usable.shape != shape or usable.dtype != bool:
        raise InputError(f"mask must be bool of shape {shape}, got {usable.dtype} {usable.shape}")
    if isinstance(flow, np.ma.MaskedArray):
        usable &= ~np.ma.getmaskarray(flow).any(axis=-1)
    return np.ascontiguousarray(values, np.float32 if values.dtype == "f4" else np.float64), usable


def _pixels_in_aperture(camera: Camera, radius: float) -> int:
    """Count the pixels that the whole aperture would hold, in the image or not."""
    reach, (column, row) = radius * camera.focal_xy[1], camera.principal_point
    if reach > 2 * max(camera.resolution):
        return round(math.pi * reach**2 / camera.pixel_aspect)
    heights = np.arange(math.ceil(row - reach), math.floor(row + reach) + 1) - row
    half = np.sqrt(np.maximum(reach**2 - heights**2, 0)) / camera.pixel_aspect
    return int((np.floor(column + half) - np.ceil(column - half) + 1).sum())


def _least_squares(
    x: Floats, y: Floats, flow: Floats, usable: Bools
) -> tuple[Floats, float, Floats]:
    """Return the components in image axes, the sum of squared residuals, and the covariance."""
    from scenesim.sfm.flow_kernels import add_moments, squared_residual

    # Centring and scaling keep a small patch far from the axis well conditioned.
    used_x = x[usable if len(x) > 1 else usable.any(axis=0, keepdims=True)]
    used_y = y[usable.any(axis=1)]
    x0, y0 = used_x.mean(), used_y.mean()
    scale = float(max(np.ptp(used_x), np.ptp(used_y))) / 2 or 1.0
    x, y = (x - x0) / scale, (y - y0) / scale

    moments = np.zeros((5, 11))  # the last column, of v x^2, is never needed
    add_moments(x, y, flow, usable, moments)
    powers = np.add.outer(np.arange(3), np.arange(3))
    products = moments[powers[:, None, :, None], powers[None, :, None, :]]
    normal = np.einsum("acji,jikl,bckl->ab", _BASIS, products, _BASIS)
    sizes = np.linalg.eigvalsh(normal)
    if sizes[0] * MAX_CONDITION <= sizes[-1]:
        raise TooLittleFlow(
            "the points with known flow do not fix the 8 components: all of them, or all but one, "
            "lie on one line. It takes 4 points of which no 3 are collinear"
        )
    inverse = np.linalg.inv(normal)
    phi = inverse @ np.einsum("acji,jci->a", _BASIS, moments[:3, 5:].reshape(3, 2, 3))
    back = _uncentering(x0, y0, scale)
    return back @ phi, squared_residual(x, y, flow, usable, phi), back @ inverse @ back.T


def _uncentering(x0: float, y0: float, scale: float) -> Floats:
    """Return the matrix that takes components in (x - x0, y - y0) / scale to those in (x, y)."""
    matrix = np.eye(8)
    matrix[:2, 2:6] = [[-x0, -y0, 0, 0], [0, 0, -x0, -y0]]
    matrix[:6, 6] = x0 * x0, x0 * y0, -2 * x0, 0, -y0, -x0
    matrix[:6, 7] = x0 * y0, y0 * y0, -y0, -x0, 0, -2 * y0
    return np.asarray(matrix / scale ** np.array([0, 0, 1, 1, 1, 1, 2, 2]))
