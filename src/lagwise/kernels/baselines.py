"""Random walks and moving means for a batch. Every series starts with a value."""

import math

import numpy as np

from lagwise.arrays import Floats, Ints, Matrix
from lagwise.kernels.numerics.centring import largest_size
from lagwise.kernels.runtime.compiler import inner_loop, kernel

FULL_WINDOWS = 5  # errors needed before those of the shorter windows at the start are left out
SIGMA, DRIFT, DRIFT_VARIANCE, WALK_WIDTH = range(4)  # a walk's row; that variance is a share of one step's
LEVEL_SIGMA, MOVING_WIDTH = range(SIGMA + 1, SIGMA + 3)  # the rest of a moving average's


@inner_loop
def _walk_deviation(y: Floats, lag: int, slope: float, estimated: int) -> float:
    """The size of one step's error, or NaN if there is no step. An error across k steps has k times the variance."""
    unit, squares, count = 1.0 / max(largest_size(y), 1e-300), 0.0, -estimated
    for phase in range(min(lag, y.size)):
        last, steps = y[phase], 0
        for t in range(phase + lag, y.size, lag):
            steps += 1
            if y[t] == y[t]:
                if last == last:
                    error = (y[t] - last - steps * slope) * unit
                    squares, count = squares + (error * error if steps == 1 else error * error / steps), count + 1
                last, steps = y[t], 0
    return math.sqrt(squares / count) / unit if count > 0 else np.nan


@inner_loop
def _latest(y: Floats, start: int, lag: int) -> int:
    """The first of start, start - lag, ... that has a value; negative if none has."""
    while start >= 0 and y[start] != y[start]:
        start -= lag
    return start


@kernel
def walk_estimates(values: Floats, offsets: Ints, lags: Ints, drift: bool) -> Floats:
    rows = np.zeros((lags.size, WALK_WIDTH))
    for i in range(lags.size):
        y = values[offsets[i] : offsets[i + 1]]
        span = _latest(y, y.size - 1, 1)
        if drift and span > 0:
            rows[i, DRIFT], rows[i, DRIFT_VARIANCE] = (y[span] - y[0]) / span, 1.0 / span
        deviation = _walk_deviation(y, lags[i], rows[i, DRIFT], int(drift))
        rows[i, SIGMA] = deviation if deviation == deviation else _walk_deviation(y, 1, 0.0, 0)
    return rows


@kernel
def walk_forecasts(values: Floats, offsets: Ints, lags: Ints, rows: Matrix, horizon: int) -> tuple[Floats, Floats]:
    """Points and standard errors. A point of the season that never had a value takes the series' latest."""
    point, scale = np.empty((lags.size, horizon)), np.empty((lags.size, horizon))
    for i in range(lags.size):
        y, lag = values[offsets[i] : offsets[i + 1]], lags[i]
        newest = _latest(y, y.size - 1, 1)
        for phase in range(min(lag, horizon)):
            source = _latest(y, y.size + phase - lag, lag)
            source = source if source >= 0 else newest
            steps = (y.size + phase - source + lag - 1) // lag
            for h in range(phase, horizon, lag):
                point[i, h] = y[source] + steps * rows[i, DRIFT]
                scale[i, h] = rows[i, SIGMA] * math.sqrt(steps * (1.0 + steps * rows[i, DRIFT_VARIANCE]))
                steps += 1
    return point, scale


@kernel
def walk_replay(values: Floats, offsets: Ints, lags: Ints, rows: Matrix) -> tuple[Floats, Floats]:
    """Fitted values, and errors scaled to the variance of one step."""
    fitted, innovations = np.empty(values.size), np.empty(values.size)
    for i in range(lags.size):
        for phase in range(lags[i]):
            last, steps = np.nan, 1
            for t in range(offsets[i] + phase, offsets[i + 1], lags[i]):
                fitted[t] = last + steps * rows[i, DRIFT]
                innovations[t] = (values[t] - fitted[t]) / math.sqrt(steps)
                last, steps = (values[t], 1) if values[t] == values[t] else (last, steps + 1)
    return fitted, innovations


@kernel
def moving_means(values: Floats, offsets: Ints, window: int) -> Floats:
    """At each slot of complete series, the mean of the last `window` values, or of all so far if there are fewer.

    A window is the tail of one block and the head of the next. Nothing is subtracted from a running total, so a
    huge value leaves no rounding error behind it.
    """
    means, tails = np.empty(values.size), np.empty(min(window, values.size) + 1)
    for i in range(offsets.size - 1):
        for block in range(offsets[i], offsets[i + 1], window):
            first, head = block == offsets[i], 0.0
            if not first:
                tails[window] = 0.0
                for k in range(window - 1, 0, -1):
                    tails[k] = tails[k + 1] + values[block - window + k]
            for k in range(min(window, offsets[i + 1] - block)):
                head += values[block + k]
                means[block + k] = head / (k + 1) if first else (head + tails[k + 1]) / window
    return means


@kernel
def moving_mean_spread(values: Floats, offsets: Ints, means: Floats, window: int) -> Floats:
    """For each complete series, the deviation of the one-step error and the deviation that each further step adds.

    If the level is a random walk, the squared error grows in a straight line, which two horizons fix.
    """
    rows = np.zeros((offsets.size - 1, MOVING_WIDTH))
    for i in range(offsets.size - 1):
        y, mean = values[offsets[i] : offsets[i + 1]], means[offsets[i] : offsets[i + 1]]
        unit = 1.0 / max(largest_size(y), 1e-300)
        first = window - 1 if y.size >= window + FULL_WINDOWS else 0
        count = y.size - 1 - first
        further = max(min(12, count // 4), 1)
        squares, growth = 0.0, 0.0
        for t in range(first, y.size - 1):
            near = (y[t + 1] - mean[t]) * unit
            squares += near * near
            if t + 1 + further < y.size:
                far = (y[t + 1 + further] - mean[t]) * unit
                growth += far * far - near * near
        rows[i, SIGMA] = math.sqrt(squares / count) / unit if count else np.nan
        rows[i, LEVEL_SIGMA] = math.sqrt(max(growth, 0.0) / (further * max(count - further, 1))) / unit
    return rows
