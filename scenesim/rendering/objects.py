"""A table of the objects in a view."""

from typing import TYPE_CHECKING

import numpy as np

from scenesim.geometry import Camera, Instances, Scene, View
from scenesim.geometry.arrays import Floats, Ints, Ints32
from scenesim.rendering import native
from scenesim.rendering.native.culling import Chosen
from scenesim.rendering.native.raster_kernels import count_alone
from scenesim.rendering.native.setup_kernels import OWNER
from scenesim.rendering.views import camera_of, exact_images

if TYPE_CHECKING:
    import pandas as pd


def object_table(scene: Scene, view: View) -> "pd.DataFrame":
    """Return a row for each object that the view shows, in the order of their ids.

    The view must be a pinhole's, without distortion. Besides `id`, `class` and `name` (of the
    study's object that it belongs to), the columns are:

    - `depth`, `column`, `row`: the mean z, in metres, and the mean place of its visible pixels.
    - `pixels`, `area_deg2`: their number, and their solid angle in square degrees.
    - `pixels_alone`: how many pixels of this image it covers with nothing else in the scene.
    - `visible_share`: `pixels` over `pixels_alone`.
    """
    import pandas as pd

    camera_of(scene, view).require_pinhole("object_table")
    depth, ids = exact_images(scene, view)
    # Runs of one id along a row are far fewer to sort than pixels.
    begins = np.ones(ids.shape, np.bool_)
    begins[:, 1:] = ids[:, 1:] != ids[:, :-1]
    starts = np.flatnonzero(begins)
    lengths, (rows, columns) = np.diff(starts, append=ids.size), np.divmod(starts, ids.shape[1])
    is_seen = ids[rows, columns] >= 0
    seen, owners = np.unique(ids[rows, columns][is_seen], return_inverse=True)

    def total(by_run: Floats | Ints) -> Floats:
        return np.asarray(np.bincount(owners, by_run[is_seen]), np.float64)

    depths, steradians = (
        total(np.add.reduceat(image.ravel(), starts, dtype=np.float64))
        for image in (depth, view.camera.solid_angles())
    )
    pixels = total(lengths).astype(np.int64)
    alone = _pixels_alone(scene, view.camera, seen)
    return pd.DataFrame(
        {
            "id": seen,
            "class": scene.class_of(seen),
            "name": np.array([shape.name for shape in scene], str)[scene.shape_of(seen)],
            "depth": depths / pixels,
            "column": total(lengths * (columns + (lengths - 1) / 2)) / pixels,
            "row": total(lengths * rows) / pixels,
            "pixels": pixels,
            "area_deg2": steradians * np.degrees(1) ** 2,
            "pixels_alone": alone,
            "visible_share": pixels / alone,
        }
    )


def _faces_of(scene: Scene, ids: Ints32) -> Chosen:
    """List the triangles of some ascending ids, so that a forest costs only what it shows."""
    chosen, ends = {}, np.searchsorted(ids, scene.first_ids)
    for index, shape in enumerate(scene):
        if isinstance(shape, Instances):
            own = ids[ends[index] : ends[index + 1]].astype(np.int64) - scene.first_ids[index]
            copies, parts = np.divmod(own, len(shape.mesh))
            by_part = np.argsort(shape.mesh.parts, kind="stable")
            sizes = np.bincount(shape.mesh.parts, minlength=len(shape.mesh))
            stops, sizes = sizes.cumsum()[parts], sizes[parts]
            places = np.repeat(stops - sizes.cumsum(), sizes) + np.arange(sizes.sum())
            chosen[index] = np.repeat(copies << 32, sizes) | by_part[places]
    return chosen


def _pixels_alone(scene: Scene, camera: Camera, ids: Ints32) -> Ints:
    """Count the pixels of each of some ascending ids, with the records that drew the view."""
    kept = []
    for (forms, boxes), count, _ in native.batches(scene, camera, None, _faces_of(scene, ids)):
        wanted = np.flatnonzero(np.isin(boxes[:count, OWNER], ids))
        kept.append((forms[wanted], boxes[wanted]))
    forms, boxes = map(np.concatenate, zip(*kept, strict=True))
    boxes[:, OWNER] = np.searchsorted(ids, boxes[:, OWNER])
    order = np.argsort(boxes[:, OWNER], kind="stable")
    counts = np.zeros(len(ids), np.int64)
    memory = native.band_memory(camera.resolution[0])
    count_alone((forms[order], boxes[order]), *camera.resolution, counts, memory)
    return counts
