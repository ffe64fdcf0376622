"""The KPSS statistic, and the number of differences that it asks for."""

import math

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.numerics.centring import ROUNDING, largest_size, remove_terms, standardise
from lagwise.kernels.runtime.compiler import inner_loop, kernel, subroutine

KPSS_AT_5_PERCENT = 0.463


@inner_loop
def long_run_variance(errors: Floats, lags: int) -> float:
    """Newey and West's estimate. With Bartlett's weights it is a sum of squared moving totals, and so O(n)."""
    window, squares = 0.0, 0.0
    for t in range(errors.size + lags):
        window += (errors[t] if t < errors.size else 0.0) - (errors[t - lags - 1] if t > lags else 0.0)
        squares += window * window
    return squares / (errors.size * (lags + 1))


@inner_loop
def kpss_statistic(errors: Floats, lags: int) -> float:
    """Kwiatkowski, Phillips, Schmidt and Shin (1992), from the deviations round a level or a line."""
    total, squares = 0.0, 0.0
    for t in range(errors.size):
        total += errors[t]
        squares += total * total
    return squares / errors.size / errors.size / long_run_variance(errors, lags)


@subroutine
def differences_needed(y: Floats, most: int) -> int:
    """Difference a complete series until KPSS accepts it at 5% or it is constant, as R's ndiffs does."""
    z = np.empty(y.size)
    scale, noise = standardise(y, z), ROUNDING * largest_size(y)
    for d in range(most):
        n = y.size - d
        if n < 3 or scale <= noise or kpss_statistic(z[:n], int(3 * math.sqrt(n) / 13)) <= KPSS_AT_5_PERCENT:
            return d
        for t in range(n - 1):
            z[t] = z[t + 1] - z[t]
        scale *= standardise(z[: n - 1], z)
    return most


@kernel
def differences_batch(values: Floats, offsets: Ints, most: int) -> Ints:
    needed = np.empty(offsets.size - 1, np.int64)
    for i in range(needed.size):
        needed[i] = differences_needed(values[offsets[i] : offsets[i + 1]], most)
    return needed


@kernel
def kpss_batch(values: Floats, offsets: Ints, terms: int, lags: Ints) -> Floats:
    """Each complete series' statistic round a level (terms = 1) or a line (2); NaN if there is no test."""
    statistics = np.empty(lags.size)
    for i in range(lags.size):
        y = values[offsets[i] : offsets[i + 1]]
        errors = np.empty(y.size)
        usable = y.size >= terms + 4 and remove_terms(y, terms, errors)
        statistics[i] = kpss_statistic(errors, lags[i]) if usable else np.nan
    return statistics


@kernel
def newey_west(errors: Floats, lags: int) -> float:
    return long_run_variance(errors, lags)
