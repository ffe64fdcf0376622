import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from statsmodels.tsa.seasonal import STL
from support import airline, r_cases, seasonal_series

import lagwise as lw


def assert_parts_match(result, case, tolerance):
    for part in ("trend", "seasonal", "remainder"):
        assert_allclose(getattr(result, part), np.array(case[part], float), rtol=0, atol=tolerance * case["y"].max())


@pytest.mark.parametrize("case", r_cases("diagnostics", "decompose"))
def test_classical_matches_r(case):
    result = lw.decompose(case["y"], case["frequency"], multiplicative="multiplicative" in case["call"])
    assert_parts_match(result, case, 1e-13)
    assert result.seasonal_strength > 0.64


@pytest.mark.parametrize("case", r_cases("diagnostics", "stl"))
def test_stl_matches_r(case):
    """When robust, statsmodels differs from R by as much, and the next test matches statsmodels closely."""
    window = "periodic" if "periodic" in case["id"] else case["window"]["s"]
    robust, exact = case["outer"] > 0, case["jump"]["t"] == 1
    result = lw.stl(case["y"], case["frequency"], window=window, degree=case["degree"]["s"], robust=robust, exact=exact)
    assert_parts_match(result, case, 1e-4 if robust else 1e-12)


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize(("length", "season"), [(61, 7), (100, 12), (333, 5)])
def test_stl_matches_statsmodels_on_broken_cycles(length, season, robust):
    y = seasonal_series(length, season)
    peer = STL(y, season, seasonal=7, trend=25, low_pass=(season + 1) | 1, robust=robust)
    peer = peer.fit(inner_iter=1 if robust else 2, outer_iter=15 * robust)
    result = lw.stl(y, season, window=7, trend_window=25, degree=1, robust=robust, exact=True)
    # statsmodels insists on a low-pass window above an odd season; the paper and R take the season itself.
    assert_allclose(result.trend, peer.trend, rtol=1e-9 if season % 2 == 0 else 5e-3)


@pytest.mark.parametrize("case", r_cases("diagnostics", "mstl"))
def test_mstl_matches_r(case):
    expected = case["components"]
    result = lw.mstl(case["y"], [int(name[8:]) for name in expected if name.startswith("Seasonal")])
    assert_allclose(result.trend, expected["Trend"], rtol=1e-12)
    for season, part in result.seasonals.items():
        assert_allclose(part, expected[f"Seasonal{season}"], atol=1e-8)


@pytest.mark.parametrize("case", r_cases("diagnostics", "seasonal_strength"))
def test_seasonal_strength_matches_r(case):
    assert lw.stl(case["y"], case["frequency"]).seasonal_strength == approx(case["value"], abs=1e-10)


def test_the_trend_of_a_long_line_is_right_at_its_ends():
    t = np.arange(50_000)
    assert_allclose(lw.stl(t + np.sin(t * np.pi / 6), 12, degree=1).trend, t, atol=1e-5)


def test_robust_stl_leaves_an_outlier_in_the_remainder():
    y = seasonal_series(120)
    y[50] += 500
    assert lw.stl(y, 12, robust=True).remainder[50] == approx(500, abs=10)
    assert lw.stl(y, 12).remainder[50] < 420


@pytest.mark.parametrize("method", [lw.decompose, lw.stl, lw.mstl])
def test_gaps_have_a_trend_and_season_but_no_remainder(method):
    y = airline()
    y[[20, 21, 70]] = np.nan
    result, whole = method(y), method(airline())
    assert np.isnan(result.remainder[[20, 21, 70]]).all()
    assert_allclose(result.trend, whole.trend, rtol=0.02)
    assert result.to_frame().columns == ["ds", "y", "trend", "seasonal", "remainder"]
    assert "season 12\nThe trend is strong" in repr(result)


@pytest.mark.parametrize("method", [lw.decompose, lw.stl])
def test_a_constant_has_no_strength(method):
    result = method([0.1] * 40, 4)
    assert (result.trend_strength, result.seasonal_strength) == (0, 0)


def test_filled_gaps_follow_the_season_and_leave_the_rest_alone():
    t = np.arange(96)
    whole = 50 + 0.2 * t + 10 * np.sin(t * np.pi / 6)
    y = whole.copy()
    y[[0, 30, 31, 32, 33, 34, 95]] = np.nan
    filled = lw.fill_gaps(y)
    assert_allclose(filled, whole, atol=0.5)
    assert_array_equal(filled[~np.isnan(y)], y[~np.isnan(y)])
    assert lw.fill_gaps([None, 1, None, None, 4, None]).tolist() == [1, 1, 2, 3, 4, 4]


def test_filling_keeps_a_positive_series_positive():
    y = np.tile([100.0, 1, 1, 1], 6)
    y[[12, 16]], y[[13, 14, 15]] = 2, np.nan
    assert lw.fill_gaps(y, 4).min() > 0


def test_a_dated_series_is_put_in_order_and_gives_its_seasons():
    hours = pd.Series(seasonal_series(400, 24), pd.date_range("2024-01-01", periods=400, freq="h"))
    backwards = hours.drop(hours.index[50])[::-1]
    result = lw.mstl(backwards)
    assert list(result.seasonals) == [24, 168]
    assert result.to_frame()["ds"][0] == hours.index[0]
    hours.iloc[50] = np.nan
    assert_array_equal(lw.acf(backwards).values, lw.acf(hours.to_numpy()).values)
