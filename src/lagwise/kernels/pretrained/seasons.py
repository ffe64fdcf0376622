"""The shapes of the short and the long cycle, as factors: several estimates of each, and how well each has done."""

from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.pretrained.history import History, long_lag
from lagwise.kernels.pretrained.windows import at, blank, clip, known_or, mean, quantile, running
from lagwise.kernels.runtime.compiler import inner_loop, subroutine

FAINT = 0.1  # a factor below this would only magnify noise, so the value under it counts as a gap
PROFILE_MEMORIES = (0.6, 0.87, 0.97)  # how much of the weight is left a short cycle later
MOST_CYCLES = 12
# The estimates of the long cycle: three of the earlier cycles' values, three smoothed, and a blend by their record.
MEAN, LATEST, MEDIAN, NEAR, WIDE, NEAR_MEDIAN, BLEND = range(7)
_MEMORY, _SHORT_MEMORY = 0.85, 0.5
_TESTED_CYCLES = 5


class Profile(NamedTuple):
    """The short cycle. Slot t has the phase t % short."""

    blend: Floats
    each: Floats  # (memories, short)
    errors: Floats  # of each, then of no cycle at all


class Index(NamedTuple):
    """The long cycle. Phase 0 is the first step ahead."""

    ahead: Floats  # (estimates, phases)
    past: (
        Floats  # (estimates, slots): from the other cycles where there are any, so that a slot does not explain itself
    )
    ratios: Floats  # (cycles, phases), the latest first
    trust: Floats  # in the wide, the near and the sharp part of the shape
    errors: Floats  # of no cycle, then of WIDE, NEAR and MEAN


