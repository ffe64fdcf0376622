"""Finding the column, or the columns, that say when a row is."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.calendar import Edge
from lagwise.data.cells import spelling
from lagwise.data.cells.dates import DateReader, names_dates
from lagwise.data.cells.distinct import distinct, is_text
from lagwise.data.cells.numbered import period_number
from lagwise.data.cells.spelling import DOTTED_MONTH, PART_NAMES, TOTAL, YEAR_NAMES, key_of, month_number
from lagwise.data.cells.table import Table
from lagwise.data.cells.vocabulary import ORDER, says
from lagwise.data.wording import Place, counted, listed, quoted
from lagwise.errors import InputError

TimeColumns = dict[str, str]  # a role ("time", "clock", "year", "month" and so on) -> its column

_NO_DATE = f"{TOTAL}|^[^0-9]*$"


@dataclass(frozen=True)
class Times:
    """The time of row i is entries[codes[i]]."""

    name: str
    entries: pl.Series  # distinct and sorted
    codes: Ints
    place: Place
    texts: pl.Series  # each entry as the user wrote it
    marks: Edge | None = None

    @property
    def numbered(self) -> bool:
        """Whether the entries are periods numbered within years."""
        if self.texts.dtype != pl.String or not self.entries.dtype.is_integer():
            return False
        return period_number(self.texts[0]) == self.entries[0]

    def first(self, flags: Bools) -> str:
        """The place and text of the first row whose entry is flagged."""
        row = int(flags[self.codes].argmax())
        text = self.texts[int(self.codes[row])]
        return self.place(row) + ("" if text is None else f": {quoted(text)}")


def find_time(table: Table, given: str | None, taken: set[str]) -> TimeColumns:
    """Empty if the table has no time column."""
    free = [name for name in table.frame.columns if name not in taken]
    if not given and "ds" in free:
        return {"time": "ds"}
    if given:
        time = table.require(given, "--time")
        parts = _parts(table, free) if key_of(time) in spelling.CALENDAR_NAMES else {}
        return parts if time in parts.values() and key_of(time) not in YEAR_NAMES else _with_clock(table, time, free)
    if dates := [name for name in free if _holds_dates(table, name)]:
        only_years = all(key_of(name) in YEAR_NAMES for name in dates)  # such as 2024-25
        return (only_years and _parts(table, free)) or _with_clock(table, _finest(table, dates), free)
    if parts := _parts(table, free):
        return parts
    numbers = [name for name in free if table.kind(name) == "number"]
    for is_time in (_named_date, _named_period, _packed_dates, is_counter, _leading_steps):
        # The last column of numbers is left for the value.
        if (len(numbers) > 1 or taken) and (found := [name for name in numbers if is_time(table, name)]):
            return _with_clock(table, found[0] if is_time is is_counter else _finest(table, found), free)
    if named := [
        name for name in free if names_dates(name) and table.kind(name) != "blank" and len(table.frame.columns) > 1
    ]:
        return {"time": named[0]}  # reading it will say what is wrong
    return {}


def without_totals(table: Table, columns: TimeColumns) -> Table:
    """Leave out the rows that have no date, and are labelled as totals or are the sum of other rows."""
    texts = [name for name in columns.values() if is_text(table.frame[name])]
    wordy = [name for name in texts if name != columns.get("month") or table.kind(name) != "text"]
    mentioned = (
        table.distinct_rows([name])[0].to_series().str.contains(_NO_DATE if name in wordy else TOTAL).any()
        for name in texts
    )
    if not any(table.frame[name].null_count() for name in columns.values()) and not any(mentioned):
        return table
    labels = [pl.col(column.name).cast(pl.String) for column in table.frame if is_text(column)]
    cells = [pl.col(name).cast(pl.String) for name in columns.values()]
    undated = pl.any_horizontal(cell.is_null() | cell.str.contains(TOTAL) for cell in cells)
    named = pl.any_horizontal(False, *(label.str.contains(TOTAL) for label in labels))
    totals = table.frame.select((named & undated).fill_null(False)).to_series().to_numpy()
    if table.typed and len(columns) == 1:
        totals = totals | _sums_of_rows(
            table, table.frame.select(cells[0].str.contains(_NO_DATE).fill_null(True)).to_series().to_numpy()
        )
    if not totals.any() or totals.all():
        return table
    return table.keep(~totals).remarking(f"left out {counted(int(totals.sum()), 'row')} of totals")


def _sums_of_rows(table: Table, undated: Bools) -> Bools:
    """Those undated rows that add up all the dated ones, or the two or more since the undated row before."""
    found, rows = np.zeros(table.height, np.bool_), np.flatnonzero(undated)
    several = np.diff(rows, prepend=-1) > 2
    for name in table.frame.columns:
        if table.kind(name) == "number" and len(rows) and not spelling.named_like_id(name):
            digits = table.frame[name].cast(pl.String).str.replace_all("[^-0-9.,]", "")
            for mark, group in ((".", ","), (",", ".")):
                plain = digits.str.replace_all(group, "", literal=True).str.replace(mark, ".", literal=True)
                numbers = plain.cast(pl.Float64, strict=False).fill_null(0).to_numpy()
                running = np.cumsum(np.where(undated, 0, numbers))
                whole, part = (
                    np.isclose(numbers[rows], sums, rtol=1e-9)
                    for sums in (running[-1], np.diff(running[rows], prepend=0))
                )
                found[rows] |= (whole | (part & several)) & (numbers[rows] != 0)
    return found


def read_times(table: Table, columns: TimeColumns, reader: DateReader) -> Times:
    names = list(columns.values())
    parts, codes = table.distinct_rows(names)
    texts = parts.to_series() if len(names) == 1 else _joined(parts, columns)
    name = columns.get("time") or "date"
    marks: Edge | None = "start" if table.of_periods else spelling.edge_named(name)
    return parsed(Times(name, texts, codes, lambda row: table.place(row, " and ".join(names)), texts, marks), reader)


def parsed(raw: Times, reader: DateReader) -> Times:
    """Turn entries as they were written into times."""
    times = replace(reader, first=raw.first, name=raw.name).read(raw.entries)
    if raw.marks is None and raw.texts.dtype == pl.String:
        raw = replace(raw, marks=spelling.edge_named(raw.texts[0]))
    if times is raw.entries or (np.diff(times.to_physical().to_numpy()) > 0).all():
        return replace(raw, entries=times)
    entries, places = distinct(times)
    written = np.empty(len(entries), np.int64)
    written[places] = np.arange(len(places))
    return replace(raw, entries=entries, codes=places[raw.codes], texts=raw.texts.gather(written))


def whole_numbers(table: Table, name: str) -> bool:
    return all(
        re.fullmatch(r"-?[0-9]+(?:\.0)?", cell) or spelling.kind_of(cell) != "number" for cell in table.sample(name)
    )


def is_counter(table: Table, name: str) -> bool:
    """Whether a column numbers the rows, of the table or of each series."""
    if table.frame.height < 3 or not whole_numbers(table, name):
        return False
    numbers = _plain_numbers(table.frame[name])
    if len(numbers) < 3 or numbers.min() not in (0, 1):
        return False
    jumps = np.diff(numbers)
    runs_on = ((jumps == 1) | (numbers[1:] == numbers.min())).all() and (jumps == 1).mean() > 0.7
    return bool(runs_on or (numbers.max() - numbers.min() + 1 == len(numbers) == len(np.unique(numbers))))


def _holds_dates(table: Table, name: str) -> bool:
    if table.kind(name) != "number":
        return table.kind(name) == "date" and not (is_text(table.frame[name]) and spelling.named_like_id(name))
    # Months such as 2024.01 pass for numbers.
    expected = names_dates(name) or (name == table.frame.columns[0] and table.frame.width > 1)
    shape = DOTTED_MONTH if expected else spelling.SAP_PERIOD
    return (expected or is_text(table.frame[name])) and all(re.fullmatch(shape, cell) for cell in table.sample(name))


def _named_date(table: Table, name: str) -> bool:
    return names_dates(name) and key_of(name) not in spelling.CALENDAR_NAMES and key_of(name) != "data"


def _named_period(table: Table, name: str) -> bool:
    return key_of(name) in spelling.STEP_NAMES | YEAR_NAMES.union(*PART_NAMES.values())


def _packed_dates(table: Table, name: str) -> bool:
    """Numbers such as 2024, 202401 and 20240131, or Excel's day numbers."""
    shape = r"(?:1[89]|2[01])[0-9]{2}(?:[0-5][0-9]){0,5}(?:\.0)?|[2-5][0-9]{4}"
    return all(re.fullmatch(shape, cell) for cell in table.sample(name)) and _advances(table, name)


