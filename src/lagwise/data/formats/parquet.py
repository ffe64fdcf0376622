"""A Parquet file, or a folder of them, as one table that is read a piece at a time."""

import base64
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import polars as pl

from lagwise.data.formats import pieces
from lagwise.data.formats.arrow_types import allow_bare_offsets, holds_periods, plain_types
from lagwise.data.formats.pieces import LINE, Pieces, Result, compact, numbered, some_rows, stacked
from lagwise.data.wording import listed
from lagwise.errors import InputError
from lagwise.forking import require_polars_threads

Mapper = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]

_SAMPLED_PIECES = 8
_MOST_YEARS = 400
_DASK_ROW_NUMBERS = "__null_dask_index__"
_PANDAS_INDEX = re.compile("__index_level_([0-9]+)__")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def is_folder(data: Any) -> bool:
    return isinstance(data, str | os.PathLike) and data not in ("", "-") and os.path.isdir(os.path.expanduser(data))


def is_parquet(data: Any) -> bool:
    """Whether this names a folder, or a plain file that starts as Parquet does. A pipe is left unread."""
    if not isinstance(data, str | os.PathLike) or data == "-":
        return False
    path = os.path.expanduser(data)
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return is_folder(data)
    with open(path, "rb") as file:
        return file.read(4) == b"PAR1"


@contextmanager
def reading_parquet(name: Any = "") -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"Cannot read the Parquet file{f' {name}' * bool(name)}: {error}. Export it again.") from None


class Span(NamedTuple):
    """Consecutive rows of one file."""

    path: Path
    start: int
    rows: int
    constants: dict[str, Any]  # the columns that its folders' names give


class Piece(NamedTuple):
    spans: list[Span]
    first_line: int
    schema: pl.Schema

    def read(self, columns: list[str] | None = None) -> pl.DataFrame:
        frames = []
        for path, start, rows, constants in self.spans:
            typed = [pl.col(name).cast(self.schema[name]) for name in columns or self.schema]
            given = [pl.lit(value).alias(name) for name, value in constants.items()]
            with reading_parquet(path):
                frames.append(scan_parquet(path)[0].slice(start, rows).with_columns(given).select(typed).collect())
        return numbered(pl.concat(frames), self.first_line)


