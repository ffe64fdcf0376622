"""What fitting learns from a batch, as plain arrays that can be split, joined and stored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from lagwise.arrays import Bools, Floats, Ints, Texts
from lagwise.data.ragged import Ragged, is_every


def texts(count: int, text: str = "") -> Texts:
    repeated = np.empty(count, object)
    repeated.fill(text)
    return repeated


def texts_by_code(codes: Any, describe: Callable[[Any], str]) -> Texts:
    """A text for each series, calling `describe` only once for each distinct code."""
    if len(codes) == 1:
        return texts(1, describe(codes[0].item()))
    distinct, which = np.unique(codes, return_inverse=True)
    return np.array([describe(code) for code in distinct.tolist()], object)[which]


def join_notes(first: Texts, second: Texts) -> Texts:
    joined = first.copy()
    for index in np.flatnonzero(second != ""):
        if second[index] not in first[index]:
            joined[index] = f"{first[index]} {second[index]}".lstrip()
    return joined


@dataclass(frozen=True, slots=True)
class Estimates:
    """One entry a series. With the series themselves, this is all that a forecast needs."""

    parameters: Ragged  # each model states the layout of its rows
    labels: Texts  # what ran, for the `model` column
    notes: Texts  # whole sentences, or ""; for a failed series, the cause and cure
    failed: Bools
    seasons: Ints
    parts: tuple["Estimates", ...] = ()  # of the models inside this one, for the same series
    shared: Floats = field(default_factory=lambda: np.empty(0))  # what a joint model learns from all series

    @classmethod
    def of(
        cls,
        parameters: Ragged | Floats,
        labels: Texts | str,
        notes: Texts | None = None,
        failed: Bools | None = None,
        parts: tuple["Estimates", ...] = (),
    ) -> Self:
        """`parameters` may be a (series, parameters) matrix, and `labels` one text for all."""
        rows = parameters if isinstance(parameters, Ragged) else Ragged.of_matrix(parameters)
        count = len(rows)
        return cls(
            rows,
            texts(count, labels) if isinstance(labels, str) else labels,
            texts(count) if notes is None else notes,
            np.zeros(count, np.bool_) if failed is None else failed,
            np.zeros(count, np.int64),
            parts,
        )

    @classmethod
    def none(cls, count: int) -> Self:
        """Series that were not fitted."""
        return cls.of(np.empty((count, 0)), "", failed=np.ones(count, np.bool_))

    @classmethod
    def concat(cls, pieces: Sequence["Estimates"]) -> "Estimates":
        if len(pieces) == 1:
            return pieces[0]
        depth = max(len(piece.parts) for piece in pieces)
        return cls(
            Ragged.concat([piece.parameters for piece in pieces]),
            np.concatenate([piece.labels for piece in pieces]),
            np.concatenate([piece.notes for piece in pieces]),
            np.concatenate([piece.failed for piece in pieces]),
            np.concatenate([piece.seasons for piece in pieces]),
            tuple(cls.concat([p.parts[i] if p.parts else cls.none(len(p)) for p in pieces]) for i in range(depth)),
            max((piece.shared for piece in pieces), key=len),
        )

    def __len__(self) -> int:
        return len(self.failed)

    def take(self, series: Ints) -> "Estimates":
        if is_every(series, len(self)):
            return self
        parts = tuple(part.take(series) for part in self.parts)
        columns = self.labels[series], self.notes[series], self.failed[series], self.seasons[series]
        return Estimates(self.parameters.take(series), *columns, parts, self.shared)

    def spread(self, series: Ints, count: int) -> "Estimates":
        """The inverse of `take`: put these entries at `series` among `count`, and leave the others unfitted."""
        if is_every(series, count):
            return self
        source = np.full(count, len(self))
        source[series] = np.arange(len(self))
        return Estimates.concat([self, Estimates.none(1)]).take(source)

    def failing(self, reasons: dict[int, str]) -> Self:
        """With these series marked as failed."""
        if not reasons:
            return self
        notes, failed = self.notes.copy(), self.failed.copy()
        notes[list(reasons)], failed[list(reasons)] = list(reasons.values()), True
        return replace(self, labels=np.where(failed, "", self.labels), notes=notes, failed=failed)

    def noting(self, notes: Texts) -> Self:
        return replace(self, notes=join_notes(self.notes, notes))
