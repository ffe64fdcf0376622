"""A regular grid of periods, numbered so that a date has the same step in every table of that frequency."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from lagwise.arrays import Ints
from lagwise.data.days import DAY, HOUR, MINUTE, SECOND, THURSDAY, first_days, months_of
from lagwise.data.schedule import Schedule
from lagwise.errors import MAX_SEASON, InputError

MONTH_END = 31
BUSINESS_DAYS = (0, 1, 2, 3, 4)
_LONGEST_MAIN_SEASON = 288
_LAST_YEAR = 200_000  # polars' dates end a little later

Edge = Literal["start", "end"]


@dataclass(frozen=True, slots=True)
class Calendar:
    """Step k is the period that starts `anchor + k * size` units after the start of 1970.

    With a `schedule`, that says where each step lies, and `unit` and `size` give only the usual length of a period.
    """

    unit: Literal["step", "microsecond", "day", "month"] = "step"
    size: int = 1
    anchor: int = 0
    weekdays: tuple[int, ...] = ()  # if any, the only days that count (Monday is 0)
    day: int = 1  # of the month, or the month's last if it is shorter
    clock: int = 0  # microseconds after midnight, for days and months
    precision: Literal["ms", "us", "ns"] | None = None  # of the timestamps; None for plain dates
    zone: str | None = None
    elapsed: bool = False  # counts real time, not the zone's wall clock
    marks: Edge | None = None  # whether a date starts or ends its period; None if nothing said
    schedule: Schedule | None = None
    per_year: int = 0  # of steps that are numbered within years; their times are like 202413
    pattern: str = ""  # how those are written, such as "FY{year:02} P{part:02}"

    def __post_init__(self) -> None:
        object.__setattr__(self, "weekdays", tuple(self.weekdays))
        if isinstance(self.schedule, dict):  # as a store keeps it
            object.__setattr__(self, "schedule", Schedule(**self.schedule))

    @property
    def dated(self) -> bool:
        return self.unit != "step"

    @property
    def cycles(self) -> tuple[float, ...]:
        """Every natural season, in steps, shortest first."""
        lengths: tuple[float, ...] = ()
        if self.schedule or self.per_year:
            lengths = self.schedule.cycles if self.schedule else (self.per_year,)
        elif self.unit == "month":
            lengths = (12 / self.size,)
        elif self.unit == "day":
            week = len(self.weekdays) or 7
            lengths = (week,) * (self.size == 1) + (round(365.25 * week / 7 / self.size, 2),)
        elif self.unit == "microsecond":
            spans = [
                span for span in (MINUTE, HOUR) if DAY / self.size > _LONGEST_MAIN_SEASON and span >= 12 * self.size
            ]
            lengths = tuple(span / self.size for span in (*spans, DAY, 7 * DAY))
        return tuple(int(n) if n == int(n) else n for n in lengths if 2 <= n <= MAX_SEASON)

    @property
    def season(self) -> int:
        """The main season: 1 if there is none, and 0 for counted steps, where only the values can tell."""
        if not self.dated:
            return self.per_year
        if self.schedule and self.unit != "microsecond":
            return self.schedule.cycles[-1]
        if self.unit == "day" and self.size % 7 == 0:
            return 364 // self.size if 364 % self.size == 0 else 1
        return next((int(length) for length in self.cycles if length == int(length)), 1)

    @property
    def name(self) -> str:
        if self.per_year:
            return f"{self.per_year}-a-year"
        if self.schedule and self.schedule.kind in ("days", "weeks"):
            count = len(self.schedule.places)
            return f"{count}-a-month" if self.schedule.kind == "days" else "4-4-5" if count == 12 else "13-a-year"
        if self.unit == "day" and self.weekdays:
            return "business-daily" if self.weekdays == BUSINESS_DAYS else f"{len(self.weekdays)}-days-a-week"
        span, single, word = next(entry for entry in _NAMES[self.unit] if self.size % entry[0] == 0)
        return single if self.size == span else f"{self.size // span}-{word}"

    def times(self, steps: Ints) -> pl.Series:
        """The date, timestamp or number of each step."""
        steps = np.asarray(steps, np.int64)
        if not self.dated:
            return pl.Series(self.instants(steps))
        if len(steps) > 512 and (span := int(steps.max()) - (first := int(steps.min()))) < len(steps) // 2:
            return self.times(np.arange(first, first + span + 1)).gather(
                np.subtract(steps, first, dtype=np.uint32, casting="unsafe")
            )
        self._check_range(steps)
        if self.precision is None and self.unit != "microsecond":
            return pl.Series((self.instants(steps) // DAY).astype(np.int32)).cast(pl.Date)
        times = pl.Series(self.instants(steps)).cast(pl.Datetime("us"))
        if self.zone:
            times = (
                times.dt.replace_time_zone("UTC").dt.convert_time_zone(self.zone) if self.elapsed else self.zoned(times)
            )
        return times.dt.cast_time_unit(self.precision or "us")

    def shown(self, steps: Ints) -> pl.Series:
        """The times as a result gives them: numbered periods in the user's own words."""
        if not self.per_year:
            return self.times(steps)
        distinct, places = np.unique(steps, return_inverse=True)
        return pl.Series(list(map(self.label, distinct)), dtype=pl.String).gather(places)

    def steps(self, times: pl.Series) -> Ints:
        """The step of each time, all of which must lie on the grid."""
        instants = self.instants_of(times)
        steps = self.floor(instants)
        if len(off := np.flatnonzero(self.instants(steps) != instants)):
            raise InputError(
                f"{show_time(times[int(off[0])])} is not on the {self.name} calendar of the history, whose nearest "
                f"periods are {' and '.join(map(self.label, (steps[off[0]], steps[off[0]] + 1)))}. "
                "Give rows of the same frequency, or resample them with --every and --agg."
            )
        return steps

    def label(self, step: Any) -> str:
        """One step as it appears in a message."""
        if self.per_year:
            year, part = divmod(int(step), self.per_year)
            return self.pattern.format(year=year, part=part + 1, next=year + 1, short_next=(year + 1) % 100)
        if not self.dated:
            return str(int(step) * self.size + self.anchor)
        steps = np.array([step], np.int64)
        wall = instants_of(self.times(steps)) if self.elapsed else self.instants(steps)
        text = str(wall.view("M8[us]")[0]).replace("T", " ").removesuffix(".000000")
        return text if self.unit == "microsecond" else text.removesuffix(" 00:00:00")

    def instants(self, steps: Ints) -> Ints:
        """Where each step lies, in microseconds on this calendar's clock (or as a plain count)."""
        if self.schedule:
            return self.schedule.instants(steps) + self.clock
        if self.per_year:
            return steps // self.per_year * 100 + steps % self.per_year + 1
        units = steps * self.size + self.anchor
        if self.unit in ("step", "microsecond"):
            return units
        if self.unit == "month":
            days = self._day_in(units)
        elif self.weekdays:
            weeks, places = np.divmod(units, len(self.weekdays))
            days = weeks * 7 + np.array(self.weekdays)[places] - THURSDAY
        else:
            days = units
        return days * DAY + self.clock

    def floor(self, instants: Ints) -> Ints:
        """The step of the period that holds each instant. A month is the calendar's, whichever day labels it."""
        if self.schedule:
            return self.schedule.floor(instants)
        if self.per_year:
            return instants // 100 * self.per_year + np.minimum(instants % 100, self.per_year) - 1
        units = instants if self.unit in ("step", "microsecond") else instants // DAY
        if self.unit == "month":
            units = months_of(units)
        elif self.weekdays:
            weeks, weekdays = np.divmod(units + THURSDAY, 7)
            units = weeks * len(self.weekdays) + np.searchsorted(self.weekdays, weekdays, "right") - 1
        return (units - self.anchor) // self.size

    def instants_of(self, times: pl.Series) -> Ints:
        """Times as microseconds on this calendar's clock. One without a zone is read as the calendar's local time."""
        if times.dtype.is_temporal() != self.dated:
            kinds = ("counts its steps", "dates") if times.dtype.is_temporal() else ("has dates", "plain numbers")
            raise InputError(f"The history {kinds[0]}, but these times are {kinds[1]}. Give both in the same way.")
        if self.zone:
            times = (
                times.dt.convert_time_zone(self.zone) if zone_of(times) else self.zoned(times.cast(pl.Datetime("us")))
            )
        return instants_of(times, self.elapsed)

    def _day_in(self, months: Ints) -> Ints:
        days = np.minimum(first_days(months) + self.day - 1, first_days(months + 1) - 1)
        if not self.weekdays:
            return days
        roll: Any = "backward" if self.day == MONTH_END else "forward"
        return np.busday_offset(days.view("M8[D]"), 0, roll).view(np.int64)

    def zoned(self, wall: pl.Series) -> pl.Series:
        """Wall-clock times in the zone; one that daylight saving skips moves on an hour."""
        exact, later = (
            times.dt.replace_time_zone(self.zone, ambiguous="earliest", non_existent="null")
            for times in (wall, wall.dt.offset_by("1h"))
        )
        return exact.fill_null(later)

    def _check_range(self, steps: Ints) -> None:
        per_year = {"microsecond": 365.25 * DAY, "day": 365.25 * (len(self.weekdays) or 7) / 7, "month": 12}[self.unit]
        last_year = 2261 if self.precision == "ns" else _LAST_YEAR
        if len(steps) and 1970 + int(steps.max()) * self.size / per_year > last_year:
            raise InputError(f"These {self.name} dates would run past the year {last_year}. Use a shorter horizon.")


