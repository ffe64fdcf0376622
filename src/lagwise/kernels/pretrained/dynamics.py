"""Quick smoothers and autoregressions for a series without its seasons. Each gives a path of forecasts."""

import math
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.pretrained.windows import known_or, log_ratio, mean
from lagwise.kernels.runtime.compiler import inner_loop, subroutine

LEVEL_RATES = (0.02, 0.05, 0.1, 0.2, 0.35, 0.55, 0.8, 1.0)
_TREND_LEVEL_RATES = (0.15, 0.4, 0.7, 1.0)
_SLOPE_RATES = (0.02, 0.1, 0.3, 0.7)
_DAMPING = 0.96
_MOST_EVIDENCE = 40.0  # in errors: no setting wins outright, so forecasts move smoothly with the data


class Smoothed(NamedTuple):
    """The mean of several settings' states, each weighted by its likelihood."""

    level: float
    slope: float
    level_rate: float
    slope_rate: float
    gain: float  # the log of its errors over those of no change


class Autoregression(NamedTuple):
    path: Floats
    partial: Floats  # the partial autocorrelations
    gain: float  # the log of the share of the variance that is left


class Analogues(NamedTuple):
    """The earlier stretches that are most like the last one."""

    lags: Ints
    weights: Floats
    rises: Floats  # from each one's level to the last one's
    distance: float  # of the nearest
    usual_distance: float


