"""The decomposable model of Taylor and Letham (2018), at the mode of its posterior.

y = trend * (1 + multiplied terms) + added terms + noise. The trend is a broken line, or a logistic curve of one.
Changes of slope have a Laplace prior, so each Gauss-Newton step is a lasso, and one step solves the additive model.

A row of parameters is the HEAD; an ENTRY for each season and for each regressor; the changepoints; and the
coefficients of [1, time, changes, waves, regressors].
Time runs from 0 to 1 over the history, and values are divided by SCALE.
"""

import math
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints, Matrix
from lagwise.kernels.numerics.fourier import put_waves
from lagwise.kernels.numerics.least_squares import lane_rows
from lagwise.kernels.numerics.sweep import sweep
from lagwise.kernels.runtime.compiler import inner_loop, kernel, subroutine
from lagwise.kernels.runtime.lanes import WIDTH, lane, load, splat

ORIGIN, SPAN, SCALE, SEASONS, KNOTS, NOISE, LEVEL_VARIANCE, COVARIANCE, SLOPE_VARIANCE, DRIFT, HEAD = range(11)
PERIOD, WAVES, MULTIPLIED, ENTRY = range(4)  # of a season
CENTRE, UNIT = PERIOD, WAVES  # a regressor has these in their places
LEVEL, SLOPE, FIRST_CHANGE = range(3)  # the coefficients
LINE_PRIOR = 5.0
BLOCK = 34  # rows of lanes taken at a time; not a power of two, which would crowd the cache
MAX_ITERATIONS = 60


class Curve(NamedTuple):
    """Views of one row."""

    head: Floats
    seasons: Floats
    regressors: Floats
    knots: Floats
    coefficients: Floats


class Settings(NamedTuple):
    flat: bool
    floor: float
    knot_range: float
    knot_prior: float
    term_prior: float


class Data(NamedTuple):
    """One series. `capacity` is empty unless the trend saturates."""

    y: Floats
    x: Floats
    capacity: Floats


@subroutine
def _curve(row: Floats, regressors: int) -> Curve:
    a = HEAD + ENTRY * int(row[SEASONS])
    b = a + ENTRY * regressors
    c = b + int(row[KNOTS])
    return Curve(row[:HEAD], row[HEAD:a], row[a:b], row[b:c], row[c:])


@inner_loop
def _evaluate(curve: Curve, step: int, x: Floats, terms: Floats) -> tuple[float, float, float]:
    """Fill in one period's terms, and return its broken line, what multiplies the trend, and what is added."""
    head, seasons, regressors, knots, coefficients = curve
    time = (step - head[ORIGIN]) / head[SPAN]
    terms[LEVEL], terms[SLOPE] = 1.0, time
    line, factor, added = coefficients[LEVEL] + coefficients[SLOPE] * time, 1.0, 0.0
    for j in range(len(knots)):
        terms[FIRST_CHANGE + j] = max(time - knots[j], 0.0)
        line += coefficients[FIRST_CHANGE + j] * terms[FIRST_CHANGE + j]
    at = FIRST_CHANGE + len(knots)
    for i in range(0, len(seasons), ENTRY):
        count, total = int(seasons[i + WAVES]), 0.0
        put_waves(step, seasons[i + PERIOD], count, terms, at)
        for j in range(at, at + count):
            total += coefficients[j] * terms[j]
        factor += seasons[i + MULTIPLIED] * total
        added += (1 - seasons[i + MULTIPLIED]) * total
        at += count
    for j in range(len(x)):
        terms[at + j] = (x[j] - regressors[ENTRY * j + CENTRE]) / regressors[ENTRY * j + UNIT]
        effect = coefficients[at + j] * terms[at + j]
        factor += regressors[ENTRY * j + MULTIPLIED] * effect
        added += (1 - regressors[ENTRY * j + MULTIPLIED]) * effect
    return line, factor, added


@kernel
def trace_curves(rows: Floats, row_offsets: Ints, starts: Ints, offsets: Ints, x: Matrix, out: Matrix) -> None:
    """Fill out[:, slot] with the broken line, the factor and the addition, each series from its step in `starts`."""
    for series in range(len(starts)):
        curve = _curve(rows[row_offsets[series] : row_offsets[series + 1]], x.shape[1])
        terms = np.empty(len(curve.coefficients))
        for slot in range(offsets[series], offsets[series + 1]):
            step = starts[series] + slot - offsets[series]
            out[0, slot], out[1, slot], out[2, slot] = _evaluate(curve, step, x[slot], terms)


