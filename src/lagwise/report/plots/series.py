"""Plots of series, fits and forecasts. Each draws on the axes given, or on new ones, and returns them."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize

from lagwise.arrays import Floats
from lagwise.data.batch import Batch
from lagwise.data.series import as_values
from lagwise.errors import InputError, whole_number
from lagwise.models.fit import Fit
from lagwise.models.forecast import DEFAULT_LEVELS, Forecast, as_levels, forecast_columns
from lagwise.report.plots import canvas
from lagwise.report.plots.canvas import BLUE, GREY, INK, ORANGE
from lagwise.stats.correlation import Correlogram, acf, pacf, within_series
from lagwise.stats.decomposition import Decomposition, season_of
from lagwise.stats.samples import checked, closed_up, one_series, varying

MAX_LAG_PANELS = 36
_MOST_CYCLES = 200
_CYCLE_COLOURS = ListedColormap(colormaps["viridis_r"](np.linspace(0.12, 1, 128)))


def plot_forecast(
    forecast: Forecast,
    ax: Axes | None = None,
    *,
    levels: Iterable[float] = DEFAULT_LEVELS,
    actual: Any = None,
    history: int | None = None,
) -> Axes:
    """The history, the forecast with a band for each level, and the `actual` values that followed, if given.

    `history` is how many past periods to show: by default six horizons or five seasons, and at least 72.
    """
    fit, horizon, widest_first = forecast.fit, len(forecast.point), sorted(as_levels(levels), reverse=True)
    shown = max(6 * horizon, 5 * fit.season, 72) if history is None else whole_number("history", history)
    held_out = None if actual is None else checked(as_values(actual), "A plot of actual values", 0)
    batch, past, end = fit.batch, fit.y[-shown:], int(fit.batch.ends[fit.index])
    ax = canvas.one_axes(ax, f"Forecast from {fit.name}")
    canvas.line(ax, batch, end - len(past), past, color=INK, label="History")
    anchor = past[-1:]  # the fan opens from the last value
    canvas.line(ax, batch, end - 1, np.append(anchor, forecast.point), color=BLUE, linewidth=1.8, label="Forecast")
    if held_out is not None:
        dots = {"marker": "o", "markersize": 3, "markevery": None} if len(held_out) <= 60 else {}
        canvas.line(ax, batch, end, held_out, color=ORANGE, linewidth=0.9, label="Actual", **dots)
    columns, steps = forecast_columns(forecast.distribution, widest_first), np.arange(end - 1, end + horizon)
    for rank, level in enumerate(widest_first):
        lower, upper = (np.append(anchor, columns[f"{side}_{level:g}"][fit.index]) for side in ("lo", "hi"))
        shade = 0.14 + 0.14 * rank / max(len(widest_first) - 1, 1)
        when = canvas.times(batch, steps)
        ax.fill_between(when, lower, upper, color=BLUE, alpha=shade, linewidth=0, label=f"{level:g}% interval")
        if horizon == 1 and np.isnan(anchor[0]):  # a band with one end has no area
            ax.vlines(when[1], lower[1], upper[1], color=BLUE, alpha=2 * shade, linewidth=4)
    canvas.time_axis(ax, batch)
    canvas.value_axis(ax)
    canvas.legend(ax)
    return ax


def plot_decomposition(decomposition: Decomposition, axes: Any = None) -> Any:
    """The series, its trend, each seasonal part and the remainder, on one axes each."""
    if not isinstance(decomposition, Decomposition):
        raise InputError("plot_decomposition takes a decomposition, as in plot_decomposition(lagwise.stl(y)).")
    batch, seasonals = decomposition.batch, decomposition.seasonals
    parts = {"Series": decomposition.observed, "Trend": decomposition.trend}
    parts |= {f"Season {season}": part for season, part in seasonals.items()} | {"Remainder": decomposition.remainder}
    if axes is None:
        axes = canvas.new_figure(8, 1.5 * len(parts)).subplots(len(parts), sharex=True)
    for ax, (name, part) in zip(canvas.several_axes(axes, len(parts), "This decomposition"), parts.items()):
        canvas.one_axes(ax, f"{decomposition.method} decomposition" * (name == "Series")).set_ylabel(name)
        if name == "Remainder":
            ax.axhline(float(decomposition.multiplicative), color=GREY, linewidth=0.8)
        canvas.line(ax, batch, batch.starts[0], part, color=INK if name == "Series" else BLUE)
        canvas.time_axis(ax, batch)
        canvas.value_axis(ax)
    return axes


def plot_correlogram(correlogram: Correlogram, ax: Axes | None = None) -> Axes:
    """A stem for each lag from 1, in colour where it leaves the band."""
    ax = canvas.one_axes(ax, "Autocorrelation" if correlogram.kind == "ACF" else "Partial autocorrelation", 6.4, 3)
    lags, values, band = correlogram.lags[1:], correlogram.values[1:], correlogram.band[1:]
    edges, heights = np.append(lags - 0.5, lags[-1] + 0.5), np.append(band, band[-1])
    ax.fill_between(edges, -heights, heights, step="post", color=BLUE, alpha=0.13, linewidth=0)
    ax.axhline(0, color=GREY, linewidth=0.8)
    colours = np.where(np.abs(values) > band, BLUE, GREY).tolist()
    ax.vlines(lags, 0, values, colors=colours, linewidth=1.6 if len(lags) <= 80 else 0.7)
    if len(lags) <= 80:
        ax.scatter(lags, values, s=12, c=colours, zorder=3)
    ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True, steps=[1, 2, 4, 6, 10]))
    ax.set(xlabel="Lag", xlim=(edges[0], edges[-1]))
    return ax


def plot_acf(
    y: Any, ax: Axes | None = None, *, lags: int | None = None, level: float = 95, bartlett: bool = False
) -> Axes:
    """Plot `acf(y, lags, level=, bartlett=)`."""
    return plot_correlogram(acf(y, lags, level=level, bartlett=bartlett), ax)


def plot_pacf(y: Any, ax: Axes | None = None, *, lags: int | None = None, level: float = 95) -> Axes:
    """Plot `pacf(y, lags, level=)`."""
    return plot_correlogram(pacf(y, lags, level=level), ax)


def plot_seasonal(y: Any, ax: Axes | None = None, *, season: int | None = None) -> Axes:
    """The cycles laid over each other, darker the newer they are. At most the last 200 are drawn."""
    batch = one_series(y)
    season = season_of(batch, season)
    if season == 1:
        raise InputError(
            "A seasonal plot needs a season of 2 or more, and the series has none. Give one, as season=12."
        )
    values, first = checked(batch.values, f"A seasonal plot of {season} periods", season), _first_phase(batch, season)
    cycles = np.pad(values, (first, -(first + len(values)) % season), constant_values=np.nan).reshape(-1, season)
    numbers, phases = np.arange(1, len(cycles) + 1)[-_MOST_CYCLES:], np.arange(1, season + 1)
    ax = canvas.one_axes(ax, "Seasonal pattern")
    names, by_year = _phase_names(batch, season, int(batch.starts[0]) - first)
    if by_year and batch.calendar:
        numbers = numbers - 1 + batch.calendar.times(batch.starts).dt.year()[0]
    scale = ScalarMappable(Normalize(numbers[0], max(numbers[-1], numbers[0] + 1)), _CYCLE_COLOURS)
    segments = [np.column_stack([phases, cycle]) for cycle in cycles[-_MOST_CYCLES:]]
    ax.add_collection(
        LineCollection(segments, colors=scale.to_rgba(numbers), linewidths=1.3 if len(numbers) < 30 else 0.6)
    )
    ax.autoscale_view()
    if names:
        ax.set_xticks(phases[:: math.ceil(season / 12)], names[:: math.ceil(season / 12)])
    else:
        ax.set_xlabel("Period of the season")
        ax.xaxis.set_major_locator(ticker.MaxNLocator(12, integer=True))
    canvas.value_axis(ax)
    bar = ax.figure.colorbar(scale, ax=ax, ticks=ticker.MaxNLocator(6, integer=True), format="%d", pad=0.02, aspect=30)
    bar.set_label("Year" if by_year else "Cycle", color=GREY, fontsize=9)
    bar.ax.tick_params(colors=GREY, labelsize=9, length=0)
    bar.ax.spines[:].set_visible(False)
    return ax


def plot_lags(y: Any, axes: Any = None, *, lags: int | Iterable[int] = 4) -> Any:
    """The series against its own past, on one axes for each lag. A number means lags 1 to that."""
    values = varying(y, "A lag plot", 3).values
    wanted = list(lags) if isinstance(lags, Iterable) else range(1, whole_number("lags", lags, 1, MAX_LAG_PANELS) + 1)
    whole_number("The number of lags", len(wanted), 1, MAX_LAG_PANELS)
    wanted = [within_series("lag", lag, len(values)) for lag in wanted]
    if axes is None:
        rows, columns = math.ceil(len(wanted) / 4), min(len(wanted), 4)
        figure = canvas.new_figure(2.4 * columns + 0.4, 2.5 * rows)
        axes = np.array([figure.add_subplot(rows, columns, place + 1) for place in range(len(wanted))])
    stride, ends = math.ceil(len(values) / canvas.MOST_POINTS), [np.nanmin(values), np.nanmax(values)]
    for ax, lag in zip(canvas.several_axes(axes, len(wanted), "This lag plot"), wanted):
        canvas.one_axes(ax, f"Lag {lag}").set(xlabel=f"y[t \N{MINUS SIGN} {lag}]", ylabel="y[t]", box_aspect=1)
        ax.plot(ends, ends, color=GREY, linewidth=0.8, linestyle="--")
        ax.scatter(values[:-lag:stride], values[lag::stride], s=9, color=BLUE, alpha=0.55, linewidths=0)
    return axes


def plot_residuals(fit: Fit, axes: Any = None, *, lags: int | None = None) -> Any:
    """A fit's innovations on three axes: over time, their autocorrelation, and their histogram with a normal curve."""
    if not isinstance(fit, Fit):
        raise InputError("plot_residuals takes a fit, as in plot_residuals(lagwise.AutoETS().fit(y)).")
    errors, batch = fit.innovations, fit.batch
    present = closed_up(errors)
    if axes is None:
        axes = np.array(list(canvas.new_figure(8, 5.2).subplot_mosaic("tt;ah").values()))
    over_time, correlation, histogram = canvas.several_axes(axes, 3, "A residual plot")
    canvas.one_axes(over_time, f"Residuals of {fit.name}").axhline(0, color=GREY, linewidth=0.8)
    canvas.line(over_time, batch, batch.starts[fit.index], errors, color=INK)
    canvas.time_axis(over_time, batch)
    canvas.value_axis(over_time)
    if len(present) < 3 or np.ptp(present) <= 1e-13 * np.abs(present).max():
        for ax, title in ((correlation, "Autocorrelation"), (histogram, "Distribution")):
            canvas.say(
                canvas.one_axes(ax, title), "Too few residuals" if len(present) < 3 else "The residuals do not vary"
            )
        return axes
    plot_acf(errors, correlation, lags=min(max(20, 2 * fit.season), len(present) - 1) if lags is None else lags)
    _plot_histogram(present, canvas.one_axes(histogram, "Distribution"))
    return axes


