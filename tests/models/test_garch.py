"""GARCH against the arch package."""

import numpy as np
import pytest
from arch import arch_model
from numpy.testing import assert_allclose
from support import shared_data

import lagwise as lw

FORMS = [
    (1, 1, False, "normal"),
    (1, 1, True, "t"),
    (3, 0, False, "t"),
    (2, 1, True, "normal"),
    (1, 2, False, "normal"),
]


def returns(n=1500, seed=0):
    draws, variance, y = np.random.default_rng(seed).standard_t(7, n) * np.sqrt(5 / 7), 1.0, np.empty(n)
    for t in range(n):
        y[t] = np.sqrt(variance) * draws[t]
        variance = 0.08 + (0.08 + 0.1 * (y[t] < 0)) * y[t] ** 2 + 0.8 * variance
    return 0.1 + y


def pair(y, p, q, asymmetric, errors):
    ours = lw.GARCH(p=p, q=q, asymmetric=asymmetric, errors=errors).fit(y)
    return ours, arch_model(y, p=p, o=p * asymmetric, q=q, dist=errors)


@pytest.mark.parametrize("start", [None, 0.221])
def test_the_mark_pound_benchmark_agrees_with_arch(start):
    y = np.loadtxt(shared_data("dem_gbp_returns.csv"), delimiter=",", skiprows=1)[:, 1]
    fit, expected = lw.GARCH(start=start).fit(y), arch_model(y).fit(disp="off", backcast=start, tol=1e-12)
    assert list(fit.params) == ["mu", "omega", "alpha1", "beta1"]
    assert_allclose(list(fit.params.values()), expected.params, rtol=5e-5)
    assert_allclose([fit.loglik, fit.aic, fit.bic], [expected.loglikelihood, expected.aic, expected.bic], rtol=1e-9)


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_recursions_agree_with_arch_at_our_parameters(form):
    fit, model = pair(returns(), *form)
    expected = model.fix(list(fit.params.values()))
    assert_allclose(fit.loglik, expected.loglikelihood, rtol=1e-10)
    assert_allclose(fit.volatility, expected.conditional_volatility, rtol=1e-9)
    assert_allclose(fit.innovations, expected.std_resid, rtol=1e-8)
    assert_allclose(fit.forecast_variance(9), expected.forecast(horizon=9).variance.values[-1], rtol=1e-9)
    tail = model.distribution.ppf(0.99, list(fit.params.values())[-1:] if form[3] == "t" else None)
    assert_allclose(fit.forecast(1).quantile(0.99), fit.params["mu"] + tail * np.sqrt(fit.forecast_variance(1)))


@pytest.mark.parametrize("form", FORMS, ids=str)
@pytest.mark.parametrize("n", [120, 1500])
def test_the_likelihood_is_no_lower_than_archs(form, n):
    for seed in range(3):
        fit, model = pair(returns(n, seed), *form)
        assert fit.loglik > model.fit(disp="off", show_warning=False).loglikelihood - 1e-4


@pytest.mark.parametrize("form", FORMS[:2], ids=str)
def test_robust_standard_errors_agree_with_arch(form):
    fit, model = pair(returns(), *form)
    assert_allclose(list(fit.standard_errors.values()), model.fit(disp="off").std_err, rtol=0.01)


def test_intervals_widen_after_a_shock_and_narrow_in_a_calm():
    fit = lw.GARCH().fit(returns())
    stormy, calm = (np.diff(fit.update(new).forecast(200).interval(95), axis=0)[0] for new in ([9.0], [0.1] * 30))
    assert stormy[0] > 3 * calm[0]
    assert np.all(np.diff(stormy[:50]) < 0) and np.all(np.diff(calm[:50]) > 0)
    assert_allclose([stormy[-1], calm[-1]], 2 * 1.96 * fit.long_run_volatility, rtol=0.03)


def test_paths_have_the_forecast_variance_and_cluster():
    fit = lw.GARCH(asymmetric=True).fit(returns()).update([-5.0])
    errors = fit.simulate(6, paths=100_001) - fit.params["mu"]
    assert_allclose(errors.var(axis=0), fit.forecast_variance(6), rtol=0.03)
    assert np.corrcoef(errors[:, 0] ** 2, errors[:, 1] ** 2)[0, 1] > 0.05


@pytest.mark.parametrize("errors", ["normal", "t"])
def test_limits_far_ahead_have_the_fat_tails_of_the_paths(errors):
    forecast = lw.GARCH(errors=errors).fit(returns()).forecast(20)
    last = forecast.sample(100_000)[:, -1]
    for probability in (0.75, 0.9, 0.975, 0.995):
        assert np.mean(last > forecast.quantile(probability)[-1]) == pytest.approx(1 - probability, rel=0.15)


def test_a_gap_counts_by_its_expected_square():
    fit = lw.GARCH(p=2, asymmetric=True).fit(returns())
    assert_allclose(fit.update([None, None]).forecast_variance(3), fit.forecast_variance(5)[2:])


def test_a_random_walk_mean_adds_up_the_variances():
    y = np.cumsum(returns())
    fit, changes = lw.GARCH(mean=lw.Naive()).fit(y), lw.GARCH(mean="zero").fit(np.diff(y))
    assert fit.name == "Naive + GARCH(1,1)"
    assert {name: fit.params[name] for name in changes.params} == pytest.approx(changes.params, rel=1e-5)
    expected = np.cumsum(changes.forecast_variance(5))
    assert_allclose(fit.forecast(5).quantile(0.975) - y[-1], 1.96 * np.sqrt(expected), rtol=0.02)
    assert_allclose(fit.simulate(5, paths=50_000).var(axis=0), expected, rtol=0.03)


@pytest.mark.parametrize("unit", [1e-12, 1e160])
def test_units_do_not_matter(unit):
    plain, scaled = (lw.GARCH(errors="t").fit(returns() * factor) for factor in (1, unit))
    assert_allclose(np.divide(scaled.forecast(3).interval(95), unit), plain.forecast(3).interval(95), rtol=1e-6)
    assert "alpha1" in scaled.summary()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: lw.GARCH().fit([1, 2, 3]), "at least 12 values, but the series has 3"),
        (lambda: lw.GARCH().fit([2.5] * 50), "there is none"),
        (lambda: lw.GARCH(p=0), "p must be"),
        (lambda: lw.GARCH(errors="skewed"), "errors must be one of"),
        (lambda: lw.GARCH(mean="arima"), "a model such as"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(lw.InputError, match=message):
        make()


def test_an_arima_mean_gives_archs_variance_of_the_forecast():
    y = returns()
    for t in range(1, len(y)):
        y[t] -= 0.6 * y[t - 1]
    fit = lw.GARCH(mean=lw.ARIMA(order=(1, 0, 0), mean=False)).fit(y)
    ours = [0, *(fit.params[name] for name in ("ar1", "omega", "alpha1", "beta1"))]
    expected = arch_model(y, mean="AR", lags=1).fix(ours).forecast(horizon=6)
    forecast = fit.forecast(6)
    assert_allclose(forecast.point, expected.mean.values[-1])
    assert_allclose(forecast.distribution.deviation[0] ** 2, expected.variance.values[-1], rtol=1e-6)
    assert np.corrcoef(forecast.sample(5000)[:, :2].T)[0, 1] < -0.4


def test_the_plot_shows_the_past_and_coming_band():
    assert len(lw.GARCH().fit(returns()).plot_volatility(horizon=50).collections) == 2
