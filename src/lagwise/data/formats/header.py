"""Finding the table in a sheet of cells: under any title, over any footnotes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from lagwise.data.cells.spelling import (
    CALENDAR_NAMES,
    DATE_NAMES,
    NUMBERED_PERIOD,
    PERIOD_WORD,
    QUARTER,
    SAP_PERIOD,
    TOTAL,
    WEEK,
    YEAR_LABEL,
    Kind,
    key_of,
    kind_of,
    month_number,
    plain,
)
from lagwise.data.cells.table import Table, distinct_names, unused
from lagwise.data.formats.bands import periods_header, series_header, without_repeats
from lagwise.data.wording import quoted
from lagwise.errors import InputError

Row = Sequence[str | None]
TOP_ROWS, LEFT_COLUMNS = 100, 24  # what is looked at to find the header
_DATA = ("number", "date", "clock")
_MOST_FOOTNOTES = 20
_STACKED_ROWS = 32


def cleaned(cells: pl.Expr) -> pl.Expr:
    """Without padding, invisible marks or Excel's guard ="007", so that ids which look alike are alike."""
    visible = cells.str.replace_all(r"[\x00\u200b\ufeff]", "").str.normalize("NFC").str.strip_chars()
    return visible.str.replace('^="(.*)"$', "$1").replace("", None)


def table_in(cells: Table) -> Table:
    """Name the columns of a sheet of text, and leave out what surrounds the table."""
    frame = cells.frame.select(cleaned(pl.all()))
    cells = replace(cells, frame=frame.select(column for column in frame if column.null_count() < len(column)))
    if not cells.frame.width:
        raise InputError("The table is empty. Check that the export finished.")
    filled = cells.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy(writable=True)
    top = np.flatnonzero(filled)[:TOP_ROWS]
    header, body = find_header(cells.frame[top, :LEFT_COLUMNS].rows())
    rows = cells.frame[top[:_STACKED_ROWS]].rows()
    stacked = periods_header(rows, top.tolist()) or (None if header is None else series_header(rows, header))
    if stacked:
        names, body = distinct_names(without_repeats(stacked.names)), stacked.body
    elif header is None:
        names = distinct_names([""] * cells.frame.width) if cells.frame.width > 1 else ["y"]
        cells = cells.remarking("no header")
    else:
        own, upper = (cells.frame.row(int(top[row])) for row in (header, max(header - 1, 0)))
        totals = [cell if cell and re.search(TOTAL, cell) else "" for cell in upper]  # a pivot names them a row higher
        names = distinct_names(without_repeats([name or total for name, total in zip(own, totals)]))
    if key_of(names[0]) == "title" and header is not None and body > header + 2:  # the first of the file's details
        names[0] = unused("date", names)
    start = int(top[body]) if body < len(top) else len(filled)
    if body > (header is not None):
        cells = cells.remarking(f"the data start on {cells.row_word.lower()} {cells.lines[0] + start}")
    if cells.frame.width == 1:  # an empty line in a lone column is a missing value
        filled[: np.flatnonzero(filled)[-1]] = True
    filled[:start] = False
    return _without_footnotes(
        replace(cells, frame=cells.frame.rename(dict(zip(cells.frame.columns, names)))).keep(filled)
    )


