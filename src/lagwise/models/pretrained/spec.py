"""The spec Pretrained."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lagwise.arrays import Floats, Ints, Texts
from lagwise.data.batch import Batch, Future
from lagwise.errors import one_of
from lagwise.kernels.pretrained.effects import remove_effects
from lagwise.kernels.pretrained.network import MIDDLE, decode, dense
from lagwise.kernels.pretrained.oddities import find_oddities
from lagwise.kernels.pretrained.view import Series, fill_view, reach
from lagwise.kernels.runtime.warming import compile_together
from lagwise.models.contract import Model, Replay
from lagwise.models.cycles import check_cycles
from lagwise.models.estimates import Estimates
from lagwise.models.layout import Rows
from lagwise.models.pretrained.distribution import Learnt, lasting_share
from lagwise.models.pretrained.fit import PretrainedFit
from lagwise.models.pretrained.inputs import NO_MOVES, effects_on
from lagwise.models.pretrained.network import consult, weights_version
from lagwise.models.pretrained.remarks import remarks_on
from lagwise.models.pretrained.series import on_the_clock, series_of, some_of

REPLAYED = 256  # the latest slots that get a one-step fit, since each takes a forecast of its own
FURTHEST_POINT = 4  # beyond the history, in its own ranges
RISES_OF_A_RUNNING_TOTAL = 25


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
        series, effects = self.series(batch, future.horizon), None
        if batch.regressor_names:
            effects = effects_on(series, batch.regressors, future.regressors)
            series = series._replace(values=effects.adjusted)
        series, _, steps = on_the_clock(series, batch, future.horizon)
        knots, means, dependence = consult(series, steps, effects.moves if effects else NO_MOVES)
        _widen_beyond_reach(knots, dependence, series, steps)
        if effects:
            means = (means + effects.additions) * effects.factors
            knots = (knots + effects.additions[:, :, None]) * effects.factors[:, :, None]

        low, high = batch.reduce(np.fmin), batch.reduce(np.fmax)
        totals_so_far = _running_total_floors(batch)
        floors = np.maximum(np.where(series.signed, -np.inf, 0.0), totals_so_far)
        np.maximum(knots, floors[:, None, None], out=knots)
        held = near_history(means, batch)
        if (lowered := (held < means) & (floors[:, None] == 0)).any():  # the limits come down with their point
            knots[lowered] *= (held[lowered] / means[lowered])[:, None]
        means = np.clip(held, knots[:, :, 0], knots[:, :, -1])
        constant = np.flatnonzero(low == high)
        knots[constant] += (low[constant, None] - knots[constant, :, MIDDLE])[:, :, None]
        means[constant] = low[constant, None]
        whole = batch.count(batch.values % 1 > 0) == 0
        return Learnt(means, knots, dependence, floors, whole, rising=np.isfinite(totals_so_far))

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
    return fill_view, dense, decode, find_oddities, *([remove_effects] if batch.regressor_names else [])


def near_history(points: Floats, batch: Batch) -> Floats:
    """Zeros do not count toward the range, since a slow mover's say nothing of how far it may grow."""
    low, high = batch.reduce(np.fmin), batch.reduce(np.fmax)
    least = batch.without_zeros().reduce(np.fmin)
    leeway = FURTHEST_POINT * (np.nan_to_num(high - least) + np.maximum(np.abs(low), np.abs(high)) / batch.observed)
    return np.clip(points, (low - leeway)[:, None], (high + leeway)[:, None])


def _widen_beyond_reach(knots: Floats, dependence: Floats, series: Series, steps: Ints) -> None:
    """Past the furthest step that the network has learnt, the lasting part of the error grows as a random walk's."""
    reaches = np.array([reach(short, long) for short, long in zip(series.shorts.tolist(), series.longs.tolist())])
    if len(far := np.flatnonzero(steps[:, -1] > reaches)):
        beyond = np.maximum(steps[far] / reaches[far, None] - 1, 0)[:, :, None]
        growth = np.sqrt(1 + lasting_share(dependence[far], reaches[far, None])[:, :, None] * beyond) - 1
        knots[far] += growth * (knots[far] - knots[far, :, MIDDLE, None])


def _running_total_floors(batch: Batch) -> Floats:
    """A series that has risen many times and never fallen is a running total, and stays at least where it is."""
    present = ~np.isnan(batch.values)
    latest = batch.values[np.maximum.accumulate(np.where(present, np.arange(len(present)), 0))]
    rose, fell = np.append(False, latest[1:] > latest[:-1]), np.append(False, latest[1:] < latest[:-1])
    rose[batch.offsets[:-1]] = fell[batch.offsets[:-1]] = False
    is_total = (batch.count(rose) >= RISES_OF_A_RUNNING_TOTAL) & (batch.count(fell) == 0)
    return np.where(is_total, latest[batch.offsets[1:] - 1], -np.inf)
