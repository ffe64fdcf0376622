"""The effects of regressors on one series: a robust regression of its fast movements on theirs, shrunk by evidence.

The series is level x cycles x exp(effect), or level + cycles + effect, whichever fits better. The level and the cycles
are taken out of both sides by smoothing, so only what a regressor explains beyond them counts. Each group of columns
has a normal prior whose variance is learnt (MacKay 1992), with a lean toward no effect.
"""

import math
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Bools, Cube, Floats, Matrix
from lagwise.kernels.pretrained.design import Design, design_of, shut_periods
from lagwise.kernels.pretrained.history import blank_outages, long_lag
from lagwise.kernels.pretrained.view import Series
from lagwise.kernels.pretrained.windows import clip, known_or, quantile
from lagwise.kernels.runtime.compiler import inner_loop, kernel, subroutine

MOST_PERIODS = 8000
_ROUNDS = 3
_SMALL_OFFSET = 0.02  # under which log(y + offset) is as good as linear in the effect
_PRIOR_ROUNDS = 4
_LEAN = 0.25  # toward no effect: a lone column needs a t-value of about 1.5
_HUBER = 2.0
_WHITENING = 0.6  # the most of the last error that is taken off the next
_PHASE_MEMORY = 0.9
_BEYOND = 0.7  # how far an effect ahead may lie outside those seen, as a log or in deviations of the series


class Effects(NamedTuple):
    """A value is (adjusted + addition) * factor. The factor is 0 where a flag has always meant no sales."""

    adjusted: Floats  # aligned with the values
    past_factors: Floats
    past_additions: Floats
    factors: Matrix  # (series, horizon)
    additions: Matrix
    moves: Cube  # (series, horizon, 2): the effect beside the latest ones, and its standard error, as shares


class Solution(NamedTuple):
    coefficients: Floats
    covariance: Floats
    effect: Floats  # for each row of the design
    misfit: float  # the log of the errors' size, in the series' units
    errors: Floats  # of each coefficient, if it stood alone and unshrunk


@kernel
def remove_effects(series: Series, regressors: Matrix, future: Cube, out: Effects) -> None:
    values, shorts, longs = series.values, series.shorts, series.longs
    for i in range(len(future)):
        first, end = max(series.starts[i], series.ends[i] - MOST_PERIODS), series.ends[i]
        y, design, shut, solution, additive, unit = _explain(
            values[first:end], regressors[first:end], future[i], shorts[i], longs[i]
        )
        n, effect = len(y), solution.effect
        for t in range(series.starts[i], first):
            out.adjusted[t] = out.past_factors[t] = out.past_additions[t] = np.nan
        for t in range(n):
            factor, addition = (1.0, unit * effect[t]) if additive else (math.exp(effect[t]), 0.0)
            out.adjusted[first + t] = y[t] / factor - addition
            out.past_factors[first + t], out.past_additions[first + t] = 0.0 if shut[t] else factor, addition
        _look_ahead(y, design.columns, solution, 4 * shorts[i], out.moves[i])
        size = 1e-300
        for t in range(max(n - 40, 0), n):
            size += abs(known_or(out.adjusted[first + t], 0.0)) / min(n, 40)
        for step in range(future.shape[1]):
            factor = 1.0 if additive else math.exp(effect[n + step])
            out.factors[i, step] = 0.0 if shut[n + step] else factor
            out.additions[i, step] = unit * effect[n + step] if additive else 0.0
            for k in range(2):
                out.moves[i, step, k] *= unit / size if additive else 1.0


@kernel
def describe_effects(values: Floats, regressors: Matrix, short: int, long: float) -> tuple[Floats, Floats, Bools, bool]:
    """For the last MOST_PERIODS slots: each regressor's part of each one's effect, as a log or in the series' units.

    Also how small a change from a regressor's lowest to its highest value could have been told from noise, which
    periods are shut, and whether the effects are additive.
    """
    first = max(len(values) - MOST_PERIODS, 0)
    y, design, shut, solution, additive, unit = _explain(
        values[first:], regressors[first:], regressors[:0], short, long
    )
    parts, errors = np.zeros((len(y), regressors.shape[1])), np.zeros(regressors.shape[1])
    for column in range(len(design.owners) - 1, -1, -1):  # a regressor's first column is the plain one
        low = high = design.columns[0, column]
        for t in range(len(y)):
            low, high = min(low, design.columns[t, column]), max(high, design.columns[t, column])
            if design.immediate[column]:
                parts[t, design.owners[column]] += design.columns[t, column] * solution.coefficients[column] * unit
        errors[design.owners[column]] = solution.errors[column] * (high - low) * unit
    return parts, errors, shut, additive


