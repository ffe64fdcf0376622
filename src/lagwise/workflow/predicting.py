"""Fitting, predicting and asking, a chunk of series at a time. No fit or distribution outlives its chunk."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, Self

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.batch import Batch, Future
from lagwise.data.panel import Panel
from lagwise.models.contract import Model, overwritten
from lagwise.models.distributions import Mapped, series_seeds
from lagwise.models.estimates import Estimates
from lagwise.models.forecast import forecast_columns
from lagwise.workflow.job import Question
from lagwise.workflow.outcome import Forecasts
from lagwise.workflow.parallel import map_chunks
from lagwise.workflow.totals.histories import side_by_side

_NOT_FINITE = "The forecast is not finite. Shorten the horizon, or use another model."


class Stretches(Protocol):
    """Stretches of time whose totals are wanted, such as quarters or lead times. Sample paths answer for them."""

    @property
    def paths(self) -> int: ...

    def take(self, series: Ints) -> Self: ...

    def summed(self, values: Floats) -> Floats:
        """From (series, ..., steps) to (series, ..., stretches)."""

    def answer(self, paths: Floats, question: Question) -> dict[str, Floats]: ...


@dataclass(frozen=True)
class Asking:
    """What is wanted of some series."""

    question: Question
    stretches: Stretches | None = None
    bounds: tuple[float, float] | None = None
    residuals: tuple[int, int] | None = None  # the first step and the count of those wanted

    def take(self, series: Ints) -> "Asking":
        return replace(self, stretches=self.stretches and self.stretches.take(series))


def predict_panel(
    model: Model,
    panel: Panel,
    future: Future,
    asking: Asking,
    estimates: Estimates | None = None,
    stale: Bools | None = None,
    **workers: Any,
) -> Forecasts:
    """The series are fitted on the way, if they have no `estimates` or are `stale`. `workers` goes to `map_chunks`."""
    paths = asking.stretches.paths if asking.stretches else 0
    batch = panel.named(model.joint or (paths > 0 and panel.ids.width > 0))

    def arguments(series: Ints) -> tuple[Any, ...]:
        fitted = None if estimates is None else estimates.take(series)
        return (
            model,
            batch.take(series),
            future.take(series),
            asking.take(series),
            fitted,
            stale is not None and stale[series],
        )

    columns = {name: np.empty((len(batch), future.horizon)) for name in asking.question.columns}

    def keep(series: slice, piece: Forecasts) -> Forecasts:
        """Joining the pieces at the end would hold every number twice."""
        for name, column in columns.items():
            column[series] = piece.columns[name]
        return piece._replace(columns={})

    sizes = batch.lengths + future.horizon * (1 + paths // 4)
    pieces = map_chunks(_predict_chunk, arguments, sizes, whole=model.joint, keep=keep, **workers)
    return Forecasts.concat(pieces)._replace(columns=columns)


def _predict_chunk(
    model: Model, batch: Batch, future: Future, asking: Asking, estimates: Estimates | None, stale: Bools | bool
) -> Forecasts:
    if estimates is None:
        estimates = model.estimate(batch)
    elif len(again := np.flatnonzero(stale)):
        estimates = overwritten(estimates, again, model.admit(estimates, batch.take(again)))
    distribution = model.predict(estimates, batch, future)
    if asking.bounds:
        held = partial(_held, *asking.bounds)
        distribution = Mapped(held(distribution.point), distribution, held)
    question = asking.question
    columns = forecast_columns(distribution, question.levels, question.quantiles)
    sums, residuals = {}, None
    if asking.stretches:
        paths = distribution.sample(asking.stretches.paths, series_seeds(batch, 0))
        sums = {"forecast": asking.stretches.summed(distribution.point)} | asking.stretches.answer(paths, question)
    if asking.residuals:
        residuals = side_by_side(batch, batch.values - model.replay(estimates, batch).fitted, *asking.residuals, np.nan)
    notes = model.notes(estimates, batch, future)
    forecasts = Forecasts(columns, estimates.labels.copy(), notes.copy(), estimates.failed.copy(), sums, residuals)
    overflowed = np.flatnonzero(~np.isfinite(columns["forecast"]).all(axis=1) & ~estimates.failed).tolist()
    return forecasts.without(dict.fromkeys(overflowed, _NOT_FINITE))


def _held(low: float, high: float, values: Floats) -> Floats:
    return np.clip(values, low, high)


def estimate_panel(model: Model, panel: Panel, series: Ints | None = None, **workers: Any) -> Estimates:
    """Fit all the series, or the listed ones. `workers` goes to `map_chunks`."""
    batch = panel.named(model.joint)
    if series is not None:
        batch = batch.take(series)
    pieces = map_chunks(model.estimate, lambda some: (batch.take(some),), batch.lengths, whole=model.joint, **workers)
    return Estimates.concat(pieces)
