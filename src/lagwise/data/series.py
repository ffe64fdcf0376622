"""One series, as a user passes it to `fit`, `forecast` and `update`.

Plain lists and arrays never import polars; what has dates goes on to `dated.py`.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.data.batch import Batch, Future
from lagwise.data.cells.spelling import TRUTHS, plain
from lagwise.data.ragged import Ragged
from lagwise.data.regressors.factors import Factor, encoded_names, factor_of, source_columns
from lagwise.data.wording import counted, listed
from lagwise.errors import InputError


def as_values(y: Any) -> Floats:
    """A private float64 copy of a list, array or Series, with NaN for what is missing."""
    values = _floats(y, "The series")
    if values.ndim == 2 and values.shape[1] == 1:
        return values.reshape(-1)
    if values.ndim != 1:
        raise InputError(f"Expected one series, but got shape {values.shape}. For a table, use lagwise.forecast.")
    return values


def as_batch(y: Any, X: Any = None) -> Batch:
    values = as_values(y)
    batch = Batch.of(Ragged(values, np.array([0, len(values)])))
    steps = None
    if _has_dates(y):
        from lagwise.data.dated import dated_batch

        batch, steps = dated_batch(batch, y)
    if X is None:
        return batch
    batch = replace(batch, factors=_factors_in(X))
    names, rows = _rows_of(X, batch, steps, len(values), None)
    return replace(batch, regressors=_placed(rows, batch, steps), regressor_names=names)


def as_future(batch: Batch, horizon: int, X: Any) -> Future:
    """The regressors of the `horizon` periods after a batch of one."""
    if not _takes_regressors(batch, X, "the periods to forecast"):
        return Future.blank(1, horizon)
    steps = batch.ends[0] + np.arange(horizon)
    names, rows = _rows_of(X, batch, steps, horizon, batch.regressor_names)
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        when = batch.calendar.label(steps[row]) if batch.calendar else f"period {row + 1} of the forecast"
        problem = "missing" if np.isnan(rows[row, column]) else "infinite"
        (name,) = source_columns([names[column]], batch.factors)
        raise InputError(f"The future regressor {name} is {problem} for {when}. Give its value for every period ahead.")
    return Future(rows.reshape(1, horizon, len(names)))


def extended(batch: Batch, y: Any, X: Any) -> Batch:
    """A batch of one, followed by new values. Dated ones go on their dates, and replace any value already there."""
    new = as_values([y] if np.isscalar(y) else y)
    if batch.calendar and len(new) and _has_dates(y):
        from lagwise.data.dated import new_steps

        steps = new_steps(batch, y)
    else:
        steps = batch.ends[0] + np.arange(len(new))
    slots, length = steps - batch.starts[0], len(batch.values)
    values = np.full(max(length, slots.max(initial=-1) + 1), np.nan)
    values[:length], values[slots] = batch.values, new
    regressors = np.full((len(values), len(batch.regressor_names)), np.nan)
    if _takes_regressors(batch, X, "the new values"):
        regressors[:length] = batch.regressors
        regressors[slots] = _rows_of(X, batch, steps, len(new), batch.regressor_names)[1]
    return replace(batch, values=values, offsets=np.array([0, len(values)]), regressors=regressors)


def _floats(data: Any, what: str) -> Floats:
    if type(data) is np.ndarray and data.dtype.kind in "fiub":
        return np.array(data, np.float64, order="C")
    try:
        if isinstance(data, np.ma.MaskedArray):
            return np.array(np.ma.filled(data.astype(np.float64), np.nan), np.float64, order="C")
        array = np.asarray(data)
        if array.dtype.kind in "mMc" or (array.ndim == 0 and isinstance(data, str)):
            raise TypeError(f"it holds {array.dtype}")
        try:
            return np.array(array, np.float64, order="C")
        except TypeError:  # pandas' NA is no float
            return np.array(
                np.frompyfunc(lambda x: None if type(x).__name__ == "NAType" else x, 1, 1)(array), np.float64, order="C"
            )
    except (TypeError, ValueError, OverflowError) as error:
        cure = " For a table or file, use lagwise.forecast." * (isinstance(data, str) or hasattr(data, "columns"))
        raise InputError(f"{what} must hold numbers, with NaN or None where one is missing: {error}.{cure}") from None


def _has_dates(data: Any) -> bool:
    """Whether this is a pandas object whose index is more than row numbers."""
    dtype = getattr(getattr(data, "index", None), "dtype", None)
    return dtype is not None and dtype.kind not in "iuf" and len(data) > 0


def _takes_regressors(batch: Batch, X: Any, periods: str) -> bool:
    if batch.regressor_names and X is None:
        columns = source_columns(batch.regressor_names, batch.factors)
        raise InputError(f"The fit uses the regressors {listed(columns)}. Pass their values for {periods} as X.")
    if X is not None and not batch.regressor_names:
        raise InputError("X was given, but the fit has no regressors. Leave it out, or fit again with fit(y, X).")
    return X is not None


def _rows_of(
    X: Any, batch: Batch, steps: Ints | None, count: int, wanted: tuple[str, ...] | None
) -> tuple[tuple[str, ...], Floats]:
    """The names of the regressors and `count` rows of them: by date and by name where both sides have those."""
    columns = _named_columns(X)
    if columns is None:
        rows = _floats(X, "X")
        rows = (
            rows.reshape((1, -1) if count == 1 and wanted and len(wanted) > 1 else (-1, 1)) if rows.ndim < 2 else rows
        )
        if rows.ndim > 2:
            raise InputError(
                f"X needs a row for each period and a column for each regressor, but its shape is {rows.shape}."
            )
        names, columns = _numbered(rows.shape[1]), [(X, rows)]
    else:
        names, columns = _chosen(columns, wanted and source_columns(wanted, batch.factors), batch.factors)
    if wanted and len(names) != len(wanted):
        raise InputError(
            f"The fit uses {counted(len(wanted), 'regressor')}, {listed(wanted)}, but X has {len(names)}. Pass the "
            "same ones."
        )
    parts = [_aligned(source, rows, batch, steps, count) for source, rows in columns]
    return wanted or names, parts[0] if len(parts) == 1 else np.hstack([np.empty((count, 0)), *parts])


def _named_columns(X: Any) -> Any:
    """A name -> the column and whatever carries its dates. None for bare numbers."""
    if isinstance(X, Mapping):
        return {str(name): (column, column) for name, column in X.items()}
    if hasattr(X, "columns"):
        from lagwise.data.dated import without_dates

        if not _is_numbered(X):
            return {name: (column, X) for name, column in without_dates(X).items()}
    elif isinstance(getattr(X, "name", None), str) and X.name:
        return {X.name: (X, X)}
    cells = X if isinstance(X, np.ndarray) else np.array(X, object)
    if cells.dtype.kind in "OUT" and cells.ndim in (1, 2) and any(isinstance(cell, str) for cell in cells.flat):
        columns = cells.reshape(len(cells), -1).T
        return {name: (column, X) for name, column in zip(_numbered(len(columns)), columns)}
    return None


def _factors_in(X: Any) -> tuple[Factor, ...]:
    columns = _named_columns(X) or {}
    found = (factor_of(name, Counter(_cells(column))) for name, (column, _) in columns.items() if _is_text(column))
    return tuple(factor for factor in found if factor)


def _is_text(column: Any) -> bool:
    cells = np.asarray(column)
    return cells.dtype.kind in "OUT" and any(isinstance(cell, str) for cell in cells.flat)


def _cells(column: Any) -> list[str]:
    """None, NaN and pandas' NA become words that mean blank."""
    return list(map(str, np.asarray(column).ravel().tolist()))


