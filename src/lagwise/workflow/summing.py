"""Limits for sums that a job did not ask for: over the horizon, and over series that have no hierarchy.

Limits do not add up, so a sum is forecast from its own history, and those limits are moved to the sum of the points.
"""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.batch import Batch
from lagwise.models.estimates import texts
from lagwise.workflow.outcome import Forecasts, Outcome
from lagwise.workflow.pipeline import predict_totals
from lagwise.workflow.planner import BEFORE_OVERRIDES
from lagwise.workflow.predicting import Asking, predict_panel
from lagwise.workflow.settling import moved_to
from lagwise.workflow.totals.histories import future_of_totals, totals_of
from lagwise.workflow.totals.periods import Periods
from lagwise.workflow.totals.tree import Tree


def total_of_series(
    outcome: Outcome, members: Ints, points: Floats, periods: Periods, **workers: Any
) -> tuple[Forecasts, float]:
    """For series that end together and have no hierarchy. `points` is (1, steps), the sum of their forecasts.

    Nothing reconciles that sum with the total's own forecast, so the limits reach further by the gap between the two.
    The number is how far the own forecast lies above the sum, over the horizon.
    """
    series, inputs = outcome.panel.take(members), outcome.inputs
    tree, seen = Tree.of_one_total(series.ids, np.arange(len(members))), inputs.shaped.seen.take(members)
    total = replace(series, ids=tree.ids[:1], batch=totals_of(tree, seen), notes=texts(1))
    future = future_of_totals(tree, seen, inputs.future.take(members), np.ones(len(members), np.bool_))
    own = predict_totals(outcome.job, total, future, Asking(outcome.job.question, periods), **workers)
    floors, columns = _floors(total.batch, points), outcome.forecasts.columns
    moved = _moved(own, points, floors, periods)
    gap = own.columns["forecast"] - columns.get(BEFORE_OVERRIDES, columns["forecast"])[members].sum(axis=0)
    if inputs.known.ends:  # which the total's history cannot foresee
        gap = np.zeros_like(gap)
    gaps = periods.summed(gap)
    widened = moved._replace(columns=_widened(moved.columns, gap, floors), sums=_widened(moved.sums, gaps, floors))
    return widened, float(gaps.sum())


def _widened(columns: dict[str, Floats], gap: Floats, floors: Floats) -> dict[str, Floats]:
    reach = {"lo_": np.minimum(gap, 0), "hi_": np.maximum(gap, 0)}
    return {name: np.maximum(values + reach.get(name[:3], 0), floors) for name, values in columns.items()}


def horizon_limits(outcome: Outcome, rows: Ints, periods: Periods, **workers: Any) -> dict[str, Floats]:
    """The sum over the horizon with its limits, for these rows of the outcome, in order. `periods` is of every row."""
    job, (_, known, shaped, future, estimates, stale) = outcome.job, outcome.inputs
    count = outcome.tree.totals if outcome.tree else 0
    totals, series = rows[rows < count], rows[rows >= count]
    points, pieces = outcome.forecasts.columns["forecast"], []
    lowest = reduce(np.fmin, outcome.forecasts.columns.values())  # a sum may go below zero if its periods' limits do
    if len(totals) and outcome.tree and shaped.totals_seen:
        selling = ~outcome.forecasts.failed[count:] & ~shaped.ended
        ahead = future_of_totals(outcome.tree, shaped.series.batch, future, selling).take(totals)
        panel = replace(shaped.series, ids=outcome.tree.ids[:count], batch=shaped.totals_seen, notes=texts(count))
        panel = panel.take(totals)
        own = predict_totals(job, panel, ahead, Asking(job.question, periods.take(totals)), **workers)
        pieces.append(_moved(own, points[totals], _floors(panel.batch, lowest[totals]), periods.take(totals)))
    if len(series):
        places = series - count
        seen = replace(shaped.series, batch=shaped.seen).take(places)
        asking = Asking(job.question, periods.take(series), known.limits if known.bounds else None)
        fitted = None if estimates is None else estimates.take(places)
        own = predict_panel(
            job.model, seen, future.take(places), asking, fitted, None if stale is None else stale[places], **workers
        )
        pieces.append(_moved(own, points[series], _floors(seen.batch, lowest[series]), periods.take(series)))
    return {name: sums[:, 0] for name, sums in Forecasts.concat(pieces).sums.items()}


def _floors(history: Batch, ahead: Floats) -> Floats:
    return np.where((history.reduce(np.fmin) < 0) | (ahead < 0).any(axis=1), -np.inf, 0.0)[:, None]


def _moved(own: Forecasts, points: Floats, floors: Floats, periods: Periods) -> Forecasts:
    sums = periods.summed(points)
    none: Bools = np.zeros((len(points), 1), np.bool_)
    return own._replace(
        columns=moved_to(own.columns, points, none, floors, np.inf), sums=moved_to(own.sums, sums, none, floors, np.inf)
    )
