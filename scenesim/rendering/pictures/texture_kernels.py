"""Random textures that fill space, so that any surface can be cut out of them.

Each is a function of a point and a key. Detail too fine for a pixel fades to its mean, as it would
through a lens, so that it cannot alias. Fragments go through in vectors, so the arrays must have
room for one more vector after `count`.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from scenesim.geometry.arrays import Floats32
from scenesim.geometry.pose import rotation_about
from scenesim.jit import inline, kernel
from scenesim.jit.simd import NATIVE_BITS, Vector, absolute, load_native, sqrt, store, where
from scenesim.rendering.pictures.fragment_kernels import Fragments

OCTAVES = 8
FINEST = 1 / 4  # the spacing of the first octave's lattice, over the texture's size
OCTAVE_CONTRAST = 0.165  # the greatest change of grey that one octave makes
DOT_RADIUS, DOT_SLAB, DOT_BLUR = 0.28, 0.3, 0.24  # in cells; together they reach half a cell
DOT_COVER = 1 - math.exp(-2 * DOT_SLAB * math.pi * DOT_RADIUS**2)
SKEW = rotation_about((0.55, 0.71, 0.37))  # no common plane lies along the lattice
STRIDES = 0x8DA6B343, 0xD8163841, 0xCB1AB31F  # large and odd
STEPS = 1024  # of a random number, and so of a dot's place across its cell
FRACTION_BITS = 8  # of a cell
# Adding this leaves a number's whole part in its low 32 bits, with zero far from where they wrap.
ROUNDER = 1.5 * 2**52 + 2**31
CELL_ROUNDER = 1.5 * 2**52 + 2**23 - 1
LANES = NATIVE_BITS // 32
CHUNK = 1024  # fragments, so that all octaves work within the first cache


def _define_floats(_: Any, integers: Any) -> Any:
    result = Vector(types.float32, integers.lanes)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sitofp(values[0], context.get_value_type(result))

    return result(integers), generate


_floats: Any = intrinsic(_define_floats)  # the values of a vector of signed integers


@inline
def _fold(word: Any, shift: int) -> Any:
    return (word | word >> shift) - (word & word >> shift)  # exclusive or


@inline
def _mix(word: Any) -> Any:
    """Hash each lane's 32 bits. The high bits of the result are the best."""
    return _fold(_fold(word, 16) * 0x7FEB352D, 15) * 0x846CA68B


@inline
def _uniform(word: Any, index: int) -> Any:
    """One of three whole numbers below STEPS that a hash holds."""
    return _floats(word >> (2 + 10 * index) & STEPS - 1)


@inline
def _clamp(value: Any) -> Any:
    return where(value > 1, 1, where(value > 0, value, 0))  # NaN gives 0


@inline
def fix_points(fragments: Fragments, start: int, count: int, cell: float, fixed: Any) -> None:
    """Put points on the skewed lattice, in fixed point."""
    points, scale = fragments.points, 2**FRACTION_BITS / cell
    xs, ys, zs = points[0, start:], points[1, start:], points[2, start:]
    for axis in range(3):
        a, b, c = SKEW[axis, 0] * scale, SKEW[axis, 1] * scale, SKEW[axis, 2] * scale
        for at in range(count):
            place = np.float64(a * xs[at] + b * ys[at] + c * zs[at] + ROUNDER)
            fixed[axis, at] = place.view(np.int64)


@inline
def _three(chunk: Any, at: int) -> tuple[Any, Any, Any]:
    return (
        load_native(chunk, at),
        load_native(chunk, CHUNK + at),
        load_native(chunk, 2 * CHUNK + at),
    )


@inline
def _word(x: Any, y: Any, z: Any) -> Any:
    return x * STRIDES[0] + y * STRIDES[1] + z * STRIDES[2]


@inline
def _cell(fixed: Any, at: int, offset: int, shift: int) -> tuple[Any, Any, Any, Any]:
    """A word that stands for the cell of some points, and their three fractions of it."""
    x, y = load_native(fixed, at) + offset, load_native(fixed, CHUNK + at) + offset
    z, mask, scale = load_native(fixed, 2 * CHUNK + at) + offset, (1 << shift) - 1, 1 / (1 << shift)
    word = _word(x >> shift, y >> shift, z >> shift)
    return word, _floats(x & mask) * scale, _floats(y & mask) * scale, _floats(z & mask) * scale


@inline
def _between(a: Any, b: Any, t: Any) -> Any:
    return a + (b - a) * (t * t * (3 - 2 * t))


@inline
def _on_face(word: Any, u: Any, v: Any) -> Any:
    below = word + STRIDES[1]
    return _between(
        _between(_floats(_mix(word)), _floats(_mix(word + STRIDES[0])), u),
        _between(_floats(_mix(below)), _floats(_mix(below + STRIDES[0])), u),
        v,
    )


@inline
def _store_grey(colors: Floats32, at: int, grey: Any) -> None:
    for channel in range(3):
        store(colors, channel * colors.shape[1] + at, grey)


@inline
def hash_keys(fragments: Fragments, at: int, seed: int) -> Any:
    return _mix(_mix(load_native(fragments.ids, at)) + seed)


@inline
def octave_salt(size: float, octave: int) -> int:
    """Salting by absolute scale lets sizes an octave apart share all but one octave."""
    return (octave + math.floor(math.log2(size))) * 0x9E3779B9 & 0xFFFFFFFF


