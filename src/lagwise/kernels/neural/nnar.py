"""Neural autoregression: an average of networks on a series' own lags and its regressors.

A parameter row holds the header below, a centre and a scale for each column of the table, and then the weights of
each group of eight networks. The table's first column is the series, or its changes if it is differenced. The
regressors follow, and in a differenced model their changes too.
"""

import numpy as np

from lagwise.arrays import Cube, Floats, Ints, Matrix
from lagwise.kernels.neural.network import ROWS_AT_ONCE, Examples, output, scaled, train
from lagwise.kernels.numerics.least_squares import lane_rows
from lagwise.kernels.runtime.compiler import inner_loop, kernel, subroutine
from lagwise.kernels.runtime.lanes import WIDTH, Lanes, lane, load, splat, store
from lagwise.kernels.series.steps import quantised

LAGS, SEASONAL_LAGS, SEASON, DIFFERENCED, COLUMNS, INPUTS, SIZE, GROUPS, DECAY, DEVIATION, HEADER = range(11)
CENTRE, SCALE = HEADER, HEADER + 1  # of the series; those of each further column lie PER_COLUMN on
PER_COLUMN = 2
MAX_EXAMPLES = 20_000
DECAYS = (8.0, 2.5, 0.6, 0.12, 0.02, 0.002)
_COARSER = 2.0**-12  # differences carry more rounding than the usual grid hides


