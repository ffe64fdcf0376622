"""The default model where data are long, gappy or wide, and a result of ten million rows."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import polars as pl

import lagwise as lw
from benchmarks.harness import Case
from benchmarks.simulated import seasonal


def readings(days: int, minutes: int, gaps: float = 0.0) -> pl.DataFrame:
    day, start = 1440 // minutes, datetime(2024, 1, 1)
    times = pl.datetime_range(start, start + timedelta(days), f"{minutes}m", closed="left", eager=True)
    weekly = 15 * (np.arange(len(times)) // day % 7 < 5)
    return pl.DataFrame({"time": times, "load": seasonal(len(times), day, 1, gaps) + weekly}).fill_nan(None)


def promotions(days: int, count: int, horizon: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The history and the future, with flags and prices in turn."""
    rng, start, n = np.random.default_rng(2), datetime(2021, 1, 1), days + horizon
    columns = np.array([rng.uniform(8, 12, n) if j % 2 else rng.random(n) < 0.1 for j in range(count)], float)
    sales = seasonal(n, 7) * np.exp(0.2 * columns[0] - 0.05 * columns[1])
    dates = pl.date_range(start, start + timedelta(n - 1), eager=True)
    table = pl.DataFrame({"day": dates, "sales": sales} | {f"x{j}": column for j, column in enumerate(columns)})
    return table.head(days), table.tail(horizon).drop("sales")


def forecast(table: pl.DataFrame, horizon: int, model: lw.Model | None = None, **options: object) -> None:
    lw.forecast(table, horizon, model, threads=1, **options)


def update(fits: lw.Fits, rows: pl.DataFrame) -> pl.DataFrame:
    return fits.update(rows, threads=1).anomalies


def cases(scale: float) -> Iterator[Case]:
    for days, minutes in ((int(365 * scale), 15), (int(10 * scale), 1)):
        table, day = readings(days + 1, minutes), 1440 // minutes
        fits = lw.fit(table.head(-day), threads=1)
        yield Case(
            f"one day's update of {days} days of {minutes}-minute data, with anomaly scores",
            partial(update, fits, table.tail(day)),
            partial(forecast, table, day),
            "a fresh forecast of a day",
        )
    for days in (14, int(60 * scale)):
        for model in (lw.Auto(), lw.AutoARIMA()):
            gappy, whole = (partial(forecast, readings(days, 5, gaps), 288, model) for gaps in (0.01, 0))
            yield Case(f"gaps: {model!r}, {days} days of 5-minute data, complete", whole, gappy, "with 1% missing")
    for count in (50, int(150 * scale)):
        past, future = promotions(1095, count, 28)
        call = partial(forecast, past, 28, future=future, value="sales", regressors=future.columns[1:])
        yield Case(f"three years of days with {count} regressors", call)
    yield Case("a year of hours, a week ahead", partial(forecast, readings(int(365 * scale), 60), 168))

    series, months = int(100_000 * scale), pl.date_range(datetime(2022, 1, 1), datetime(2023, 12, 1), "1mo", eager=True)
    table = pl.DataFrame({"sku": [f"product number {i:07}" for i in range(series)]}).join(
        months.to_frame("month"), how="cross"
    )
    table = table.with_columns(units=np.random.default_rng(3).poisson(20, table.height))
    size = lw.forecast(table, 100, lw.Naive()).estimated_size("mb")
    yield Case(f"{100 * series:,} rows of result, {size:.0f} MB", partial(forecast, table, 100, lw.Naive()))
