"""Taming lone wild values, while following level shifts and leaving recurring peaks alone."""

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.kernels.compiler import inner_loop, kernel, subroutine
from lagwise.kernels.gaps import interpolate
from lagwise.kernels.series import all_positive, without_trailing_gaps

WILD = 6.0  # in standard deviations of a change
SHIFT = 4.0
LEAST_RATIO = 0.25  # in logs: however smooth a positive series is, a smaller move is not wild
FEWEST_VALUES = 8


@inner_loop
def _spread(z: Floats, lag: int) -> float:
    """A deviation of the changes (less those `lag` earlier, unless it is 0) that a few spikes cannot inflate."""
    limit, count = np.inf, len(z) - 1 - lag
    for _ in range(4):
        total = 0.0
        for t in range(1 + lag, len(z)):
            total += min(abs(z[t] - z[t - 1] - (z[t - lag] - z[t - lag - 1] if lag else 0.0)), limit) / count
        limit = 4 * total
    return 1.25 * total


@inner_loop
def _surprise(z: Floats, t: int, season: int) -> float:
    """The part of the change at t that neither standing still nor a neighbouring season's change explains."""
    least = change = z[t] - z[t - 1]
    for cycles in range(-2, 2 if season > 1 else -2):
        other = t + cycles * season
        if cycles and 0 < other < len(z) and abs(change - z[other] + z[other - 1]) < abs(least):
            least = change - z[other] + z[other - 1]
    return least


@subroutine
def _tame(y: Floats, season: int, cautious: bool, known: int, factors: Floats, additions: Floats) -> None:
    n, z, logs = len(y), np.empty(len(y)), all_positive(y)
    interpolate(y, z)
    for t in range(n if logs else 0):
        z[t] = np.log(z[t])
    spread, seasonal = _spread(z, 0), False
    if season > 1 and n > season + FEWEST_VALUES and _spread(z, season) < spread:
        spread, seasonal = _spread(z, season), True
    largest, before = 0.0, 0.0
    for t in range(1, n - 1):
        largest = max(largest, abs(z[t] - z[t - 1]))
    if not (largest or logs):  # the first demand ever is news, not noise
        return
    wild = max(WILD * spread, LEAST_RATIO * logs, (1.5 if logs else 5.0) * largest * cautious)
    shift = 0.0
    for t in range(n - 1 if cautious else 1, n):
        surprise = _surprise(z, t, season)
        if abs(surprise) > min(wild, SHIFT * spread) and y[t] == y[t]:
            expected = z[t - 1] + (z[t - season] - z[t - season - 1] if seasonal and t > season else 0.0)
            if t == n - 1:  # unless it carries on a move that began a step earlier
                lone = abs(before) < wild / 2
            else:
                lone = _surprise(z, t + 1, season) / surprise < -0.6 and (t > season or t + season < n)
            if lone and abs(surprise) > wild:
                z[t], surprise = expected + (spread if surprise > 0 else -spread), 0.0
                y[t] = np.exp(z[t]) if logs else z[t] if y[t] < 0 else max(z[t], 0.0)
            elif not lone and known - 1 <= t < n - 1:
                shift += z[t] - expected
        before = surprise
        if shift:
            factors[t], additions[t] = (np.exp(shift), 0.0) if logs else (1.0, shift)
            y[t] = (y[t] - additions[t]) / factors[t]


@kernel
def without_spikes(values: Floats, offsets: Ints, seasons: Ints, cautious: Bools, known: Ints) -> Floats:
    """Three rows: the values with each spike drawn in and each new shift taken out; a factor, and an addition.

    A spike is a wild jump that the next value takes back, or a wild last value. In a `cautious` series, where jumps
    may have causes, it is only a last value whose jump dwarfs every earlier one. A new shift is a jump that lasts,
    after the `known` slots that the models were fitted to. Their parameters may be too sluggish to follow it, so
    the factor and the addition put it back into their forecasts.
    """
    result = np.zeros((3, len(values)))
    for t in range(len(values)):
        result[0, t], result[1, t] = values[t], 1.0
    for i in range(len(seasons)):
        start, end = offsets[i], offsets[i + 1]
        while start < end and values[start] != values[start]:
            start += 1
        stop = start + without_trailing_gaps(values[start:end]) if start < end else start
        if stop - start >= FEWEST_VALUES:
            _tame(result[0][start:stop], seasons[i], cautious[i], known[i], result[1][start:], result[2][start:])
            for t in range(stop, end):
                result[1, t], result[2, t] = result[1, stop - 1], result[2, stop - 1]
    return result
