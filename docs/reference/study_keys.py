"""Every key of a study file, from the classes that check them."""

import json
from collections import abc
from pathlib import Path
from pkgutil import resolve_name
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from docs.reference.text import anchor, attribute_docs, contents, item, page, prose
from scenesim.generators import GENERATORS
from scenesim.generators.plants.tree import Tree
from scenesim.measures.base import Measure
from scenesim.measures.kinds import MEASURES
from scenesim.settings import Settings
from scenesim.studies.schema import StudySettings
from scenesim.trials.task import Task
from scenesim.trials.viewer import Viewer

PLAIN_TYPES = {
    bool: "true or false",
    int: "whole number",
    float: "number",
    str: "text",
    Path: "path",
    dict: "table",
    abc.Callable: "function",
}


def study_files_page():
    writer = Writer()
    parts = [writer.describe(StudySettings, "Top level")]
    objects, measures = (
        {kind: resolve_name(path) for kind, path in kinds.items()}
        for kinds in (GENERATORS, MEASURES)
    )
    # Two kinds have the name of another section.
    objects["function (object)"] = objects.pop("function")
    measures["task (measure)"] = measures.pop("task")
    measures["function (measure)"] = measures.pop("function")
    parts += ["## Objects", contents(objects), *writer.sections(objects)]
    parts += ["## Viewer", writer.describe(Viewer), "## Task", writer.describe(Task)]
    parts += ["## Measures", contents(measures), writer.describe(Measure)]
    parts += writer.sections(measures)
    parts.append("## Tables within these")
    for model in writer.nested:  # which grows as they are described
        parts += writer.sections({writer.title(model): model})
    sections = "Top level", "Objects", "Viewer", "Task", "Measures"
    index = " · ".join(f"[{title}](#{anchor(title)})" for title in sections)
    return page("Study files", [index, *parts])


class Writer:
    """Describes classes of settings, and gathers the classes that their keys lead to."""

    def __init__(self):
        self.nested = []

    def title(self, model):
        return f"{model.__name__} table" if model.__name__ != "Maps" else "maps"

    def sections(self, models):
        return [f"### `{title}`\n\n{self.describe(model)}" for title, model in models.items()]

    def describe(self, model, heading=None):
        model.model_rebuild()
        docs, keys = attribute_docs(model), []
        for key, field in model.model_fields.items():
            if key == "kind" and not field.is_required():
                continue
            facts = filter(None, [self.kind_of(field.annotation), _default(field)])
            facts = "; ".join(facts)
            keys.append(item(f"**`{key}`**" + (f" ({facts})" if facts else ""), docs.get(key)))
        parts = prose(model.__doc__), heading and f"## {heading}", "\n".join(keys)
        return "\n\n".join(filter(None, parts))

    def kind_of(self, annotation):
        """Say a type as a study file would. One that it cannot say is left to the key's text."""
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            return self.kind_of(arguments[0])
        if origin is Literal:
            return ", ".join(f"`{_toml(each)}`" for each in arguments)
        if origin in (Union, UnionType):
            kinds = (self.kind_of(each) for each in arguments if each is not NoneType)
            return " or ".join(dict.fromkeys(filter(None, kinds)))
        if origin is tuple and arguments[-1] is ...:
            inner = self.kind_of(arguments[0])
            return f"list: {inner}" if inner else "list"
        if origin is tuple:
            return "[" + ", ".join(self.kind_of(each) for each in arguments) + "]"
        if origin is dict and (inner := self.kind_of(arguments[1])):
            return f"by name: {inner}"
        if isinstance(annotation, type) and issubclass(annotation, Settings):
            if annotation is Tree:
                return "[table](#tree)"
            if annotation not in self.nested:
                self.nested.append(annotation)
            return f"[table](#{anchor(self.title(annotation))})"
        return PLAIN_TYPES.get(origin or annotation, "")


def _default(field):
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    if isinstance(default, Settings) or default in (None, "", (), {}):
        return ""
    return f"by default `{_toml(default)}`"


def _toml(value):
    """For numbers, text and lists, JSON is TOML."""
    return json.dumps(value, ensure_ascii=False)