@subroutine
def _lags(row: Floats) -> Ints:
    recent, season = int(row[LAGS]), int(row[SEASON])
    lags = np.empty(int(row[INPUTS] - row[COLUMNS]), np.int64)
    for i in range(len(lags)):
        lags[i] = i + 1 if i < recent else season * (recent // season + i - recent + 1)
    return lags


@subroutine
def _weights(row: Floats) -> Floats:
    """(groups, weights, WIDTH)"""
    return row[HEADER + PER_COLUMN * int(row[COLUMNS]) :].reshape(int(row[GROUPS]), -1, WIDTH)


@subroutine
def _table(y: Floats, x: Floats, ahead: Floats, row: Floats) -> Floats:
    """(columns, periods) in the series' own units, over the history and the periods ahead."""
    n, k = x.shape
    table = np.empty((int(row[COLUMNS]), n + len(ahead)))
    for t in range(table.shape[1]):
        table[0, t] = np.nan if t >= n else y[t] if not row[DIFFERENCED] else y[t] - y[t - 1] if t else np.nan
        for j in range(k):
            table[1 + j, t] = x[t, j] if t < n else ahead[t - n, j]
            if row[DIFFERENCED]:
                table[1 + k + j, t] = table[1 + j, t] - table[1 + j, t - 1] if t else np.nan
    return table


@inner_loop
def _centre_and_scale(column: Floats) -> tuple[float, float]:
    """The mean and standard deviation of what is present, safe from overflow."""
    count, total, peak, squares = 0, 0.0, 0.0, 0.0
    for value in column:
        if not np.isnan(value):
            count, total, peak = count + 1, total + value, max(peak, abs(value))
    centre = total / max(count, 1)
    for value in column:
        if not np.isnan(value):
            squares += ((value - centre) / peak) ** 2
    spread = np.sqrt(squares / count)
    return centre, peak * spread if spread > 1e-14 else 0.0


@inner_loop
def _standardise(table: Floats, row: Floats) -> None:
    """Also fill gaps: the series' from a season before, and others with the mean."""
    season = int(row[SEASON])
    carries = season > 1 or not row[DIFFERENCED]
    for j in range(len(table)):
        centre, scale = row[CENTRE + PER_COLUMN * j], row[SCALE + PER_COLUMN * j]
        for t in range(table.shape[1]):
            if np.isnan(table[j, t]):
                table[j, t] = table[j, t - season] if j == 0 and carries and t >= season else 0.0
            else:
                table[j, t] = quantised((table[j, t] - centre) / scale * _COARSER) / _COARSER if scale else 0.0


@inner_loop
def _input(table: Floats, lags: Ints, t: int, i: int) -> float:
    """Input i at period t: the lags, then the constant, then the other columns."""
    if i < len(lags):
        return table[0, t - lags[i]] if t >= lags[i] else 0.0
    return table[i - len(lags), t] if i > len(lags) else 1.0


@inner_loop
def _total(value: Lanes) -> float:
    total = 0.0
    for i in range(WIDTH):
        total += lane(value, i)
    return total


@subroutine
def _examples(y: Floats, x: Floats, row: Floats) -> tuple[Examples, int]:
    """The latest periods with a known target, and how many they are. Fills in the row's centres and scales."""
    table, lags = _table(y, x, x[:0], row), _lags(row)
    for j in range(len(table)):
        row[CENTRE + PER_COLUMN * j], row[SCALE + PER_COLUMN * j] = _centre_and_scale(table[j])
    periods, count = np.empty(len(y), np.int64), 0
    for t in range(len(y) - 1, lags[-1] + int(row[DIFFERENCED]) - 1, -1):
        if count < MAX_EXAMPLES and not np.isnan(table[0, t]):
            periods[count] = t
            count += 1
    _standardise(table, row)
    padded = count + (-count) % ROWS_AT_ONCE
    examples = Examples(np.zeros((padded, int(row[INPUTS]))), np.zeros(padded), lane_rows(padded), lane_rows(padded))
    for r in range(count):
        examples.targets[r] = table[0, periods[r]]
        for i in range(int(row[INPUTS])):
            examples.inputs[r, i] = _input(table, lags, periods[r], i)
    return examples, count


@subroutine
def _train_group(
    examples: Examples, count: int, starts: Floats, group: int, row: Floats, decay: float, out: Floats
) -> float:
    """Train eight networks, each blind to another eighth of the examples. Return their mean square error on those."""
    weights = lane_rows(len(out))
    for i in range(len(out)):
        store(weights, i, load(starts, i * int(row[GROUPS]) + group) * (1.0 / np.sqrt(row[INPUTS])))
    for r in range(count):
        store(examples.studied, r, 1.0)
        examples.studied[r, _blind_lane(r, group)] = 0.0
    train(examples, weights, int(row[SIZE]), decay)
    scaled(out, splat(1.0), weights)
    squares = 0.0
    for r in range(count):
        squares += examples.errors[r, _blind_lane(r, group)] ** 2
    return squares / count


@inner_loop
def _blind_lane(example: int, group: int) -> int:
    """Steps of the golden ratio spread a lane's examples evenly, and fall in with no season."""
    return int(example * (0.6180339887 + group * 0.1414213562) * WIDTH) % WIDTH


@kernel
def fit_networks(values: Floats, offsets: Ints, x: Matrix, rows: Floats, row_offsets: Ints, starts: Matrix) -> None:
    """Complete rows whose headers give the shape. A NaN decay is chosen by held-out error, from strong to weak.

    `starts` are random rows of lanes. The deviation is that of the held-out errors, or NaN if there are too few.
    """
    for s in range(len(offsets) - 1):
        row = rows[row_offsets[s] : row_offsets[s + 1]]
        examples, count = _examples(values[offsets[s] : offsets[s + 1]], x[offsets[s] : offsets[s + 1]], row)
        row[DEVIATION] = np.nan
        if count < ROWS_AT_ONCE:
            continue
        weights, error, trained = _weights(row), 0.0, 0
        if np.isnan(row[DECAY]):
            candidate, error, trained = lane_rows(weights.shape[1]), np.inf, 1
            for decay in DECAYS:
                held_out = _train_group(examples, count, starts, 0, row, decay, candidate)
                if held_out > 1.01 * error:
                    break
                if held_out < 0.97 * error:
                    error, row[DECAY] = held_out, decay
                    scaled(weights[0], splat(1.0), candidate)
        for group in range(trained, len(weights)):
            error += _train_group(examples, count, starts, group, row, row[DECAY], weights[group])
        row[DEVIATION] = np.sqrt(error / len(weights)) * row[SCALE]


@kernel
def replay_networks(values: Floats, offsets: Ints, x: Matrix, rows: Floats, row_offsets: Ints) -> Floats:
    """The average network's one-step predictions."""
    fitted = np.empty(len(values))
    for s in range(len(offsets) - 1):
        row, y = rows[row_offsets[s] : row_offsets[s + 1]], values[offsets[s] : offsets[s + 1]]
        table, lags, weights = _table(y, x[offsets[s] : offsets[s + 1]], x[:0], row), _lags(row), _weights(row)
        _standardise(table, row)
        inputs, level = lane_rows(int(row[INPUTS])), 0.0
        for t in range(len(y)):
            for i in range(len(inputs)):
                store(inputs, i, _input(table, lags, t, i))
            total = splat(0.0)
            for group in range(len(weights)):
                total += output(weights[group], int(row[SIZE]), inputs)
            level = row[DIFFERENCED] * level + row[CENTRE] + row[SCALE] * _total(total) / (WIDTH * len(weights))
            fitted[offsets[s] + t] = level if t >= lags[-1] + row[DIFFERENCED] else np.nan
            if not np.isnan(y[t]):
                level = y[t]
    return fitted


@kernel
def simulate_networks(
    values: Floats, offsets: Ints, x: Matrix, ahead: Cube, rows: Floats, row_offsets: Ints, shocks: Matrix, seed: int
) -> Floats:
    """Paths (series, horizon, paths) from each series' last value, with the networks taking paths in turn.

    `shocks` is (horizon, paths), with paths a multiple of WIDTH. Gaps at the end draw shocks of their own from `seed`,
    unless that is negative.
    """
    horizon, blocks = len(shocks), shocks.shape[1] // WIDTH
    paths = np.empty((len(offsets) - 1, horizon, blocks * WIDTH))
    for s in range(len(offsets) - 1):
        row, y = rows[row_offsets[s] : row_offsets[s + 1]], values[offsets[s] : offsets[s + 1]]
        table, lags, weights = _table(y, x[offsets[s] : offsets[s + 1]], ahead[s], row), _lags(row), _weights(row)
        _standardise(table, row)
        origin, centre, scale = len(y), row[CENTRE], row[SCALE]
        while origin > 1 and np.isnan(y[origin - 1]):
            origin -= 1
        if origin < len(y) and seed >= 0:
            np.random.seed(seed)  # noqa: NPY002
        inputs, simulated = lane_rows(int(row[INPUTS])), lane_rows(len(y) + horizon - origin)
        deviation, out = row[DEVIATION] / scale if scale else 0.0, paths[s]
        for block in range(blocks):
            networks, level = weights[block % len(weights)], splat(y[origin - 1] if len(y) else np.nan)
            for t in range(origin, len(y) + horizon):
                for i in range(len(inputs)):
                    if i < len(lags) and t - lags[i] >= origin:
                        store(inputs, i, load(simulated, t - lags[i] - origin))
                    else:
                        store(inputs, i, _input(table, lags, t, i))
                step, value = t - len(y), output(networks, int(row[SIZE]), inputs)
                if step >= 0:
                    value += deviation * load(shocks, step * blocks + block)
                store(simulated, t - origin, value)
                for path in range(WIDTH if step < 0 and seed >= 0 else 0):
                    simulated[t - origin, path] += deviation * np.random.standard_normal()  # noqa: NPY002
                level = row[DIFFERENCED] * level + centre + scale * load(simulated, t - origin)
                if step >= 0:
                    store(out, step * blocks + block, level)
    return paths
