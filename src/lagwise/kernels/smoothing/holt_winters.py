"""The textbook smoothing methods: the ETS recursion from fixed starting values, fitted by a plain loss."""

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.numerics.least_squares import evaluate, lane_rows, minimize, new_solver
from lagwise.kernels.numerics.selection import FIRST_MODEL, MODELS
from lagwise.kernels.runtime.compiler import kernel, subroutine
from lagwise.kernels.runtime.lanes import store
from lagwise.kernels.series.gaps import fill_gaps
from lagwise.kernels.series.seasonal_index import seasonal_index
from lagwise.kernels.series.steps import append_row, largest, without_trailing_gaps
from lagwise.kernels.smoothing.ets_filter import (
    ALPHA,
    BETA,
    COMMON,
    GAMMA,
    LEVEL,
    PHI,
    SLOPE,
    TOTALS,
    WINTERS,
    Ets,
    Form,
)
from lagwise.kernels.smoothing.ets_layout import (
    ESTIMATED,
    FORM,
    HEADER,
    SIGMA,
    SKIP,
    TEXTBOOK_BETA,
    TEXTBOOK_EXTRAS,
    TEXTBOOK_GAMMA,
    WEIGHT,
    model_width,
)

STARTS = np.array([(0.3, 0.1, 0.1, 0.95), (0.8, 0.5, 0.5, 0.85), (0.05, 0.01, 0.3, 0.97)])


@subroutine
def _starting_values(y: Floats, form: Form, season: int) -> tuple[float, float, Floats]:
    """As in R's HoltWinters: the first values, or a line through the moving average of the first two seasons."""
    if not form.seasonal:
        return y[form.trend], y[form.trend] - y[0], np.zeros(1)
    half, even = season // 2, 1 - season % 2
    count, mean, slope, window = 2 * (season - half), 0.0, 0.0, 0.0
    for t in range(2 * half):
        window += y[t]
    for t in range(count):
        average = (window + y[t + 2 * half] - 0.5 * even * (y[t] + y[t + 2 * half])) / season
        window += y[t + 2 * half] - y[t]
        mean, slope = mean + average / count, slope + average * (t - (count - 1) / 2) * 12 / (count * (count**2 - 1))
    seasons = seasonal_index(y[: 2 * season], season, form.seasonal == WINTERS, 0.0)[0]
    return mean - slope * (count + 1) / 2, slope * form.trend, seasons


@subroutine
def _problem(y: Floats, form: Form, shares: tuple, seasons: Floats, least_absolute: bool, state: Floats) -> Ets:
    return Ets(
        y=y,
        design=np.empty((len(y), 0)),
        offset=0.0,
        form=form,
        shares=shares,
        seasons=seasons,
        prior=np.empty(0),
        least_absolute=least_absolute,
        state=state,
        record=np.empty((0, 4)),
    )


@subroutine
def _fit_one(y: Floats, form: Form, season: int, fixed: Floats, least_absolute: bool) -> Floats:
    skip, scaled, unit = season if form.seasonal else 1 + form.trend, y.copy(), largest(y)
    for t in range(len(y)):
        scaled[t] /= unit
    level, slope, seasons = _starting_values(fill_gaps(scaled, season), form, season)
    season_unit = 1.0 if form.seasonal == WINTERS else unit
    for j in range(len(fixed) - COMMON):
        seasons[j] = fixed[COMMON + j] / season_unit
    x, best, lower, upper = np.empty(COMMON), np.empty(COMMON), np.zeros(COMMON), np.ones(COMMON)
    lower[PHI], upper[PHI], estimated = 0.8, 0.98, 1
    lower[LEVEL], upper[LEVEL], lower[SLOPE], upper[SLOPE] = level, level, slope, slope
    for i in range(COMMON):
        if fixed[i] == fixed[i]:
            lower[i] = upper[i] = fixed[i] / (unit if i > PHI else 1.0)
        estimated += lower[i] < upper[i]

    n, shares, state = len(y) - skip, (True, form.seasonal != WINTERS), lane_rows(TOTALS + len(seasons))
    rest = scaled[skip:]
    problem = _problem(rest, form, shares, seasons, least_absolute, state)
    solver, least = new_solver(n, COMMON, COMMON), np.inf
    for attempt in range(len(STARTS) if estimated > 1 else 1):
        for i in range(COMMON):
            x[i] = min(max(STARTS[attempt, i] if i <= PHI else 0.0, lower[i]), upper[i])
        loss = minimize(problem, n, x, lower, upper, solver, 1e-5) if estimated > 1 else 0.0
        if loss < least or not attempt:
            least = loss
            for i in range(COMMON):
                best[i] = x[i]

    for i in range(COMMON):
        store(solver.points, i, best[i])
    evaluate(_problem(rest, form, shares, seasons, False, state), solver.points, solver.residuals)
    total, squares, used = 0.0, 0.0, 0
    for t in range(n):
        total, squares = total + solver.residuals[t, 0], squares + solver.residuals[t, 0] ** 2
        used += rest[t] == rest[t]
    width = model_width(form.seasonal > 0, 0, season)
    row = np.zeros(FIRST_MODEL + width + TEXTBOOK_EXTRAS)
    row[MODELS] = 1
    model = row[FIRST_MODEL:]
    model[width + TEXTBOOK_BETA], model[width + TEXTBOOK_GAMMA] = best[BETA], best[GAMMA]
    for i in range(FORM):
        model[i] = form[i]
    variance = (squares - total**2 / used) / (used - 1) if used > 1 else squares
    model[WEIGHT], model[SIGMA], model[ESTIMATED], model[SKIP] = 1.0, unit * np.sqrt(abs(variance)), estimated, skip
    best[BETA] *= best[ALPHA]
    best[GAMMA] *= 1.0 - best[ALPHA] if shares[1] else 1.0
    for i in range(COMMON):
        model[HEADER + i] = best[i] * (unit if i > PHI else 1.0)
    for j in range(season if form.seasonal else 0):
        model[HEADER + COMMON + j] = seasons[j] * season_unit
    return row


@kernel
def fit_holt_winters(
    values: Floats, offsets: Ints, seasons: Ints, form: Form, fixed: Floats, least_absolute: bool
) -> tuple[Floats, Ints]:
    """`fixed` holds the COMMON parameters, NaN where they are left out, then any given initial seasons."""
    rows, row_offsets = np.empty(32 * len(seasons)), np.zeros(len(seasons) + 1, np.int64)
    for i in range(len(seasons)):
        y = values[offsets[i] : offsets[i + 1]]
        row = _fit_one(y[: without_trailing_gaps(y)], form, seasons[i] if form.seasonal else 1, fixed, least_absolute)
        rows = append_row(rows, row_offsets, i, row)
    return rows[: row_offsets[-1]], row_offsets
