"""Seasonal indices from a classical decomposition, optionally shrunk harmonic by harmonic."""

import numpy as np

from lagwise.arrays import Floats
from lagwise.kernels.runtime.compiler import subroutine

LONGEST_SHRUNK = 10_000  # the transform costs the square of the season


@subroutine
def seasonal_index(y: Floats, season: int, relative: bool, shrinkage: float) -> tuple[Floats, float]:
    """The mean difference from (or ratio to) a centred moving average at each phase, and its degrees of freedom.

    y is complete. With under two cycles, the overall mean stands in for the moving average.
    """
    n, half, even = len(y), season // 2, 1 - season % 2
    short = n < 2 * season
    index, counts, window, squares = np.zeros(season), np.zeros(season), 0.0, 0.0
    for t in range(n if short else 2 * half):
        window += y[t]
    phase = 0 if short else half
    for t in range(phase, n - phase):
        if short:
            trend = window / n
        else:
            trend = (window + y[t + half] - 0.5 * even * (y[t - half] + y[t + half])) / season
            window += y[t + half] - y[t - half]
        departure = y[t] / trend - 1.0 if relative else y[t] - trend
        index[phase], counts[phase], squares = index[phase] + departure, counts[phase] + 1, squares + departure**2
        phase = phase + 1 if phase + 1 < season else 0
    mean, total = 0.0, 0.0
    for j in range(season):
        index[j] /= max(counts[j], 1.0)
        mean, total, squares = mean + index[j] / season, total + counts[j], squares - counts[j] * index[j] ** 2
    for j in range(season):
        index[j] = (index[j] - mean) / (1.0 + mean if relative else 1.0)
    freedom = season - 1.0
    if shrinkage and total > season and season <= LONGEST_SHRUNK:
        freedom = _shrink(index, shrinkage * max(squares, 0.0) / (total - season) / (total / season))
    for j in range(season if relative else 0):
        index[j] = max(index[j] + 1.0, 1e-3)
    return index, freedom


@subroutine
def _shrink(index: Floats, noise: float) -> float:
    """Keep of each harmonic the share of its power that `noise`, an index's variance, cannot explain."""
    season, freedom = len(index), 0.0
    waves, raw = np.empty((season, 2)), index.copy()
    noise *= max(1.0, np.log(season / 2) / 2)  # among many harmonics, some stand out by chance
    for j in range(season):
        waves[j, 0], waves[j, 1], index[j] = np.cos(2 * np.pi * j / season), np.sin(2 * np.pi * j / season), 0.0
    for harmonic in range(1, season // 2 + 1):
        cosine, sine, angle = 0.0, 0.0, 0
        for j in range(season):
            cosine, sine = cosine + raw[j] * waves[angle, 0], sine + raw[j] * waves[angle, 1]
            angle += harmonic if angle + harmonic < season else harmonic - season
        power, terms = (cosine**2 + sine**2) / season, 1 if 2 * harmonic == season else 2
        if power > noise:
            freedom += terms
            for j in range(season):
                index[j] += (1.0 - noise / power) * terms / season * (cosine * waves[angle, 0] + sine * waves[angle, 1])
                angle += harmonic if angle + harmonic < season else harmonic - season
    return freedom
