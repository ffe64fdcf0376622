"""The one pipeline: read, fit, predict distributions, ask them, write.

The call, the command, saved fits, the report, and each bucket of a streamed or distributed table all go through `run`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Floats, Ints, Texts
from lagwise.data.batch import Batch, Future
from lagwise.data.closed_days import open_periods, skipping_notes
from lagwise.data.panel import Panel
from lagwise.data.reading.read import load_future
from lagwise.data.spreadsheet import Sheet
from lagwise.errors import InputError
from lagwise.models.contract import Model
from lagwise.models.estimates import Estimates, join_notes, texts
from lagwise.models.forecast import Forecast, column_names, forecast_columns
from lagwise.workflow.job import Job, Question, as_panel, countries_of
from lagwise.workflow.memory import require_room
from lagwise.workflow.parallel import map_chunks
from lagwise.workflow.planner import Plan, as_integers, in_whole_units


class Forecasts(NamedTuple):
    """Of a batch: forecast, lo_80 and so on as (series, horizon) matrices, and one text or flag a series."""

    columns: dict[str, Floats]
    labels: Texts
    notes: Texts
    failed: Bools

    @classmethod
    def none(cls, question: Question) -> "Forecasts":
        """Of no series: only the result's columns."""
        columns = {name: np.empty((0, question.horizon)) for name in column_names(question.levels)}
        return cls(columns, texts(0), texts(0), np.empty(0, np.bool_))

    @classmethod
    def concat(cls, pieces: Sequence["Forecasts"]) -> "Forecasts":
        return cls(
            {name: np.concatenate([piece.columns[name] for piece in pieces]) for name in pieces[0].columns},
            np.concatenate([piece.labels for piece in pieces]),
            np.concatenate([piece.notes for piece in pieces]),
            np.concatenate([piece.failed for piece in pieces]),
        )

    def without(self, reasons: dict[int, str]) -> "Forecasts":
        """Blank out these series, in place, unless they have failed already."""
        for i, reason in reasons.items():
            if not self.failed[i]:
                self.labels[i], self.notes[i], self.failed[i] = "", reason, True
                for column in self.columns.values():
                    column[i] = np.nan
        return self


@dataclass(frozen=True)
class Outcome:
    """What a job gave. Every table, file and report is made from this."""

    job: Job
    panel: Panel
    forecasts: Forecasts
    estimates: Estimates | None = None  # if they were given, or the model is joint; others are not kept
    opened: Bools | None = None  # if holidays are skipped, the forecasts run further, and these are the table's

    @classmethod
    def of_one(cls, panel: Panel, forecast: Forecast) -> "Outcome":
        """Of the one series of `panel`, whose forecast is made already."""
        job = Job(forecast.fit.model, Question(len(forecast.point)))
        estimates = forecast.fit.estimates
        columns = forecast_columns(forecast.distribution, job.question.levels)
        return cls(job, panel, Forecasts(columns, estimates.labels, estimates.notes, estimates.failed), estimates)

    @property
    def notes(self) -> Texts:
        return join_notes(self.forecasts.notes, self.panel.notes)

    def table(self) -> pl.DataFrame:
        plan, question = self._plan(), self.job.question
        if question.wide:
            return plan.wide()
        series = np.repeat(np.arange(len(self.panel)), question.horizon)
        numbers = {name: as_integers(column) if question.whole else column for name, column in plan.columns.items()}
        words = {name: column.gather(series) for name, column in plan.words.items()}
        return self.panel.table(series, plan.steps.ravel(), numbers | words)

    def sheets(self) -> list[Sheet]:
        return self._plan().sheets(self.table(), self.job.question.wide)

    def _plan(self) -> Plan:
        question, columns = self.job.question, self.forecasts.columns
        ahead: Ints = np.arange(question.horizon)
        if self.opened is not None:
            ahead = self.opened.nonzero()[1].reshape(len(self.panel), -1)
            columns = {name: np.take_along_axis(column, ahead, axis=1) for name, column in columns.items()}
        if question.whole:
            columns = in_whole_units(columns)
        series = np.arange(len(self.panel))
        words = {"model": text_column(self.forecasts.labels, series), "note": text_column(self.notes, series)}
        return Plan(self.panel, columns, self.panel.batch.ends[:, None] + ahead, words, question.whole)

    def deliver(self) -> Any:
        """The table, as the kind of frame that came in."""
        return self.panel.deliver(self.table())


