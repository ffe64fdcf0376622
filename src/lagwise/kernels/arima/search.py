"""Automatic ARIMA: differences by tests, then orders by an information criterion (Hyndman and Khandakar 2008)."""

from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints, Matrix
from lagwise.kernels.arima.estimation import EDGE, Data, is_cheap, optimise, prepare, problem_of, write_model
from lagwise.kernels.arima.filter import PARTIALS, SCRATCH, TOTALS, USED, Order, new_memory
from lagwise.kernels.arima.layout import (
    BASE,
    CONSTANT,
    DIGITS,
    DRIFT,
    FIRST_CANDIDATE,
    FIRST_REGRESSOR,
    GAPS_FILLED,
    MEAN,
    STRENGTH,
    VERDICT,
    WEIGHT,
    first_term,
    model_width,
)
from lagwise.kernels.numerics.least_squares import new_solver
from lagwise.kernels.numerics.polynomials import from_partials, to_partials
from lagwise.kernels.numerics.selection import FIRST_MODEL, MODELS, akaike_weights, penalty
from lagwise.kernels.runtime.compiler import inner_loop, kernel, subroutine
from lagwise.kernels.runtime.lanes import lane, load, store
from lagwise.kernels.series.steps import append_row, difference, every_phase_observed, quantised, without_trailing_gaps
from lagwise.kernels.series.stl import seasonal_strength
from lagwise.kernels.series.unit_roots import differences_needed

ACCEPTED, TOO_FEW_VALUES, AR_ROOT, MA_ROOT, NO_LIKELIHOOD = range(5)
STRONG_SEASON = 0.64
MAX_STEPS = 94
LONGEST_SEASONAL_LAG = 800  # the likelihood's cost grows with its square
_NEIGHBOURS = ((-1, 0), (0, -1), (1, 0), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1))
MOVES = np.array(
    [(0, 0, a, b, 0) for a, b in _NEIGHBOURS] + [(a, b, 0, 0, 0) for a, b in _NEIGHBOURS] + [(0, 0, 0, 0, 1)]
)
STARTS = np.array([(2, 2, 1, 1, 1), (0, 0, 0, 0, 1), (1, 0, 1, 0, 1), (0, 1, 0, 1, 1), (0, 0, 0, 0, 0)])


class Search(NamedTuple):
    max_p: int
    max_q: int
    max_P: int
    max_Q: int
    max_d: int
    max_order: int
    d: int  # -1 to test
    D: int
    criterion: int
    keep: int  # how many of the best models to average
    stepwise: bool
    mean: bool
    drift: bool


@subroutine
def _regression_terms(regressors: int, mean: bool, drift: bool) -> Floats:
    given = np.full(FIRST_REGRESSOR + regressors, np.nan)
    given[MEAN] = np.nan if mean else 0.0
    given[DRIFT] = np.nan if drift else 0.0
    return given


@subroutine
def _choose_differences(y: Floats, regressors: Floats, season: int, search: Search) -> tuple[int, int, float]:
    """Both tests look at what the regressors leave unexplained."""
    given = _regression_terms(regressors.shape[1], True, False)
    errors = prepare(y, regressors, Order(p=0, q=0, P=0, Q=0, d=0, D=0, season=season), given).differences
    n, strength, D = len(errors), np.nan, search.D if season > 1 else 0
    if D < 0:
        if n > 2 * season and every_phase_observed(y, season):
            strength = seasonal_strength(errors, season)
        D = 1 if strength > STRONG_SEASON else 0
    n = difference(errors, n, season, D)
    d = search.d if search.d >= 0 else differences_needed(errors[:n], search.max_d) if n > 3 else 0
    return d, D, strength


@inner_loop
def _root_verdict(x: Floats, order: Order, factor: Floats) -> int:
    """Roots within 1.01 of the origin make a model fragile. That margin stops compounding at a season of 12."""
    first = 0
    for i in range(4):
        radius = 1.01 ** min(order.season, 12) if i > 1 else 1.01
        for j in range(order[i]):
            store(factor, j, x[first + j])
        from_partials(factor, order[i])
        power = 1.0
        for j in range(order[i]):
            power *= radius
            store(factor, j, load(factor, j) * power)
        if not lane(to_partials(factor, order[i]), 0) > 0:
            return MA_ROOT if i % 2 else AR_ROOT
        first += order[i]
    return ACCEPTED


