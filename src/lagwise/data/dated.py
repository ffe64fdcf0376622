"""The dates of a single series and of its regressors."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from lagwise.arrays import Floats, Ints
from lagwise.data.batch import Batch
from lagwise.data.calendar import Calendar, Edge
from lagwise.data.cells.dates import DateReader
from lagwise.data.cells.spelling import edge_named
from lagwise.data.formats.pandas_frames import has_periods, holds_dates, is_pandas, series_from_pandas
from lagwise.data.frequency import finest_calendar
from lagwise.data.options import ReadOptions
from lagwise.data.ragged import Ragged
from lagwise.data.reading.grid import MAX_JUMP
from lagwise.data.reading.read import load_panel, refuse_coarser
from lagwise.errors import InputError


def dated_batch(batch: Batch, y: Any) -> tuple[Batch, Ints | None]:
    """Put a batch of one on the calendar of `y`'s index. Also the step of each of `y`'s values, if it has dates."""
    times = _index_times(y)
    if times is None or len(times) < 2:
        return batch, None
    marks: Edge | None = "start" if has_periods(y) else edge_named(str(y.index.name))
    if not times.null_count() and (np.diff(times.to_physical().to_numpy()) > 0).all():
        calendar = replace(finest_calendar(times), marks=marks)
        first, last = calendar.floor(calendar.instants_of(times.gather([0, len(times) - 1])))
        if last - first + 1 == len(times):
            batch = replace(batch, starts=np.array([first]), seasons=np.array([calendar.season]), calendar=calendar)
            return batch, np.arange(first, last + 1)
    try:
        panel = load_panel(
            pl.DataFrame({"index": times, "y": batch.values}), ReadOptions(id=(), time="index", value="y")
        )
    except InputError as error:
        raise InputError(
            f"{error} Those options belong to lagwise.forecast; for fit, use the Series' asfreq or resample."
        ) from None
    # Unlike a table's, the horizon of one series starts after its last slot, even a blank one.
    steps = panel.calendar.steps(times)
    values = np.full(steps.max() + 1 - panel.batch.starts[0], np.nan)
    values[steps - panel.batch.starts[0]] = batch.values
    whole = Batch.of(Ragged.of_rows([values]), panel.calendar.season)
    return replace(whole, starts=panel.batch.starts, calendar=replace(panel.calendar, marks=marks)), steps


def new_steps(batch: Batch, y: Any) -> Ints:
    """The steps of values that are to join a dated batch of one."""
    calendar, times = batch.calendar or Calendar(), _index_times(y)
    if times is None:
        return batch.ends[0] + np.arange(len(y))
    steps = _distinct_steps(times, calendar, "The new values have")
    refuse_coarser(times.sort(), np.sort(steps), calendar, "add the periods between them as NaN")
    for step in (steps.min(), steps.max()):
        if not batch.starts[0] <= step <= batch.ends[0] + len(steps) + MAX_JUMP:
            raise InputError(
                f"The new value at {calendar.label(step)} is too far from the history, which runs from "
                f"{calendar.label(batch.starts[0])} to {calendar.label(batch.ends[0] - 1)}. Correct its date, or fit "
                "again."
            )
    return steps


def without_dates(frame: Any) -> dict[str, Any]:
    """The columns of a frame of regressors, but for one of dates."""
    if is_pandas(frame):
        if not frame.columns.is_unique:
            raise InputError("Several columns of X have the same name. Give each a name of its own.")
        return {str(name): column for name, column in frame.items() if column.dtype.kind != "M"}
    return {column.name: column for column in pl.DataFrame(frame) if column.dtype not in (pl.Date, pl.Datetime)}


def rows_at(source: Any, rows: Floats, calendar: Calendar, steps: Ints) -> Floats | None:
    """The rows of regressors whose dates are these steps; None if their source has no dates."""
    times = _times_of(source)
    if times is None:
        return None
    given = _distinct_steps(times, calendar, "X has")
    if not (found := np.isin(steps, given)).all():
        raise InputError(
            f"X has no row for {calendar.label(steps[found.argmin()])}; its dates run from "
            f"{calendar.label(given.min())} to {calendar.label(given.max())}. Add the {np.count_nonzero(~found):,} "
            "that it lacks."
        )
    order = np.argsort(given)
    return rows[order[np.searchsorted(given[order], steps)]]


def _times_of(source: Any) -> pl.Series | None:
    if not len(source):
        return None
    if is_pandas(source):
        columns = [series_from_pandas(column, "") for _, column in source.items() if column.dtype.kind == "M"]
        return columns[0] if columns else _index_times(source)
    if is_pandas(source, "Series"):
        return _index_times(source)
    return next((column for column in pl.DataFrame(source) if column.dtype in (pl.Date, pl.Datetime)), None)


def _index_times(data: Any) -> pl.Series | None:
    if data.index.nlevels > 1:
        raise InputError(
            "The index has several levels, as a table of many series does. Use lagwise.forecast, or drop the levels "
            "other than the date."
        )
    index = series_from_pandas(data.index, "index")
    if not holds_dates(index):
        return None
    if index.dtype != pl.String:
        return index
    return DateReader(lambda flags: f"The index entry {index[int(flags.argmax())]!r}").read(index)


def _distinct_steps(times: pl.Series, calendar: Calendar, subject: str) -> Ints:
    if times.null_count():
        raise InputError(f"{subject} a row without a date. Fill it in, or remove the row.")
    steps = calendar.steps(times)
    ordered = np.sort(steps)
    if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
        raise InputError(f"{subject} more than one row for {calendar.label(repeated[0])}. Remove one, or combine them.")
    return steps
