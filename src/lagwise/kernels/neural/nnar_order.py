"""Whether a neural autoregression should difference a series, and how many lags it needs."""

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.numerics.centring import standardise
from lagwise.kernels.runtime.compiler import inner_loop, kernel
from lagwise.kernels.series.gaps import fill_gaps
from lagwise.kernels.series.unit_roots import kpss_statistic

MAX_AUTOMATIC_LAGS = 24
KPSS_AT_1_PERCENT = 0.739


@inner_loop
def _adjust(z: Floats, season: int) -> None:
    """Standardise and, given three cycles, take out the mean of each period of the season."""
    standardise(z, z)
    cycle = season if len(z) >= 3 * season else 1
    for phase in range(cycle):
        total, count = 0.0, 0
        for t in range(phase, len(z), cycle):
            total, count = total + z[t], count + 1
        for t in range(phase, len(z), cycle):
            z[t] -= total / count


@inner_loop
def _order(forward: Floats, backward: Floats, most: int) -> int:
    """The order of linear autoregression with the least AICc, by Burg's recursion on two copies of the series."""
    n, variance, least, best = len(forward), 1.0, np.inf, 1
    for order in range(1, most + 1):
        cross, squares = 0.0, 0.0
        for t in range(order, n):
            cross += forward[t] * backward[t - order]
            squares += forward[t] ** 2 + backward[t - order] ** 2
        if squares < 1e-16 * n:
            break
        partial = 2.0 * cross / squares
        for t in range(order, n):
            ahead, behind = forward[t], backward[t - order]
            forward[t], backward[t - order] = ahead - partial * behind, behind - partial * ahead
        variance *= 1.0 - partial * partial
        score = n * np.log(max(variance, 1e-12)) + 2.0 * order * n / (n - order - 1)
        if score < least:
            least, best = score, order
    return best


@kernel
def choose_orders(values: Floats, offsets: Ints, seasons: Ints, difference: int) -> tuple[Ints, Ints]:
    """Each series' lags and differences. `difference` is 0, 1, or -1 to let the KPSS test decide."""
    lags, differences = np.empty(len(seasons), np.int64), np.empty(len(seasons), np.int64)
    for s in range(len(seasons)):
        y, season = values[offsets[s] : offsets[s + 1]], seasons[s]
        levels, changes, observed, pairs = fill_gaps(y, season), np.empty(len(y) - 1), 1, 0
        for t in range(1, len(y)):
            changes[t - 1] = levels[t] - levels[t - 1]
            observed, pairs = observed + (not np.isnan(y[t])), pairs + (not np.isnan(y[t] - y[t - 1]))
        _adjust(levels, season)
        _adjust(changes, season)
        wanders = kpss_statistic(levels, int(3 * np.sqrt(len(y)) / 13)) > KPSS_AT_1_PERCENT
        differences[s] = difference if difference >= 0 else wanders and pairs >= max(8, observed // 3)
        z, count = (changes, pairs) if differences[s] else (levels, observed)
        lags[s] = _order(z, z.copy(), min(int(10 * np.log10(len(y))), count // 4, MAX_AUTOMATIC_LAGS))
        if differences[s] and season <= min(MAX_AUTOMATIC_LAGS, count // 3):
            lags[s] = max(lags[s], season)  # only a whole cycle of changes tells the trend from the season
    return lags, differences
