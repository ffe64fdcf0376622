"""The checks that every statistic makes of its series."""

from typing import Any

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.batch import Batch
from lagwise.data.ragged import offsets_of
from lagwise.data.series import as_values
from lagwise.errors import InputError

_ROUNDING = 1e-13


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


def varying(y: Any, what: str, least: int) -> Floats:
    """A series that is not constant, from its first value to its last."""
    values = checked(as_values(y), what, least)
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if high - low <= _ROUNDING * max(high, -low):
        raise InputError(
            f"{what} needs a series that varies, but this one is constant at {low:g}. Forecast it as that."
        )
    if np.isnan(values[0] + 0 * values[-1]):
        present = np.flatnonzero(~np.isnan(values))
        return values[present[0] : present[-1] + 1]
    return values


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


def deviations(values: Floats) -> tuple[Floats, float]:
    """Deviations from the mean of a varying series as shares of the largest, and the size of that largest."""
    present = closed_up(values)
    centred = values - present.sum() / len(present)
    size = float(np.fmax.reduce(np.abs(centred)))
    centred /= size
    return centred, size
