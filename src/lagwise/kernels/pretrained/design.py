"""The columns through which regressors may act: plain, curved, lingering, and differing over the short cycle."""

import math
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.kernels.pretrained.windows import clip, quantile
from lagwise.kernels.runtime.compiler import inner_loop, subroutine

MARGIN = 0.5  # how far a regressor is followed beyond its past range, as a share of that range
_MOST_COLUMNS = 48  # unless the plain ones alone are more
_KNOTS = (0.2, 0.5, 0.8)
_CHANCE_OF_SHUT = 0.002
# The prior deviations of effects, as logs: of a flag, of an elasticity, and of one deviation of any other number.
_FLAG, _ELASTICITY, _NUMBER = 0.4, 1.5, 0.15
_REFINEMENT = 0.3  # the prior of a refinement, beside that of the plain column


class Design(NamedTuple):
    """Columns of one group lie together, and share a prior."""

    columns: Floats  # (past and future periods, columns), centred on the past
    plain: int  # the first columns: one for each regressor that has varied
    owners: Ints  # the regressor of each column
    groups: Ints
    priors: Floats
    immediate: Bools  # False for what lingers from earlier periods


class _Draft(NamedTuple):
    columns: Floats  # (columns, periods)
    owners: Ints
    groups: Ints
    priors: Floats
    immediate: Bools


@inner_loop
def _value(past: Floats, future: Floats, t: int, regressor: int) -> float:
    return past[t, regressor] if t < len(past) else future[t - len(past), regressor]


@subroutine
def shut_periods(y: Floats, past: Floats, future: Floats) -> Bools:
    """Those in which a regressor is at an end of its range where the series has, beyond chance, always been zero."""
    shut = np.zeros(len(past) + len(future), np.bool_)
    for regressor in range(past.shape[1]):
        for side in (-1.0, 1.0):
            end = -math.inf
            for t in range(len(y)):
                if not np.isnan(y[t]):
                    end = max(end, side * past[t, regressor])
            hits = sales = others = other_zeros = 0.0
            for t in range(len(y)):
                if np.isnan(y[t]):
                    continue
                if side * past[t, regressor] == end:
                    hits += 1
                    sales += y[t] != 0
                else:
                    others += 1
                    other_zeros += y[t] == 0
            chance = ((other_zeros + 1) / (others + 2)) ** hits
            # A number that merely stayed at one end through an outage, as a price may, is no switch.
            is_switch = end == 0 or side * end == 1
            if is_switch and sales <= 0.01 * hits and chance < _CHANCE_OF_SHUT and others > other_zeros:
                for t in range(len(shut)):
                    shut[t] |= side * _value(past, future, t, regressor) == end
    return shut


