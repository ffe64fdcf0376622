"""Rule models: Song and Chissom (1993), Chen (1996, 2002) and Yu (2005).

A row holds its order, sets and length; then each series' centres, NaN where it has fewer; then the state of each
training period. A state is the set of every series as one number, with the target's as its last digit, or -1 at a gap.
"""

import math
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.fuzzy.sets import FEWEST_PAIRS, TIE, span
from lagwise.kernels.runtime.compiler import inner_loop, subroutine

CHEN, YU, SONG_CHISSOM = range(3)
ORDER, SETS, LENGTH, CENTRES = range(4)
DEEPEST = 64
_ROUNDS = 1000


class Rules(NamedTuple):
    method: int
    orders: Ints  # of each candidate
    sets: Ints  # of each candidate; those with equal sets follow each other, to share a partition
    low: float  # the target's universe, or NaN
    high: float
    cmeans: bool
    deepen: bool
    words: bool  # forecast the set with the highest membership


@subroutine
def learn_rules(rules: Rules, candidate: int, z: Floats, row: Floats) -> int:
    n, width = z.shape
    order, k = rules.orders[candidate], rules.sets[candidate]
    states = CENTRES + width * k
    if row[SETS] != k or row[LENGTH] != n:
        # The next origin of a backtest seldom moves the sets, and then only its new periods need states.
        kept = int(row[LENGTH]) if row[SETS] == k and row[LENGTH] < n else 0
        for column in range(width):
            if _partition(rules, z, column, k, row):
                kept = 0
        _fill_states(rules, row, k, z, kept, n, row, states + kept)
    row[ORDER], row[SETS], row[LENGTH] = order, k, n
    pairs, run = 0, 0
    for t in range(n):
        run = run + 1 if row[states + t] >= 0 else 0
        pairs += run > order
        if pairs == FEWEST_PAIRS:
            break
    return pairs


@subroutine
def _partition(rules: Rules, z: Floats, column: int, k: int, row: Floats) -> bool:
    """Place a series' centres, and say whether they may have moved."""
    low, extent = span(z, column)
    first = CENTRES + column * k
    if column == z.shape[1] - 1 and not math.isnan(rules.low) and (extent > 0.0 or rules.words):
        low, extent = rules.low, rules.high - rules.low
    elif rules.cmeans and extent > 0.0:
        _cmeans(z, column, low, extent, row[first : first + k])
        return True
    moved = False
    for j in range(k):
        centre = low + extent * ((j + 0.5) / k) if extent > 0.0 or j == 0 else math.nan
        moved, row[first + j] = moved or centre != row[first + j], centre
    return moved


@subroutine
def _cmeans(z: Floats, column: int, low: float, extent: float, centres: Floats) -> None:
    """Bezdek's fuzzy c-means with fuzzifier 2, started at quantiles of the distinct values, on a scale of 0 to 1."""
    values, repeats = np.empty(z.shape[0]), np.empty(z.shape[0])
    distinct = _distinct(z, column, low, extent, values, repeats)
    k = min(centres.size, distinct)
    work = np.empty((3, k))
    for j in range(k):
        position = (j + 0.5) / k * (distinct - 1)
        below = int(position)
        centres[j] = values[below] + (position - below) * (values[below + 1] - values[below])
    for _ in range(_ROUNDS):
        if _move_centres(values, repeats, distinct, centres, work) < TIE:
            break
    _sort(centres, k)
    for j in range(centres.size):
        centres[j] = low + extent * centres[j] if j < k else math.nan


@inner_loop
def _move_centres(values: Floats, repeats: Floats, count: int, centres: Floats, work: Floats) -> float:
    """One round; returns the largest move. The rows of `work` are nearness, weights and moments."""
    k = work.shape[1]
    for j in range(k):
        work[1, j], work[2, j] = 0.0, 0.0
    for i in range(count):
        total = 0.0
        for j in range(k):
            work[0, j] = 1.0 / ((values[i] - centres[j]) ** 2 + 1e-100)  # a point on a centre belongs wholly to it
            total += work[0, j]
        share = repeats[i] / (total * total)
        for j in range(k):
            weight = share * work[0, j] * work[0, j]
            work[1, j] += weight
            work[2, j] += weight * values[i]
    moved = 0.0
    for j in range(k):
        centre = work[2, j] / work[1, j] if work[1, j] > 0.0 else centres[j]
        moved, centres[j] = max(moved, abs(centre - centres[j])), centre
    return moved


@inner_loop
def _distinct(z: Floats, column: int, low: float, extent: float, values: Floats, repeats: Floats) -> int:
    """Fill in a column's distinct values, scaled and rising, and how often each occurs. Returns their number."""
    n, count = 0, 0
    for t in range(z.shape[0]):
        if not math.isnan(z[t, column]):
            values[n] = (z[t, column] - low) / extent
            n += 1
    _sort(values, n)
    for i in range(n):
        if count and values[i] - values[count - 1] < TIE:
            repeats[count - 1] += 1.0
        else:
            values[count], repeats[count] = values[i], 1.0
            count += 1
    return count


@inner_loop
def _sort(values: Floats, n: int) -> None:
    """Shell's sort of the first n values; Numba's own sort takes seconds to compile."""
    gap = n
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for i in range(gap, n):
            value, j = values[i], i
            while j >= gap and values[j - gap] > value:
                values[j] = values[j - gap]
                j -= gap
            values[j] = value


