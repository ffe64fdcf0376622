"""lagwise forecast"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from lagwise.cli.flags import (
    AS_FOUND,
    BY_DEFAULT,
    Asking,
    DaskAddress,
    FutureFile,
    Modelling,
    ModelName,
    Out,
    Reading,
    Report,
    Source,
    connected,
    with_lists,
)
from lagwise.cli.output import PAGES, deliver, report_notes, say
from lagwise.errors import InputError


def forecast(
    file: Source,
    /,
    *,
    asking: Asking,
    model: ModelName = None,
    future: FutureFile = None,
    out: Out = None,
    report: Report = None,
    dask: DaskAddress = None,
    modelling: Modelling = BY_DEFAULT,
    reading: Reading = AS_FOUND,
) -> int:
    """Forecast every series in a file, or in a .lagwise store of fits, with intervals.

    With --out and no --report, Parquet input goes through in batches, so it need not fit in memory, and an interrupted
    run resumes.
    """
    from lagwise.data.formats.parquet import is_parquet
    from lagwise.data.write import check_target
    from lagwise.workflow.job import Job, as_panel
    from lagwise.workflow.pipeline import run
    from lagwise.workflow.scale.streaming import forecast_to_file
    from lagwise.workflow.store.file import is_store

    if out:
        check_target(out, [file, future])
    if report:
        check_target(report, [file, future], PAGES)
    settings = asking.keywords() | modelling.keywords() | asdict(with_lists(reading))
    settings["model"] = model
    threads = settings.pop("threads")
    with connected(dask) as client:
        if is_store(file):
            fits = _stored_fits(file, settings, future, threads=threads, executor=client)
            future, settings = fits.open_future(future, settings)
            job = Job.of(**settings | {"model": fits.model})
            panel, estimates = fits.panel, fits.estimates
        else:
            job = Job.of(**settings)
            if out and not report and is_parquet(file):
                return _tell(forecast_to_file(job, file, future, out, threads, client), out)
            panel, estimates = as_panel(file, job.reading, job.season, client), None
        say(panel.found)
        outcome = run(job, panel, future, estimates, threads=threads, executor=client)
    deliver(outcome.table(), out, outcome.sheets)
    if report:
        from lagwise.report.html.write import write_forecast_report

        write_forecast_report(report, outcome, threads=threads)
        say(f"Wrote the report to {report}.")
    return report_notes(panel, outcome.notes, outcome.forecasts.failed)


def _tell(written: Any, out: Path) -> int:
    say(written.found)
    if written.resumed:
        say(f"Resumed an interrupted run, which had finished {written.resumed:,} series.")
    say(f"Wrote {written.rows:,} rows to {out}.")
    return report_notes(*written.noted)


def _stored_fits(file: str, settings: dict[str, Any], future: str | None, **workers: Any) -> Any:
    from lagwise.workflow.store.saved import load_fits, renewal_notice

    settled = ["model", "season", "holidays", "id", "time", "value", "regressors", "origin", "gaps"]
    if not future:  # with one, these say how to read it
        settled += ["every", "agg"]
    for name in settled:
        if settings[name]:
            raise InputError(f"--{name} cannot change the fits in {file}. Leave it out, or give it to lagwise fit.")
    fits = load_fits(file, **workers)
    if fits.renewed:
        say(renewal_notice(file))
    return fits