@subroutine
def _explain(
    values: Floats, past: Floats, future: Floats, short: int, long: float
) -> tuple[Floats, Design, Bools, Solution, bool, float]:
    """The values without the shut periods, the fit, whether it is additive, and the unit of its effects."""
    shut, adjustable = shut_periods(values, past, future), values.copy()
    for t in range(len(values)):
        adjustable[t] = np.nan if shut[t] else values[t]
    y = _on_sale(adjustable, short, long)
    low, size, zeros, count = math.inf, 1e-300, 0.0, 0.0
    for t in range(len(y)):
        if not np.isnan(y[t]):
            low, size = min(low, y[t]), max(size, abs(y[t]))
            zeros += y[t] == 0
            count += 1
    design, room, known = design_of(y, past, future, short), np.empty(len(y)), 0
    for t in range(len(y)):
        if abs(y[t]) > 0:
            room[known] = y[t]
            known += 1
    usual = known_or(quantile(room, known, 0.5), 1.0)
    deviation = known_or(quantile(room, known, 0.9) - quantile(room, known, 0.1), 0.0) + 1e-9 * size
    # The plain columns alone settle whether effects add or multiply.
    additive = low < 0
    scaled, centred = np.empty(len(y)), np.empty(len(y))
    for t in range(len(y)):
        scaled[t], centred[t] = y[t] / usual, (y[t] - usual) / deviation
    offset = 0.005 + 4 * zeros / count  # logs of y + offset: the more zeros, the nearer to a Poisson regression
    if low > 0:
        on_logs = _regress(scaled, design, design.plain, short, long, offset, 1).misfit + math.log(usual)
        as_it_is = _regress(centred, design, design.plain, short, long, np.nan, 1).misfit + math.log(deviation)
        additive = as_it_is < on_logs - 0.03 - 2 / count
    width = design.columns.shape[1]
    solution = _regress(
        centred if additive else scaled, design, width, short, long, np.nan if additive else offset, _ROUNDS
    )
    return adjustable, design, shut, solution, additive, deviation if additive else 1.0


@subroutine
def _on_sale(values: Floats, short: int, long: float) -> Floats:
    """Without the zeros before a launch and those of outages, which say nothing of any effect."""
    y, launch = values.copy(), 0
    while launch < len(y) and not abs(values[launch]) > 0:
        launch += 1
    if launch < len(y):
        for t in range(launch):
            y[t] = np.nan
        blank_outages(values, y, 0.0, launch, short, long_lag(short, long, 1))
    return y


@subroutine
def _regress(y: Floats, design: Design, width: int, short: int, long: float, offset: float, rounds: int) -> Solution:
    """On the first `width` columns, by Gauss-Newton steps on log(y + offset), or on y itself if the offset is NaN."""
    n, columns = len(y), design.columns
    effect, weights, trusted = np.zeros(len(columns)), np.empty(n), np.ones(n)
    table, errors = np.empty((n, width + 1)), np.empty(n)
    coefficients, covariance, alone = np.zeros(width), np.zeros((width, width)), np.zeros(width)
    misfit = carried = 0.0
    for _ in range(rounds):
        stretch = _linearise(y, effect, trusted, short, long, offset, table, weights)
        for t in range(n):
            for j in range(width):
                table[t, j] = columns[t, j]
        kept = _take_out_cycles(table, weights, short, long)
        products, count = _cross_products(table, weights, carried)
        _solve(products, max(count * kept, 1.0), design, coefficients, covariance, alone)
        for t in range(len(columns)):
            effect[t] = 0.0
            for j in range(width):
                effect[t] += columns[t, j] * coefficients[j]
        for t in range(n):
            errors[t] = table[t, width]
            for j in range(width):
                errors[t] -= table[t, j] * coefficients[j]
            errors[t] = errors[t] * math.sqrt(weights[t] / trusted[t]) if weights[t] > 0 else np.nan
        size, carried = _reweigh(errors, trusted)
        misfit = math.log(size + 1e-12) + stretch
        _hold_effects(y, effect, np.isnan(offset))
    return Solution(coefficients, covariance, effect, misfit, alone)


