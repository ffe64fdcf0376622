"""Sorting the rows of a table in pieces into buckets of whole series. Who carries them there is not its concern."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from lagwise.data.cells.table import Table
from lagwise.data.formats.pieces import LINE, Pieces, packed, stacked
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.data.reading.read import as_ids_of, blaming_future, date_reader, future_roles
from lagwise.data.reading.rows import read_ids
from lagwise.data.reading.survey import (
    Clock,
    Survey,
    Surveyed,
    all_times,
    conformed,
    first_of_each,
    sample_of,
    table_of,
    with_decimal,
)
from lagwise.data.regressors.factors import source_columns

LEAST_ROWS, MOST_ROWS = 100_000, 1_000_000  # of a bucket
USUAL_COUNT = 100


class Parcel(NamedTuple):
    """The rows of one piece that belong in one bucket."""

    bucket: int
    is_future: bool
    rows: bytes


@dataclass(frozen=True)
class FutureReader:
    """Gives any rows of the future regressors the names and types of the history."""

    outline: Panel
    options: ReadOptions
    schema: pl.Schema
    regressors: list[str]
    worded: set[str | None]  # those of them that hold text, and stay so
    keys: dict[str, str]
    clock: Clock
    row_word: str

    @classmethod
    def of(cls, pieces: Pieces, surveyed: Surveyed, options: ReadOptions) -> "FutureReader":
        outline = surveyed.survey.outline(surveyed.ids[:1])
        with blaming_future():
            _, sample = sample_of(pieces)
            names, keys, time = future_roles(outline, sample)
            columns = list(time.values())
            written = all_times(pieces.gather(partial(first_of_each, columns), columns), pieces.row_word)
            clock, _ = Clock.of(written, time, date_reader(options, outline))
            schema = sample.frame.select(*keys.values(), *columns, *names).schema
            worded = {sample.find(factor.column) for factor in outline.batch.factors}
            options = with_decimal(sample, [name for name in names if name not in worded], options)
            return cls(outline, options, schema, names, worded, keys, clock, pieces.row_word)

    def tidy(self, frame: pl.DataFrame) -> pl.DataFrame:
        frame, outline = conformed(frame, self.schema), self.outline
        table, keyed = table_of(frame, self.row_word), replace(outline, ids=outline.ids.select(list(self.keys)))
        with blaming_future():
            blank = pl.any_horizontal(False, *(pl.col(name).is_null() for name in self.keys.values()))
            if self.keys and frame.select(blank.any()).item():
                read_ids(table, list(self.keys.values()))  # names the row
            ids = as_ids_of(keyed, frame.select(self.keys.values()))
            columns = [
                frame[name] if name in self.worded else table.numbers(name, self.options.decimal)
                for name in self.regressors
            ]
        regressors = map(pl.Series, source_columns(outline.batch.regressor_names, outline.batch.factors), columns)
        return pl.DataFrame([*ids, self.clock.read(frame).alias(outline.time_name), *regressors, frame[LINE]])


@dataclass(frozen=True)
class Buckets:
    """Bucket i holds the series from edge i - 1 up to edge i, so the buckets in order hold the series in order."""

    survey: Survey
    height: int
    edges: pl.DataFrame
    future: FutureReader | None = None
    common_future: pl.DataFrame | None = None  # if it lacks an id column, and so serves many series
    skipped: frozenset[int] = frozenset()

    @classmethod
    def of(cls, surveyed: Surveyed, horizon: int = 0) -> "Buckets":
        """How many there are depends on the table alone, so a run can resume with other workers."""
        survey, height, ids = surveyed
        rows = min(max(height // USUAL_COUNT, LEAST_ROWS), MOST_ROWS)
        periods = max(survey.whole.last - survey.whole.first + 1, 1)
        count = min(int(height * max(horizon / periods, 1) / rows) + 1, ids.height)
        edges = ids[np.arange(count) * ids.height // count].drop_nulls().unique(maintain_order=True)
        return cls(survey, height, edges[1:])  # each edge is an id in the table, so no bucket is empty

    def with_future(self, pieces: Pieces, reader: FutureReader) -> "Buckets":
        if len(reader.keys) == self.edges.width:
            return replace(self, future=reader)
        return replace(self, future=reader, common_future=stacked(pieces.gather(reader.tidy, list(reader.schema))))

    def __len__(self) -> int:
        return self.edges.height + 1

    @property
    def wanted(self) -> list[int]:
        return [bucket for bucket in range(len(self)) if bucket not in self.skipped]

    def columns(self, is_future: bool) -> list[str]:
        return list(self.future.schema if is_future and self.future else self.survey.schema)

    def split(self, is_future: bool, frame: pl.DataFrame) -> list[Parcel]:
        frame = self.future.tidy(frame) if is_future and self.future else conformed(frame, self.survey.schema)
        places = self._places(frame.select(self.edges.columns))
        if (places[1:] < places[:-1]).any():
            order = np.argsort(places, kind="stable")
            frame, places = frame[order], places[order]
        bounds = np.searchsorted(places, np.arange(len(self) + 1, dtype=places.dtype)).tolist()
        return [
            Parcel(bucket, is_future, packed(frame[start:stop]))
            for bucket, (start, stop) in enumerate(pairwise(bounds))
            if start < stop and bucket not in self.skipped
        ]

    def _places(self, ids: pl.DataFrame) -> np.ndarray:
        """Each row's bucket, in the smallest type, which NumPy sorts by radix. A run of one id is looked up once."""
        keys, edges = (frame.to_series() if frame.width == 1 else frame.to_struct() for frame in (ids, self.edges))
        starts = keys.ne_missing(keys.shift()).scatter(0, True).arg_true()
        places = edges.search_sorted(keys.gather(starts), "right").to_numpy().astype(np.min_scalar_type(len(self)))
        return np.repeat(places, (starts.shift(-1, fill_value=len(keys)) - starts).to_numpy())

    def join(self, parcels: Iterable[Parcel]) -> tuple[Panel, Table | None]:
        """A bucket's series, and their future regressors."""
        frames: tuple[list[pl.DataFrame], list[pl.DataFrame]] = [], []
        for parcel in parcels:
            frames[parcel.is_future].append(pl.read_ipc_stream(parcel.rows))
        panel = self.survey.panel(pl.concat(frames[0], rechunk=True))
        if self.future is None:
            return panel, None
        future = stacked(frames[1]) if self.common_future is None else self.common_future
        return panel, table_of(future, self.future.row_word) if future.height else Table(future, range(0))