def plot_roots(fit: Any, ax: Axes | None = None) -> Axes:
    """An ARIMA fit's inverse AR and MA roots. Inside the unit circle, it is stationary and invertible."""
    if not hasattr(fit, "ar_roots"):
        raise InputError(f"Only an ARIMA fit has roots to plot, and this is {fit!r}. Fit ARIMA or AutoARIMA.")
    ax = canvas.one_axes(ax, "Inverse roots", 4.2, 4.6)
    circle = np.exp(2j * np.pi * np.linspace(0, 1, 181))
    ax.plot(circle.real, circle.imag, color=GREY, linewidth=1)
    ax.grid(color=canvas.RULE, linewidth=0.8)
    ax.set(aspect="equal", xlabel="Real part", ylabel="Imaginary part")
    ax.locator_params(nbins=5, steps=[1, 5, 10])
    for name, roots, colour, marker in (("AR", fit.ar_roots, BLUE, "o"), ("MA", fit.ma_roots, ORANGE, "D")):
        if len(roots):
            inverse = 1 / np.asarray(roots, complex)
            ax.scatter(inverse.real, inverse.imag, s=24, color=colour, marker=marker, label=name, zorder=3)
    if ax.collections:
        canvas.legend(ax)
    else:
        canvas.say(ax, "No AR or MA terms")
    return ax


