"""Estimating stored fits again, and finding those that need it."""

from dataclasses import replace
from typing import Any

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.batch import Batch
from lagwise.models.contract import Model, overwritten
from lagwise.models.estimates import Estimates
from lagwise.workflow.parallel import map_chunks
from lagwise.workflow.predicting import estimate_panel
from lagwise.workflow.store.state import AnyState, State

DRIFT_CHANCE = 0.002  # of each test's false alarm
FEWEST_RECENT = 12  # the tests look at the latest season, or at this many periods if that is more
FEWEST_EARLIER = 4


def refitted(fits: AnyState, only_drifted: bool, search: bool, **workers: Any) -> AnyState:
    model, batch, estimates = fits.model, fits.panel.batch, fits.estimates
    due = drifted(fits, **workers) if only_drifted else np.ones(len(fits), np.bool_)
    if not due.any():
        return fits.derived(changes=fits.changes._replace(refitted=0))
    if model.joint:
        due[:] = True
        estimates = estimate_panel(model, fits.panel, **workers)
    else:
        series = np.flatnonzero(due)
        previous = replace(estimates, failed=estimates.failed | search | _outgrown(fits))

        def arguments(some: Ints) -> tuple[Estimates, Batch]:
            return previous.take(series[some]), batch.take(series[some])

        pieces = map_chunks(model.reestimate, arguments, batch.lengths[series], **workers)
        estimates = overwritten(estimates, series, Estimates.concat(pieces))
    estimated_on = np.where(due & (fits.estimated_on > 0), batch.lengths, fits.estimated_on)
    changes = fits.changes._replace(refitted=int(due.sum()))
    return fits.derived(estimates=estimates, estimated_on=estimated_on, changes=changes)


def drifted(fits: State, **workers: Any) -> Bools:
    """The series whose recent errors are biased or too large, and those that have outgrown their fit."""
    model, batch, estimates = fits.model, fits.panel.batch, fits.estimates
    moved_on = ~estimates.failed & (fits.estimated_on > 0) & (batch.lengths > fits.estimated_on)
    result = moved_on & _outgrown(fits)
    series = np.flatnonzero(~estimates.failed if model.joint else moved_on)

    def arguments(some: Ints) -> tuple[Any, ...]:
        return model, estimates.take(series[some]), batch.take(series[some]), fits.estimated_on[series[some]]

    if moved_on.any():
        pieces = map_chunks(_errors_differ, arguments, batch.lengths[series], whole=model.joint, **workers)
        result[series] |= np.concatenate(pieces)
    return result & moved_on


def _outgrown(fits: State) -> Bools:
    """Whether the history has doubled, or reached the two seasons that it takes to see one."""
    seen, lengths = fits.estimated_on, fits.panel.batch.lengths
    two_seasons = 2 * fits.estimates.seasons
    return (lengths >= 2 * seen) | ((seen < two_seasons) & (lengths >= two_seasons))


def _errors_differ(model: Model, estimates: Estimates, batch: Batch, estimated_on: Ints) -> Bools:
    """Student's test of the mean and Fisher's of the size, for the recent errors against those of the estimation."""
    from scipy.special import fdtrc, stdtr

    errors = model.replay(estimates, batch).innovations
    ages = np.repeat(batch.offsets[1:], batch.lengths) - np.arange(len(errors))
    unseen = np.repeat(batch.lengths - estimated_on, batch.lengths)
    recent = ages <= np.minimum(unseen, np.repeat(np.maximum(estimates.seasons, FEWEST_RECENT), batch.lengths))
    with np.errstate(all="ignore"):
        errors = errors / np.repeat(batch.reduce(np.fmax, np.abs(errors)), batch.lengths)
        n, old_mean, old_square = _moments(batch, errors, ages > unseen)
        k, mean, square = _moments(batch, errors, recent)
        spread = np.sqrt(np.maximum(old_square - old_mean**2, 0) * n / (n - 1) * (1 / k + 1 / n))
        biased = 2 * stdtr(n - 1, -np.abs(mean - old_mean) / spread) < DRIFT_CHANCE
        larger = fdtrc(k, n, square / old_square) < DRIFT_CHANCE
    return (k > 0) & (biased | larger | (n < FEWEST_EARLIER))


def _moments(batch: Batch, errors: Floats, chosen: Bools) -> tuple[Ints, Floats, Floats]:
    """Each series' count of chosen errors, their mean, and their mean square."""
    chosen = chosen & ~np.isnan(errors)
    count = batch.count(chosen)
    errors = np.where(chosen, errors, 0.0)
    return count, batch.reduce(np.add, errors) / count, batch.reduce(np.add, errors**2) / count


def unsuited(model: Model, estimates: Estimates, batch: Batch) -> Bools:
    """The fitted series that now hold a value that their fit cannot take, such as a zero under a log."""
    flags = model.refused(estimates, batch)
    # An automatic model takes any value, but may have chosen a form that divides by the level.
    series = np.flatnonzero(~flags & ~estimates.failed & (batch.reduce(np.fmin) <= 0))
    if len(series) and not model.joint:
        flags[series] = ~model.can_forecast(estimates.take(series), batch.take(series))
    return flags
