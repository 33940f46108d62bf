"""The observer fitted to a table of responses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypedDict, Unpack

import numpy as np
import pandas as pd

from scenesim import sfm
from scenesim.fits.base import Files, Fit, Layout
from scenesim.fits.people import Source
from scenesim.fits.responses import figure
from scenesim.fits.responses.predictions import predict_responses
from scenesim.fits.responses.stimuli import EYE, PLANE
from scenesim.fits.responses.table import (
    FARTHER,
    SIDES_DEG,
    SLANT,
    TILT,
    Responses,
    read_responses,
)
from scenesim.geometry.arrays import Floats
from scenesim.output.folder import Kind
from scenesim.sfm.frames import DRIFTS, stimulus_components


class FitOptions(TypedDict, total=False):
    """Those of `sfm.fit_observer`."""

    fixed: Mapping[str, float] | None
    against: Sequence[Mapping[str, float]]
    start: sfm.Observer | None
    confidence: float


@dataclass(frozen=True, eq=False, repr=False)
class ResponseFit(Fit, sfm.ObserverFit):
    """An `ObserverFit`, with the responses that it was fitted to."""

    kind = Kind("a fit to responses")

    table: pd.DataFrame
    """The trials as they were understood, with every column of motion."""
    ask: str
    phi: Floats
    """Each trial's flow components, shape (trials, 8)."""
    m: Floats
    """Each trial's self-motion, shape (trials, 6)."""
    passed_over: int = 0  # rows that held no trial, such as instructions and further headers

    @property
    def estimates(self) -> pd.DataFrame:
        """One row for each parameter, whose `status` is identified, unidentified or fixed."""
        rows = []
        for name, value in self.parameters.items():
            if name not in self.intervals:
                rows.append((name, value, np.nan, np.nan, "fixed"))
            else:
                status = "unidentified" if name in self.unidentified else "identified"
                rows.append((name, value, *self.intervals[name], status))
        return pd.DataFrame(rows, columns=["parameter", "estimate", "low", "high", "status"])

    @property
    def models(self) -> pd.DataFrame:
        """One row for the full model, and one for each that it was tested against."""
        return tabulate_models(len(self.intervals), self.log_likelihood, self.nested)

    def __str__(self) -> str:
        return f"{super().__str__()}\n{describe_motion(self.table)}"

    def summary(self) -> dict[str, object]:
        keys = "trials", "responses", "log_likelihood", "aic", "confidence", "parameters"
        return {key: getattr(self, key) for key in (*keys, "unidentified", "notes")}

    def predictions(self) -> pd.DataFrame:
        return predict_responses(self, self.table, self.ask, self.phi, self.m)

    def _layout(self) -> Layout:
        estimates = partial(figure.draw_estimates, self.estimates, self.confidence)
        return figure.arrange(estimates, self.predictions(), self.ask)

    def _files(self) -> Files:
        models = {"models.csv": self.models} if self.nested else {}
        return {"parameters.csv": self.estimates, **models, "summary.json": self.summary()}


def fit_trials(
    trials: Source | Sequence[Source],
    *,
    ask: str | None = None,
    response: str | Sequence[str] = (),
    keys: Mapping[str, str] | None = None,
    **options: Unpack[FitOptions],
) -> ResponseFit:
    """Fit one observer to all the trials in a CSV file, a DataFrame, or a list of those.

    docs/commands.md#fit-observer describes the columns, `ask` and `response`. `keys` is a dict such
    as `{"up": "yes"}`. The other options are those of `sfm.fit_observer`: `fixed`, `against`,
    `start` and `confidence`.
    """
    return fit_pooled(read_responses(trials, ask, response, keys, subject=None), options)


def fit_pooled(responses: Responses, options: FitOptions) -> ResponseFit:
    fit, notes = fit_table(responses.table, responses.ask, options), responses.notes()
    if (subjects := responses.table["subject"].nunique()) > 1:
        notes.append(f"This one fit pools the trials of {subjects} subjects.")
    return replace(fit, notes=(*fit.notes, *notes), passed_over=responses.passed_over)


def fit_table(table: pd.DataFrame, ask: str, options: FitOptions) -> ResponseFit:
    phi, m = stimulus_components(
        sfm.theta_from_orientation(table["slant_deg"], table["tilt_deg"]),
        table["distance"].to_numpy(),
        table[PLANE].to_numpy(),
        table[EYE].to_numpy(),
        table[list(DRIFTS)].to_numpy(),
    )
    fit = sfm.fit_observer(
        phi,
        m,
        aperture_deg=table["aperture_deg"].to_numpy(),
        slant_deg=table.get(SLANT),
        tilt_deg=table.get(TILT),
        farther=table.get(FARTHER),
        side_deg=SIDES_DEG.get(ask, 90),
        **options,
    )
    return ResponseFit(**vars(fit), table=table, ask=ask, phi=phi, m=m)


def tabulate_models(
    free: int, log_likelihood: float, nested: Sequence[sfm.NestedModel]
) -> pd.DataFrame:
    rows = [("full", free, log_likelihood, 2 * (free - log_likelihood), np.nan, np.nan, np.nan)]
    rows += [
        (one.name, one.free, one.log_likelihood, one.aic, one.statistic, one.df, one.p)
        for one in nested
    ]
    columns = ["model", "parameters", "log_likelihood", "aic", "statistic", "df", "p"]
    return pd.DataFrame(rows, columns=columns)


def describe_motion(table: pd.DataFrame) -> str:
    """A column with a mistaken name is read as absent, which would otherwise pass unseen."""
    moving = [name for name in (*PLANE, *EYE, *DRIFTS) if table[name].any()]
    return f"Motion was found in {', '.join(moving)}; the rest is 0."
