"""What befalls a series: stock-outs, launches, endings, shocks and slips of the keyboard; and its regressors.

To teach the network a situation, add it here. Each event starts at an age drawn evenly on a log scale, so that the
network sees enough of every stage, and its odds against the others are the same at each.
"""

import math

import numpy as np
from numpy.random import normal, randint, random

from lagwise.arrays import Floats
from training.simulate import between, chance, jit

REGRESSORS = 3


@jit
def _before(origin: int, most: float) -> int:
    return origin - int(between(1, min(most, origin) + 1))


@jit
def _scale(y: Floats, factors: Floats) -> None:
    """Counts stay counts."""
    whole = not np.nanmax(y % 1) > 0
    for t in range(len(y)):
        if factors[t] != 1:
            y[t] = np.floor(y[t] * factors[t] + random()) if whole else y[t] * factors[t]


@jit
def befall(y: Floats, origin: int, short: int, long: float) -> int:
    """Change `y` in place by one event or more. Returns where the history now starts."""
    n, start = len(y), 0
    year = 365.0 * short if long == 7 * short else long if long > 3 else 12.0
    factors = np.ones(n)
    for _ in range(1 + chance(0.25)):
        kind = random()
        if kind < 0.24:  # out of stock, or shut for a while
            for i in range(1 + (randint(4) if chance(0.4) else 0)):
                t = _before(origin, 3 * year if chance(0.6) else 8) if i == 0 else randint(n)
                factors[t : t + int(between(1, 3 + year / 16) if chance(0.93) else between(1, 3 + year / 2))] = 0
        elif kind < 0.31:  # an ending, at once or as the stock runs out
            t = _before(origin, 3 * year) if chance(2 / year) else origin - int(random() * min(3 * year, origin))
            fading = between(0.001, 0.3) * year if chance(0.5) else 1e-3
            factors[t:] *= np.maximum(1 - np.arange(1, n - t + 1) / fading, 0.0)
        elif kind < 0.49:  # a launch, which ramps up or first fills the pipeline
            t = origin - int(between(1.5, min(1.5 * year, origin) + 1))
            length = between(0.02, 0.4) * year
            first = -(random() ** 0.3) if chance(0.5) else between(1, 6)
            factors[:t] = 0
            factors[t:] *= 1 + first * np.exp(
                -np.arange(n - t) / (length if first < 0 or chance(0.25) else between(0.2, 0.6))
            )
            start = t if chance(0.4 if first < 0 else 0.8) else 0
        elif kind < 0.63:  # a shock that passes, such as a lockdown
            t, length = randint(max(origin - int(2.2 * year), 0), origin), between(0.04, 0.5) * year + 1
            depth = -(random() ** 0.5) if chance(0.75) else between(0.3, 3)
            factors[t:] *= 1 + depth * np.exp(-((np.arange(n - t) / length) ** (2 if chance(0.5) else 12)))
        elif kind < 0.72:  # a new level
            factors[max(_before(origin, 2 * year) - chance(0.8), 0) :] *= between(1.2, 3) ** (1 if chance(0.55) else -1)
        elif kind < 0.98:  # a few odd values: a one-off order, a slip of the keyboard
            for i in range(1 + (randint(3) if chance(0.3) else 0)):
                t = _before(origin, 3 * year if chance(0.7) else 4) if i == 0 else randint(origin)
                size = between(1.5, 10) if chance(0.6) else between(10, 1e4) if chance(0.6) else between(1e-3, 0.5)
                factors[t : t + 1 + (randint(1, 3) if size < 10 and chance(0.3 if short > 1 else 0.15) else 0)] *= size
        else:  # other units before
            factors[: randint(max(origin - 8, 1))] *= between(10, 1e4) ** (1 if chance(0.5) else -1)
    _scale(y, factors)
    return start


@jit
def blip(y: Floats, origin: int) -> None:
    """The last few values are odd, and it is over at once: a late delivery, a bulk order."""
    factors, size = np.ones(len(y)), between(2, 10) if chance(0.6) else between(10, 1e3)
    if chance(0.55):
        factors[origin - 1 - chance(0.7) - chance(0.15) : origin] = 0
    else:
        factors[origin - 1 - chance(0.15) : origin] = size
    _scale(y, factors)


@jit
def slow_mover(n: int) -> Floats:
    """Single units or whole packs, so that many values are exactly alike."""
    rate, single, wobble = between(0.05, 2.5), chance(0.5), between(1e-5, 0.1) if chance(0.3) else 0.0
    y = np.empty(n)
    for t in range(n):
        count = np.random.poisson(rate)
        y[t] = (min(count, 1) if single else count) * (1 + wobble * normal())
    return np.abs(y) * (1 if chance(0.6) else randint(2, 100))


@jit
def _flag(n: int, rate: float, length: int) -> Floats:
    flag, rhythm = np.zeros(n), length * randint(2, 6) if chance(0.2) else 0
    for t in range(0, n, length):
        if t % rhythm == 0 if rhythm else chance(rate):
            flag[t : t + length] = 1
    return flag


@jit
def add_regressors(y: Floats, short: int, long: float, out: Floats) -> None:
    """Fill `out`, (periods, REGRESSORS), and let the regressors act on `y`. Some do nothing, and no effect is exact."""
    n = len(y)
    logs = np.zeros(n)
    for j in range(REGRESSORS):
        kind, length = random(), short if chance(0.4) and short <= 7 else short if short > 7 else randint(1, 3)
        acts = chance(0.65)
        if j and kind < 0.25:
            x, effect = np.zeros(n), np.zeros(n)
        elif kind < 0.55:
            x = _flag(n, between(0.01, 0.4), length)
            effect = x * (between(0.05, 1.5) if chance(0.75) else -between(0.05, 1.0))
        elif kind < 0.62:  # open or shut
            x = 1 - _flag(n, between(0.01, 0.1), 1 if short <= 7 else short)
            effect, acts = (x - 1) * 40, True
        elif kind < 0.8:  # a price that is raised now and then, and cut for promotions
            x = 5 * np.exp(np.cumsum(normal(0.03, 0.05, n) * (random(n) < between(0.3, 6) / max(long, 12))))
            x *= 1 - _flag(n, between(0.02, 0.4) * chance(0.7), length) * between(0.05, 0.4) * (0.5 + random(n) / 2)
            effect = -between(0.3, 3.5) * np.log(x / x[-1])
        else:  # the weather
            x, memory = normal(0, 1, n), between(0.3, 0.9) ** (1 / max(short / 7, 1))
            for t in range(1, n):
                x[t] = memory * x[t - 1] + math.sqrt(1 - memory**2) * x[t]
            x += between(0.1, 2) * np.sin(
                2 * np.pi * (np.arange(n) / (short if short > 7 else max(long, 2)) + random())
            )
            effect = between(0.02, 0.25) * (normal() * x + chance(0.5) * normal() * np.abs(x - normal()))
        out[:, j] = x
        if acts:
            logs += effect * np.exp(between(0.03, 0.4) * normal(0, 1, n // length + 1))[np.arange(n) // length]
    _scale(y, np.exp(np.minimum(logs, 4.0)) * (logs > -8))
