"""Sample paths, as normal scores and then as values."""

import math

from lagwise.arrays import Cube, Floats, Matrix
from lagwise.kernels.runtime.compiler import kernel


@kernel
def mix_scores(draws: Matrix, kept: Floats, shares: Floats, out: Matrix) -> None:
    """out[path, k] = sqrt(w) x + sqrt(1 - w) e, where w is shares[k] and x keeps kept[k - 1] of its last value.

    `draws` is (2 steps, paths): for each step, what is new in x and then e. It is written over.
    """
    for k in range(len(shares)):
        lasting, fresh = draws[2 * k], draws[2 * k + 1]
        if k:
            earlier, old, new = draws[2 * k - 2], kept[k - 1], math.sqrt(1 - kept[k - 1] ** 2)
            for path in range(len(out)):
                lasting[path] = old * earlier[path] + new * lasting[path]
        of_lasting, of_fresh = math.sqrt(shares[k]), math.sqrt(1 - shares[k])
        for path in range(len(out)):
            out[path, k] = of_lasting * lasting[path] + of_fresh * fresh[path]


@kernel
def interpolate(knots: Cube, grid: Floats, scores: Cube, out: Cube) -> None:
    """`knots` is (series, steps, grid), and `scores` and `out` are (series, rows, steps)."""
    for i in range(len(out)):
        for row in range(out.shape[1]):
            for step in range(out.shape[2]):
                score, below, count = scores[i, row, step], 0, len(grid) - 1
                while count > 1:  # a bisection without branches, which random scores would mispredict
                    half = count // 2
                    below += half * (grid[below + half] <= score)
                    count -= half
                lower, upper = knots[i, step, below], knots[i, step, below + 1]
                out[i, row, step] = lower + (score - grid[below]) / (grid[below + 1] - grid[below]) * (upper - lower)
