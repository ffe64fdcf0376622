"""Finding the calendar that a set of times lies on."""

from dataclasses import replace

import numpy as np
import polars as pl

from lagwise.arrays import Ints
from lagwise.data.calendar import (
    BUSINESS_DAYS,
    DAY,
    MONTH_END,
    THURSDAY,
    Calendar,
    first_days,
    instants_of,
    months_of,
    zone_of,
)


def finest_calendar(times: pl.Series) -> Calendar:
    """The coarsest grid that holds every one of these distinct, sorted times."""
    wall = instants_of(times)
    if not times.dtype.is_temporal():
        return _spaced(Calendar(), wall)
    base = Calendar("day", precision=getattr(times.dtype, "time_unit", None), zone=zone_of(times))
    days, clocks = np.divmod(wall, DAY)
    if (clocks == clocks[0]).all():
        return _of_days(replace(base, clock=int(clocks[0])), days)
    return _spaced(replace(base, unit="microsecond", elapsed=bool(base.zone)), instants_of(times, elapsed=True))


def _spaced(calendar: Calendar, units: Ints) -> Calendar:
    size = int(np.gcd.reduce(np.diff(units))) or 1
    return replace(calendar, size=size, anchor=int(units[0] % size))


def _of_days(base: Calendar, days: Ints) -> Calendar:
    months = months_of(days)
    for day in (MONTH_END, int((days - first_days(months)).max()) + 1):
        monthly = replace(base, unit="month", day=day)
        if (monthly.instants(months) // DAY == days).all():
            return _spaced(monthly, months)
    daily = _spaced(base, days)
    if daily.size == 1 and days[-1] - days[0] > 6 and ((days + THURSDAY) % 7 < 5).all():
        return replace(base, weekdays=BUSINESS_DAYS)
    return daily
