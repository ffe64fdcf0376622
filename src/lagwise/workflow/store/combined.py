"""Laying new rows over a history whose periods combine several, so that it equals one reading of all the rows."""

from dataclasses import replace

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Ints
from lagwise.data.batch import Batch
from lagwise.data.calendar import Calendar
from lagwise.data.cells.distinct import distinct
from lagwise.data.days import DAY
from lagwise.data.frequency import finest_calendar
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.data.reading.read import Placed
from lagwise.data.reading.resample import Cadence, cadence_of, covered_by_events, period_starts, spans
from lagwise.errors import InputError
from lagwise.workflow.store.merging import Merged, all_ids, compared, copied, fill_zeros, slots_of, widened
from lagwise.workflow.store.overlap import Late, Overlap, Settled, Totals
from lagwise.workflow.store.recent import (
    KEPT_PERIODS,
    RecentRows,
    edge_instants,
    period_table,
    row_frame,
    rows_since,
    share_times,
)

_EVER = np.iinfo(np.int64).min


def means_zero(options: ReadOptions) -> bool:
    """Whether a period without a row counts as zero."""
    return options.gaps == "zero" or (not options.gaps and bool(options.every) and options.agg in ("sum", "count"))


def merge_combined(
    history: Panel, recent: RecentRows | None, placed: Placed, options: ReadOptions, late: Late, together: Bools
) -> tuple[Merged, RecentRows]:
    """The `together` series keep one last period."""
    calendar = history.calendar
    ids, places, arrivals = all_ids(history.ids, placed.rows.ids)
    sent = row_frame(placed, options)
    if not sent.height:
        raise InputError("The update has no rows up to its origin. Give a later --origin, or none.")
    sent = sent.with_columns(series=arrivals[sent["series"].to_numpy()])
    recent = recent or RecentRows.none(sent.drop("row"), calendar, history.batch)
    old, recent = _with_newcomers(history.batch, recent, places, max(ids.height, 1))
    settled = Overlap(replace(history, ids=ids, batch=old), recent, sent, placed, options, late).settle()
    if options.every and not recent.periods.height and late is None:
        _refuse_lost_rows(settled.rows, placed, history)

    periods = period_table(settled.rows, calendar, recent.periods)
    transactions = True if share_times(settled.rows) else recent.transactions
    starts, ends, waiting = _spans(old, settled, periods, transactions, options)
    if together.any():
        ends[places[together]] = ends[places[together]].max()
    valued = np.flatnonzero(old.observed > 0)  # the others' spans are found anew
    before, kept = widened(old.take(valued), valued, starts, ends, settled.rows.height)
    batch = copied(before)
    _fill(batch, kept, settled, waiting, options)

    held = settled.rows.filter(settled.rows["step"].to_numpy() >= batch.ends[settled.rows["series"].to_numpy()])
    remarks = [
        f"The incomplete last period, {calendar.label(step)}, is left out for now; the store keeps its rows."
        for step in held["step"].unique().sort().tail(1)
    ]
    sent_slots = slots_of(batch, sent["series"].to_numpy(), sent["step"].to_numpy())
    merged = compared(history, ids, places, before, batch, np.unique(sent_slots[sent_slots >= 0]))
    merged = merged._replace(repeated=settled.repeated, remarks=(*settled.remarks, *remarks))
    since = np.maximum(recent.since, batch.ends - KEPT_PERIODS)
    return merged, RecentRows(rows_since(settled.rows, since), since, periods, transactions)


def _with_newcomers(old: Batch, recent: RecentRows, places: Ints, count: int) -> tuple[Batch, RecentRows]:
    """The history and its rows, numbered among all `count` series. The new ones are empty."""
    if count == len(old):
        return old, recent
    source, lengths, since = np.zeros(count, np.int64), np.zeros(count, np.int64), np.full(count, _EVER)
    source[places], lengths[places], since[places] = np.arange(len(old)), old.lengths, recent.since
    rows = recent.rows.with_columns(series=places[recent.rows["series"].to_numpy()])
    return old.windows(source, np.zeros(count, np.int64), lengths), replace(recent, rows=rows, since=since)


def _refuse_lost_rows(rows: pl.DataFrame, placed: Placed, history: Panel) -> None:
    """A store that kept no rows may have left out the first ones of the period that was open."""
    if not rows.height:
        return
    calendar, step = history.calendar, int(history.batch.ends.max())
    instants = calendar.instants_of(rows["time"].filter(rows["step"] == step))
    if not len(instants) or placed.steps[0] < step:
        return
    start, end = period_starts(calendar, np.array([step, step + 1]))
    slack = DAY if calendar.dated and end - start > DAY else 0.05 * (end - start)
    if instants.min() - start >= slack and not _follow_a_pause(rows, calendar, step):
        raise InputError(
            f"The new rows start partway through the period {calendar.label(step)}, and the store has kept none of its "
            "earlier rows, so nothing was changed. Send them too, this once; or add --late add if there were none."
        )


