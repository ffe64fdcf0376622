import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from support import airline, seasonal_series

import lagwise as lw
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged
from lagwise.kernels.neural import nnar as layout


def autoregression(step, n, noise=1.0, seed=0):
    y = np.random.default_rng(seed).normal(0, noise, n)
    for t in range(2, n):
        y[t] += step(y[t - 1], y[t - 2])
    return y


def dense_output(weights, inputs, size):
    units = weights[:-1].reshape(size, -1)
    a = inputs @ units[:, :-1].T
    return weights[-1] + (a / np.sqrt(1 + a**2)) @ units[:, -1]


@pytest.fixture(scope="module")
def small():
    """A fit with its standardised inputs, targets and eight networks."""
    y = autoregression(lambda last, _: 2 * np.cos(last), 102, 0.3)
    fit = lw.NNAR(lags=2, size=3, season=1, difference=False, decay=0.5, repeats=8).fit(y)
    z = (y - y.mean()) / y.std()
    return fit, np.column_stack([z[1:-1], z[:-2], np.ones(100)]), z[2:], fit.row[layout.HEADER + 2 :].reshape(-1, 8).T


def test_fitted_values_are_the_average_of_the_networks(small):
    fit, inputs, _, networks = small
    average = np.mean([dense_output(weights, inputs, 3) for weights in networks], axis=0)
    assert_allclose(fit.fitted[2:], fit.y.mean() + fit.y.std() * average, atol=1e-5)
    assert np.isnan(fit.fitted[:2]).all()


def test_training_ends_where_scipy_gains_little_more(small):
    _, inputs, targets, networks = small
    blind = np.array([layout._blind_lane(example, 0) for example in range(100)])[::-1]
    ratios = []
    for lane, weights in enumerate(networks):

        def loss(w, studied=blind != lane):
            return np.sum((dense_output(w, inputs, 3) - targets)[studied] ** 2) + 0.5 * w @ w

        ratios.append(loss(weights) / minimize(loss, weights).fun)
    assert np.median(ratios) < 1.005
    assert max(ratios) < 1.1  # a network may stop on a plateau


def test_learns_the_logistic_map_which_no_linear_model_can():
    y = np.full(320, 0.3)
    for t in range(1, 320):
        y[t] = 3.9 * y[t - 1] * (1 - y[t - 1])
    errors = lw.NNAR(season=1).fit(y[:300]).update(y[300:]).residuals[300:]
    assert np.std(errors) < 0.05 * np.std(y)


def test_limits_match_the_theory_of_an_ar1():
    y = autoregression(lambda last, _: 0.7 * last, 3000)
    forecast = lw.NNAR(lags=1, season=1).fit(y).forecast(6)
    lower, upper = forecast.interval(95)
    assert_allclose(forecast.point, y[-1] * 0.7 ** np.arange(1, 7), atol=0.2)
    assert_allclose((upper - lower) / 3.92, np.sqrt(np.cumsum(0.49 ** np.arange(6))), rtol=0.1)


def test_sigma_is_not_flattered_by_an_overfitted_network():
    fit = lw.NNAR(lags=6, size=8, decay=0.01, season=1).fit(np.random.default_rng(0).normal(size=80))
    assert np.nanstd(fit.residuals) < 0.5 < 1 < fit.params["sigma"]


def test_a_trend_is_continued_unless_told_not_to_difference():
    y = np.arange(60.0) + np.random.default_rng(0).normal(0, 0.3, 60)
    fit = lw.NNAR().fit(y)
    assert fit.name.endswith("on changes")
    assert_allclose(fit.forecast(20).point, np.arange(60, 80), atol=2)
    assert lw.NNAR(difference=False).fit(y).forecast(20).point[-1] < 70


def test_airline_beats_the_seasonal_naive_forecast():
    y = airline()
    fit = lw.NNAR().fit(y[:-12])
    assert fit.season == 12
    assert np.abs(fit.forecast(12).point - y[-12:]).mean() < 0.6 * np.abs(y[-24:-12] - y[-12:]).mean()


def test_seasonal_lags_reach_past_the_recent_ones():
    pattern = np.random.default_rng(0).normal(size=30)
    fit = lw.NNAR(lags=1, seasonal_lags=2, size=2, season=30).fit(np.tile(pattern, 8))
    assert fit.name == "NNAR(1,2,2)[30]"
    assert_allclose(fit.forecast(30).point, pattern, atol=0.1)


@pytest.mark.parametrize("difference", [False, True])
def test_a_curved_effect_of_a_regressor_is_learnt(difference):
    x = np.random.default_rng(0).uniform(-2, 2, 405)
    y = x**2 + np.random.default_rng(1).normal(0, 0.05, 405)
    fit = lw.NNAR(lags=1, size=6, season=1, difference=difference).fit(y[:400], x[:400])
    assert_allclose(fit.forecast(5, x[400:]).point, y[400:], atol=0.4)


def test_long_forecasts_do_not_run_away():
    y = 1.08 ** np.arange(80)
    paths = lw.NNAR(decay=0).fit(y).simulate(2000, paths=16)
    assert np.abs(paths).max() < 2000 * 20 * np.diff(y).max()


@pytest.mark.parametrize("unit", [1e-12, 7.3, 1e160])
def test_units_do_not_matter(unit):
    y = seasonal_series()
    expected = lw.NNAR().fit(y).forecast(6).interval(80)
    assert_allclose(np.array(lw.NNAR().fit(y * unit).forecast(6).interval(80)) / unit, expected, rtol=1e-9)


def test_the_seed_fixes_the_forecast():
    first, again, other = (lw.NNAR(seed=seed).fit(seasonal_series()).forecast(3).point for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_gaps_at_the_end_count_as_steps_ahead():
    fit = lw.NNAR(difference=True, season=1).fit(np.cumsum(np.random.default_rng(0).normal(size=200)))
    whole, later = fit.forecast(9), fit.update([None] * 8).forecast(1)
    assert_allclose(later.point, whole.point[-1:])
    assert_allclose(np.ptp(later.interval(80)), np.ptp(whole.interval(80), axis=0)[-1], rtol=0.12)


def test_a_history_shorter_than_the_lags_still_forecasts():
    model, y = lw.NNAR(season=12), seasonal_series()
    estimates, short = model.fit(y).estimates, Batch.of(Ragged.of_rows([y[:3]]))
    assert np.isfinite(model.predict(estimates, short, Future.blank(1, 4)).quantiles([0.1, 0.9])).all()


@pytest.mark.parametrize("y", [np.full(30, 5.0), np.zeros(30), 0.1 * np.arange(30)], ids=["level", "zero", "line"])
def test_exact_series_are_continued(y):
    assert_allclose(lw.NNAR().fit(y[:-3]).forecast(3).interval(95), [y[-3:]] * 2, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (lw.NNAR(), range(9), "at least 10 values, but the series has 9"),
        (lw.NNAR(seasonal_lags=2, season=12), range(30), "at least 33 values.*fewer lags"),
        (lw.NNAR(difference=True), [1, None] * 20, "too few examples"),
        (lw.NNAR(lags=200, size=200), range(300), "40,401 weights"),
    ],
)
def test_what_cannot_be_fitted_is_refused(model, y, message):
    with pytest.raises(lw.InputError, match=message):
        model.fit(list(y))


@pytest.mark.parametrize("setting", [{"lags": 0}, {"size": 2.5}, {"decay": -1}, {"repeats": 0}, {"difference": "yes"}])
def test_bad_settings_are_named(setting):
    with pytest.raises(lw.InputError, match=f"{next(iter(setting))} must be"):
        lw.NNAR(**setting)
