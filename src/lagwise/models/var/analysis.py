"""What a fitted vector autoregression says about its series. The formulas are Lütkepohl's (2005)."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.data.batch import Batch, Future
from lagwise.data.series import as_future
from lagwise.data.wording import listed
from lagwise.errors import MAX_HORIZON, InputError, whole_number
from lagwise.models.distributions import Distribution, series_seeds
from lagwise.models.estimates import Estimates
from lagwise.models.fit import Likelihood, Text
from lagwise.models.forecast import DEFAULT_LEVELS, MAX_SAMPLE_VALUES, Forecast, as_levels, forecast_columns
from lagwise.models.var.system import CRITERIA, System, solve
from lagwise.models.var.table import extend_system

if TYPE_CHECKING:
    import polars as pl

    from lagwise.models.var.spec import VAR, VARFit

_MOST_SERIES_SHOWN = 12


class SystemTest(NamedTuple):
    null: str  # what a small p-value speaks against
    statistic: float
    freedom: tuple[int, ...]  # two for an F test, one for a chi-squared test
    p_value: float

    @classmethod
    def of(cls, null: str, statistic: float, *freedom: int) -> "SystemTest":
        from scipy.special import chdtrc, fdtrc

        return cls(
            null, float(statistic), freedom, float((fdtrc if len(freedom) == 2 else chdtrc)(*freedom, statistic))
        )

    def __str__(self) -> str:
        law = f"{'F' if len(self.freedom) == 2 else 'chi2'}({', '.join(map(str, self.freedom))})"
        verdict = "rejected" if self.p_value < 0.05 else "not rejected"
        return f"{self.null}: {verdict} at 5% ({law} = {self.statistic:.4g}, p = {self.p_value:.3g})"


@dataclass(frozen=True)
class Responses:
    """values[step, response, impulse], with limits if they were asked for. `responses[response, impulse]` is a path."""

    names: Sequence[str]
    steps: Ints
    values: Floats
    lower: Floats | None = None
    upper: Floats | None = None
    shares: bool = False  # a variance decomposition

    def __getitem__(self, pair: tuple[str, str]) -> Floats:
        response, impulse = _places(self.names, pair)
        return self.values[:, response, impulse].copy()

    def to_frame(self) -> "pl.DataFrame":
        import polars as pl

        response, impulse, step = np.indices((len(self.names), len(self.names), len(self.steps))).reshape(3, -1)
        names = pl.Series(self.names)
        keys = {"response": names[response], "impulse": names[impulse], "step": self.steps[step]}
        columns = {"share" if self.shares else "value": self.values, "lower": self.lower, "upper": self.upper}
        return pl.DataFrame(keys | {name: c[step, response, impulse] for name, c in columns.items() if c is not None})

    def plot(self) -> Any:
        """Draw a panel for each response, and return the matplotlib figure."""
        from lagwise.report.plots.var import plot_responses, plot_shares

        return plot_shares(self) if self.shares else plot_responses(self)


class SystemForecast:
    """Forecasts of all the series, a row for each period and a column for each series. `forecast[name]` gives one."""

    def __init__(self, system: "VARSystem", distribution: Distribution) -> None:
        self.system, self.distribution = system, distribution
        self.point: Floats = distribution.point.T.copy()

    def __getitem__(self, name: str) -> Forecast:
        return Forecast(self.system[name], self.distribution)

    def interval(self, level: float = 95) -> tuple[Floats, Floats]:
        _, lower, upper = forecast_columns(self.distribution, as_levels([level])).values()
        return lower.T, upper.T

    def sample(self, paths: int = 1000, seed: int = 0) -> Floats:
        """Possible futures of all the series together: (paths, horizon, series)."""
        paths = whole_number("paths", paths, 1, MAX_SAMPLE_VALUES // self.point.size)
        seeds = series_seeds(self.system.batch, whole_number("seed", seed, 0))
        return self.distribution.sample(paths, seeds).transpose(1, 2, 0)

    def to_frame(self, levels: Iterable[float] = DEFAULT_LEVELS) -> "pl.DataFrame":
        import polars as pl

        names, times = self.system.names, self[self.system.names[0]].times
        keys = {"unique_id": np.repeat(names, len(times)), "ds": pl.concat([times] * len(names))}
        columns = forecast_columns(self.distribution, as_levels(levels))
        return pl.DataFrame(keys | {name: rows.ravel() for name, rows in columns.items()})

    def plot(self) -> Any:
        """Draw each series with its fan, and return the matplotlib figure."""
        from lagwise.report.plots.var import plot_forecasts

        return plot_forecasts(self)

    def __repr__(self) -> str:
        return f"Forecast of {self.system.name}\n{self.to_frame()}"


class VARSystem:
    """A fitted VAR. Arrays have a column for each of `names`, and `system[name]` is the fit of one series."""

    def __init__(self, model: "VAR", estimates: Estimates, batch: Batch) -> None:
        assert batch.names is not None
        self.model, self.estimates, self.batch = model, estimates, batch
        self.names: list[str] = batch.names.tolist()
        self._system = System.unpack(estimates.shared)
        self.name: str = estimates.labels[0]
        self.p = self._system.p
        self.checksums: dict[Path, str] = {}  # of the stores that this fit came from or went to

    def __getitem__(self, name: str) -> "VARFit":
        return self.model.view(self.estimates, self.batch, int(_places(self.names, name)[0]))

    def __repr__(self) -> str:
        return f"<fit of {self.name} to {listed(self.names)}>"

    @property
    def terms(self) -> list[str]:
        """What each equation is regressed on: the lags, then the deterministic terms and the regressors."""
        lags = [f"{name}.l{lag + 1}" for lag in range(self.p) for name in self.names]
        return lags + self.model.term_names(self.batch, self._system.own, self.names)

    @cached_property
    def _unscale(self) -> tuple[Floats, Floats]:
        """For coefficients in standard units: the map that undoes the centring, and then the factors of their units."""
        s = self._system
        centre, scale = (np.concatenate([a[: s.terms], np.tile(a[s.terms :], s.p)]) for a in (s.centre, s.scale))
        shift = np.eye(len(scale))
        shift[:, :1] -= (centre / scale)[:, None]
        return shift, s.units[:, None] / scale

    @property
    def coefficients(self) -> Floats:
        """A row for each equation and a column for each of `terms`."""
        shift, units = self._unscale
        coefficients = self._system.coefficients @ shift * units
        coefficients[:, :1] += self._system.centre[self._system.terms :, None]
        return np.roll(coefficients, -self._system.terms, axis=1)

    @property
    def standard_errors(self) -> Floats:
        s, (shift, units) = self._system, self._unscale
        errors = np.outer(np.sqrt(s.covariance.diagonal()), np.linalg.norm(shift.T @ s.root, axis=1))
        return np.roll(errors * units, -s.terms, axis=1)

    @property
    def p_values(self) -> Floats:
        from scipy.special import stdtr

        return 2 * stdtr(self._system.freedom, -np.abs(self.coefficients / self.standard_errors))

    @property
    def params(self) -> dict[str, dict[str, float]]:
        """The coefficients by equation and term."""
        terms = self.terms
        return {name: dict(zip(terms, row)) for name, row in zip(self.names, self.coefficients.tolist())}

    @property
    def covariance(self) -> Floats:
        """Of the errors, corrected for degrees of freedom."""
        return self._system.covariance * np.outer(self._system.units, self._system.units)

    @property
    def likelihood(self) -> Likelihood:
        s = self._system
        spread = np.linalg.slogdet(s.covariance * s.freedom / s.observations)[1] + 2 * np.log(s.units).sum()
        loglik = -s.observations / 2 * (s.k * math.log(2 * math.pi * math.e) + spread)
        return Likelihood(float(loglik), s.coefficients.size + s.k * (s.k + 1) // 2, s.observations)

    @property
    def loglik(self) -> float:
        return self.likelihood.loglik

    @property
    def aic(self) -> float:
        return self.likelihood.aic

    @property
    def bic(self) -> float:
        return self.likelihood.bic

    @property
    def lag_criteria(self) -> dict[str, Floats]:
        """Each criterion at 1, 2, ... lags, on the same periods. The arrays are empty if p was given."""
        table = dict(zip(CRITERIA, self._system.criteria.T.copy()))
        with np.errstate(over="ignore"):
            return table | {"fpe": np.exp(table["fpe"])}

    @property
    def lag_choices(self) -> dict[str, int]:
        """The number of lags that each criterion prefers."""
        return {
            name: int(column.argmin()) + 1 for name, column in zip(CRITERIA, self._system.criteria.T) if len(column)
        }

    @property
    def roots(self) -> Floats:
        """The moduli of the companion matrix's eigenvalues, largest first. In a stable VAR all are below 1."""
        return self._system.roots

    @property
    def stable(self) -> bool:
        return self._system.stable

    @property
    def fitted(self) -> Floats:
        return self._system.filter(*self.model.data(self._system, self.batch))[0]

    @property
    def residuals(self) -> Floats:
        return self.batch.values.reshape(len(self.names), -1).T - self.fitted

    def forecast(self, horizon: int, X: Any = None) -> SystemForecast:
        """X holds the regressors' coming values: a row a period, or a dict of those by series where they differ."""
        horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
        each = X if isinstance(X, dict) and set(X) == set(self.names) else dict.fromkeys(self.names, X)
        if each is not X and self._system.own.any():
            raise InputError("Each series has its own regressors, so give X as a dict, with a table for each series.")
        futures = [as_future(self.batch.take(np.array([i])), horizon, each[name]) for i, name in enumerate(self.names)]
        future = Future(np.concatenate([future.regressors for future in futures]))
        return SystemForecast(self, self.model.predict(self.estimates, self.batch, future))

    def simulate(self, horizon: int, X: Any = None, *, paths: int = 1000, seed: int = 0) -> Floats:
        return self.forecast(horizon, X).sample(paths, seed)

    def update(self, y: Any, X: Any = None) -> "VARSystem":
        """A new fit that has also seen these periods, a column for each series, with the same parameters."""
        batch = replace(extend_system(self.batch, self.names, y, X), names=self.batch.names)
        for series, reason in self.model.screen(batch)[2].items():
            raise InputError(f"{self.names[series]}: {reason}")
        updated = VARSystem(self.model, self.estimates, batch)
        updated.checksums = self.checksums.copy()
        return updated

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a store for `lagwise.load`."""
        from lagwise.workflow.store.columns import save_fit

        save_fit(self, path, overwrite)

    def granger(self, cause: str | Sequence[str], effect: str | Sequence[str] | None = None) -> SystemTest:
        """Whether the past of `cause` helps to predict `effect`, by default all the other series (section 3.6.1)."""
        s, causes = self._system, np.unique(_places(self.names, cause))
        effects = np.setdiff1d(np.arange(s.k), causes) if effect is None else np.unique(_places(self.names, effect))
        if not (s.p and len(causes) and len(effects)) or np.isin(effects, causes).any():
            raise InputError("A Granger test needs at least one lag, and causes and effects that are different series.")
        columns = (s.terms + s.k * np.arange(s.p)[:, None] + causes).ravel()
        tested, root = s.coefficients[np.ix_(effects, columns)], s.root[columns]
        across = np.linalg.solve(s.covariance[np.ix_(effects, effects)], tested)
        wald = np.sum(across * np.linalg.solve(root @ root.T, tested.T).T)
        sides = (listed([self.names[i] for i in side]) for side in (causes, effects))
        null = "The past of {} does not help to predict {}".format(*sides)
        return SystemTest.of(null, wald / tested.size, tested.size, s.k * s.freedom)

    def impulse_responses(
        self,
        horizon: int = 10,
        *,
        orthogonal: bool = True,
        order: Sequence[str] | None = None,
        cumulative: bool = False,
        level: float | None = None,
        draws: int = 500,
        seed: int = 0,
    ) -> Responses:
        """How each series moves in the steps 0 to `horizon` after a shock to each.

        An orthogonal shock is one deviation, and moves at once only the series that come later in `order`; any other
        is one unit of its series. `level` adds limits from `draws` refits to resampled residuals.
        """
        horizon, places = self._steps(horizon, 0), self._order(order)

        def respond(system: System) -> Floats:
            values = system.responses(horizon, places, orthogonal) * system.units[:, None]
            return values.cumsum(axis=0) if cumulative else values

        responses = Responses(self.names, np.arange(horizon + 1), respond(self._system))
        if level is None:
            return responses
        tail = 0.5 - as_levels([level])[0] / 200
        draws = whole_number("draws", draws, 20, max(20, MAX_SAMPLE_VALUES // responses.values.size))
        refits = self._refits(draws, whole_number("seed", seed, 0))
        lower, upper = np.quantile([respond(system) for system in refits], [tail, 1 - tail], axis=0)
        return replace(responses, lower=lower, upper=upper)

    def variance_decomposition(self, horizon: int = 10, *, order: Sequence[str] | None = None) -> Responses:
        """The share of each series' forecast variance, 1 to `horizon` steps ahead, that comes from each shock."""
        horizon = self._steps(horizon, 1)
        parts = np.cumsum(self._system.responses(horizon - 1, self._order(order)) ** 2, axis=0)
        return Responses(self.names, np.arange(1, horizon + 1), parts / parts.sum(axis=2, keepdims=True), shares=True)

    def _steps(self, horizon: int, least: int) -> int:
        return whole_number(
            "horizon", horizon, least, min(MAX_HORIZON, MAX_SAMPLE_VALUES // 10 // len(self.names) ** 2)
        )

    def _order(self, order: Sequence[str] | None) -> Ints | None:
        places = None if order is None else _places(self.names, order)
        if places is not None and sorted(places) != list(range(len(self.names))):
            raise InputError(f"order must name each series once ({listed(self.names)}), but it is {order!r}.")
        return places

    def _refits(self, draws: int, seed: int) -> Iterable[System]:
        """The residual bootstrap (appendix D.3)."""
        s, rng = self._system, np.random.default_rng(seed)
        terms, y = (np.nan_to_num(part) for part in s.standard(*self.model.data(s, self.batch)))
        errors = self._errors[~np.isnan(self._errors).any(axis=1)]
        errors, drive = errors - errors.mean(axis=0), terms @ s.coefficients[:, : s.terms].T
        for _ in range(draws):
            inputs = drive + errors[rng.integers(len(errors), size=len(y))]
            inputs[: s.p] = y[: s.p]
            rows = np.ascontiguousarray(np.concatenate([terms.T, s.run(inputs[None], s.p)[0].T]))
            coefficients, covariance, _, _ = solve(rows, s.k, s.p)
            yield replace(s, coefficients=coefficients, covariance=covariance)

    @cached_property
    def _errors(self) -> Floats:
        return self.residuals[self.p :] / self._system.units

    @cached_property
    def _whitened(self) -> tuple[Floats, int]:
        """The residuals made uncorrelated with unit variance, zero in periods with a gap; and how many have none."""
        complete = np.isfinite(self._errors.sum(axis=1))
        errors, n = np.where(complete[:, None], self._errors - self._errors[complete].mean(axis=0), 0), complete.sum()
        root = np.linalg.cholesky(errors.T @ errors / n + 1e-300 * np.eye(len(self.names)))
        return np.linalg.solve(root, errors.T).T, int(n)

    def portmanteau(self, lags: int | None = None, *, adjusted: bool = False) -> SystemTest:
        """Whether the residuals are autocorrelated up to `lags` (section 4.4.3); `adjusted` suits short series."""
        errors, n = self._whitened
        lags = min(max(16, self.p + 4), n - 1) if lags is None else lags
        lags = whole_number("lags", lags, self.p + 1, n - 1)
        terms = [np.sum((errors[j:].T @ errors[:-j]) ** 2) / (n - j * adjusted) for j in range(1, lags + 1)]
        null = f"The residuals have no autocorrelation up to lag {lags}"
        return SystemTest.of(null, sum(terms), len(self.names) ** 2 * (lags - self.p))

    def normality(self) -> SystemTest:
        """The multivariate Jarque-Bera test of the residuals (section 4.5)."""
        errors, n = self._whitened
        skewness, kurtosis = np.sum(errors**3, axis=0) / n, np.sum(errors**4, axis=0) / n - 3
        statistic = n * (skewness @ skewness / 6 + kurtosis @ kurtosis / 24)
        return SystemTest.of("The residuals are normal", statistic, 2 * len(self.names))

    def equation_lines(self, name: str) -> list[str]:
        i, width = self.names.index(name), max(map(len, [name, *self.terms]))
        rows = zip(self.terms, self.coefficients[i], self.standard_errors[i], self.p_values[i])
        heading = f"{name:<{width}} {'estimate':>12} {'s.e.':>11} {'p':>7}"
        return [heading, *(f"{term:<{width}} {b:12.6g} {error:11.4g} {p:7.3f}" for term, b, error, p in rows)]

    def check_lines(self) -> list[str]:
        lines = []
        if choices := self.lag_choices:
            chosen = ", ".join(f"{name.upper()} {p}" for name, p in choices.items())
            lines.append(f"Lags preferred from 1 to {len(self._system.criteria)}: {chosen}")
        if self.p:
            lines.append(f"{'Stable' if self.stable else 'Not stable'}: the largest root is {self.roots[0]:.4f}")
        if self._whitened[1] > self.p + 1:
            lines += [str(self.portmanteau(adjusted=True)), str(self.normality())]
        if self.p and len(self.names) > 1:
            lines += [str(self.granger(name)) for name in self.names[:_MOST_SERIES_SHOWN]]
        return lines

    def _share_lines(self, horizon: int) -> list[str]:
        width = max(6, *map(len, self.names))
        rows = zip(self.names, self.variance_decomposition(horizon).values[-1])
        return [
            f"Shares of the forecast variance {horizon} steps ahead, by shock in this order:",
            " ".join(f"{name:>{width}}" for name in ["", *self.names]),
            *(" ".join([f"{name:<{width}}", *(f"{share:{width}.0%}" for share in row)]) for name, row in rows),
        ]

    def summary(self) -> Text:
        blocks = [[f"{self.name} of {listed(self.names)}, on {self._system.observations} periods"], self.check_lines()]
        blocks += [self.equation_lines(name) for name in self.names[:_MOST_SERIES_SHOWN]]
        if len(self.names) > _MOST_SERIES_SHOWN:
            blocks.append([f"These are the first {_MOST_SERIES_SHOWN} equations; fit[name].summary() shows any other."])
        elif len(self.names) > 1:
            blocks.append(self._share_lines(10))
        blocks.append([f"log-likelihood {self.loglik:.2f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}"])
        return Text("\n\n".join(filter(None, [*map("\n".join, blocks), self.estimates.notes[0]])))


def _places(names: Sequence[str], wanted: Any) -> Ints:
    asked = [str(name) for name in (wanted if isinstance(wanted, list | tuple) else [wanted])]
    for name in (name for name in asked if name not in names):
        raise InputError(f"There is no series {name!r}. The VAR has {listed(names)}.")
    return np.array([names.index(name) for name in asked], np.int64)
