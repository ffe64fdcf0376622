"""A table that is never held whole: Parquet files, or a Dask or Spark frame."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
import polars as pl

from lagwise.data.cells.distinct import is_text
from lagwise.data.cells.spelling import Mark

Result = TypeVar("Result")

LINE = "\x1fline"  # the column of a piece that numbers its rows, for messages
PIECE_ROWS = 1 << 20  # a multiple of the usual row groups
SAMPLE_ROWS = 200_000


class Pieces(ABC):
    """Pieces hold any rows, in any order. Each reaches a function as a polars frame with a LINE column."""

    row_word = "Partition row"
    decimal: Mark | None = "point"  # the usual decimal mark of such a table
    of_periods = False  # its dates were pandas' periods
    in_kind: Callable[[pl.DataFrame], Any] | None = None  # gives a result the type of this table

    @abstractmethod
    def gather(self, function: Callable[[pl.DataFrame], Result], columns: list[str] | None = None) -> Iterable[Result]:
        """What the function makes of each piece that has rows, in order. A piece has at least `columns`."""

    def sample(self) -> tuple[int, pl.DataFrame]:
        """How many rows the table has, and some from all over it: all, if it is small."""
        found = list(self.gather(_height_and_sample))
        return sum(height for height, _ in found), stacked(frame for _, frame in found).drop(LINE, strict=False)

    def whole(self) -> pl.DataFrame:
        return stacked(self.gather(_unnumbered))


class OnePiece(Pieces):
    """A table in memory, which goes with a larger one."""

    def __init__(self, frame: pl.DataFrame, lines: Any, row_word: str, decimal: Mark | None) -> None:
        texts = (column.cast(pl.String) for column in frame if is_text(column))
        self.frame = frame.with_columns(*texts, pl.Series(LINE, np.asarray(lines)))
        self.row_word, self.decimal = row_word, decimal

    def gather(self, function: Callable[[pl.DataFrame], Result], columns: list[str] | None = None) -> Iterable[Result]:
        return [function(self.frame)]

    def sample(self) -> tuple[int, pl.DataFrame]:
        return self.frame.height, self.whole()


def numbered(frame: pl.DataFrame, first: int = 1) -> pl.DataFrame:
    return frame.with_columns(pl.int_range(first, first + frame.height, eager=True).alias(LINE))


def stacked(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    listed = list(frames)
    return pl.concat(listed, how="vertical_relaxed") if listed else pl.DataFrame()


def some_rows(frame: pl.DataFrame, count: int) -> pl.DataFrame:
    """In order, and the same every time. A fixed stride could fall in step with the length of the series."""
    if count >= frame.height:
        return frame
    return frame[np.sort(np.random.default_rng(int(frame[LINE][0])).choice(frame.height, count, replace=False))]


def _height_and_sample(frame: pl.DataFrame) -> tuple[int, pl.DataFrame]:
    return frame.height, compact(some_rows(frame, SAMPLE_ROWS // 20))


def _unnumbered(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.drop(LINE)


def packed(frame: pl.DataFrame) -> bytes:
    return frame.write_ipc_stream(None, compression="lz4").getvalue()


def compact(frame: pl.DataFrame) -> pl.DataFrame:
    """A few rows of text would otherwise keep alive the whole piece that they came from."""
    return pl.read_ipc_stream(packed(frame))
