"""The rows behind the latest periods, which a store keeps if its periods combine several rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from lagwise.arrays import Ints
from lagwise.data.batch import Batch
from lagwise.data.calendar import Calendar, zone_of
from lagwise.data.options import ReadOptions
from lagwise.data.reading.read import Placed, origin_of
from lagwise.data.reading.resample import coverage

KEPT_PERIODS = 8  # before the open one, so that late rows and overlapping exports can be told apart
KEY = ("series", "time")


@dataclass(frozen=True)
class RecentRows:
    rows: pl.DataFrame  # series, time, step, value and x0, x1 and so on for the regressors, sorted
    since: Ints  # for each series, the first period whose rows are all here
    periods: pl.DataFrame  # for every step that had rows: the first and last instant, and how many distinct times
    transactions: bool | None  # whether rows are events and not regular readings; None if the history does not tell

    @classmethod
    def of_history(cls, placed: Placed, options: ReadOptions, batch: Batch) -> Self:
        rows = row_frame(placed, options).drop("row")
        if options.every:
            transactions = coverage(placed.rows, placed.calendar, False).transactions
        else:
            transactions = share_times(rows)
        since = batch.ends - KEPT_PERIODS
        return cls(rows_since(rows, since), since, period_table(rows, placed.calendar), transactions)

    @classmethod
    def none(cls, like: pl.DataFrame, calendar: Calendar, batch: Batch) -> Self:
        """For a history of which only the combined values are known."""
        return cls(like.clear(), batch.ends, period_table(like.clear(), calendar), None)


def combines_rows(options: ReadOptions) -> bool:
    """Without longer periods, first and last only let a row be repeated."""
    return bool(options.agg and (options.every or options.agg not in ("first", "last")))


def row_frame(placed: Placed, options: ReadOptions) -> pl.DataFrame:
    """A table's rows up to any origin, with the column `row` to find each in the table."""
    rows, calendar, steps = placed
    frame = pl.DataFrame(
        {
            "series": rows.series,
            "time": _in_one_type(rows.times.entries, calendar).gather(rows.times.codes),
            "step": steps[rows.times.codes],
            "value": rows.values,
            **{f"x{place}": column for place, column in enumerate(rows.regressors.values())},
        }
    ).with_row_index("row")
    if rows.unfilled is not None:
        frame = frame.filter(~rows.unfilled)
    origin = origin_of(options, calendar)
    return frame if origin is None else frame.filter(pl.col("step") <= origin)


def _in_one_type(times: pl.Series, calendar: Calendar) -> pl.Series:
    """So that a time is equal in two tables that write it differently."""
    if not calendar.dated:
        return times.cast(pl.Int64)
    if calendar.zone and zone_of(times):
        return times.dt.convert_time_zone(calendar.zone).dt.cast_time_unit("us")
    wall = (times.dt.replace_time_zone(None) if zone_of(times) else times).cast(pl.Datetime("us"))
    return calendar.zoned(wall) if calendar.zone else wall


def rows_since(rows: pl.DataFrame, since: Ints) -> pl.DataFrame:
    return rows.filter(rows["step"].to_numpy() >= since[rows["series"].to_numpy()]).sort(pl.all())


def share_times(rows: pl.DataFrame) -> bool:
    """Whether some series has several rows for one time."""
    return rows.select(KEY).n_unique() < rows.height


def period_table(rows: pl.DataFrame, calendar: Calendar, earlier: pl.DataFrame | None = None) -> pl.DataFrame:
    """`RecentRows.periods` for these rows, and for the `earlier` such table."""
    times = rows.select("step", "time").unique()
    instants = times.with_columns(time=calendar.instants_of(times["time"]))
    time = pl.col("time")
    table = instants.group_by("step").agg(first=time.min(), last=time.max(), times=pl.len().cast(pl.Int64))
    if earlier is not None:
        table = pl.concat([earlier, table]).group_by("step").agg(pl.min("first"), pl.max("last", "times"))
    return table.sort("step")


def edge_instants(periods: pl.DataFrame) -> Ints:
    return np.unique(periods.select("first", "last").to_numpy())
