"""The calendar's regressors: holidays, working days and the user's own events, as columns over periods."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.data.days import THURSDAY, first_days
from lagwise.data.regressors.days_off import (
    EASTER,
    Feast,
    days_by_name,
    feast_dates,
    moving_feasts,
    regional_days,
    working_days,
)
from lagwise.errors import InputError, whole_number
from lagwise.kernels.series.column_choice import ASKED, DISTINCT, FALLBACK, OPTIONAL

if TYPE_CHECKING:
    from lagwise.data.calendar import Calendar

MAX_EVENTS = 200
MAX_WINDOW = 366
_DAY = 86_400_000_000
_FRIDAY = 4
_DAYS_APART = 7  # a window of up to this many days has a column for each on daily data
# Of two windows that a history cannot tell apart, the earlier here is used.
_NEW_YEAR_WINDOWS = ((-1, 5), (-7, -1), (-14, -1), (-21, -1), (7, 14), (7, 21), (0, 14), (-7, 7), (-14, 14), (0, 0))

Event = tuple[str, tuple[str, ...], int, int]  # name, ISO dates, days before, days after


class Column(NamedTuple):
    """In each period, `weight` for each of `days` that it holds, less `base`."""

    name: str
    use: int
    days: Ints
    weight: float = 1.0
    base: float = 0.0


def as_day(value: Any) -> np.datetime64:
    text = str(value)[:10]
    try:
        if len(text) == 10 and text[4] == "-":
            return np.datetime64(text, "D")
    except ValueError:
        pass
    raise InputError(f"Cannot read {value!r} as a date. Write it like 2024-11-11.")


def as_events(events: Any) -> tuple[Event, ...] | None:
    """Events in the plain form that a spec keeps. docs/calendar.md lists the forms that they may come in."""
    if events is None:
        return None
    if hasattr(events, "columns"):
        events = _table_events(events)
    entries = list(events.items() if isinstance(events, Mapping) else events if np.iterable(events) else [events])
    whole_number("the number of events", len(entries), 0, MAX_EVENTS)
    checked = [_as_event(entry) for entry in entries]
    if len({event[0] for event in checked}) < len(checked):
        raise InputError("Two events have the same name. Give each name once, with all its dates and one window.")
    return tuple(checked) or None


def _as_event(entry: Any) -> Event:
    if not isinstance(entry, list | tuple) or not 2 <= len(entry) <= 4:
        raise InputError(f"Cannot read the event {entry!r}. Write events={{'sale': ['2023-11-11', '2024-11-11']}}.")
    name, dates, before, after = (*entry, 0, 0)[:4]
    if isinstance(dates, Mapping):
        if "dates" not in dates or set(dates) - {"dates", "before", "after"}:
            raise InputError(f"The event {name!r} takes dates, before and after, but it has {', '.join(dates)}.")
        dates, before, after = dates["dates"], dates.get("before", 0), dates.get("after", 0)
    days = sorted(
        {str(as_day(day)) for day in ([dates] if isinstance(dates, str) or not np.iterable(dates) else dates)}
    )
    before, after = whole_number("before", before, 0, MAX_WINDOW), whole_number("after", after, 0, MAX_WINDOW)
    return str(name), tuple(days), before, after


def _table_events(table: Any) -> list[tuple[Any, ...]]:
    """From Prophet's table of holidays."""
    if not {"holiday", "ds"} <= set(table.columns):
        raise InputError(
            "A table of events needs the columns holiday and ds; lower_window and upper_window may follow."
        )
    sides = (table[side] if side in table.columns else [0] * len(table) for side in ("lower_window", "upper_window"))
    dates: dict[tuple[Any, ...], list[Any]] = {}
    for name, day, lower, upper in zip(table["holiday"], table["ds"], *sides):
        dates.setdefault((name, *(int(np.nan_to_num(days or 0)) for days in (-(lower or 0), upper))), []).append(day)
    return [(name, days, before, after) for (name, before, after), days in dates.items()]


