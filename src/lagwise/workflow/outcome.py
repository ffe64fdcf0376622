"""What a job gave, from which every table, file and report is made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lagwise.arrays import Bools, Floats, Ints, Texts
from lagwise.data.batch import Batch, Future
from lagwise.data.cells.table import unused
from lagwise.data.panel import Panel
from lagwise.data.spreadsheet import Sheet
from lagwise.models.estimates import Estimates, join_notes, texts
from lagwise.models.forecast import Forecast, forecast_columns
from lagwise.workflow.job import Job, Question
from lagwise.workflow.knowledge.known import Known
from lagwise.workflow.planner import Plan, as_integers, in_whole_units
from lagwise.workflow.shaping import Shaped
from lagwise.workflow.totals.histories import filled
from lagwise.workflow.totals.periods import Periods
from lagwise.workflow.totals.tree import Tree

PERIODS = "periods"
SCENARIO = "scenario"


class Forecasts(NamedTuple):
    """Of a batch: forecast, lo_80 and so on as (series, horizon) matrices, and one text or flag a series."""

    columns: dict[str, Floats]
    labels: Texts
    notes: Texts
    failed: Bools
    sums: dict[str, Floats] = {}  # noqa: RUF012  (series, stretches): what was asked of totals over time
    residuals: Floats | None = None  # (series, latest periods), if reconciling needs them

    @classmethod
    def none(cls, question: Question) -> "Forecasts":
        """Of no series: only the result's columns."""
        columns = {name: np.empty((0, question.horizon)) for name in question.columns}
        return cls(columns, texts(0), texts(0), np.empty(0, np.bool_), dict.fromkeys(columns, np.empty((0, 1))))

    @classmethod
    def concat(cls, pieces: Sequence["Forecasts"]) -> "Forecasts":
        first = pieces[0]
        return cls(
            {name: np.concatenate([piece.columns[name] for piece in pieces]) for name in first.columns},
            np.concatenate([piece.labels for piece in pieces]),
            np.concatenate([piece.notes for piece in pieces]),
            np.concatenate([piece.failed for piece in pieces]),
            {name: np.concatenate([piece.sums[name] for piece in pieces]) for name in first.sums},
            None if first.residuals is None else np.concatenate([piece.residuals for piece in pieces]),  # type: ignore[misc]
        )

    def take(self, series: Ints) -> "Forecasts":
        columns, sums = ({name: rows[series] for name, rows in part.items()} for part in (self.columns, self.sums))
        residuals = None if self.residuals is None else self.residuals[series]
        return Forecasts(columns, self.labels[series], self.notes[series], self.failed[series], sums, residuals)

    def without(self, reasons: dict[int, str]) -> "Forecasts":
        """Blank out these series, in place, unless they have failed already."""
        for i, reason in reasons.items():
            if not self.failed[i]:
                self.labels[i], self.notes[i], self.failed[i] = "", reason, True
                for column in (*self.columns.values(), *self.sums.values()):
                    column[i] = np.nan
        return self


class Inputs(NamedTuple):
    """What forecasts were made from, so that more can be asked of them later."""

    panel: Panel  # as it was read, without its excluded values
    known: Known
    shaped: Shaped
    future: Future  # of the shaped series
    estimates: Estimates | None = None  # of those, if they were given or the model is joint; others are not kept
    stale: Bools | None = None  # the series for which they do not hold

    @classmethod
    def bare(cls, panel: Panel, estimates: Estimates | None = None) -> "Inputs":
        """With no knowledge and no future."""
        return cls(panel, Known(), Shaped.of(panel, Known()), Future.blank(len(panel), 0), estimates)


