"""Models for demand that is zero in many periods."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.batch import Batch, Future
from lagwise.errors import number_between
from lagwise.kernels.intermittent import run_aggregated, run_intermittent
from lagwise.models.contract import Model, Refusals, Replay
from lagwise.models.distributions import Distribution, series_shocks
from lagwise.models.estimates import Estimates
from lagwise.models.fit import Fit
from lagwise.models.layout import Rows

LONGEST_BUCKET = 24
BUCKETS, IMAPA_WIDTH = range(2)  # IMAPA's parameter row; the other models estimate nothing


@dataclass
class Demand(Distribution):
    """No demand, or with some chance a gamma-distributed size, rounded where the history is whole numbers."""

    point: Floats
    chance: Floats
    variation: Floats  # the squared coefficient of variation of a size
    whole: Bools

    def _inverse(self, probabilities: Floats) -> Floats:
        """Of probabilities that broadcast against (series, 1, 1)."""
        from scipy.special import gammaincinv

        chance, variation, mean, whole = (
            part[:, None, None] for part in (self.chance, self.variation, self.point[:, 0], self.whole)
        )
        chance = np.maximum(chance, 1e-12)
        share = np.maximum(1 - (1 - probabilities) / chance, 0.0)
        sizes = gammaincinv(1 / variation, share) * variation * mean / chance
        return np.where(whole * share > 0, np.maximum(np.rint(sizes), 1), sizes)

    def quantiles(self, probabilities: Sequence[float]) -> Floats:
        sizes = self._inverse(np.array(probabilities)[:, None]).transpose(1, 0, 2)
        return np.repeat(sizes, self.point.shape[1], axis=2)

    def sample(self, paths: int, seeds: Ints) -> Floats:
        from scipy.special import ndtr

        return self._inverse(ndtr(series_shocks(paths, self.point.shape[1], seeds)))


@dataclass(frozen=True, repr=False)
class Croston(Model):
    """Croston's method for intermittent demand: the smoothed size of a demand over the smoothed time between them."""

    alpha: float = 0.1

    def _check(self) -> None:
        number_between("alpha", self.alpha, 0, 1)

    @property
    def _correction(self) -> float:
        return 1.0

    def _smooth(self, batch: Batch) -> tuple[Floats, Floats]:
        return run_intermittent(batch.values, batch.offsets, float(self.alpha), float(self.alpha), True)

    def _refuse(self, batch: Batch) -> Refusals:
        least = batch.reduce(np.fmin)
        reason = "{!r} forecasts demand, but the series goes down to {:g}. Net off the returns, or use Auto()."
        return {i: reason.format(self, least[i]) for i in np.flatnonzero(least < 0).tolist()}

    def _check_rows(self, rows: Rows) -> None:
        rows.require_length(0)

    def _estimate(self, batch: Batch) -> Estimates:
        return Estimates.of(np.empty((len(batch), 0)), type(self).__name__)

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Demand:
        size, chance, variation = self._smooth(batch)[0]
        point = np.repeat((self._correction * size * chance)[:, None], future.horizon, axis=1)
        return Demand(point, chance, variation, batch.count(batch.values % 1 > 0) == 0)

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        fitted = self._correction * self._smooth(batch)[1]
        return Replay(fitted, batch.values - fitted)

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> Fit:
        return IntermittentFit(self, estimates, batch, index)


@dataclass(frozen=True, repr=False)
class SBA(Croston):
    """Croston's method times 1 - alpha / 2, Syntetos and Boylan's correction of its upward bias."""

    @property
    def _correction(self) -> float:
        return 1 - self.alpha / 2


@dataclass(frozen=True, repr=False)
class TSB(Croston):
    """Intermittent demand as a smoothed size (alpha) times a smoothed chance (beta), which fades if demand stops."""

    beta: float = 0.1

    def _check(self) -> None:
        super()._check()
        number_between("beta", self.beta, 0, 1)

    def _smooth(self, batch: Batch) -> tuple[Floats, Floats]:
        return run_intermittent(batch.values, batch.offsets, float(self.alpha), float(self.beta), False)


@dataclass(frozen=True, repr=False)
class IMAPA(Croston):
    """Intermittent demand smoothed in buckets of every size up to the mean time between demands, then averaged.

    After Petropoulos and Kourentzes (2015). Its limits take the chance of a demand from TSB.
    """

    alpha: float = 0.2

    def _smooth(self, batch: Batch) -> tuple[Floats, Floats]:
        return run_intermittent(batch.values, batch.offsets, float(self.alpha), float(self.alpha) / 2, False)

    def _check_rows(self, rows: Rows) -> None:
        rows.require_length(IMAPA_WIDTH)
        rows.whole(BUCKETS, "number of buckets", 1, LONGEST_BUCKET)

    def _estimate(self, batch: Batch) -> Estimates:
        intervals = batch.observed / np.maximum(batch.count(batch.values > 0), 1)
        return Estimates.of(np.minimum(np.rint(intervals), LONGEST_BUCKET)[:, None], "IMAPA")

    def _rates(self, estimates: Estimates, batch: Batch) -> Floats:
        buckets = estimates.parameters.column(BUCKETS).astype(np.int64)
        return run_aggregated(batch.values, batch.offsets, float(self.alpha), buckets)

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Demand:
        point = np.repeat(self._rates(estimates, batch)[batch.offsets[1:] - 1, None], future.horizon, axis=1)
        return replace(super()._predict(estimates, batch, future), point=point)

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        fitted = np.roll(self._rates(estimates, batch), 1)
        fitted[batch.offsets[:-1]] = np.nan
        return Replay(fitted, batch.values - fitted)


class IntermittentFit(Fit):
    model: Croston

    @property
    def params(self) -> dict[str, float]:
        return {name: float(getattr(self.model, name)) for name in ("alpha", "beta") if hasattr(self.model, name)}

    def explain(self) -> str:
        size, chance, _ = self.model._smooth(self.batch)[0][:, 0]
        return f"Expects demand in {chance:.0%} of periods, of about {size:.3g} each time."
