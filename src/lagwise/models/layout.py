"""Checking estimates that come from outside. Kernels check no bounds, so a loaded row must first fit its layout."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.batch import Batch
from lagwise.data.ragged import offsets_of, positions
from lagwise.errors import MAX_SEASON, InputError
from lagwise.models.estimates import Estimates

if TYPE_CHECKING:
    from lagwise.models.contract import Model

LARGEST_WHOLE = 2**53  # that a row can hold
MAX_MODELS = 100  # averaged in one row


@dataclass(frozen=True)
class Rows:
    """The parameter rows of some fitted series. No read leaves its row, and each check is of all rows at once."""

    model: "Model"
    estimates: Estimates
    batch: Batch  # as it was stored, not as this model sees it
    regressors: int  # how many this model sees
    series: Ints
    skipped: Ints | int = 0  # the numbers of each row that come before place 0

    @cached_property
    def _starts(self) -> Ints:
        return self.estimates.parameters.offsets[self.series] + self.skipped

    @cached_property
    def lengths(self) -> Ints:
        return self.estimates.parameters.offsets[self.series + 1] - self._starts

    @property
    def seasons(self) -> Ints:
        return self.estimates.seasons[self.series]

    def where(self, wanted: Bools) -> "Rows":
        skipped = self.skipped[wanted] if isinstance(self.skipped, np.ndarray) else self.skipped
        return replace(self, series=self.series[wanted], skipped=skipped)

    def after(self, count: Ints | int) -> "Rows":
        """The rest of each row."""
        return replace(self, skipped=self.skipped + count)

    def require(self, holds: Any, what: str) -> None:
        """`holds` is one flag, or one for each row."""
        wrong = ~np.broadcast_to(holds, self.series.shape)
        if wrong.any():
            raise InputError(f"The fit of {self.model!r} to series {self.series[wrong][0] + 1:,} has a wrong {what}.")

    def require_length(self, length: Ints | int) -> None:
        self.require(self.lengths == length, "number of parameters")

    def require_room(self, length: Ints | int) -> None:
        self.require(self.lengths >= length, "number of parameters")

    def number(self, place: int, what: str, least: Any, most: Any) -> Floats:
        """The number at that place of each row, which must lie in the range."""
        self.require_room(place + 1)
        numbers = self.estimates.parameters.values[self._starts + place]
        self.require((least <= numbers) & (numbers <= most), what)
        return numbers

    def whole(self, place: int, what: str, least: Any, most: Any = LARGEST_WHOLE) -> Ints:
        numbers = self.number(place, what, least, most)
        self.require(numbers == np.floor(numbers), what)
        return numbers.astype(np.int64)

    def numbers(self, counts: Ints, what: str, least: float, most: Ints) -> None:
        """The first `counts` numbers of each row must lie in the range."""
        self.require_room(counts)
        numbers = self.estimates.parameters.values[positions(self._starts, counts)]
        wrong = np.flatnonzero(~((least <= numbers) & (numbers <= np.repeat(most, counts))))
        self.require(np.diff(np.searchsorted(wrong, offsets_of(counts))) == 0, what)

    def after_models(self, check_model: Callable[["Rows"], Ints]) -> "Rows":
        """Check rows that average models, and return what follows those. `check_model` returns each one's width."""
        from lagwise.kernels.numerics.selection import FIRST_MODEL, MODELS

        counts = self.whole(MODELS, "number of models", 1, MAX_MODELS)
        passed = np.full(len(counts), FIRST_MODEL)
        for place in range(counts.max()):
            passed[counts > place] += check_model(self.after(passed).where(counts > place))
        return self.after(passed)


def check_batch(batch: Batch) -> None:
    """That the arrays are of the kinds and sizes that kernels take on trust."""
    count, slots = len(batch), len(batch.values)
    _require(_is_ragged(batch.values, batch.offsets, count), "values")
    _require(_is_array(batch.regressors, np.float64, slots, len(batch.regressor_names)), "regressors")
    _require(_is_array(batch.starts, np.int64, count), "first periods")
    _require(((batch.starts > -(2**62)) & (batch.starts < 2**62)).all(), "first periods")
    _require(_are_seasons(batch.seasons, batch), "seasons")


def check_fits(model: "Model", estimates: Estimates, batch: Batch, regressors: int, series: Ints) -> None:
    """Check the estimates of these series, and those of the models inside."""
    _require(_is_ragged(estimates.parameters.values, estimates.parameters.offsets, len(batch)), "parameters")
    _require(_is_array(estimates.shared, np.float64, len(estimates.shared)), "shared parameters")
    _require(_is_array(estimates.failed, np.bool_, len(batch)), "flags of failure")
    _require(_are_seasons(estimates.seasons, batch), "seasons")
    rows = Rows(model, estimates, batch, regressors, series[~estimates.failed[series]])
    if not len(rows.series):
        return
    rows.require(len(estimates.parts) >= len(model.parts), "number of inner models")
    model._check_rows(rows)
    for (name, inner), part in zip(model.parts.items(), estimates.parts):
        counts = np.broadcast_to(model._regressors_of(name, rows), rows.series.shape)
        for count in np.unique(counts).tolist():
            check_fits(inner, part, batch, count, rows.series[counts == count])


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise InputError(f"The {what} do not match the series.")


def _is_array(array: np.ndarray, kind: type, *shape: int) -> bool:
    return array.dtype == kind and array.shape == shape


def _is_ragged(values: Floats, offsets: Ints, count: int) -> bool:
    if not (_is_array(offsets, np.int64, count + 1) and _is_array(values, np.float64, offsets[-1])):
        return False
    return bool(offsets[0] == 0 and (offsets[1:] >= offsets[:-1]).all())


def _are_seasons(seasons: Ints, batch: Batch) -> bool:
    if not _is_array(seasons, np.int64, len(batch)):
        return False
    return bool(((seasons >= 0) & (seasons <= np.maximum(batch.lengths, MAX_SEASON))).all())
