"""Networks with one hidden layer, eight at a time: each lane has its own weights.

output = b + sum over units of v * s(w . inputs), with the sigmoid s(a) = a / sqrt(1 + a^2), which unlike tanh is
plain vector arithmetic. Weights are rows of lanes: for each unit w, then v; at the end b. One input is the constant 1.

Training is L-BFGS (Nocedal and Wright 2006, algorithm 7.4) on the exact gradient. A step costs rows x weights, where
one of Levenberg-Marquardt would cost rows x weights^2.
"""

from typing import NamedTuple

from lagwise.arrays import Floats
from lagwise.kernels.numerics.least_squares import dot, lane_rows
from lagwise.kernels.runtime.compiler import inner_loop, subroutine
from lagwise.kernels.runtime.lanes import WIDTH, Lanes, any_above, load, splat, sqrt, store, where_positive

ROWS_AT_ONCE = 4
MEMORY = 6
MAX_STEPS = 120
CHECK_EVERY = 6
TOLERANCE = 2e-3


class Examples(NamedTuple):
    """What to learn from. Rows are padded to a multiple of ROWS_AT_ONCE with ones that no lane studies."""

    inputs: Floats  # (rows, inputs)
    targets: Floats
    studied: Floats  # (rows, WIDTH): 1 where the lane trains on the row, 0 where it holds it out
    errors: Floats  # (rows, WIDTH), written by training


@inner_loop
def output(weights: Floats, size: int, inputs: Floats) -> Lanes:
    """Each network's answer to its own lane of `inputs`."""
    k = len(inputs)
    total = load(weights, size * (k + 1))
    for unit in range(size):
        a = splat(0.0)
        for i in range(k):
            a += load(weights, unit * (k + 1) + i) * load(inputs, i)
        total += load(weights, unit * (k + 1) + k) * a / sqrt(1.0 + a * a)
    return total


@inner_loop
def _activate(a: Lanes, units: Floats, at: int) -> Lanes:
    """Return s(a), and keep it and its slope for the backward pass."""
    root = 1.0 / sqrt(1.0 + a * a)
    store(units, at, a * root)
    store(units, at + ROWS_AT_ONCE, root * root * root)
    return a * root


@inner_loop
def _forward(examples: Examples, t: int, weights: Floats, size: int, units: Floats) -> None:
    """The errors of four rows, which share each load of a weight."""
    x, k = examples.inputs, examples.inputs.shape[1]
    y0 = y1 = y2 = y3 = load(weights, size * (k + 1))
    for unit in range(size):
        a0 = a1 = a2 = a3 = splat(0.0)
        for i in range(k):
            w = load(weights, unit * (k + 1) + i)
            a0, a1, a2, a3 = a0 + w * x[t, i], a1 + w * x[t + 1, i], a2 + w * x[t + 2, i], a3 + w * x[t + 3, i]
        v, at = load(weights, unit * (k + 1) + k), 2 * ROWS_AT_ONCE * unit
        y0 += v * _activate(a0, units, at)
        y1 += v * _activate(a1, units, at + 1)
        y2 += v * _activate(a2, units, at + 2)
        y3 += v * _activate(a3, units, at + 3)
    store(examples.errors, t, y0 - examples.targets[t])
    store(examples.errors, t + 1, y1 - examples.targets[t + 1])
    store(examples.errors, t + 2, y2 - examples.targets[t + 2])
    store(examples.errors, t + 3, y3 - examples.targets[t + 3])


@inner_loop
def _backward(examples: Examples, t: int, weights: Floats, size: int, units: Floats, gradient: Floats) -> Lanes:
    """Add the same four rows to the gradient, and return their sum of squares."""
    x, _, studied, errors = examples
    k = x.shape[1]
    e0, e1 = load(errors, t) * load(studied, t), load(errors, t + 1) * load(studied, t + 1)
    e2, e3 = load(errors, t + 2) * load(studied, t + 2), load(errors, t + 3) * load(studied, t + 3)
    store(gradient, size * (k + 1), load(gradient, size * (k + 1)) + e0 + e1 + e2 + e3)
    for unit in range(size):
        first, at = unit * (k + 1), 2 * ROWS_AT_ONCE * unit
        on_v = e0 * load(units, at) + e1 * load(units, at + 1) + e2 * load(units, at + 2) + e3 * load(units, at + 3)
        store(gradient, first + k, load(gradient, first + k) + on_v)
        v = load(weights, first + k)
        d0, d1 = v * e0 * load(units, at + 4), v * e1 * load(units, at + 5)
        d2, d3 = v * e2 * load(units, at + 6), v * e3 * load(units, at + 7)
        for i in range(k):
            total = load(gradient, first + i) + d0 * x[t, i] + d1 * x[t + 1, i] + d2 * x[t + 2, i] + d3 * x[t + 3, i]
            store(gradient, first + i, total)
    return e0 * e0 + e1 * e1 + e2 * e2 + e3 * e3


