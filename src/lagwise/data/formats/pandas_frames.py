"""Between pandas and polars, without pyarrow."""

import sys
from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from lagwise.data.cells.spelling import kind_of
from lagwise.data.formats.arrow_types import at_offset, plain_types


def is_pandas(data: Any, kind: str = "DataFrame") -> bool:
    return "pandas" in sys.modules and isinstance(data, getattr(sys.modules["pandas"], kind))


def columns_from_pandas(data: Any) -> list[pl.Series]:
    """The columns of a frame or Series, after those levels of its index that are more than row numbers."""
    frame = data.to_frame("y" if data.name is None else data.name) if is_pandas(data, "Series") else data
    columns = [series_from_pandas(column, _label(name)) for name, column in frame.items()]
    index = frame.index
    levels: list[pl.Series] = []
    for place, name in enumerate(index.names):
        level = index.get_level_values(place)
        numbered = name is None and index.nlevels == 1 and level.dtype.kind in "iu" and not _years(level)
        if not numbered and (name is None or name not in frame.columns):
            column = series_from_pandas(level, "" if name is None else str(name))
            unnamed = "ds" if holds_dates(column) else "year" if _years(level) else "series"
            taken = {other.name for other in (*levels, *columns)}
            levels.append(column.alias(column.name or (f"level_{place}" if unnamed in taken else unnamed)))
    return levels + columns


def has_periods(data: Any) -> bool:
    """Whether a frame or Series has periods in a column, in its index or as its column names."""
    import pandas as pd

    dtypes = list(data.dtypes) if data.ndim == 2 else []
    for axis in data.axes:
        dtypes += [level.dtype for level in getattr(axis, "levels", [axis])]
    return any(isinstance(dtype, pd.PeriodDtype) for dtype in dtypes)


def holds_dates(column: pl.Series) -> bool:
    return column.dtype in (pl.Date, pl.Datetime) or (
        column.dtype == pl.String and len(column) > 0 and kind_of(column[0]) == "date"
    )


def series_from_pandas(column: Any, name: str) -> pl.Series:
    """A pandas column or index as a polars one. Periods become their first instants."""
    import pandas as pd

    dtype = column.dtype
    if isinstance(dtype, pd.PeriodDtype):
        column = pd.PeriodIndex(column).to_timestamp()
    elif dtype.kind == "M" and not isinstance(dtype, np.dtype):
        column = pd.DatetimeIndex(column)
    elif dtype.kind in "biuf" and not isinstance(dtype, pd.CategoricalDtype):
        if isinstance(dtype, np.dtype) and dtype.kind != "f":
            return pl.Series(name, column.to_numpy())
        if dtype.kind == "f":
            return pl.Series(name, column.to_numpy(np.float64, na_value=np.nan))
    if column.dtype.kind == "M":
        zone = getattr(column.dtype, "tz", None)
        stamps = (column if zone is None else column.tz_convert(None)).to_numpy()
        times = pl.Series(name, stamps.astype("M8[us]") if stamps.dtype == "M8[s]" else stamps)
        return times if zone is None else _in_zone(times, zone)
    try:
        codes, entries = pd.factorize(column)
    except TypeError:  # lists and the like
        codes, entries = pd.factorize(column.astype(str))
    rows = pl.Series(codes)
    return _of_objects(entries, name).gather(rows.set(rows < 0, None) if (codes < 0).any() else rows)


def _of_objects(entries: Any, name: str) -> pl.Series:
    import pandas as pd

    items = entries.tolist()
    kinds = set(map(type, items))
    if kinds <= {str}:
        return pl.Series(name, items, pl.String)
    if kinds == {Decimal} and all(item.is_finite() and item == int(item) and item.adjusted() < 38 for item in items):
        return pl.Series(name, items, pl.Decimal(38, 0))  # as floats, long ids would merge
    if kinds in ({date}, {bool}, {bytes}) or (kinds == {int} and max(map(abs, items)) < 2**63):
        return plain_types(pl.Series(name, items).to_frame()).to_series()
    if kinds != {int} and all(issubclass(kind, Real | Decimal) for kind in kinds):
        return pl.Series(name, np.array(items, np.float64))
    if (typed := pd.Index(items)).dtype.kind == "M" or isinstance(typed.dtype, pd.PeriodDtype):
        return series_from_pandas(typed, name)
    return pl.Series(name, list(map(str, items)), pl.String)


def _in_zone(utc: pl.Series, zone: Any) -> pl.Series:
    name = (
        getattr(zone, "key", None)
        or getattr(zone, "zone", None)
        or getattr(zone, "_filename", "").partition("zoneinfo/")[2]
    )
    if not name and (offset := zone.utcoffset(None)) is not None:
        return at_offset(utc, offset)
    return utc.dt.replace_time_zone("UTC").dt.convert_time_zone(name or "UTC")


def _years(level: Any) -> bool:
    return (
        level.dtype.kind in "iu"
        and 0 < len(level) <= 400
        and 1800 <= level.min() <= level.max() < 2200
        and type(level).__name__ != "RangeIndex"
    )


def _label(name: Any) -> str:
    if hasattr(name, "start_time"):
        return str(name.start_time)
    return " ".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)


def to_pandas(frame: pl.DataFrame) -> Any:
    import pandas as pd

    return pd.DataFrame({column.name: _array(column) for column in frame}, copy=False)


def _array(column: pl.Series) -> Any:
    import pandas as pd

    if zone := getattr(column.dtype, "time_zone", None):
        return pd.DatetimeIndex(column.to_numpy()).tz_localize("UTC").tz_convert(zone)
    if column.dtype == pl.String and len(column):  # which repeats, and would become a Python object on every row
        lengths, values = column.rle().struct.unnest()
        return pd.Series(values.to_numpy()).repeat(lengths.to_numpy()).reset_index(drop=True)
    return np.require(column.to_numpy(), requirements="W")
