import numpy as np
import pytest
from pytest import approx
from statsmodels.stats.diagnostic import het_arch
from support import airline, r_cases

import lagwise as lw


def assert_matches(result, case):
    assert result.statistic == approx(case["statistic"], rel=1e-10)
    assert result.p_value == approx(case["p_value"], abs=1e-11)


@pytest.mark.parametrize("case", r_cases("diagnostics", "box_pierce", "ljung_box"))
def test_portmanteau_tests_match_r(case):
    y, fitted = (np.diff(case["y"]), 2) if case["id"].endswith("diff") else (case["y"], 0)
    result = getattr(lw, case["kind"])(y, 10, fitted=fitted)
    assert_matches(result, case)
    assert [result.freedom] == case["parameter"]


def test_default_lags_follow_the_season_the_length_and_the_model():
    y = airline()
    assert [lw.ljung_box(y).lags, lw.ljung_box(y, season=12).lags, lw.ljung_box(y[:30], season=12).lags] == [10, 24, 6]
    assert lw.ljung_box(y[:30], fitted=5).freedom == 3


@pytest.mark.parametrize("case", r_cases("diagnostics", "jarque_bera"))
def test_jarque_bera_matches_r(case):
    assert_matches(lw.jarque_bera(case["y"]), case)


@pytest.mark.parametrize("length", [60, 9000])
def test_arch_lm_matches_statsmodels(length):
    y = np.random.default_rng(0).standard_t(4, length)
    statistic, p_value, *_ = het_arch(y - y.mean(), nlags=5, result_object=False)
    assert_matches(lw.arch_lm(y, 5), {"statistic": statistic, "p_value": p_value})


def test_changes_of_one_size_show_no_arch():
    assert lw.arch_lm([1, -1] * 20).p_value == 1


@pytest.mark.parametrize("case", r_cases("diagnostics", "dm_test"))
def test_diebold_mariano_matches_r(case):
    horizon, power = case["parameter"]
    options = {"bartlett": {"variance": "bartlett"}, "less": {"alternative": "less"}}.get(case["id"].split("_")[-1], {})
    assert_matches(lw.diebold_mariano(case["e1"], case["e2"], horizon, power=power, **options), case)


def test_diebold_mariano_names_the_better_forecast_in_any_units():
    small, large = np.random.default_rng(0).normal(size=(2, 100)) * [[1e160], [3e160]]
    small[5] = np.nan
    assert "first forecast is more accurate" in lw.diebold_mariano(small, large).conclusion
    assert "second forecast is more accurate" in lw.diebold_mariano(large, small).conclusion
    assert not lw.diebold_mariano(small, large, alternative="greater").rejected


def test_diebold_mariano_survives_a_negative_variance_estimate():
    first, second = [1, 3] * 10, [2] * 20
    assert lw.diebold_mariano(first, second, 2) == lw.diebold_mariano(first, second, 2, variance="bartlett")
