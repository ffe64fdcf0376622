"""Pictures of a vector autoregression."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from lagwise.errors import InputError
from lagwise.report.plots.canvas import BLUE, GREY, fonts, new_figure, one_axes

if TYPE_CHECKING:
    from lagwise.models.var.analysis import Responses, SystemForecast

MOST_SERIES = 12


def _grid(series: int, columns: int, width: float, height: float, **sharing: Any) -> tuple[Any, Any]:
    if series > MOST_SERIES:
        raise InputError(f"A plot holds up to {MOST_SERIES} series, but this VAR has {series}. Use to_frame().")
    figure = new_figure(max(width * columns, 5), height * series + 0.6)
    axes = figure.subplots(series, columns, squeeze=False, sharex=True, **sharing)
    for ax in axes.flat:
        one_axes(ax, "")
    return figure, axes


def plot_responses(responses: "Responses") -> Any:
    names, steps = responses.names, responses.steps
    figure, axes = _grid(len(names), len(names), 2.4, 1.7, sharey="row")
    for (response, impulse), ax in np.ndenumerate(axes):
        ax.axhline(0, color=GREY, linewidth=0.6)
        ax.plot(steps, responses.values[:, response, impulse], color=BLUE)
        if responses.lower is not None and responses.upper is not None:
            limits = responses.lower[:, response, impulse], responses.upper[:, response, impulse]
            ax.fill_between(steps, *limits, color=BLUE, alpha=0.25, linewidth=0)
    for place, name in enumerate(names):
        one_axes(axes[0, place], f"Shock to {name}")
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
    labels = [f"Shock to {name}".replace("$", r"\$") for name in shares.names]
    figure.legend(bars, labels, loc="outside right upper", frameon=False, prop={"family": fonts(), "size": 9})
    one_axes(axes[0, 0], "Shares of the forecast variance")
    axes[-1, 0].set_xlabel("steps ahead")
    axes[-1, 0].xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def plot_forecasts(forecast: "SystemForecast") -> Any:
    figure, axes = _grid(len(forecast.system.names), 1, 9, 2.2)
    for ax, name in zip(axes[:, 0], forecast.system.names):
        one_axes(forecast[name].plot(ax), name)
        if ax is not axes[-1, 0]:
            ax.get_legend().remove()
    return figure
