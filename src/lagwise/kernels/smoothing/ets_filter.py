"""The exponential smoothing recursion in all its forms (Hyndman, Koehler, Ord and Snyder 2008, tables 2.2 and 2.3)."""

from typing import NamedTuple

from lagwise.arrays import Floats
from lagwise.kernels.numerics.least_squares import objective
from lagwise.kernels.runtime.compiler import inner_loop
from lagwise.kernels.runtime.lanes import Lanes, absolute, any_above, exp, lane, load, log, splat, sqrt, store

# WINTERS is the textbook multiplicative season, which is updated from the new level.
NONE, ADDITIVE, MULTIPLICATIVE, WINTERS = range(4)
ALPHA, BETA, GAMMA, PHI, LEVEL, SLOPE, COMMON = range(7)  # the parameters that every form has a place for
PRIORS = 4
FINAL_LEVEL, FINAL_SLOPE, SQUARES, LEAST_FIT, TOTALS = range(5)  # the rows of `state` before the seasons


class Form(NamedTuple):
    error: int
    trend: int
    damped: int
    seasonal: int


class Ets(NamedTuple):
    """Parameters are the COMMON ones, a coefficient for each design column, then optionally changes to all but the
    last initial season, which balances them."""

    y: Floats
    design: Floats
    offset: float  # added to the regression
    form: Form
    shares: tuple[bool, bool]  # whether BETA is a share of alpha, and GAMMA of 1 - alpha
    seasons: Floats  # the initial ones, first period first; a single zero if there are none
    prior: Floats  # the centre and spread of ALPHA to PHI; empty for plain likelihood
    least_absolute: bool
    state: Floats
    record: Floats  # if it has rows, the first lane's fit, level, slope and season at each step


@inner_loop
def advance(form: Form, phi: Lanes, level: Lanes, slope: Lanes, season: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The next level and slope if there is no error, and the fit."""
    if form.trend == MULTIPLICATIVE:
        slope = exp(phi * log(slope)) if form.damped else slope
        base = level * slope
    else:
        slope = phi * slope
        base = level + slope
    return base, slope, base * season if form.seasonal >= MULTIPLICATIVE else base + season


@inner_loop
def absorb(
    form: Form,
    alpha: Lanes,
    beta: Lanes,
    gamma: Lanes,
    y: Lanes,
    old_level: Lanes,
    base: Lanes,
    slope: Lanes,
    season: Lanes,
) -> tuple[Lanes, Lanes, Lanes]:
    """The level, slope and season after seeing y."""
    if form.seasonal >= MULTIPLICATIVE:
        change = y / season - base
        level = base + alpha * change
        season += gamma * (y / (level if form.seasonal == WINTERS else base) - season)
    else:
        change = y - season - base
        level = base + alpha * change
        season += gamma * change
    return level, slope + beta * (change / old_level if form.trend == MULTIPLICATIVE else change), season


@inner_loop
def _prior_rows(problem: Ets, points: Floats, deviation: Lanes, out: Floats) -> None:
    """Residuals that add a prior's z^2 to the deviance. Beta and gamma are judged by their ratio to the centre."""
    form, prior = problem.form, problem.prior
    for i in range(PRIORS):
        value, centre, z = load(points, i), prior[2 * i], splat(0.0)
        if i == ALPHA or (i == PHI and form.damped):
            z = value - centre
        elif (i == BETA and form.trend) or (i == GAMMA and form.seasonal):
            z = (value - centre) / sqrt(value * centre)
        store(out, len(problem.y) + i, z * deviation * (1.0 / prior[2 * i + 1]))


@objective(Ets)
def _residuals(problem: Ets, points: Floats, out: Floats) -> None:
    """Errors; if they are relative, times the geometric mean of the fit, which folds in the likelihood's Jacobian."""
    y, design, offset, form, shares, seasons, prior, least_absolute, state, record = problem
    alpha, phi, level, slope = load(points, ALPHA), load(points, PHI), load(points, LEVEL), load(points, SLOPE)
    beta = load(points, BETA) * (alpha if shares[0] else splat(1.0))
    gamma = load(points, GAMMA) * (1.0 - alpha if shares[1] else splat(1.0))
    period, first_season, balance = len(seasons), COMMON + design.shape[1], splat(0.0)
    for j in range(period - 1):
        change = load(points, first_season + j) if len(points) > first_season else splat(0.0)
        store(state, TOTALS + j, seasons[j] + change)
        balance -= change
    store(state, TOTALS + period - 1, seasons[period - 1] + balance)

    product, log_product, squares, used, phase = splat(1.0), splat(0.0), splat(0.0), 0, TOTALS
    season, least_fit = load(state, TOTALS), 1.0
    for t in range(len(y)):
        if period > 1:
            season = load(state, phase)
        base, slope, fit = advance(form, phi, level, slope, season)
        known = splat(offset)
        for j in range(design.shape[1]):
            known += design[t, j] * load(points, COMMON + j)
        fit += known
        error = splat(0.0)
        if y[t] == y[t]:
            error, used = y[t] - fit, used + 1
            if form.error == MULTIPLICATIVE:
                error, product = error / fit, product * fit
                if t % 8 == 0 and (any_above(absolute(product), 1e100) or any_above(0.0 - absolute(product), -1e-100)):
                    log_product, product = log_product + log(absolute(product)), splat(1.0)
            level, slope, updated = absorb(form, alpha, beta, gamma, y[t] - known, level, base, slope, season)
            store(state, phase, updated)
        else:
            level = base
        store(out, t, error)
        squares += error * error
        least_fit = min(least_fit, lane(base, 0), lane(fit, 0))
        if len(record):
            record[t, 0], record[t, 1], record[t, 2] = lane(fit, 0), lane(level, 0), lane(slope, 0)
            record[t, 3] = state[phase, 0]
        phase = phase + 1 if phase + 1 < TOTALS + period else TOTALS
    store(state, FINAL_LEVEL, level)
    store(state, FINAL_SLOPE, slope)
    store(state, SQUARES, squares)
    store(state, LEAST_FIT, least_fit)

    factor = splat(1.0)
    if form.error == MULTIPLICATIVE:
        factor = exp((log_product + log(absolute(product))) * (1.0 / max(used, 1)))
        for t in range(len(y)):
            store(out, t, load(out, t) * factor)
    for t in range(len(y) if least_absolute else 0):  # squares of these are the absolute errors, rounded off at zero
        store(out, t, load(out, t) / sqrt(absolute(load(out, t)) + 1e-6))
    if len(prior):
        _prior_rows(problem, points, factor * sqrt(squares * (1.0 / used)), out)
