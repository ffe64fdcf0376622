"""Examples to learn from: real and simulated series, varied, and cut at a random origin."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import normal, randint, random

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.ragged import Ragged
from lagwise.kernels.pretrained.candidates import CANDIDATES, LAST_CYCLES
from lagwise.kernels.pretrained.dates import DAYS, KINDS
from lagwise.kernels.pretrained.view import Series, View
from lagwise.models.pretrained.inputs import effects_on, view_of
from training.calendars import FREQUENCIES, all_dates, any_date_row, period_starts
from training.corpus import Source
from training.events import REGRESSORS, add_regressors, befall, blip, slow_mover
from training.simulate import (
    as_counts,
    between,
    chance,
    cyclic_pattern,
    dated_pattern,
    jit,
    only_in_season,
    simulate,
    textbook,
)

SIMULATED_SERIES = 20_000
TEXTBOOK = 0.28  # the share of them that keep to a simple model
LONGEST_AHEAD = 64  # for examples with regressors, and for paths


class Pool(NamedTuple):
    """Whole series, with the chance of drawing each."""

    values: Floats
    offsets: Ints
    shorts: Ints
    longs: Floats
    horizons: Ints
    date_rows: Ints
    simulated: Bools
    chances: Floats
    rarities: float = 0.0  # the share of examples that end in a blip, and of those that are new slow movers


class Examples(NamedTuple):
    view: View
    targets: Floats  # (examples, steps), like the anchors
    signed: Bools
    steps: Ints
    series: Series  # the histories


def pool_of(sources: Sequence[Source], rng: np.random.Generator, held_out: bool = False, simulated: int = 0) -> Pool:
    entries = []
    sizes = [source.weight * sum(min(len(s.values), 5000) for s in source.series) ** 0.4 for source in sources]
    for source, size in zip(sources, sizes):
        frequency = FREQUENCIES[source.frequency]
        share = size / sum(other for peer, other in zip(sources, sizes) if peer.frequency == source.frequency)
        chosen = [(s.values, row) for s, row in zip(source.series, source.date_rows(rng)) if s.held_out == held_out]
        for values, row in chosen:
            entries.append((values, *frequency[:3], row, False, frequency.real_share * share / len(chosen)))
    total = sum(frequency.simulated_share for frequency in FREQUENCIES.values())
    for name, frequency in FREQUENCIES.items():
        count = round(simulated * frequency.simulated_share / total)
        for _ in range(count):
            values, long, row = _simulated(name, rng)
            horizon = frequency.usual_horizon
            entries.append((values, frequency.short, long, horizon, row, True, frequency.simulated_share / count))
    series, shorts, longs, horizons, rows, flags, chances = zip(*entries)
    ragged = Ragged.of_rows(series)
    columns = np.array(shorts), np.array(longs, float), np.array(horizons), np.array(rows), np.array(flags)
    return Pool(ragged.values, ragged.offsets, *columns, np.array(chances) / sum(chances))


def _simulated(name: str, rng: np.random.Generator) -> tuple[Floats, float, int]:
    short, long = FREQUENCIES[name].short, FREQUENCIES[name].long or round(between(1.6, 130))
    if name == "1w" and rng.random() < 0.2:
        long = 52
    n = int(long * rng.uniform(5, 11)) if long == 7 * short else int(long * rng.uniform(2, 6.5))
    n = n if long > 60 or short > 1 else int(between(3, 14) * max(long, 8) * (1 + (name == "1y")))
    row = any_date_row(name, n, rng) if long != 52 else -1
    if row >= 0 and (short > 1 or rng.random() < 0.5):
        dates, firsts = all_dates()
        starts = period_starts(name)[row - firsts[name] :][:n] - period_starts("1d")[0]
        pattern = dated_pattern(dates[firsts["1d"] :], starts, dates[row : row + n, DAYS].copy())
    else:
        pattern = cyclic_pattern(n, short, float(long))
    if long >= 12 and long != 7 * short and rng.random() < 0.08:
        pattern = pattern ** (0.3 if short == 1 else 1) * only_in_season(n, float(long))
    if rng.random() < TEXTBOOK:
        return textbook(pattern), long, row
    return simulate(pattern, short, float(long)), long, row


@jit
def _vary(y: Floats, pool: Pool, pick: int) -> Floats:
    """Other series that are as likely as a real one: mixed with another, bent, grown, or thinned to counts."""
    if not np.nanmin(y) >= 0:
        return y
    other = min(max(pick + randint(-400, 400), 0), len(pool.shorts) - 1)
    spare = pool.offsets[other + 1] - pool.offsets[other] - len(y)
    if chance(0.2) and spare >= 0 and pool.longs[other] == pool.longs[pick]:
        mixed = np.abs(pool.values[pool.offsets[other] + randint(spare + 1) :][: len(y)])
        y = y / (np.nanmean(y) + 1e-9) + between(0.2, 1.0) * mixed / (np.nanmean(mixed) + 1e-9)
    if chance(0.12) and np.nanmin(y) > 0:
        y = y ** between(0.5, 2.0)
    if chance(0.1) and np.nanmin(y) > 0:
        y = y * np.exp(normal(0, 0.5) * np.arange(len(y)) / len(y))
    return as_counts(y, between(0.1, 200)) if chance(0.06) else y


@jit
def _cut(pool: Pool, pick: int, ahead: int, regressed: bool, varied: bool) -> tuple[Floats, int, int]:
    """A stretch of a series, the length of its history, and where in the series it starts."""
    whole = pool.values[pool.offsets[pick] : pool.offsets[pick + 1]]
    short, long = pool.shorts[pick], pool.longs[pick]
    ahead = min(ahead, len(whole) // 2)
    origin = max(len(whole) - randint(1, ahead + 1) - int(random() ** 1.3 * (len(whole) - ahead - 1)), 1)
    most = 372 * short if short > 7 and chance(0.5) else max(9 * long, 150.0) if long != 12 else 200.0
    most = min(most, 1500.0 if short > 7 else 750.0) if regressed else most
    if varied and chance(0.3):
        most = min(most, between(1.5, max(4 * long, 30)) if chance(0.5) else (0.8 + 2.5 * random()) * max(long, 8))
    start = max(origin - int(most), 0)
    y, origin = whole[start : origin + ahead].copy(), origin - start
    if not varied:
        return y, origin, start
    if pool.rarities and short <= 7 and chance(pool.rarities):
        length = min(int(between(2, 45)), origin)
        return slow_mover(len(y) - origin + length), length, start + origin - length
    if not pool.simulated[pick]:
        y = _vary(y, pool, pick)
    if np.nanmin(y) >= 0 and origin > 2 and chance(0.45 if pool.simulated[pick] else 0.09):
        skip = befall(y, origin, short, long)
        y, origin, start = y[skip:], origin - skip, start + skip
    elif pool.rarities and np.nanmin(y) >= 0 and origin > 8 and chance(pool.rarities):
        blip(y, origin)
    return y, origin, start


@jit
def _distort(y: Floats, origin: int) -> bool:
    """Running totals, values below zero, and gaps. Returns whether the series may go below zero."""
    if chance(0.012):
        y[:] = np.nancumsum(y)
    elif chance(0.05):
        y[:] = (y - np.nanmean(y[:origin]) * between(0.3, 2.0)) * (1 if chance(0.7) else -1)
    if chance(0.06):
        rate, length = between(0.005, 0.5), int(between(1, 10))
        for t in range(origin - 1):
            if chance(rate / length):
                y[t : min(t + length, origin)] = np.nan
    return np.nanmin(y[:origin]) < 0 or chance(0.01)


@jit
def _draw(pool: Pool, picks: Ints, steps: Ints, targets: Floats, regressed: bool, varied: bool, paths: bool) -> tuple:
    histories, pasts = [], []
    rows, signed, longs = np.empty(len(picks), np.int64), np.empty(len(picks), np.bool_), pool.longs[picks]
    future = np.zeros((len(picks), LONGEST_AHEAD if regressed else 0, REGRESSORS))
    for i, pick in enumerate(picks):
        ahead, long = pool.horizons[pick], pool.longs[pick]
        if varied and chance(0.25 if long > 13 else 0.15):
            ahead = max(int(long * (1.1 if chance(0.8) else 2.2)), 2 * ahead)
        ahead = steps.shape[1] if paths else min(ahead, LONGEST_AHEAD) if regressed else ahead
        while True:
            y, origin, start = _cut(pool, pick, ahead, regressed, varied)
            x = np.zeros((len(y) if regressed else 0, REGRESSORS))
            if regressed:
                add_regressors(y, pool.shorts[pick], long, x)
            signed[i] = _distort(y, origin) if varied else np.nanmin(y[:origin]) < 0
            if np.nanmax(np.abs(y[:origin])) > 0 or (chance(0.02) and not np.isnan(y[:origin]).all()):
                break
        histories.append(y[:origin])
        pasts.append(x[:origin].ravel())
        future[i, : len(x[origin:])] = x[origin:]
        undated = pool.date_rows[pick] < 0 or (varied and chance(0.12))
        rows[i] = -1 if undated else pool.date_rows[pick] + start
        if varied and undated and pool.shorts[pick] == 1 and chance(0.25 if 1 < long < 4 else 0.06):
            longs[i] = 1.0  # nobody said what the season is
        for j in range(steps.shape[1]):
            steps[i, j] = j + 1 if paths else 1 + int(random() ** (1.0 if j % 4 else 2.0) * (len(y) - origin))
            targets[i, j] = y[origin - 1 + steps[i, j]] if steps[i, j] <= len(y) - origin else np.nan
    return _joined(histories), _joined(pasts)[0], future, rows, signed, longs


@jit
def _joined(rows: list) -> tuple[Floats, Ints]:
    offsets = np.zeros(len(rows) + 1, np.int64)
    for i, row in enumerate(rows):
        offsets[i + 1] = offsets[i] + len(row)
    values = np.empty(offsets[-1])
    for i, row in enumerate(rows):
        values[offsets[i] : offsets[i + 1]] = row
    return values, offsets


def draw(
    pool: Pool, picks: Ints, steps: int, *, regressed: bool = False, varied: bool = True, paths: bool = False
) -> Examples:
    """An example from each picked series, with random steps ahead, or with the first `steps` as a path."""
    ahead, targets = np.empty((len(picks), steps), np.int64), np.empty((len(picks), steps))
    (values, offsets), past, future, rows, signed, longs = _draw(pool, picks, ahead, targets, regressed, varied, paths)
    starts, ends = offsets[:-1].copy(), offsets[1:].copy()
    series = Series(values, starts, ends, pool.shorts[picks], longs, signed, rows, all_dates()[0], tame=True)
    if not regressed:
        return Examples(view_of(series, ahead), targets, signed, ahead, series)
    effects, at = effects_on(series, past.reshape(-1, REGRESSORS), future), (np.arange(len(picks))[:, None], ahead - 1)
    factors = np.where(effects.factors[at] > 0, effects.factors[at], np.nan)
    view = view_of(series._replace(values=effects.adjusted), ahead, effects.moves[at])
    return Examples(view, targets / factors - effects.additions[at], signed, ahead, series)


def telling_steps(examples: Examples, count: int, rng: np.random.Generator) -> Examples:
    """Keep `count` steps of each example, favouring those on which its dates or its season have something to say.

    The choice looks only at what the network sees, so it learns the same answers, and the rare ones sooner.
    """
    view = examples.view
    interest = np.abs(view.step_inputs[:, :, CANDIDATES : CANDIDATES + KINDS]).max(axis=2) ** 3
    interest += np.abs(view.step_inputs[:, :, LAST_CYCLES]) ** 2 / 2 + 1
    kept = np.arange(len(interest))[:, None], np.argsort(rng.exponential(1 / interest), axis=1)[:, :count]
    view = view._replace(step_inputs=view.step_inputs[kept], anchors=view.anchors[kept], scales=view.scales[kept])
    return examples._replace(view=view, targets=examples.targets[kept], steps=examples.steps[kept])
