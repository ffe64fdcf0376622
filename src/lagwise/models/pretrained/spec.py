"""The spec Pretrained."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lagwise.arrays import Ints, Texts
from lagwise.data.batch import Batch, Future
from lagwise.errors import one_of
from lagwise.kernels.pretrained.effects import remove_effects
from lagwise.kernels.pretrained.extent import Extent, measure_extent
from lagwise.kernels.pretrained.network import decode, dense
from lagwise.kernels.pretrained.oddities import find_oddities
from lagwise.kernels.pretrained.view import Series, fill_view
from lagwise.kernels.runtime.warming import compile_together
from lagwise.models.contract import Model, OneStep, Replay
from lagwise.models.cycles import check_cycles
from lagwise.models.estimates import Estimates
from lagwise.models.layout import Rows
from lagwise.models.pretrained.answer import extent_of, learnt_from
from lagwise.models.pretrained.distribution import Learnt
from lagwise.models.pretrained.fit import PretrainedFit
from lagwise.models.pretrained.inputs import effects_on
from lagwise.models.pretrained.network import weights_version
from lagwise.models.pretrained.remarks import remarks_on
from lagwise.models.pretrained.series import on_the_clock, series_of, some_of

CONSULTED_EVERY = 15 * 60_000_000  # microseconds; for new values in between, its last answer is brought up to date
REPLAYED = 256  # the latest slots that get a one-step fit
REPLAY_STRIDE = 8  # of days and shorter periods, whose histories are long to study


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
        return learnt_from(series, steps, extent, effects)

    def _one_step(self, estimates: Estimates, batch: Batch, owners: Ints, slots: Ints) -> OneStep:
        """Effects would be estimated anew from each past, so with regressors there is no quick way."""
        if batch.regressor_names:
            return None
        calendar = batch.calendar
        stride = max(CONSULTED_EVERY // calendar.size, 1) if calendar and calendar.unit == "microsecond" else 1
        return self._in_strides(batch, owners, slots, np.full(len(batch), stride))

    def _in_strides(self, batch: Batch, owners: Ints, slots: Ints, strides: Ints) -> OneStep:
        """Consult the network once in each series' stride of slots, and adjust its answer to the values in between."""
        firsts = batch.offsets[:-1] + batch.leading_gaps()
        since = (batch.starts[owners] + slots - batch.offsets[owners]) % strides[owners]
        origins = np.maximum(slots - since, firsts[owners] + 1)
        series, placed, _ = on_the_clock(self.series(batch, 0), batch, 0)
        placed = np.arange(len(batch.values)) if placed is None else placed
        reached = np.maximum.accumulate(placed) + 1
        unspoilt = np.minimum.accumulate(placed[::-1])[::-1][1:] >= reached[:-1]  # by a repeated hour
        places = np.flatnonzero(origins <= slots)
        if not len(places := places[unspoilt[origins[places] - 1]]):
            return None

        starts, first_places, blocks = np.unique(origins[places], return_index=True, return_inverse=True)
        owners, ends = owners[places][first_places], reached[starts - 1]
        ahead = np.minimum(starts[:, None] + np.arange(strides.max()), batch.offsets[owners + 1, None] - 1)
        steps = np.maximum(placed[ahead] - ends[:, None] + 1, 1)
        extent = extent_of(batch, owners, starts)
        pasts = some_of(series, owners)._replace(ends=ends, signed=(extent.low < 0) | self.allow_negative)
        forecast = self._alone(learnt_from(pasts, steps, extent, None), extent)
        if strides.max() == 1:
            return places, forecast
        return places, forecast.step_by_step(batch.values[ahead], blocks, (slots - origins)[places])

    def _alone(self, network: Learnt, extent: Extent) -> Learnt:
        """The forecast where the network has no other model beside it."""
        return network

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        """The effects of regressors come from the whole series, as another model's parameters do."""
        series, adjusted = self.series(batch, 0), batch
        factors, additions = np.ones(len(batch.values)), np.zeros(len(batch.values))
        if batch.regressor_names:
            effects = effects_on(series, batch.regressors, np.empty((len(batch), 0, len(batch.regressor_names))))
            factors, additions = effects.past_factors, effects.past_additions
            adjusted = batch.with_values(effects.adjusted).without_regressors()
        counts = np.minimum(batch.lengths - 1, REPLAYED)
        slots, owners = batch.last_rows(counts), np.repeat(np.arange(len(batch)), counts)
        fitted = np.full(len(batch.values), np.nan)
        if answer := self._in_strides(adjusted, owners, slots, np.where(series.shorts > 1, REPLAY_STRIDE, 1)):
            slots, owners = slots[answer[0]], owners[answer[0]]
            points = (answer[1].point[:, 0] + additions[slots]) * factors[slots]
            fitted[slots] = np.where(series.signed[owners], points, np.maximum(points, 0))
        return Replay(fitted, batch.values - fitted)

    def _remarks(self, estimates: Estimates, batch: Batch, future: Future | None) -> Texts:
        return remarks_on(self.series(batch, 0), batch, future)

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> PretrainedFit:
        return PretrainedFit(self, estimates, batch, index)


def network_kernels(batch: Batch) -> tuple[Any, ...]:
    return measure_extent, fill_view, dense, decode, find_oddities, *([remove_effects] if batch.regressor_names else [])
