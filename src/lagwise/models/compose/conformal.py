"""Any model, with its limits taken from its own backtest errors."""

from dataclasses import dataclass, replace

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.data.batch import Batch, Future
from lagwise.errors import one_of, whole_number
from lagwise.models.compose.calibration import (
    Calibrated,
    Calibration,
    Origins,
    calibration_size,
    check_calibrations,
    without_calibration_notes,
)
from lagwise.models.compose.composite import Fitter, Wrapper, WrapperFit
from lagwise.models.contract import Refusals, too_short
from lagwise.models.distributions import Distribution
from lagwise.models.estimates import Estimates, join_notes
from lagwise.models.layout import Rows
from lagwise.models.rolling import known_future

MAX_WINDOWS = 2000
MAX_STEPS = 1000
_VALUES_AT_ONCE = 2_000_000


@dataclass(frozen=True, repr=False)
class Conformal(Wrapper):
    """Another model's forecast, with limits as wide as its errors were in a backtest.

    The last `windows` values are each forecast from 1 to `horizon` steps before; limits further ahead are extended from
    those. With `refit=False` the backtest estimates once, at its first origin, which suits slow models.
    """

    windows: int = 40
    horizon: int = 12
    refit: bool = True

    def _check(self) -> None:
        super()._check()
        whole_number("windows", self.windows, 3, MAX_WINDOWS)
        whole_number("horizon", self.horizon, 1, MAX_STEPS)
        one_of("refit", self.refit, True, False)

    def _refuse(self, batch: Batch) -> Refusals:
        return too_short(self, batch, 2) | self.model.screen(batch)[2]

    def _check_rows(self, rows: Rows) -> None:
        rows.require_length(calibration_size(self.windows, self.horizon))
        check_calibrations(rows)

    def _compose(self, batch: Batch, fitter: Fitter) -> Estimates:
        inner = fitter.fit("model", batch)
        origins = Origins.of(batch, self.windows, self.horizon)
        rows = origins.calibration(batch, self._backtest(replace(batch, seasons=inner.seasons), origins, fitter))
        notes = join_notes(without_calibration_notes(inner.notes), Calibration(rows, self.horizon).notes())
        labels = np.where(inner.failed, "", "Conformal(" + inner.labels + ")")
        return Estimates.of(rows, labels, np.where(inner.failed, inner.notes, notes), inner.failed, (inner,))

    def _backtest(self, batch: Batch, origins: Origins, fitter: Fitter) -> Floats:
        points = np.full((len(origins.series), self.horizon), np.nan)
        first = None
        if not self.refit:
            every = np.arange(len(batch))
            earliest = batch.windows(every, np.zeros_like(every), origins.lengths[origins.offsets[:-1]])
            first = fitter.fit("model", earliest)
        for cuts in self._groups(batch, origins):
            series, lengths = origins.series[cuts], origins.lengths[cuts]
            past = batch.windows(series, np.zeros_like(series), lengths)
            future = known_future(batch, series, lengths, self.horizon)
            estimates = fitter.fit("model", past, series) if first is None else first.take(series)
            points[cuts] = self.model.predict(estimates, past, future).point
        return points

    def _groups(self, batch: Batch, origins: Origins) -> list[Ints]:
        """The cuts to fit together: as many as memory allows, but for a joint model none that sees another's future."""
        if self.joint:
            keys = batch.starts[origins.series] + origins.lengths
        else:
            keys = np.cumsum(origins.lengths + self.horizon) // _VALUES_AT_ONCE
        order = np.argsort(keys, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        point = super()._predict(estimates, batch, future).point
        return Calibrated(point, estimates.parameters.matrix(), self.horizon, batch.trailing_gaps())

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "ConformalFit":
        return ConformalFit(self, estimates, batch, index)


class ConformalFit(WrapperFit):
    model: Conformal

    @property
    def errors(self) -> Floats:
        """Actual less forecast, (horizon, windows): a row for each step ahead, NaN where no forecast was made."""
        return Calibration(self.row[None], self.model.horizon).errors[0].copy()

    def explain(self) -> str:
        return f"{self.inner.explain()} Its limits are as wide as its errors were in a backtest."
