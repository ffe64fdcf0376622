"""Step 6: the forecast."""

import math
from typing import Any

from lagwise.data.wording import counted, listed
from lagwise.models.fit import Fit
from lagwise.models.forecast import DEFAULT_LEVELS, Forecast, forecast_columns
from lagwise.workflow.diagnose.steps import Step, Table


def forecast_step(fit: Fit, forecast: Forecast | None) -> Step:
    if forecast is None:
        names = listed(fit.batch.regressor_names)
        conclusion = f"There is no forecast without the future values of {names}. Give them as future= or --future."
        return Step("forecast", conclusion, status="skipped")
    columns = {name: rows[0].tolist() for name, rows in forecast_columns(forecast.distribution, DEFAULT_LEVELS).items()}
    times, horizon = _periods(forecast), len(forecast.point)
    spec = _format(columns["forecast"][0], columns["hi_95"][0] - columns["forecast"][0])

    def at(step: int) -> str:
        point, low, high = (format(columns[name][step], spec) for name in ("forecast", "lo_95", "hi_95"))
        when = times[step] if isinstance(times[step], str) else f"{counted(step + 1, 'period')} ahead"
        return f"{when}: {point}, with 95% limits of {low} to {high}."

    evidence = ["The forecast and its limits are back on the original scale, where the forecast is the median."]
    table = Table("Forecast", ("period", *columns), ("", *[spec] * len(columns)), list(zip(times, *columns.values())))
    conclusion = " ".join(at(step) for step in sorted({0, horizon - 1}))
    return Step("forecast", conclusion, [] if fit.unwrapped is fit else evidence, [table], {"time": times} | columns)


def _periods(forecast: Forecast) -> list[Any]:
    """ISO dates, with the time of day only where it matters; or step numbers."""
    times = forecast.times
    if not times.dtype.is_temporal():
        return times.to_list()
    texts = [time.isoformat() for time in times]
    dates = [text.removesuffix("T00:00:00") for text in texts]
    return texts if any("T" in text for text in dates) else dates


def _format(point: float, margin: float) -> str:
    """Enough decimals for three digits of the margin of error."""
    size = margin if margin > 1e-12 * abs(point) else abs(point)
    return f"z,.{max(2 - math.floor(math.log10(size)), 0)}f" if 1e-6 < size < 1e13 else ".6g"
