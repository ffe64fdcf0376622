"""The decomposable model against a general optimiser on the paper's posterior, and on series with known parts."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

import lagwise as lw


def daily(y, start="2020-01-01", **columns):
    return pl.DataFrame({"ds": np.datetime64(start) + np.arange(len(y)), "y": y} | columns)


def bent_series(n=800, seed=0):
    t = np.arange(n)
    trend = 100 + 0.2 * t - 0.3 * np.maximum(t - 400, 0)
    week, year = 8 * np.sin(2 * np.pi * t / 7), 15 * np.cos(2 * np.pi * t / 365.25)
    return trend + week + year + np.random.default_rng(seed).normal(0, 2, n), trend


def posterior_mode(y, multiplicative, capacity):
    """Taylor and Letham's model, written densely, with each change split into a rise and a fall."""
    n, scale = len(y), np.abs(y).max()
    t = np.arange(n) / (n - 1)
    hinges = np.maximum(t[:, None] - t[np.linspace(0, int(0.8 * n) - 1, 6).round().astype(int)[1:]], 0)
    waves = np.column_stack([f(2 * np.pi * k * np.arange(n) / 12) for k in (1, 2) for f in (np.sin, np.cos)])

    def curve(x):
        trend = x[0] + x[1] * t + hinges @ (x[2:7] - x[7:12])
        trend = capacity / scale / (1 + np.exp(-trend)) if capacity else trend
        return trend * (1 + waves @ x[12:16]) if multiplicative else trend + waves @ x[12:16]

    def loss(x):
        sigma = np.exp(x[16])
        priors = x[:2] @ x[:2] / 50 + x[2:12].sum() / 0.05 + x[12:16] @ x[12:16] / 200 + 2 * sigma**2
        return np.sum((y / scale - curve(x)) ** 2) / (2 * sigma**2) + n * x[16] + priors

    bounds = [(-9, 9)] * 2 + [(0, 9)] * 10 + [(-9, 9)] * 5
    found = minimize(loss, np.zeros(17), method="SLSQP", bounds=bounds, options={"ftol": 1e-12, "maxiter": 999})
    return scale * curve(found.x)


@pytest.mark.parametrize("multiplicative", [False, True])
@pytest.mark.parametrize("capacity", [None, 260])
def test_the_fit_is_the_posterior_mode(multiplicative, capacity):
    t = np.arange(120)
    trend = 60 + 2 * t - 1.7 * np.maximum(t - 57, 0)
    y = trend * (1 + 0.1 * np.sin(2 * np.pi * t / 12)) + np.random.default_rng(0).normal(0, 3, 120)
    model = lw.Decomposable(season=12, harmonics=2, changepoints=5, multiplicative=multiplicative, capacity=capacity)
    assert_allclose(model.fit(y).fitted, posterior_mode(y, multiplicative, capacity), rtol=2e-4)


def test_dates_give_the_seasons_and_the_parts_are_recovered():
    y, trend = bent_series()
    fit = lw.fit(daily(y), lw.Decomposable()).at(0)
    assert list(fit.components) == ["trend", "season_7", "season_365.25", "remainder"]
    assert_allclose(sum(fit.components.values()), y)
    assert_allclose(fit.components["trend"], trend, atol=3)
    assert len(fit.changepoints) < 12
    assert sum(fit.changepoints.values()) == pytest.approx(-0.3, abs=0.02)
    assert fit.params["last_slope"] == pytest.approx(-0.1, abs=0.01)
    assert list(lw.fit(daily(y[:500]), lw.Decomposable()).at(0).seasons) == [7]
    assert len(fit.plot_components().axes) == 4


def test_listed_changepoints_are_the_only_ones():
    fit = lw.fit(daily(bent_series()[0]), lw.Decomposable(changepoints=["2021-02-04", "2030-01-01"])).at(0)
    assert {str(day): round(change, 2) for day, change in fit.changepoints.items()} == {"2021-02-04": -0.3}


def test_seasons_and_regressors_add_or_multiply_one_by_one():
    rng, t = np.random.default_rng(0), np.arange(400)
    x = np.column_stack([rng.random(400) < 0.2, rng.normal(size=400)])
    y = (
        (100 + t) * (1 + 0.2 * np.sin(2 * np.pi * t / 7) + 0.3 * x[:, 0])
        + 9 * np.cos(2 * np.pi * t / 30.5)
        + 5 * x[:, 1]
    )
    fit = lw.Decomposable(season=(7, 30.5), harmonics=1, multiplicative=(7, "x1")).fit(y + rng.normal(0, 0.3, 400), x)
    assert_allclose([fit.params["x1"], fit.params["x2"]], [0.3, 5], rtol=0.01)
    assert_allclose([fit.seasons[7][1], fit.seasons[30.5][0]], [0.2, 9], rtol=0.01)
    assert_allclose(sum(fit.components.values()), fit.y)


