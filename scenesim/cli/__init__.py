"""The command line. Commands import what they need when they run, so that help is instant."""

import io
import sys
import warnings
from typing import NoReturn

import typer

from scenesim.cli import choices, data, export, observer, studies
from scenesim.errors import InputError, SceneError
from scenesim.runs.process import dedicate_process

app = typer.Typer(
    help="Monte Carlo scenes for the study of visibility, stereo and optic flow. "
    "Start with: scenesim run small-squares",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("run")(studies.run)
app.command("list")(studies.list_studies)
app.command("show")(studies.show)
app.command("preview")(studies.preview)
app.command("report")(studies.report)
app.command("measure")(studies.measure)
app.command("analyze")(data.analyze)
app.command("fit")(data.fit)
app.command("priors")(data.priors)
app.command("export")(export.export)
app.command("score")(export.score)
app.command("observe")(observer.observe)
app.command("fit-observer")(observer.fit_observer)
app.command("fit-choices")(choices.fit_choices)
STORING_SCENES = ("run", "measure", "analyze", "export", "score")


def main() -> None:
    """Run a command, in a process that does nothing else."""
    dedicate_process()
    run_command()


def run_command() -> None:
    """Exit with 0 on success, 2 on bad input, and 1 if the work itself failed."""
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a title may not fit the locale
    try:
        app(prog_name="scenesim")
    except InputError as error:
        _stop(str(error), 2)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
        _stop(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2)
    except (SceneError, OSError, MemoryError) as error:
        message = str(error) or "out of memory"
        if sys.argv[1] in STORING_SCENES:
            message += "\nFinished scenes are kept: the same command goes on from there."
        _stop(message, 1)


def _stop(message: str, status: int) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(status)
