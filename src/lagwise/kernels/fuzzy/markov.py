"""The first-order fuzzy Markov model. A row holds each series' lowest node, each one's step, and the matrix."""

import math
from typing import NamedTuple

from lagwise.arrays import Floats
from lagwise.kernels.fuzzy.sets import centre_of_gravity, complete, locate, span
from lagwise.kernels.runtime.compiler import inner_loop

LOWS, STEPS, RELATION = range(3)  # where each block starts, in units of the number of series


class Markov(NamedTuple):
    nodes: int


@inner_loop
def learn_markov(markov: Markov, candidate: int, z: Floats, row: Floats) -> int:
    """RM[a, b] = max_t min(F[t-1, a], F[t, b]), where F joins the memberships of all series."""
    width, m = z.shape[1], markov.nodes
    for column in range(width):
        low, extent = span(z, column)
        row[LOWS * width + column], row[STEPS * width + column] = low, extent / (m - 1)
    for cell in range((width * m) ** 2):
        row[RELATION * width + cell] = 0.0
    pairs = 0
    for t in range(1, z.shape[0]):
        if not (complete(z, t - 1) and complete(z, t)):
            continue
        pairs += 1
        for source in range(width):
            a, above_a = locate(z[t - 1, source], row[LOWS * width + source], row[STEPS * width + source], m)
            for target in range(width):
                b, above_b = locate(z[t, target], row[LOWS * width + target], row[STEPS * width + target], m)
                for i in range(2):
                    for j in range(2):
                        cell = RELATION * width + (source * m + a + i) * width * m + target * m + b + j
                        both = min(above_a if i else 1.0 - above_a, above_b if j else 1.0 - above_b)
                        row[cell] = max(row[cell], both)
    return pairs


@inner_loop
def infer_markov(markov: Markov, row: Floats, z: Floats, t: int, grades: Floats, memo: Floats) -> float:
    """G[b] = max_a min(F[t-1, a], RM[a, b]) on the target's nodes; the last value if all of that is 0."""
    width, m = z.shape[1], markov.nodes
    if t < 1 or not complete(z, t - 1):
        return math.nan
    for b in range(m):
        grades[b] = 0.0
    for source in range(width):
        a, above = locate(z[t - 1, source], row[LOWS * width + source], row[STEPS * width + source], m)
        for i in range(2):
            cells = RELATION * width + (source * m + a + i) * width * m + (width - 1) * m
            for b in range(m):
                grades[b] = max(grades[b], min(above if i else 1.0 - above, row[cells + b]))
    target = width - 1
    value = centre_of_gravity(grades, row[LOWS * width + target], row[STEPS * width + target])
    return z[t - 1, target] if math.isnan(value) else value
