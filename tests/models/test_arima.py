import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import solve_triangular, toeplitz
from statsmodels.tsa.arima_process import ArmaProcess, arma_acovf
from statsmodels.tsa.statespace.sarimax import SARIMAX
from support import airline, r_cases, seasonal_series

import lagwise as lw


def r_coefficients(case):
    return {{"intercept": "mean"}.get(name, name): value for name, value in zip(case["coef_names"], case["coef"])}


def fit_like_r(case, fixed=None):
    names = r_coefficients(case)
    if case["id"] == "ar9_subset":
        fixed = fixed or {f"ar{lag}": 0 for lag in range(3, 9)}
    model = lw.ARIMA(
        [int(n) for n in case["order"]],
        [int(n) for n in case["seasonal_order"]],
        case["frequency"],
        mean="mean" in names,
        drift="drift" in names,
        fixed=fixed,
        method="css" if case["method"] == "CSS" else "ml",
    )
    if case["lambda"] is not None:
        model = lw.BoxCox(model, case["lambda"], bias_adjust="biasadj" in case["id"])
    return model.fit(case["y"], case.get("xreg"))


@pytest.mark.parametrize("case", r_cases("arima"))
def test_fit_agrees_with_r(case):
    fit = fit_like_r(case)
    assert fit.loglik > case["loglik"] - 0.01
    assert fit.loglik < case["loglik"] + 0.02, "R stops short of no optimum here, so more would be a wrong likelihood"
    for (name, value), error in zip(r_coefficients(case).items(), case["se"]):
        if error:
            assert fit.params[name] == pytest.approx(value, abs=0.05 * error)
            assert fit.standard_errors[name] == pytest.approx(error, rel=0.02)
    if case["aicc"] is not None:
        assert_allclose([fit.aic, fit.aicc, fit.bic], [case["aic"], case["aicc"], case["bic"]], atol=0.04)

    expected = case["forecast"]
    forecast = fit.forecast(int(expected["h"]), case.get("newxreg"))
    # R's variance includes start-up residuals, which inflate it by up to 4% in two cases.
    tolerance = 0.025 if case["id"] in ("arima022", "seasonal_co2") else 0.006
    width = np.array(expected["upper95"]) - expected["mean"]
    for ours, name in zip([forecast.point, *forecast.interval(95)], ["mean", "lower95", "upper95"]):
        theirs = np.maximum(expected[name], 0) if case["lambda"] else expected[name]  # R's inverse goes negative
        assert np.max(np.abs(ours - theirs) / width) < tolerance


@pytest.mark.parametrize("case", [case for case in r_cases("arima") if case.values[0].get("loglik_exact")])
def test_likelihood_at_rs_coefficients_is_the_dense_one(case):
    assert fit_like_r(case, r_coefficients(case)).loglik == pytest.approx(case["loglik_exact"], abs=1e-7)


