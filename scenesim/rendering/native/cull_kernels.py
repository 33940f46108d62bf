"""Find the triangles that may show in an image, or shadow its points, from front to back.

A box is passed over if every point within its outline already has a nearer surface. A triangle is
kept if it may matter to some point, and raises the point's floor only as far as it surely does.
The rasteriser then draws what is kept, so culling changes none of its results.
"""

from typing import Any

import numpy as np

from scenesim.geometry.arrays import Floats, Ints
from scenesim.jit import inline, kernel
from scenesim.jit.simd import (
    ceil,
    count_ones,
    flags,
    floor,
    lane,
    least,
    load_wide,
    lowest_one,
    maximum,
    minimum,
    pointer,
    pointer_into,
    store,
    where,
)
from scenesim.rendering.native.hierarchy_kernels import (
    CODES,
    LEAVES,
    NODE_SIZE,
    NODES,
    RANK,
    STACK,
    WIDTH,
    count_beyond,
    face_of,
    fetch_leaf,
    fetch_node,
    leaf_of,
)
from scenesim.rendering.native.point_kernels import (
    STRIP_BITS,
    Points,
    cells_of,
    list_open,
    next_open,
    place_of,
    places_of,
    span_of,
)
from scenesim.rendering.native.projection_kernels import (
    PROJECTION_SIZE,
    project_boxes,
    project_triangles,
    set_projection,
    try_forms,
)

BOX_SIZE = 5  # an entry of the stack or the queue has a code, and an outline of this size
QUEUE = 8  # leaves that wait, while they are fetched from memory
LANES = np.arange(WIDTH, dtype=np.float32)
CROWD = 4  # points that cost as much, tried one by one, as one triangle tried on its own box
FEW_POINTS = 40  # a node with no more open points than this tries them on its children
LIST_SIZE = 2 * max(FEW_POINTS, CROWD * WIDTH) + 8  # there is one for nodes, and one for each leaf


@inline
def _box_of(outlines: Any, child: int) -> Any:
    a, b, c, d, e = outlines
    return lane(a, child), lane(b, child), lane(c, child), lane(d, child), lane(e, child)


@inline
def _put(entries: Any, at: int, code: int, box: Any) -> None:
    entries[0][at], row = code, pointer_into(entries[1], at * BOX_SIZE)
    row[0], row[1], row[2], row[3], row[4] = box


@inline
def _get(entries: Any, at: int) -> tuple[Any, Any]:
    row = pointer_into(entries[1], at * BOX_SIZE)
    return np.int64(entries[0][at]), (row[0], row[1], row[2], row[3], row[4])


@inline
def _open_children(shadow: bool, points: Points, outlines: Any, chunks: Any, length: int) -> int:
    """The children that have one of the listed points within their outline, and behind them."""
    (left, right, top, bottom, nearest), wanted, at, found = outlines, 0, 0, chunks[1]
    while at < length:
        strip, place, at, found = next_open(chunks, at, found)
        x, y = place_of(shadow, points, strip, place)
        within = (x >= left) & (right >= x) & (y >= top) & (bottom >= y)
        wanted |= flags(within & (nearest >= points.floors[np.uint64(place)]))
    return wanted


@inline
def _open_node(
    shadow: bool, points: Points, projection: Any, address: Any, entry: Any, stack: Any, top: int
) -> int:
    """Push the children that may matter to some point, with the nearest last."""
    (node, box), nodes, size = entry, pointer(address, np.float32), (points.width, points.height)
    length = list_open(shadow, points, box, FEW_POINTS, stack[2])
    if not length:
        return top
    (left, right, upper, lower, nearest), depths, ahead = project_boxes(
        projection, nodes, node, size
    )
    if not shadow:
        left, right, upper, lower = ceil(left), floor(right), ceil(upper), floor(lower)
    outlines, in_view = (left, right, upper, lower, nearest), (right >= left) & (lower >= upper)
    wanted = flags(in_view & ahead)
    if length > 0:
        wanted &= _open_children(shadow, points, outlines, stack[2], length)
    children = wanted
    while children:
        child = lowest_one(children)
        children &= children - 1
        code: Any = np.int64(pointer(address, np.int32)[node * NODE_SIZE + CODES + child])
        _put(stack, top + count_beyond(depths, child, wanted), code, _box_of(outlines, child))
        if code >= 0:
            fetch_node(nodes, code)
    return int(top + count_ones(wanted))


@inline
def _by_point(shadow: bool, points: Points, forms: Any, chunks: Any, length: int) -> int:
    """Try each listed point on all of a leaf's triangles. Return those that may matter."""
    floors, kept, at, found = pointer_into(points.floors, 0), 0, 0, chunks[1]
    while at < length:
        strip, place, at, found = next_open(chunks, at, found)
        x, y = place_of(shadow, points, strip, place)
        may_matter, reached = try_forms(forms, x, y, floors[place])
        if not flags(may_matter):
            continue
        if shadow and flags(reached > floors[place]):
            floors[place] = np.inf
            continue
        if not shadow:
            floors[place] = max(floors[place], -least(0 - reached))
        kept |= flags(may_matter)
    return kept


