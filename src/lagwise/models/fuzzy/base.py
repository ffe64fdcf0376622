"""What the fuzzy models share: logs, differences, lagged inputs, memberships and conformal limits.

A row holds a calibration, whether the series is differenced, and then the row of the family's kernel.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from lagwise.arrays import Bools, Floats, Ints, Texts
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged, offsets_of, positions
from lagwise.data.series import as_future
from lagwise.data.wording import counted
from lagwise.errors import MAX_HORIZON, InputError, one_of, whole_number
from lagwise.models.compose.calibration import Calibrated, Calibration, Origins, calibration_size, check_calibrations
from lagwise.models.contract import Model, Refusals, Replay, not_positive, too_short
from lagwise.models.distributions import Distribution, Mapped
from lagwise.models.estimates import Estimates, join_notes, texts, texts_by_code
from lagwise.models.fit import Fit
from lagwise.models.forecast import Forecast
from lagwise.models.layout import Rows

WINDOWS, STEPS = 20, 6  # 19 errors are the fewest that give a conformal 95% limit
DIFFERENCED = calibration_size(WINDOWS, STEPS)
HEADER = DIFFERENCED + 1
MAX_CELLS = 1_000_000
_LARGEST_LOG = 700.0
_SMOOTH = 0.1  # a trend whose changes have less than this share of its variance is always differenced

Matrices = dict[str, tuple[Floats, list[str], list[str]]]  # title -> a matrix and the names of its rows and columns


class Plan(NamedTuple):
    """How the kernels run one spec on a given number of series."""

    engine: Any
    row_size: int
    reach: int
    sets: int
    candidates: int = 1
    keeps_states: bool = False  # whether a row also has a place for each period


@dataclass(frozen=True, repr=False)
class FuzzyModel(Model):
    """`log` takes logarithms of all series. `difference` models their changes; by default, if the target trends."""

    log: bool = field(default=False, kw_only=True)
    difference: bool | None = field(default=None, kw_only=True)

    @abstractmethod
    def _plan(self, regressors: int) -> Plan: ...

    def _check_learnt(self, rows: Rows, plan: Plan) -> None:
        """Check the part of each row that the family's kernel fills."""
        rows.require_length(plan.row_size)

    def _check_rows(self, rows: Rows) -> None:
        check_calibrations(rows)
        rows.whole(DIFFERENCED, "flag of differencing", 0, 1)
        self._check_learnt(rows.after(HEADER), self._plan(rows.regressors))

    def _in_levels(self) -> bool:
        """Whether other settings are in the series' own units, and so rule out differencing unasked."""
        return False

    def _shortest_lag(self) -> int:
        return 1

    def _labels(self, rows: Ragged) -> Texts:
        return texts(len(rows), type(self).__name__)

    def _notes(self, rows: Ragged, batch: Batch) -> Texts:
        return texts(len(rows))

    @property
    def takes_regressors(self) -> bool:
        return True

    def _check(self) -> None:
        one_of("log", self.log, True, False)
        one_of("difference", self.difference, None, True, False)

    def _refuse(self, batch: Batch) -> Refusals:
        refusals = too_short(self, batch, 3)
        if self.log:
            for name, column in zip(batch.regressor_names, batch.regressors.T):
                refusals |= not_positive(f"The logarithm of {name}", batch.with_values(column), "Use log=False")
            refusals |= not_positive("log=True", batch, "Use log=False")
        return refusals

    def _scaled(self, values: Floats) -> Floats:
        return np.log(values) if self.log else values

    def _table(self, batch: Batch) -> Floats:
        return self._scaled(np.column_stack([batch.regressors, batch.values]))

    def _panel(self, plan: Plan, rows: Ragged, batch: Batch) -> Any:
        from lagwise.kernels.fuzzy.panel import Panel

        return Panel(
            table=self._table(batch),
            offsets=batch.offsets,
            differenced=rows.column(DIFFERENCED) > 0,
            rows=rows.values,
            starts=rows.offsets[:-1] + HEADER,
            stops=rows.offsets[1:].copy(),
            reach=plan.reach,
            sets=plan.sets,
        )

    def _learn_unasked(self, batch: Batch) -> tuple[Ragged, Ints]:
        """Difference a trending series, unless it is rough and levels did better in the backtest.

        Any bias in the forecast of a change adds up over the steps, and on a rough series outweighs the trend.
        """
        from lagwise.kernels.fuzzy.panel import find_trends
        from lagwise.kernels.fuzzy.sets import FEWEST_PAIRS, TIE

        trending, roughness = np.empty(len(batch), np.bool_), np.zeros(len(batch))
        find_trends(self._scaled(batch.values), batch.offsets, trending, roughness)
        rows, pairs = self._learn(batch, trending)
        doubtful = np.flatnonzero(trending & ((roughness > _SMOOTH) | (pairs < FEWEST_PAIRS)))
        if len(doubtful):
            levels, level_pairs = self._learn(batch.take(doubtful), np.zeros(len(doubtful), np.bool_))
            errors = [Calibration(_calibrations(each), STEPS).errors for each in (rows.take(doubtful), levels)]
            gain = np.nansum(np.abs(errors[0]) - (1 + TIE) * np.abs(errors[1]), axis=(1, 2))
            better = np.flatnonzero((gain > 0) | (pairs[doubtful] < FEWEST_PAIRS))
            rows.values[positions(rows.offsets[doubtful[better]], levels.lengths[better])] = levels.take(better).values
            pairs[doubtful[better]] = level_pairs[better]
        return rows, pairs

    def _estimate(self, batch: Batch) -> Estimates:
        from lagwise.kernels.fuzzy.sets import FEWEST_PAIRS

        if self.difference is None and not self._in_levels():
            rows, pairs = self._learn_unasked(batch)
        else:
            rows, pairs = self._learn(batch, np.full(len(batch), bool(self.difference)))
        failed = pairs < FEWEST_PAIRS
        notes = join_notes(self._notes(rows, batch), Calibration(_calibrations(rows), STEPS).notes())
        notes[failed] = [
            f"{self!r} needs at least {FEWEST_PAIRS} pairs of a value and the periods before it, free of gaps, "
            f"but the series has {count}. Supply more history, look fewer periods back, or use Naive()."
            for count in pairs[failed]
        ]
        scales = texts_by_code(rows.column(DIFFERENCED), lambda code: _SCALES[self.log, bool(code)])
        return Estimates.of(rows, np.where(failed, "", self._labels(rows) + scales), notes, failed)

    def _learn(self, batch: Batch, differenced: Bools) -> tuple[Ragged, Ints]:
        from lagwise.kernels.fuzzy.panel import fit_fuzzy

        plan = self._plan(len(batch.regressor_names))
        offsets = offsets_of(HEADER + plan.row_size + plan.keeps_states * batch.lengths)
        rows = Ragged(np.zeros(offsets[-1]), offsets)
        rows.values[offsets[:-1] + DIFFERENCED] = differenced
        origins = Origins.of(batch, WINDOWS, STEPS)
        points, pairs = np.empty((len(origins.series), STEPS)), np.empty(len(batch), np.int64)
        panel = self._panel(plan, rows, batch)
        fit_fuzzy(plan.engine, panel, plan.candidates, origins.lengths, origins.offsets, points, pairs)
        calibrations = origins.calibration(batch.with_values(self._scaled(batch.values)), points)
        rows.values[offsets[:-1, None] + np.arange(DIFFERENCED)] = calibrations
        return rows, pairs

    def _run(self, rows: Ragged, batch: Batch, future: Future, trace: bool = False) -> tuple[Floats, Floats, Floats]:
        """Forecasts on the logged scale, flat; and for one traced series, its memberships and modelled table."""
        from lagwise.kernels.fuzzy.panel import run_fuzzy

        if self.log and (future.regressors <= 0).any():
            raise InputError(
                f"log=True needs future regressors above zero, but they go down to {np.nanmin(future.regressors):g}. "
                "Correct them, or fit with log=False."
            )
        plan, horizon = self._plan(len(batch.regressor_names)), future.horizon
        out = np.empty(len(batch) * horizon or len(batch.values))
        grades = np.zeros((horizon * trace, plan.sets))
        z = np.full(((len(batch.values) + horizon) * trace, len(batch.regressor_names) + 1), np.nan)
        run_fuzzy(plan.engine, self._panel(plan, rows, batch), self._scaled(future.regressors), out, grades, z)
        return out, grades, z

    def _restore(self) -> Callable[[Floats], Floats] | None:
        """The rising function that takes forecasts and limits back to the series' own scale."""
        return _from_logs if self.log else None

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        point = self._run(estimates.parameters, batch, future)[0].reshape(len(batch), -1)
        calibrated = Calibrated(point, _calibrations(estimates.parameters), STEPS, batch.trailing_gaps())
        return Mapped(restore(point), calibrated, restore) if (restore := self._restore()) else calibrated

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        no_steps = Future(np.empty((len(batch), 0, len(batch.regressor_names))))
        fitted = self._run(estimates.parameters, batch, no_steps)[0]
        return Replay(restore(fitted) if (restore := self._restore()) else fitted, self._scaled(batch.values) - fitted)

    def _bounds(self, name: str, bounds: Any) -> tuple[float, float]:
        """A user's (lowest, highest) on the modelling scale."""
        numbers = isinstance(bounds, tuple) and len(bounds) == 2 and all(isinstance(bound, Real) for bound in bounds)
        if not (numbers and -np.inf < bounds[0] < bounds[1] < np.inf):
            raise InputError(f"{name} takes a lowest and a higher highest value, like (0, 100), but has {bounds!r}.")
        if not self.log or self.difference:
            return float(bounds[0]), float(bounds[1])
        if bounds[0] <= 0:
            raise InputError(f"With log=True, {name} must lie above zero, but it starts at {bounds[0]:g}.")
        return float(np.log(bounds[0])), float(np.log(bounds[1]))


