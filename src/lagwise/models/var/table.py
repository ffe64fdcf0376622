"""The series of a system, as a user passes them to `VAR.fit`: a column for each, or any table that lagwise reads."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lagwise.data.batch import Batch
from lagwise.data.options import ReadOptions
from lagwise.data.ragged import Ragged, offsets_of
from lagwise.data.regressors.factors import source_columns
from lagwise.data.series import as_batch, extended
from lagwise.data.wording import listed
from lagwise.errors import InputError

_TIME_NAMES = ("ds", "date", "time", "period", "step", "year", "quarter", "month", "week", "day")


def is_table(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return len(data) > 0 and np.ndim(data[0]) > 0
    return isinstance(data, str | Path | Mapping) or len(getattr(data, "shape", ())) > 1


def read_system(data: Any, X: Any, options: dict[str, Any]) -> tuple[Batch, list[str]]:
    """The batch, and the names of its series. A column for each series keeps its order; a long table's ids sort."""
    if (
        type(data) is np.ndarray
        and data.ndim == 2
        and data.size
        and data.dtype.kind in "fiu"
        and X is None
        and not options
    ):
        return Batch.of(Ragged.of_matrix(data.T.copy())), [f"y{j + 1}" for j in range(data.shape[1])]
    columns = _columns(data)
    given = ReadOptions.of(options).regressors or ()
    times = (name for name, column in columns.items() if name not in given and _is_time(name, column))
    time = options.get("time") or next(times, None)
    long = "unique_id" in columns or {"id", "value"} & set(options) or _repeats(columns.get(time or ""))
    if not columns or long:
        if X is not None:
            raise InputError("In a long table or a file, name the regressors' columns with regressors=, in place of X.")
        return _read(data, options)
    for name in (name for name in (time, *given) if name and name not in columns):
        raise InputError(f"There is no column {name!r}. The table has {listed(list(columns))}.")
    names = [name for name in columns if name != time and name not in given]
    X = {name: columns[name] for name in given} if given else X
    batch = _stack([_named(name, columns[name], X) for name in names])
    return (batch, names) if time is None else _dated(batch, names, columns[time], options)


def extend_system(batch: Batch, names: Sequence[str], data: Any, X: Any) -> Batch:
    """The batch, followed by new periods of all its series."""
    columns = _columns(data)
    if not isinstance(data, Mapping) and not hasattr(data, "columns") and len(columns) == len(names):
        columns = dict(zip(names, columns.values()))
    if missing := [name for name in names if name not in columns]:
        raise InputError(f"The new values need a column for each series, but {listed(missing)} has none.")
    given = source_columns(batch.regressor_names, batch.factors)
    if X is None and given and set(given) <= set(columns):
        X = {name: np.asarray(columns[name]) for name in given}
    others = {name: column for name, column in columns.items() if name not in (*names, *given)}
    times = next((column for name, column in others.items() if _is_time(name, column)), None)
    if batch.calendar and times is not None:
        steps = batch.calendar.steps(_as_polars(times))
        if not np.array_equal(steps, batch.ends[0] + np.arange(len(steps))):
            raise InputError(f"The new rows must run on in order from {batch.calendar.label(batch.ends[0])}.")
    return _stack([extended(batch.take(np.array([i])), np.asarray(columns[name]), X) for i, name in enumerate(names)])


def _columns(data: Any) -> dict[str, Any]:
    if isinstance(data, str | Path):
        return {}
    if hasattr(data, "items"):
        columns = {str(name): column for name, column in data.items()}
        for indexed in (data, *columns.values()):  # pandas keeps dates in an index
            index: Any = getattr(indexed, "index", None)
            if hasattr(index, "to_timestamp") or hasattr(index, "tz"):
                if not all(index.equals(getattr(column, "index", index)) for column in columns.values()):
                    raise InputError("The series of a VAR must share their dates, but their indexes differ.")
                return {"ds": index.to_series()} | columns
        return columns
    if names := getattr(data, "column_names", None) or getattr(data, "columns", None):
        return {name: data[name] for name in names}
    try:
        matrix = np.array(data, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"A VAR takes numbers, a row for each period and a column for each series: {error}.") from None
    if matrix.ndim != 2:
        raise InputError(f"A VAR takes a row for each period and a column for each series, not shape {matrix.shape}.")
    return {f"y{j + 1}": column for j, column in enumerate(matrix.T)}


def _is_time(name: str, column: Any) -> bool:
    first = next((value for value in np.asarray(column[:5]).ravel() if value is not None), 0)
    return name.lower() in _TIME_NAMES or isinstance(first, str | np.datetime64) or hasattr(first, "year")


def _repeats(times: Any) -> bool:
    return times is not None and _as_polars(times).n_unique() < len(times)


def _as_polars(column: Any) -> Any:
    import polars as pl

    from lagwise.data.formats.pandas_frames import is_pandas, series_from_pandas

    return series_from_pandas(column, "ds") if is_pandas(column, "Series") else pl.Series("ds", column)


def _named(name: str, column: Any, X: Any) -> Batch:
    try:
        return as_batch(np.asarray(column), X)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _stack(batches: Sequence[Batch]) -> Batch:
    if not batches:
        raise InputError("The table has no series. Give a column of numbers for each.")
    lengths = [len(batch.values) for batch in batches]
    if min(lengths) < max(lengths):
        raise InputError(f"The series of a VAR must share their dates, but they have {listed(lengths)} values.")
    joined = {name: np.concatenate([getattr(b, name) for b in batches]) for name in ("regressors", "starts", "seasons")}
    values = Ragged.of_rows([batch.values for batch in batches]).values
    return replace(batches[0], values=values, offsets=offsets_of(lengths), **joined)  # type: ignore[arg-type]


def _dated(batch: Batch, names: list[str], times: Any, options: dict[str, Any]) -> tuple[Batch, list[str]]:
    """Pass the columns through the reader as a long table, so that dates are read as everywhere else."""
    import polars as pl

    if len(times) != batch.lengths[0]:
        raise InputError(f"There are {len(times)} dates for series of {batch.lengths[0]} values. Give one for each.")
    ids, times = np.repeat(np.arange(len(batch)), batch.lengths), pl.concat([_as_polars(times)] * len(batch))
    regressors = {f"x{j}": column for j, column in enumerate(batch.regressors.T)}
    frame = pl.DataFrame({"unique_id": ids, "ds": times, "y": batch.values} | regressors)
    roles = {"id": "unique_id", "time": "ds", "value": "y", "regressors": list(regressors) or None}
    return replace(
        _read(frame, options | roles)[0], regressor_names=batch.regressor_names, factors=batch.factors
    ), names


def _read(data: Any, options: dict[str, Any]) -> tuple[Batch, list[str]]:
    from lagwise.data.reading.read import load_panel

    panel = load_panel(data, ReadOptions.of(options))
    return panel.batch, [panel.name(series) for series in range(len(panel))]
