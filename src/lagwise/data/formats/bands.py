"""Headers of several rows, as one name for each column: years over months, measures under them, bands over them."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from lagwise.data.cells.spelling import PERIOD_WORD, QUARTER, TOTAL, WEEK, YEAR_LABEL, kind_of, month_number, plain
from lagwise.data.cells.vocabulary import ACTUAL, PLANNED, is_just

Row = Sequence[str | None]
UNDER = "\x1f"  # in a name, between a series and the measure under it
_LOOKED_AT = 24  # rows and columns
_MOST_ROWS = 3  # above or below the periods
_COARSE_PART = rf"(?:{QUARTER}|h)\.? ?[1-4]|[1-4]\.? ?(?:{QUARTER})"
_PART = rf"{_COARSE_PART}|(?:{PERIOD_WORD}|{WEEK}|m)\.? ?[0-9]{{1,2}}"


class Header(NamedTuple):
    names: list[str]
    body: int  # the first row of data


def periods_header(rows: Sequence[Row], lines: Sequence[int]) -> Header | None:
    """Of a table whose periods run across several header rows. `lines` tell which rows touch."""
    found = next(
        ((i, left) for i in range(min(len(rows) - 1, _LOOKED_AT)) if (left := _periods_from(rows, i)) >= 0), None
    )
    if found is None:
        return None
    anchor, left = found
    first = last = anchor
    while (
        anchor - first < _MOST_ROWS and first and lines[first] - lines[first - 1] == 1 and any(rows[first - 1][left:])
    ):
        first -= 1
    while last - anchor < _MOST_ROWS and last + 2 < len(rows) and _is_heading(rows[last + 1][left:], rows[last][left:]):
        last += 1
    bands = [
        row for i, row in enumerate(rows[first : last + 1], first) if i >= anchor or _is_band(row[left:], rows[anchor])
    ]
    if last + 2 < len(rows) and _names_versions(rows[last + 1][left:]):  # too few cells to be a row of names
        last += 1
        bands.insert(0, rows[last])
    if len(bands) == 1:
        return None
    labels = [next(filter(None, cells), "") for cells in zip(*(row[:left] for row in reversed(bands)))]
    return Header(labels + joined([row[left:] for row in bands]), last + 1)


def series_header(rows: Sequence[Row], header: int) -> Header | None:
    """Of a table in which the same names come again under each of several others, one of the two being `header`."""
    for upper in (header - 1, header):
        if upper < 0 or upper + 2 >= len(rows):
            continue
        lower = rows[upper + 1]
        counts = Counter(filter(None, lower))
        left = next((j for j, cell in enumerate(lower) if cell and counts[cell] > 1), 0)
        if left and len(set(lower[left:]) - {None}) > 1 and all(_is_word(cell) for cell in lower[left:] if cell):
            names = joined([rows[upper][left:], lower[left:]], UNDER)
            if (
                rows[upper][left]
                and len(set(names)) == len(names)
                and len(set(filter(None, rows[upper][left:]))) < len(names)
            ):
                return Header(
                    [low or high or "" for high, low in zip(rows[upper][:left], lower[:left])] + names, upper + 2
                )
    return None


def joined(bands: Sequence[Row], separator: str = " ") -> list[str]:
    """A cell of an upper row reaches right, as a merged one does, until the next cell in its row or one above."""
    names, current = [], [""] * len(bands)
    for cells in zip(*bands):
        opened = False
        for depth, cell in enumerate(cells):
            if cell or opened or depth == len(bands) - 1:
                opened |= bool(cell) and cell != current[depth]
                current[depth] = (cell or "").removesuffix(" 00:00:00")
        words = list(filter(None, current))
        names.append(separator.join(words if separator == UNDER else _without_wider_periods(words)))
    return names


def without_repeats(names: list[str]) -> list[str]:
    """Columns between the periods, such as Total or Q1, may come once a year."""
    if len(set(names)) == len(names) or sum(kind_of(name) == "date" for name in names[:_LOOKED_AT]) < 3:
        return names
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(f"{name} ({seen[name]})" if name and seen[name] > 1 and kind_of(name) != "date" else name)
    return distinct


def _without_wider_periods(cells: list[str]) -> list[str]:
    """Neither 2024 over Jan-24 nor Q1 over Jan adds anything. A year comes next to its part."""
    years = [cell for cell in cells if re.fullmatch(YEAR_LABEL, cell)]
    parts = [cell for cell in cells if _is_part(cell) or (cell.isdecimal() and len(cell) < 3)]
    dates = [cell for cell in cells if cell not in parts and kind_of(cell) == "date"]
    others = [cell for cell in cells if cell not in (*years, *parts, *dates)]
    if dates and (dates[-1] not in years or not parts):
        return [dates[-1], *others]
    return [*years[-1:], *parts[-1:], *others]


def _is_part(cell: str) -> bool:
    return bool(month_number(cell) or re.fullmatch(_PART, plain(cell)))


def _periods_from(rows: Sequence[Row], place: int) -> int:
    """The column from which this row names periods, over numbers; -1 if it does not."""
    row = rows[place][:_LOOKED_AT]
    years = [j for j, cell in enumerate(row) if cell and re.fullmatch(YEAR_LABEL, cell)]
    periods = [j for j, cell in enumerate(row) if cell and (kind_of(cell) == "date" or _is_part(cell))]
    below = rows[place + 1][:_LOOKED_AT]
    if len(periods) > 1:
        left = periods[0]
        if left and kind_of(rows[-1][0]) == "date":  # details, such as release dates, over rows of periods
            return -1
    elif years and _is_heading(below[years[0] :], row[years[0] :]):
        left = years[0]
        divided = any(cell and (_is_part(cell) or cell.isdecimal()) for cell in below[left:])
        if not divided and len(years) < 2:
            return -1
    else:
        return -1
    cells = [later[left] or "" for later in rows[place + 1 :][-8:]]
    over_numbers = any(re.match(r"\W{0,2}[0-9]", cell) and kind_of(cell) != "date" for cell in cells) or not any(
        cells[-2:]
    )
    filled = len(_without_totals(row[left:]))
    return left if over_numbers and kind_of(cells[-1]) != "date" and 2 * len({*years, *periods}) >= filled else -1


def _is_heading(cells: Row, above: Row) -> bool:
    """Whether a row under the periods names its columns further, and holds no data."""
    filled = [cell for cell in cells[:_LOOKED_AT] if cell]
    if 3 * len(filled) < 2 * len(cells[:_LOOKED_AT]) or len(filled) < 2:
        return False
    if numbers := [int(cell) for cell in filled if cell.isdecimal()]:
        counts_on = all(later in (earlier + 1, 1) and later != earlier for earlier, later in pairwise(numbers))
        spanned = 4 * len(set(_without_totals(above[:_LOOKED_AT]))) <= len(numbers)  # by years, and not one period each
        return spanned and max(numbers) <= 53 and counts_on
    return all(_is_part(cell) or kind_of(cell) == "date" or _is_word(cell) for cell in filled)


def _without_totals(cells: Row) -> list[str]:
    return [cell for cell in cells if cell and not re.search(TOTAL, cell)]


def _names_versions(cells: Row) -> bool:
    """Whether a row says only which periods are actual and which are planned."""
    return any(cells) and all(is_just(cell, f"{ACTUAL}|{PLANNED}") for cell in set(cells) if cell)


def _is_word(cell: str) -> bool:
    return kind_of(cell) == "text" and not cell[0].isdigit() and plain(cell) != "x"


def _is_band(cells: Row, periods: Row) -> bool:
    """A lone cell above the periods is a title, unless it is their year."""
    distinct = set(filter(None, cells))
    return (
        len(distinct) > 1
        or _names_versions(cells)
        or (any(re.fullmatch(YEAR_LABEL, cell) for cell in distinct) and any(map(_is_part, filter(None, periods))))
    )
