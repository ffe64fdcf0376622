"""Tables whose series read differently alone than together, and sizes that make small tables go in batches."""

from datetime import date

import numpy as np
import polars as pl
from support import panel_frame, seasonal_series

from lagwise.data.formats import pieces
from lagwise.data.reading import buckets


def shrink(monkeypatch):
    monkeypatch.setattr(buckets, "LEAST_ROWS", 300)
    monkeypatch.setattr(pieces, "PIECE_ROWS", 500)
    monkeypatch.setattr(pieces, "SAMPLE_ROWS", 400)


def uneven_panel(count=60):
    """Series that end early, have gaps or blanks, or cannot be forecast; the first ones fill batches of their own."""
    series = {f"s{i:03}": seasonal_series(30 if i < 20 else 48, seed=i) for i in range(count)}
    series |= {f"t{i:03}": np.full(48, np.nan) for i in range(16)}
    series["s030"][5], series["s031"][7], series["u"] = np.nan, np.inf, np.array([5.0])
    return panel_frame(series).filter((pl.col("unique_id") != "s040") | (pl.col("ds") != date(2021, 3, 1)))


def with_regressor(count=40):
    """The history, and a future that lacks the first series altogether and a period of another."""
    rows = panel_frame({f"s{i:03}": seasonal_series(43, seed=i) for i in range(count)})
    rows = rows.with_columns(price=np.random.default_rng(0).normal(10, 1, rows.height))
    rows = rows.with_columns(y=pl.col("y") - 3 * pl.col("price"))
    later = pl.col("ds") >= date(2023, 5, 1)
    future = rows.filter(later, pl.col("unique_id") > "s011").drop("y")
    return rows.filter(~later), future[:-1]


def by_month(rows, folder, time="ds"):
    """A file for each period, so that every series is split across all of them."""
    folder.mkdir()
    for place, part in enumerate(rows.sample(fraction=1, shuffle=True, seed=0).partition_by(time)):
        part.write_parquet(folder / f"{place}.parquet")
    return folder
