"""Numbering the distinct entries of a column, so that the costly work is done once for each and not for each row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from lagwise.arrays import Ints


def fresh_categorical() -> pl.Categorical:
    """With a dictionary of its own, which is freed with the column."""
    return pl.Categorical(pl.Categories.random())


def distinct(column: pl.Series) -> tuple[pl.Series, Ints]:
    """The distinct entries, sorted with null first, and each row's place among them."""
    if column.null_count():
        entries, places = distinct(column.drop_nulls())
        codes = np.zeros(len(column), np.int64)
        codes[column.is_not_null().to_numpy()] = places + 1
        return entries.clear(1).append(entries), codes
    if column.dtype == pl.String:
        column = column.cast(fresh_categorical())
    if not len(column):
        return column.cast(pl.String) if is_text(column) else column, np.empty(0, np.int64)
    if is_text(column):
        keys, codes = distinct_numbers(column.to_physical().to_numpy())
        texts = categories(column).gather(keys).alias(column.name)
        order = texts.arg_sort().to_numpy()
        if (order[1:] > order[:-1]).all():
            return texts, codes
        return texts.gather(order), np.argsort(order)[codes]
    if column.dtype.is_signed_integer() or column.dtype.is_temporal():
        numbers, codes = distinct_numbers(column.to_physical().to_numpy())
        return pl.Series(column.name, numbers).cast(column.dtype), codes
    return column.unique().sort(), column.rank("dense").to_numpy().astype(np.int64) - 1


def distinct_numbers(numbers: Ints) -> tuple[Ints, Ints]:
    least = int(numbers.min())
    if (span := int(numbers.max()) - least + 1) > 4 * len(numbers):
        entries = pl.Series(numbers).unique().sort().to_numpy()
        return entries, np.searchsorted(entries, numbers)
    shifted, seen = np.subtract(numbers, least, dtype=np.int64), np.zeros(span, np.bool_)
    seen[shifted] = True
    return np.flatnonzero(seen) + least, shifted if seen.all() else (np.cumsum(seen) - 1)[shifted]


def distinct_rows(columns: Sequence[pl.Series], height: int) -> tuple[pl.DataFrame, Ints]:
    """The same for several columns together. Without any, all rows are alike."""
    if not columns:
        return pl.DataFrame(), np.zeros(height, np.int64)
    entries, codes = distinct(columns[0])
    rows = entries.to_frame()
    for column in columns[1:]:
        entries, places = distinct(column)
        pairs, codes = distinct_numbers(codes * len(entries) + places)
        rows = rows[pairs // len(entries)].with_columns(entries.gather(pairs % len(entries)))
    return rows, codes


def categories(column: pl.Series) -> pl.Series:
    """The texts that the codes of a Categorical or Enum stand for, up to the highest code in use."""
    codes = column.to_physical()
    highest: Any = codes.max()
    count = 0 if highest is None else highest + 1
    return pl.Series(np.arange(count)).cast(codes.dtype).cat.to(column.dtype).cast(pl.String)


def is_text(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum)