def find_header(rows: Sequence[Row]) -> tuple[int | None, int]:
    """Among rows that are not empty, the header if there is one, and the first row of data."""
    kinds = [[kind_of(cell) for cell in row] for row in rows]
    columns = list(zip(*kinds[len(rows) // 2 :]))
    data = [j for j, column in enumerate(columns) if sum(map(column.count, _DATA)) >= max(column.count("text"), 1)]
    if not data:
        return max(range(len(rows)), key=lambda i: sum(map(bool, rows[i]))), 1
    # Every row of data has a date or number in the key column, and no header has.
    key = max(
        data,
        key=lambda j: (columns[j].count("date") > columns[j].count("number"), all(map(_DATA.__contains__, columns[j]))),
    )
    filled = [[row[j] for j in data] for row in kinds]
    first = next((i for i, row in enumerate(filled) if _is_data(row) and kinds[i][key] in _DATA), len(rows))
    above = range(min(first + 1, len(rows)))
    if data[0] == key == 0 and "date" in columns[0]:  # dates in the file's details are no header
        above = range(max(first - 1, 0), len(above))
    header = next((i for i in above if _heads_periods([rows[i][j] for j in data], [columns[j] for j in data])), None)
    if header is None:
        used = sum(any(kind != "blank" for kind in column) for column in columns)
        wide_enough = (i for i in range(first) if 2 * sum(map(bool, rows[i])) >= used + (used > 2))
        headers = [i for i in wide_enough if kinds[i][key] in ("text", "blank")]
        if not headers:
            return None, next((i for i in range(above.stop) if kinds[i][key] not in ("text", "blank")), 0)
        header = max(headers, key=lambda i: (_likeness(rows[i], kinds[i]), i))
    body = header + 1
    if body < len(rows) - 1:
        worded = (
            "text" in filled[body]
            and set(filled[body]) <= {"text", "blank", "missing"}
            and kinds[body][key] != "missing"
        )
        if worded or (set(kinds[body]) <= {"blank", "missing"} and len(columns) > 1):
            body += 1  # a row of units
    details = [i for i in range(body, first) if kinds[i][key] == "text" and "number" not in filled[i]]
    return header, details[-1] + 1 if details and first < len(rows) else body


def period_names(names: Sequence[str | None]) -> list[str]:
    """Those of the column names that stand for periods."""
    given = [name for name in names if name]
    if len(dates := [name for name in given if kind_of(name) == "date"]) > 0:
        return dates
    if len(sap := [name for name in given if re.fullmatch(SAP_PERIOD, name)]) > 1:
        return sap
    if len(fiscal := [name for name in given if re.fullmatch(YEAR_LABEL, name) and not name[0].isdigit()]) > 1:
        return fiscal
    numbers = [name for name in given if re.fullmatch(r"[0-9]{1,8}|[0-9]{4}\.[0-9]{1,2}", name)]
    if 3 * sum(len(name) == 4 for name in numbers) < sum(len(name) in (6, 7) for name in numbers):
        numbers = [name for name in numbers if len(name) != 4]  # years among their months
    values = sorted(map(float, numbers))
    dated = len({len(name.partition(".")[0]) for name in numbers}) == 1 and all(
        re.fullmatch(r"(?:19|20)[0-9]{2}(?:\.?[0-5]?[0-9](?:[0-3][0-9])?)?|[34][0-9]{4}", name) for name in numbers
    )
    jumps = [later - earlier for earlier, later in pairwise(values)]
    regular = (
        bool(jumps) and min(jumps) > 0 and sum(abs(jump / jumps[0] - 1) < 0.12 for jump in jumps) >= 0.7 * len(jumps)
    )
    ordered = [float(name) for name in numbers] in (values, values[::-1])
    if regular and ordered and (dated or (len(numbers) > 3 and values[0] <= 1 and set(jumps) == {1})):
        return numbers
    numbered = [name for name in given if re.search(NUMBERED_PERIOD, name)]
    return numbered if len(numbered) > 3 else []


def parts_of_year(names: Sequence[str]) -> dict[str, str]:
    """The column names that are months or quarters without a year, each with what follows the year in its date."""
    if len(months := {name: f"-{number}" for name in names if (number := month_number(name))}) > 3:
        return months
    if (numbers := [name for name in names if name.isdecimal()]) and list(map(int, numbers)) == list(range(1, 13)):
        return {name: f"-{name}" for name in numbers}
    for letter, word in (("P", PERIOD_WORD), ("W", WEEK)):
        matches = {name: re.fullmatch(rf"(?:{word})\.? ?([0-9]{{1,2}})", plain(name)) for name in names}
        if len(numbered := {name: f" {letter}{match[1]:0>2}" for name, match in matches.items() if match}) > 3:
            return numbered
    quarters = {name: re.fullmatch(f"(?:{QUARTER}) ?([1-4])|([1-4]) ?(?:{QUARTER})", plain(name)) for name in names}
    found = {name: f"-Q{match[1] or match[2]}" for name, match in quarters.items() if match}
    return found if len(found) == 4 else {}


def _heads_periods(cells: Row, below: Sequence[Sequence[Kind]]) -> bool:
    """Dates across a row, over columns of numbers."""
    periods = set(period_names(cells))
    over_numbers = sum(cell in periods and _holds_no_dates(column) for cell, column in zip(cells, below))
    alone = len(cells) == 1 and kind_of(cells[0]) == "date"  # as in an update
    return over_numbers >= max(1 if alone else 2, len(cells) / 2)


def _holds_no_dates(column: Sequence[Kind]) -> bool:
    """But for its header, which in a short table is among the rows that are looked at."""
    return "date" not in column or (column.count("date") == 1 and "number" in column[column.index("date") :])


def _is_data(kinds: Sequence[Kind]) -> bool:
    return "text" not in kinds and sum(kind in _DATA for kind in kinds) >= min(2, len(kinds))


def _likeness(row: Row, kinds: Sequence[Kind]) -> tuple[int, int, bool, bool]:
    """How much a row is like a header, beside group names, units and details of the export."""
    names = {cell for cell in row if cell and cell[0] not in "([#"}
    return (
        len(names),
        -sum(kind in _DATA for kind in kinds),
        any(key_of(name) in DATE_NAMES | CALENDAR_NAMES for name in names),
        key_of(row[0] or "") == "title",
    )


def _without_footnotes(table: Table) -> Table:
    """Leave out last rows that hold nothing but one remark."""
    if table.frame.width < 2:
        return table
    count = 0
    for place, row in enumerate(table.frame.tail(_MOST_FOOTNOTES).reverse().iter_rows(), 1):
        if not any(row[1:]) and kind_of(row[0]) == "text":
            count = place
        elif len(row) < 5 or any(row[2:]) or kind_of(row[1]) != "text":  # nor a mark and its meaning, under a remark
            break
    if not count:
        return table
    first = table.frame.height - count
    remark = f"left out {quoted(table.frame[first, 0])}{' and what follows' * (count > 1)} below the table"
    return table.keep(np.arange(table.frame.height) < first).remarking(remark)
