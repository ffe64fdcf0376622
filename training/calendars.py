"""The calendars that the network learns on, and one table of dates for them all."""

from functools import cache
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Ints
from lagwise.models.pretrained.dates import table_of_periods


class Frequency(NamedTuple):
    short: int
    long: float
    usual_horizon: int
    real_share: float  # of the examples, in percent
    simulated_share: float


FREQUENCIES = {
    "1y": Frequency(1, 1, 7, 5, 2.5),
    "1q": Frequency(1, 4, 8, 6, 1.5),
    "1mo": Frequency(1, 12, 16, 18, 11),
    "1w": Frequency(1, 52.18, 16, 10, 8),
    "1d": Frequency(7, 365.25, 36, 15, 11),
    "weekdays": Frequency(5, 260.89, 25, 0.6, 0.6),
    "1h": Frequency(24, 168, 72, 7, 2.2),
    "30m": Frequency(48, 336, 96, 1.5, 0.3),
    "15m": Frequency(96, 672, 120, 0.3, 0.1),
    "5m": Frequency(288, 2016, 288, 0.15, 0.05),
    "4h": Frequency(6, 42, 24, 0.3, 0.1),
    "other": Frequency(1, 0, 16, 0, 2.5),  # any one season, drawn for each series
}
_FIRST, _LAST = np.datetime64("1950-01-01"), np.datetime64("2040-01-01")


@cache
def period_starts(frequency: str) -> Ints:
    """The first day of each period; empty for a frequency whose dates the network does not read."""
    days = np.arange(_FIRST, _LAST)
    if frequency in ("1mo", "1q"):
        days = np.unique(days.astype("M8[M]"))[:: 1 if frequency == "1mo" else 3].astype("M8[D]")
    elif frequency == "1w":  # weeks from each weekday in turn
        days = np.concatenate([days[first::7] for first in range(7)])
    elif frequency == "weekdays":
        days = days[np.is_busday(days)]
    elif frequency != "1d":
        days = days[:0]
    return days.view(np.int64)


@cache
def all_dates() -> tuple[Ints, dict[str, int]]:
    """The tables of all the frequencies, one after another, and the row at which each starts."""
    tables, firsts = [], {}
    for frequency in FREQUENCIES:
        if len(starts := period_starts(frequency)):
            months = starts.view("M8[D]").astype("M8[M]") + (3 if frequency == "1q" else 1)
            afters = months.astype("M8[D]").view(np.int64)
            if frequency not in ("1mo", "1q"):
                afters = starts + (7 if frequency == "1w" else 1)
            firsts[frequency] = sum(map(len, tables))
            tables.append(table_of_periods(starts, afters))
    return np.concatenate(tables), firsts


def date_row(frequency: str, day: int | None) -> int:
    """The row of the period that starts on this day, or -1."""
    places = np.flatnonzero(period_starts(frequency) == day)
    return all_dates()[1][frequency] + int(places[0]) if len(places) else -1


def any_date_row(frequency: str, length: int, rng: np.random.Generator) -> int:
    """A row that `length` periods of this frequency follow, or -1."""
    starts = period_starts(frequency)
    runs = 7 if frequency == "1w" else 1
    spare = len(starts) // runs - length - 8
    if spare <= 0:
        return -1
    return all_dates()[1][frequency] + int(rng.integers(runs)) * (len(starts) // runs + 1) + int(rng.integers(spare))
