"""Taming lone wild values, while following level shifts and leaving recurring peaks alone.

Only observed values count as evidence. A positive series is judged on logs.
"""

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.kernels.runtime.compiler import inner_loop, kernel, subroutine
from lagwise.kernels.series.steps import all_positive

WILD = 6.0  # in standard deviations of a change
SHIFT = 4.0
LEAST_RATIO = 0.25  # in logs: however smooth a positive series is, a smaller move is not wild
FEWEST_VALUES = 6
NEIGHBOURS = 6  # a value near any of this many before it is no surprise, and a shift must last as long


@inner_loop
def _change(z: Floats, now: int, before: int, lag: int) -> float:
    """From `before` to `now`, less the same change `lag` slots earlier unless that is 0. NaN if unknown."""
    if not lag:
        return z[now] - z[before]
    return z[now] - z[before] - z[now - lag] + z[before - lag] if before >= lag and now - lag < len(z) else np.nan


@inner_loop
def _spread(z: Floats, at: Ints, lag: int) -> float:
    """A deviation of the changes before the last, which a few spikes cannot inflate. Infinite if they are too few."""
    limit = np.inf
    for _ in range(4):
        total, count = 0.0, 0
        for k in range(1, len(at) - 1):
            size = abs(_change(z, at[k], at[k - 1], lag))
            if size == size:
                total, count = total + min(size, limit), count + 1
        if count < (8 if lag else 1):
            return np.inf
        limit = 4 * total / count
    return 1.25 * limit / 4


@inner_loop
def _surprise(z: Floats, at: Ints, k: int, last: int, season: int, seasonal: bool) -> tuple[float, bool]:
    """The part of value k that no value up to `last` explains, alone or with the same change in a nearby season.

    Also whether any nearby season had that change to compare with.
    """
    least, compared = _change(z, at[k], at[last], 0), False
    for earlier in range(max(last - NEIGHBOURS + 1, 0), last + 1):
        for cycles in range(-2 * (season > 1), 3 * (season > 1) + 1):
            change = _change(z, at[k], at[earlier], cycles * season)
            compared = compared or (cycles != 0 and change == change)
            if (cycles or not seasonal) and abs(change) < abs(least):
                least = change
    return least, compared


@inner_loop
def _excess(z: Floats, at: Ints, k: int, before: int, season: int) -> float:
    """Value k less what value `before` and the latest season that ended by then would make of it."""
    cycles = (at[k] - at[before] - 1) // max(season, 1) + 1
    change = _change(z, at[k], at[before], cycles * season)
    return change if change == change else _change(z, at[k], at[before], 0)


@inner_loop
def _lasting_shift(z: Floats, at: Ints, k: int, season: int) -> float:
    """The size of the jump at value k if the values after it all keep to the new level, and otherwise 0."""
    first, total, stop = _excess(z, at, k, k - 1, season), 0.0, min(k + NEIGHBOURS, len(at))
    for later in range(k, stop):
        excess = _excess(z, at, later, k - 1, season)
        if not 0.5 < excess / first < 1.6:
            return 0.0
        total += excess
    return total / (stop - k)


@subroutine
def _tame(y: Floats, season: int, cautious: bool, known: int, factors: Floats, additions: Floats) -> None:
    z, at, n, logs, largest = np.empty(len(y)), np.empty(len(y), np.int64), 0, all_positive(y), 0.0
    for t in range(len(y)):
        z[t], at[n] = np.log(y[t]) if logs else y[t], t
        n += y[t] == y[t]
    at = at[:n]
    for k in range(1, n - 1):
        largest = max(largest, abs(_change(z, at[k], at[k - 1], 0)))
    if n < FEWEST_VALUES or not (largest or logs):  # the first demand ever is news, not noise
        return
    plain, adjusted = _spread(z, at, 0), _spread(z, at, season) if season > 1 else np.inf
    spread, cycle = min(plain, adjusted), season if adjusted < plain else 0
    wild = max(WILD * spread * (1 + 20 / n**2), LEAST_RATIO * logs, (1.5 if logs else 5.0) * largest * cautious)
    for k in range(n - 1 if cautious else 1, n):
        t, new = at[k], at[k] >= known - 1
        if abs(z[t] - z[at[k - 1]]) <= (SHIFT * spread if new else wild) and not (new and cycle):
            continue
        surprise, compared = _surprise(z, at, k, k - 1, season, cycle > 0)
        lone = k == n - 1 or abs(_surprise(z, at, k + 1, k - 1, season, cycle > 0)[0]) < 0.4 * abs(surprise)
        if lone and abs(surprise) > wild and (compared or season == 1 or k == n - 1):
            z[t] += (spread if surprise > 0 else -spread) - _excess(z, at, k, k - 1, cycle)
            tamed = np.exp(z[t]) if logs else z[t]
            y[t] = tamed if y[t] < 0 else max(tamed, 0.0)
        elif new and k < n - 1 and abs(surprise) > min(wild, SHIFT * spread):
            shift = _lasting_shift(z, at, k, cycle)
            factor, addition = (np.exp(shift), 0.0) if logs else (1.0, shift)
            for later in range(t, len(y) if shift else t):
                z[later], y[later] = z[later] - shift, (y[later] - addition) / factor
                factors[later], additions[later] = factors[later] * factor, additions[later] + addition


@kernel
def without_spikes(values: Floats, offsets: Ints, seasons: Ints, cautious: Bools, known: Ints) -> Floats:
    """Three rows: the values with each spike drawn in and each new shift taken out; a factor, and an addition.

    A spike is a wild jump that the next value takes back, or a wild last value. In a `cautious` series, where jumps
    may have causes, it is only a last value whose jump dwarfs every earlier one. A new shift is a jump that lasts,
    after the `known` slots that the models were fitted to. Their parameters may be too sluggish to follow it, so
    the factor and the addition put it back into their forecasts.
    """
    result = np.zeros((3, len(values)))
    for t in range(len(values)):
        result[0, t], result[1, t] = values[t], 1.0
    for i in range(len(seasons)):
        first, end = offsets[i], offsets[i + 1]
        while first < end and values[first] != values[first]:
            first += 1
        _tame(result[0][first:end], seasons[i], cautious[i], known[i], result[1][first:], result[2][first:])
    return result
