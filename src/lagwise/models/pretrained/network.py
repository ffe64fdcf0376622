"""The shipped network: from a view of some series to their quantiles, means and dependence between steps."""

from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints, Singles
from lagwise.kernels.pretrained.network import PROBABILITIES, ROWS, decode, dense
from lagwise.kernels.pretrained.view import Series, View
from lagwise.kernels.runtime.singles import SINGLES
from lagwise.models.pretrained.inputs import NO_MOVES, view_of
from lagwise.models.pretrained.series import some_of

WEIGHTS = Path(__file__).with_name("weights.npz")
DEPENDENCE = 4
_STEPS_AT_ONCE = 384  # so that the layers' rows stay in the processor's cache


class Answer(NamedTuple):
    knots: Floats  # (series, steps, PROBABILITIES)
    means: Floats  # (series, steps)
    dependence: Floats  # (series, DEPENDENCE)


class Layer(NamedTuple):
    weights: Singles  # as `dense` takes them
    biases: Singles

    def __call__(self, inputs: Singles, rectify: bool = False, onto: Singles | None = None) -> Singles:
        out = np.zeros((len(inputs), len(self.biases)), np.float32) if onto is None else onto
        dense(inputs, self.weights, self.biases, rectify, out)
        return out


@cache
def weights_version() -> str:
    return sha256(WEIGHTS.read_bytes()).hexdigest()[:12]


@cache
def layers() -> dict[str, Layer]:
    named = {}
    with np.load(WEIGHTS) as arrays:
        for name in {key.rpartition(".")[0] for key in arrays}:
            weights, biases = (_padded(arrays[f"{name}.{part}"], SINGLES) for part in ("weight", "bias"))
            blocks = weights.reshape(-1, SINGLES, weights.shape[1]).transpose(0, 2, 1)
            named[name] = Layer(np.ascontiguousarray(blocks), biases)
    return named


def _padded(rows: Singles, multiple: int) -> Singles:
    """In single precision, with rows of zeros up to a multiple."""
    result = np.zeros((-(-len(rows) // multiple) * multiple, *rows.shape[1:]), np.float32)
    result[: len(rows)] = rows
    return result


def _blocks(prefix: str, hidden: Singles) -> Singles:
    named, block = layers(), 0
    while (name := f"{prefix}.{block}") + ".first" in named:
        named[f"{name}.second"](named[f"{name}.first"](hidden), rectify=True, onto=hidden)
        block += 1
    return hidden


def last_layer(view: View) -> tuple[Singles, Singles]:
    """The outputs, with a row for each step of each series and then padding; and each series' dependence."""
    named = layers()
    count, steps = view.anchors.shape
    state = _blocks("series_blocks", named["series_in"](_padded(view.series_inputs, ROWS)))
    gain, shift = (named[name](state, rectify=True)[:count, None] for name in ("series_gain", "series_shift"))
    dependence = named["paths_out"](named["paths_in"](state, rectify=True), rectify=True)[:count, :DEPENDENCE]

    hidden = named["step_in"](_padded(view.step_inputs.reshape(count * steps, -1), ROWS))
    by_series = hidden[: count * steps].reshape(count, steps, -1)
    by_series *= 1 + gain
    by_series += shift
    return named["step_out"](_blocks("step_blocks", hidden), rectify=True), dependence


def consult(series: Series, steps: Ints, moves: Floats = NO_MOVES) -> Answer:
    """The network's forecast of `steps`, (series, steps). `moves` holds the effects' moves at those steps."""
    answer = Answer(
        np.empty((*steps.shape, len(PROBABILITIES))), np.empty(steps.shape), np.empty((len(steps), DEPENDENCE))
    )
    at_once = -(-_STEPS_AT_ONCE // (steps.shape[1] * ROWS)) * ROWS if steps.shape[1] < _STEPS_AT_ONCE else 1
    for first in range(0, len(steps), at_once):
        some = slice(first, first + at_once)
        view = view_of(some_of(series, some), steps[some], moves[some])
        outputs, answer.dependence[some] = last_layer(view)
        decode(outputs, view, series.signed[some], answer.knots[some], answer.means[some])
    return answer