@subroutine
def design_of(y: Floats, past: Floats, future: Floats, short: int) -> Design:
    periods, regressors = len(past) + len(future), past.shape[1]
    most = max(_MOST_COLUMNS, regressors)
    places = np.empty(most, np.int64)
    draft = _Draft(np.empty((most, periods)), places, places.copy(), np.empty(most), np.ones(most, np.bool_))
    knots, common, room = np.empty((regressors, len(_KNOTS))), np.zeros(regressors, np.bool_), np.empty(len(y))
    width = values = 0
    for regressor in range(regressors):
        column = draft.columns[width]
        for t in range(periods):
            column[t] = _value(past, future, t, regressor)
        prior, common[width], values = _standardise(y, column, knots[width], room)
        if prior > 0:
            draft.owners[width], draft.groups[width], draft.priors[width] = regressor, width, prior
            width += 1
    plain = width
    width = _refine(draft, plain, knots, common, short, min(most, plain + values // 6))
    columns = np.empty((periods, width))
    for j in range(width):
        centre = 0.0
        for t in range(len(y)):
            centre += 0.0 if np.isnan(y[t]) else draft.columns[j, t] / values
        for t in range(periods):
            columns[t, j] = draft.columns[j, t] - centre
    return Design(columns, plain, draft.owners[:width], draft.groups, draft.priors, draft.immediate)


@inner_loop
def _standardise(y: Floats, x: Floats, knots: Floats, room: Floats) -> tuple[float, bool, int]:
    """Put a regressor on the scale of its prior, held near its past range, and find where its effect may bend.

    Returns the prior (0 if it never varied), whether it varies in enough periods to be refined, and the periods seen.
    """
    count = 0
    for t in range(len(y)):
        if not np.isnan(y[t]):
            room[count] = x[t]
            count += 1
    low, middle, high = quantile(room, count, 0.0), quantile(room, count, 0.5), quantile(room, count, 1.0)
    if not high - low > 1e-12 * abs(middle):
        return 0.0, False, count
    bulk = quantile(room, count, 0.95) - quantile(room, count, 0.05)
    if bulk > 0:  # one wild value would set the slope
        low, high = max(low, middle - 4 * bulk), min(high, middle + 4 * bulk)
    squares = between = unusual = 0.0
    for i in range(count):
        squares += ((clip(room[i], low, high) - middle) / (high - low)) ** 2
        between += low < room[i] < high
        unusual += room[i] != middle
    as_flag = between == 0 and low <= 0
    on_logs = low > 0 and high < 8 * low  # as prices are
    unit = high - low if as_flag else (high - low) * math.sqrt(squares / count)
    bottom, top = low - MARGIN * (high - low), high + MARGIN * (high - low)
    bottom = max(bottom, low / 2) if on_logs else bottom
    count = 0
    for t in range(len(x)):
        held = middle if np.isnan(x[t]) else clip(x[t], bottom, top)
        x[t] = math.log(held / middle) if on_logs else (held - middle) / unit
        if t < len(y) and not np.isnan(y[t]):
            room[count] = x[t]
            count += 1
    for i in range(len(knots)):
        knots[i] = quantile(room, count, _KNOTS[i]) if between >= 0.1 * count else np.nan
    return _ELASTICITY if on_logs else _FLAG if as_flag else _NUMBER, unusual >= 10, count


@inner_loop
def _refine(draft: _Draft, plain: int, knots: Floats, common: Bools, short: int, most: int) -> int:
    """Add groups of columns, the most useful kinds first, while there is room. Returns how many there are now."""
    width, bends = plain, len(_KNOTS)
    for j in range(plain):
        if common[j] and not np.isnan(knots[j, 0]) and width + bends <= most:
            width = _add_bends(draft, j, draft.columns[j], knots[j], width, True)
    for memory in (math.exp(-8 / short), math.exp(-1 / short)) if short > 7 else (0.0, 0.75):
        for j in range(plain):
            curved = short > 7 and not np.isnan(knots[j, 0])
            if common[j] and width + (1 + bends if curved else 1) <= most:
                lingering = draft.columns[_begin(draft, j, width, 1, False)]
                lingering[0] = draft.columns[j, 0]
                for t in range(1, len(lingering)):
                    lingering[t] = memory * lingering[t - 1] + (1 - memory) * draft.columns[j, t - 1]
                width += 1
                if curved:
                    width = _add_bends(draft, j, lingering, knots[j], width, False)
    for bent in (False, True):
        for j in range(plain if short > 1 else 0):
            if common[j] and width + 4 <= most and not (bent and (short <= 7 or np.isnan(knots[j, 1]))):
                width = _add_waves(draft, j, knots[j, 1] if bent else -math.inf, short, width)
    return width


@inner_loop
def _begin(draft: _Draft, parent: int, first: int, count: int, immediate: bool) -> int:
    for j in range(first, first + count):
        draft.owners[j], draft.groups[j], draft.immediate[j] = draft.owners[parent], first, immediate
        draft.priors[j] = _REFINEMENT * draft.priors[parent]
    return first


@inner_loop
def _add_bends(draft: _Draft, parent: int, x: Floats, knots: Floats, width: int, immediate: bool) -> int:
    _begin(draft, parent, width, len(knots), immediate)
    for i in range(len(knots)):
        for t in range(len(x)):
            draft.columns[width + i, t] = abs(x[t] - knots[i])
    return width + len(knots)


@inner_loop
def _add_waves(draft: _Draft, parent: int, knot: float, short: int, width: int) -> int:
    """The regressor, or its part above the knot, times the first two harmonics of the short cycle."""
    _begin(draft, parent, width, 4, True)
    x = draft.columns[parent]
    for phase in range(short):
        angle = 2 * math.pi * phase / short
        for i, wave in enumerate((math.cos(angle), math.sin(angle), math.cos(2 * angle), math.sin(2 * angle))):
            for t in range(phase, len(x), short):
                draft.columns[width + i, t] = wave * (x[t] if knot == -math.inf else max(x[t] - knot, 0.0))
    return width + 4
