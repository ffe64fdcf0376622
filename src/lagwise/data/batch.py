"""The numbers that models work on: many series in one array. A single series is a batch of one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lagwise.arrays import Bools, Floats, Ints, Texts
from lagwise.data.ragged import Ragged, is_every, offsets_of, positions

if TYPE_CHECKING:
    from lagwise.data.calendar import Calendar
    from lagwise.data.regressors.factors import Factor


@dataclass(frozen=True, slots=True)
class Batch:
    """Series i is values[offsets[i]:offsets[i + 1]], one slot for each period, NaN where a value is missing.

    Arrays are C-contiguous, writable, and float64 or int64, because any other kind compiles each kernel again.
    Nothing changes them in place.
    """

    values: Floats
    offsets: Ints
    regressors: Floats  # (len(values), len(regressor_names))
    regressor_names: tuple[str, ...]
    starts: Ints  # the calendar step of each series' first slot
    seasons: Ints  # each series' main season; 0 until it is known
    calendar: "Calendar | None" = None  # None when the series came without a time axis
    names: Texts | None = None  # the ids as text, where results name the series or sample paths are drawn
    factors: "tuple[Factor, ...]" = ()  # the columns of text behind the regressors named column=level

    @classmethod
    def of(cls, series: Ragged, season: int = 0) -> Self:
        """Bare series, with no dates or regressors."""
        count, no_regressors = len(series), np.empty((len(series.values), 0))
        return cls(series.values, series.offsets, no_regressors, (), np.zeros(count, np.int64), np.full(count, season))

    @classmethod
    def concat(cls, parts: Sequence["Batch"]) -> "Batch":
        names = ["values", "regressors", "starts", "seasons"]
        if parts[0].names is not None:
            names.append("names")
        joined: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return replace(parts[0], offsets=offsets_of(np.concatenate([part.lengths for part in parts])), **joined)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def series(self, index: int) -> Floats:
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def ends(self) -> Ints:
        """The calendar step that follows each series' last slot: its first forecast."""
        return self.starts + self.lengths

    def count(self, flags: Bools) -> Ints:
        """How many slots of each series are flagged."""
        return np.diff(np.searchsorted(np.flatnonzero(flags), self.offsets))

    @property
    def observed(self) -> Ints:
        """How many values each series has."""
        missing = np.isnan(self.values)
        return self.lengths - self.count(missing) if missing.any() else self.lengths

    def reduce(self, operation: np.ufunc, values: Any = None) -> Floats:
        """Reduce each series (none empty), or an array aligned with them. np.fmin and np.fmax skip gaps."""
        return operation.reduceat(self.values if values is None else values, self.offsets[:-1])

    def with_values(self, values: Floats) -> Self:
        return replace(self, values=values)

    def without_zeros(self) -> Self:
        """With a gap for each zero."""
        return self.with_values(np.where(self.values == 0, np.nan, self.values))

    def with_regressors(self, added: Floats, names: Sequence[str]) -> Self:
        regressors = np.ascontiguousarray(np.concatenate([self.regressors, added], axis=1))
        return replace(self, regressors=regressors, regressor_names=(*self.regressor_names, *names))

    def without_regressors(self) -> Self:
        return replace(self, regressors=np.empty((len(self.values), 0)), regressor_names=(), factors=())

    def take(self, series: Ints) -> Self:
        if is_every(series, len(self)):
            return self
        return self.windows(series, np.zeros(len(series), np.int64), self.lengths[series])

    def windows(self, series: Ints, skip: Ints, lengths: Ints) -> Self:
        """For each entry of `series`, the `lengths` slots after its first `skip`. A series may appear many times."""
        rows = positions(self.offsets[series] + skip, lengths)
        return replace(
            self,
            values=self.values[rows],
            offsets=offsets_of(lengths),
            regressors=self.regressors[rows],
            starts=self.starts[series] + skip,
            seasons=self.seasons[series],
            names=None if self.names is None else self.names[series],
        )

    def last_rows(self, lengths: Ints) -> Ints:
        """Where the last `lengths` slots of each series lie in `values`."""
        return positions(self.offsets[1:] - lengths, lengths)

    def trailing_gaps(self) -> Ints:
        """How many slots follow each series' last value."""
        missing = np.isnan(self.values)
        if not missing.any():
            return np.zeros(len(self), np.int64)
        present = np.append(-1, np.flatnonzero(~missing))
        return np.minimum(self.offsets[1:] - 1 - present[np.searchsorted(present, self.offsets[1:]) - 1], self.lengths)

    def leading_gaps(self) -> Ints:
        """How many slots come before each series' first value."""
        present = np.append(np.flatnonzero(~np.isnan(self.values)), len(self.values))
        return np.minimum(present[np.searchsorted(present, self.offsets[:-1])] - self.offsets[:-1], self.lengths)


@dataclass(frozen=True, slots=True)
class Future:
    """What is known of the periods to forecast."""

    regressors: Floats  # (series, horizon, regressors), C-contiguous

    @classmethod
    def blank(cls, series: int, horizon: int) -> Self:
        return cls(np.empty((series, horizon, 0)))

    @property
    def horizon(self) -> int:
        return self.regressors.shape[1]

    def take(self, series: Ints) -> "Future":
        return Future(self.regressors[series])

    def with_regressors(self, added: Floats) -> "Future":
        """`added` has a row for each step of each series."""
        added = added.reshape(len(self.regressors), self.horizon, added.shape[1])
        return Future(np.ascontiguousarray(np.concatenate([self.regressors, added], axis=2)))
