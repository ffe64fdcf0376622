"""Theta, CES, the intermittent models and MSTL."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.tsa.holtwinters import SimpleExpSmoothing
from support import airline, r_cases, seasonal_series

import lagwise as lw


@pytest.mark.parametrize("case", r_cases("others", "theta"))
def test_theta_agrees_with_r(case):
    fit, expected = lw.Theta(case["frequency"]).fit(case["y"]), case["forecast"]
    forecast = fit.forecast(int(expected["h"]))
    assert fit.params["drift"] == pytest.approx(case["drift"])
    assert fit.params["alpha"] == pytest.approx(case["alpha"], abs=2e-3)  # R's simplex stops this far short
    assert_allclose(
        [forecast.point, *forecast.interval(95)], [expected[k] for k in ("mean", "lower95", "upper95")], 5e-4
    )


@pytest.mark.parametrize("method", ["optimized", "dynamic"])
def test_theta_is_the_weighted_sum_of_its_two_lines(method):
    """The original definition: extrapolate the regression line, and smooth the line of stretched curvature."""
    y = 50 + np.cumsum(np.random.default_rng(2).normal(0.5, 2, 150))
    fit, t = lw.Theta(1, method).fit(y), np.arange(151)
    alpha, theta = fit.params["alpha"], min(fit.params["theta"], 1e6)
    line = np.polyval(np.polyfit(t[:-1], y, 1), t)
    stretched = theta * y + (1 - theta) * line[:-1]
    smoothed = SimpleExpSmoothing(stretched, initialization_method="known", initial_level=y[0]).fit(
        alpha, optimized=False
    )
    assert fit.forecast(1).point[0] == pytest.approx((1 - 1 / theta) * line[-1] + smoothed.forecast(1)[0] / theta)


def test_ces_follows_its_matrix_form_and_recovers_simulated_parameters():
    def matrices(a0, a1):
        return np.array([[1, a1 - 1], [1, 1 - a0]]), np.array([a0 - a1, a0 + a1])

    (transition, gain), state, y = matrices(1.45, 1.003), np.array([100, 100 / 1.45]), []
    for error in np.random.default_rng(0).normal(0, 1, 600):
        y.append(state[0] + error)
        state = transition @ state + gain * error
    fit = lw.CES(1).fit(y)
    a0, a1, level, variance = fit.params.values()
    assert (a0, a1, variance) == (pytest.approx(1.45, abs=0.07), pytest.approx(1.003, abs=3e-4), pytest.approx(1, 0.1))

    (transition, gain), state = matrices(a0, a1), np.array([level, level / a0])
    for value in y:
        state = transition @ state + gain * (value - state[0])
    powers = [np.linalg.matrix_power(transition, j) for j in range(6)]
    weights = np.array([1, *((power @ gain)[0] for power in powers[:5])])
    forecast = fit.forecast(6)
    assert_allclose(forecast.point, [(power @ state)[0] for power in powers])
    assert_allclose(
        forecast.interval(95)[1] - forecast.point, 1.959964 * np.sqrt(variance * np.cumsum(weights**2)), 1e-6
    )


def test_ces_chooses_a_growing_season_for_the_airline_data():
    fit = lw.CES(12).fit(airline()[:-12])
    assert fit.name == "CES(full)"
    assert np.mean(np.abs(fit.forecast(12).point / airline()[-12:] - 1)) < 0.04


@pytest.mark.parametrize("case", r_cases("others", "croston"))
def test_croston_agrees_with_r(case):
    fit = lw.Croston(case["alpha"]).fit(case["y"])
    assert_allclose(fit.forecast(5).point, case["forecast"]["mean"])
    assert_allclose(fit.fitted[1:], case["fitted"][1:])
    assert_allclose(
        lw.SBA(case["alpha"]).fit(case["y"]).forecast(5).point, (1 - case["alpha"] / 2) * fit.forecast(5).point
    )


def test_tsb_fades_when_demand_stops_and_croston_does_not():
    y = [0, 4, 0, 0, 4] * 6
    for model, kept in ((lw.TSB(), 0.9**10), (lw.Croston(), 1)):
        assert model.fit(y + [0] * 10).forecast(1).point == pytest.approx(kept * model.fit(y).forecast(1).point)


def test_intermittent_limits_cover_simulated_demand():
    rng = np.random.default_rng(0)
    demand = (rng.random((300, 61)) < 0.3) * rng.gamma(4, 5, (300, 61))
    covered = [row[-1] <= lw.TSB().fit(row[:-1]).forecast(1).quantile(0.9)[0] for row in demand]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.05)


def test_mstl_continues_two_seasons():
    t = np.arange(24 * 7 * 6)
    signal = 100 + 10 * np.sin(2 * np.pi * t / 24) + 15 * (t // 24 % 7 > 4)
    y = signal + np.random.default_rng(0).normal(0, 1, len(t))
    fit = lw.MSTL(lw.SES(), (24, 168)).fit(y[:-168])
    assert fit.name == "SES after MSTL[24, 168]"
    assert np.abs(fit.forecast(168).point - signal[-168:]).mean() < 0.6


def test_combinations_pool_their_members_forecasts():
    y, models = seasonal_series(), [lw.Naive(), lw.Theta(12), lw.AutoETS(12), lw.Mean()]
    forecasts = [model.fit(y).forecast(5) for model in models]
    each = np.array([[forecast.point, *forecast.interval()] for forecast in forecasts])
    for settings, expected in (
        ({}, each.mean(axis=0)),
        ({"method": "median"}, np.median(each, axis=0)),
        ({"weights": [1, 0, 2, 5]}, np.average(each, axis=0, weights=[1, 0, 2, 5])),
    ):
        forecast = lw.Combination(models, **settings).fit(y).forecast(5)
        assert_allclose([forecast.point, *forecast.interval()], expected)


def test_a_member_that_fails_is_left_out_and_named():
    y = seasonal_series() - 110
    fit = lw.Combination([lw.Log(lw.Naive()), lw.Mean()]).fit(y)
    assert "Left out Log(model=Naive())" in fit.note
    assert_allclose(fit.forecast(2).point, y.mean())


def test_imapa_is_the_mean_of_smoothed_buckets():
    y = np.tile([0, 0, 5, 0, 0, 2], 20) * np.linspace(1, 2, 120)
    buckets = [y.reshape(-1, size).mean(axis=1) for size in (1, 2, 3)]
    peers = [SimpleExpSmoothing(z, initialization_method="known", initial_level=z[0]) for z in buckets]
    expected = np.mean([peer.fit(0.2, optimized=False).forecast(1) for peer in peers])
    assert lw.IMAPA().fit(y).forecast(1).point[0] == pytest.approx(expected, rel=1e-4)
