"""Scaling a series for ETS, and first guesses of its states and regression."""

from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats
from lagwise.kernels.numerics.centring import ROUNDING
from lagwise.kernels.numerics.regression import back_substitute, orthonormalise
from lagwise.kernels.runtime.compiler import inner_loop, subroutine
from lagwise.kernels.series.gaps import fill_gaps
from lagwise.kernels.series.steps import all_positive, count_gaps, difference, largest, quantised, shortened
from lagwise.kernels.smoothing.ets_filter import ADDITIVE, MULTIPLICATIVE, Form


class Data(NamedTuple):
    """Arrays with two rows hold a centred copy for additive forms, then a copy for forms that take ratios."""

    y: Floats
    adjusted: Floats  # with gaps filled, less the first guess of the regression
    centre: float
    units: Floats
    design: Floats  # centred and orthonormal
    coefficients: Floats  # that first guess
    triangle: Floats  # from a constant and the scaled regressors to the design
    regressor_units: Floats
    observed: int
    has_ratios: bool  # positive, and varied enough for ratios to differ from differences


@subroutine
def prepare(y: Floats, regressors: Floats, season: int) -> Data:
    n, k, gaps, size = len(y), regressors.shape[1], count_gaps(y), largest(y)
    rows, regressor_units = np.ones((k + 2, n)), np.empty(k)
    for j in range(k):
        column = rows[j + 1]
        for t in range(n):
            column[t] = regressors[t, j] + 0.0 * y[t]
        regressor_units[j] = largest(column)
        complete = fill_gaps(column, 1) if gaps else column
        for t in range(n):
            column[t] = complete[t] / regressor_units[j]
    triangle = orthonormalise(rows, n) if k else np.ones((2, 2))

    complete, mean, squares, early = fill_gaps(y, season) if gaps else y, 0.0, 0.0, 0.0
    for t in range(n):
        mean += (complete[t] - y[0]) / n
    mean += y[0]
    for t in range(n):
        squares += ((complete[t] - mean) / size) ** 2 / n
        early += abs(complete[t]) / min(n, season + 4) if t < season + 4 else 0.0
    units, constant = np.empty(2), np.sqrt(squares) <= ROUNDING
    units[0], units[1] = size if constant else size * np.sqrt(squares), early if early else size

    data = Data(
        np.empty((2, n)), np.empty((2, n)), mean, units, np.empty((n, k)), np.zeros((2, k)), triangle, regressor_units,
        n - gaps, all_positive(y) and squares > 1e-10,
    )  # fmt: skip
    for t in range(n):
        data.adjusted[0, t] = rows[k + 1, t] = quantised((complete[t] - mean) / units[0])
        data.adjusted[1, t] = shortened(complete[t] / units[1])
        data.y[0, t], data.y[1, t] = data.adjusted[0, t] + 0.0 * y[t], data.adjusted[1, t] + 0.0 * y[t]
        for j in range(k):
            data.design[t, j] = rows[j + 1, t] = quantised(rows[j + 1, t])
    if k:
        _guess_regression(data, rows, season if n > 2 * season + k else 1)
    return data


@subroutine
def _guess_regression(data: Data, rows: Floats, lag: int) -> None:
    """Regress changes on changes, so that neither trend nor season is mistaken for a regressor's effect."""
    n, k = len(data.design), data.design.shape[1]
    for j in range(1, k + 2):
        difference(rows[j], n, lag, 1)
    triangle, guess = orthonormalise(rows, n - lag), np.empty(k + 1)
    for j in range(k + 1):
        guess[j] = triangle[j, k + 1] if triangle[j, j] > 1e-6 else 0.0
        triangle[j, j] *= triangle[j, j] > 1e-6
    back_substitute(triangle, guess)
    for copy in range(2):
        for j in range(k):
            data.coefficients[copy, j] = quantised(guess[j + 1] * data.units[0] / data.units[copy])
            for t in range(n):
                data.adjusted[copy, t] -= data.coefficients[copy, j] * data.design[t, j]


@inner_loop
def initial_trend(y: Floats, form: Form, seasons: Floats, count: int) -> tuple[float, float]:
    """The level and slope before the start, from a line through the first seasonally adjusted values."""
    count, mean, slope = min(count, len(y)), 0.0, 0.0
    for t in range(count):
        season = seasons[t % len(seasons)]
        value = y[t] / season if form.seasonal == MULTIPLICATIVE else y[t] - season
        mean, slope = mean + value / count, slope + value * (t - (count - 1) / 2)
    slope *= 12 / max(count * (count**2 - 1), 1) if form.trend else 0.0
    level = mean - slope * (count + 1) / 2
    if max(form.error, form.trend, form.seasonal) > ADDITIVE and min(level, level + slope * count) < 0.1 * mean:
        level, slope = mean, 0.0  # ratios need a fit that stays positive
    return level, 1.0 + slope / mean if form.trend == MULTIPLICATIVE else slope
