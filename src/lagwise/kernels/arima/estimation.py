"""Estimating and running regressions with ARIMA errors."""

from typing import NamedTuple

import numpy as np

from lagwise.arrays import Cube, Floats, Ints, Matrix
from lagwise.kernels.arima.filter import (
    AS_GIVEN,
    CHECKED,
    FACTOR,
    PARTIALS,
    SCRATCH,
    TOTALS,
    USED,
    Arima,
    Memory,
    Order,
    forecast_after_filter,
    new_memory,
    start_up,
    state_size,
)
from lagwise.kernels.arima.layout import (
    DRIFT,
    FIRST_REGRESSOR,
    HEADER,
    MEAN,
    ORDERS,
    SIGMA,
    WEIGHT,
    first_term,
    model_width,
    order_of,
)
from lagwise.kernels.numerics.least_squares import Solver, evaluate, lane_rows, minimize, new_solver
from lagwise.kernels.numerics.polynomials import from_partials
from lagwise.kernels.numerics.regression import back_substitute, orthonormalise
from lagwise.kernels.numerics.selection import FIRST_MODEL, MODELS
from lagwise.kernels.runtime.compiler import inner_loop, kernel, subroutine
from lagwise.kernels.runtime.lanes import store
from lagwise.kernels.series.gaps import fill_gaps
from lagwise.kernels.series.steps import count_gaps, difference, largest, quantised, without_trailing_gaps

EDGE = 0.9999  # of a partial autocorrelation
MA_EDGES = (0.85, 0.96, EDGE)
CHEAP_GAPS = 24  # with more gaps in play, starts and orders are compared on a filled copy
LARGE_STATE, FEW_GAPS = 128, 2  # the same for seasons so long that a fit takes seconds even without gaps
# The first two partial autocorrelations of AR and MA factors that nearly cancel, where likelihoods have extra peaks.
CANCELLING = np.array([(0.9, 0.0), (-0.9, 0.0), (0.5, 0.0), (0.85, -0.9), (0.5, -0.9), (0.0, -0.9), (-0.7, -0.9)])


class Data(NamedTuple):
    """A series less its least-squares regression, at unit spread, with orthonormal regressors."""

    differences: Floats  # of a copy with its gaps filled
    differenced_design: Floats
    levels: Floats  # with gaps; empty if there are none
    design: Floats
    terms: Ints  # the regression term behind each row of `triangle`; a constant comes last
    triangle: Floats
    units: Floats  # what each term, and last the series, was divided by
    gaps: int


@inner_loop
def _term(regressors: Floats, term: int, t: int) -> float:
    return 1.0 if term == MEAN else t + 1.0 if term == DRIFT else regressors[t, term - FIRST_REGRESSOR]


@subroutine
def _standardise(y: Floats, regressors: Floats, order: Order, given: Floats) -> Data:
    n, gaps, count = len(y), count_gaps(y), 0
    terms = np.empty(len(given), np.int64)
    for i in range(len(given)):
        term = (FIRST_REGRESSOR + i) % len(given)
        if given[term] != given[term]:
            terms[count] = term
            count += 1
    rows, units, values, left = np.zeros((count + 1, 2 * n if gaps else n)), np.empty(count + 1), np.empty(n), n
    for j in range(count + 1):
        for t in range(n):
            values[t] = _term(regressors, terms[j], t) + 0.0 * y[t] if j < count else y[t]
            for term in range(len(given) if j == count else 0):
                if given[term] == given[term]:
                    values[t] -= given[term] * _term(regressors, term, t)
        row, units[j] = rows[j], largest(values)
        complete = fill_gaps(values, order.season if j == count else 1) if gaps else values
        for t in range(n):
            row[t] = complete[t] / units[j]
            if gaps:
                row[n + t] = row[t]
        left = difference(row, difference(row, n, order.season, order.D), 1, order.d)
    triangle = orthonormalise(rows, left)

    kept = n if gaps else 0
    data = Data(
        differences=np.empty(left),
        differenced_design=np.empty((left, count)),
        levels=np.empty(kept),
        design=np.empty((kept, count)),
        terms=terms,
        triangle=triangle,
        units=units,
        gaps=gaps,
    )
    for t in range(left):
        data.differences[t] = quantised(rows[count, t])
        for j in range(count):
            data.differenced_design[t, j] = quantised(rows[j, t])
    for t in range(kept):
        data.levels[t] = quantised(rows[count, n + t]) + 0.0 * y[t]
        for j in range(count):
            data.design[t, j] = quantised(rows[j, n + t])
    return data


