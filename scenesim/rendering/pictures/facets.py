"""Draw a scene with an id for each facet: a triangle of a mesh, or else an object."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from scenesim.geometry import Camera, Instances, Mesh, Scene, Shape
from scenesim.geometry.arrays import Floats32, Ints, Ints32, assign
from scenesim.rendering import traced
from scenesim.rendering.native.hierarchy import primitive_count

MOST_FACETS = 2**31 - 1
UNLISTED = np.zeros(0, np.int64)

Draw = Callable[[Scene, Camera, Floats32, Ints32], None]


class Facets(NamedTuple):
    """What ids stand for. A shape's facets run through the faces of each of its copies."""

    firsts: Ints  # each shape's first id, and then the number of ids
    listed: Ints = UNLISTED  # each id's facet in its shape, if only those in view have ids


def draw_facets(scene: Scene, camera: Camera, draw: Draw, depth: Floats32, ids: Ints32) -> Facets:
    """Fill `depth` and `ids`. A forest with too many facets to number has its rays cast instead."""
    firsts = np.cumsum([0, *map(primitive_count, scene)])
    if firsts[-1] <= MOST_FACETS:
        draw(Scene(map(_faceted, scene)), camera, depth, ids)
        return Facets(firsts)
    all_faces = np.empty_like(ids)
    traced.draw(scene, camera, depth, ids, all_faces)
    seen = ids >= 0
    objects, faces = ids[seen], all_faces[seen]
    shapes = scene.shape_of(objects)
    part_counts, face_counts = np.array([_counts_of_one_copy(shape) for shape in scene]).T
    copies = (objects - np.array(scene.first_ids)[shapes]) // part_counts[shapes]
    facets = firsts[shapes] + copies * face_counts[shapes] + np.maximum(faces, 0)
    listed, ids[seen] = np.unique(facets, return_inverse=True)
    ends = np.searchsorted(listed, firsts)
    return Facets(ends, listed - np.repeat(firsts[:-1], np.diff(ends)))


def _counts_of_one_copy(shape: Shape) -> tuple[int, int]:
    """Its objects and its facets. Each loose object counts as a copy."""
    mesh = shape.mesh if isinstance(shape, Instances) else shape
    return (len(mesh), len(mesh.faces)) if isinstance(mesh, Mesh) else (1, 1)


def _faceted(shape: Shape) -> Shape:
    """Return the shape with each triangle as an object, without copying or checking its arrays."""
    changed = copy.copy(shape)
    if isinstance(shape, Instances):
        assign(changed, mesh=_faceted(shape.mesh))
    elif isinstance(shape, Mesh):
        count = len(shape.faces)
        parts = np.arange(count, dtype=np.int32)
        assign(changed, parts=parts, part_count=count, bounding_box=shape.bounding_box)
    return changed
