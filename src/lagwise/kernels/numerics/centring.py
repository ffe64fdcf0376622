"""Taking the units, the mean and the trend out of a series."""

import numpy as np

from lagwise.arrays import Floats
from lagwise.kernels.runtime.compiler import inner_loop

ROUNDING = 1e-13  # differences below this share of the largest value are noise from the arithmetic


@inner_loop
def largest_size(y: Floats) -> float:
    size = 0.0
    for t in range(y.size):
        if abs(y[t]) > size:
            size = abs(y[t])
    return size


@inner_loop
def standardise(y: Floats, out: Floats) -> float:
    """Fill `out` with a complete series less its mean, over its largest deviation; return that, or 0 for a constant."""
    low, high, total = np.inf, -np.inf, 0.0
    for t in range(y.size):
        low, high, total = min(low, y[t]), max(high, y[t]), total + (y[t] - y[0])
    if not high - low > ROUNDING * max(high, -low):
        for t in range(y.size):
            out[t] = 0.0
        return 0.0
    mean = y[0] + total / y.size
    scale = max(high - mean, mean - low)
    for t in range(y.size):
        out[t] = (y[t] - mean) / scale
    return scale


@inner_loop
def remove_terms(y: Floats, terms: int, out: Floats) -> bool:
    """Fill `out` with y, scaled, less nothing (0), its mean (1) or a line (2). False if no variation is left."""
    n, size = y.size, largest_size(y)
    scale = standardise(y, out)
    if scale > 0 and terms == 0:
        for t in range(n):
            out[t] = y[t] / size
    elif scale > 0 and terms == 2:
        middle, slope = 0.5 * (n - 1), 0.0
        for t in range(n):
            slope += (t - middle) * out[t]
        slope *= 12.0 / n / (n * n - 1.0)
        for t in range(n):
            out[t] -= slope * (t - middle)
        scale *= standardise(out, out)
    return scale > ROUNDING * size


@inner_loop
def cycle_average(y: Floats, season: int, out: Floats) -> None:
    """The centred moving average over one season (2 x m if m is even), continued in a straight line at both ends.

    The series is complete and has at least season + 2 values.
    """
    n, half = y.size, season // 2
    trim, share = (0.5 if season % 2 == 0 else 0.0), 1.0 / season
    total = 0.0
    for t in range(2 * half):
        total += y[t]
    for t in range(half, n - half):
        total += y[t + half]
        out[t] = (total - trim * (y[t - half] + y[t + half])) * share
        total -= y[t - half]
    last = n - half - 1
    span = min(season, last - half)
    first_slope, last_slope = (out[half + span] - out[half]) / span, (out[last] - out[last - span]) / span
    for step in range(1, half + 1):
        out[half - step] = out[half] - step * first_slope
        out[last + step] = out[last] + step * last_slope