@inner_loop
def _is_new(candidates: Ints, count: int, limits: Order, least_constant: int, most_constant: int) -> bool:
    """Whether candidates[count] is allowed and not among those before it."""
    new = candidates[count]
    for i in range(4):
        if not 0 <= new[i] <= limits[i]:
            return False
    for old in range(count):
        same = 0
        for i in range(5):
            same += candidates[old, i] == new[i]
        if same == 5:
            return False
    return least_constant <= new[CONSTANT] <= most_constant


@inner_loop
def _start_from(
    x: Floats, lower: Floats, upper: Floats, new: Ints, old: Ints, optimum: Floats, data: Data, has_constant: bool
) -> int:
    """Start where another candidate ended: further partial autocorrelations of zero leave its model unchanged."""
    k, first, count = 0, 0, len(data.units) - 1
    for i in range(4):
        for j in range(new[i]):
            x[k], lower[k], upper[k] = optimum[first + j] if j < old[i] else 0.0, -EDGE, EDGE
            k += 1
        first += old[i]
    for j in range(count):
        x[k], lower[k], upper[k] = optimum[first + j], -np.inf, np.inf
        k += 1
    if has_constant and not new[CONSTANT]:  # cancel the constant that `prepare` took out
        spread = data.triangle[count, count]
        x[k - 1] = lower[k - 1] = upper[k - 1] = quantised(-data.triangle[count - 1, count] / spread)
    elif has_constant and not old[CONSTANT]:
        x[k - 1] = 0.0
    return k


@inner_loop
def _one_sided(y: Floats) -> bool:
    above, below = False, False
    for t in range(len(y)):
        above, below = above or y[t] > 0, below or y[t] < 0
    return above != below


