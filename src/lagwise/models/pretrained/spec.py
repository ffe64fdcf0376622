"""The spec Pretrained."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lagwise.arrays import Floats, Ints, Texts
from lagwise.data.batch import Batch, Future
from lagwise.errors import one_of
from lagwise.kernels.pretrained.effects import Effects, remove_effects
from lagwise.kernels.pretrained.extent import Extent, measure_extent
from lagwise.kernels.pretrained.network import MIDDLE, decode, dense
from lagwise.kernels.pretrained.oddities import find_oddities
from lagwise.kernels.pretrained.view import Series, fill_view, reach
from lagwise.kernels.runtime.warming import compile_together
from lagwise.models.contract import Model, OneStep, Replay
from lagwise.models.cycles import check_cycles
from lagwise.models.estimates import Estimates
from lagwise.models.layout import Rows
from lagwise.models.pretrained.distribution import Learnt, lasting_share
from lagwise.models.pretrained.fit import PretrainedFit
from lagwise.models.pretrained.inputs import NO_MOVES, effects_on
from lagwise.models.pretrained.network import consult, weights_version
from lagwise.models.pretrained.remarks import remarks_on
from lagwise.models.pretrained.series import on_the_clock, series_of, some_of

CONSULTED_EVERY = 15 * 60_000_000  # microseconds; for new values in between, its last answer is brought up to date
REPLAYED = 256  # the latest slots that get a one-step fit, since each takes a forecast of its own


@dataclass(frozen=True, repr=False)
class Pretrained(Model):
    """A small network, trained on real and simulated series, that weighs plain forecasts of each step.

    It estimates nothing ahead of a forecast, so an update gives what a fresh fit would. `season` may be a tuple, such
    as (24, 168). A series that has never been negative gets no negative forecast or limit, unless `allow_negative`.
    With `tame_spikes=False`, lone wild values are not drawn in before the plain forecasts are made.
    """

    season: float | tuple[float, ...] | None = None
    allow_negative: bool = False
    tame_spikes: bool = True

    def _check_season(self) -> None:
        check_cycles(self.seasonal_cycles)

    def _check(self) -> None:
        one_of("allow_negative", self.allow_negative, False, True)
        one_of("tame_spikes", self.tame_spikes, False, True)

    @property
    def takes_regressors(self) -> bool:
        return True

    @property
    def makes_remarks(self) -> bool:
        return True

    @property
    def learnt_version(self) -> str:
        return f"pretrained-{weights_version()}"

    def series(self, batch: Batch, horizon: int) -> Series:
        return series_of(batch, self.seasonal_cycles, horizon, signed=self.allow_negative, tame=self.tame_spikes)

    def _check_rows(self, rows: Rows) -> None:
        rows.require_length(0)

    def _estimate(self, batch: Batch) -> Estimates:
        return Estimates.of(np.empty((len(batch), 0)), "Pretrained")

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Learnt:
        compile_together(*network_kernels(batch))
        return self._network(batch, future, extent_of(batch))

    def _network(self, batch: Batch, future: Future, extent: Extent) -> Learnt:
        series, effects = self.series(batch, future.horizon), None
        if batch.regressor_names:
            effects = effects_on(series, batch.regressors, future.regressors)
            series = series._replace(values=effects.adjusted)
        series, _, steps = on_the_clock(series, batch, future.horizon)
        return _learnt(series, steps, extent, effects)

    def _one_step(self, estimates: Estimates, batch: Batch, owners: Ints, slots: Ints) -> OneStep:
        """The pasts share one array. Effects would be estimated anew from each, so they take the usual way."""
        if batch.regressor_names:
            return None
        calendar, firsts = batch.calendar, batch.offsets[owners]
        stride = max(CONSULTED_EVERY // calendar.size, 1) if calendar and calendar.unit == "microsecond" else 1
        origins = np.maximum(slots - (batch.starts[owners] + slots - firsts) % stride, firsts + 1)
        series, placed, _ = on_the_clock(self.series(batch, 0), batch, 0)
        placed = np.arange(len(batch.values)) if placed is None else placed
        reached = np.maximum.accumulate(placed) + 1
        unspoilt = np.minimum.accumulate(placed[::-1])[::-1][origins] >= reached[origins - 1]  # by a repeated hour
        if not len(places := np.flatnonzero(unspoilt)):
            return None

        starts, first_places, blocks = np.unique(origins[places], return_index=True, return_inverse=True)
        owners, ends = owners[places][first_places], reached[starts - 1]
        ahead = np.minimum(starts[:, None] + np.arange(stride), batch.offsets[owners + 1, None] - 1)
        steps = np.maximum(placed[ahead] - ends[:, None] + 1, 1)
        extent = extent_of(batch, owners, starts)
        pasts = some_of(series, owners)._replace(ends=ends, signed=(extent.low < 0) | self.allow_negative)
        forecast = self._alone(_learnt(pasts, steps, extent, None), extent)
        if stride == 1:
            return places, forecast
        return places, forecast.step_by_step(batch.values[ahead], blocks, (slots - origins)[places])

    def _alone(self, network: Learnt, extent: Extent) -> Learnt:
        """The forecast where the network has no other model beside it."""
        return network

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        """The effects of regressors come from the whole series, as another model's parameters do."""
        series = self.series(batch, 0)
        factors, additions = np.ones(len(batch.values)), np.zeros(len(batch.values))
        if batch.regressor_names:
            effects = effects_on(series, batch.regressors, np.empty((len(batch), 0, len(batch.regressor_names))))
            factors, additions = effects.past_factors, effects.past_additions
            series = series._replace(values=effects.adjusted)
        series, slots, _ = on_the_clock(series, batch, 0)
        counts = np.minimum(batch.lengths - 1, REPLAYED)
        rows, owners = batch.last_rows(counts), np.repeat(np.arange(len(batch)), counts)
        pasts = some_of(series, owners)._replace(ends=rows if slots is None else slots[rows])
        seen = np.append(0, np.cumsum(~np.isnan(series.values)))
        usable = np.flatnonzero(seen[pasts.ends] > seen[pasts.starts])
        means = consult(some_of(pasts, usable), np.ones((len(usable), 1), np.int64)).means[:, 0]
        fitted, rows = np.full(len(batch.values), np.nan), rows[usable]
        fitted[rows] = (means + additions[rows]) * factors[rows]
        fitted[rows] = np.where(pasts.signed[usable], fitted[rows], np.maximum(fitted[rows], 0))
        return Replay(fitted, batch.values - fitted)

    def _remarks(self, estimates: Estimates, batch: Batch, future: Future | None) -> Texts:
        return remarks_on(self.series(batch, 0), batch, future)

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> PretrainedFit:
        return PretrainedFit(self, estimates, batch, index)


def network_kernels(batch: Batch) -> tuple[Any, ...]:
    return measure_extent, fill_view, dense, decode, find_oddities, *([remove_effects] if batch.regressor_names else [])


def extent_of(batch: Batch, owners: Ints | None = None, ends: Ints | None = None) -> Extent:
    """Of every series, or of its `owners` up to those slots."""
    starts = batch.offsets[:-1] if owners is None else batch.offsets[owners]
    extent = Extent(*np.empty((4, len(starts))), np.empty(len(starts), np.bool_))  # type: ignore[call-arg]
    measure_extent(batch.values, starts, batch.offsets[1:] if ends is None else ends, extent)
    return extent


def near_history(points: Floats, extent: Extent) -> Floats:
    return np.clip(points, (extent.low - extent.leeway)[:, None], (extent.high + extent.leeway)[:, None])


def _learnt(series: Series, steps: Ints, extent: Extent, effects: Effects | None) -> Learnt:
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