@inner_loop
def _set_up(curve: Curve, data: Data, settings: Settings, given_knots: Floats) -> int:
    """Set the scales, the changepoints and a level starting curve, and return the number of values."""
    head, _, regressors, knots, coefficients = curve
    y, n, total = data.y, 0, 0.0
    for t in range(len(y)):
        if not np.isnan(y[t]):
            n, head[SPAN], head[SCALE] = n + 1, t, max(head[SCALE], abs(y[t] - settings.floor))
            total += (y[t] - settings.floor) / (data.capacity[t] - settings.floor) if len(data.capacity) else y[t]
    head[SCALE] = head[SCALE] if head[SCALE] > 0 else 1.0
    share = min(max(total / n, 0.01), 0.99)
    coefficients[LEVEL] = math.log(share / (1 - share)) if len(data.capacity) else total / n / head[SCALE]
    for j in range(data.x.shape[1]):
        low, high, mean = np.inf, -np.inf, 0.0
        for t in range(len(y)):
            if not np.isnan(y[t]):
                low, high, mean = min(low, data.x[t, j]), max(high, data.x[t, j]), mean + data.x[t, j] / n
        centre = 0.0 if low == 0 else mean  # an effect that is usually off counts from zero
        regressors[ENTRY * j + CENTRE], regressors[ENTRY * j + UNIT] = centre, max(high - centre, centre - low)
    seen, placed, last = 0, 0, int(n * settings.knot_range) - 1
    for t in range(len(y)):
        if not np.isnan(y[t]):
            while placed < len(knots) and seen >= (placed + 1) * last / len(knots) - 0.5:
                knots[placed], placed = t / head[SPAN], placed + 1
            seen += 1
    for j in range(len(given_knots)):
        knots[j] = (given_knots[j] - head[ORIGIN]) / head[SPAN]
    return n


@inner_loop
def _mark_multiplied(curve: Curve, multiplied: Floats) -> bool:
    at, some = FIRST_CHANGE + len(curve.knots), False
    for i in range(0, len(curve.seasons), ENTRY):
        for _ in range(int(curve.seasons[i + WAVES])):
            multiplied[at], at = curve.seasons[i + MULTIPLIED], at + 1
    for i in range(0, len(curve.regressors), ENTRY):
        multiplied[at], at = curve.regressors[i + MULTIPLIED], at + 1
    for j in range(at):
        some |= multiplied[j] > 0
    return some


