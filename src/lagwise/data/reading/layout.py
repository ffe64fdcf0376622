"""From a table in any layout to rows of series, time and value."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.cells.dates import DateReader
from lagwise.data.cells.distinct import distinct, is_text
from lagwise.data.cells.numbers import parse_numbers
from lagwise.data.cells.spelling import TOTAL, YEAR_NAMES, kind_of, named_like_id
from lagwise.data.cells.table import Table, unused
from lagwise.data.formats.header import parts_of_year, period_names
from lagwise.data.options import ReadOptions
from lagwise.data.reading.regressors import factors_in, read_regressors, tally
from lagwise.data.reading.roles import choose_ids, split_columns
from lagwise.data.reading.time_column import (
    TimeColumns,
    Times,
    find_time,
    is_counter,
    parsed,
    read_times,
    without_totals,
)
from lagwise.data.regressors.factors import Factor, encoded_names
from lagwise.data.wording import listed
from lagwise.errors import InputError

SERIES, VALUE, DATE, STEP = "series", "value", "date", "ds"  # the names of columns that the layout lacks


@dataclass(frozen=True)
class Rows:
    ids: pl.DataFrame  # a row for each series, sorted
    series: Ints
    times: Times
    value_name: str
    values: Floats
    regressors: dict[str, Floats]
    remarks: tuple[str, ...]
    unfilled: Bools | None = None  # the empty cells of a wide table, which stand for absent rows
    timeless: bool = False  # the times merely count the rows
    factors: tuple[Factor, ...] = ()

    @property
    def count(self) -> int:
        return max(self.ids.height, 1)


@dataclass(frozen=True)
class Roles:
    time: TimeColumns
    ids: list[str]
    values: list[str]
    regressors: list[str]
    factors: tuple[Factor, ...] = ()  # those of the regressors that hold text

    def time_name(self, wanted: str) -> str:
        return unused(wanted, [*self.ids, *self.values, *self.regressors])


@dataclass(frozen=True)
class PeriodRoles:
    """Of a table with a column for each period."""

    periods: list[str]
    ids: list[str] | None


def read_rows(
    table: Table,
    options: ReadOptions,
    reader: DateReader,
    wide: bool = False,
    factors: tuple[Factor, ...] | None = None,
) -> Rows:
    """`wide` reads even a single column of values as a series named by its header. `factors` are a history's."""
    table, roles = find_roles(table, options)
    if isinstance(roles, PeriodRoles):
        return _column_per_period(table, roles.periods, roles.ids, options, reader)
    times = read_times(table, roles.time, reader) if roles.time else _row_numbers(table)
    times = replace(times, name=roles.time_name(times.name))
    if len(roles.values) > 1 or (wide and not roles.ids):
        return replace(_column_per_series(table, times, roles.values, options), timeless=not roles.time)
    if factors is None:
        factors = factors_in([tally(roles.regressors, table.frame)])
    return long_rows(table, replace(roles, factors=factors), times, options)


def find_roles(table: Table, options: ReadOptions) -> tuple[Table, Roles | PeriodRoles]:
    """What each column is for; and the table, less any rows of totals."""
    regressors = [table.require(name, "--regressors") for name in options.regressors or ()]
    ids = None if options.id is None else [table.require(name, "--id") for name in options.id]
    value = table.require(options.value, "--value") if options.value else None
    named = [*regressors, *(ids or ()), *filter(None, [value, options.time and table.require(options.time, "--time")])]
    if repeated := [name for name in named if named.count(name) > 1]:
        raise InputError(
            f"The column {repeated[0]} cannot have two roles. Name it in only one of --id, --time, --value and "
            "--regressors."
        )
    if (
        not value
        and "y" not in named
        and "y" in table.frame
        and any(name in table.frame for name in ("ds", "unique_id", options.time or "y"))
    ):
        value = "y"
    if ids is None and "unique_id" not in named and "unique_id" in table.frame:
        ids = ["unique_id"]
    taken = {*regressors, *(ids or ()), *filter(None, [value])}
    if not (value or regressors or options.time) and (periods := _period_columns(table, taken)):
        return table, PeriodRoles(periods, ids)
    time = find_time(table, options.time, taken)
    if time:
        table = without_totals(table, time)
    if options.agg == "count" and not value:  # rows are counted, whatever they hold
        value = unused("count", table.frame.columns)
        table = replace(table, frame=table.frame.with_columns(pl.lit(1.0).alias(value)))
        taken.add(value)
    ids, values = _ids_and_values(table, time, ids, value, taken, options)
    return _ignoring(table, {*time.values(), *ids, *values, *regressors}), Roles(time, ids, values, regressors)


