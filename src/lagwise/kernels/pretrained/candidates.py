"""Plain forecasts of one step, such as a planner might make. One that the history is too short for is NaN."""

from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.pretrained.dates import DAYS, KINDS, date_effect
from lagwise.kernels.pretrained.dynamics import damped
from lagwise.kernels.pretrained.history import long_lag
from lagwise.kernels.pretrained.seasons import BLEND, WIDE
from lagwise.kernels.pretrained.study import FEW_PHASES, Study
from lagwise.kernels.pretrained.windows import at, blank, clip, known_or, mean, median, quantile, running, squash
from lagwise.kernels.runtime.compiler import inner_loop, subroutine

# The candidates come in groups, each starting where the one before it ends.
SAME_PHASE = 0  # the latest values at this point of the short cycle
CARRIED = SAME_PHASE + 9  # those values, moved as the series has since; and what followed stretches like the last
RECENT = CARRIED + 7  # a level, with the short cycle
LAST_CYCLES = RECENT + 16  # this point of earlier long cycles, as it was and scaled to today
SEASONAL = LAST_CYCLES + 12  # a level, with both cycles
TRENDING = SEASONAL + 18  # a trend or a swing, with both cycles
DATED = TRENDING + 9  # a level, with what this date has done before
NOTHING = DATED + KINDS + 2
CANDIDATES = NOTHING + 1

_RAW_WINDOWS = (1, 2, 4, 8, 13, 26, 52, 10_000)  # in short cycles
_SEASONAL_WINDOWS = (1, 4, 13)
_LARGEST_GROWTH = 6.0
_CONVINCING = 5.0  # the t-value at which a date counts as much as the cycles
YEAR_OF_DAYS = 364


class Levels(NamedTuple):
    """The parts of the candidates that are the same for every step."""

    raw: Floats  # for each of _RAW_WINDOWS
    tamed: Floats  # the last value, the last three, and two means
    medians: Floats  # over two windows without the short cycle, then one without either
    seasonal: Floats  # (estimates of the long cycle, _SEASONAL_WINDOWS)
    cycle: float  # the mean of the last long cycle
    slopes: Floats  # for one slot: lately, over a long cycle, and over the whole history
    growth: float  # the log of the ratio from one slot to the next
    year_sums: Floats  # of the last year of a series with periods shorter than a day; otherwise empty


@subroutine
def levels_of(study: Study, y: Floats) -> Levels:
    history = study.history
    n, short, live, period = len(history.raw), history.short, history.live, study.indices.ahead.shape[1]
    room = np.empty(400)
    raw, tamed, medians = np.empty(len(_RAW_WINDOWS)), np.empty(4), np.empty(3)
    for i in range(len(_RAW_WINDOWS)):
        raw[i] = mean(study.raw_sums, n - _RAW_WINDOWS[i] * short, n)
    for i, width in enumerate((1, 3, max(2 * short, 6), 13 * short)):
        tamed[i] = mean(study.flat_sums, live - width, live)
    flat = blank(min(live, 13 * short))
    for t in range(live - len(flat), live):
        flat[t - live] = mean(study.flat_sums, t, t + 1)
    medians[0] = median(flat, len(flat) - max(short, 3), len(flat), room)
    medians[1] = median(flat, len(flat) - max(4 * short, 9), len(flat), room)
    medians[2] = median(study.adjusted, live - max(3 * short, 7), live, room)

    span = max(period, 6 * short)
    sums, blocks = study.adjusted_sums, study.blocks
    slopes = np.empty(3)
    slopes[0] = (mean(sums, live - 2 * short, live) - mean(sums, live - 6 * short, live - 4 * short)) / (4 * short)
    overlap = min(span, live - history.launch - span) if period > 1 else 1
    now, then = mean(study.flat_sums, live - overlap, live), mean(study.flat_sums, live - span - overlap, live - span)
    slopes[1] = (now - then) / span
    slopes[2] = _slope(blocks) / short
    growth = np.log(clip(now / then, 1 / _LARGEST_GROWTH, _LARGEST_GROWTH)) / span
    cycle = mean(study.flat_sums, live - period, live)
    return Levels(raw, tamed, medians, _seasonal_levels(study), cycle, slopes, growth, _last_year(study, y))


