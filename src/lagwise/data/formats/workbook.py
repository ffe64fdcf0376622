"""Sheets of Excel and OpenDocument workbooks."""

from typing import Any

import polars as pl

from lagwise.data.cells.table import Table
from lagwise.data.formats.formulas import without_uncalculated
from lagwise.data.formats.header import table_in
from lagwise.data.spreadsheet import RESULT_SHEETS
from lagwise.data.wording import listed
from lagwise.errors import InputError


def read_workbook(data: bytes, sheet: str | None) -> Table:
    import fastexcel

    try:
        book = fastexcel.read_excel(data)
        name = _chosen(book.sheet_names, sheet) if sheet else _only_table(book)
        cells = without_uncalculated(_cells(book, name), data, name)
        table = table_in(Table(cells, range(1, cells.height + 1), decimal="point", sheet=name, typed=True))
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"Cannot read the workbook: {str(error).splitlines()[0]}. Save it again as xlsx, without a password."
        ) from None
    return table.remarking(f"sheet {name}") if len(book.sheet_names) > 1 else table


def _chosen(names: list[str], sheet: str) -> str:
    for name in names:
        if name.strip().casefold() == sheet.strip().casefold():
            return name
    if sheet.isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise InputError(f"The workbook has no sheet {sheet!r}. Give --sheet one of {listed(names)}.")


def _only_table(book: Any) -> str:
    """The one visible sheet that holds a table of numbers."""
    ours = book.sheet_names[0] == RESULT_SHEETS[0] and book.sheet_names[-1] == RESULT_SHEETS[-1]
    if len(book.sheet_names) == 1 or (ours and set(book.sheet_names) <= set(RESULT_SHEETS)):
        return book.sheet_names[0]
    tables = []
    for name in book.sheet_names:
        sheet = book.load_sheet(name, header_row=None, dtypes="string", n_rows=200)
        digits = sum(
            column.str.contains(r"^\W{0,2}[0-9][0-9., ]*(?:\W{0,2}| \w{1,3})$").sum() for column in sheet.to_polars()
        )
        if sheet.visible == "visible" and digits >= 4:
            tables.append(name)
    if len(tables) != 1:
        raise InputError(f"The workbook has the sheets {listed(tables or book.sheet_names)}. Choose one with --sheet.")
    return tables[0]


def _cells(book: Any, name: str) -> pl.DataFrame:
    """Every cell as text. The library rounds numbers to nine decimals as text, so those come from a second pass."""
    texts, numbers = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_polars() for kind in ("string", "float")
    )
    columns = []
    for text, number in zip(texts, numbers):
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        columns.append(number.cast(pl.String).zip_with(rounded, text))
    return pl.DataFrame(columns)