@subroutine
def prepare(y: Floats, regressors: Floats, order: Order, given: Floats) -> Data:
    """`given` has a number for each regression term that is fixed (0 for one left out), and NaN for one to estimate.

    A regressor that the others explain is left out, also from `given`. It yields to the mean and the drift.
    """
    while True:
        data = _standardise(y, regressors, order, given)
        count, redundant = len(data.units) - 1, -1
        for j in range(count - 1, -1, -1):
            if data.triangle[j, j] == 0:
                redundant = data.terms[j]
                for i in range(j if redundant < FIRST_REGRESSOR else 0):
                    if data.terms[i] >= FIRST_REGRESSOR and _takes_part(data.triangle, i, j):
                        redundant = data.terms[i]
        if redundant < 0:
            return data
        given[redundant] = 0.0


@subroutine
def _takes_part(triangle: Floats, row: int, explained: int) -> bool:
    """Whether `row` is among those that explain a later one."""
    shares = np.empty(explained)
    for i in range(explained):
        shares[i] = triangle[i, explained]
    back_substitute(triangle, shares)
    return abs(shares[row]) > 1e-7


@inner_loop
def is_cheap(data: Data, order: Order) -> bool:
    size = state_size(order)
    return min(data.gaps, size) <= (CHEAP_GAPS if size <= LARGE_STATE else FEW_GAPS)


@subroutine
def problem_of(data: Data, order: Order, modes: tuple, css: bool, exact: bool, memory: Memory) -> Arima:
    """The likelihood to optimise. Unless `exact`, gaps are filled in."""
    if exact and data.gaps:
        return Arima(data.levels, data.design, order, modes, css, memory)
    undifferenced = Order(order.p, order.q, order.P, order.Q, d=0, D=0, season=order.season)
    return Arima(data.differences, data.differenced_design, undifferenced, modes, css, memory)


@inner_loop
def optimise(problem: Arima, x: Floats, lower: Floats, upper: Floats, solver: Solver, tolerance: float) -> float:
    """An MA likelihood is flat at the edge of invertibility, so a step that lands there sticks. The limit
    therefore moves out in stages, and only while a coefficient presses on it."""
    order, n = problem.order, len(problem.y) - start_up(problem.order, problem.css)
    arma = order.p + order.q + order.P + order.Q
    squares, pressing = np.inf, True
    for limit in MA_EDGES:
        for i in range(order.p, arma):
            if upper[i] == -lower[i] > 0 and upper[i] <= EDGE and (i < order.p + order.q or i >= arma - order.Q):
                upper[i] = max(limit, abs(x[i]))
                lower[i] = -upper[i]
        if pressing:
            squares = minimize(problem, n, x, lower, upper, solver, tolerance)
        pressing = False
        for i in range(arma):
            pressing = pressing or (abs(x[i]) == upper[i] > lower[i] and upper[i] < EDGE)
    return squares