def _leading_steps(table: Table, name: str) -> bool:
    return name == table.frame.columns[0] and _advances(table, name)


def _advances(table: Table, name: str) -> bool:
    """Whether most of a column's distinct numbers are evenly spaced."""
    numbers = np.unique(_plain_numbers(table.frame[name].unique()))
    jumps = np.diff(numbers[np.abs(numbers) < 1e18])
    even = len(jumps) > 1 and (np.abs(jumps / np.median(jumps) - 1) < 0.12).mean() >= 0.7
    return bool(even) and not spelling.named_like_id(name)


def _plain_numbers(column: pl.Series) -> Floats:
    return (
        (column.cast(pl.String) if is_text(column) else column).cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    )


def _finest(table: Table, names: list[str]) -> str:
    """Of several time columns, the one that the others merely sum up, as a month does a date."""
    if len(names) == 1:
        return names[0]
    if len(ordered := [name for name in names if says(name, ORDER)]) == 1:  # not the day that it was sent or due
        return ordered[0]
    counts = {name: table.frame[name].n_unique() for name in names}
    best, second, *_ = sorted(names, key=counts.__getitem__, reverse=True)
    if 2 * counts[second] > counts[best] or table.frame.select(names).n_unique() > counts[best]:
        raise InputError(f"The columns {listed(names)} could each be the time. Choose one with --time.")
    return best