def _follow_a_pause(rows: pl.DataFrame, calendar: Calendar, step: int) -> bool:
    """Whether regular readings have no earlier time in the period, as business days may not."""
    entries = rows["time"].unique().sort()
    if len(entries) < 3:
        return False
    source = finest_calendar(entries)
    before = source.times(source.floor(source.instants_of(entries[:1])) - 1)
    return bool(calendar.floor(calendar.instants_of(before))[0] < step)


def _spans(
    old: Batch, settled: Settled, periods: pl.DataFrame, transactions: bool | None, options: ReadOptions
) -> tuple[Ints, Ints, Bools]:
    """Each series' first period and the one after its last: those that the reader gives, but no stored one is lost.

    Also which series are waiting for their first complete period. Each of those has one missing value.
    """
    starts, ends = old.starts.copy(), old.ends
    waiting = np.zeros(len(old), np.bool_)
    if not settled.rows.height:
        return starts, ends, waiting
    present, series = distinct(settled.rows["series"])
    rowed = present.to_numpy()
    firsts, lasts = spans(series, len(rowed), settled.rows["step"].to_numpy())
    everywhere = options.gaps == "zero"
    if options.every:
        assert old.calendar
        cadence, own_firsts, own_lasts = _cadence(settled.rows, series, old.calendar, periods, transactions)
        if everywhere:
            own_firsts[:], own_lasts[:] = cadence.first, cadence.last
        covered_firsts, covered_lasts = cadence.covered(old.calendar, own_firsts, own_lasts)
        firsts, lasts = np.maximum(firsts, covered_firsts), np.minimum(lasts, covered_lasts)
        if cadence.transactions and means_zero(options):
            everywhere, lasts = True, covered_lasts
    if everywhere:
        lasts = np.full(len(rowed), lasts.max())
        ends = np.where(old.lengths > 0, np.maximum(ends, lasts[0] + 1), ends)

    has_values = old.observed[rowed] > 0
    touched = settled.touched["series"].filter(settled.touched["step"].to_numpy() < starts[settled.touched["series"]])
    earlier = np.where(np.isin(rowed, touched.to_numpy()), np.minimum(firsts, starts[rowed]), starts[rowed])
    starts[rowed] = np.where(has_values, earlier, np.minimum(firsts, lasts))
    ends[rowed] = np.where(has_values, np.maximum(ends[rowed], lasts + 1), lasts + 1)
    waiting[rowed] = ~has_values & (firsts > lasts)
    if options.gaps == "zero":
        ends[:] = ends.max()
    return starts, ends, waiting


def _cadence(
    rows: pl.DataFrame, series: Ints, calendar: Calendar, periods: pl.DataFrame, transactions: bool | None
) -> tuple[Cadence, Ints, Ints]:
    """How the rows are spaced, as the reader would find from all of them; and each series' first and last own step."""
    entries, codes = distinct(rows["time"])
    source = finest_calendar(entries)
    firsts, lasts = spans(series, int(series.max()) + 1, source.floor(source.instants_of(entries))[codes])
    cadence = cadence_of(entries, calendar, firsts, lasts, np.bincount(series))
    if transactions is False and len(entries) > 2:
        return cadence._replace(transactions=None), firsts, lasts
    if transactions or cadence.transactions:
        instants = edge_instants(periods)
        first, last = covered_by_events(calendar, instants)
        if len(instants) == 1:  # one time does not show how many a period has
            last -= 1
        cadence = cadence._replace(transactions=(first, last))
    return cadence, firsts, lasts


def _fill(batch: Batch, kept: Ints, settled: Settled, waiting: Bools, options: ReadOptions) -> None:
    """Write the periods that the rows add or change into `batch`, whose slots `kept` hold the history."""
    totals = Totals.of(settled.rows, str(options.agg))
    slots = slots_of(batch, totals.series, totals.steps)
    touched = slots_of(batch, settled.touched["series"].to_numpy(), settled.touched["step"].to_numpy())
    touched = touched[touched >= 0]
    batch.values[touched] = batch.regressors[touched] = np.nan
    due = (slots >= 0) & ~waiting[totals.series] & np.isnan(batch.values[slots])
    batch.values[slots[due]], batch.regressors[slots[due]] = totals.values[due], totals.regressors[due]

    closed = slots_of(batch, settled.closed.series, settled.closed.steps)
    unknown = np.isnan(settled.closed.regressors)
    batch.values[closed] = settled.closed.values
    batch.regressors[closed] = np.where(unknown, batch.regressors[closed], settled.closed.regressors)

    if means_zero(options):
        absent = np.isnan(batch.values)
        absent[np.setdiff1d(kept, touched, assume_unique=True)] = False
        absent[slots[slots >= 0]] = False
        absent[np.repeat(waiting, batch.lengths)] = False
        fill_zeros(batch, absent)
