"""Tests of errors: for autocorrelation, normality, changing variance and equal accuracy."""

import math
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lagwise.arrays import Floats
from lagwise.data.series import as_values
from lagwise.errors import MAX_SEASON, InputError, number_between, one_of, whole_number
from lagwise.stats.correlation import autocorrelations, within_series
from lagwise.stats.hypothesis import HypothesisTest
from lagwise.stats.samples import checked, closed_up, varying

MAX_ARCH_LAGS = 500
_ROWS_AT_ONCE = 4096


def ljung_box(y: Any, lags: int | None = None, *, fitted: int = 0, season: int = 1) -> HypothesisTest:
    """Is the series white noise? For a model's errors, `fitted` is its number of AR and MA coefficients.

    The default is 10 lags or two seasons, at most a fifth of the series, and at least `fitted` + 3.
    """
    return _portmanteau("Ljung-Box", y, lags, fitted, season)


def box_pierce(y: Any, lags: int | None = None, *, fitted: int = 0, season: int = 1) -> HypothesisTest:
    """`ljung_box` without its correction for short series."""
    return _portmanteau("Box-Pierce", y, lags, fitted, season)


def jarque_bera(y: Any) -> HypothesisTest:
    """Are the skewness and kurtosis those of a normal distribution?"""
    z = varying(y, "The Jarque-Bera test", 4).deviations()
    n, squares = len(z), z * z
    variance = squares.sum() / n
    skewness, kurtosis = squares @ z / n / variance**1.5, squares @ squares / n / variance**2
    statistic = float(n * (skewness**2 / 6 + (kurtosis - 3) ** 2 / 24))
    claims = "the values are normally distributed", "the values are not normally distributed"
    return HypothesisTest("Jarque-Bera", *claims, statistic, math.exp(-statistic / 2), 0, n, 2)


def arch_lm(y: Any, lags: int | None = None) -> HypothesisTest:
    """Engle's test: do past squared deviations from the mean predict the next? Gaps are closed up."""
    z = varying(y, "The ARCH-LM test", 6).deviations()
    lags = max(min(10, len(z) // 5), 1) if lags is None else whole_number("lags", lags, 1, MAX_ARCH_LAGS)
    checked(z, f"The ARCH-LM test with {lags} lags", 2 * lags + 3)
    squares = z * z
    rows, gram = sliding_window_view(squares - squares.mean(), lags + 1), np.zeros((lags + 1, lags + 1))
    totals = np.zeros(lags + 1)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        block = rows[start : start + _ROWS_AT_ONCE].copy()
        gram += block.T @ block
        totals += block.sum(axis=0)
    gram -= np.outer(totals, totals) / len(rows)
    explained = np.linalg.lstsq(gram[:-1, :-1], gram[-1, :-1])[0] @ gram[-1, :-1]
    statistic = len(rows) * float(explained / gram[-1, -1]) if gram[-1, -1] > 1e-24 * len(rows) else 0.0
    claims = "the variance does not depend on recent values", "large and small changes come in clusters"
    return HypothesisTest("ARCH-LM", *claims, statistic, _chi_squared_tail(statistic, lags), lags, len(rows), lags)


def diebold_mariano(
    first: Any,
    second: Any,
    horizon: int = 1,
    *,
    power: float = 2,
    alternative: Literal["two-sided", "less", "greater"] = "two-sided",
    variance: Literal["acf", "bartlett"] = "acf",
) -> HypothesisTest:
    """Are two forecasts equally accurate, given their errors `horizon` steps ahead for the same periods?

    The loss is |error|^power, and a negative statistic favours the first; so does the alternative "less". It has
    the small-sample correction of Harvey, Leybourne and Newbold (1997). Where the plain sum of autocovariances is
    not positive, Bartlett's weights are used.
    """
    from scipy.special import stdtr

    one_of("alternative", alternative, "two-sided", "less", "greater")
    one_of("variance", variance, "acf", "bartlett")
    gaps = _loss_gaps(first, second, number_between("power", power, 0.01, 10))
    n, horizon = len(gaps), within_series("horizon", horizon, len(gaps))
    centred = gaps - gaps.mean()
    correlations = autocorrelations(centred, horizon - 1)[1:]
    inflation = 1 + 2 * correlations.sum()
    if variance == "bartlett" or inflation <= 1e-8:
        inflation = 1 + 2 * correlations @ (1 - np.arange(1, horizon) / horizon)
    correction = n + 1 - 2 * horizon + horizon * (horizon - 1) / n
    statistic = float(gaps.mean() * math.sqrt(correction * n / (inflation * (centred @ centred))))
    tails = {"less": stdtr(n - 1, statistic), "greater": stdtr(n - 1, -statistic)}
    p_value = float(tails.get(alternative, 2 * min(tails.values())))
    better = "first" if alternative == "less" or (alternative == "two-sided" and statistic < 0) else "second"
    null = (
        f"the {better} forecast is no more accurate" if alternative in tails else "the forecasts are equally accurate"
    )
    claim = f"the {better} forecast is more accurate"
    return HypothesisTest("Diebold-Mariano", null, claim, statistic, p_value, horizon - 1, n, n - 1)


def _loss_gaps(first: Any, second: Any, power: float) -> Floats:
    what = "The Diebold-Mariano test"
    a, b = (np.abs(checked(as_values(errors), what, 3)) for errors in (first, second))
    if len(a) != len(b):
        raise InputError(f"{what} needs errors for the same periods, but got {len(a)} and {len(b)}. Line them up.")
    size = max(np.nanmax(a), np.nanmax(b), 1e-300)
    gaps = checked(closed_up((a / size) ** power - (b / size) ** power), what, 3)
    if np.ptp(gaps) <= 1e-14:
        how = "the same loss" if abs(gaps[0]) <= 1e-14 else "losses a constant distance apart"
        raise InputError(f"{what} cannot compare forecasts with {how} in every period. Compare their mean errors.")
    return gaps


def _portmanteau(name: str, y: Any, lags: int | None, fitted: int, season: int) -> HypothesisTest:
    fitted, season = whole_number("fitted", fitted, 0), whole_number("season", season, 1, MAX_SEASON)
    sample = varying(y, f"The {name} test", max(3, fitted + 2))
    z, n = sample.deviations(gaps=True), len(sample.present)
    if lags is None:
        lags = min(max(min(max(10, 2 * season), n // 5), fitted + 3), n - 1)
    if (lags := within_series("lags", lags, n)) <= fitted:
        raise InputError(
            f"The {name} test has no degrees of freedom with {lags} lags and {fitted} fitted coefficients. "
            f"Use at least {fitted + 1} lags."
        )
    squares = autocorrelations(z, lags)[1:] ** 2
    weights = (n + 2) / (n - np.arange(1, lags + 1)) if name == "Ljung-Box" else np.ones(lags)
    statistic, freedom = n * float(squares @ weights), lags - fitted
    claims = "the series is white noise", "the series is autocorrelated"
    return HypothesisTest(name, *claims, statistic, _chi_squared_tail(statistic, freedom), lags, n, freedom)


def _chi_squared_tail(statistic: float, freedom: int) -> float:
    from scipy.special import chdtrc

    return float(chdtrc(freedom, max(statistic, 0.0)))
