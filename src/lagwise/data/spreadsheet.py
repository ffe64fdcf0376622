"""Tables as the sheets of a workbook that is ready to read: formats, widths and frozen headers. Text stays text."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from lagwise.data.cells.distinct import is_text
from lagwise.errors import InputError

EXCEL_ROWS = 1_048_575  # below the header
EXCEL_COLUMNS = 16_384
RESULT_SHEETS = ("Forecast", "With history", "Limits", "Totals", "Notes")
_WIDEST = 80  # characters
_HEADER = {"bold": True, "bottom": 1, "bg_color": "#F2F2F2"}
_LABEL = {"align": "left", "indent": 1}
_SHADE, _HEADER_SHADE = "#EAF1FB", "#CFE0F5"


@dataclass(frozen=True)
class Sheet:
    name: str
    frame: pl.DataFrame
    labels: int = 0  # the first columns, which name a row and stay in view
    shaded: pl.DataFrame | None = None  # for some of the columns, which cells hold forecasts
    block: int = 0  # so many rows are of one series, and share a number format; if 0, each column has its own
    wrapped: str | None = None  # a column of sentences
    opens: bool = False  # the one that is shown first


def check_sheet(rows: int, columns: int = 1) -> None:
    for count, most, noun in ((rows, EXCEL_ROWS, "rows"), (columns, EXCEL_COLUMNS, "columns")):
        if count > most:
            raise InputError(f"A sheet holds {most:,} {noun}, but there are {count:,}. Write .csv or .parquet.")


def workbook(sheets: Sequence[Sheet]) -> bytes:
    import xlsxwriter

    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"nan_inf_to_errors": True, "in_memory": True}) as book:
        style = cache(lambda **settings: book.add_format(settings))
        for sheet in sheets:
            check_sheet(*sheet.frame.shape)
            _fill(book.add_worksheet(sheet.name), sheet, style)
    return file.getvalue()


def iso_text(times: pl.Series) -> pl.Series:
    if times.dtype == pl.Date:
        return times.dt.to_string()
    return times.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if getattr(times.dtype, "time_zone", None) else ""))


def _fill(page: Any, sheet: Sheet, style: Any) -> None:
    frame = pl.DataFrame(map(_as_excel_holds_it, sheet.frame))
    amounts = [column for column in frame[:, sheet.labels :] if column.dtype.is_numeric()]
    row_places = _row_places(amounts, sheet.block) if sheet.block and amounts else None
    for place, column in enumerate(frame):
        shaded = sheet.shaded[column.name] if sheet.shaded is not None and column.name in sheet.shaded else None
        is_amount = place >= sheet.labels and column.dtype.is_numeric()
        header = _HEADER | ({"align": "right"} if is_amount else _LABEL)
        if shaded is not None and shaded.any():
            header["bg_color"] = _HEADER_SHADE
        page.write_string(0, place, column.name, style(**header))
        if is_amount:
            own = [0 if column.dtype.is_integer() else _decimals(column.abs().filter(column != 0).median())]
            places = row_places or own * len(column)
            flags = [False] * len(column) if shaded is None else shaded.to_list()
            for row, (value, decimals, flag) in enumerate(zip(column, places, flags), 1):
                if value is not None:
                    shade = {"bg_color": _SHADE} if flag else {}
                    page.write_number(row, place, value, style(num_format=_number_format(decimals), **shade))
            width = _number_width(column, places)
        else:
            width = _write_labels(page, place, column, style, column.name == sheet.wrapped)
        page.set_column(place, place, min(max(width, _width(column.name) + 2) + 3, _WIDEST))
    page.freeze_panes(1, sheet.labels)
    page.autofilter(0, 0, frame.height, frame.width - 1)
    page.set_landscape()
    page.repeat_rows(0)
    if sheet.opens:
        page.activate()


def _write_labels(page: Any, place: int, column: pl.Series, style: Any, wrapped: bool) -> int:
    """Write a column of anything but amounts, and return its width."""
    settings: dict[str, Any] = _LABEL | {"text_wrap": wrapped, "valign": "top"}
    write = page.write_string if is_text(column) else page.write
    width = max(map(_width, column.cast(pl.String).drop_nulls().unique().head(2000)), default=0)
    if column.dtype in (pl.Date, pl.Datetime):
        timed = column.dtype == pl.Datetime and (column.dt.truncate("1d") != column).any()
        seconds = ":ss" if timed and column.dt.second().sum() else ""
        settings["num_format"] = f"yyyy-mm-dd hh:mm{seconds}" if timed else "yyyy-mm-dd"
        width = len(settings["num_format"])
    cell = style(**settings)
    for row, value in enumerate(column.to_list(), 1):
        if value not in (None, ""):
            write(row, place, value, cell)
            if wrapped:  # LibreOffice does not fit the height itself
                page.set_row(row, 15 * (_width(value) // (_WIDEST - 8) + 1))
    return width


def _row_places(amounts: list[pl.Series], block: int) -> list[int]:
    """The decimals for each row: none for whole numbers, and otherwise enough for its series' size."""
    numbers = np.abs(np.nan_to_num(pl.DataFrame(amounts).cast(pl.Float64).to_numpy(), posinf=0, neginf=0))
    blocks = numbers.reshape(len(numbers) // block, -1)
    sizes = blocks.sum(axis=1) / np.maximum(np.count_nonzero(blocks, axis=1), 1)
    sizes[np.count_nonzero(blocks % 1, axis=1) == 0] = 0
    return [_decimals(size) for size in sizes.repeat(block).tolist()]


def _decimals(size: Any) -> int:
    """Enough for three or four significant digits. The cell keeps them all."""
    if not size or not math.isfinite(size):
        return 0
    return min(max(0, 2 - math.floor(math.log10(size))), 10)


def _number_format(decimals: int) -> str:
    return "#,##0." + "0" * decimals if decimals else "#,##0"


def _number_width(column: pl.Series, places: list[int]) -> int:
    largest: Any = column.cast(pl.Float64).abs().max()
    return len(f"-{largest or 0:,.0f}") + max(places, default=0) + 1


def _width(text: str) -> int:
    from rich.cells import cell_len

    return cell_len(text)


def _as_excel_holds_it(column: pl.Series) -> pl.Series:
    """Its dates have no zones and run from 1900 to 9999, and its fifteen digits would merge longer ids."""
    if column.dtype in (pl.Date, pl.Datetime):
        zoned = getattr(column.dtype, "time_zone", None)
        return iso_text(column) if zoned or not column.dt.year().is_between(1901, 9999).all() else column
    exact = column.dtype.is_integer() or column.dtype.is_decimal()
    if exact and (column.cast(pl.String).str.count_matches("[0-9]") > 15).any():
        return column.cast(pl.String)
    return column
