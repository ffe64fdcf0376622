"""Sines and cosines of a season, which need not be a whole number of periods."""

import math

from lagwise.arrays import Floats, Ints, Matrix
from lagwise.kernels.runtime.compiler import inner_loop, kernel


@inner_loop
def put_waves(step: int, period: float, count: int, out: Floats, at: int) -> None:
    """Write the first `count` of cos(a), sin(a), cos(2a), sin(2a), ... from out[at] on; a = 2 pi step / period."""
    angle = 2 * math.pi * (step % period) / period
    turn_cos, turn_sin = math.cos(angle), math.sin(angle)
    cos, sin = turn_cos, turn_sin
    for j in range(0, count, 2):
        out[at + j] = cos
        if j + 1 < count:
            out[at + j + 1] = sin
        cos, sin = cos * turn_cos - sin * turn_sin, sin * turn_cos + cos * turn_sin


@kernel
def fill_waves(steps: Ints, period: float, out: Matrix) -> None:
    for t in range(len(steps)):
        put_waves(steps[t], period, out.shape[1], out[t], 0)
