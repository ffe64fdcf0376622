"""Backtests of a whole plan: at each origin the pipeline runs as it would have then, totals and knowledge included."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.data.batch import Batch
from lagwise.data.panel import Panel
from lagwise.models.contract import Model, overwritten
from lagwise.models.estimates import Estimates
from lagwise.models.rolling import actuals, known_future
from lagwise.stats.metrics import naive_scales
from lagwise.workflow.backtest.leaderboard import Backtest, Plan, Run
from lagwise.workflow.job import Job, Question
from lagwise.workflow.knowledge.known import Known
from lagwise.workflow.outcome import Outcome
from lagwise.workflow.pipeline import forecast_source
from lagwise.workflow.predicting import estimate_panel
from lagwise.workflow.shaping import Shaped
from lagwise.workflow.totals.periods import Periods


def planned_backtest(
    models: dict[str, Model], panel: Panel, known: Known, shaped: Shaped, cuts: Ints, plan: Plan, **workers: Any
) -> Backtest:
    """`cuts` are of the totals and then the series. The last model is the baseline, which knows only the hierarchy."""
    whole, first_steps = shaped.whole, np.tile(panel.batch.starts, (len(cuts), 1))
    if shaped.tree:
        first_steps[:] = cuts[:, :1] + whole.batch.starts[0]
    else:  # a newcomer with no rows names its model as its source, and must not move that one's origin
        own = shaped.series.batch.observed > 0
        first_steps[:, shaped.sources[own]] = (cuts + whole.batch.starts)[:, own]
    actual, scales, runs = actuals(whole.batch, cuts, plan.horizon), np.full((2, *cuts.shape), np.nan), {}
    actual[cuts == 0] = np.nan
    question = Question(plan.horizon, plan.levels, per=plan.per)
    for place, (name, model) in enumerate(models.items()):
        baseline = place == len(models) - 1
        data = replace(panel, batch=panel.batch.without_regressors()) if baseline else panel
        told = replace(known, reconcile="bottom-up", overrides=None, ends=None) if baseline else known
        windows = []
        for number, outcome in enumerate(_outcomes(Job(model, question), data, told, first_steps, plan, **workers)):
            forecasts, periods, past = outcome.forecasts, outcome.periods, outcome.panel.batch
            columns = {name: forecasts.columns[name] for name in question.columns}
            if periods:
                columns = {name: _at_last_steps(forecasts.sums[name], periods) for name in columns}
            windows.append((columns, forecasts.labels, outcome.notes))
            if baseline:
                scales[:, number] = naive_scales(past, np.maximum(past.seasons, 1))
            if baseline and periods:
                actual[number] = _at_last_steps(periods.summed(actual[number]), periods)
                scales[:, number] *= plan.horizon / (periods.places[:, -1] + 1)
        columns = {name: np.stack([window[0][name] for window in windows]) for name in question.columns}
        runs[name] = Run(columns, np.stack([window[1] for window in windows]), np.stack([w[2] for w in windows]))
    return Backtest(whole, plan, cuts, actual, scales, runs, shaped.tree)


def _outcomes(job: Job, panel: Panel, known: Known, first_steps: Ints, plan: Plan, **workers: Any) -> Iterator[Outcome]:
    batch, model, every = panel.batch, job.model, np.arange(len(panel))
    kept, skip = Estimates.none(len(batch)), np.zeros(len(batch), np.int64)
    for firsts in first_steps:
        cuts = np.clip(firsts - batch.starts, 0, batch.lengths)
        fresh = every if plan.refit else np.flatnonzero(kept.failed)
        if plan.history:
            skip[fresh] = np.clip(firsts - batch.starts - plan.history, 0, np.maximum(cuts - 1, 0))[fresh]
        past, estimates = replace(panel, batch=_before(batch, skip, cuts, firsts)), None
        if not plan.refit:
            if len(fresh):
                kept = overwritten(kept, fresh, estimate_panel(model, past, fresh, **workers))
            estimates = model.still_valid(kept, past.named(model.joint))
        yield forecast_source(job, past, known, estimates, known_future(batch, every, cuts, plan.horizon), **workers)


def _before(batch: Batch, skip: Ints, cuts: Ints, firsts: Ints) -> Batch:
    """A series that has not started yet is one blank period, so that every window has the same rows."""
    past = batch.windows(np.arange(len(batch)), skip, np.maximum(cuts - skip, 1))
    values = np.where(np.repeat(cuts == 0, past.lengths), np.nan, past.values)
    return replace(past, values=values, starts=np.where(cuts == 0, firsts - 1, past.starts))


def _at_last_steps(sums: Floats, periods: Periods) -> Floats:
    """(series, horizon): each total at the last step of its period, and NaN at the others."""
    last = np.diff(periods.places, axis=1, append=periods.count) > 0
    return np.where(last, np.take_along_axis(sums, periods.places, axis=1), np.nan)
