"""Reading a store's tables alike: what was given or found for the history holds for every update."""

import io
import os
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import polars as pl

from lagwise.data.cells.date_parts import split_dates
from lagwise.data.cells.dates import DateReader
from lagwise.data.cells.distinct import is_text
from lagwise.data.cells.numbers import normalised
from lagwise.data.cells.spelling import Mark, mark_shown
from lagwise.data.cells.table import Table
from lagwise.data.formats.parquet import is_folder
from lagwise.data.formats.sources import WORKBOOKS, bytes_of, open_table
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.data.reading.read import Placed, blaming_future, place_rows, with_sums
from lagwise.data.reading.time_column import Times
from lagwise.errors import InputError
from lagwise.workflow.knowledge.columns import says_yes
from lagwise.workflow.knowledge.rules import Rules, dated_rules

MEANING = ("gaps", "every", "agg")  # what the rows mean; an update may override them for itself alone
COLUMNS = ("id", "time", "value")
SPELLING = ("decimal", "date_order", "encoding", "sheet")
_SAMPLE = 200  # cells of a column, and columns of a table
_ROWS_LOOKED_AT = 200_000


def lasting(options: ReadOptions) -> ReadOptions:
    """The options that carry over. The origin is one table's, and the regressors are the panel's."""
    return replace(options, origin=None, regressors=None)


def read_history(data: Any, options: ReadOptions) -> tuple[Placed, ReadOptions]:
    """The rows of a table to fit, and the options for its updates."""
    table = open_table(data, options)
    placed = place_rows(table, options)
    return placed, lasting(ReadOptions(**(_found(table, placed) | _given(with_sums(options, placed)))))


def read_update(data: Any, given: ReadOptions, stored: ReadOptions, history: Panel) -> tuple[Placed, ReadOptions]:
    """New rows, read as the history was unless `given` says otherwise; and the options for the next update."""
    table, options = open_alike(data, given, stored, history)
    columns = {name: getattr(stored, name) for name in COLUMNS if _has(table, getattr(stored, name))}
    placed = place_rows(table, replace(options, **(columns | _given(given))), history)
    told = {name: value for name, value in _given(given).items() if name in COLUMNS + SPELLING}
    if stored.decimal and options.decimal not in (None, stored.decimal):
        told.setdefault("decimal", None)  # the store has seen both marks, so the next table must speak for itself
    return placed, ReadOptions(**(_found(table, placed) | _given(stored) | told))


def flagged_rows(
    data: Any, column: str, given: ReadOptions, stored: ReadOptions, history: Panel
) -> tuple[Any, list[Rules]]:
    """The rows of an update that its column of flags excludes, if it has one; and the data, to be read again."""
    if data == "-" if isinstance(data, str) else hasattr(data, "read"):
        data = io.BytesIO(bytes_of(data))
    table, options = open_alike(data, given, stored, history)
    if isinstance(data, io.BytesIO):
        data.seek(0)
    if (found := table.find(column)) is None:
        return data, []
    flags = says_yes(table.frame[found]) if table.kind(found) == "text" else table.numbers(found, options.decimal)
    columns = [name for name in map(table.find, [*history.ids.columns, history.time_name]) if name]
    rows = replace(table, frame=table.frame.select(columns)).keep(np.nan_to_num(flags) != 0)
    return data, [dated_rules(rows, history, options, "--exclude")] if rows.height else []


def open_alike(data: Any, given: ReadOptions, stored: ReadOptions, history: Panel) -> tuple[Table, ReadOptions]:
    """A table that goes with the history, and the options to read its cells with."""
    content = None
    if not is_folder(data) and (isinstance(data, str | os.PathLike) or hasattr(data, "read")):
        content = bytes_of(data)
    options = with_meaning(replace(_applicable(stored, content), **_given(given)), stored)
    table = open_table(data if content is None else io.BytesIO(content), options)
    if options.decimal and not given.decimal:  # a number such as 12.5 can have only one mark
        shown = _decimal_mark(table, [*history.ids.columns, history.time_name])
        options = replace(options, decimal=shown or options.decimal)
    return table, options