@subroutine
def _linearise(
    y: Floats, effect: Floats, trusted: Floats, short: int, long: float, offset: float, table: Floats, weights: Floats
) -> float:
    """Write the working response in the table's last column, and the weights. Returns the mean log of y + offset."""
    n = len(y)
    for t in range(n):
        weights[t] = 0.0 if np.isnan(y[t]) else trusted[t]
        table[t, -1] = known_or(y[t], 0.0)
    if np.isnan(offset):
        return 0.0
    stretch = count = 0.0
    for t in range(n):
        if weights[t] > 0:
            table[t, -1] = math.log(y[t] + offset)
            stretch += table[t, -1]
            count += 1
    if offset < _SMALL_OFFSET:
        return stretch / count
    factors, rest = np.empty(n), np.empty((n, 1))
    for t in range(n):
        factors[t] = math.exp(effect[t])
        rest[t, 0] = math.log(known_or(y[t], 0.0) / factors[t] + offset)
    _take_out_cycles(rest, weights, short, long)
    for t in range(n):
        if weights[t] > 0:
            base = max((y[t] / factors[t] + offset) / math.exp(rest[t, 0]) - offset, 0.02 * offset)
            expected = base * factors[t]
            response = expected / (expected + offset)
            table[t, -1] = effect[t] + (table[t, -1] - math.log(expected + offset)) / response
            weights[t] *= response * response
    return stretch / count


@subroutine
def _take_out_cycles(table: Floats, weights: Floats, short: int, long: float) -> float:
    """Subtract from each column its local level and its cycles. Returns the share of the degrees of freedom left."""
    period = int(round(long))
    kept = _subtract_smooth(table, weights, 1, math.exp(-1 / max(2.0 * short, 5.0)), 0.0)
    if short > 1:
        kept *= _subtract_smooth(table, weights, short, _PHASE_MEMORY, 0.0)
    if period > 1 and (short > 7 or period < 60):
        kept *= _subtract_smooth(table, weights, period, _PHASE_MEMORY, 1.0)
    return kept


@subroutine
def _subtract_smooth(table: Floats, weights: Floats, stride: int, memory: float, doubt: float) -> float:
    """The smooth is a two-sided exponential mean of the rows `stride` apart, drawn to zero by a weight of `doubt`."""
    n, width = table.shape
    before, mass_before = np.zeros((n, width)), np.zeros(n)
    for t in range(stride, n):
        weight = weights[t - stride]
        mass_before[t] = memory * (mass_before[t - stride] + weight)
        for j in range(width):
            before[t, j] = memory * (before[t - stride, j] + weight * table[t - stride, j])
    after, mass_after = np.zeros((stride, width)), np.zeros(stride)
    own = count = 0.0
    for t in range(n - 1, -1, -1):
        phase, weight = t % stride, weights[t]
        mass_after[phase] = memory * mass_after[phase] + weight
        share = 1 / (mass_before[t] + mass_after[phase] + doubt * weight + 1e-30)
        for j in range(width):
            after[phase, j] = memory * after[phase, j] + weight * table[t, j]
            table[t, j] -= (before[t, j] + after[phase, j]) * share
        own += weight * share
        count += weight > 0
    return 1 - own / max(count, 1.0)


@subroutine
def _cross_products(table: Floats, weights: Floats, carried: float) -> tuple[Floats, float]:
    """The lower triangle, after taking from each row a share of the one before. Also the number of rows."""
    n, width = table.shape
    products, row, count = np.zeros((width, width)), np.empty(width), 0.0
    for t in range(n):
        if weights[t] > 0:
            count += 1
            root = math.sqrt(weights[t])
            earlier = carried * math.sqrt(weights[t - 1]) if t else 0.0
            for j in range(width):
                row[j] = root * table[t, j] - earlier * table[t - 1, j]
            for i in range(width):
                for j in range(i + 1):
                    products[i, j] += row[i] * row[j]
    return products, count


