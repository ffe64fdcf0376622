"""Estimating ETS models: one form by maximum likelihood, or several with priors and Akaike weights."""

from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats, IntMatrix, Ints, Matrix
from lagwise.kernels.numerics.least_squares import Solver, evaluate, lane_rows, minimize, new_solver
from lagwise.kernels.numerics.polynomials import to_partials
from lagwise.kernels.numerics.regression import back_substitute
from lagwise.kernels.numerics.selection import FIRST_MODEL, MODELS, akaike_weights, penalty
from lagwise.kernels.runtime.compiler import inner_loop, kernel, subroutine
from lagwise.kernels.runtime.lanes import lane, store
from lagwise.kernels.series.seasonal_index import seasonal_index
from lagwise.kernels.series.steps import append_row, without_trailing_gaps
from lagwise.kernels.smoothing.ets_filter import (
    ADDITIVE,
    ALPHA,
    BETA,
    COMMON,
    GAMMA,
    LEAST_FIT,
    LEVEL,
    MULTIPLICATIVE,
    PHI,
    PRIORS,
    SLOPE,
    SQUARES,
    TOTALS,
    Ets,
    Form,
)
from lagwise.kernels.smoothing.ets_layout import (
    ESTIMATED,
    FORM,
    HEADER,
    OFFSET,
    SEASONAL,
    SIGMA,
    SKIP,
    WEIGHT,
    form_of,
    model_width,
)
from lagwise.kernels.smoothing.ets_start import Data, initial_trend, prepare

LOWER, UPPER = np.array([1e-4, 1e-4, 1e-4, 0.8]), np.array([0.9999, 1.0, 1.0, 0.98])
# Alpha, beta's and gamma's shares, and phi. The likelihood often has several peaks.
STARTS = np.array(
    [
        (0.4, 0.05, 0.15, 0.95),
        (0.9, 0.5, 0.5, 0.85),
        (0.05, 0.8, 0.5, 0.97),
        (0.02, 0.01, 0.01, 0.97),
        (0.8, 0.01, 0.01, 0.9),
    ]
)
SPANS = np.array([10, 2, 10, 10**9, 5])  # how many values each start's level and slope come from
WILDEST_LEVEL = 0.4  # with larger relative steps in the level, the variance compounds into absurd limits
LARGEST_JACOBIAN = 20_000_000  # values times season; beyond it the initial season comes from the decomposition
LONGEST_ESTIMATED_SEASON = 400


class Settings(NamedTuple):
    forms: IntMatrix  # a row for each
    fixed: Floats  # the COMMON parameters, NaN to estimate, then any given initial seasons
    starts: int
    prior: Floats = np.empty(0)  # empty for plain likelihood
    shrinkage: float = 0.0  # of the initial season; 0 to estimate it
    criterion: int = 0
    keep: int = 1  # how many forms to average
    automatic: bool = False  # pass over the forms that the series does not support


@inner_loop
def _is_stable(x: Floats, shares: tuple[bool, bool], season: int, scratch: Floats) -> bool:
    """Whether old values fade from the forecast: the MA polynomial of the equivalent ARIMA is invertible."""
    alpha, phi = x[ALPHA], x[PHI]
    beta, gamma = x[BETA] * (alpha if shares[0] else 1.0), x[GAMMA] * (1.0 - alpha if shares[1] else 1.0)
    slack = 1.0
    for j in range(season + 1):
        slack *= 1.0 - 1e-7  # a gamma near zero leaves roots almost on the circle
        c = alpha + (beta - alpha) * phi if j else alpha + (beta - 1.0) * phi
        c = phi * (1.0 - alpha - gamma) if j == season else c + gamma - 1.0 if j == season - 1 else c
        store(scratch, j, -c * slack)
    return lane(to_partials(scratch, season + 1), 0) > 0


@inner_loop
def _optimise(problem: Ets, x: Floats, lower: Floats, upper: Floats, solver: Solver, tolerance: float) -> float:
    """Minimise among stable models. Only a season with a large beta is unstable, so beta's bound is lowered to fit."""
    season, n, bound = len(problem.seasons), len(problem.y) + PRIORS * (len(problem.prior) > 0), upper[BETA]
    checked = 1 < season <= LONGEST_ESTIMATED_SEASON and lower[BETA] < upper[BETA]
    for attempt in range(5):
        squares = minimize(problem, n, x, lower, upper, solver, tolerance)
        if not checked or _is_stable(x, problem.shares, season, problem.state):
            break
        stable, unstable = lower[BETA], x[BETA]
        for _ in range(10):
            x[BETA] = np.sqrt(stable * unstable)
            if _is_stable(x, problem.shares, season, problem.state):
                stable = x[BETA]
            else:
                unstable = x[BETA]
        x[BETA] = upper[BETA] = max(stable * (1.0 - 0.25 * attempt), lower[BETA])
    upper[BETA] = bound
    return squares


