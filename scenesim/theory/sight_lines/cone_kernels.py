"""The units that hide part of a disk that faces the eye, but not its centre.

An object may lie wholly within the cone, so centres are sampled in a tube about its axis. Each
object is a few flat polygons, which are cut off at the disk's depth and projected. One sample
serves all depths and radii.
"""

import math

import numpy as np

from scenesim.jit import inline, kernel
from scenesim.theory.medium import Floats
from scenesim.theory.sight_lines.clump_kernels import (
    UNBEGUN,
    any_axes,
    any_size,
    find_parent,
    largest_crowd,
    next_sibling,
    stands_for,
)
from scenesim.theory.sight_lines.grain_kernels import (
    ALONG,
    AZIMUTH,
    BEARING,
    DIMENSIONS,
    RADIUS,
    SIZE,
    SPIN,
    TILT,
    clip,
    leaf_range,
    off_line,
    orient,
    relative_density,
    skip,
    turn,
)
from scenesim.theory.sight_lines.vector_kernels import (
    Axes,
    Counter,
    Vector,
    Words,
    axes_about,
    choose,
    dot,
    fill_point,
    inward,
    on_circle,
    outward,
    plus,
    times,
    vector,
)
from scenesim.theory.sight_lines.world import DISK, MESH, SPHERE, SQUARE, Packed

# A circle becomes the polygon with its perimeter. Spun at random, that has the circle's mean width
# in every direction, which is all that these units' number depends on (Steiner's formula).
SIDES = 24
STRETCH = math.pi / SIDES / math.sin(math.pi / SIDES)
_ANGLES = 2 * np.pi * np.arange(SIDES) / SIDES
CIRCLE = STRETCH * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
CORNERS = np.array([(0.5, 0.5), (-0.5, 0.5), (-0.5, -0.5), (0.5, -0.5)])
AT_EYE = 1e-9  # the least depth, in metres
BESIDE = 1 / 8  # what a child adds to the crowd until the centre is hidden: such clumps count most


@inline
def _gap_to_polygon(corners: Floats, count: int, depth: float, cut: Floats) -> float:
    """The squared distance from the image's origin to the part of a polygon before a depth."""
    kept = 0
    for corner in range(count):
        a, b = vector(corners[corner - 1 if corner else count - 1]), vector(corners[corner])
        low, high = 0.0, 1.0
        if min(a[2], b[2]) > depth or max(a[2], b[2]) < AT_EYE:
            continue
        if min(a[2], b[2]) < AT_EYE or max(a[2], b[2]) > depth:
            first, second = (AT_EYE - a[2]) / (b[2] - a[2]), (depth - a[2]) / (b[2] - a[2])
            low, high = max(min(first, second), 0.0), min(max(first, second), 1.0)
        for end in range(int(low == 0), 2):
            x, y, z = plus(a, plus(b, a, -1.0), high if end else low)
            cut[kept, 0], cut[kept, 1] = x / z, y / z
            kept += 1
    least, turns_left, turns_right = math.inf, False, False
    for corner in range(kept):
        previous = corner - 1 if corner else kept - 1
        x, y = cut[corner, 0], cut[corner, 1]
        dx, dy = cut[previous, 0] - x, cut[previous, 1] - y
        share = min(max(-(x * dx + y * dy) / max(dx * dx + dy * dy, 1e-300), 0.0), 1.0)
        least = min(least, (x + share * dx) ** 2 + (y + share * dy) ** 2)
        turns_left, turns_right = turns_left or x * dy > y * dx, turns_right or x * dy < y * dx
    return 0.0 if turns_left != turns_right else least


@inline
def _look_at_polygon(
    corners: Floats, count: int, depths: Floats, gaps: Floats, cut: Floats
) -> None:
    """Lower the `gaps` at ascending depths to those that a polygon leaves."""
    nearest, farthest, gap = math.inf, -math.inf, -1.0
    for corner in range(count):
        nearest, farthest = min(nearest, corners[corner, 2]), max(farthest, corners[corner, 2])
    for level in range(choose(depths, nearest), len(depths)):
        if gap < 0 or depths[level - 1] < farthest:
            gap = _gap_to_polygon(corners, count, depths[level], cut)
        gaps[level] = min(gaps[level], gap)


@inline
def _lay_out(corners: Floats, outline: Floats, centre: Vector, a: Vector, b: Vector) -> None:
    for i in range(len(outline)):
        corner = plus(plus(centre, a, outline[i, 0]), b, outline[i, 1])
        corners[i, 0], corners[i, 1], corners[i, 2] = corner


@inline
def _look_at_sphere(
    view: Axes,
    centre: Vector,
    size: float,
    spin: float,
    depths: Floats,
    gaps: Floats,
    corners: Floats,
    cut: Floats,
) -> None:
    """Its image is that of its outline, together with its section at the disk's depth."""
    x, y, z = inward(view, centre)
    shrink = 1 - size**2 / dot(centre, centre)
    if shrink > 0:
        axes = turn(times(centre, 1 / math.sqrt(dot(centre, centre))), 1.0, 0.0, spin)
        radius = size * math.sqrt(shrink)
        a, b = times(inward(view, axes[0]), radius), times(inward(view, axes[1]), radius)
        _lay_out(corners, CIRCLE, times((x, y, z), shrink), a, b)
        _look_at_polygon(corners, SIDES, depths, gaps, cut)
    for level in range(len(depths)):
        squared = size**2 - (depths[level] - z) ** 2
        if shrink <= 0 or squared > 0:
            outside = math.hypot(x, y) - math.sqrt(max(squared, 0.0))
            room = outside if shrink > 0 else -outside  # from within, the disk must stay within
            gaps[level] = min(gaps[level], (max(room, 0.0) / depths[level]) ** 2)