@subroutine
def _solve(
    products: Floats, freedom: float, design: Design, coefficients: Floats, covariance: Floats, alone: Floats
) -> None:
    width = len(coefficients)
    noise = products[width, width] / freedom + 1e-18
    variances = np.empty(width)
    for j in range(width):
        variances[j] = design.priors[j] ** 2
    for _ in range(_PRIOR_ROUNDS + 1):
        for i in range(width):
            for j in range(i + 1):
                covariance[i, j] = covariance[j, i] = products[i, j] / noise
            covariance[i, i] += 1 / variances[i] + 1e-9 * covariance[i, i]
        _invert(covariance)
        left, used = products[width, width], 0.0
        for i in range(width):
            coefficients[i] = 0.0
            for j in range(width):
                coefficients[i] += covariance[i, j] * products[width, j] / noise
            left -= coefficients[i] * (products[width, i] + coefficients[i] * noise / variances[i])
            used += 1 - covariance[i, i] / variances[i]
        noise = max(left, 1e-6 * products[width, width]) / max(freedom - used, 1.0) + 1e-18
        _learn_variances(design, coefficients, covariance, variances)
    for j in range(width):
        alone[j] = math.sqrt(noise / (products[j, j] + 1e-30))


@inner_loop
def _learn_variances(design: Design, coefficients: Floats, covariance: Floats, variances: Floats) -> None:
    start = 0
    while start < len(coefficients):
        stop, squares, used = start, 0.0, 0.0
        while stop < len(coefficients) and design.groups[stop] == design.groups[start]:
            squares += coefficients[stop] ** 2
            used += 1 - covariance[stop, stop] / variances[stop]
            stop += 1
        usual = design.priors[start] ** 2
        lean = _LEAN if start < design.plain else 2 * _LEAN
        for j in range(start, stop):
            variances[j] = clip(squares / (used + lean), 1e-8 * usual, 25 * usual)
        start = stop


@inner_loop
def _invert(matrix: Floats) -> None:
    """In place, by Gauss and Jordan. The matrix is positive definite, so it needs no pivoting."""
    size = len(matrix)
    for k in range(size):
        pivot = 1 / matrix[k, k]
        matrix[k, k] = 1.0
        for j in range(size):
            matrix[k, j] *= pivot
        for i in range(size):
            if i != k:
                share = matrix[i, k]
                matrix[i, k] = 0.0
                for j in range(size):
                    matrix[i, j] -= share * matrix[k, j]


@subroutine
def _reweigh(errors: Floats, trusted: Floats) -> tuple[float, float]:
    """Set Huber's weights. Returns the errors' mean size, and the share of one to take off the next."""
    room, count, total = np.empty(len(errors)), 0, 0.0
    for error in errors:
        if not np.isnan(error):
            room[count] = abs(error)
            total += abs(error)
            count += 1
    limit = _HUBER * max(quantile(room, count, 0.8) / 1.28, total / max(count, 1)) + 1e-12
    products = squares = previous = 0.0
    for t in range(len(errors)):
        held = clip(known_or(errors[t], 0.0), -limit, limit)
        trusted[t] = limit / abs(errors[t]) if abs(errors[t]) > limit else 1.0
        products += held * previous
        squares += held * held
        previous = held
    return total / max(count, 1), clip(products / (squares + 1e-300), 0.0, _WHITENING)


@inner_loop
def _hold_effects(y: Floats, effect: Floats, additive: bool) -> None:
    """No effect lies far outside those of the periods with values."""
    low = high = 0.0
    for t in range(len(y)):
        if not np.isnan(y[t]):
            low, high = min(low, effect[t]), max(high, effect[t])
    if not additive:
        low, high = max(low, -5.0), min(high, 5.0)
    for t in range(len(effect)):
        effect[t] = clip(known_or(effect[t], 0.0), low - _BEYOND, high + _BEYOND)


@subroutine
def _look_ahead(y: Floats, columns: Floats, solution: Solution, recent: int, moves: Floats) -> None:
    n, width = len(y), columns.shape[1]
    latest, away, effect, count = np.zeros(width), np.empty(width), 0.0, 0.0
    for t in range(max(n - recent, 0), n):
        if not np.isnan(y[t]):
            count += 1
            effect += solution.effect[t]
            for j in range(width):
                latest[j] += columns[t, j]
    for step in range(len(moves)):
        variance = 0.0
        for i in range(width):
            away[i] = columns[n + step, i] - latest[i] / max(count, 1.0)
            for j in range(i + 1):
                variance += (1 if i == j else 2) * away[i] * away[j] * solution.covariance[i, j]
        moves[step, 0] = solution.effect[n + step] - effect / max(count, 1.0)
        moves[step, 1] = math.sqrt(max(variance, 0.0))
