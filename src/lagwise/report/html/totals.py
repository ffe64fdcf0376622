"""Forecast totals beside the last comparable period: the same series, and the same periods of the cycle."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.batch import Batch
from lagwise.data.calendar import Calendar
from lagwise.data.days import DAY, HOUR, MINUTE
from lagwise.data.wording import counted
from lagwise.report.html import words
from lagwise.report.html.charts import Chart, fan_chart, recent
from lagwise.workflow.outcome import Forecasts


class Comparison(NamedTuple):
    """The first `periods` forecasts are set against the values `lag` steps before them."""

    periods: int
    lag: int
    name: str  # such as "a year earlier"


def before_end(batch: Batch, series: Ints, back: Ints) -> Floats:
    """(series, back): the values that many steps before each series' first forecast, NaN before its start."""
    rows = batch.offsets[series + 1, None] - back
    values = batch.values[np.maximum(rows, 0)]
    return np.where((rows >= batch.offsets[series, None]) & np.isfinite(values), values, np.nan)


def summed(values: Floats, axis: Any = None) -> Any:
    """Of those present, and NaN where none is."""
    return np.where(np.isnan(values).all(axis), np.nan, np.nansum(values, axis))


def growth(now: Floats, before: Floats, axis: Any = None) -> Any:
    """The relative change of the sum. NaN where the earlier values cancel out, which would make it absurd."""
    base = summed(before, axis)
    return summed(now, axis) / np.where(base > summed(np.abs(before), axis) / 2, base, np.nan) - 1


def _cycles(calendar: Calendar, season: int) -> list[tuple[int, str]]:
    """Longest first. A year of days is 52 weeks, so that weekdays meet weekdays."""
    lengths: list[tuple[float, str]] = []
    if calendar.schedule or calendar.per_year:
        lengths = list(
            zip(calendar.cycles[::-1], ("week", "day") if calendar.unit == "microsecond" else ("year", "month"))
        )
    elif calendar.unit == "month":
        lengths = [(12 / calendar.size, "year")]
    elif calendar.unit == "day":
        week = (len(calendar.weekdays) or 7) / calendar.size
        lengths = [(52 * week, "year"), (week, "week")] if calendar.size <= 7 else [(364 / calendar.size, "year")]
    elif calendar.dated:
        spans = {"week": 7 * DAY, "day": DAY, "hour": HOUR, "minute": MINUTE}
        lengths = [(length / calendar.size, name) for name, length in spans.items() if length > calendar.size]
    whole = [(int(length), name) for length, name in lengths if length == int(length) > 1]
    unnamed = season > 1 and all(length % season for length, _ in whole)
    return [(season, "season")] * unnamed + whole