@inner_loop
def _slope(x: Floats) -> float:
    """Halfway between the least-squares slope and that from the first value to the last."""
    n, products = len(x), 0.0
    for t in range(n):
        products += (t - (n - 1) / 2) * (x[t] - x[0])
    return (products / (n * (n * n - 1) / 12) + (x[n - 1] - x[0]) / (n - 1)) / 2


@subroutine
def _seasonal_levels(study: Study) -> Floats:
    """The sum of the values over the sum of their factors, so that a slack period counts for little."""
    history, past = study.history, study.indices.past
    levels = np.empty((BLEND + 1, len(_SEASONAL_WINDOWS)))
    for estimate in range(BLEND + 1):
        total = factors = 0.0
        t = history.live - 1
        for i in range(len(_SEASONAL_WINDOWS)):
            while t >= max(history.live - _SEASONAL_WINDOWS[i] * history.short, 0):
                factor = past[estimate, t] * study.profile.blend[t % history.short]
                if not np.isnan(history.tamed[t] + factor):
                    total += history.tamed[t]
                    factors += factor
                t -= 1
            levels[estimate, i] = total / factors
    return levels


@subroutine
def _last_year(study: Study, y: Floats) -> Floats:
    history = study.history
    end, day = history.first + len(history.raw), history.short
    reaches = day > 7 and history.long == 7 * day and end >= (YEAR_OF_DAYS + 7) * day
    year = np.empty((YEAR_OF_DAYS + 7) * day if reaches else 0)
    for t in range(len(year)):
        year[t] = max(y[end - len(year) + t] / history.unit, -history.lift / 2) + history.lift
    return running(year)


@inner_loop
def phase_ahead(study: Study, step: int) -> tuple[int, int]:
    """The step's phase in the long cycle, and how many whole cycles lie before it."""
    history = study.history
    cycles = int((step - 1) / history.long)
    if long_lag(history.short, history.long, cycles + 1) < step:
        cycles += 1
    return (step - 1 - long_lag(history.short, history.long, cycles)) % study.indices.ahead.shape[1], cycles


@inner_loop
def same_phase(study: Study, step: int, out: Floats, room: Floats) -> None:
    raw, short = study.history.raw, study.history.short
    latest = len(raw) - short + (step - 1) % short
    total = count = 0.0
    for age in range(52):
        value = at(raw, latest - age * short)
        if age < 4:
            out[age] = value
        if not np.isnan(value):
            room[int(count)] = value
            total += value
            count += 1
        if age == 4:
            out[4], out[5] = quantile(room, int(count), 0.5), total / count
        elif age == 12:
            out[6], out[7] = quantile(room, int(count), 0.5), total / count
            if short == 1:  # the long mean is among the levels
                break
    out[8] = total / count if short > 1 else np.nan


