"""The holidays on which a series never had a value, such as a market's, and which its forecast therefore skips."""

from collections.abc import Iterator, Sequence

import numpy as np

from lagwise.arrays import Bools, Ints, Texts
from lagwise.data.batch import Batch
from lagwise.data.calendar import Calendar
from lagwise.data.days import THURSDAY, first_days, months_of
from lagwise.data.ragged import positions
from lagwise.data.regressors.days_off import EASTER, days_by_name
from lagwise.data.regressors.events import period_days, years_of

_KEYS = 1024  # more than any rule has
_MOST_CLOSED = 0.12  # of the history; a series that lacks more has gaps, not holidays
_LEAST_EXPLAINED = 0.5  # of the days that it lacks, by rules that recur
_CHRISTMAS, _NEW_YEAR = 31 * 11 + 24, 0


def open_periods(batch: Batch, horizon: int, countries: Sequence[str]) -> Bools | None:
    """Which of the periods ahead are each series' first `horizon` open ones; None if none is skipped."""
    calendar = batch.calendar
    if not calendar or not _has_days(calendar) or not (missing := np.isnan(batch.values)).any():
        return None
    counts = batch.count(missing)
    series = np.flatnonzero((counts > 0) & (counts <= _MOST_CLOSED * batch.lengths))
    if not len(series):
        return None
    reach = 2 * horizon + 10 * calendar.season
    closed = _closed(batch.take(series), calendar, reach, countries)
    if not closed[:, :horizon].any():
        return None
    opened = np.ones((len(batch), reach), np.bool_)
    opened[series] = ~closed
    opened &= opened.cumsum(axis=1) <= horizon
    return opened[:, : np.flatnonzero(opened.any(axis=0))[-1] + 1]


def skipping_notes(opened: Bools) -> Texts:
    horizon = int(opened[0].sum())
    skips = ~opened[:, :horizon].all(axis=1)
    return np.where(skips, "Holidays on which it never had a value are skipped.", "").astype(object)


def _has_days(calendar: Calendar) -> bool:
    return calendar.schedule.kind == "hours" if calendar.schedule else (calendar.unit, calendar.size) == ("day", 1)


def _closed(batch: Batch, calendar: Calendar, reach: int, countries: Sequence[str]) -> Bools:
    """For the next `reach` periods. A day is closed if the series had no value on any like it under some rule."""
    first = int(batch.starts.min())
    step_days = period_days(calendar, np.arange(first, batch.ends.max() + reach))[0]
    days, day_of, periods = np.unique(step_days, return_inverse=True, return_counts=True)
    missing = np.isnan(batch.values)
    owners = np.repeat(np.arange(len(batch)), batch.count(missing))
    pairs = owners * len(days) + day_of[positions(batch.starts - first, batch.lengths)[missing]]
    pairs, blanks = np.unique(pairs, return_counts=True)
    series, absent = np.divmod(pairs[blanks == periods[pairs % len(days)]], len(days))  # the days with no value at all
    begins, ends = day_of[batch.starts - first], day_of[batch.ends - 1 - first]
    ahead = day_of[batch.ends[:, None] - first + np.arange(reach)]
    rows = np.arange(len(batch))[:, None]

    def never_open(keys: Ints) -> Bools:
        """For each absent day, whether its series lacks every day with the same key."""
        ordered = np.sort(keys * len(days) + np.arange(len(days)))
        lows, highs = (np.searchsorted(ordered, keys[absent] * len(days) + edge[series]) for edge in (begins, ends + 1))
        return (keys[absent] >= 0) & (_times_seen(series * _KEYS + keys[absent]) == highs - lows)

    def spread(keys: Ints, shut: Bools) -> Bools:
        return np.isin(rows * _KEYS + keys[ahead], (series * _KEYS + keys[absent])[shut])

    named, inferred = np.zeros(ahead.shape, np.bool_), np.zeros(ahead.shape, np.bool_)
    explained = np.zeros(len(absent), np.bool_)
    for keys in _holiday_keys(days, countries):
        shut = never_open(keys)
        named |= spread(keys, shut)
        explained |= shut
    for place, keys in enumerate(_date_keys(days)):
        fresh = never_open(keys) & ~explained  # a New Year's Day on a Monday says nothing of first Mondays
        twice = _times_seen(np.where(fresh, series * _KEYS + keys[absent], -1)) > 1
        shut = fresh & (twice | np.isin(keys[absent], (_CHRISTMAS, _NEW_YEAR))) if place == 0 else fresh & twice
        inferred |= spread(keys, shut)
        explained |= shut
    lacking = np.bincount(series, minlength=len(batch))
    regular = np.bincount(series[explained], minlength=len(batch)) >= _LEAST_EXPLAINED * lacking
    return named | (inferred & regular[:, None])


def _times_seen(keys: Ints) -> Ints:
    _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[places]


def _holiday_keys(days: Ints, countries: Sequence[str]) -> Iterator[Ints]:
    """For each country, the number of the holiday on each day, or -1."""
    years = range(years_of(days[0]), years_of(days[-1]) + 1)
    for code in countries:
        keys = np.full(len(days), -1)
        for number, dates in enumerate(days_by_name(code, years).values()):
            keys[np.isin(days, dates)] = number
        yield keys


def _date_keys(days: Ints) -> list[Ints]:
    """The date in the year, the distance from Easter, and the nth and the nth last weekday of the month."""
    months = months_of(days)
    before, after = days - first_days(months), first_days(months + 1) - 1 - days
    weekday_in_month = 35 * (months % 12) + 5 * ((days + THURSDAY) % 7)
    easter = np.full(len(days), -1)
    good_fridays = days_by_name(EASTER, range(years_of(days[0]), years_of(days[-1]) + 1)).get(EASTER, days[:0])[::4]
    for offset in (-46, -45, -1, 0, 1, 2, 3, 41, 51, 52, 62):  # Carnival to Corpus Christi
        easter[np.isin(days, good_fridays + offset)] = offset + 100
    last = np.where(after < 7, weekday_in_month, -1)
    return [31 * (months % 12) + before, easter, weekday_in_month + before // 7, last]
