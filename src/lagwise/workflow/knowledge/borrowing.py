"""A past for a new series, borrowed from a predecessor or from its group, so that any model can see its season.

The borrowed past is the donor's, scaled to the periods that the two share and scattered as the new series is.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from lagwise.arrays import Floats, Ints, Texts
from lagwise.data.batch import Batch
from lagwise.data.panel import Panel, series_name
from lagwise.data.ragged import offsets_of
from lagwise.errors import InputError
from lagwise.models.estimates import texts
from lagwise.workflow.totals.histories import filled, side_by_side
from lagwise.workflow.totals.tree import Tree

_SHORT, _LONG, _BORROWED = 1.25, 1.5, 3  # in long cycles: who borrows, who can lend, and the most that is lent


class Past(NamedTuple):
    """A series' new history, which ends where its own did."""

    values: Floats
    note: str


def long_cycle(batch: Batch) -> int:
    cycles = batch.calendar.cycles if batch.calendar else ()
    natural = cycles and batch.calendar and (batch.seasons == batch.calendar.season).all()
    return round(cycles[-1]) if natural else int(batch.seasons.max())


def ages(batch: Batch) -> Ints:
    """The periods since each series' first value that is not zero."""
    return batch.lengths - batch.without_zeros().leading_gaps()


def with_newcomers(panel: Panel, like: tuple[tuple[list[str], list[str]], ...]) -> tuple[Panel, Ints]:
    """The panel with a blank series for each new one that has no rows yet; and the series that each is or follows."""
    places = {row: i for i, row in enumerate(panel.ids.cast(pl.String).iter_rows())}
    for _, old in like:
        if tuple(old) not in places:
            raise InputError(f"In --like, there is no series {' / '.join(old)}. Write its id as the history does.")
    new = {tuple(new): places[tuple(old)] for new, old in like if tuple(new) not in places}
    if not new:
        return panel, np.arange(len(panel))
    added = pl.DataFrame(list(new), dict.fromkeys(panel.ids.columns, pl.String), orient="row")
    typed = added.cast(dict(panel.ids.schema), strict=False)  # type: ignore[arg-type]
    ids = pl.concat(
        [panel.ids.cast(pl.String), added] if typed.null_count().sum_horizontal()[0] else [panel.ids, typed]
    )
    models = np.array(list(new.values()))
    last = panel.batch.windows(models, panel.batch.lengths[models] - 1, np.ones(len(new), np.int64))
    last = replace(last, values=np.full(len(new), np.nan), starts=np.full(len(new), panel.batch.ends.max() - 1))
    order = ids.select(pl.arg_sort_by(ids.columns)).to_series().to_numpy().astype(np.int64)
    batch, notes = Batch.concat([panel.batch, last]).take(order), np.append(panel.notes, texts(len(new)))[order]
    return replace(panel, ids=ids[order], batch=batch, notes=notes), np.append(np.arange(len(panel)), models)[order]


def from_models(panel: Panel, like: tuple[tuple[list[str], list[str]], ...]) -> dict[int, Past]:
    batch, pasts = panel.batch, {}
    places = {row: i for i, row in enumerate(panel.ids.cast(pl.String).iter_rows())}
    for new, old in like:
        i, lender = places[tuple(new)], batch.take(np.array([places[tuple(old)]]))
        sold = np.flatnonzero(np.abs(lender.values) > 0)
        count = int(batch.ends[i] - lender.starts[0] - (sold[0] if len(sold) else 0))
        age = int(ages(batch.take(np.array([i])))[0])
        if len(sold) and count > age:
            lent = np.where(np.arange(len(lender.values)) <= sold[-1], lender.values, np.nan)
            donor = side_by_side(lender, lent, int(batch.ends[i]) - count, count, np.nan)[0]
            values = _spliced(
                batch.series(i)[batch.lengths[i] - age :], donor, long_cycle(batch), int(batch.seasons[i])
            )
            pasts[i] = Past(values, f"Its earlier history is borrowed from {' / '.join(old)}.")
    return pasts


