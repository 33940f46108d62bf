"""The command that fits people's forced choices."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from scenesim.cli import options


def fit_choices(
    trials: Annotated[
        list[Path], Argument(metavar="TRIALS.csv...", help="An export's table, with responses.")
    ],
    models: Annotated[
        Path | None, Option(metavar="DIR", help="A run of the task, to draw its observers too.")
    ] = None,
    response: Annotated[
        str | None, Option(metavar="COLUMN", help="By default, response or a keyboard's keys.")
    ] = None,
    key: Annotated[
        list[str] | None,
        Option(metavar="RESPONSE=ANSWER", help="What a response means, as in f=left."),
    ] = None,
    subject: Annotated[
        str | None, Option(metavar="COLUMN", help="By default, subject or participant.")
    ] = None,
    lapse: Annotated[
        float | None, Option(metavar="SHARE", help="Hold the share of guesses at this.")
    ] = None,
    confidence: Annotated[float, Option(metavar="P", help="Of the intervals.")] = 0.95,
    figures: options.Figures = "png",
    out: Annotated[Path | None, Option(metavar="DIR", help="By default, fits/NAME.")] = None,
) -> None:
    """Fit each subject's psychometric function and threshold to their answers in a task.

    A table needs the columns difference and correct_answer, and one of responses: by default
    response, answer, choice, or the keyboard's .keys that holds the answers. A column named correct
    or .corr holds 1 and 0 instead. Rows of instructions and unanswered trials are left out, and
    counted. A table that names no subject is a subject of its own.

    Each subject gets a function for each condition and sweep, and trials are taken to be
    independent. This writes thresholds.csv, psychometric.csv and fit.png.
    """
    from scenesim.fits.choices import fit as choices

    folder = out or Path("fits", trials[0].stem)
    choices.ChoiceFit.check_output(folder, figures)
    fit = choices.fit_choices(
        trials,
        models=models,
        response=response,
        keys=options.parse_keys(key, example="f=left"),
        subject=subject,
        lapse=lapse,
        confidence=confidence,
    )
    print(fit, *fit.save(folder, figures), sep="\n")
