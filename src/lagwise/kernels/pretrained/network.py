"""The network's arithmetic. Every sum runs in a fixed order, so a row's result does not depend on the other rows."""

import math

import numpy as np

from lagwise.arrays import Bools, Cube, Floats, Matrix, SingleCube, SingleMatrix, Singles
from lagwise.kernels.pretrained.candidates import CANDIDATES
from lagwise.kernels.pretrained.view import FACTS, LARGEST, View
from lagwise.kernels.pretrained.windows import clip
from lagwise.kernels.runtime.compiler import inner_loop, kernel
from lagwise.kernels.runtime.singles import load_singles, multiply_add, store_singles

PROBABILITIES = (0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975, 0.99, 0.995)
MIDDLE = len(PROBABILITIES) // 2
# The share of the probability that lies nearest to each quantile.
MASSES = tuple(np.diff([0, *np.convolve(PROBABILITIES, [0.5, 0.5], "valid"), 1]).tolist())
# The outputs for a step. Two softmaxes weigh the candidates; `LEANS` then moves both toward or away from each.
MEDIAN_GATES, MEAN_GATES, LEANS = 0, CANDIDATES, 2 * CANDIDATES
SHIFTS = 3 * CANDIDATES  # of the median and of the mean
MEAN_SOURCE = SHIFTS + 2  # the logit of the share of the mean that is summed from the quantiles
GAPS = MEAN_SOURCE + 1  # between neighbouring quantiles, from the median down and then up
OUTPUTS = GAPS + 2 * MIDDLE
LEAN_SIZE, SHIFT_SIZE, GAP_SIZE = 0.02, 0.2, 0.2
STRETCH = 0.15  # shifts and gaps grow by this share of the distance from the anchor
_LEEWAY = 0.25  # beyond the candidates, as a share of their range
ROWS = 6  # worked on together, which fills the registers


@kernel
def dense(inputs: SingleMatrix, weights: SingleCube, biases: Singles, rectify: bool, out: SingleMatrix) -> None:
    """Add biases + inputs @ weights to `out`. `rectify` first takes max(inputs, 0).

    `weights` is (outputs / SINGLES, inputs, SINGLES), and the rows are a multiple of ROWS.
    """
    x = np.empty((inputs.shape[1], ROWS), np.float32)
    floor = np.float32(0.0 if rectify else -math.inf)
    for row in range(0, len(inputs), ROWS):
        for r in range(ROWS):
            for i in range(len(x)):
                x[i, r] = max(inputs[row + r, i], floor)
        _add_products(x, weights, biases, out[row : row + ROWS])


@inner_loop
def _add_products(x: Singles, weights: Singles, biases: Singles, out: Singles) -> None:
    blocks, one = len(weights), np.float32(1.0)
    for block in range(blocks):
        a = b = c = d = e = f = load_singles(biases, block)
        for i in range(len(x)):
            w = load_singles(weights, block * len(x) + i)
            a, b, c = multiply_add(x[i, 0], w, a), multiply_add(x[i, 1], w, b), multiply_add(x[i, 2], w, c)
            d, e, f = multiply_add(x[i, 3], w, d), multiply_add(x[i, 4], w, e), multiply_add(x[i, 5], w, f)
        for r, total in enumerate((a, b, c, d, e, f)):
            place = r * blocks + block
            store_singles(out, place, multiply_add(one, total, load_singles(out, place)))


@kernel
def decode(outputs: SingleMatrix, view: View, signed: Bools, knots: Cube, means: Matrix) -> None:
    """From a row of outputs for each step of each series to its quantiles and its mean, in the series' units."""
    steps = means.shape[1]
    for i in range(len(means)):
        for j in range(steps):
            anchor, scale, quantiles = view.anchors[i, j], view.scales[i, j], knots[i, j]
            floor = -math.inf if signed[i] else -anchor / scale
            mean = _decode_step(outputs[i * steps + j], view.step_inputs[i, j], floor, quantiles)
            mean = _hold_near_candidates(view.step_inputs[i, j], mean, quantiles)
            for k in range(len(quantiles)):
                quantiles[k] = 0.0 if quantiles[k] <= floor else anchor + scale * quantiles[k]
            means[i, j] = 0.0 if mean <= floor else anchor + scale * mean


@inner_loop
def _decode_step(out: Singles, inputs: Singles, floor: float, quantiles: Floats) -> float:
    """In scales from the anchor."""
    lean = 0.0
    for i in range(CANDIDATES):
        lean += LEAN_SIZE * out[LEANS + i] * inputs[i]
    centre = _unsquash(_weighed(out[MEDIAN_GATES:], inputs))
    unit = 1 + STRETCH * abs(centre)
    quantiles[MIDDLE] = median = centre + unit * (lean + SHIFT_SIZE * out[SHIFTS])
    below = above = 0.0
    for i in range(MIDDLE):
        below += _gap(out[GAPS + i])
        above += _gap(out[GAPS + MIDDLE + i])
        quantiles[MIDDLE - 1 - i] = median - unit * _unsquash(below)
        quantiles[MIDDLE + 1 + i] = median + unit * _unsquash(above)
    summed = 0.0
    for i in range(len(quantiles)):
        summed += MASSES[i] * max(quantiles[i], floor)
    centre = _unsquash(_weighed(out[MEAN_GATES:], inputs))
    weighed = centre + (1 + STRETCH * abs(centre)) * (lean + SHIFT_SIZE * out[SHIFTS + 1])
    return weighed + (summed - weighed) / (1 + math.exp(-out[MEAN_SOURCE]))


@inner_loop
def _hold_near_candidates(inputs: Singles, mean: float, quantiles: Floats) -> float:
    """On a history unlike any that it has learnt from, the network must not stray far beyond every plain forecast."""
    absent, low, high = inputs[CANDIDATES + FACTS :], 0.0, 0.0
    for i in range(CANDIDATES):
        if not absent[i]:
            low, high = min(low, inputs[i]), max(high, inputs[i])
    low, high, median = _unsquash(low), _unsquash(high), quantiles[MIDDLE]
    margin, edge = _LEEWAY * (high - low) + 1, clip(median, low, high)
    if abs(median - edge) > margin:
        for i in range(len(quantiles)):
            if (quantiles[i] - edge) * (median - edge) > 0:
                quantiles[i] = edge + (quantiles[i] - edge) * margin / abs(median - edge)
    return clip(mean, low - margin, high + margin)


@inner_loop
def _weighed(gates: Singles, inputs: Singles) -> float:
    absent, top = inputs[CANDIDATES + FACTS :], -math.inf
    for i in range(CANDIDATES):
        if not absent[i]:
            top = max(top, gates[i])
    total = weights = 0.0
    for i in range(CANDIDATES):
        if not absent[i] and gates[i] > top - 16:
            weight = math.exp(gates[i] - top)
            total += weight * inputs[i]
            weights += weight
    return total / weights


@inner_loop
def _gap(output: float) -> float:
    """Above zero, and smooth."""
    return GAP_SIZE * (output + math.sqrt(output * output + 1)) ** 2 / (1 + max(output, 0.0))


@inner_loop
def _unsquash(z: float) -> float:
    rise = math.exp(clip(z, -LARGEST, LARGEST))
    return (rise - 1 / rise) / 2
