"""Guerrero's (1993) choice of the Box-Cox lambda."""

import math

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.numerics.centring import ROUNDING, largest_size
from lagwise.kernels.runtime.compiler import inner_loop, kernel

MOST_STEPS = 40
TOLERANCE = 1e-7


@inner_loop
def _blocks(y: Floats, width: int, log_means: Floats, deviations: Floats) -> int:
    """The log mean and the standard deviation of each block, counted back from the end; how many there are."""
    size, count = largest_size(y), 0
    for end in range(y.size, width - 1, -width):
        present, total, squares = 0, 0.0, 0.0
        for t in range(end - width, end):
            if y[t] == y[t]:
                present, total = present + 1, total + y[t] / size
        if present > 1 and total > 0:
            mean = total / present
            for t in range(end - width, end):
                if y[t] == y[t]:
                    squares += (y[t] / size - mean) * (y[t] / size - mean)
            deviation = math.sqrt(squares / (present - 1))
            log_means[count], deviations[count] = math.log(mean), deviation if deviation > ROUNDING * mean else 0.0
            count += 1
    return count


@inner_loop
def _slopes(log_means: Floats, deviations: Floats, count: int, lam: float) -> tuple[float, float]:
    """The first two derivatives of log(sum r^2 / (sum r)^2), with r = deviation / mean^(1 - lambda).

    That rises with the coefficient of variation of r, which Guerrero minimises.
    """
    a0 = a1 = a2 = b0 = b1 = b2 = 0.0
    for k in range(count):
        x = log_means[k]
        ratio = deviations[k] * math.exp((lam - 1.0) * x)
        a0, a1, a2 = a0 + ratio, a1 + ratio * x, a2 + ratio * x * x
        b0, b1, b2 = b0 + ratio**2, b1 + ratio**2 * x, b2 + (ratio * x) ** 2
    return 2 * (b1 / b0 - a1 / a0), 4 * (b2 / b0 - (b1 / b0) ** 2) - 2 * (a2 / a0 - (a1 / a0) ** 2)


@kernel
def guerrero_batch(values: Floats, offsets: Ints, seasons: Ints, lower: float, upper: float) -> Floats:
    """Each series' lambda. It is 1, or the nearer limit, where the series is too short or too even to tell."""
    lambdas = np.empty(seasons.size)
    for i in range(seasons.size):
        y, width = values[offsets[i] : offsets[i + 1]], max(seasons[i], 2)
        log_means, deviations = np.empty(y.size // width), np.empty(y.size // width)
        count = _blocks(y, width, log_means, deviations) if y.size > 2 * seasons[i] else 0
        low, high, lam = lower, upper, (lower + upper) / 2
        for _ in range(MOST_STEPS):  # Newton's method, kept inside a shrinking bracket
            slope, curvature = _slopes(log_means, deviations, count, lam)
            if not abs(slope) + abs(curvature) > 1e-12:
                lam = min(max(1.0, lower), upper)
                break
            low, high, previous = (low, lam, lam) if slope > 0 else (lam, high, lam)
            lam = min(max(lam - slope / curvature, lower), upper)
            if not (curvature > 0 and low <= lam <= high):
                lam = (low + high) / 2
            if abs(lam - previous) < TOLERANCE:
                break
        lambdas[i] = lam
    return lambdas
