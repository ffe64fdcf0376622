"""The simple forecasts that every other model has to beat."""

from dataclasses import dataclass

import numpy as np

from lagwise.data.batch import Batch, Future
from lagwise.models.contract import Model, Replay
from lagwise.models.distributions import Bell, Distribution
from lagwise.models.estimates import Estimates


@dataclass(frozen=True, repr=False)
class Naive(Model):
    """The last value, carried forward."""

    def _estimate(self, batch: Batch) -> Estimates:
        errors = np.nan_to_num(self._replay(Estimates.none(0), batch).innovations)
        deviation = batch.reduce(np.hypot, errors) / np.sqrt(np.maximum(batch.observed - 1, 1))
        return Estimates.of(deviation[:, None], "Naive")

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        last = _latest_present(batch)[batch.offsets[1:] - 1]
        ahead = (batch.offsets[1:] - last)[:, None] + np.arange(future.horizon)
        point = np.repeat(batch.values[last][:, None], future.horizon, axis=1)
        return Bell(point, estimates.parameters.matrix() * np.sqrt(ahead))

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        fitted = np.roll(batch.values[_latest_present(batch)], 1)
        fitted[batch.offsets[:-1]] = np.nan
        return Replay(fitted, batch.values - fitted)


def _latest_present(batch: Batch) -> np.ndarray:
    return np.maximum.accumulate(np.where(np.isnan(batch.values), 0, np.arange(len(batch.values))))
