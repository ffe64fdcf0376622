"""Decomposable beside prophet, each fitting and forecasting with limits; and the cost of calendar regressors."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import polars as pl

import lagwise as lw
from benchmarks.decomposable_accuracy import HORIZON, SETTINGS, daily_series, theirs
from benchmarks.harness import Case


def noisy_copies(times: np.ndarray, y: np.ndarray, count: int) -> pl.DataFrame:
    values = y * np.random.default_rng(0).lognormal(0, 0.05, (count, len(y)))
    return pl.DataFrame(
        {"unique_id": np.arange(count).repeat(len(y)), "ds": np.tile(times, count), "y": values.ravel()}
    )


def cases(scale: float) -> Iterator[Case]:
    series = daily_series()
    for name in ("JetRail", "bikes, total"):
        table = series[name]
        y = pd.Series(table["y"].to_numpy(), table["ds"])
        for label in ("default", "multiplicative", "US holidays"):
            own, peer = SETTINGS[label]
            yield Case(
                f"Decomposable, {name}, {label}",
                lambda y=y, own=own: lw.Decomposable(**own).fit(y).forecast(HORIZON).interval(80),
                lambda table=table, own=own, peer=peer: theirs(table, own.get("holidays"), peer),
                "prophet",
            )
    count = max(int(500 * scale), 5)
    days = noisy_copies(table["ds"].to_numpy(), table["y"].to_numpy(), count)
    yield Case(
        "Decomposable, table of 731 days a series",
        lambda: lw.forecast(days, HORIZON, lw.Decomposable(), threads=1),
        lambda: theirs(table, None, {}),
        "prophet",
        count,
        1,
    )
    months = noisy_copies(np.arange("2015-01", "2025-01", dtype="M8[M]").astype("M8[D]"), 100.0 + np.arange(120), count)
    for name, model in {"AutoETS": lw.AutoETS(), "AutoETS with holidays": lw.WithCalendar(lw.AutoETS(), "CN")}.items():
        yield Case(f"{name}, 120 months", lambda model=model: lw.forecast(months, 12, model, threads=1), units=count)
