"""Tables that hold several measures or versions, such as units and money, or actuals and a budget."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from lagwise.data.cells.distinct import is_text
from lagwise.data.cells.spelling import TOTAL, YEAR_LABEL, kind_of, plain
from lagwise.data.cells.table import Table, unused
from lagwise.data.cells.vocabulary import ACTUAL, MEASURE_COLUMN, MONEY, PLANNED, QUANTITY, is_just, says
from lagwise.data.formats.bands import UNDER
from lagwise.data.options import ReadOptions
from lagwise.data.reading.periods import calendar_months, wider_periods
from lagwise.data.wording import counted, listed
from lagwise.errors import InputError

_MEASURE = "measure"  # the column that takes what a header says besides the period
_MOST_MEASURES = 30
_LOOKED_AT = 24  # columns
_FOOTNOTE = r"[epr*]|prov\w*|prel\w*|revised|est\w*|.*[0-9].*"


def with_plain_headers(table: Table, options: ReadOptions) -> Table:
    """Columns such as "Jan-24 Qty" and "Budget Jan-24" become periods, and what else they say a column of labels."""
    names = table.frame.columns
    if any(UNDER in name for name in names):
        return _under_series(table)
    if sum(bool(re.search("[0-9]{2}", name)) for name in names) < 3:
        return table
    heads = {name: head for name in names if (head := _period_and_rest(name))}
    if len({period for period, _ in heads.values()}) < 3 or len(heads) < len(names) / 2:
        return table
    wider = wider_periods(pl.Series(periods := list({period for period, _ in heads.values()})))
    longer = {period for period, flag in zip(periods, wider) if flag}
    heads = {name: head for name, head in heads.items() if head[0] not in longer and not says(head[1], "ytd")}
    months = calendar_months(list(dict.fromkeys(period for period, _ in heads.values())), options)
    if not months and not any(rest for _, rest in heads.values()):
        return table
    others = [name for name in names if name not in heads]
    if all(re.fullmatch(YEAR_LABEL, period) for period, _ in heads.values()) and "date" in map(table.kind, others):
        return table  # such as Store 2001 beside a column of dates
    groups: dict[str, dict[str, str]] = {}
    for name, (period, rest) in heads.items():
        if not re.search(TOTAL, rest) or (is_just(rest, MONEY) and rest in _usual(heads)):
            rest = "" if is_just(rest, _FOOTNOTE) else rest
            groups.setdefault(rest, {}).setdefault(months.get(period, period), name)
    if "" in groups and all(says(rest, PLANNED) for rest in groups if rest):
        groups = {rest or "Actual": columns for rest, columns in groups.items()}
    if len(groups) == 1 and plain(options.value or "-") != plain(next(iter(groups))):
        (columns,) = groups.values()
        return replace(table, frame=table.frame.select(*others, **columns))
    return _unstacked(table, others, groups, unused(_MEASURE, others)) if groups else table


def _usual(heads: dict[str, tuple[str, str]]) -> set[str]:
    """What stands under most periods, as a measure named Total would."""
    counts = Counter(rest for _, rest in heads.values())
    return {rest for rest, count in counts.items() if 2 * count > max(counts.values())}


def _period_and_rest(name: str) -> tuple[str, str] | None:
    """The longest run of words at either end of a name that is a period."""
    words = re.split(r"[\s_]+|(?<=[0-9])(?=[ABF]$)", name.strip())
    for count in range(min(len(words), 6), 0, -1):
        for period, rest in ((words[:count], words[count:]), (words[-count:], words[:-count])):
            text = " ".join(period)
            if kind_of(text) == "date" or re.fullmatch(
                f"{YEAR_LABEL}|(?:19|20)[0-9]{{4}}|[0-9]{{2,3}}\\.20[0-9]{{2}}", text
            ):
                return text, " ".join(rest).strip("-:| ")
    return None


def _under_series(table: Table) -> Table:
    """Measures under the name of each series become columns beside a column of those names."""
    pairs = {name: name.split(UNDER) for name in table.frame.columns if UNDER in name}
    others = [name for name in table.frame.columns if name not in pairs]
    if not any(
        says(lower, f"{QUANTITY}|{MONEY}|{ACTUAL}") and len(lower) > 1 and not re.search(TOTAL, lower)
        for _, lower in pairs.values()
    ):
        return replace(table, frame=table.frame.rename({name: " ".join(pair) for name, pair in pairs.items()}))
    groups: dict[str, dict[str, str]] = {}
    for name, (upper, lower) in pairs.items():
        groups.setdefault(upper, {})[lower] = name
    return _unstacked(table, others, groups, unused("series", others))


def _unstacked(table: Table, others: list[str], groups: dict[str, dict[str, str]], label: str) -> Table:
    """The rows once for each group, with its name, and its columns under their new names."""
    frames = [table.frame.select(*others, pl.lit(group).alias(label), **columns) for group, columns in groups.items()]
    lines = np.tile(np.asarray(table.lines), len(frames))
    return replace(table, frame=pl.concat(frames, how="diagonal_relaxed"), lines=lines)


def with_one_measure(table: Table, options: ReadOptions) -> tuple[Table, str | None]:
    """Keep the rows of the measure that --value names, and of actuals; and give its name, if it is no column's."""
    wanted = options.value if options.value and not table.find(options.value) else None
    keyed = [name for name in table.frame.columns[:_LOOKED_AT] if is_just(name, MEASURE_COLUMN)]
    if not (wanted or keyed or table.typed) or table.frame.width < 2:
        return table, None
    given = {"unique_id", *map(table.find, (*(options.id or ()), *(options.regressors or ()), options.time or ""))}
    texts = (column.name for column in table.frame[:, :_LOOKED_AT] if is_text(column) and column.name not in given)
    labels = [name for name in texts if table.kind(name) == "text"]
    chosen = None
    for name in labels:
        distinct = table.distinct_rows([name])[0].to_series().drop_nulls()
        if len(distinct) > _MOST_MEASURES or table.frame.width < 2:
            continue
        entries = distinct.to_list()
        actual = _actuals(entries, name in keyed)
        may_choose = wanted and not chosen and (name in keyed or len(entries) > 1)
        if wanted and may_choose and (named := _entry_named(wanted, entries, actual)):
            table, chosen = _keeping(table, name, named, entries), wanted
        elif len(actual) == 1:
            table = _keeping(table, name, actual[0], entries)
        elif not options.value and _are_measures(entries, name in keyed and (len(labels) > 1 or name == _MEASURE)):
            raise InputError(
                f"The table holds {listed(actual or _in_order(table, name))}, which cannot be added together. Choose "
                f'the one to forecast with --value, or make each a series with --id "{",".join(labels)}".'
            )
    left = [name for name in keyed if name in labels and name in table.frame]
    if wanted and not chosen and left:
        measures = listed(_in_order(table, left[0]))
        raise InputError(f"There is no column or measure {wanted!r} for --value. The measures are {measures}.")
    return table, chosen


