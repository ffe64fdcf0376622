"""Reading the rows of an update, and laying them over the history."""

import io
import sys
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Floats, Ints, Texts
from lagwise.data.batch import Batch
from lagwise.data.cells.distinct import distinct_rows
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.data.ragged import offsets_of, positions
from lagwise.data.reading.grid import MAX_JUMP, MAX_SPAN
from lagwise.data.reading.read import load_panel, refuse_coarser
from lagwise.data.wording import counted, listed
from lagwise.errors import InputError
from lagwise.models.estimates import join_notes, texts_by_code

USUAL_JUMP = 24  # periods without a row that are never taken for a mistyped date


class NewRows(NamedTuple):
    given: Panel  # missing where there is no row, so that only a row can change the history
    zeroed: Batch | None  # the same with zeros there, if that is what no row means
    options: ReadOptions


class Merged(NamedTuple):
    panel: Panel
    places: Ints  # of the history's series, in `panel`
    changed: Bools  # the series that differ from the history
    slots: Ints  # where the values that are new or revised lie, in order
    revised: int
    repeated: int


def read_new_rows(data: Any, options: ReadOptions, history: Panel) -> NewRows:
    sums = bool(options.every) and options.agg in ("sum", "count")
    if not options.agg and not options.every:
        options = replace(options, agg="last")  # takes a row sent twice, and refuses two that disagree
    if options.gaps != "zero" and (options.gaps or not sums):
        return NewRows(load_panel(data, options, history), None, options)
    first, second = _twice(data)
    given = load_panel(first, replace(options, gaps="missing"), history)
    return NewRows(given, load_panel(second, options, history).batch, options)


def _twice(data: Any) -> tuple[Any, Any]:
    """A stream can be read only once."""
    stream = getattr(sys.stdin, "buffer", sys.stdin) if isinstance(data, str) and data == "-" else data
    if not callable(getattr(type(stream), "read", None)):
        return data, data
    content = stream.read()
    kind: Any = io.StringIO if isinstance(content, str) else io.BytesIO
    return kind(content), kind(content)


def refuse_other_frequency(new: Panel, cure: str) -> None:
    steps = np.unique(_valued_steps(new.batch))
    refuse_coarser(new.calendar.times(steps), steps, new.calendar, cure)


def _valued_steps(batch: Batch) -> Ints:
    return positions(batch.starts, batch.lengths)[~np.isnan(batch.values)]


def merge(history: Panel, rows: NewRows, together: Bools) -> Merged:
    """A value replaces what was there, and a blank replaces nothing. The `together` series keep one last period."""
    old, new = history.batch, rows.given.batch
    ids, places, arrivals = _all_ids(history.ids, rows.given.ids)
    batch = _room(old, places, rows, arrivals, together)
    kept = positions(batch.offsets[places] + old.starts - batch.starts[places], old.lengths)
    batch.values[kept], batch.regressors[kept] = old.values, old.regressors

    inside, slots = _slots_in(batch, new, arrivals)
    values, regressors, before = new.values[inside], new.regressors[inside], batch.values[slots]
    differs, other_regressors = _overlay(batch.values, slots, values), _overlay(batch.regressors, slots, regressors)
    fresh, was_known = slots[differs], ~np.isnan(before)
    if rows.zeroed is not None:
        fresh = np.union1d(fresh, _fill_zeros(batch, kept, rows.zeroed, arrivals))

    changed = np.ones(len(batch), np.bool_)
    changed[places] = batch.lengths[places] != old.lengths
    changed[series_of(batch, slots[differs | other_regressors.any(axis=1)])] = True
    panel = replace(history, ids=ids, batch=batch, notes=_notes(batch)) if changed.any() else history
    revised, repeated = int(np.sum(differs & was_known)), int(np.sum(values == before))
    return Merged(replace(panel, pandas=history.pandas or rows.given.pandas), places, changed, fresh, revised, repeated)


def series_of(batch: Batch, slots: Ints) -> Ints:
    return np.searchsorted(batch.offsets, slots, "right") - 1


def _all_ids(old: pl.DataFrame, new: pl.DataFrame) -> tuple[pl.DataFrame, Ints, Ints]:
    """The ids of both tables, sorted, and where those of each table lie among them."""
    if not old.width:
        return old, np.zeros(1, np.int64), np.zeros(1, np.int64)
    if old.equals(new):
        return old, np.arange(old.height), np.arange(old.height)
    ids, codes = distinct_rows(pl.concat([old, new]).get_columns(), old.height + new.height)
    return ids, codes[: old.height], codes[old.height :]


