"""Advancing fits over new rows, at the parameters that they have."""

import hashlib
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lagwise.arrays import Bools, Ints
from lagwise.data.batch import Batch
from lagwise.data.formats.pandas_frames import is_pandas
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.data.reading.read import Placed, origin_of
from lagwise.errors import InputError, one_of
from lagwise.models.contract import Model, overwritten
from lagwise.models.estimates import Estimates
from lagwise.models.forecast import as_levels
from lagwise.workflow.pipeline import require_some
from lagwise.workflow.predicting import estimate_panel
from lagwise.workflow.store.anomalies import score
from lagwise.workflow.store.combined import means_zero, merge_combined
from lagwise.workflow.store.dates import refuse_far_rows, refuse_other_frequency
from lagwise.workflow.store.merging import Merged, merge, series_of
from lagwise.workflow.store.overlap import Late
from lagwise.workflow.store.reading import read_update, with_meaning
from lagwise.workflow.store.recent import RecentRows, combines_rows, row_frame
from lagwise.workflow.store.refit import unsuited
from lagwise.workflow.store.state import AnyState, Changes, LastUpdate, Scores, State

SETTLED_VALUES = 12  # a series that an update fits is fitted anew by each until it has this many, and two seasons


class Arrival(NamedTuple):
    """What new rows make of a store's history."""

    merged: Merged
    recent: RecentRows | None
    reading: ReadOptions
    digest: str


def updated(fits: AnyState, data: Any, given: ReadOptions, level: float | None, late: Late, **workers: Any) -> AnyState:
    one_of("--late", late, None, "add", "replace")
    level = None if level is None else as_levels([level])[0]
    merged, recent, reading, digest = _arrival(fits, data, given, late)
    model, batch = fits.model, merged.panel.batch
    panel = replace(merged.panel, pandas=fits.panel.pandas or is_pandas(data) or is_pandas(data, "Series"))
    before, seen = _aligned(fits, merged)
    doubted = _doubted(model, before, merged)

    def scored(slots: Ints) -> Scores:
        if level is None:
            return Scores(None, slots, np.full((3, len(slots)), np.nan))
        return Scores(level, slots, score(model, before, panel, slots, level, doubted, **workers))

    last = fits.last_update
    if merged.changed.any() or not _same_rows(recent, fits.recent):
        scores = scored(_unseen(fits, merged, merged.slots))
        last = LastUpdate(digest, scores)
    else:
        recent, reading = fits.recent, fits.reading
        if last and last.digest == digest:  # a refit may have come since, so the first scores are the true ones
            scores = last.scores if last.scores.level == level else scored(last.scores.slots)
        else:
            scores = scored(_unseen(fits, merged, merged.sent))

    estimates = before
    due = np.flatnonzero(merged.changed & (before.failed | doubted | (seen == 0)))
    if len(due):
        estimates = overwritten(before, due, _estimated(model, before, panel, due, **workers))
        require_some(panel, estimates.failed, estimates.notes)
        settled = batch.observed[due] >= np.maximum(SETTLED_VALUES, 2 * estimates.seasons[due])
        seen[due] = np.where(settled | model.joint, batch.lengths[due], 0)
    changes = Changes(
        added=len(merged.slots) - merged.revised,
        revised=merged.revised,
        repeated=merged.repeated,
        new_series=len(panel) - len(fits),
        fitted=int(np.sum(~estimates.failed[due])),
        remarks=merged.remarks,
    )
    return fits.derived(
        panel=panel,
        estimates=estimates,
        estimated_on=seen,
        reading=reading,
        recent=recent,
        last_update=last,
        scores=scores,
        changes=changes,
    )


def _arrival(fits: State, data: Any, given: ReadOptions, late: Late) -> Arrival:
    history, options = fits.panel, with_meaning(given, fits.reading)
    if late == "add" and not combines_rows(options):
        raise InputError("--late add needs a way to combine the rows of a period. Add --agg sum, or leave it out.")
    placed, reading = read_update(data, given, fits.reading, history)
    if options.gaps and not (given.gaps or options.every):  # only the call itself can waive this check
        refuse_other_frequency(placed, f"add --gaps {options.gaps} again")
    refuse_far_rows(placed, history.batch, means_zero(options), given.gaps, origin_of(options, history.calendar))
    rows = row_frame(placed, options)
    digest = _digest(placed, rows, options)
    if not combines_rows(options):
        merged = merge(history, placed, options, _together(fits))
        return Arrival(merged, None if merged.changed.any() else fits.recent, reading, digest)
    if fits.last_update and fits.last_update.digest == digest and late != "replace":
        none = np.empty(0, np.int64)
        unchanged = np.zeros(len(fits), np.bool_)
        merged = Merged(history, np.arange(len(fits)), unchanged, none, none, revised=0, repeated=rows.height)
        return Arrival(merged, fits.recent, reading, digest)
    return Arrival(*merge_combined(history, fits.recent, placed, options, late, _together(fits)), reading, digest)


