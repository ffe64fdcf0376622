"""Forecasts from earlier origins. A model sees nothing after an origin but the regressors."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.data.batch import Batch, Future
from lagwise.models.contract import Model, overwritten
from lagwise.models.distributions import Distribution
from lagwise.models.estimates import Estimates


class Window(NamedTuple):
    number: int
    series: Ints  # those that have any history before this origin
    past: Batch
    estimates: Estimates
    forecast: Distribution


def origins(batch: Batch, horizon: int | Ints, windows: int, step: int | Ints) -> Ints:
    """(windows, series): the slots before each origin, the earliest first. The last window ends at the last value."""
    return np.maximum(batch.lengths - batch.trailing_gaps() - horizon - step * np.arange(windows)[::-1, None], 0)


def _rows_after(batch: Batch, series: Ints, lengths: Ints, horizon: int) -> tuple[Ints, np.ndarray]:
    """The rows of the next slots, held at each series' last; and which of them lie inside it."""
    slots, ends = lengths[..., None] + np.arange(horizon), batch.lengths[series, None]
    return batch.offsets[series, None] + np.minimum(slots, ends - 1), slots < ends


def actuals(batch: Batch, lengths: Ints, horizon: int) -> Floats:
    """(windows, series, horizon): what happened, NaN where that or a regressor is unknown."""
    rows, inside = _rows_after(batch, np.arange(len(batch)), lengths, horizon)
    known = np.isfinite(batch.values) & np.isfinite(batch.regressors).all(axis=1)
    return np.where(inside & np.append(known, False)[rows], np.append(batch.values, np.nan)[rows], np.nan)


def known_future(batch: Batch, series: Ints, lengths: Ints, horizon: int) -> Future:
    """The regressors after each cut. Where they are unknown, which is never scored, the latest ones stand in."""
    if not batch.regressor_names:
        return Future.blank(len(series), horizon)
    complete = np.isfinite(batch.regressors).all(axis=1)
    latest = np.maximum.accumulate(np.where(complete, np.arange(len(batch.values)), 0))
    return Future(np.nan_to_num(batch.regressors[latest[_rows_after(batch, series, lengths, horizon)[0]]]))


def rolling_forecasts(
    model: Model, batch: Batch, lengths: Ints, horizon: int, history: int | None = None, refit: bool = True
) -> Iterator[Window]:
    """One window for each row of `lengths`, fitted on at most `history` slots.

    Without `refit`, a series keeps its first successful estimates, and its states run on from that window's start.
    """
    kept, skip = Estimates.none(len(batch)), np.zeros(len(batch), np.int64)
    for number, cuts in enumerate(lengths):
        series = np.flatnonzero(cuts > 0)
        if not len(series):
            continue
        fresh = series if refit else series[kept.failed[series]]
        if history:
            skip[fresh] = np.maximum(cuts[fresh] - history, 0)
        past = batch.windows(series, skip[series], (cuts - skip)[series])
        if refit:
            estimates = model.estimate(past)
        else:
            if len(fresh):
                kept = overwritten(kept, fresh, model.estimate(past.take(np.searchsorted(series, fresh))))
            estimates = model.still_valid(kept.take(series), past)
        future = known_future(batch, series, cuts[series], horizon)
        yield Window(number, series, past, estimates, model.predict(estimates, past, future))


def rolling_errors(model: Model, batch: Batch, lengths: Ints, horizon: int, refit: bool = True) -> Floats:
    """(windows, series, horizon): actual less forecast, NaN where either is lacking."""
    points = np.full((*lengths.shape, horizon), np.nan)
    for window in rolling_forecasts(model, batch, lengths, horizon, refit=refit):
        points[window.number, window.series] = window.forecast.point
    return actuals(batch, lengths, horizon) - points