@dataclass(frozen=True)
class Outcome:
    job: Job
    panel: Panel  # with a hierarchy, its totals and then its series
    forecasts: Forecasts
    inputs: Inputs
    opened: Bools | None = None  # if holidays are skipped, the forecasts run further, and these are the table's
    tree: Tree | None = None
    scenarios: tuple["Outcome", ...] = ()  # if there are several, this one holds the rows of them all

    @classmethod
    def of_one(cls, panel: Panel, forecast: Forecast) -> "Outcome":
        """Of the one series of `panel`, whose forecast is made already."""
        job = Job(forecast.fit.model, Question(len(forecast.point)))
        estimates = forecast.fit.estimates
        columns = forecast_columns(forecast.distribution, job.question.levels)
        inputs = Inputs.bare(panel, estimates)
        return cls(job, panel, Forecasts(columns, estimates.labels, estimates.notes, estimates.failed), inputs)

    @classmethod
    def of_scenarios(cls, outcomes: dict[str, "Outcome"]) -> "Outcome":
        """Each series' scenarios follow one another."""
        first = next(iter(outcomes.values()))
        series = np.repeat(np.arange(len(first.panel)), len(outcomes))
        order = series + np.tile(np.arange(len(outcomes)) * len(first.panel), len(first.panel))
        names = pl.Series(unused(SCENARIO, first.panel.ids.columns), list(outcomes) * len(first.panel))
        ids = first.panel.ids[series].with_columns(names) if first.panel.ids.width else names.to_frame()
        panel = replace(first.panel.take(series), ids=ids)
        forecasts = Forecasts.concat([outcome.forecasts for outcome in outcomes.values()]).take(order)
        opened = None if first.opened is None else first.opened[series]
        return cls(first.job, panel, forecasts, first.inputs, opened, None, tuple(outcomes.values()))

    def plain(self) -> "Outcome":
        """The first scenario's series without their totals, so that they can be added up."""
        if self.scenarios:
            return self.scenarios[0].plain()
        if self.tree is None:
            return self
        series = np.arange(self.tree.totals, len(self.panel))
        panel = replace(self.panel.take(series), ids=self.panel.ids[series, :-1])
        opened = None if self.opened is None else self.opened[series]
        return Outcome(self.job, panel, self.forecasts.take(series), self.inputs, opened)

    @property
    def notes(self) -> Texts:
        return join_notes(self.forecasts.notes, self.panel.notes)

    @cached_property
    def periods(self) -> Periods | None:
        question = self.job.question
        if question.per is None:
            return None
        return Periods.of(self.panel.batch, question.per, steps_shown(self.panel.batch, question.horizon, self.opened))

    def table(self) -> pl.DataFrame:
        plan, question, periods = self.plan, self.job.question, self.periods
        if question.wide:
            return plan.wide()
        series = np.repeat(np.arange(len(self.panel), dtype=np.uint32), plan.steps.shape[1])
        numbers = {name: as_integers(column) if question.whole else column for name, column in plan.columns.items()}
        words = {name: _on_rows(column, series) for name, column in plan.words.items()}
        if periods is None:
            return plan.panel.table(series, plan.steps.ravel(), numbers | words)
        sizes = periods.sizes().ravel()
        notes = join_notes(periods.notes(self.panel.batch).ravel(), self.notes[series])
        words["note"] = text_column(notes, np.arange(len(series)))
        return plan.panel.table(series, plan.steps.ravel(), numbers | {PERIODS: sizes} | words).filter(sizes > 0)

    def sheets(self) -> list[Sheet]:
        summed = None if self.scenarios else self.plain().plan
        return self.plan.sheets(self.table(), self.job.question.wide, summed)

    @cached_property
    def plan(self) -> Plan:
        question, panel, periods, notes = self.job.question, self.panel, self.periods, self.notes
        if periods is None or question.per is None:
            ahead, columns = steps_shown(panel.batch, question.horizon, self.opened), self.forecasts.columns
            steps = panel.batch.ends[:, None] + ahead
            if self.opened is not None:
                columns = {name: np.take_along_axis(column, ahead, axis=1) for name, column in columns.items()}
        else:
            so_far = np.where(periods.sizes() > 0, 0.0, np.nan)
            if periods.before.any():
                so_far[:, 0] = np.where(self.forecasts.failed, np.nan, periods.so_far(panel.batch, filled(panel.batch)))
                so_far[:, :1] = self._adding_up(so_far[:, :1])
            columns, steps = (
                {name: sums + so_far for name, sums in self.forecasts.sums.items()},
                periods.steps(panel.batch),
            )
            if question.wide:  # which has no row for a period's own note
                for said in periods.notes(panel.batch).T:
                    notes = join_notes(notes, said)
            written = None if periods.calendar else panel.written
            panel = replace(panel, batch=periods.history(panel.batch, question.per), written=written)
        if question.whole:
            columns = in_whole_units(columns, self._adding_up)
        series = np.arange(len(panel))
        words = {"model": text_column(self.forecasts.labels, series), "note": text_column(notes, series)}
        return Plan(panel, columns, steps, words, question.whole)

    def _adding_up(self, points: Floats) -> Floats:
        """With each total as the sum of its series."""
        tree = self.scenarios[0].tree if self.scenarios else self.tree
        if tree is None:
            return points
        by_node = points.reshape(tree.ids.height, -1)
        return np.where(np.isnan(points), np.nan, tree.with_totals(by_node[tree.totals :]).reshape(points.shape))

    def deliver(self) -> Any:
        """The table, as the kind of frame that came in."""
        return self.panel.deliver(self.table())


def steps_shown(batch: Batch, horizon: int, opened: Bools | None) -> Ints:
    """(series, horizon): the steps of the table, from 0."""
    if opened is None:
        return np.broadcast_to(np.arange(horizon), (len(batch), horizon))
    return opened.nonzero()[1].reshape(len(batch), -1)


def text_column(texts: Texts, series: Ints) -> pl.Series:
    """Each series' text on its rows, null where it is empty."""
    return pl.Series([text or None for text in texts.tolist()], dtype=pl.String).gather(series)


def _on_rows(column: pl.Series, series: NDArray[np.uint32]) -> pl.Series | pl.Expr:
    """A text that all the series share is held once, not on each row."""
    return pl.lit(column[0], pl.String) if column.n_unique() == 1 else column.gather(series)
