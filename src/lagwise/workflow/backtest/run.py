"""Running a backtest: every model forecasts every series from several past origins."""

from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from lagwise.arrays import Floats, Ints, Texts
from lagwise.data.batch import Batch
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.data.reading.read import step_of
from lagwise.errors import MAX_HORIZON, InputError, whole_number
from lagwise.models.baselines import SeasonalNaive
from lagwise.models.contract import Model
from lagwise.models.forecast import DEFAULT_LEVELS, as_levels, column_names, forecast_columns
from lagwise.models.rolling import actuals, origins, rolling_forecasts
from lagwise.stats.metrics import naive_scales
from lagwise.workflow.backtest.leaderboard import BASELINE, Backtest, Plan, Run
from lagwise.workflow.backtest.planned import planned_backtest
from lagwise.workflow.job import Question, Season, Source, as_panel, chosen_model, informed
from lagwise.workflow.knowledge.known import Knowledge, Known
from lagwise.workflow.memory import MAX_ROWS, require_room
from lagwise.workflow.parallel import map_chunks
from lagwise.workflow.shaping import Shaped


def backtest(
    data: Any,
    models: Sequence[Model | str] | dict[str, Model | str] | Model | str | None = None,
    horizon: int | None = None,
    windows: int | None = None,
    *,
    step: int | None = None,
    history: int | None = None,
    refit: bool = True,
    cutoff: Any = None,
    levels: float | Iterable[float] | None = DEFAULT_LEVELS,
    per: str | int | None = None,
    season: Season = None,
    holidays: str | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Backtest:
    """Forecast each series from earlier origins, and score the models beside seasonal naive.

    There are `windows` origins (3 by default), `step` periods apart (by default the horizon), and the last window ends
    at each series' last value. `cutoff` makes one hold-out instead: it is the last date of history, and the horizon
    then defaults to the rest. `history` fits on only that many recent periods. `refit=False` estimates at the first
    origin and then only updates the states. `models` may be a dict, whose keys name them.

    `per`, `hierarchy` and the planner's other knowledge are as in `lagwise.forecast`; totals are then scored.
    """
    named = named_models(models, season, holidays)
    knowledge = Knowledge.taken_from(options)
    reading = ReadOptions.of(options)
    source = Source(as_panel(data, knowledge.reading(reading), season, executor))
    panel, known, _ = informed(source, knowledge, reading)
    shaped = Shaped.of(panel, known)
    for model in named.values():
        model.check_regressors(panel.batch)
    cuts, horizon = _cuts(shaped.whole, horizon, windows, step, cutoff, reading)
    history = None if history is None else whole_number("history", history)
    plan = Plan(horizon, step or horizon, history, bool(refit), as_levels(levels), Question(horizon, per=per).per)
    return backtest_from(named, panel, known, shaped, cuts, plan, threads=threads, executor=executor)


def backtest_from(
    named: dict[str, Model], panel: Panel, known: Known, shaped: Shaped, cuts: Ints, plan: Plan, **workers: Any
) -> Backtest:
    """`cuts` are the origins of the shaped totals and series, as (windows, series)."""
    horizon = plan.horizon
    if shaped.tree:  # totals add up only from common origins
        starts = shaped.whole.batch.starts
        cuts = np.maximum(cuts[cuts[:, 0] > 0][:, :1] + starts[0] - starts, 0)
    rows, cure = cuts.size * horizon * (len(named) + 1), "Use fewer windows, models or series."
    require_room(rows, ids=0, numbers=len(column_names(plan.levels)), cure=cure)
    actual = actuals(shaped.whole.batch, cuts, horizon)
    if not (np.isfinite(actual).any(axis=2) & (cuts > 0)).any():
        raise InputError(
            f"No series has values on both sides of an origin: the longest has {panel.batch.lengths.max()} periods, "
            f"and the horizon is {horizon}. Shorten the horizon, or move the cutoff if there is one."
        )

    if plan.per or replace(known, flag_column=None, excluded=()):
        return planned_backtest(named | {BASELINE: _Baseline()}, panel, known, shaped, cuts, plan, **workers)

    whole = any(model.joint for model in named.values())
    batch = panel.named(whole)

    def arguments(series: Ints) -> tuple[Any, ...]:
        return list(named.values()), batch.take(series), cuts[:, series], plan

    pieces = map_chunks(_backtest_batch, arguments, panel.batch.lengths, whole=whole, **workers)
    runs = {name: Run.concat([piece[0][i] for piece in pieces]) for i, name in enumerate([*named, BASELINE])}
    return Backtest(panel, plan, cuts, actual, np.concatenate([piece[1] for piece in pieces], axis=2), runs)


def named_models(models: Any, season: Season, holidays: str | None) -> dict[str, Model]:
    listed = (
        list(models.values()) if isinstance(models, dict) else models if isinstance(models, list | tuple) else [models]
    )
    specs = [chosen_model(model, season) for model in listed]
    counts = Counter(type(spec) for spec in specs)
    names = [repr(spec) if counts[type(spec)] > 1 or spec.parts else type(spec).__name__ for spec in specs]
    named = {}
    for name, spec in zip(map(str, models) if isinstance(models, dict) else names, specs):
        if spec != chosen_model(SeasonalNaive(), season):
            named[repr(spec) if name == BASELINE else name] = chosen_model(spec, None, holidays)
    return named


def _cuts(panel: Panel, horizon: Any, windows: Any, step: Any, cutoff: Any, options: ReadOptions) -> tuple[Ints, int]:
    batch = panel.batch
    if cutoff is None:
        horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
        step = horizon if step is None else whole_number("step", step)
        windows = whole_number("windows", 3 if windows is None else windows, 1, MAX_ROWS // (len(batch) * horizon))
        return origins(batch, horizon, min(windows, int(batch.lengths.max()) // step + 1), step), horizon
    if windows not in (None, 1) or step is not None:
        raise InputError("A cutoff makes one hold-out. Leave out windows and step, or leave out the cutoff.")
    first = step_of(cutoff, "--cutoff", panel.calendar, options) + 1
    horizon = max(int(batch.ends.max()) - first, 1) if horizon is None else horizon
    cuts = np.where(first < batch.ends, np.maximum(first - batch.starts, 0), 0)
    return cuts[None], whole_number("horizon", horizon, 1, MAX_HORIZON)


def _backtest_batch(models: list[Model], batch: Batch, cuts: Ints, plan: Plan) -> tuple[list[Run], Floats]:
    """Each model's run, then the baseline's; and the scales of MASE and RMSSE, (2, windows, series)."""
    runs = [_run(model, batch, cuts, plan) for model in models]
    scales = np.full((2, *cuts.shape), np.nan)
    return [*runs, _run(_Baseline(), batch.without_regressors(), cuts, replace(plan, refit=True), scales)], scales


def _run(model: Model, batch: Batch, cuts: Ints, plan: Plan, scales: Floats | None = None) -> Run:
    columns = {name: np.full((*cuts.shape, plan.horizon), np.nan) for name in column_names(plan.levels)}
    labels: Texts = np.full(cuts.shape, "", object)
    notes = labels.copy()
    for number, series, past, estimates, forecast in rolling_forecasts(
        model, batch, cuts, plan.horizon, plan.history, plan.refit
    ):
        for name, column in forecast_columns(forecast, plan.levels).items():
            columns[name][number, series] = column
        labels[number, series], notes[number, series] = estimates.labels, model.notes(estimates, past)
        if scales is not None:
            scales[:, number, series] = naive_scales(past, np.maximum(estimates.seasons, 1))
    return Run(columns, labels, notes)


class _Baseline(SeasonalNaive):
    """Plain naive where the history is too short, so that the baseline never costs the others a point."""

    def _with_seasons(self, batch: Batch) -> Batch:
        batch = super()._with_seasons(batch)
        return replace(batch, seasons=np.where(batch.lengths > batch.seasons, batch.seasons, 1))
