"""Means and quantiles over stretches of a series. NaN is a gap, and the answer is NaN where there is nothing to see."""

import math

import numpy as np

from lagwise.arrays import Floats
from lagwise.kernels.numerics.ranks import select
from lagwise.kernels.runtime.compiler import inner_loop, subroutine


@subroutine
def blank(size: int) -> Floats:
    result = np.empty(size)
    for i in range(size):
        result[i] = np.nan
    return result


@inner_loop
def at(x: Floats, t: int) -> float:
    return x[t] if 0 <= t < len(x) else np.nan


@inner_loop
def known_or(value: float, otherwise: float) -> float:
    return otherwise if np.isnan(value) else value


@inner_loop
def clip(value: float, low: float, high: float) -> float:
    """NaN stays NaN."""
    return low if value < low else high if value > high else value


@inner_loop
def squash(value: float) -> float:
    """asinh: linear near zero, and a logarithm far from it."""
    return math.copysign(math.log(abs(value) + math.sqrt(value * value + 1)), value)


@inner_loop
def log_ratio(top: float, bottom: float) -> float:
    """Held to about -4 to 4, and 0 if both are 0."""
    return math.log((top + 0.02 * bottom + 1e-300) / (bottom + 0.02 * top + 1e-300))


@subroutine
def running(x: Floats) -> Floats:
    """The sums and counts before each slot, from which `mean` takes any stretch at once."""
    sums = np.empty((len(x) + 1, 2))
    total = count = sums[0, 0] = sums[0, 1] = 0.0
    for t in range(len(x)):
        if not np.isnan(x[t]):
            total += x[t]
            count += 1
        sums[t + 1, 0], sums[t + 1, 1] = total, count
    return sums


@inner_loop
def mean(sums: Floats, start: int, stop: int) -> float:
    start, stop = max(start, 0), min(stop, len(sums) - 1)
    if stop <= start:
        return np.nan
    return (sums[stop, 0] - sums[start, 0]) / (sums[stop, 1] - sums[start, 1])


@inner_loop
def gather(x: Floats, start: int, stop: int, room: Floats) -> int:
    """Copy a stretch's values to `room`, the latest first and as many as fit. Returns how many."""
    count = 0
    for t in range(min(stop, len(x)) - 1, max(start, 0) - 1, -1):
        if not np.isnan(x[t]) and count < len(room):
            room[count] = x[t]
            count += 1
    return count


@inner_loop
def quantile(room: Floats, count: int, share: float) -> float:
    """Of the first `count` entries, none NaN, which it reorders."""
    if count == 0:
        return np.nan
    place = share * (count - 1)
    rank = int(place)
    below = select(room, count, rank)
    if place == rank:
        return below
    above = room[rank + 1]
    for i in range(rank + 2, count):
        above = min(above, room[i])
    return below + (place - rank) * (above - below)


@inner_loop
def median(x: Floats, start: int, stop: int, room: Floats) -> float:
    return quantile(room, gather(x, start, stop, room), 0.5)


@inner_loop
def mean_change(x: Floats, lag: int, start: int, stop: int) -> float:
    """The mean size of the changes over `lag` slots that end in the stretch."""
    total = count = 0.0
    for t in range(max(start, lag), stop):
        change = abs(x[t] - x[t - lag])
        if not np.isnan(change):
            total += change
            count += 1
    return total / count
