"""A table as rows of series, time and value, whatever its layout was."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.cells.table import Table
from lagwise.data.reading.time_column import Times
from lagwise.data.regressors.factors import Factor
from lagwise.errors import InputError

SERIES, VALUE, DATE, STEP = "series", "value", "date", "ds"  # the names of columns that the layout lacks


@dataclass(frozen=True)
class Rows:
    ids: pl.DataFrame  # a row for each series, sorted
    series: Ints
    times: Times
    value_name: str
    values: Floats
    regressors: dict[str, Floats]
    remarks: tuple[str, ...]
    unfilled: Bools | None = None  # the empty cells of a wide table, which stand for absent rows
    timeless: bool = False  # the times merely count the rows
    factors: tuple[Factor, ...] = ()
    ahead: pl.DataFrame | None = None  # ids, time and regressors of the last rows, which have no values yet
    codes: tuple[tuple[int, float, int], ...] = ()  # a series, a code such as -999 that it had, and how often
    typed: bool = False  # from a text file or a workbook

    @property
    def count(self) -> int:
        return max(self.ids.height, 1)

    def take(self, kept: Ints) -> Self:
        """Some of the rows. The ids and the distinct times stay as they are."""
        place = self.times.place
        return replace(
            self,
            series=self.series[kept],
            times=replace(self.times, codes=self.times.codes[kept], place=lambda row: place(int(kept[row]))),
            values=self.values[kept],
            regressors={name: column[kept] for name, column in self.regressors.items()},
            unfilled=None if self.unfilled is None else self.unfilled[kept],
        )


def read_ids(table: Table, names: Sequence[str]) -> tuple[pl.DataFrame, Ints]:
    columns = [table.frame[name] for name in names]
    for column in columns:
        if column.dtype.is_nested() or column.dtype == pl.Object:
            raise InputError(f"The column {column.name} holds {column.dtype}, not ids. Choose another with --id.")
        if (column := column.fill_nan(None) if column.dtype.is_float() else column).null_count():
            raise InputError(
                f"{table.place(column.is_null().arg_true()[0], column.name)} is blank, so the row belongs to no "
                "series. Fill it in, or choose other columns with --id."
            )
    return table.distinct_rows(names)


def known_among(labels: pl.DataFrame, history: pl.DataFrame | None) -> Bools | None:
    """Which labels are those of a history's series, whose ids may start with a pivot's groups."""
    if history is None:
        return None
    known = set(history[:, -labels.width :].cast(pl.String).iter_rows()) if history.width else set()
    return np.array([row in known for row in labels.cast(pl.String).iter_rows()], np.bool_)