def choose_comparison(calendar: Calendar, season: int, horizon: int, history: float) -> Comparison | None:
    """The longest cycle that `history` periods reach back to."""
    options = []
    for length, name in _cycles(calendar, season):
        one, count = f"{'an' if name == 'hour' else 'a'} {name} earlier", -(-horizon // length)
        options.append(Comparison(horizon, count * length, one if count == 1 else f"{counted(count, name)} earlier"))
        options.append(Comparison(min(horizon, length), length, one))
    options = options or [
        Comparison(horizon, horizon, f"the {words.periods(calendar, horizon).removeprefix('1 ')} before")
    ]
    return next((option for option in options if option.lag <= history), None)


@dataclass(frozen=True)
class Totals:
    batch: Batch
    forecasts: Forecasts
    season: int

    @property
    def calendar(self) -> Calendar:
        return self.batch.calendar or Calendar()

    @property
    def point(self) -> Floats:
        return self.forecasts.columns["forecast"]

    @property
    def horizon(self) -> int:
        return self.point.shape[1]

    @cached_property
    def origin(self) -> int | None:
        """The step at which the forecasts of at least half of the series start, if there is one."""
        ends, counts = np.unique(self.batch.ends[~self.forecasts.failed], return_counts=True)
        return int(ends[counts == counts.max()][-1]) if 2 * counts.max() >= counts.sum() else None

    @cached_property
    def included(self) -> Bools:
        return ~self.forecasts.failed & (True if self.origin is None else self.batch.ends == self.origin)

    @cached_property
    def comparison(self) -> Comparison | None:
        history = float(np.quantile(self.batch.lengths[self.included], 0.5, method="higher"))
        return choose_comparison(self.calendar, self.season, self.horizon, history)

    @cached_property
    def pairs(self) -> tuple[Floats, Floats]:
        """Every series' forecasts and its earlier values, each NaN wherever the other is."""
        periods, lag, _ = self.comparison or (0, 0, "")
        now, before = (
            self.point[:, :periods],
            before_end(self.batch, np.arange(len(self.batch)), lag - np.arange(periods)),
        )
        return np.where(np.isnan(before), np.nan, now), np.where(np.isnan(now), np.nan, before)

    @cached_property
    def by_series(self) -> Floats:
        return self.point.sum(axis=1)

    @cached_property
    def changes(self) -> Floats:
        return growth(*self.pairs, axis=1)

    @property
    def total(self) -> float:
        return float(self.by_series[self.included].sum())

    @property
    def compared(self) -> tuple[float, float, float]:
        """The part of the total that has earlier values, their sum, and the change."""
        now, before = (side[self.included] for side in self.pairs)
        return float(summed(now)), float(summed(before)), float(growth(now, before))

    @property
    def whole(self) -> bool:
        """Whether every forecast in the total has an earlier value."""
        return self.pairs[0].shape[1] == self.horizon and not np.isnan(self.pairs[0][self.included]).any()

    @property
    def when(self) -> str:
        if self.origin is None:
            return f"each series' next {words.periods(self.calendar, self.horizon)}"
        return words.span(self.calendar, self.origin, self.horizon)

    @cached_property
    def _history(self) -> Floats:
        series = np.flatnonzero(self.included)
        shown = min(recent(self.horizon, self.season), int(self.batch.lengths[series].max()))
        return before_end(self.batch, series, np.arange(shown, 0, -1))

    @property
    def notes(self) -> list[str]:
        """What the total and its comparison leave out."""
        notes, failed = [], self.forecasts.failed
        if self.origin is None:
            notes.append("The series end on different dates, so the total adds forecasts for different periods.")
        elif apart := int((~self.included & ~failed).sum()):
            last = words.period(self.calendar, self.origin - 1)
            notes.append(f"Left out of the total: {apart:,} series whose history does not end in {last}.")
        if failed.any():
            notes.append(f"Left out of the total: {failed.sum():,} series with no forecast.")
        now, before, _ = self.compared
        if self.comparison and not self.whole and np.isfinite(before):
            known = ~np.isnan(self.pairs[0][self.included])
            notes.append(
                f"The change is like for like: {words.number(now)} against {words.number(before)}, for the "
                f"{known.sum():,} of {len(known) * self.horizon:,} forecasts that have an earlier value."
            )
        if len(self._history) > 1 and (partial := int(np.isnan(self._history).any(axis=1).sum())):
            notes.append(f"The chart's history adds only what was recorded: {partial:,} series began late or had gaps.")
        return notes

    def chart(self) -> Chart:
        """The limits of several series do not add up, so only a lone series gets its fan."""
        history, lone = summed(self._history, 0), len(self._history) == 1
        kept = self.forecasts.columns if lone else {"forecast": self.point}
        columns = {name: column[self.included].sum(axis=0) for name, column in kept.items()}
        if self.whole:
            columns["earlier"] = self.pairs[1][self.included].sum(axis=0)
        calendar, origin = (Calendar(), 1) if self.origin is None else (self.calendar, self.origin)
        title = f"Total of {len(self._history):,} series" if len(self.batch) > 1 else "History and forecast"
        title += f", by {words.noun(self.calendar)}" + " from each one's last value" * (self.origin is None)
        chart = fan_chart(title, calendar, origin - len(history), history, origin, columns)
        if self.whole and self.comparison:
            chart.legend[words.capital(self.comparison.name)] = "earlier"
        return chart
