"""Transforms of a series, each with its exact inverse."""

from typing import Any

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.batch import Batch
from lagwise.errors import InputError

_LARGEST_EXPONENT = 700.0  # exp of it is still finite


def box_cox(values: Any, lam: Any) -> Floats:
    """(y^lam - 1) / lam, and log(y) where lam is 0. `lam` is a number, or an array that broadcasts."""
    values, lam = np.asarray(values, np.float64), np.asarray(lam, np.float64)
    if (outside := (values < 0) | ((values == 0) & (lam <= 0))).any():
        least = np.broadcast_to(values, outside.shape)[outside].min()
        raise InputError(
            f"A log or Box-Cox transform needs values above zero, but the series goes down to {least:g}. "
            "Add a constant first, or leave the series untransformed."
        )
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        logs = np.log(values)
        return np.where(lam == 0, logs, np.expm1(lam * logs) / lam) if lam.any() else logs + lam


def inverse_box_cox(values: Any, lam: Any) -> Floats:
    """Undo `box_cox`. Past the transform's range it stays monotone: 0 if lam > 0, and huge but finite if lam < 0."""
    values, lam = np.asarray(values, np.float64), np.asarray(lam, np.float64)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        logs = np.where(lam == 0, values, np.log1p(np.maximum(lam * values, -1.0)) / lam) if lam.any() else values + lam
        return np.exp(np.minimum(logs, _LARGEST_EXPONENT))


def guerrero_lambdas(batch: Batch, lower: float = -1.0, upper: float = 2.0) -> Floats:
    """For each positive series, the lambda that makes its spread most even from one season to the next."""
    from lagwise.kernels.guerrero import guerrero_batch

    return guerrero_batch(batch.values, batch.offsets, batch.seasons, float(lower), float(upper))