def _encoded(name: str, column: Any, factor: Factor | None) -> Floats:
    """One of the user's columns, as a matrix with a column for each regressor that it makes."""
    if factor:
        cells = _cells(column)
        rows, unseen = factor.encode(cells)
        if unseen.any():
            raise InputError(factor.never_seen(cells[unseen.argmax()]))
        return rows
    if _is_text(column):
        column = [TRUTHS.get(plain(cell), cell) if isinstance(cell, str) else cell for cell in np.asarray(column).flat]
    numbers = _floats(column, f"The regressor {name}")
    if numbers.ndim > 1:
        raise InputError("Each named regressor in X must be one column of numbers.")
    return numbers.reshape(-1, 1)


def _is_numbered(frame: Any) -> bool:
    return all(isinstance(name, int) and name == place for place, name in enumerate(frame.columns))


def _chosen(
    columns: dict[str, Any], wanted: tuple[str, ...] | None, factors: tuple[Factor, ...]
) -> tuple[tuple[str, ...], list[tuple[Any, Floats]]]:
    names = tuple(columns)
    if wanted and (wanted != _numbered(len(wanted)) or set(wanted) <= set(names)):
        if lacking := [name for name in wanted if name not in columns]:
            raise InputError(
                f"X lacks the regressors {listed(lacking)}; it has {listed(names) or 'none'}. Use the names that the "
                "fit has."
            )
        names = wanted
    texts = {factor.column: factor for factor in factors}
    places = wanted if wanted and len(wanted) == len(names) else names  # what each column stands for
    chosen = [
        (columns[name][1], _encoded(name, columns[name][0], texts.get(place))) for name, place in zip(names, places)
    ]
    return encoded_names(places, factors), chosen


def _numbered(count: int) -> tuple[str, ...]:
    return tuple(f"x{place + 1}" for place in range(count))


def _aligned(source: Any, rows: Floats, batch: Batch, steps: Ints | None, count: int) -> Floats:
    if batch.calendar and steps is not None and (_has_dates(source) or hasattr(source, "columns")):
        from lagwise.data.dated import rows_at

        if (found := rows_at(source, rows, batch.calendar, steps)) is not None:
            return found
    if len(rows) != count:
        raise InputError(
            f"X has {counted(len(rows), 'row')}, but there {'is' if count == 1 else 'are'} {counted(count, 'period')}. "
            "Give one row for each."
        )
    return rows


def _placed(rows: Floats, batch: Batch, steps: Ints | None) -> Floats:
    if steps is None:
        return rows
    placed = np.full((len(batch.values), rows.shape[1]), np.nan)
    placed[steps - batch.starts[0]] = rows
    return placed