class ParquetFiles(Pieces):
    """Rows are numbered through the files in the order of their names. `mapper` says where pieces are read."""

    row_word = "Row"

    def __init__(self, path: str | os.PathLike[str], mapper: Mapper = map) -> None:
        require_polars_threads()
        self.root, self.mapper = Path(path).expanduser().resolve(), mapper
        self.stamp = self.current_stamp()
        files = [Path(name) for name, *_ in self.stamp]
        if not files:
            raise InputError(f"The folder {path} has no .parquet files. Name a file, or a folder of Parquet files.")
        schemas, heights, periods = zip(*map(_footer, files))
        self.of_periods = any(periods)
        constants = _folder_columns(self.root, files, schemas[0])
        self.schema = pl.Schema({**_common_schema(files, schemas), **constants.schema})
        self.height: int = sum(heights)
        self.pieces = list(self._pieces(zip(files, heights, constants.to_dicts() or [{}] * len(files))))

    def current_stamp(self) -> list[tuple[str, int, int, int]]:
        """Differs whenever a file has been added, removed or written to."""
        found = [self.root] if self.root.is_file() else sorted(filter(self._is_data, self.root.rglob("*")))
        return [(str(path), (stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path in found]

    def gather(self, function: Callable[[pl.DataFrame], Result], columns: list[str] | None = None) -> Iterable[Result]:
        return self.mapper(partial(on_piece, function, columns), self.pieces)

    def sample(self) -> tuple[int, pl.DataFrame]:
        chosen = self.pieces[:: -(-len(self.pieces) // _SAMPLED_PIECES) or 1]
        rows = pieces.SAMPLE_ROWS // (len(chosen) if self.height > pieces.SAMPLE_ROWS else 1)
        frames = self.mapper(partial(on_piece, partial(_sampled, rows), None), chosen)
        return self.height, stacked(frames).drop(LINE, strict=False)

    def _is_data(self, path: Path) -> bool:
        """Spark and others keep their own notes under names that start with a dot or an underscore."""
        aside = any(part.startswith((".", "_")) and "=" not in part for part in path.relative_to(self.root).parts)
        if aside or not path.is_file():
            return False
        return path.suffix.lower() in (".parquet", ".parq", ".pq") or is_parquet(path)

    def _pieces(self, files: Iterable[tuple[Path, int, dict[str, Any]]]) -> Iterator[Piece]:
        """Large files are cut up, and small ones put together."""
        spans: list[Span] = []
        held, line, most = 0, 1, pieces.PIECE_ROWS
        for path, height, constants in files:
            for start in range(0, height, most):
                span = Span(path, start, min(most, height - start), constants)
                if held + span.rows > most:
                    yield Piece(spans, line, self.schema)
                    spans, held, line = [], 0, line + held
                spans.append(span)
                held += span.rows
        if spans:
            yield Piece(spans, line, self.schema)


def on_piece(function: Callable[[pl.DataFrame], Result], columns: list[str] | None, piece: Piece) -> Result:
    require_polars_threads()
    return function(piece.read(columns))


def _sampled(rows: int, frame: pl.DataFrame) -> pl.DataFrame:
    return compact(some_rows(frame, rows))


def scan_parquet(source: Path | bytes) -> tuple[pl.LazyFrame, bool]:
    """The columns as a pandas frame would give them, and whether its dates were periods."""
    metadata = pl.read_parquet_metadata(io.BytesIO(source) if isinstance(source, bytes) else source)
    allow_bare_offsets(base64.b64decode(metadata.get("ARROW:schema", "")).decode("latin-1"))
    scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
    return _with_index_named(plain_types(scan).drop(_DASK_ROW_NUMBERS, strict=False)), holds_periods(
        scan.collect_schema().dtypes()
    )


def _with_index_named(scan: pl.LazyFrame) -> pl.LazyFrame:
    """pandas saves an index without a name as a column. Row numbers are dropped, and the rest get plain names."""
    schema = scan.collect_schema()
    levels = [name for name in schema if _PANDAS_INDEX.fullmatch(name)]
    taken = set(schema)
    for place, name in enumerate(levels):
        wanted = "ds" if schema[name].is_temporal() else "series"
        if schema[name].is_integer() and len(levels) == 1:
            if any(dtype.is_temporal() for dtype in schema.values()) or not _holds_years(scan, name):
                return scan.drop(name)
            wanted = "year"
        wanted = f"level_{place}" if wanted in taken else wanted
        taken.add(wanted)
        scan = scan.rename({name: wanted})
    return scan


def _holds_years(scan: pl.LazyFrame, name: str) -> bool:
    numbers = scan.select(name).head(_MOST_YEARS + 1).collect().to_series()
    return len(numbers) <= _MOST_YEARS and numbers.is_between(1800, 2199).all()


def _footer(path: Path) -> tuple[dict[str, Any], int, bool]:
    with reading_parquet(path):
        scan, of_periods = scan_parquet(path)
        schema, height = scan.collect_schema(), scan.select(pl.len()).collect().item()
    texts = pl.Categorical | pl.Enum  # each file has a dictionary of its own
    kept = {name: pl.String() if isinstance(dtype, texts) else dtype for name, dtype in schema.items()}
    return kept, height, of_periods


def _common_schema(files: list[Path], schemas: tuple[dict[str, Any], ...]) -> dict[str, Any]:
    """Whole numbers in one file may be fractions in the next; other differences are refused."""
    common = dict(schemas[0])
    for path, schema in zip(files, schemas):
        if schema.keys() != common.keys():
            raise InputError(
                f"{path} has the columns {listed(list(schema))}, but {files[0]} has {listed(list(common))}. "
                "Keep only the files of one table in the folder."
            )
        for name in [name for name in schema if schema[name] != common[name]]:
            pair = common[name], schema[name]
            alike = all(dtype.is_numeric() for dtype in pair) or pl.Null in pair or _same_clock(*pair)
            if not alike:
                raise InputError(
                    f"The column {name} holds {pair[1]} in {path}, but {pair[0]} in earlier files. Write them alike."
                )
            common[name] = stacked(pl.DataFrame(schema={name: dtype}) for dtype in pair).schema[name]
    return common


def _same_clock(*dtypes: Any) -> bool:
    dated = all(dtype in (pl.Date, pl.Datetime) for dtype in dtypes)
    return dated and len({getattr(dtype, "time_zone", None) for dtype in dtypes}) == 1


def _folder_columns(root: Path, files: list[Path], inside: dict[str, Any]) -> pl.DataFrame:
    """A row for each file, from folders named like store=12."""
    pairs = [[part.split("=", 1) for part in path.relative_to(root).parts[:-1] if "=" in part] for path in files]
    rows = [{unquote(key): None if text == _HIVE_NULL else unquote(text) for key, text in row} for row in pairs]
    columns = []
    for name in dict.fromkeys(name for row in rows for name in row if name not in inside):
        texts = pl.Series(name, [row.get(name) for row in rows], pl.String)
        numbers = texts.cast(pl.Int64, strict=False)
        columns.append(numbers if numbers.cast(pl.String).equals(texts) else texts)
    return pl.DataFrame(columns)
