"""Words and units for the columns of tables, and so for every setting that can be swept.

A key is its own words. Its unit follows from its ending, so a new `stem_length` or `lean_deg` needs
nothing here. Only a key that is cryptic, or a new kind of quantity, needs a line. A test asks that
of every key.
"""

from collections.abc import Collection, Container
from typing import NamedTuple

from scenesim.studies.keys import Keys, is_users_option, split
from scenesim.studies.study import Study
from scenesim.studies.variant import read_sweep

# Endings that spell a unit, and are left out of the words.
SUFFIXES = {"deg_per_s": "deg/s", "deg": "deg", "arcmin": "arcmin"}
QUANTITIES = {
    "m": "radius radii width height length size depth depths distance position center range spread "
    "spacing below iod convergence sway look_at fixate z clearance tunnels_from",
    "1/m": "attenuation",
    "1/m³": "clutter_density",
    "m/s": "velocity",
    "rad/s": "angular_velocity sfm_noise sd_w",
    "1/s": "sd_t sd0 sd1 sd2 sd2_small sd2_large",
    "rad": "gravitropism leaf_droop",
    "deg": "orientation",
    "Hz": "frequency rate",
    "pixels": "resolution focal principal_point separation disparity_range blur",
    "pixels/s": "speed_range",
    "1/m²": "forest_density",
    "m per unit": "mesh_scale",
    "share of white": "sensor_noise",
    "share of the image": "rows columns",
    "": "clumps_size crown_spread",
}
UNITS = {ending: unit for unit, endings in QUANTITIES.items() for ending in endings.split()}
WORDS = {
    "iod": "eye separation",
    "fov": "field of view",
    "focal": "focal length",
    "rate": "frame rate",
    "convergence": "convergence distance",
    "z": "depth z",
    "ratio": "target radius / clutter radius",
    "sd_t": "prior SD of translation",
    "sd_w": "prior SD of rotation",
    "sd0": "noise on flow of order 0",
    "sd1": "noise on flow of order 1",
    "sd2": "noise on flow of order 2",
    "sd2_small": "noise on flow of order 2, at 8°",
    "sd2_large": "noise on flow of order 2, at 60°",
    "lapse": "lapse rate",
    "patch": "patch size",
    "fixate": "fixation point",
    "below": "distance down",
}
# What the items of a list are, by its ending.
ITEMS = {
    "position center velocity sway axis look_at fixate rotation light": ("x", "y", "z"),
    "depth": ("near", "far"),
    "range uniform power_law eccentricity rows columns": ("low", "high"),
    "resolution size": ("width", "height"),
    "direction": ("right", "up"),
    "focal principal_point": ("x", "y"),
    "color background": ("red", "green", "blue"),
}
PLACES = {ending: items for endings, items in ITEMS.items() for ending in endings.split()}
MIXTURES = ("uniform", "power_law", "values")  # these have the unit of the size that they mix
UNSPOKEN = ("motion", "options", "regions")  # groups of keys whose names add nothing


class Label(NamedTuple):
    words: str
    unit: str = ""

    def __str__(self) -> str:
        return f"{self.words} ({self.unit})" if self.unit else self.words

    def at(self, value: object, digits: int = 6) -> str:
        """Name one value. A name, such as a condition's, stands alone."""
        if is_name(value):
            return str(value)
        unit = "°" if self.unit == "deg" else f" {self.unit.removeprefix('1')}"
        return f"{self.words} = {written(value, digits)}{unit}".rstrip()


class Labels:
    """Labels columns. Given their study, it knows which kind each object and measure is."""

    def __init__(self, study: Study | None = None) -> None:
        self._kinds: dict[Keys, str] = {}
        for variant in study.variants if study else ():
            self._kinds |= {("objects", each.name): each.kind for each in variant.objects}
            self._kinds |= {("measures", name): own.kind for name, own in variant.measures.items()}

    def __getitem__(self, column: str) -> Label:
        keys = split(column)
        item = int(keys[-1]) if len(keys) > 1 and keys[-1].isdecimal() else None
        owner, (*groups, key) = _owner(keys if item is None else keys[:-1])
        stem, unit = _without_suffix(key)
        words = stem.replace("_", " ")
        places: tuple[str, ...] = ()
        if not is_users_option(keys):  # a user's "size" may be anything
            kind = self._kinds.get(keys[:2], "".join(keys[1:2]))  # the default name is the kind
            path = "_".join([kind, *groups] if key in MIXTURES else [kind, *groups, key])
            unit = unit or UNITS.get(_ending(path, UNITS), "")
            words, places = WORDS.get(stem, words), PLACES.get(_ending(stem, PLACES), ())
        if item is not None:
            words += f", {places[item]}" if item < len(places) else f", item {item}"
        groups = [each.replace("_", " ") for each in groups if each not in UNSPOKEN]
        return Label(" ".join([*owner, *groups, words]), unit)

    def of_sweep(self, text: str) -> list[str]:
        """Put a cell of a task's column `sweep` in words, with a phrase for each setting."""
        phrases = []
        for key, value in read_sweep(text).items():
            try:
                phrases.append(self[key].at(float(value), digits=12))
            except ValueError:
                phrases.append(self[key].at(value))
        return phrases or [text]


def is_name(value: object) -> bool:
    """Whether a column's value says by itself what it is. A sweep's lists and switches do not."""
    return isinstance(value, str) and value not in ("true", "false") and not value.startswith("[")


def written(value: object, digits: int = 6) -> str:
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)


def briefly(values: Collection[object]) -> list[str]:
    """Write values with three digits, or with as many more as tell them apart."""
    for digits in range(3, 18):
        texts = [
            written(float(f"{each:.{digits}g}"), max(6, digits))
            if isinstance(each, float)
            else str(each)
            for each in values
        ]
        if len(set(texts)) == len(texts):
            break
    return texts


def _owner(keys: Keys) -> tuple[Keys, Keys]:
    """Split off what a setting belongs to, and keep that only where it tells something."""
    match keys:
        case ("objects", name, *own) if own:
            return (name,), tuple(own)
        case ("measures", _, *own) if own:
            return (), tuple(own)
        case ("viewer", "motion" | "position", *_):
            return ("viewer",), keys[1:]
        case ("viewer" | "task", *own) if own:
            return (), tuple(own)
    return (), keys


def _without_suffix(key: str) -> tuple[str, str]:
    suffix = _ending(key, SUFFIXES)
    return (key.removesuffix(f"_{suffix}"), SUFFIXES[suffix]) if suffix else (key, "")


def _ending(name: str, known: Container[str]) -> str:
    """Return the longest ending of whole words that is known."""
    words = name.split("_")
    endings = ("_".join(words[start:]) for start in range(len(words)))
    return next((ending for ending in endings if ending in known), "")
