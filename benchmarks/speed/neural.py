"""NNAR beside R's nnetar at the same size, and the hybrid and the LSTM on their own."""

import importlib.util
import shutil
import subprocess
from pathlib import Path

import numpy as np

import lagwise as lw
from benchmarks.competitions import groups
from benchmarks.harness import Case

LAGS, SIZE, REPEATS = 6, 4, 20  # nnetar's default repeats, which NNAR rounds up to 24


def nnetar(series, season, horizon, *lags_and_size):
    """R's forecasts, (series, horizon)."""
    command = ["Rscript", Path(__file__).parents[1] / "nnetar.R", *map(str, (season, horizon, *lags_and_size))]
    lines = "".join(" ".join(map(str, y)) + "\n" for y in series)
    output = subprocess.run(command, input=lines, capture_output=True, text=True, check=True).stdout
    return np.loadtxt(output.splitlines(), ndmin=2)


def cases(scale):
    monthly = groups("M3")["monthly"]
    group, few = monthly.sample(int(300 * scale)), monthly.sample(int(40 * scale))
    frame, count, y = group.frame(), len(group.train), monthly.train[700]

    def table(model, levels=()):
        return lambda: lw.forecast(frame, horizon=18, model=model, season=12, levels=levels)

    def r(*lags_and_size):
        """R's time includes starting it once, so it gets all the series."""
        return (lambda: nnetar(group.train, 12, 18, *lags_and_size)) if shutil.which("Rscript") else None

    def each(model):
        return lambda: [model.fit(y).forecast(18) for y in few.train]

    same = lw.NNAR(lags=LAGS, seasonal_lags=1, size=SIZE, season=12, difference=False, repeats=REPEATS)
    yield Case(f"NNAR({LAGS},1,{SIZE})[12], M3 monthly", table(same), r(LAGS, SIZE), "R nnetar", count)
    yield Case("NNAR, automatic size, M3 monthly", table(lw.NNAR()), r(), "R nnetar", count)
    yield Case("NNAR with intervals, M3 monthly", table(lw.NNAR(), (80, 95)), units=count)
    yield Case("NNAR, one series at a time", each(lw.NNAR(season=12)), units=len(few.train))
    yield Case("Hybrid with intervals, M3 monthly", table(lw.Hybrid(), (80, 95)), units=count)
    yield Case("Hybrid, one series at a time", each(lw.Hybrid(lw.AutoARIMA(season=12))), units=len(few.train))
    if importlib.util.find_spec("torch"):
        yield Case("LSTM, 200 steps, M3 monthly", table(lw.LSTM(steps=200), (80, 95)), units=count)
        yield Case("LSTM, one series", lambda: lw.LSTM(season=12).fit(y).forecast(18))
