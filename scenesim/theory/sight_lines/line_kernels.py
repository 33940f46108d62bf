"""The units that meet a bundle of segments, sampled by where they are pierced.

An object is named by a point of its surface and the place on a segment where that point lies. So
every sample is a hit, and a box or a profile enters only through the density at its centre. A unit
that is crossed m times in all could be named in m ways, so it gets 1/m of the weight.
"""

import math

import numpy as np
from numpy.typing import NDArray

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
    PARENT,
    RADIUS,
    SIZE,
    SPIN,
    TILT,
    TRIANGLE,
    clip,
    crossings,
    holds,
    orient,
    relative_density,
    turn,
)
from scenesim.theory.sight_lines.vector_kernels import (
    Axes,
    Counter,
    Vector,
    Words,
    axes_about,
    choose,
    cross,
    dot,
    fill_point,
    inward,
    on_circle,
    outward,
    plus,
    times,
    vector,
)
from scenesim.theory.sight_lines.world import DISK, MESH, SPHERE, SQUARE, Ints, Packed

Bools = NDArray[np.bool_]
CONTACT = 1e-9  # a crossing within this share of a segment's length from its end is at its end


@inline
def _pierce(cloud: Packed, point: Floats, heading: Vector) -> tuple[Axes, Vector, float]:
    """Return an object's axes, a point on it at size 1, and the share of its area that shows."""
    radius = math.sqrt(point[RADIUS])
    if cloud.kind == SPHERE:
        x, y = on_circle(point[BEARING])
        z = math.copysign(math.sqrt(1 - point[RADIUS]), point[TILT] - 0.5)
        return axes_about(heading), (radius * x, radius * y, z), 2.0
    if cloud.kind == MESH:
        axes = orient(cloud, point[TILT], point[AZIMUTH], point[SPIN])
        corners = cloud.triangles[choose(cloud.by_triangle, point[TRIANGLE])]
        origin = vector(corners[0])
        a, b = plus(vector(corners[1]), origin, -1.0), plus(vector(corners[2]), origin, -1.0)
        spot = plus(plus(origin, a, radius * point[BEARING]), b, radius * (1 - point[BEARING]))
        normal = cross(a, b)
        return axes, spot, abs(dot(normal, inward(axes, heading))) / math.sqrt(dot(normal, normal))
    if cloud.kind == SQUARE:  # one quarter will do, since the square is spun
        spot = radius / 2, radius * (point[BEARING] - 0.5), 0.0
        spin = point[SPIN]
    else:
        spot, spin = (radius, 0.0, 0.0), point[BEARING]
    if len(cloud.tilts):
        axes = orient(cloud, point[TILT], point[AZIMUTH], spin)
        return axes, spot, abs(dot(axes[2], heading))
    return turn(heading, math.sqrt(point[TILT]), point[AZIMUTH], spin), spot, 0.5


