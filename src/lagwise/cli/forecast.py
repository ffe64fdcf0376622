"""lagwise forecast"""

from pathlib import Path
from typing import TYPE_CHECKING

from lagwise.cli.flags import AS_FOUND, BY_DEFAULT, ModelFlags, Modelling, Reading, Source, numbers, with_lists
from lagwise.cli.output import deliver, report_notes, say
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
    modelling: Modelling = BY_DEFAULT,
    reading: Reading = AS_FOUND,
) -> int:
    """Forecast every series in a file, with intervals.

    Parameters
    ----------
    file
        A CSV, TSV, Excel or Parquet file, - for standard input, or a .lagwise store of fits.
    horizon
        How many periods to forecast.
    model
        A name from `lagwise models`, such as auto-arima, or one with settings, such as "arima((0,1,1))".
    levels
        The intervals' levels in percent.
    future
        A file with the regressors' future values.
    out
        Write to this .csv, .tsv, .xlsx or .parquet file.
    """
    from lagwise.data.write import check_target
    from lagwise.models.estimates import join_notes
    from lagwise.workflow.forecasting import forecast_panel, forecast_table, require_some

    if out:
        check_target(out, [file, future])
    options = with_lists(reading)
    spec, panel, estimates = _job(file, model, modelling, options, future)
    say(panel.found)
    forecasts = forecast_panel(
        spec, panel, horizon, future, numbers("--levels", levels), options, estimates, threads=modelling.threads
    )
    require_some(panel, forecasts.failed, forecasts.notes)
    deliver(forecast_table(panel, forecasts), out)
    return report_notes(panel, join_notes(forecasts.notes, panel.notes), forecasts.failed)


def _job(
    file: str, model: str | None, modelling: ModelFlags, options: ReadOptions, future: str | None
) -> "tuple[Model, Panel, Estimates | None]":
    """The model, the series and, if the file is a store, their estimates."""
    from lagwise.data.read import load_panel
    from lagwise.workflow.job import as_panel, chosen_model
    from lagwise.workflow.store_file import is_store

    if is_store(file):
        from lagwise.workflow.store import load_fits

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
    return spec, as_panel(load_panel(file, options), {}, season), None
