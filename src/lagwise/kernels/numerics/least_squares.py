"""One bounded Levenberg-Marquardt for every model. The problem's type picks the residuals at compile time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.runtime.compiler import Function, by_first_argument, inner_loop, subroutine
from lagwise.kernels.runtime.lanes import WIDTH, Lanes, lane, load, splat, store, where_positive

# The eight trial steps: Gauss-Newton at four lengths, then ever more damped.
DAMPING = np.array([0.0, 0.0, 0.0, 0.0, 3e-3, 0.05, 0.7, 20.0])
STRIDE = np.array([1.0, 1.7, 0.55, 3.5, 1.0, 1.0, 1.0, 1.0])
PROBE = 1e-7
MAX_ITERATIONS = 100
LONG = 5000  # beyond this many residuals the tolerance is relative, so that steps do not multiply with length


def evaluate(problem: Any, points: Floats, out: Floats) -> None:
    """Fill out[t, lane] with the residuals at the parameters points[:, lane]. NaN rules a point out."""
    raise TypeError("evaluate runs only inside kernels")


_OBJECTIVES: dict[type, Callable[..., None]] = {}
by_first_argument(evaluate, _OBJECTIVES, allocates=False)


def objective(problem_class: type) -> Callable[[Function], Function]:
    """Register `function(problem, points, out)`, which allocates nothing, as the residuals of a named tuple."""

    def register(function: Function) -> Function:
        _OBJECTIVES[problem_class] = function
        return function

    return register


@subroutine
def lane_rows(count: int) -> Floats:
    """A zeroed (count, WIDTH) array whose rows start on cache lines."""
    buffer = np.zeros((count + 1) * WIDTH)
    skip = (-(np.int64(buffer.ctypes.data) // 8)) % WIDTH
    return buffer[skip : skip + count * WIDTH].reshape(count, WIDTH)


class Solver(NamedTuple):
    """Working memory that any number of fits can share."""

    points: Floats
    residuals: Floats
    products: Floats
    factor: Floats
    steps: Floats
    free: Ints


@subroutine
def new_solver(residuals: int, parameters: int, free: int) -> Solver:
    """Room for problems of up to this many residuals, parameters, and parameters that are not fixed."""
    blocks = free // WIDTH + 1
    return Solver(
        lane_rows(parameters),
        lane_rows(blocks * residuals),
        lane_rows(blocks * blocks * WIDTH),
        lane_rows(free * free),
        lane_rows(free),
        np.empty(free, np.int64),
    )


@inner_loop
def dot(left: Floats, right: Floats) -> Lanes:
    """Lane by lane, in two running sums so that neither waits for the other."""
    n = len(left)
    even, odd = splat(0.0), load(left, n - 1) * load(right, n - 1) * (n % 2)
    for t in range(0, n - 1, 2):
        even += load(left, t) * load(right, t)
        odd += load(left, t + 1) * load(right, t + 1)
    return even + odd


@inner_loop
def _cross_products(rows: Floats, n: int, blocks: int, products: Floats) -> None:
    """Turn the probes into differences, then form the lower blocks of [r J]'[r J]."""
    for t in range(n):
        base = rows[t, 0]
        for block in range(blocks):
            store(rows, block * n + t, (load(rows, block * n + t) - base) * (1.0 / PROBE))
        rows[t, 0] = base
    for left in range(blocks):
        for right in range(left + 1):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0.0)
            for t in range(n):
                row, other = left * n + t, load(rows, right * n + t)
                s0 += rows[row, 0] * other
                s1 += rows[row, 1] * other
                s2 += rows[row, 2] * other
                s3 += rows[row, 3] * other
                s4 += rows[row, 4] * other
                s5 += rows[row, 5] * other
                s6 += rows[row, 6] * other
                s7 += rows[row, 7] * other
            at = left * WIDTH * blocks + right
            store(products, at, s0)
            store(products, at + blocks, s1)
            store(products, at + 2 * blocks, s2)
            store(products, at + 3 * blocks, s3)
            store(products, at + 4 * blocks, s4)
            store(products, at + 5 * blocks, s5)
            store(products, at + 6 * blocks, s6)
            store(products, at + 7 * blocks, s7)


