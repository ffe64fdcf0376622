"""What a blank stands for: the label above it, a period yet to come, or no sale. And codes that stand for a blank."""

from dataclasses import replace

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.batch import Batch
from lagwise.data.cells.spelling import CALENDAR_NAMES, TOTAL, key_of, named_like_id
from lagwise.data.cells.table import Table
from lagwise.data.reading.rows import Rows
from lagwise.data.wording import counted, listed
from lagwise.errors import InputError

_MOST_LABELS = 12  # columns
_FEW_ROWS = 20
_LOW_CODES = (-99, -99.9, -99.99, -888, -999, -999.9, -999.99, -8888, -9999, -9999.9, -9999.99, -99999, -999999)
_HIGH_CODES = (999.9, 9999, 9999.9, 99999, 999999)
_SMALL_COUNT = 20


def with_labels_filled(table: Table, regressors: tuple[str, ...]) -> Table:
    """A label or date that is written once, as in a merged cell, applies to the rows below it."""
    columns = [table.frame.to_series(place) for place in range(min(table.frame.width, _MOST_LABELS))]
    if not any(column.null_count() for column in columns[:-2]):
        return table
    explaining = set(map(table.find, regressors))
    labels = [column for column in columns if column.name not in explaining and _is_label(table, column.name)]
    outer = pl.repeat(False, table.height, eager=True)  # the rows where a group further left begins
    filled = []
    for place, column in enumerate(labels[:-1]):
        above, blank = column.forward_fill(), column.is_null() & ~outer
        inner = any((other.is_not_null() & blank).any() for other in labels[place + 1 :])
        # One blank among many labels, or among a few dates, is more likely a slip.
        usual = 5 * blank.sum() >= table.height or (table.height <= _FEW_ROWS and table.kind(column.name) != "date")
        if inner and usual and column[0] is not None and _written_once(column, outer):
            filled.append(above.zip_with(blank, column))
        outer |= column.is_not_null() & column.ne_missing(above.shift())
    if not filled:
        return table
    remark = f"filled down {listed([column.name for column in filled])}"
    return replace(table, frame=table.frame.with_columns(filled)).remarking(remark)


def _written_once(column: pl.Series, outer: pl.Series) -> bool:
    """Whether no label comes twice in one of the groups that begin at `outer`."""
    cells = pl.DataFrame({"group": outer.cum_sum(), "label": column.cast(pl.String)}).drop_nulls()
    return not cells.filter(~pl.col("label").str.contains(TOTAL)).is_duplicated().any()


def _is_label(table: Table, name: str) -> bool:
    return table.kind(name) in ("text", "date", "clock") or named_like_id(name) or key_of(name) in CALENDAR_NAMES


def last_valued(rows: Rows) -> pl.Series | None:
    """The last time that has a value, if later ones have none in any series."""
    blank = np.isnan(rows.values)
    if rows.timeless or not blank.any() or blank.all():
        return None
    last = int(rows.times.codes[~blank].max())
    return rows.times.entries[last : last + 1] if last + 1 < len(rows.times.entries) else None


def until(rows: Rows, last: pl.Series | None) -> Rows:
    """Without the rows after that time, which has yet to be followed. Their regressors are kept for the forecast."""
    times = rows.times
    if last is None or (count := int(times.entries.search_sorted(last, "right")[0])) == len(times.entries):
        return rows
    later = times.codes >= count
    ahead = _regressors_ahead(rows, later) if rows.regressors else None
    remark = f"left out {counted(len(times.entries) - count, 'last period')} without values"
    # A series with no earlier row keeps one blank, so that the result says why it has no forecast.
    unborn = np.setdiff1d(rows.series[later], rows.series[~later])
    order = np.flatnonzero(later)[np.unique(rows.series[later], return_index=True)[1]]
    kept = np.sort(np.concatenate([np.flatnonzero(~later), order[np.isin(rows.series[order], unborn)]]))
    entries, texts = times.entries[:count], times.texts[:count]
    if not count or entries[-1] != last[0]:  # these rows are only some series of the table
        entries, texts = pl.concat([entries, last]), times.texts[: count + 1]
    rows = rows.take(kept)
    times = replace(rows.times, entries=entries, texts=texts, codes=np.minimum(rows.times.codes, len(entries) - 1))
    return replace(rows, times=times, ahead=ahead, remarks=(*rows.remarks, remark))


