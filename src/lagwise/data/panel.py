"""A table of series, read and checked: its numbers, and what is needed to give results back in the user's terms."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lagwise.arrays import Ints, Texts
from lagwise.data.batch import Batch
from lagwise.data.calendar import Calendar
from lagwise.data.wording import listed
from lagwise.errors import InputError
from lagwise.forking import require_polars_threads


@dataclass(frozen=True)
class Panel:
    """Series sorted by id."""

    ids: pl.DataFrame  # a row for each series; no columns for a lone series
    batch: Batch
    notes: Texts  # a sentence, or "", for each series
    time_name: str
    value_name: str
    found: str  # the line that says what was found
    pandas: bool = False
    in_kind: Callable[[pl.DataFrame], Any] | None = None  # makes a Dask or Spark frame, if one came in
    ahead: pl.DataFrame | None = None  # the regressors in the table's last rows, whose values have yet to happen
    written: tuple[pl.Series, pl.Series] | None = None  # the table's times, and its own labels for them
    level: str | None = None  # the column of `ids` that gives a hierarchy's level, which is no part of a name

    def __len__(self) -> int:
        return len(self.batch)

    @property
    def calendar(self) -> Calendar:
        return self.batch.calendar or Calendar()

    def take(self, series: Ints) -> "Panel":
        ids = self.ids[series] if self.ids.width else self.ids
        return replace(self, ids=ids, batch=self.batch.take(series), notes=self.notes[series])

    def name(self, index: int) -> str:
        ids = self.ids.drop(self.level, strict=False) if self.level else self.ids
        return series_name(ids, index) or self.value_name

    def named(self, wanted: bool) -> Batch:
        """The batch, with the series' names if they are wanted."""
        if not wanted:
            return self.batch
        return replace(self.batch, names=np.array([self.name(i) for i in range(len(self))], object))

    def lone(self, index: int) -> Batch:
        """One series, with its id if it has one."""
        names = np.array([self.name(index)], object) if self.ids.width else None
        return replace(self.batch.take(np.array([index])), names=names)

    def index(self, key: Any) -> int:
        """The place of the series with this id, or this tuple of ids. A lone series goes by its value column."""
        parts = key if isinstance(key, tuple) else (key,)
        matches = np.full(len(self), len(parts) == self.ids.width or parts == (self.value_name,) * (not self.ids.width))
        for column, part in zip(self.ids, parts):
            matches &= (column.cast(pl.String) == str(part)).fill_null(part is None).to_numpy()
        if not matches.any():
            names = listed([self.name(i) for i in range(min(len(self), 5))], len(self))
            shape = f" Give a tuple of ({', '.join(self.ids.columns)})." if self.ids.width > 1 else ""
            raise UnknownSeriesError(f"There is no series {key!r}. The table has {names}.{shape}")
        return int(matches.argmax())

    def table(self, series: NDArray[np.integer], steps: Ints | None, columns: Mapping[str, Any]) -> pl.DataFrame:
        """A row for each entry of `series`: its ids, its time, and `columns`, with NaN as null, or literals.

        A result whose name the input has taken gets underscores added, as in forecast_.
        """
        require_polars_threads()
        parts: list[Any] = self.ids[series].get_columns() if self.ids.width else []
        if steps is not None:
            parts.append(self.calendar.shown(steps).alias(self.time_name))
        taken = {part.name for part in parts}
        for name, column in columns.items():
            while name in taken:
                name += "_"
            taken.add(name)
            parts.append(column.alias(name) if isinstance(column, pl.Expr) else _column(name, column))
        return pl.DataFrame(parts[:1]).with_columns(parts[1:])

    def deliver(self, frame: pl.DataFrame) -> Any:
        """pandas in, pandas out; otherwise polars."""
        if self.in_kind:
            return self.in_kind(frame)
        if not self.pandas:
            return frame
        from lagwise.data.formats.pandas_frames import to_pandas

        return to_pandas(frame)


class UnknownSeriesError(InputError, KeyError):
    """No series has this id."""

    __str__ = InputError.__str__  # KeyError would put the message in quotes


def series_name(ids: pl.DataFrame, index: int) -> str:
    return " / ".join(map(str, ids.row(int(index)))) if ids.width else ""


def _column(name: str, column: Any) -> pl.Series:
    if isinstance(column, pl.Series):
        return (column.fill_nan(None) if column.dtype.is_float() else column).alias(name)
    column = np.asarray(column).ravel()
    if column.dtype == object:
        return pl.Series(name, column.tolist()) if len(column) else pl.Series(name, [], pl.String)
    return pl.Series(name, column, nan_to_null=True)
