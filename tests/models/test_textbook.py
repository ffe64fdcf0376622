import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.tsa.holtwinters import Holt
from support import airline, r_cases, seasonal_series

import lagwise as lw


def like_r(case, estimate):
    names = ["alpha", "beta", "gamma"]
    given = {} if estimate else {name: case[name] for name in names if case[name] is not None}
    if "l.start" in case["call"]:
        starts = {"initial_level": "level_start", "initial_slope": "trend_start", "initial_seasons": "season_start"}
        given |= {name: case[key] for name, key in starts.items() if case[key] is not None}
    if case["seasonal"]:
        return lw.HoltWinters(case["frequency"], case["seasonal"], trend=case["beta"] is not None, **given)
    return (lw.SES if case["beta"] is None else lw.Holt)(**given)


@pytest.mark.parametrize("case", r_cases("holt_winters"))
def test_recursion_and_limits_agree_with_r(case):
    fit, expected = like_r(case, estimate=False).fit(case["y"]), case["forecast"]
    forecast = fit.forecast(int(expected["h"]))
    assert np.isnan(fit.fitted[: case["skipped"]]).all()
    assert_allclose(fit.fitted[case["skipped"] :], case["fitted"], rtol=1e-9)
    assert_allclose(forecast.point, expected["mean"], rtol=1e-9)
    assert fit.level[-1] == pytest.approx(case["final_state"]["a"])
    assert fit.sse == pytest.approx(case["sse"])
    if case["seasonal"] != "multiplicative":
        assert_allclose(forecast.interval(95), [expected["lower95"], expected["upper95"]], rtol=1e-8)


@pytest.mark.parametrize("case", [case for case in r_cases("holt_winters") if "fitted" in case.id])
def test_fitting_reaches_rs_squared_error(case):
    assert like_r(case, estimate=True).fit(case["y"]).sse <= case["sse"] * (1 + 1e-6)


def test_multiplicative_limits_agree_with_a_simulation_of_the_recursion():
    alpha, beta, gamma = 0.3, 0.1, 0.2
    fit = lw.HoltWinters(12, "multiplicative", alpha=alpha, beta=beta, gamma=gamma).fit(airline())
    level, slope, seasons, spread = fit.level[-1], fit.trend[-1], list(fit.seasonal[-12:]), []
    for errors in np.random.default_rng(0).normal(0, np.sqrt(fit.params["sigma2"]), (24, 20_000)):
        y = (level + slope) * seasons[-12] + errors
        new_level = alpha * y / seasons[-12] + (1 - alpha) * (level + slope)
        level, slope = new_level, beta * (new_level - level) + (1 - beta) * slope
        seasons.append(gamma * y / level + (1 - gamma) * seasons[-12])
        spread.append(y.std())
    forecast = fit.forecast(24)
    assert_allclose((forecast.interval(95)[1] - forecast.point) / 1.96, spread, rtol=0.03)


def test_damping_agrees_with_statsmodels():
    y = seasonal_series()
    peer = Holt(y[2:], damped_trend=True, initialization_method="known", initial_level=y[1], initial_trend=y[1] - y[0])
    expected = peer.fit(0.4, 0.2, damping_trend=0.9, optimized=False).forecast(8)
    assert_allclose(lw.Holt(0.4, 0.2, phi=0.9).fit(y).forecast(8).point, expected)


def test_absolute_loss_beats_a_grid():
    y = seasonal_series(season=5) + 30 * (np.arange(72) % 17 == 9)

    def loss(**settings):
        return np.nansum(np.abs(lw.SES(**settings).fit(y).residuals))

    assert loss(loss="absolute") <= 1.0005 * min(loss(alpha=alpha) for alpha in np.linspace(0, 1, 101))
    assert loss(loss="absolute") < loss()


def test_holts_method_forecasts_as_its_arima():
    y = seasonal_series(300)
    fit = lw.Holt(0.5, 0.2).fit(y)
    assert_allclose(fit.to_arima().fit(y).forecast(5).point, fit.forecast(5).point, rtol=1e-7)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (lw.HoltWinters(12), airline()[:23], "at least 24 values, but the series has 23"),
        (lw.HoltWinters(12, "multiplicative"), airline() - 104, "above zero"),
        (lw.HoltWinters(), np.arange(40.0), "shows no season"),
    ],
)
def test_unsuitable_series_are_refused(model, y, message):
    with pytest.raises(lw.InputError, match=message):
        model.fit(y)
