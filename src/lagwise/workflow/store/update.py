"""Advancing fits over new rows, at the parameters that they have."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from lagwise.arrays import Bools, Ints
from lagwise.data.batch import Batch
from lagwise.data.options import ReadOptions
from lagwise.data.panel import Panel
from lagwise.errors import InputError, one_of
from lagwise.models.contract import Model, overwritten
from lagwise.models.estimates import Estimates
from lagwise.models.forecast import as_levels
from lagwise.workflow.pipeline import estimate_panel, require_some
from lagwise.workflow.store.anomalies import anomaly_table, score
from lagwise.workflow.store.columns import load_fits
from lagwise.workflow.store.file import StorePath, locked
from lagwise.workflow.store.fits import LASTING_OPTIONS, Changes, Fits
from lagwise.workflow.store.new_rows import Merged, merge, read_new_rows, refuse_other_frequency, series_of
from lagwise.workflow.store.refit import unsuited

SETTLED_VALUES = 12  # a series that an update fits is fitted anew by each until it has this many, and two seasons
Refit = Literal["all", "drifted"] | None


def update(
    path: StorePath, new_rows: Any = None, *, refit: Refit = None, search: bool = False, **settings: Any
) -> Fits:
    """Load a store, update it, refit "all" or the "drifted" series if asked, and save it. Other writers wait.

    Returns the new fits. `settings` are those of `Fits.update`, and `search` is that of `Fits.refit`.
    """
    with locked(path):
        fits = advanced(path, new_rows, refit, search, **settings)
        fits.save(path)
    return fits


def advanced(path: StorePath, new_rows: Any, refit: Refit, search: bool, **settings: Any) -> Fits:
    """The fits of a store after an update and a refit, not yet saved."""
    one_of("refit", refit, None, "all", "drifted")
    if not refit and (search or new_rows is None):
        cause = "--search applies only to a refit" if search else "There is nothing to do without new rows"
        raise InputError(f"{cause}. Add --refit all or --refit drifted.")
    fits = load_fits(path)
    if fits.single and len(fits) > 1:
        raise InputError(
            f"{path} holds one joint fit, not a table's. Call update on what lagwise.load returns, or make the store "
            "with lagwise fit."
        )
    if new_rows is not None:
        fits = fits.update(new_rows, **settings)
    workers = {name: settings.get(name) for name in ("threads", "executor")}
    return fits.refit(drifted=refit == "drifted", search=search, **workers) if refit else fits


def updated(fits: Fits, data: Any, options: dict[str, Any], level: float | None, **workers: Any) -> Fits:
    model, levels = fits.model, as_levels(None if level is None else [level])
    lasting = {name: options.get(name) or getattr(fits.reading, name) for name in LASTING_OPTIONS}
    rows = read_new_rows(data, ReadOptions.of(options | lasting), fits.panel)
    if lasting["gaps"] and not (options.get("gaps") or lasting["every"]):  # only the call itself can waive this check
        refuse_other_frequency(rows.given, f"add --gaps {lasting['gaps']} again")
    merged = merge(fits.panel, rows, _together(fits))
    panel, batch = merged.panel, merged.panel.batch
    before, seen = _aligned(fits, merged)
    doubted = _doubted(model, before, merged)

    scores = None
    if levels:  # a value in the span of the estimation is no test of the forecast
        series, horizon = series_of(batch, merged.slots), seen.copy()
        horizon[merged.places] = np.where(fits.estimated_on > 0, fits.estimated_on, fits.panel.batch.lengths)
        slots = merged.slots[merged.slots - batch.offsets[series] >= horizon[series]]
        scores = anomaly_table(panel, slots, score(model, before, panel, slots, levels[0], doubted, **workers), *levels)

    estimates, due = before, np.flatnonzero(merged.changed & (before.failed | doubted | (seen == 0)))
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
        remarks=tuple(note for note in dict.fromkeys(rows.given.notes.tolist()) if "left out" in note.lower()),
    )
    return fits.derived(panel=panel, estimates=estimates, estimated_on=seen, scores=scores, changes=changes)


def _together(fits: Fits) -> Bools:
    """The series of a joint model that end together go on doing so."""
    fitted = ~fits.estimates.failed
    return fitted & (fits.model.joint and not np.ptp(fits.panel.batch.ends[fitted]))


def _aligned(fits: Fits, merged: Merged) -> tuple[Estimates, Ints]:
    """The stored estimates, and the periods that they saw, for the series of the merged panel."""
    estimates, batch, places = fits.estimates, merged.panel.batch, merged.places
    was, now = _first_steps(fits.panel.batch), _first_steps(batch)[places]
    # Parameters such as the initial season belong to the first value.
    moved = ~estimates.failed & (now != was)
    for i in np.flatnonzero(moved & (fits.estimated_on > 0)).tolist():
        label = fits.panel.calendar.label
        raise InputError(
            f"The new rows give {fits.panel.name(i)} a value for {label(now[i])}, but its stored history starts at "
            f"{label(was[i])}, so nothing was changed. Leave out the earlier rows, or fit the whole history again."
        )
    estimates, seen = replace(estimates, failed=estimates.failed | moved), np.zeros(len(batch), np.int64)
    seen[places] = fits.estimated_on
    return estimates if len(batch) == len(fits) else estimates.spread(places, len(batch)), seen


def _first_steps(batch: Batch) -> Ints:
    """Where each series starts for a model, which skips the periods that lack a value or a regressor."""
    usable = ~np.isnan(batch.values[batch.offsets[:-1]]) & ~np.isnan(batch.regressors[batch.offsets[:-1]]).any(axis=1)
    steps, late = batch.starts.copy(), np.flatnonzero(~usable)
    if len(late):
        steps[late] = Model.prepared(batch.take(late), Estimates.none(len(late))).starts
    return steps


def _doubted(model: Model, estimates: Estimates, merged: Merged) -> Bools:
    """The series whose fits cannot take their new values."""
    flags = unsuited(model, replace(estimates, failed=estimates.failed | ~merged.changed), merged.panel.batch)
    for i in np.flatnonzero(flags & model.joint).tolist():
        reason = model.screen(merged.panel.batch.take(np.array([i])))[2].get(0, "Its model cannot take the new values.")
        raise InputError(f"{merged.panel.name(i)}: {reason} The series are fitted together, so nothing was changed.")
    return flags


def _estimated(model: Model, before: Estimates, panel: Panel, series: Ints, **workers: Any) -> Estimates:
    """Fits for series that have none. A joint model can give one only if it has a way to admit a newcomer."""
    if model.joint:
        return model.admit(before, panel.named(True).take(series))
    return estimate_panel(model, panel, series, **workers)
