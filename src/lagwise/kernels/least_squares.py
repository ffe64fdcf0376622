"""One bounded Levenberg-Marquardt for every model. The problem's type picks the residuals at compile time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.compiler import NO_COUNTING, Function, inner_loop, subroutine
from lagwise.kernels.lanes import WIDTH, Lanes, lane, load, splat, store
from lagwise.kernels.linking import make_callable

# The eight trial steps: Gauss-Newton at four lengths, then ever more damped.
DAMPING = np.array([0.0, 0.0, 0.0, 0.0, 3e-3, 0.05, 0.7, 20.0])
STRIDE = np.array([1.0, 1.7, 0.55, 3.5, 1.0, 1.0, 1.0, 1.0])
PROBE = 1e-7
MAX_ITERATIONS = 100


def evaluate(problem: Any, points: Floats, out: Floats) -> None:
    """Fill out[t, lane] with the residuals at the parameters points[:, lane]. NaN rules a point out."""
    raise TypeError("evaluate runs only inside kernels")


_OBJECTIVES: dict[type, Callable[..., None]] = {}
make_callable(evaluate, lambda problem, *_: _OBJECTIVES[problem.instance_class], NO_COUNTING)


def objective(problem_class: type) -> Callable[[Function], Function]:
    """Register `function(problem, points, out)`, which allocates nothing, as the residuals of a named tuple.

    Unlike passing the function as an argument, this keeps kernels cacheable.
    """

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
def minimize(problem: Any, n: int, x: Floats, lower: Floats, upper: Floats, solver: Solver, tolerance: float) -> float:
    """Move x to a minimum of the sum of n squared residuals, and return that sum (infinite if x is ruled out).

    Equal bounds fix a parameter. Parameters and residuals should be of order one. The search ends when a step
    gains less than `tolerance` in Gaussian log-likelihood. Lanes hold the Jacobian's probes in one pass and
    eight trial steps in the next.
    """
    points, residuals, products, factor, steps, free = solver
    k = 0
    for i in range(len(x)):
        if lower[i] < upper[i]:
            free[k] = i
            k += 1
    blocks, best = k // WIDTH + 1, np.inf
    for _ in range(MAX_ITERATIONS):
        for block in range(blocks):
            for i in range(len(x)):
                store(points, i, x[i])
            for column in range(max(block * WIDTH, 1), min((block + 1) * WIDTH, k + 1)):
                points[free[column - 1], column % WIDTH] += PROBE
            evaluate(problem, points, residuals[block * n : (block + 1) * n])
        _cross_products(residuals, n, blocks, products)
        before = products[0, 0]
        if not before < np.inf:
            break
        best = before
        for column in range(1, k + 1):
            i, gradient = free[column - 1], products[column * blocks, 0]
            if (x[i] <= lower[i] and gradient > 0) or (x[i] >= upper[i] and gradient < 0):
                products[column * blocks + column // WIDTH, column % WIDTH] = 1e30  # held at its bound
        _damped_steps(products, k, blocks, factor, steps)
        for column in range(k):
            i = free[column]
            store(points, i, x[i] + load(steps, column) * load(STRIDE, 0))
            for trial in range(WIDTH):
                value = points[i, trial]
                points[i, trial] = lower[i] if value < lower[i] else upper[i] if value > upper[i] else value
        evaluate(problem, points, residuals[:n])
        totals, winner = dot(residuals[:n], residuals[:n]), -1
        for trial in range(WIDTH):
            if lane(totals, trial) < best:
                best, winner = lane(totals, trial), trial
        if winner < 0:
            break
        for column in range(k):
            x[free[column]] = points[free[column], winner]
        if n * (before - best) <= 2 * tolerance * best:
            break
    return best
