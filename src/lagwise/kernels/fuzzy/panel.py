"""Runs any fuzzy model over a batch: differences, rolling origins, gaps and several steps ahead.

A table has a row for each slot and a column for each series, with the target last. An engine is the named tuple of
one family's settings; its type picks the code, so that each family compiles only when it is used.
"""

import math
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Bools, Cube, Floats, Ints, Matrix
from lagwise.kernels.fuzzy.diffusion import Diffusion, infer_diffusion, learn_diffusion
from lagwise.kernels.fuzzy.markov import Markov, infer_markov, learn_markov
from lagwise.kernels.fuzzy.rules import DEEPEST, LENGTH, Rules, infer_rules, learn_rules
from lagwise.kernels.fuzzy.sets import FEWEST_PAIRS, TIE, complete
from lagwise.kernels.numerics.centring import standardise
from lagwise.kernels.runtime.compiler import by_first_argument, inner_loop, kernel, subroutine
from lagwise.kernels.series.unit_roots import differences_needed

Engine = Rules | Markov | Diffusion
_MOST_MEMOS = 1 << 16


class Panel(NamedTuple):
    table: Matrix
    offsets: Ints
    differenced: Bools
    rows: Floats  # the engine's row for series i is rows[starts[i]:stops[i]]
    starts: Ints
    stops: Ints
    reach: int  # the most periods that a forecast looks back
    sets: int  # the most sets of the target


class Work(NamedTuple):
    levels: Floats  # a series' table with its gaps and future filled in
    z: Floats  # the same on the modelling scale
    forecasts: Floats
    grades: Floats
    memo: Floats


def learn(engine: Engine, candidate: int, z: Floats, row: Floats) -> int:
    """Fill `row` from z. Returns the number of usable pairs, counted at least up to FEWEST_PAIRS."""
    raise TypeError("learn runs only inside kernels")


def infer(engine: Engine, row: Floats, z: Floats, t: int, grades: Floats, memo: Floats) -> float:
    """Forecast the target's z[t] from the rows before it, or NaN, and grade its sets."""
    raise TypeError("infer runs only inside kernels")


by_first_argument(learn, {Rules: learn_rules, Markov: learn_markov, Diffusion: learn_diffusion}, allocates=True)
by_first_argument(infer, {Rules: infer_rules, Markov: infer_markov, Diffusion: infer_diffusion}, allocates=False)


@kernel
def find_trends(values: Floats, offsets: Ints, trending: Bools, roughness: Floats) -> None:
    """Flag the series whose values, with any gaps closed up, fail the KPSS test of a steady level.

    Their roughness is the variance of their changes over that of their values.
    """
    for i in range(trending.size):
        present, count = np.empty(offsets[i + 1] - offsets[i]), 0
        for t in range(offsets[i], offsets[i + 1]):
            if not math.isnan(values[t]):
                present[count] = values[t]
                count += 1
        trending[i] = differences_needed(present[:count], 1) > 0
        if trending[i]:
            standardise(present[:count], present)
            drift, squares = (present[count - 1] - present[0]) / (count - 1), 0.0
            spread = present[0] ** 2
            for t in range(1, count):
                squares += (present[t] - present[t - 1] - drift) ** 2
                spread += present[t] ** 2
            roughness[i] = squares / (count - 1) / (spread / count)


@subroutine
def _work(panel: Panel, slots: int, memos: int) -> Work:
    shape = (slots, panel.table.shape[1])
    memo = np.empty(DEEPEST + 2 * min(memos, _MOST_MEMOS))
    return Work(np.empty(shape), np.empty(shape), np.empty(slots), np.empty(panel.sets), memo)


@inner_loop
def _model_scale(levels: Floats, differenced: bool, t: int, z: Floats) -> None:
    for column in range(levels.shape[1]):
        before = (levels[t - 1, column] if t else math.nan) if differenced else 0.0
        z[t, column] = levels[t, column] - before