@given(seed=st.integers(0, 10_000), share=st.sampled_from([0.0, 0.05, 0.5]), d=st.integers(0, 1), D=st.integers(0, 1))
@example(seed=7638, share=0.05, d=1, D=1)
def test_gaps_give_the_dense_conditional_distribution(seed, share, d, D):
    """The oracle whitens the differences, and finds the gaps and the future by least squares.

    Solving with the levels' covariance loses digits: in the example its condition number is 1e11, and the forecast
    comes out 4e-5 from the one in 50-digit arithmetic.
    """
    rng, n, h, skip = np.random.default_rng(seed), 70, 9, d + 4 * D
    ar, ma, sar, sma = rng.uniform(-0.9, 0.9, 4)
    y = np.r_[np.zeros(skip), rng.normal(size=n)]
    y[skip + 1 :][rng.random(n - 1) < share] = np.nan
    fixed = {"ar1": ar, "ma1": ma, "sar1": sar, "sma1": sma}
    fit = lw.ARIMA((1, d, 1), (1, D, 1), 4, mean=False, fixed=fixed).fit(y)

    covariances = arma_acovf(np.convolve([1, -ar], [1, 0, 0, 0, -sar]), np.convolve([1, ma], [1, 0, 0, 0, sma]), n + h)
    eye = np.eye(n + h)
    differencing = (eye - d * np.eye(n + h, k=-1)) @ (eye - D * np.eye(n + h, k=-4))
    root = np.linalg.cholesky(toeplitz(covariances))
    whitening = solve_triangular(root, differencing, lower=True)
    values = np.r_[y[skip:], np.full(h, np.nan)]
    seen = ~np.isnan(values)
    basis, triangle = np.linalg.qr(whitening[:, ~seen])
    inverse = np.linalg.inv(triangle)
    values[~seen] = -inverse @ basis.T @ whitening[:, seen] @ values[seen]
    sigma2 = np.sum((whitening @ values) ** 2) / seen.sum()
    log_determinant = 2 * np.log(np.abs(np.r_[np.diag(root), np.diag(triangle)])).sum()
    loglik = -seen.sum() / 2 * (np.log(2 * np.pi * sigma2) + 1) - log_determinant / 2
    deviation = np.sqrt(sigma2 * np.sum(inverse[-h:] ** 2, axis=1))

    forecast = fit.forecast(h)
    assert fit.loglik == pytest.approx(loglik, abs=1e-7)
    assert_allclose(forecast.point, values[-h:], rtol=0, atol=1e-7)
    assert_allclose(forecast.quantile(0.8413447460685429) - forecast.point, deviation, rtol=1e-7)


def test_many_gaps_in_a_long_season_reach_statsmodels_likelihood():
    y = seasonal_series(700, season=30)
    y[40:][np.random.default_rng(0).random(660) < 0.08] = np.nan
    fit = lw.ARIMA((0, 1, 1), (0, 1, 1), 30).fit(y)
    peer = SARIMAX(y, order=(0, 1, 1), seasonal_order=(0, 1, 1, 30), concentrate_scale=True, initial_variance=1e9)
    optimum = np.array([fit.params["ma1"], fit.params["sma1"]])
    assert fit.loglik == pytest.approx(peer.loglike(optimum), abs=1e-2)
    assert all(peer.loglike(optimum + step) < peer.loglike(optimum) for step in 0.02 * np.r_[np.eye(2), -np.eye(2)])


def test_residuals_have_no_start_up_garbage():
    residuals = lw.ARIMA((0, 1, 1), (0, 1, 1), 12).fit(airline()).residuals
    assert np.isnan(residuals[:13]).all()
    assert np.abs(residuals[13:]).max() < 60


def test_constant_and_collinear_regressors_are_dropped_with_a_note():
    y, x = seasonal_series(), np.random.default_rng(0).normal(size=72)
    fit = lw.ARIMA((1, 0, 0)).fit(y, {"flat": np.full(72, 3.0), "price": x, "twice": 2 * x + 1})
    assert "flat, twice" in fit.note
    assert_allclose(list(fit.params.values()), list(lw.ARIMA((1, 0, 0)).fit(y, {"price": x}).params.values()), 1e-5)


def test_weights_roots_and_acf_agree_with_statsmodels():
    fixed = {"ar1": 0.5, "ar2": -0.2, "ma1": 0.4, "sar1": 0.3, "sma1": -0.6}
    fit = lw.ARIMA((2, 0, 1), (1, 0, 1), 4, fixed=fixed).fit(seasonal_series())
    process = ArmaProcess(np.convolve([1, -0.5, 0.2], [1, 0, 0, 0, -0.3]), np.convolve([1, 0.4], [1, 0, 0, 0, -0.6]))
    assert_allclose(fit.psi_weights(30), process.arma2ma(31), atol=1e-12)
    assert_allclose(fit.pi_weights(30), process.arma2ar(31), atol=1e-12)
    assert_allclose(fit.theoretical_acf(30), process.acf(31), atol=1e-12)
    assert_allclose(np.sort_complex(fit.ar_roots.round(9)), np.sort_complex(process.arroots.round(9)), atol=1e-8)
    assert_allclose(np.sort_complex(fit.ma_roots.round(9)), np.sort_complex(process.maroots.round(9)), atol=1e-8)


