"""The earlier period that a forecast is set against, and sums that allow for gaps."""

from typing import Any, NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.data.batch import Batch
from lagwise.data.calendar import Calendar
from lagwise.data.days import DAY, HOUR, MINUTE
from lagwise.data.wording import counted
from lagwise.report.html import words


class Comparison(NamedTuple):
    """The first `periods` forecasts are set against the values `lag` steps before them."""

    periods: int
    lag: int
    name: str  # such as "a year earlier"

    @property
    def when(self) -> str:
        """To follow an amount."""
        return f"in {self.name}" if self.name.startswith("the ") else self.name


def window(batch: Batch, firsts: Ints, count: int) -> Floats:
    """(series, count): each series' values from its step in `firsts`, and NaN outside it."""
    slots = (firsts - batch.starts)[:, None] + np.arange(count)
    values = batch.values[batch.offsets[:-1, None] + np.clip(slots, 0, batch.lengths[:, None] - 1)]
    values[(slots < 0) | (slots >= batch.lengths[:, None]) | np.isinf(values)] = np.nan
    return values


def mean(values: Floats) -> Floats:
    """Of each row's values that are present."""
    return np.nansum(values, axis=1) / np.isfinite(values).sum(axis=1)


def summed(values: Floats, axis: Any = None) -> Any:
    """Of those present, and NaN where none is. Without an axis it is a number, not an array."""
    return np.where(np.isnan(values).all(axis), np.nan, np.nansum(values, axis))[()]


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
    options = options or [Comparison(horizon, horizon, f"the {words.stretch(calendar, horizon)} before")]
    return next((option for option in options if option.lag <= history), None)
