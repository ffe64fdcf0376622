"""From a table in any layout to rows of series, time and value."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from lagwise.data.cells.dates import DateReader
from lagwise.data.cells.distinct import is_text
from lagwise.data.cells.spelling import key_of, named_like_id
from lagwise.data.cells.table import Table, unused
from lagwise.data.options import ReadOptions
from lagwise.data.panel import series_name
from lagwise.data.reading.blanks import last_valued, refuse_levels_only_ahead, until, with_labels_filled, without_codes
from lagwise.data.reading.measures import with_one_measure, with_plain_headers
from lagwise.data.reading.periods import is_outline_of_years, with_outline_split, with_plain_periods
from lagwise.data.reading.regressors import factors_in, read_regressors, tally
from lagwise.data.reading.roles import choose_ids, split_columns, with_ids_alike
from lagwise.data.reading.rows import STEP, Rows, known_among, read_ids
from lagwise.data.reading.time_column import TimeColumns, Times, find_time, read_times, without_totals
from lagwise.data.reading.totals import Outline, compared_periods, labelled_as_totals
from lagwise.data.reading.wide import column_per_period, column_per_series, period_columns, totals_remark
from lagwise.data.regressors.factors import Factor, encoded_names
from lagwise.data.wording import listed
from lagwise.errors import InputError

_MOST_UNLABELLED = 200_000  # rows of a long table in which to look for totals that no label suggests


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


class History(NamedTuple):
    """What new rows are told of the panel that they follow."""

    ids: pl.DataFrame
    factors: tuple[Factor, ...]
    wide: bool  # so that even a single column of values is a series named by its header


def read_rows(table: Table, options: ReadOptions, reader: DateReader, history: History | None = None) -> Rows:
    table = with_outline_split(with_plain_headers(table, options))
    table = with_labels_filled(table, options.regressors or ())
    table, measure = with_one_measure(table, options)
    rows = _laid_out(table, replace(options, value=None) if measure else options, reader, history)
    if measure:
        rows = replace(rows, value_name=unused(measure, [*rows.ids.columns, rows.times.name]))
    rows = until(replace(rows, typed=table.typed), last_valued(rows))
    refuse_levels_only_ahead(rows)
    return without_codes(rows)


def _laid_out(table: Table, options: ReadOptions, reader: DateReader, history: History | None) -> Rows:
    table, roles = find_roles(table, options)
    known = history.ids if history else None
    if isinstance(roles, PeriodRoles):
        return column_per_period(table, roles.periods, roles.ids, options, reader, known)
    if table.typed and roles.ids and roles.time and "unique_id" not in roles.ids:
        table = with_ids_alike(table, roles.ids, list(roles.time.values()), bool(options.agg or options.every))
        if options.totals != "keep":
            table = _without_total_series(table, roles, options, known)
    times = read_times(table, roles.time, reader) if roles.time else _row_numbers(table)
    times = replace(times, name=roles.time_name(times.name))
    if len(roles.values) > 1 or (history and history.wide and not roles.ids):
        return replace(column_per_series(table, times, roles.values, options, known), timeless=not roles.time)
    factors = history.factors if history else factors_in([tally(roles.regressors, table.frame)])
    return long_rows(table, replace(roles, factors=factors), times, options)


def _without_total_series(table: Table, roles: Roles, options: ReadOptions, history: pl.DataFrame | None) -> Table:
    labels, series = table.distinct_rows(roles.ids)
    if labels.height < 3 or (table.height > _MOST_UNLABELLED and not labelled_as_totals(labels).any()):
        return table
    times, codes = table.distinct_rows(list(roles.time.values()))
    columns = np.full(times.height, -1)
    compared = compared_periods(times.height)
    columns[compared] = np.arange(len(compared))
    values, used = np.nan_to_num(table.numbers(roles.values[0], options.decimal, series)), columns[codes] >= 0
    slots = series[used] * len(compared) + columns[codes[used]]
    matrix = (
        np.bincount(slots, values[used], labels.height * len(compared)).astype(np.float64).reshape(labels.height, -1)
    )
    order = np.argsort(np.unique(series, return_index=True)[1])  # as in the file
    outline = Outline(labels[order], matrix[order], known_among(labels[order], history))
    if not outline.totals.any() or outline.totals.all():
        return table
    return table.keep(~np.isin(series, order[outline.totals])).remarking(totals_remark(outline))


def _refuse_lost_series(table: Table, wider: pl.DataFrame, ids: list[str]) -> None:
    """Rows of longer periods may be left out only where the same series has shorter ones."""
    names = [name for name in ids if not key_of(name).startswith("freq")]
    if not names:
        return
    kept, dropped = (frame.select(names).cast(pl.String).unique(maintain_order=True) for frame in (table.frame, wider))
    lost = dropped.drop_nulls().join(kept, names, how="anti", maintain_order="left")
    if not (lost := lost.filter(~labelled_as_totals(lost))).is_empty():
        raise InputError(
            f"The series {series_name(lost, 0)} has only longer periods than the others. Forecast each frequency from "
            "a table of its own."
        )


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
    if not (value or regressors or options.time) and (periods := period_columns(table, taken)):
        return table, PeriodRoles(periods, ids)
    first = table.frame.columns[0]
    outlined = table.typed and not options.time and is_text(table.frame[first]) and is_outline_of_years(table, first)
    time = {"time": first} if outlined else find_time(table, options.time, taken)
    wider = None
    if time:
        table, wider = with_plain_periods(table if outlined else without_totals(table, time), time, options)
        table = without_totals(table, time) if outlined else table
    if options.agg == "count" and not value:  # rows are counted, whatever they hold
        value = unused("count", table.frame.columns)
        table = replace(table, frame=table.frame.with_columns(pl.lit(1.0).alias(value)))
        taken.add(value)
    ids, values = _ids_and_values(table, time, ids, value, taken, options)
    if wider is not None:
        _refuse_lost_series(table, wider, ids)
    return table.ignoring({*time.values(), *ids, *values, *regressors}), Roles(time, ids, values, regressors)


def long_rows(table: Table, roles: Roles, times: Times, options: ReadOptions) -> Rows:
    """The rows of a table with one column of values."""
    keys, series = read_ids(table, roles.ids)
    value = roles.values[0]
    values = table.numbers(value, options.decimal, series)
    encoded_names(roles.regressors, roles.factors)  # refuses a name that two would share
    regressors = read_regressors(table, roles.regressors, roles.factors, options)
    return Rows(
        keys, series, times, value, values, regressors, table.remarks, timeless=not roles.time, factors=roles.factors
    )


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
            choose_ids(table, labels, spare, list(time.values()), bool(options.agg or options.every))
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


def _row_numbers(table: Table) -> Times:
    steps = pl.Series(np.arange(1, table.frame.height + 1))
    return Times(STEP, steps, np.arange(len(steps)), table.place, steps)
