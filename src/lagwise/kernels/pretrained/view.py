"""What the network sees: a summary of each series, and for each step ahead its candidates and some facts.

A value v at a step is shown as asinh((v - anchor) / scale), where the anchor is a plain forecast of that step. The
network so sees its candidates' differences at the scale of the noise, whatever the units and the season.
"""

import math
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Bools, Cube, Floats, IntMatrix, Ints, Matrix, SingleCube, SingleMatrix, Singles
from lagwise.kernels.pretrained.candidates import (
    CANDIDATES,
    CARRIED,
    DATED,
    LAST_CYCLES,
    NOTHING,
    RECENT,
    SEASONAL,
    TRENDING,
    Levels,
    carried,
    dated,
    last_cycles,
    levels_of,
    phase_ahead,
    recent,
    same_phase,
    seasonal,
    trending,
)
from lagwise.kernels.pretrained.dates import KINDS
from lagwise.kernels.pretrained.history import read_history
from lagwise.kernels.pretrained.seasons import BLEND, MEAN
from lagwise.kernels.pretrained.study import Study, study_of
from lagwise.kernels.pretrained.summary import SUMMARY, UNCERTAIN, summarise
from lagwise.kernels.pretrained.windows import at, clip, known_or, log_ratio, quantile, squash
from lagwise.kernels.runtime.compiler import inner_loop, kernel

FACTS = 26
SERIES_INPUTS = SUMMARY + UNCERTAIN  # the numbers, then whether they are absent
STEP_INPUTS = 2 * CANDIDATES + FACTS
LARGEST = 9.0  # of any input


class Series(NamedTuple):
    """A batch with what the network needs to know of it. Every series has a value."""

    values: Floats
    starts: Ints  # series i is values[starts[i]:ends[i]]
    ends: Ints
    shorts: Ints
    longs: Floats
    signed: Bools  # whether it may go below zero
    date_rows: Ints  # the row of `dates` for its first slot; -1 if it has none
    dates: IntMatrix
    tame: bool


class View(NamedTuple):
    series_inputs: SingleMatrix  # (series, SERIES_INPUTS)
    step_inputs: SingleCube  # (series, steps, STEP_INPUTS)
    anchors: Matrix  # (series, steps)
    scales: Matrix


@inner_loop
def reach(short: int, long: float) -> int:
    """The furthest step that the network has learnt. Trends stay where they were at that step."""
    return max(int(2.2 * long), 36 if long > 4 else 16, 8 * short)


@kernel
def fill_view(series: Series, steps: IntMatrix, effects: Cube, view: View) -> None:
    """`steps` is (series, steps), from 1 for the period after the last slot.

    `effects` is (series, steps, 2) if there are regressors: how far they move the step beside the latest ones, and
    the standard error of that, both as shares of a usual value.
    """
    summary, row, room = np.empty(SUMMARY), np.empty(CANDIDATES + FACTS), np.empty(CANDIDATES)
    for i in range(len(steps)):
        y = series.values[series.starts[i] : series.ends[i]]
        history = read_history(y, series.shorts[i], series.longs[i], series.tame)
        delay = len(y) - history.first - len(history.raw)
        dates = series.dates[:0] if series.date_rows[i] < 0 else series.dates[series.date_rows[i] + history.first :]
        furthest = 1
        for step in steps[i]:
            furthest = max(furthest, step + delay)
        study = study_of(history, dates, furthest)
        levels = levels_of(study, y)
        summarise(study, series.signed[i], len(dates) > 0, summary)
        _mark_absent(summary, UNCERTAIN, view.series_inputs[i])
        low, high = _range(history.raw)
        for j in range(steps.shape[1]):
            step = steps[i, j] + delay
            anchor, scale = _view_step(study, levels, dates, step, series.signed[i], low, high, row, room)
            for k in range(2):
                row[-1 - k] = squash(effects[i, j, k] / scale) if len(effects) else 0.0
            _mark_absent(row, CANDIDATES, view.step_inputs[i, j])
            view.anchors[i, j] = (anchor - history.lift) * history.unit
            view.scales[i, j] = scale * history.unit


