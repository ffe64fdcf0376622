"""Periods that repeat but are not evenly spaced: opening hours, set days of the month, and fiscal weeks."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lagwise.arrays import Ints
from lagwise.data.days import DAY, THURSDAY, WEEK, first_days, months_of

FISCAL_YEAR = 364  # days, without a 53rd week
LAST_WEEK = 31


@dataclass(frozen=True, slots=True)
class Schedule:
    """Step k is entry k % n of `places` in round k // n. Rounds are weeks, months or years from 1970.

    hours: the microseconds after Monday's midnight.
    days: days of the month, or its last if it is shorter.
    weekday: the month's first `weekday` from that day on; LAST_WEEK for its last.
    weeks: the days after a fiscal year's first date. That is day `first` of 1970 and every 364th after; or, with a
    `weekday`, the first such day from that date of each year on, which sometimes makes a 53rd week.
    """

    kind: Literal["hours", "days", "weekday", "weeks"]
    places: tuple[int, ...]
    weekday: int | None = None
    first: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "places", tuple(self.places))

    @property
    def cycles(self) -> tuple[int, ...]:
        count = len(self.places)
        if self.kind == "days":
            return count, 12 * count
        if self.kind != "hours":
            return (12 if self.kind == "weekday" else count,)
        days, clocks = np.divmod(self.places, DAY)
        each_day = len(set(clocks.tolist()))
        alike = each_day * len(set(days.tolist())) == count
        return (each_day, count) if alike and 1 < each_day < count else (count,)

    def instants(self, steps: Ints) -> Ints:
        rounds, entries = np.divmod(steps, len(self.places))
        places = np.array(self.places)[entries]
        if self.kind == "hours":
            return rounds * WEEK + places - THURSDAY * DAY
        if self.kind == "weeks":
            return (self._year_starts(rounds) + places) * DAY
        room = 7 if self.kind == "weekday" else 1
        return self._on_weekday(np.minimum(first_days(rounds) + places - 1, first_days(rounds + 1) - room)) * DAY

    def floor(self, instants: Ints) -> Ints:
        """The last step that is not after each instant."""
        count = len(self.places)
        if self.kind == "hours":
            weeks, within = np.divmod(instants + THURSDAY * DAY, WEEK)
            return weeks * count + np.searchsorted(self.places, within, "right") - 1
        if not len(instants):
            return instants
        days = np.array([instants.min(), instants.max()]) // DAY
        year = FISCAL_YEAR if self.weekday is None else 365.2425
        first, last = ((days - self.first) // year).astype(np.int64) if self.kind == "weeks" else months_of(days)
        steps = np.arange((first - 1) * count, (last + 2) * count)
        return steps[np.searchsorted(self.instants(steps), instants, "right") - 1]

    def _year_starts(self, years: Ints) -> Ints:
        if self.weekday is None:
            return self.first + FISCAL_YEAR * years
        month = months_of(np.array([self.first]))
        return self._on_weekday(first_days(month + 12 * years) + self.first - first_days(month))

    def _on_weekday(self, days: Ints) -> Ints:
        return days if self.weekday is None else days + (self.weekday - THURSDAY - days) % 7


def opening_hours(instants: Ints, size: int) -> Schedule | None:
    """The times of the week that have rows, if the others never do. `size` is the spacing while open."""
    places = np.unique((instants + THURSDAY * DAY) % WEEK)
    span = int(instants[-1] - instants[0])
    if WEEK % size or size >= DAY or span < 2 * DAY or np.mean(np.diff(instants) == size) < 0.4:
        return None
    days, clocks = (np.unique(part) for part in np.divmod(places, DAY))
    if span < WEEK and days[-1] > 4:  # too short to show a day off, but for a weekend
        days = np.arange(7)
    elif span < WEEK:
        days = np.arange(5)
    every_day_alike = (days[:, None] * DAY + clocks).ravel()
    trials = [(every_day_alike, 0.95), *([(places, 0.8)] if span > 2.5 * WEEK else []), (every_day_alike, 0.7)]
    for open_places, least_fill in trials:
        schedule = Schedule("hours", tuple(open_places.tolist()))
        if len(open_places) <= 0.9 * WEEK / size and _fill(schedule, instants) >= least_fill:
            return schedule
    return None


def days_of_month(days: Ints) -> Schedule | None:
    """Two or three dates in each month, such as the 1st and the 15th, or the 15th and the last."""
    months = months_of(days)
    numbers = days - first_days(months) + 1
    for places in (np.unique(numbers), np.unique(np.where(days + 1 == first_days(months + 1), 31, numbers))):
        if 2 <= len(places) <= 3 and np.diff(places, append=places[0] + 31).min() >= 8 and len(days) > 2 * len(places):
            schedule = Schedule("days", tuple(places.tolist()))
            if _fill(schedule, days * DAY) >= 0.75:
                return schedule
    return None


def whole_weeks(days: Ints) -> Schedule | None:
    """Periods of four and five weeks: those of a 4-4-5 year or of 13 periods, or one weekday of each month."""
    jumps = np.diff(days)
    if len(days) < 6 or (jumps % 7).any() or jumps.min() != 28 or np.median(jumps) > 35:
        return None
    weekday = int(days[0] + THURSDAY) % 7
    trials = [Schedule("weekday", (day,), weekday) for day in (1, 8, 15, 22, LAST_WEEK)]
    for usual in ((28, 28, 35) * 4, (28, 35, 28) * 4, (35, 28, 28) * 4, (28,) * 13):
        places = tuple(np.cumsum((0, *usual[:-1])).tolist())
        trials.insert(0, Schedule("weeks", places, first=int(days[0] % FISCAL_YEAR)))
        # The extra week comes before a year's first date, so any date after a long period may be one.
        for start in days[1:][jumps >= 35][:26].tolist():
            firsts = sorted((_day_in_1970(start - back) for back in range(7)), key=_off_convention)
            trials.extend(Schedule("weeks", places, weekday, first) for first in firsts)
    return next((schedule for schedule in trials if _fill(schedule, days * DAY) >= 0.9), None)


def _day_in_1970(day: int) -> int:
    month = months_of(np.array([day]))
    return int((first_days(month % 12) + day - first_days(month))[0])


def _off_convention(first: int) -> bool:
    """Years end on a month's last such weekday, or on the one nearest its end, and the next starts a day later."""
    to_next_month = int(first_days(months_of(np.array([first])) + 1)[0]) - first
    return to_next_month not in (7, 6, 4, 3)


def _fill(schedule: Schedule, instants: Ints) -> float:
    """The share of its periods that the sorted instants fill; 0 if one of them is off it."""
    steps = schedule.floor(instants)
    return len(steps) / int(steps[-1] - steps[0] + 1) if (schedule.instants(steps) == instants).all() else 0.0
