"""Complex exponential smoothing (Svetunkov, Kourentzes and Ord 2022).

With error e, a level l and its potential c follow
    l' = l - (1 - a1) c + (a0 - a1) e,    c' = l + (1 - a0) c + (a0 + a1) e.
A partial season is an ordinary additive one; a full season is a second such pair, with b0 and b1, at the season's lag.
A row is the HEADER numbers, then the initial seasons if there are any.
"""

from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.numerics.least_squares import evaluate, lane_rows, minimize, new_solver, objective
from lagwise.kernels.numerics.selection import penalty
from lagwise.kernels.runtime.compiler import inner_loop, kernel, subroutine
from lagwise.kernels.runtime.lanes import Lanes, absolute, lane, load, splat, store, where_positive
from lagwise.kernels.series.gaps import fill_gaps
from lagwise.kernels.series.seasonal_index import seasonal_index
from lagwise.kernels.series.steps import all_positive, append_row, count_gaps, largest, shortened, without_trailing_gaps

NONE, PARTIAL, FULL = range(3)
A0, A1, B0, B1, LEVEL, SIZE, KIND, SIGMA, ESTIMATED, HEADER = range(10)  # SIZE scales the initial season
PARAMETERS = KIND
START = np.array([(1.3, 1.0, 0.0, 0.0), (1.3, 1.0, 0.2, 0.0), (1.3, 1.0, 1.2, 1.0)])
LOWER = np.array([(0.01, 0.01, 0.0, 0.0), (0.01, 0.01, 0.01, 0.0), (0.01, 0.01, 0.01, 0.01)])
UPPER = np.array([(1.8, 1.9, 0.0, 0.0), (1.8, 1.9, 1.0, 0.0), (1.8, 1.9, 1.5, 1.5)])


class Ces(NamedTuple):
    y: Floats
    kind: int
    seasons: Floats
    state: Floats
    fitted: Floats  # filled from the first lane, unless empty


@inner_loop
def _instability(real: Lanes, imaginary: Lanes) -> Lanes:
    """0, or NaN where old values would not fade (Jury's test on the discount matrix)."""
    corner, other = 1.0 - real + imaginary, 1.0 - real
    determinant = corner * other - (imaginary - 1.0) * (1.0 - real - imaginary)
    inside = where_positive(1.0 - determinant, 1.0 + determinant - absolute(corner + other), 0.0)
    return where_positive(inside, 0.0, np.nan)


@objective(Ces)
def _residuals(problem: Ces, points: Floats, out: Floats) -> None:
    y, kind, seasons, state, fitted = problem
    a0, a1, b0, b1, level = load(points, A0), load(points, A1), load(points, B0), load(points, B1), load(points, LEVEL)
    invalid = _instability(a0, a1) + (_instability(b0, b1) if kind == FULL else splat(0.0))
    potential, phase = level / a0, 0  # where it would settle without errors
    for j in range(len(seasons)):
        store(state, 2 * j, seasons[j] * load(points, SIZE))
        store(state, 2 * j + 1, load(state, 2 * j) / b0)
    for t in range(len(y)):
        season = load(state, phase)
        error = y[t] - season - level if y[t] == y[t] else splat(0.0)
        store(out, t, error + invalid)
        if len(fitted):
            fitted[t] = lane(level + season, 0)
        level, potential = (
            level - (1.0 - a1) * potential + (a0 - a1) * error,
            level + (1.0 - a0) * potential + (a0 + a1) * error,
        )
        if kind == FULL:
            other = load(state, phase + 1)
            store(state, phase, season - (1.0 - b1) * other + (b0 - b1) * error)
            store(state, phase + 1, season + (1.0 - b0) * other + (b0 + b1) * error)
        elif kind == PARTIAL:
            store(state, phase, season + b0 * error)
        phase = phase + 2 if phase + 2 < 2 * len(seasons) else 0