@inner_loop
def _mark_absent(numbers: Floats, marked: int, out: Singles) -> None:
    """Write the numbers with 0 for NaN, and after them a flag for each of the first `marked` that says so."""
    for i in range(len(numbers)):
        out[i] = clip(known_or(numbers[i], 0.0), -LARGEST, LARGEST)
    for i in range(marked):
        out[len(numbers) + i] = np.isnan(numbers[i])


@inner_loop
def _range(x: Floats) -> tuple[float, float]:
    low, high = x[-1], x[-1]
    for value in x:
        if not np.isnan(value):
            low, high = min(low, value), max(high, value)
    return low, high


@inner_loop
def _view_step(
    study: Study,
    levels: Levels,
    dates: Ints,
    step: int,
    signed: bool,
    low: float,
    high: float,
    row: Floats,
    room: Floats,
) -> tuple[float, float]:
    history = study.history
    n, short = len(history.raw), history.short
    t = n - 1 + step
    phase = phase_ahead(study, step)[0]
    shape = study.profile.blend[t % short]
    learnt = min(step, reach(short, history.long))
    same_phase(study, step, row, room)
    carried(study, step, row[5], row[CARRIED:])
    recent(study, levels, t % short, row[RECENT:])
    last_cycles(study, levels, step, row[LAST_CYCLES:SEASONAL])
    factor = dated(study, levels, dates, t, phase, shape, row[DATED:NOTHING], row[CANDIDATES:])
    seasonal(study, levels, phase, shape, factor, row[SEASONAL:])
    trending(study, levels, learnt + n - history.live, factor, row[TRENDING:DATED])
    row[NOTHING] = np.nan if signed else history.lift

    leeway = (high - low) * min(1 + 2 * learnt / n, 4.0)  # no candidate strays further from the history
    bottom, top = low - leeway if signed else max(low - leeway, history.lift), high + leeway
    anchor = clip(study.level.level * factor, bottom, top)
    count = 0
    for i in range(NOTHING):
        row[i] = clip(row[i], bottom, top)
        if not np.isnan(row[i]) and i >= SEASONAL:
            room[count] = abs(row[i] - anchor)
            count += 1
    scale = study.noise * max(factor, 0.05) ** 0.75 + 0.5 * quantile(room, count, 0.5)
    scale += 0.01 * min(known_or(abs(row[0] - anchor), 0.0), 1.0)  # so that the latest value is always within reach
    for i in range(CANDIDATES):
        row[i] = squash((row[i] - anchor) / scale)
    _step_facts(study, step, learnt, phase, anchor, scale, row[CANDIDATES + KINDS :])
    return anchor, scale


@inner_loop
def _step_facts(study: Study, step: int, learnt: int, phase: int, anchor: float, scale: float, out: Floats) -> None:
    """How far ahead the step is, and how the series has behaved at this point of its cycles."""
    history, index = study.history, study.indices
    raw, n, short = history.raw, len(history.raw), history.short
    shape = study.profile.blend[(n - 1 + step) % short]
    zeros = misses = count = 0.0
    for t in range(n - short + (step - 1) % short, max(n - 1 - 16 * short, -1) if short > 1 else n, -short):
        miss = abs(at(study.adjusted, t) - at(study.adjusted, t - short))
        zeros += at(raw, t) == history.lift
        misses += known_or(miss, study.noise)
        count += 1
    cycles = scatter = 0.0
    for ratio in index.ratios[:, phase]:
        if not np.isnan(ratio):
            cycles += 1
            scatter += abs(ratio - index.ahead[MEAN, phase])
    for i, fact in enumerate(
        (
            math.log(learnt) / 2,
            1 / learnt,
            math.log(1 + learnt / short),
            min(learnt / history.long, 6.0) / 2,
            math.log(learnt / (history.live - history.launch)) / 2,
            log_ratio(scale, study.noise),
            squash((anchor - history.lift) / scale) / 2,
            squash((anchor - study.level.level) / scale) / 2,
            squash((history.lift + 1 - anchor) / scale) / 2,
            math.log(shape + 0.02),
            math.log(index.ahead[BLEND, phase] + 0.02),
            2 * zeros / count,
            log_ratio(misses / count, study.noise),
            math.log(1 + cycles),
            log_ratio(study.level.level * shape * scatter / (cycles - 1), scale) if cycles > 1 else 0.0,
            log_ratio(anchor, study.level.level * shape * index.ahead[BLEND, phase]) * 3,
        )
    ):
        out[i] = fact
