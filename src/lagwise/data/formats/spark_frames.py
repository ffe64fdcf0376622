"""Spark DataFrames, in and out."""

import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import polars as pl

from lagwise.data.formats.arrow_types import from_arrow
from lagwise.data.formats.pieces import PIECE_ROWS, Pieces, Result, numbered
from lagwise.errors import InputError

RESULTS = "result binary"  # the schema of a frame of pickled results


def is_spark_frame(data: Any) -> bool:
    return "pyspark.sql" in sys.modules and isinstance(data, sys.modules["pyspark.sql"].DataFrame)


class SparkPieces(Pieces):
    def __init__(self, frame: Any) -> None:
        self.frame, self.in_kind = frame, partial(_to_spark, frame.sparkSession)

    def gather(self, function: Callable[[pl.DataFrame], Result], columns: list[str] | None = None) -> Iterable[Result]:
        return collected(self.mapped(partial(pickled, function), columns, RESULTS))

    def mapped(self, function: Callable[[pl.DataFrame], Any], columns: list[str] | None, schema: str) -> Any:
        """The Spark frame of the Arrow tables that the function makes of the pieces."""
        names = columns or self.frame.columns
        # Spark takes a dot in a name for a path, so the columns travel under plain ones.
        plain = {name: f"c{place}" for place, name in enumerate(self.frame.columns)}
        frame = self.frame.toDF(*plain.values()).select([plain[name] for name in names])
        return frame.mapInArrow(partial(_on_batches, function, names), schema)


def _on_batches(function: Callable[[pl.DataFrame], Any], names: list[str], batches: Iterator[Any]) -> Iterator[Any]:
    """Spark's batches are small, so many make a piece."""
    held: list[pl.DataFrame] = []
    line, rows = 1, 0
    for batch in batches:
        held.append(from_arrow(batch.rename_columns(names)))
        rows += batch.num_rows
        if rows >= PIECE_ROWS:
            yield from function(numbered(pl.concat(held, rechunk=True), line)).to_batches()
            held, line, rows = [], line + rows, 0
    if rows:
        yield from function(numbered(pl.concat(held, rechunk=True), line)).to_batches()


def pickled(function: Callable[[Any], Any], argument: Any) -> Any:
    """The result as a table of RESULTS. So is a fault in the input, which Spark would retry and bury in a trace."""
    import pyarrow as pa

    try:
        result = function(argument)
    except InputError as error:
        result = error
    return pa.table({"result": pa.array([pickle.dumps(result)], pa.binary())})


def collected(frame: Any) -> Iterator[Any]:
    for row in frame.collect():
        if isinstance(result := pickle.loads(row[0]), InputError):
            raise result
        yield result


def spark_schema(frame: pl.DataFrame) -> Any:
    from pyspark.sql.pandas.types import from_arrow_schema

    return from_arrow_schema(frame.to_arrow().schema, prefer_timestamp_ntz=True)


def as_arrow(frame: pl.DataFrame, schema: Any) -> Any:
    """In exactly the Arrow types that Spark expects for its schema."""
    import pyarrow as pa
    from pyspark.sql.pandas.types import to_arrow_type
    from pyspark.sql.types import TimestampType

    def arrow_type(kind: Any) -> Any:
        """Each version of Spark has its own way to be told the zone."""
        return pa.timestamp("us", "UTC") if isinstance(kind, TimestampType) else to_arrow_type(kind)

    return frame.to_arrow().cast(pa.schema([(field.name, arrow_type(field.dataType)) for field in schema]))


def _to_spark(session: Any, frame: pl.DataFrame) -> Any:
    schema = spark_schema(frame)
    return session.createDataFrame(as_arrow(frame, schema), schema)