def test_a_trend_saturates_at_a_capacity_that_may_change():
    y = 10 + 80 / (1 + np.exp(4 - np.arange(100) / 15)) + np.random.default_rng(0).normal(0, 0.3, 100)
    forecast = lw.Decomposable(capacity=90, floor=10, season=1).fit(y).forecast(300)
    assert forecast.point[-1] == pytest.approx(90, abs=0.01)
    assert forecast.quantile(0.975).max() < 91
    moving = lw.Decomposable(capacity="x1", floor=10, season=1).fit(y, np.full(100, 90.0))
    assert_allclose(moving.forecast(300, np.full(300, 170.0)).point - 10, 2 * (forecast.point - 10))


def test_a_flat_trend_is_the_mean():
    y = bent_series()[0]
    assert_allclose(lw.Decomposable(growth="flat", season=1).fit(y).forecast(9).point, y.mean(), rtol=1e-4)


def test_limits_widen_with_past_changes_and_match_the_paths():
    y, _ = bent_series()
    forecast = lw.Decomposable(season=(7, 365.25)).fit(y).forecast(400)
    lower, upper = forecast.interval(90)
    assert upper[0] - lower[0] == pytest.approx(2 * 1.645 * 2, rel=0.15)
    assert upper[-1] - lower[-1] > 3 * (upper[0] - lower[0])
    assert_allclose(2 * 1.645 * forecast.sample(4000).std(axis=0), upper - lower, rtol=0.05)


def test_limits_cover_a_straight_trend():
    y = 50 + 0.5 * np.arange(72) + np.random.default_rng(0).normal(0, 3, (200, 72))
    limits = np.array([lw.Decomposable(season=12).fit(row[:60]).forecast(12).interval(80) for row in y])
    assert np.mean((limits[:, 0] < y[:, 60:]) & (y[:, 60:] < limits[:, 1])) == pytest.approx(0.82, abs=0.05)


@pytest.mark.parametrize("y", [np.zeros(30), np.full(30, 7.0), 3.0 * np.arange(30)], ids=["zero", "constant", "line"])
def test_an_exact_series_is_continued(y):
    assert_allclose(lw.Decomposable(season=4).fit(y[:24]).forecast(6).interval(95), [y[24:]] * 2, atol=1e-4)


@pytest.mark.parametrize("unit", [1e-12, 1e160])
def test_units_do_not_matter(unit):
    model, y = lw.Decomposable(season=7, multiplicative=True), bent_series()[0]
    assert_allclose(model.fit(unit * y).forecast(9).quantile(0.9) / unit, model.fit(y).forecast(9).quantile(0.9))


def test_holidays_are_those_of_the_calendar_wrapper():
    table = daily(bent_series()[0]).with_columns(pl.col("y") - 30 * (pl.col("ds").dt.strftime("%m%d") == "1225"))
    direct = lw.fit(table, lw.Decomposable(holidays="DE")).at(0)
    assert direct.effects["Holiday"] + direct.effects["Christmas Day"] == pytest.approx(-30, abs=4)
    assert_array_equal(direct.fitted, lw.fit(table, lw.WithCalendar(lw.Decomposable(), "DE")).at(0).fitted)
    assert len(direct.plot_components().axes) == 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"capacity": 20}, "reaches 29.*capacity of 20. Raise the capacity"),
        ({"capacity": 50, "floor": 5}, "Lower the floor"),
        ({"capacity": "cap"}, "must be one of the regressors"),
        ({"growth": "logistic"}, "needs a capacity"),
        ({"season": 365.25}, "cannot be learnt from 30"),
        ({"season": (17, 29), "harmonics": 9}, "at least 37 values, but the series has 30"),
        ({"season": 7, "multiplicative": (12,)}, "neither one of the seasons"),
        ({"changepoints": ["2020-01-01"]}, "whole numbers otherwise"),
        ({"holidays": "CNN"}, "Did you mean CN"),
    ],
)
def test_bad_input_is_refused(settings, message):
    with pytest.raises(lw.InputError, match=message):
        lw.Decomposable(**settings).fit(np.arange(30.0))


def test_two_years_of_hours_have_a_day_a_week_and_a_year():
    hours = np.arange("2020-01-01", "2022-01-10", dtype="M8[h]").astype("M8[us]")
    y = 10 + np.sin(2 * np.pi * np.arange(len(hours)) / 8766) + np.random.default_rng(0).normal(size=len(hours))
    fit = lw.fit(pl.DataFrame({"ds": hours, "y": y}), lw.Decomposable()).at(0)
    assert list(fit.seasons) == [24, 168, 8766]
    assert np.hypot(*fit.seasons[8766][:2]) == pytest.approx(1, abs=0.1)
