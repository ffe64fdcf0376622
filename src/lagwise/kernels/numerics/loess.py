"""Loess on evenly spaced points, as STL uses it."""

from typing import NamedTuple

from lagwise.arrays import Floats
from lagwise.kernels.runtime.compiler import inner_loop


class Loess(NamedTuple):
    window: int  # odd
    degree: int  # 0 or 1
    jump: int  # fit every jump-th point, and join the fits with straight lines


@inner_loop
def _tricube(out: Floats, width: int, at: int, window: int) -> None:
    """Neighbourhood weights of points 0 .. width - 1 for a fit at `at`. A window wider than the data flattens them."""
    reach = max(at, width - 1 - at) + (window - width) // 2
    inverse = 1.0 / max(reach, 1)
    for j in range(width):
        distance = abs(j - at) * inverse
        closeness = 1.0 if distance <= 0.001 else 0.0 if distance > 0.999 else 1.0 - distance * distance * distance
        out[j] = closeness * closeness * closeness


@inner_loop
def _regress(weights: Floats, width: int, at: int, degree: int) -> bool:
    """Turn neighbourhood weights into those that give the fitted value. False if all are zero."""
    total, first, second = 0.0, 0.0, 0.0
    for j in range(width):
        total += weights[j]
        first += weights[j] * (j - at)
        second += weights[j] * (j - at) * (j - at)
    if total <= 0.0:
        return False
    share = 1.0 / total
    centre = first * share
    spread = second * share - centre * centre
    tilt = -centre / spread if degree > 0 and spread > 1e-6 * width * width else 0.0
    for j in range(width):
        weights[j] *= share * (1.0 + tilt * (j - at - centre))
    return True


@inner_loop
def _apply(weights: Floats, width: int, y: Floats, stride: int, columns: int, out: Floats) -> None:
    if columns == 1:
        total = 0.0
        for j in range(width):
            total += weights[j] * y[j * stride]
        out[0] = total
        return
    for c in range(columns):
        out[c] = 0.0
    for j in range(width):
        weight, row = weights[j], y[j * stride :]
        for c in range(columns):
            out[c] += weight * row[c]


@inner_loop
def smooth(
    y: Floats,
    count: int,
    stride: int,
    columns: int,
    beyond: int,
    loess: Loess,
    trust: Floats,
    work: Floats,
    out: Floats,
) -> None:
    """Smooth `columns` interleaved series, y[i * stride + c] for i < count, which share their weights.

    With beyond = 1 the output gains a fitted row before the first and after the last. `trust` holds robustness weights,
    laid out like y and for one column only, or is empty. `work` has room for 2 * count.
    """
    width = min(loess.window, count)
    near, weights = work[:width], work[width:]
    position, previous, shape, fitted = -beyond, -beyond, -2, True
    while position < count + beyond:
        left = max(min(position - loess.window // 2, count - width), 0)
        at, row = position - left, (position + beyond) * stride
        if at != shape:  # away from the ends, every point has the same neighbourhood
            _tricube(near, width, at, loess.window)
        if at != shape or trust.size:
            for j in range(width):
                weights[j] = near[j] * trust[(left + j) * stride] if trust.size else near[j]
            shape, fitted = at, _regress(weights, width, at, loess.degree)
        if fitted:
            _apply(weights, width, y[left * stride :], stride, columns, out[row:])
        else:
            out[row] = y[max(min(position, count - 1), 0) * stride]
        start, step = (previous + beyond) * stride, 1.0 / max(position - previous, 1)
        for k in range(1, position - previous):
            for c in range(columns):
                out[start + k * stride + c] = out[start + c] + k * step * (out[row + c] - out[start + c])
        previous = position
        position = min(position + loess.jump, count - 1) if 0 <= position < count - 1 else position + 1
