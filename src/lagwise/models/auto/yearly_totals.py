"""Temporal aggregation: a model's seasonal shape, scaled to a forecast of whole cycles."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged, offsets_of
from lagwise.kernels.series.gaps import fill_batch
from lagwise.models.compose.composite import Fitter, Wrapper, wrapped
from lagwise.models.contract import Model, Refusals, too_short
from lagwise.models.distributions import Distribution, Mapped
from lagwise.models.estimates import Estimates
from lagwise.models.theta import Theta

_CYCLES = Theta(season=1)


@dataclass(frozen=True, repr=False)
class ToCycleMeans(Wrapper):
    """For positive series. Means over whole cycles have no season and less noise, so their trend is easier to see."""

    @property
    def parts(self) -> dict[str, Model]:
        return {"model": self.model, "cycles": _CYCLES}

    def inner_batch(self, name: str, estimates: Estimates, batch: Batch) -> Batch:
        return _cycle_means(batch) if name == "cycles" else batch

    def _refuse(self, batch: Batch) -> Refusals:
        return too_short(self, batch, 3 * batch.seasons)

    def _compose(self, batch: Batch, fitter: Fitter) -> Estimates:
        shape, means = fitter.fit("model", batch), _CYCLES.estimate(_cycle_means(batch))
        return replace(wrapped(shape, np.empty((len(batch), 0)), " scaled to cycle totals"), parts=(shape, means))

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        count, horizon, seasons = len(batch), future.horizon, batch.seasons[:, None]
        shape = super()._predict(estimates, batch, Future.blank(count, horizon + int(seasons.max())))
        means = _CYCLES.predict(estimates.parts[1], _cycle_means(batch), Future.blank(count, horizon)).point
        cycles, sums = np.arange(horizon) // seasons, np.cumsum(np.pad(shape.point, ((0, 0), (1, 0))), axis=1)
        own = (
            np.take_along_axis(sums, (cycles + 1) * seasons, 1) - np.take_along_axis(sums, cycles * seasons, 1)
        ) / seasons
        wanted = np.take_along_axis(means, cycles, 1)
        factor = np.divide(wanted, own, out=np.ones_like(own), where=(own > 0) & (wanted > 0))
        inner = super()._predict(estimates, batch, future)
        return Mapped(factor * inner.point, inner, partial(np.multiply, factor))


def _cycle_means(batch: Batch) -> Batch:
    """Counted back from the end, so that the forecast starts a cycle."""
    values = fill_batch(batch.values, batch.offsets, batch.seasons) if np.isnan(batch.values).any() else batch.values
    counts = np.maximum(batch.lengths // batch.seasons, 1)
    sizes = np.repeat(np.minimum(batch.seasons, batch.lengths), counts)
    whole = values[batch.last_rows(np.minimum(counts * batch.seasons, batch.lengths))]
    return Batch.of(Ragged(np.add.reduceat(whole, offsets_of(sizes)[:-1]) / sizes, offsets_of(counts)), 1)
