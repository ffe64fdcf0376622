"""The recent history of one series in units of its own size, as it is and with its accidents tamed.

Nothing here decides a forecast. The network is offered candidates from both versions, and weighs them.
"""

import math
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats
from lagwise.kernels.pretrained.windows import at, blank, clip, known_or, quantile
from lagwise.kernels.runtime.compiler import inner_loop, subroutine

LIFT = 0.03  # of a usual value, added so that ratios of zeros are defined
WIDEST = 1e8  # in usual values
UNLIKELY = 0.05  # a run of zeros that chance would give this rarely is an outage


class History(NamedTuple):
    """It ends with a value. A value y of the series is `y / unit + lift` here, and so above zero."""

    raw: Floats
    tamed: Floats  # lone wild values drawn in; NaN before a launch and during an outage
    first: int  # the slot of the series where this starts
    unit: float
    lift: float
    short: int  # the short cycle, such as 7 for days and 24 for hours; 1 if there is none
    long: float  # the long one, such as 365.25 for days, 168 for hours and 12 for months; 1 if there is none
    launch: int  # the first value that is not zero
    live: int  # the slots up to the last tamed value
    zeros: float  # their share since the launch, outages apart


@inner_loop
def context(short: int, long: float) -> int:
    """How many slots it looks back: eight weeks of hours, five years of days, eight of weeks, twelve of months."""
    cycle = int(round(long))
    if short > 7:
        return max((8 if short < 100 else 5) * cycle, 16 * short)
    return int(5.2 * cycle) if cycle > 80 else max(min(12 * cycle, 420), 120, 60 * short)


@inner_loop
def long_lag(short: int, long: float, cycles: int) -> int:
    """The slots in that many long cycles. Years of days are rounded to whole weeks."""
    step = short if short <= 7 and long > 100 else 1
    return int(round(cycles * long / step)) * step


@subroutine
def read_history(y: Floats, short: int, long: float, tame: bool) -> History:
    end = len(y)
    while np.isnan(y[end - 1]):
        end -= 1
    first = max(end - context(short, long), 0)
    while np.isnan(y[first]):
        first += 1
    unit = _usual_size(y, first, end, max(40, 2 * short))
    raw = np.empty(end - first)
    depth = 0.0
    launch = len(raw)
    for t in range(len(raw) - 1, -1, -1):
        raw[t] = clip(y[first + t] / unit, -WIDEST, WIDEST)
        if abs(raw[t]) > 0:
            depth = max(depth, -raw[t])
            launch = t
    launch %= len(raw)
    # The deeper a series goes below zero, the higher it is lifted, and the more its ratios act like differences.
    lift = LIFT + 4 * depth
    tamed = blank(len(raw))
    for t in range(len(raw)):
        raw[t] += lift
        if t >= launch:
            tamed[t] = raw[t]
    lag = long_lag(short, long, 1)
    blank_outages(raw, tamed, lift, launch, short, lag)
    live = len(raw)
    while np.isnan(tamed[live - 1]):
        live -= 1
    zeros = zero_share(tamed, lift, launch, live)
    if tame:
        tamed = _drawn_in(tamed, live, short, lag, 3 * zeros)
    return History(raw, tamed, first, unit, lift, short, long, launch, live, zeros)


@subroutine
def _usual_size(y: Floats, first: int, end: int, most: int) -> float:
    """The upper quartile of the latest values that are not zero."""
    room = np.empty(most)
    count = 0
    for t in range(end - 1, first - 1, -1):
        if abs(y[t]) > 0:
            room[count] = abs(y[t])
            count += 1
            if count == most:
                break
    return known_or(quantile(room, count, 0.75), 1e-300)


@inner_loop
def zero_share(x: Floats, zero: float, start: int, stop: int) -> float:
    zeros = count = 0.0
    for t in range(max(start, 0), stop):
        zeros += x[t] == zero
        count += not np.isnan(x[t])
    return zeros / count


@inner_loop
def blank_outages(raw: Floats, tamed: Floats, zero: float, launch: int, short: int, lag: int) -> None:
    """Blank each run of zeros that is too long for chance, unless the series was also zero a cycle away."""
    count = len(raw) - launch
    zeros = zero_share(raw, zero, launch, len(raw)) * count
    start = launch
    while start < len(raw):
        stop = start
        while stop < len(raw) and raw[stop] == zero:
            stop += 1
        run = stop - start
        if 1 < run < count:
            chance = (max(zeros - run, 0) + 0.5) / (count - run + 1)
            if (count - run) * chance**run < UNLIKELY:
                for t in range(start, stop):
                    recurs = lag > 1 and _zero_nearby(raw, zero, launch, t, lag)
                    if not (recurs or (run < short and _zero_nearby(raw, zero, launch, t, short))):
                        tamed[t] = np.nan
        start = stop + 1


@inner_loop
def _zero_nearby(raw: Floats, zero: float, launch: int, t: int, lag: int) -> bool:
    return (t - lag >= launch and raw[t - lag] == zero) or at(raw, t + lag) == zero


@subroutine
def _drawn_in(x: Floats, live: int, short: int, lag: int, slack: float) -> Floats:
    """Hold each value near its neighbours in time and in the short cycle, or near itself a long cycle away."""
    room = np.empty(64)
    count = 0
    for t in range(live - 1, max(live - 1 - len(room), 0), -1):
        if not np.isnan(x[t] + x[t - 1]):
            room[count] = abs(x[t] - x[t - 1]) / max(x[t], x[t - 1])
            count += 1
    usual_change = known_or(quantile(room, count, 0.6), 1.0)
    result = x.copy()
    for t in range(live):
        if np.isnan(x[t]) or max(abs(x[t] - at(x, t - 1)), abs(x[t] - at(x, t - 2))) < usual_change * x[t]:
            continue
        low, high = _neighbours(x, t, short)
        if not low <= high:
            continue
        margin = high - low + 3 * usual_change * high + slack
        if low - margin <= x[t] <= high + margin:
            continue
        reach = 1 if lag > 13 else 0
        for side in (-lag, lag):
            side *= 2 if np.isnan(at(x, t + side)) else 1
            for u in range(t + side - reach, t + side + reach + 1):
                if lag > 1 and not np.isnan(at(x, u)):
                    low, high = min(low, 0.7 * x[u]), max(high, 1.4 * x[u])
        result[t] = clip(x[t], low - margin, high + margin)
    return result


@inner_loop
def _neighbours(x: Floats, t: int, short: int) -> tuple[float, float]:
    """The second lowest and the second highest of them, so that two wild values do not vouch for each other."""
    lowest = low = math.inf
    highest = high = -math.inf
    far = max(short, 3)
    for away in (1, 2, far, 2 * short if short > 2 else 4):
        for u in (t - away, t + away):
            value = at(x, u)
            if not np.isnan(value):
                low, lowest = min(low, max(value, lowest)), min(lowest, value)
                high, highest = max(high, min(value, highest)), max(highest, value)
    return low, high
