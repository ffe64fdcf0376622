"""Telling from their content which columns hold ids and which hold values."""

import re
from dataclasses import replace

import polars as pl

from lagwise.data.cells.spelling import CALENDAR_NAMES, NOTE_NAMES, named_like_id
from lagwise.data.cells.table import Table
from lagwise.data.cells.vocabulary import DOCUMENT, PRODUCT, says
from lagwise.data.reading.time_column import is_counter, whole_numbers
from lagwise.data.wording import listed
from lagwise.errors import InputError

_MANY_TIMES = 12


def split_columns(table: Table, free: list[str], has_value: bool) -> tuple[list[str], list[str]]:
    """Those of the `free` columns that might be ids, and those that might be values."""
    aside = table.named(NOTE_NAMES | CALENDAR_NAMES)
    numbers = [name for name in free if table.kind(name) == "number" and not _zero_padded(table, name)]
    labels = [name for name in free if name not in numbers + aside and _is_label(table, name)]
    values = [name for name in numbers if name not in aside and not re.fullmatch("Unnamed: [0-9]+", name)]
    unlike_ids = [name for name in values if not named_like_id(name)]
    values = unlike_ids if unlike_ids or has_value else [name for name in values if not whole_numbers(table, name)]
    labels += [name for name in numbers if name not in values + aside and named_like_id(name)]
    if has_value or len(values) > 1:
        values = [name for name in values if not is_counter(table, name)] or ([] if has_value else values)
    return labels, values


def choose_ids(table: Table, labels: list[str], numbers: list[str], times: list[str], combining: bool) -> list[str]:
    """The labels that tell series apart, not those that describe single rows; then numbers, if those are needed too.

    If rows are to be combined, several may share a series and a time.
    """
    whole = table.sample_of or table
    height = whole.height

    def count(names: list[str]) -> int:
        return whole.count(names) if names else 1

    def tell_rows_apart(names: list[str]) -> bool:
        return count(names) * periods >= height and count(names + times) == height

    counts = {name: count([name]) for name in labels}
    periods = count(times)
    ids = [
        name
        for name in labels
        if counts[name] <= max(height / 2, 1) or (periods * counts[name] < 2 * height and periods < height)
    ]
    if combining and periods >= _MANY_TIMES:
        ids = [name for name in ids if not _numbers_documents(name, counts[name], count([name, *times]), periods)]
    for name in sorted(ids, key=counts.__getitem__, reverse=True):
        blanks = whole.blanks(name)
        if blanks or not (combining or counts[name] == 1 or named_like_id(name)):
            others = [other for other in ids if other != name]
            if (blanks or count(others) < count(ids)) and tell_rows_apart(others):
                ids = others
    if combining and len(ids) > 1 and periods >= _MANY_TIMES and height < 4 * count(ids):
        raise InputError(
            f"The columns {listed(ids)} together would make {count(ids):,} series of a few rows each. Name those that "
            f'tell your series apart with --id, such as --id "{min(ids, key=counts.__getitem__)}", or --id "" for '
            "one total."
        )
    codes = [] if combining else [name for name in numbers if whole_numbers(table, name)]
    if codes and not tell_rows_apart(ids):
        codes.sort(key=lambda name: count([name]))
        trials = [[name] for name in codes] + [codes[:size] for size in range(2, len(codes) + 1)]
        for extra in trials:
            if count(ids + extra) * periods <= 2 * height and tell_rows_apart(ids + extra):
                ids += extra
                break
    return [name for name in table.frame.columns if name in ids]


def with_ids_alike(table: Table, ids: list[str], times: list[str], combining: bool) -> Table:
    """An id that is now and then typed otherwise, such as leeds or Leeds. for Leeds, is not another series."""
    labels, mended = table.distinct_rows(ids)[0], table
    for name in ids:
        texts = labels[name].drop_nulls().unique() if labels[name].dtype == pl.String else pl.Series([""])
        keys = texts.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
        if keys.n_unique() == len(keys):
            continue
        counts = table.frame[name].cast(pl.String).alias("text").value_counts(name="rows")
        counts = counts.join(pl.DataFrame({"text": texts, "key": keys}), "text").sort("rows", "text")
        slips = counts.with_columns(usual=pl.col("text").last().over("key")).filter(
            5 * pl.col("rows") <= pl.col("rows").max().over("key")
        )
        frame = mended.frame.with_columns(pl.col(name).cast(pl.String).replace(slips["text"], slips["usual"]))
        if slips.height and (combining or frame.select(*ids, *times).n_unique() == table.count([*ids, *times])):
            examples = [f"{text} as {usual}" for text, usual in slips.select("text", "usual").head(3).rows()]
            remark = f"read {listed(examples, slips.height)}"
            mended = replace(mended, frame=frame).remarking(remark)
    return mended


def _numbers_documents(name: str, count: int, dated_count: int, periods: int) -> bool:
    """An order or invoice is over within a day or two, and a series is not."""
    brief = dated_count <= 2.5 * count and count >= _MANY_TIMES
    return (brief and not says(name, PRODUCT)) or (
        says(name, DOCUMENT) and 10 * count > periods and dated_count < 10 * count
    )


def _is_label(table: Table, name: str) -> bool:
    return table.kind(name) in ("text", "number") or (table.kind(name) == "date" and named_like_id(name))


def _zero_padded(table: Table, name: str) -> bool:
    """Codes such as 007."""
    cells = table.sample(name)
    return any(re.fullmatch("0[0-9]+", cell) for cell in cells) and whole_numbers(table, name)
