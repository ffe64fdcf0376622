"""The picture of a GARCH fit."""

from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np

from lagwise.report.decomposable_plots import time_axis

if TYPE_CHECKING:
    from lagwise.models.garch import GARCHFit


def plot_volatility(fit: "GARCHFit", ax: Any, horizon: int) -> Any:
    ax = ax or plt.subplots(figsize=(9, 3.6), layout="constrained")[1]
    n, band = len(fit.y), 2 * fit.volatility
    times = time_axis(fit, n + horizon)
    ax.fill_between(times[:n], -band, band, color="C0", alpha=0.3, linewidth=0, label="2 x volatility")
    ax.plot(times[:n], fit.residuals, color="0.2", linewidth=0.4, label="residual")
    if horizon:
        ahead = 2 * np.sqrt(fit.forecast_variance(horizon))
        ax.fill_between(times[n:], -ahead, ahead, color="C1", alpha=0.4, linewidth=0, label="forecast")
    ax.set_title(fit.name)
    ax.legend(frameon=False, ncols=3, loc="upper right")
    return ax