def _room(old: Batch, places: Ints, rows: NewRows, arrivals: Ints, together: Bools) -> Batch:
    """Missing values over the span of each series, from the history and the new rows."""
    new, count = rows.given.batch, int(max(places.max(), arrivals.max())) + 1
    starts, ends, skip = np.zeros(count, np.int64), np.full(count, np.iinfo(np.int64).min), new.leading_gaps()
    starts[arrivals], starts[places], ends[places] = new.starts, old.starts, old.ends
    valued = skip < new.lengths
    starts[arrivals[valued]] = np.minimum(starts[arrivals], new.starts + skip)[valued]
    ends[arrivals] = np.maximum(ends[arrivals], (new if rows.zeroed is None else rows.zeroed).ends)
    if rows.options.gaps == "zero":
        ends[:] = ends.max()
    if together.any():
        ends[places[together]] = ends[places[together]].max()
    _refuse_far_rows(old, new, (ends - starts).sum(dtype=float))
    offsets, seasons = offsets_of(ends - starts), np.full(count, old.seasons[0])
    values, regressors = np.full(offsets[-1], np.nan), np.full((offsets[-1], len(old.regressor_names)), np.nan)
    return replace(old, values=values, offsets=offsets, regressors=regressors, starts=starts, seasons=seasons)


def _refuse_far_rows(old: Batch, new: Batch, total: float) -> None:
    """A mistyped year would move the origin of every later forecast, and no update can take a period back."""
    assert old.calendar
    last, label = int(old.ends.max()) - 1, old.calendar.label
    steps = _valued_steps(new)
    steps = np.unique(np.concatenate([[last], steps[steps > last], new.ends[new.ends > last] - 1]))
    jumps, usual = np.diff(steps), min(max(USUAL_JUMP, last + 1 - int(old.starts.min())), MAX_JUMP)
    for i in np.flatnonzero(jumps > usual).tolist():
        raise InputError(
            f"A new row at {label(steps[i + 1])} lies {jumps[i]:,} periods after {label(steps[i])}, the latest one "
            f"before it, and an update may skip at most {usual:,}. Correct the date, or fit the series again."
        )
    if total > len(old.values) + max(MAX_SPAN, len(old.values), 200 * len(new.values)):
        raise InputError(
            f"The new rows, from {label(new.starts.min())} to {label(new.ends.max() - 1)}, would spread the series "
            f"over {total:,.0f} periods, nearly all of them empty. Correct any mistyped date."
        )


def _slots_in(batch: Batch, new: Batch, arrivals: Ints) -> tuple[Bools, Ints]:
    """Which of the new slots lie in `batch`, and where. Only blanks lie before a series' start."""
    within = positions(new.starts - batch.starts[arrivals], new.lengths)
    return within >= 0, (within + np.repeat(batch.offsets[arrivals], new.lengths))[within >= 0]


def _overlay(target: Floats, slots: Ints, given: Floats) -> Bools:
    """Write what is given, and return where that made a difference."""
    before = target[slots]
    differs = ~np.isnan(given) & (given != before)
    target[slots] = np.where(differs, given, before)
    return differs


def _fill_zeros(batch: Batch, kept: Ints, zeroed: Batch, arrivals: Ints) -> Ints:
    """Put zero in the new periods that have no row, and return their slots."""
    absent = np.isnan(batch.values)
    inside, slots = _slots_in(batch, zeroed, arrivals)
    absent[kept] = absent[slots[np.isnan(zeroed.values[inside])]] = False
    if batch.regressor_names and absent.any():
        raise InputError(
            f"The update has no row for {counted(int(absent.sum()), 'period')}, which would count as zero, but "
            f"{listed(batch.regressor_names)} would be unknown there. Add those rows, or use --gaps missing."
        )
    batch.values[absent] = 0
    return np.flatnonzero(absent)


def _notes(batch: Batch) -> Texts:
    """From the series as they now are, since the notes on earlier tables no longer hold."""
    assert batch.calendar
    label, end = batch.calendar.label, batch.ends.max()

    def behind(own: int) -> str:
        return f"Ends at {label(own - 1)}, before the table's last period, {label(end - 1)}." if own < end else ""

    def missing(count: int) -> str:
        return f"{counted(count, 'value')} {'is' if count == 1 else 'are'} missing." if count else ""

    return join_notes(texts_by_code(batch.ends, behind), texts_by_code(batch.lengths - batch.observed, missing))