def long_rows(table: Table, roles: Roles, times: Times, options: ReadOptions) -> Rows:
    """The rows of a table with one column of values."""
    keys, series = read_ids(table, roles.ids)
    value = roles.values[0]
    values = table.numbers(value, options.decimal)
    encoded_names(roles.regressors, roles.factors)  # refuses a name that two would share
    regressors = read_regressors(table, roles.regressors, roles.factors, options)
    return Rows(
        keys, series, times, value, values, regressors, table.remarks, timeless=not roles.time, factors=roles.factors
    )


def read_ids(table: Table, names: Sequence[str]) -> tuple[pl.DataFrame, Ints]:
    columns = [table.frame[name] for name in names]
    for column in columns:
        if column.dtype.is_nested() or column.dtype == pl.Object:
            raise InputError(f"The column {column.name} holds {column.dtype}, not ids. Choose another with --id.")
        if (column := column.fill_nan(None) if column.dtype.is_float() else column).null_count():
            raise InputError(
                f"{table.place(column.is_null().arg_true()[0], column.name)} is blank, so the row belongs to no "
                "series. Fill it in (merged cells leave blanks), or choose other columns with --id."
            )
    return table.distinct_rows(names)


def _ids_and_values(
    table: Table, time: TimeColumns, ids: list[str] | None, value: str | None, taken: set[str], options: ReadOptions
) -> tuple[list[str], list[str]]:
    if ids is not None and value and time:
        return ids, [value]
    free = [name for name in table.frame.columns if name not in taken and name not in time.values()]
    labels, numbers = split_columns(table, free, has_value=bool(value))
    if not value and not numbers:
        if len(free) != 1 or not table.sample(free[0]) or named_like_id(free[0]):
            raise InputError(
                f"No column of numbers to forecast was found among {listed(table.frame.columns)}. Add one, or name it "
                "with --value."
            )
        labels, numbers = [], free  # reading it will name the cell at fault
    if not time and (ids or labels):
        raise InputError(
            f"No column of dates or steps was found among {listed(table.frame.columns)}. "
            "Add one, or name it with --time."
        )
    if ids is None:
        spare = numbers if value or len(numbers) > 1 else []
        ids = (
            choose_ids(table, labels, spare, list(time.values()), bool(options.agg))
            if time and (labels or spare)
            else []
        )
    values = [value] if value else [name for name in numbers if name not in ids]
    # Numbers under no header beside others under one may be the tails of 1,350 without quotes.
    partly_named = len({bool(re.fullmatch("column_[0-9]+", name)) for name in values}) > 1
    if len(values) != 1 and (ids or options.regressors or partly_named or not values):
        raise InputError(
            f"The columns {listed(values or numbers)} could each be the one to forecast. Choose it with --value."
        )
    return ids, values


def _ignoring(table: Table, used: set[str]) -> Table:
    ignored = [name for name in table.frame.columns if name not in used]
    return table.remarking(f"ignored {listed(ignored)}") if ignored else table


def _row_numbers(table: Table) -> Times:
    steps = pl.Series(np.arange(1, table.frame.height + 1))
    return Times(STEP, steps, np.arange(len(steps)), table.place, steps)