@kernel
def sample_units(
    cloud: Packed,
    starts: Floats,
    steps: Floats,
    groups: Ints,
    at_end: bool,
    favour_rims: bool,
    net: Words,
    shifts: Words,
    counter: Counter,
    weights: Floats,
    firsts: Floats,
    same: Bools,
) -> None:
    """Sample the units that meet each bundle of segments, (bundles, k, 3).

    A unit stands for `weights` (bundles, samples) of them. `firsts` (bundles, samples, groups),
    which comes filled with inf, gets its first t on any segment of each group. `same` says if one
    object is first in the first two groups. With `at_end`, units are pierced at the end of
    segment 0, the weights are per unit of t, and a unit that meets the first group has none.
    """
    bundles, samples = weights.shape
    lines = starts.shape[1]
    point = np.empty(DIMENSIONS if cloud.children else PARENT)
    after, end = (1 - CONTACT, 1 + CONTACT) if at_end else (0.0, 1.0)
    each, reach = cloud.peak * cloud.area / samples, cloud.reach * cloud.sizes[-1]
    is_flat = cloud.kind in (DISK, SQUARE)
    for bundle, sample in np.ndindex(bundles, samples):
        fill_point(point, net, shifts, bundle * samples + sample)
        weight = each
        if favour_rims:  # where close rays part
            weight *= 3 * point[RADIUS] ** 2
            point[RADIUS] = 1 - point[RADIUS] ** 3
        line = 0 if at_end else int(point[ALONG] * lines)
        start, step = vector(starts[bundle, line]), vector(steps[bundle, line])
        length = math.sqrt(dot(step, step))
        if not length > 0:
            continue
        size = cloud.sizes[choose(cloud.by_area, point[SIZE])]
        axes, spot, showing = _pierce(cloud, point, times(step, 1 / length))
        base = plus(start, outward(axes, spot), -size)
        if at_end:
            t = 1.0
            weight *= holds(cloud.box, plus(base, step, t))
        else:
            low, high = clip(cloud.box, base, step, 0.0, 1.0)
            t = low + (high - low) * (point[ALONG] * lines - line)
            weight *= lines * (high - low)
        if not weight * showing > 0:
            continue
        centre = plus(base, step, t)
        weight *= length * showing * relative_density(cloud, centre)
        parent, progress, most = centre, UNBEGUN, math.inf
        if cloud.children:
            parent, factor = find_parent(cloud, centre, times(step, 1 / length), point)
            weight, most = weight * factor, largest_crowd(counter)
        child, crowd, namings, first_owner, second_owner = 0, 0, 0, -1, -2
        while True:
            scaled = times(axes[0], 1 / size), times(axes[1], 1 / size), times(axes[2], 1 / size)
            for other in range(lines):
                start, step = vector(starts[bundle, other]), vector(steps[bundle, other])
                offset = plus(start, centre, -1.0)
                moment, count, first = cross(offset, step), 0, math.inf
                is_pierced = child == 0 and other == line
                is_near = dot(moment, moment) < (cloud.reach * size) ** 2 * dot(step, step)
                if is_near and not (is_pierced and is_flat):
                    own_start, own_step = inward(scaled, offset), inward(scaled, step)
                    count, first = crossings(cloud, own_start, own_step, after, end)
                if is_pierced and count == 0:  # a leaf's only crossing, or one lost to rounding
                    count, first = 1, min(first, t)
                if other == 0 or not at_end:
                    namings += count
                crowd += other == line and count > 0
                group = groups[other]
                if first < min(firsts[bundle, sample, group], after if at_end else end):
                    firsts[bundle, sample, group] = first
                    first_owner = child if group == 0 else first_owner
                    second_owner = child if group == 1 else second_owner
                    if at_end and group == 0:
                        weight = 0.0
                        break
            if crowd > most:
                weight = 0.0
            if not (cloud.children and weight):
                break
            is_another, centre, progress = next_sibling(
                cloud, parent, starts[bundle], steps[bundle], reach, progress, counter
            )
            if not is_another:
                break
            child += 1
            size, axes = any_size(cloud, counter), any_axes(cloud, counter)
        weights[bundle, sample] = weight * stands_for(crowd) / namings
        same[bundle, sample] = first_owner == second_owner


@kernel
def count_pairs(
    masses: Floats,
    depths: Floats,
    classes: Ints,
    same: Bools,
    passing: Floats,
    other_depths: Floats,
    other_classes: Ints,
    orders: Ints,
    table: Floats,
) -> None:
    """Add to `table` (class, class, different) the outcomes of pairs of rays.

    The first four arguments are of units that stop the nearer ray, (pairs, samples, ...). Each is
    followed along the farther ray through a second sample of units, which is independent of them.
    Those let a ray by with chance `passing`. `orders` (pairs, 3, samples) sorts them by their
    depths on the first ray, on the second, and on the nearer.
    """
    count = passing.shape[1]
    ordered, clear = np.empty((3, count + 1)), np.ones(count + 1)
    ordered[:, count] = np.inf
    for pair in range(len(masses)):
        for rank in range(count):
            ordered[0, rank] = other_depths[pair, orders[pair, 0, rank], 0]
            ordered[1, rank] = other_depths[pair, orders[pair, 1, rank], 1]
            unit = orders[pair, 2, rank]
            ordered[2, rank] = min(other_depths[pair, unit, 0], other_depths[pair, unit, 1])
            clear[rank + 1] = clear[rank] * passing[pair, unit]
        for sample in range(masses.shape[1]):
            near = int(depths[pair, sample, 1] < depths[pair, sample, 0])
            far, depth = 1 - near, depths[pair, sample, near]
            before = min(depth * (1 - CONTACT), 1e300)  # a plane is in both samples
            mass = masses[pair, sample] * clear[choose(ordered[2], before)]
            own, rank = classes[pair, sample, near], choose(ordered[far], before)
            while mass > 0 and ordered[far, rank] < depths[pair, sample, far] * (1 - CONTACT):
                unit = orders[pair, far, rank]
                if other_depths[pair, unit, near] > before:
                    theirs, stopped = other_classes[pair, unit, far], 1 - passing[pair, unit]
                    table[theirs if near else own, own if near else theirs, 1] += mass * stopped
                    mass *= passing[pair, unit]
                rank += 1
            different = int(not same[pair, sample])
            table[classes[pair, sample, 0], classes[pair, sample, 1], different] += mass
