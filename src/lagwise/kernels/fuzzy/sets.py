"""What the fuzzy models share. They see z[t, series], the values or changes of each series, with the target last."""

import math

from lagwise.arrays import Floats
from lagwise.kernels.runtime.compiler import inner_loop

FEWEST_PAIRS = 2
FLAT = 1e-12  # a range below this share of the values' size is rounding
TIE = 1e-9  # so that a change of units cannot tip a value over a boundary, or one score over another


@inner_loop
def span(z: Floats, column: int) -> tuple[float, float]:
    """The least value of a column and its range, which is 0 if it is constant."""
    low, high = math.inf, -math.inf
    for t in range(z.shape[0]):
        value = z[t, column]
        low = value if value < low else low
        high = value if value > high else high
    return low, (high - low if high - low > FLAT * max(abs(low), abs(high)) else 0.0)


@inner_loop
def complete(z: Floats, t: int) -> bool:
    for column in range(z.shape[1]):
        if math.isnan(z[t, column]):
            return False
    return True


@inner_loop
def locate(value: float, low: float, step: float, nodes: int) -> tuple[int, float]:
    """Clip a value to a grid and share it between two nodes: the lower one, and the share of the one above."""
    if step == 0.0:
        return 0, 0.0
    position = (value - low) / step
    position = min(position, nodes - 1.0) if position > 0.0 else 0.0  # NaN too, since this becomes an index
    node = min(int(position), nodes - 2)
    share = position - node
    return node, (0.0 if share < TIE else 1.0 if share > 1.0 - TIE else share)


@inner_loop
def centre_of_gravity(grades: Floats, low: float, step: float) -> float:
    """Of the nodes low, low + step, ..., after scaling their grades to peak at 1. NaN if all are 0."""
    total, moment, peak = 0.0, 0.0, 1e-300
    for k in range(grades.size):
        total += grades[k]
        moment += k * grades[k]
        peak = max(peak, grades[k])
    for k in range(grades.size):
        grades[k] /= peak
    return low + step * (moment / total)