@inner_loop
def carried(study: Study, step: int, usual: float, out: Floats) -> None:
    """`usual` is the mean of the last five values at this point of the short cycle."""
    raw, sums, short = study.history.raw, study.raw_sums, study.history.short
    n, cycles = len(raw), (step - 1) // short + 1
    latest = n - 1 + step - cycles * short
    was, now, then = at(raw, latest), raw[n - 1], at(raw, n - 1 - short)
    span = min(cycles, 8)
    out[0] = was + now - then
    out[1] = was + span * (mean(sums, n - short, n) - mean(sums, n - 2 * short, n - short))
    out[2] = was + span * (was - at(raw, latest - 3 * short)) / 3
    out[3] = was * clip(now / then, 0.5, 2.0) if short > 1 else np.nan
    out[4] = usual + mean(sums, n - short, n) - mean(sums, n - 5 * short, n) if short > 1 else np.nan
    analogues = study.analogues
    total = moved = weights = 0.0
    for i in range(len(analogues.lags)):
        lag = analogues.lags[i]
        value = at(raw, n - 1 + step - ((step - 1) // lag + 1) * lag)
        if not np.isnan(value):
            total += analogues.weights[i] * value
            moved += analogues.weights[i] * analogues.rises[i]
            weights += analogues.weights[i]
    out[5], out[6] = total / weights, (total + moved) / weights


@inner_loop
def recent(study: Study, levels: Levels, phase: int, out: Floats) -> None:
    shape = study.profile.blend[phase]
    for i in range(len(levels.raw)):
        out[i] = levels.raw[i] * shape
    for i in range(len(levels.tamed)):
        out[8 + i] = levels.tamed[i] * shape
    out[12], out[13] = levels.medians[0] * shape, levels.medians[1] * shape
    has_cycle = study.history.short > 1
    out[14] = levels.tamed[2] * study.profile.each[0, phase] if has_cycle else np.nan
    out[15] = levels.tamed[2] * study.profile.each[2, phase] if has_cycle else np.nan


@inner_loop
def _growth(sums: Floats, end: int, width: int, lag: int) -> float:
    width = min(width, end - lag)
    ratio = mean(sums, end - width, end) / mean(sums, end - lag - width, end - lag)
    return clip(ratio, 1 / _LARGEST_GROWTH, _LARGEST_GROWTH)


@inner_loop
def last_cycles(study: Study, levels: Levels, step: int, out: Floats) -> None:
    history, sums = study.history, study.flat_sums
    raw, short, live, period = history.raw, history.short, history.live, study.indices.ahead.shape[1]
    for i in range(len(out)):
        out[i] = np.nan
    if period == 1:
        return
    t, cycles = len(raw) - 1 + step, phase_ahead(study, step)[1]
    for age in range(3):
        lag = long_lag(short, history.long, cycles + age + 1)
        was, back = at(raw, t - lag), long_lag(short, history.long, age + 1)
        out[2 * age] = was
        out[2 * age + 1] = was * _growth(sums, live, period, back)
        if age == 0:
            lately = _growth(sums, live, short if short > 7 else 4 * short, back)
            out[6] = was * lately
            out[7] = was + mean(sums, live - short, live) - mean(sums, live - back - short, live - back)
            if short <= 7:  # a peak may come a period, or a week, earlier or later
                out[8], out[9] = at(raw, t - lag - short) * known_or(lately, 1.0), at(raw, t - lag + short)
                out[9] *= known_or(lately, 1.0)
    if len(levels.year_sums) > 1:
        _year_ago(study, levels, step, out[8:])


@inner_loop
def _year_ago(study: Study, levels: Levels, step: int, out: Floats) -> None:
    """For hours and minutes: this moment a year ago, and the usual week moved as it moved then."""
    sums, day = levels.year_sums, study.history.short
    end, week = len(sums) - 1, 7 * day
    t = week + (step - 1) % (YEAR_OF_DAYS * day)
    growth = _growth(sums, end, week, YEAR_OF_DAYS * day)
    out[0], out[1] = mean(sums, t, t + 1) * growth, mean(sums, t - day, t - day + 1) * growth
    shape = study.profile.blend[(len(study.history.raw) - 1 + step) % day]
    usual = levels.cycle * shape * study.indices.ahead[BLEND, phase_ahead(study, step)[0]]
    out[2] = usual * clip(mean(sums, t - week // 2, t + week // 2) / mean(sums, 0, week), 0.1, 10.0)
    out[3] = usual * clip(mean(sums, t - 2 * week, t + 2 * week) / mean(sums, 0, 2 * week), 0.1, 10.0)


@inner_loop
def seasonal(study: Study, levels: Levels, phase: int, shape: float, blend: float, out: Floats) -> None:
    """`blend` is the step's best factor."""
    ahead = study.indices.ahead
    for estimate in range(BLEND + 1):
        factor = ahead[estimate, phase] * shape if ahead.shape[1] > 1 else np.nan
        out[2 * estimate] = levels.seasonal[estimate, 0 if estimate % 2 == 0 else 1] * factor
        out[2 * estimate + 1] = levels.seasonal[estimate, 1 if estimate % 2 == 0 else 2] * factor
    out[14] = levels.seasonal[BLEND, 2] * blend
    out[15] = levels.medians[2] * blend
    out[16] = levels.cycle * ahead[0, phase] * shape
    out[17] = study.level.level + levels.cycle * (blend - 1)  # the season added, not multiplied


@inner_loop
def trending(study: Study, levels: Levels, step: int, factor: float, out: Floats) -> None:
    """`step` counts from the last tamed value."""
    short, level, trend, changes = study.history.short, study.level.level, study.trend, study.changes.path
    blocks = (step + (short - 1) / 2) / short
    lag = min(1 / study.level.level_rate - 1, 6.0)  # a smoothed level trails a trend by this much
    out[0] = trend.level + trend.slope * damped(blocks)
    out[1] = trend.level + trend.slope * blocks
    out[2] = level + levels.slopes[0] * short * damped(blocks)
    out[3] = level + levels.slopes[1] * (step + lag)
    out[4] = level + levels.slopes[2] * (step + lag)
    out[5] = level * np.exp(clip(levels.growth * step, -2.0, 2.0))
    out[6] = study.swings.path[min(step, len(study.swings.path)) - 1]
    out[7] = study.blocks[-1]
    for i in range(min(int(blocks) + 1, len(changes))):
        out[7] += changes[i] * min(blocks - i, 1.0)
    out[8] = level
    for i in range(len(out)):
        out[i] *= factor


@inner_loop
def dated(
    study: Study, levels: Levels, dates: Ints, t: int, phase: int, shape: float, out: Floats, clarity: Floats
) -> float:
    """Returns the step's factor: that of the cycles, or as far as the evidence goes that of its dates."""
    ahead = study.indices.ahead
    for i in range(len(out)):
        out[i] = np.nan
    for kind in range(KINDS):
        clarity[kind] = 0.0
    factor = ahead[BLEND, phase] * shape
    if not len(dates):
        return factor
    period, n = ahead.shape[1], len(study.history.raw)
    if study.likenesses.by_length:
        factor *= 1 + study.likenesses.by_length * (dates[t, DAYS] / _days_allowed_for(study, dates, t) - 1)
    usual = study.level.level * factor
    base = usual
    if period > FEW_PHASES:
        base = known_or(levels.seasonal[WIDE, 1] * ahead[WIDE, phase], levels.tamed[3]) * shape
    total, weights = usual, 1.0
    for kind in range(KINDS):
        ratio, t_value, count = date_effect(study.likenesses, kind, dates[t, kind])
        out[kind], clarity[kind] = base * ratio, squash(t_value / 2)
        if count > 1 and not np.isnan(base):
            weight = (t_value * (1 - 1 / count) / _CONVINCING) ** 4
            total += weight * out[kind]
            weights += weight
    # A longer period holds more: against the latest periods, and against this one in the last cycle.
    latest_days = (dates[n - 1, DAYS] + dates[max(n - 2, 0), DAYS] + dates[max(n - 3, 0), DAYS]) / 3
    if period <= FEW_PHASES:
        out[KINDS] = levels.tamed[1] * dates[t, DAYS] / latest_days
        if t >= period:
            out[KINDS + 1] = usual * dates[t, DAYS] / dates[t - period, DAYS]
    return total / weights / study.level.level


@inner_loop
def _days_allowed_for(study: Study, dates: Ints, t: int) -> float:
    """The length of period that the long cycle's factor for slot t already stands for."""
    n, period = len(study.history.raw), study.indices.ahead.shape[1]
    usual = same = cycles = 0.0
    for u in range(max(n - 12, 0), n):
        usual += dates[u, DAYS] / min(n, 12)
    for u in range(n - period + (t - n) % period, max(n - 4 * period, 0) - 1, -period):
        same += dates[u, DAYS]
        cycles += 1
    return usual + study.indices.trust[2] * (same / cycles - usual) if cycles else usual
