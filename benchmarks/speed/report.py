"""The HTML report. Its peer is the forecast that it reports, so a ratio above 1 means that it adds less time."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import lagwise as lw
from benchmarks.harness import Case
from benchmarks.speed.store import PERIODS, monthly, table
from lagwise.data.options import ReadOptions
from lagwise.workflow.job import Job, as_panel
from lagwise.workflow.pipeline import run as run_job

HORIZON = 12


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
        tested, diagnosis = lw.backtest(panel, lw.Naive(), HORIZON), lw.diagnose(values[0], season=12)
        yield Case(f"Report of a backtest of {count:,} series", lambda: lw.write_report(tested, path), units=count)
        yield Case(
            "Auto(): forecast and report 20 series", lambda: lw.write_report(few, path, HORIZON, threads=1), units=20
        )
        yield Case("Report of a diagnosis", lambda: lw.write_report(diagnosis, path))