def run(
    job: Job,
    data: Any,
    future: Any = None,
    estimates: Estimates | None = None,
    *,
    partial: bool = False,
    **workers: Any,
) -> Outcome:
    """Forecast a table or a panel, from its `estimates` if it has been fitted. `workers` goes to `map_chunks`.

    It is an error if no series has a forecast, unless the data are `partial`: one bucket among several.
    """
    model, question = job.model, job.question
    panel = as_panel(data, job.reading, job.season, workers.get("executor"))
    cure = "Shorten the horizon, or forecast the series in parts."
    require_room(
        len(panel) * question.horizon, ids=panel.ids.width, numbers=len(column_names(question.levels)), cure=cure
    )
    model.check_regressors(panel.batch)
    opened = open_periods(panel.batch, question.horizon, countries_of(model))
    if opened is not None:
        question = replace(question, horizon=opened.shape[1])
        panel = replace(panel, notes=join_notes(panel.notes, skipping_notes(opened)))
    known, lacking = load_future(panel, future, question.horizon, job.reading, opened)
    if estimates is None and model.joint:
        estimates = estimate_panel(model, panel, **workers)
    batch = panel.named(model.joint)

    def arguments(series: Ints) -> tuple[Any, ...]:
        fitted = None if estimates is None else estimates.take(series)
        return model, batch.take(series), known.take(series), question, fitted

    pieces = map_chunks(_forecast_chunk, arguments, batch.lengths + question.horizon, whole=model.joint, **workers)
    forecasts = Forecasts.concat(pieces).without(lacking)
    if not partial:
        require_some(panel, forecasts.failed, forecasts.notes)
    return Outcome(job, panel, forecasts, estimates, opened)


def _forecast_chunk(
    model: Model, batch: Batch, future: Future, question: Question, estimates: Estimates | None
) -> Forecasts:
    if estimates is None:
        estimates = model.estimate(batch)
    distribution = model.predict(estimates, batch, future)
    columns = forecast_columns(distribution, question.levels)
    notes = model.notes(estimates, batch, future)
    forecasts = Forecasts(columns, estimates.labels.copy(), notes.copy(), estimates.failed.copy())
    overflowed = np.flatnonzero(~np.isfinite(columns["forecast"]).all(axis=1) & ~estimates.failed).tolist()
    return forecasts.without(
        dict.fromkeys(overflowed, "The forecast is not finite. Shorten the horizon, or use another model.")
    )


def estimate_panel(model: Model, panel: Panel, series: Ints | None = None, **workers: Any) -> Estimates:
    """Fit all the series, or the listed ones. `workers` goes to `map_chunks`."""
    batch = panel.named(model.joint)
    if series is not None:
        batch = batch.take(series)
    pieces = map_chunks(model.estimate, lambda some: (batch.take(some),), batch.lengths, whole=model.joint, **workers)
    return Estimates.concat(pieces)


def require_some(panel: Panel, failed: Bools, notes: Texts) -> None:
    """One series never stops a panel, but if all of them fail there is nothing to return."""
    if failed.all():
        others = f"None of the {len(panel):,} series can be forecast. " if len(panel) > 1 else ""
        raise InputError(f"{others}{panel.name(0)}: {notes[0]}")


def text_column(texts: Texts, series: Ints) -> pl.Series:
    """Each series' text on its rows, null where it is empty."""
    return pl.Series([text or None for text in texts.tolist()], dtype=pl.String).gather(series)
