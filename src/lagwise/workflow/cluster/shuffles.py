"""Carrying parcels of rows to their buckets: through files on this machine, or by Dask's or Spark's own shuffle."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lagwise.arrays import Ints
from lagwise.data.formats.dask_frames import DaskPieces
from lagwise.data.formats.parquet import ParquetFiles, on_piece
from lagwise.data.formats.pieces import Pieces
from lagwise.data.formats.spark_frames import SparkPieces
from lagwise.data.ragged import offsets_of
from lagwise.data.reading.buckets import Buckets, Parcel

_SPARK_PARCELS = "bucket long, is_future boolean, rows binary"


class Shuffle(NamedTuple):
    buckets: Buckets
    history: Pieces
    future: Pieces | None = None  # if it is split as the history is

    def splitters(self) -> Iterator[tuple[Pieces, Callable[[pl.DataFrame], list[Parcel]], list[str]]]:
        """Each table, what makes parcels of one of its pieces, and the columns that this needs."""
        for is_future, pieces in ((False, self.history), (True, self.future)):
            if pieces:
                yield pieces, partial(self.buckets.split, is_future), self.buckets.columns(is_future)


class Spilled(NamedTuple):
    """A piece on disk, as its parcels in the order of their buckets."""

    path: Path
    is_future: bool
    offsets: Ints


def spill(shuffle: Shuffle, folder: Path) -> list[Spilled]:
    """The input is read once, however its rows are ordered."""
    return [
        spilled
        for pieces, split, columns in shuffle.splitters()
        for spilled in pieces.gather(partial(_spill_piece, split, len(shuffle.buckets), folder), columns)
    ]


def _spill_piece(split: Callable[[pl.DataFrame], list[Parcel]], count: int, folder: Path, frame: Any) -> Spilled:
    parcels, sizes = split(frame), np.zeros(count, np.int64)
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        for parcel in parcels:
            sizes[parcel.bucket] = file.write(parcel.rows)
    return Spilled(Path(file.name), any(parcel.is_future for parcel in parcels), offsets_of(sizes))


def spilled_parcels(files: list[Spilled], bucket: int) -> Iterator[Parcel]:
    for path, is_future, offsets in files:
        if size := int(offsets[bucket + 1] - offsets[bucket]):
            with path.open("rb") as file:
                file.seek(offsets[bucket])
                yield Parcel(bucket, is_future, file.read(size))


def on_dask(shuffle: Shuffle, work: Callable[[list[Parcel]], Any]) -> list[Any]:
    """The delayed work on each wanted bucket, in order."""
    import dask
    import dask.dataframe as dd

    tasks: list[Any] = []
    for pieces, split, columns in shuffle.splitters():
        if isinstance(pieces, DaskPieces):
            found = pieces.tasks(split, columns)
        elif isinstance(pieces, ParquetFiles):
            found = [_delayed(_listed, on_piece, split, columns, piece)() for piece in pieces.pieces]
        else:
            found = [_delayed(list, pieces.gather(split, columns))()]
        tasks += map(dask.delayed(_dask_partition), found)
    parcels = dd.from_delayed(tasks, meta=_dask_partition([]), verify_meta=False)
    places = list(range(len(shuffle.buckets) + 1))
    # Plain tasks need no restart of the whole shuffle when a worker is lost.
    moved = parcels.set_index("place", divisions=places, shuffle_method="tasks").to_delayed()
    task = _delayed(_on_dask_partition, work)
    return [task(moved[bucket]) for bucket in shuffle.buckets.wanted]


def _delayed(function: Callable[..., Any], *arguments: Any) -> Any:
    """Dask takes apart the lists, tuples and dataclasses among a task's arguments, but not a partial's."""
    import dask

    return dask.delayed(partial(function, *arguments), pure=False)


def _listed(function: Callable[..., Any], *arguments: Any) -> list[Any]:
    return [function(*arguments)]


def _dask_partition(found: list[list[Parcel]]) -> Any:
    import pandas as pd
    import pyarrow as pa

    table = _as_table(parcel for parcels in found for parcel in parcels)
    frame = table.to_pandas(types_mapper={pa.binary(): pd.ArrowDtype(pa.binary())}.get)
    return frame.assign(place=frame["bucket"])


def _on_dask_partition(work: Callable[[list[Parcel]], Any], partition: Any) -> Any:
    return work(list(map(Parcel._make, partition[list(Parcel._fields)].itertuples(index=False))))


def on_spark(shuffle: Shuffle, work: Callable[[list[Parcel]], Any], schema: Any) -> Any:
    """The Spark frame of the Arrow tables that the work makes of the buckets."""
    assert isinstance(shuffle.history, SparkPieces)
    session, frames = shuffle.history.frame.sparkSession, []
    for pieces, split, columns in shuffle.splitters():
        if isinstance(pieces, SparkPieces):
            frames.append(pieces.mapped(partial(_split_to_table, split), columns, _SPARK_PARCELS))
        else:
            table = _as_table(parcel for parcels in pieces.gather(split, columns) for parcel in parcels)
            frames.append(session.createDataFrame(table, _SPARK_PARCELS))
    parcels = frames[0].union(frames[1]) if frames[1:] else frames[0]

    def on_bucket(table: Any) -> Any:
        return work([Parcel(**row) for row in table.to_pylist()])

    # With their number given, Spark does not merge the partitions for being small: the work on them is not.
    return parcels.repartition(len(shuffle.buckets), "bucket").groupBy("bucket").applyInArrow(on_bucket, schema)


def _split_to_table(split: Callable[[pl.DataFrame], list[Parcel]], frame: pl.DataFrame) -> Any:
    return _as_table(split(frame))


def _as_table(parcels: Iterable[Parcel]) -> Any:
    import pyarrow as pa

    schema = pa.schema(zip(Parcel._fields, (pa.int64(), pa.bool_(), pa.binary())))
    return pa.Table.from_pylist([parcel._asdict() for parcel in parcels], schema)
