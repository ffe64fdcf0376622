"""Dask DataFrames, in and out."""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import polars as pl

from lagwise.data.formats.pandas_frames import columns_from_pandas, has_periods, to_pandas
from lagwise.data.formats.pieces import PIECE_ROWS, Pieces, Result, numbered


def is_dask_frame(data: Any) -> bool:
    return "dask.dataframe" in sys.modules and isinstance(data, sys.modules["dask.dataframe"].DataFrame)


def is_dask_client(executor: Any) -> bool:
    return "distributed" in sys.modules and isinstance(executor, sys.modules["distributed"].Client)


class DaskPieces(Pieces):
    """Without a client, Dask's default scheduler does the work."""

    def __init__(self, frame: Any, client: Any = None) -> None:
        self.frame, self.client, self.in_kind = frame, client, _to_dask
        self.of_periods = has_periods(frame._meta)

    def gather(self, function: Callable[[pl.DataFrame], Result], columns: list[str] | None = None) -> Iterable[Result]:
        import dask

        return [
            result for found in dask.compute(*self.tasks(function, columns), scheduler=self.client) for result in found
        ]

    def tasks(self, function: Callable[[pl.DataFrame], Any], columns: list[str] | None) -> list[Any]:
        """For each partition, a delayed list of the function's results."""
        import dask

        frame = self.frame
        if columns and set(columns) <= set(frame.columns):
            frame = frame[columns]
        task = dask.delayed(partial(_on_partition, function), pure=False)
        return [task(partition) for partition in frame.to_delayed()]


def _on_partition(function: Callable[[pl.DataFrame], Result], partition: Any) -> list[Result]:
    if partition.index.names == [None] and partition.index.dtype.kind in "iu":  # row numbers, which may look like years
        partition = partition.reset_index(drop=True)
    return [function(numbered(pl.DataFrame(columns_from_pandas(partition))))] if len(partition) else []


def as_partition(frame: pl.DataFrame) -> Any:
    """As pandas, in types that do not depend on the rows, as all partitions must agree."""
    texts = [column.name for column in frame if column.dtype == pl.String]
    return to_pandas(frame).astype(dict.fromkeys(texts, "string[pyarrow]"))


def _to_dask(frame: pl.DataFrame) -> Any:
    import dask.dataframe as dd

    return dd.from_pandas(as_partition(frame), npartitions=frame.height // PIECE_ROWS + 1)