def test_dynamic_prediction_agrees_with_statsmodels():
    y = seasonal_series()
    fit = lw.ARIMA((1, 1, 1), fixed={"ar1": 0.6, "ma1": 0.2}).fit(y)
    expected = SARIMAX(y, order=(1, 1, 1), initial_variance=1e10).filter([0.6, 0.2, 1.0]).predict(dynamic=50)
    assert_allclose(fit.predict(dynamic=50)[1:], expected[1:], rtol=1e-6)


def test_the_equation_shows_the_constant_beside_the_mean():
    fit = lw.ARIMA((1, 0, 0), fixed={"ar1": 0.75, "mean": 100}).fit(seasonal_series())
    assert fit.equation == "(1 - 0.75 B) y[t] = 25 + e[t]\nThe constant 25 follows from the mean 100."


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: lw.ARIMA((1, -1, 0)), "d in order"),
        (lambda: lw.ARIMA((0, 1, 1), (0, 1, 1, 12)), "goes in season="),
        (lambda: lw.ARIMA((0, 1, 1), mean=True), "drift=True"),
        (lambda: lw.ARIMA((0, 2, 1), drift=True), "remove a drift"),
        (lambda: lw.ARIMA((0, 1, 1), (0, 1, 1), 12).fit(airline()[:14]), "at least 16 values, but the series has 14"),
        (lambda: lw.ARIMA((1, 0, 0), fixed={"ar2": 0}).fit(airline()), "ar1, mean"),
        (lambda: lw.ARIMA((1, 0, 0), fixed={"ar1": 1.1}).fit(airline()), "No stationary"),
        (lambda: lw.Log(lw.ARIMA((1, 0, 0))).fit(airline() - 200), "goes down to -96"),
    ],
)
def test_impossible_requests_name_the_cause(make, message):
    with pytest.raises(lw.InputError, match=message):
        make()


def test_auto_arima_matches_or_beats_r():
    good = []
    for case in (case.values[0] for case in r_cases("auto_arima")):
        fit = lw.AutoARIMA(season=case["frequency"]).fit(case["y"])
        assert (fit.order[1], fit.seasonal[1]) == (case["order"][1], case["seasonal_order"][1]), case["id"]
        good.append(fit.aicc < case["aicc"] + 0.02)
    assert np.mean(good) >= 0.9


def test_the_trace_scores_each_candidate_and_explains_each_rejection():
    fit = lw.AutoARIMA(season=12).fit(np.log(airline()))
    trace = fit.trace
    assert fit.name == "ARIMA(0,1,1)(0,1,1)[12]"
    assert trace.filter(trace["rejected"].is_null())["model"].to_list() == [fit.name]
    assert trace["aicc"].min() == pytest.approx(fit.aicc, abs=0.02)


def test_exhaustive_search_finds_the_best_of_all_fixed_orders():
    y = np.diff(seasonal_series(90, season=9))
    fit = lw.AutoARIMA(season=1, d=0, max_p=3, max_q=0, criterion="bic", stepwise=False).fit(y)
    best = min(lw.ARIMA((p, 0, 0), mean=mean).fit(y).bic for p in range(4) for mean in (True, False))
    assert len(fit.trace) == 8
    assert fit.bic == pytest.approx(best, abs=1e-3)


@given(seed=st.integers(0, 10_000))
def test_the_optimiser_does_not_stick_at_the_edge_of_invertibility(seed):
    errors = np.random.default_rng(seed).normal(size=81)
    y = np.cumsum(errors[1:] - 0.85 * errors[:-1])
    grid = max(lw.ARIMA((0, 1, 1), fixed={"ma1": ma}).fit(y).loglik for ma in np.linspace(-0.99, -0.5, 15))
    assert lw.ARIMA((0, 1, 1)).fit(y).loglik > grid - 0.01
