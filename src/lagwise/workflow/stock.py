"""Stock levels: the demand over a lead time, and the stock that covers it."""

import math
import warnings
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lagwise.arrays import Floats, Ints
from lagwise.data.panel import Panel
from lagwise.data.wording import listed
from lagwise.errors import MAX_HORIZON, InputError
from lagwise.models.contract import Model
from lagwise.workflow.job import Job, Question, Season
from lagwise.workflow.knowledge.columns import latest
from lagwise.workflow.outcome import Outcome, steps_shown, text_column
from lagwise.workflow.pipeline import forecast_source, require_some
from lagwise.workflow.shaping import Shaped
from lagwise.workflow.store.saved import opened_source

PATHS = 4000
USUAL_SERVICE = 95
_HALVINGS = 30
Setting = float | str | None


@dataclass(frozen=True)
class Cover:
    """For each series, the periods that its stock must cover, and how surely."""

    ahead: Ints  # (series, horizon): the steps that count
    periods: Floats  # the lead time and the review period together; a fraction takes that share of a period
    cycle: Floats  # the periods between orders, for a fill rate; NaN for a service level
    share: Floats
    paths: int = PATHS

    def take(self, series: Ints) -> "Cover":
        return Cover(self.ahead[series], self.periods[series], self.cycle[series], self.share[series])

    def _over(self, values: Floats, periods: Floats) -> Floats:
        weights = np.zeros((len(values), values.shape[-1]))
        np.put_along_axis(weights, self.ahead, np.clip(periods[:, None] - np.arange(self.ahead.shape[1]), 0, 1), axis=1)
        return np.cumsum(values * weights.reshape(len(values), *[1] * (values.ndim - 2), -1), axis=-1)[..., -1]

    def summed(self, values: Floats) -> Floats:
        return self._over(values, self.periods)[..., None]

    def answer(self, paths: Floats, question: Question) -> dict[str, Floats]:
        demands = self._over(paths, self.periods)
        ranks = np.ceil(self.share * demands.shape[1]).astype(np.int64)[:, None] - 1
        points = np.take_along_axis(np.sort(demands, axis=1), ranks, axis=1)[:, 0]
        if not np.isnan(self.cycle).all():
            points = _for_fill_rate(demands, self._over(paths, self.periods - self.cycle), self.share)
        whole = (paths % 1 == 0).all(axis=(1, 2))
        return {"reorder_point": np.where(whole, np.ceil(points - 1e-6) + 0.0, points)[:, None]}  # not -0.0


def _for_fill_rate(demands: Floats, earlier: Floats, share: Floats) -> Floats:
    """The least stock that meets this `share` of the last cycle's demand (Silver and Bischak 2011)."""
    allowed = (1 - share) * (demands - earlier).mean(axis=1)
    low, high = np.zeros(len(demands)), np.maximum(demands.max(axis=1), 0)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        unmet = np.mean(np.maximum(demands - middle[:, None], 0) - np.maximum(earlier - middle[:, None], 0), axis=1)
        low, high = np.where(unmet > allowed, middle, low), np.where(unmet > allowed, high, middle)
    return high


class StockLevels(NamedTuple):
    outcome: Outcome  # with any totals
    cover: Cover  # of the same rows
    table: pl.DataFrame
    reviewed: bool  # whether orders are placed at intervals, so that a reorder point is the level to order up to


