"""Comparing fitted models by an information criterion."""

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.runtime.compiler import inner_loop, subroutine

MODELS, FIRST_MODEL = range(2)  # a row that averages models starts with their number
CRITERIA = ("aicc", "aic", "bic")
LEAST_WEIGHT = 0.03  # relative to the best model's


@inner_loop
def penalty(criterion: int, parameters: float, n: float) -> float:
    """What criterion number `criterion` adds to minus twice the log-likelihood."""
    if criterion == 0:
        return 2 * parameters * n / (n - parameters - 1) if n > parameters + 1 else np.inf
    return parameters * (2.0 if criterion == 1 else np.log(n))


@subroutine
def akaike_weights(scores: Floats, best: int, most: int) -> tuple[Ints, Floats]:
    """Up to `most` of the models with the lowest scores, in order from `best`, and their weights."""
    ranked, weights, left = np.empty(most, np.int64), np.empty(most), scores.copy()
    count, total, next_best, weight = 0, 0.0, best, 1.0
    while count < most and weight >= LEAST_WEIGHT:
        ranked[count], weights[count], left[next_best] = next_best, weight, np.inf
        count, total = count + 1, total + weight
        for i in range(len(left)):
            if left[i] < left[next_best]:
                next_best = i
        weight = np.exp(0.5 * (scores[best] - left[next_best]))
    for place in range(count):
        weights[place] /= total
    return ranked[:count], weights[:count]
