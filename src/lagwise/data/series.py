"""One series, as a user passes it to `fit`, `forecast` and `update`."""

from dataclasses import replace
from typing import Any

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged
from lagwise.errors import InputError


def as_values(y: Any) -> Floats:
    """A private float64 copy of a list, array or Series, with NaN for what is missing."""
    try:
        values = np.array(y, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The series must hold numbers, with NaN or None where one is missing: {error}.") from None
    if values.ndim != 1:
        raise InputError(f"Expected one series, but got shape {values.shape}. For a table, use lagwise.forecast.")
    return values


def as_batch(y: Any, X: Any = None) -> Batch:
    values = as_values(y)
    batch = Batch.of(Ragged(values, np.array([0, len(values)])))
    if X is None:
        return batch
    regressors = np.array(X, dtype=np.float64, order="C").reshape(len(values), -1)
    return replace(batch, regressors=regressors, regressor_names=tuple(f"x{j + 1}" for j in range(regressors.shape[1])))


def as_future(batch: Batch, horizon: int, X: Any) -> Future:
    """The regressors of the `horizon` periods after a batch of one."""
    if not batch.regressor_names:
        return Future.blank(1, horizon)
    return Future(np.array(X, dtype=np.float64, order="C").reshape(1, horizon, len(batch.regressor_names)))


def extended(batch: Batch, y: Any, X: Any) -> Batch:
    """A batch of one, followed by new values."""
    new = as_batch(y, X)
    values = np.concatenate([batch.values, new.values])
    regressors = np.concatenate([batch.regressors, new.regressors])
    return replace(batch, values=values, offsets=np.array([0, len(values)]), regressors=regressors)
