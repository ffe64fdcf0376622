"""The simple forecasts that every other model has to beat."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from lagwise.arrays import Floats, Ints, Texts
from lagwise.data.batch import Batch, Future
from lagwise.errors import whole_number
from lagwise.kernels.baselines import (
    MOVING_WIDTH,
    SIGMA,
    WALK_WIDTH,
    moving_mean_spread,
    moving_means,
    walk_estimates,
    walk_forecasts,
    walk_replay,
)
from lagwise.models.contract import Model, Refusals, Replay, too_short
from lagwise.models.distributions import Bell, Distribution
from lagwise.models.estimates import Estimates, texts, texts_by_code
from lagwise.models.fit import Fit
from lagwise.models.layout import Rows
from lagwise.stats.samples import without_gaps

MAX_WINDOW = 1_000_000_000
MEAN, COUNT, MEAN_WIDTH = range(SIGMA + 1, SIGMA + 4)  # the rest of Mean's row


class BaselineFit(Fit):
    model: "_Baseline"

    @property
    def params(self) -> dict[str, float]:
        return dict(zip(self.model.parameter_names, self.row.tolist()))


@dataclass(frozen=True, repr=False)
class _Baseline(Model):
    """A row of parameters starts with sigma, the standard deviation of the one-step error."""

    parameter_names: ClassVar[tuple[str, ...]] = ("sigma",)
    width: ClassVar[int]

    def _check_rows(self, rows: Rows) -> None:
        rows.require_length(self.width)
        if self.needs_season:
            rows.require(rows.seasons > 0, "season")

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> Fit:
        return BaselineFit(self, estimates, batch, index)

    def _estimates(self, rows: Floats, labels: Texts | str) -> Estimates:
        notes, lone = texts(len(rows)), np.isnan(rows[:, SIGMA])
        notes[lone] = "One value shows nothing of how the series varies, so the limits have no width."
        rows[lone, SIGMA] = 0.0
        return Estimates.of(rows, labels, notes)


@dataclass(frozen=True, repr=False)
class _Walk(_Baseline):
    """y[t] = y[t - lag] + drift + error."""

    width: ClassVar[int] = WALK_WIDTH
    drifts: ClassVar[bool] = False

    def _lags(self, batch: Batch) -> Ints:
        return np.ones(len(batch), np.int64)

    def _labels(self, batch: Batch) -> Texts | str:
        return type(self).__name__

    def _estimate(self, batch: Batch) -> Estimates:
        rows = walk_estimates(batch.values, batch.offsets, self._lags(batch), self.drifts)
        return self._estimates(rows, self._labels(batch))

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        lags, horizon = self._lags(batch), future.horizon
        point, scale = walk_forecasts(batch.values, batch.offsets, lags, estimates.parameters.matrix(), horizon)
        if not self.needs_season:
            return Bell(point, scale)
        distinct, which = np.unique(lags, return_inverse=True)
        return Bell(point, scale, (np.arange(horizon) % distinct[:, None] == 0).astype(np.float64)[which])

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        return Replay(*walk_replay(batch.values, batch.offsets, self._lags(batch), estimates.parameters.matrix()))


@dataclass(frozen=True, repr=False)
class Naive(_Walk):
    """The last value, carried forward."""


@dataclass(frozen=True, repr=False)
class SeasonalNaive(_Walk):
    """The last season, repeated."""

    season: int | None = None

    def _lags(self, batch: Batch) -> Ints:
        return batch.seasons

    def _labels(self, batch: Batch) -> Texts:
        return texts_by_code(batch.seasons, lambda season: f"SeasonalNaive[{season}]" if season > 1 else "Naive")

    def _refuse(self, batch: Batch) -> Refusals:
        lengths = batch.lengths
        return {
            i: f"{self!r} needs a whole season of {batch.seasons[i]} periods, but the series has {lengths[i]}. "
            "Supply more history, or use Naive(), which needs one."
            for i in np.flatnonzero(lengths < batch.seasons).tolist()
        }


@dataclass(frozen=True, repr=False)
class Drift(_Walk):
    """The line from the first value through the last, carried on."""

    parameter_names: ClassVar[tuple[str, ...]] = ("sigma", "drift")
    drifts: ClassVar[bool] = True

    def _refuse(self, batch: Batch) -> Refusals:
        return too_short(self, batch, 2)


@dataclass(frozen=True, repr=False)
class Mean(_Baseline):
    """The average of the whole history."""

    parameter_names: ClassVar[tuple[str, ...]] = ("sigma", "mean")
    width: ClassVar[int] = MEAN_WIDTH

    def _estimate(self, batch: Batch) -> Estimates:
        present = without_gaps(batch)
        counts, first = present.lengths, present.values[present.offsets[:-1]]
        deviations = present.values - np.repeat(first, counts)
        size = np.maximum(present.reduce(np.maximum, np.abs(deviations)), 1e-300)
        deviations /= np.repeat(size, counts)
        centre = present.reduce(np.add, deviations) / counts
        deviations -= np.repeat(centre, counts)
        variance = present.reduce(np.add, deviations * deviations) / np.where(counts > 1, counts - 1, np.nan)
        return self._estimates(np.column_stack([size * np.sqrt(variance), first + size * centre, counts]), "Mean")

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        sigma, mean, counts = estimates.parameters.matrix().T
        steps = np.ones(future.horizon)
        independent = np.broadcast_to(np.eye(1, future.horizon), (len(batch), future.horizon))
        scale = sigma * np.sqrt(1 + 1 / counts)
        return Bell(np.outer(mean, steps), np.outer(scale, steps), independent, np.maximum(counts - 1, 1))

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        fitted = np.repeat(estimates.parameters.column(MEAN), batch.lengths)
        return Replay(fitted, batch.values - fitted)


@dataclass(frozen=True, repr=False)
class MovingAverage(_Baseline):
    """The average of the last few values, carried forward."""

    window: int = 3

    parameter_names: ClassVar[tuple[str, ...]] = ("sigma", "level_sigma")
    width: ClassVar[int] = MOVING_WIDTH

    def _check(self) -> None:
        whole_number("window", self.window, 1, MAX_WINDOW)

    def _refuse(self, batch: Batch) -> Refusals:
        return too_short(self, batch, self.window, "use a shorter window")

    def _means(self, present: Batch) -> Floats:
        return moving_means(present.values, present.offsets, self.window)

    def _estimate(self, batch: Batch) -> Estimates:
        present = without_gaps(batch)
        rows = moving_mean_spread(present.values, present.offsets, self._means(present), self.window)
        return self._estimates(rows, f"MovingAverage({self.window})")

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        present = without_gaps(batch)
        point = self._means(present)[present.offsets[1:] - 1]
        last = np.flatnonzero(~np.isnan(batch.values))[present.offsets[1:] - 1]
        further = (batch.offsets[1:] - 1 - last)[:, None] + np.arange(future.horizon)
        sigma, level_sigma = estimates.parameters.matrix().T[:, :, None]
        weights = np.where(np.arange(future.horizon), level_sigma / np.maximum(sigma, 1e-300), 1.0)
        scale = np.hypot(sigma, level_sigma * np.sqrt(further))
        return Bell(np.repeat(point[:, None], future.horizon, axis=1), scale, weights)

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        present, known = without_gaps(batch), ~np.isnan(batch.values)
        previous = np.cumsum(known) - known - 1
        full = previous >= np.repeat(present.offsets[:-1], batch.lengths) + self.window - 1
        fitted = np.where(full, self._means(present)[previous], np.nan)
        return Replay(fitted, batch.values - fitted)
