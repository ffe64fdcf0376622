"""Smoothing the size and the frequency of demand apart (Croston 1972; Teunter, Syntetos and Babai 2011)."""

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.runtime.compiler import kernel


@kernel
def run_intermittent(
    values: Floats, offsets: Ints, size_rate: float, chance_rate: float, by_interval: bool
) -> tuple[Floats, Floats]:
    """Each series' last size, chance of demand and sizes' squared coefficient of variation, (3, series); and the fits.

    Croston's method smooths the intervals between demands, from the first one. TSB smooths the chance every period,
    and starts each smoother as a plain average, so that it owes nothing to an arbitrary first value.
    """
    last, fitted = np.empty((3, len(offsets) - 1)), np.empty(len(values))
    for i in range(len(offsets) - 1):
        size, chance, interval, variation, since, periods, demands = 0.0, 0.0, 0.0, 0.0, 0, 0, 0
        for t in range(offsets[i], offsets[i + 1]):
            fitted[t] = size * chance if periods else np.nan
            if values[t] != values[t]:
                continue
            since, periods = since + 1, periods + 1
            if values[t] > 0:
                demands += 1
                if demands > 1:
                    variation += (2 * (values[t] - size) / (values[t] + size)) ** 2
                weight = 1.0 if demands == 1 else size_rate if by_interval else max(size_rate, 1 / demands)
                size += weight * (values[t] - size)
                interval += (chance_rate if demands > 1 else 1.0) * (since - interval)
                since = 0
            if not by_interval:
                chance += max(chance_rate, 1 / periods) * ((values[t] > 0) - chance)
            elif demands:
                chance = 1.0 / interval
        last[0, i], last[1, i], last[2, i] = size, chance, (variation + 0.3) / max(demands, 1)  # 0.3: one prior demand
    return last, fitted


@kernel
def run_aggregated(values: Floats, offsets: Ints, rate: float, levels: Ints) -> Floats:
    """After each slot, the mean of simple smoothing on buckets of 1 to levels[i] periods that end there.

    Each smoother starts as a plain average. A bucket's gaps are left out of its mean.
    """
    rates = np.zeros(len(values))
    for i in range(len(levels)):
        y = values[offsets[i] : offsets[i + 1]]
        smoothed = np.zeros(len(y))
        for size in range(1, levels[i] + 1):
            for t in range(len(y)):
                total, count = 0.0, 0
                for earlier in range(max(t - size + 1, 0), t + 1):
                    if y[earlier] == y[earlier]:
                        total, count = total + y[earlier], count + 1
                smoothed[t] = smoothed[t - size] if t >= size else 0.0
                if count:
                    smoothed[t] += max(rate, 1 / max((t + 1) // size, 1)) * (total / count - smoothed[t])
                rates[offsets[i] + t] += smoothed[t] / levels[i]
    return rates
