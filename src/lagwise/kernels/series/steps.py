"""Small steps on one series that the model kernels share."""

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.numerics.centring import largest_size
from lagwise.kernels.runtime.compiler import inner_loop, subroutine


@inner_loop
def quantised(value: float) -> float:
    """Round a number of order one to 32 binary places.

    The same data in other units then give the same bits, so an optimiser takes the same path and picks the same model.
    """
    return np.floor(value * 2.0**32 + 0.5) * 2.0**-32


@inner_loop
def shortened(value: float) -> float:
    """Round to 32 significant bits (Veltkamp): `quantised` for numbers of any size."""
    scaled = value * (2.0**21 + 1.0)
    return scaled - (scaled - value)


@inner_loop
def all_positive(values: Floats) -> bool:
    for t in range(len(values)):
        if values[t] <= 0:
            return False
    return True


@inner_loop
def largest(values: Floats) -> float:
    """The largest size, gaps aside, or 1 if all are zero."""
    return largest_size(values) or 1.0


@inner_loop
def count_gaps(values: Floats) -> int:
    gaps = 0
    for t in range(len(values)):
        gaps += values[t] != values[t]
    return gaps


@inner_loop
def difference(values: Floats, n: int, lag: int, times: int) -> int:
    """Difference the first n values in place, and return how many remain."""
    for _ in range(times):
        n -= lag
        for t in range(n):
            values[t] = values[t + lag] - values[t]
    return n


@inner_loop
def without_trailing_gaps(y: Floats) -> int:
    n = len(y)
    while y[n - 1] != y[n - 1]:
        n -= 1
    return n


@inner_loop
def every_phase_observed(y: Floats, season: int) -> bool:
    for phase in range(season):
        t = phase
        while t < len(y) and y[t] != y[t]:
            t += season
        if t >= len(y):
            return False
    return True


@subroutine
def append_row(rows: Floats, offsets: Ints, index: int, row: Floats) -> Floats:
    """Write row `index` of a ragged array, and return its values, moved if they needed more room."""
    start = offsets[index]
    offsets[index + 1] = start + len(row)
    if offsets[index + 1] > len(rows):
        old, rows = rows, np.empty(2 * offsets[index + 1])
        for j in range(start):
            rows[j] = old[j]
    for j in range(len(row)):
        rows[start + j] = row[j]
    return rows
