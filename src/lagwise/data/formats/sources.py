"""Whatever the user hands over, as a table."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lagwise.data.cells.table import Table, distinct_names
from lagwise.data.formats.arrow_types import allow_bare_offsets, holds_periods, plain_types
from lagwise.data.formats.dask_frames import DaskPieces, is_dask_frame
from lagwise.data.formats.pandas_frames import columns_from_pandas, has_periods, is_pandas
from lagwise.data.formats.parquet import ParquetFiles, is_folder, reading_parquet, scan_parquet
from lagwise.data.formats.pieces import Pieces
from lagwise.data.formats.spark_frames import SparkPieces, is_spark_frame
from lagwise.data.options import ReadOptions
from lagwise.errors import InputError
from lagwise.forking import require_polars_threads

MAX_UNPACKED_BYTES = 16 << 30
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_table(data: Any, options: ReadOptions) -> Table:
    """A path ("-" is standard input), an open file, or a pandas, polars or Arrow table."""
    require_polars_threads()
    if is_folder(data):
        files = ParquetFiles(data)
        table = _of_frame(files.whole(), first=1, of_periods=files.of_periods)
    elif isinstance(data, str | os.PathLike) or hasattr(data, "read"):
        table = _of_file(data, options)
    else:
        frame = _as_frame(data)
        if is_pandas(data) or is_pandas(data, "Series"):
            table = _of_frame(frame, first=0, of_periods=has_periods(data))
        else:
            table = _of_frame(plain_types(frame), first=0, of_periods=holds_periods(frame.dtypes))
    if not table.frame.height:
        raise InputError("The table has no rows of data. Check that the export finished.")
    return table


def frame_pieces(data: Any, client: Any = None) -> Pieces | None:
    """Of a Dask or Spark frame."""
    return DaskPieces(data, client) if is_dask_frame(data) else SparkPieces(data) if is_spark_frame(data) else None


def _of_frame(frame: pl.DataFrame, first: int, of_periods: bool) -> Table:
    if (names := distinct_names(frame.columns)) != frame.columns:
        frame = frame.rename(dict(zip(frame.columns, names)))
    return Table(frame, range(first, first + frame.height), decimal="point", of_periods=of_periods)


def _as_frame(data: Any) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame):
        return data
    if pieces := frame_pieces(data):
        return pieces.whole()
    if isinstance(data, pl.LazyFrame):
        return data.collect()
    if is_pandas(data) or is_pandas(data, "Series"):
        columns = columns_from_pandas(data)
        return pl.DataFrame(map(pl.Series.alias, columns, distinct_names([column.name for column in columns])))
    try:
        if isinstance(data, pl.Series):
            return data.to_frame(data.name or "y")
        if isinstance(data, Mapping) or hasattr(data, "__arrow_c_stream__"):
            allow_bare_offsets(str(getattr(data, "schema", "")))
            return pl.DataFrame(data, strict=False)
        if isinstance(data, list | tuple | np.ndarray) and np.ndim(data) == 1:
            return pl.DataFrame({"y": np.array(data, np.float64)})
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot make a table of this {type(data).__name__}: {str(error).splitlines()[0]}.") from None
    raise InputError(f"Expected a path, or a pandas, polars or Arrow table, but got {type(data).__name__}.")


def _of_file(source: Any, options: ReadOptions) -> Table:
    """The first bytes tell the format, since a pipe has no suffix and exports often have the wrong one."""
    data = bytes_of(source)
    if data.startswith(WORKBOOKS):
        from lagwise.data.formats.workbook import read_workbook

        return read_workbook(data, options.sheet)
    if options.sheet:
        raise InputError(f"--sheet {options.sheet} needs a workbook, but this file is none. Leave the option out.")
    if data.startswith(b"PAR1"):
        with reading_parquet():
            scan, of_periods = scan_parquet(data)
            return _of_frame(scan.collect(), first=1, of_periods=of_periods)
    from lagwise.data.formats.delimited import read_delimited

    return read_delimited(data, options)


def bytes_of(source: Any) -> bytes:
    if source == "-":
        source = getattr(sys.stdin, "buffer", sys.stdin)
    try:
        data = source.read() if hasattr(source, "read") else Path(source).expanduser().read_bytes()
        if isinstance(data, str):
            return data.encode()
        return _unpacked(data) if data.startswith(b"\x1f\x8b") else data
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {source}: {cause}. Check the name, and that the file is whole.") from None


def _unpacked(data: bytes) -> bytes:
    """Tables shrink some tenfold, so a file that grows a thousandfold is refused before it fills the memory."""
    limit = min(max(500 * len(data), 1 << 26), MAX_UNPACKED_BYTES)
    unpacked = io.BytesIO()
    with gzip.open(io.BytesIO(data)) as file:
        while unpacked.write(file.read(1 << 24)):
            if unpacked.tell() > limit:
                raise InputError(f"The file unpacks to over {limit >> 20:,} MB. If that is right, unpack it first.")
    return unpacked.getvalue()
