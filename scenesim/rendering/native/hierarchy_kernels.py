"""Build hierarchies of boxes, 16 to a node, from primitives sorted along a Morton curve.

A hierarchy has its own units, in which it fills the cube from -1 to 1: its `frame` is that cube's
middle and half side. It is float32, and only ever rules primitives out, with room for rounding.

A node is rows of 16: its children's middles (x, y, z), half sizes (x, y, z) and codes. A code is a
node's number, or else ~(first << 4 | count - 1) for a leaf. A leaf of boxes is the one primitive
`first`. A leaf of triangles starts at `first * TRIANGLE_SIZE`, with rows of `count`: a corner, two
edges from it (x, y, z of each), and ~(mesh << FACE_BITS | face), where the mesh is one of those
that share the hierarchy.
"""

from typing import Any

import numpy as np

from scenesim.geometry.arrays import Floats, Floats32, Ints, Ints32
from scenesim.jit import inline, kernel
from scenesim.jit.simd import (
    count_ones,
    flags,
    lane,
    least,
    load_wide,
    mask_of,
    maximum,
    minimum,
    pointer,
    prefetch,
    where,
)
from scenesim.rendering.native.vector_kernels import (
    Vector,
    cross,
    dot,
    load_three,
    minus,
    moved,
    plus,
    row_of,
    times,
)

WIDTH = 16
MIDDLES, HALVES, CODES, NODE_SIZE = 0, 3 * WIDTH, 6 * WIDTH, 7 * WIDTH
TRIANGLE_SIZE, FACE_BITS = 10, 27
FANOUT = 10  # a run of this many full leaves splits into about 16 that are partly full
STRIP = 4  # faces in a row, each on an edge of the last, that are kept together: a plant's leaf
PADDING = 2e-6  # of each box, in the hierarchy's units: well above all rounding in float32
DEPTH = 64  # a hierarchy has at most a level for each bit of a key
STACK = 2 * DEPTH * WIDTH  # for the scene's hierarchy and a copy's

# The columns of a scene's table of shapes. NODES, LEAVES and the three ARRAYS are addresses. A
# copy's number less FIRST_COPY is its number in its shape, and plus RANK its place in the scene.
KIND, NODES, LEAVES, ARRAYS, FIRST_ID, IDS_PER_COPY, FIRST_COPY, RANK = 0, 1, 2, 3, 6, 7, 8, 9
COLUMNS = 10


@inline
def leaf_of(code: Any) -> tuple[int, int]:
    """A leaf's first primitive, and how many it has."""
    return ~code >> 4, (~code & 15) + 1


@inline
def boxes_of(nodes: Any, node: int) -> tuple[Vector, Vector]:
    """The middles and half sizes of a node's children. An empty place has negative sizes."""
    at = node * NODE_SIZE
    return load_three(nodes, at + MIDDLES, WIDTH), load_three(nodes, at + HALVES, WIDTH)


@inline
def triangles_of(leaves: Any, code: int) -> tuple[Vector, Vector, Vector]:
    """A leaf's corners and edges. Lanes past its count hold other numbers."""
    first, count = leaf_of(code)
    at = first * TRIANGLE_SIZE
    return (
        load_three(leaves, at, count),
        load_three(leaves, at + 3 * count, count),
        load_three(leaves, at + 6 * count, count),
    )


@inline
def face_of(leaves_address: int, code: int, member: int) -> tuple[Any, Any]:
    """Which mesh a leaf's triangle is of, and which of its faces."""
    first, count = leaf_of(code)
    number = ~pointer(leaves_address, np.int32)[first * TRIANGLE_SIZE + 9 * count + member]
    return number >> FACE_BITS, number & (1 << FACE_BITS) - 1


@inline
def count_beyond(distances: Any, child: int, children: int) -> int:
    """How many of some children lie beyond one of them, and so go on the stack before it."""
    own = lane(distances, child)
    beyond = flags(distances > own) | flags(distances == own) & -2 << child
    return int(count_ones(beyond & children))


@inline
def fetch_node(nodes: Any, node: int) -> None:
    """Start to bring a node into the cache."""
    for at in range(0, NODE_SIZE, WIDTH):
        prefetch(nodes, node * NODE_SIZE + at)


@inline
def fetch_leaf(leaves: Any, code: int) -> None:
    first, count = leaf_of(code)
    for row in range(TRIANGLE_SIZE + 1):
        prefetch(leaves, first * TRIANGLE_SIZE + row * count)


