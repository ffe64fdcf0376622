"""Finding a series' season from its values.

A candidate is judged by how much a fixed seasonal pattern improves an AR(2) for the detrended series. The
autoregression absorbs wandering and irregular cycles, which fool a test on the autocorrelations.
"""

import math

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.numerics.centring import cycle_average, standardise
from lagwise.kernels.runtime.compiler import inner_loop, kernel
from lagwise.kernels.series.gaps import interpolate

# Evidence is roughly -log(p). The calendar's seasons need little of it, and any other length needs much.
CALENDAR = np.array([4, 7, 12, 24, 52, 48, 96, 144, 168, 288, 336, 365, 1440])
CALENDAR_BAR = np.array([3.5, 6.0, 3.5, 6.0, 5.0, 9.0, 9.0, 9.0, 9.0, 9.0, 9.0, 6.0, 9.0])
OTHER_BAR = 14.0
LONGEST_OTHER = 400
RECENT = 1200  # values that a candidate is judged on, or CYCLES of its cycles if that is more
CYCLES = 6


@inner_loop
def _bar(season: int) -> float:
    for k in range(CALENDAR.size):
        if CALENDAR[k] == season:
            return CALENDAR_BAR[k]
    return OTHER_BAR


@inner_loop
def _unexplained(z: Floats, season: int, least_partial: float, means: Floats) -> float:
    """The squared errors of an AR(2) for z less its mean at each point of the season."""
    n = z.size
    for phase in range(season):
        total, count = 0.0, 0
        for t in range(phase, n, season):
            total, count = total + z[t], count + 1
        means[phase] = total / count
    first, second = z[0] - means[0], z[1] - means[1 % season]
    c0, c1, c2, back1, back2, phase = 1e-20 * n, 0.0, 0.0, second, first, 2 % season
    for t in range(2, n):
        e = z[t] - means[phase]
        c0, c1, c2 = c0 + e * e, c1 + e * back1, c2 + e * back2
        back1, back2, phase = e, back1, (phase + 1 if phase + 1 < season else 0)
    ridge = 1e-8 * c0  # an exact sine wave is an exact AR(2), but should count as a season
    lag1 = c0 - back1 * back1 + second * second + ridge
    lag2 = lag1 - back2 * back2 + first * first
    cross = c1 - back1 * back2 + first * second
    shared, own = c2 - c1 * cross / lag1, lag2 - cross * cross / lag1
    partial = max(shared / own, least_partial)
    return max(c0 - c1 * c1 / lag1 - partial * (2.0 * shared - partial * own), 0.0) + ridge


@inner_loop
def _evidence(y: Floats, season: int, rival: int, work: Floats, means: Floats) -> float:
    """For `season` against `rival`, which divides it: Chernoff's bound on the F test's -log(p)."""
    n = min(y.size, max(RECENT, CYCLES * season))
    if n < 2 * season or n < season + 4:
        return 0.0
    recent, z = y[y.size - n :], work[:n]
    cycle_average(recent, season, z)
    squares = 0.0
    for t in range(n):
        z[t] = recent[t] - z[t]
        squares += z[t] * z[t]
    if squares < 1e-18 * n:
        return 0.0
    least = -0.45 if season <= 4 else -1.0  # or the AR(2) could mimic most of so short a pattern
    left = _unexplained(z, season, least, means) / _unexplained(z, rival, least, means)
    added, spare = 0.5 * (season - rival), 0.5 * max(n * (1.0 - 1.0 / season) - season - 1.0, 1.0)
    by_chance = spare / (added + spare)
    if not left < by_chance:
        return 0.0
    return added * math.log((1.0 - by_chance) / (1.0 - left)) + spare * math.log(by_chance / left)