@inline
def _look_at_mesh(
    cloud: Packed,
    centre: Vector,
    axes: Axes,
    axis: tuple[Vector, Vector],
    size: float,
    widest: float,
    depths: Floats,
    gaps: Floats,
    corners: Floats,
    cut: Floats,
) -> None:
    """`axis` is the cone's, in the mesh's own frame. Boxes that can narrow no gap are skipped."""
    node = 1
    while True:
        low, high = vector(cloud.bounds[node, 0]), vector(cloud.bounds[node, 1])
        half = times(plus(high, low, -1.0), 0.5)
        middle, radius = plus(low, half, 1.0), size * math.sqrt(dot(half, half))
        depth = centre[2] + outward(axes, middle)[2]
        gap = math.sqrt(gaps[choose(depths, depth - radius)]) * max(depth + radius, AT_EYE)
        is_near = size * math.sqrt(off_line(middle, axis[0], axis[1])) < min(gap, widest) + radius
        is_near = is_near and gap > 0
        if is_near and 2 * node < len(cloud.bounds):
            node *= 2
            continue
        if is_near:
            begin, stop = leaf_range(cloud, node)
            for triangle in range(begin, stop):
                for i in range(3):
                    corner = plus(centre, outward(axes, vector(cloud.triangles[triangle, i])), 1.0)
                    corners[i, 0], corners[i, 1], corners[i, 2] = corner
                _look_at_polygon(corners, 3, depths, gaps, cut)
        node = skip(node)
        if node == 1:
            return


@kernel
def count_intruders(
    cloud: Packed,
    by_tube: Floats,
    tube_area: float,
    eye: Floats,
    views: Floats,
    rays: Floats,
    depths: Floats,
    radii: Floats,
    samples: int,
    net: Words,
    shifts: Words,
    counter: Counter,
    numbers: Floats,
) -> None:
    """Add the mean numbers of such units to `numbers` (rays, depths, radii).

    Each of `views` (rays, 3, 3) takes offsets from the `eye` (1, 3) to a frame in which its ray is
    the z axis, and disks lie at a constant z. `rays` are (rays, 1, 3), and the depths ascend.
    `by_tube` picks sizes by the cross-sections of their tubes, whose mean is `tube_area`.
    """
    point, gaps = np.empty(DIMENSIONS), np.empty(len(depths))
    corners, cut = np.empty((SIDES, 3)), np.empty((2 * SIDES, 2))
    origin, widest, reach = vector(eye[0]), radii.max(), STRETCH * cloud.reach
    margin = widest + reach * cloud.sizes[-1]
    for index in range(len(rays) * samples):
        ray = index // samples
        view = vector(views[ray, 0]), vector(views[ray, 1]), vector(views[ray, 2])
        length = math.sqrt(dot(vector(rays[ray, 0]), vector(rays[ray, 0])))
        heading = times(vector(rays[ray, 0]), 1 / length)
        first, last = -margin, depths[-1] * length + margin
        fill_point(point, net, shifts, index)
        size = cloud.sizes[choose(by_tube, point[SIZE])]
        out, (x, y) = (widest + reach * size) * math.sqrt(point[RADIUS]), on_circle(point[BEARING])
        base = plus(origin, outward(axes_about(heading), (x, y, 0.0)), out)
        low, high = clip(cloud.box, base, heading, first, last)
        if not high > low:
            continue
        centre = plus(base, heading, low + (high - low) * point[ALONG])
        weight = cloud.peak * relative_density(cloud, centre) * tube_area * (high - low) / samples
        axes = orient(cloud, point[TILT], point[AZIMUTH], point[SPIN])
        parent, progress, most = centre, UNBEGUN, math.inf
        if cloud.children:
            parent, factor = find_parent(cloud, centre, heading, point)
            weight, most = weight * factor, largest_crowd(counter)
        namings, crowd = 0, 0.0
        gaps[:] = np.inf
        while crowd <= most:
            if namings:
                is_another, centre, progress = next_sibling(
                    cloud, parent, eye, rays[ray], margin, progress, counter
                )
                if not is_another:
                    break
                size = any_size(cloud, counter)
                aside = off_line(centre, origin, heading)
                ahead = dot(plus(centre, origin, -1.0), heading)
                if aside > (widest + reach * size) ** 2 or not first < ahead < last:
                    continue
                axes = any_axes(cloud, counter)
            namings += 1
            offset = plus(centre, origin, -1.0)
            middle = inward(view, offset)
            a, b = times(inward(view, axes[0]), size), times(inward(view, axes[1]), size)
            if cloud.kind in (DISK, SQUARE):
                outline = CIRCLE if cloud.kind == DISK else CORNERS
                _lay_out(corners, outline, middle, a, b)
                _look_at_polygon(corners, len(outline), depths, gaps, cut)
            elif cloud.kind == SPHERE:
                _look_at_sphere(view, offset, size, point[SPIN], depths, gaps, corners, cut)
            elif cloud.kind == MESH:
                seen = a, b, times(inward(view, axes[2]), size)
                axis = times(inward(axes, offset), -1 / size), inward(axes, heading)
                _look_at_mesh(cloud, middle, seen, axis, size, widest, depths, gaps, corners, cut)
            if not cloud.children:
                break
            crowd += 1.0 if gaps[-1] == 0 else BESIDE
        if crowd > most:
            continue
        weight *= stands_for(crowd) / namings
        for level in range(len(depths)):
            squared = gaps[level] * depths[level] ** 2
            if 0 < squared < widest**2:
                for column in range(len(radii)):
                    if squared < radii[column] ** 2:
                        numbers[ray, level, column] += weight