def days_in_period(calendar: "Calendar") -> int:
    """About how many days a period has; 1 for a day or less."""
    if calendar.unit == "month":
        return round(30.44 * calendar.size)
    return calendar.size if calendar.unit == "day" else max(calendar.size // _DAY, 1)


def period_days(calendar: "Calendar", steps: Ints) -> tuple[Ints, Ints]:
    """The first day of each period, and the day after its last.

    Where the calendar does not say, a date starts its period, but a month's last day or a week's Friday to Sunday
    ends it.
    """
    from lagwise.data.calendar import MONTH_END

    if calendar.schedule and calendar.unit != "microsecond":
        return _scheduled_days(calendar, steps)
    if calendar.unit == "month":
        ending = calendar.marks == "end" or calendar.day == MONTH_END
        months = steps * calendar.size + calendar.anchor - (calendar.size - 1) * ending
        return first_days(months), first_days(months + calendar.size)
    if calendar.elapsed:
        days = calendar.times(steps).dt.date().to_physical().to_numpy().astype(np.int64)
    else:
        days = calendar.instants(steps) // _DAY
    length = days_in_period(calendar)
    if calendar.marks == "end":
        days = days - (length - 1)
    elif calendar.marks is None and length % 7 == 0:
        days = days - (length - 1) * ((days + THURSDAY) % 7 >= _FRIDAY)
    return days, days + length


def _scheduled_days(calendar: "Calendar", steps: Ints) -> tuple[Ints, Ints]:
    """Such a period runs from its date to the next one, or from the one before."""
    assert calendar.schedule
    days = calendar.instants(steps) // _DAY
    if calendar.marks:
        ending = calendar.marks == "end"
    elif calendar.schedule.kind == "days":
        ending = calendar.schedule.places[0] > 1
    else:
        ending = bool(((days[:1] + THURSDAY) % 7 >= _FRIDAY).all())
    if ending:
        return calendar.instants(steps - 1) // _DAY + 1, days + 1
    return days, calendar.instants(steps + 1) // _DAY


def years_of(days: Any) -> Ints:
    return np.asarray(days).astype("M8[D]").astype("M8[Y]").astype(np.int64) + 1970


def tabulate(columns: Sequence[Column], first: Ints, after: Ints) -> Floats:
    """(columns, periods), for periods that run from `first` to just before `after`."""
    table = np.empty((len(columns), len(first)))
    for row, column in zip(table, columns):
        row[:] = (
            np.searchsorted(column.days, after) - np.searchsorted(column.days, first)
        ) * column.weight - column.base
    return table


def window(name: str, use: int, dates: Ints, first: int, last: int, length: int) -> Column:
    """The days `first` to `last` round each date: 1 on each for daily data, and otherwise each period's share."""
    days = dates[:, None] + np.arange(first, last + 1)
    if length == 1:
        return Column(name, use, np.unique(days))
    return Column(name, use, np.sort(days, axis=None), 1 / (last - first + 1))


def _span(name: str, first: int, last: int) -> str:
    return f"{name} (day {first:+d})" if first == last else f"{name} (days {first:+d} to {last:+d})"


def event_columns(events: Sequence[Event], length: int) -> Iterator[Column]:
    for name, listed_dates, before, after in events:
        dates = np.array(listed_dates, "M8[D]").view(np.int64)
        if length > 1:
            yield window(name, ASKED, dates, -before, after, length)
            continue
        yield window(name, ASKED, dates, 0, 0, length)
        for first, last in ((-before, -1), (1, after)):
            spans = [(first, last)] if last - first >= _DAYS_APART else [(day, day) for day in range(first, last + 1)]
            yield from (window(_span(name, *span), ASKED, dates, *span, length) for span in spans)


def working_day_column(code: str | None, years: range, length: int) -> Column:
    """Counted from the usual number, so that the rest of the model keeps the series' level."""
    days = np.concatenate([working_days(code, year) for year in years])
    return Column("Working days", DISTINCT, days, base=round(5 / 7 * length) if length > 1 else 0)


@lru_cache(maxsize=64)
def holiday_columns(codes: tuple[str, ...], years: range, length: int) -> tuple[Column, ...]:
    """On monthly and longer periods only the moving feasts count, because the season explains the rest."""
    years = range(years[0] - 1, years[-1] + 2)
    days_off = _days_off_columns(codes, years, length) if length < 28 else ()
    return *days_off, *_feast_columns(codes, years, length)


def _feast_columns(codes: Sequence[str], years: range, length: int) -> Iterator[Column]:
    for code in codes:
        for rank, feast in enumerate(moving_feasts(code)):
            dates = feast_dates(code, feast, years)
            (first, last), *others = _feast_windows(feast)
            main = rank == 0 and length >= 28 and (feast.lunar_new_year or feast.name == EASTER)
            yield window(feast.name, FALLBACK if main else OPTIONAL, dates, first, last, length)
            yield from (window(_span(feast.name, *span), OPTIONAL, dates, *span, length) for span in others)


def _feast_windows(feast: Feast) -> tuple[tuple[int, int], ...]:
    """The feast itself, then the run-ups and aftermaths to try."""
    first, last = feast.first, feast.last
    if feast.lunar_new_year:
        return ((first, last) if "Korean" in feast.name else (0, 6), *_NEW_YEAR_WINDOWS)
    if first == last:
        return ((0, 0),)
    return (first, last), (first - 7, first - 1), (first - 14, first - 1), (last + 1, last + 7)


def _days_off_columns(codes: Sequence[str], years: range, length: int) -> Iterator[Column]:
    named: dict[str, Ints] = {}
    for code in codes:
        named |= {name: np.union1d(named.get(name, days), days) for name, days in days_by_name(code, years).items()}
    off = np.unique(np.concatenate([np.empty(0, np.int64), *named.values()]))
    yield Column("Holiday", DISTINCT, off)
    for side, shift in (("Before", -length), ("After", length)):
        yield Column(f"{side} a holiday", OPTIONAL, np.setdiff1d(off + shift, off))
    for name, days in sorted(named.items()):
        yield Column(name, OPTIONAL, days)
        for side, sign in (("Before", -1), ("After", 1)):
            near = days[:, None] + sign * (np.arange(1, 4) if length == 1 else length)
            yield Column(f"{side} {name}", OPTIONAL, np.setdiff1d(near, days))
    for code in codes:
        yield from (Column(name, OPTIONAL, days) for name, days in regional_days(code, years).items())
