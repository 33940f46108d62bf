"""Docstrings as Markdown."""

import ast
import inspect
import re
import textwrap
from functools import cache
from itertools import pairwise

NOTICE = "<!-- Written by `make docs` from the source. Edit the docstrings, not this page. -->"


def page(title, parts):
    return "\n\n".join([NOTICE, f"# {title}", *filter(None, parts)]) + "\n"


def prose(docstring):
    """A mention of docs/NAME.md becomes a link."""
    text = inspect.cleandoc(docstring or "")
    return re.sub(r"docs/([\w-]+\.md)(#[\w-]+)?", r"[\1](\1\2)", text)


def item(head, text):
    """Return one entry of a list, whose text may have several paragraphs."""
    return f"- {head}" + (f": {textwrap.indent(text, '  ').lstrip()}" if text else "")


def contents(names):
    return " · ".join(f"[`{name}`](#{anchor(name)})" for name in names)


def anchor(title):
    return re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")


@cache
def attribute_docs(cls):
    """Return the strings that stand below a class's fields, or below those that it inherits."""
    docs = {}
    for owner in reversed(cls.__mro__):
        if not owner.__module__.startswith("scenesim"):
            continue
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(owner))).body
        for field, below in pairwise(definition.body):
            match field, below:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    docs[name] = prose(text)
    return docs
