"""Long, several or fractional seasons as Fourier terms, with ARIMA errors."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import equal_rows, positions
from lagwise.data.regressors.fourier import MAX_HARMONICS, fourier_columns
from lagwise.errors import whole_number
from lagwise.kernels.series.harmonics import choose_harmonics
from lagwise.models.arima.spec import AutoARIMA
from lagwise.models.compose.wrapper import Wrapper, WrapperFit
from lagwise.models.contract import Model, Replay
from lagwise.models.cycles import MAX_CYCLES, check_cycles, cycles_of, cycles_text
from lagwise.models.distributions import Distribution, Patchwork
from lagwise.models.estimates import Estimates


@dataclass(frozen=True, repr=False)
class HarmonicARIMA(Wrapper):
    """A regression on waves of each season, with ARIMA errors: for long, several or fractional seasons.

    `season` may be a tuple, such as (7, 365.25); by default it is every cycle of the calendar that fits twice. Each
    season gets as many waves as AICc asks for, up to `max_harmonics`. `model` is the model of the errors.
    """

    model: Model = AutoARIMA(max_p=3, max_q=3)
    season: float | tuple[float, ...] | None = None
    max_harmonics: int = 10

    def _check(self) -> None:
        super()._check()
        whole_number("max_harmonics", self.max_harmonics, 1, MAX_HARMONICS)

    def _check_season(self) -> None:
        check_cycles(self.seasonal_cycles)

    def inner_batch(self, estimates: Estimates, batch: Batch) -> Batch:
        return _with_waves(batch, estimates.parameters[0])

    def _estimate(self, batch: Batch) -> Estimates:
        cycles = cycles_of(self, batch)
        rows = np.column_stack([cycles, choose_harmonics(batch.values, batch.offsets, cycles, self.max_harmonics)])
        places, pieces = zip(*((series, self.model.estimate(part)) for series, part in _groups(rows, batch)))
        inner = Estimates.concat(pieces).take(np.argsort(np.concatenate(places)))
        return self._around(inner, rows, " + waves" + cycles_text(np.where(rows[:, MAX_CYCLES:] > 0, cycles, 1)))

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        patches, horizon = [], future.horizon
        for series, part in _groups(estimates.parameters.matrix(), batch):
            waves = _waves(positions(part.ends, np.full(len(part), horizon)), estimates.parameters[series[0]])[0]
            known = np.concatenate(
                [future.regressors[series], waves.reshape(len(part), horizon, waves.shape[1])], axis=2
            )
            patches.append((series, self.model.predict(estimates.parts[0].take(series), part, Future(known))))
        return Patchwork(len(batch), horizon, patches)

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        result = Replay(np.empty(len(batch.values)), np.empty(len(batch.values)))
        for series, part in _groups(estimates.parameters.matrix(), batch):
            slots = positions(batch.offsets[series], part.lengths)
            result.fitted[slots], result.innovations[slots] = self.model.replay(estimates.parts[0].take(series), part)
        return result

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "HarmonicFit":
        return HarmonicFit(self, estimates, batch, index)


def _harmonics(row: Floats) -> dict[float, int]:
    return {cycle: int(count) for cycle, count in zip(row.tolist(), row[MAX_CYCLES:]) if count}


def _waves(steps: Ints, row: Floats) -> tuple[Floats, tuple[str, ...]]:
    return fourier_columns(steps, list(_harmonics(row).items()))


def _with_waves(batch: Batch, row: Floats) -> Batch:
    waves, names = _waves(positions(batch.starts, batch.lengths), row)
    regressors, seasons = (
        np.ascontiguousarray(np.column_stack([batch.regressors, waves])),
        np.ones(len(batch), np.int64),
    )
    return replace(batch, regressors=regressors, regressor_names=batch.regressor_names + names, seasons=seasons)


def _groups(rows: Floats, batch: Batch) -> Iterator[tuple[Ints, Batch]]:
    return ((series, _with_waves(batch.take(series), rows[series[0]])) for series in equal_rows(rows))


class HarmonicFit(WrapperFit):
    @property
    def harmonics(self) -> dict[float, int]:
        """How many waves each season has."""
        return _harmonics(self.row)

    def explain(self) -> str:
        waves = " and ".join(f"{count} waves over {cycle:g} periods" for cycle, count in self.harmonics.items())
        return f"Draws the season as {waves or 'flat'}, and forecasts the rest with {self.inner.name}."