@subroutine
def fit_profile(history: History) -> Profile:
    x, short = history.tamed, history.short
    kinds = len(PROFILE_MEMORIES)
    blend, each, errors = np.ones(short), np.ones((kinds, short)), np.zeros(kinds + 1)
    if short == 1:
        return Profile(blend, each, errors)
    sums, tops, bottoms = running(x), np.zeros((short, kinds)), np.zeros((short, kinds))
    weight, tested = 0.0, 0.0
    for t in range(max(history.live - 80 * short, 0), history.live):
        start = max(min(t - short // 2, history.live - short), 0)
        level, phase = mean(sums, start, start + short), t % short
        if np.isnan(x[t]):
            continue
        if bottoms[phase, 0] > 0:
            weight = 0.96 ** ((history.live - t) // short) if phase == 0 or weight == 0 else weight
            tested += weight
            errors[kinds] += weight * abs(x[t] - level)
            for kind in range(kinds):
                errors[kind] += weight * abs(x[t] - level * tops[phase, kind] / bottoms[phase, kind])
        for kind in range(kinds):
            tops[phase, kind] = PROFILE_MEMORIES[kind] * tops[phase, kind] + x[t]
            bottoms[phase, kind] = PROFILE_MEMORIES[kind] * bottoms[phase, kind] + level
    least = min(errors[0], errors[1], errors[2], errors[3]) + 1e-12
    shares = np.empty(kinds + 1)
    for kind in range(kinds + 1):
        shares[kind] = (least / (errors[kind] + 1e-12)) ** min(tested, 30.0)
    for phase in range(short):
        blend[phase] = shares[kinds]
        for kind in range(kinds):
            each[kind, phase] = known_or(tops[phase, kind] / bottoms[phase, kind], 1.0)
            blend[phase] += shares[kind] * each[kind, phase]
        blend[phase] /= shares[0] + shares[1] + shares[2] + shares[3]
    return Profile(blend, each, errors)


@subroutine
def without_profile(x: Floats, profile: Floats) -> Floats:
    flat = np.empty(len(x))
    phase = 0
    for t in range(len(x)):
        flat[t] = x[t] / profile[phase] if profile[phase] > FAINT else np.nan
        phase = phase + 1 if phase + 1 < len(profile) else 0
    return flat


@inner_loop
def half_widths(short: int, period: int) -> tuple[int, int]:
    """Of the near and the wide smoothing: for days a week and a month, for hours three hours and a day."""
    near, wide = (short // 16, short // 2) if short > 7 else (max(short // 2, period // 50), period // 24)
    most = (period - 1) // 2
    return min(max(near, 1), most), min(max(wide, 3 if period > 13 else 2), most)


@subroutine
def _trend(flat: Floats, sums: Floats, history: History, period: int) -> Floats:
    """A centred mean over one cycle, continued to the ends at the rate at which the nearest cycles differ."""
    first, end = history.launch, history.live
    width = min(period, end - first)
    overlap = min(period, end - first - period)
    rises = np.zeros(2)
    for side, start in enumerate((first + period, end - overlap)):
        change = mean(sums, start, start + overlap) - mean(sums, start - period, start - period + overlap)
        rises[side] = known_or(change, 0.0) / period * min(2 * overlap / period, 1.0)
    trend = blank(len(flat))
    for t in range(first, end):
        start = max(min(t - width // 2, end - width), first)
        other = max(min(t - (width - 1) // 2, end - width), first)
        level = (mean(sums, start, start + width) + mean(sums, other, other + width)) / 2
        beyond = t - (start + other + width - 1) / 2
        trend[t] = clip(level + beyond * rises[1 if beyond > 0 else 0], 0.6 * level, 1.6 * level)
    return trend


@inner_loop
def _smooth(x: Floats, half: int, out: Floats) -> None:
    """A moving mean round the cycle."""
    period = len(x)
    total = count = 0.0
    for p in range(-2 * half, period):
        entering = x[p + half - period if p + half >= period else p + half]
        if not np.isnan(entering):
            total += entering
            count += 1
        if p >= 0:
            out[p] = total / count if count else np.nan
            if not np.isnan(x[p - half]):
                total -= x[p - half]
                count -= 1


@inner_loop
def _median_of_cycles(ratios: Floats, phase: int, first: int, room: Floats) -> float:
    count = 0
    for cycle in range(first, min(first + 7, len(ratios))):
        if not np.isnan(ratios[cycle, phase]):
            room[count] = ratios[cycle, phase]
            count += 1
    return quantile(room, count, 0.5)


@inner_loop
def _fill_ratios(flat: Floats, trend: Floats, starts: Ints, ratios: Floats) -> None:
    for cycle in range(len(starts)):
        for p in range(ratios.shape[1]):
            ratios[cycle, p] = at(flat, starts[cycle] + p) / at(trend, starts[cycle] + p)


@subroutine
def _without_shocks(flat: Floats, trend: Floats, starts: Ints, ratios: Floats) -> Floats:
    """Put the usual value in place of one that no other cycle comes near, as in a lockdown. Empty if there is none."""
    period, room = ratios.shape[1], np.empty(MOST_CYCLES)
    usual, total, count = blank(period), 0.0, 0.0
    for p in range(period):
        seen = 0
        for ratio in ratios[:7, p]:
            seen += not np.isnan(ratio)
        if seen >= 3:
            usual[p] = _median_of_cycles(ratios, p, 0, room)
            for ratio in ratios[:7, p]:
                total += min(known_or(abs(ratio - usual[p]), 0.0), 0.5)
            count += seen - 1
    repaired = flat[:0].copy()
    for cycle in range(len(starts)):
        for p in range(period):
            limit = max(3.5 * total / count, 0.3) * max(usual[p], 1.0)
            excess = abs(ratios[cycle, p] - usual[p]) / limit - 1
            if excess > 0:
                repaired = repaired if len(repaired) else flat.copy()
                t = starts[cycle] + p
                repaired[t] += min(3 * excess, 1.0) * (usual[p] * trend[t] - flat[t])
    return repaired


@subroutine
def fit_index(history: History, flat: Floats, sums: Floats) -> Index:
    n, period = len(flat), long_lag(history.short, history.long, 1)
    cycles = min(int(n / history.long) + 2, MOST_CYCLES)
    ahead, past = np.ones((BLEND + 1, period)), np.ones((BLEND + 1, n))
    ratios, trust, errors = np.empty((cycles, period)), np.zeros(3), np.zeros(4)
    if period == 1:
        return Index(ahead, past, ratios[:0], trust, errors)
    starts = np.empty(cycles, np.int64)
    for cycle in range(cycles):
        starts[cycle] = n - long_lag(history.short, history.long, cycle + 1)
    trend = _trend(flat, sums, history, period)
    _fill_ratios(flat, trend, starts, ratios)
    repaired = _without_shocks(flat, trend, starts, ratios)
    if len(repaired):
        _fill_ratios(repaired, _trend(repaired, running(repaired), history, period), starts, ratios)
    totals, weights = np.zeros((2, period)), np.zeros((2, period))
    for cycle in range(cycles):
        weight, short_weight = _MEMORY**cycle, _SHORT_MEMORY**cycle
        for p in range(period):
            ratio = ratios[cycle, p]
            if not np.isnan(ratio):
                totals[MEAN, p] += weight * ratio
                weights[MEAN, p] += weight
                totals[LATEST, p] += short_weight * ratio
                weights[LATEST, p] += short_weight
    room = np.empty(MOST_CYCLES)
    earlier = np.empty((2, period))
    for p in range(period):
        ahead[MEAN, p] = totals[MEAN, p] / weights[MEAN, p]
        ahead[LATEST, p] = totals[LATEST, p] / weights[LATEST, p]
        ahead[MEDIAN, p] = _median_of_cycles(ratios, p, 0, room)
        earlier[0, p] = _median_of_cycles(ratios, p, 1, room)
    near, wide = half_widths(history.short, period)
    _smooth(ahead[MEAN], near, ahead[NEAR])
    _smooth(ahead[MEAN], wide, ahead[WIDE])
    _smooth(ahead[MEDIAN], near, ahead[NEAR_MEDIAN])
    _smooth(earlier[0], near, earlier[1])

    others = _other_cycles(ratios, totals[MEAN], weights[MEAN], near, wide)
    seen = (history.live - history.launch) / history.long
    _weigh_record(ratios, others, seen, trust, errors)
    for p in range(period):
        ahead[BLEND, p] = _blended(trust, ahead[WIDE, p], ahead[NEAR, p], ahead[MEAN, p])
    _fill_past(past, ahead, others, earlier, starts, trust, seen)
    return Index(ahead, past, ratios, trust, errors)


@subroutine
def _other_cycles(ratios: Floats, totals: Floats, weights: Floats, near: int, wide: int) -> Floats:
    """(cycles, 3, phases): each cycle's WIDE, NEAR and MEAN from the other cycles alone."""
    others = np.empty((len(ratios), 3, ratios.shape[1]))
    for cycle in range(len(ratios)):
        weight = _MEMORY**cycle
        for p in range(ratios.shape[1]):
            own = 0.0 if np.isnan(ratios[cycle, p]) else weight
            left = weights[p] - own
            others[cycle, 2, p] = (totals[p] - own * known_or(ratios[cycle, p], 0.0)) / left if left > 1e-6 else np.nan
        _smooth(others[cycle, 2], wide, others[cycle, 0])
        _smooth(others[cycle, 2], near, others[cycle, 1])
    return others


@subroutine
def _weigh_record(ratios: Floats, others: Floats, seen: float, trust: Floats, errors: Floats) -> None:
    """Regress each cycle on the parts of the others' shape. Without evidence, the trust is a half."""
    products, squares, count = np.zeros(3), np.zeros(3), 0.0
    for cycle in range(min(len(ratios), _TESTED_CYCLES)):
        for p in range(ratios.shape[1]):
            if np.isnan(ratios[cycle, p] + others[cycle, 2, p]):
                continue
            count += 1
            coarser = 1.0
            errors[0] += abs(ratios[cycle, p] - 1)
            for part in range(3):
                detail = others[cycle, part, p] - coarser
                products[part] += detail * (ratios[cycle, p] - coarser)
                squares[part] += detail * detail
                coarser = others[cycle, part, p]
                errors[part + 1] += abs(ratios[cycle, p] - coarser)
    evidence = count / (count + 0.25 * ratios.shape[1] * min(errors[3] / (errors[0] + 1e-300), 1.0) + 1e-9)
    cycles = clip(seen, 2.0, 6.0)
    for part in range(3):
        slope = clip(products[part] / (squares[part] + 1e-24), 0.0, 1.0)
        slope *= cycles / (cycles - 1 + slope)  # a forecast has one more cycle to go on than this test had
        trust[part] = evidence * slope + (1 - evidence) * 0.5 * min(seen, 1.0) ** 2


@inner_loop
def _blended(trust: Floats, wide: float, near: float, sharp: float) -> float:
    wide = known_or(wide, 1.0)
    near = known_or(near, wide)
    sharp = known_or(sharp, near)
    return max(1 + trust[0] * (wide - 1) + trust[1] * (near - wide) + trust[2] * (sharp - near), 0.01)


@inner_loop
def _fill_past(
    past: Floats, ahead: Floats, others: Floats, earlier: Floats, starts: Ints, trust: Floats, seen: float
) -> None:
    period, stop = ahead.shape[1], past.shape[1]
    own = clip((seen - 2) / 4, 0.0, 1.0)  # among many cycles, a slot's own one does no harm
    for cycle in range(len(starts)):
        for t in range(max(starts[cycle], 0), stop):
            p = t - starts[cycle]
            p = p if p < period else p % period
            wide = known_or(others[cycle, 0, p], ahead[WIDE, p])
            near = known_or(others[cycle, 1, p], ahead[NEAR, p])
            sharp = known_or(others[cycle, 2, p], ahead[MEAN, p])
            past[BLEND, t] = own * ahead[BLEND, p] + (1 - own) * _blended(trust, wide, near, sharp)
            past[WIDE, t], past[NEAR, t], past[MEAN, t] = wide, near, sharp
            past[LATEST, t] = ahead[LATEST, p]
            past[MEDIAN, t] = known_or(earlier[0, p], ahead[MEDIAN, p]) if cycle == 0 else ahead[MEDIAN, p]
            past[NEAR_MEDIAN, t] = known_or(earlier[1, p], ahead[NEAR, p]) if cycle == 0 else ahead[NEAR_MEDIAN, p]
        stop = max(starts[cycle], 0)
