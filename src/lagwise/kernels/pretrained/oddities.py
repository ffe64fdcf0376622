"""What in a series calls for a judgement, and so for a note."""

import math
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Bools, Floats, Ints, Matrix
from lagwise.kernels.pretrained.design import shut_periods
from lagwise.kernels.pretrained.history import History, read_history, zero_share
from lagwise.kernels.pretrained.view import Series
from lagwise.kernels.pretrained.windows import known_or, mean, mean_change, running
from lagwise.kernels.runtime.compiler import kernel, subroutine


class Oddities(NamedTuple):
    """An entry for each series."""

    silence: Ints  # the zeros at its end, if neither chance nor its season explains them
    outage: Ints  # such zeros earlier in its last cycle
    wild_end: Bools  # whether its last value is far from its neighbours
    launched: Bools  # whether zeros came before steady sales
    season_once: Bools  # whether it shows a long cycle that it has not yet repeated
    usual: Floats  # its level before the silence, or its last value drawn in


@kernel
def find_oddities(series: Series, regressors: Matrix, out: Oddities) -> None:
    for i in range(len(series.starts)):
        y = series.values[series.starts[i] : series.ends[i]].copy()
        past = regressors[series.starts[i] : series.ends[i]]
        shut = shut_periods(y, past, past[:0])
        for t in range(len(y)):
            y[t] = np.nan if shut[t] else y[t]
        history = read_history(y, series.shorts[i], series.longs[i], series.tame)
        raw, tamed, zero, period = history.raw, history.tamed, history.lift, max(int(history.long), 12)
        n, sums = len(raw), running(tamed)
        run = blanked = 0
        while run < n - history.launch and raw[n - 1 - run] == zero:
            run += 1
        for t in range(max(n - run - period, history.launch), n - run):
            blanked += raw[t] == zero and np.isnan(tamed[t])
        sold = run < n - history.launch
        was_steady = run > period and zero_share(raw, zero, history.launch, n - run) < 0.5
        out.silence[i] = run if sold and (was_steady or history.live < n) else 0
        out.outage[i] = blanked
        out.wild_end[i] = history.live == n and raw[-1] != tamed[-1]
        out.launched[i] = history.first == 0 and history.launch >= 3 and history.zeros < 0.1 and n - history.launch > 1
        out.season_once[i] = _season_once(history, sums)
        usual = mean(sums, n - run - max(4 * history.short, 6), n - run) if out.silence[i] else tamed[-1]
        out.usual[i] = (usual - zero) * history.unit


@subroutine
def _season_once(history: History, sums: Floats) -> bool:
    """Whether the sixths of its only long cycle differ by a good share, and by more than noise."""
    values, period = history.live - history.launch, int(history.long)
    if period < 12 or history.short > 7 or not period <= values < 1.9 * period:
        return False
    low, high, width = math.inf, 0.0, period // 6
    for part in range(6):
        level = mean(sums, history.live - (part + 1) * width, history.live - part * width)
        low, high = min(low, known_or(level, low)), max(high, known_or(level, high))
    noise = mean_change(history.tamed, history.short, history.launch, history.live) / math.sqrt(width)
    return high - low > 0.15 * high and high - low > 3.5 * noise