@inner_loop
def _add_products(block: Floats, size: int, filled: int, products: Floats) -> None:
    """Add the cross-products of the first `filled` entries of each column of a block."""
    rows = (filled + 2 * WIDTH - 1) // (2 * WIDTH) * 2
    for i in range(size):
        for t in range(filled, rows * WIDTH):
            block[i * BLOCK + t // WIDTH, t % WIDTH] = 0.0
        for j in range(i + 1):
            even = odd = splat(0.0)
            for t in range(0, rows, 2):
                even += load(block, i * BLOCK + t) * load(block, j * BLOCK + t)
                odd += load(block, i * BLOCK + t + 1) * load(block, j * BLOCK + t + 1)
            total = products[i, j]
            for t in range(WIDTH):
                total += lane(even + odd, t)
            products[i, j] = products[j, i] = total


@inner_loop
def _linearise(
    curve: Curve, data: Data, settings: Settings, work: Floats, block: Floats, products: Floats
) -> tuple[float, float, float]:
    """The residuals' sum of squares, their sum of lag-one products, and a mean square that favours the latest.

    If it has room, `products` gets the cross-products of the curve's derivatives and the response that they should fit.
    """
    terms, multiplied, size, scale = work[0], work[1], len(curve.coefficients), curve.head[SCALE]
    for i in range(len(products)):
        for j in range(len(products)):
            products[i, j] = 0.0
    squares, lagged, previous, recent, mass, filled = 0.0, 0.0, 0.0, 0.0, 0.0, 0
    for t in range(len(data.y)):
        if np.isnan(data.y[t]):
            continue
        trend, factor, added = _evaluate(curve, int(curve.head[ORIGIN]) + t, data.x[t], terms)
        slope = factor
        if len(data.capacity):
            share, room = 1 / (1 + math.exp(-trend)), (data.capacity[t] - settings.floor) / scale
            trend, slope = settings.floor / scale + room * share, factor * room * share * (1 - share)
        response = residual = data.y[t] / scale - trend * factor - added
        squares, lagged, previous = squares + residual * residual, lagged + residual * previous, residual
        recent, mass = recent + terms[SLOPE] ** 8 * residual * residual, mass + terms[SLOPE] ** 8
        if len(products):
            terms[SLOPE] = 0.0 if settings.flat else terms[SLOPE]
            for j in range(size):
                in_trend = j < FIRST_CHANGE + len(curve.knots)
                derivative = terms[j] * (slope if in_trend else trend if multiplied[j] else 1.0)
                block[j * BLOCK + filled // WIDTH, filled % WIDTH] = derivative
                response += derivative * curve.coefficients[j]
            block[size * BLOCK + filled // WIDTH, filled % WIDTH] = response
            filled += 1
            if filled == BLOCK * WIDTH or t == curve.head[SPAN]:
                _add_products(block, size + 1, filled, products)
                filled = 0
    return squares, lagged, recent / mass


@inner_loop
def _noise_variance(n: int, squares: float, shrinkage: float) -> float:
    """The mode under a normal prior of deviation 1/2, where the sum of squares is squares + shrinkage * variance^2."""
    return max(2 * squares / (n + math.sqrt(max(n * n + 4 * squares * (4 - shrinkage), 0.0))), 1e-15)


@inner_loop
def _follow_path(table: Floats, knots: int, n: int, knot_prior: float, work: Floats, out: Floats) -> float:
    """Lower the lasso's penalty from infinity until it is the noise variance over the prior; return that variance.

    The path is that of Osborne, Presnell and Turlach (2000). Between its corners each coefficient, and each unused
    change's correlation with the residuals, is table[i, response] + penalty * pull[i].
    """
    signs, pull, response, penalty, target = work[2], work[3], len(out), np.inf, 0.0
    for i in range(response):
        signs[i] = 0.0
    for turns_left in range(20 * knots, -1, -1):
        shrinkage, corner, turning, sign = 0.0, 0.0, -1, 0.0
        for i in range(response):
            pull[i] = 0.0
        for j in range(FIRST_CHANGE, FIRST_CHANGE + knots):
            if signs[j]:
                for i in range(response):
                    pull[i] += table[j, i] * signs[j]
        for j in range(FIRST_CHANGE, FIRST_CHANGE + knots):
            shrinkage -= signs[j] * pull[j]
            side = 1.0 if table[j, response] > 0 else -1.0
            if signs[j] * pull[j] > 0 and -table[j, response] / pull[j] > corner:
                corner, turning, sign = -table[j, response] / pull[j], j, 0.0
            elif not signs[j] and table[j, j] > 1e-12 * n and side * pull[j] < 1:
                entry = abs(table[j, response]) / (1 - side * pull[j])
                if entry > corner:
                    corner, turning, sign = entry, j, side
        target = min(_noise_variance(n, table[response, response], shrinkage / knot_prior**2) / knot_prior, penalty)
        if target >= corner or not turns_left:
            target = max(target, corner)
            break
        penalty, signs[turning] = min(penalty, corner), sign
        sweep(table, response + 1, turning)
    for i in range(response):
        out[i] = table[i, response] + target * pull[i] if table[i, i] < 0 else 0.0
    return target * knot_prior


@inner_loop
def _ridge(curve: Curve, settings: Settings, j: int) -> float:
    if j < FIRST_CHANGE:
        return 1 / LINE_PRIOR**2
    return 0.0 if j < FIRST_CHANGE + len(curve.knots) else 1 / settings.term_prior**2


@inner_loop
def _loss(curve: Curve, settings: Settings, n: int, squares: float) -> float:
    """Minus the log-posterior."""
    variance = _noise_variance(n, squares, 0.0)
    total = 0.5 * (squares / variance + n * math.log(variance)) + 2 * variance
    for j in range(len(curve.coefficients)):
        ridge, value = _ridge(curve, settings, j), curve.coefficients[j]
        total += 0.5 * ridge * value * value if ridge else abs(value) / settings.knot_prior
    return total


@inner_loop
def _find_mode(
    curve: Curve, data: Data, settings: Settings, n: int, work: Floats, block: Floats, products: Floats, table: Floats
) -> None:
    coefficients, previous, size = curve.coefficients, work[4], len(curve.coefficients)
    linear = not _mark_multiplied(curve, work[1]) and not len(data.capacity)
    best, variance = np.inf, 0.0
    for iteration in range(3 if linear else MAX_ITERATIONS):
        if iteration == 0 or not linear:
            squares = _linearise(curve, data, settings, work, block, products)[0]
            loss = _loss(curve, settings, n, squares)
            if abs(loss - best) < 1e-5:
                break
            if not loss < best:
                for j in range(size):
                    coefficients[j] = 0.5 * (coefficients[j] + previous[j])
                continue
            best, variance = loss, _noise_variance(n, squares, 0.0)
        for i in range(size + 1):
            for j in range(size + 1):
                table[i, j] = products[i, j]
        for j in range(size):
            previous[j] = coefficients[j]
            if _ridge(curve, settings, j):
                table[j, j] = max(table[j, j], 0.0) + variance * _ridge(curve, settings, j) + 1e-15 * products[j, j]
                sweep(table, size + 1, j)
        before, variance = variance, _follow_path(table, len(curve.knots), n, settings.knot_prior, work, coefficients)
        if linear and iteration and abs(variance - before) < 0.01 * before:
            break


@inner_loop
def _set_uncertainty(curve: Curve, n: int, squares: float, lagged: float, recent: float, table: Floats) -> None:
    """The noise, the doubt about the last level and slope, and the variance that future changes add to the slope."""
    head, knots, used, change = curve.head, curve.knots, 0, 0.0
    for j in range(len(curve.coefficients)):
        used += table[j, j] < 0
    variance = max(squares, n * recent, 1e-30) / max(n - used, 1)  # noise that has grown stays so
    memory = min(max(lagged / squares, 0.0), 0.95) if squares > 0 else 0.0
    weight = -variance * (1 + memory) / (1 - memory)  # correlated residuals tell less about the trend
    for i in range(FIRST_CHANGE + len(knots)):
        change += abs(curve.coefficients[i]) if i >= FIRST_CHANGE else 0.0
        for j in range(FIRST_CHANGE + len(knots)):
            if table[i, i] < 0 and table[j, j] < 0:
                left = 1.0 if i < FIRST_CHANGE else 1 - knots[i - FIRST_CHANGE]
                right = 1.0 if j < FIRST_CHANGE else 1 - knots[j - FIRST_CHANGE]
                head[LEVEL_VARIANCE] += weight * table[i, j] * left * right
                head[COVARIANCE] += weight * table[i, j] * left * (j > 0)
                head[SLOPE_VARIANCE] += weight * table[i, j] * (i > 0) * (j > 0)
    # Changes go on at the same rate, with Laplace sizes of the same mean.
    head[NOISE], head[DRIFT] = math.sqrt(variance), 2 * change * change / max(len(knots), 1)


@kernel
def estimate_curves(
    values: Floats,
    offsets: Ints,
    x: Matrix,
    capacity: Floats,
    given_knots: Floats,
    settings: Settings,
    rows: Floats,
    row_offsets: Ints,
) -> None:
    """Complete rows that hold their origin, counts, seasons and which regressors multiply, and are otherwise zero."""
    for series in range(len(offsets) - 1):
        first, last = offsets[series], offsets[series + 1]
        data = Data(values[first:last], x[first:last], capacity[first:last])
        curve = _curve(rows[row_offsets[series] : row_offsets[series + 1]], x.shape[1])
        size = len(curve.coefficients) + 1
        work, block = np.zeros((5, size)), lane_rows(size * BLOCK)
        products, table = np.zeros((size, size)), np.zeros((size, size))
        n = _set_up(curve, data, settings, given_knots)
        _find_mode(curve, data, settings, n, work, block, products, table)
        squares, lagged, recent = _linearise(curve, data, settings, work, block, products[:0])
        if settings.flat:
            table[SLOPE, SLOPE] = 0.0
        _set_uncertainty(curve, n, squares, lagged, recent, table)
