"""From a file or frame to a panel."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lagwise.data.batch import Batch, Future
from lagwise.data.frequency import finest_calendar
from lagwise.data.options import ReadOptions
from lagwise.data.pandas_io import from_pandas, is_pandas
from lagwise.data.panel import Panel
from lagwise.data.ragged import offsets_of, positions
from lagwise.errors import InputError


def _frame(data: Any) -> pl.DataFrame:
    if isinstance(data, str | Path):
        return (
            pl.read_parquet(data)
            if str(data).endswith(".parquet")
            else pl.read_csv(data, try_parse_dates=True, infer_schema_length=None)
        )
    return from_pandas(data) if is_pandas(data) else pl.DataFrame(data)


def load_panel(data: Any, options: ReadOptions, like: Panel | None = None) -> Panel:
    """Read a table of series. With `like`, the rows are new rows for that panel."""
    frame = _frame(data)
    dates = [name for name, dtype in frame.schema.items() if dtype.is_temporal()]
    time = like.time_name if like else options.time or (dates[0] if dates else "ds")
    keys = (
        like.ids.columns
        if like
        else list(options.id or [c.name for c in frame if c.dtype == pl.String or c.name == "unique_id"])
    )
    names = like.batch.regressor_names if like else options.regressors or ()
    rest = [name for name in frame.columns if name not in (time, *keys, *names)]
    value = like.value_name if like else options.value or ("y" if "y" in rest else rest[0])
    frame = frame.sort(*keys, time)
    calendar = like.calendar if like else finest_calendar(frame[time].unique().sort())
    steps = calendar.steps(frame[time])
    firsts = (
        frame.select(pl.struct(keys).is_first_distinct()).to_series().arg_true().to_numpy() if keys else np.array([0])
    )
    counts = np.diff(np.append(firsts, len(steps)).astype(np.int64))
    starts = steps[firsts]
    offsets = offsets_of(steps[firsts + counts - 1] - starts + 1)
    slots = steps + np.repeat(offsets[:-1] - starts, counts)
    values, regressors = np.full(offsets[-1], np.nan), np.full((offsets[-1], len(names)), np.nan)
    values[slots] = frame[value].cast(pl.Float64).to_numpy()
    for j, name in enumerate(names):
        regressors[slots, j] = frame[name].cast(pl.Float64).to_numpy()
    batch = Batch(values, offsets, regressors, names, starts, np.full(len(starts), calendar.season), calendar)
    ids = frame.select(keys)[firsts] if keys else pl.DataFrame()
    found = f"Found {len(batch)} {calendar.name} series of {value}."
    return Panel(ids, batch, np.full(len(batch), "", object), time, value, found, is_pandas(data))


def load_future(panel: Panel, future: Any, horizon: int, options: ReadOptions) -> tuple[Future, dict[int, str]]:
    """The regressors of the periods to forecast, and the series that lack some."""
    names = list(panel.batch.regressor_names)
    if bool(names) != (future is not None):
        raise InputError("--regressors and --future go together. Give both, or neither.")
    if not names:
        return Future.blank(len(panel), horizon), {}
    steps = positions(panel.batch.ends, np.full(len(panel), horizon))
    wanted = panel.table(np.repeat(np.arange(len(panel)), horizon), steps, {})
    rows = wanted.join(_frame(future), on=wanted.columns, how="left", maintain_order="left")
    values = rows.select(names).cast(pl.Float64).to_numpy(order="c").reshape(len(panel), horizon, -1)
    lacking = np.flatnonzero(~np.isfinite(values).all(axis=(1, 2))).tolist()
    return Future(np.nan_to_num(values)), dict.fromkeys(lacking, "The future regressors are incomplete.")


def read(data: Any, **options: Any) -> Any:
    """The tidy table that the other calls would see."""
    panel = load_panel(data, ReadOptions.of(options))
    batch = panel.batch
    columns = {panel.value_name: batch.values} | dict(zip(batch.regressor_names, batch.regressors.T))
    series = np.repeat(np.arange(len(batch)), batch.lengths)
    return panel.deliver(panel.table(series, positions(batch.starts, batch.lengths), columns))
