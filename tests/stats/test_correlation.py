import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.regression.linear_model import yule_walker
from statsmodels.tsa import stattools
from support import airline, r_cases

import lagwise as lw


@pytest.mark.parametrize("case", r_cases("diagnostics", "acf", "pacf"))
def test_correlograms_match_r(case):
    first = case["first_lag"]
    result = getattr(lw, case["kind"])(case["y"], len(case["values"]) - 1 + first)
    assert_allclose(result.values[first:], case["values"], atol=1e-11)


@pytest.mark.parametrize("lags", [30, 500])
def test_bartlett_bands_match_statsmodels_by_either_route(lags):
    y = np.random.default_rng(0).normal(size=800).cumsum()
    values, limits = stattools.acf(y, nlags=lags, alpha=0.1, result_object=False)
    result = lw.acf(y, lags, level=90, bartlett=True)
    assert_allclose(np.asarray(result), values, atol=1e-12)
    assert_allclose(result.band, limits[:, 1] - values, atol=1e-12)


def test_yule_walker_matches_statsmodels():
    ar, sigma = yule_walker(airline(), 3, method="mle", result_object=False)
    result = lw.yule_walker(airline(), 3)
    assert_allclose([*result.ar, result.sigma, result.mean], [*ar, sigma, airline().mean()], rtol=1e-10)
    assert "AR(3)" in repr(result)


def test_the_conclusion_names_the_lags_that_stand_out():
    noise = np.random.default_rng(1).normal(size=2004)
    result = lw.acf(noise[4:] + noise[:-4], 8, level=99.9)
    assert result.significant.tolist() == [4]
    assert "band: 4 (0.48)" in repr(result)
    assert "No lag" in lw.pacf(noise, 8, level=99.9).conclusion


def test_partials_stay_correlations_however_many_gaps():
    rng = np.random.default_rng(0)
    for _ in range(50):
        y = np.where(rng.random(60) < 0.5, np.nan, rng.normal(size=60).cumsum())
        assert np.abs(lw.pacf(y, 20).values[1:]).max() < 1
