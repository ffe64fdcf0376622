"""The checks that every statistic makes of its series."""

import math
from typing import Any, NamedTuple

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.batch import Batch
from lagwise.data.ragged import offsets_of
from lagwise.data.series import as_batch, as_values
from lagwise.errors import InputError

_ROUNDING = 1e-13


def one_series(y: Any) -> Batch:
    """A list, array or Series as a batch of one. Other layers may pass such a batch itself, to keep its dates."""
    return y if isinstance(y, Batch) else as_batch(y)


def in_time_order(y: Any) -> Floats:
    """The values, oldest first, with a gap for each date that a dated Series lacks."""
    return as_values(y) if isinstance(y, np.ndarray | list) else one_series(y).values.copy()


def checked(values: Floats, what: str, least: int = 1) -> Floats:
    """The same values, if none is infinite and at least `least` are present."""
    present = np.count_nonzero(np.isfinite(values))
    if present < len(values) and (infinite := np.count_nonzero(np.isinf(values))):
        raise InputError(
            f"{what} cannot use infinite values, and the series has {infinite}. "
            "Put finite numbers there, or leave the places blank to mark them as missing."
        )
    if present < least:
        raise InputError(
            f"{what} needs at least {least} value{'s' * (least > 1)}, but the series has {present}. "
            "Supply more history."
        )
    return values


class Sample(NamedTuple):
    """A series that is not constant, from its first value to its last."""

    values: Floats
    present: Floats  # the same, with gaps closed up
    size: float  # its range

    def deviations(self, gaps: bool = False) -> Floats:
        """From the mean, as shares of the range; closed up unless `gaps`."""
        centred = (self.values if gaps else self.present) - self.mean
        centred *= 1 / self.size
        return centred

    @property
    def mean(self) -> float:
        return float(self.present.sum()) / len(self.present)


def varying(y: Any, what: str, least: int) -> Sample:
    values = present = in_time_order(y)
    low, high = (float(values.min()), float(values.max())) if len(values) >= least else (math.nan, math.nan)
    if not math.isfinite(high - low):
        places = np.flatnonzero(~np.isnan(checked(values, what, least)))
        values, present = values[places[0] : places[-1] + 1], values[places]
        low, high = float(present.min()), float(present.max())
    if high - low <= _ROUNDING * max(high, -low):
        raise InputError(
            f"{what} needs a series that varies, but this one is constant at {low:g}. Forecast it as that."
        )
    return Sample(values, present, high - low)


def closed_up(values: Floats) -> Floats:
    """The values that are present."""
    missing = np.isnan(values)
    return values[~missing] if missing.any() else values


def without_gaps(batch: Batch) -> Batch:
    """Each series' present values, closed up. Dates and regressors no longer line up with them."""
    values = closed_up(batch.values)
    if len(values) == len(batch.values):
        return batch
    no_regressors = np.empty((len(values), 0))
    return Batch(values, offsets_of(batch.observed), no_regressors, (), batch.starts, batch.seasons)
