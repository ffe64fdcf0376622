"""Several seasons, taken out by MSTL and put back around any model's forecast."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.batch import Batch, Future
from lagwise.models.compose.composite import Fitter, Wrapper, WrapperFit, wrapped
from lagwise.models.contract import Model, Replay
from lagwise.models.cycles import MAX_CYCLES, check_cycles, check_stored_cycles, cycles_of, cycles_text
from lagwise.models.distributions import Distribution, Mapped
from lagwise.models.estimates import Estimates
from lagwise.models.layout import Rows
from lagwise.models.smoothing.ets import AutoETS
from lagwise.stats.decomposition import mstl_parts


@dataclass(frozen=True, repr=False)
class MSTL(Wrapper):
    """Takes out one or several seasons by STL, forecasts the rest with any model, and repeats each season's last cycle.

    `season` may be a tuple, such as (24, 168); by default it is every cycle of the calendar that fits twice.
    A fractional season is rounded. `robust` makes the decomposition resist outliers.
    """

    model: Model = AutoETS()
    season: float | tuple[float, ...] | None = None
    robust: bool = False

    def _check_season(self) -> None:
        check_cycles(self.seasonal_cycles)

    def seasonal_parts(self, cycles: Floats, batch: Batch) -> Floats:
        """(cycles, slots)"""
        return mstl_parts(batch, np.rint(cycles).astype(np.int64), self.robust)[1]

    def inner_batch(self, name: str, estimates: Estimates, batch: Batch) -> Batch:
        prepared, values = self.prepared(batch, estimates), batch.values.copy()
        rows = batch.last_rows(prepared.lengths)
        values[rows] -= self.seasonal_parts(estimates.parameters.matrix(), prepared).sum(axis=0)
        return batch.with_values(values)

    def _check_rows(self, rows: Rows) -> None:
        rows.require_length(MAX_CYCLES)
        check_stored_cycles(rows)

    def _compose(self, batch: Batch, fitter: Fitter) -> Estimates:
        cycles = cycles_of(self, batch) if fitter.kept is None else fitter.kept.parameters.matrix()
        inner = fitter.fit("model", _adjusted(batch, self.seasonal_parts(cycles, batch)))
        return wrapped(inner, cycles, " after MSTL" + cycles_text(cycles))

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        cycles = estimates.parameters.matrix()
        parts = self.seasonal_parts(cycles, batch)
        adjusted = _adjusted(batch, parts)
        inner = self.model.predict(self.model.still_valid(estimates.parts[0], adjusted), adjusted, future)
        seasons = np.zeros_like(inner.point)
        for part, cycle in zip(parts, np.rint(cycles).T):
            length = np.clip(cycle, 1, batch.lengths).astype(np.int64)[:, None]
            seasons += part[batch.offsets[1:, None] - length + np.arange(future.horizon) % length]
        return Mapped(inner.point + seasons, inner, partial(np.add, seasons))

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        parts = self.seasonal_parts(estimates.parameters.matrix(), batch)
        adjusted = _adjusted(batch, parts)
        fitted, innovations = self.model.replay(self.model.still_valid(estimates.parts[0], adjusted), adjusted)
        return Replay(fitted + parts.sum(axis=0), innovations)

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "MSTLFit":
        return MSTLFit(self, estimates, batch, index)


def _adjusted(batch: Batch, parts: Floats) -> Batch:
    return replace(batch, values=batch.values - parts.sum(axis=0), seasons=np.ones(len(batch), np.int64))


class MSTLFit(WrapperFit):
    """The seasons come from the whole series, so `fitted` has seen later values. Judge accuracy by a backtest."""

    model: MSTL

    @property
    def season(self) -> int:
        return int(self.estimates.seasons[self.index])

    @property
    def _seasons(self) -> dict[str, Floats]:
        alone = self.batch.take(np.array([self.index]))
        series = self.model.prepared(alone, self.estimates.take(np.array([self.index])))
        parts = self.model.seasonal_parts(self.row[None], series)
        parts = np.pad(parts, ((0, 0), (len(alone.values) - len(series.values), 0)), constant_values=np.nan)
        return {f"season {cycle:g}": part for cycle, part in zip(self.row, parts) if cycle > 1}

    @property
    def components(self) -> dict[str, Floats]:
        return self.inner.components | self._seasons

    def _restored(self, values: Floats) -> Floats:
        return values + sum(self._seasons.values())

    def explain(self) -> str:
        if cycles := " and ".join(f"{cycle:g}" for cycle in self.row if cycle > 1):
            return f"{self.inner.explain()} It then adds back the latest pattern over {cycles} periods."
        return self.inner.explain()