def _digest(placed: Placed, rows: pl.DataFrame, options: ReadOptions) -> str:
    """The same for the same rows, in any order and from any format."""
    digest = hashlib.sha256(repr((options.every, options.agg)).encode())
    digest.update(repr([column.to_list() for column in placed.rows.ids]).encode())
    for column in rows.drop("row").sort(pl.all()):
        digest.update(column.to_physical().to_numpy().tobytes())
    return digest.hexdigest()


def _same_rows(one: RecentRows | None, other: RecentRows | None) -> bool:
    if one is None or other is None:
        return not any(recent and recent.rows.height for recent in (one, other))
    return one.rows.equals(other.rows)


def _unseen(fits: State, merged: Merged, slots: Ints) -> Ints:
    """Those of the slots that the estimates have not seen, since only these test a forecast."""
    batch = merged.panel.batch
    seen = np.zeros(len(batch), np.int64)
    seen[merged.places] = np.where(fits.estimated_on > 0, fits.estimated_on, fits.panel.batch.lengths)
    series = series_of(batch, slots)
    return slots[slots - batch.offsets[series] >= seen[series]]


def _together(fits: State) -> Bools:
    """The series of a joint model that end together go on doing so."""
    fitted = ~fits.estimates.failed
    return fitted & (fits.model.joint and not np.ptp(fits.panel.batch.ends[fitted]))


def _aligned(fits: State, merged: Merged) -> tuple[Estimates, Ints]:
    """The stored estimates, and the periods that they saw, for the series of the merged panel."""
    estimates, batch, places = fits.estimates, merged.panel.batch, merged.places
    was, now = _first_steps(fits.panel.batch), _first_steps(batch)[places]
    # Parameters such as the initial season belong to the first value.
    moved = ~estimates.failed & (now != was)
    if (settled := moved & (fits.estimated_on > 0)).any():
        i = int(settled.argmax())
        label = fits.panel.calendar.label
        raise InputError(
            f"The new rows give {fits.panel.name(i)} a value for {label(now[i])}, but its stored history starts at "
            f"{label(was[i])}, so nothing was changed. Leave out the earlier rows, or fit the whole history again."
        )
    estimates = replace(estimates, failed=estimates.failed | moved)
    seen = np.zeros(len(batch), np.int64)
    seen[places] = fits.estimated_on
    return estimates if len(batch) == len(fits) else estimates.spread(places, len(batch)), seen


def _first_steps(batch: Batch) -> Ints:
    """Where each series starts for a model, which skips the periods that lack a value or a regressor."""
    usable = ~np.isnan(batch.values[batch.offsets[:-1]]) & ~np.isnan(batch.regressors[batch.offsets[:-1]]).any(axis=1)
    steps = batch.starts.copy()
    late = np.flatnonzero(~usable)
    if len(late):
        steps[late] = Model.prepared(batch.take(late), Estimates.none(len(late))).starts
    return steps


def _doubted(model: Model, estimates: Estimates, merged: Merged) -> Bools:
    """The series whose fits cannot take their new values."""
    flags = unsuited(model, replace(estimates, failed=estimates.failed | ~merged.changed), merged.panel.batch)
    if model.joint and flags.any():
        i = int(flags.argmax())
        reason = model.screen(merged.panel.batch.take(np.array([i])))[2].get(0, "Its model cannot take the new values.")
        raise InputError(f"{merged.panel.name(i)}: {reason} The series are fitted together, so nothing was changed.")
    return flags


def _estimated(model: Model, before: Estimates, panel: Panel, series: Ints, **workers: Any) -> Estimates:
    """Fits for series that have none. A joint model can give one only if it has a way to admit a newcomer."""
    if model.joint:
        return model.admit(before, panel.named(True).take(series))
    return estimate_panel(model, panel, series, **workers)
