"""From the network's answer to a forecast: with its effects, and within what the whole history allows."""

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.data.batch import Batch
from lagwise.kernels.pretrained.effects import Effects
from lagwise.kernels.pretrained.extent import Extent, measure_extent
from lagwise.kernels.pretrained.network import MIDDLE
from lagwise.kernels.pretrained.view import Series, reach
from lagwise.models.pretrained.distribution import Learnt, lasting_share
from lagwise.models.pretrained.inputs import NO_MOVES
from lagwise.models.pretrained.network import consult

HIGHEST_LIMIT = 3  # in highest values; the far tail that allows for a launch would set a slow mover's stock


def extent_of(batch: Batch, owners: Ints | None = None, ends: Ints | None = None) -> Extent:
    """Of every series, or of its `owners` up to those slots."""
    starts = batch.offsets[:-1] if owners is None else batch.offsets[owners]
    extent = Extent(*np.empty((4, len(starts))), np.empty(len(starts), np.bool_))  # type: ignore[call-arg]
    measure_extent(batch.values, starts, batch.offsets[1:] if ends is None else ends, extent)
    return extent


def near_history(points: Floats, extent: Extent) -> Floats:
    return np.clip(points, (extent.low - extent.leeway)[:, None], (extent.high + extent.leeway)[:, None])


def learnt_from(series: Series, steps: Ints, extent: Extent, effects: Effects | None) -> Learnt:
    knots, means, dependence = consult(series, steps, effects.moves if effects else NO_MOVES)
    _widen_beyond_reach(knots, dependence, series, steps)
    if effects:
        means = (means + effects.additions) * effects.factors
        knots = (knots + effects.additions[:, :, None]) * effects.factors[:, :, None]

    floors = np.maximum(np.where(series.signed, -np.inf, 0.0), extent.total_so_far)
    np.maximum(knots, floors[:, None, None], out=knots)
    held = near_history(means, extent)
    if (lowered := (held < means) & (floors[:, None] == 0)).any():  # the limits come down with their point
        knots[lowered] *= (held[lowered] / means[lowered])[:, None]
    means = np.clip(held, knots[:, :, 0], knots[:, :, -1])
    ceilings = HIGHEST_LIMIT * np.maximum(extent.high[:, None], means)
    np.minimum(knots, ceilings[:, :, None], out=knots, where=floors[:, None, None] == 0)
    constant = np.flatnonzero(extent.low == extent.high)
    knots[constant] += (extent.low[constant, None] - knots[constant, :, MIDDLE])[:, :, None]
    means[constant] = extent.low[constant, None]
    return Learnt(means, knots, dependence, floors, extent.whole, rising=np.isfinite(extent.total_so_far))


def _widen_beyond_reach(knots: Floats, dependence: Floats, series: Series, steps: Ints) -> None:
    """Past the furthest step that the network has learnt, the lasting part of the error grows as a random walk's."""
    reaches = np.array([reach(short, long) for short, long in zip(series.shorts.tolist(), series.longs.tolist())])
    if len(far := np.flatnonzero(steps[:, -1] > reaches)):
        beyond = np.maximum(steps[far] / reaches[far, None] - 1, 0)[:, :, None]
        growth = np.sqrt(1 + lasting_share(dependence[far], reaches[far, None])[:, :, None] * beyond) - 1
        knots[far] += growth * (knots[far] - knots[far, :, MIDDLE, None])