@subroutine
def find_analogues(x: Floats, short: int) -> Analogues:
    """Lags are whole short cycles. Of a difference in level, half counts."""
    n, width = len(x), max(short, 12) if short > 1 else min(max(len(x) // 4, 3), 10)
    tried = max(min((n - width) // short, 60), 0)
    distances, rises, usual = np.empty(tried), np.empty(tried), 0.0
    for i in range(tried):
        lag, total, squares, count = (i + 1) * short, 0.0, 0.0, 0.0
        for t in range(n - width, n):
            change = x[t] - x[t - lag]
            if not np.isnan(change):
                total += change
                squares += change * change
                count += 1
        rises[i] = total / count
        distance = math.sqrt(max(squares / count - 0.5 * rises[i] ** 2, 0.0)) * (1 + 0.005 * i)
        distances[i] = distance + 1e-12 if 2 * count >= width else np.nan
        usual += known_or(distances[i], 0.0) / tried
    least = math.inf
    for i in range(tried):
        least = min(least, known_or(distances[i], math.inf))
    lags, weights, count = np.empty(tried, np.int64), np.empty(tried), 0
    for i in range(tried):
        weight = (least / distances[i]) ** 6 - 0.1  # it falls smoothly to nothing
        if weight > 0:
            lags[count], weights[count], rises[count] = (i + 1) * short, weight, rises[i]
            count += 1
    return Analogues(lags[:count], weights, rises, least if count else np.nan, usual)


@subroutine
def filled(sums: Floats, end: int, block: int, most: int) -> Floats:
    """The means of up to `most` blocks that lead up to `end`. A gap takes the block after it."""
    count = 1
    result = np.empty(most)
    later = known_or(mean(sums, end - block, end), known_or(mean(sums, 0, end), 1.0))
    for age in range(most):
        value = mean(sums, end - (age + 1) * block, end - age * block)
        if not np.isnan(value):
            later = value
            count = age + 1
        result[most - 1 - age] = later
    return result[most - count :].copy()


@subroutine
def smooth_level(x: Floats) -> Smoothed:
    rates = np.empty((2, len(LEVEL_RATES)))
    for i in range(len(LEVEL_RATES)):
        rates[0, i], rates[1, i] = LEVEL_RATES[i], 0.0
    return _smooth(x, rates, 0.0)


@subroutine
def smooth_trend(x: Floats) -> Smoothed:
    rates = np.empty((2, len(_TREND_LEVEL_RATES) * len(_SLOPE_RATES)))
    for i in range(rates.shape[1]):
        rates[0, i] = _TREND_LEVEL_RATES[i // len(_SLOPE_RATES)]
        rates[1, i] = rates[0, i] * _SLOPE_RATES[i % len(_SLOPE_RATES)]
    reach = min(len(x) - 1, 8)
    return _smooth(x, rates, (x[reach] - x[0]) / (reach + 1))


@subroutine
def _smooth(x: Floats, rates: Floats, first_slope: float) -> Smoothed:
    settings = rates.shape[1]
    levels, slopes, squares = np.empty(settings), np.empty(settings), np.zeros(settings)
    for i in range(settings):
        levels[i], slopes[i] = x[0], first_slope
    unchanged = 0.0
    for t in range(1, len(x)):
        least_rate = 1 / (t + 1)  # a plain mean, until there are enough values to forget some
        unchanged = 0.99 * unchanged + (x[t] - x[t - 1]) ** 2
        for i in range(settings):
            error = x[t] - levels[i] - slopes[i]
            squares[i] = 0.99 * squares[i] + error * error
            levels[i] += slopes[i] + max(rates[0, i], least_rate) * error
            slopes[i] = 0.99 * slopes[i] + rates[1, i] * error
    least = squares[0]
    for i in range(settings):
        least = min(least, squares[i])
    total = level = slope = level_rate = slope_rate = 0.0
    for i in range(settings):
        weight = ((least + 1e-28) / (squares[i] + 1e-28)) ** (min(len(x), _MOST_EVIDENCE) / 2)
        total += weight
        level += weight * levels[i]
        slope += weight * slopes[i]
        level_rate += weight * rates[0, i]
        slope_rate += weight * rates[1, i]
    gain = log_ratio(least + 1e-28, unchanged + 1e-28)
    return Smoothed(level / total, slope / total, level_rate / total, slope_rate / total, gain)


@inner_loop
def damped(steps: float) -> float:
    return (1 - _DAMPING**steps) / (1 - _DAMPING)


@subroutine
def autoregress(x: Floats, most_order: int, steps: int) -> Autoregression:
    """Levinson and Durbin's recursion, with each partial autocorrelation shrunk as far as it may be chance."""
    n, order = len(x), min(most_order, len(x) // 3)
    centre = 0.0
    for t in range(n):
        centre += x[t] / n
    centred = np.zeros(n + max(steps, order + 1))
    for t in range(n):
        centred[t] = x[t] - centre
    covariances = np.zeros(order + 1)
    for t in range(n):
        later = centred[t : t + order + 1]
        for lag in range(order + 1):
            covariances[lag] += centred[t] * later[lag]
    exact, shrunk, partial = np.zeros(order), np.zeros(order), np.zeros(most_order)
    variance, left = covariances[0] * (1 + 1e-6) + 1e-24, 1.0
    for lag in range(order):
        rest = covariances[lag + 1]
        for i in range(lag):
            rest -= exact[i] * covariances[lag - i]
        found = rest / variance
        variance *= 1 - found * found
        partial[lag] = found**3 / (found * found + (1 + lag / 3) / n)
        left *= 1 - partial[lag] ** 2
        _extend(exact, lag, found)
        _extend(shrunk, lag, partial[lag])
    path = np.empty(steps)
    for t in range(n, n + steps):
        value = 0.0
        for i in range(order):
            value += shrunk[i] * centred[t - 1 - i]
        centred[t] = value if abs(value) > 1e-100 else 0.0  # denormal numbers are slow
        path[t - n] = centre + value
    return Autoregression(path, partial, math.log(left + 0.02))


@inner_loop
def _extend(coefficients: Floats, order: int, partial: float) -> None:
    for i in range((order + 1) // 2):
        j = order - 1 - i
        near, far = coefficients[i], coefficients[j]
        coefficients[i], coefficients[j] = near - partial * far, far - partial * near
    coefficients[order] = partial
