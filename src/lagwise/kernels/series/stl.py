"""STL (Cleveland, Cleveland, McRae and Terpenning 1990) and MSTL (Bandara, Hyndman and Bergmeir 2021)."""

import math
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats, IntMatrix, Ints
from lagwise.kernels.numerics.centring import ROUNDING, largest_size, standardise
from lagwise.kernels.numerics.loess import Loess, smooth
from lagwise.kernels.numerics.ranks import select
from lagwise.kernels.runtime.compiler import inner_loop, kernel, subroutine
from lagwise.kernels.series.gaps import fill_gaps

SEASONAL_WINDOW = 11  # in cycles; MSTL adds 4 for each longer season


class Settings(NamedTuple):
    season: int
    seasonal: Loess
    trend: Loess
    low_pass: Loess
    inner: int  # passes for each set of robustness weights
    outer: int  # times that those weights are renewed


@inner_loop
def loess_of(window: int, degree: int) -> Loess:
    """An odd window, fitted at about ten points along its length."""
    return Loess(window | 1, degree, (window + 9) // 10)


@inner_loop
def default_settings(season: int, window: int, robust: bool) -> Settings:
    """The paper's recommendations, which are also R's."""
    trend = math.ceil(1.5 * season / (1.0 - 1.5 / window)) | 1
    inner, outer = (1, 15) if robust else (2, 0)
    return Settings(season, loess_of(window, 0), loess_of(trend, 1), loess_of(season | 1, 1), inner, outer)


@inner_loop
def _running_mean(y: Floats, count: int, window: int, out: Floats) -> None:
    total, share = 0.0, 1.0 / window
    for t in range(window - 1):
        total += y[t]
    for t in range(count - window + 1):
        out[t] = (total + y[t + window - 1]) * share
        total += y[t + window - 1] - y[t]


@inner_loop
def median(values: Floats) -> float:
    """Reorders the values."""
    middle = values.size // 2
    select(values, values.size, middle)
    below = values[middle] if values.size % 2 else -np.inf
    for i in range(middle):
        below = max(below, values[i])
    return 0.5 * (below + values[middle])


@inner_loop
def _renew_trust(y: Floats, trend: Floats, seasonal: Floats, trust: Floats) -> None:
    """Bisquare weights, which reach zero at six times the median absolute remainder."""
    for t in range(y.size):
        trust[t] = abs(y[t] - trend[t] - seasonal[t])
    inverse = 1.0 / max(6.0 * median(trust), ROUNDING * largest_size(y), 1e-300)
    for t in range(y.size):
        size = abs(y[t] - trend[t] - seasonal[t]) * inverse
        trust[t] = 1.0 if size <= 0.001 else 0.0 if size > 0.999 else (1.0 - size * size) * (1.0 - size * size)


@subroutine
def stl(y: Floats, settings: Settings, trend: Floats, seasonal: Floats) -> None:
    """Fill `trend` and `seasonal` for a complete series of at least two seasons."""
    n, m = y.size, settings.season
    cycles, first, second = np.empty(n + 2 * m), np.empty(n + 2 * m), np.empty(n + 2 * m)
    work, weights = np.empty(2 * n), np.empty(n if settings.outer else 0)
    trust = weights[:0]
    for t in range(n):
        trend[t] = 0.0
    for step in range(settings.inner * (settings.outer + 1)):
        if step and step % settings.inner == 0:
            trust = weights
            _renew_trust(y, trend, seasonal, trust)
        for t in range(n):
            first[t] = y[t] - trend[t]
        phase = 0
        while phase < m:  # without robustness weights, all cycle-subseries of one length are smoothed together
            longer = phase < n % m
            columns = 1 if trust.size else (n % m if longer else m) - phase
            count = n // m + longer
            smooth(first[phase:], count, m, columns, 1, settings.seasonal, trust[phase:], work, cycles[phase:])
            phase += columns
        _running_mean(cycles, n + 2 * m, m, first)
        _running_mean(first, n + m + 1, m, second)
        for t in range(n):
            first[t] = (second[t] + second[t + 1] + second[t + 2]) / 3.0
        smooth(first, n, 1, 1, 0, settings.low_pass, weights[:0], work, second)
        for t in range(n):
            seasonal[t] = cycles[m + t] - second[t]
            first[t] = y[t] - seasonal[t]
        smooth(first, n, 1, 1, 0, settings.trend, trust, work, trend)


@inner_loop
def strength(part: Floats, remainder: Floats) -> float:
    """1 - var(remainder) / var(part + remainder), at least 0, for the parts of a standardised series."""
    n, sum_r, sum_both, squares_r, squares_both = part.size, 0.0, 0.0, 0.0, 0.0
    for t in range(n):
        both = part[t] + remainder[t]
        sum_r, squares_r = sum_r + remainder[t], squares_r + remainder[t] * remainder[t]
        sum_both, squares_both = sum_both + both, squares_both + both * both
    spread = squares_both - sum_both * sum_both / n
    return max(0.0, 1.0 - (squares_r - sum_r * sum_r / n) / spread) if spread > 1e-24 * n else 0.0


@subroutine
def seasonal_strength(y: Floats, season: int) -> float:
    """From 0 to 1 (Wang, Smith and Hyndman 2006) for a complete series; 0 unless it has over two seasons."""
    n = y.size
    if season < 2 or n <= 2 * season:
        return 0.0
    z, trend, seasonal = np.empty(n), np.empty(n), np.empty(n)
    standardise(y, z)
    stl(z, default_settings(season, SEASONAL_WINDOW, False), trend, seasonal)
    for t in range(n):
        z[t] -= trend[t] + seasonal[t]
    return strength(seasonal, z)


@subroutine
def plain_trend(y: Floats, trend: Floats) -> None:
    """The trend of a series without a season: loess over a third of it."""
    work = np.empty(2 * y.size)
    smooth(y, y.size, 1, 1, 0, loess_of(max(y.size // 3, 7), 1), work[:0], work, trend)


@kernel
def stl_series(y: Floats, settings: Settings) -> tuple[Floats, Floats]:
    """The trend and the seasonal part of one complete series."""
    trend, seasonal = np.empty(y.size), np.empty(y.size)
    stl(y, settings, trend, seasonal)
    return trend, seasonal


@kernel
def mstl_batch(values: Floats, offsets: Ints, seasons: IntMatrix, windows: Ints, robust: bool) -> tuple[Floats, Floats]:
    """The trend, aligned with `values`, and the seasonal parts, (k, len(values)). Gaps are filled first.

    seasons[i] lists series i's k seasons, shortest first. One below 2, or that does not fit twice, gets zeros.
    windows[j] is the seasonal window of season j, usually 11 + 4 j. With k = 1 this is STL.
    """
    trend, parts = np.empty(values.size), np.zeros((windows.size, values.size))
    for i in range(offsets.size - 1):
        start, n = offsets[i], offsets[i + 1] - offsets[i]
        rest, usable = fill_gaps(values[start : start + n], seasons[i, 0]), 0
        for j in range(windows.size):
            usable += 2 <= seasons[i, j] <= n // 2
        if usable == 0:
            plain_trend(rest, trend[start : start + n])
        for step in range(windows.size * min(usable, 2)):
            j = step % windows.size
            if 2 <= seasons[i, j] <= n // 2:
                part = parts[j][start : start + n]
                for t in range(n):
                    rest[t] += part[t]
                stl(rest, default_settings(seasons[i, j], windows[j], robust), trend[start : start + n], part)
                for t in range(n):
                    rest[t] -= part[t]
    return trend, parts


@kernel
def strengths(values: Floats, offsets: Ints, part: Floats, remainder: Floats) -> Floats:
    """The strength of a part of each series, from the slots that have a remainder."""
    results = np.empty(offsets.size - 1)
    for i in range(results.size):
        start, end = offsets[i], offsets[i + 1]
        kept_part, kept_remainder = np.empty(end - start), np.empty(end - start)
        unit, count, first = 1.0 / max(largest_size(values[start:end]), 1e-300), 0, 0.0
        for t in range(start, end):
            if remainder[t] == remainder[t]:
                first = first if count else part[t]
                kept_part[count], kept_remainder[count] = (part[t] - first) * unit, remainder[t] * unit
                count += 1
        results[i] = strength(kept_part[:count], kept_remainder[:count])
    return results
