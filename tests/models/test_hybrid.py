import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import airline, seasonal_series

import lagwise as lw
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged

AR1 = lw.ARIMA(order=(1, 0, 0))


def curved(n=300, seed=0):
    y = np.random.default_rng(seed).normal(0, 0.3, n)
    for t in range(1, n):
        y[t] += 2 * np.cos(1.5 * y[t - 1])
    return y


def one_step_error(model, y, tested):
    return np.mean(model.fit(y[:-tested]).update(y[-tested:]).residuals[-tested:] ** 2)


def test_the_plain_hybrid_is_the_sum_of_two_separate_fits():
    y, model = curved(), lw.Hybrid(AR1, seed=3, shrink=False)
    fit, linear = model.fit(y), AR1.fit(y)
    network = model.network.fit(linear.residuals)
    assert fit.name == f"{linear.name} + {network.name}"
    assert_allclose(fit.fitted[10:], (linear.fitted + network.fitted)[10:])
    assert_allclose(fit.forecast(5).point, linear.forecast(5).point + network.forecast(5).point)
    assert_allclose(
        fit.forecast(5).quantile(0.9)[1:], (linear.forecast(5).quantile(0.9) + network.forecast(5).point)[1:]
    )


def test_the_first_limits_narrow_to_the_noise_that_the_network_leaves():
    fit = lw.Hybrid(AR1).fit(curved())
    assert np.ptp(fit.forecast(1).interval(95)) / 3.92 == pytest.approx(0.3, rel=0.3)
    assert np.ptp(fit.update([None]).forecast(1).interval(95)) / 3.92 > 1


def test_both_parts_are_shown():
    fit = lw.Hybrid(AR1).fit(curved())
    assert_allclose(fit.components["linear"] + fit.components["network"], fit.fitted)
    assert_allclose(fit.components["network"][10:], fit.share * fit.network.fitted[10:])
    assert_allclose(fit.forecast_parts(4)["network"], fit.share * fit.network.forecast(4).point)
    assert fit.params == AR1.fit(curved()).params | {"network_share": fit.share}
    assert f"Linear part: {fit.linear.name}" in fit.summary()
    assert f"Network on its residuals: {fit.network.name}" in fit.summary()


def test_the_network_earns_a_share_on_a_nonlinear_series():
    assert lw.Hybrid(AR1).fit(curved()).share > 0.7
    assert one_step_error(lw.Hybrid(AR1), curved(400), 100) < 0.5 * one_step_error(AR1, curved(400), 100)


def test_random_walks_nearly_always_get_the_linear_forecast():
    walks = np.cumsum(np.random.default_rng(0).normal(size=(100, 120)), axis=1)
    model, batch = lw.Hybrid(lw.Naive()), Batch.of(Ragged.of_matrix(walks))
    point = model.predict(model.estimate(batch), batch, Future.blank(100, 1)).point
    assert np.mean(point[:, 0] == walks[:, -1]) >= 0.9


def test_one_step_predictions_never_see_later_values():
    y = curved()
    fit = lw.Hybrid(AR1, shrink=False).fit(y[:250])
    assert_allclose(fit.update(y[250:]).fitted[260], fit.update(y[250:260]).forecast(1).point[0])


def test_a_panel_gives_each_series_its_own_result():
    rows = [curved(), np.arange(2.0), np.random.default_rng(0).normal(size=9), curved(seed=1) * 1e160]
    model, batch = lw.Hybrid(AR1), Batch.of(Ragged.of_rows(rows))
    estimates = model.estimate(batch)
    point = model.predict(estimates, batch, Future.blank(4, 3)).point
    assert estimates.failed.tolist() == [False, True, False, False]
    assert_array_equal(point[0], model.fit(rows[0]).forecast(3).point)
    assert_array_equal(point[2], AR1.fit(rows[2]).forecast(3).point)
    assert_allclose(point[3] / 1e160, model.fit(curved(seed=1)).forecast(3).point, rtol=1e-3)


def test_too_few_residuals_leave_the_linear_model_with_a_note():
    fit = lw.Hybrid(lw.Naive(), shrink=False).fit([1, 3, 2, 5])
    assert (fit.name, fit.share, fit.network) == ("Naive", 0, None)
    assert "too few residuals" in fit.note
    assert_array_equal(fit.forecast(2).point, 5)


def test_the_linear_model_gets_the_season_and_the_regressors():
    assert lw.Hybrid().fit(airline()).linear.name == lw.AutoARIMA().fit(airline()).name
    assert lw.Hybrid(lw.SeasonalNaive(season=5)).fit(airline()).season == 5
    x = np.random.default_rng(0).normal(size=72)
    y = seasonal_series() + 10 * x
    assert lw.Hybrid(AR1).fit(y, x).linear.params == AR1.fit(y, x).params
    with pytest.raises(lw.InputError, match="cannot use the regressors"):
        lw.Hybrid(lw.Naive()).fit(y, x)


@pytest.mark.parametrize("setting", [{"linear": "arima"}, {"linear": lw.LSTM()}, {"shrink": 0.5}, {"seed": -1}])
def test_bad_settings_are_named(setting):
    with pytest.raises(lw.InputError, match=f"{next(iter(setting))} must be"):
        lw.Hybrid(**setting)
