"""What the periods that share a date have in common: the same day of the year, of the month, from Easter, and so on.

A table of dates has a row for each period. Its first KINDS columns are keys, -1 for none; the last is its days.
"""

import math
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.pretrained.windows import clip
from lagwise.kernels.runtime.compiler import inner_loop, subroutine

KINDS = 8
DAYS = KINDS
KEYS = 448  # of one kind, at most
_COUNT, _SUM, _SQUARES, _LOWEST, _HIGHEST = range(5)
_LARGEST_RATIO = 30.0


class Likenesses(NamedTuple):
    tallies: Floats  # (kinds, keys, 5), of each period's ratio to the level around it
    record: Floats  # for each kind, the correlation of a ratio with the others of its key
    variance: float
    by_length: float  # from 0 to 1: how far a period's value is in proportion to its days


@subroutine
def tally_dates(values: Floats, ratios: Floats, dates: Ints) -> Likenesses:
    """`dates` starts at the first of `ratios`, and has no rows for a series without dates."""
    tallies, record = np.zeros((KINDS, KEYS if len(dates) else 0, 5)), np.zeros((3, KINDS))
    centre = squares = count = 0.0
    for t in range(len(ratios) if len(dates) else 0):
        if np.isnan(ratios[t]):
            continue
        excess = min(ratios[t], _LARGEST_RATIO) - 1
        held = clip(excess, -1.0, 2.0)
        for kind in range(KINDS):
            key = dates[t, kind]
            if key < 0:
                continue
            seen = tallies[kind, key, _COUNT]
            if seen:
                expected = clip(tallies[kind, key, _SUM] / (seen + 1), -1.0, 2.0)
                record[0, kind] += expected * held
                record[1, kind] += expected * expected
                record[2, kind] += held * held
            tallies[kind, key, _COUNT] += 1
            tallies[kind, key, _SUM] += excess
            tallies[kind, key, _SQUARES] += excess * excess
            tallies[kind, key, _LOWEST] = min(tallies[kind, key, _LOWEST], excess) if seen else excess
            tallies[kind, key, _HIGHEST] = max(tallies[kind, key, _HIGHEST], excess) if seen else excess
        centre += held
        squares += held * held
        count += 1
    correlations = np.empty(KINDS)
    for kind in range(KINDS):
        correlations[kind] = record[0, kind] / math.sqrt(record[1, kind] * record[2, kind] + 1e-30)
    return Likenesses(tallies, correlations, squares / max(count, 1.0) + 1e-20, _by_length(values, dates))


@inner_loop
def _by_length(values: Floats, dates: Ints) -> float:
    """Regress each value's ratio to its neighbours on the same ratio of their days, and shrink by the t-value."""
    products = squares = own_squares = count = 0.0
    for t in range(max(len(values) - 120, 1), len(values) - 1 if len(dates) else 0):
        longer = 2 * dates[t, DAYS] / (dates[t - 1, DAYS] + dates[t + 1, DAYS]) - 1
        larger = clip(2 * values[t] / (values[t - 1] + values[t + 1]) - 1, -0.5, 0.5)
        if not np.isnan(larger):
            products += longer * larger
            squares += longer * longer
            own_squares += larger * larger
            count += 1
    if count < 3 or products <= 0:
        return 0.0
    slope = products / squares
    error = 2 * max(own_squares - slope * products, 0.0) / (count - 1) / squares
    return min(slope, 1.0) * slope**2 / (slope**2 + 4 * error)


@inner_loop
def date_effect(likenesses: Likenesses, kind: int, key: int) -> tuple[float, float, float]:
    """The usual ratio of the periods with this key, its t-value, and their count. NaN if there were none."""
    if key < 0 or not likenesses.tallies[kind, key, _COUNT]:
        return np.nan, 0.0, 0.0
    tally = likenesses.tallies[kind, key]
    count, excess = tally[_COUNT], tally[_SUM] / tally[_COUNT]
    variance = (max(tally[_SQUARES] - count * excess * excess, 0.0) + likenesses.variance) / count
    t_value = excess / math.sqrt(variance / count)
    if count > 2:  # a mean in which the two extremes count for little
        trimmed = (tally[_SUM] - tally[_LOWEST] - tally[_HIGHEST]) / (count - 2)
        excess = 0.75 * trimmed + 0.25 * clip(excess, trimmed - 0.5, trimmed + 0.5)
    return 1 + excess, t_value, count
