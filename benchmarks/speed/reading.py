"""Reading and checking tables. The peers only parse: they check no calendar and fill no gap."""

import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
import polars as pl

from benchmarks.harness import Case
from lagwise.data.options import ReadOptions
from lagwise.data.reading.read import load_panel, read
from lagwise.data.series import as_batch
from lagwise.data.write import write_table


def tidy(rows, length=100):
    row = pl.int_range(rows)
    return pl.select(
        unique_id=pl.format("sku-{}", row // length),
        ds=pl.date(2020, 1, 1) + pl.duration(days=row % length),
        y=(row.hash() % 1_000_000) / 100,
    )


def german_with_pandas(path):
    return pd.read_csv(path, sep=";", decimal=",", parse_dates=["ds"], date_format="%d.%m.%Y")


def daily_sums_with_polars(frame):
    return frame.group_by("unique_id", pl.col("ds").dt.truncate("1d")).agg(pl.col("y").sum()).sort("unique_id", "ds")


def cases(scale):
    large, medium = tidy(int(10_000_000 * scale)), tidy(int(500_000 * scale))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        large.write_csv(path)
        yield Case(f"read, {len(large):,} tidy rows", partial(read, path), partial(pl.read_csv, path), "polars")
        del large
        medium.write_csv(path, separator=";", decimal_comma=True, date_format="%d.%m.%Y")
        yield Case(
            f"read, {len(medium):,} German rows", partial(read, path), partial(german_with_pandas, path), "pandas"
        )
        yield Case(
            f"write, {len(medium):,} rows",
            partial(write_table, medium, path),
            partial(medium.write_csv, path),
            "polars",
        )
    hours = medium.with_columns(ds=pl.datetime(2020, 1, 1) + pl.duration(hours=pl.int_range(len(medium)) % 100))
    ours = partial(read, hours, every="1d", agg="sum")
    yield Case(f"resample, {len(hours):,} hours", ours, partial(daily_sums_with_polars, hours), "polars")
    small = tidy(645 * 23, 23)
    yield Case("panel of 645 series, polars frame", partial(load_panel, small, ReadOptions()))
    frame = pd.DataFrame({column.name: column.to_numpy() for column in small})
    yield Case("panel of 645 series, pandas frame", partial(load_panel, frame, ReadOptions()))
    y = pd.Series(range(144), pd.date_range("2010", periods=144, freq="MS"), dtype=float)
    yield Case("one dated Series", partial(as_batch, y))
