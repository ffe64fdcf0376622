"""Series side by side on one calendar, and the histories and regressors of their totals."""

from dataclasses import replace

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import offsets_of, positions
from lagwise.workflow.totals.tree import Tree

_CELLS_AT_ONCE = 4_000_000


def have_ended(batch: Batch, excluded: Ints) -> Bools:
    """Series whose values stop early: by over one period, and by more than any gap that they have had before.

    `excluded` counts the last periods that say nothing of demand, such as those of a stock-out.
    """
    silence = batch.ends.max() - batch.ends + batch.trailing_gaps() - excluded
    silence -= silence.min()
    ended = (silence > 1) & (batch.observed > 0)
    for i in np.flatnonzero(ended & (batch.observed > 1)).tolist():
        ended[i] = silence[i] >= np.diff(np.flatnonzero(~np.isnan(batch.series(i)))).max()
    return ended


def to_common_end(batch: Batch, ended: Bools) -> Batch:
    """Run every series on to the table's last period: with zeros if it has ended, and otherwise with gaps."""
    lengths = batch.ends.max() - batch.starts
    if (lengths == batch.lengths).all() and not ended.any():
        return batch
    offsets = offsets_of(lengths)
    rows = np.minimum(positions(batch.offsets[:-1], lengths), np.repeat(batch.offsets[1:] - 1, lengths))
    values, silence = batch.values[rows], lengths - batch.lengths + batch.trailing_gaps()
    values[positions(offsets[1:] - silence, silence)] = np.repeat(np.where(ended, 0.0, np.nan), silence)
    return replace(batch, values=values, offsets=offsets, regressors=batch.regressors[rows])


def side_by_side(batch: Batch, values: Floats, first: int, count: int, before: float = 0.0) -> Floats:
    """(series, count): `values`, aligned with the batch, from the step `first` on; `before` outside each series."""
    starts, ends = np.clip(batch.starts, first, first + count), np.clip(batch.ends, first, first + count)
    table = np.full((len(batch), count), before)
    cells = positions(np.arange(len(batch)) * count + starts - first, ends - starts)
    table.ravel()[cells] = values[positions(batch.offsets[:-1] + starts - batch.starts, ends - starts)]
    return table


def filled(batch: Batch) -> Floats:
    """The values with each gap estimated, and zeros before the first."""
    if not np.isnan(batch.values).any():
        return batch.values
    from lagwise.kernels.series.gaps import fill_batch

    values, skip = np.nan_to_num(batch.values), batch.leading_gaps()
    gappy = np.flatnonzero(batch.observed < batch.lengths - skip)
    some = batch.windows(gappy, skip[gappy], (batch.lengths - skip)[gappy])
    estimates = fill_batch(some.values, some.offsets, np.maximum(some.seasons, 1))
    floors = np.repeat(np.where(some.reduce(np.fmin) < 0, -np.inf, 0.0), some.lengths) if len(gappy) else 0.0
    values[positions(batch.offsets[gappy] + skip[gappy], some.lengths)] = np.maximum(estimates, floors)
    return values


def _summed(tree: Tree, batch: Batch, values: Floats, starts: Ints) -> Floats:
    """The totals of `values`, each from its own start, one after another."""
    first, end = int(starts.min()), int(batch.ends.max())
    table, at_once = np.empty((tree.totals, end - first)), max(_CELLS_AT_ONCE // len(batch), 1)
    for left in range(0, end - first, at_once):
        count = min(at_once, end - first - left)
        table[:, left : left + count] = tree.sums @ side_by_side(batch, values, first + left, count)
    return table[np.arange(first, end) >= starts[:, None]]


def totals_of(tree: Tree, batch: Batch) -> Batch:
    """For series with a common end. A total has a gap only where every series in it has one.

    Its regressors are the mean of its series', weighted by their size.
    """
    starts = np.minimum.reduceat(batch.starts[tree.sums.indices], tree.sums.indptr[:-1])
    values = _summed(tree, batch, filled(batch), starts)
    if (missing := np.isnan(batch.values)).any():
        values[_summed(tree, batch, 1.0 - missing, starts) == 0] = np.nan
    regressors = np.empty((len(values), len(batch.regressor_names)))
    for column, given in zip(regressors.T, batch.regressors.T):
        weights = np.repeat(_sizes(batch), batch.lengths) * np.isfinite(given)
        total = _summed(tree, batch, weights * np.nan_to_num(given, posinf=0.0, neginf=0.0), starts)
        column[:] = _ratio(total, _summed(tree, batch, weights, starts))
    return replace(
        batch,
        values=values,
        offsets=offsets_of(batch.ends.max() - starts),
        regressors=regressors,
        starts=starts,
        seasons=batch.seasons[tree.sums.indices[tree.sums.indptr[:-1]]],
        names=None,
    )


def totals_with_pasts(tree: Tree, seen: Batch, borrowed: Ints, gone: Bools) -> Batch:
    """The first `borrowed` periods of each series count only as far as they exceed the sales of those now `gone`.

    So a total grows by a product that was added, and not by one that replaced another.
    """
    totals, values = totals_of(tree, seen), filled(seen)
    lent = np.zeros(len(values))
    lent[positions(seen.offsets[:-1], borrowed)] = 1
    parts = (_summed(tree, seen, values * part, totals.starts) for part in (lent, np.repeat(gone, seen.lengths)))
    return totals.with_values(totals.values - np.maximum(np.minimum(*parts), 0))


def future_of_totals(tree: Tree, batch: Batch, future: Future, known: Bools) -> Future:
    """From the future regressors of the series that are `known`."""
    count, horizon, width = future.regressors.shape
    if not width:
        return Future.blank(tree.totals, horizon)
    weights = _sizes(batch) * known
    means = _ratio(
        tree.sums @ (weights[:, None] * future.regressors.reshape(count, -1)), (tree.sums @ weights)[:, None]
    )
    return Future(np.nan_to_num(means).reshape(tree.totals, horizon, width))


def _sizes(batch: Batch) -> Floats:
    sizes = batch.reduce(np.add, np.nan_to_num(np.abs(batch.values), posinf=0.0)) / np.maximum(batch.observed, 1)
    return np.maximum(sizes / max(sizes.max(), 1e-300), 1e-9)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """Rounded, so that a flag that all the series share is still exactly 0 or 1."""
    with np.errstate(all="ignore"):
        mantissas, exponents = np.frexp(top / bottom)
    return np.ldexp(mantissas.round(12), exponents)
