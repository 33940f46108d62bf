"""From samples of depth and ids to pieces of surface, and from their colours back to pixels.

A fragment is the part of one pixel that one flat facet or sphere covers. Shading each once costs
little more than one sample a pixel would, however many samples there are. Where each facet has a
single colour, a pixel that is just like the one to its left gets no fragment at all.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from scenesim.geometry.arrays import Bytes, Floats, Floats32, Ints, Ints32
from scenesim.jit import inline, kernel
from scenesim.rendering.native.shape_kernels import SPHERE, SQUARE
from scenesim.rendering.native.vector_kernels import (
    Vector,
    cross,
    dot,
    minus,
    moved,
    row_of,
    times,
    turned,
)


class Fragments(NamedTuple):
    """Arrays with a fragment at each place along their last axis."""

    pixels: Ints32  # row * columns + column
    shares: Floats32  # of the pixel's area
    ids: Ints32  # of facets at first, and of objects once the surface is known
    rays: Floats32  # the ray's x and y, the depth, and the ray's z; x and y of a parallel's origin
    points: Floats  # x, y and z in the shape's own frame
    normals: Floats32  # unit vectors in that frame
    curvatures: Floats32  # 1 / radius on a sphere, and 0 elsewhere
    footprints: Floats32  # metres of surface that a pixel spans, along its slope
    colors: Floats32  # red, green and blue
    order: Ints32  # the fragments of one shape after those of another


@inline
def _gather(
    samples: Any, side: int, merge: bool, skip: bool, slopes: Any, fragments: Fragments
) -> int:
    pixels, shares, owners, rays = fragments[:4]
    (depth, ids), (xs, ys) = samples, slopes
    count, columns, one = np.uint64(0), len(xs) // side, np.float32(1)
    share = one / np.float32(side * side)
    # From a pixel's first sample to its middle:
    half_x, half_y = (xs[side - 1] - xs[0]) / np.float32(2), (ys[side - 1] - ys[0]) / np.float32(2)
    for row in range(len(ys) // side):
        before = np.int32(-1)  # the facet that fills the pixel to the left, if any may be skipped
        for column in range(columns):
            top, left = np.uint64(row * side), np.uint64(column * side)
            whole, facet = merge, ids[top, left]
            for down in range(side):
                for across in range(side):
                    whole &= ids[top + np.uint64(down), left + np.uint64(across)] == facet
            if whole and facet == before and facet >= 0:
                continue
            before = facet if whole and skip else np.int32(-1)
            if whole:  # 1/z is affine on a facet, so its mean is its value in the middle
                total = np.float32(0)
                for down in range(side):
                    for across in range(side):
                        total += one / depth[top + np.uint64(down), left + np.uint64(across)]
                pixels[count], shares[count] = row * columns + column, one
                owners[count], rays[0, count] = facet, xs[left] + half_x
                rays[1, count], rays[2, count] = ys[top] + half_y, one / (total * share)
                rays[3, count] = one
                count += np.uint64(1)
                continue
            for down in range(side):
                for across in range(side):
                    y, x = top + np.uint64(down), left + np.uint64(across)
                    pixels[count], shares[count] = row * columns + column, share
                    owners[count], rays[0, count] = ids[y, x], xs[x]
                    rays[1, count], rays[2, count], rays[3, count] = ys[y], depth[y, x], one
                    count += np.uint64(1)
    return int(count)


@kernel
def gather(
    samples: Any, side: int, merge: bool, skip: bool, slopes: Any, fragments: Fragments
) -> int:
    """Make fragments from depth and ids with `side` samples across a pixel, and count them."""
    if side == 2:  # the usual case gets loops of its own, unrolled
        return _gather(samples, 2, merge, skip, slopes, fragments)
    return _gather(samples, side, merge, skip, slopes, fragments)


@kernel
def sort_by_shape(ids: Ints32, first_ids: Ints, order: Ints32) -> Ints:
    """Fill `order`, and return where each group in it ends: nothing seen, then each shape."""
    ends = np.zeros(len(first_ids) + 1, np.int64)
    runs, count, start = np.empty((len(ids), 3), np.int32), 0, 0
    while start < len(ids):
        group = np.searchsorted(first_ids, ids[start], side="right")
        low, high = first_ids[group - 1] if group else -1, first_ids[group]
        stop = start + 1
        while stop < len(ids) and low <= ids[np.uint64(stop)] < high:
            stop += 1
        runs[count, 0], runs[count, 1], runs[count, 2] = group, start, stop
        ends[group + 1] += stop - start
        count, start = count + 1, stop
    ends = np.cumsum(ends)
    for run in range(count):
        group, start, stop = runs[run, 0], runs[run, 1], runs[run, 2]
        places = order[ends[group] : ends[group] + stop - start]
        for step in range(len(places)):
            places[step] = start + step
        ends[group] += stop - start
    return ends[:-1]


@inline
def _unit(v: Vector) -> Vector:
    return times(v, 1 / math.sqrt(dot(v, v)))


@inline
def _locate(rays: Floats32, at: Any, axes: Any) -> tuple[Vector, Vector, float]:
    """A fragment's point and ray in its shape's frame, and the distance that widens its pixel."""
    a, b, c, eye, has_centre = axes
    x, y, z = np.float64(rays[0, at]), np.float64(rays[1, at]), np.float64(rays[3, at])
    depth = np.float64(rays[2, at])
    aside = a[0] * x + b[0] * y, a[1] * x + b[1] * y, a[2] * x + b[2] * y
    if not has_centre:
        return minus(minus(eye, times(aside, -1.0)), times(c, -depth)), c, 1.0
    ray = minus(aside, times(c, -z))
    return minus(eye, times(ray, -depth)), ray, depth


@inline
def _on_surface(point: Vector, normal: Vector, origin: Vector, height: float) -> Vector:
    """Undo the rounding of a point's depth, given its true height above some origin."""
    return minus(point, times(normal, dot(normal, minus(point, origin)) - height))


