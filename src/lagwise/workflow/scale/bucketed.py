"""Forecasting a table in pieces, a bucket of whole series at a time."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import polars as pl

from lagwise.data.formats.dask_frames import DaskPieces, as_partition
from lagwise.data.formats.parquet import ParquetFiles, is_parquet
from lagwise.data.formats.pieces import OnePiece, Pieces
from lagwise.data.formats.sources import frame_pieces, open_table
from lagwise.data.formats.spark_frames import SparkPieces, as_arrow, spark_schema
from lagwise.data.options import ReadOptions
from lagwise.data.reading.buckets import Buckets, FutureReader, Parcel
from lagwise.data.reading.read import blaming_future, load_future
from lagwise.data.reading.survey import survey_of
from lagwise.progress import Progress
from lagwise.workflow.cluster.shuffles import Shuffle, on_dask, on_spark
from lagwise.workflow.job import Job
from lagwise.workflow.outcome import Forecasts, Inputs, Outcome
from lagwise.workflow.pipeline import run, scenarios_in


def plan_shuffle(job: Job, pieces: Pieces, future: Any) -> Shuffle | None:
    """None if the table must be loaded whole: its series depend on each other, or there are no rows to split by."""
    together = job.model.joint or not job.knowledge.by_series or len(scenarios_in(future)) > 1
    if together or job.question.wide or (surveyed := survey_of(pieces, job.reading)) is None:
        return None
    future = next(iter(scenarios_in(future).values()))
    outline, buckets = surveyed.survey.outline(), Buckets.of(surveyed, job.question.horizon)
    job.model.check_regressors(outline.batch)
    if future is None or not outline.batch.regressor_names:
        load_future(outline, future, job.question.horizon, job.reading)  # refuses either without the other
        return Shuffle(buckets, pieces)
    with blaming_future():
        known = _future_pieces(future, pieces, job.reading)
    buckets = buckets.with_future(known, FutureReader.of(known, surveyed, job.reading))
    return Shuffle(buckets, pieces, known if buckets.common_future is None else None)


def _future_pieces(future: Any, history: Pieces, options: ReadOptions) -> Pieces:
    if is_parquet(future):
        return ParquetFiles(future, history.mapper if isinstance(history, ParquetFiles) else map)
    pieces = frame_pieces(future, getattr(history, "client", None))
    if pieces and type(pieces) is type(history):
        return pieces
    table = open_table(future, replace(options, sheet=None))
    return OnePiece(table.frame, table.lines, table.row_word, table.decimal)


def run_bucket(job: Job, buckets: Buckets, parcels: Iterable[Parcel], **workers: Any) -> Outcome:
    """`workers` goes to `map_chunks`; without any, this is a cluster's task, on one thread."""
    panel, future = buckets.join(parcels)
    with Progress(0, ""):  # so that no bucket draws a bar of its own
        return run(job, panel, future, partial=True, **workers or {"threads": 1})


def no_rows(job: Job, buckets: Buckets) -> pl.DataFrame:
    """The result's columns and types."""
    panel = buckets.survey.outline()
    return Outcome(job, panel, Forecasts.none(job.question), Inputs.bare(panel)).table()


def lazy_forecast(job: Job, pieces: Pieces, future: Any) -> Any:
    """A Dask or Spark frame whose rows never pass through this process; None if the table cannot be split."""
    if (shuffle := plan_shuffle(job, pieces, future)) is None:
        return None
    buckets = shuffle.buckets
    empty = no_rows(job, buckets)

    def table(parcels: list[Parcel]) -> pl.DataFrame:
        return run_bucket(job, buckets, parcels).table()

    if isinstance(pieces, SparkPieces):
        schema = spark_schema(empty)
        return on_spark(shuffle, lambda parcels: as_arrow(table(parcels), schema), schema)
    assert isinstance(pieces, DaskPieces)
    import dask.dataframe as dd

    first = buckets.edges.width + 1
    # pandas' integers have no blanks
    numbers = dict.fromkeys(empty.columns[first : first + len(job.question.columns)], pl.Float64())
    tasks = on_dask(shuffle, lambda parcels: as_partition(table(parcels).cast(numbers)))  # type: ignore[arg-type]
    return dd.from_delayed(tasks, meta=as_partition(empty.cast(numbers)))  # type: ignore[arg-type]
