"""The first-order fuzzy Markov model. A row holds each series' lowest node, each one's step, and the matrix."""

import math
from typing import NamedTuple

from lagwise.arrays import Floats
from lagwise.kernels.fuzzy.sets import centre_of_gravity, complete, locate, span
from lagwise.kernels.runtime.compiler import inner_loop


class Markov(NamedTuple):
    nodes: int


@inner_loop
def learn_markov(markov: Markov, candidate: int, z: Floats, row: Floats) -> int:
    """RM[a, b] = max_t min(F[t-1, a], F[t, b]), where F joins the memberships of all series."""
    width, m = z.shape[1], markov.nodes
    for column in range(width):
        low, extent = span(z, column)
        row[column], row[width + column] = low, extent / (m - 1)
    for cell in range((width * m) ** 2):
        row[2 * width + cell] = 0.0
    pairs = 0
    for t in range(1, z.shape[0]):
        if not (complete(z, t - 1) and complete(z, t)):
            continue
        pairs += 1
        for source in range(width):
            a, above_a = locate(z[t - 1, source], row[source], row[width + source], m)
            for target in range(width):
                b, above_b = locate(z[t, target], row[target], row[width + target], m)
                for i in range(2):
                    for j in range(2):
                        cell = 2 * width + (source * m + a + i) * width * m + target * m + b + j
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
        a, above = locate(z[t - 1, source], row[source], row[width + source], m)
        for i in range(2):
            cells = 2 * width + (source * m + a + i) * width * m + (width - 1) * m
            for b in range(m):
                grades[b] = max(grades[b], min(above if i else 1.0 - above, row[cells + b]))
    value = centre_of_gravity(grades, row[width - 1], row[2 * width - 1])
    return z[t - 1, width - 1] if math.isnan(value) else value
