"""lagwise forecast"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from lagwise.cli.flags import (
    AS_FOUND,
    BY_DEFAULT,
    NOTHING_MORE,
    Asking,
    DaskAddress,
    Knowing,
    Modelling,
    ModelName,
    Out,
    Reading,
    Report,
    Scenarios,
    Source,
    connected,
    with_lists,
)
from lagwise.cli.output import PAGES, deliver, deliver_report, report_notes, say


def forecast(
    file: Source,
    /,
    *,
    asking: Asking,
    model: ModelName = None,
    future: Scenarios = None,
    out: Out = None,
    report: Report = None,
    dask: DaskAddress = None,
    modelling: Modelling = BY_DEFAULT,
    knowing: Knowing = NOTHING_MORE,
    reading: Reading = AS_FOUND,
) -> int:
    """Forecast every series in a file, or in a .lagwise store of fits, with intervals.

    With --out and no --report, Parquet input goes through in batches, so it need not fit in memory, and an interrupted
    run resumes.
    """
    from lagwise.data.formats.parquet import is_parquet
    from lagwise.data.write import check_target
    from lagwise.workflow.job import Job
    from lagwise.workflow.pipeline import run
    from lagwise.workflow.scale.streaming import forecast_to_file
    from lagwise.workflow.store.saved import opened_source

    inputs = [file, *(future or ()), *knowing.files]
    if out:
        check_target(out, inputs)
    if report:
        check_target(report, inputs, PAGES)
    options = asking.keywords() | modelling.keywords() | knowing.keywords() | asdict(with_lists(reading))
    threads = options.pop("threads")
    with connected(dask) as client:
        workers = {"threads": threads, "executor": client}
        data, ahead, options = opened_source(file, future or None, options | {"model": model}, say, **workers)
        job = Job.of(**options)
        if out and not report and data is file and is_parquet(file):
            return _tell(forecast_to_file(job, file, ahead, out, threads, client), out)
        source = job.read(data, client)[0]
        say(source.panel.found)
        outcome = run(job, source, ahead, **workers)
    deliver(outcome.table(), out, outcome.sheets)
    if report:
        deliver_report(outcome, report, threads)
    return report_notes(outcome.panel, outcome.notes, outcome.forecasts.failed)


def _tell(written: Any, out: Path) -> int:
    say(written.found)
    if written.resumed:
        say(f"Resumed an interrupted run, which had finished {written.resumed:,} series.")
    say(f"Wrote {written.rows:,} rows to {out}.")
    return report_notes(*written.noted)