def _regressors_ahead(rows: Rows, later: Bools) -> pl.DataFrame:
    times = rows.times
    ids = rows.ids[rows.series[later]].get_columns() if rows.ids.width else []
    columns = [pl.Series(name, column[later]) for name, column in rows.regressors.items()]
    return pl.DataFrame([*ids, times.entries.gather(times.codes[later]).alias(times.name), *columns])


def refuse_levels_only_ahead(rows: Rows) -> None:
    for factor in rows.factors if rows.ahead is not None else ():
        seen = tuple(level for name, level in zip(factor.names, factor.levels) if (rows.regressors[name] > 0).any())
        if seen != factor.levels:
            level = next(level for level in factor.levels if level not in seen)
            raise InputError(factor._replace(levels=seen).never_seen(level))


def without_codes(rows: Rows) -> Rows:
    """Numbers such as -999 that lie far from the rest of their series stand for unknown values."""
    values, found = _decoded(rows.values, rows.series, rows.count)
    regressors = {}
    for name, column in rows.regressors.items():
        regressors[name], more = _decoded(column, rows.series, rows.count)
        found += more
    if not found:
        return rows
    remark = f"took {listed([f'{code:g}' for code in sorted({code for _, code, _ in found})])} for missing"
    return replace(rows, values=values, regressors=regressors, codes=tuple(found), remarks=(*rows.remarks, remark))


def _decoded(values: Floats, series: Ints, count: int) -> tuple[Floats, list[tuple[int, float, int]]]:
    least, most = np.fmin.reduce(values), np.fmax.reduce(values)
    codes = [code for code in (*_LOW_CODES, *_HIGH_CODES) if least <= code <= most]
    if not codes or not len(coded := np.flatnonzero(np.isin(values, codes))):
        return values, []
    rows = np.flatnonzero(np.isin(np.arange(count), series[coded])[series])
    cells = pl.DataFrame({"row": rows, "series": series[rows], "value": values[rows]}).drop_nans()
    value = pl.col("value")
    usual = value.filter(~value.is_in(list(map(float, codes))))
    low, high, kinds = (part.over("series") for part in (usual.min(), usual.max(), usual.n_unique()))
    below = (value < 0) & (
        (low - value > 2 * (high - low)) & (kinds > 2) | (value <= -999) & (low >= 0).fill_null(True)
    )
    above = (value > 0) & (value - high > 5 * (high - low)) & (kinds > 4) & (pl.len().over("series", "value") > 1)
    cells = cells.filter(value.is_in(list(map(float, codes))) & (below | above))
    values = values.copy()
    values[cells["row"].to_numpy()] = np.nan
    return values, cells.group_by("series", "value").len().sort("series", "value").rows()


def may_lack_zeros(batch: Batch, absent: Bools, cells: bool, has_zero: bool) -> Bools:
    """The series that look like sales without their zeros. `cells` says that the absent periods are empty cells."""
    values, counts = batch.values, batch.count(absent)
    sparse = (counts >= 4) & (counts >= 0.15 * batch.lengths)
    if not sparse.any():
        return sparse
    observed = batch.observed
    sparse &= (batch.count(values == 0) == 0) & (10 * batch.count(values > 0) >= 9 * observed) & (observed > 0)
    scattered = batch.count(absent & ~np.roll(absent, 1)) >= 3  # an outage is one stretch
    mostly = scattered & (2 * counts >= batch.lengths)
    if has_zero or (values == 0).any():  # so the table does write its zeros
        return sparse & mostly & cells
    whole = batch.count(values == np.floor(values)) == observed
    small = 2 * batch.count((values > 0) & (values <= _SMALL_COUNT)) > observed
    return sparse & ((whole & (small | scattered | cells)) | (scattered & cells) | mostly)
