"""The table of dates that the network's kernels read: for each period, the keys that it shares with earlier ones."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from lagwise.arrays import Ints
from lagwise.kernels.pretrained.dates import DAYS, KINDS

if TYPE_CHECKING:
    from lagwise.data.calendar import Calendar

NO_DATES = np.empty((0, KINDS + 1), np.int64)
_THURSDAY = 3  # the weekday of day 0, with Monday as 0
_FRIDAY, _SATURDAY, _SUNDAY = 4, 5, 6


@lru_cache(maxsize=16)
def date_table(calendar: "Calendar", first: int, stop: int) -> Ints:
    """For the steps from `first` to just before `stop`, of a calendar of days, weeks or longer periods."""
    from lagwise.data.regressors.events import period_days

    return table_of_periods(*period_days(calendar, np.arange(first, stop)))


def table_of_periods(starts: Ints, afters: Ints) -> Ints:
    """Periods run from a day in `starts` to just before one in `afters`."""
    table = np.full((len(starts), KINDS + 1), -1)
    table[:, DAYS] = afters - starts
    longest = table[:, DAYS].max()
    keys = _day_keys(starts) if longest == 1 else _week_keys(starts) if longest <= 7 else _month_keys(starts, afters)
    table[:, : len(keys)] = np.column_stack(keys)
    return table


def _day_keys(days: Ints) -> list[Ints]:
    month, day, to_end = _in_month(days)
    weekday = _weekday(days)
    dates, first = days.view("M8[D]"), (days - day).view("M8[D]")
    working_days_before = np.busday_count(first, dates)
    working_days_after = np.busday_count((days + 1).view("M8[D]"), (days + to_end + 1).view("M8[D]"))
    working = np.where(working_days_before < 11, working_days_before, 11 + working_days_after)
    return [
        31 * month + day,
        day,
        to_end,
        _near(days - _easter(days), -52, 62),
        35 * month + 5 * weekday + day // 7,  # such as the fourth Thursday of November
        35 * month + 5 * weekday + to_end // 7,  # such as the last Monday of May
        7 * _iso_week(days) + weekday,
        np.where(weekday < _SATURDAY, working, -1),
    ]


def _week_keys(starts: Ints) -> list[Ints]:
    def held(weekday: int) -> Ints:
        return starts + (weekday - _weekday(starts)) % 7

    thursdays = held(_THURSDAY)
    month, day, _ = _in_month(thursdays)
    new_year = _year_start(starts + 183)
    last_month, last_day, _ = _in_month(starts + 6)
    after_fourth_thursday = _in_month(held(_FRIDAY) - 1)
    return [
        (starts + 6 - (new_year - 7)) // 7 + 27,  # weeks from the one that holds Christmas Day
        last_day // 7,  # 0 for the week that holds the first of a month
        np.minimum(_in_month(starts)[2] // 7, 3),  # 0 for the week that holds the last
        _near((starts + 6 - _easter(starts)) // 7, -8, 9),
        5 * after_fourth_thursday[0] + after_fourth_thursday[1] // 7,
        5 * last_month + last_day // 7,
        _iso_week(thursdays),
        np.where(month == 11, day // 4, -1),  # how near to Christmas it ends
    ]


def _month_keys(starts: Ints, afters: Ints) -> list[Ints]:
    def surplus(*weekdays: int) -> Ints:
        """How many more of these weekdays the period has than its share, in halves of a day."""
        count = sum((afters - starts + 6 - (weekday - _weekday(starts)) % 7) // 7 for weekday in weekdays)
        return np.rint(2 * count - 2 * len(weekdays) * (afters - starts) / 7).astype(np.int64) + 8

    month, easter = _in_month(starts)[0], _easter(starts) - 3  # the shopping and the travel start before the Sunday
    spring = (starts <= _year_start(starts) + 112) & (afters > _year_start(starts) + 80)
    return [
        np.where(afters - starts < 30, afters - starts, -1),
        surplus(_SATURDAY, _SUNDAY),
        surplus(_FRIDAY, _SATURDAY),
        np.where(spring, 2 * month + ((starts <= easter) & (easter < afters)), -1),
        surplus(_SUNDAY),
        surplus(_THURSDAY, _FRIDAY, _SATURDAY),
        surplus(0, 1),
        7 * month + _weekday(starts),
    ]


def _weekday(days: Ints) -> Ints:
    return (days + _THURSDAY) % 7


def _in_month(days: Ints) -> tuple[Ints, Ints, Ints]:
    """The month, the days before in it, and the days after, all from 0."""
    months = days.view("M8[D]").astype("M8[M]")
    first, after = (edge.astype("M8[D]").view(np.int64) for edge in (months, months + np.timedelta64(1, "M")))
    return months.view(np.int64) % 12, days - first, after - 1 - days


def _year_start(days: Ints) -> Ints:
    return days.view("M8[D]").astype("M8[Y]").astype("M8[D]").view(np.int64)


def _iso_week(days: Ints) -> Ints:
    thursdays = days - _weekday(days) + _THURSDAY
    return (thursdays - _year_start(thursdays)) // 7


def _easter(days: Ints) -> Ints:
    """Easter Sunday in each day's year."""
    from dateutil.easter import easter

    years, which = np.unique(days.view("M8[D]").astype("M8[Y]").view(np.int64) + 1970, return_inverse=True)
    sundays = [easter(year) for year in np.clip(years, 1, 9999).tolist()]
    return np.array(sundays, "M8[D]").view(np.int64)[which]


def _near(distance: Ints, before: int, after: int) -> Ints:
    return np.where((before <= distance) & (distance <= after), distance - before, -1)
