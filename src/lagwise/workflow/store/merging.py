"""Laying the rows of an update over the history."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Floats, Ints, Texts
from lagwise.data.batch import Batch
from lagwise.data.cells.distinct import distinct_rows
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.data.ragged import offsets_of, positions
from lagwise.data.reading.grid import MAX_SPAN
from lagwise.data.reading.read import Placed, panel_of
from lagwise.data.wording import counted, listed
from lagwise.errors import InputError
from lagwise.models.estimates import join_notes, texts_by_code


class Merged(NamedTuple):
    panel: Panel
    places: Ints  # of the history's series, in `panel`
    changed: Bools  # the series that differ from the history
    slots: Ints  # where the values that are new or revised lie, in order
    sent: Ints  # where the values lie that the update has rows for, in order
    revised: int
    repeated: int
    remarks: tuple[str, ...] = ()


def merge(history: Panel, placed: Placed, options: ReadOptions, together: Bools) -> Merged:
    """A value replaces what was there, and a blank replaces nothing. The `together` series keep one last period."""
    if not options.every:
        options = replace(options, agg="last")  # takes a row sent twice, and refuses two that disagree
    # Read with gaps as missing, so that only a row can change the history.
    given = panel_of(None, placed, replace(options, gaps="missing"), is_update=True)
    old, new = history.batch, given.batch
    ids, places, arrivals = all_ids(history.ids, given.ids)
    starts, ends = _spans(old, places, new, arrivals)
    if options.gaps == "zero":
        ends[:] = ends.max()
    if together.any():
        ends[places[together]] = ends[places[together]].max()
    before, kept = widened(old, places, starts, ends, len(new.values))
    batch = copied(before)

    slots = slots_of(batch, np.repeat(arrivals, new.lengths), positions(new.starts, new.lengths))
    inside = slots >= 0  # only blanks lie before a series' start
    _overlay(batch.values, slots[inside], new.values[inside])
    _overlay(batch.regressors, slots[inside], new.regressors[inside])
    if options.gaps == "zero":
        rows = placed.rows
        filled = slice(None) if rows.unfilled is None else ~rows.unfilled
        rowed = slots_of(batch, arrivals[rows.series[filled]], placed.steps[rows.times.codes[filled]])
        absent = np.isnan(batch.values)
        absent[kept] = absent[rowed[rowed >= 0]] = False
        fill_zeros(batch, absent)
    merged = compared(history, ids, places, before, batch, slots[~np.isnan(new.values)])
    return merged._replace(remarks=tuple(note for note in dict.fromkeys(given.notes) if "left out" in note.lower()))


def compared(history: Panel, ids: pl.DataFrame, places: Ints, before: Batch, batch: Batch, sent: Ints) -> Merged:
    """What differs between the history and `batch`. `before` is the history on the same spans."""
    old, values, regressors = history.batch, before.values, before.regressors
    differs = _differ(values, batch.values)
    fresh = np.flatnonzero(differs & ~np.isnan(batch.values))
    sent = sent[~np.isnan(batch.values[sent])]

    changed = np.ones(len(batch), np.bool_)
    changed[places] = (batch.starts[places] != old.starts) | (batch.lengths[places] != old.lengths)
    changed[series_of(batch, np.flatnonzero(differs))] = True
    changed[series_of(batch, np.nonzero(_differ(regressors, batch.regressors))[0])] = True
    panel = replace(history, ids=ids, batch=batch, notes=_notes(batch)) if changed.any() else history
    revised = int(np.count_nonzero(~np.isnan(values[fresh])))
    return Merged(panel, places, changed, fresh, sent, revised, repeated=int(np.count_nonzero(~differs[sent])))


def _differ(one: Floats, other: Floats) -> Bools:
    return (one != other) & ~(np.isnan(one) & np.isnan(other))


def copied(batch: Batch) -> Batch:
    return replace(batch, values=batch.values.copy(), regressors=batch.regressors.copy())


def series_of(batch: Batch, slots: Ints) -> Ints:
    return np.searchsorted(batch.offsets, slots, "right") - 1


def slots_of(batch: Batch, series: Ints, steps: Ints) -> Ints:
    """Where these periods of these series lie in the batch's values; -1 for those outside it."""
    within = steps - batch.starts[series]
    return np.where((within >= 0) & (within < batch.lengths[series]), batch.offsets[series] + within, -1)


