import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from support import airline, r_cases

import lagwise as lw

LAMBDAS = np.array([-1, -0.3, 0, 1e-12, 0.5, 1, 2])[:, None]


def test_box_cox_matches_scipy_and_inverts():
    transformed = lw.box_cox(airline(), LAMBDAS)
    assert_allclose(transformed, special.boxcox(airline(), LAMBDAS), rtol=1e-13)
    assert_allclose(lw.inverse_box_cox(transformed, LAMBDAS), np.tile(airline(), (7, 1)), rtol=1e-12)


def test_the_inverse_is_finite_and_monotone_past_its_range():
    values = lw.inverse_box_cox(np.linspace(-2000, 2000, 4001), LAMBDAS)
    assert np.isfinite(values).all()
    assert (values >= 0).all()
    assert (np.diff(values) >= 0).all()


@pytest.mark.parametrize("case", r_cases("diagnostics", "guerrero"))
def test_guerrero_matches_r(case):
    assert lw.guerrero(case["y"], case["frequency"]) == pytest.approx(case["value"], abs=1.3e-4)  # R's own tolerance


def test_guerrero_takes_gaps_and_leaves_a_constant_alone():
    y = airline()
    y[[5, 50]] = np.nan
    assert lw.guerrero(y) == pytest.approx(lw.guerrero(airline()), abs=0.1)
    assert lw.guerrero([0.1] * 30) == 1


def test_differences_match_numpy():
    assert_array_equal(lw.difference(airline(), order=2), np.diff(airline(), 2))
    assert_array_equal(lw.difference(airline(), 12), airline()[12:] - airline()[:-12])


@given(lag=st.integers(1, 13), order=st.integers(0, 3), known=st.integers(0, 100))
def test_differences_invert_exactly_from_any_history(lag, order, known):
    y, cut = airline(), lag * order + known
    assert_array_equal(lw.inverse_difference(lw.difference(y, lag, order)[known:], y[:cut], lag, order), y[cut:])
