"""CSV and its kin."""

import codecs
import csv
import io
import re
from itertools import islice
from typing import Any

import polars as pl

from lagwise.data.cells.distinct import categories, fresh_categorical, is_text
from lagwise.data.cells.spelling import DOTTED_MONTH, Mark, kind_of, mark_shown, named_like_id
from lagwise.data.cells.table import Table, distinct_names
from lagwise.data.formats.header import LEFT_COLUMNS, TOP_ROWS, cleaned, find_header, period_names, table_in
from lagwise.data.options import ReadOptions
from lagwise.data.wording import quoted
from lagwise.errors import InputError

_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("gb18030", "big5", "cp949", "cp1250", "cp1251", "cp1252", "cp1254"),
)
_SEPARATORS = "\t;|,"
_DIGITS = re.compile(r"[^;|\t0-9]*[0-9][^;|\t]*")
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)?(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?")
_COMMA_NUMBER = re.compile(r"(?:-?[0-9]+(?:,[0-9]+)?)?")
_HEAD_BYTES = 1 << 20


def read_delimited(data: bytes, options: ReadOptions) -> Table:
    data, encoding = _as_utf8(data, options.encoding)
    remarks = (f"encoded in {encoding}",) if encoding else ()
    if b"\r" in data[:_HEAD_BYTES] and b"\n" not in data[:_HEAD_BYTES].rstrip():
        data = data.replace(b"\r", b"\n")
    data, skipped = _without_comments(data)
    lines = data[:_HEAD_BYTES].decode(errors="ignore").split("\n", TOP_ROWS)[:TOP_ROWS]
    if _is_aligned(lines):
        data = re.sub(rb"(?m)(?<=\S) +(?=\S)", b"\t", data)
        lines = [re.sub(r"(?<=\S) +(?=\S)", "\t", line) for line in lines]
    separator = _separator(lines)
    if any(f'{separator} "' in line for line in lines):
        data = re.sub(rb'(%s) +"' % re.escape(separator.encode()), rb'\1"', data)
    rows = _split(lines, separator)
    usual = _usual_mark(rows, separator)
    try:
        if (frame := _read_tidy(data, rows, separator, options)) is not None:
            return Table(
                frame,
                range(skipped + 2, skipped + frame.height + 2),
                "Line",
                usual,
                remarks,
                encoding=encoding,
                typed=True,
            )
        if skipped:  # a file with comments above may have more below
            data = re.sub(rb"(?m)^#(?: .*)?$", b"", data)
            rows = [[] if row and re.match("#(?: |$)", row[0]) else row for row in rows]
        frame = _read(data, separator, {str(place): pl.String for place in range(max([1, *map(len, rows)]))})
    except pl.exceptions.PolarsError as error:
        raise InputError(_what_is_malformed(b"\n" * skipped + data, separator, rows, error)) from None
    numbers = range(skipped + 1, skipped + frame.height + 1)
    table = table_in(Table(frame, numbers, "Line", usual, remarks, encoding=encoding, typed=True))
    _refuse_overflow(table, [[]] * skipped + rows, b"\n" * skipped + data, separator)
    return table


def _as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str | None]:
    """The text as UTF-8, and its encoding if that was another."""
    import chardet

    encoding = encoding or chardet.detect(data, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError("The file is not text, Parquet or a workbook. Save it as CSV or xlsx.")
    try:
        if codecs.lookup(encoding).name in ("ascii", "utf-8", "utf-8-sig"):
            return data.removeprefix(codecs.BOM_UTF8), None
        return data.decode(encoding).removeprefix("\ufeff").encode(), encoding
    except (LookupError, UnicodeError) as error:
        raise InputError(f"Cannot read the file as {encoding}: {error}. Name its encoding with --encoding.") from None


def _without_comments(data: bytes) -> tuple[bytes, int]:
    """Without the first lines that start with #, unless the last of them is the header; and how many those were."""
    block = re.match(rb'(?:"?#[^\n]*\n(?:[ \t\r,;]*\n)*)*', data)
    if not block or not block.end():
        return data, 0
    last_start = data.rfind(b"\n", 0, len(block[0].rstrip(b" \t\r\n,;"))) + 1
    last, following = (
        data[start : start + 4000].partition(b"\n")[0].decode(errors="ignore") for start in (last_start, block.end())
    )
    names, cells = (
        re.split("[,;|\t]" if re.search("[,;|\t]", following) else " +", line.strip())
        for line in (re.sub("^# +", "", last), following)
    )
    if not following.strip():
        return data, 0
    if (
        len(names) == len(cells)
        and "number" in map(kind_of, cells)
        and not (kind_of(cells[-1]) == "number" and period_names(cells))
    ):
        if any(kind_of(name) in ("number", "date") for name in names) and not last.startswith("# "):
            return data, 0  # the # belongs to the cells
        return re.sub(rb"^# +", b"", data[last_start:], count=1), data.count(b"\n", 0, last_start)
    return data[block.end() :], block[0].count(b"\n")


def _is_aligned(lines: list[str]) -> bool:
    """Whether spaces alone part a header's names and the numbers under them."""
    if any(mark in lines[0] for mark in _SEPARATORS):
        return False
    rows = [line.split() for line in lines[:20] if line.strip()]
    if len(rows) < 3 or len(rows[0]) < 2 or any(len(row) != len(rows[0]) for row in rows):
        return False
    whole = (kind_of(line) for line in lines[1:20] if line.strip())
    return (
        all(kind_of(row[-1]) in ("number", "missing") for row in rows[1:])
        and "number" not in whole
        and not re.search("[,;|\t]", lines[1])
    )


def _split(lines: list[str], separator: str) -> list[list[str]]:
    try:
        return list(csv.reader((line.replace("\r", "") for line in lines), delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"The file is not a table: {error}. Save it as CSV or xlsx.") from None


def _separator(lines: list[str]) -> str:
    """Of those that split the lines, the one that leaves the most cells with nothing but a number or date."""
    lines = [line[:2000] for line in lines if line.strip()]
    if lines and "," not in lines[0] and all(kind_of(line) in ("number", "missing") for line in lines[1:]):
        return next((mark for mark in _SEPARATORS if mark in lines[0]), ";")  # a lone column keeps its commas
    scores = {}
    for separator in _SEPARATORS:
        if any(separator in line for line in lines):
            rows = [row for row in _split(lines, separator) if len(row) > 1]
            if 3 * len(rows) >= len(lines):
                scores[separator] = sum(bool(_DIGITS.fullmatch(cell)) for row in rows for cell in row)
    return max(scores, key=scores.__getitem__, default=",")


def _usual_mark(rows: list[list[str]], separator: str) -> Mark | None:
    """Semicolons, commas within cells and dates like 31.01.2024 all leave room for a decimal comma."""
    cells = [cell for row in rows for cell in row[:LEFT_COLUMNS]]
    if separator == "," or (separator != ";" and not re.search(r"[0-9],[0-9]|[0-9]\.[0-9]+\.[0-9]", " ".join(cells))):
        return "point"
    return mark_shown(cells)


def _read(data: bytes, separator: str, schema: dict[str, Any], skip: int = 0) -> pl.DataFrame:
    # Quotes that open no field are inches or seconds.
    quoting = b'"' in data and (data.startswith(b'"') or b'\n"' in data or separator.encode() + b'"' in data)
    if quoting and data.count(b'"') % 2:  # polars may panic on it
        raise pl.exceptions.ComputeError("a quote is left open")
    return pl.read_csv(
        data,
        has_header=False,
        separator=separator,
        schema=schema,
        skip_lines=skip,
        quote_char='"' if quoting else None,
        missing_columns="insert",
        raise_if_empty=False,
    )


def _read_tidy(data: bytes, rows: list[list[str]], separator: str, options: ReadOptions) -> pl.DataFrame | None:
    """Read a file that needs no cleaning straight into compact types. None if it turns out to need some."""
    rows = rows[:-1] if rows and not rows[-1] else rows
    if len(rows) < 2 or not 1 < len(rows[0]) <= LEFT_COLUMNS or any(len(row) != len(rows[0]) for row in rows):
        return None
    names = [name.strip() for name in rows[0]]
    if not all(names) or len(set(names)) < len(names) or find_header(rows[:20]) != (0, 1):
        return None
    try:
        frame = _read(data, separator, _schema(distinct_names(names), rows[1:], separator, options), skip=1)
    except pl.exceptions.PolarsError:
        return None
    remarks_or_blanks = all(column.null_count() for column in frame[:, 1:]) and (
        frame[:, 0].null_count() or all(cell is None for cell in frame.row(-1)[1:])
    )
    return None if remarks_or_blanks or any(map(_needs_cleaning, frame)) else frame


def _schema(names: list[str], rows: list[list[str]], separator: str, options: ReadOptions) -> dict[str, Any]:
    """Float64 only where the text itself cannot matter, as it does in an id, a date or 1.234."""
    keys = [key.casefold() for key in (*(options.id or ()), options.time or "ds")]
    numeric = {
        name: cells
        for name, cells in zip(names, zip(*rows))
        if name.casefold() not in keys and not named_like_id(name) and all(map(_PLAIN_NUMBER.fullmatch, cells))
    }
    schema: dict[str, Any] = {name: pl.String if name in numeric else fresh_categorical() for name in names}
    for name, cells in zip(names, zip(*rows)):
        if name == (options.time or "ds") and all(re.fullmatch("0|[1-9][0-9]{0,3}", cell) for cell in cells):
            schema[name] = pl.Int64
        elif name.casefold() not in keys and mark_shown(cells) == "comma" and all(map(_COMMA_NUMBER.fullmatch, cells)):
            schema[name] = pl.String  # too many distinct values for categories
    for name, cells in numeric.items():
        whole_values = separator == "," and (name == "y" or len(numeric) == 1) and "." not in "".join(cells)
        dotted = all(re.fullmatch(DOTTED_MONTH, cell) for cell in cells)
        if options.decimal != "comma" and not dotted and (whole_values or mark_shown(cells) == "point"):
            schema[name] = pl.Float64
    return schema


def _needs_cleaning(column: pl.Series) -> bool:
    if not is_text(column):
        return False
    if column.dtype == pl.String:
        return (
            column.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).null_count() > column.null_count()
        )
    return categories(column).to_frame("text").select(cleaned(pl.col("text")).ne_missing(pl.col("text")).any()).item()


def _refuse_overflow(table: Table, rows: list[list[str]], data: bytes, separator: str) -> None:
    """Cells to the right of the header come from a separator inside a value, such as 1,500 without quotes."""
    if "no header" in table.remarks or not table.frame.height:
        return
    above = rows[: table.lines[0] - 1]
    if above and any(any(map(str.strip, row[max(map(len, above)) :])) for row in rows):
        raise InputError(_what_is_malformed(data, separator, above, None))


def _what_is_malformed(data: bytes, separator: str, head: list[list[str]], error: Exception | None) -> str:
    width = max([1, *map(len, head)])
    try:
        reader = csv.reader(io.StringIO(data.decode(), newline=""), delimiter=separator, strict=True)
        if (row := next(islice((row for row in reader if len(row) > width), 1), None)) is not None:
            return (
                f"Line {reader.line_num} has {len(row)} cells, but the header has {width}: "
                f"{quoted(separator.join(row))}. Put quotes round any value that contains {separator!r}."
            )
    except UnicodeDecodeError as problem:
        line = data.count(b"\n", 0, problem.start) + 1
        return f"Line {line} is not UTF-8. Name the file's encoding with --encoding, such as gb18030, cp949 or cp1252."
    except csv.Error as problem:
        return (
            f"Line {reader.line_num} has a stray or unclosed quote ({problem}). Correct it, or export the file again."
        )
    return f"The file is not well-formed CSV: {str(error).splitlines()[0]}. Check its quotes, or export it again."
