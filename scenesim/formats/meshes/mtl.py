"""Wavefront material libraries. trimesh's own reader skips opacity maps and missing files.

A map may have the options -s, -o and -clamp, which extends the texture's edge. A map_d may also
have -imfchan and -mm.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image

from scenesim.errors import InputError
from scenesim.formats.meshes.companions import Loader, locate, read_picture
from scenesim.formats.meshes.surfaces import (
    CLEAR,
    KEEP_SOLID,
    LARGEST,
    Look,
    Texture,
    Wrap,
    unit_colors,
)
from scenesim.geometry.arrays import Bytes
from scenesim.geometry.colors import Color

# One option of a map, such as "-s 2 2 1" or "-clamp on". The file's name follows the last one.
OPTION = re.compile(r"-(?:(s|o|t|mm)((?:\s+[-+.\d][-+.,\deE]*(?=\s)){1,3})|(\w+)(\s+\S+))\s+")
WITHOUT_ALPHA = (".jpg", ".jpeg")
CHANNELS = "rgbm"  # as -imfchan names them: m, the matte, is alpha


def statements(path: Path) -> Iterator[tuple[int, str, str]]:
    """Yield the line number, lower-case keyword and remainder of each OBJ or MTL statement."""
    continued: list[str] = []
    # The format names no encoding, so names keep their bytes whatever those are.
    with path.open(encoding="utf-8", errors="surrogateescape") as lines:
        for number, line in enumerate(chain(lines, [""]), 1):
            text = line.lstrip("\ufeff").strip()  # joined files have a byte-order mark each
            if text.startswith("#"):
                continue
            if "\0" in text:
                raise InputError(f"line {number} is UTF-16 or is not text: save the file as UTF-8")
            if text.endswith("\\") and "#" not in text:
                continued.append(text[:-1])
                continue
            if continued:
                text, continued = " ".join([*continued, text]).strip(), []
            if text:
                keyword = text.split(None, 1)[0]
                yield number, keyword.lower(), text[len(keyword) :].lstrip()


def numbers(text: str) -> list[float]:
    """Return the numbers that come before any comment."""
    return list(map(float, text.partition("#")[0].split()))


@dataclass(frozen=True)
class Map:
    """A statement that names a texture."""

    file: Path
    scale: tuple[float, float]
    offset: tuple[float, float]
    levels: tuple[float, float]  # a texel's value is the first plus the second times its own
    wrap: Wrap
    channel: str | None

    @classmethod
    def parse(cls, text: str, folder: Path) -> "Map":
        options, start = {}, 0
        while option := OPTION.match(text, start):
            options[option[1] or option[3]] = (option[2] or option[4]).strip()
            start = option.end()

        def pair(name: str, defaults: tuple[float, float]) -> tuple[float, float]:
            given = numbers(options.get(name, ""))
            if any(abs(value) > LARGEST for value in given):
                raise ValueError
            first, second, *_ = *given, *defaults[len(given) :]
            return first, second

        return cls(
            locate(text[start:], folder),
            scale=pair("s", (1, 1)),
            offset=pair("o", (0, 0)),
            levels=pair("mm", (0, 1)),
            wrap="clamp" if options.get("clamp") == "on" else "repeat",
            channel=options.get("imfchan"),
        )

    def texture(self, texels: Bytes) -> Texture:
        image_from_uv = np.diag([*self.scale, 1.0])
        image_from_uv[:2, 2] = self.offset
        return Texture(texels, image_from_uv, (self.wrap, self.wrap))

    def opacity(self, texels: Bytes, is_picture: bool) -> Texture:
        """Take the channel that is named. Failing that, alpha, or a solid mask's grey level."""
        solid_mask = texels[..., 3].min() == 255 and not is_picture
        channel = self.channel or ("l" if solid_mask else "m")
        if channel in list(CHANNELS):
            values = texels[..., CHANNELS.index(channel)]
        elif channel == "l":
            values = np.asarray(Image.fromarray(texels).convert("L"))
        else:
            raise InputError(f"-imfchan must be r, g, b, m or l for {self.file}, got {channel!r}")
        base, gain = self.levels
        table = np.clip(255 * base + gain * np.arange(256), 0, 255).round().astype(np.uint8)
        return self.texture(table[values])


@dataclass
class Entry:
    """One material of a library."""

    color: Color | None = None
    dissolve: float = 1.0  # the opacity of the whole
    maps: dict[str, Map] = field(default_factory=dict)

    @property
    def mask(self) -> Map | None:
        """The map that may cut its faces to shape."""
        picture = self.maps.get("map_kd")
        if "map_d" in self.maps or picture is None:
            return self.maps.get("map_d")
        if picture.file.suffix.lower() in WITHOUT_ALPHA:
            return None
        return replace(picture, channel="m", levels=(0, 1))

    def look(self, cutouts: bool, load: Loader) -> Look:
        """Load the material's textures through `load`, which gives RGBA."""
        picture, mask = self.maps.get("map_kd"), self.mask
        texture = opacity = None
        # Beside a map_d, some programs write "d 0" to mean that the map alone counts.
        if cutouts and self.dissolve == 0 and "map_d" not in self.maps:
            return Look(opacity=CLEAR)
        if cutouts and mask:
            if not mask.file.is_file():
                raise InputError(
                    f"the texture {mask.file} is missing, and may cut its faces to shape: "
                    f"put it there, or {KEEP_SOLID}"
                )
            is_picture = picture is not None and picture.file == mask.file
            opacity = mask.opacity(load(mask.file), is_picture)
        if picture:
            texels = read_picture(picture.file, load)
            texture = None if texels is None else picture.texture(texels)
        return Look(self.color, texture, opacity)


def read_library(path: Path) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    entry = Entry()
    try:
        for line, keyword, text in statements(path):
            if keyword == "newmtl":
                entry = entries[text] = Entry()
            elif text:
                _add(entry, line, keyword, text, path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return entries


def _add(entry: Entry, line: int, keyword: str, text: str, folder: Path) -> None:
    try:
        if keyword == "kd" and not text.startswith(("spectral", "xyz")):
            entry.color = tuple(unit_colors(np.resize(numbers(text), 3)).tolist())
        elif keyword == "d" and not text.startswith("-halo"):
            entry.dissolve, *_ = numbers(text)
        elif keyword in ("map_kd", "map_d"):
            entry.maps[keyword] = Map.parse(text, folder)
    except InputError:
        raise
    except ValueError:
        raise InputError(
            f"line {line}: {keyword} needs numbers with decimal points, got {text[:60]!r}"
        ) from None
