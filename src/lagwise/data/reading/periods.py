"""Labels of periods that need their neighbours to be read: fiscal months, and years or quarters among months."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from lagwise.arrays import Bools
from lagwise.data.cells.distinct import is_text
from lagwise.data.cells.spelling import FISCAL_NAMES, QUARTER, TOTAL, YEAR_LABEL, key_of, kind_of, month_number
from lagwise.data.cells.table import Table, unused
from lagwise.data.options import ReadOptions
from lagwise.data.reading.time_column import TimeColumns
from lagwise.data.wording import counted
from lagwise.errors import InputError

_YEAR = (
    r"(?:fy|cy|gj|year|jahr|ytd) ?'?(?:[0-9]{2}|[0-9]{4})(?:[-/](?:20)?[2-9][0-9])?"
    r"|(?:19|20)[0-9]{2}(?:\.0|年度?|년| ?ytd|[- ]?m13|[-/]20[0-9]{2})?"
)
_GRAINS = (  # from the longest
    rf"(?i)^(?:{_YEAR})(?: ?[*\[(].*)?$",
    r"(?i)(?:^|[^a-z])[hs][12](?:[^0-9]|$)",
    rf"(?i)(?:^|[^a-z])(?:{QUARTER})\.? ?0?[1-4](?:[^0-9]|$)|(?:^|[^0-9])[1-4]\.? ?(?:{QUARTER})"
    r"|^t[1-4][-/ ]|^[0-9]{4}[- ]?t[1-4]$",
)
_FISCAL_MONTH = r"(?i)^(?:(?:fy|gj) ?'?[0-9]{2,4}(?:[-/][0-9]{2,4})?|[0-9]{4}[-/][0-9]{2,4}) [^0-9]{3,}$"
_YEAR_THEN_MONTH = re.compile(r"(?P<prefix>[^0-9]*)(?P<year>[0-9]{2,4})(?P<next>[-/][0-9]{2,4})?\S* (?P<month>\S+)")


def wider_periods(labels: pl.Series) -> Bools:
    """Which of these distinct labels are years, halves or quarters among shorter periods."""
    grains = np.full(len(labels), len(_GRAINS))
    for grain, pattern in enumerate(_GRAINS):
        grains[labels.str.contains(pattern).fill_null(False).to_numpy()] = grain
    counts = np.bincount(grains)
    finest = max(np.flatnonzero(counts >= max(len(labels) / 8, 2)), default=0)  # not a few mistyped ones
    return grains < finest


def calendar_months(labels: Sequence[str], options: ReadOptions) -> dict[str, str]:
    """Labels such as "2024-25 Jan" as 2025-01. Their order shows which month starts the year."""
    found = [match for label in labels if (match := _YEAR_THEN_MONTH.fullmatch(label)) and month_number(match["month"])]
    pairs = [(match["year"], month_number(match["month"]) or 0) for match in found]
    jumps = [(later[1] - earlier[1]) % 12 for earlier, later in pairwise(pairs)]
    if jumps.count(11) > jumps.count(1):  # the newest first
        pairs.reverse()
    in_order = 2 * max(jumps.count(1), jumps.count(11)) > len(jumps)
    wraps = in_order and any(a[0] == b[0] and (a[1], b[1]) == (12, 1) for a, b in pairwise(pairs))
    spanning = any(match["next"] for match in found)
    if not wraps and not spanning and (in_order or not any(match["prefix"] for match in found)):
        return {}
    start = next((b[1] for a, b in pairwise(pairs) if a[0] != b[0] and (b[1] - a[1]) % 12 == 1), pairs[0][1])
    example = found[0][0]
    if start == 1 or not in_order:
        raise InputError(
            f"Months such as {example} lie in two calendar years, and their order does not show which comes first. "
            "Put them in order, or write them like Jan 2024."
        )
    if not spanning and not options.fiscal_year:
        raise InputError(
            f"Months such as {example} do not tell their year, since the fiscal year runs over New Year. Add "
            "--fiscal-year ends if it is named for the year that it ends in, or else --fiscal-year starts."
        )
    months = {}
    for match in found:
        month, year = month_number(match["month"]) or 0, int(match["year"])
        year += 2000 if year < 100 else 0
        year -= 1 if options.fiscal_year == "ends" and not match["next"] else 0
        months[match[0]] = f"{year + (month < start)}-{month:02}"
    return months


def with_plain_periods(table: Table, time: TimeColumns, options: ReadOptions) -> tuple[Table, pl.DataFrame | None]:
    """The table with one kind of period in its time columns, and any rows of longer periods that it had."""
    if list(time) == ["year", "month"]:
        return _with_calendar_years(table, time["year"], time["month"], options), None
    if list(time) == ["year", "period"]:
        labels = table.frame.select(pl.concat_str(time.values(), separator=" ")).to_series()
        distinct, codes = Table(labels.to_frame(), table.lines).distinct_rows([labels.name])
    elif list(time) == ["time"] and is_text(table.frame[time["time"]]):
        distinct, codes = table.distinct_rows([time["time"]])
        if distinct.to_series().str.contains("^[0-9]{4}-[0-9]{2}-[0-9]{2}").all():
            return table, None
        if (dated := _with_years(table, time["time"], distinct.to_series(), options)) is not table:
            table, (distinct, codes) = dated, dated.distinct_rows([time["time"]])
    else:
        return table, None
    wider = wider_periods(distinct.to_series())[codes]
    if not wider.any():
        return table, None
    remark = f"left out {counted(int(wider.sum()), 'row')} of longer periods"
    return table.keep(~wider).remarking(remark), table.frame.filter(wider)


def with_outline_split(table: Table) -> Table:
    """A pivot may list each series and then its dates, or each date and then its series, down its first column."""
    column = table.frame.to_series(0)
    if not table.typed or not is_text(column) or table.frame.width < 2:
        return table
    first, second = (kind_of(column[row]) for row in (0, min(1, table.height - 1)))
    if {first, second} != {"text", "date"}:
        return table
    distinct, codes = table.distinct_rows([column.name])
    cells = distinct.to_series()
    outer = np.array([kind_of(cell) == first for cell in cells])[codes]
    outer |= cells.str.contains(TOTAL).fill_null(False).to_numpy()[codes]
    if outer.sum() < 2 or 2 * len(np.unique(codes[~outer])) > (~outer).sum():  # the inner labels come again
        return table
    labels = column.cast(pl.String)
    groups = labels.set(pl.Series(~outer), None).forward_fill()
    series, dates = (groups, labels) if first == "text" else (labels, groups)
    frame = table.frame.with_columns(series).insert_column(1, dates.alias(unused("date", table.frame.columns)))
    return replace(table, frame=frame).keep(~outer).remarking(f"left out {counted(int(outer.sum()), 'row')} of totals")


def is_outline_of_years(table: Table, name: str) -> bool:
    """Whether a column lists each year and then its months, as a pivot does."""
    cells = table.frame[name].head(3).cast(pl.String).fill_null("").to_list()
    return len(cells) == 3 and bool(re.fullmatch(YEAR_LABEL, cells[0])) and bool(month_number(cells[2]))


def _with_years(table: Table, name: str, distinct: pl.Series, options: ReadOptions) -> Table:
    outlined = is_outline_of_years(table, name)
    if not outlined and not distinct.str.contains(_FISCAL_MONTH).any():
        return table
    labels = table.frame[name].cast(pl.String)
    if outlined:
        is_year = labels.str.contains(f"^(?:{YEAR_LABEL})$")
        labels = labels.zip_with(is_year, labels.set(~is_year, None).forward_fill() + " " + labels)
    months = calendar_months(labels.drop_nulls().unique(maintain_order=True).to_list(), options)
    return replace(table, frame=table.frame.with_columns(labels.replace(months) if months else labels))


def _with_calendar_years(table: Table, year: str, month: str, options: ReadOptions) -> Table:
    fiscal = key_of(year) in FISCAL_NAMES
    if not fiscal and not re.search("(?i)fy|[0-9][-/][0-9]", str(table.frame[0, year])):
        return table
    years, names = (table.frame[name].cast(pl.String).str.replace(r"\.0$", "") for name in (year, month))
    labels = "FY" + years.str.replace("^[^0-9]*", "") + " " + names
    if not (months := calendar_months(labels.drop_nulls().unique(maintain_order=True).to_list(), options)):
        return table
    return replace(table, frame=table.frame.with_columns(labels.replace(months).str.head(4).alias(year)))
