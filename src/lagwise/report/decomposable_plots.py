"""The picture of a decomposable model's parts."""

from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.dates import DateFormatter
from matplotlib.ticker import PercentFormatter

from lagwise.data.fourier import waves
from lagwise.models.fit import Fit

if TYPE_CHECKING:
    from lagwise.models.decomposable_fit import DecomposableFit

_MOST_IN_LEGEND = 10


def time_axis(fit: Fit, count: int) -> Any:
    """The times of `count` periods from the start of the series."""
    steps = fit.batch.starts[fit.index] + np.arange(count)
    return fit.batch.calendar.times(steps).to_numpy() if fit.batch.calendar else steps


def plot_decomposable(fit: "DecomposableFit") -> Any:
    parts, times = fit.components, time_axis(fit, len(fit.y))
    effects = {name: part for name, part in parts.items() if name in fit.batch.regressor_names}
    rows = 2 + len(fit.seasons) + bool(effects)
    figure, axes = plt.subplots(rows, figsize=(9, 2.1 * rows), layout="constrained")
    axes[0].plot(times, fit.y, color="0.7", linewidth=0.6)
    axes[0].plot(times, parts["trend"], color="C0", linewidth=2)
    for time in fit.changepoints:
        axes[0].axvline(time, color="C3", linewidth=0.7, linestyle=":")
    axes[0].set_title("Trend" + " and changepoints" * bool(fit.changepoints), loc="left")
    for ax, period in zip(axes[1:], fit.seasons):
        _draw_season(ax, fit, period, times)
    if effects:
        lines = [axes[-2].plot(times, part, linewidth=0.9)[0] for part in effects.values()]
        legend = axes[-2].legend(lines[:_MOST_IN_LEGEND], list(effects)[:_MOST_IN_LEGEND], fontsize="x-small", ncols=2)
        plt.setp(legend.get_texts(), parse_math=False)
        axes[-2].set_title("Holidays, events and regressors", loc="left")
    axes[-1].plot(times, parts["remainder"], color="0.3", linewidth=0.6)
    axes[-1].set_title("Remainder", loc="left")
    return figure


def _draw_season(ax: Any, fit: "DecomposableFit", period: float, times: Any) -> None:
    """The last cycle of the history."""
    count, coefficients = min(int(np.ceil(period)), len(times)), fit.seasons[period]
    steps = fit.batch.ends[0] - count + np.arange(count)
    ax.plot(times[-count:], waves(steps, period, len(coefficients)) @ coefficients, marker="." if count < 60 else "")
    ax.axhline(0, color="0.7", linewidth=0.6)
    ax.set_title(f"Season of {period:g} periods", loc="left")
    if fit.multiplies(period):
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    if times.dtype.kind == "M":
        days = (times[-1] - times[-count]) / np.timedelta64(1, "D")
        pattern = "%b" if days > 180 else "%d %b" if days > 7 else "%a" if days > 1 else "%H:%M"
        ax.xaxis.set_major_formatter(DateFormatter(pattern))
