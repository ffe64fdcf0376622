"""The picture of a decomposable model's parts."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.dates import DateFormatter
from matplotlib.ticker import PercentFormatter

from lagwise.data.regressors.fourier import waves
from lagwise.report.plots.canvas import BLUE, GREY, INK, ORANGE, legend, line, new_figure, one_axes, time_axis, times

if TYPE_CHECKING:
    from lagwise.models.decomposable.fit import DecomposableFit

_MOST_IN_LEGEND = 9


def plot_decomposable(fit: "DecomposableFit") -> Any:
    parts, batch, start = fit.components, fit.batch, int(fit.batch.starts[0])
    effects = [name for name in parts if name in batch.regressor_names]
    titles = ["Trend" + " and changepoints" * bool(fit.changepoints)]
    titles += [f"Season of {period:g} periods" for period in fit.seasons]
    titles += ["Holidays, events and regressors"] * bool(effects) + ["Remainder"]
    figure = new_figure(9, 2.1 * len(titles))
    axes = [one_axes(ax, title) for ax, title in zip(figure.subplots(len(titles)), titles)]
    for ax in axes:
        time_axis(ax, batch)
    line(axes[0], batch, start, fit.y, color=GREY, alpha=0.6)
    line(axes[0], batch, start, parts["trend"], color=BLUE, linewidth=2)
    for time in fit.changepoints:
        axes[0].axvline(time, color=ORANGE, linewidth=0.8, linestyle=":")
    for ax, period in zip(axes[1:], fit.seasons):
        _draw_season(ax, fit, period)
    for place, name in enumerate(effects):
        line(axes[-2], batch, start, parts[name], label=name.replace("$", r"\$") if place < _MOST_IN_LEGEND else None)
    if effects:
        legend(axes[-2], 3)
    line(axes[-1], batch, start, parts["remainder"], color=INK)
    return figure


def _draw_season(ax: Any, fit: "DecomposableFit", period: float) -> None:
    """The last cycle of the history."""
    coefficients, steps = fit.seasons[period], fit.batch.ends[0] + np.arange(-np.ceil(period), 0, dtype=np.int64)
    x = times(fit.batch, steps)
    ax.plot(x, waves(steps, period, len(coefficients)) @ coefficients, color=BLUE, marker="." if period < 60 else "")
    if fit.multiplies(period):
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    if x.dtype.kind == "M":
        days = (x[-1] - x[0]) / np.timedelta64(1, "D")
        pattern = "%b" if days > 180 else "%d %b" if days > 7 else "%a" if days > 1 else "%H:%M"
        ax.xaxis.set_major_formatter(DateFormatter(pattern))
        if pattern == "%a":
            ax.set_xticks(np.unique(x.astype("M8[D]")))
