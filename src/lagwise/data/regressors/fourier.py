"""Fourier terms: a smooth season of any length as a few regressors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.numerics.fourier import fill_waves

MAX_HARMONICS = 200


def wave_count(period: Any, harmonics: Any) -> Any:
    """How many columns a season has. Harmonics past period / 2 repeat earlier ones, and the sine there is zero."""
    return np.minimum(2 * harmonics, np.where(period % 1 == 0, period - 1, period // 2 * 2)).astype(np.int64)


def waves(steps: Ints, period: float, count: int) -> Floats:
    """(steps, count): cos1, sin1, cos2, sin2 and so on."""
    columns = np.empty((len(steps), count))
    fill_waves(np.array(steps, np.int64), float(period), columns)
    return columns


def fourier_columns(steps: Ints, seasons: Sequence[tuple[float, int]]) -> tuple[Floats, tuple[str, ...]]:
    """The terms of each (period, harmonics) at these steps, and their names. Seasons that share a wave get it once."""
    blocks, names, seen = [np.empty((len(steps), 0))], [], set()
    for period, harmonics in seasons:
        kept = []
        for j in range(wave_count(period, harmonics)):
            if (wave := (round((j // 2 + 1) / period, 12), j % 2)) not in seen:
                seen.add(wave)
                kept.append(j)
                names.append(f"{'sin' if j % 2 else 'cos'}{j // 2 + 1}_{period:g}")
        blocks.append(waves(steps, period, int(wave_count(period, harmonics))).take(np.array(kept, np.int64), axis=1))
    return np.concatenate(blocks, axis=1), tuple(names)