def _plot_histogram(errors: Floats, ax: Axes) -> None:
    bins = min(max(round(math.sqrt(len(errors))), 5), 60)
    _, edges, _ = ax.hist(errors, bins, color=BLUE, alpha=0.55, edgecolor="white", linewidth=0.6)
    sigma, scores = np.ptp(errors) * np.std(errors / np.ptp(errors)), np.linspace(-3.5, 3.5, 141)
    peak = len(errors) * (edges[1] - edges[0]) / sigma / math.sqrt(2 * math.pi)
    ax.plot(errors.mean() + sigma * scores, peak * np.exp(-0.5 * scores**2), color=INK, linewidth=1.2)
    ax.locator_params(axis="x", nbins=5)
    ax.set_xlabel("Residual")


def _first_phase(batch: Batch, season: int) -> int:
    """The first value's place in a cycle that starts in January, on Monday or at midnight, where the dates have one."""
    calendar = batch.calendar
    if calendar is None or season != calendar.season:
        return 0
    if calendar.per_year or calendar.schedule:
        return int(batch.starts[0] % season)
    start = calendar.times(batch.starts).dt
    if calendar.unit == "month":
        return (start.month()[0] - 1) // calendar.size % season
    if calendar.unit == "day":
        weekdays, weekday = calendar.weekdays or range(7), start.weekday()[0] - 1
        return weekdays.index(weekday) if calendar.size == 1 else (start.ordinal_day()[0] - 1) // calendar.size % season
    return (3600 * start.hour()[0] + 60 * start.minute()[0] + start.second()[0]) * 10**6 // calendar.size % season


def _phase_names(batch: Batch, season: int, first_step: int) -> tuple[list[str], bool]:
    """Months, weekdays or times of day where the dates give them; and whether a cycle is a calendar year."""
    calendar = batch.calendar
    if calendar is None or season != calendar.season or (calendar.unit == "day" and calendar.size > 1):
        return [], False
    if calendar.per_year or (calendar.schedule and calendar.schedule.kind == "weeks"):
        return [], False
    pattern = {"month": "Q%q" if calendar.size == 3 else "%b", "day": "%a"}.get(calendar.unit, "%H:%M")
    return calendar.times(first_step + np.arange(season)).dt.strftime(pattern).to_list(), calendar.unit == "month"