@inner_loop
def _fill_states(rules: Rules, row: Floats, k: int, z: Floats, first: int, stop: int, out: Floats, at: int) -> None:
    """Write the states of z[first:stop] to out[at:]. A value belongs to its nearest centre, or the higher of two."""
    for t in range(stop - first):
        out[at + t] = 0.0
    for column in range(z.shape[1]):
        centres = CENTRES + column * k
        lowest, step = row[centres], row[centres + 1] - row[centres]
        per_step = 1.0 / step if step > 0.0 else 0.0
        for t in range(stop - first):
            value, place = z[first + t, column], 0.0
            if rules.cmeans:
                for j in range(centres + 1, centres + k):
                    place += value - row[j - 1] >= (0.5 - TIE) * (row[j] - row[j - 1])
            else:
                place = min(max(np.floor((value - lowest) * per_step + (0.5 + TIE)), 0.0), k - 1.0)
            out[at + t] = -1.0 if math.isnan(value) or out[at + t] < 0 else out[at + t] * k + place


@inner_loop
def infer_rules(rules: Rules, row: Floats, z: Floats, t: int, grades: Floats, memo: Floats) -> float:
    """`memo` has room for DEEPEST states, then for (key, forecast) pairs that spare a scan of the series."""
    order, k, width = int(row[ORDER]), int(row[SETS]), z.shape[1]
    if t < order:
        return math.nan
    depth = min(t, DEEPEST) if rules.deepen else order
    _fill_states(rules, row, k, z, t - depth, t, memo, 0)
    key, base = 0.0, 1.0
    for _ in range(width):
        base *= k
    for lag in range(depth - order, depth):
        if memo[lag] < 0:
            return math.nan
        key = key * base + memo[lag]
    slots = 0 if rules.deepen or key > 2.0**52 else (memo.size - DEEPEST) // 2
    slot = DEEPEST + 2 * (int(key) % slots) if slots else 0
    if slots and memo[slot] == key:
        return memo[slot + 1]
    for j in range(grades.size):
        grades[j] = 0.0
    if rules.method == SONG_CHISSOM:
        _compose(row, width, memo, grades)
    else:
        _follow(rules, row, width, memo, depth, grades)
    value = _defuzzify(rules, row, CENTRES + (width - 1) * k, int(memo[depth - 1]) % k, grades)
    if slots:
        memo[slot], memo[slot + 1] = key, value
    return value


@inner_loop
def _follow(rules: Rules, row: Floats, width: int, recent: Floats, depth: int, grades: Floats) -> None:
    """Grade the sets that have followed the recent states.

    Deepening until the occurrences agree gives the same forecast as keeping those that match furthest back.
    """
    order, k, n = int(row[ORDER]), int(row[SETS]), int(row[LENGTH])
    states = CENTRES + width * k
    longest, seen, latest = order, 0.0, recent[depth - 1]
    for t in range(order, n):
        if row[states + t - 1] != latest or row[states + t] < 0:
            continue
        match = 1
        while match < min(depth, t) and row[states + t - 1 - match] == recent[depth - 1 - match]:
            match += 1
        if rules.deepen and match == t and match == depth:  # the start of the series counts as a state
            match += depth < DEEPEST
        if match > longest:
            longest, seen = match, 0.0
            for j in range(k):
                grades[j] = 0.0
        if match == longest:
            seen += 1.0
            follower = int(row[states + t]) if width == 1 else int(row[states + t]) % k
            grades[follower] = grades[follower] + seen if rules.method == YU else 1.0


@inner_loop
def _compose(row: Floats, width: int, recent: Floats, grades: Floats) -> None:
    """Max-min composition. Sets spill half onto their neighbours, so two of them overlap by half up to two apart."""
    order, k, n = int(row[ORDER]), int(row[SETS]), int(row[LENGTH])
    states = CENTRES + width * k
    for t in range(order, n):
        strength = 1.0 if row[states + t] >= 0 else 0.0
        for lag in range(order):
            then, now = int(row[states + t - order + lag]), int(recent[lag])
            for column in range(width):
                apart = 3 if then < 0 else abs(then - now) if column == width - 1 else abs(then % k - now % k)
                strength = min(strength, 1.0 if apart == 0 else 0.5 if apart <= 2 else 0.0)
                if column < width - 1:
                    then, now = then // k, now // k
        if strength > 0.0:
            follower = int(row[states + t]) if width == 1 else int(row[states + t]) % k
            for j in range(max(follower - 1, 0), min(follower + 2, k)):
                if not math.isnan(row[states - k + j]):
                    grades[j] = max(grades[j], strength if j == follower else 0.5)


@inner_loop
def _defuzzify(rules: Rules, row: Floats, centres: int, latest: int, grades: Floats) -> float:
    """The forecast from the grades, which are scaled to peak at 1. With no rule to apply, the latest set stays."""
    k = int(row[SETS])
    peak, first, last, peaks = 0.0, 0, 0, 0
    for j in range(k):
        if grades[j] > peak:
            peak, first, peaks = grades[j], j, 0
        if grades[j] == peak:
            last, peaks = j, peaks + 1
    if peak == 0.0:
        grades[latest] = 1.0
        return row[centres + latest]
    only_peaks = rules.method == SONG_CHISSOM and last - first + 1 == peaks
    total, moment = 0.0, 0.0
    for j in range(k):
        grades[j] /= peak
        if grades[j] == 1.0 or (grades[j] > 0.0 and not only_peaks):
            total += grades[j]
            moment += grades[j] * (row[centres + j] - row[centres])
    value = row[centres] + moment / total
    if not rules.words:
        return value
    for j in range(first + 1, last + 1):  # of equally graded words, the nearest to that value, then to the latest
        nearer = abs(row[centres + first] - value) - abs(row[centres + j] - value)
        if grades[j] == 1.0 and (nearer > TIE or (nearer > -TIE and abs(j - latest) < abs(first - latest))):
            first = j
    return float(first)
