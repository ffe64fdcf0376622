"""What missing values add to the ARIMA filter.

The state's covariance is that of a complete series plus A A'. Each gap adds a column to A, and each observation
shrinks A by Potter's square-root update. A step so costs O(r) for each gap that still matters, not O(r^2).
`columns[k]` holds r + 1 rows: column k's effect on the next values.
"""

from lagwise.arrays import Floats, Ints
from lagwise.kernels.numerics.polynomials import copy, divide, fill
from lagwise.kernels.runtime.compiler import inner_loop
from lagwise.kernels.runtime.lanes import Lanes, absolute, any_above, load, splat, sqrt, store, where_positive


@inner_loop
def column_capacity(gaps: int, size: int) -> int:
    return min(gaps, size + size // 4 + 2)


@inner_loop
def extend_columns(columns: Floats, active: int, size: int, ar: Floats, lags: Ints, shared: Floats) -> Lanes:
    """Extend each column by a step. Returns A A'[0, 0], and puts the rest of that column in `shared`."""
    extra = splat(0.0)
    fill(shared, 0, size, 0.0)
    for k in range(active):
        column = columns[k]
        store(column, size, 0.0)
        divide(column, size, size + 1, ar, lags)
        head = load(column, 0)
        extra += head * head
        for j in range(size):
            store(shared, j, load(shared, j) + head * load(column, j + 1))
    return extra


@inner_loop
def advance_columns(columns: Floats, active: int, size: int, correction: Floats) -> None:
    """Shift each column by a step, less its head times `correction`."""
    for k in range(active):
        column = columns[k]
        head = load(column, 0)
        for j in range(size):
            store(column, j, load(column, j + 1) - head * load(correction, j))


@inner_loop
def drop_faded(columns: Floats, active: int, size: int) -> int:
    for k in range(active - 1, -1, -1):
        if negligible(columns[k], size):
            active -= 1
            copy(columns[active], 0, columns[k], 0, size)
    return active


@inner_loop
def negligible(rows: Floats, size: int) -> bool:
    """These vectors enter the filter as squares, so 1e-7 is below rounding."""
    for j in range(size):
        if any_above(absolute(load(rows, j)), 1e-7):
            return False
    return True


@inner_loop
def compress(columns: Floats, active: int, size: int) -> int:
    """Rotate the columns into `size` of them with the same A A' (Givens)."""
    for j in range(size):
        pivot = columns[j]
        for k in range(j + 1, active):
            column = columns[k]
            a, b = load(pivot, j), load(column, j)
            norm = sqrt(a * a + b * b)
            cosine, sine = where_positive(norm - 1e-100, a / norm, 1.0), where_positive(norm - 1e-100, b / norm, 0.0)
            for i in range(j, size):
                a, b = load(pivot, i), load(column, i)
                store(pivot, i, cosine * a + sine * b)
                store(column, i, cosine * b - sine * a)
    return size
