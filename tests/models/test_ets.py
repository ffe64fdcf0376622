import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.tsa.exponential_smoothing.ets import ETSModel
from support import airline, r_cases, seasonal_series

import lagwise as lw
from lagwise.kernels.smoothing.ets_layout import SIGMA

ALL_FORMS = ["".join(parts) for parts in itertools.product("AM", ("N", "A", "Ad", "M", "Md"), "NAM")]


def gaussian_loglik(case):
    n = len(case["y"])
    return case["loglik"] + n / 2 * (np.log(n) - np.log(2 * np.pi) - 1)


@pytest.mark.parametrize("case", r_cases("ets"))
def test_recursion_and_limits_agree_with_r_at_its_parameters(case):
    states = dict(zip(case["state_names"], case["initial_state"]))
    seasons = [value for name, value in states.items() if name.startswith("s")][::-1]
    initial = {"initial_level": states["l"], "initial_slope": states.get("b"), "initial_seasons": seasons or None}
    fit = lw.ETS(case["model"], case["frequency"], **case["par"], **initial).fit(case["y"])
    fit.row[1 + SIGMA] = np.sqrt(case["sigma2"])  # R estimated these parameters, which cost it degrees of freedom
    expected = case["forecast"]
    forecast = fit.forecast(int(expected["h"]))
    assert_allclose(fit.fitted, case["fitted"], rtol=1e-8)
    assert_allclose(forecast.point, case["zero_error_path"], rtol=1e-8)
    assert fit.loglik == pytest.approx(gaussian_loglik(case), abs=1e-6)

    ours, theirs = forecast.interval(95)[1] - forecast.point, np.array(expected["upper95"]) - expected["mean"]
    if (case["trend"], case["season"]) == ("N", "A"):
        # R lets gamma widen these limits a step early. The equivalent ARIMA, tested below, sides with us.
        ours, theirs = ours[: case["frequency"] - 1], theirs[: case["frequency"] - 1]
    # With a multiplicative season R damps the trend a step late, and our variance is first-order after a cycle.
    assert_allclose(ours, theirs, rtol=1e-6 if case["season"] != "M" else 0.03 if case["damped"] else 0.004)


@pytest.mark.parametrize("case", r_cases("ets"))
def test_fit_reaches_rs_likelihood(case):
    fit = lw.ETS(case["model"], case["frequency"]).fit(case["y"])
    assert fit.loglik > gaussian_loglik(case) - 0.01
    assert fit.likelihood.parameters == case["n_par"]
    if case["id"].startswith("auto"):
        assert lw.AutoETS(case["frequency"], regularize=False).fit(case["y"]).aicc < fit.aicc + 0.05


@pytest.mark.parametrize("form", ALL_FORMS)
def test_limits_of_every_form_agree_with_its_simulation(form):
    fit = lw.ETS(form, 12).fit(airline())
    lower, upper = fit.forecast(24).interval(80)
    paths = fit.simulate(24, paths=4000, seed=3)
    assert np.mean((lower < paths) & (paths < upper)) == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize("damped", [False, True])
def test_a_multiplicative_trend_agrees_with_statsmodels(damped):
    y = airline()
    fit = lw.ETS("MMdN" if damped else "MMN").fit(y)
    peer = ETSModel(y, error="mul", trend="mul", damped_trend=damped).smooth(list(fit.params.values())[:-1])
    assert_allclose(fit.fitted, peer.fittedvalues, rtol=1e-9)
    assert_allclose(fit.forecast(6).point, peer.forecast(6), rtol=1e-9)
    assert fit.loglik == pytest.approx(peer.llf)


@pytest.mark.parametrize("model", [lw.ETS("AAA", 12), lw.ETS("MAM", 12), lw.AutoETS(12)], ids=repr)
def test_regressors_effects_are_recovered(model):
    x = np.random.default_rng(1).normal(5, 1, 120)
    fit = model.fit(seasonal_series(120) + 8 * x, {"price": x, "flat": np.ones(120)})
    assert fit.params["price"] == pytest.approx(8, abs=0.8)
    assert "flat" in fit.note


def test_trailing_gaps_count_as_steps_ahead():
    y = seasonal_series()
    whole, gappy = (lw.AutoETS(12).fit(values) for values in (y, [*y, None, None]))
    assert_allclose(gappy.forecast(4).interval(), np.array(whole.forecast(6).interval())[:, 2:])


@pytest.mark.parametrize("form", ["ANN", "AAN", "AAdN", "ANA", "AAA", "AAdA"])
def test_a_linear_form_forecasts_as_its_arima(form):
    y = seasonal_series(400, season=4)
    settings = {"beta": 0.1} if form[1] == "A" else {}
    settings |= {"gamma": 0.3} if form[-1] == "A" else {}
    fit = lw.ETS(form, 4, alpha=0.4, **settings).fit(y)
    ets, arima = fit.forecast(9), fit.to_arima().fit(y).forecast(9)
    assert_allclose(ets.point, arima.point, rtol=1e-7)
    ratio = (ets.quantile(0.9) - ets.point) / (arima.quantile(0.9) - arima.point)
    assert_allclose(ratio, ratio[0], rtol=1e-6)


def test_auto_ets_lists_the_forms_that_it_mixes():
    fit = lw.AutoETS(12).fit(seasonal_series())
    assert len(fit.members) > 1
    assert sum(fit.members.values()) == pytest.approx(1)
    assert max(fit.members, key=fit.members.get) == fit.name


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: lw.ETS("XYZ"), "no ETS form"),
        (lambda: lw.ETS("ANN", beta=0.1), "has no beta"),
        (lambda: lw.ETS("ANN", alpha=1.5), "from 0 to 1"),
        (lambda: lw.ETS("MNN").fit(airline() - 104), "above zero"),
        (lambda: lw.ETS("AAA", 12).fit(airline()[:15]), "at least 17 values, but the series has 15"),
    ],
)
def test_impossible_requests_name_the_cause(make, message):
    with pytest.raises(lw.InputError, match=message):
        make()


def test_a_step_does_not_blow_up_the_limits():
    rng = np.random.default_rng(2)
    assert lw.AutoETS(12).fit(np.r_[rng.poisson(20, 20), rng.poisson(200, 5)]).forecast(12).interval()[1].max() < 1500