@inner_loop
def write_model(
    model: Floats, problem: Arima, data: Data, order: Order, x: Floats, estimated: int, solver: Solver
) -> None:
    """Put the optimum x in the series' units. Regression terms that x lacks are left as they are."""
    vectors, n = problem.memory.vectors, len(problem.y) - start_up(problem.order, problem.css)
    for i in range(len(x)):
        store(solver.points, i, x[i])
    evaluate(problem, solver.points, solver.residuals)
    squares, count = 0.0, len(data.units) - 1
    for t in range(n):
        squares += (solver.residuals[t, 0] / vectors[TOTALS, FACTOR, 0]) ** 2
    used = vectors[TOTALS, USED, 0] + problem.css * (order.p + order.season * order.P)
    spread = data.triangle[count, count]
    model[WEIGHT], model[SIGMA] = 1.0, data.units[count] * spread * np.sqrt(squares / max(used - estimated, 1.0))

    first, factor = 0, vectors[SCRATCH]
    for i in range(ORDERS):
        model[i] = order[i]
    for i in range(4):
        for j in range(order[i]):
            store(factor, j, x[first + j])
        from_partials(factor, order[i] if problem.modes[i] == PARTIALS else 0)
        for j in range(order[i]):
            model[HEADER + first + j] = 0.0 - factor[j, 0] if i % 2 else factor[j, 0]
        first += order[i]
    for j in range(count):
        x[first + j] = data.triangle[j, count] + spread * x[first + j]
    back_substitute(data.triangle, x[first:])
    for j in range(count):
        model[first_term(order) + data.terms[j]] = x[first + j] * data.units[count] / data.units[j]


@inner_loop
def _set_start(x: Floats, lower: Floats, upper: Floats, order: Order, attempt: int) -> None:
    """Attempts 0 and 1 start from zero; the others from factors that nearly cancel."""
    first = 0
    for i in range(len(x)):
        x[i] = 0.0
    for i in range(4 if attempt > 1 else 0):
        for j in range(min(order[i], 2 if i < 2 else 1)):
            x[first + j] = CANCELLING[attempt - 2, j] * (1.0 if i < 2 else 0.9)
        first += order[i]
    for i in range(len(x)):
        x[i] = min(max(x[i], lower[i]), upper[i])


@subroutine
def _fit_one(y: Floats, regressors: Floats, order: Order, fixed: Floats, css: bool, model: Floats) -> None:
    arma = order.p + order.q + order.P + order.Q
    given = fixed[arma:].copy()
    data = prepare(y, regressors, order, given)
    k = arma + len(data.units) - 1
    x, best, lower, upper = np.zeros(k), np.zeros(k), np.full(k, -np.inf), np.full(k, np.inf)
    kinds, first, estimated = np.zeros(4, np.int64), 0, k
    for i in range(4):
        if count_gaps(fixed[first : first + order[i]]) < order[i]:
            kinds[i] = CHECKED
        for j in range(first, first + order[i]):
            if fixed[j] == fixed[j]:
                lower[j] = upper[j] = -fixed[j] if i % 2 else fixed[j]
                estimated -= 1
            elif kinds[i] == PARTIALS:
                lower[j], upper[j] = -EDGE, EDGE
        first += order[i]
    modes = (kinds[0], kinds[1], kinds[2], kinds[3])
    memory, solver = new_memory(order, data.gaps, 0, 0), new_solver(len(y), k, k)

    mixed = (order.p > 0 and order.q > 0) or (order.P > 0 and order.Q > 0) or (order.q > 0 and estimated < k)
    attempts = 2 + len(CANCELLING) if mixed else 2 if order.q + order.Q > 2 or order.q > 1 else 1
    least, cheap = np.inf, is_cheap(data, order)
    for attempt in range(2 + len(CANCELLING)):
        if attempt >= attempts and least < np.inf:
            break
        _set_start(x, lower, upper, order, attempt)
        if attempt == 1 and start_up(order, True) + k < len(y):  # from the conditional sum of squares' optimum
            optimise(problem_of(data, order, modes, True, False, memory), x, lower, upper, solver, 1e-2)
        squares = optimise(problem_of(data, order, modes, css, cheap, memory), x, lower, upper, solver, 2e-4)
        if squares < least or not attempt:
            least = squares
            for i in range(k):
                best[i] = x[i]
    problem = problem_of(data, order, modes, css, True, memory)
    least = optimise(problem, best, lower, upper, solver, 1e-6 if cheap else 1e-3)
    for term in range(len(given)):
        model[first_term(order) + term] = given[term] if given[term] else np.nan
    write_model(model, problem, data, order, best, estimated, solver)
    if not least < np.inf:
        model[SIGMA] = np.nan