@inline
def _facet(numbering: Any, facet_id: int) -> Any:
    """A facet's number in its shape, given the shape's first id and `Facets.listed`."""
    first, listed = numbering
    return listed[facet_id] if len(listed) else facet_id - first


@inline
def _put(array: Any, at: Any, v: Vector) -> None:
    array[0, at], array[1, at], array[2, at] = v


# The two kernels below fill in the `members` of the fragments, which all lie on one shape.
# `placing` is the camera's three axes and position in its frame and whether the lens has a centre;
# the focal length; its facets' numbering; its first object; and the purpose: what to fill in.
FOR_LIGHT, FOR_NOISE, FOR_DOTS, FOR_ALL = range(4)


@kernel
def describe_simple(
    kind: int, arrays: Any, color: Vector, placing: Any, members: Ints32, fragments: Fragments
) -> None:
    """`arrays` are centres; two half sides of squares, or else normals twice; and radii."""
    centers, first, second, radii = arrays
    axes, focal, numbering, first_id, purpose = placing
    ids, rays, points, normals, curvatures, footprints, colors = fragments[2:9]
    last, center, normal, radius, curvature = -1, (0.0, 0.0, 0.0), (0.0, 0.0, 1.0), 0.0, 0.0
    for member in members:
        at = np.uint32(member)
        index = _facet(numbering, ids[at])
        point, ray, z = _locate(rays, at, axes)
        if index != last:
            center, last = row_of(centers, index), index
            if kind == SPHERE:
                radius, curvature = radii[index], 1 / radii[index]
            elif kind == SQUARE:
                normal = _unit(cross(row_of(first, index), row_of(second, index)))
            else:
                normal = row_of(first, index)
        if kind == SPHERE:
            normal = _unit(minus(point, center))
        ids[at] = first_id + index
        _put(normals, at, normal)
        if purpose in (FOR_LIGHT, FOR_ALL):
            _put(colors, at, color)
        if purpose == FOR_LIGHT:
            continue
        if purpose >= FOR_DOTS:
            point, curvatures[at] = _on_surface(point, normal, center, radius), curvature
        footprints[at] = z / (focal * abs(dot(normal, ray)))
        _put(points, at, point)


@inline
def _blend(values: Floats, corners: Any, weights: Vector, column: int) -> Any:
    a, b, c = corners
    return dot((values[a, column], values[b, column], values[c, column]), weights)


@inline
def _texel(texels: Bytes, layout: Any, u: float, v: float, channel: int) -> float:
    """Interpolate a repeating texture, which starts at some row of `texels`."""
    start, height, width = layout
    x, y = (u - math.floor(u)) * width - 0.5, (math.ceil(v) - v) * height - 0.5
    left, top = math.floor(x), math.floor(y)
    value = 0.0
    for row, down in ((top, top + 1 - y), (top + 1, y - top)):
        for column, across in ((left, left + 1 - x), (left + 1, x - left)):
            value += down * across * texels[start + row % height * width + column % width, channel]
    return value / 255


