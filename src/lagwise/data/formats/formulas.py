"""Formulas that were never calculated, which a reader of xlsx takes for zeros or blanks."""

import io
import re
import zipfile
from xml.etree import ElementTree

import polars as pl

from lagwise.data.cells.spelling import TOTAL
from lagwise.errors import InputError

_FORMULA = re.compile(rb'<c [^>]*?r="([A-Z]+)([0-9]+)"([^>]*)>\s*<f\b[^>]*?(?:/>|>[^<]*</f>)\s*(?:<v>([^<]*)</v>)?')
_FILLED = re.compile(rb'<c [^>]*?r="([A-Z]+)[0-9]+"[^>]*?(?<!/)>\s*(?:<f\b[^>]*?(?:/>|>[^<]*</f>))?\s*(?:<v>[^<]|<is>)')


def without_uncalculated(cells: pl.DataFrame, data: bytes, sheet: str) -> pl.DataFrame:
    """Blank such formulas in rows and columns of totals, which are left out anyway, and refuse any others."""
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return cells
    with zipfile.ZipFile(io.BytesIO(data)) as package:
        if "xl/workbook.xml" not in package.namelist():
            return cells
        book = package.read("xl/workbook.xml")
        text = package.read(_path_of(sheet, book, package.read("xl/_rels/workbook.xml.rels")))
    formulas = _FORMULA.findall(text) if b"<f" in text else []
    # Some programs write no result, and others write 0 for all and ask for a calculation on loading.
    zeroed = b'fullCalcOnLoad="1"' in book and all(result in (b"", b"0") for *_, result in formulas)
    stale = [
        (letters, int(row) - 1)
        for letters, row, attributes, result in formulas
        if zeroed or not (result or b't="str"' in attributes)
    ]
    if not stale:
        return cells
    left = min(map(_column_number, set(_FILLED.findall(text))), default=0)  # the reader skips empty columns
    labelled = cells.select(pl.all().str.contains(TOTAL).fill_null(False)).to_numpy()
    total_rows, total_columns = (set(places.tolist()) for places in labelled.nonzero())
    numbers = sum(column.cast(pl.Float64, strict=False).count() for column in cells)
    columns = cells.get_columns()
    for letters, row in stale:
        place = _column_number(letters) - left
        inside = row < cells.height and 0 <= place < cells.width
        if not (row in total_rows or place in total_columns) or 2 * len(stale) > numbers:
            raise InputError(
                f"The formula in cell {letters.decode()}{row + 1} of the sheet {sheet} was never calculated, so the "
                "file holds no result for it. Open the workbook in Excel or LibreOffice, recalculate it and save it."
            )
        if inside:
            columns[place].scatter(row, None)
    return pl.DataFrame(columns)


def _path_of(sheet: str, book: bytes, relations: bytes) -> str:
    entry = next(entry for entry in ElementTree.fromstring(book).iterfind(".//{*}sheet") if entry.get("name") == sheet)
    key = next(value for name, value in entry.items() if name.endswith("}id"))
    target = next(link.get("Target", "") for link in ElementTree.fromstring(relations) if link.get("Id") == key)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
