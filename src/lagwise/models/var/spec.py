"""The vector autoregression: series that are forecast together, each from the past of all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.batch import Batch, Future
from lagwise.data.wording import listed
from lagwise.errors import InputError, one_of, whole_number
from lagwise.kernels.var.regression import standardise_rows
from lagwise.models.contract import Model, Refusals, Replay
from lagwise.models.distributions import Bell, Distribution, series_shocks
from lagwise.models.estimates import Estimates, texts
from lagwise.models.fit import Fit, Likelihood
from lagwise.models.layout import Rows
from lagwise.models.var.analysis import VARSystem
from lagwise.models.var.system import (
    CRITERIA,
    DependentColumnError,
    System,
    lag_criteria,
    solve,
    triangle,
)
from lagwise.models.var.table import is_table, read_system

MAX_COEFFICIENTS = 2000  # in one equation
_EXPLOSIVE = "The VAR is not stable, so its forecasts do not settle. Model the changes, or the logarithms' changes."
_TRENDS = {"none": (), "constant": ("constant",), "linear": ("constant", "trend")}


@dataclass(frozen=True, repr=False)
class VAR(Model):
    """Each series follows the recent past of all the series.

    `p` is the number of lags. Left out, it is chosen from 1 to `max_p` by `criterion`: "aic", "hq", "bic" or "fpe".
    `trend` is "none", "constant" or "linear" (a constant and a trend). `season` adds seasonal dummies.
    """

    p: int | None = None
    max_p: int | None = None
    criterion: str = "aic"
    trend: str = "constant"
    season: int | None = None

    def _check(self) -> None:
        if self.p is not None:
            whole_number("p", self.p, 0, MAX_COEFFICIENTS)
        if self.max_p is not None:
            whole_number("max_p", self.max_p, 1, MAX_COEFFICIENTS)
        one_of("criterion", self.criterion, *CRITERIA)
        one_of("trend", self.trend, *_TRENDS)

    @property
    def joint(self) -> bool:
        return True

    @property
    def takes_regressors(self) -> bool:
        return True

    @property
    def needs_season(self) -> bool:
        return self.season is not None

    def fit(self, y: Any, X: Any = None, **options: Any) -> Any:
        """Fit a table, a dict of series or a (periods, series) array, and return the VARSystem.

        X holds regressors for all the equations, and `options` say how to read a table. One series gives a plain fit.
        """
        if not is_table(y) and not options:
            return super().fit(y, X)
        batch, names = read_system(y, X, options)
        batch, _, refusals = self.screen(replace(batch, names=np.array(names, object)))
        if refusals:
            series, reason = next(iter(refusals.items()))
            raise InputError(f"{names[series]}: {reason}")
        return VARSystem(self, self._estimate(batch), batch)

    def _refuse(self, batch: Batch) -> Refusals:
        reason = "The series is constant, which makes a VAR collinear. Leave it out, or use Naive()."
        return dict.fromkeys(np.flatnonzero(batch.reduce(np.fmax) == batch.reduce(np.fmin)).tolist(), reason)

    def _check_rows(self, rows: Rows) -> None:
        rows.require_length(0)
        deterministic = len(_TRENDS[self.trend]) + (self.season or 1) - 1
        rows.require(System.is_packed(rows.estimates.shared, deterministic, rows.regressors), "system of equations")

    def _estimate(self, batch: Batch) -> Estimates:
        names = names_of(batch)
        k, y = len(batch), side_by_side(batch, names)
        given = batch.regressors.reshape(k, len(y), -1)
        own = _differs(given).astype(np.float64)
        labels = self.term_names(batch, own, names)
        self._check_size(y, len(labels), (self.max_p or 1) if self.p is None else self.p)
        terms = self.terms(np.arange(len(y)), int(batch.starts[0]), given, own)
        rows = np.ascontiguousarray(np.concatenate([terms.T, y.T]))
        centre, scale = np.empty((2, len(rows)))
        standardise_rows(rows, self.trend != "none", centre, scale)
        try:
            p, criteria = self.p, np.empty((0, len(CRITERIA)))
            if p is None:
                criteria = lag_criteria(rows, self.max_p or _longest_lag(y, len(labels)), scale[-k:])
                p = int(criteria[:, CRITERIA.index(self.criterion)].argmin()) + 1
            coefficients, covariance, root, used = solve(rows, k, p)
        except DependentColumnError as error:
            raise InputError(_collinearity(error.column, rows, labels, names)) from None
        counts = np.array([p, used, batch.starts[0]], np.float64)
        system = System(
            centre=centre,
            scale=scale,
            coefficients=coefficients,
            covariance=covariance,
            root=root,
            criteria=criteria,
            own=own,
            counts=counts,
        )
        estimates = Estimates.of(np.empty((k, 0)), f"VAR({p})", texts(k, "" if system.stable else _EXPLOSIVE))
        return replace(estimates, shared=system.pack())

    def _check_size(self, y: Floats, terms: int, p: int) -> None:
        k, used = y.shape[1], _complete_periods(y, p)
        size = k * p + terms
        if size > MAX_COEFFICIENTS:
            raise InputError(
                f"A VAR({p}) of {k:,} series has {size:,} parameters in each equation, and the limit is "
                f"{MAX_COEFFICIENTS:,}. Model fewer series together, or forecast each alone with Auto()."
            )
        if used < size + k:
            raise InputError(
                f"A VAR({p}) of {k} series has {size} parameters in each equation, and needs at least {size + k} "
                f"periods that are complete with their lags, but there are {used} among the {len(y)} values of each. "
                "Use fewer lags or series, or supply more history."
            )

    def terms(self, since: Ints, origin: int, regressors: Floats, own: Floats) -> Floats:
        """The deterministic terms and regressors (series, periods, regressors) of the periods `since` the origin."""
        columns = [np.ones(len(since)), since + 1.0][: len(_TRENDS[self.trend])]
        season = self.season or 1
        columns += [((origin + since) % season == phase) - 1 / season for phase in range(1, season)]
        for j, separate in enumerate(own):
            columns.extend(regressors[:, :, j] if separate else [np.fmax.reduce(regressors[:, :, j])])
        return np.array(columns).reshape(len(columns), len(since)).T

    def term_names(self, batch: Batch, own: Floats, names: Sequence[str]) -> list[str]:
        labels = [*_TRENDS[self.trend], *(f"season{phase + 1}" for phase in range(1, self.season or 1))]
        for regressor, separate in zip(batch.regressor_names, own):
            labels += [f"{regressor}[{name}]" for name in names] if separate else [regressor]
        return labels

    def data(self, system: System, batch: Batch, future: Future | None = None) -> tuple[Floats, Floats]:
        """The terms and the series, a row for each period. A future adds its periods, with unknown values."""
        if len(batch) != system.k:
            raise InputError(f"This VAR was fitted to {system.k} series, but there are now {len(batch)}. Fit it again.")
        y = side_by_side(batch, names_of(batch))
        given = batch.regressors.reshape(system.k, len(y), -1)
        if future:
            y = np.concatenate([y, np.full((future.horizon, system.k), np.nan)])
            given = np.concatenate([given, future.regressors], axis=1)
        if len(changed := np.flatnonzero((system.own == 0) & _differs(given))):
            name = batch.regressor_names[changed[0]]
            raise InputError(
                f"{name} was the same for all the series when the VAR was fitted, but now it "
                "differs between them. Give it one value for each period."
            )
        since = batch.starts[0] - system.origin + np.arange(len(y))
        return self.terms(since, system.origin, given, system.own), y

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        system = System.unpack(estimates.shared)
        terms, y = self.data(system, batch, future)
        first = _last_known_state(y[: -future.horizon], system.p)
        mean, deviation = system.filter(terms[first:], y[first:])
        return Joint(mean[-future.horizon :].T.copy(), deviation[-future.horizon :].T.copy(), system=system)

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        system = System.unpack(estimates.shared)
        fitted = system.filter(*self.data(system, batch))[0].T.ravel()
        return Replay(fitted, batch.values - fitted)

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "VARFit":
        return VARFit(self, estimates, batch, index)


@dataclass(kw_only=True)
class Joint(Bell):
    """Normal limits, and paths that move together across the series."""

    system: System

    def sample(self, paths: int, seeds: Ints) -> Floats:
        horizon = self.point.shape[1]
        draws = series_shocks(paths, horizon, seeds).transpose(1, 2, 0)
        errors = self.system.run(draws @ np.linalg.cholesky(self.system.covariance).T)
        spread = np.sqrt(np.cumsum(self.system.responses(horizon - 1) ** 2, axis=0).sum(axis=2))
        return self.point[:, None] + self.scale[:, None] * (errors / spread).transpose(2, 0, 1)


class VARFit(Fit):
    """One series of a VAR. `system` has the analysis of them all."""

    model: VAR

    @cached_property
    def system(self) -> VARSystem:
        kept = np.flatnonzero(~self.estimates.failed)
        batch = replace(self.batch, names=np.array(names_of(self.batch), object)).take(kept)
        return VARSystem(self.model, self.estimates.take(kept), self.model.screen(batch)[0])

    @property
    def _equation(self) -> str:
        return self.system.names[int(np.sum(~self.estimates.failed[: self.index]))]

    @property
    def params(self) -> dict[str, float]:
        return self.system.params[self._equation]

    @property
    def likelihood(self) -> Likelihood:
        """That of the whole system."""
        return self.system.likelihood

    def _details(self) -> list[str]:
        return [*self.system.equation_lines(self._equation), "", *self.system.check_lines()]


def names_of(batch: Batch) -> list[str]:
    if batch.names is not None:
        return batch.names.tolist()
    return [f"series {i + 1}" for i in range(len(batch))] if len(batch) > 1 else ["y"]


def side_by_side(batch: Batch, names: Sequence[str]) -> Floats:
    """The series as the columns of a matrix."""
    starts, ends = batch.starts, batch.ends
    if len(others := np.flatnonzero((starts != starts[0]) | (ends != ends[0]))):
        label = batch.calendar.label if batch.calendar else str
        spans = (f"{names[i]} runs from {label(starts[i])} to {label(ends[i] - 1)}" for i in (0, others[0]))
        shared = starts.max() < ends.min()
        cure = (
            f"Keep only {label(starts.max())} to {label(ends.min() - 1)}, or leave one out"
            if shared
            else "Model them separately"
        )
        raise InputError(f"The series of a VAR must share their dates, but {' and '.join(spans)}. {cure}.")
    return batch.values.reshape(len(batch), -1).T


def _differs(regressors: Floats) -> Bools:
    """For each regressor in (series, periods, regressors), whether the series ever disagree on it."""
    if not regressors.size:
        return np.zeros(0, np.bool_)
    return np.asarray((np.fmax.reduce(regressors) > np.fmin.reduce(regressors)).any(axis=0))


def _complete_runs(y: Floats) -> Ints:
    """At each period, how many in a row have had no gap."""
    count = np.arange(1, len(y) + 1)
    return count - np.maximum.accumulate(np.where(np.isnan(y).any(axis=1), count, 0))


def _complete_periods(y: Floats, p: int) -> int:
    return int(np.sum(_complete_runs(y) > p)) if np.isnan(y).any() else max(len(y) - p, 0)


def _last_known_state(y: Floats, p: int) -> int:
    """Where the last p periods without a gap begin. A forecast needs nothing earlier."""
    if len(y) < p:
        raise InputError(f"A VAR({p}) forecasts from the last {p} periods, but there are {len(y)}. Supply more.")
    complete = np.flatnonzero(_complete_runs(y) >= p)
    return int(complete[-1]) + 1 - p if len(complete) else 0


def _longest_lag(y: Floats, terms: int) -> int:
    """Schwert's (1989) rule, cut back to three periods a parameter: with fewer, the criteria choose far too many."""
    k = y.shape[1]
    p = min(round(12 * (len(y) / 100) ** 0.25), max((MAX_COEFFICIENTS - terms) // k, 1))
    while p > 1 and _complete_periods(y, p) < 3 * (k * p + terms):
        p -= 1
    return p


def _collinearity(column: int, rows: Floats, labels: Sequence[str], names: Sequence[str]) -> str:
    d, k = len(labels), len(names)
    if column < d:
        cause = f"the regressor {labels[column]} is constant, or a combination of the other terms"
    elif d < (at_once := triangle(rows, k, 0)[2]) < d + k:
        cause = f"{names[at_once - d]} is an exact combination of {listed(names[: at_once - d])}"
    else:
        name = names[(column - d) % k]
        return f"The VAR is collinear: {name} follows exactly from earlier values. Leave it out, or use fewer lags."
    return f"The VAR is collinear: {cause}. Leave it out."