@kernel
def describe_meshes(
    arrays: Any, paint: Any, placing: Any, members: Ints32, fragments: Fragments
) -> None:
    """Facets run through the faces of each copy of a mesh. Empty arrays in `paint` are unused."""
    vertices, faces, parts, part_count, transforms = arrays
    face_materials, tints, layouts, texels, uv, vertex_colors = paint
    axes, focal, numbering, first_id, purpose = placing
    ids, rays, points, normals, curvatures, footprints, colors = fragments[2:9]
    for member in members:
        at = np.uint32(member)
        copy, face = divmod(np.uint64(_facet(numbering, ids[at])), np.uint64(len(faces)))
        point, ray, z = _locate(rays, at, axes)
        corners, transform = (faces[face, 0], faces[face, 1], faces[face, 2]), transforms[copy]
        origin = row_of(vertices, corners[0])
        a = turned(transform, minus(row_of(vertices, corners[1]), origin))
        b = turned(transform, minus(row_of(vertices, corners[2]), origin))
        across = cross(a, b)
        normal, corner = _unit(across), moved(transform, origin)
        material = face_materials[face] if len(face_materials) else 0
        _put(colors, at, row_of(tints, material))
        if len(uv) or len(vertex_colors):
            offset = times(minus(point, corner), 1 / dot(across, normal))
            s, t = dot(cross(offset, b), normal), dot(cross(a, offset), normal)
            weights, layout = (1 - s - t, s, t), row_of(layouts, material)
            for channel in range(3):
                if len(vertex_colors):
                    colors[channel, at] *= _blend(vertex_colors, corners, weights, channel)
                if len(uv) and layout[1]:
                    u, v = _blend(uv, corners, weights, 0), _blend(uv, corners, weights, 1)
                    colors[channel, at] *= _texel(texels, layout, u, v, channel)
        ids[at] = first_id + np.int64(copy) * part_count + parts[face]
        if purpose >= FOR_DOTS:
            point, curvatures[at] = _on_surface(point, normal, corner, 0.0), 0
        footprints[at] = z / (focal * abs(dot(normal, ray)))
        _put(points, at, point)
        _put(normals, at, normal)


@kernel
def illuminate(light: Vector, ambient: float, members: Ints32, fragments: Fragments) -> None:
    """Lambert's law, for a light that reaches both sides of a surface."""
    normals, colors = fragments.normals, fragments.colors
    for member in members:
        at = np.uint32(member)
        cosine = dot(light, (normals[0, at], normals[1, at], normals[2, at]))
        shade = np.float32(ambient + (1 - ambient) * abs(cosine))
        for channel in range(3):
            colors[channel, at] *= shade


@kernel
def paint_sky(sky: Floats, up: Floats, members: Ints32, fragments: Fragments) -> None:
    """Blend from the horizon's colour to the zenith's by the sine of each ray's elevation."""
    rays, colors = fragments.rays, fragments.colors
    for member in members:
        at = np.uint32(member)
        x, y, z = rays[0, at], rays[1, at], rays[3, at]
        sine = max(up[0] * x + up[1] * y + up[2] * z, 0.0) / np.sqrt(x * x + y * y + z * z)
        for channel in range(3):
            color = sky[0, channel] + (sky[1, channel] - sky[0, channel]) * sine
            colors[channel, at] = 0 if np.isnan(z) else color  # outside the image circle


@kernel
def resolve(fragments: Fragments, count: int, picture: Bytes) -> None:
    """Give each pixel the mean colour of its fragments, which follow one another.

    A pixel that has none gets the colour of the one before it.
    """
    pixels, shares, colors = fragments.pixels, fragments.shares, fragments.colors
    at, stop, most = np.uint64(0), np.uint64(count), np.float32(255)
    levels = np.uint8(0), np.uint8(0), np.uint8(0)
    for row in range(picture.shape[0]):
        for column in range(picture.shape[1]):
            red = green = blue = np.float32(0.5)
            pixel, first = row * picture.shape[1] + column, at
            while at < stop and pixels[at] == pixel:
                weight = shares[at] * most
                red += weight * colors[0, at]
                green += weight * colors[1, at]
                blue += weight * colors[2, at]
                at += np.uint64(1)
            if at > first:
                levels = _level(red), _level(green), _level(blue)
            picture[row, column, 0], picture[row, column, 1], picture[row, column, 2] = levels


@inline
def _level(value: Any) -> Any:
    return np.uint8(np.minimum(np.maximum(np.int32(value), 0), 255))
