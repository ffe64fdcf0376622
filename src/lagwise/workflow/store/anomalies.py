"""Scoring new values against their forecasts from the values before them."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.batch import Batch, Future
from lagwise.data.panel import Panel
from lagwise.data.ragged import offsets_of
from lagwise.errors import InputError
from lagwise.models.contract import Model
from lagwise.models.distributions import Distribution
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
    if not model.joint and len(sure := known[~doubted[series[known]]]):
        scores[:, sure] = _in_one_pass(model, estimates, batch, slots[sure], level, **workers)
        if not len(known := known[np.isnan(scores[0, known])]):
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
        pieces = map_chunks(_from_each_past, lambda some: arguments(series[some], lengths[some]), lengths, **workers)
        scores[:, known] = np.concatenate(pieces, axis=1)
        return scores
    steps = batch.starts[series] + lengths
    for step in np.unique(steps):  # all the series stop together, so that none sees another's future
        cut = np.flatnonzero(~estimates.failed & (batch.starts < step))
        now = np.flatnonzero(steps == step)
        each = _from_each_past(*arguments(cut, np.minimum(step, batch.ends[cut]) - batch.starts[cut]))
        scores[:, known[now]] = each[:, np.searchsorted(cut, series[now])]
    return scores


def _in_one_pass(model: Model, estimates: Estimates, batch: Batch, slots: Ints, level: float, **workers: Any) -> Floats:
    """As `score`, for the series with several new values, where the model has a way."""
    scores = np.full((3, len(slots)), np.nan)
    owners = series_of(batch, slots)
    counts = np.bincount(owners, minlength=len(batch))
    chosen = np.flatnonzero(counts[owners] > 1)
    chosen = chosen[np.argsort(slots[chosen])]
    series = np.flatnonzero(counts > 1)
    edges, within = offsets_of(counts[series]), (slots - batch.offsets[owners])[chosen]

    def arguments(some: Ints) -> tuple[Any, ...]:
        taken, places = batch.take(series[some]), np.repeat(np.arange(len(some)), counts[series[some]])
        theirs = taken.offsets[places] + within[edges[some[0]] : edges[some[-1] + 1]]
        return model, estimates.take(series[some]), taken, places, theirs, level

    if len(series):
        pieces = map_chunks(_from_one_pass, arguments, batch.lengths[series] * counts[series], **workers)
        scores[:, chosen] = np.concatenate(pieces, axis=1)
    return scores


def _from_one_pass(model: Model, estimates: Estimates, batch: Batch, owners: Ints, slots: Ints, level: float) -> Floats:
    scores = np.full((3, len(slots)), np.nan)
    if answer := model.one_step(estimates, batch, owners, slots):
        scores[:, answer[0]] = _point_and_limits(answer[1], level)
    return scores


def _from_each_past(
    model: Model, estimates: Estimates, past: Batch, future: Future, level: float, doubted: bool
) -> Floats:
    if doubted:
        estimates = replace(estimates, failed=estimates.failed | model.refused(estimates, past))
    return _point_and_limits(model.predict(estimates, past, future), level)


def _point_and_limits(distribution: Distribution, level: float) -> Floats:
    return np.array(list(forecast_columns(distribution, [level]).values()))[:, :, 0]
