"""Least squares for a vector autoregression, by a QR that never holds the whole matrix of lags."""

import math

import numpy as np

from lagwise.arrays import Floats, Matrix
from lagwise.kernels.numerics.least_squares import lane_rows
from lagwise.kernels.runtime.compiler import inner_loop, kernel
from lagwise.kernels.runtime.lanes import WIDTH, lane, load, splat, store

BLOCK = 12  # rows of lanes taken at a time
DEPENDENT = 1e-9  # what is left of a column, relative to its size, once those before it are taken out


@kernel
def standardise_rows(rows: Matrix, centred: bool, centre: Floats, scale: Floats) -> None:
    """Bring each row within -1 to 1, in place. One that does not vary keeps its level."""
    for i in range(len(rows)):
        low, high = np.inf, -np.inf
        for value in rows[i]:
            low, high = value if value < low else low, value if value > high else high
        centre[i] = high / 2 + low / 2 if centred and high > low else 0.0
        reach = max(high - centre[i], centre[i] - low)
        scale[i] = reach if reach > 0 else 1.0
        for t in range(rows.shape[1]):
            rows[i, t] = (rows[i, t] - centre[i]) / scale[i]


@inner_loop
def _dot(block: Floats, i: int, j: int) -> float:
    even = odd = splat(0.0)
    for t in range(0, BLOCK, 2):
        even += load(block, i * BLOCK + t) * load(block, j * BLOCK + t)
        odd += load(block, i * BLOCK + t + 1) * load(block, j * BLOCK + t + 1)
    s = even + odd
    return ((lane(s, 0) + lane(s, 1)) + (lane(s, 2) + lane(s, 3))) + (
        (lane(s, 4) + lane(s, 5)) + (lane(s, 6) + lane(s, 7))
    )


@inner_loop
def _absorb(factor: Floats, block: Floats, weights: Floats) -> None:
    """Fold a block of rows into the triangle, with a Householder reflection for each column, and leave it zero."""
    for i in range(len(factor)):
        squares = _dot(block, i, i)
        if squares > 1e-200:
            diagonal = -math.copysign(math.sqrt(factor[i, i] ** 2 + squares), factor[i, i])
            head = factor[i, i] - diagonal
            for j in range(i + 1, len(factor)):
                weights[j] = (head * factor[i, j] + _dot(block, i, j)) / (diagonal * head)
            for j in range(i + 1, len(factor)):
                weight = weights[j]
                factor[i, j] += weight * head
                for t in range(BLOCK):
                    store(block, j * BLOCK + t, load(block, j * BLOCK + t) + weight * load(block, i * BLOCK + t))
            factor[i, i] = diagonal
        for t in range(BLOCK):
            store(block, i * BLOCK + t, 0.0)


@kernel
def triangulate(rows: Matrix, k: int, p: int, factor: Matrix) -> tuple[int, int]:
    """Fill a zero `factor` with R of the QR of [terms, lag 1, ..., lag p, series] over the periods without a gap.

    `rows` holds the terms, then the k series. Returns how many periods were used, and the first column that adds
    nothing to those before it (the number of columns if there is none).
    """
    d, size, used, run = len(rows) - k, len(factor), 0, 0
    block, weights = lane_rows(size * BLOCK), np.zeros(size)
    for t in range(rows.shape[1]):
        run += 1
        for i in range(d, d + k):
            run = 0 if np.isnan(rows[i, t]) else run
        if run > p:
            row, at = used % (BLOCK * WIDTH) // WIDTH, used % WIDTH
            for i in range(d):
                block[i * BLOCK + row, at] = rows[i, t]
            for lag in range(p + 1):
                first = d + (lag - 1 if lag else p) * k
                for i in range(k):
                    block[(first + i) * BLOCK + row, at] = rows[d + i, t - lag]
            used += 1
            if used % (BLOCK * WIDTH) == 0:
                _absorb(factor, block, weights)
    _absorb(factor, block, weights)
    for j in range(size):
        squares = 0.0
        for i in range(j + 1):
            squares += factor[i, j] ** 2
        if abs(factor[j, j]) <= DEPENDENT * math.sqrt(squares):
            return used, j
    return used, size


@kernel
def back_substitute(factor: Matrix, used: int, coefficients: Matrix, covariance: Matrix, root: Matrix) -> None:
    """From the triangle, fill in the zero coefficients, the errors' covariance and the inverse of the regressors' R."""
    k, m = coefficients.shape
    for i in range(m - 1, -1, -1):
        row = root[i]
        row[i] = 1.0
        for j in range(i + 1, m):
            weight, later = factor[i, j], root[j]
            for column in range(m):
                row[column] -= weight * later[column]
        for j in range(i, m):
            row[j] /= factor[i, i]
            for series in range(k):
                coefficients[series, i] += row[j] * factor[j, m + series]
    for i in range(k):
        covariance[i, i] = 1e-30
        for j in range(k):
            for t in range(m, m + k):
                covariance[i, j] += factor[t, m + i] * factor[t, m + j] / (used - m)
