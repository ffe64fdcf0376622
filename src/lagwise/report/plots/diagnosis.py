"""The pictures behind a Box-Jenkins diagnosis."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from lagwise.arrays import Floats
from lagwise.data.batch import Batch
from lagwise.report.plots import canvas
from lagwise.report.plots.canvas import GREY, INK, RULE
from lagwise.report.plots.series import plot_correlogram, plot_forecast
from lagwise.stats.correlation import Correlogram
from lagwise.workflow.diagnose.result import UNNAMED, Diagnosis

_LAYOUT = "sd;ap;rc;ff"


def plot_diagnosis(diagnosis: Diagnosis, axes: Any = None) -> Any:
    """Draw on seven axes, in the order of the walk, and return them."""
    if axes is None:
        figure = canvas.new_figure(11, 10.5)
        axes = np.array(list(figure.subplot_mosaic(_LAYOUT, height_ratios=[1, 1, 1, 1.3]).values()))
    series, differenced, total, partial, errors, left, ahead = canvas.several_axes(axes, 7, "A diagnosis")
    fit, working = diagnosis.fit, diagnosis.working
    name = "The series" if diagnosis.name == UNNAMED else diagnosis.name
    _over_time(series, f"1. {name[:50]}", fit.batch, fit.y)
    net = ", net of the regressors" * bool(fit.batch.regressor_names)
    _over_time(differenced, f"2. {working.name[0].upper()}{working.name[1:]}{net}", fit.batch, working.values)
    _correlogram(total, "3. ACF", diagnosis.acf, diagnosis.season)
    _correlogram(partial, "3. PACF", diagnosis.pacf, diagnosis.season)
    _over_time(errors, "5. Residuals", fit.batch, fit.innovations)
    errors.axhline(0, color=GREY, linewidth=0.8)
    _correlogram(left, "5. ACF of the residuals", diagnosis.residual_acf, diagnosis.season)
    if diagnosis.forecast is None:
        canvas.say(canvas.one_axes(ahead, "6. Forecast"), "The regressors have no future values")
    else:
        canvas.one_axes(plot_forecast(diagnosis.forecast, ahead), f"6. Forecast from {fit.name}")
    return axes


def _over_time(ax: Axes, title: str, batch: Batch, values: Floats) -> None:
    """The values end where the series does."""
    canvas.line(canvas.one_axes(ax, title), batch, int(batch.ends[0]) - len(values), values, color=INK)
    canvas.time_axis(ax, batch)
    canvas.value_axis(ax)


def _correlogram(ax: Axes, title: str, correlogram: Correlogram | None, season: int) -> None:
    if correlogram is None:
        canvas.say(canvas.one_axes(ax, title), "Too few values that vary")
        return
    canvas.one_axes(plot_correlogram(correlogram, ax), title)
    if season > 3 and len(seasonal_lags := correlogram.lags[season::season]):
        ax.set_xticks([1, *seasonal_lags])
        ax.grid(axis="x", color=RULE, linewidth=0.8)
