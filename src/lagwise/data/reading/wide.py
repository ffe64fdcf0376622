"""Tables with a column for each series, or for each period."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.cells.dates import DateReader
from lagwise.data.cells.distinct import distinct, is_text
from lagwise.data.cells.numbers import parse_numbers
from lagwise.data.cells.spelling import MONTH_ABBREVIATIONS, TOTAL, YEAR_LABEL, YEAR_NAMES, kind_of, month_number
from lagwise.data.cells.table import Table, unused
from lagwise.data.formats.header import parts_of_year, period_names
from lagwise.data.options import ReadOptions
from lagwise.data.reading.periods import calendar_months, wider_periods
from lagwise.data.reading.roles import split_columns
from lagwise.data.reading.rows import DATE, SERIES, STEP, VALUE, Rows, known_among, read_ids
from lagwise.data.reading.time_column import Times, find_time, is_counter, parsed, without_totals
from lagwise.data.reading.totals import Outline, compared_periods
from lagwise.data.wording import counted, listed
from lagwise.errors import InputError


def column_per_series(
    table: Table, times: Times, names: list[str], options: ReadOptions, history: pl.DataFrame | None
) -> Rows:
    height, place = table.height, times.place
    values, unfilled = _stacked(table, names, options, np.repeat(np.arange(len(names)), height))
    labels = pl.DataFrame({unused(SERIES, [times.name]): names})
    if len(names) > 2 and options.totals != "keep":
        matrix = values.reshape(len(names), height)[:, compared_periods(height)]
        if (totals := Outline(labels, matrix, known_among(labels, history)).totals).any():
            table = table.remarking(f"left out the totals in {listed(labels.to_series().filter(totals).to_list())}")
            cells = np.repeat(~totals, height)
            labels, values, unfilled = labels.filter(~totals), values[cells], unfilled[cells]
    ids, places = distinct(labels.to_series())
    times = replace(times, codes=np.tile(times.codes, labels.height), place=lambda row: place(row % height))
    series, remarks = np.repeat(places, height), ("a column for each series", *table.remarks)
    return Rows(ids.to_frame(), series, times, unused(VALUE, [times.name]), values, {}, remarks, unfilled)


def period_columns(table: Table, taken: set[str]) -> list[str]:
    """The columns that are headed by periods. Numbers and bare months are ids if the rows have times of their own."""
    free = [name for name in table.frame.columns if name not in taken]
    parts = parts_of_year(free)
    periods = period_names(free)
    if parts and (len(parts) >= len(periods) or kind_of(periods[0]) != "date"):
        periods = list(parts)
    elif not periods or (len(periods) > 1 and kind_of(periods[0]) == "date"):
        return periods
    years = _year_columns(table, periods)
    time = find_time(table, None, {*taken, *periods, *years})
    if time and not is_counter(table, next(iter(time.values()))):
        return []
    if parts and not years and not periods[0].isdecimal() and not period_names(periods):
        raise InputError(f"The columns {listed(periods)} do not tell their year. Write them like Jan 2024 or 2024Q1.")
    return periods


def column_per_period(
    table: Table,
    periods: list[str],
    ids: list[str] | None,
    options: ReadOptions,
    reader: DateReader,
    history: pl.DataFrame | None,
) -> Rows:
    year = _year_columns(table, periods)[:1]
    if year:
        table = without_totals(table, {"year": year[0]})
    elif (wider := wider_periods(pl.Series(periods))).any():
        longer = [name for name, flag in zip(periods, wider) if flag]
        periods = [name for name, flag in zip(periods, wider) if not flag]
        table = replace(table, frame=table.frame.drop(longer)).remarking(f"left out {listed(longer[:3], len(longer))}")
    given, ids = ids, _row_labels(table, periods, year) if ids is None else ids
    values, unfilled = _stacked(table, periods, options, np.tile(np.arange(table.height), len(periods)))
    if ids and not year and table.height > 1 and options.totals != "keep":
        matrix = values.reshape(len(periods), table.height).T
        table, labels, kept = _without_total_rows(table, ids, matrix, history)
        ids = labels if given is None else ids
        if not kept.all():
            cells = np.tile(kept, len(periods))
            values, unfilled = values[cells], unfilled[cells]
    keys, series = read_ids(table, ids)
    height = table.height
    if year:
        texts, codes = distinct(_with_years(table.frame[year[0]], periods, options))
    else:
        texts, codes = pl.Series(periods), np.repeat(np.arange(len(periods)), height)
    written = Times("period", texts, codes, lambda row: table.place(row % height, periods[row // height]), texts)
    times = parsed(replace(written, marks="start" if table.of_periods else None), reader)
    times = replace(times, name=unused(DATE if times.entries.dtype.is_temporal() else STEP, ids))
    remarks = ("a column for each period", *table.ignoring({*periods, *year, *ids}).remarks)
    return Rows(keys, np.tile(series, len(periods)), times, unused(VALUE, ids), values, {}, remarks, unfilled)


def _stacked(table: Table, names: list[str], options: ReadOptions, series: Ints) -> tuple[Floats, Bools]:
    """The numbers in these columns, one column after another, and which cells are empty."""
    columns, height = [table.frame[name] for name in names], table.height
    texts = any(map(is_text, columns))
    for column in columns:
        if not (is_text(column) or column.dtype.is_numeric() or column.dtype == pl.Null):
            table.numbers(column.name, options.decimal)  # says what it holds
    cells = pl.concat([column.cast(pl.String if texts else pl.Float64) for column in columns], rechunk=True)
    values = parse_numbers(
        cells, lambda row: table.place(row % height, names[row // height]), options.decimal, table.decimal, series
    )
    return values, cells.is_null().to_numpy() if texts else np.isnan(values)


def _year_columns(table: Table, periods: list[str]) -> list[str]:
    """Those that give the year of columns such as Jan and Q1: by their name, or else by their cells."""
    if not parts_of_year(periods):
        return []
    others = (name for name in table.frame.columns[: table.frame.columns.index(periods[0])] if table.sample(name))
    return table.named(YEAR_NAMES) or [
        name
        for name in others
        if all(re.fullmatch(YEAR_LABEL, cell) or re.search(TOTAL, cell) for cell in table.sample(name))
    ]


def _with_years(column: pl.Series, periods: list[str], options: ReadOptions) -> pl.Series:
    """The date of each cell in a table of years by their parts, one column after another."""
    parts, years = parts_of_year(periods), column.cast(pl.String).str.replace(r"\.0$|[年년]$", "")
    if not month_number(periods[0]):
        return pl.concat([years + parts[name] for name in periods])
    names = [f" {MONTH_ABBREVIATIONS[(month_number(name) or 0) - 1]}" for name in periods]
    labels = [year + name for year in years.drop_nulls().unique().sort() for name in names]
    dates = pl.concat([years + name for name in names])
    return dates.replace(months) if (months := calendar_months(labels, options)) else dates


def _row_labels(table: Table, periods: list[str], year: list[str]) -> list[str]:
    """The ids of a table with a column for each period: its labels, and if need be all else before the periods."""
    columns, headed = table.frame.columns, {*periods, *year}
    free = [name for name in columns if name not in headed and not re.fullmatch(YEAR_LABEL, name)]
    free = [name for name in free if not re.search(TOTAL, name)]
    labels, _ = split_columns(table, free, has_value=True)
    candidates = [name for name in free if name in labels or columns.index(name) < columns.index(periods[0])]
    if not candidates:
        return []
    # Rows of totals leave labels blank.
    cells = [pl.col(name).cast(pl.String) for name in candidates]
    named = pl.any_horizontal(cell.str.contains(TOTAL) for cell in cells).fill_null(False)
    plain = table.frame.select(*candidates, *year).filter(~named, ~pl.all_horizontal(map(pl.Expr.is_null, cells)))
    complete = [name for name in candidates if not plain[name].null_count()]
    for ids in ([name for name in complete if name in labels], complete):
        if (plain.select(*ids, *year).n_unique() if ids or year else 1) >= plain.height:
            return ids
    return candidates


def _without_total_rows(
    table: Table, ids: list[str], matrix: Floats, history: pl.DataFrame | None
) -> tuple[Table, list[str], Bools]:
    """The table without totals and headings, its ids with any groups that those showed, and the rows that are left."""
    labels, kept = table.frame.select(ids), np.ones(table.height, np.bool_)
    empty = np.count_nonzero(~np.isnan(matrix), axis=1) == 0
    if len(ids) == 1 and empty[0] and empty.sum() > 1 and not empty[-1] and not (empty[1:] & empty[:-1]).any():
        headings = labels.to_series().set(pl.Series(~empty), None).forward_fill().alias(unused("group", ids))
        labels, kept = labels.insert_column(0, headings).filter(~empty), ~empty
    valued = np.flatnonzero(~np.isnan(matrix).all(axis=0))
    if not len(valued):
        return table, ids, np.ones(table.height, np.bool_)
    outline = Outline(
        labels, matrix[:, valued[compared_periods(len(valued))]][kept], known_among(labels[:, -len(ids) :], history)
    )
    outline.totals[-1] |= outline.last_is_named
    if outline.totals.all() or (kept.all() and not outline.totals.any()):
        return table, ids, np.ones(table.height, np.bool_)
    kept[kept] = ~outline.totals
    labels, table = outline.with_groups(), table.keep(kept)
    if outline.totals.any():
        table = table.remarking(totals_remark(outline))
    return replace(table, frame=table.frame.with_columns(labels)), labels.columns, kept


def totals_remark(outline: Outline) -> str:
    names = [
        " / ".join(str(cell) for cell in row if cell is not None)
        for row in outline.labels.filter(outline.totals).head(4).rows()
    ]
    count = int(outline.totals.sum())
    return f"left out {counted(count, 'total')} ({listed([name or 'unnamed' for name in names], count)})"
