"""Reading a table on a Dask or Spark cluster, where the workers read its pieces."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from lagwise.data.batch import Batch
from lagwise.data.formats.dask_frames import is_dask_client
from lagwise.data.formats.parquet import ParquetFiles, is_parquet
from lagwise.data.formats.pieces import Pieces
from lagwise.data.formats.sources import frame_pieces
from lagwise.data.formats.spark_frames import RESULTS, SparkPieces, collected, pickled
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.data.reading.buckets import Buckets, Parcel
from lagwise.data.reading.read import Extent, found_line
from lagwise.data.reading.survey import survey_of
from lagwise.workflow.cluster.shuffles import Shuffle, on_dask, on_spark


def client_of(executor: Any) -> Any:
    return executor if is_dask_client(executor) else None


def cluster_pieces(data: Any, executor: Any) -> Pieces | None:
    """The table as a cluster sees it; None if it is for this machine to read."""
    client = client_of(executor)
    if client and is_parquet(data):
        return ParquetFiles(data, partial(_map_on, client))
    return frame_pieces(data, client)


def _map_on(client: Any, function: Callable[[Any], Any], items: list[Any]) -> Iterator[Any]:
    futures = [client.submit(partial(function, item), pure=False) for item in items]
    futures.reverse()
    while futures:
        yield futures.pop().result()


def cluster_panel(data: Any, options: ReadOptions, executor: Any) -> Panel | None:
    """The whole panel, which the workers read and check. None if the table is not for a cluster, or cannot be split."""
    pieces = cluster_pieces(data, executor)
    if pieces is None or (surveyed := survey_of(pieces, options)) is None:
        return None
    shuffle = Shuffle(Buckets.of(surveyed), pieces)
    work = partial(_numbered_panel, shuffle.buckets)
    if isinstance(pieces, SparkPieces):
        found = dict(collected(on_spark(shuffle, partial(pickled, work), RESULTS)))
    else:
        import dask

        found = dict(dask.compute(*on_dask(shuffle, work), scheduler=client_of(executor)))
    parts = [found[bucket] for bucket in sorted(found)]
    ids, notes = pl.concat([part.ids for part in parts]), np.concatenate([part.notes for part in parts])
    panel = replace(parts[0], ids=ids, batch=Batch.concat([part.batch for part in parts]), notes=notes)
    return replace(
        panel, found=found_line(panel, Extent.of(panel.batch), surveyed.survey.remarks), in_kind=pieces.in_kind
    )


def _numbered_panel(buckets: Buckets, parcels: list[Parcel]) -> tuple[int, Panel]:
    return parcels[0].bucket, buckets.join(parcels)[0]