@inner_loop
def _walk(
    engine: Engine,
    row: Floats,
    table: Floats,
    known: int,
    first: int,
    stop: int,
    differenced: bool,
    reach: int,
    work: Work,
) -> None:
    """Forecast each of the slots first:stop from those before it, knowing the target's first `known` values.

    A missing target takes its forecast and a missing input its last value. The walk starts at the latest stretch that
    is complete for as far as a forecast looks back.
    """
    levels, target = work.levels, table.shape[1] - 1
    start, run = first, 0
    while start > 0 and run <= reach:
        start -= 1
        run = run + 1 if complete(table, start) else 0
    for j in range(DEEPEST, work.memo.size):
        work.memo[j] = math.nan
    for t in range(start, stop):
        for column in range(target + 1):
            value = table[t, column] if t < (known if column == target else table.shape[0]) else math.nan
            levels[t, column] = levels[t - 1, column] if math.isnan(value) and t > start else value
        missing = t >= known or math.isnan(table[t, target])
        if missing or t >= first:
            forecast = infer(engine, row, work.z, t, work.grades, work.memo) if t else math.nan
            work.forecasts[t] = forecast + levels[t - 1, target] if differenced and t else forecast
            if missing and not math.isnan(work.forecasts[t]):
                levels[t, target] = work.forecasts[t]
        if t > start or t == 0 or not differenced:
            _model_scale(levels, differenced, t, work.z)


@kernel
def fit_fuzzy(
    engine: Engine, panel: Panel, candidates: int, cuts: Ints, cut_offsets: Ints, points: Matrix, pairs: Ints
) -> None:
    """Learn each series' row and count its pairs, after forecasting `points` from each of its cuts.

    At every cut, and at the end, the candidate used is the one with the least one-step error at the cuts before. So
    the errors of `points` are not flattered by the choice.
    """
    horizon = points.shape[1]
    losses = np.empty(candidates)
    for i in range(pairs.size):
        table = panel.table[panel.offsets[i] : panel.offsets[i + 1]]
        row, differenced = panel.rows[panel.starts[i] : panel.stops[i]], panel.differenced[i]
        n, target = table.shape[0], table.shape[1] - 1
        z, work = np.empty(table.shape), _work(panel, n + horizon, horizon)
        for t in range(n):
            _model_scale(table, differenced, t, z)
        for candidate in range(candidates):
            losses[candidate] = 0.0
        row[LENGTH], chosen = math.nan, 0  # the row holds no partition to reuse
        for cut in range(cut_offsets[i], cut_offsets[i + 1]):
            known, best = cuts[cut], 0
            actual = table[known, target]
            for candidate in range(candidates):
                usable = learn(engine, candidate, z[:known], row) >= FEWEST_PAIRS
                steps = horizon if candidate == chosen else 1
                if usable:
                    _walk(engine, row, table, known, known, known + steps, differenced, panel.reach, work)
                for step in range(horizon if candidate == chosen else 0):
                    points[cut, step] = work.forecasts[known + step] if usable else math.nan
                error = abs(actual - (work.forecasts[known] if usable else table[known - 1, target]))
                losses[candidate] += 0.0 if math.isnan(error) else error
                if usable and losses[candidate] < losses[best] * (1.0 - TIE):
                    best = candidate
            chosen = best
        pairs[i] = learn(engine, chosen, z[:n], row)


@subroutine
def _with_future(table: Floats, future: Floats) -> Floats:
    n, target = table.shape[0], table.shape[1] - 1
    joined = np.empty((n + future.shape[0], target + 1))
    for t in range(joined.shape[0]):
        for column in range(target + 1):
            joined[t, column] = table[t, column] if t < n else future[t - n, column] if column < target else math.nan
    return joined


@kernel
def run_fuzzy(engine: Engine, panel: Panel, future: Cube, out: Floats, grades: Matrix, z: Matrix) -> None:
    """Fill `out` with the forecasts for `future`, series after series; or for every slot, if `future` has no steps.

    For a single series, `grades` may have a row for each step and `z` one for each slot and step, to be filled too.
    """
    horizon, filled = future.shape[1], 0
    for i in range(future.shape[0]):
        table = _with_future(panel.table[panel.offsets[i] : panel.offsets[i + 1]], future[i])
        row, stop = panel.rows[panel.starts[i] : panel.stops[i]], table.shape[0]
        known = stop - horizon
        first = known if horizon else 0
        work = _work(panel, stop, 0 if grades.size else stop - first)
        _walk(engine, row, table, known, first, stop, panel.differenced[i], panel.reach, work)
        for t in range(first, stop):
            out[filled] = work.forecasts[t]
            filled += 1
        for step in range(grades.shape[0]):
            infer(engine, row, work.z, known + step, grades[step], work.memo)
        for t in range(max(first - panel.reach, 0), z.shape[0]):
            for column in range(z.shape[1]):
                z[t, column] = work.z[t, column]
