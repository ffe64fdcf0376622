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
from lagwise.models.compose.composite import Fitter, Input, Wrapper, WrapperFit, wrapped
from lagwise.models.contract import Model
from lagwise.models.cycles import MAX_CYCLES, check_cycles, check_stored_cycles, cycles_of, cycles_text
from lagwise.models.estimates import Estimates
from lagwise.models.layout import Rows

HARMONICS = MAX_CYCLES  # where the number of waves of each cycle starts, after the cycles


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

    def inner_batch(self, name: str, estimates: Estimates, batch: Batch) -> Batch:
        return _with_waves(batch, estimates.parameters[int(estimates.failed.argmin())])

    def inputs(self, name: str, estimates: Estimates, batch: Batch, future: Future | None = None) -> Iterator[Input]:
        return _groups(estimates.parameters.matrix(), batch, future)

    def _rows(self, batch: Batch, fitter: Fitter) -> Floats:
        """Each series' cycles, then the number of waves of each. The series of a joint model share theirs."""
        if fitter.kept is not None:
            return fitter.kept.parameters.matrix()
        if fitter.trained is not None:
            return np.tile(fitter.trained.parameters[int(fitter.trained.failed.argmin())], (len(batch), 1))
        cycles = cycles_of(self, batch)
        rows = np.column_stack([cycles, choose_harmonics(batch.values, batch.offsets, cycles, self.max_harmonics)])
        return np.tile(rows[rows[:, HARMONICS:].sum(axis=1).argmax()], (len(batch), 1)) if self.joint else rows

    def _check_rows(self, rows: Rows) -> None:
        rows.require_length(HARMONICS + MAX_CYCLES)
        check_stored_cycles(rows)
        for cycle in range(MAX_CYCLES):
            rows.whole(HARMONICS + cycle, "number of waves", 0, self.max_harmonics)

    def _regressors_of(self, part: str, rows: Rows) -> Ints:
        matrix = rows.estimates.parameters.take(rows.series).matrix()
        counts = np.full(len(matrix), rows.regressors)
        for alike in equal_rows(matrix):
            counts[alike] += len(_waves(np.empty(0, np.int64), matrix[alike[0]])[1])
        return counts

    def _compose(self, batch: Batch, fitter: Fitter) -> Estimates:
        rows = self._rows(batch, fitter)
        inner = fitter.fit_groups("model", _groups(rows, batch))
        used = np.where(rows[:, HARMONICS:] > 0, rows[:, :HARMONICS], 1)
        return wrapped(inner, rows, " + waves" + cycles_text(used))

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "HarmonicFit":
        return HarmonicFit(self, estimates, batch, index)


def _harmonics(row: Floats) -> dict[float, int]:
    return {cycle: int(count) for cycle, count in zip(row.tolist(), row[HARMONICS:]) if count}


def _waves(steps: Ints, row: Floats) -> tuple[Floats, tuple[str, ...]]:
    return fourier_columns(steps, list(_harmonics(row).items()))


def _with_waves(batch: Batch, row: Floats) -> Batch:
    waves, names = _waves(positions(batch.starts, batch.lengths), row)
    return replace(batch.with_regressors(waves, names), seasons=np.ones(len(batch), np.int64))


def _groups(rows: Floats, batch: Batch, future: Future | None = None) -> Iterator[Input]:
    for series in equal_rows(rows):
        part, row, ahead = batch.take(series), rows[series[0]], None
        if future is not None:
            steps = positions(part.ends, np.full(len(part), future.horizon))
            ahead = future.take(series).with_regressors(_waves(steps, row)[0])
        yield Input(series, _with_waves(part, row), ahead)


class HarmonicFit(WrapperFit):
    @property
    def harmonics(self) -> dict[float, int]:
        """How many waves each season has."""
        return _harmonics(self.row)

    def explain(self) -> str:
        waves = " and ".join(f"{count} waves over {cycle:g} periods" for cycle, count in self.harmonics.items())
        return f"Draws the season as {waves or 'flat'}, and forecasts the rest with {self.inner.name}."
