"""Every command, from its own help."""

import inspect
from typing import Literal, get_args, get_origin, get_type_hints

from typer.main import get_command

from docs.reference.text import contents, item, page, prose
from scenesim.cli import app

STATUS = (
    "The exit status is 0 on success, whatever the verdicts; 2 for bad input; 1 if work failed."
)


def commands_page():
    commands = get_command(app).commands
    described = (describe(name, command) for name, command in commands.items())
    return page("Commands", [contents(commands), STATUS, *described])


def describe(name, command):
    shown = [each for each in command.params if not getattr(each, "hidden", False)]
    arguments = [placeholder(each) for each in shown if each.param_type_name == "argument"]
    usage = " ".join(["scenesim", name, *arguments])
    types = get_type_hints(inspect.unwrap(command.callback))
    options = "\n".join(describe_option(each, types[each.name]) for each in shown)
    return "\n\n".join(filter(None, [f"### `{name}`", f"`{usage}`", prose(command.help), options]))


def describe_option(option, annotation):
    is_argument = option.param_type_name == "argument"
    names = [placeholder(option)] if is_argument else [*option.opts, *option.secondary_opts]
    facts = []
    if choices := choices_of(annotation):
        facts.append(", ".join(f"`{each}`" for each in choices))
    if option.required and not is_argument:
        facts.append("required")
    elif option.default not in (None, False, (), []):
        facts.append(f"by default `{getattr(option.default, 'value', option.default)}`")
    head = ", ".join(f"**`{name}`**" for name in names)
    if option.metavar and not is_argument:
        head += f" `{option.metavar}`"
    return item(head + (f" ({'; '.join(facts)})" if facts else ""), prose(option.help))


def placeholder(argument):
    return argument.metavar or argument.name.upper()


def choices_of(annotation):
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return [choice for inner in get_args(annotation) for choice in choices_of(inner)]
