"""Small tables that say something of some series in some periods: exclusions, end dates and overrides."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from lagwise.arrays import Ints
from lagwise.data.cells.spelling import kind_of
from lagwise.data.cells.table import Table
from lagwise.data.formats.sources import open_table
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.data.reading.periods import wider_periods
from lagwise.data.reading.read import date_reader
from lagwise.data.reading.time_column import find_time, read_times
from lagwise.data.reading.wide import period_columns
from lagwise.data.wording import listed
from lagwise.errors import InputError

_KEY = "\0"


@dataclass(frozen=True)
class Rules:
    """Plain lists, an entry for each rule, so that a store can keep them."""

    ids: dict[str, list[str]]  # as text; a column that is absent matches every series
    firsts: list[int]  # steps
    lasts: list[int]
    values: list[float]
    places: list[str]  # how the user knows each rule, such as Line 3

    def __len__(self) -> int:
        return len(self.firsts)

    def matches(self, ids: pl.DataFrame) -> tuple[Ints, Ints]:
        """Each pair of a rule and a row of `ids` that it speaks of."""
        if not self.ids:
            return np.repeat(np.arange(len(self)), max(ids.height, 1)), np.tile(
                np.arange(max(ids.height, 1)), len(self)
            )
        own = pl.DataFrame(self.ids, dict.fromkeys(self.ids, pl.String)).with_row_index(_KEY)
        rows = ids.select(list(self.ids)).cast(pl.String).with_row_index(_KEY * 2)
        pairs = own.join(rows, on=list(self.ids), maintain_order="left_right")
        return pairs[_KEY].to_numpy().astype(np.int64), pairs[_KEY * 2].to_numpy().astype(np.int64)

    def require_matches(self, ids: pl.DataFrame, option: str) -> None:
        if len(lost := np.setdiff1d(np.arange(len(self)), self.matches(ids)[0])):
            named = [f"{self.places[i]} ({' / '.join(column[i] for column in self.ids.values())})" for i in lost[:4]]
            raise InputError(
                f"In {option}, there is no such series as {listed(named, len(lost))}. "
                "Write the ids as the history does, or leave those rows out."
            )


def is_table(given: Any) -> bool:
    """Whether this is a table or a file, and not a setting written as text."""
    if isinstance(given, str):
        return given.lower().endswith((".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".parquet", ".gz"))
    return isinstance(given, os.PathLike | Table) or hasattr(given, "columns") or hasattr(given, "column_names")


def table_of(given: Any, reading: ReadOptions) -> Table:
    return given if isinstance(given, Table) else open_table(given, replace(reading, sheet=None))


def id_texts(table: Table, panel: Panel) -> dict[str, list[str]]:
    """The panel's id columns that the table has."""
    found = {name: table.frame[column] for name in panel.ids.columns if (column := table.find(name))}
    for cells in found.values():
        if cells.null_count():
            raise InputError(f"{table.place(cells.is_null().arg_true()[0], cells.name)} is blank. Name the series.")
    return {name: _as_text(column) for name, column in found.items()}


def _as_text(column: pl.Series) -> list[str]:
    if column.dtype.is_float() and (column % 1 == 0).all():  # as a workbook holds whole numbers
        column = column.cast(pl.Int64)
    return column.cast(pl.String).str.strip_chars().to_list()


def times_in(
    table: Table, name: str | None, taken: set[str], panel: Panel, reading: ReadOptions
) -> tuple[pl.Series, set[str]]:
    """The time of each row, from that column or from whichever holds times; and the columns used."""
    time = find_time(table, name or table.find(panel.time_name), taken)
    if not time:
        raise InputError(f"There is no column of dates among {listed(table.frame.columns)}. Add {panel.time_name}.")
    times = read_times(table, time, date_reader(reading, panel))
    return times.entries.gather(times.codes), set(time.values())


def _steps_in(
    table: Table, name: str | None, taken: set[str], panel: Panel, reading: ReadOptions
) -> tuple[Ints, set[str]]:
    times, used = times_in(table, name, taken, panel, reading)
    return panel.calendar.floor(panel.calendar.instants_of(times)), used


def dated_rules(given: Any, panel: Panel, reading: ReadOptions, option: str, valued: bool = False) -> Rules:
    """From a table of ids and dates; with two columns of dates, each row is a range. `valued` rows have a number."""
    try:
        table = table_of(given, reading)
        if valued:
            table = _with_periods_down(table, panel)
        ids = id_texts(table, panel)
        taken = {table.find(name) or "" for name in ids}
        if not table.height:
            return Rules(ids, [], [], [], [])
        dates = [name for name in table.frame.columns if name not in taken and table.kind(name) == "date"]
        if len(dates) == 2 and not valued:
            firsts, lasts = np.sort([_steps_in(table, name, taken, panel, reading)[0] for name in dates], axis=0)
            used = set(dates)
        else:
            firsts, used = _steps_in(table, None, taken, panel, reading)
            lasts = firsts
        values = table.numbers(_value_column(table, taken | used, panel), reading.decimal) if valued else 0.0 * firsts
    except InputError as error:
        raise InputError(f"In {option}: {error}") from None
    kept = np.flatnonzero(~np.isnan(values)).tolist()  # a blank cell overrides nothing
    ids = {name: [column[i] for i in kept] for name, column in ids.items()}
    return Rules(ids, firsts[kept].tolist(), lasts[kept].tolist(), values[kept].tolist(), list(map(table.place, kept)))


def _with_periods_down(table: Table, panel: Panel) -> Table:
    """A table with a column for each period, as a long one. Quarters or years among its months are left out."""
    keys = [column for name in panel.ids.columns if (column := table.find(name))]
    periods = [name for name in period_columns(table, set(keys)) if kind_of(name) == "date"]
    if not periods:
        return table
    periods = [name for name, wider in zip(periods, wider_periods(pl.Series(periods))) if not wider]
    frame = table.frame.unpivot(periods, index=keys, variable_name=panel.time_name, value_name="override")
    return replace(table, frame=frame, lines=np.tile(table.lines, len(periods)))


def _value_column(table: Table, taken: set[str], panel: Panel) -> str:
    numbers = [name for name in table.frame.columns if name not in taken and table.kind(name) == "number"]
    named = [column for name in ("override", panel.value_name, "value", "forecast") if (column := table.find(name))]
    if not named and len(numbers) != 1:
        raise InputError(f"Cannot tell which of {listed(table.frame.columns)} holds the values. Name it override.")
    return (named or numbers)[0]


def pairs_of(given: Any, option: str, example: str) -> list[tuple[Any, Any]]:
    """From a mapping, or from text such as "a=b,c=d"."""
    if isinstance(given, Mapping):
        return list(given.items())
    parts = [part for text in ([given] if isinstance(given, str) else given) for part in str(text).split(",")]
    pairs = [(left.strip(), right.strip()) for left, _, right in (part.partition("=") for part in parts)]
    if not all(left and right for left, right in pairs):
        raise InputError(f"{option} takes a table, or pairs such as {example}, but it is {given!r}.")
    return pairs


def id_parts(key: Any, columns: Sequence[str], option: str) -> list[str]:
    """A series' ids from a tuple, or from text with slashes between them."""
    parts = key if isinstance(key, tuple | list) else str(key).split("/") if len(columns) > 1 else [key]
    if len(parts) != len(columns):
        wanted = " / ".join(columns) or "nothing, since the table has one series"
        raise InputError(f"In {option}, {key!r} is no series' id. A series is named by {wanted}.")
    return [str(part).strip() for part in parts]