@inline
def _spaced(cell: float, cells: int) -> int:
    """A cell's number, with two zeros after each of its bits."""
    word = min(max(int(cell), 0), cells - 1)
    word = (word | word << 32) & 0x1F00000000FFFF
    word = (word | word << 16) & 0x1F0000FF0000FF
    word = (word | word << 8) & 0x100F00F00F00F00F
    word = (word | word << 4) & 0x10C30C30C30C30C3
    return int((word | word << 2) & 0x1249249249249249)


@kernel
def morton_keys(points: Floats32, index_bits: int) -> Ints:
    """For points (3, n) in the cube: their places on the curve, with their numbers below those."""
    cells = 1 << (62 - index_bits) // 3
    keys, half = np.empty(points.shape[1], np.int64), cells / 2
    xs, ys, zs = points[0], points[1], points[2]
    for index in range(len(keys)):
        x = _spaced((xs[index] + 1) * half, cells)
        y = _spaced((ys[index] + 1) * half, cells)
        z = _spaced((zs[index] + 1) * half, cells)
        keys[index] = (x << 2 | z << 1 | y) << index_bits | index
    return keys


@inline
def _split(keys: Ints, start: int, stop: int) -> int:
    """Where the highest bit that differs within a run of sorted keys changes."""
    first, last, low, size = keys[start], keys[stop - 1], start, stop - start
    while size > 1:
        middle = low + (size >> 1)
        key = keys[np.uint64(middle)]
        low = middle if (key ^ first) < (key ^ last) else low
        size -= size >> 1
    return low + 1


@kernel
def branch(keys: Ints, leaf_size: int) -> Ints32:
    """Return each node's codes, or 0 for no child.

    A node's longest run is split until it has 16, or each would fit a node of leaves.
    """
    most = len(keys)  # of which only the used part is ever touched
    codes, runs = np.empty((most, WIDTH), np.int32), np.empty((most, 2), np.int64)
    starts, sizes = np.empty(WIDTH, np.int64), np.empty(WIDTH, np.int64)
    runs[0, 0], runs[0, 1], node, node_count = 0, len(keys), 0, 1
    node_size = max(FANOUT * leaf_size, WIDTH)
    while node < node_count:
        starts[0], sizes[0], children = runs[node, 0], runs[node, 1], 1
        limit = leaf_size if sizes[0] <= node_size else node_size
        while children < WIDTH:
            ranked = 0
            for child in range(children):
                ranked = max(ranked, sizes[child] << 4 | child)
            longest, size = ranked & 15, ranked >> 4
            if size <= limit:
                break
            start = starts[longest]
            middle = _split(keys, start, start + size)
            starts[children], sizes[children] = middle, start + size - middle
            sizes[longest] = middle - start
            children += 1
        for child in range(WIDTH):
            if child >= children:
                codes[node, child] = 0
            elif sizes[child] <= leaf_size:
                codes[node, child] = ~(starts[child] << 4 | sizes[child] - 1)
            else:
                runs[node_count, 0], runs[node_count, 1] = starts[child], sizes[child]
                codes[node, child] = node_count
                node_count += 1
        node += 1
    return codes[:node_count]


@inline
def _put_box(nodes: Floats32, at: int, low: Any, high: Any, used: Any) -> None:
    """Store one axis of the box around the used lanes' ranges."""
    start, stop = least(where(used, low, np.inf)), -least(where(used, 0 - high, np.inf))
    nodes[at + MIDDLES], nodes[at + HALVES] = (start + stop) / 2, (stop - start) / 2 + PADDING


@kernel
def bound(codes: Ints32, leaves: Floats32, boxes: Floats32, order: Ints, nodes: Floats32) -> None:
    """Fill the nodes from the last to the root, around triangles or else around (6, n) boxes."""
    node_codes = nodes.view(np.int32)
    for node in range(len(codes) - 1, -1, -1):
        for child in range(WIDTH):
            at, code = node * NODE_SIZE + child, np.int64(codes[node, child])
            first, count = leaf_of(code)
            node_codes[at + CODES] = code if code >= 0 or len(leaves) else ~(order[first] << 4)
            for axis in range(3):
                place = at + axis * WIDTH
                if code == 0:
                    nodes[place + MIDDLES], nodes[place + HALVES] = 0, -1
                elif code > 0:
                    middle = load_wide(nodes, code * NODE_SIZE + axis * WIDTH + MIDDLES)
                    half = load_wide(nodes, code * NODE_SIZE + axis * WIDTH + HALVES)
                    _put_box(nodes, place, middle - half, middle + half, half >= 0)
                elif len(leaves):
                    row = first * TRIANGLE_SIZE + axis * count
                    p = load_wide(leaves, row)
                    a, b = load_wide(leaves, row + 3 * count), load_wide(leaves, row + 6 * count)
                    low, high = minimum(minimum(a, b), 0), maximum(maximum(a, b), 0)
                    _put_box(nodes, place, p + low, p + high, mask_of((1 << count) - 1, p))
                else:
                    nodes[place + MIDDLES] = boxes[axis, order[first]]
                    nodes[place + HALVES] = boxes[axis + 3, order[first]] + PADDING


