"""The augmented Dickey-Fuller regression, from cross-products that take O(n * lags) to form."""

import math

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.numerics.centring import remove_terms
from lagwise.kernels.runtime.compiler import inner_loop, kernel

EXACT = 1e-13  # a column that keeps less than this share of its sum of squares is a mix of the earlier ones


@inner_loop
def _cross_products(z: Floats, change: Floats, terms: int, lags: int, gram: Floats) -> None:
    """Lower triangle for the columns change[t], ..., change[t - lags], z[t], over t >= lags, net of `terms`."""
    n, level = change.size, lags + 1
    count, constant, slope = n - lags, gram[level + 1], gram[level + 2]
    middle = 0.5 * (n - 1 + lags)
    with_change, with_level = gram[level + 3], gram[level]
    for j in range(level + 1):
        with_change[j], with_level[j], constant[j], slope[j] = 0.0, 0.0, 0.0, 0.0
    for t in range(lags, n):
        now, here, past = change[t], z[t], change[t - lags :]
        for j in range(level):  # oldest lag first, so that the loop runs forwards and is vectorised
            with_change[j] += now * past[j]
            with_level[j] += here * past[j]
        with_level[level] += here * here
        constant[0], constant[level] = constant[0] + now, constant[level] + here
        slope[0], slope[level] = slope[0] + (t - middle) * now, slope[level] + (t - middle) * here
    for j in range(level // 2):
        with_level[j], with_level[lags - j] = with_level[lags - j], with_level[j]
    for i in range(level):
        gram[i, 0] = with_change[lags - i]
        if i:  # one more lag gains a row at the start and loses one at the end
            gained, lost = change[lags - i], change[n - i]
            constant[i] = constant[i - 1] + gained - lost
            slope[i] = slope[i - 1] + constant[i - 1] + (lags - middle) * gained - (n - middle) * lost
            for j in range(1, i + 1):
                gram[i, j] = gram[i - 1, j - 1] + gained * change[lags - j] - lost * change[n - j]
    for i in range(level + 1):
        for j in range(i + 1):
            gram[i, j] -= (terms > 0) * constant[i] * constant[j] / count
            gram[i, j] -= (terms > 1) * slope[i] * slope[j] * 12.0 / count / (count * count - 1.0)
            gram[j, i] = gram[i, j]


@inner_loop
def _regress_out(gram: Floats, column: int, lags: int, floor: float) -> None:
    """Take one regressor out of the change, the level, and the lags after it (all of them if it is the level)."""
    pivot, row = gram[column, column], gram[column]
    if pivot > floor:
        first = column + 1 if column <= lags else 1
        for i in range(first - 1, lags + 2):
            target = i if i >= first else 0
            if target != column:
                share, changed = row[target] / pivot, gram[target]
                changed[0] -= share * row[0]
                for j in range(first, lags + 2):
                    changed[j] -= share * row[j]


@inner_loop
def _best_lags(z: Floats, change: Floats, terms: int, most: int, gram: Floats) -> int:
    """The number of lags with the least AIC, all compared on the same rows."""
    _cross_products(z, change, terms, most, gram)
    floor, count, best, least = EXACT * gram[0, 0], change.size - most, 0, np.inf
    for lags in range(most + 1):
        _regress_out(gram, lags if lags else most + 1, most, floor)
        aic = count * math.log(max(gram[0, 0], floor)) + 2 * lags
        if aic < least:
            best, least = lags, aic
    return best


@inner_loop
def _tau(z: Floats, change: Floats, terms: int, lags: int, gram: Floats) -> float:
    """The t statistic of the level, or NaN if the regression is exact."""
    _cross_products(z, change, terms, lags, gram)
    count, level = change.size - lags, lags + 1
    floor = max(EXACT * gram[0, 0], 1e-24 * count)
    for column in range(1, level):
        _regress_out(gram, column, lags, floor)
    errors = gram[0, 0] - gram[level, 0] * gram[level, 0] / gram[level, level]
    if not (errors > floor and gram[level, level] > floor):
        return np.nan
    return gram[level, 0] / math.sqrt(gram[level, level] * errors / (count - terms - level))


@kernel
def adf_batch(values: Floats, offsets: Ints, terms: int, lags: int) -> Floats:
    """A row for each complete series: tau, its lags and its rows; NaN if there is no test.

    `terms` is 0, 1 (a constant) or 2 (a line). Negative `lags` are chosen by AIC, up to Schwert's 12 (n / 100)^(1/4).
    """
    results = np.empty((offsets.size - 1, 3))
    for i in range(offsets.size - 1):
        y = values[offsets[i] : offsets[i + 1]]
        n, z = y.size, np.empty(y.size)
        most = lags if lags >= 0 else min(math.ceil(12 * math.sqrt(math.sqrt(n / 100))), n // 3 - terms - 1)
        most, tau = max(most, 0), np.nan
        if n >= 2 * most + terms + 4 and remove_terms(y, terms, z):
            change, gram = np.empty(n - 1), np.empty((most + 5, most + 2))
            mean = (z[n - 1] - z[0]) / (n - 1) if terms else 0.0
            for t in range(n - 1):
                change[t] = z[t + 1] - z[t] - mean
            if lags < 0:
                most = _best_lags(z, change, terms, most, gram)
            tau = _tau(z, change, terms, most, gram)
        results[i, 0], results[i, 1], results[i, 2] = tau, most, n - 1 - most
    return results
