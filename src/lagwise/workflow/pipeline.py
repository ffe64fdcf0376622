"""The one pipeline: read, fit, predict distributions, ask them, reconcile, write.

The call, the command, saved fits, the report, and each bucket of a streamed or distributed table go through `run`.
Stock levels and the backtests of plans join at `forecast_source`.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lagwise.arrays import Bools, Ints, Texts
from lagwise.data.batch import Future
from lagwise.data.closed_days import open_periods, skipping_notes
from lagwise.data.panel import Panel
from lagwise.data.reading.read import load_future
from lagwise.errors import InputError
from lagwise.models.estimates import Estimates, join_notes, texts
from lagwise.workflow.job import Job, chosen_model, countries_of
from lagwise.workflow.knowledge.known import Known
from lagwise.workflow.knowledge.rules import is_table
from lagwise.workflow.memory import require_room
from lagwise.workflow.outcome import Forecasts, Inputs, Outcome, steps_shown
from lagwise.workflow.predicting import Asking, Stretches, estimate_panel, predict_panel
from lagwise.workflow.settling import settled
from lagwise.workflow.shaping import Shaped
from lagwise.workflow.totals.histories import future_of_totals
from lagwise.workflow.totals.periods import Periods
from lagwise.workflow.totals.reconcile import NEED_RESIDUALS

MOST_RESIDUALS = 1000  # periods


def run(job: Job, data: Any, future: Any = None, *, partial: bool = False, **workers: Any) -> Outcome:
    """Forecast a table, a panel or saved fits. `workers` goes to `map_chunks`.

    It is an error if no series has a forecast, unless the data are `partial`: one bucket among several.
    """
    source = job.read(data, workers.get("executor"))[0]
    outcomes = {name: forecast_source(job, *source, table, **workers) for name, table in scenarios_in(future).items()}
    outcome = Outcome.of_scenarios(outcomes) if len(outcomes) > 1 else next(iter(outcomes.values()))
    if not partial:
        plain = outcome.plain()
        require_some(plain.panel, plain.forecasts.failed, plain.forecasts.notes)
    return outcome


def scenarios_in(future: Any) -> dict[str, Any]:
    """The tables of future regressors by name. Several come as a dict, or as a list."""
    if isinstance(future, Mapping) and future and all(map(is_table, future.values())):
        return {str(name): table for name, table in future.items()}
    if isinstance(future, list | tuple) and future and all(map(is_table, future)):
        names = [Path(table).stem if isinstance(table, str | os.PathLike) else "" for table in future]
        numbered = not all(names) or len(set(names)) < len(names)
        return {str(place + 1) if numbered else names[place]: table for place, table in enumerate(future)}
    return {"": future}


def forecast_source(
    job: Job,
    panel: Panel,
    known: Known,
    estimates: Estimates | None,
    future: Any,
    stretches_of: Callable[[Shaped, Ints], Stretches] | None = None,
    **workers: Any,
) -> Outcome:
    """`future` is a table, or a `Future` for the panel's own series, in which case no holiday is skipped."""
    model, horizon = job.model, job.question.horizon
    model.check_regressors(panel.batch)
    shaped = Shaped.of(panel, known)
    whole, tree = shaped.whole, shaped.tree
    totals = tree.totals if tree else 0
    cure = "Shorten the horizon, or forecast the series in parts."
    require_room(len(whole) * horizon, ids=whole.ids.width, numbers=len(job.question.columns), cure=cure)

    lacking: dict[int, str] = {}
    opened = None if isinstance(future, Future) else _open_periods(job, shaped)
    if opened is not None:
        whole = replace(whole, notes=join_notes(whole.notes, skipping_notes(opened)))
    if isinstance(future, Future):
        ahead = future.take(shaped.sources)
    else:
        needed = None if opened is None else opened[totals:]
        steps = horizon if opened is None else opened.shape[1]
        ahead, lacking = load_future(shaped.series, future, steps, job.reading, needed)

    shown, stretches = steps_shown(whole.batch, horizon, opened), None
    if stretches_of:
        stretches = stretches_of(shaped, shown)
    elif job.question.per:
        stretches = Periods.of(whole.batch, job.question.per, shown)
    asking = Asking(job.question, stretches)
    if known.reconcile in NEED_RESIDUALS:
        count = min(int(whole.batch.lengths.max()), MOST_RESIDUALS)
        asking = replace(asking, residuals=(int(whole.batch.ends.max()) - count, count))

    seen = replace(shaped.series, batch=shaped.seen)
    stale = None if estimates is None else shaped.changed
    if estimates is not None:
        estimates = estimates.take(shaped.sources)
    elif model.joint:
        estimates = estimate_panel(model, seen, **workers)
    of_series = replace(asking.take(np.arange(totals, len(whole))), bounds=known.limits if known.bounds else None)
    forecasts = predict_panel(model, seen, ahead, of_series, estimates, stale, **workers).without(lacking)
    if tree and shaped.totals_seen:
        sums = replace(seen, ids=tree.ids[:totals], batch=shaped.totals_seen, notes=texts(totals))
        mean = future_of_totals(tree, shaped.series.batch, ahead, ~forecasts.failed & ~shaped.ended)
        above = predict_totals(job, sums, mean, asking.take(np.arange(totals)), **workers)
        forecasts = Forecasts.concat([above, forecasts])
    inputs = Inputs(panel, known, shaped, ahead, estimates, stale)
    return Outcome(job, whole, settled(forecasts, shaped, known, stretches), inputs, opened, tree)


def predict_totals(job: Job, sums: Panel, future: Future, asking: Asking, **workers: Any) -> Forecasts:
    """The default stands in where the model cannot take a total. A model of all the series together can take none."""
    default = chosen_model(None, job.season)
    forecasts = predict_panel(default if job.model.joint else job.model, sums, future, asking, **workers)
    if not len(again := np.flatnonzero(forecasts.failed)):
        return forecasts
    some = sums.take(again)
    others = predict_panel(default, some, future.take(again), asking.take(again), **workers)
    order = np.arange(len(sums))
    order[again] = len(sums) + np.arange(len(again))
    return Forecasts.concat([forecasts, others]).take(order)


def _open_periods(job: Job, shaped: Shaped) -> Bools | None:
    """A hierarchy skips the holidays that its grand total does, so that all its rows have the same dates."""
    horizon, countries = job.question.horizon, countries_of(job.model)
    if shaped.totals is None:
        return open_periods(shaped.series.batch, horizon, countries)
    opened = open_periods(shaped.totals.take(np.array([0])), horizon, countries)
    return None if opened is None else np.repeat(opened, len(shaped.totals) + len(shaped.series), axis=0)


def require_some(panel: Panel, failed: Bools, notes: Texts) -> None:
    """One series never stops a panel, but if all of them fail there is nothing to return."""
    if failed.all():
        others = f"None of the {len(panel):,} series can be forecast. " if len(panel) > 1 else ""
        raise InputError(f"{others}{panel.name(0)}: {notes[0]}")