@subroutine
def _search(y: Floats, regressors: Floats, season: int, search: Search) -> Floats:
    d, D, strength = _choose_differences(y, regressors, season, search)
    given = _regression_terms(regressors.shape[1], search.mean and d + D == 0, search.drift and d + D == 1)
    data = prepare(y, regressors, Order(p=0, q=0, P=0, Q=0, d=d, D=D, season=season), given)
    terms, n = len(data.units) - 1, len(y) - data.gaps
    has_constant = terms > 0 and data.terms[terms - 1] < FIRST_REGRESSOR
    spread = data.triangle[terms, terms]

    most = n // 3 if spread and n > 3 else 0  # a perfect fit leaves nothing to model
    seasonal = min(most // season, LONGEST_SEASONAL_LAG // season) if season > 1 else 0
    P, Q = min(search.max_P, seasonal), min(search.max_Q, seasonal)
    p, q = min(search.max_p, most, season - 1 if P else most), min(search.max_q, most, season - 1 if Q else most)
    limits = Order(p, q, P, Q, d, D, season)
    # For values that all lie on one side of zero, a mean of zero makes sense only with an AR term to hold them there.
    one_sided = d + D == 0 and terms == 1 and _one_sided(y)

    grid = 2 * (p + 1) * (q + 1) * (P + 1) * (Q + 1)
    room, width = min(grid, MAX_STEPS) if search.stepwise else grid, p + q + P + Q + terms
    candidates, scores, optima = (
        np.zeros((room + 1, DIGITS), np.int64),
        np.full(room, np.inf),
        np.zeros((room + 1, width)),
    )
    lower, upper, modes = np.empty(width), np.empty(width), (PARTIALS, PARTIALS, PARTIALS, PARTIALS)
    memory, solver = new_memory(limits, data.gaps, 0, 0), new_solver(len(y), width, width)
    exact, log_unit = is_cheap(data, limits), np.log(data.units[terms] * spread)

    count, best, proposed, move, started = 0, 0, 0, 0, 0
    while count < room and move < len(MOVES):
        new, parent = candidates[count], best if count and scores[best] < np.inf else room
        if not search.stepwise:
            if proposed == grid:
                break
            new[CONSTANT], rest = 1 - proposed % 2, proposed // 2
            for i in range(4):
                new[i], rest = rest % (limits[i] + 1), rest // (limits[i] + 1)
        elif proposed < len(STARTS):
            for i in range(4):
                new[i] = min(STARTS[proposed, i], limits[i], 2 if n >= 10 else 1)
            new[CONSTANT], parent = STARTS[proposed, CONSTANT] * has_constant, room
        else:
            for i in range(4):
                new[i] = candidates[best, i] + MOVES[move, i]
            # As in R, neighbours have a constant until a move drops it, even if the bare starting model leads.
            new[CONSTANT] = (candidates[best, CONSTANT] if best >= started else has_constant) ^ MOVES[move, CONSTANT]
            move += 1
        proposed += 1
        arma = new[0] + new[1] + new[2] + new[3]
        needs_constant = has_constant and (not most or (one_sided and not new[0] + new[2]))
        if not _is_new(candidates, count, limits, int(needs_constant), int(has_constant)) or (
            arma > search.max_order and not search.stepwise
        ):
            continue

        order = Order(new[0], new[1], new[2], new[3], d, D, season)
        k = _start_from(optima[count], lower, upper, new, candidates[parent], optima[parent], data, has_constant)
        parameters, used = k + 1 - (has_constant - new[CONSTANT]), float(n - d - season * D)
        new[VERDICT] = TOO_FEW_VALUES
        if used > parameters + 1 or not arma:
            problem, x = problem_of(data, order, modes, False, exact, memory), optima[count, :k]
            squares = optimise(problem, x, lower, upper, solver, 5e-3)
            new[VERDICT] = _root_verdict(x, order, memory.vectors[SCRATCH]) if squares < np.inf else NO_LIKELIHOOD
            if new[VERDICT] == ACCEPTED:
                counted = memory.vectors[TOTALS, USED, 0]
                used = counted if exact else used
                deviance = used * (np.log(2 * np.pi * squares / counted) + 1 + 2 * log_unit)
                scores[count] = deviance + penalty(search.criterion, parameters, used)
        if scores[count] < scores[best] or (new[VERDICT] == ACCEPTED and candidates[best, VERDICT] != ACCEPTED):
            best, move = count, 0
        count += 1
        started = count if proposed <= len(STARTS) else started

    ranked, weights = akaike_weights(scores[:count], best, search.keep)
    models_room = search.keep * model_width(limits, regressors.shape[1])
    row = np.full(FIRST_MODEL + models_room + FIRST_CANDIDATE + 2 * count, np.nan)
    at = FIRST_MODEL
    row[MODELS] = len(ranked)
    for place in range(len(ranked)):
        new, x = candidates[ranked[place]], optima[room]
        order = Order(new[0], new[1], new[2], new[3], d, D, season)
        k = _start_from(x, lower, upper, new, new, optima[ranked[place]], data, has_constant)
        problem, dropped = problem_of(data, order, modes, False, True, memory), has_constant - new[CONSTANT]
        if search.keep == 1 or not exact:
            optimise(problem, x[:k], lower, upper, solver, 1e-5 if exact else 1e-2)
        write_model(row[at:], problem, data, order, x[:k], k - dropped, solver)
        if dropped:
            row[at + first_term(order) + data.terms[terms - 1]] = np.nan
        row[at + WEIGHT] = weights[place]
        at += model_width(order, regressors.shape[1])
    row[at + STRENGTH], row[at + GAPS_FILLED] = strength, not exact
    at += FIRST_CANDIDATE
    for i in range(count):
        code = 0
        for j in range(DIGITS):
            code = BASE * code + candidates[i, j]
        row[at], row[at + 1] = code, scores[i]
        at += 2
    return row[:at]


@kernel
def search_arimas(
    values: Floats, offsets: Ints, regressors: Matrix, seasons: Ints, search: Search
) -> tuple[Floats, Ints]:
    """Each series' row, as values and offsets."""
    rows, row_offsets = np.empty(64 * len(seasons)), np.zeros(len(seasons) + 1, np.int64)
    for i in range(len(seasons)):
        start = offsets[i]
        stop = start + without_trailing_gaps(values[start : offsets[i + 1]])
        row = _search(values[start:stop], regressors[start:stop], seasons[i], search)
        rows = append_row(rows, row_offsets, i, row)
    return rows[: row_offsets[-1]], row_offsets
