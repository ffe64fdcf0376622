"""Least squares by Gram-Schmidt."""

import numpy as np

from lagwise.arrays import Floats
from lagwise.kernels.numerics.centring import ROUNDING
from lagwise.kernels.runtime.compiler import inner_loop, subroutine

COLLINEAR = 1e-8


@inner_loop
def _mean_product(left: Floats, right: Floats, n: int) -> float:
    total = 0.0
    for t in range(n):
        total += left[t] * right[t]
    return total / max(n, 1)


@subroutine
def orthonormalise(rows: Floats, n: int) -> Floats:
    """Give the rows unit mean square and no correlation over their first n entries, in place; later entries follow.

    Returns R, with old row j = sum of R[i, j] new row i. The last row is the response: R[:, -1] holds its regression
    and the spread of what is left. A row that the earlier ones explain becomes zero, as does its R[j, j].
    Entries must be of order one.
    """
    count = len(rows)
    triangle = np.zeros((count, count))
    for j in range(count):
        row = rows[j]
        before = np.sqrt(_mean_product(row, row, n))
        for i in range(2 * j):  # twice, since once leaves rounding error behind
            other = rows[i % j]
            share = _mean_product(other, row, n)
            triangle[i % j, j] += share
            for t in range(len(row)):
                row[t] -= share * other[t]
        spread = np.sqrt(_mean_product(row, row, n))
        if spread > ROUNDING and (j == count - 1 or spread > COLLINEAR * before):
            triangle[j, j] = spread
        scale = 1.0 / spread if triangle[j, j] else 0.0
        for t in range(len(row)):
            row[t] *= scale
    return triangle


@inner_loop
def back_substitute(triangle: Floats, coefficients: Floats) -> None:
    """From coefficients of the orthonormal rows to those of the old ones, in place. A dropped row gets zero."""
    for j in range(len(coefficients) - 1, -1, -1):
        for i in range(j + 1, len(coefficients)):
            coefficients[j] -= triangle[j, i] * coefficients[i]
        coefficients[j] = coefficients[j] / triangle[j, j] if triangle[j, j] else 0.0