@inline
def _by_triangle(shadow: bool, points: Points, forms: Any, box: Any) -> bool:
    """Try one triangle on all the points of its box. Say whether it may matter."""
    cells, matters = cells_of(points, box), 0
    for strip in range(cells[2] >> STRIP_BITS, (cells[3] >> STRIP_BITS) + 1):
        start, stop = span_of(shadow, points, strip, cells)
        while True:
            for at in (start, start + WIDTH):
                x, y = places_of(shadow, points, strip, at)
                floors = load_wide(points.floors, at)
                may_matter, reached = try_forms(forms, x, y, floors)
                may_matter = may_matter & (np.float32(stop - at) > load_wide(LANES, 0))
                raised = may_matter & (reached > floors)
                matters |= flags(may_matter) & ~flags(raised) if shadow else flags(may_matter)
                if not shadow or flags(raised):
                    store(
                        points.floors,
                        at,
                        where(raised, reached + np.inf if shadow else reached, floors),
                    )
            start += 2 * WIDTH
            if start >= stop:
                break
    return matters != 0


@inline
def _extent(corner: Any, a: Any, b: Any, blur: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """The range of x, or of y, that triangles reach within some bounds."""
    first, last = minimum(minimum(a, b), 0) - blur, maximum(maximum(a, b), 0) + blur
    return maximum(corner + first, low), minimum(corner + last, high)


@inline
def _try_leaf(
    shadow: bool, points: Points, projection: Any, address: int, entry: Any, listed: Any
) -> int:
    """Return the leaf's triangles that may matter, as bits."""
    (code, box), leaves = entry, pointer(address, np.float32)
    forms, (ax, bx, ay, by, blur), kept = project_triangles(projection, leaves, code)
    if listed[0] > 0:
        return kept | _by_point(shadow, points, forms, pointer_into(listed, 1), listed[0])
    left, right = _extent(forms[0], ax, bx, blur, box[0], box[1])
    top, bottom = _extent(forms[1], ay, by, blur, box[2], box[3])
    if not shadow:
        left, right, top, bottom = ceil(left), floor(right), ceil(top), floor(bottom)
    triangles = flags((right >= left) & (bottom >= top) & (forms[9] >= 0))
    while triangles:
        member, triangles = lowest_one(triangles), triangles & triangles - 1
        one = (*_box_of(forms[:5], member), *_box_of(forms[5:10], member), lane(forms[10], member))
        outline = _box_of((left, right, top, bottom, left), member)
        kept |= int(_by_triangle(shadow, points, one, outline)) << member
    return kept


@inline
def _through_copy(
    shadow: bool, points: Points, copies: Any, entry: Any, memory: Any, bottom: int, count: int
) -> int:
    """Add a copy's triangles to the `count` that are kept; or return -1 if they do not fit."""
    (stack, projection, kept), copy = memory, leaf_of(entry[0])[0]
    row = copies.shapes[copy]
    nodes, leaves = copies.table[row, NODES], copies.table[row, LEAVES]
    _put(stack, bottom, 0, entry[1])
    top, queued, done = bottom + 1, 0, 0
    while top > bottom or done < queued:
        if top > bottom and queued - done < QUEUE:
            top -= 1
            code, box = _get(stack, top)
            if code < 0:
                listed = pointer_into(stack[2], (1 + queued % QUEUE) * LIST_SIZE)
                most = CROWD * leaf_of(code)[1]
                listed[0] = list_open(shadow, points, box, most, pointer_into(listed, 1))
                if listed[0]:
                    _put(stack, STACK + queued % QUEUE, code, box)
                    fetch_leaf(pointer(leaves, np.float32), code)
                    queued += 1
            else:
                top = _open_node(shadow, points, projection, nodes, (code, box), stack, top)
            continue
        if count + WIDTH > len(kept):
            return -1
        code, box = _get(stack, STACK + done % QUEUE)
        listed = pointer_into(stack[2], (1 + done % QUEUE) * LIST_SIZE)
        members, done = _try_leaf(shadow, points, projection, leaves, (code, box), listed), done + 1
        while members:
            mesh, face = face_of(leaves, code, lowest_one(members))
            kept[np.uint64(count)] = copy + copies.table[np.uint64(row + mesh), RANK] << 32 | face
            members, count = members & members - 1, count + 1
    return count


@inline
def _cull(
    shadow: bool, copies: Any, matrix: Floats, points: Points, kept: Ints, memory: Any
) -> int:
    codes, boxes, lists, projections, identity = memory
    stack, address = (
        (pointer_into(codes, 0), pointer_into(boxes, 0), pointer_into(lists, 0)),
        np.int64(copies.nodes.ctypes.data),
    )
    of_scene, of_copy = pointer_into(projections, 0), pointer_into(projections, PROJECTION_SIZE)
    set_projection(of_scene, matrix, identity, copies.frame)
    left, upper = -(points.width // 2), -(points.height // 2)
    right, lower = left + points.width - 1, upper + points.height - 1
    _put(stack, 0, 0, (left, right, upper, lower, np.inf))
    count, top = 0, 1
    while top and count >= 0:
        top -= 1
        entry = _get(stack, top)
        if entry[0] >= 0:
            top = _open_node(shadow, points, of_scene, address, entry, stack, top)
            continue
        copy = leaf_of(entry[0])[0]
        set_projection(of_copy, matrix, copies.matrices[copy], copies.frames[copies.shapes[copy]])
        count = _through_copy(shadow, points, copies, entry, (stack, of_copy, kept), top, count)
    return count


# These two fill `kept` with a copy's rank << 32 | face, and return how many there are; or -1 if
# they do not fit. `matrix` takes the world to the points' homogeneous coordinates.


@kernel
def cull_view(copies: Any, matrix: Floats, points: Points, kept: Ints, memory: Any) -> int:
    return _cull(False, copies, matrix, points, kept, memory)


@kernel
def cull_shadows(copies: Any, matrix: Floats, points: Points, kept: Ints, memory: Any) -> int:
    """The triangles that surely hide a point are not kept: its floor becomes infinite."""
    return _cull(True, copies, matrix, points, kept, memory)