@inner_loop
def _set_bounds(lower: Floats, upper: Floats, form: Form, fixed: Floats, centre: float, unit: float) -> None:
    for i in range(len(lower)):
        lower[i], upper[i] = (LOWER[i], UPPER[i]) if i <= PHI else (-np.inf, np.inf)
    if form.trend and fixed[BETA] > lower[ALPHA]:
        lower[ALPHA] = fixed[BETA]
    if form.seasonal and 1.0 - fixed[GAMMA] < upper[ALPHA]:
        upper[ALPHA] = max(1.0 - fixed[GAMMA], lower[ALPHA])
    for i in range(COMMON):
        value = fixed[i]
        if i == LEVEL or (i == SLOPE and form.trend == ADDITIVE):
            value = (value - (centre if i == LEVEL else 0.0)) / unit
        if ((i == BETA or i == SLOPE) and not form.trend) or (i == GAMMA and not form.seasonal):
            value = 0.0
        elif i == PHI and not form.damped:
            value = 1.0
        if value == value:
            lower[i] = upper[i] = value


@subroutine
def _fit_form(
    data: Data, form: Form, index: Floats, freedom: float, settings: Settings, solver: Solver, model: Floats
) -> float:
    """Fill in `model` and return its criterion."""
    ratio = int(max(form.error, form.trend, form.seasonal) == MULTIPLICATIVE)
    y, centre, unit, fixed = data.y[ratio], data.centre * (1 - ratio), data.units[ratio], settings.fixed
    season, first_season = len(index), COMMON + data.design.shape[1]
    season_unit = unit if form.seasonal == ADDITIVE else 1.0
    seasons, given = np.zeros(season), len(fixed) > COMMON
    for j in range(season if form.seasonal else 0):
        seasons[j] = (
            fixed[COMMON + j] if given else index[j] * (data.units[0] if form.seasonal == ADDITIVE else 1.0)
        ) / season_unit
    k = len(solver.points) if form.seasonal and not given else first_season
    x, best, lower, upper = np.zeros(k), np.zeros(k), np.empty(k), np.empty(k)
    _set_bounds(lower, upper, form, fixed, centre, unit)
    parameters = 1.0 + (freedom if form.seasonal and not given else 0.0)
    for i in range(first_season):
        if i >= COMMON and data.triangle[i - COMMON + 1, i - COMMON + 1] == 0:
            lower[i] = upper[i] = 0.0
        parameters += lower[i] < upper[i]
    if settings.automatic and data.observed < parameters + 2 and (form.trend or form.seasonal or ratio):
        return np.inf

    shares = (fixed[BETA] != fixed[BETA], fixed[GAMMA] != fixed[GAMMA])
    state = lane_rows(TOTALS + season)
    problem = Ets(
        y=y,
        design=data.design,
        offset=0.0,
        form=form,
        shares=shares,
        seasons=seasons,
        prior=settings.prior,
        least_absolute=False,
        state=state,
        record=np.empty((0, 4)),
    )
    room = Solver(solver.points[:k], solver.residuals, solver.products, solver.factor, solver.steps, solver.free)
    least, tolerance = np.inf, 1e-2 if len(settings.prior) else 1e-4
    for attempt in range(settings.starts if k < 80 else 1):
        for i in range(k):
            x[i] = STARTS[attempt, i] if i <= PHI else 0.0
        x[LEVEL], x[SLOPE] = initial_trend(data.adjusted[ratio], form, seasons, SPANS[attempt])
        for j in range(data.design.shape[1]):
            x[COMMON + j] = data.coefficients[ratio, j]
        for i in range(k):
            x[i] = min(max(x[i], lower[i]), upper[i])
        squares = _optimise(problem, x, lower, upper, room, tolerance)
        if squares < least:
            least = squares
            for i in range(k):
                best[i] = x[i]

    for i in range(k):
        store(room.points, i, best[i])
    evaluate(problem, room.points, room.residuals)
    if not least < np.inf or (settings.automatic and ratio and not state[LEAST_FIT, 0] > 0):
        return np.inf
    sigma = np.sqrt(state[SQUARES, 0] / max(data.observed - parameters + 1, 1.0))
    if len(settings.prior) and form.error == MULTIPLICATIVE and sigma * best[ALPHA] > WILDEST_LEVEL:
        return np.inf
    model[SIGMA], model[ESTIMATED] = sigma * (1.0 if form.error == MULTIPLICATIVE else unit), parameters
    _write_parameters(model, best, problem, data, centre, unit)
    # The floor lets the simplest of several perfect fits win.
    deviance = data.observed * np.log(least * (unit / data.units[0]) ** 2 + 1e-12)
    return deviance + min(penalty(settings.criterion, parameters, float(data.observed)), 1e300)


