"""One recurrent network for a whole panel. PyTorch is imported only when it is fitted or forecasts.

A parameter row is the series' profile, then its code.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import offsets_of, positions
from lagwise.errors import number_between, one_of, whole_number
from lagwise.models.contract import Model, Refusals, Replay, too_short
from lagwise.models.distributions import Distribution
from lagwise.models.estimates import Estimates, texts
from lagwise.models.fit import Fit
from lagwise.models.layout import Rows
from lagwise.models.neural.quantiles import MEDIAN, PROBABILITIES, Knots
from lagwise.models.neural.scaling import panel_profile, profiles_of, refreshed, scaled, units
from lagwise.models.neural.windows import CODE, DESCRIPTORS, REFERENCES, Windows, feature_count

if TYPE_CHECKING:
    from lagwise.models.neural.recurrent import Network

MIN_VALUES = 8
MAX_WINDOW = 2000
VALIDATION_WINDOWS = 512
_STEPS_AT_ONCE = 50_000


class Settings(NamedTuple):
    """What training settled."""

    history: int
    horizon: int
    steps: int
    validation_loss: float
    correlation: float  # of the errors at neighbouring steps ahead


class Shared(NamedTuple):
    """The pieces of `Estimates.shared`."""

    settings: Floats
    panel: Floats  # the regressors' profile over all series
    weights: Floats

    @classmethod
    def of(cls, shared: Floats, regressors: int) -> "Shared":
        return cls(*np.split(shared, np.cumsum([len(Settings._fields), 2 * regressors])))


@dataclass(frozen=True, repr=False)
class LSTM(Model):
    """One recurrent neural network, learnt from all the series, reads recent history and forecasts quantiles.

    It reads `history` periods and forecasts `horizon` at once (both from the season if left out); longer forecasts
    are chained. `steps` is the most that training takes, since it stops when held-out values stop improving.
    """

    horizon: int | None = None
    history: int | None = None
    season: int | None = None
    size: int = 48
    layers: int = 1
    steps: int = 4000
    batch_size: int = 64
    learning_rate: float = 0.005
    seed: int = 0
    progress: bool = True

    @property
    def joint(self) -> bool:
        return True

    @property
    def takes_regressors(self) -> bool:
        return True

    def _check(self) -> None:
        for name in ("horizon", "history"):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name), 1, MAX_WINDOW)
        for name, most in (("size", 1024), ("layers", 8), ("steps", 10_000_000), ("batch_size", 4096)):
            whole_number(name, getattr(self, name), 1, most)
        number_between("learning_rate", self.learning_rate, 1e-6, 1)
        whole_number("seed", self.seed, 0)
        one_of("progress", self.progress, True, False)

    def _refuse(self, batch: Batch) -> Refusals:
        return too_short(self, batch, MIN_VALUES)

    def _estimate(self, batch: Batch) -> Estimates:
        from lagwise.models.neural.recurrent import Schedule, train

        season, rng = int(np.median(batch.seasons)), np.random.default_rng(self.seed)
        history = self.history or int(np.clip(2 * season, 16, 64))
        horizon = self.horizon or int(np.clip(2 * season, 12, 48))
        profiles, panel = profiles_of(batch), panel_profile(batch)
        data, (studied, held_out, cuts) = scaled(batch, profiles, panel), _split(batch, horizon)

        def draw(origins: Ints, count: int, ends: Ints) -> tuple[Ints, Windows]:
            origins = origins if len(origins) <= count else rng.choice(origins, count, replace=False)
            series = np.searchsorted(batch.offsets, origins, side="right") - 1
            return series, data.windows(series, origins, ends[series], history, horizon)

        validation = draw(held_out, VALIDATION_WINDOWS, batch.offsets[1:])
        check_every = int(np.clip(len(studied) // self.batch_size, 5, 150))
        schedule = Schedule(
            steps=self.steps, check_every=check_every, learning_rate=self.learning_rate, progress=self.progress
        )
        network = self._network(batch).started(rng)
        trained = train(network, len(batch), lambda: draw(studied, self.batch_size, cuts), validation, schedule, rng)
        correlation = _correlation(
            trained.network.quantiles(validation[1], trained.codes[validation[0]]), validation[1]
        )
        settings = Settings(
            history=history, horizon=horizon, steps=trained.steps, validation_loss=trained.loss, correlation=correlation
        )
        estimates = Estimates.of(np.hstack([profiles, trained.codes]), "LSTM")
        return replace(estimates, shared=np.concatenate([settings, panel, trained.network.weights]))

    def _admit(self, trained: Estimates, batch: Batch) -> Estimates:
        rows = np.pad(profiles_of(batch), ((0, 0), (0, CODE)))
        notes = texts(len(batch), "The network was trained before this series arrived.")
        return replace(Estimates.of(rows, "LSTM", notes), shared=trained.shared)

    def _check_rows(self, rows: Rows) -> None:
        rows.require_length(2 * (1 + rows.regressors) + DESCRIPTORS + CODE)
        rows.require(rows.seasons > 0, "season")
        shared = Shared.of(rows.estimates.shared, rows.regressors)
        rows.require(len(shared.weights) == self._weight_count(rows.regressors), "number of weights")
        settings = Settings(*shared.settings)
        rows.require(1 <= settings.history <= MAX_WINDOW and 1 <= settings.horizon <= MAX_WINDOW, "window")
        rows.require(0 <= settings.steps <= self.steps, "number of steps")

    def _weight_count(self, regressors: int) -> int:
        """That of `Network`, worked out so that loading needs no PyTorch."""
        inputs, size = feature_count(regressors) + CODE, self.size
        memory = 4 * size * (inputs + size + 2 + (self.layers - 1) * (2 * size + 2))
        return memory + (size + inputs + 1) * size + (size + 1) * (REFERENCES + len(PROBABILITIES))

    def _network(self, batch: Batch) -> "Network":
        from lagwise.models.neural.recurrent import Network

        return Network(feature_count(len(batch.regressor_names)), self.size, self.layers)

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        last = np.maximum.reduceat(np.arange(len(batch.values)) * ~np.isnan(batch.values), batch.offsets[:-1])
        gaps = batch.offsets[1:] - 1 - last
        runner = _Runner(self, estimates, _with_future(batch, future))
        knots = runner.chain(gaps + future.horizon, future.horizon)
        return Knots(runner.unscaled(knots, np.arange(len(batch))[:, None, None]), runner.settings.correlation)

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        runner, series = _Runner(self, estimates, batch), np.repeat(np.arange(len(batch)), batch.lengths)
        fitted = runner.unscaled(runner.quantiles(series, np.arange(len(series)), 1)[:, 0, MEDIAN], series)
        fitted[batch.offsets[:-1]] = np.nan
        return Replay(fitted, batch.values - fitted)

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "LSTMFit":
        """Once the weights are known, a series needs none of the others."""
        series = np.array([index])
        return LSTMFit(self, estimates.take(series), batch.take(series))


class LSTMFit(Fit):
    @property
    def params(self) -> dict[str, float]:
        return dict(zip(Settings._fields, self.estimates.shared.tolist()))

    def explain(self) -> str:
        return (
            f"A recurrent neural network reads the last {self.params['history']:.0f} periods, and the same points of "
            f"earlier cycles, and forecasts the range of the next {self.params['horizon']:.0f}."
        )


class _Runner:
    """A trained network beside the series that it is to forecast."""

    def __init__(self, model: LSTM, estimates: Estimates, batch: Batch) -> None:
        rows = estimates.parameters.matrix()
        settings, panel, weights = Shared.of(estimates.shared, len(batch.regressor_names))
        stored = Settings(*settings)
        self.settings = stored._replace(history=int(stored.history), horizon=int(stored.horizon))
        self.profiles, self.codes = refreshed(rows[:, :-CODE], batch), rows[:, -CODE:]
        self.data, self.network = scaled(batch, self.profiles, panel), model._network(batch).holding(weights)

    def quantiles(self, series: Ints, origins: Ints, horizon: int) -> Floats:
        result = np.empty((len(series), horizon, len(PROBABILITIES)))
        at_once = _STEPS_AT_ONCE // (self.settings.history + horizon)
        for first in range(0, len(series), at_once):
            part = slice(first, first + at_once)
            ends = self.data.offsets[series[part] + 1]
            windows = self.data.windows(series[part], origins[part], ends, self.settings.history, horizon)
            result[part] = self.network.quantiles(windows, self.codes[series[part]])
        return result

    def chain(self, blanks: Ints, horizon: int) -> Floats:
        """Forecast the `blanks` slots that end each series, and return the quantiles of the last `horizon`.

        Past the network's own horizon, medians stand in for values. That smooth history would narrow the limits, so
        each further stretch takes the first one's, widened as in a random walk. It may leave the range seen so far by
        no more than that range's first width, so that no feedback can grow faster than a straight line.
        """
        values, offsets, stretch = self.data.values, self.data.offsets, min(self.settings.horizon, blanks.max())
        low, high = np.fmin.reduceat(values, offsets[:-1]), np.fmax.reduceat(values, offsets[:-1])
        result = np.empty((len(blanks), horizon, len(PROBABILITIES)))
        for done in range(0, blanks.max(), stretch):
            series, laps = np.flatnonzero(blanks > done), done // stretch
            origins = offsets[series + 1] - blanks[series] + done
            knots = self.quantiles(series, origins, stretch)
            medians = knots[:, :, MEDIAN]
            if not done:
                spreads = knots - medians[:, :, None]
                reach = np.maximum(high - low, np.ptp(medians, axis=1) * 2)
                low, high = np.minimum(low, medians.min(axis=1)), np.maximum(high, medians.max(axis=1))
            medians = np.clip(medians, (low - laps * reach)[series, None], (high + laps * reach)[series, None])
            widened = np.copysign(np.sqrt(spreads[series] ** 2 + laps * spreads[series, -1:] ** 2), spreads[series])
            steps = done + np.arange(stretch) - (blanks[series, None] - horizon)
            row, step = np.nonzero(steps < horizon)
            values[origins[row] + step] = medians[row, step]
            row, step = np.nonzero((steps >= 0) & (steps < horizon))
            result[series[row], steps[row, step]] = medians[row, step, None] + widened[row, step]
        return result

    def unscaled(self, values: Floats, series: Ints) -> Floats:
        centres, scales = units(self.profiles)
        return centres[series] + scales[series] * values


def _split(batch: Batch, horizon: int) -> tuple[Ints, Ints, Ints]:
    """The origins to train on, those to validate on, and the slot at which each series' held-out part starts.

    That part is the last `horizon` values, more in a small panel, and never over a fifth of a series.
    """
    observed, present = batch.observed, np.flatnonzero(~np.isnan(batch.values))
    kept = observed - np.minimum(max(horizon, 2 * VALIDATION_WINDOWS // len(batch)), observed // 5)
    firsts, warm_up = offsets_of(observed)[:-1], np.minimum(batch.seasons, kept // 2)
    studied, held_out = positions(firsts + warm_up, kept - warm_up), positions(firsts + kept, observed - kept)
    return present[studied], present[held_out], present[firsts + kept]


def _with_future(batch: Batch, future: Future) -> Batch:
    """Each series followed by blank slots that hold the future regressors."""
    places = np.repeat(batch.offsets[1:], future.horizon)
    ahead = future.regressors.reshape(len(places), len(batch.regressor_names))
    return replace(
        batch,
        values=np.insert(batch.values, places, np.nan),
        offsets=offsets_of(batch.lengths + future.horizon),
        regressors=np.insert(batch.regressors, places, ahead, axis=0),
    )


def _correlation(quantiles: Floats, windows: Windows) -> float:
    """Of normal errors whose signs agree between neighbouring steps as often as these do (Sheppard's formula)."""
    signs = np.sign(windows.base + windows.scale * windows.targets - quantiles[:, :, MEDIAN])
    agreement = signs[:, 1:] * signs[:, :-1]
    mean = np.nansum(agreement) / max(np.isfinite(agreement).sum(), 1)
    return float(np.clip(np.sin(np.pi / 2 * mean), 0, 0.99))
