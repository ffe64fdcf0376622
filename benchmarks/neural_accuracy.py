"""The accuracy of NNAR, Hybrid and LSTM. Run `python -m benchmarks.neural_accuracy [section ...]`."""

import argparse
from dataclasses import replace

import numpy as np
import polars as pl

import lagwise as lw
from benchmarks.competitions import Group, groups
from benchmarks.harness import DATA
from benchmarks.speed.neural import nnetar
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged

SEEDS = range(5)


def mase(group, point):
    scales = [np.abs(y[group.season :] - y[: -group.season]).mean() for y in group.train]
    return np.mean(np.abs(group.test - point).mean(axis=1) / scales)


def score(model, group, regressors=None):
    """Print MASE and coverage. `regressors` is (series, periods of training and test, regressors)."""
    batch, future = Batch.of(Ragged.of_rows(group.train), group.season), Future.blank(*group.test.shape)
    if regressors is not None:
        past, future = regressors[:, : -group.horizon], Future(regressors[:, -group.horizon :].copy())
        names = tuple(f"x{j}" for j in range(past.shape[2]))
        batch = replace(batch, regressors=np.concatenate(past), regressor_names=names)
    estimates = model.estimate(batch)
    forecast = model.predict(estimates, batch, future)
    lower, upper = forecast.quantiles([0.025, 0.975])
    covered = np.mean((lower <= group.test) & (group.test <= upper))
    line = f"{group.name}, {model}: MASE {mase(group, forecast.point):.4f}, 95% limits cover {covered:.1%}"
    steps = model.view(estimates, batch).params.get("steps")
    print(line + (f", {steps:.0f} training steps" if steps else ""), flush=True)


def columns(file, *names):
    """For each series of a long table, a (periods, names) matrix."""
    table = pl.read_csv(DATA / file, infer_schema_length=None).sort("unique_id", "ds")
    return [part.select(names).to_numpy().astype(float) for part in table.partition_by("unique_id")]


def zhang():
    """One step ahead on the splits of Zhang (2003): the test MSE of five seeds."""
    for file, transform, tested, linear in (
        ("sunspots.csv", np.array, 67, lw.ARIMA(order=(9, 0, 0))),
        ("lynx.csv", np.log10, 14, lw.ARIMA(order=(12, 0, 0))),
        ("gbp_usd_weekly.csv", np.log, 52, lw.Naive()),
    ):
        y = transform(pl.read_csv(DATA / file, infer_schema_length=None).to_series(-1).to_numpy())
        hybrids = lw.Hybrid(linear, shrink=False), lw.Hybrid(linear), lw.Hybrid(), lw.NNAR()
        for models in ([linear], *([replace(model, seed=seed) for seed in SEEDS] for model in hybrids)):
            errors = [np.mean(model.fit(y[:-tested]).update(y[-tested:]).residuals[-tested:] ** 2) for model in models]
            print(f"{file}, {models[0]}: median {np.median(errors):.6g}, from {min(errors):.6g} to {max(errors):.6g}")


def hybrid():
    for model in (lw.AutoARIMA(), lw.Hybrid(), lw.Hybrid(shrink=False)):
        score(model, groups("M3")["monthly"])


def nnar():
    score(lw.NNAR(), groups("M3")["monthly"])


def r():
    group = groups("M3")["monthly"]
    print(f"{group.name}, R's nnetar: MASE {mase(group, nnetar(group.train, group.season, group.horizon)):.4f}")


def hourly():
    train, test = ([y[:, 0] for y in columns(f"m4_hourly_{part}.csv.gz", "y")] for part in ("train", "test"))
    for model in (lw.SeasonalNaive(), lw.LSTM()):
        score(model, Group("M4 Hourly", 24, 48, train, np.array(test)))


def juice():
    """The last 12 weeks of the orange juice panel, without and with price, deal and feat."""
    table = np.array(columns("orange_juice.csv", "y", "price", "deal", "feat"))
    group = Group("Orange juice", 1, 12, list(table[:, :-12, 0]), table[:, -12:, 0])
    score(lw.LSTM(), group)
    score(lw.LSTM(), replace(group, name="Orange juice with regressors"), table[:, :, 1:])


if __name__ == "__main__":
    sections = {section.__name__: section for section in (zhang, hybrid, nnar, r, hourly, juice)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.neural_accuracy", description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections), help=", ".join(sections))
    for name in parser.parse_args().sections:
        sections[name]()
