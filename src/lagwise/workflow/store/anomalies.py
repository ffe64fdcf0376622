"""Scoring new values against their forecasts from the values before them."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.batch import Batch, Future
from lagwise.data.panel import Panel
from lagwise.errors import InputError
from lagwise.models.contract import Model
from lagwise.models.estimates import Estimates
from lagwise.models.forecast import forecast_columns
from lagwise.workflow.parallel import map_chunks
from lagwise.workflow.store.merging import series_of
from lagwise.workflow.store.state import Scores

MAX_WORK = 2_000_000_000  # for one series: its new values times its length, since each takes a pass
ROUNDING = 1e-9  # limits can have no width, and a value is no anomaly for its last digits


def anomaly_table(panel: Panel, scores: Scores) -> pl.DataFrame:
    level, slots, (expected, lower, upper) = scores
    batch = panel.batch
    series = series_of(batch, slots)
    values = batch.values[slots]
    slack = ROUNDING * np.abs(expected)
    columns = {
        "value": values,
        "expected": expected,
        f"lo_{level:g}": lower,
        f"hi_{level:g}": upper,
        "anomaly": (values < lower - slack) | (values > upper + slack),
    }
    return panel.table(series, batch.starts[series] + slots - batch.offsets[series], columns)


def score(
    model: Model, estimates: Estimates, panel: Panel, slots: Ints, level: float, doubted: Bools, **workers: Any
) -> Floats:
    """The one-step forecast and limits of each slot, (3, slots), and NaN where there is none.

    The `doubted` series hold a value that their fit cannot take, so they have no forecast after it.
    """
    batch = panel.batch
    scores = np.full((3, len(slots)), np.nan)
    series = series_of(batch, slots)
    known = np.flatnonzero(~estimates.failed[series] & np.isfinite(batch.regressors[slots]).all(axis=1))
    if not len(known):
        return scores
    series, slots = series[known], slots[known]
    lengths = slots - batch.offsets[series]
    if (work := np.bincount(series, lengths)).max() > MAX_WORK:
        worst = int(work.argmax())
        raise InputError(
            f"{panel.name(worst)} has {np.sum(series == worst):,} new values in {batch.lengths[worst]:,} periods, too "
            "many to score one by one. Update it in smaller steps, or skip the scores with level=None (--level none)."
        )

    def arguments(series: Ints, lengths: Ints) -> tuple[Any, ...]:
        rows = np.minimum(batch.offsets[series] + lengths, batch.offsets[series + 1] - 1)
        past = batch.windows(series, np.zeros_like(series), lengths)
        future = Future(batch.regressors[rows, None])
        return model, estimates.take(series), past, future, level, bool(doubted[series].any())

    if not model.joint:
        pieces = map_chunks(_one_step, lambda some: arguments(series[some], lengths[some]), lengths, **workers)
        scores[:, known] = np.concatenate(pieces, axis=1)
        return scores
    steps = batch.starts[series] + lengths
    for step in np.unique(steps):  # all the series stop together, so that none sees another's future
        cut = np.flatnonzero(~estimates.failed & (batch.starts < step))
        now = np.flatnonzero(steps == step)
        each = _one_step(*arguments(cut, np.minimum(step, batch.ends[cut]) - batch.starts[cut]))
        scores[:, known[now]] = each[:, np.searchsorted(cut, series[now])]
    return scores


def _one_step(model: Model, estimates: Estimates, past: Batch, future: Future, level: float, doubted: bool) -> Floats:
    if doubted:
        estimates = replace(estimates, failed=estimates.failed | model.refused(estimates, past))
    return np.array(list(forecast_columns(model.predict(estimates, past, future), [level]).values()))[:, :, 0]
