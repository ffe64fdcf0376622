import datetime as dt

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from support import panel_frame, seasonal_series

import lagwise as lw

SERIES = {"a": seasonal_series(60, seed=1), "b": seasonal_series(72, seed=2), "short": seasonal_series(9, seed=3)}
FRAME = panel_frame(SERIES)


def rows(result, model, series):
    return result.forecasts.filter(model=model, unique_id=series)


@pytest.mark.parametrize(("history", "refit"), [(None, True), (30, True), (None, False), (30, False)])
def test_windows_equal_fits_by_hand(history, refit):
    y, model = SERIES["b"], lw.ARIMA((1, 1, 0))
    result = lw.backtest(FRAME, [model], horizon=4, windows=3, step=5, history=history, refit=refit)
    first = model.fit(y[58 - (history or 58) : 58])
    for cut, (_, window) in zip((58, 63, 68), rows(result, "ARIMA", "b").group_by("cutoff", maintain_order=True)):
        fit = model.fit(y[cut - (history or cut) : cut]) if refit else first.update(y[58:cut])
        assert_allclose(window["forecast"], fit.forecast(4).point)
        assert_allclose(window["hi_95"], fit.forecast(4).interval(95)[1])
        assert_allclose(window["actual"], y[cut : cut + 4])


@pytest.mark.parametrize("refit", [True, False])
def test_changing_the_future_cannot_change_a_forecast(refit):
    models = [
        lw.Auto(),
        lw.BoxCox(lw.AutoARIMA()),
        lw.MSTL(),
        lw.Select([lw.Naive(), lw.Theta()]),
        lw.Conformal(lw.SES()),
    ]
    y = SERIES["b"]
    results = [
        lw.backtest(pl.DataFrame({"ds": range(72), "y": values}), models, 6, 2, refit=refit).forecasts.filter(cutoff=59)
        for values in (y, np.r_[y[:60], -5 * y[60:]])
    ]
    assert results[0]["forecast"].is_not_null().sum() == 36
    assert_frame_equal(results[0].drop("actual"), results[1].drop("actual"), check_exact=True)


def test_metrics_follow_their_definitions():
    y = SERIES["b"]
    result = lw.backtest(panel_frame({"b": y}), [lw.Theta()], horizon=12, windows=1)
    actual, point, lo, hi, lo80, hi80 = (
        rows(result, "Theta", "b")["actual", "forecast", "lo_95", "hi_95", "lo_80", "hi_80"].to_numpy().T
    )
    errors, changes = actual - point, y[12:60] - y[:48]
    quantiles = {0.025: lo, 0.1: lo80, 0.5: point, 0.9: hi80, 0.975: hi}
    expected = {
        "mae": np.abs(errors).mean(),
        "rmse": np.sqrt(np.mean(errors**2)),
        "mape": 100 * np.abs(errors / actual).mean(),
        "smape": np.mean(200 * np.abs(errors) / (actual + point)),
        "mase": np.abs(errors).mean() / np.abs(changes).mean(),
        "rmsse": np.sqrt(np.mean(errors**2) / np.mean(changes**2)),
        "bias": -errors.mean(),
        "pinball": np.mean([np.maximum(p * (actual - q), (p - 1) * (actual - q)) for p, q in quantiles.items()]),
        "msis": np.mean(hi - lo + 40 * ((lo - actual).clip(0) + (actual - hi).clip(0))) / np.abs(changes).mean(),
        "coverage_80": 100 * np.mean((lo80 <= actual) & (actual <= hi80)),
    }
    board = result.leaderboard().filter(model="Theta").row(0, named=True)
    alone = lw.accuracy(actual, point, y[:60], 12, {80: (lo80, hi80), 95: (lo, hi)})
    assert {name: board[name] for name in expected} == pytest.approx(expected)
    assert {name: alone[name] for name in expected} == pytest.approx(expected)


def test_models_are_compared_on_the_same_points():
    result = lw.backtest(FRAME, [lw.Naive(), lw.HoltWinters()], horizon=4, windows=3)
    assert result.leaderboard()["points"].to_list() == [24, 24, 24]
    assert "HoltWinters has no forecast in 2 of 8 windows. short:" in result.summary()
    assert lw.backtest(FRAME, [lw.Naive()], horizon=4, windows=3).leaderboard()["points"].to_list() == [32, 32]


def test_leaderboards_by_series_and_horizon_average_to_the_whole():
    result = lw.backtest(FRAME, {"mine": lw.Drift()}, horizon=3, windows=2)
    whole, series, horizon = (result.leaderboard(by).filter(model="mine") for by in ("model", "series", "horizon"))
    assert (series["unique_id"].to_list(), horizon["step"].to_list()) == (["a", "b", "short"], [1, 2, 3])
    assert series["mase"].mean() == pytest.approx(whole["mase"][0]) == horizon["mase"].mean()


def test_an_undefined_metric_is_null_with_its_reason():
    board = lw.backtest(panel_frame({"flat": np.r_[np.ones(30), 0, 1]}), [lw.Naive()], 2, 1).leaderboard()
    assert board["mape"][0] is None
    assert board["mase"][0] is None
    assert "1 of the actual values are zero" in board["note"][0]
    assert "no change to scale by" in board["note"][0]


def test_a_cutoff_holds_out_what_follows_it():
    table = lw.backtest(FRAME, [lw.Naive()], cutoff="2024-06-01").forecasts.filter(model="Naive")
    assert table["cutoff"].unique().to_list() == [dt.date(2024, 6, 1)]
    assert_allclose(table.filter(unique_id="b")["actual"], SERIES["b"][54:])


def test_future_regressors_count_as_known_and_the_leaderboard_says_so():
    x = np.random.default_rng(0).normal(size=72)
    frame = panel_frame({"b": SERIES["b"] + 50 * x}).with_columns(price=x)
    board = lw.backtest(frame, [lw.AutoETS()], 6, regressors=["price"]).leaderboard()
    assert board["mae"][0] < 0.2 * board["mae"][1]
    assert "count as known" in board["note"][0]


def test_the_better_model_wins_the_diebold_mariano_test_and_a_selection():
    frame = panel_frame({"b": SERIES["b"]})
    result = lw.backtest(frame, [lw.Mean(), lw.Theta()], horizon=1, windows=30)
    test = result.compare("Theta", "Mean")
    assert test.statistic < 0
    assert test.p_value < 0.01
    fit = lw.fit(frame, lw.Select([lw.Mean(), lw.Theta()], horizon=1, windows=30))["b"]
    assert fit.name == "Theta"
    assert sorted(fit.scores.values()) == pytest.approx(
        sorted(result.leaderboard().filter(pl.col("model") != "SeasonalNaive")["mae"])
    )


def test_the_plot_draws_every_model():
    top, bottom = lw.backtest(FRAME, [lw.Naive()], horizon=4).plot(series="a")
    assert [text.get_text() for text in top.get_legend().get_texts()] == ["actual", "Naive", "SeasonalNaive"]
    assert len(bottom.lines) == 2


def test_a_horizon_longer_than_every_series_is_refused():
    with pytest.raises(lw.InputError, match="the longest has 72 periods"):
        lw.backtest(FRAME, horizon=80)
