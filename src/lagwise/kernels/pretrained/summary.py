"""The numbers that describe a series to the network. Each is of about unit size, or NaN where it is undefined.

Each function writes its numbers from `at` on, and returns the place after them.
"""

import math

import numpy as np

from lagwise.arrays import Floats
from lagwise.kernels.pretrained.dates import KINDS
from lagwise.kernels.pretrained.history import zero_share
from lagwise.kernels.pretrained.seasons import BLEND
from lagwise.kernels.pretrained.study import Study
from lagwise.kernels.pretrained.windows import (
    gather,
    known_or,
    log_ratio,
    mean,
    mean_change,
    quantile,
    running,
    squash,
)
from lagwise.kernels.runtime.compiler import inner_loop, subroutine

SUMMARY = 176
UNCERTAIN = 133  # the first ones, which a series may lack
_BLOCK_EDGES = (0, 1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 26, 33, 42, 52, 70, 104)
_SHARES = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)


@subroutine
def summarise(study: Study, signed: bool, dated: bool, out: Floats) -> None:
    history = study.history
    blocks, room = study.blocks, np.empty(256)
    wander = 0.0
    for t in range(max(len(blocks) - 12, 0), len(blocks)):
        wander += min(abs(blocks[t] - study.level.level), 10 * study.noise) / 12
    scale = study.noise + wander / 2
    at = _outline(study, out, 0)
    at = _spread(study, room, out, at)
    for i in range(at):
        out[i] = squash((out[i] - study.level.level) / scale)
    at = _roughness(study, out, at)
    at = _steadiness(study, out, at)
    at = _level_record(study, scale, out, at)
    at = _surprises(study, room, out, at)
    at = _fits(study, out, at)
    at = _zeros(study, out, at)
    at = _steps(study, out, at)
    values = history.live - history.launch
    for fact in (
        math.log(values) / 2 - 2,
        math.log(history.short) / 2,
        math.log(history.long) / 2 - 1,
        math.log(values / history.long),
        min(values / history.long, 4.0) - 2,
        log_ratio(scale, study.noise),
        squash((study.level.level - history.lift) / scale) / 2,
        math.log(history.lift) / 3 + 1,
        1.0 * signed,
        1.0 * dated,
    ):
        out[at] = fact
        at += 1


@inner_loop
def _outline(study: Study, out: Floats, at: int) -> int:
    """The latest values, then means over ever longer and older stretches."""
    history = study.history
    n, short, live, period = len(history.raw), history.short, history.live, study.indices.ahead.shape[1]
    for age in range(14):
        out[at + age] = mean(study.adjusted_sums, live - 1 - age, live - age)
    at += 14
    for age in range(6):  # as they are, but for the cycles
        t = n - 1 - age
        factor = study.profile.blend[t % short] * study.indices.past[BLEND, t] if t >= 0 else np.nan
        out[at + age] = study.level.level + (mean(study.raw_sums, t, t + 1) - study.level.level * factor)
        out[at + 6 + age] = mean(study.raw_sums, n - (age + 1) * short, n - age * short)
    at += 12
    block = short if short > 1 else 2
    for i in range(len(_BLOCK_EDGES) - 1):
        out[at] = mean(study.adjusted_sums, live - _BLOCK_EDGES[i + 1] * block, live - _BLOCK_EDGES[i] * block)
        at += 1
    for age in range(6):
        out[at + age] = mean(study.raw_sums, n - (age + 1) * period, n - age * period) if period > 1 else np.nan
    return at + 6


@inner_loop
def _spread(study: Study, room: Floats, out: Floats, at: int) -> int:
    """Quantiles of the latest raw values, and of a longer stretch without the cycles."""
    history = study.history
    for x, end, width in (
        (history.raw, len(history.raw), max(4 * history.short, 12)),
        (study.adjusted, history.live, max(20 * history.short, 60)),
    ):
        count = gather(x, end - width, end, room)
        for share in _SHARES:
            out[at] = quantile(room, count, share)
            at += 1
    out[at] = history.lift + 1  # a usual value that is not zero
    return at + 1


