"""Running fitted ETS models: one-step fits, forecasts with their variance, and simulation."""

import numpy as np

from lagwise.arrays import Cube, Floats, Ints, Matrix
from lagwise.kernels.numerics.least_squares import evaluate, lane_rows
from lagwise.kernels.numerics.polynomials import copy
from lagwise.kernels.numerics.selection import FIRST_MODEL, MODELS
from lagwise.kernels.runtime.compiler import inner_loop, kernel, subroutine
from lagwise.kernels.runtime.lanes import WIDTH, lane, load, splat, store, where_positive
from lagwise.kernels.series.steps import largest, without_trailing_gaps
from lagwise.kernels.smoothing.ets_filter import (
    ALPHA,
    BETA,
    COMMON,
    FINAL_LEVEL,
    FINAL_SLOPE,
    GAMMA,
    MULTIPLICATIVE,
    PHI,
    TOTALS,
    WINTERS,
    Ets,
    absorb,
    advance,
)
from lagwise.kernels.smoothing.ets_layout import (
    FIRST_REGRESSOR,
    HEADER,
    OFFSET,
    SEASONAL,
    SIGMA,
    SKIP,
    WEIGHT,
    form_of,
    model_width,
)


@subroutine
def _filtered(model: Floats, y: Floats, regressors: Floats, season: int, recorded: bool) -> Ets:
    form = form_of(model)
    first = COMMON + regressors.shape[1]
    seasons = model[HEADER + first : HEADER + first + season] if form.seasonal else np.zeros(1)
    points, record = lane_rows(first), np.empty((len(y) if recorded else 0, 4))
    for j in range(first):
        store(points, j, model[HEADER + j] if model[HEADER + j] == model[HEADER + j] else 0.0)
    problem = Ets(
        y=y,
        design=regressors,
        offset=model[OFFSET],
        form=form,
        shares=(False, False),
        seasons=seasons,
        prior=np.empty(0),
        least_absolute=False,
        state=lane_rows(TOTALS + len(seasons)),
        record=record,
    )
    evaluate(problem, points, lane_rows(len(y)))
    return problem


@inner_loop
def _regression(model: Floats, regressors: Floats, row: int) -> float:
    total = model[OFFSET]
    for j in range(regressors.shape[1]):
        if model[FIRST_REGRESSOR + j] == model[FIRST_REGRESSOR + j]:
            total += model[FIRST_REGRESSOR + j] * regressors[row, j]
    return total


@subroutine
def _moments(model: Floats, problem: Ets, future: Floats, gap: int, unit: float) -> Floats:
    """The zero-error path, its variance in units of `unit`, and the errors' weights, over `gap` steps and the future.

    The variance follows the covariances of level, slope and each season. It is exact for an additive trend, except
    that with a multiplicative season it is a first-order one after the first cycle.
    """
    form, state, period, steps = problem.form, problem.state, len(problem.seasons), gap + len(future)
    alpha, beta, gamma, phi = model[HEADER + ALPHA], model[HEADER + BETA], model[HEADER + GAMMA], model[HEADER + PHI]
    gamma *= 1.0 - alpha if form.seasonal == WINTERS else 1.0
    level, slope = load(state, FINAL_LEVEL), load(state, FINAL_SLOPE)
    path, with_season = np.empty((3, steps)), np.zeros((3, period))
    level_level, level_slope, slope_slope, trend_weight = 0.0, 0.0, 0.0, 0.0
    for j in range(steps):
        phase = (len(problem.y) + j) % period
        level, slope, fit = advance(form, splat(phi), level, slope, load(state, TOTALS + phase))
        path[0, j] = lane(fit, 0) + (_regression(model, future, j - gap) if j >= gap else 0.0)
        by_level, by_season = 1.0, 1.0
        if form.seasonal >= MULTIPLICATIVE:
            by_level, by_season = state[TOTALS + phase, 0], lane(level, 0) / unit

        level_level += 2 * phi * level_slope + phi**2 * slope_slope
        level_slope, slope_slope = phi * (level_slope + phi * slope_slope), phi**2 * slope_slope
        for i in range(period if steps > period and form.trend else 0):
            with_season[1, i] *= phi
            with_season[0, i] += with_season[1, i]
        spread = by_level * (by_level * level_level + 2 * by_season * with_season[0, phase])
        spread += by_season**2 * with_season[2, phase]
        if form.error == MULTIPLICATIVE:
            noise = model[SIGMA] ** 2 * ((path[0, j] / unit) ** 2 + spread)
        else:
            noise = (model[SIGMA] / unit) ** 2
        path[1, j] = spread + noise
        a, b, g = alpha / by_level, beta / by_level, gamma / by_season
        level_level, level_slope = level_level + a * a * noise, level_slope + a * b * noise
        slope_slope += b * b * noise
        with_season[0, phase] += a * g * noise
        with_season[1, phase] += b * g * noise
        with_season[2, phase] += g * g * noise

        path[2, j] = alpha + beta * trend_weight + (gamma if j % period == 0 else 0.0) if j else 1.0
        trend_weight = phi * (1.0 + trend_weight)
    return path


