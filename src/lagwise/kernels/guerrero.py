"""Guerrero's (1993) choice of the Box-Cox lambda."""

import math

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.centring import ROUNDING, largest_size
from lagwise.kernels.compiler import inner_loop, kernel

GOLDEN = 0.3819660112501051
STEPS = 28  # of the golden-section search, which leave lambda within 1e-5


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
def _unevenness(log_means: Floats, deviations: Floats, count: int, lam: float) -> float:
    """Rises with the coefficient of variation of deviation / mean^(1 - lambda)."""
    total, squares = 0.0, 0.0
    for k in range(count):
        ratio = deviations[k] * math.exp((lam - 1.0) * log_means[k])
        total, squares = total + ratio, squares + ratio * ratio
    return squares / (total * total)


@kernel
def guerrero_batch(values: Floats, offsets: Ints, seasons: Ints, lower: float, upper: float) -> Floats:
    """Each series' lambda. It is 1, or the nearer limit, where the series is too short or too even to tell."""
    lambdas = np.empty(seasons.size)
    for i in range(seasons.size):
        y, width = values[offsets[i] : offsets[i + 1]], max(seasons[i], 2)
        log_means, deviations = np.empty(y.size // width), np.empty(y.size // width)
        count = _blocks(y, width, log_means, deviations) if y.size > 2 * seasons[i] else 0
        low, high, best = lower, upper, lower + GOLDEN * (upper - lower)
        least = _unevenness(log_means, deviations, count, best)
        if not abs(_unevenness(log_means, deviations, count, best + 1.0) - least) > 1e-12 * least:
            lambdas[i] = min(max(1.0, lower), upper)
            continue
        for _ in range(STEPS):
            trial = best + GOLDEN * (high - best if high - best > best - low else low - best)
            value = _unevenness(log_means, deviations, count, trial)
            if value < least:
                best, trial, least = trial, best, value
            low, high = (trial, high) if trial < best else (low, trial)
        lambdas[i] = best
    return lambdas
