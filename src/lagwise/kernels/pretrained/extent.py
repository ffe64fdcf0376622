"""What a series' whole history, however long, says of the values that it can take."""

import math
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.kernels.runtime.compiler import kernel

FURTHEST_POINT = 4  # beyond the history, in its own ranges
RISES_OF_A_RUNNING_TOTAL = 25


class Extent(NamedTuple):
    """An entry for each series."""

    low: Floats
    high: Floats
    leeway: Floats  # how far a point may lie beyond those
    total_so_far: Floats  # the last value of a series that has risen many times and never fallen; otherwise -inf
    whole: Bools


@kernel
def measure_extent(values: Floats, starts: Ints, ends: Ints, out: Extent) -> None:
    """A series that continues the one before it is read on from there."""
    seen = count = rises = 0
    low = high = least = latest = math.nan
    fell = whole = False
    for i in range(len(starts)):
        if i == 0 or starts[i] != starts[i - 1] or ends[i] < seen:
            seen, count, rises = starts[i], 0, 0
            low, high, least, latest = math.inf, -math.inf, math.inf, math.nan
            fell, whole = False, True
        for t in range(seen, ends[i]):
            value = values[t]
            if not math.isnan(value):
                low, high = value if value < low else low, value if value > high else high
                least = value if value < least and value != 0 else least
                whole = whole and np.floor(value) == value
                rises += value > latest
                fell |= value < latest
                latest = value
                count += 1
        seen = ends[i]
        # Zeros do not count toward the range, since a slow mover's say nothing of how far it may grow.
        span = high - least if least < math.inf else 0.0
        out.leeway[i] = FURTHEST_POINT * (span + (high if high > -low else -low) / count)
        out.low[i], out.high[i], out.whole[i] = low, high, whole
        out.total_so_far[i] = latest if rises >= RISES_OF_A_RUNNING_TOTAL and not fell else -math.inf
