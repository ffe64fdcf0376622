"""A few numbers about each series, from which Auto decides what suits it."""

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.runtime.compiler import inner_loop, kernel
from lagwise.kernels.series.steps import largest

NOISE, STEADINESS, SEASONALITY, ZEROS, ZERO_PATTERN, TRAITS = range(6)
FEWEST_IN_RUNS = 12  # of zeros and of demands; sporadic demand also comes in short runs
SIGNIFICANT = 16.0  # a squared z score


@inner_loop
def _changes(y: Floats, lag: int, unit: float) -> tuple[float, float, float]:
    """The mean, the mean size and the standard deviation of the changes over a lag."""
    total, sizes, squares, count = 0.0, 0.0, 0.0, 0
    for t in range(lag, len(y)):
        change = (y[t] - y[t - lag]) / unit
        if change == change:
            total, sizes, squares, count = total + change, sizes + abs(change), squares + change**2, count + 1
    count = max(count, 1)
    return total / count, sizes / count, np.sqrt(max(squares / count - (total / count) ** 2, 0.0))


@inner_loop
def _zeros_repeat(y: Floats, lag: int) -> float:
    """How much likelier a zero is `lag` steps after a zero than after a demand."""
    zeros, demands, after_zero, after_demand = 0, 0, 0, 0
    for t in range(lag, len(y)):
        if y[t] == y[t]:
            zeros, after_zero = zeros + (y[t - lag] == 0), after_zero + (y[t - lag] == 0 and y[t] == 0)
            demands, after_demand = demands + (y[t - lag] > 0), after_demand + (y[t - lag] > 0 and y[t] == 0)
    if min(zeros, demands) < (FEWEST_IN_RUNS if lag == 1 else 2):
        return 0.0
    pattern = after_zero / zeros - after_demand / demands
    return pattern if pattern**2 * (zeros + demands) >= SIGNIFICANT else 0.0


@kernel
def measure_traits(values: Floats, offsets: Ints, seasons: Ints) -> Floats:
    """(series, TRAITS), rounded so that units cannot tip a decision.

    NOISE is the typical change beside the level; STEADINESS, the mean change over a season beside its spread;
    SEASONALITY, the typical change over a step beside that over a season; ZEROS, their share; and ZERO_PATTERN,
    how far zeros come in runs or at the same point of the season.
    """
    traits = np.empty((len(seasons), TRAITS))
    for i in range(len(seasons)):
        y = values[offsets[i] : offsets[i + 1]]
        season, unit, level, zeros, count = seasons[i] if len(y) > seasons[i] + 1 else 1, largest(y), 0.0, 0, 0
        for t in range(len(y)):
            if y[t] == y[t]:
                level, zeros, count = level + abs(y[t]) / unit, zeros + (y[t] == 0), count + 1
        _, step, step_spread = _changes(y, 1, unit)
        drift, cycle, spread = _changes(y, season, unit)
        traits[i, NOISE] = min(step_spread, spread) / (level / count + 1e-12)
        traits[i, STEADINESS], traits[i, SEASONALITY] = drift / (spread + 1e-7), (step + 1e-12) / (cycle + 1e-12)
        traits[i, ZEROS], traits[i, ZERO_PATTERN] = zeros / count, max(_zeros_repeat(y, 1), _zeros_repeat(y, season))
        for j in range(TRAITS):
            traits[i, j] = np.floor(traits[i, j] * 1e6 + 0.5) / 1e6
    return traits
