"""Which calendar columns each series gets: a stepwise regression, once the level and the season are taken out."""

import math

import numpy as np

from lagwise.arrays import BoolMatrix, Floats, Ints, Matrix
from lagwise.kernels.numerics.sweep import sweep
from lagwise.kernels.runtime.compiler import inner_loop, kernel

# When a column is used: if it varies; if the season does not explain it; if no other holiday column is; on evidence.
ASKED, DISTINCT, FALLBACK, OPTIONAL = range(4)
MEMORY = 0.7
IN_USE = -1e-9  # a swept diagonal is below this, and one that has only rounded past zero is not
LEAST_SPREAD = 0.05  # columns are days or shares; with less left of one than this, its effect would be a guess


@inner_loop
def _whiten(x: Floats, y: Floats, season: int) -> bool:
    """Replace x, where y is known, by the errors of exponential smoothing with a fixed season. Say if it varies."""
    low, high = np.inf, -np.inf
    for t in range(len(x) - 1, -1, -1):
        if not np.isnan(y[t]):
            low, high = min(low, x[t]), max(high, x[t])
        x[t] = x[t] - x[t - 1] if t > 0 and not np.isnan(y[t] + y[t - 1]) else np.nan
    for phase in range(season):
        total, count = 0.0, 0
        for t in range(phase, len(x), season):
            if not np.isnan(x[t]):
                total, count = total + x[t], count + 1
        for t in range(phase, len(x), season):
            x[t] = 0.0 if np.isnan(x[t]) else x[t] - total / count
    for t in range(1, len(x)):
        x[t] += MEMORY * x[t - 1]
        if abs(x[t]) < 1e-100:  # denormal numbers are slow
            x[t] = 0.0
    return high > low


@inner_loop
def _put_in_standard_units(values: Floats, y: Floats, logs: bool, out: Floats) -> None:
    size = 1e-300
    for t in range(len(y)):
        if not np.isnan(y[t]):
            size, logs = max(size, abs(values[t])), logs and values[t] > 0
    for t in range(len(y)):
        out[t] = math.log(values[t] / size) if logs else values[t] / size


@inner_loop
def _dot(left: Floats, right: Floats) -> float:
    a = b = c = d = 0.0
    for t in range(0, len(left), 4):
        a, b = a + left[t] * right[t], b + left[t + 1] * right[t + 1]
        c, d = c + left[t + 2] * right[t + 2], d + left[t + 3] * right[t + 3]
    return (a + b) + (c + d)


@inner_loop
def _swap(table: Floats, uses: Ints, count: int, response: int, margin: float) -> bool:
    """Put a column in the place of another, if that lowers the sum of squares by more than the margin."""
    leaving, entering = -1, -1
    for i in range(count):
        if uses[i] < FALLBACK or table[i, i] >= IN_USE:
            continue
        for j in range(count):
            share = -table[i, j] / table[i, i]
            spread = table[j, j] + share * table[i, j]
            if uses[j] >= FALLBACK and table[j, j] > 1e-9 and spread > LEAST_SPREAD:
                gain = (table[j, response] + share * table[i, response]) ** 2 / spread
                gain += table[i, response] ** 2 / table[i, i]
                if gain > margin * (1 + 1e-9):
                    leaving, entering, margin = i, j, gain
    if leaving >= 0:
        sweep(table, response + 1, leaving)
        sweep(table, response + 1, entering)
    return leaving >= 0


@inner_loop
def _step_through(table: Floats, uses: Ints, count: int, response: int, freedom: int) -> None:
    """Add, swap and drop columns while the evidence, a t-ratio squared, passes what the best of them gets by chance."""
    needed, floor = (
        max(math.log(max(freedom, 1)), 2 * math.log(count + 1) + 2),
        1e-20 + 1e-12 * table[response, response],
    )
    for _ in range(4 * count):
        used, best, worst, gain, loss = 0, -1, -1, 0.0, np.inf
        for j in range(count):
            if uses[j] >= FALLBACK:
                change = table[j, response] ** 2 / abs(table[j, j])
                if table[j, j] < IN_USE:
                    used += 1
                    if change < loss:
                        worst, loss = j, change
                elif table[j, j] > LEAST_SPREAD and change > gain * (1 + 1e-9):
                    best, gain = j, change
        left, squares = freedom - used, max(table[response, response], floor)
        if _swap(table, uses, count, response, needed * squares / max(left, 1)):
            continue
        if worst >= 0 and loss * left < needed * squares:
            sweep(table, response + 1, worst)
        elif best >= 0 and left > 4 + 2 * used and gain * (left - 1) > needed * max(squares - gain, floor):
            sweep(table, response + 1, best)
        else:
            break


@kernel
def choose_columns(
    values: Floats,
    offsets: Ints,
    regressors: Matrix,
    table: Matrix,
    keys: Ints,
    uses: Ints,
    season: int,
    out: BoolMatrix,
) -> None:
    """Mark the columns of each series. Column j at a slot is table[j, keys[slot]]."""
    most = len(table) + regressors.shape[1] + 1
    products, active, kinds = np.zeros((most, most)), np.zeros(most, np.int64), np.zeros(most, np.int64)
    for series in range(len(out)):
        first, y = offsets[series], values[offsets[series] : offsets[series + 1]]
        n, count = len(y), 0
        cycle, rows = season if n >= 2 * season else 1, np.zeros((most, (n + 3) // 4 * 4))
        for j in range(len(table)):
            for t in range(n):
                rows[count, t] = table[j, keys[first + t]]
            if _whiten(rows[count, :n], y, cycle):
                active[count], kinds[count], count = j, uses[j], count + 1
        response, freedom = count + regressors.shape[1], -cycle
        for j in range(count, response + 1):
            for t in range(n):
                rows[j, t] = y[t] if j == response else regressors[first + t, j - count]
            _put_in_standard_units(rows[j], y, j == response, rows[j])
            _whiten(rows[j, :n], y, cycle)
        for t in range(1, n):
            freedom += not np.isnan(y[t] + y[t - 1])
        for i in range(response + 1):
            for j in range(i + 1):
                products[i, j] = products[j, i] = _dot(rows[i], rows[j])
        for j in range(response):
            given = j >= count or kinds[j] == ASKED
            if given and products[j, j] > 1e-9:
                sweep(products, response + 1, j)
                freedom -= 1
        for j in range(count):
            if DISTINCT <= kinds[j] <= FALLBACK and products[j, j] > LEAST_SPREAD and freedom > 4:
                sweep(products, response + 1, j)  # so that another window has to beat the plain one
                freedom -= kinds[j] == DISTINCT
        _step_through(products, kinds, count, response, freedom)
        found = False
        for j in range(count):
            out[series, active[j]] = kinds[j] == ASKED or products[j, j] < IN_USE
            found |= kinds[j] >= FALLBACK and out[series, active[j]]
        for j in range(count):
            if kinds[j] == FALLBACK and not found and products[j, j] > LEAST_SPREAD and freedom > 4:
                out[series, active[j]] = found = True
