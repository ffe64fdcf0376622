"""Finding the calendar that a set of times lies on. The times are distinct and sorted."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Ints
from lagwise.data.calendar import BUSINESS_DAYS, MONTH_END, Calendar, instants_of, zone_of
from lagwise.data.days import DAY, HOUR, MINUTE, SECOND, THURSDAY, WEEK, first_days, months_of
from lagwise.data.schedule import days_of_month, opening_hours, whole_weeks
from lagwise.errors import InputError

_PERIODS: dict[str, tuple[Any, int]] = {
    name: period
    for names, period in {
        "s sec second": ("microsecond", SECOND),
        "min minute": ("microsecond", MINUTE),
        "h hr hour hourly": ("microsecond", HOUR),
        "d day daily b bd": ("day", 1),
        "w wk week weekly": ("day", 7),
        "mo month monthly": ("month", 1),
        "q quarter quarterly": ("month", 3),
        "y yr year yearly": ("month", 12),
        "step": ("step", 1),
    }.items()
    for name in names.split()
}
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_WELL_FILLED = 0.6


def infer_calendar(times: pl.Series, first: Callable[[Bools], str], gaps_expected: bool) -> Calendar:
    """The calendar of these times, unless one of them is astray or they keep to none."""
    calendar = finest_calendar(times)
    if len(times) == 1 and calendar.dated:
        raise InputError(
            f"{first(np.ones(1, bool))} is the only date, so the frequency is unknown. Give it with --every, such as "
            "--every 1mo."
        )
    jumps = np.diff(_floors(calendar, times))
    if (jumps == 1).all() and not calendar.weekdays:
        return calendar
    if (jumps > 1).any() and (scheduled := _scheduled(calendar, times)):
        calendar, jumps = scheduled, np.diff(_floors(scheduled, times))
    if not gaps_expected:
        _refuse_rare_openings(calendar, times, first)
    fill = len(times) / (jumps.sum() + 1)
    within_days = calendar.unit == "microsecond"
    if fill >= _WELL_FILLED:
        return calendar
    _refuse_strays(times, fill, first)
    adjacent = (jumps == 1).mean()
    if not gaps_expected and (adjacent < 0.6 if within_days else adjacent < 0.25 and fill < 0.3):
        raise InputError(
            "The times keep to no regular calendar: they run "
            f"{', '.join(map(calendar.label, _floors(calendar, times[:4])))} and so on. Make periods of them with "
            f"--every and --agg, such as --every {'1d' if within_days else '1mo' if calendar.dated else '10step'} "
            f"--agg sum. If they are {calendar.name} with most rows absent, add --gaps zero or --gaps missing."
        )
    return calendar


def finest_calendar(times: pl.Series) -> Calendar:
    """The coarsest grid that holds every one of these times."""
    wall = instants_of(times)
    if not times.dtype.is_temporal():
        return _spaced(Calendar(), wall)
    base = Calendar("day", precision=getattr(times.dtype, "time_unit", None), zone=zone_of(times))
    days, clocks = np.divmod(wall, DAY)
    if (clocks == clocks[0]).all():
        return _of_days(replace(base, clock=int(clocks[0])), days)
    by_wall = _spaced(replace(base, unit="microsecond"), wall)
    if not base.zone:
        return by_wall
    elapsed = instants_of(times, elapsed=True)
    by_elapsed = _spaced(replace(by_wall, elapsed=True), elapsed)
    # Where no clock change tells, shifts of several hours are taken to follow the wall clock.
    untold = by_wall.size > HOUR and np.ptp(wall - elapsed) == 0
    return by_wall if untold or by_wall.size > by_elapsed.size else by_elapsed


def fill_of(times: pl.Series) -> float:
    """The share of their calendar's periods that these times fill."""
    first, last = _floors(finest_calendar(times), times.gather([0, len(times) - 1]))
    return len(times) / (int(last - first) + 1)


def period_of(every: str) -> Calendar:
    """The calendar that --every names. A period carries the date of its first day, and a week starts on Monday."""
    match = re.fullmatch(r"([1-9][0-9]{0,5})? ?([a-z]*?)(?:-([a-z]{3}))?", every.strip().lower())
    count, word, weekday = match.groups() if match else (None, "?", None)
    word = word.removesuffix("s") if len(word) > 2 else word or "step"
    unit, size = _PERIODS.get(word, (None, 0))
    if not unit or (weekday and (size != 7 or weekday not in _WEEKDAYS)):
        raise InputError(
            f"--every {every} is not a period. Write one like 30s, 15min, 1h, 1d, 1bd, 1w, 1w-sun, 1mo, 1q or 1y."
        )
    size *= int(count or 1)
    if unit == "microsecond" and size % DAY == 0:
        unit, size = "day", size // DAY
    if word in ("b", "bd"):
        return Calendar(unit, size, weekdays=BUSINESS_DAYS)
    weekly = unit == "day" and size % 7 == 0
    return Calendar(unit, size, (_WEEKDAYS.index(weekday or "mon") - THURSDAY) % 7 if weekly else 0, marks="start")


