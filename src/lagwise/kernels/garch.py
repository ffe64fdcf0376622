"""The GARCH recursion and its maximum likelihood.

h[t] = omega + sum_i (alpha[i] + gamma[i] (e[t-i] < 0)) e[t-i]^2 + sum_j beta[j] h[t-j]
Bollerslev (1986); Glosten, Jagannathan and Runkle (1993).

A row of parameters is the fields named below, then alpha, gamma and beta, each padded to max(p, q) lags.
The search works on (mean, log omega, 1 / freedom, shares). Each share is the part of what is left of a persistence
of one that the next term takes, so that positive and stationary variances are a box.
"""

import math
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Cube, Floats, Ints, Matrix
from lagwise.kernels.numerics.least_squares import lane_rows
from lagwise.kernels.numerics.sweep import sweep
from lagwise.kernels.runtime.compiler import inner_loop, kernel, subroutine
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

CENTRE, SCALE, MEAN, OMEGA, TAIL, START, LOGLIK, OBSERVED, HEAD = range(9)  # from MEAN on in standard units
ALPHAS, GAMMAS, BETAS, BLOCKS = range(4)  # the weights after HEAD
SEARCHED_MEAN, LOG_OMEGA, SEARCHED_TAIL, SHARES = range(4)  # a point of the search
PROBE = 1e-5
MAX_ITERATIONS = 200
DAMPING = np.array([0.0, 1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0])
# The total alpha and beta of the starting points. The best of each half is searched from.
START_ALPHA = np.array([0.02, 0.06, 0.12, 0.2, 0.02, 0.15, 0.3, 0.55])
START_BETA = np.array([0.97, 0.92, 0.83, 0.7, 0.4, 0.1, 0.45, 0.1])


class Form(NamedTuple):
    p: int
    q: int
    asymmetric: bool
    student: bool
    mean: bool
    start: float  # the variance before the first value, or NaN


class Problem(NamedTuple):
    y: Floats
    p: int
    q: int
    asymmetric: bool
    student: bool
    start: float
    weights: Floats  # lanes: the weights of a rise, of a fall and of a variance, at each lag
    pending: Floats  # lanes: what the past adds to each coming variance


@inner_loop
def _set_weights(problem: Problem, points: Floats) -> None:
    weights, r = problem.weights, len(problem.pending) - 1
    left, at = splat(1.0), SHARES
    for j in range(problem.p):
        rise = fall = left * load(points, at)
        left, at = left - rise, at + 1
        if problem.asymmetric:
            fall = left * load(points, at)
            rise, fall, left, at = 2.0 * rise, 2.0 * fall, left - fall, at + 1
        store(weights, j, rise)
        store(weights, r + j, fall)
    for j in range(problem.q):
        store(weights, 2 * r + j, left * load(points, at + j))
        left -= load(weights, 2 * r + j)


@inner_loop
def _begin(weights: Floats, pending: Floats, start: float) -> None:
    """Take every square and variance before the series to be `start`."""
    r = len(pending) - 1
    for j in range(r - 1, -1, -1):
        weight = 0.5 * (load(weights, j) + load(weights, r + j)) + load(weights, 2 * r + j)
        store(pending, j, load(pending, j + 1) + start * weight)


@inner_loop
def _step(weights: Floats, pending: Floats, variance: Lanes, error: Lanes, known: bool) -> None:
    """Move on one period. An unknown error counts by its expected square."""
    r = len(pending) - 1
    for j in range(r):
        rise, fall = load(weights, j), load(weights, r + j)
        news = where_positive(error, rise, fall) * error * error if known else 0.5 * (rise + fall) * variance
        store(pending, j, (load(pending, j + 1) + news) + load(weights, 2 * r + j) * variance)


@inner_loop
def _loss(problem: Problem, points: Floats, out: Floats, row: int) -> None:
    """Store minus the mean log-likelihood of eight points. Products stand in for a logarithm in each period."""
    y, weights, pending, student = problem.y, problem.weights, problem.pending, problem.student
    _set_weights(problem, points)
    _begin(weights, pending, problem.start)
    mean, omega, tail = load(points, SEARCHED_MEAN), exp(load(points, LOG_OMEGA)), load(points, SEARCHED_TAIL)
    stretch = tail / (1.0 - 2.0 * tail)  # 1 / (freedom - 2)
    variances = tails = splat(1.0)
    log_variances = misfit = splat(0.0)
    n = 0
    for t in range(len(y)):
        variance, error, known = omega + load(pending, 0), y[t] - mean, not np.isnan(y[t])
        if known or n:
            _step(weights, pending, variance, error, known)
        if known:
            n += 1
            variances *= variance
            if student:
                tails *= 1.0 + stretch * error * error / variance
            else:
                misfit += error * error / variance
        if t == len(y) - 1 or (t % 4 == 3 and any_above(variances + tails + 1.0 / variances, 1e200)):
            log_variances += log(variances)
            misfit += log(tails)
            variances = tails = splat(1.0)
    for i in range(WIDTH):
        constant, weight = math.log(2 * math.pi), 1.0
        if student:
            freedom = 1.0 / lane(tail, i)
            constant = math.log(math.pi * (freedom - 2)) + 2 * (
                math.lgamma(freedom / 2) - math.lgamma(freedom / 2 + 0.5)
            )
            weight = freedom + 1
        out[row, i] = 0.5 * (constant + (lane(log_variances, i) + weight * lane(misfit, i)) / n)


