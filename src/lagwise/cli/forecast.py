"""lagwise forecast"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lagwise.cli.flags import (
    AS_FOUND,
    BY_DEFAULT,
    DaskAddress,
    ModelFlags,
    Modelling,
    Reading,
    Source,
    connected,
    numbers,
    with_lists,
)
from lagwise.cli.output import PAGES, deliver, report_notes, say
from lagwise.data.options import ReadOptions
from lagwise.errors import InputError

if TYPE_CHECKING:
    from lagwise.data.panel import Panel
    from lagwise.models.contract import Model
    from lagwise.models.estimates import Estimates


def forecast(
    file: Source,
    /,
    *,
    horizon: int,
    model: str | None = None,
    levels: str = "80,95",
    future: str | None = None,
    out: Path | None = None,
    report: Path | None = None,
    dask: DaskAddress = None,
    modelling: Modelling = BY_DEFAULT,
    reading: Reading = AS_FOUND,
) -> int:
    """Forecast every series in a file, with intervals.

    Parameters
    ----------
    file
        A CSV, TSV, Excel or Parquet file, a folder of Parquet files, - for standard input, or a .lagwise store of fits.
    horizon
        How many periods to forecast.
    model
        A name from `lagwise models`, such as auto-arima, or one with settings, such as "arima((0,1,1))".
    levels
        The intervals' levels in percent.
    future
        A file with the regressors' future values.
    out
        Write to this .csv, .tsv, .xlsx or .parquet file. Parquet input then goes through in batches, so it need not
        fit in memory, and an interrupted run resumes.
    report
        Also write one .html file with totals, accuracy and charts. The whole table is then held in memory.
    """
    from lagwise.data.formats.parquet import is_parquet
    from lagwise.data.write import check_target
    from lagwise.models.estimates import join_notes
    from lagwise.workflow.forecasting import forecast_panel, forecast_table, require_some
    from lagwise.workflow.store.file import is_store

    if out:
        check_target(out, [file, future])
    if report:
        check_target(report, [file, future], PAGES)
    options, chosen_levels = with_lists(reading), numbers("--levels", levels)
    with connected(dask) as client:
        if out and not report and is_parquet(file) and not is_store(file):
            settings = modelling.keywords() | asdict(options)
            return _in_batches(file, horizon, model, chosen_levels, future=future, out=out, executor=client, **settings)
        spec, panel, estimates = _job(file, model, modelling, options, future, client)
        say(panel.found)
        forecasts = forecast_panel(
            spec, panel, horizon, future, chosen_levels, options, estimates, threads=modelling.threads, executor=client
        )
    require_some(panel, forecasts.failed, forecasts.notes)
    deliver(forecast_table(panel, forecasts), out)
    if report:
        from lagwise.report.html.write import write_forecast_report

        write_forecast_report(report, spec, panel, forecasts, estimates, threads=modelling.threads)
        say(f"Wrote the report to {report}.")
    return report_notes(panel, join_notes(forecasts.notes, panel.notes), forecasts.failed)


def _in_batches(*arguments: Any, out: Path, **settings: Any) -> int:
    from lagwise.workflow import forecasting

    written = forecasting.forecast(*arguments, out=out, **settings)
    say(written.found)
    if written.resumed:
        say(f"Resumed an interrupted run, which had finished {written.resumed:,} series.")
    say(f"Wrote {written.rows:,} rows to {out}.")
    return report_notes(*written.noted)


def _job(
    file: str, model: str | None, modelling: ModelFlags, options: ReadOptions, future: str | None, client: Any
) -> "tuple[Model, Panel, Estimates | None]":
    """The model, the series and, if the file is a store, their estimates."""
    from lagwise.workflow.job import as_panel, chosen_model
    from lagwise.workflow.store.file import is_store

    if is_store(file):
        from lagwise.workflow.store.columns import load_fits

        settled = {"model": model, "season": modelling.season, "holidays": modelling.holidays}
        settled |= {name: getattr(options, name) for name in ("id", "time", "value", "regressors", "origin", "gaps")}
        if not future:  # with one, these say how to read it
            settled |= {"every": options.every, "agg": options.agg}
        for name in filter(settled.get, settled):
            raise InputError(f"--{name} cannot change the fits in {file}. Leave it out, or give it to lagwise fit.")
        fits = load_fits(file)
        return fits.model, fits.panel, fits.estimates
    season = modelling.keywords()["season"]
    spec = chosen_model(model, season, modelling.holidays)
    return spec, as_panel(file, asdict(options), season, client), None