@subroutine
def _write_parameters(model: Floats, x: Floats, problem: Ets, data: Data, centre: float, unit: float) -> None:
    form, regressors, parameters = problem.form, data.design.shape[1], model[HEADER:]
    for i in range(FORM):
        model[i] = form[i]
    parameters[ALPHA], parameters[PHI], parameters[LEVEL] = x[ALPHA], x[PHI], centre + unit * x[LEVEL]
    parameters[BETA] = x[BETA] * (x[ALPHA] if problem.shares[0] else 1.0)
    parameters[GAMMA] = x[GAMMA] * (1.0 - x[ALPHA] if problem.shares[1] else 1.0)
    parameters[SLOPE] = x[SLOPE] * (1.0 if form.trend == MULTIPLICATIVE else unit)

    coefficients = np.zeros(regressors + 1)  # a constant first, which undoes the regressors' centring
    for j in range(regressors):
        coefficients[j + 1] = unit * x[COMMON + j]
    back_substitute(data.triangle, coefficients)
    model[OFFSET], model[SKIP] = coefficients[0], 0.0
    for j in range(regressors):
        parameters[COMMON + j] = (
            coefficients[j + 1] / data.regressor_units[j] if data.triangle[j + 1, j + 1] else np.nan
        )

    first, balance = COMMON + regressors, 0.0
    for j in range(len(problem.seasons) if form.seasonal else 0):
        change = x[first + j] if first + j < len(x) else -balance
        balance += change
        parameters[first + j] = (problem.seasons[j] + change) * (unit if form.seasonal == ADDITIVE else 1.0)


@subroutine
def _fit_one(y: Floats, regressors: Floats, season: int, settings: Settings) -> Floats:
    forms, data = settings.forms, prepare(y, regressors, season)
    if settings.automatic and (len(y) < 2 * season or data.observed < season + 6):
        season = 1
    additive, additive_freedom = np.zeros(1), 0.0
    relative, relative_freedom = additive, 0.0
    if season > 1:
        additive, additive_freedom = seasonal_index(data.adjusted[0], season, False, settings.shrinkage)
        relative, relative_freedom = seasonal_index(data.adjusted[1], season, True, settings.shrinkage)
    estimated = not settings.shrinkage and season <= LONGEST_ESTIMATED_SEASON and len(y) * season <= LARGEST_JACOBIAN
    k = COMMON + regressors.shape[1] + (season - 1) * estimated
    solver = new_solver(len(y) + PRIORS, k, k)

    models, scores = np.empty((len(forms), model_width(True, regressors.shape[1], season))), np.full(len(forms), np.inf)
    best = 0
    for i in range(len(forms)):
        form = form_of(forms[i])
        if settings.automatic and (
            (form.seasonal and season == 1)
            or (max(form.error, form.seasonal) == MULTIPLICATIVE and not data.has_ratios)
        ):
            continue
        index = relative if form.seasonal == MULTIPLICATIVE else additive if form.seasonal else additive[:1]
        freedom = relative_freedom if form.seasonal == MULTIPLICATIVE else additive_freedom
        if freedom or not form.seasonal:
            scores[i] = _fit_form(data, form, index, freedom, settings, solver, models[i])
        if scores[i] < scores[best]:
            best = i
    if not scores[best] < np.inf:
        return np.zeros(FIRST_MODEL)

    ranked, weights = akaike_weights(scores, best, settings.keep)
    row = np.empty(FIRST_MODEL + len(ranked) * models.shape[1])
    at = FIRST_MODEL
    row[MODELS] = len(ranked)
    for place in range(len(ranked)):
        model = models[ranked[place]]
        model[WEIGHT] = weights[place]
        for j in range(model_width(model[SEASONAL] > 0, regressors.shape[1], season)):
            row[at] = model[j]
            at += 1
    return row[:at]


@kernel
def fit_ets(
    values: Floats, offsets: Ints, regressors: Matrix, seasons: Ints, settings: Settings
) -> tuple[Floats, Ints]:
    """Each series' row, as values and offsets. A series that no form fits has a count of zero."""
    rows, row_offsets = np.empty(64 * len(seasons)), np.zeros(len(seasons) + 1, np.int64)
    for i in range(len(seasons)):
        start = offsets[i]
        stop = start + without_trailing_gaps(values[start : offsets[i + 1]])
        row = _fit_one(values[start:stop], regressors[start:stop], max(seasons[i], 1), settings)
        rows = append_row(rows, row_offsets, i, row)
    return rows[: row_offsets[-1]], row_offsets