_SCALES = {(False, False): "", (False, True): " on changes", (True, False): " on logs", (True, True): " on log changes"}


def _from_logs(logs: Floats) -> Floats:
    return np.exp(np.minimum(logs, _LARGEST_LOG))


def series_names(batch: Batch) -> tuple[str, ...]:
    """The regressors' names, and then one for the target."""
    return (*batch.regressor_names, "target" if "y" in batch.regressor_names else "y")


def _calibrations(rows: Ragged) -> Floats:
    return rows.values[rows.offsets[:-1, None] + np.arange(DIFFERENCED)]


class FuzzyFit(Fit):
    """The fit of a fuzzy model. Its sets and matrices are on the modelling scale: after any logs and differences."""

    model: FuzzyModel

    @property
    def _learnt(self) -> Floats:
        """The part of the row that the family's kernel fills."""
        return self.row[HEADER:]

    @property
    def differenced(self) -> bool:
        return bool(self.row[DIFFERENCED])

    @property
    def series_names(self) -> tuple[str, ...]:
        return series_names(self.batch)

    @property
    def scale(self) -> str:
        """What is modelled, in words."""
        return _SCALES[self.model.log, self.differenced].removeprefix(" on ") or "values"

    @property
    @abstractmethod
    def centres(self) -> Floats:
        """The centre of each of the target's sets."""

    @property
    def set_names(self) -> list[str]:
        return number_labels(self.centres)

    @abstractmethod
    def _matrices(self) -> Matrices:
        """What `plot` draws."""

    def plot(self) -> Any:
        """Draw what the model has learnt, and return the matplotlib figure."""
        from lagwise.report.plots.fuzzy import plot_matrices

        return plot_matrices(self._matrices(), self.name)

    def forecast(self, horizon: int, X: Any = None) -> "FuzzyForecast":
        """The next `horizon` periods. The model lags X itself, so X may lack the last row, and one step needs none."""
        future = self._future(whole_number("horizon", horizon, 1, MAX_HORIZON), X)
        return self._forecast(self.model.predict(self.estimates, self.batch, future), future)

    def _forecast(self, distribution: Distribution, future: Future) -> "FuzzyForecast":
        return FuzzyForecast(self, distribution, future)

    def _future(self, horizon: int, X: Any) -> Future:
        names = self.batch.regressor_names
        if not names:
            return as_future(self.batch, horizon, X)
        needed, given = max(horizon - self.model._shortest_lag(), 0), 0 if X is None else _count_rows(X, len(names))
        if not needed <= given <= horizon:
            raise InputError(
                f"A forecast of {counted(horizon, 'step')} needs the next {needed} of the future values of "
                f"{', '.join(names)} and takes at most {horizon}, but X has {given}. Pass them as X, forecasting them "
                "first if they are not known."
            )
        regressors = np.full((1, horizon, len(names)), np.nan)
        if given:
            regressors[:, :given] = as_future(self.batch, given, X).regressors
        if not np.isfinite(regressors[:, :needed]).all():
            raise InputError(f"The first {needed} future values of {', '.join(names)} must be finite; fill the gaps.")
        return Future(regressors)