@kernel
def fit_arimas(
    values: Floats, offsets: Ints, regressors: Matrix, seasons: Ints, orders: Ints, fixed: Floats, css: bool
) -> Floats:
    """Fit one order (p, q, P, Q, d, D) to each series. In `fixed`, NaN is to be estimated and 0 is left out."""
    rows = np.ones((len(seasons), FIRST_MODEL + HEADER + len(fixed)))  # so the count of models is 1
    for i in range(len(seasons)):
        start = offsets[i]
        stop = start + without_trailing_gaps(values[start : offsets[i + 1]])
        order = order_of(orders, seasons[i])
        _fit_one(values[start:stop], regressors[start:stop], order, fixed, css, rows[i, FIRST_MODEL:])
    return rows


@inner_loop
def _regression(coefficients: Floats, regressors: Floats, row: int, t: int) -> float:
    total = 0.0
    for term in range(len(coefficients)):
        if coefficients[term] == coefficients[term]:
            total += coefficients[term] * _term(regressors, term, t if term < FIRST_REGRESSOR else row)
    return total


@kernel
def run_arimas(
    values: Floats,
    offsets: Ints,
    regressors: Matrix,
    future: Cube,
    seasons: Ints,
    rows: Floats,
    row_offsets: Ints,
    css: bool,
) -> tuple[Floats, Floats]:
    """Filter each series at its parameters, and average over its models.

    Returns the forecasts' means, deviations and error weights, (3, series, horizon). With a horizon of 0, it returns
    in second place each slot's prediction, its variance in units of sigma^2, and its deviation, (3, slots).
    """
    horizon = future.shape[1]
    ahead, within = np.zeros((3, len(seasons), horizon)), np.zeros((3, 0 if horizon else len(values)))
    for i in range(len(seasons)):
        start, slots = offsets[i], offsets[i + 1] - offsets[i]
        at = row_offsets[i] + FIRST_MODEL
        n = without_trailing_gaps(values[start : start + slots]) if horizon else slots
        steps = slots - n + horizon
        errors, out, path = np.empty(n), lane_rows(n), np.empty((3, steps))
        for _ in range(int(rows[row_offsets[i] + MODELS])):
            model = rows[at:]
            order = order_of(model, seasons[i])
            arma, width = order.p + order.q + order.P + order.Q, model_width(order, regressors.shape[1])
            at += width
            coefficients = model[first_term(order) : width]
            skip, weight = start_up(order, css), model[WEIGHT]
            if n < skip:  # a window shorter than the differences need
                weight = np.nan
                order, skip = Order(p=0, q=0, P=0, Q=0, d=0, D=0, season=1), 0
            origin = values[start] if order.d + order.D else 0.0  # keeps a huge level from swamping the noise
            for t in range(n):
                errors[t] = values[start + t] - origin - _regression(coefficients, regressors, start + t, t)
            points, memory = lane_rows(arma), new_memory(order, count_gaps(errors), steps, 0 if horizon else n)
            for j in range(arma):
                is_ma = order.p <= j < order.p + order.q or j >= arma - order.Q
                store(points, j, -model[HEADER + j] if is_ma else model[HEADER + j])
            modes = (AS_GIVEN, AS_GIVEN, AS_GIVEN, AS_GIVEN)
            evaluate(Arima(errors, np.empty((n, 0)), order, modes, css, memory), points, out)

            for t in range(0 if horizon else n):
                known = origin + _regression(coefficients, regressors, start + t, t)
                within[0, start + t] += weight * (known + memory.record[t, 0]) if t >= skip else np.nan
                within[1, start + t] += weight * memory.record[t, 1] if t >= skip else np.nan
                within[2, start + t] += weight * model[SIGMA] * np.sqrt(memory.record[t, 1]) if t >= skip else np.nan
            forecast_after_filter(order, memory, path[0], path[1], path[2])
            for j in range(horizon):
                known = origin + _regression(coefficients, future[i], j, slots + j)
                ahead[0, i, j] += weight * (known + path[0, slots - n + j])
                ahead[1, i, j] += weight * model[SIGMA] * np.sqrt(path[1, slots - n + j])
                ahead[2, i, j] += weight * path[2, j]
    return ahead, within
