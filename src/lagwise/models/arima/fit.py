"""An ARIMA fit: its coefficients with their errors, its polynomials, and how it was chosen."""

import math
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged
from lagwise.errors import MAX_HORIZON, InputError, whole_number
from lagwise.kernels.arima.filter import Order
from lagwise.kernels.arima.layout import (
    BASE,
    DIGITS,
    DRIFT,
    FIRST_CANDIDATE,
    FIRST_REGRESSOR,
    GAPS_FILLED,
    HEADER,
    MEAN,
    ORDERS,
    SIGMA,
    STRENGTH,
    WEIGHT,
    first_term,
    model_width,
    order_of,
)
from lagwise.kernels.numerics.selection import FIRST_MODEL, MODELS
from lagwise.models.arima import equations
from lagwise.models.arima.terms import arima_label, coefficient_names, run
from lagwise.models.fit import Fit, Likelihood, Text

if TYPE_CHECKING:
    import polars as pl

_REJECTIONS = (
    None,
    "too few values for its parameters",
    "an AR root is within 1% of the unit circle",
    "an MA root is within 1% of the unit circle",
    "its likelihood is not finite",
)


class ARIMAFit(Fit):
    """Of a fit that averages several models, everything but the forecasts and fitted values is the heaviest one's."""

    model: Any  # an ARIMA or an AutoARIMA

    @cached_property
    def _models(self) -> list[Floats]:
        models, rest = [], self.row[FIRST_MODEL:]
        for _ in range(int(self.row[MODELS])):
            width = model_width(order_of(rest, self.season), len(self.batch.regressor_names))
            models.append(rest[:width])
            rest = rest[width:]
        return models

    @property
    def _search_record(self) -> Floats:
        return self.row[FIRST_MODEL + sum(map(len, self._models)) :]

    @property
    def _orders(self) -> Order:
        return order_of(self._models[0], self.season)

    @property
    def order(self) -> tuple[int, int, int]:
        return self._orders.p, self._orders.d, self._orders.q

    @property
    def seasonal(self) -> tuple[int, int, int]:
        return self._orders.P, self._orders.D, self._orders.Q

    @property
    def _sigma(self) -> float:
        return float(self._models[0][SIGMA])

    @property
    def sigma2(self) -> float:
        """The innovations' variance: their sum of squares over the values less the estimated coefficients."""
        return self._sigma * self._sigma

    @cached_property
    def _coefficients(self) -> dict[str, float]:
        """All that the kernels have a place for, NaN where absent."""
        names = coefficient_names(self._orders, self.batch.regressor_names)
        return dict(zip(names, self._models[0][HEADER:].tolist()))

    @property
    def params(self) -> dict[str, float]:
        present = {name: value for name, value in self._coefficients.items() if not math.isnan(value)}
        return present | self._fixed | {"sigma2": self.sigma2}

    @property
    def _fixed(self) -> dict[str, float]:
        fixed = None if self.model.searches else self.model.fixed
        return {name: float(value) for name, value in dict(fixed or ()).items()}

    @property
    def _estimated(self) -> list[str]:
        return [name for name in self.params if name != "sigma2" and name not in self._fixed]

    @property
    def _css(self) -> bool:
        return not self.model.searches and self.model.method == "css"

    @cached_property
    def _series(self) -> Batch:
        return self.model.prepared(self.batch, self.estimates)

    def _loglik_at(self, coefficients: Floats) -> tuple[float, int]:
        """With the variance concentrated out; and the number of values that it counts."""
        row = np.concatenate([self.row[: FIRST_MODEL + HEADER], coefficients])
        row[MODELS] = row[FIRST_MODEL + WEIGHT] = 1
        fitted, variance, _ = run(Ragged.of_matrix(row[None]), self._series, Future.blank(1, 0), self._css)[1]
        errors, unit = self._series.values - fitted, self._sigma or 1.0
        used = ~np.isnan(errors)
        n = int(used.sum()) + self._css * (self.order[0] + self.season * self.seasonal[0])
        with np.errstate(divide="ignore", invalid="ignore"):
            squares = np.sum((errors[used] / unit) ** 2 / variance[used]) / used.sum()
            deviance = n * (np.log(2 * np.pi * squares) + 1 + 2 * np.log(unit)) + np.log(variance[used]).sum()
        return float(-deviance / 2), n

    @cached_property
    def likelihood(self) -> Likelihood:
        loglik, n = self._loglik_at(self._models[0][HEADER:])
        return Likelihood(loglik, len(self._estimated) + 1, n, comparable=not self._css)

    @cached_property
    def standard_errors(self) -> dict[str, float]:
        """From the Hessian of the log-likelihood. NaN for a coefficient that the data do not pin down."""
        names, centre = self._estimated, np.array(list(self._coefficients.values()))
        if not names or not math.isfinite(self.likelihood.loglik):
            return dict.fromkeys(names, math.nan)
        places = [list(self._coefficients).index(name) for name in names]
        sizes = self._step_sizes()[places]
        steps = np.zeros((len(names), len(centre)))
        steps[np.arange(len(names)), places] = sizes

        def curvature(step: Floats) -> float:
            return 2 * self.likelihood.loglik - self._loglik_at(centre + step)[0] - self._loglik_at(centre - step)[0]

        hessian = np.diag([curvature(step) for step in steps])
        for i, j in zip(*np.tril_indices(len(names), -1)):
            hessian[i, j] = hessian[j, i] = (curvature(steps[i] + steps[j]) - hessian[i, i] - hessian[j, j]) / 2
        if not np.isfinite(hessian).all() or np.linalg.matrix_rank(hessian) < len(names):
            return dict.fromkeys(names, math.nan)
        variances = np.diag(np.linalg.inv(hessian))
        return dict(zip(names, (sizes * np.sqrt(np.where(variances > 0, variances, np.nan))).tolist()))

    def _step_sizes(self) -> Floats:
        """Small beside each coefficient's likely error, and inside the margin to the unit circle."""
        series = self._series
        terms = np.column_stack([np.ones(len(series.values)), np.arange(1, len(series.values) + 1), series.regressors])
        for lag in [1] * self.order[1] + [self.season] * self.seasonal[1]:
            terms = terms[lag:] - terms[:-lag]
        norms = np.hypot.reduce(np.nan_to_num(terms), axis=0)
        regression = 0.02 * self._sigma / np.where(norms > 0, norms, 1.0)
        return np.concatenate([np.full(first_term(self._orders) - HEADER, 4e-5), regression])

    @property
    def coefficients(self) -> "pl.DataFrame":
        """Each coefficient's estimate, standard error, z and two-sided p; null where one is fixed or unknown."""
        import polars as pl

        rows = [(name, value, *self._significance(name)) for name, value in self.params.items() if name != "sigma2"]
        schema = {"name": pl.String} | dict.fromkeys(("estimate", "std_error", "z", "p"), pl.Float64)
        return pl.DataFrame(rows, schema, orient="row").fill_nan(None)

    def _significance(self, name: str) -> tuple[float, float, float]:
        error = self.standard_errors.get(name, math.nan)
        z = self.params[name] / error
        return error, z, math.erfc(abs(z) / math.sqrt(2))

    @cached_property
    def _polynomials(self) -> equations.Polynomials:
        return equations.Polynomials.of(self.params, self.order, self.seasonal, self.season)

    @property
    def ar_roots(self) -> np.ndarray:
        """Of the AR polynomial, differences aside. All lie outside the unit circle."""
        return self._polynomials.roots("ar")

    @property
    def ma_roots(self) -> np.ndarray:
        return self._polynomials.roots("ma")

    def psi_weights(self, lags: int = 20) -> Floats:
        """The infinite MA form, differences included: y[t] = sum of psi[j] e[t-j], from psi[0] = 1."""
        return self._polynomials.psi(whole_number("lags", lags, 0, MAX_HORIZON))

    def pi_weights(self, lags: int = 20) -> Floats:
        """The infinite AR form, differences included: e[t] = sum of pi[j] y[t-j], from pi[0] = 1."""
        return self._polynomials.pi(whole_number("lags", lags, 0, MAX_HORIZON))

    def theoretical_acf(self, lags: int = 20) -> Floats:
        """The autocorrelations that the model implies for the differenced series, from lag 0."""
        return self._polynomials.acf(whole_number("lags", lags, 0, MAX_HORIZON))

    @property
    def constant(self) -> float:
        """The c of the difference equation, which the mean or drift implies."""
        return equations.constant(self._polynomials, self.params)

    @property
    def equation(self) -> Text:
        return Text(equations.written_out(self._polynomials, self.params, self._regressor_names))

    @property
    def _regressor_names(self) -> list[str]:
        names = list(self._coefficients)[first_term(self._orders) - HEADER :]
        return [name for name in names[FIRST_REGRESSOR:] if name in self.params]

    def predict(self, dynamic: int | None = None) -> Floats:
        """In-sample predictions: one step ahead, but from position `dynamic` on without seeing any more values."""
        if dynamic is None:
            return self.fitted
        values = self.y
        least = int(np.argmax(np.isfinite(self.fitted)))
        if isinstance(dynamic, int) and dynamic < least:
            raise InputError(
                f"predict works inside the series, from position {least} on. To look ahead, use forecast({dynamic})."
            )
        values[whole_number("dynamic", dynamic, max(least, 1), len(values) - 1) :] = np.nan
        return self.model.replay(self.estimates, replace(self.batch, values=values)).fitted

    @property
    def members(self) -> dict[str, float]:
        return {self._label(model): float(model[WEIGHT]) for model in self._models}

    def _label(self, model: Floats) -> str:
        present = ~np.isnan(model[first_term(order_of(model, self.season)) :])
        return arima_label(*model[:ORDERS], self.season, present[MEAN], present[DRIFT])

    def _candidates(self) -> list[tuple[str, float | None, str | None]]:
        d, D, rows = self.order[1], self.seasonal[1], []
        for code, score in self._search_record[FIRST_CANDIDATE:].reshape(-1, 2).tolist():
            p, q, P, Q, constant, verdict = map(int, np.unravel_index(int(code), (BASE,) * DIGITS))
            label = arima_label(p, q, P, Q, d, D, self.season, bool(constant and not d + D), bool(constant and d + D))
            reason = _REJECTIONS[verdict] or (None if label in self.members else "a higher criterion")
            rows.append((label, None if verdict else score, reason))
        return rows

    @property
    def trace(self) -> "pl.DataFrame":
        """The search's candidates in the order tried, with the criterion and why each was rejected."""
        import polars as pl

        if not self.model.searches:
            raise InputError("A fit of given orders has no trace. AutoARIMA keeps one.")
        criterion = self.model.criterion
        schema = {"model": pl.String, criterion: pl.Float64, "rejected": pl.String}
        return pl.DataFrame(self._candidates(), schema, orient="row")

    def explain(self) -> str:
        (p, d, q), (P, D, Q) = self.order, self.seasonal
        subject = {
            (False, False): "the values around their mean",
            (True, False): "the change from one period to the next",
            (False, True): "the change from the same point of the last season",
            (True, True): "how the change from the last season itself changes",
        }[bool(d), bool(D)]
        used = {
            "recent values": p,
            "recent surprises": q,
            "earlier seasons": P or Q,
            "a steady drift": "drift" in self.params,
        }
        sources = [source for source, present in used.items() if present] + self._regressor_names
        if not sources:
            return f"Finds no pattern in {subject}."
        return f"Predicts {subject}, using {' and '.join(filter(None, [', '.join(sources[:-1]), sources[-1]]))}."

    def _details(self) -> list[str]:
        names = [name for name in self.params if name != "sigma2"]
        width = max(map(len, names), default=0)
        lines = [f"{'':<{width}}  {'estimate':>12} {'std error':>11} {'z':>8} {'p':>7}"] if names else []
        for name in names:
            error, z, p = self._significance(name)
            test = f"{'fixed':>11}" if name in self._fixed else f"{error:11.4g} {z:8.2f} {p:7.4f}"
            lines.append(f"{name:<{width}}  {self.params[name]:12.5g} {test}")
        lines += [f"sigma2 {self.sigma2:.6g}", "", self.equation]
        if self.model.searches:
            strength, filled = self._search_record[[STRENGTH, GAPS_FILLED]]
            seasonal = "" if math.isnan(strength) else f" Seasonal strength is {strength:.2f}; above 0.64 gives D = 1."
            gaps = " They were compared with the gaps filled in." if filled else ""
            lines += ["", f"The best of {len(self._candidates())} candidates; see .trace.{gaps}{seasonal}"]
        return lines