def _count_rows(X: Any, columns: int) -> int:
    shape = np.shape(X)
    return shape[0] if len(shape) > 1 else int(np.prod(shape)) // columns


def number_labels(values: Floats) -> list[str]:
    """With as few digits as tell them apart, from four up."""
    for digits in range(4, 18):
        labels = [f"{float(f'{value:.{digits}g}'):.{max(digits, 7)}g}" for value in values]
        if len(set(labels)) == len(set(values.tolist())):
            break
    return labels


class FuzzyForecast(Forecast):
    """A forecast with the memberships behind each step."""

    fit: FuzzyFit

    def __init__(self, fit: FuzzyFit, distribution: Distribution, future: Future) -> None:
        super().__init__(fit, distribution)
        self._future = future

    @cached_property
    def _trace(self) -> tuple[Floats, Floats, Floats]:
        fit = self.fit
        return fit.model._run(
            fit.estimates.parameters, fit.model.prepared(fit.batch, fit.estimates), self._future, trace=True
        )

    @property
    def memberships(self) -> Floats:
        """(horizon, sets): the grade of each of `fit.centres`, scaled to peak at 1. These are no probabilities."""
        return self._trace[1][:, : len(self.fit.centres)].copy()

    def plot_memberships(self, ax: Any = None) -> Any:
        """Draw the memberships of each step, and return the matplotlib axes."""
        from lagwise.report.plots.fuzzy import plot_memberships

        return plot_memberships(self.memberships, self.fit.set_names, self.fit.scale, self.fit.name, ax)
