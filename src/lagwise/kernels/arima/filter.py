"""The exact ARIMA likelihood and forecast, for eight parameter vectors at once.

Chandrasekhar recursions (Morf, Sidhu and Kailath 1974; Melard 1984) take O(r) a step and need no covariance matrix.
The state holds the predictions of the next r values. They run on differenced data, or on the levels with the
differences folded into the AR polynomial, which gaps and forecasts need.
"""

from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.arima.gaps import (
    advance_columns,
    column_capacity,
    compress,
    drop_faded,
    extend_columns,
    negligible,
)
from lagwise.kernels.numerics.least_squares import lane_rows, objective
from lagwise.kernels.numerics.polynomials import (
    arma_autocovariances,
    copy,
    divide,
    fill,
    from_partials,
    multiply,
    nonzero_lags,
    to_partials,
)
from lagwise.kernels.runtime.compiler import inner_loop, subroutine
from lagwise.kernels.runtime.lanes import (
    WIDTH,
    Lanes,
    any_above,
    exp,
    lane,
    load,
    log,
    splat,
    sqrt,
    store,
    where_positive,
)

# How the parameters give a factor: as partial autocorrelations, or as coefficients with or without a check of roots.
PARTIALS, CHECKED, AS_GIVEN = range(3)
# The vectors of the working memory. TOTALS holds the last variance, the determinant's factor and two counts.
AR, MA, START, STATE, GAIN, CHANGE, SCRATCH, SPARE, TOTALS = range(9)
VARIANCE, FACTOR, USED, ACTIVE = range(4)
DIFFUSE = 1e4  # the prior deviation of a value that is missing among those that differencing uses up


class Order(NamedTuple):
    p: int
    q: int
    P: int
    Q: int
    d: int
    D: int
    season: int


class Memory(NamedTuple):
    vectors: Floats
    columns: Floats
    lags: Ints
    record: Floats  # if it has rows, each step's prediction and variance in the first lane


class Arima(NamedTuple):
    """Parameters are the AR, MA, seasonal AR and seasonal MA factors, then a coefficient for each design column.

    Every factor is 1 - c(B), so MA coefficients have the opposite sign to the published ones.
    """

    y: Floats
    design: Floats
    order: Order
    modes: tuple[int, int, int, int]
    css: bool
    memory: Memory


@inner_loop
def state_size(order: Order) -> int:
    return max(order.p + order.d + order.season * (order.P + order.D), order.q + order.season * order.Q + 1)


@inner_loop
def start_up(order: Order, css: bool) -> int:
    """How many values the likelihood is conditional on."""
    return order.d + order.season * order.D + css * (order.p + order.season * order.P)


@subroutine
def new_memory(order: Order, gaps: int, horizon: int, recorded: int) -> Memory:
    """Room for any order up to this one."""
    size = state_size(order)
    rows, capacity = 2 * size + horizon + 4, column_capacity(gaps, size)
    vectors = lane_rows((TOTALS + 1) * rows).reshape(TOTALS + 1, rows, WIDTH)
    columns = lane_rows(capacity * (size + 1)).reshape(capacity, size + 1, WIDTH)
    return Memory(vectors, columns, np.empty(size + 1, np.int64), np.empty((recorded, 2)))


@inner_loop
def _polynomials(problem: Arima, points: Floats) -> Lanes:
    """Multiply out AR and MA. Returns 0, or NaN in lanes where a checked factor has a root inside the unit circle."""
    order, vectors = problem.order, problem.memory.vectors
    factor, first, invalid = vectors[SCRATCH], 0, splat(0.0)
    store(vectors[AR], 0, 1.0)
    store(vectors[MA], 0, 1.0)
    for i in range(4):
        count = order[i]
        if count:
            copy(points, first, factor, 0, count)
            if problem.modes[i] == PARTIALS:
                from_partials(factor, count)
            multiply(vectors[AR + i % 2], order[i - 2] if i > 1 else 0, factor, count, order.season if i > 1 else 1)
            if problem.modes[i] == CHECKED:
                invalid += 0.0 * to_partials(factor, count)
            first += count
    return invalid


@inner_loop
def _with_differences(polynomial: Floats, degree: int, order: Order, scratch: Floats) -> int:
    store(scratch, 0, 1.0)
    for i in range(order.d + order.D):
        degree = multiply(polynomial, degree, scratch, 1, 1 if i < order.d else order.season)
    return degree