def from_groups(batch: Batch, tree: Tree) -> dict[int, Past]:
    """For series with a common end. Each short one borrows from the smallest of its groups that has long ones."""
    cycle, age = long_cycle(batch), ages(batch)
    lenders = (age >= _LONG * cycle) & (batch.reduce(np.fmin) >= 0)
    if cycle < 2 or not lenders.any():
        return {}
    count = min(_BORROWED * cycle, int(np.median(age[lenders])))
    short = np.flatnonzero((age > 0) & (age < min(_SHORT * cycle, count)) & (batch.reduce(np.fmin) >= 0))
    if not len(short):
        return {}
    table = side_by_side(batch, filled(batch), int(batch.ends.max()) - count, count)
    table[~lenders | (age < count) | ~table[:, -cycle:].any(axis=1)] = 0
    groups, pasts = tree.sums @ table, {}
    sizes = np.where(groups.any(axis=1), np.diff(tree.sums.indptr), len(batch) + 1)
    for i in short.tolist():
        group = tree.parents[::-1, i][sizes[tree.parents[::-1, i]].argmin()]
        own = batch.series(i)[-age[i] :]
        if groups[group, -age[i] :].any():
            note = f"Its season is borrowed from the group {series_name(tree.ids[:, :-1], group)}."
            pasts[i] = Past(_spliced(own, groups[group], cycle, int(batch.seasons[i])), note)
    return pasts


def _spliced(own: Floats, donor: Floats, cycle: int, season: int) -> Floats:
    """`donor` and `own` end together. A donor that stopped earlier is compared a cycle before, or taken as it is."""
    age = len(own)
    latest = slice(max(age - max(cycle // 2, 6), 1 if age > 2 else 0), None)  # a first period is often partial
    scale, scatter = 1.0, np.ones(1)
    for lag in (0, cycle):
        then = np.pad(donor, (lag, 0), constant_values=np.nan)[len(donor) - age : len(donor)][latest]
        shared = np.isfinite(own[latest]) & (then > 0)
        if shared.any() and own[latest][shared].sum() > 0:
            scale = own[latest][shared].sum() / then[shared].sum()
            scatter = own[latest][shared] / (scale * then[shared])
            break
    earlier = scale * donor[: len(donor) - age]
    order = np.random.default_rng(0).permutation(len(earlier))
    noise = np.resize(scatter / scatter.mean(), len(earlier))[order]
    # Each point of the season keeps its mean, so the scatter adds no pattern of its own.
    phases = np.arange(len(earlier)) % max(cycle if cycle <= 53 else season, 1)
    means = (np.bincount(phases, noise) / np.bincount(phases))[phases]
    earlier *= np.where(means > 0, noise / np.where(means > 0, means, 1), 1)
    if not (own % 1 > 0).any():  # counts stay counts, and what rounding leaves is carried on
        earlier = np.diff(np.rint(np.nancumsum(earlier)), prepend=0) + 0 * earlier
    return np.concatenate([earlier, own])


def with_pasts(batch: Batch, pasts: dict[int, Past]) -> tuple[Batch, Texts]:
    """In the borrowed periods, a regressor has its usual value."""
    notes = texts(len(batch))
    if not pasts:
        return batch, notes
    series, regressors = np.array(list(pasts)), []
    for i, past in pasts.items():
        own = batch.regressors[batch.offsets[i] : batch.offsets[i + 1]][-len(past.values) :]
        usual = np.nan_to_num(np.sort(own, axis=0)[(np.isfinite(own).sum(axis=0) - 1) // 2, np.arange(own.shape[1])])
        rows = np.concatenate([np.tile(usual, (len(past.values) - len(own), 1)), own])
        regressors.append(np.where(np.isnan(rows), usual, rows))
        notes[i] = past.note
    lengths = np.array([len(past.values) for past in pasts.values()])
    longer = replace(
        batch.take(series),
        values=np.concatenate([past.values for past in pasts.values()]),
        offsets=offsets_of(lengths),
        regressors=np.concatenate(regressors),
        starts=batch.ends[series] - lengths,
    )
    source = np.arange(len(batch))
    source[series] = len(batch) + np.arange(len(series))
    return Batch.concat([batch, longer]).take(source), notes
