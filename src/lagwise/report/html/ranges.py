"""The limits of the page's sums: of its total period by period, and of each row over the horizon and by `per`."""

from typing import Any, NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.report.html import words
from lagwise.report.html.charts import levels_of
from lagwise.report.html.listing import Sums, tracks_of
from lagwise.report.html.outlook import Outlook
from lagwise.workflow.outcome import Forecasts, steps_shown
from lagwise.workflow.summing import horizon_limits, total_of_series
from lagwise.workflow.totals.periods import WHOLE_HORIZON, Periods

ALL_RANGED = 500  # series; with more, only the featured ones get a range over the horizon
MOST_TOTALS_RANGED = 5000


class Ranges(NamedTuple):
    """The dicts have the names of a forecast table's columns, and the page's rows."""

    by_step: dict[str, Floats]
    over_horizon: dict[str, Floats]  # NaN where there is none
    gap: float  # how far an added total's own forecast lies above the sum of its series


def ranges_of(outlook: Outlook, featured: Ints, **workers: Any) -> Ranges:
    outcome, question, added = outlook.outcome, outlook.outcome.job.question, int(outlook.added_total)
    names = [f"{side}_{level}" for level in levels_of(outlook.columns) for side in ("lo", "hi")]
    by_step, sums = dict(outlook.columns), {name: np.full(len(outlook.point), np.nan) for name in names}
    gap = 0.0
    if added and len(question.columns) > 1:
        total, gap = _total(outlook, WHOLE_HORIZON[0], workers)
        for name in question.columns[1:]:
            limits = np.where(np.isnan(outlook.point[:1]), np.nan, total.columns[name])
            by_step[name] = np.concatenate([limits, by_step[name][1:]])
        for name in names:
            sums[name][0] = total.sums[name][0, 0]
    if question.per in WHOLE_HORIZON:
        for name in names:
            sums[name][added:] = outcome.forecasts.sums[name][:, 0]
    elif outlook.point.shape[1] == 1:  # sample paths would give the same range again, but only roughly
        sums = {name: by_step[name][:, 0].copy() for name in names}
    elif names and len(rows := _ranged(outlook, featured)):
        batch = outcome.panel.batch
        periods = Periods.of(batch, WHOLE_HORIZON[0], steps_shown(batch, outlook.horizon, outcome.opened))
        found = horizon_limits(outcome, rows, periods, **workers)
        for name in names:
            sums[name][added + rows] = found[name]
    for values in sums.values():
        values[outlook.totals :][outlook.ended] = np.nan
    return Ranges(by_step, sums, gap)


def _ranged(outlook: Outlook, featured: Ints) -> Ints:
    """The outcome's rows. A model of all the series together can forecast no fewer."""
    count, totals = len(outlook.series), len(outlook.outcome.panel) - len(outlook.series)
    series = np.arange(count) if count <= ALL_RANGED else np.sort(featured)
    if outlook.outcome.job.model.joint and len(series) < count:
        series = series[:0]
    return np.append(np.arange(min(totals, MOST_TOTALS_RANGED)), totals + series)


def _total_periods(outlook: Outlook, per: str) -> Periods:
    shown = np.flatnonzero(np.isfinite(outlook.point[0]))[None]
    return Periods.of(outlook.panel.batch.take(np.array([0])), per, shown)


def _total(outlook: Outlook, per: str, workers: dict[str, Any]) -> tuple[Forecasts, float]:
    members, points = np.flatnonzero(outlook.included), np.nan_to_num(outlook.point[:1])
    return total_of_series(outlook.outcome, members, points, _total_periods(outlook, per), **workers)


def sums_by_period(outlook: Outlook, **workers: Any) -> Sums | None:
    """What `per` asked for, as in the table that is written."""
    outcome, per, added = outlook.outcome, outlook.outcome.job.question.per, int(outlook.added_total)
    if per is None or per in WHOLE_HORIZON or (periods := outcome.periods) is None:
        return None
    plan, sizes = outcome.plan, periods.sizes()
    columns = {name: outlook.with_total(values) for name, values in plan.columns.items()}
    if added:
        own = _total(outlook, per, workers)[0].sums
        count = min(own["forecast"].shape[1], periods.count)
        so_far = columns["forecast"][0, :count] - own["forecast"][0, :count]
        for name in outcome.job.question.columns[1:]:
            columns[name][0] = np.nan
            columns[name][0, :count] = own[name][0, :count] + so_far
    calendar = periods.calendar or outlook.calendar

    def labels(row: int) -> list[str]:
        row = row - added if row >= added else int(outlook.included.argmax())
        steps, counts = plan.steps[row].tolist(), sizes[row][sizes[row] > 0].tolist()
        if periods.calendar is None:
            texts = [words.span(calendar, step, count) for step, count in zip(steps, counts)]
        else:
            texts = [words.period(calendar, step) for step in steps[: len(counts)]]
        if periods.before[row]:
            texts[0] += f", with {words.periods(outlook.calendar, int(periods.before[row]))} of actual values"
        if periods.after[row] and periods.calendar:
            texts[-1] += f", only its first {words.stretch(outlook.calendar, counts[-1])}"
        return texts

    unit = words.noun(calendar) if periods.calendar else words.periods(calendar, int(per))
    return Sums(f"Totals by {unit}", labels, tracks_of(columns))
