"""The recursions of a vector autoregression, y[t] = drive[t] + lags @ (y[t-1], ..., y[t-p]) + error[t]."""

import numpy as np

from lagwise.arrays import Cube, Floats, Matrix
from lagwise.kernels.runtime.compiler import inner_loop, kernel


@kernel
def propagate(lags: Matrix, paths: Cube, first: int) -> None:
    """Turn inputs (paths, time, series) into outputs in place, from period `first`. Before period 0 all is zero."""
    k = len(lags)
    for path in range(len(paths)):
        for t in range(first, paths.shape[1]):
            for i in range(k):
                total = paths[path, t, i]
                for lag in range(min(lags.shape[1] // k, t)):
                    for j in range(k):
                        total += lags[i, lag * k + j] * paths[path, t - 1 - lag, j]
                paths[path, t, i] = total


@kernel
def filter_system(y: Matrix, drive: Matrix, lags: Matrix, errors: Matrix, mean: Matrix, variance: Matrix) -> None:
    """Fill in the mean and variance of each row after the first p, given the rows before it.

    `errors` is the errors' covariance. Rows of NaN at the end make this a forecast. It is the Kalman filter on the
    companion form (Lütkepohl 2005, chapter 18), whose covariance is zero except in the p periods after a gap.
    """
    k, size = lags.shape
    p = size // k
    state, spread, work = np.zeros(size), np.zeros((size, size)), np.zeros((k, size))
    for t in range(min(p, len(y))):
        for i in range(k):
            at = (p - 1 - t) * k + i
            state[at] = state[at + k] if t > 0 and np.isnan(y[t, i]) else y[t, i]
    unsure = 0
    for t in range(p, len(y)):
        for i in range(k):
            total = drive[t, i]
            for j in range(size):
                total += lags[i, j] * state[j]
            mean[t, i], variance[t, i] = total, errors[i, i]
            if np.isnan(y[t, i]):
                unsure = p + 1
        for j in range(size - 1, k - 1, -1):
            state[j] = state[j - k]
        for i in range(k):
            state[i] = mean[t, i] if unsure else y[t, i]
        if unsure:
            unsure -= 1
            _advance(spread, lags, errors, work)
            for i in range(k):
                variance[t, i] = spread[i, i]
            for i in range(k):
                if not np.isnan(y[t, i]):
                    _observe(state, spread, i, y[t, i], work[0])


@inner_loop
def _advance(spread: Floats, lags: Floats, errors: Floats, work: Floats) -> None:
    k, size = lags.shape
    for i in range(k):
        for j in range(size):
            work[i, j] = 0.0
        for m in range(size):
            weight = lags[i, m]
            for j in range(size):
                work[i, j] += weight * spread[m, j]
    for i in range(size - 1, k - 1, -1):
        for j in range(k, size):
            spread[i, j] = spread[i - k, j - k]
    for i in range(k):
        for j in range(k, size):
            spread[i, j] = spread[j, i] = work[i, j - k]
        for j in range(i + 1):
            total = errors[i, j]
            for m in range(size):
                total += work[i, m] * lags[j, m]
            spread[i, j] = spread[j, i] = total


@inner_loop
def _observe(state: Floats, spread: Floats, index: int, value: float, column: Floats) -> None:
    surprise, total = value - state[index], spread[index, index]
    for i in range(len(state)):
        column[i] = spread[index, i]
    for i in range(len(state)):
        gain = column[i] / total
        state[i] += gain * surprise
        for j in range(len(state)):
            spread[i, j] -= gain * column[j]
