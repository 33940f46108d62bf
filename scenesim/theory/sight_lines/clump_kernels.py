"""The rest of an object's clump, drawn one sibling at a time, so that a caller may stop early.

Given one child, a Thomas clump has its parent a Gaussian step away, and as many other children as
ever. Only those within a radius of some line are sure to be drawn.

An opaque clump is met through many of its children, so it is sampled often and counts for little.
Once more than `CROWD` are in the way, it is dropped at random, and the rest count for more. That is
Russian roulette, which leaves the mean as it is.
"""

import math

from scenesim.jit import inline
from scenesim.theory.medium import Floats
from scenesim.theory.sight_lines.grain_kernels import (
    PARENT,
    holds,
    off_line,
    orient,
    relative_density,
)
from scenesim.theory.sight_lines.vector_kernels import (
    Axes,
    Counter,
    Vector,
    axes_about,
    choose,
    dot,
    normals,
    on_circle,
    outward,
    plus,
    times,
    uniform,
    vector,
)
from scenesim.theory.sight_lines.world import CROWD, Packed

# Whether siblings are drawn within each line's tube, the line that they have got to, its ceiling,
# and the mean number still to come there.
Progress = tuple[bool, int, float, float]
UNBEGUN = False, -1, 0.0, 0.0


@inline
def find_parent(
    cloud: Packed, child: Vector, heading: Vector, point: Floats
) -> tuple[Vector, float]:
    """Return a parent for a child that lies on a line, and the weight of that choice.

    A dense clump has few children at its rim, and each stands for much. So parents are drawn
    further to the side than they really lie.
    """
    x, y = normals(point[PARENT], point[PARENT + 1])
    z, _ = normals(point[PARENT + 2], point[PARENT + 3])
    wider = math.sqrt(cloud.widening)
    step = outward(axes_about(heading), (wider * x, wider * y, z))
    weight = cloud.widening * math.exp((1 - cloud.widening) * (x * x + y * y) / 2)
    return plus(child, step, cloud.spread), weight


@inline
def largest_crowd(counter: Counter) -> float:
    """How many children may be in the way before this clump is dropped."""
    return CROWD / uniform(counter)


@inline
def stands_for(crowd: float) -> float:
    """One over the chance that a clump with so many in the way is kept."""
    return max(crowd / CROWD, 1.0)


@inline
def _tube_ceiling(
    cloud: Packed, parent: Vector, start: Vector, step: Vector, radius: float
) -> float:
    """A clump's greatest density within a radius of a line, as a share of its peak."""
    gap = max(math.sqrt(off_line(parent, start, step)) - radius, 0.0)
    return math.exp(-((gap / cloud.spread) ** 2) / 2)


@inline
def _in_tube(
    cloud: Packed, parent: Vector, start: Vector, step: Vector, radius: float, counter: Counter
) -> tuple[Vector, float]:
    """A centre anywhere across a line's tube, and the clump's density there over its peak."""
    axes = axes_about(times(step, 1 / math.sqrt(dot(step, step))))
    foot = plus(start, axes[2], dot(plus(parent, start, -1.0), axes[2]))
    out, (x, y) = radius * math.sqrt(uniform(counter)), on_circle(uniform(counter))
    beside = plus(foot, outward(axes, (x, y, 0.0)), out)
    away = plus(beside, parent, -1.0)
    z, _ = normals(uniform(counter), uniform(counter))
    density = math.exp(-dot(away, away) / (2 * cloud.spread**2))
    return plus(beside, axes[2], cloud.spread * z), density


@inline
def next_sibling(
    cloud: Packed,
    parent: Vector,
    starts: Floats,
    steps: Floats,
    radius: float,
    progress: Progress,
    counter: Counter,
) -> tuple[bool, Vector, Progress]:
    """Return whether there is another sibling, its centre, and the progress to go on from."""
    by_tubes, line, ceiling, left = progress
    share = (radius / cloud.spread) ** 2 / 2  # of the children in a tube, at the peak's density
    by_tubes = by_tubes or share * len(starts) < 1
    if line < 0 and not by_tubes:
        ceilings = 0.0
        for each in range(len(starts)):
            start, step = vector(starts[each]), vector(steps[each])
            ceilings += _tube_ceiling(cloud, parent, start, step, radius)
        by_tubes = share * ceilings < 1  # or else it is quicker to draw the whole clump
    while True:
        if left > 0:
            left += math.log(uniform(counter))  # the gaps of a Poisson process
        if not left > 0:
            line += 1
            if line == (len(starts) if by_tubes else 1):
                return False, parent, UNBEGUN
            left = cloud.children
            if by_tubes:
                start, step = vector(starts[line]), vector(steps[line])
                ceiling = _tube_ceiling(cloud, parent, start, step, radius)
                left *= share * ceiling
            continue
        if by_tubes:
            start, step = vector(starts[line]), vector(steps[line])
            centre, density = _in_tube(cloud, parent, start, step, radius, counter)
            chance = density / ceiling
            for earlier in range(line):
                if off_line(centre, vector(starts[earlier]), vector(steps[earlier])) < radius**2:
                    chance = 0.0
        else:
            x, y = normals(uniform(counter), uniform(counter))
            z, _ = normals(uniform(counter), uniform(counter))
            centre, chance = plus(parent, (x, y, z), cloud.spread), 1.0
        if holds(cloud.box, centre) and uniform(counter) < chance * relative_density(cloud, centre):
            return True, centre, (by_tubes, line, ceiling, left)


@inline
def any_size(cloud: Packed, counter: Counter) -> float:
    return float(cloud.sizes[choose(cloud.by_number, uniform(counter))])


@inline
def any_axes(cloud: Packed, counter: Counter) -> Axes:
    return orient(cloud, uniform(counter), uniform(counter), uniform(counter))
