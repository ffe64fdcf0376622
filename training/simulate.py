"""Simulated business series in their ordinary course: levels, seasons, dates, promotions and noise.

What befalls a series near the origin of a forecast is in `events.py`.
"""

import math

import numpy as np
from numba import njit
from numpy.random import normal, poisson, randint, random

from lagwise.arrays import Floats, Ints

jit = njit(cache=True, error_model="numpy", nogil=True)
# The columns of the daily table of dates.
_DATE, _DAY_OF_MONTH, _TO_MONTH_END, _FROM_EASTER, _NTH_WEEKDAY, _LAST_WEEKDAY, _ISO, _WORKING_DAY = range(8)


@jit
def seed(number: int) -> None:
    np.random.seed(number)


@jit
def between(low: float, high: float) -> float:
    """Evenly on a log scale."""
    return low * math.exp(random() * math.log(high / low))


@jit
def chance(probability: float) -> bool:
    return random() < probability


@jit
def _shape(points: int, size: float, peaks: int) -> Floats:
    """The log of a cycle: a few waves, and peaks or dips that build up and fall away."""
    x, shape = np.arange(points) / points, np.zeros(points)
    roughness = 0.5 + 1.5 * random()
    for k in range(1, min(points // 2, 1 if chance(0.2) else randint(1, 9)) + 1):
        shape += size * normal() * np.cos(2 * np.pi * (k * x + random())) / k**roughness
    for _ in range(peaks):
        away = (x - randint(points) / points + 0.5) % 1 - 0.5
        width = between(0.2 / points + 0.004, 0.08 + 0.2 / points)
        widths = np.where(away > 0, width * between(0.02, 1.0), width)
        shape += np.log(1 + (between(0.1, 5.0) if chance(0.8) else -random()) * np.exp(-np.abs(away) / widths))
    return shape


@jit
def _holiday_factor() -> float:
    return 0.0 if chance(0.3) else between(0.2, 0.9) if chance(0.55) else between(1.2, 5.0)


@jit
def _daily_pattern(dates: Ints) -> Floats:
    """Factors for a run of real days: the time of year, and holidays and paydays of every kind."""
    factors = np.ones((8, 448))
    if chance(0.8):
        factors[_DATE, :372] = np.exp(_shape(372, between(0.02, 0.6), randint(3) if chance(0.4) else 0))
    if chance(0.25):  # a run-up to Christmas, or to some other day
        last, width, height = 361 + randint(4) if chance(0.7) else randint(372), between(4, 30), between(0.2, 4.0)
        for before in range(120):
            factors[_DATE, (last - before) % 372] *= 1 + height * math.exp(-before / width)
    if chance(0.5):
        for day in (365, 0, randint(372), randint(372), 366, 364):
            if chance(0.6):
                factors[_DATE, day] *= _holiday_factor()
        for kind in (_NTH_WEEKDAY, _LAST_WEEKDAY):
            for _ in range(randint(3)):
                factors[kind, 35 * randint(12) + 5 * randint(5) + (randint(4) if kind == _NTH_WEEKDAY else 0)] *= (
                    _holiday_factor()
                )
    if chance(0.2):
        factors[_FROM_EASTER, 52 - randint(1, 15) : 52] *= between(1.1, 2.5)
        for day in (50, 52, 53, 91, 102):
            if chance(0.5):
                factors[_FROM_EASTER, day] *= _holiday_factor()
    if chance(0.3):
        kind = (_DAY_OF_MONTH, _DAY_OF_MONTH, _TO_MONTH_END, _WORKING_DAY)[randint(4)]
        for _ in range(randint(1, 3)):
            first = 0 if chance(0.6) else 11 if kind == _WORKING_DAY else randint(28)
            height, width = between(0.1, 4.0), between(0.05, 5.0)
            for after in range(12):
                factors[kind, first + after] *= 1 + height * math.exp(-after / width) / max(width, 1.0)
    week = np.exp(_shape(7, between(0.03, 0.5), randint(2)))
    if chance(0.2):
        week[7 - randint(1, 3) :] = 0.0
    pattern = np.empty(len(dates))
    for t in range(len(dates)):
        pattern[t] = week[dates[t, _ISO] % 7]
        for kind in range(8):
            if dates[t, kind] >= 0:
                pattern[t] *= factors[kind, dates[t, kind]]
    return pattern


@jit
def dated_pattern(dates: Ints, starts: Ints, lengths: Ints) -> Floats:
    """The daily pattern summed over periods. `starts` are rows of the daily table."""
    daily = _daily_pattern(dates[starts[0] : starts[-1] + lengths[-1]])
    pattern = np.empty(len(starts))
    for i in range(len(starts)):
        pattern[i] = daily[starts[i] - starts[0] : starts[i] - starts[0] + lengths[i]].sum()
    return pattern / (pattern.mean() + 1e-9)


@jit
def cyclic_pattern(n: int, short: int, long: float) -> Floats:
    """Factors that repeat exactly, with no regard to dates."""
    period, pattern = round(long), np.ones(n)
    if period > 1 and chance(0.85):
        shape = np.exp(_shape(period, between(0.02, 0.7), randint(4) if chance(0.5) else 0))
        if period <= 13 and chance(0.2):  # single periods stand out
            shape = shape ** (0.3 * random())
            peak = randint(period)
            for before in range(randint(1, 4)):
                shape[peak - before] *= 1 + between(0.3, 5.0) / (1 + before)
        if period == 7 * short:  # the weekend has its own level and shape
            weekend = np.exp(normal(-0.2, 0.4) + _shape(short, between(0.02, 0.5), 0)) * (not chance(0.1))
            shape **= 0.15
            for t in range((7 - randint(1, 3) if chance(0.3) else 5) * short, period):
                shape[t] *= weekend[t % short]
        start = randint(period)
        for t in range(n):
            pattern[t] = shape[min(int(t + start - round(int((t + start) / long) * long)), period - 1)]
    if short > 1 and chance(0.9):
        day = np.exp(_shape(short, between(0.03, 0.8), randint(3)))
        if chance(0.15):
            day[: randint(1, short // 2 + 1)] = 0.0
        pattern *= day[np.arange(n) % short]
    return pattern


@jit
def only_in_season(n: int, long: float) -> Floats:
    """Sold for a part of the year, or in one period of it; or shut for one."""
    season = 1 / long if chance(0.3) and long < 60 else 1 - 1 / long if chance(0.2) else between(0.08, 0.7)
    phases = (np.arange(n) / long + (randint(round(long)) + 0.5) / long) % 1
    return (phases < season) * (0.3 + np.sin(np.pi * np.minimum(phases / season, 1.0))) ** (
        1.5 * random() * (season < 0.7)
    )


@jit
def _level(n: int, year: float, noise: float) -> Floats:
    """The log of the level: steady, or drifting, wandering, turning, jumping and swinging."""
    level = np.zeros(n)
    if chance(0.25):
        return level
    slope = normal(0.3, 1) * between(0.01, 0.25) / year * chance(0.6)
    walk = between(0.01, 0.4) / math.sqrt(year) * chance(0.65)
    turn = between(0.003, 0.1) / year**1.5 * chance(0.35)
    jumps = between(0.03, 1.5) / year * chance(0.25)
    swell, memory = noise * between(0.2, 2.0) * chance(0.45), 0.98 * random() ** 0.4
    angle = 2 * np.pi / between(2.0, 30.0) if chance(0.12) else 0.0
    now = wave = other = 0.0
    for t in range(n):
        slope = slope * (1 - 0.12 / year) + (turn * normal() if turn else 0.0)
        now += slope + (walk * normal() if walk else 0.0) + (0.4 * normal() if jumps and chance(jumps) else 0.0)
        if swell:
            wave, other = (
                wave * math.cos(angle) + other * math.sin(angle),
                other * math.cos(angle) - wave * math.sin(angle),
            )
            wave, other = memory * wave + 0.5 * swell * normal(), memory * other
        level[t] = now + wave
    return np.clip(level - np.median(level), -6, 6)


@jit
def simulate(pattern: Floats, short: int, long: float) -> Floats:
    n = len(pattern)
    year = 52.0 * long if long == 7 * short else long if long > 1 else between(1, 250)
    noise = between(0.012, 0.5) if chance(0.96) else between(1e-6, 0.01)
    level = _level(n, year, noise)
    if short > 7 and chance(0.5):  # finely measured things change smoothly
        noise *= between(0.02, 1.0)
        level = level + np.cumsum(np.cumsum(normal(0, between(0.002, 0.05) / short**1.5, n))) / (1 + n / short / 20)
    expected = np.exp(level) if chance(0.8) else np.maximum(1 + level, 0.03)
    # The strength of the pattern drifts, and differs from one cycle to the next.
    gains = 1 + between(0.02, 0.3) * chance(0.5) * normal(0, 1, int(n / max(long, 2)) + 2)
    growth, added = normal(0, 0.3) * chance(0.4) / n, chance(0.15)
    for t in range(n):
        gain = max(gains[int(t / max(long, 2))] + growth * t, 0.1)
        factor = pattern[t] ** gain if pattern[t] > 0 else 0.0
        expected[t] = max(expected[t] + factor - 1, 0.02 * factor) if added and factor else expected[t] * factor
    if chance(0.2):  # promotions and one-off orders, at random or to a rhythm
        rate, lift, rhythm = between(0.004, 0.2), between(0.2, 5), short * randint(2, 7) if chance(0.2) else 0
        length = randint(1, min(short, 7) + 1)
        for t in range(n):
            if t % rhythm == 0 if rhythm else chance(rate / length):
                expected[t : t + length] *= 1 + lift * (0.5 + random())
    errors = np.random.standard_t(5, n).clip(-6, 6) if chance(0.35) else normal(0, 1, n)
    if noise < 0.3 and chance(0.3):
        y = np.maximum(expected + noise * errors * (expected > 0) * np.median(expected), 0.0)
    else:
        y = expected * np.exp(noise * errors)
    if chance(0.25):
        return as_counts(y, between(0.04, 100))
    return np.round(y * between(100, 1e5)) if noise > 0.01 else y


@jit
def textbook(pattern: Floats) -> Floats:
    """Steady noise, a line, a random walk or an autoregression, perhaps with a pattern that never changes."""
    n, kind = len(pattern), random()
    noise = between(0.02, 0.3) if chance(0.88) else 0.0
    errors, level = noise * normal(0, 1, n), np.ones(n)
    if 0.62 < kind < 0.8:
        level += between(0.1, 5) * (np.arange(n) / n if chance(0.7) else 1 - np.arange(n) / n)
    elif kind >= 0.8:
        memory = 1.0 if chance(0.6) else 1.6 * random() - 0.65
        for t in range(1, n):
            errors[t] += memory * errors[t - 1]
        errors *= min(1 / (np.abs(errors).max() + 1e-9) * between(0.1, 0.7), 1.0)
    if chance(0.45) and noise:
        pattern = np.ones(n)
    y = level * pattern * (1 + errors) if chance(0.5) else (level + pattern - 1 + errors) * (pattern > 0)
    y = np.maximum(y, 0.0)
    return as_counts(level * pattern, between(0.1, 100)) if chance(0.2) and noise else y


@jit
def as_counts(y: Floats, mean: float) -> Floats:
    """Poisson numbers of orders, each of one unit, of one pack, or of a size of its own."""
    rate, pack = mean / (np.nanmean(np.abs(y)) + 1e-12), between(2, 500) // 1 if chance(0.15) else 1.0
    lumpy = between(0.2, 1.0) if mean < 3 and chance(0.3) else 0.0
    counts = y.copy()
    for t in range(len(y)):
        if not np.isnan(y[t]):
            counts[t] = pack * poisson(min(rate * max(y[t], 0.0), 1e9))
            if lumpy and counts[t]:
                counts[t] = math.ceil(counts[t] * 4 * math.exp(lumpy * normal()))
    return counts
