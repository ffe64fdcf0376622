import numpy as np
import pytest
from pytest import approx
from statsmodels.tsa.adfvalues import mackinnonp
from statsmodels.tsa.stattools import adfuller
from support import r_cases

import lagwise as lw
from lagwise.stats.unit_root_tables import tau_p_values

TRENDS = {"none": "n", "constant": "c", "linear": "ct"}


def assert_near_tseries(p_value, expected):
    """tseries joins the points of Fuller's table with straight lines, across a hole from 0.1 to 0.9."""
    assert np.clip(p_value, 0.01, 0.99) == approx(expected, abs=0.012 if expected < 0.1 else 0.12)
    assert (p_value < 0.05) == (expected < 0.05)


@pytest.mark.parametrize("case", r_cases("diagnostics", "adf_tseries"))
def test_adf_matches_tseries(case):
    result = lw.adf(case["y"], case["parameter"][0], trend="linear")
    assert result.statistic == approx(case["statistic"], rel=1e-9)
    assert_near_tseries(result.p_value, case["p_value"])


@pytest.mark.parametrize("case", r_cases("diagnostics", "adf_urca"))
def test_adf_matches_urca(case):
    result = lw.adf(
        case["y"], 2, trend={"none": "none", "drift": "constant", "trend": "linear"}[case["id"].split("_")[-1]]
    )
    assert result.statistic == approx(case["statistic"], rel=1e-9)
    assert result.critical_values[5] == approx(case["critical"]["5pct"], abs=0.025)  # urca takes a row of the table


@pytest.mark.parametrize("trend", TRENDS)
@pytest.mark.parametrize("length", [70, 300, 2000])
def test_adf_chooses_the_lags_that_statsmodels_does(trend, length):
    for seed in range(4):
        y = 5 + np.convolve(np.random.default_rng(seed).normal(size=length), [1, 0.7, -0.2], "same").cumsum()
        tau, _, lags, rows, critical, _ = adfuller(y, regression=TRENDS[trend], result_object=False)
        result = lw.adf(y, trend=trend)
        assert (result.lags, result.observations) == (lags, rows)
        assert (result.statistic, result.critical_values[1]) == approx((tau, critical["1%"]), rel=1e-8)


@pytest.mark.parametrize(("terms", "code"), list(enumerate(TRENDS.values())))
def test_p_values_tend_to_mackinnons(terms, code):
    taus = np.linspace(-8, 0.6, 50)
    assert tau_p_values(taus, terms, 1e12) == approx([mackinnonp(tau, code) for tau in taus], abs=1e-8)


@pytest.mark.parametrize("trend", TRENDS)
def test_p_values_are_honest_for_short_random_walks(trend):
    walks = np.random.default_rng(0).normal(size=(3000, 25)).cumsum(axis=1)
    for p_values in (
        np.array([lw.adf(y, 0, trend=trend).p_value for y in walks]),
        np.array([lw.phillips_perron(y, 0, trend=trend, statistic="rho").p_value for y in walks]),
    ):
        assert np.mean(p_values < 0.05) == approx(0.05, abs=0.012)
        assert np.mean(p_values < 0.5) == approx(0.5, abs=0.05)


@pytest.mark.parametrize("case", r_cases("diagnostics", "kpss_tseries"))
def test_kpss_matches_tseries(case):
    result = lw.kpss(case["y"], trend="linear" if case["id"].endswith("trend") else "constant")
    assert (result.statistic, result.p_value) == approx((case["statistic"], case["p_value"]), rel=1e-10)
    assert [result.lags] == case["parameter"]
    assert (result.p_relation != "=") == ("warnings" in case)


@pytest.mark.parametrize("case", r_cases("diagnostics", "kpss_urca"))
def test_kpss_matches_urca(case):
    assert lw.kpss(case["y"], case["lags"]).statistic == approx(case["statistic"], rel=1e-10)


@pytest.mark.parametrize("case", r_cases("diagnostics", "pp_tseries"))
def test_phillips_perron_matches_tseries(case):
    result = lw.phillips_perron(case["y"], trend="linear", statistic="rho" if "alpha" in case["id"] else "tau")
    assert result.statistic == approx(case["statistic"], rel=1e-4)  # the gap that the arch package also shows
    assert [result.lags] == case["parameter"]
    assert_near_tseries(result.p_value, case["p_value"])


@pytest.mark.parametrize("case", r_cases("diagnostics", "pp_urca"))
def test_phillips_perron_is_close_to_urca(case):
    """urca scales its correction by the variance of y[t], where Phillips and Perron have that of y[t - 1]."""
    result = lw.phillips_perron(case["y"])
    assert result.statistic == approx(case["statistic"], abs=0.02)
    assert result.critical_values[5] == approx(case["critical"]["5pct"], abs=0.002)


@pytest.mark.parametrize("case", r_cases("diagnostics", "ndiffs"))
def test_differences_match_r(case):
    assert lw.differences_needed(case["y"], test=case["id"].split("_")[-1]) == case["value"]


@pytest.mark.parametrize("case", r_cases("diagnostics", "nsdiffs"))
def test_seasonal_differences_match_r(case):
    test = "ocsb" if case["id"].endswith("ocsb") else "strength"
    # Here R settles on no lags (t = -1.95) and AIC on one, with which R's t is -1.42 and asks for the difference too.
    expected = 1 if case["id"] == "nsdiffs_log_AirPassengers_ocsb" else case["value"]
    assert lw.seasonal_differences_needed(case["y"], case["frequency"], test=test) == expected


@pytest.mark.parametrize("test", ["kpss", "adf", "pp"])
def test_a_polynomial_needs_as_many_differences_as_its_degree(test):
    t = np.arange(80) / 10
    assert [lw.differences_needed(1e3 + t**degree, test=test) for degree in range(3)] == [0, 1, 2]


def test_a_result_reads_plainly():
    walk = np.random.default_rng(0).normal(size=300).cumsum()
    assert "consistent with the hypothesis that the series has a unit root" in repr(lw.adf(walk))
    assert "evidence that the series is stationary (p < 0.001)" in repr(lw.adf(np.diff(walk)))
    assert "evidence that the series is not stationary (p < 0.010)" in repr(lw.kpss(walk))
