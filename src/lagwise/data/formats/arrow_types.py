"""The Arrow types that pandas and Spark write and polars does not interpret, as plain dates and text."""

import json
import os
import re
from datetime import timedelta
from typing import Any, TypeVar

import polars as pl

from lagwise.errors import InputError

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)

_BARE_OFFSET = r"(?:GMT|UTC|UT)?([+-])([0-9]{1,2})(?::?([0-9]{2}))?"
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEK_ENDS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MICROSECONDS = {"h": 3600e6, "H": 3600e6, "min": 60e6, "T": 60e6, "s": 1e6, "S": 1e6, "ms": 1e3, "L": 1e3, "us": 1}


def allow_bare_offsets(schema: str) -> None:
    """polars panics on a zone such as +05:30 or GMT+08:00, unless told to let it pass for `plain_types` to mend."""
    if re.search(r"(?:GMT|UTC?)[+-][0-9]{1,2}:?[0-9]{2}|UTC?[+-][0-9]|[+-][0-9]{2}:(?!00)[0-9]{2}", schema):
        os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


def from_arrow(data: Any) -> pl.DataFrame:
    allow_bare_offsets(str(getattr(data, "schema", "")))
    return plain_types(pl.DataFrame(data))


def holds_periods(dtypes: list[Any]) -> bool:
    return any(map(_is_period, dtypes))


def plain_types(frame: Frame) -> Frame:
    """Periods become their first instants, bare offsets named zones, and UUIDs text."""
    mended = []
    for name, dtype in frame.collect_schema().items():
        column = pl.col(name)
        if _is_period(dtype):
            mended.append(_period_starts(column.ext.storage(), dtype, name).alias(name))
        elif isinstance(dtype, pl.Binary):
            mended.append(_bytes_as_text(column).alias(name))
        elif isinstance(dtype, pl.Object):  # such as Python's UUIDs
            mended.append(column.map_elements(str, return_dtype=pl.String))
        elif isinstance(dtype, pl.Datetime) and (found := re.fullmatch(_BARE_OFFSET, dtype.time_zone or "")):
            offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
            utc = column.to_physical().cast(pl.Datetime(dtype.time_unit))
            mended.append(at_offset(utc, -offset if found[1] == "-" else offset))
    return frame.with_columns(mended) if mended else frame


def at_offset(utc: Any, offset: timedelta) -> Any:
    """polars knows zones by name, so times at an offset that has none keep their wall clock."""
    hours, rest = divmod(int(offset.total_seconds()), 3600)
    if rest:
        return utc + offset
    return utc.dt.replace_time_zone("UTC").dt.convert_time_zone(f"Etc/GMT{-hours:+d}" if hours else "UTC")


def _is_period(dtype: Any) -> bool:
    return isinstance(dtype, pl.BaseExtension) and dtype.ext_name() == "pandas.period"


def _period_starts(ordinals: pl.Expr, dtype: Any, name: str) -> pl.Expr:
    """pandas numbers its periods from 1970. A year, quarter or week names the month or day that it ends on."""
    frequency = json.loads(dtype.ext_metadata())["freq"]
    unit, _, end = frequency.lstrip("0123456789").partition("-")
    if unit in ("Y", "A", "Q", "M"):
        months = ordinals * {"M": 1, "Q": 3}.get(unit, 12) + _MONTHS.index(end or "DEC") - 11
        return pl.date(1970 + months // 12, months % 12 + 1, 1)
    if unit == "W":
        return (7 * ordinals - 10 + _WEEK_ENDS.index(end or "SUN")).cast(pl.Date)
    if unit == "B":
        return ((ordinals + 3) // 5 * 7 + (ordinals + 3) % 5 - 3).cast(pl.Date)
    if unit == "D":
        return ordinals.cast(pl.Date)
    if unit not in _MICROSECONDS:
        raise InputError(f"The column {name} holds periods of {frequency}. Write them as timestamps.")
    return (ordinals * int(_MICROSECONDS[unit])).cast(pl.Datetime("us"))


def _bytes_as_text(column: pl.Expr) -> pl.Expr:
    """Plain text as it is, sixteen other bytes as a UUID, and anything else in hexadecimal."""
    digits = column.bin.encode("hex")
    text = pl.when(digits.str.contains("^(?:[2-7][0-9a-f])*$")).then(column).cast(pl.String)
    return text.fill_null(digits.str.replace("^(.{8})(.{4})(.{4})(.{4})(.{12})$", "$1-$2-$3-$4-$5"))