def with_meaning(given: ReadOptions, stored: ReadOptions) -> ReadOptions:
    return replace(given, **{name: getattr(given, name) or getattr(stored, name) for name in MEANING})


def open_future(future: Any, given: ReadOptions, stored: ReadOptions, history: Panel) -> tuple[Any, dict[str, Any]]:
    """The same for the regressors' future values, if there are any, with the options as keywords."""
    if future is None:
        return None, asdict(given)
    with blaming_future():
        table, options = open_alike(future, replace(given, sheet=None), replace(stored, sheet=None), history)
    return table, asdict(options)


def _given(options: ReadOptions) -> dict[str, Any]:
    return {name: value for name, value in asdict(options).items() if value is not None}


def _has(table: Table, names: str | tuple[str, ...] | None) -> bool:
    return names is not None and all(map(table.find, [names] if isinstance(names, str) else names))


def _applicable(stored: ReadOptions, content: bytes | None) -> ReadOptions:
    """The stored spelling, as far as it can hold for a table of this format."""
    options = ReadOptions(decimal=stored.decimal, date_order=stored.date_order)
    if content is None:
        return options
    if not content.startswith(WORKBOOKS):
        return options if _names_its_encoding(content) else replace(options, encoding=stored.encoding)
    if stored.sheet is None:  # a workbook's numbers do not share a text file's decimal mark
        return replace(options, decimal=None)
    return replace(options, sheet=stored.sheet) if _has_sheet(content, stored.sheet) else options


def _names_its_encoding(content: bytes) -> bool:
    """Text in a code page is hardly ever valid UTF-8, and UTF-16 starts with its mark."""
    try:
        content.decode()
    except UnicodeDecodeError:
        return content.startswith((b"\xff\xfe", b"\xfe\xff"))
    return b"\0" not in content


def _has_sheet(content: bytes, sheet: str) -> bool:
    import fastexcel

    try:
        names = fastexcel.read_excel(content).sheet_names
    except fastexcel.FastExcelError:  # reading it will say what is wrong
        return False
    numbered = sheet.isdecimal() and int(sheet) <= len(names)
    return numbered or sheet.strip().casefold() in [name.strip().casefold() for name in names]


def _found(table: Table, placed: Placed) -> dict[str, Any]:
    """How a table that has been read is written, as far as it shows."""
    rows = placed.rows
    return {
        "decimal": None if table.sheet else _decimal_mark(table, [*rows.ids.columns, rows.times.name]),
        "date_order": _date_order(rows.times),
        "encoding": table.encoding,
        "sheet": table.sheet,
    }


def _decimal_mark(table: Table, labels: list[str]) -> Mark | None:
    """The one that the numbers show. Those in the columns `labels` are no amounts."""
    cells: list[str] = []
    skipped = set(map(table.find, labels))
    for column in table.frame[:_ROWS_LOOKED_AT, :_SAMPLE]:
        if column.name in skipped:
            continue
        if is_text(column) and table.kind(column.name) == "number":
            texts = column.unique(maintain_order=True).cast(pl.String)
            cells += texts.filter(texts.str.contains("[0-9][.,][0-9]")).head(_SAMPLE).to_list()
        elif table.row_word == "Line" and column.dtype.is_float() and (column % 1 > 0).any():
            cells.append("0.5")  # the reader of text files has taken a point already
    return mark_shown(cells)


def _date_order(times: Times) -> str | None:
    """The one order that gives these dates, if they are written like 01/02/2024."""
    if not is_text(times.texts) or not times.entries.dtype.is_temporal():
        return None
    texts = times.texts.cast(pl.String)
    if not split_dates(normalised(texts.head(_SAMPLE)))["open"].any():
        return None
    orders = [order for order in ("dmy", "mdy") if _reads_as(texts, order, times.entries)]
    if not orders and _reads_as(texts, "ymd", times.entries):  # asked last, since it reads 31.01.2024 too
        return "ymd"
    return orders[0] if len(orders) == 1 else None


def _reads_as(texts: pl.Series, order: str, entries: pl.Series) -> bool:
    try:
        return DateReader(order=order).read(texts).dt.date().equals(entries.dt.date())
    except InputError:
        return False
