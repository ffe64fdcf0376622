"""The picture of a GARCH fit."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lagwise.report.plots.canvas import BLUE, INK, ORANGE, legend, line, one_axes, time_axis, times

if TYPE_CHECKING:
    from lagwise.models.garch import GARCHFit


def plot_volatility(fit: "GARCHFit", ax: Any, horizon: int) -> Any:
    ax, start, n, band = one_axes(ax, fit.name), int(fit.batch.starts[fit.index]), len(fit.y), 2 * fit.volatility
    x = times(fit.batch, start + np.arange(n + horizon))
    ax.fill_between(x[:n], -band, band, color=BLUE, alpha=0.3, linewidth=0, label="Twice the volatility")
    line(ax, fit.batch, start, fit.residuals, color=INK, linewidth=0.4, label="Residual")
    if horizon:
        ahead = 2 * np.sqrt(fit.forecast_variance(horizon))
        ax.fill_between(x[n:], -ahead, ahead, color=ORANGE, alpha=0.4, linewidth=0, label="Forecast")
    time_axis(ax, fit.batch)
    legend(ax)
    return ax
