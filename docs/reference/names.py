"""Every public name in Python, with its signature and docstring."""

import importlib
import inspect
from functools import cached_property
from pkgutil import resolve_name

import scenesim
from docs.reference.text import attribute_docs, contents, item, page, prose
from scenesim.generators import GENERATORS
from scenesim.settings import Settings
from scenesim.trials.stage import on_demand

MODULES = (
    "measures",
    "theory",
    "theory.paper",
    "sfm",
    "formats.meshes",
    "formats.scenes",
    "formats.maps",
    "formats.flow",
)
# The top-level names, by the packages that define them.
TOPICS = {
    "Studies and runs": ("studies", "api", "runs", "comparison", "trials", "exports", "errors"),
    "Figures": ("reporting",),
    "Cameras and shapes": ("geometry", "generators"),
    "Rendering": ("rendering",),
    "Fits": ("fits",),
}


def python_page():
    by_topic = {topic: {} for topic in TOPICS}
    for name, thing in public_names(scenesim).items():
        package = thing.__module__.split(".")[1]
        (topic,) = (topic for topic, packages in TOPICS.items() if package in packages)
        by_topic[topic][name] = thing
    parts = [prose(scenesim.__doc__).partition("\n\n")[2]]
    for topic, names in by_topic.items():
        parts += [f"## {topic}", *describe_all(names)]
    listed = list(public_names(scenesim).values())
    for path in MODULES:
        module = importlib.import_module(f"scenesim.{path}")
        names = {f"{path}.{name}": thing for name, thing in public_names(module).items()}
        parts += [f"## `ss.{path}`", prose(module.__doc__), *describe_all(names)]
        listed += names.values()
    results = {cls.__name__: cls for cls in returned_classes(listed) if cls not in listed}
    parts += ["## What the functions return", contents(sorted(results))]
    for name, cls in sorted(results.items()):
        parts += [f"### `{name}`", prose(cls.__doc__), describe_members(cls)]
    return page("Python", parts)


def returned_classes(things):
    for thing in things:
        returned = inspect.get_annotations(inspect.unwrap(thing)).get("return")
        if inspect.isclass(returned) and returned.__module__.startswith("scenesim"):
            yield returned


def public_names(module):
    """Without a list of names, those are the module's own functions and classes."""
    own = [
        name
        for name, thing in vars(module).items()
        if getattr(thing, "__module__", None) == module.__name__ and not name.startswith("_")
    ]
    things = {name: getattr(module, name) for name in getattr(module, "__all__", own)}
    return {name: thing for name, thing in sorted(things.items()) if callable(thing)}


def describe_all(names):
    return [contents(names), *(describe(name, thing) for name, thing in names.items())]


def describe(name, thing):
    parts = [f"### `{name}`"]
    kinds = {resolve_name(path): kind for kind, path in GENERATORS.items()}
    if thing in kinds:
        parts.append(f"Takes the keys of [`{kinds[thing]}`](study-files.md#{kinds[thing]}).")
    else:
        parts += [f"`ss.{name}{signature(thing)}`", prose(thing.__doc__)]
    if inspect.isclass(thing):
        parts.append(describe_members(thing, with_fields=thing not in kinds))
    return "\n\n".join(filter(None, parts))


def describe_members(cls, with_fields=True):
    fields = attribute_docs(cls) if with_fields else {}
    return "\n".join([*(item(f"`{key}`", text) for key, text in fields.items()), *members(cls)])


def members(cls):
    """Yield the documented methods and properties. A generator's others serve the simulation."""
    owners = [owner for owner in cls.__mro__ if owner.__module__.startswith("scenesim")]
    for name in dict.fromkeys(name for owner in owners for name in vars(owner)):
        member = inspect.getattr_static(cls, name)
        if name.startswith("_"):
            continue
        if issubclass(cls, Settings) and hasattr(cls, "clouds") and name not in ("sample", "place"):
            continue
        if inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
            name += signature(getattr(cls, name))
        elif not isinstance(member, property | cached_property | on_demand):
            continue
        if member.__doc__:
            yield item(f"`{name}`", prose(member.__doc__))


def signature(thing):
    """The arguments with their plain defaults. The docstrings give the types."""
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return ""
    if inspect.isclass(thing) and issubclass(thing, Settings):
        thing.model_rebuild()
    given = inspect.signature(thing).parameters.values()
    plain = [
        each.replace(annotation=each.empty, default=_plain(each.default))
        for each in given
        if each.name != "self" and not each.name.startswith("_")
    ]
    return str(inspect.Signature(plain)).replace("Ellipsis", "...").replace("'", '"')


def _plain(default):
    is_plain = default is None or type(default) in (bool, int, float, str)
    if type(default) is tuple:
        return tuple(map(_plain, default))
    return default if is_plain or default is inspect.Parameter.empty else ...
