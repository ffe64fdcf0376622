"""Combining the rows that share a period, and telling which periods the rows cover in full."""

from typing import NamedTuple

import numpy as np
import polars as pl

from lagwise.arrays import Floats, Ints
from lagwise.data.calendar import Calendar
from lagwise.data.days import DAY, first_days, months_of
from lagwise.data.frequency import finest_calendar
from lagwise.data.reading.rows import Rows
from lagwise.errors import InputError

_MOST_BLANK = 0.1  # of the rows in a sum; with more, the sum would pass for a slump


class Coverage(NamedTuple):
    """For each series, the first and last period that its rows cover in full."""

    firsts: Ints
    lasts: Ints
    absent: Ints  # how many readings it lacks between them
    transactions: bool  # the rows are events, not regular readings


def combine(slots: Ints, size: int, values: Floats, agg: str, moments: Ints | None = None) -> Floats:
    """One value for each of `size` slots, NaN where there is none. The order of the rows does not matter."""
    known = ~np.isnan(values)
    rows, counts = np.bincount(slots, minlength=size), np.bincount(slots[known], minlength=size)
    if agg == "count":
        return np.where(rows > 0, counts, np.nan)
    keys = [values[known], slots[known]]
    if agg in ("first", "last") and moments is not None:
        keys.insert(1, moments[known])
    ordered, filled = pl.DataFrame(keys[::-1]).sort(pl.all()).to_series(-1).to_numpy(), counts > 0
    lengths = counts[filled]
    firsts = np.cumsum(lengths) - lengths
    result = np.full(size, np.nan)
    with np.errstate(invalid="ignore", over="ignore"):  # infinities pass through
        if agg in ("sum", "mean"):
            result[filled] = np.add.reduceat(ordered, firsts) / (lengths if agg == "mean" else 1)
        elif agg == "median":
            result[filled] = ordered[firsts + (lengths - 1) // 2] / 2 + ordered[firsts + lengths // 2] / 2
        else:
            result[filled] = ordered[firsts if agg in ("min", "first") else firsts + lengths - 1]
    if agg == "sum":
        result[rows - counts > _MOST_BLANK * rows] = np.nan
    return result


def spans(series: Ints, count: int, steps: Ints) -> tuple[Ints, Ints]:
    """The first and last step of each series."""
    firsts, lasts = np.full(count, np.iinfo(np.int64).max), np.full(count, np.iinfo(np.int64).min)
    np.minimum.at(firsts, series, steps)
    np.maximum.at(lasts, series, steps)
    return firsts, lasts


class Cadence(NamedTuple):
    """How the rows of a whole table are spaced."""

    source: Calendar  # the rows' own
    first: int  # of its steps
    last: int
    transactions: tuple[int, int] | None  # if the rows are events, the first and last period that they cover

    def covered(self, calendar: Calendar, firsts: Ints, lasts: Ints) -> tuple[Ints, Ints]:
        """The periods that series cover in full, given the first and last of their own steps.

        Transactions say nothing when there are none, so each series of them covers what the whole table covers.
        """
        if self.transactions:
            return np.full(len(firsts), self.transactions[0]), np.full(len(firsts), self.transactions[1])
        edges = (self.source.times(edge) for edge in (firsts - 1, lasts + 1))
        before, after = (calendar.floor(calendar.instants_of(edge)) for edge in edges)
        return before + 1, after - 1


def extents(rows: Rows, source: Calendar) -> tuple[Ints, Ints, Ints]:
    """Each series' first and last step on the rows' own calendar, and how many rows it has."""
    steps = source.floor(source.instants_of(rows.times.entries))
    return *spans(rows.series, rows.count, steps[rows.times.codes]), np.bincount(rows.series, minlength=rows.count)


def cadence_of(entries: pl.Series, calendar: Calendar, firsts: Ints, lasts: Ints, counts: Ints) -> Cadence:
    """From a table's distinct times, and the `extents` of its series."""
    source, instants = finest_calendar(entries), calendar.instants_of(entries)
    first, last, absent = int(firsts.min()), int(lasts.max()), lasts - firsts + 1 - counts
    if len(entries) < 3 or absent.min() < 0 or absent.sum(dtype=float) > counts.sum() / 9:
        return Cadence(source, first, last, covered_by_events(calendar, instants))
    if len(entries) > 5 and np.ptp(calendar.floor(instants)) > 1.5 * (last - first):
        raise InputError(
            f"The rows are {source.name}, and cannot be split into {calendar.name} periods. Give --every a longer one."
        )
    return Cadence(source, first, last, None)


def coverage(rows: Rows, calendar: Calendar, zeros_left_out: bool, cadence: Cadence | None = None) -> Coverage:
    """`cadence` is the whole table's, if these rows are only some of its series."""
    firsts, lasts, counts = extents(rows, cadence.source if cadence else finest_calendar(rows.times.entries))
    cadence = cadence or cadence_of(rows.times.entries, calendar, firsts, lasts, counts)
    absent = lasts - firsts + 1 - counts
    if cadence.transactions or zeros_left_out:
        firsts, lasts = np.full(rows.count, cadence.first), np.full(rows.count, cadence.last)
        absent = np.zeros_like(absent)
    return Coverage(*cadence.covered(calendar, firsts, lasts), absent, bool(cadence.transactions))


def covered_by_events(calendar: Calendar, instants: Ints) -> tuple[int, int]:
    """An outer period is incomplete if its rows start later, or stop earlier, than those of the others do."""
    instants = np.sort(instants)
    periods, firsts = np.unique(calendar.floor(instants), return_index=True)
    if len(periods) == len(instants):
        return int(periods[0]), int(periods[-1])
    starts, ends = period_starts(calendar, periods), period_starts(calendar, periods + 1)
    heads, tails = instants[firsts] - starts, ends - instants[np.append(firsts[1:], len(instants)) - 1]
    slack = 0.05 * np.median(ends - starts)
    if len(periods) == 1:
        slack += DAY * (ends[0] - starts[0] > DAY)
    late, early = (
        idle[0] > slack + (np.quantile(idle[1:], 0.9) if len(idle) > 1 else 0) for idle in (heads, tails[::-1])
    )
    return int(periods[0] + late), int(periods[-1] - early)


def period_starts(calendar: Calendar, steps: Ints) -> Ints:
    instants = calendar.instants(steps) - calendar.clock
    return first_days(months_of(instants // DAY)) * DAY if calendar.unit == "month" else instants