@inner_loop
def _roughness(study: Study, out: Floats, at: int) -> int:
    """How changes grow with their lag, and whether they have lately grown."""
    history, x = study.history, study.adjusted
    short, live = history.short, history.live
    start = live - min(max(20 * short, 100), 400)
    for lag in (1, 2, 3, max(short, 4), max(2 * short, 6), max(4 * short, 12)):
        out[at] = log_ratio(mean_change(x, lag, start, live), study.noise)
        at += 1
    for lag, width in ((1, 4), (1, 12), (short, 3 * short + 3)):
        out[at] = log_ratio(mean_change(x, lag, live - width, live), study.noise)
        at += 1
    n = len(history.raw)
    for lag in (1, short, study.indices.ahead.shape[1]):
        out[at] = log_ratio(mean_change(history.raw, lag, start, n), study.noise)
        out[at + 1] = log_ratio(mean_change(history.raw, lag, n - max(2 * short, 6), n), study.noise)
        out[at + 2] = log_ratio(_mean_turn(history.raw, lag, n - min(max(6 * short, 24), 200)), study.noise)
        at += 3
    return at


@inner_loop
def _mean_turn(x: Floats, lag: int, start: int) -> float:
    """The mean size of the change, from one slot to the next, in the change over `lag` slots."""
    total = count = 0.0
    for t in range(max(start, lag + 1), len(x)):
        turn = abs(x[t] - x[t - lag] - x[t - 1] + x[t - 1 - lag])
        if not np.isnan(turn):
            total += turn
            count += 1
    return total / count


