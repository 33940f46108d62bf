"""The observer fitted to each subject's responses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Unpack

import pandas as pd

from scenesim import sfm
from scenesim.errors import InputError
from scenesim.fits.base import Files, Fit, Layout
from scenesim.fits.people import Source
from scenesim.fits.responses import figure
from scenesim.fits.responses.fit import (
    FitOptions,
    ResponseFit,
    describe_motion,
    fit_table,
    tabulate_models,
)
from scenesim.fits.responses.table import Responses, read_responses

EVERYONE = "(all)"


@dataclass(frozen=True, eq=False, repr=False)
class SubjectFits(Fit):
    """A fit for each subject, in their order in the table."""

    kind = ResponseFit.kind

    fits: Mapping[str, ResponseFit]
    """By the subject's name."""
    notes: tuple[str, ...]
    """How many rows were left out, and why."""

    @property
    def estimates(self) -> pd.DataFrame:
        """Each subject's `estimates`, with a column `subject`."""
        return _by_subject({name: fit.estimates for name, fit in self.fits.items()})

    @property
    def nested(self) -> list[sfm.NestedModel]:
        """Each simpler model, tested on all the subjects at once."""
        each = zip(*(fit.nested for fit in self.fits.values()), strict=True)
        return list(map(sfm.NestedModel.sum, each))

    @property
    def models(self) -> pd.DataFrame:
        """Each subject's `models`, and then their sums."""
        free = sum(len(fit.intervals) for fit in self.fits.values())
        log_likelihood = sum(fit.log_likelihood for fit in self.fits.values())
        total = {EVERYONE: tabulate_models(free, log_likelihood, self.nested)}
        return _by_subject({name: fit.models for name, fit in self.fits.items()} | total)

    def __str__(self) -> str:
        parts = [f"{name}: {sfm.ObserverFit.__str__(fit)}" for name, fit in self.fits.items()]
        if self.nested:
            parts.append("\n".join(["All subjects:", *map(str, self.nested)]))
        motion = describe_motion(pd.concat(fit.table for fit in self.fits.values()))
        return "\n\n".join([*parts, "\n".join([*self.notes, motion])])

    def _layout(self) -> Layout:
        fits = list(self.fits.values())
        estimates = partial(figure.draw_subjects, self.estimates, fits[0].confidence)
        responses = pd.concat([fit.predictions() for fit in fits], ignore_index=True)
        return figure.arrange(estimates, responses, fits[0].ask)

    def _files(self) -> Files:
        subjects = {name: fit.summary() for name, fit in self.fits.items()}
        summary = {"subjects": subjects, "notes": self.notes}
        models = {"models.csv": self.models} if self.nested else {}
        return {"parameters.csv": self.estimates, **models, "summary.json": summary}


def fit_subjects(
    trials: Source | Sequence[Source],
    *,
    subject: str | None = None,
    ask: str | None = None,
    response: str | Sequence[str] = (),
    keys: Mapping[str, str] | None = None,
    **options: Unpack[FitOptions],
) -> SubjectFits:
    """Fit an observer to each subject's trials. All but `subject` is as for `fit_trials`.

    `subject` is the column that names them, by default subject or participant. Without one, each
    file is a subject.
    """
    return fit_each(read_responses(trials, ask, response, keys, subject), options)


def fit_each(responses: Responses, options: FitOptions) -> SubjectFits:
    fits = {}
    for name, table in responses.table.groupby("subject", sort=False):
        try:
            fits[name] = fit_table(table, responses.ask, options)
        except InputError as error:
            raise InputError(f"subject {name!r}: {error}") from None
    return SubjectFits(fits, tuple(responses.notes()))


def _by_subject(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["subject"]).reset_index("subject").reset_index(drop=True)