def stock(
    data: Any,
    lead_time: float | str,
    service: Setting = None,
    *,
    fill_rate: Setting = None,
    review: float | str = 0,
    model: Model | str | None = None,
    season: Season = None,
    holidays: str | None = None,
    future: Any = None,
    threads: int | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Any:
    """Each series' demand over its lead time and review period, its safety stock, and its reorder point.

    `service` is the chance of no stock-out in a cycle, in percent (95 by default); `fill_rate` is instead the share of
    demand to meet from stock. Those two, `lead_time` and `review` are numbers, or name columns of the table. Times are
    in the table's periods. `data` may be saved fits, and the other arguments are those of `lagwise.forecast`.
    """
    settings = {"lead_time": lead_time, "service": service, "fill_rate": fill_rate, "review": review}
    options |= {"model": model, "season": season, "holidays": holidays}
    levels = stock_levels(data, settings, future, options, threads=threads, executor=executor)
    return levels.outcome.panel.deliver(levels.table)


def stock_levels(
    data: Any,
    settings: dict[str, Setting],
    future: Any,
    options: dict[str, Any],
    tell: Callable[[str], None] = warnings.warn,
    **workers: Any,
) -> StockLevels:
    if settings["service"] is not None and settings["fill_rate"] is not None:
        raise InputError("Give --service or --fill-rate, not both: each says how much stock is enough.")
    for name in ("levels", "quantiles", "per", "wide", "whole", "horizon"):
        if name in options:
            raise InputError(f"Stock levels have no {name}. Leave it out.")
    data, future, options = opened_source(data, future, options, tell, **workers)
    job = Job.of(horizon=1, levels=None, **options)
    columns = {name: given for name, given in settings.items() if isinstance(given, str)}
    (panel, known, estimates), cells = job.read(data, workers.get("executor"), tuple(columns.values()))
    found = {name: latest(panel, cells[column]) for name, column in columns.items()}
    target = "service" if settings["fill_rate"] is None else "fill_rate"
    lead_time, review, percent = (
        _checked(name, found.get(name, settings[name]), panel) for name in ("lead_time", "review", target)
    )
    periods = lead_time + review
    cycle = np.minimum(np.maximum(review, 1), periods) if target == "fill_rate" else np.full(len(panel), np.nan)

    def cover(shaped: Shaped, ahead: Ints) -> Cover:
        series = np.append(np.zeros(len(ahead) - len(shaped.sources), np.int64), shaped.sources)  # totals first
        return Cover(ahead, periods[series], cycle[series], percent[series] / 100)

    job = replace(job, question=Question(math.ceil(periods.max()), ()))
    whole = forecast_source(job, panel, known, estimates, future, cover, **workers)
    outcome, ahead = whole.plain(), steps_shown(whole.panel.batch, job.question.horizon, whole.opened)
    forecasts, series = outcome.forecasts, np.arange(len(outcome.panel))
    require_some(outcome.panel, forecasts.failed, forecasts.notes)
    demand, point = (forecasts.sums[name][:, 0] for name in ("forecast", "reorder_point"))
    result = {"demand": demand, "safety_stock": point - demand, "reorder_point": point}
    table = outcome.panel.table(series, None, result | {"note": text_column(outcome.notes, series)})
    return StockLevels(whole, cover(whole.inputs.shaped, ahead), table, bool(review.any()))


def _checked(name: str, given: Any, panel: Panel) -> Floats:
    """A number for each series."""
    flag, percent = "--" + name.replace("_", "-"), name in ("service", "fill_rate")
    if given is None and name == "service":
        given = USUAL_SERVICE
    if isinstance(given, bool) or not isinstance(given, Real | np.ndarray):
        raise InputError(f"{flag} takes a number, or the name of a column, but it is {given!r}.")
    values = np.broadcast_to(np.asarray(given, float), len(panel))
    if percent:
        right, rule = (values > 1) & (values < 100), "a percentage above 1 and under 100, such as 95"
    elif name == "review":
        right, rule = (
            (values >= 0) & (values <= MAX_HORIZON / 2),
            "a number of periods, or 0 if stock is always watched",
        )
    else:
        right, rule = (values > 0) & (values <= MAX_HORIZON / 2), "a number of periods above zero, such as 4 or 0.5"
    if len(wrong := np.flatnonzero(~right)):
        cases = [f"{'blank' if np.isnan(values[i]) else format(values[i], 'g')} for {panel.name(i)}" for i in wrong[:3]]
        found = f"{given:g}" if isinstance(given, Real) else listed(cases, len(wrong))
        raise InputError(f"{flag} must be {rule}, but it is {found}.")
    return values
