"""Colour pictures of a scene."""

import math
import zlib
from collections.abc import Iterator
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.geometry import Camera, Scene
from scenesim.geometry.arrays import Bytes, Floats32, as_number, as_vector, unit
from scenesim.geometry.colors import as_colors
from scenesim.jit import buffers
from scenesim.rendering import opengl
from scenesim.rendering.pictures import GAMMAS, LIGHT, MAX_BLUR, MAX_SUPERSAMPLE, TEXTURED, Shading
from scenesim.rendering.pictures.daylight import GRAIN_SIZE
from scenesim.rendering.pictures.sensor import degrade
from scenesim.rendering.pictures.shading import Shader, Style
from scenesim.rendering.views import Backend, draw_exactly, require_complete

TILE = 2048  # samples on a side of what is drawn at once
PROBE = 128  # pixels on the longer side of the view that defaults are taken from
FEATURE_PIXELS = 4


def image(
    scene: Scene,
    camera: Camera,
    *,
    shading: Shading = "light",
    supersample: int = 2,
    backend: Backend = "native",
    light: ArrayLike = LIGHT,
    depth_range: tuple[float, float] | None = None,
    texture_size: float | None = None,
    seed: int = 0,
    background: ArrayLike | None = None,
    gamma: float = 1,
    blur: float = 0,
    sensor_noise: float = 0,
    frame: int = 0,
) -> Bytes:
    """Return a picture of the scene, as uint8 RGB of shape (rows, columns, 3).

    Each pixel is the mean of `supersample` x `supersample` samples, at most 16 x 16. `shading` is
    one of these, which docs/images.md shows:

    - "light": each shape's colour, or a mesh's own paint, times 0.4 + 0.6 |cos| of the angle
      between its normal and `light`, the direction towards the light in the world.
    - "flat": the same colours, unlit.
    - "natural": the same colours with a grain, from 1/4 to 8,192 times `texture_size`, under a sky
      and a sun that lies towards `light` and casts shadows.
    - "depth": linear in inverse depth over `depth_range`, (near, far), with near white.
    - "object": a colour for each id, the same in every view.
    - "noise": eight octaves of grey with equal contrast, from 1/4 to 32 times `texture_size`.
    - "dots": white dots, `texture_size` across, that cover 14% of a black surface.

    Textures change with `seed`, and their size is in metres. `depth_range` and `texture_size`
    default to what suits this one view, so give them for pictures that must match: see
    `default_texture_size`. For "natural" the size is 1/256 in every view.

    `background` is a colour, by default a sky for "light" and "natural", and otherwise black.
    Colours and meshes' textures count as shares of full light. Each pixel's mean is raised to
    1 / `gamma` before it is rounded, so that a display of that gamma shows them so.

    `blur` is the SD of a Gaussian, in pixels. `sensor_noise` is the SD of Gaussian noise that is
    then added to each channel, as a share of full light. It is drawn anew for each `seed`, `frame`
    and pose of the camera, so count the frames of a camera that stands still.
    """
    require_complete(scene, camera)
    if shading not in get_args(Shading):
        raise InputError(f"shading must be one of {get_args(Shading)}, got {shading!r}")
    if backend not in get_args(Backend):
        raise InputError(f"backend must be 'native' or 'pyrender', got {backend!r}")
    if supersample not in range(1, MAX_SUPERSAMPLE + 1):
        raise InputError(
            f"supersample must be a whole number from 1 to {MAX_SUPERSAMPLE}, got {supersample!r}"
        )
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**32:
        raise InputError(f"seed must be a whole number from 0 to 2**32 - 1, got {seed!r}")
    if texture_size is None:
        texture_size = default_texture_size(scene, camera) if shading in TEXTURED else GRAIN_SIZE
    if not 0 < as_number(texture_size, "texture_size") < math.inf:
        raise InputError(f"texture_size must be positive and finite, got {texture_size!r}")
    if depth_range is None:
        depth_range = _default_range(scene, camera) if shading == "depth" else (1, math.inf)
    ends = np.asarray(depth_range)
    if ends.shape != (2,) or ends.dtype.kind not in "fiu" or not 0 < ends[0] < ends[1]:
        raise InputError(f"depth_range must be (near, far), 0 < near < far, got {depth_range!r}")
    if not GAMMAS[0] <= as_number(gamma, "gamma") <= GAMMAS[1]:
        raise InputError(f"gamma must lie from {GAMMAS[0]:g} to {GAMMAS[1]:g}, got {gamma!r}")
    for name, value, most in (("blur", blur, MAX_BLUR), ("sensor_noise", sensor_noise, 1)):
        if not 0 <= as_number(value, name) <= most:
            raise InputError(f"{name} must lie from 0 to {most}, got {value!r}")
    if not isinstance(frame, int | np.integer) or frame < 0:
        raise InputError(f"frame must be a whole number from 0, got {frame!r}")
    behind = None if background is None else np.array(as_colors(background, 1, "background"))
    direction = unit(as_vector(light, "light"), "light")
    shader = Shader(
        scene, Style(shading, direction, depth_range, float(texture_size), int(seed), behind, gamma)
    )
    draw = draw_exactly if backend == "native" else opengl.draw
    picture = buffers.empty((*camera.shape, 3), np.uint8)
    for tile, samples in _tiles(camera, int(supersample), picture):
        shader.shade(samples, draw, tile)
    if not blur and not sensor_noise:
        return picture
    placing = zlib.crc32((camera.world_from_camera.round(9) + 0.0).tobytes())  # no -0
    rng = np.random.default_rng([seed, placing, frame])
    return degrade(picture, camera, blur, sensor_noise, gamma, rng)


def default_texture_size(scene: Scene, camera: Camera) -> float:
    """Return the power of two, in metres, nearest to four pixels at the median depth in view.

    Pass it as `texture_size` for both eyes and all frames. Left to itself, one of them could
    round the other way.
    """
    depth = float(np.median(_probe(scene, camera))) if camera.optics.has_centre else 1
    return float(2.0 ** round(math.log2(FEATURE_PIXELS * depth / min(camera.focal_xy))))


def _default_range(scene: Scene, camera: Camera) -> tuple[float, float]:
    depths = _probe(scene, camera)
    near = float(depths.min())
    return near, max(float(depths.max()), 1.01 * near)


def _probe(scene: Scene, camera: Camera) -> Floats32:
    """Return the depths of the surfaces in a coarse view; 1 m if there are none."""
    require_complete(scene, camera)
    scale = min(PROBE / max(camera.resolution), 1)
    for view in (camera.zoomed(scale, np.ceil(np.multiply(camera.resolution, scale))), camera):
        depth = np.empty(view.shape, np.float32)
        draw_exactly(scene, view, depth, np.empty(view.shape, np.int32))
        if (seen := depth[np.isfinite(depth)]).size:
            return seen
    return np.ones(1, np.float32)


def _tiles(camera: Camera, side: int, picture: Bytes) -> Iterator[tuple[Bytes, Camera]]:
    """Yield parts of the picture, each with the camera whose pixels are its samples."""
    step = TILE // side
    for top in range(0, picture.shape[0], step):
        for left in range(0, picture.shape[1], step):
            tile = picture[top : top + step, left : left + step]
            yield tile, camera.zoomed(side, np.multiply(tile.shape[1::-1], side), (left, top))