@kernel
def run_ets(
    values: Floats, offsets: Ints, regressors: Matrix, future: Cube, seasons: Ints, rows: Floats, row_offsets: Ints
) -> tuple[Floats, Floats]:
    """Filter each series at its parameters, and mix its models.

    Returns the forecasts' means, deviations and error weights, (3, series, horizon). With a horizon of 0, it returns
    in second place each slot's fit; the heaviest model's innovation, level, slope and season; and the fit's
    deviation, if the slot before has a value: (6, slots).
    """
    horizon = future.shape[1]
    ahead, within = np.zeros((3, len(seasons), horizon)), np.full((6, 0 if horizon else len(values)), np.nan)
    for i in range(len(seasons)):
        y = values[offsets[i] : offsets[i + 1]]
        at = row_offsets[i] + FIRST_MODEL
        mixed = 0.0
        unit, stop = largest(y), offsets[i] + (without_trailing_gaps(y) if horizon else len(y))
        for place in range(int(rows[row_offsets[i] + MODELS])):
            model = rows[at:]
            start, weight = offsets[i] + int(model[SKIP]), model[WEIGHT]
            at += model_width(model[SEASONAL] > 0, regressors.shape[1], seasons[i])
            problem = _filtered(model, values[start:stop], regressors[start:stop], seasons[i], not horizon)
            for t in range(start, start + len(problem.record)):
                fit = problem.record[t - start, 0]
                variance = (model[SIGMA] * (fit if problem.form.error == MULTIPLICATIVE else 1.0) / unit) ** 2
                if place:  # mixed as the forecasts are below
                    variance += mixed / (mixed + weight) * ((fit - within[0, t] / mixed) / unit) ** 2
                within[5, t] = weight * variance + (within[5, t] if place else 0.0)
                within[0, t] = weight * fit + (within[0, t] if place else 0.0)
                if not place:
                    within[1, t] = (values[t] - fit) / (fit if problem.form.error == MULTIPLICATIVE else 1.0)
                    for part in range(1, 4):
                        within[1 + part, t] = problem.record[t - start, part]

            gap, mixed = offsets[i + 1] - stop, mixed + weight
            path = _moments(model, problem, future[i], gap, unit)
            for j in range(horizon):  # a running mixture, so that disagreement between models widens the limits
                apart = path[0, gap + j] - ahead[0, i, j]
                ahead[0, i, j] += weight / mixed * apart
                ahead[1, i, j] += weight * (path[1, gap + j] + (1.0 - weight / mixed) * (apart / unit) ** 2)
                ahead[2, i, j] += weight * path[2, j]
        for t in range(offsets[i], offsets[i] if horizon else stop):
            within[5, t] = unit * np.sqrt(within[5, t])
        for j in range(horizon):
            ahead[1, i, j] = unit * np.sqrt(ahead[1, i, j])
    return ahead, within


@kernel
def simulate_ets(y: Floats, regressors: Matrix, future: Matrix, season: int, model: Floats, shocks: Matrix) -> Floats:
    """Paths of one model after the last value of y: (paths, horizon).

    `shocks` is (steps, a multiple of WIDTH paths). Steps beyond the horizon come first, and stand for trailing gaps.
    """
    skip = int(model[SKIP])
    problem = _filtered(model, y[skip:], regressors[skip:], season, False)
    form, period, gap = problem.form, len(problem.seasons), len(shocks) - len(future)
    alpha, beta, gamma = splat(model[HEADER + ALPHA]), splat(model[HEADER + BETA]), splat(model[HEADER + GAMMA])
    paths, seasons = np.empty((shocks.shape[1], len(future))), lane_rows(period)
    for block in range(shocks.shape[1] // WIDTH):
        level, slope = load(problem.state, FINAL_LEVEL), load(problem.state, FINAL_SLOPE)
        copy(problem.state, TOTALS, seasons, 0, period)
        for j in range(len(shocks)):
            phase = (len(problem.y) + j) % period
            base, slope, fit = advance(form, splat(model[HEADER + PHI]), level, slope, load(seasons, phase))
            known = _regression(model, future, j - gap) if j >= gap else 0.0
            error = model[SIGMA] * load(shocks[j], block)
            value = fit + (error * (fit + known) if form.error == MULTIPLICATIVE else error)
            level, slope, updated = absorb(form, alpha, beta, gamma, value, level, base, slope, load(seasons, phase))
            if form.trend == MULTIPLICATIVE:  # a growth factor cannot turn negative
                slope = where_positive(slope - 1e-8, slope, 1e-8)
            store(seasons, phase, updated)
            for path in range(WIDTH if j >= gap else 0):
                paths[block * WIDTH + path, j - gap] = lane(value, path) + known
    return paths
