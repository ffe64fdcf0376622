"""The Theta method as a state-space model (Hyndman and Billah 2003; Fiorucci and others 2016).

A fit is simple smoothing plus the share 1 - 1/theta of a regression line's pull. The dynamic form refits that line at
every step. A row is the HEADER numbers, then the seasonal indices if there are any.
"""

from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.numerics.least_squares import evaluate, lane_rows, minimize, new_solver, objective
from lagwise.kernels.runtime.compiler import inner_loop, kernel, subroutine
from lagwise.kernels.runtime.lanes import lane, load, splat, store
from lagwise.kernels.series.gaps import fill_gaps
from lagwise.kernels.series.seasonal_index import seasonal_index
from lagwise.kernels.series.steps import all_positive, append_row, largest, quantised, without_trailing_gaps

STANDARD, OPTIMISED, DYNAMIC = range(3)
ALPHA, LEVEL, SHARE, SLOPE, SIGMA, RELATIVE, HEADER = range(7)
PARAMETERS = SHARE + 1  # those that are optimised
START_UP = 3  # a line through fewer values than this is too wild for its errors to count


class Theta(NamedTuple):
    y: Floats  # seasonally adjusted
    slope: float  # NaN for the dynamic form
    fitted: Floats  # filled from the first lane, unless empty


@objective(Theta)
def _residuals(problem: Theta, points: Floats, out: Floats) -> None:
    y, dynamic = problem.y, problem.slope != problem.slope
    alpha, level, share = load(points, ALPHA), load(points, LEVEL), load(points, SHARE)
    slope, mean, intercept = splat(0.0 if dynamic else problem.slope), splat(0.0), splat(0.0)
    fading, pull = splat(1.0), splat(1.0 if dynamic else 0.0)
    for t in range(len(y)):
        fit = level + share * (fading * intercept + pull * slope)
        value = splat(y[t]) if y[t] == y[t] else fit
        store(out, t, value - fit if t >= START_UP * dynamic else splat(0.0))
        if len(problem.fitted):
            problem.fitted[t] = lane(fit, 0)
        level += alpha * (value - level)
        pull = 1.0 + (1.0 - alpha) * pull
        fading = (1.0 - alpha) * fading if t < 100 else 0.0 * fading  # stops short of slow denormal numbers
        if dynamic:
            if t:
                slope = slope * ((t - 1) / (t + 2)) + (value - mean) * (6 / ((t + 1) * (t + 2)))
            mean += (value - mean) * (1 / (t + 1))
            intercept = mean - slope * ((t + 2) / 2) - y[0]  # from the first value, which is the first level


@inner_loop
def _is_seasonal(y: Floats, season: int) -> bool:
    """Whether the autocorrelation at the season is significant at 10%, by Bartlett's formula. y is centred."""
    squares, total, correlation = 0.0, 1.0, 0.0
    for lag in range(season + 1):
        total += 2 * correlation**2
        product = 0.0
        for t in range(len(y) - lag):
            product += y[t] * y[t + lag]
        squares, correlation = squares if lag else product, product / squares if lag else 0.0
    return abs(correlation) > 1.6448536269514722 * np.sqrt(total / len(y))


@inner_loop
def _adjusted(row: Floats, value: float, t: int) -> float:
    if len(row) == HEADER:
        return value
    index = row[HEADER + t % (len(row) - HEADER)]
    return value / index if row[RELATIVE] else value - index


@inner_loop
def _standardise(y: Floats, out: Floats) -> tuple[float, float]:
    """Fill `out` with y, which is complete, about its mean and at most 1 in size."""
    mean = 0.0
    for t in range(len(y)):
        mean += (y[t] - y[0]) / len(y)
    mean += y[0]
    for t in range(len(y)):
        out[t] = y[t] - mean
    unit = largest(out)
    for t in range(len(y)):
        out[t] = quantised(out[t] / unit)
    return mean, unit