def _stacked(table: Table, names: list[str], options: ReadOptions) -> tuple[Floats, Bools]:
    """The numbers in these columns, one column after another, and which cells are empty."""
    columns, height = [table.frame[name] for name in names], table.frame.height
    texts = any(map(is_text, columns))
    if odd := [
        column for column in columns if not (is_text(column) or column.dtype.is_numeric() or column.dtype == pl.Null)
    ]:
        table.numbers(odd[0].name, options.decimal)
    cells = pl.concat([column.cast(pl.String if texts else pl.Float64) for column in columns], rechunk=True)
    values = parse_numbers(
        cells, lambda row: table.place(row % height, names[row // height]), options.decimal, table.decimal
    )
    return values, cells.is_null().to_numpy() if texts else np.isnan(values)


def _column_per_series(table: Table, times: Times, names: list[str], options: ReadOptions) -> Rows:
    height, place = table.frame.height, times.place
    values, unfilled = _stacked(table, names, options)
    ids, places = distinct(pl.Series(unused(SERIES, [times.name]), names))
    times = replace(times, codes=np.tile(times.codes, len(names)), place=lambda row: place(row % height))
    series, remarks = np.repeat(places, height), ("a column for each series", *table.remarks)
    return Rows(ids.to_frame(), series, times, unused(VALUE, [times.name]), values, {}, remarks, unfilled)


def _period_columns(table: Table, taken: set[str]) -> list[str]:
    """The columns that are headed by periods. Numbers and bare months are ids if the rows have times of their own."""
    free = [name for name in table.frame.columns if name not in taken]
    parts, years = parts_of_year(free), table.named(YEAR_NAMES)
    periods = list(parts) or period_names(free)
    if not periods or (len(periods) > 1 and kind_of(periods[0]) == "date"):
        return periods
    time = find_time(table, None, {*taken, *periods, *(years if parts else ())})
    if time and not is_counter(table, next(iter(time.values()))):
        return []
    if parts and not periods[0].isdecimal():
        first, second = (int(parts[name].lstrip("-Q")) for name in periods[:2])
        if not years or second == first + 1 > 2:  # July to June spans two years
            raise InputError(
                f"The columns {listed(periods)} do not tell their year. Write them like Jan 2024 or 2024Q1."
            )
    return periods


def _column_per_period(
    table: Table, periods: list[str], ids: list[str] | None, options: ReadOptions, reader: DateReader
) -> Rows:
    parts = parts_of_year(periods)
    year = table.named(YEAR_NAMES)[:1] if parts else []
    if year:
        table = without_totals(table, {"year": year[0]})
    elif table.frame.height > 2 and _ends_with_total(table):
        table = table.keep(np.arange(table.frame.height) < table.frame.height - 1).remarking("left out 1 row of totals")
    ids = _row_labels(table, periods, year) if ids is None else ids
    keys, series = read_ids(table, ids)
    values, unfilled = _stacked(table, periods, options)
    height = table.frame.height
    if year:
        years = table.frame[year[0]].cast(pl.String).str.replace(r"\.0$|[年년]$", "")
        texts, codes = distinct(pl.concat([years + parts[name] for name in periods]))
    else:
        texts, codes = pl.Series(periods), np.repeat(np.arange(len(periods)), height)
    written = Times("period", texts, codes, lambda row: table.place(row % height, periods[row // height]), texts)
    times = parsed(replace(written, marks="start" if table.of_periods else None), reader)
    times = replace(times, name=unused(DATE if times.entries.dtype.is_temporal() else STEP, ids))
    remarks = ("a column for each period", *_ignoring(table, {*periods, *year, *ids}).remarks)
    rows = Rows(keys, np.tile(series, len(periods)), times, unused(VALUE, ids), values, {}, remarks, unfilled)
    return _without_months_to_come(rows) if year else rows


def _ends_with_total(table: Table) -> bool:
    return any(isinstance(cell, str) and re.fullmatch(TOTAL, cell.rstrip(":")) for cell in table.frame.row(-1))


def _row_labels(table: Table, periods: list[str], year: list[str]) -> list[str]:
    """The ids of a table with a column for each period: its labels, and if need be all else before the periods."""
    columns, headed = table.frame.columns, {*periods, *year}
    free = [name for name in columns if name not in headed and not re.search(TOTAL, name)]
    labels, _ = split_columns(table, free, has_value=True)
    ids = {name for name in labels if not table.frame[name].null_count()}
    if (table.frame.select(*ids, *year).n_unique() if ids or year else 1) < table.frame.height:
        ids.update(labels, columns[: columns.index(periods[0])])
    return [name for name in free if name in ids]


def _without_months_to_come(rows: Rows) -> Rows:
    """The last row of a table of years by months is filled only so far."""
    times = rows.times
    last = int(times.codes[~np.isnan(rows.values)].max(initial=0))
    kept = np.flatnonzero(times.codes <= last)
    place = times.place
    times = replace(
        times, entries=times.entries[: last + 1], codes=times.codes[kept], place=lambda row: place(int(kept[row]))
    )
    return replace(
        rows, series=rows.series[kept], times=times, values=rows.values[kept], unfilled=np.isnan(rows.values[kept])
    )