@inner_loop
def _add(out: Floats, base: Floats, factor: Lanes, other: Floats) -> None:
    for i in range(len(out)):
        store(out, i, load(base, i) + factor * load(other, i))


@inner_loop
def scaled(out: Floats, factor: Lanes, source: Floats) -> None:
    for i in range(len(out)):
        store(out, i, factor * load(source, i))


@inner_loop
def _loss(examples: Examples, weights: Floats, size: int, decay: float, units: Floats, gradient: Floats) -> Lanes:
    """(squared errors + decay * squared weights) / 2, and its gradient."""
    scaled(gradient, splat(decay), weights)
    total = dot(gradient, weights)
    for t in range(0, len(examples.targets), ROWS_AT_ONCE):
        _forward(examples, t, weights, size, units)
        total += _backward(examples, t, weights, size, units, gradient)
    return 0.5 * total


class _Curvature(NamedTuple):
    """The last MEMORY moves and the changes of gradient that they made."""

    moves: Floats
    changes: Floats
    inverses: Floats  # 1 / (move . change), or 0 where a lane ignores the pair
    shares: Floats


@inner_loop
def _direction(curvature: _Curvature, step: int, guess: Lanes, gradient: Floats, out: Floats) -> None:
    """The inverse Hessian times the gradient, by the two-loop recursion."""
    moves, changes, inverses, shares = curvature
    oldest = max(step - MEMORY, 0)
    scaled(out, splat(1.0), gradient)
    for past in range(step - 1, oldest - 1, -1):
        slot = past % MEMORY
        store(shares, slot, load(inverses, slot) * dot(moves[slot], out))
        _add(out, out, 0.0 - load(shares, slot), changes[slot])
    scaled(out, guess, out)
    for past in range(oldest, step):
        slot = past % MEMORY
        _add(out, out, load(shares, slot) - load(inverses, slot) * dot(changes[slot], out), moves[slot])


@subroutine
def train(examples: Examples, weights: Floats, size: int, decay: float) -> None:
    """Move each lane's weights to a minimum of its loss, and leave the errors there in `examples`.

    Lanes cannot wait for each other's line searches, so each step tries one point. A lane that does not gain stays
    where it is and strides less next time.
    """
    count = len(weights)
    memory = lane_rows((2 * MEMORY + 4) * count).reshape(2 * MEMORY + 4, count, WIDTH)
    gradient, trial, trial_gradient, direction = memory[0], memory[1], memory[2], memory[3]
    curvature = _Curvature(memory[4 : 4 + MEMORY], memory[4 + MEMORY :], lane_rows(MEMORY), lane_rows(MEMORY))
    units = lane_rows(2 * ROWS_AT_ONCE * size)
    loss = checked = _loss(examples, weights, size, decay, units, gradient)
    guess, stride = splat(1.0 / (len(examples.targets) + decay)), splat(1.0)
    for step in range(MAX_STEPS):
        move, change = curvature.moves[step % MEMORY], curvature.changes[step % MEMORY]
        _direction(curvature, step, guess, gradient, direction)
        scaled(move, 0.0 - stride, direction)
        _add(trial, weights, splat(1.0), move)
        gain = loss - _loss(examples, trial, size, decay, units, trial_gradient)
        _add(change, trial_gradient, splat(-1.0), gradient)
        bend, length = dot(move, change), dot(change, change)
        convex = bend - 1e-8 * length - 1e-30
        store(curvature.inverses, step % MEMORY, where_positive(convex, 1.0 / bend, 0.0))
        guess = where_positive(convex, bend / length, guess)
        taken = where_positive(gain, 1.0, 0.0)
        _add(weights, weights, taken, move)
        _add(gradient, gradient, taken, change)
        loss -= taken * gain
        stride = where_positive(gain, where_positive(convex, 1.0, 2.0 * stride), 0.3 * stride)
        if step % CHECK_EVERY == CHECK_EVERY - 1:
            if not any_above((checked - loss) / (loss + 1e-9), TOLERANCE):
                break
            checked = loss
    _loss(examples, weights, size, decay, units, gradient)