def _actuals(entries: list[str], keyed: bool) -> list[str]:
    """The entries that stand for actuals, if others stand for plans."""
    if not any(_is_version(entry, PLANNED, keyed) for entry in entries):
        return []
    return [entry for entry in entries if _is_version(entry, ACTUAL, keyed)]


def _entry_named(wanted: str, entries: list[str], actual: list[str]) -> str | None:
    """The one of that name, or else the only one that contains it, as Sum of Qty does."""
    same = [entry for entry in entries if plain(entry) == plain(wanted)]
    found = same or [entry for entry in actual or _measures(entries) if says(entry, re.escape(plain(wanted)))]
    return found[0] if len(found) == 1 else None


def _in_order(table: Table, name: str) -> list[str]:
    return table.frame[name].drop_nulls().unique(maintain_order=True).to_list()


def _is_version(entry: str, words: str, keyed: bool) -> bool:
    """A lone A or B is a version only among measures, and a product may be called Plan B."""
    if keyed:
        return says(entry, words) if len(entry) > 1 else is_just(entry, words) and entry != "B"
    return len(entry) > 2 and is_just(entry, words)


def _measures(entries: list[str]) -> list[str]:
    return [entry for entry in entries if not re.search(TOTAL, entry)]


def _are_measures(entries: list[str], keyed: bool) -> bool:
    measures = _measures(entries)
    units = [entry for entry in measures if says(entry, QUANTITY)]
    money = [entry for entry in measures if says(entry, MONEY) and entry not in units]
    return len(measures) > 1 and (keyed or bool(units and money and 2 * len(units + money) > len(measures)))


def _keeping(table: Table, name: str, kept: str, entries: list[str]) -> Table:
    others = [entry for entry in entries if entry != kept]
    rows = (table.frame[name].cast(pl.String) == kept).fill_null(False).to_numpy()
    table = table.keep(rows)
    if others:
        table = table.remarking(
            f"left out {listed(others) if len(others) < 6 else counted(len(others), 'other measure')}"
        )
    return replace(table, frame=table.frame.drop(name))
