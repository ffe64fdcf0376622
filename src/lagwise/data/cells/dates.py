"""Dates and steps as people write them. Everything here sees each distinct entry of a column once."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.calendar import instants_of, show_time, zone_of
from lagwise.data.cells import spelling
from lagwise.data.cells.date_parts import assemble_dates, split_dates
from lagwise.data.cells.numbered import parts_of, period_number
from lagwise.data.cells.numbers import normalised
from lagwise.data.days import DAY, HOUR, MINUTE, SECOND
from lagwise.data.frequency import fill_of, finest_calendar
from lagwise.errors import InputError

_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_ISO_FORMATS = {10: "%Y-%m-%d", 19: "%Y-%m-%d %H:%M:%S"}
_THREE_DIGITS = r"^(?:0[0-9]{2}[./](?:19|20)[0-9]{2}|(?:19|20)[0-9]{2}[-./]?[0-3][0-9]{2})$"
_EXCEL_1970 = 25_569
_LARGEST_STEP = 2**60


@dataclass(frozen=True)
class DateReader:
    first: Callable[[Bools], str] = str  # flags for the entries -> the place and text of the first row that has one
    name: str = ""  # of the column
    order: str | None = None
    history: pl.Series | None = None  # the last times of the panel that these rows follow
    local: bool = False  # keep the wall clock of times with offsets, as resampling to days needs

    def read(self, entries: pl.Series) -> pl.Series:
        """A Date, Datetime or Int64 for each entry."""
        if entries.dtype.is_float():
            entries = entries.fill_nan(None)
        if entries.null_count():
            self._refuse(entries.is_null(), "has no date. Fill it in, or remove the row")
        if entries.dtype in (pl.Date, pl.Datetime):
            return _without_drift(entries)
        if entries.dtype.is_numeric():
            return self._of_numbers(entries)
        if entries.dtype != pl.String:
            raise InputError(f"The column {self.name} holds {entries.dtype}, not dates. Choose another with --time.")
        times = _of_iso(entries)
        if times is None and (numbered := self._of_numbered(entries)) is not None:
            return numbered
        if times is None:
            texts = normalised(entries).str.replace(spelling.NUMBERED_PERIOD, "$1")
            numbers = texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            if numbers.null_count() * 2 < len(texts) and not _dotted(texts):
                whole = texts.cast(pl.Int64, strict=False)
                return self._of_numbers(numbers if whole.null_count() else whole)
            times = _without_drift(self._of_texts(texts))
        return _plain_dates(times)

    def _refuse(self, flags: pl.Series | Bools, problem: str = "") -> None:
        if flags.any():
            problem = problem or "is not a date. Write it like 2024-01-31, or choose another column with --time"
            raise InputError(f"{self.first(np.asarray(flags))} {problem}.")

    def _of_numbered(self, texts: pl.Series) -> pl.Series | None:
        """Periods numbered within years, or the months and days that three digits stand for; None for other texts."""
        if re.match(_THREE_DIGITS, texts[0]) and texts.str.contains(_THREE_DIGITS).all() and self.name != "ds":
            return self._of_three_digits(texts)
        if not parts_of(texts[0]):
            return None
        numbers = pl.Series(list(map(period_number, texts)), dtype=pl.Int64)
        if spelling.numbered_period(texts[0]):
            self._refuse(numbers.is_null(), f"is no period like {texts[0]}. Correct it, or remove the row")
            return numbers
        if numbers.null_count() or self.order:
            return None
        if self.history is not None:
            return None if self.history.dtype.is_temporal() else numbers
        return numbers if self._counts_years(texts, numbers.to_numpy()) else None

    def _counts_years(self, texts: pl.Series, numbers: Ints) -> bool:
        """Whether 1-01 to 3-12 are three years of months. As months and years, they would leave most of those empty."""
        majors, minors = np.divmod(numbers, 100)
        years = len(set(majors))
        if years == 1:
            return len(numbers) > 1 and texts.str.contains("^[0-9]-[0-9]{2}$").all()
        consecutive = np.ptp(majors) + 1 == years
        if not (consecutive and years <= 6 and len(numbers) > 12 and texts.str.contains("^[0-9][-/.]").any()):
            return False
        self._refuse(minors > 13, "may lack its year. Write the year in full, such as 2024-01-31")
        return bool(len(numbers) >= 0.7 * years * minors.max() and years < minors.max())

    def _of_three_digits(self, texts: pl.Series) -> pl.Series:
        """SAP's 001.2024 is a month, unless a year has more than twelve; 2024-079 is a day of the year."""
        ordered = texts.str.replace(r"^([0-9]{3})[./]([0-9]{4})$", "$2$1").str.replace("[-./]", "")
        years, parts = np.divmod(ordered.cast(pl.Int64).to_numpy(), 1000)
        self._refuse(parts == 0)
        counted = self.history is not None and not self.history.dtype.is_temporal()
        daily = self.history is not None and not counted and self.history.diff()[-1] == timedelta(1)
        if counted or (12 < parts.max() <= 16 and not daily):
            return pl.Series(100 * years + parts)
        dates = ordered.str.to_date("%Y%j", strict=False) if daily or parts.max() > 16 else None
        if dates is None:
            return pl.Series((12 * (years - 1970) + parts - 1).astype("M8[M]").astype("M8[D]"))
        self._refuse(dates.is_null())
        return dates

    def _of_numbers(self, numbers: pl.Series) -> pl.Series:
        """Plain numbers count steps, unless their size, spacing or column name says that they are dates."""
        values = numbers.cast(pl.Float64).to_numpy()
        self._refuse(~(np.abs(values) < _LARGEST_STEP))
        fractional = values != np.round(values)
        integers = numbers.cast(pl.Int64)
        form = self._form_of(values, not fractional.any())
        if form == "serial":
            self._refuse((values < 1) | (values > 2e6))
            times = pl.Series(np.round((values - _EXCEL_1970) * 86_400).astype(np.int64) * SECOND).cast(
                pl.Datetime("us")
            )
        elif form == "epoch":
            times = (integers * (SECOND if values[0] < 1e10 else 1000)).cast(pl.Datetime("us"))
        elif form == "digits":
            times = self._of_texts(integers.cast(pl.String).str.replace("^([0-9]{7}|[0-9]{5})$", "0$1"))
        elif fractional.any() and _dotted(numbers.cast(pl.String)):
            times = self._of_texts(numbers.cast(pl.String))
        else:
            self._refuse(fractional, "is neither a date nor a whole number of steps. Correct it, or see --time")
            return integers
        return _plain_dates(times)

    def _form_of(self, values: Floats, whole: bool) -> str:
        if values.max() < 1000 or (self.history is not None and not self.history.dtype.is_temporal()):
            return "steps"
        key, dated = spelling.key_of(self.name), self.history is not None or names_dates(self.name)

        def mostly(least: float, most: float, also: Bools | bool = True) -> bool:
            """A typo among them is named later."""
            inside = np.count_nonzero((values >= least) & (values <= most) & also)
            return bool(inside >= min(0.9 * len(values), max(len(values) - 1, 3)))

        if whole and self.order and mostly(10_000, 32e6):
            return "digits"  # such as 310124
        if mostly(10_000, 80_000) and (dated or _monthly_serials(values)):
            return "serial"
        if not whole:
            return "steps"
        years = mostly(1000, 9999) if key in spelling.YEAR_NAMES else mostly(1800, 2199)
        if years and (dated or (key not in ("ds", "t", "step", "timestep") and values.min() >= 1800)):
            return "digits"
        if mostly(180_001, 219_953, values % 100 <= 53) and (dated or values.min() > 180_000):
            return "digits"
        if any(mostly(18e6 * scale, 22e6 * scale, _month_and_day(values // scale)) for scale in (1, 100, 1e4, 1e6)):
            return "digits"
        if dated and mostly(100_000, 32e6):
            return "digits"
        epoch = any(least <= values.min() and values.max() <= 40 * least for least in (1e8, 1e11))
        return "epoch" if dated and epoch else "steps"

    def _of_texts(self, texts: pl.Series) -> pl.Series:
        parts = self._weeks_marked(split_dates(texts))
        if not self.order and parts["open"].any() and (iso := parts["iso"]).any():
            # A spreadsheet converts the dates that it can, swapping day and month, and leaves the others as text.
            odd = iso if iso.sum() < parts["open"].sum() else parts["open"]
            self._refuse(odd, "is not written like the other dates. Write all in one way, or add --date-order")
        if not self.order and _days_without_years(parts):
            self._refuse(parts["month"].is_not_null(), "may lack its year. Write the year in full, such as Jan 2024")
        orders = [self.order] if self.order else list(_ORDERS) if parts["open"].any() else ["dmy"]
        times = self._settle({order: assemble_dates(parts, order) for order in orders})
        offsets = parts["offset"]
        if offsets.null_count() == len(offsets):
            return times
        self._refuse(offsets.is_null(), "has no offset from UTC, as the other times do. Write all in one way")
        if self.local or (parts["clock"].n_unique() == 1 and self.history is None) or not (parts["clock"] > 0).any():
            return times
        hours, rest = divmod(offsets[0], HOUR)
        fixed = offsets.n_unique() == 1 and not rest and hours and -12 <= hours <= 14
        utc = (times - offsets.cast(pl.Duration("us"))).dt.replace_time_zone("UTC")
        return utc.dt.convert_time_zone(f"Etc/GMT{-hours:+d}") if fixed else utc

    def _weeks_marked(self, parts: pl.DataFrame) -> pl.DataFrame:
        """2024-05 and 202405 are a week if the column, the history or the other numbers say so."""
        a, b = (parts[name].cast(pl.Int64) for name in "ab")
        if b.null_count() or any(parts[name].null_count() < len(parts) for name in ("c", "month", "period")):
            return parts
        weekly = (
            re.sub("^(?:calendar|cal|kalender|year|jahr)+", "", spelling.key_of(self.name))
            in spelling.PART_NAMES["week"]
        )
        weekly |= self.history is not None and len(self.history) > 1 and self.history.diff()[1] == timedelta(7)
        weekly |= bool((np.minimum(a.to_numpy(), b.to_numpy()) > 12).sum() > max(1, len(parts) // 10))
        dated = ((a > 999) | (b > 999)).all()
        return parts.with_columns(week=pl.lit("w"), period=pl.lit("w")) if weekly and dated else parts

    def _settle(self, readings: dict[str, pl.Series]) -> pl.Series:
        """The reading that makes a regular calendar."""
        fewest = min(readings.values(), key=pl.Series.null_count)
        likely: dict[str, pl.Series] = {}
        for order, times in readings.items():
            if times.null_count() * 5 <= len(times) and not any(map(times.equals, likely.values())):
                likely[order] = times
        if len(likely) > 1:
            fills = {order: fill_of(self._after_history(times)) for order, times in likely.items()}
            valid = {order: times for order, times in likely.items() if not times.null_count()}
            best = max(likely, key=lambda order: (fills[order] >= 0.5, order in valid, fills[order]))
            rivals = [order for order in valid if fills[best] < 0.5 or fills[order] > fills[best] / 2]
            if best in valid and len(rivals) > 1:
                raise InputError(self._both_readings({order: valid[order] for order in rivals}))
            fewest = likely[best]
        self._refuse(
            fewest.is_null(), f"is not a date with the {_ORDERS[self.order]}. Check --date-order" if self.order else ""
        )
        return fewest

    def _after_history(self, times: pl.Series) -> pl.Series:
        if self.history is not None and self.history.dtype.is_temporal():
            times = pl.concat([pl.Series(instants_of(self.history)).cast(times.dtype), times])
        return times.drop_nulls().unique().sort()

    def _both_readings(self, readings: dict[str, pl.Series]) -> str:
        one, other, *_ = readings.values()
        choices = []
        for order, times in readings.items():
            times = times.unique().sort()
            spacing = finest_calendar(times).name if len(times) > 1 and fill_of(times) >= 0.5 else "irregular"
            choices.append(
                f"{_ORDERS[order]} (--date-order {order}) the dates are {spacing}, "
                f"from {show_time(times[0])} to {show_time(times[-1])}"
            )
        example = self.first((one != other).to_numpy())
        return f"{example} is ambiguous. Read {'; read '.join(choices)}. Add the option that fits."


def names_dates(name: str) -> bool:
    key = spelling.key_of(name)
    return key in spelling.DATE_NAMES | spelling.CALENDAR_NAMES or key.endswith(("date", "日期", "일자"))


def _of_iso(texts: pl.Series) -> pl.Series | None:
    if shape := _ISO_FORMATS.get(len(texts[0])):
        times = texts.str.to_datetime(
            shape.replace(" ", "T") if "T" in texts[0] else shape, time_unit="us", strict=False, cache=False
        )
        if (
            not times.null_count()
            and (texts.str.slice(4, 1) == "-").all()
            and (texts.str.len_bytes() == len(texts[0])).all()
        ):
            return times
    return None


def _without_drift(times: pl.Series) -> pl.Series:
    """A spreadsheet that adds 1/24 of a day to each cell ends up a few milliseconds off the hour."""
    if times.dtype == pl.Date:
        return times
    instants = instants_of(times, elapsed=True)
    for unit, slack in ((MINUTE, SECOND // 4), (SECOND, SECOND // 100)):
        errors = (instants + unit // 2) % unit - unit // 2
        if not errors.any():
            break
        if np.abs(errors).max() <= slack and len(np.unique(instants - errors)) > 2:
            return (times - pl.Series(errors).cast(pl.Duration("us"))).cast(times.dtype)
    return times


def _plain_dates(times: pl.Series) -> pl.Series:
    return times if zone_of(times) or (times.to_physical().to_numpy() % DAY).any() else times.cast(pl.Date)


def _dotted(texts: pl.Series) -> bool:
    return bool(texts.str.contains(f"^(?:{spelling.DOTTED_MONTH})$").all())


def _month_and_day(digits: Floats) -> Bools:
    return (digits // 100 % 100 >= 1) & (digits // 100 % 100 <= 12) & (digits % 100 >= 1) & (digits % 100 <= 31)


def _monthly_serials(values: Floats) -> bool:
    days = pl.Series(np.unique(values).clip(0, 1e6).astype(np.int32) - _EXCEL_1970).cast(pl.Date)
    return len(days) > 3 and finest_calendar(days).unit == "month"


def _days_without_years(parts: pl.DataFrame) -> bool:
    """Jan 01, Jan 02, Jan 03 are hardly three years."""
    short = parts["b"].is_null() & (parts["a"].str.len_bytes() <= 2) & (parts["a"].cast(pl.Int64, strict=False) <= 31)
    days = parts["a"].n_unique() > 2 * parts["month"].n_unique()
    return not parts["month"].null_count() and bool(short.fill_null(False).all()) and days