@inner_loop
def _regression_error(y: Floats, design: Floats, points: Floats, first: int, t: int) -> Lanes:
    value = splat(y[t])
    for j in range(design.shape[1]):
        value -= design[t, j] * load(points, first + j)
    return value


@inner_loop
def _initialise(problem: Arima, points: Floats) -> int:
    """Set the state, gain and gap columns after the start-up values, and return the number of columns."""
    y, design, order, _, css, (vectors, columns, lags, _) = problem
    ar, start, state, gain, change = vectors[AR], vectors[START], vectors[STATE], vectors[GAIN], vectors[CHANGE]
    scratch, size, skip = vectors[SCRATCH], state_size(order), start_up(order, css)
    ar_degree, ma_degree = order.p + order.season * order.P, order.q + order.season * order.Q
    if css:  # zero errors before the start, and the steady-state gain from the first step
        fill(gain, 0, size + 1, 0.0)
        fill(change, 0, size + 1, 0.0)
        copy(vectors[MA], 0, gain, 0, ma_degree + 1)
    else:
        arma_autocovariances(ar, ar_degree, vectors[MA], ma_degree, lags, vectors[SPARE], scratch, gain[: size + 1])
        copy(gain, 0, change, 0, size + 1)
        store(change, 0, 0.0)
    fill(state, 0, skip + size, 0.0)
    active = 0
    if skip:
        copy(ar, 0, start, 0, ar_degree + 1)
        terms = lags[: nonzero_lags(start, _with_differences(start, ar_degree * css, order, scratch), lags)]
        divide(gain, 0, size + 1, start, terms)
        divide(change, 0, size + 1, start, terms)
        for t in range(skip):
            if y[t] == y[t]:
                store(state, t, _regression_error(y, design, points, order.p + order.q + order.P + order.Q, t))
                continue
            store(state, t, load(state, max(t - 1, 0)))
            if not css:
                fill(scratch, 0, skip + size, 0.0)
                store(scratch, t, DIFFUSE)
                divide(scratch, skip, skip + size, start, terms)
                copy(scratch, skip, columns[active], 0, size)
                active += 1
        divide(state, skip, skip + size, start, terms)
        copy(state, skip, state, 0, size)
    store(vectors[TOTALS], VARIANCE, load(gain, 0))
    copy(gain, 1, gain, 0, size)
    copy(change, 1, change, 0, size)
    return active


@inner_loop
def _recursion_lags(order: Order, memory: Memory) -> int:
    """Fold the differences into the AR polynomial, and list its lags."""
    ar = memory.vectors[AR]
    degree = _with_differences(ar, order.p + order.season * order.P, order, memory.vectors[SCRATCH])
    return nonzero_lags(ar, degree, memory.lags)


