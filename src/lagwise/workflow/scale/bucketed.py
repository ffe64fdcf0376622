"""Forecasting a table in pieces, a bucket of whole series at a time."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from lagwise.data.formats.dask_frames import DaskPieces, as_partition
from lagwise.data.formats.parquet import ParquetFiles, is_parquet
from lagwise.data.formats.pieces import OnePiece, Pieces
from lagwise.data.formats.sources import frame_pieces, open_table
from lagwise.data.formats.spark_frames import SparkPieces, as_arrow, spark_schema
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.data.reading.buckets import Buckets, FutureReader, Parcel
from lagwise.data.reading.read import blaming_future, load_future
from lagwise.data.reading.survey import survey_of
from lagwise.models.contract import Model
from lagwise.models.estimates import texts
from lagwise.progress import Progress
from lagwise.workflow.forecasting import Forecasts, column_names, forecast_panel, forecast_table
from lagwise.workflow.job import Season, as_panel
from lagwise.workflow.scale.shuffles import Shuffle, on_dask, on_spark


@dataclass(frozen=True)
class Request:
    """What to forecast. The horizon and levels have been checked."""

    model: Model
    horizon: int
    levels: tuple[float, ...]
    season: Season
    options: ReadOptions

    def shuffle(self, pieces: Pieces, future: Any) -> Shuffle | None:
        """None if the table must be loaded whole: the model is joint, or the layout has no rows to split by."""
        if self.model.joint or (surveyed := survey_of(pieces, self.options)) is None:
            return None
        outline, buckets = surveyed.survey.outline(), Buckets.of(surveyed, self.horizon)
        self.model.check_regressors(outline.batch)
        if future is None or not outline.batch.regressor_names:
            load_future(outline, future, self.horizon, self.options)  # refuses either without the other
            return Shuffle(buckets, pieces)
        with blaming_future():
            known = self._future_pieces(future, pieces)
        buckets = buckets.with_future(known, FutureReader.of(known, surveyed, self.options))
        return Shuffle(buckets, pieces, known if buckets.common_future is None else None)

    def _future_pieces(self, future: Any, history: Pieces) -> Pieces:
        if is_parquet(future):
            return ParquetFiles(future, history.mapper if isinstance(history, ParquetFiles) else map)
        pieces = frame_pieces(future, getattr(history, "client", None))
        if pieces and type(pieces) is type(history):
            return pieces
        table = open_table(future, replace(self.options, sheet=None))
        return OnePiece(table.frame, table.lines, table.row_word, table.decimal)

    def forecasts(self, buckets: Buckets, parcels: Iterable[Parcel], **workers: Any) -> tuple[Panel, Forecasts]:
        """Of one bucket. `workers` goes to `map_chunks`; without any, this is a cluster's task, on one thread."""
        panel, future = buckets.join(parcels)
        panel = as_panel(panel, {}, self.season)
        with Progress(0, ""):  # so that no bucket draws a bar of its own
            settings = self.horizon, future, self.levels, self.options
            return panel, forecast_panel(self.model, panel, *settings, **workers or {"threads": 1})

    def table(self, buckets: Buckets, parcels: list[Parcel]) -> pl.DataFrame:
        return forecast_table(*self.forecasts(buckets, parcels))

    def no_rows(self, buckets: Buckets) -> pl.DataFrame:
        """The result's columns and types."""
        columns = {name: np.empty((0, self.horizon)) for name in column_names(self.levels)}
        return forecast_table(buckets.survey.outline(), Forecasts(columns, texts(0), texts(0), np.empty(0, np.bool_)))


def lazy_forecast(request: Request, pieces: Pieces, future: Any) -> Any:
    """A Dask or Spark frame whose rows never pass through this process; None if the table cannot be split."""
    if (shuffle := request.shuffle(pieces, future)) is None:
        return None
    table, empty = partial(request.table, shuffle.buckets), request.no_rows(shuffle.buckets)
    if isinstance(pieces, SparkPieces):
        schema = spark_schema(empty)
        return on_spark(shuffle, lambda parcels: as_arrow(table(parcels), schema), schema)
    assert isinstance(pieces, DaskPieces)
    import dask.dataframe as dd

    tasks = on_dask(shuffle, lambda parcels: as_partition(table(parcels)))
    return dd.from_delayed(tasks, meta=as_partition(empty))