@inner_loop
def _likeliest_other(z: Floats, detrend: bool, distance: Floats) -> int:
    """The lag at which the series comes back closest to itself, compared with how far it strays at shorter lags."""
    n, longest = z.size, min(z.size // 3, LONGEST_OTHER)
    if longest < 2:
        return 1
    slope = (z[n - 1] + z[n - 2] - z[1] - z[0]) / (2 * n - 4) if detrend else 0.0
    for k in range(longest):
        distance[k] = 0.0
    for t in range(n - longest):
        now, ahead = z[t], z[t + 1 :]
        for k in range(longest):
            change = ahead[k] - now - slope * (k + 1)
            distance[k] += change * change
    best, closest, farthest = 1, 1.0, distance[0]
    for k in range(1, longest):
        farthest = max(farthest, distance[k])
        ratio = distance[k] / farthest
        if ratio < closest * (1.0 if k < 1.5 * best else 0.7):  # a multiple has to be clearly better
            best, closest = k + 1, ratio
    return best


@inner_loop
def _find_season(y: Floats, work: Floats, means: Floats) -> int:
    best, lead = 1, 0.0
    recent = y[max(y.size - RECENT, 0) :]
    for t in range(recent.size - 1):
        work[t] = recent[t + 1] - recent[t]
    # A jagged pattern shows best in the changes. A smooth one shows in the values, though only roughly.
    jagged, smooth = _likeliest_other(work[: recent.size - 1], False, means), _likeliest_other(recent, True, means)
    reach = 1 + smooth // 40
    for k in range(-1, CALENDAR.size + 2 * reach + 1):
        season = jagged if k < 0 else CALENDAR[k] if k < CALENDAR.size else smooth + k - CALENDAR.size - reach
        if season > 1 and (0 <= k < CALENDAR.size or _bar(season) == OTHER_BAR):
            margin = _evidence(y, season, 1, work, means) - _bar(season)
            if margin > lead:
                best, lead = season, margin
    if best == 1:
        return 1
    for whole in CALENDAR:  # a smooth season fits its neighbouring lengths almost as well
        if 0 < abs(whole - best) <= whole // 40 and _evidence(y, whole, 1, work, means) > 0.8 * (lead + _bar(best)):
            best = whole
    # Candidates are detrended differently, so a season and its multiple are compared again on equal terms.
    for part in range(2, best // 2 + 1):
        if best % part == 0 and _evidence(y, best, part, work, means) < _bar(best) - _bar(part) + 3.0:
            best = part
            break
    for k in range(5):
        whole = CALENDAR[k]
        if whole > best and whole % best == 0 and _evidence(y, whole, best, work, means) > _bar(whole) + 3.0:
            best = whole
    # Of a day and a week, or a week and a year, the main season is the shorter.
    if best == 365 and _evidence(y, 7, 1, work, means) > _bar(7):
        return 7
    holds_seven = best == 365 or (best >= 168 and best % 7 == 0)  # 365 weeks are seven years
    if holds_seven and _evidence(y, best // 7, 1, work, means) > _bar(best // 7):
        return best // 7
    return best


@kernel
def find_seasons(values: Floats, offsets: Ints) -> Ints:
    """Each series' season, or 1 if it shows none. Gaps are allowed; only the recent part of a long series is read."""
    seasons = np.empty(offsets.size - 1, np.int64)
    most = min(CYCLES * CALENDAR[-1], values.size)
    series, work, means = np.empty(most), np.empty(most), np.empty(most)
    for i in range(seasons.size):
        start, end = offsets[i], offsets[i + 1]
        while end > start and values[end - 1] != values[end - 1]:
            end -= 1
        start = max(start, end - most)
        while start < end and values[start] != values[start]:
            start += 1
        y, least = series[: end - start], np.inf
        count = interpolate(values[start:end], y)
        for t in range(y.size):
            least = min(least, y[t])
        if least > 0:  # a season that grows with the level is steady in logs
            for t in range(y.size):
                y[t] = math.log(y[t] / least)
        seasons[i] = _find_season(y, work, means) if count >= 8 and standardise(y, y) > 1e-12 * (least > 0) else 1
    return seasons
