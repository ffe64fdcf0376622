"""A batch as the network's kernels take it: with two cycles, real dates, and the wall clock."""

from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.data.batch import Batch
from lagwise.data.ragged import offsets_of, positions
from lagwise.kernels.pretrained.view import Series
from lagwise.models.pretrained.dates import NO_DATES, date_table

YEAR_OF_DAYS = 365.25
_STEPS_IN_A_DAY = (24, 48, 96, 144, 288)  # such a season is a day, and brings a week with it
_TABLE_GRAIN = 256  # tables of dates start and stop at multiples of this, so that they can be used again


def short_and_long(cycles: tuple[float, ...]) -> tuple[int, float]:
    """The two cycles that the network works with, from any number of seasons in rising order."""
    cycles = tuple(cycle for cycle in cycles if cycle >= 2)
    for short in cycles:
        if 7 * short in cycles and short == int(short):
            return int(short), 7.0 * short
    if len(cycles) > 1 and 2 * cycles[-2] <= cycles[-1]:
        return round(cycles[-2]), float(cycles[-1])
    season = cycles[-1] if cycles else 1
    if season == 7 or 364 <= season <= 366:
        return 7, YEAR_OF_DAYS if season == 7 else float(season)
    if season in _STEPS_IN_A_DAY or season / 7 in _STEPS_IN_A_DAY:
        day = int(season) if season in _STEPS_IN_A_DAY else int(season) // 7
        return day, 7.0 * day
    return 1, float(season)


def series_of(batch: Batch, given: tuple[float, ...], horizon: int, *, signed: bool, tame: bool) -> Series:
    """`given` holds the spec's seasons. One of the calendar's own seasons brings the others, and its dates."""
    calendar = batch.calendar
    natural = calendar.cycles if calendar and calendar.dated else ()
    usual = {round(cycle) for cycle in natural} | ({calendar.season} if calendar and natural else set())
    shorts, longs = np.empty(len(batch), np.int64), np.empty(len(batch))
    follows_dates = np.zeros(len(batch), np.bool_)
    for season in np.unique(batch.seasons).tolist():
        cycles, same = tuple(sorted(given)) or (season,), batch.seasons == season
        follows_dates[same] = is_natural = all(round(cycle) in usual for cycle in cycles)
        shorts[same], longs[same] = short_and_long(natural if is_natural else cycles)
    rows, dates = np.full(len(batch), -1), NO_DATES
    if calendar and calendar.unit != "microsecond" and follows_dates.any():
        first = int(batch.starts.min()) // _TABLE_GRAIN * _TABLE_GRAIN
        stop = -(-(int(batch.ends.max()) + horizon) // _TABLE_GRAIN) * _TABLE_GRAIN
        rows, dates = np.where(follows_dates, batch.starts - first, -1), date_table(calendar, first, stop)
    return Series(
        values=batch.values,
        starts=batch.offsets[:-1].copy(),
        ends=batch.offsets[1:].copy(),
        shorts=shorts,
        longs=longs,
        signed=(batch.reduce(np.fmin) < 0) | signed,
        date_rows=rows,
        dates=dates,
        tame=bool(tame),
    )


def some_of(series: Series, chosen: Ints | slice) -> Series:
    names = "starts", "ends", "shorts", "longs", "signed", "date_rows"
    return series._replace(**{name: getattr(series, name)[chosen] for name in names})


class OnTheClock(NamedTuple):
    series: Series
    slots: Ints | None  # where each of the batch's slots now lies in the values; None if it has not moved
    steps: Ints  # (series, horizon)


def on_the_clock(series: Series, batch: Batch, horizon: int) -> OnTheClock:
    """People keep to the clock: an hour that daylight saving skips becomes a gap, and one it repeats counts once."""
    steps, calendar = np.tile(np.arange(1, horizon + 1), (len(batch), 1)), batch.calendar
    if not (calendar and calendar.elapsed and calendar.zone):
        return OnTheClock(series, None, steps)
    from lagwise.data.calendar import instants_of

    elapsed = positions(batch.starts, batch.lengths + horizon)
    wall = elapsed + (instants_of(calendar.times(elapsed)) - calendar.instants(elapsed)) // calendar.size
    edges = offsets_of(batch.lengths + horizon)
    past, ahead = wall[positions(edges[:-1], batch.lengths)], wall[edges[1:, None] - horizon + steps - 1]
    first, last = (end.reduceat(past, batch.offsets[:-1]) for end in (np.minimum, np.maximum))
    offsets = offsets_of(last - first + 1)
    slots = past + np.repeat(offsets[:-1] - first, batch.lengths)
    values: Floats = np.full(offsets[-1], np.nan)
    known = ~np.isnan(series.values)
    values[slots[known]] = series.values[known]
    moved = series._replace(values=values, starts=offsets[:-1].copy(), ends=offsets[1:].copy())
    return OnTheClock(moved, slots, np.maximum(ahead - last[:, None], 1))