class Search(NamedTuple):
    lower: Floats
    upper: Floats
    free: Ints
    points: Floats
    losses: Floats
    centre: Floats
    curvature: Floats  # the Hessian, with the gradient as a last row and column
    table: Floats


@inner_loop
def _differentiate(problem: Problem, search: Search, x: Floats) -> None:
    """The gradient and Hessian at x by differences, taken just inside the box."""
    lower, upper, free, points, losses, centre, curvature, _ = search
    k = len(free)
    for i in range(len(x)):
        centre[i] = min(max(x[i], lower[i] + PROBE), upper[i] - PROBE) if lower[i] < upper[i] else x[i]
    # Probe (i, j) with j < i moves both up; j = i moves i up; j = i + 1 moves it down; the very last moves nothing.
    count = 0
    for i in range(k + 1):
        for j in range(i + 2 if i < k else 1):
            if count % WIDTH == 0:
                for m in range(len(x)):
                    store(points, m, centre[m])
            if i < k:
                points[free[i], count % WIDTH] += PROBE if j <= i else -PROBE
                if j < i:
                    points[free[j], count % WIDTH] += PROBE
            if count % WIDTH == WIDTH - 1 or i == k:
                _loss(problem, points, losses, count // WIDTH)
            count += 1
    base = _probed(losses, k, 0)
    for i in range(k):
        up, down = _probed(losses, i, i), _probed(losses, i, i + 1)
        curvature[i, k], curvature[i, i] = (up - down) / (2 * PROBE), (up - 2 * base + down) / PROBE**2
        for j in range(i):
            curvature[i, j] = curvature[j, i] = (_probed(losses, i, j) - up - _probed(losses, j, j) + base) / PROBE**2
    for i in range(k):
        for j in range(k):
            curvature[i, k] += curvature[i, j] * (x[free[j]] - centre[free[j]])
        curvature[k, i] = curvature[i, k]


@inner_loop
def _probed(losses: Floats, i: int, j: int) -> float:
    at = i * (i + 3) // 2 + j
    return losses[at // WIDTH, at % WIDTH]


@inner_loop
def _propose(search: Search, x: Floats, damping: float, trial: int) -> None:
    """Put a damped Newton step in one lane. A parameter that it would push out of the box stops at the side."""
    lower, upper, free, points, _, _, curvature, table = search
    k = len(free)
    for i in range(len(x)):
        points[i, trial] = x[i]
    for i in range(k + 1):
        for j in range(k + 1):
            table[i, j] = curvature[i, j]
    for i in range(k):
        at, gradient = free[i], curvature[i, k]
        if not ((x[at] <= lower[at] and gradient > 0) or (x[at] >= upper[at] and gradient < 0)):
            table[i, i] = abs(table[i, i]) + damping * (abs(curvature[i, i]) + 1e-3) + 1e-7
            sweep(table, k + 1, i)
        else:
            table[i, i] = 1e300
    for _ in range(k):
        worst, reach, side = -1, 1.0, 0.0
        for i in range(k):
            at = free[i]
            if table[i, i] < 0:
                points[at, trial] = min(max(x[at] - table[i, k], lower[at]), upper[at])
                if (
                    not lower[at] <= x[at] - table[i, k] <= upper[at]
                    and (x[at] - points[at, trial]) / table[i, k] < reach
                ):
                    worst, side = i, points[at, trial] - x[at]
                    reach = -side / table[i, k]
        if worst < 0:
            break
        sweep(table, k + 1, worst)
        for i in range(k):
            table[k, i] = table[i, k] = table[i, k] + table[i, worst] * side


@inner_loop
def _descend(problem: Problem, search: Search, x: Floats, best: float, found: Floats) -> float:
    """Move x to a minimum of the loss, which is `best` at the start, and return it; but stop close to `found`."""
    points, losses, boost = search.points, search.losses, 1.0
    for _ in range(MAX_ITERATIONS):
        _differentiate(problem, search, x)
        for trial in range(WIDTH):
            _propose(search, x, DAMPING[trial] * boost, trial)
        _loss(problem, points, losses, 0)
        before = best
        for trial in range(WIDTH):
            if losses[0, trial] < best:
                best = losses[0, trial]
                for i in range(len(x)):
                    x[i] = points[i, trial]
        apart = 0.0
        for i in range(len(x)):
            apart += abs(x[i] - found[i, 0]) * (0.1 if i == LOG_OMEGA else 1.0)
        if apart < 0.02 and best > found[len(x), 0]:
            break
        if before - best > 1e-11:
            boost = 1.0
        elif boost > 1 or abs(losses[0, 0] - before) < 1e-10:
            break
        else:
            boost = 1e4
    return best


@inner_loop
def _starting_points(problem: Problem, points: Floats) -> None:
    news = problem.p * (2 if problem.asymmetric else 1)
    for trial in range(WIDTH):
        left = 1.0
        for i in range(news + problem.q):
            total = START_ALPHA[trial] / news if i < news else START_BETA[trial] / problem.q
            if i >= news and problem.q > 1:  # the likelihood often has a peak for each lag that takes most of beta
                total = 0.1 * total + 0.9 * START_BETA[trial] * (i - news == trial % problem.q)
            points[SHARES + i, trial] = total / left
            left -= total
        points[SEARCHED_MEAN, trial] = 0.0
        points[LOG_OMEGA, trial] = math.log(left)
        points[SEARCHED_TAIL, trial] = 0.125 if problem.student else 0.0


@subroutine
def _new_search(size: int, mean: bool, student: bool) -> Search:
    lower, upper, free, k = np.zeros(size), np.zeros(size), np.zeros(size, np.int64), 0
    lower[LOG_OMEGA], upper[LOG_OMEGA] = -25.0, 3.0
    if mean:
        lower[SEARCHED_MEAN], upper[SEARCHED_MEAN] = -10.0, 10.0
    if student:
        lower[SEARCHED_TAIL], upper[SEARCHED_TAIL] = 1 / 500, 1 / 2.05
    for i in range(size):
        if i >= SHARES:
            upper[i] = 1.0
        if lower[i] < upper[i]:
            free[k] = i
            k += 1
    losses = lane_rows(k * (k + 3) // (2 * WIDTH) + 1)
    squares = np.zeros((2, k + 1, k + 1))
    return Search(lower, upper, free[:k], lane_rows(size), losses, np.zeros(size), squares[0], squares[1])


@inner_loop
def _standardise(values: Floats, mean: bool, start: float, y: Floats, row: Floats) -> None:
    """Unless given, the start is the mean of the first 75 squares, with weights that fall by 0.94 a period."""
    n, total, largest, squares, early, mass = 0, 0.0, 0.0, 0.0, 0.0, 0.0
    for value in values:
        if not np.isnan(value):
            n, total, largest = n + 1, total + value, max(largest, abs(value))
    row[CENTRE], row[OBSERVED], seen = total / n if mean else 0.0, n, 0
    for value in values:
        if not np.isnan(value):
            square = ((value - row[CENTRE]) / largest) ** 2
            squares += square / n
            if seen < 75:
                early, mass, seen = early + 0.94**seen * square, mass + 0.94**seen, seen + 1
    row[SCALE] = largest * math.sqrt(squares)
    row[START] = early / mass / squares if np.isnan(start) else start / row[SCALE] / row[SCALE]
    for t in range(len(values)):
        y[t] = (values[t] - row[CENTRE]) / row[SCALE]


@kernel
def estimate_garch(values: Floats, offsets: Ints, form: Form, rows: Matrix) -> None:
    """Fill in the parameters of each series."""
    p, q, asymmetric, student, mean, start = form
    r, size = max(p, q), SHARES + p * (2 if asymmetric else 1) + q
    search, weights, pending = _new_search(size, mean, student), lane_rows(BLOCKS * r), lane_rows(r + 1)
    starts, scores, x = lane_rows(size), lane_rows(1), np.zeros(size)
    best = lane_rows(size + 1)  # the best point so far, then its loss
    for series in range(len(rows)):
        row, y = rows[series], np.empty(offsets[series + 1] - offsets[series])
        _standardise(values[offsets[series] : offsets[series + 1]], mean, start, y, row)
        problem = Problem(y, p, q, asymmetric, student, row[START], weights, pending)
        _starting_points(problem, starts)
        _loss(problem, starts, scores, 0)
        # A short series, or a high order, can have several peaks, so that every start is worth a search.
        best[size, 0], group = np.inf, 1 if len(y) < 1000 or r > 1 else WIDTH // 2
        for first in range(0, WIDTH, group):
            pick = first
            for trial in range(first, first + group):
                pick = trial if scores[0, trial] < scores[0, pick] else pick
            for i in range(size):
                x[i] = starts[i, pick]
            loss = _descend(problem, search, x, scores[0, pick], best)
            if loss < best[size, 0] - 1e-9:
                best[size, 0] = loss
                for i in range(size):
                    store(best, i, x[i])
        _set_weights(problem, best)
        row[MEAN], row[OMEGA], row[TAIL] = best[SEARCHED_MEAN, 0], math.exp(best[LOG_OMEGA, 0]), best[SEARCHED_TAIL, 0]
        row[LOGLIK] = -row[OBSERVED] * (best[size, 0] + math.log(row[SCALE]))
        for j in range(BLOCKS * r):
            row[HEAD + j] = weights[j, 0] - (weights[j - r, 0] if r <= j < 2 * r else 0.0)


@inner_loop
def _run_filter(row: Floats, values: Floats, weights: Floats, pending: Floats, out: Floats) -> None:
    """Take in a series, and put its variances in `out` if that has room."""
    r = len(pending) - 1
    for j in range(BLOCKS * r):
        store(weights, j, row[HEAD + j] + (row[HEAD + j - r] if r <= j < 2 * r else 0.0))
    _begin(weights, pending, row[START])
    begun = False
    for t in range(len(values)):
        variance, error = row[OMEGA] + load(pending, 0), (values[t] - row[CENTRE]) / row[SCALE] - row[MEAN]
        begun |= not np.isnan(error)
        if begun:
            _step(weights, pending, variance, splat(error), not np.isnan(error))
        if len(out):
            out[t] = lane(variance, 0) if begun else np.nan


@kernel
def filter_garch(values: Floats, offsets: Ints, rows: Matrix, past: Floats, ahead: Matrix) -> None:
    """The variance, in standard units, of each slot (unless `past` is empty) and of each series' coming periods."""
    r = (rows.shape[1] - HEAD) // BLOCKS
    weights, pending = lane_rows(BLOCKS * r), lane_rows(r + 1)
    for series in range(len(rows)):
        first, last = offsets[series], offsets[series + 1]
        _run_filter(rows[series], values[first:last], weights, pending, past[first:last])
        for t in range(ahead.shape[1]):
            variance = rows[series, OMEGA] + load(pending, 0)
            ahead[series, t] = lane(variance, 0)
            _step(weights, pending, variance, variance, False)


@kernel
def matched_freedom(rows: Matrix, ahead: Matrix, out: Matrix) -> None:
    """The degrees of freedom of the Student-t that has each coming error's kurtosis.

    A variance that is still to be drawn fattens the tails. The recursion for its relative variance is exact for
    GARCH(1,1) (Baillie and Bollerslev 1992); other forms enter it through their summed weights.
    """
    r = (rows.shape[1] - HEAD) // BLOCKS
    for series in range(len(rows)):
        row, news, memory, doubt = rows[series], 0.0, 0.0, 0.0
        for j in range(r):
            news = news + row[HEAD + ALPHAS * r + j] + 0.5 * row[HEAD + GAMMAS * r + j]
            memory += row[HEAD + BETAS * r + j]
        kurtosis = 3.0 + 6.0 * row[TAIL] / max(1.0 - 4.0 * row[TAIL], 1e-9)
        for t in range(ahead.shape[1]):
            if t > 0:
                doubt = (news + memory) ** 2 * doubt + news**2 * (kurtosis - 1.0) * (doubt + 1.0)
                doubt = min(doubt * (ahead[series, t - 1] / ahead[series, t]) ** 2, 1e9)
            out[series, t] = min(4.0 + 6.0 / (kurtosis * (1.0 + doubt) - 3.0), 1.0 / row[TAIL])


@kernel
def simulate_garch(values: Floats, row: Floats, draws: Cube) -> None:
    """Turn draws of unit variance, (blocks, horizon, WIDTH), into one series' coming errors in standard units."""
    r = (len(row) - HEAD) // BLOCKS
    weights, now, pending = lane_rows(BLOCKS * r), lane_rows(r + 1), lane_rows(r + 1)
    _run_filter(row, values, weights, now, values[:0])
    for block in range(len(draws)):
        for j in range(r):
            store(pending, j, load(now, j))
        for t in range(draws.shape[1]):
            variance = row[OMEGA] + load(pending, 0)
            store(draws[block], t, sqrt(variance) * load(draws[block], t))
            _step(weights, pending, variance, load(draws[block], t), True)