@inline
def _corners(vertices: Floats, faces: Ints32, face: Any) -> tuple[Vector, Vector, Vector]:
    a, b, c = row_of(faces, face)
    return (
        row_of(vertices, np.uint32(a)),
        row_of(vertices, np.uint32(b)),
        row_of(vertices, np.uint32(c)),
    )


@inline
def _strip_end(faces: Ints32, first: int) -> int:
    stop = first + 1
    while stop < min(first + STRIP, len(faces)):
        (a, b, c), shared = row_of(faces, np.uint64(stop - 1)), 0
        for corner in row_of(faces, np.uint64(stop)):
            shared += (corner == a) | (corner == b) | (corner == c)
        if shared < 2:
            break
        stop += 1
    return stop


@inline
def _grown(low: Vector, high: Vector, p: Vector) -> tuple[Vector, Vector]:
    low = min(low[0], p[0]), min(low[1], p[1]), min(low[2], p[2])
    return low, (max(high[0], p[0]), max(high[1], p[1]), max(high[2], p[2]))


@kernel
def face_middles(vertices: Floats, faces: Ints32, frame: Floats, middles: Floats32) -> None:
    """Give each face the middle of the box around its strip. Centroids would part long faces."""
    origin, scale, first = (frame[0], frame[1], frame[2]), 1 / frame[3], 0
    while first < len(faces):
        stop = _strip_end(faces, first)
        low, high = (np.inf, np.inf, np.inf), (-np.inf, -np.inf, -np.inf)
        for face in range(first, stop):
            a, b, c = _corners(vertices, faces, np.uint64(face))
            low, high = _grown(low, high, a)
            low, high = _grown(low, high, b)
            low, high = _grown(low, high, c)
        middle = times(minus(times(plus(low, high), 0.5), origin), scale)
        for face in range(first, stop):
            middles[0, face], middles[1, face], middles[2, face] = middle
        first = stop


@inline
def _put_three(leaves: Floats32, at: int, step: int, v: Vector) -> None:
    leaves[np.uint64(at)], leaves[np.uint64(at + step)], leaves[np.uint64(at + 2 * step)] = v


@kernel
def fill_leaves(meshes: Any, frame: Floats, codes: Ints32, order: Ints, leaves: Floats32) -> None:
    """`meshes` is their vertices and faces, joined, and each face's mesh << FACE_BITS | face."""
    vertices, faces, labels = meshes
    origin, scale, numbers = (frame[0], frame[1], frame[2]), 1 / frame[3], leaves.view(np.int32)
    for code in codes.ravel():
        if code >= 0:
            continue
        first, count = leaf_of(code)
        for member in range(count):
            face, at = order[np.uint64(first + member)], first * TRIANGLE_SIZE + member
            p, q, r = _corners(vertices, faces, np.uint64(face))
            _put_three(leaves, at, count, times(minus(p, origin), scale))
            _put_three(leaves, at + 3 * count, count, times(minus(q, p), scale))
            _put_three(leaves, at + 6 * count, count, times(minus(r, p), scale))
            numbers[np.uint64(at + 9 * count)] = ~labels[np.uint64(face)]


@kernel
def bound_copies(
    table: Ints, frames: Floats, shapes: Ints32, matrices: Floats, boxes: Floats, volumes: Floats
) -> None:
    """Find each copy's box in the world, and its matrix's determinant relative to its size."""
    for copy in range(len(shapes)):
        frame, matrix = frames[shapes[copy]], matrices[copy]
        middles, halves = boxes_of(pointer(table[shapes[copy], NODES], np.float32), 0)
        origin, used = moved(matrix, (frame[0], frame[1], frame[2])), halves[0] >= 0
        for axis in range(3):
            x, y, z = times(row_of(matrix, axis), frame[3])
            middle, half = dot(middles, (x, y, z)), dot(halves, (abs(x), abs(y), abs(z)))
            low = np.float64(least(where(used, middle - half, np.inf)))
            high = -np.float64(least(where(used, 0 - middle - half, np.inf)))
            boxes[axis, copy] = origin[axis] + (low + high) / 2
            boxes[axis + 3, copy] = (high - low) / 2
        a, b, c = row_of(matrix, 0), row_of(matrix, 1), row_of(matrix, 2)
        size = dot(a, a) + dot(b, b) + dot(c, c)
        volumes[copy] = abs(dot(cross(a, b), c)) / (size * np.sqrt(size))