def _with_clock(table: Table, time: str, free: list[str]) -> TimeColumns:
    """Add a separate time of day, if the dates have none."""
    hours = table.named(PART_NAMES["hour"])
    clocks = [name for name in free if name != time and (name in hours or table.kind(name) == "clock")]
    if (
        not clocks
        or table.kind(time) != "date"
        or any(re.search("[0-9]:[0-9]", cell.partition(" 00:00:00")[0]) for cell in table.sample(time))
    ):
        return {"time": time}
    return {"time": time, "clock" if table.kind(clocks[0]) == "clock" else "hour": clocks[0]}


def _parts(table: Table, free: list[str]) -> TimeColumns:
    """A year and what divides it, each in a column of its own."""
    found = {
        role: names[0]
        for role, keys in ({"year": YEAR_NAMES} | PART_NAMES).items()
        if (names := [name for name in table.named(keys) if name in free])
    }
    if "month" not in found:
        texts = (name for name in free if table.kind(name) == "text")
        if month := next((name for name in texts if all(map(month_number, table.sample(name)))), None):
            found["month"] = month
    if "year" in found and len(found) == 1 + ("day" in found):
        found |= _part_of_year(table, [name for name in free if name != found["year"]])
    if "year" not in found or any(table.kind(name) == "date" for role, name in found.items() if role != "year"):
        return {}
    if key_of(found["year"]) in spelling.FISCAL_NAMES and "month" in found and table.kind(found["month"]) == "number":
        return {"year": found["year"], "period": found["month"]}
    if (
        "day" in found
        and table.kind(found["day"]) == "text"
        and not any(map(str.isdigit, "".join(table.sample(found["day"]))))
    ):
        del found["day"]  # the day of the week
    chains = (("month", "day", "hour", "minute"), ("week",), ("quarter",), ("ordinal", "hour"), ("period",))
    for chain in chains if "week" not in found or "day" in found else chains[1:]:
        present = [role for place, role in enumerate(chain) if all(earlier in found for earlier in chain[: place + 1])]
        if present:
            return {role: found[role] for role in ("year", *present)}
    return {}


def _part_of_year(table: Table, free: list[str]) -> TimeColumns:
    """A column that counts the days of the year, or its numbered periods."""
    for name in free:
        if table.kind(name) == "number" and whole_numbers(table, name) and not spelling.named_like_id(name):
            numbers = _plain_numbers(table.frame[name].unique())
            counts_days = len(numbers) in (365, 366) and (numbers.min(), numbers.max()) == (1, len(numbers))
            if counts_days or key_of(name) in spelling.ORDINAL_NAMES | PART_NAMES["day"]:
                return {"ordinal": name}
    periods = (name for name in table.named(spelling.PERIOD_NAMES) if name in free)
    shape = r"[^0-9]{0,8}[0-9]{1,3}(?:\.0)?"
    return next(({"period": name} for name in periods if all(re.fullmatch(shape, c) for c in table.sample(name))), {})


def _joined(parts: pl.DataFrame, columns: TimeColumns) -> pl.Series:
    """The parts of each time as one text."""
    text = {role: pl.col(name).cast(pl.String).str.replace(r"\.0$", "") for role, name in columns.items()}
    digits = {role: cell.str.replace_all(r"^\D+|\D+$", "") for role, cell in text.items()}
    if "time" in columns:
        pieces = [text["time"].str.replace(r" 00:00:00\.?0*$", "")]
    elif "period" in columns:
        number = digits["period"].str.strip_chars_start("0").str.zfill(2)
        named = pl.when(text["period"].str.contains("^[0-9]")).then("P" + number).otherwise(text["period"])
        pieces = [text["year"], pl.lit(" "), named]
    elif "ordinal" in columns:
        written = pl.format("{}-{}", digits["year"], digits["ordinal"])
        pieces = [written.str.to_date("%Y-%j", strict=False).cast(pl.String).fill_null(pl.format("day {}", written))]
    else:
        pieces = [digits["year"]]
        pieces += [pl.lit(mark) + digits[role] for role, mark in (("quarter", "-Q"), ("week", "-W")) if role in columns]
        pieces += [pl.lit("-") + text[role] for role in ("month", "day") if role in columns]
    if "clock" in columns:
        pieces.append(pl.lit(" ") + text["clock"].str.replace(f"^{spelling.EXCEL_DAY_ZERO} ", ""))
    if "hour" in columns:
        pieces.append(
            pl.format(" {}:{}", digits["hour"], digits["minute"].str.zfill(2) if "minute" in columns else pl.lit("00"))
        )
    return parts.select(pl.concat_str(pieces)).to_series()