@inner_loop
def _damped_steps(products: Floats, k: int, blocks: int, factor: Floats, steps: Floats) -> None:
    """Solve (J'J + damping diag) step = -J'r by LDL', one damping a lane."""
    for i in range(k):
        row, forward = (i + 1) * blocks, splat(-products[(i + 1) * blocks, 0])
        for j in range(i + 1):
            s = splat(products[row + (j + 1) // WIDTH, (j + 1) % WIDTH])
            if i == j:
                s = s * (1.0 + load(DAMPING, 0)) + 1e-10
            for m in range(j):
                s -= load(factor, i * k + m) * load(factor, m * k + j)
            if i == j:
                store(factor, i * k + i, 1.0 / s)
            else:
                store(factor, j * k + i, s)
                store(factor, i * k + j, s * load(factor, j * k + j))
                forward -= load(factor, i * k + j) * load(steps, j)
        store(steps, i, forward)
    for i in range(k - 1, -1, -1):
        s = load(steps, i) * load(factor, i * k + i)
        for m in range(i + 1, k):
            s -= load(factor, m * k + i) * load(steps, m)
        store(steps, i, s)


@inner_loop
def _free_parameters(lower: Floats, upper: Floats, count: int, free: Ints) -> int:
    k = 0
    for i in range(count):
        if lower[i] < upper[i]:
            free[k] = i
            k += 1
    return k


@inner_loop
def _place_probes(x: Floats, solver: Solver, k: int, block: int) -> None:
    """The first lane of the first block is x itself; each other one moves one free parameter."""
    for i in range(len(x)):
        store(solver.points, i, x[i])
    for column in range(max(block * WIDTH, 1), min((block + 1) * WIDTH, k + 1)):
        solver.points[solver.free[column - 1], column % WIDTH] += PROBE


@inner_loop
def _place_trials(x: Floats, lower: Floats, upper: Floats, solver: Solver, k: int, n: int) -> float:
    """From the probes' residuals to eight trial points. Returns the sum of squares at x."""
    points, residuals, products, factor, steps, free = solver
    blocks = k // WIDTH + 1
    _cross_products(residuals, n, blocks, products)
    for column in range(1, k + 1):
        i, gradient = free[column - 1], products[column * blocks, 0]
        if (x[i] <= lower[i] and gradient > 0) or (x[i] >= upper[i] and gradient < 0):
            products[column * blocks + column // WIDTH, column % WIDTH] = 1e30  # held at its bound
    _damped_steps(products, k, blocks, factor, steps)
    for column in range(k):
        i = free[column]
        value = x[i] + load(steps, column) * load(STRIDE, 0)
        value = where_positive(lower[i] - value, lower[i], value)
        store(points, i, where_positive(value - upper[i], upper[i], value))
    return products[0, 0]


@inner_loop
def _take_best_trial(x: Floats, solver: Solver, k: int, n: int, best: float) -> float:
    """Move x if a trial beats `best`, and return the lower sum of squares."""
    totals, winner = dot(solver.residuals[:n], solver.residuals[:n]), -1
    for trial in range(WIDTH):
        if lane(totals, trial) < best:
            best, winner = lane(totals, trial), trial
    for column in range(k if winner >= 0 else 0):
        x[solver.free[column]] = solver.points[solver.free[column], winner]
    return best


@inner_loop
def minimize(problem: Any, n: int, x: Floats, lower: Floats, upper: Floats, solver: Solver, tolerance: float) -> float:
    """Move x to a minimum of the sum of n squared residuals, and return that sum (infinite if x is ruled out).

    Equal bounds fix a parameter. Parameters and residuals should be of order one. The search ends when a step
    gains less than `tolerance` in Gaussian log-likelihood. Lanes hold the Jacobian's probes in one pass and
    eight trial steps in the next.
    """
    k, best = _free_parameters(lower, upper, len(x), solver.free), np.inf
    for _ in range(MAX_ITERATIONS):
        for block in range(k // WIDTH + 1):
            _place_probes(x, solver, k, block)
            evaluate(problem, solver.points, solver.residuals[block * n : (block + 1) * n])
        before = _place_trials(x, lower, upper, solver, k, n)
        if not (k and before < np.inf):
            return before if before < np.inf else best
        evaluate(problem, solver.points, solver.residuals[:n])
        best = _take_best_trial(x, solver, k, n, before)
        if min(n, LONG) * (before - best) <= 2 * tolerance * best:
            break
    return best
