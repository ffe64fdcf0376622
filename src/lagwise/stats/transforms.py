"""Transforms of a series, each with its exact inverse."""

from dataclasses import replace
from typing import Any

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.batch import Batch
from lagwise.data.series import as_values
from lagwise.errors import InputError, number_between, whole_number
from lagwise.stats.decomposition import season_of
from lagwise.stats.samples import checked, in_time_order, one_series

_LARGEST_EXPONENT = 700.0  # exp of it is still finite


def box_cox(values: Any, lam: Any) -> Floats:
    """(y^lam - 1) / lam, and log(y) where lam is 0. `lam` is a number, or an array that broadcasts."""
    values, lam = _operands(values, lam)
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
    values, lam = _operands(values, lam)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        logs = np.where(lam == 0, values, np.log1p(np.maximum(lam * values, -1.0)) / lam) if lam.any() else values + lam
        return np.exp(np.minimum(logs, _LARGEST_EXPONENT))


def guerrero_lambdas(batch: Batch, lower: float = -1.0, upper: float = 2.0) -> Floats:
    """For each positive series, the lambda that makes its spread most even from one season to the next."""
    from lagwise.kernels.series.guerrero import guerrero_batch

    return guerrero_batch(batch.values, batch.offsets, batch.seasons, float(lower), float(upper))


def guerrero(y: Any, season: int | None = None, *, lower: float = -1.0, upper: float = 2.0) -> float:
    """Guerrero's Box-Cox lambda: near 0 a log steadies the spread, and near 1 nothing is needed."""
    batch, lower = one_series(y), number_between("lower", lower, -5, 5)
    season = season_of(batch, season)
    checked(batch.values, "Guerrero's method, which compares seasons,", max(2 * season + 1, 4))
    box_cox(np.nanmin(batch.values), 0)  # refuses values at or below zero
    return guerrero_lambdas(
        replace(batch, seasons=np.array([season])), lower, number_between("upper", upper, lower, 5)
    ).item()


def difference(y: Any, lag: int = 1, order: int = 1) -> Floats:
    """y[t] - y[t - lag], taken `order` times, so lag * order values shorter. The lag may be a season."""
    lag, order = whole_number("lag", lag), whole_number("order", order, 0, 10)
    plain = order and type(y) is np.ndarray and y.ndim == 1 and y.dtype == np.float64  # needs no copy
    values = checked(y if plain else in_time_order(y), "A difference")
    if lag * order >= len(values):
        raise InputError(
            f"Differencing uses up {lag * order} periods, but the series has {len(values)}. Use a smaller lag or order."
        )
    for _ in range(order):
        values = values[lag:] - values[:-lag]
    return values


def inverse_difference(changes: Any, before: Any, lag: int = 1, order: int = 1) -> Floats:
    """The values that follow `before` and have these differences.

    `before` is the start of the series, to rebuild the rest, or the history, to turn forecast changes into levels. Its
    last lag * order values are used. A gap carries on into every value that builds on it.
    """
    values, before = checked(as_values(changes), "Undoing a difference", 0), as_values(before)
    lag, order = whole_number("lag", lag), whole_number("order", order, 0, 10)
    start = checked(
        before[max(len(before) - lag * order, 0) :], "Undoing this difference, at the end of `before`,", lag * order
    )
    count = len(values)
    for done in reversed(range(order)):
        cycles = np.concatenate([difference(start, lag, done)[-lag:], values, np.zeros(-count % lag)]).reshape(-1, lag)
        values = cycles.cumsum(axis=0).ravel()[lag : lag + count]
    return values


def _operands(values: Any, lam: Any) -> tuple[Floats, Floats]:
    try:
        values, lam = np.asarray(values, np.float64), np.asarray(lam, np.float64)
        np.broadcast_shapes(values.shape, lam.shape)
    except (TypeError, ValueError) as error:
        raise InputError(f"Box-Cox takes numbers, and one lambda or one for each value: {error}") from None
    if lam.ndim == 0 and not np.isfinite(lam):
        raise InputError(f"lam must be a number, such as 0 for a log, but it is {lam}. guerrero(y) suggests one.")
    return values, lam
