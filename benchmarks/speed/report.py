"""The HTML report. Its peer is the forecast that it reports, so a ratio above 1 means that it adds less time."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import lagwise as lw
from benchmarks.harness import Case
from benchmarks.speed.store import PERIODS, monthly, table
from lagwise.data.options import ReadOptions
from lagwise.workflow.job import Job, as_panel
from lagwise.workflow.pipeline import run as run_job

HORIZON = 12


def _counts(count: int) -> np.ndarray:
    """Four years of monthly unit sales, from slow movers to best sellers."""
    rng, season = np.random.default_rng(0), 1 + 0.3 * np.sin(2 * np.pi * np.arange(48) / 12)
    return rng.poisson(rng.lognormal(3, 1.5, (count, 1)) * season).astype(float)


def cases(scale: float) -> Iterator[Case]:
    count = max(int(10_000 * scale), 20)
    values = monthly(count)[:, :PERIODS]
    panel, few = as_panel(table(values), ReadOptions()), table(values[:20])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        for model in (lw.AutoETS(), lw.Theta()):
            forecast = partial(run_job, Job.of(model, horizon=HORIZON), panel, threads=1)
            report = partial(lw.write_report, forecast(), path, threads=1)
            report()
            name = f"{model!r}: report of {count:,} series, {path.stat().st_size / 1e6:.2f} MB"
            yield Case(name, report, forecast, "their forecast", count)
        for size in (3, 2674, 3 * count, 30 * count):
            cheap = partial(run_job, Job.of(lw.SeasonalNaive(), horizon=HORIZON), table(_counts(size)), threads=1)
            report = partial(lw.write_report, cheap(), path, threads=1)
            report()
            yield Case(f"SeasonalNaive(): report of {size:,} series, {path.stat().st_size / 1e6:.2f} MB", report)
        tested, diagnosis = lw.backtest(panel, lw.Naive(), HORIZON), lw.diagnose(values[0], season=12)
        yield Case(f"Report of a backtest of {count:,} series", lambda: lw.write_report(tested, path), units=count)
        yield Case(
            "Auto(): forecast and report 20 series", lambda: lw.write_report(few, path, HORIZON, threads=1), units=20
        )
        yield Case("Report of a diagnosis", lambda: lw.write_report(diagnosis, path))
