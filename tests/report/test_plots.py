import io
import subprocess
import sys
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib import rcParams
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from support import airline

import lagwise as lw
from lagwise.data.options import ReadOptions
from lagwise.report.plots import canvas
from lagwise.workflow.job import as_panel

Y = airline()


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def dated(start, frequency, values=Y):
    return pd.DataFrame({"ds": pd.date_range(start, periods=len(values), freq=frequency), "y": values})


def draw(axes):
    np.ravel(axes)[0].figure.savefig(io.BytesIO(), format="svg")


def test_the_forecast_plot_shows_the_history_the_fan_and_the_actuals(ax):
    forecast = lw.Drift().fit(Y[:-12]).forecast(12)
    assert lw.plot_forecast(forecast, ax, levels=(50, 90), actual=Y[-12:], history=30) is ax
    history, point, actual = ax.lines
    assert_array_equal(history.get_xydata().T, [range(102, 132), Y[102:132]])
    assert_array_equal(point.get_ydata()[1:], forecast.point)
    assert_array_equal(actual.get_xydata().T, [range(132, 144), Y[-12:]])
    tops = [band.get_paths()[0].vertices[:, 1].max() for band in ax.collections]
    assert tops == [forecast.interval(90)[1][-1], forecast.interval(50)[1][-1]]
    assert [text.get_text() for text in ax.get_legend().texts][-2:] == ["90% interval", "50% interval"]


def test_dates_go_on_the_time_axis(ax):
    lw.fit(dated("1949-01-01", "MS"), model=lw.Naive())["y"].forecast(3).plot(ax)
    assert ax.lines[1].get_xdata()[-1] == np.datetime64("1961-03-01")
    draw(ax)


def test_a_long_series_is_thinned_but_keeps_its_extremes(ax):
    y = np.random.default_rng(0).normal(size=200_001)
    y[[777, 150_001]], y[5000:9000] = (50, -60), np.nan
    shown = lw.plot_forecast(lw.Naive().fit(y).forecast(1), ax, history=len(y)).lines[0].get_ydata()
    assert len(shown) <= canvas.MOST_POINTS + 2
    assert (np.nanmax(shown), np.nanmin(shown), np.isnan(shown).any()) == (50, -60, True)


def test_a_decomposition_has_an_axes_for_each_part():
    parts = lw.mstl(Y, (4, 12))
    axes = parts.plot()
    assert [ax.get_ylabel() for ax in axes] == ["Series", "Trend", "Season 4", "Season 12", "Remainder"]
    assert_array_equal(axes[3].lines[0].get_ydata(), parts.seasonals[12])
    draw(axes)


@pytest.mark.parametrize(("plot", "statistic"), [(lw.plot_acf, lw.acf), (lw.plot_pacf, lw.pacf)])
def test_correlograms_draw_their_values_and_band(plot, statistic, ax):
    band, stems, _ = plot(Y, ax, lags=15, level=80).collections
    expected = statistic(Y, 15, level=80)
    assert_array_equal([stem[1, 1] for stem in stems.get_segments()], expected.values[1:])
    assert band.get_paths()[0].vertices[:, 1].max() == expected.band[1]


@pytest.mark.parametrize(
    ("start", "frequency", "first_label", "place"),
    [
        ("1949-03-01", "MS", "Jan", 3),
        ("2020-07-01", "QS", "Q1", 3),
        ("2024-01-04", "D", "Mon", 4),
        ("2024-01-04", "B", "Mon", 4),
        ("2024-01-04 05:00", "h", "00:00", 6),
    ],
)
def test_the_seasonal_plot_follows_the_calendar(start, frequency, first_label, place, ax):
    lw.plot_seasonal(as_panel(dated(start, frequency), ReadOptions()).batch, ax)
    assert ax.get_xticklabels()[0].get_text() == first_label
    assert ax.collections[0].get_segments()[0][0].tolist() == [place, Y[0]]


def test_a_lag_plot_pairs_each_value_with_its_past():
    axes = lw.plot_lags(Y, lags=(1, 12))
    assert_array_equal(axes[1].collections[0].get_offsets().T, [Y[:-12], Y[12:]])
    assert len(lw.plot_lags(Y, lags=6)) == 6


def test_the_residual_panel_shows_the_innovations():
    fit = lw.SeasonalNaive(12).fit(Y)
    over_time, correlation, histogram = lw.plot_residuals(fit)
    assert_array_equal(over_time.lines[-1].get_ydata(), fit.innovations)
    assert len(correlation.collections[1].get_segments()) == 24
    assert sum(bar.get_height() for bar in histogram.patches) == 132


@pytest.mark.parametrize("y", [[5], [5] * 20, [1, 2, None, 4, None], Y * 1e160, Y * 1e-12])
def test_awkward_fits_still_draw(y):
    fit = lw.Naive().fit(y)
    with warnings.catch_warnings(action="error"):
        draw(fit.forecast(1).plot())
        draw(lw.plot_residuals(fit))


def test_roots_are_drawn_inverted(ax):
    fit = lw.ARIMA(order=(1, 1, 1)).fit(Y)
    ar, ma = (points.get_offsets()[0] for points in lw.plot_roots(fit, ax).collections)
    assert_allclose([ar, ma], [[1 / fit.ar_roots[0].real, 0], [1 / fit.ma_roots[0].real, 0]])
    assert lw.plot_roots(lw.ARIMA(order=(0, 1, 0)).fit(Y)).texts[0].get_text() == "No AR or MA terms"


def test_chinese_and_korean_labels_have_glyphs_and_settings_stay(ax):
    if not any("CJK" in name for name in canvas.fonts()):
        pytest.skip("no font with both Chinese and Korean is installed")
    before = dict(rcParams)
    lw.plot_acf(Y, ax).set(title="销量 $x^$", ylabel="판매량")
    with warnings.catch_warnings(action="error"):  # matplotlib warns of each missing glyph
        ax.figure.savefig(io.BytesIO(), format="png")
    assert dict(rcParams) == before


def test_given_axes_need_no_pyplot():
    script = """
import io, sys
from matplotlib.figure import Figure
import lagwise as lw
figure, y = Figure(), [1, 5, 2, 2, 6, 4, 3, 8, 4]
lw.plot_acf(y, figure.add_subplot(121)), lw.plot_seasonal(y, figure.add_subplot(122), season=3)
figure.savefig(io.BytesIO(), format="svg")
sys.exit("matplotlib.pyplot" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lw.plot_acf(Y, 24), "ax must be"),
        (lambda: lw.plot_lags(Y, lags=[200]), "reaches past"),
        (lambda: lw.plot_seasonal(np.arange(30)), "needs a season"),
        (lambda: lw.plot_roots(lw.Naive().fit(Y)), "Only an ARIMA"),
        (lambda: lw.plot_residuals(Y), "takes a fit"),
        (lambda: lw.plot_decomposition(Y), "takes a decomposition"),
        (lambda: lw.stl(Y).plot(Figure().subplots(2)), "needs 4 axes, but got 2"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(lw.InputError, match=message):
        call()
