"""Rows of unequal length, held as one array and its offsets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lagwise.arrays import Floats, Ints


def offsets_of(lengths: Ints | Sequence[int]) -> Ints:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def positions(starts: Ints, lengths: Ints) -> Ints:
    """The ranges [start, start + length), one after another."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def is_every(rows: Ints, count: int) -> bool:
    """Whether taking these rows of `count` would change nothing."""
    return len(rows) == count and bool((rows == np.arange(count)).all())


def equal_rows(rows: np.ndarray) -> list[Ints]:
    """The places of a matrix's equal rows, in groups."""
    if (rows == rows[0]).all():
        return [np.arange(len(rows))]
    order = np.lexsort(rows.T)
    return np.split(order, 1 + np.flatnonzero((rows[order[1:]] != rows[order[:-1]]).any(axis=1)))


@dataclass(frozen=True, slots=True)
class Ragged:
    """Row i is values[offsets[i]:offsets[i + 1]]."""

    values: Floats
    offsets: Ints

    @classmethod
    def of_matrix(cls, matrix: Floats) -> Self:
        count, width = matrix.shape
        return cls(np.ascontiguousarray(matrix, np.float64).ravel(), np.arange(count + 1) * width)

    @classmethod
    def of_rows(cls, rows: Sequence[Floats]) -> Self:
        return cls(np.concatenate([np.empty(0), *rows]), offsets_of([len(row) for row in rows]))

    @classmethod
    def concat(cls, parts: Sequence["Ragged"]) -> Self:
        lengths = np.concatenate([part.lengths for part in parts])
        return cls(np.concatenate([part.values for part in parts]), offsets_of(lengths))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> Floats:
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    def matrix(self) -> Floats:
        """The rows as a matrix, for rows of one length."""
        return self.values.reshape(len(self), -1)

    def column(self, index: int) -> Floats:
        """Entry `index` of every row."""
        return self.values[self.offsets[:-1] + index]

    def take(self, rows: Ints) -> "Ragged":
        lengths = self.lengths[rows]
        return Ragged(self.values[positions(self.offsets[rows], lengths)], offsets_of(lengths))
