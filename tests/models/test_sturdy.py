"""The automatic models on awkward series and in any units."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import awkward_cases, seasonal_series

import lagwise as lw

AUTOMATIC = pytest.mark.parametrize("automatic", [lw.AutoARIMA, lw.AutoETS, lw.Auto])


@AUTOMATIC
@pytest.mark.parametrize("case", awkward_cases())
def test_awkward_series(automatic, case):
    model, y, expect = automatic(season=case["season"]), np.array(case["y"], dtype=float), case["expect"]
    if "error" in expect:
        with pytest.raises(lw.InputError, match=f"(?i){expect['error']}"):
            model.fit(y)
        return
    forecast = model.fit(y).forecast(case["h"])
    lower, upper = forecast.interval(95)
    assert np.isfinite([lower, forecast.point, upper]).all()
    assert np.all((lower <= forecast.point) & (forecast.point <= upper))
    if "equals" in expect:
        assert_allclose(forecast.point, expect["equals"], atol=expect["tol"], rtol=0)
    if "within" in expect:
        assert expect["within"][0] <= forecast.point.min() <= forecast.point.max() <= expect["within"][1]


@AUTOMATIC
@given(seed=st.integers(0, 10_000), n=st.integers(8, 90), scale=st.sampled_from([1e-6, 1e6, 7e150]))
def test_changing_units_rescales_the_forecast(automatic, seed, n, scale):
    y = seasonal_series(n, seed=seed)
    original, rescaled = (automatic(season=12).fit(values).forecast(6) for values in (y, scale * y))
    assert_allclose(np.array(rescaled.interval()) / scale, original.interval(), atol=1e-5 * y.std())


@AUTOMATIC
@given(
    y=st.lists(st.one_of(st.none(), st.integers(-3, 50), st.floats(0, 1e4, width=16)), max_size=40),
    season=st.sampled_from([1, 2, 4, 12]),
    regressors=st.integers(0, 3),
)
def test_any_series_with_a_value_gets_a_finite_forecast(automatic, y, season, regressors):
    y = [*y, 5.0]
    x = np.random.default_rng(len(y)).integers(0, 2, (len(y) + 3, regressors))
    past, ahead = (x[:-3], x[-3:]) if regressors else (None, None)
    forecast = automatic(season=season).fit(y, past).forecast(3, ahead)
    assert np.isfinite(forecast.interval()).all()
