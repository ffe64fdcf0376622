"""Weighted, trimmed means of several forecasts."""

import numpy as np

from lagwise.arrays import Cube, Floats, Matrix
from lagwise.kernels.runtime.compiler import kernel


@kernel
def trimmed_means(values: Cube, weights: Matrix, trims: Floats) -> Floats:
    """From (members, groups, points) values and (members, groups) weights. What is not finite is left out."""
    members, groups, points = values.shape
    means, ranked, shares = np.empty((groups, points)), np.empty(members), np.empty(members)
    for group in range(groups):
        for point in range(points):
            count, total = 0, 0.0
            for member in range(members):
                value, weight, place = values[member, group, point], weights[member, group], count
                if weight > 0 and abs(value) < np.inf:
                    while place and ranked[place - 1] > value:
                        ranked[place], shares[place], place = ranked[place - 1], shares[place - 1], place - 1
                    ranked[place], shares[place], count, total = value, weight, count + 1, total + weight
            low, high, below, kept, mean = trims[group] * total, (1.0 - trims[group]) * total, 0.0, 0.0, np.nan
            for place in range(count):
                share = min(below + shares[place], high) - max(below, low)
                if share > 0:
                    mean, kept = (
                        mean + share / (kept + share) * (ranked[place] - mean) if kept else ranked[place],
                        kept + share,
                    )
                below += shares[place]
            means[group, point] = mean
    return means
