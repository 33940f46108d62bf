"""The shading "natural": a grain on each surface's colour, and the light of the sun and the sky."""

import math
from typing import Any, NamedTuple

import numpy as np

from scenesim.geometry.arrays import Floats, Floats32, Ints, Ints32
from scenesim.jit import inline, kernel
from scenesim.jit.simd import flags, load_native, sqrt, store
from scenesim.rendering.native.vector_kernels import Vector, dot, minus, moved, row_of
from scenesim.rendering.pictures.fragment_kernels import Fragments
from scenesim.rendering.pictures.texture_kernels import (
    CHUNK,
    FINEST,
    LANES,
    fix_points,
    hash_keys,
    noise_octave,
    octave_salt,
    octave_weight,
)

LIFT = 1e-5  # metres towards the sun at which a ray starts, so as to clear its own surface
SUNLIGHT, SKYLIGHT = (0.86, 0.79, 0.62), (0.47, 0.52, 0.6)  # on a surface that faces them
WALL_SKY = 0.8  # the skylight on an upright surface, over that on a level one
NUMBER_BITS, PLACE_BITS, PLACE_STEP = 23, 20, 2.0**-8  # of a ray's sorting key; the step in metres

# Chosen by eye: the most that each octave adds to the logarithm of red, green and blue. Coarse
# octaves have less contrast and more hue, in turn between lush and dry, and between warm and cool.
_CONTRASTS = np.interp(np.arange(16), (5, 11), (0.36, 0.14))[:, None]
_HUES = np.interp(np.arange(16), (3, 10), (0.03, 0.08))[:, None]
GRAIN = _CONTRASTS + _HUES * np.tile([(0.9, -0.2, 0), (0.3, 0.2, -0.8)], (8, 1))


class Lighting(NamedTuple):
    """Arrays with a fragment at each place along their first axis."""

    origins: Floats  # of its ray to the sun, in the world; NaN for the sky
    sun: Floats32  # the share of full sunlight that it gets
    sky: Floats32  # and of full skylight


@kernel
def face_light(
    placing: Any, key: int, members: Ints32, fragments: Fragments, lighting: Lighting
) -> None:
    """Light both sides of one shape's surfaces, as if nothing cast a shadow.

    `placing` is `world_from_shape`, and the directions of the sun and the zenith in the shape.
    """
    (world_from_shape, sun, up), points, normals = placing, fragments.points, fragments.normals
    origins, sunlight, skylight = lighting
    for member in members:
        at = np.uint32(member)
        normal = normals[0, at], normals[1, at], normals[2, at]
        start = (
            points[0, at] + LIFT * sun[0],
            points[1, at] + LIFT * sun[1],
            points[2, at] + LIFT * sun[2],
        )
        origins[at, 0], origins[at, 1], origins[at, 2] = moved(world_from_shape, start)
        sunlight[at] = abs(dot(sun, normal))
        skylight[at] = WALL_SKY + (1 - WALL_SKY) * abs(dot(up, normal))
        fragments.ids[at] = key  # one grain for a whole shape, or far leaves would be static


@inline
def _interleave(place: float) -> int:
    """The low bits of a place in whole steps, with a zero before each."""
    word = np.int64(math.floor(place / PLACE_STEP)) & (1 << PLACE_BITS) - 1
    word = (word | word << 16) & 0x0000FFFF0000FFFF
    word = (word | word << 8) & 0x00FF00FF00FF00FF
    word = (word | word << 4) & 0x0F0F0F0F0F0F0F0F
    word = (word | word << 2) & 0x3333333333333333
    return int((word | word << 1) & 0x5555555555555555)


@kernel
def sun_keys(origins: Floats, rays: Ints, across: Vector, along: Vector) -> Ints:
    """Return some rays' numbers, each below its place on a Morton curve across the sunlight."""
    keys = np.empty(len(rays), np.int64)
    for at, ray in enumerate(rays):
        origin = row_of(origins, ray)
        place = _interleave(dot(origin, across)) << 1 | _interleave(dot(origin, along))
        keys[at] = place << NUMBER_BITS | ray
    return keys


@kernel
def known_lengths(origins: Floats, direction: Vector, legs: Any) -> Floats:
    """Return how far each ray stays in one of the legs of a corridor; 0 if it starts in none."""
    normals, offsets, centers, radii = legs
    lengths = np.zeros(len(origins))
    for at in range(len(origins)):
        origin = row_of(origins, at)
        for leg in range(len(radii)):
            toward = minus(row_of(centers, leg), origin)
            room, ahead = radii[leg] ** 2 - dot(toward, toward), dot(toward, direction)
            length = ahead + math.sqrt(ahead * ahead + room) if room > 0 else 0.0
            for side in range(offsets.shape[1]):
                if length <= lengths[at]:
                    break
                normal = normals[leg, side, 0], normals[leg, side, 1], normals[leg, side, 2]
                gap, rate = offsets[leg, side] - dot(normal, origin), dot(normal, direction)
                if gap < 0:
                    length = 0.0
                elif rate > 0:
                    length = min(length, gap / rate)
            lengths[at] = max(lengths[at], length)
    return lengths


@kernel
def paint_daylight(
    fragments: Fragments, count: int, size: float, seed: int, lighting: Lighting
) -> None:
    """Multiply the fragments' colours by their grain and their light."""
    fixed, keys = np.zeros((3, CHUNK), np.int32), np.empty(CHUNK, np.int32)
    grains, colors = np.empty((3, CHUNK), np.float32), fragments.colors
    for start in range(0, count, CHUNK):
        length = min(CHUNK, count - start)
        fix_points(fragments, start, length, size * FINEST, fixed)
        for at in range(0, length, LANES):
            store(keys, at, hash_keys(fragments, start + at, seed))
        grains[:] = 0
        for octave in range(len(GRAIN)):
            (red, green, blue), salt = row_of(GRAIN, octave), octave_salt(size, octave)
            for at in range(0, length, LANES):
                sharpness = size * FINEST / load_native(fragments.footprints, start + at)
                weight = octave_weight(sharpness, octave)
                if not flags(weight > 0):
                    continue
                value = noise_octave(fixed, keys, at, salt, octave) * weight * 2.0**-31
                store(grains, at, load_native(grains, at) + value * red)
                store(grains, CHUNK + at, load_native(grains, CHUNK + at) + value * green)
                store(grains, 2 * CHUNK + at, load_native(grains, 2 * CHUNK + at) + value * blue)
        for channel in range(3):
            for at in range(0, length, LANES):
                sun, sky = (
                    load_native(lighting.sun, start + at),
                    load_native(lighting.sky, start + at),
                )
                place = channel * colors.shape[1] + start + at
                root = (
                    1 + load_native(grains, channel * CHUNK + at) * 0.25
                )  # its fourth power is near exp
                light = load_native(colors, place) * (
                    sun * SUNLIGHT[channel] + sky * SKYLIGHT[channel]
                )
                light = light * (root * root) * (root * root)
                # A shoulder, as film has, so that white surfaces keep their grain.
                store(colors, place, light / sqrt(sqrt(1 + (light * light) * (light * light))))