def calendar_every(every: str, times: pl.Series) -> Calendar:
    """That calendar, in the zone of `times`."""
    calendar = period_of(every)
    if calendar.dated != times.dtype.is_temporal():
        have, example = ("count steps", "7step") if calendar.dated else ("are dates", "1d")
        raise InputError(f"--every {every} does not suit these times, which {have}. Write a period like {example}.")
    if not calendar.dated:
        return replace(calendar, anchor=int(times[0]) % calendar.size)
    zone, within_days = zone_of(times), calendar.unit == "microsecond"
    if zone or within_days:
        calendar = replace(calendar, zone=zone, precision=getattr(times.dtype, "time_unit", "us"))
    if zone and within_days and calendar.size <= HOUR:  # the hour that autumn repeats is two periods
        offset = instants_of(times[:1], elapsed=True)[0] - instants_of(times[:1])[0]
        return replace(calendar, elapsed=True, anchor=int(offset % calendar.size))
    return calendar


def _floors(calendar: Calendar, times: pl.Series) -> Ints:
    return calendar.floor(instants_of(times, calendar.elapsed))


def _scheduled(calendar: Calendar, times: pl.Series) -> Calendar | None:
    """The calendar on a schedule, if that accounts for its gaps."""
    wall = instants_of(times)
    if calendar.unit == "microsecond":
        hours = opening_hours(wall, calendar.size)
        return replace(calendar, anchor=0, elapsed=False, schedule=hours) if hours else None
    if calendar.unit != "day" or np.diff(wall).min() < 8 * DAY:
        return None
    if (schedule := days_of_month(wall // DAY) or whole_weeks(wall // DAY)) is None:
        return None
    in_year = schedule.cycles[-1]
    unit, size = ("month", 1) if in_year == 12 else ("day", round(365 / in_year))
    if size == calendar.size and unit == "day":  # evenly spaced after all
        return None
    return replace(calendar, unit=unit, size=size, anchor=0, weekdays=(), schedule=schedule)  # type: ignore[arg-type]


def _refuse_rare_openings(calendar: Calendar, times: pl.Series, first: Callable[[Bools], str]) -> None:
    """One Saturday among years of weekdays must not open every Saturday, nor one late row every evening."""
    hourly = calendar.schedule and calendar.schedule.kind == "hours"
    if not hourly and not (calendar.unit == "day" and calendar.size == 1):
        return
    places, codes, counts = np.unique((instants_of(times) + THURSDAY * DAY) % WEEK, False, True, True)
    rare = (counts <= np.median(counts) / 6)[codes]
    if not rare.any():
        return
    usual = np.unique(places[codes[~rare]] // DAY).tolist()
    cure = "add --gaps zero or --gaps missing to forecast such times too"
    if not hourly and tuple(usual) == BUSINESS_DAYS:
        cure = "add it to the Friday with --every 1bd --agg sum, or leave it out with --every 1bd --agg first"
    raise InputError(
        f"{first(rare)} is at a time of the week that otherwise has {'no' if rare.sum() == 1 else 'hardly any'} rows. "
        f"Correct or remove it, or {cure}."
    )


def _refuse_strays(times: pl.Series, fill: float, first: Callable[[Bools], str]) -> None:
    """One mid-month date must not turn a monthly series into a daily one that is nearly all gaps."""
    window = min(12, max(3, len(times) // 3))
    for start in np.linspace(0, max(len(times) - window, 0), 5).astype(int).tolist():
        coarse = finest_calendar(times[start : start + window])
        instants = instants_of(times, coarse.elapsed)
        steps = coarse.floor(instants)
        strays = coarse.instants(steps) != instants
        if 0 < strays.mean() <= 0.25 and (~strays).sum() / (steps[-1] - steps[0] + 1) >= max(_WELL_FILLED, 1.5 * fill):
            raise InputError(
                f"{first(strays)} is off the {coarse.name} calendar that the other times keep. "
                "Correct it, or put each row in its period with --every (such as 1d, 1w or 1mo) and --agg."
            )


def _spaced(calendar: Calendar, units: Ints) -> Calendar:
    size = int(np.gcd.reduce(units[1:] - units[:-1])) or 1
    return replace(calendar, size=size, anchor=int(units[0] % size))


def _of_days(base: Calendar, days: Ints) -> Calendar:
    daily = _spaced(base, days)
    jumps = days[1:] - days[:-1]
    if len(days) == 1 or (jumps >= 26).all():
        months = months_of(days)
        latest = int((days - first_days(months)).max()) + 1
        shapes = [(MONTH_END, ()), (latest, ())] + [(MONTH_END, BUSINESS_DAYS), (1, BUSINESS_DAYS)] * (daily.size < 7)
        for day, weekdays in shapes:
            monthly = replace(base, unit="month", day=day, weekdays=weekdays)
            if (monthly.instants(months) // DAY == days).all():
                return _spaced(monthly, months)
    return _open_days(daily, days) if daily.size == 1 and (jumps > 1).any() else daily


def _open_days(daily: Calendar, days: Ints) -> Calendar:
    """Leave out the weekdays that never occur, if that is more than chance."""
    weekdays = tuple(np.unique((days + THURSDAY) % 7).tolist())
    if not 1 < len(weekdays) < 7:
        return daily
    calendar = replace(daily, weekdays=weekdays)
    first, last = calendar.floor(days[[0, -1]] * DAY)
    fill = len(days) / (last - first + 1)
    repeated = weekdays == BUSINESS_DAYS or len(days) >= 3 * len(weekdays)
    return calendar if (fill >= 0.8 and repeated) or (len(days) >= 50 and fill >= 0.3) else daily