def all_ids(old: pl.DataFrame, new: pl.DataFrame) -> tuple[pl.DataFrame, Ints, Ints]:
    """The ids of both tables, sorted, and where those of each table lie among them."""
    if not old.width:
        return old, np.zeros(1, np.int64), np.zeros(1, np.int64)
    if old.equals(new):
        return old, np.arange(old.height), np.arange(old.height)
    ids, codes = distinct_rows(pl.concat([old, new]).get_columns(), old.height + new.height)
    return ids, codes[: old.height], codes[old.height :]


def _spans(old: Batch, places: Ints, new: Batch, arrivals: Ints) -> tuple[Ints, Ints]:
    """Each series' first period, and the one after its last. Blanks do not move a start back."""
    count = int(max(places.max(), arrivals.max())) + 1
    starts = np.zeros(count, np.int64)
    starts[arrivals] = new.starts
    starts[places] = old.starts
    blanks = new.leading_gaps()
    valued = blanks < new.lengths
    starts[arrivals[valued]] = np.minimum(starts[arrivals], new.starts + blanks)[valued]
    ends = np.full(count, np.iinfo(np.int64).min)
    ends[places] = old.ends
    ends[arrivals] = np.maximum(ends[arrivals], new.ends)
    return starts, ends


def widened(old: Batch, places: Ints, starts: Ints, ends: Ints, sent: int) -> tuple[Batch, Ints]:
    """The series of `old` at `places` among these spans, and the slots that they fill. `sent` is the update's size."""
    assert old.calendar
    total, label = (ends - starts).sum(dtype=float), old.calendar.label
    if total > len(old.values) + max(MAX_SPAN, len(old.values), 200 * sent):
        raise InputError(
            f"The new rows would spread the series over {total:,.0f} periods from {label(starts.min())} to "
            f"{label(ends.max() - 1)}, nearly all of them empty. Correct any mistyped date."
        )
    offsets = offsets_of(ends - starts)
    batch = replace(
        old,
        values=np.full(offsets[-1], np.nan),
        offsets=offsets,
        regressors=np.full((offsets[-1], len(old.regressor_names)), np.nan),
        starts=starts,
        seasons=np.full(len(starts), old.seasons[0]),
    )
    kept = positions(offsets[places] + old.starts - starts[places], old.lengths)
    batch.values[kept], batch.regressors[kept] = old.values, old.regressors
    return batch, kept


def _overlay(target: Floats, slots: Ints, given: Floats) -> None:
    target[slots] = np.where(np.isnan(given), target[slots], given)


def fill_zeros(batch: Batch, absent: Bools) -> None:
    """Put zero in the new periods that have no row."""
    if batch.regressor_names and absent.any():
        raise InputError(
            f"The update has no row for {counted(int(absent.sum()), 'period')}, which would count as zero, but "
            f"{listed(batch.regressor_names)} would be unknown there. Add those rows, or use --gaps missing."
        )
    batch.values[absent] = 0


def _notes(batch: Batch) -> Texts:
    """From the series as they now are, since the notes on earlier tables no longer hold."""
    assert batch.calendar
    label, end = batch.calendar.label, batch.ends.max()

    def behind(own: int) -> str:
        return f"Ends at {label(own - 1)}, before the table's last period, {label(end - 1)}." if own < end else ""

    def missing(count: int) -> str:
        return f"{counted(count, 'value')} {'is' if count == 1 else 'are'} missing." if count else ""

    return join_notes(texts_by_code(batch.ends, behind), texts_by_code(batch.lengths - batch.observed, missing))