_NAMES = {
    "step": [(1, "counted", "step")],
    "month": [
        (12, "yearly", "yearly"),
        (6, "half-yearly", "half-yearly"),
        (3, "quarterly", "quarterly"),
        (1, "monthly", "monthly"),
    ],
    "day": [(7, "weekly", "weekly"), (1, "daily", "daily")],
    "microsecond": [
        (HOUR, "hourly", "hourly"),
        (MINUTE, "1-minute", "minute"),
        (SECOND, "1-second", "second"),
        (1000, "1-millisecond", "millisecond"),
        (1, "1-microsecond", "microsecond"),
    ],
}


def zone_of(times: pl.Series) -> str | None:
    return getattr(times.dtype, "time_zone", None)


def instants_of(times: pl.Series, elapsed: bool = False) -> Ints:
    """Microseconds since 1970 on the wall clock, or in real time if `elapsed`. Counted steps stay as they are."""
    if times.dtype == pl.Date:
        return times.to_physical().to_numpy().astype(np.int64) * DAY
    if not times.dtype.is_temporal():
        return times.to_numpy().astype(np.int64)
    if zone_of(times) and not elapsed:
        times = times.dt.replace_time_zone(None)
    return (times if times.dtype == pl.Datetime("us") else times.dt.cast_time_unit("us")).to_physical().to_numpy()


def show_time(time: Any) -> str:
    return str(time).removesuffix(" 00:00:00")
