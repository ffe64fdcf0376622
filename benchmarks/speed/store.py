"""Stores and updates. The peer of an update is a fresh fit of the same model."""

import pickle
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import lagwise as lw
from benchmarks.harness import Case

PERIODS = 60
DISTINCT = 2000  # series that are fitted; a large store repeats them


def monthly(series: int) -> np.ndarray:
    rng, steps = np.random.default_rng(0), np.arange(PERIODS + 1)
    trend = 100 + np.cumsum(rng.normal(0.4, 1, (series, len(steps))), axis=1)
    season = rng.uniform(0, 0.2, (series, 1)) * np.sin(np.pi * steps / 6 + rng.uniform(0, 6, (series, 1)))
    return trend * (1 + season) + rng.normal(0, 2, trend.shape)


def table(values: np.ndarray, first: int = 0) -> pl.DataFrame:
    ids, steps = np.indices(values.shape).reshape(2, -1)
    months = (np.datetime64("2020-01") + first + np.arange(values.shape[1])).astype("M8[D]")
    names = pl.Series([f"sku-{i:06}" for i in range(len(values))])
    return pl.DataFrame({"unique_id": names.gather(ids), "ds": months[steps], "y": values.ravel()})


def large_fits(values: np.ndarray, sample: lw.Fits) -> lw.Fits:
    """The sample's estimates over and over, since fitting them all would take minutes."""
    fits = lw.fit(table(values[:, :PERIODS]), lw.Naive(), threads=1)
    estimates = sample.estimates.take(np.arange(len(fits)) % len(sample))
    numbers = estimates.parameters.values  # copies would compress, so their last digits are changed
    numbers *= 1 + (numbers % 1 != 0) * np.random.default_rng(2).uniform(-1e-6, 1e-6, len(numbers))
    return fits.derived(model=sample.model, estimates=estimates)


def cases(scale: float) -> Iterator[Case]:
    distinct, count = max(int(DISTINCT * scale), 20), max(int(100_000 * scale), 20)
    values = np.resize(monthly(distinct), (count, PERIODS + 1))
    values += np.random.default_rng(1).normal(0, 1e-3, values.shape)  # or the file would shrink to one copy
    whole, new_rows = table(values[:distinct]), table(values[:, PERIODS:], PERIODS)
    with tempfile.TemporaryDirectory() as folder:
        old, new = Path(folder, "old.lagwise"), Path(folder, "new.lagwise")
        for model in (lw.AutoARIMA(), lw.AutoETS()):
            sample = lw.fit(table(values[:distinct, :PERIODS]), model, threads=1)
            sample.save(new)
            kilobytes, fits = new.stat().st_size / distinct / 1000, large_fits(values, sample)
            fits.save(old)

            def afresh(model: lw.Model = model) -> lw.Fits:
                return lw.fit(whole, model, threads=1)

            yield Case(
                f"{model!r}: load, update by one period and save {count:,} series, {kilobytes:.2f} kB each",
                lambda: lw.load(old).update(new_rows, threads=1).save(new),
                afresh,
                "a fresh fit",
                count,
                distinct,
            )
            yield Case(f"{model!r}: refit", lambda s=sample: s.refit(threads=1), afresh, "a fresh fit", distinct)
        yield Case("Save a table's fits", lambda: fits.save(new), units=count)
        yield Case("Load a table's fits", lambda: lw.load(old), units=count)
        moved_on = sample.update(new_rows.head(distinct))
        yield Case("AutoETS(): refit the drifted", lambda: moved_on.refit(drifted=True, threads=1), units=distinct)
        yield one_fit(values[0], new)


def one_fit(y: np.ndarray, path: Path) -> Case:
    from statsmodels.tsa.arima.model import ARIMA

    ours = lw.ARIMA((0, 1, 1), (0, 1, 1), 12).fit(y)
    peer = ARIMA(y, order=(0, 1, 1), seasonal_order=(0, 1, 1, 12)).fit()

    def round_trip() -> lw.Fit:
        ours.save(path, overwrite=True)
        return lw.load(path)

    def peer_round_trip() -> object:
        peer.save(path)
        return pickle.loads(path.read_bytes())

    return Case("Save and load one seasonal ARIMA", round_trip, peer_round_trip, "statsmodels")