@subroutine
def _fit_one(y: Floats, season: int, kinds: Ints) -> Floats:
    n, unit, z, observed = len(y), largest(y), y.copy(), len(y) - count_gaps(y)
    for t in range(n):
        z[t] = shortened(y[t] / unit)
    complete, index, freedom, early, relative = fill_gaps(z, season), np.zeros(1), 0.0, 0.0, all_positive(y)
    for t in range(min(n, season + 2)):
        early += complete[t] / min(n, season + 2)
    if season > 1 and n >= 2 * season:
        index, freedom = seasonal_index(complete, season, relative, 1.5)
        for j in range(season if relative else 0):
            index[j] = (index[j] - 1.0) * early
    row, solver, least = np.empty(HEADER + len(index)), new_solver(n, PARAMETERS, PARAMETERS), np.inf
    x, lower, upper, state = np.empty(PARAMETERS), np.empty(PARAMETERS), np.empty(PARAMETERS), lane_rows(2 * len(index))
    for kind in kinds:
        parameters = 4 + kind + (freedom if kind else 0.0)
        if kind and len(kinds) > 1 and (not freedom or observed < parameters + 2):
            continue
        for i in range(LEVEL):
            x[i], lower[i], upper[i] = START[kind, i], LOWER[kind, i], UPPER[kind, i]
        x[LEVEL], lower[LEVEL], upper[LEVEL] = early, -np.inf, np.inf
        x[SIZE], lower[SIZE], upper[SIZE] = (1.0, 0.0, 3.0) if kind else (0.0, 0.0, 0.0)
        squares = minimize(Ces(z, kind, index if kind else index[:1], state, x[:0]), n, x, lower, upper, solver, 1e-3)
        score = observed * np.log(squares + 1e-18) + min(penalty(0, parameters, float(observed)), 1e300)
        if score < least:
            least = score
            for i in range(PARAMETERS):
                row[i] = x[i]
            row[KIND], row[ESTIMATED] = kind, parameters
            row[SIGMA] = unit * np.sqrt(squares / max(observed - parameters + 1, 1.0))
    row[LEVEL] *= unit
    for j in range(len(index)):
        row[HEADER + j] = index[j] * unit
    return row if row[KIND] else row[: HEADER + 1]


@kernel
def fit_ces(values: Floats, offsets: Ints, seasons: Ints, kinds: Ints) -> tuple[Floats, Ints]:
    """The best of `kinds` for each series, by AICc."""
    rows, row_offsets = np.empty(24 * len(seasons)), np.zeros(len(seasons) + 1, np.int64)
    for i in range(len(seasons)):
        y = values[offsets[i] : offsets[i + 1]]
        rows = append_row(rows, row_offsets, i, _fit_one(y[: without_trailing_gaps(y)], seasons[i], kinds))
    return rows[: row_offsets[-1]], row_offsets


@kernel
def run_ces(values: Floats, offsets: Ints, rows: Floats, row_offsets: Ints, horizon: int) -> tuple[Floats, Floats]:
    """The forecasts' means, deviations and error weights, (3, series, horizon), and each slot's fit."""
    ahead, within, points = np.empty((3, len(offsets) - 1, horizon)), np.empty(len(values)), lane_rows(PARAMETERS)
    for i in range(len(offsets) - 1):
        y, row = values[offsets[i] : offsets[i + 1]], rows[row_offsets[i] : row_offsets[i + 1]]
        n, gap = len(y), len(y) - without_trailing_gaps(y)
        extended, fitted, out = np.full(n + horizon, np.nan), np.empty(n + horizon), lane_rows(n + horizon)
        for t in range(n):
            extended[t] = y[t]
        for j in range(PARAMETERS):
            store(points, j, row[j])
        problem = Ces(extended, int(row[KIND]), row[HEADER:], lane_rows(2 * (len(row) - HEADER)), fitted)
        evaluate(problem, points, out)
        for t in range(n + horizon):
            if t < n:
                within[offsets[i] + t] = fitted[t]
            else:
                ahead[0, i, t - n] = fitted[t]
            extended[t] = np.nan if t else 1.0

        store(points, LEVEL, 0.0)  # the response to one unit error, from states of zero
        store(points, SIZE, 0.0)
        evaluate(problem, points, out)
        fitted[0], variance = 1.0, 0.0
        for j in range(gap + horizon):
            variance += fitted[j] ** 2
            if j >= gap:
                ahead[1, i, j - gap], ahead[2, i, j - gap] = row[SIGMA] * np.sqrt(variance), fitted[j - gap]
    return ahead, within
