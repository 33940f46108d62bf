"""Scene and camera in, view out."""

from typing import Any, Literal, get_args

import numpy as np

from scenesim.errors import InputError
from scenesim.geometry import Camera, Scene, View
from scenesim.geometry.arrays import Floats, Floats32, Ints32, for_kernels, require_kind
from scenesim.jit import buffers
from scenesim.rendering import native, traced

Backend = Literal["native", "pyrender"]
BACKENDS = get_args(Backend)


def render(
    scene: Scene,
    camera: Camera,
    *,
    out: View | None = None,
    backend: Backend = "native",
    ids: bool = True,
) -> View:
    """Return the depth and the object at the centre of each of the camera's pixels, as a `View`.

    - `ids=False` gives depth alone, which is quicker. Occlusion and flow need a view with ids.
    - `out` is an earlier view of the same size, whose arrays are overwritten and used again.
    - `backend="pyrender"` draws with OpenGL, for pinhole cameras only: see docs/images.md.

    If the scene has sampled clutter, the camera must look only where that was sampled.
    """
    require_complete(scene, camera)
    if backend not in BACKENDS:
        raise InputError(f"backend must be 'native' or 'pyrender', got {backend!r}")
    if out is not None:
        require_kind(out, View, "out")
    depth = _reuse(out.depth if out else None, camera, np.float32)
    owners = _reuse(out.ids if out else None, camera, np.int32) if ids else None
    if backend == "native":
        draw_exactly(scene, camera, depth, owners)
        return View(depth, owners, camera, exact=True)

    from scenesim.rendering import opengl

    opengl.draw(scene, camera, depth, owners)
    return View(depth, owners, camera)


def draw_exactly(scene: Scene, camera: Camera, depth: Floats32, ids: Ints32 | None) -> None:
    """Fill `depth`, and `ids` if it is given, with the native back end."""
    draw = native.draw if camera.is_pinhole else traced.draw
    draw(scene, camera, depth, ids)


def _reuse(image: object, camera: Camera, dtype: type) -> Any:
    if image is None:
        return buffers.empty(camera.shape, dtype)
    return checked_image(image, camera, dtype)


def checked_image(
    image: object, camera: Camera, dtype: type, channels: tuple[int, ...] = ()
) -> Any:
    """Return an array that kernels may write to. They check no bounds, so this must."""
    shape = camera.shape + channels
    if not (
        isinstance(image, np.ndarray)
        and image.shape == shape
        and image.dtype == dtype
        and image.flags.carray
    ):
        got = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else repr(image)
        raise InputError(
            f"out must hold writable, contiguous {np.dtype(dtype)} of shape {shape}, got {got}"
        )
    return image


def exact_images(scene: Scene, view: View) -> tuple[Floats32, Ints32]:
    """Return a view's depth and ids. Those of another back end are too coarse, so are redrawn."""
    camera = camera_of(scene, view)
    if not view.exact:
        view = render(scene, camera)
    if view.ids is None:
        raise InputError("this needs the view's ids: render it without ids=False")
    # Contiguous, aligned and writable, as the kernels are compiled for; if so, nothing is copied.
    return for_kernels(view.depth, np.float32), for_kernels(view.ids, np.int32)


def _require_scene(scene: Scene) -> None:
    if not isinstance(scene, Scene):
        raise InputError(f"scene must be a Scene, as in Scene([shape]), got {type(scene).__name__}")


def camera_of(scene: Scene, view: View) -> Camera:
    """Return the camera of a view of a scene, having checked that they are those."""
    _require_scene(scene)
    if not isinstance(view, View):
        raise InputError(f"view must be a View, from render(), got {type(view).__name__}")
    return view.camera


def require_complete(scene: Scene, camera: Camera, eye: Floats | None = None) -> None:
    """Refuse to look where sampled clutter has no objects only because none were drawn there."""
    _require_scene(scene)
    require_kind(camera, Camera, "camera")
    for shape in scene.shapes:
        if shape.volume is not None:
            shape.volume.require(camera, shape.pose, eye)
