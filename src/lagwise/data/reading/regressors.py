"""A table's columns of regressors, as numbers."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Floats
from lagwise.data.cells.distinct import distinct, is_text
from lagwise.data.cells.table import Table
from lagwise.data.options import ReadOptions
from lagwise.data.regressors.factors import Factor, factor_of
from lagwise.errors import InputError

Tally = dict[str, Counter[str | None]]  # a column of text -> how often its commonest cells occur

_MOST_TALLIED = 300  # a column with more holds numbers, or is refused


def tally(names: Sequence[str], frame: pl.DataFrame) -> Tally:
    found: Tally = {}
    for name in names:
        if is_text(frame[name]):
            counts = frame[name].cast(pl.String).alias("cell").value_counts(name="count")
            found[name] = Counter(dict(counts.top_k(_MOST_TALLIED, by=["count", "cell"]).iter_rows()))
    return found


def factors_in(tallies: Iterable[Tally]) -> tuple[Factor, ...]:
    """From the tallies of all the pieces of a table."""
    total: Tally = {}
    for piece in tallies:
        for name, counts in piece.items():
            total.setdefault(name, Counter()).update(counts)
    return tuple(factor for name, counts in total.items() if (factor := factor_of(name, counts)))


def read_levels(column: pl.Series, factor: Factor) -> tuple[Floats, Bools]:
    """`Factor.encode`, with the work done once for each distinct cell."""
    cells, codes = distinct((column.fill_nan(None) if column.dtype.is_float() else column).cast(pl.String))
    rows, unseen = factor.encode(cells.to_list())
    return rows[codes], unseen[codes]


def read_regressors(
    table: Table, names: Sequence[str], factors: Sequence[Factor], options: ReadOptions
) -> dict[str, Floats]:
    texts = {table.find(factor.column): factor for factor in factors}
    columns: dict[str, Floats] = {}
    for name in names:
        if name not in texts:
            columns[name] = table.numbers(name, options.decimal)
            continue
        rows, unseen = read_levels(table.frame[name], texts[name])
        if unseen.any():
            row = int(np.argmax(unseen))
            raise InputError(f"{table.place(row)}: {texts[name].never_seen(table.frame[row, name])}")
        columns.update(zip(texts[name].names, rows.T))
    return columns