@inline
def noise_octave(fixed: Any, keys: Any, at: int, salt: int, octave: int) -> Any:
    """One octave of value noise, from -2**31 to 2**31."""
    shift = FRACTION_BITS + octave
    word, u, v, w = _cell(fixed, at, salt >> (32 - shift), shift)
    word = word + load_native(keys, at) + salt
    return _between(_on_face(word, u, v), _on_face(word + STRIDES[2], u, v), w)


@inline
def octave_weight(sharpness: Any, octave: int) -> Any:
    """`sharpness` is the pixels to a cell of the first octave."""
    return _clamp(sharpness * (1 << octave) - 0.75)


@kernel
def paint_noise(fragments: Fragments, count: int, size: float, seed: int) -> None:
    """Value noise with the same contrast in each octave, as natural images have."""
    fixed, keys = np.zeros((3, CHUNK), np.int32), np.empty(CHUNK, np.int32)
    greys, sharpness = np.empty(CHUNK, np.float32), np.empty(CHUNK, np.float32)
    for start in range(0, count, CHUNK):
        length = min(CHUNK, count - start)
        fix_points(fragments, start, length, size * FINEST, fixed)
        for at in range(0, length, LANES):
            store(keys, at, hash_keys(fragments, start + at, seed))
            store(sharpness, at, size * FINEST / load_native(fragments.footprints, start + at))
        greys[:] = 0.5
        for octave in range(OCTAVES):
            salt = octave_salt(size, octave)
            for at in range(0, length, LANES):
                value = noise_octave(fixed, keys, at, salt, octave)
                weight = octave_weight(load_native(sharpness, at), octave)
                store(
                    greys, at, load_native(greys, at) + value * weight * (OCTAVE_CONTRAST / 2**31)
                )
        for at in range(0, length, LANES):
            _store_grey(fragments.colors, start + at, load_native(greys, at))


@inline
def _skewed(normals: Floats32, at: int, axis: int) -> Any:
    row = normals.shape[1]
    x, y, z = (
        load_native(normals, at),
        load_native(normals, row + at),
        load_native(normals, 2 * row + at),
    )
    return x * SKEW[axis, 0] + y * SKEW[axis, 1] + z * SKEW[axis, 2]


@inline
def _split(fragments: Fragments, start: int, count: int, cell: float, lattice: Any) -> None:
    """Give each point the first of its eight nearest cells, and its steps from that corner."""
    (cells, steps), points = lattice, fragments.points
    xs, ys, zs = points[0, start:], points[1, start:], points[2, start:]
    for axis in range(3):
        a, b, c = SKEW[axis, 0] / cell, SKEW[axis, 1] / cell, SKEW[axis, 2] / cell
        for at in range(count):
            place = a * xs[at] + b * ys[at] + c * zs[at]
            rounded = np.float64(place + CELL_ROUNDER)
            cells[axis, at] = rounded.view(np.int64)
            steps[axis, at] = (place - (rounded - CELL_ROUNDER) + 1) * STEPS


@kernel
def paint_dots(fragments: Fragments, count: int, size: float, seed: int) -> None:
    """Each cell holds a random point. Those near the surface leave round, equal dots on it.

    All pixels of a dot must agree on how near its point is, or the dot would shatter.
    """
    cells, steps = np.zeros((3, CHUNK), np.int32), np.zeros((3, CHUNK), np.float32)
    cell, normals = size / 2 / DOT_RADIUS, fragments.normals
    for start in range(0, count, CHUNK):
        length = min(CHUNK, count - start)
        _split(fragments, start, length, cell, (cells, steps))
        for at in range(start, start + length, LANES):
            word, (u, v, w) = _word(*_three(cells, at - start)), _three(steps, at - start)
            bend = load_native(fragments.curvatures, at) * (cell / 2 / STEPS)
            word = word + hash_keys(fragments, at, seed)
            nx, ny, nz = _skewed(normals, at, 0), _skewed(normals, at, 1), _skewed(normals, at, 2)
            least = u * 0 + STEPS**2
            for corner in range(8):
                i, j, k = corner & 1, corner >> 1 & 1, corner >> 2
                point = _mix(_mix(word + (i * STRIDES[0] + j * STRIDES[1] + k * STRIDES[2])))
                x, y = u - i * STEPS - _uniform(point, 0), v - j * STEPS - _uniform(point, 1)
                z = w - k * STEPS - _uniform(point, 2)
                height = x * nx + y * ny + z * nz
                apart2 = x * x + y * y + z * z
                aside2 = apart2 - height * height
                # On a sphere the height changes across a dot, but this does not.
                is_near = DOT_SLAB * STEPS - absolute(height - bend * apart2) > 0
                least = where((least > aside2) & is_near, aside2, least)
            pixel = load_native(fragments.footprints, at) / cell
            blur = where(pixel > DOT_BLUR, DOT_BLUR, pixel)
            cover = _clamp((DOT_RADIUS - sqrt(absolute(least)) * (1 / STEPS)) / blur + 0.5)
            weight = _clamp(2 * DOT_RADIUS / pixel - 0.5)  # by pixels to a dot
            _store_grey(fragments.colors, at, DOT_COVER + weight * (cover - DOT_COVER))


@kernel
def color_objects(fragments: Fragments, count: int) -> None:
    """Give each id a colour of its own, which is never dark."""
    colors = fragments.colors
    for at in range(0, count, LANES):
        word = _mix(_mix(load_native(fragments.ids, at) + 1))
        for channel in range(3):
            store(
                colors, channel * colors.shape[1] + at, 0.2 + 0.8 / STEPS * _uniform(word, channel)
            )
