"""The picture of a backtest."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from lagwise.report.plots.canvas import legend, line, new_figure, one_axes, several_axes, time_axis, times, value_axis

if TYPE_CHECKING:
    from lagwise.workflow.backtest.leaderboard import Backtest

_MOST_WINDOWS = 12


def plot_backtest(backtest: "Backtest", axes: Any = None, series: Any = None) -> Any:
    axes = new_figure(9, 6.5).subplots(2) if axes is None else several_axes(axes, 2, "A backtest's plot")
    panel, horizon = backtest.panel, backtest.plan.horizon
    index = int(np.nansum(np.abs(backtest.scored), axis=(0, 2)).argmax()) if series is None else panel.index(series)
    batch, cuts = panel.batch, backtest.cuts[:, index]
    windows = np.flatnonzero(cuts)[::-1][:: -(-horizon // backtest.plan.step)][:_MOST_WINDOWS]  # without overlap
    first = max(int(cuts[windows].min(initial=batch.lengths[index])) - max(2 * horizon, 24), 0)
    top = one_axes(axes[0], f"Backtest of {panel.name(index)}")
    line(top, batch, batch.starts[index] + first, batch.series(index)[first:], color="0.15", label="actual")

    board = backtest.score_table("horizon")
    metric = "mase" if board["mase"].null_count() < len(board) else "mae"
    bottom = one_axes(axes[1], f"{metric.upper()} by steps ahead, over all series")
    for place, (name, run) in enumerate(backtest.runs.items()):
        style: dict[str, Any] = (
            {"color": "0.6", "linestyle": "--"} if place == len(backtest.runs) - 1 else {"color": f"C{place}"}
        )
        style |= {"marker": "o", "markersize": 3} if horizon <= 24 else {}
        for window in windows:
            steps = batch.starts[index] + cuts[window] + np.arange(horizon)
            label = name if window == windows[0] else None
            top.plot(times(batch, steps), run.columns["forecast"][window, index], label=label, **style)
        rows = board.filter(board["model"] == name)
        bottom.plot(rows["step"], rows[metric].to_numpy(), **style)
    time_axis(top, batch)
    value_axis(top)
    legend(top, 4)
    bottom.xaxis.set_major_locator(MaxNLocator(integer=True))
    bottom.set_ylim(bottom=0)
    return axes
