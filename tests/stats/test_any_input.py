"""What all the statistics promise about units, gaps and bad input."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import airline

import lagwise as lw

Y = airline()
TESTS = [lw.adf, lw.kpss, lw.phillips_perron, lw.ljung_box, lw.box_pierce, lw.jarque_bera, lw.arch_lm]
UNIT_FREE = {
    **{test.__name__: lambda y, test=test: test(y).statistic for test in TESTS},
    "acf": lambda y: lw.acf(y).values,
    "pacf": lambda y: lw.pacf(y).values,
    "yule_walker": lambda y: lw.yule_walker(y, 2).ar,
    "decompose": lambda y: lw.decompose(y, multiplicative=True).seasonal_strength,
    "stl": lambda y: lw.stl(y, robust=True).seasonal_strength,
    "mstl": lambda y: lw.mstl(y, (4, 12)).trend_strength,
    "outliers": lambda y: len(lw.find_outliers(y, threshold=2).positions),
    "guerrero": lw.guerrero,
    "season": lw.find_season,
    "differences": lw.differences_needed,
    "ocsb": lambda y: lw.seasonal_differences_needed(y, test="ocsb"),
}
each_statistic = pytest.mark.parametrize("statistic", UNIT_FREE.values(), ids=UNIT_FREE)


@each_statistic
@pytest.mark.parametrize("unit", [1e-12, 1e160])
def test_units_do_not_matter(statistic, unit):
    assert_allclose(statistic(Y * unit), statistic(Y), rtol=1e-5, atol=1e-9)


@each_statistic
def test_gaps_give_numbers(statistic):
    assert np.isfinite(statistic([None, *Y[:50], None, None, *Y[52:], None])).all()


@each_statistic
@pytest.mark.parametrize(("y", "cause"), [([], "has 0"), ([None] * 30, "has 0"), ([*Y, np.inf], "infinite")])
def test_unusable_series_are_refused(statistic, y, cause):
    with pytest.raises(lw.InputError, match=f"{cause}|no values|empty"):
        statistic(y)


@pytest.mark.parametrize("test", [*TESTS, lw.acf, lw.pacf])
def test_a_constant_cannot_be_tested(test):
    with pytest.raises(lw.InputError, match=r"constant at 0\.1"):
        test([0.1] * 50)


@pytest.mark.parametrize("test", TESTS)
def test_short_series_get_an_answer_or_a_reason(test):
    for length in range(1, 20):
        try:
            assert 0 <= test(Y[:length]).p_value <= 1
        except lw.InputError as error:
            assert length < 6
            assert f"the series has {length}" in str(error)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lw.acf(Y, 144), "Use 143 or fewer"),
        (lambda: lw.acf(Y, level=0.95), "in percent"),
        (lambda: lw.yule_walker(Y, 0), "order must be"),
        (lambda: lw.adf(Y, 100), "at most 69 lags"),
        (lambda: lw.adf(Y, trend="ct"), "'constant', 'linear'"),
        (lambda: lw.adf(np.arange(50) / 10), "straight line"),
        (lambda: lw.adf([1, 5, 2] * 20), "exact pattern"),
        (lambda: lw.kpss(np.arange(50) / 10, trend="linear"), "straight line"),
        (lambda: lw.kpss(Y, 200), "Use 143 or fewer"),
        (lambda: lw.phillips_perron(np.arange(50) / 10), "straight line"),
        (lambda: lw.ljung_box(Y, 2, fitted=2), "at least 3 lags"),
        (lambda: lw.arch_lm(Y, 100), "at least 203 values"),
        (lambda: lw.diebold_mariano(Y, Y[1:]), "144 and 143"),
        (lambda: lw.diebold_mariano(Y, -Y), "the same loss"),
        (lambda: lw.stl(Y[:23], 12), "two seasons of 12, needs at least 24 values, but the series has 23"),
        (lambda: lw.stl(np.arange(50)), "shows none"),
        (lambda: lw.stl(Y, window="wide"), "periodic"),
        (lambda: lw.mstl(Y, (12, 100)), "two seasons of 100"),
        (lambda: lw.decompose(Y - 200, 12, multiplicative=True), "goes down to -96"),
        (lambda: lw.box_cox([1, 0], 0), "goes down to 0"),
        (lambda: lw.box_cox(Y, None), "lam must be"),
        (lambda: lw.guerrero(Y - 200), "goes down to -96"),
        (lambda: lw.difference(Y, 144), "uses up 144"),
        (lambda: lw.inverse_difference(Y, Y[:5], 12), "at least 12"),
        (lambda: lw.moving_average(Y, 145), "Use a shorter window"),
        (lambda: lw.weighted_moving_average(Y, [1, 1]), "no middle"),
        (lambda: lw.weighted_moving_average(Y, [1, 0, -1]), "positive sum"),
        (lambda: lw.gaussian_moving_average(Y, 0), "sigma"),
    ],
)
def test_bad_arguments_name_the_cause(call, message):
    with pytest.raises(lw.InputError, match=message):
        call()