@subroutine
def _steadiness(study: Study, out: Floats, at: int) -> int:
    """How far means over stretches vary, beside what steady noise would give: 0 for that, and more for any other.

    Once without the short cycle alone, since estimating a long one that is not there adds noise of its own.
    """
    live = study.history.live
    start = max(live - 400, study.history.launch)
    for sums in (study.flat_sums, study.adjusted_sums):
        centre, squares, count = mean(sums, start, live), 0.0, 0.0
        for t in range(start + 1, live):
            change = mean(sums, t, t + 1) - mean(sums, t - 1, t)
            squares += known_or(change * change, 0.0) / 2
            count += not np.isnan(change)
        for width in (2, 6, max((live - start) // 8, 3), max((live - start) // 3, 2)):
            spread = stretches = 0.0
            for end in range(live, start + width - 1, -width):
                away = mean(sums, end - width, end) - centre
                spread += known_or(width * away * away, 0.0)
                stretches += not np.isnan(away)
            known = stretches > 1 and count > 0
            out[at] = (
                2 * log_ratio(math.sqrt(spread / (stretches - 1)), math.sqrt(squares / count)) if known else np.nan
            )
            at += 1
    return at


@subroutine
def _level_record(study: Study, scale: float, out: Floats, at: int) -> int:
    """How the means of windows of blocks, and a drift, have done at three distances."""
    blocks = study.blocks
    sums, n = running(blocks), len(blocks)
    for ahead in (1, 4, 12):
        errors, count = np.zeros(5), 0.0
        for origin in range(max(n - ahead - 40, 1), n - ahead + 1):
            weight, actual = 1 / (10 + n - ahead - origin), blocks[origin + ahead - 1]
            count += weight
            for i, width in enumerate((1, 3, 8, 26)):
                errors[i] += weight * abs(actual - mean(sums, origin - width, origin))
            back = min(origin - 1, 12)
            drift = (blocks[origin - 1] - blocks[origin - 1 - back]) / max(back, 1)
            errors[4] += weight * abs(actual - blocks[origin - 1] - ahead * drift)
        out[at] = log_ratio(errors[0] / count, scale)
        for i in range(1, 5):
            out[at + i] = 2 * log_ratio(errors[i] / count, errors[0] / count)
        at += 5
    return at


@inner_loop
def _surprises(study: Study, room: Floats, out: Floats, at: int) -> int:
    """The shape of the raw values' distances from what the level before them and the cycles led one to expect."""
    history = study.history
    n, short, count = len(history.raw), history.short, 0
    drawn_in = 0.0
    for t in range(n - 1, max(n - 1 - len(room), history.launch), -1):
        level = mean(study.adjusted_sums, t - max(short, 3), t)
        surprise = history.raw[t] - level * study.profile.blend[t % short] * study.indices.past[BLEND, t]
        if not np.isnan(surprise):
            room[count] = surprise
            count += 1
            drawn_in += history.raw[t] != history.tamed[t]
    for share in (0.0, 0.03, 0.15, 0.5, 0.85, 0.97, 1.0):
        out[at] = squash(quantile(room, count, share) / study.noise)
        at += 1
    out[at] = math.sqrt(10 * drawn_in / max(count, 1))
    return at + 1


@inner_loop
def _fits(study: Study, out: Floats, at: int) -> int:
    """What the cycles, the smoothers, the autoregressions and the dates have found."""
    profile, index = study.profile, study.indices
    has_profile, has_record = profile.errors[3] > 0, index.errors[0] > 0
    analogues = study.analogues
    out[at] = log_ratio(analogues.distance, study.noise)
    out[at + 1] = log_ratio(analogues.distance, analogues.usual_distance)
    out[at + 2] = math.log(1 + len(analogues.lags)) - 2
    at += 3
    for i in range(3):
        out[at + i] = log_ratio(profile.errors[i], profile.errors[3]) if has_profile else np.nan
        out[at + 3 + i] = log_ratio(index.errors[i + 1], index.errors[0]) if has_record else np.nan
        out[at + 6 + i] = 2 * index.trust[i] - 1
        out[at + 9 + i] = 2 * study.swings.partial[i]
        out[at + 12 + i] = 2 * study.changes.partial[i]
    at += 15
    for kind in range(KINDS):
        out[at + kind] = 4 * study.likenesses.record[kind]
    at += KINDS
    level = study.level.level
    for fact in (
        5 * log_ratio(profile.errors[0], profile.errors[2]),
        log_ratio(level * _swing(profile.blend), study.noise),
        log_ratio(level * _swing(index.ahead[BLEND]), study.noise),
        log_ratio(level * _swing(index.ahead[0]), study.noise),
        math.log(study.level.level_rate) + 1,
        2 * study.level.gain,
        math.log(study.trend.level_rate) + 1,
        math.log(study.trend.slope_rate) / 2 + 1,
        2 * study.trend.gain,
        squash(4 * study.trend.slope / study.noise),
        study.swings.gain,
        2 * study.changes.gain,
    ):
        out[at] = fact
        at += 1
    return at


@inner_loop
def _swing(factors: Floats) -> float:
    total = 0.0
    for factor in factors:
        total += abs(known_or(factor, 1.0) - 1)
    return total / len(factors)


@inner_loop
def _zeros(study: Study, out: Floats, at: int) -> int:
    history = study.history
    raw, zero, n, short = history.raw, history.lift, len(history.raw), history.short
    run = longest = runs = since = missing = 0
    for t in range(history.launch, n):
        missing += np.isnan(raw[t])
        if raw[t] == zero:
            run += 1
        elif not np.isnan(raw[t]):
            longest = max(longest, run)
            runs += run > 0
            since = 1 if run > max(short, 2) else since + 1
            run = 0
    for fact in (
        2 * known_or(zero_share(raw, zero, n - max(2 * short, 4), n), 0.0),
        2 * known_or(zero_share(raw, zero, n - max(8 * short, 13), n), 0.0),
        2 * zero_share(raw, zero, history.launch, n),
        2 * history.zeros,
        math.log(1 + run),
        math.log(1 + 12 * run / max(history.long, 12)),
        math.log(1 + longest),
        math.log(1 + runs) / 2,
        math.log(1 + since) / 2 if longest else 0.0,
        math.log(1 + history.launch) / 2,
        math.log(1 + n - history.live),
        3 * missing / (n - history.launch),
    ):
        out[at] = fact
        at += 1
    return at


@inner_loop
def _steps(study: Study, out: Floats, at: int) -> int:
    """How often the series rises, falls or stays, and the smallest change, which for counts is their unit."""
    raw = study.history.raw
    rises = falls = stays = 0.0
    smallest = math.inf
    for t in range(max(len(raw) - 100, 1), len(raw)):
        change = raw[t] - raw[t - 1]
        if abs(change) > 1e-12 * raw[t]:
            rises += change > 0
            falls += change < 0
            smallest = min(smallest, abs(change))
        elif not np.isnan(change):
            stays += 1
    count = rises + falls + stays + 1
    out[at] = math.log((rises + 0.5) / (falls + 0.5)) / 2
    out[at + 1] = 2 * stays / count
    out[at + 2] = log_ratio(min(smallest, 10 * study.noise), study.noise) / 2
    return at + 3
