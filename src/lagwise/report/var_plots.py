"""Pictures of a vector autoregression."""

from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from lagwise.errors import InputError

if TYPE_CHECKING:
    from lagwise.models.var_analysis import Responses, SystemForecast

MOST_SERIES = 12


def _grid(series: int, columns: int, width: float, height: float, **sharing: Any) -> tuple[Any, Any]:
    if series > MOST_SERIES:
        raise InputError(f"A plot holds up to {MOST_SERIES} series, but this VAR has {series}. Use to_frame().")
    size = max(width * columns, 5), height * series + 0.6
    return plt.subplots(series, columns, figsize=size, layout="constrained", squeeze=False, sharex=True, **sharing)


def plot_responses(responses: "Responses") -> Any:
    names, steps = responses.names, responses.steps
    figure, axes = _grid(len(names), len(names), 2.4, 1.7, sharey="row")
    for (response, impulse), ax in np.ndenumerate(axes):
        ax.axhline(0, color="0.6", linewidth=0.6)
        ax.plot(steps, responses.values[:, response, impulse])
        if responses.lower is not None and responses.upper is not None:
            limits = responses.lower[:, response, impulse], responses.upper[:, response, impulse]
            ax.fill_between(steps, *limits, alpha=0.25, linewidth=0)
    for place, name in enumerate(names):
        axes[0, place].set_title(f"Shock to {name}", fontsize="medium", parse_math=False)
        axes[place, 0].set_ylabel(name, parse_math=False)
    axes[0, 0].xaxis.set_major_locator(MaxNLocator(5, integer=True))
    figure.supxlabel("steps after the shock", fontsize="medium")
    return figure


def plot_shares(shares: "Responses") -> Any:
    figure, axes = _grid(len(shares.names), 1, 7, 1.6)
    for ax, name, values in zip(axes[:, 0], shares.names, shares.values.transpose(1, 2, 0)):
        bars = [ax.bar(shares.steps, part, bottom=top - part) for part, top in zip(values, values.cumsum(axis=0))]
        ax.set_ylabel(name, parse_math=False)
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    legend = figure.legend(bars, shares.names, title="Shock to", loc="outside right upper", frameon=False)
    plt.setp(legend.get_texts(), parse_math=False)
    axes[0, 0].set_title("Shares of the forecast variance")
    axes[-1, 0].set_xlabel("steps ahead")
    axes[-1, 0].xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def plot_forecasts(forecast: "SystemForecast") -> Any:
    figure, axes = _grid(len(forecast.system.names), 1, 9, 2.2)
    for ax, name in zip(axes[:, 0], forecast.system.names):
        forecast[name].plot(ax)
        ax.set_ylabel(name, parse_math=False)
    return figure