@objective(Arima)
def _residuals(problem: Arima, points: Floats, out: Floats) -> None:
    """Residuals whose sum of squares is the concentrated likelihood. Steps that do not count give zero."""
    invalid = _polynomials(problem, points)
    active = diffuse = _initialise(problem, points)
    y, design, order, _, css, memory = problem
    vectors, columns, record = memory.vectors, memory.columns, memory.record
    ar, state, gain, change, shared = vectors[AR], vectors[STATE], vectors[GAIN], vectors[CHANGE], vectors[SCRATCH]
    lags, size, skip = memory.lags[: _recursion_lags(order, memory)], state_size(order), start_up(order, css)
    first = order.p + order.q + order.P + order.Q

    f, determinant, log_determinant = load(vectors[TOTALS], VARIANCE), splat(1.0), splat(0.0)
    used, settled = 0, css
    inverse = 1.0 / f
    weight = sqrt(inverse)
    for t in range(skip, len(y)):
        prediction, variance, scaled = load(state, 0), f, splat(0.0)
        error = _regression_error(y, design, points, first, t) - prediction
        next_state, next_change = splat(0.0), splat(0.0)
        for i in range(len(lags)):
            next_state -= load(ar, lags[i]) * load(state, size - lags[i])
            next_change -= load(ar, lags[i]) * load(change, size - lags[i])
        store(state, size, next_state)
        store(change, size, next_change)

        if active:
            variance += extend_columns(columns, active, size, ar, lags, shared)
        if y[t] != y[t]:
            step = splat(0.0)
            if not css:
                fill(shared, 0, size, 0.0)
                advance_columns(columns, active, size, shared)
                if active == len(columns):
                    active = compress(columns, active, size)
                for j in range(size):
                    store(columns[active], j, load(gain, j) * weight)
                active += 1
        elif active:
            root = sqrt(f * variance)
            step, shrink, keep = error / variance, 1.0 / (variance + root), 1.0 / root
            for j in range(size):
                store(state, j + 1, load(state, j + 1) + load(shared, j) * step)
                store(shared, j, shrink * load(shared, j) + keep * load(gain, j))
            advance_columns(columns, active, size, shared)
            if diffuse and lane(variance - f, 0) > 1e-2 * DIFFUSE**2:  # this value only pins down a missing one
                diffuse -= 1
                prediction = splat(np.nan)
            else:
                scaled, determinant, used = error / sqrt(variance), determinant * variance, used + 1
            if t % 8 == 0:
                active = drop_faded(columns, active, size)
        else:
            step, scaled, determinant, used = error * inverse, error * weight, determinant * f, used + 1
        store(out, t - skip, scaled)
        if len(record):
            record[t, 0], record[t, 1] = lane(prediction, 0), lane(variance, 0)
        if any_above(determinant, 1e200):
            log_determinant, determinant = log_determinant + log(determinant), splat(1.0)

        if settled:
            for j in range(size):
                store(state, j, load(state, j + 1) + load(gain, j) * step)
            continue
        head = load(change, 0)
        partial = head * inverse
        f -= partial * head
        f = where_positive(1.0 - f, 1.0, f)  # its true floor, which rounding breaks near a unit root
        inverse = 1.0 / f
        weight = sqrt(inverse)
        for j in range(size):
            g, shifted = load(gain, j), load(change, j + 1)
            store(state, j, load(state, j + 1) + g * step)
            store(gain, j, g - partial * shifted)
            store(change, j, shifted - partial * g)
        settled = t % 8 == 7 and negligible(change, size)

    factor = exp((log_determinant + log(determinant)) * (0.5 / max(used, 1))) + invalid
    for t in range(len(y) - skip):
        store(out, t, load(out, t) * factor)
    totals = vectors[TOTALS]
    store(totals, VARIANCE, f)
    store(totals, FACTOR, factor)
    store(totals, USED, used)
    store(totals, ACTIVE, active)


@inner_loop
def forecast_after_filter(order: Order, memory: Memory, mean: Floats, variance: Floats, weights: Floats) -> None:
    """Continue the first lane of a filter just run on levels: means, exact variances and the errors' weights."""
    vectors, size, horizon = memory.vectors, state_size(order), len(mean)
    ar, gain, change, scratch = vectors[AR], vectors[GAIN], vectors[CHANGE], vectors[SCRATCH]
    degree = order.p + order.d + order.season * (order.P + order.D)
    lags = memory.lags[: nonzero_lags(ar, degree, memory.lags)]
    for vector in range(STATE, CHANGE + 1):
        fill(vectors[vector], size, horizon + 1, 0.0)
        divide(vectors[vector], size, horizon + 1, ar, lags)
    for j in range(horizon):
        mean[j], variance[j] = vectors[STATE, j, 0], 0.0
    for k in range(int(vectors[TOTALS, ACTIVE, 0])):
        copy(memory.columns[k], 0, scratch, 0, size)
        fill(scratch, size, horizon, 0.0)
        divide(scratch, size, horizon, ar, lags)
        for j in range(horizon):
            variance[j] += scratch[j, 0] ** 2

    f, step = vectors[TOTALS, VARIANCE, 0], 0
    # The gain still changes for a while; past 5,000 steps that is not worth its quadratic cost.
    while step < min(horizon, 5000) and not negligible(change, min(size, horizon - step)):
        partial, inverse = change[0, 0] / f, 1.0 / f
        variance[step] += f
        f = max(f * (1.0 - partial * partial), 1.0)
        for j in range(horizon - 1):
            g, shifted = gain[j, 0], change[j + 1, 0]
            if step + 1 + j >= horizon:
                break
            variance[step + 1 + j] += g * g * inverse
            gain[j, 0] = g - partial * shifted
            store(change, j, shifted - partial * g)
        step += 1
    total = 0.0
    for j in range(horizon):
        weights[j] = gain[j - 1, 0] / f if j else 1.0
        total += f * weights[j] ** 2
        if step + j < horizon:
            variance[step + j] += total