@subroutine
def _fit_one(y: Floats, season: int, method: int, shrinkage: float) -> Floats:
    n, complete, z, row = len(y), fill_gaps(y, season), np.empty(len(y)), np.zeros(HEADER)
    centre, unit = _standardise(complete, z)
    if season > 1 and n > 2 * season and (shrinkage or _is_seasonal(z, season)):
        relative, row = all_positive(y), np.zeros(HEADER + season)
        index = seasonal_index(complete if relative else z, season, relative, shrinkage)[0]
        row[RELATIVE] = relative
        for j in range(season):
            row[HEADER + j] = index[j] * (1.0 if relative else unit)
        for t in range(n):
            complete[t] = _adjusted(row, complete[t], t)
        centre, unit = _standardise(complete, z)
    slope, used = 0.0, 0
    for t in range(n):
        slope += z[t] * (t - (n - 1) / 2) * 12 / max(n * (n * n - 1.0), 1.0)
        z[t] += 0.0 * y[t]
        used += y[t] == y[t] and t >= START_UP * (method == DYNAMIC)

    x, lower, upper = np.zeros(PARAMETERS), np.zeros(PARAMETERS), np.zeros(PARAMETERS)
    lower[ALPHA], upper[ALPHA] = (1e-4, 0.9999) if method == STANDARD else (0.1, 0.99)
    lower[LEVEL], upper[LEVEL], upper[SHARE] = -np.inf, np.inf, 0.0 if method == STANDARD else 1.0
    if method == DYNAMIC:  # no error that counts could pin the first level down
        lower[LEVEL] = upper[LEVEL] = z[0]
    problem = Theta(y=z, slope=np.nan if method == DYNAMIC else slope, fitted=np.empty(0))
    solver = new_solver(n, PARAMETERS, PARAMETERS)
    least = np.inf
    for attempt in range(2):
        x[ALPHA], x[LEVEL], x[SHARE] = 0.1 if attempt else 0.6, z[0], 0.5 * upper[SHARE]
        squares = minimize(problem, n, x, lower, upper, solver, 1e-5)
        if squares < least:
            least, row[ALPHA], row[SHARE] = squares, x[ALPHA], 0.5 if method == STANDARD else x[SHARE]
            row[LEVEL] = centre + unit * x[LEVEL]
    row[SLOPE], row[SIGMA] = unit * problem.slope, unit * np.sqrt(least / max(used - 2, 1))
    return row


@kernel
def fit_thetas(values: Floats, offsets: Ints, seasons: Ints, method: int, shrinkage: float) -> tuple[Floats, Ints]:
    rows, row_offsets = np.empty(24 * len(seasons)), np.zeros(len(seasons) + 1, np.int64)
    for i in range(len(seasons)):
        y = values[offsets[i] : offsets[i + 1]]
        rows = append_row(rows, row_offsets, i, _fit_one(y[: without_trailing_gaps(y)], seasons[i], method, shrinkage))
    return rows[: row_offsets[-1]], row_offsets


@kernel
def run_thetas(
    values: Floats, offsets: Ints, rows: Floats, row_offsets: Ints, horizon: int, method: int
) -> tuple[Floats, Floats]:
    """The forecasts' means and deviations, (2, series, horizon), and each slot's fit and innovation, (2, slots)."""
    ahead, within = np.empty((2, len(offsets) - 1, horizon)), np.empty((2, len(values)))
    points = lane_rows(PARAMETERS)
    for i in range(len(offsets) - 1):
        y, row = values[offsets[i] : offsets[i + 1]], rows[row_offsets[i] : row_offsets[i + 1]]
        n, adjusted, fitted = len(y), np.full(len(y) + horizon, np.nan), np.empty(len(y) + horizon)
        for t in range(n):
            adjusted[t] = _adjusted(row, y[t], t)
        for j in range(PARAMETERS):
            store(points, j, row[j])
        evaluate(Theta(adjusted, row[SLOPE], fitted), points, lane_rows(n + horizon))
        last = without_trailing_gaps(y)
        for t in range(n + horizon):
            index = row[HEADER + t % (len(row) - HEADER)] if len(row) > HEADER else 0.0
            fit = fitted[t] * index if row[RELATIVE] else fitted[t] + index
            if t < n:
                undefined = np.nan if method == DYNAMIC and t < START_UP else 0.0
                within[0, offsets[i] + t] = fit + undefined
                within[1, offsets[i] + t] = adjusted[t] - fitted[t] + undefined
            else:
                deviation = row[SIGMA] * np.sqrt(1 + (t - last) * row[ALPHA] ** 2)
                ahead[0, i, t - n], ahead[1, i, t - n] = fit, deviation * (index if row[RELATIVE] and method else 1.0)
    return ahead, within
