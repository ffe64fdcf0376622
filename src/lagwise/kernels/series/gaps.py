"""Filling the gaps in a series."""

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.numerics.centring import cycle_average
from lagwise.kernels.runtime.compiler import inner_loop, kernel, subroutine

MEMORY = 0.6  # the weight of a cycle, relative to the next nearer one, in the local seasonal pattern
PASSES = 4


@inner_loop
def interpolate(y: Floats, out: Floats) -> int:
    """Copy y with straight lines across its gaps and level ends, and return how many values it has."""
    previous, count = -1, 0
    for t in range(y.size):
        out[t] = y[t]
        if y[t] == y[t]:
            for gap in range(previous + 1, t):
                share = (gap - previous) / (t - previous)
                out[gap] = y[t] if previous < 0 else y[previous] + share * (y[t] - y[previous])
            previous, count = t, count + 1
    if count:
        for gap in range(previous + 1, y.size):
            out[gap] = y[previous]
    return count


@inner_loop
def _local_pattern(y: Floats, trend: Floats, season: int, pattern: Floats, weights: Floats) -> None:
    """At each slot, the mean of y - trend at that point of the season, with nearer cycles counting for more."""
    for phase in range(season):
        total, weight, last = 0.0, 0.0, phase
        for t in range(phase, y.size, season):
            if y[t] == y[t]:
                total, weight = MEMORY * total + (y[t] - trend[t]), MEMORY * weight + 1.0
            pattern[t], weights[t], last = total, weight, t
        total, weight = 0.0, 0.0
        for t in range(last, -1, -season):
            present = y[t] == y[t]
            if present:
                total, weight = MEMORY * total, MEMORY * weight
            pattern[t] = (pattern[t] + total) / max(weights[t] + weight, 1.0)
            if present:
                total, weight = total + (y[t] - trend[t]), weight + 1.0


@subroutine
def fill_gaps(y: Floats, season: int) -> Floats:
    """A complete copy: the local seasonal pattern plus straight lines through the seasonally adjusted values.

    With fewer than two seasons of values only the lines are used. A series that is never negative stays so, and
    a positive one stays positive. One with no values stays NaN.
    """
    n, filled = y.size, np.empty(y.size)
    count = interpolate(y, filled)
    if count == n or season < 2 or count < 2 * season:
        return filled
    trend, pattern, adjusted = np.empty(n), np.empty(n), np.empty(n)
    least = np.inf
    for t in range(n):
        least = min(least, filled[t])
    floor = 0.5 * least if least >= 0 else -np.inf
    for _ in range(PASSES):
        cycle_average(filled, season, trend)
        _local_pattern(y, trend, season, pattern, adjusted)
        for t in range(n):
            adjusted[t] = y[t] - pattern[t]
        interpolate(adjusted, trend)
        for t in range(n):
            if y[t] != y[t]:
                filled[t] = max(trend[t] + pattern[t], floor)
    return filled


@kernel
def fill_batch(values: Floats, offsets: Ints, seasons: Ints) -> Floats:
    """`fill_gaps` for every series."""
    out = np.empty(values.size)
    for i in range(offsets.size - 1):
        filled = fill_gaps(values[offsets[i] : offsets[i + 1]], seasons[i])
        for t in range(filled.size):
            out[offsets[i] + t] = filled[t]
    return out
