"""lagwise forecast"""

from pathlib import Path

from lagwise.cli.flags import AS_FOUND, BY_DEFAULT, Modelling, Reading, Source, numbers, with_lists
from lagwise.cli.output import deliver, report_notes, say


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
        A CSV, TSV, Excel or Parquet file, or - for standard input.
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
    from lagwise.data.read import load_panel
    from lagwise.data.write import check_target
    from lagwise.models.estimates import join_notes
    from lagwise.workflow.forecasting import forecast_panel, forecast_table, require_some
    from lagwise.workflow.job import as_panel, chosen_model

    if out:
        check_target(out, [file, future])
    settings, options = modelling.keywords(), with_lists(reading)
    spec = chosen_model(model, settings["season"], modelling.holidays)
    panel = as_panel(load_panel(file, options), {}, settings["season"])
    say(panel.found)
    forecasts = forecast_panel(
        spec, panel, horizon, future, numbers("--levels", levels), options, threads=modelling.threads
    )
    require_some(panel, forecasts.failed, forecasts.notes)
    deliver(forecast_table(panel, forecasts), out)
    return report_notes(panel, join_notes(forecasts.notes, panel.notes), forecasts.failed)
