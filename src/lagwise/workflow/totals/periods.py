"""Totals across time: by week, month, quarter or year, or over the whole horizon."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lagwise.arrays import Floats, Ints, Texts
from lagwise.data.batch import Batch
from lagwise.data.calendar import Calendar, instants_of
from lagwise.data.days import DAY
from lagwise.data.frequency import period_of
from lagwise.data.ragged import offsets_of, positions
from lagwise.data.regressors.events import period_days
from lagwise.data.wording import counted
from lagwise.errors import InputError
from lagwise.models.estimates import texts_by_code
from lagwise.models.forecast import probabilities_of

WHOLE_HORIZON = ("horizon", "all", "total")
PATHS = 1000
_LENGTHS = {"microsecond": 1.0, "day": float(DAY), "month": 30.4 * DAY}


@dataclass(frozen=True)
class Periods:
    """The longer periods that each series' steps fall in. A series with fewer than the others has empty ones last."""

    ahead: Ints  # (series, horizon): the steps that count, from 0
    places: Ints  # (series, horizon): the period of each, from 0
    keys: Ints  # (series,): the first period's step on `calendar`
    calendar: Calendar | None  # None if a period goes by its first step
    before: Ints  # (series,): the steps of the first period that are history
    after: Ints  # (series,): the steps of the last period that lie past the horizon
    count: int  # the most periods that a series has
    paths: int = PATHS

    @classmethod
    def of(cls, batch: Batch, per: str, ahead: Ints) -> "Periods":
        calendar, none = batch.calendar or Calendar(), np.zeros(len(batch), np.int64)
        if per.isdecimal() and not int(per):
            raise InputError("--per 0 is no period. Give a number of periods above zero.")
        if per in WHOLE_HORIZON or per.isdecimal():
            size = int(per) if per.isdecimal() else ahead.shape[1]
            places = np.tile(np.arange(ahead.shape[1]) // size, (len(batch), 1))
            return cls(ahead, places, batch.ends, None, none, none + -ahead.shape[1] % size, -(-ahead.shape[1] // size))
        coarse, key_of, longest = _coarser(calendar, per)
        ends, which = np.unique(batch.ends, return_inverse=True)
        keys = key_of(ends[:, None] + np.arange(-longest, ahead.max(initial=0) + 1 + longest))
        own = keys[which[:, None], longest + ahead]
        before = (keys[:, :longest] == keys[:, longest, None]).sum(axis=1)[which] * (own[:, 0] == keys[which, longest])
        past_the_end = keys[which[:, None], longest + ahead[:, -1:] + np.arange(1, longest + 1)]
        places, after = own - own[:, :1], (past_the_end == own[:, -1:]).sum(axis=1)
        return cls(ahead, places, own[:, 0], coarse, before, after, int(places.max(initial=0)) + 1)

    def take(self, series: Ints) -> "Periods":
        names = "ahead", "places", "keys", "before", "after"
        return replace(self, **{name: getattr(self, name)[series] for name in names})

    def summed(self, values: Floats) -> Floats:
        """From (series, ..., steps) to (series, ..., periods)."""
        sums = np.zeros((*values.shape[:-1], self.count))
        for i, (ahead, places) in enumerate(zip(self.ahead, self.places)):
            firsts = np.flatnonzero(np.diff(places, prepend=-1))
            sums[i][..., places[firsts]] = np.add.reduceat(values[i][..., ahead], firsts, axis=-1)
        return sums

    def answer(self, paths: Floats, question: Any) -> dict[str, Floats]:
        tails = probabilities_of(question.levels, question.quantiles)
        return dict(zip(question.columns[1:], np.quantile(self.summed(paths), tails, axis=1, method="inverted_cdf")))

    def sizes(self) -> Ints:
        """(series, periods): the steps in each, those of the history included."""
        cells = self.places + self.count * np.arange(len(self.keys))[:, None]
        sizes = np.bincount(cells.ravel(), minlength=len(self.keys) * self.count).reshape(-1, self.count)
        sizes[:, 0] += self.before
        return sizes

    def so_far(self, batch: Batch, values: Floats) -> Floats:
        """The sum of `values`, which are aligned with the batch, over the history's part of the first period."""
        lengths = np.minimum(self.before, batch.lengths)
        owners = np.repeat(np.arange(len(batch)), lengths)
        return np.bincount(owners, values[batch.last_rows(lengths)], len(batch)).astype(float)

    def notes(self, batch: Batch) -> Texts:
        """(series, periods)"""
        notes, every = np.full((len(self.keys), self.count), "", object), np.arange(len(self.keys))
        if not len(every):
            return notes
        actual = self.so_far(batch, np.where(np.isnan(batch.values), 0.0, 1.0)).astype(np.int64)
        notes[:, 0] = texts_by_code((actual << 32) + np.minimum(self.before, batch.lengths) - actual, _under_way)
        last = self.places[:, -1]
        short = texts_by_code((self.sizes()[every, last] << 32) + self.after, _cut_short)
        notes[every, last] = np.array([f"{a} {b}".strip() for a, b in zip(notes[every, last], short)], object)
        return notes

    def steps(self, batch: Batch) -> Ints:
        """(series, periods): what each period is called, on the calendar of `history`."""
        if self.calendar:
            return self.keys[:, None] + np.arange(self.count)
        firsts = np.flatnonzero(np.diff(self.places[0], prepend=-1)) if len(self.places) else np.zeros(1, np.int64)
        return batch.ends[:, None] + self.ahead[:, firsts]

    def history(self, batch: Batch, per: str) -> Batch:
        """The totals of the whole periods before the first; only blanks if periods go by their first step."""
        if not (self.calendar and batch.calendar and len(batch)):
            blank = batch.without_regressors().with_values(np.full(len(batch.values), np.nan))
            return replace(blank, calendar=self.calendar or batch.calendar)
        key_of = _coarser(batch.calendar, per)[1]
        starts = np.minimum(key_of(batch.starts - 1) + 1, self.keys)
        offsets, owners = offsets_of(self.keys - starts), np.repeat(np.arange(len(batch)), batch.lengths)
        first = int(batch.starts.min())
        keys = key_of(np.arange(first, batch.ends.max()))[positions(batch.starts - first, batch.lengths)]
        whole = (keys >= starts[owners]) & (keys < self.keys[owners])
        values = np.bincount((keys + (offsets[:-1] - starts)[owners])[whole], batch.values[whole], offsets[-1])
        seasons = np.full(len(batch), self.calendar.season)
        return Batch(values.astype(float), offsets, np.empty((len(values), 0)), (), starts, seasons, self.calendar)


def _under_way(code: int) -> str:
    actual, missing = divmod(code, 1 << 32)
    if not code:
        return ""
    lacking = f", and estimates {missing:,} that {'is' if missing == 1 else 'are'} missing" if missing else ""
    return f"This period is under way: it includes {counted(actual, 'actual value')}{lacking}."


def _cut_short(code: int) -> str:
    size, left = divmod(code, 1 << 32)
    return f"The horizon ends early in this period, so it covers {size:,} of its {size + left:,} steps." if left else ""


def _coarser(calendar: Calendar, per: str) -> tuple[Calendar, Callable[[Ints], Ints], int]:
    """The calendar of `per`, the function from our steps to its, and the most of ours in one of its."""
    try:
        coarse = period_of(per)
    except InputError:
        raise InputError(f"--per {per} is not a period. Write one like 1w, 1mo, 1q or 1y, or horizon.") from None
    if calendar.per_year and coarse.unit == "month" and calendar.per_year * coarse.size % 12 == 0:
        size, parts = calendar.per_year * coarse.size // 12, 12 // coarse.size
        pattern = "{year}" if parts == 1 else "{year} Q{part}" if parts == 4 else "{year} part {part}"
        return Calendar(per_year=max(parts, 1), pattern=pattern), partial(_divided, size), size
    if not (calendar.dated and coarse.dated):
        raise InputError(f"--per {per} needs dates, and this table has none. Give a number of periods, or horizon.")
    ratio = _LENGTHS[coarse.unit] * coarse.size / (_LENGTHS[calendar.unit] * calendar.size)
    if ratio < 0.99:
        raise InputError(f"--per {per} is shorter than the table's {calendar.name} periods. Ask for longer ones.")
    if coarse.unit == "microsecond":
        coarse = replace(coarse, precision=calendar.precision, zone=calendar.zone)
    return coarse, partial(_keys, calendar, coarse), int(1.1 * ratio) + 2


def _divided(size: int, steps: Ints) -> Ints:
    return steps // size


def _keys(calendar: Calendar, coarse: Calendar, steps: Ints) -> Ints:
    """A week that straddles two months belongs to the one that holds most of it."""
    if calendar.unit == "microsecond":
        instants = instants_of(calendar.times(steps.ravel()))
    else:
        first, after = period_days(calendar, steps.ravel())
        instants = (first + after - 1) // 2 * DAY
    return coarse.floor(instants).reshape(steps.shape)
