"""GARCH: a variance that follows recent errors, round a constant mean or round any model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged
from lagwise.errors import MAX_HORIZON, InputError, number_between, one_of, whole_number
from lagwise.kernels.garch import (
    ALPHAS,
    BETAS,
    BLOCKS,
    CENTRE,
    GAMMAS,
    HEAD,
    LOGLIK,
    MEAN,
    OBSERVED,
    OMEGA,
    SCALE,
    TAIL,
    Form,
    estimate_garch,
    filter_garch,
    matched_freedom,
    simulate_garch,
)
from lagwise.kernels.runtime.lanes import WIDTH
from lagwise.models.compose.composite import Composite, Fitter, part_fit
from lagwise.models.contract import Model, Refusals, Replay, too_short
from lagwise.models.distributions import Bell, Distribution, shocks
from lagwise.models.estimates import Estimates, texts
from lagwise.models.fit import Fit, Likelihood
from lagwise.models.layout import Rows

MAX_LAGS = 20
_ONE_DEVIATION = 0.8413447460685429
_INTEGRATED = "The variance's persistence is at its limit of 1, so variance forecasts never settle."


@dataclass(frozen=True, repr=False)
class GARCH(Composite):
    """Calm and turbulent spells: the intervals widen after large errors and narrow again after small ones.

    `p` counts the lags of squared errors and `q` those of the variance; q=0 is ARCH. `asymmetric` gives falls their
    own weight (GJR). `errors` is "normal" or "t". `mean` is "constant", "zero", or a model whose residuals get the
    changing variance. `start` is the variance before the first value; by default a weighted mean of the early squares.
    """

    p: int = 1
    q: int = 1
    asymmetric: bool = False
    errors: str = "normal"
    mean: Model | str = "constant"
    start: float | None = None

    def _check(self) -> None:
        whole_number("p", self.p, 1, MAX_LAGS)
        whole_number("q", self.q, 0, MAX_LAGS)
        one_of("asymmetric", self.asymmetric, False, True)
        one_of("errors", self.errors, "normal", "t")
        if not isinstance(self.mean, Model) and self.mean not in ("constant", "zero"):
            raise InputError(
                f"mean must be 'constant', 'zero' or a model such as AutoARIMA(), but it is {self.mean!r}."
            )
        if self.start is not None:
            number_between("start", self.start, 0, 1e300)

    @property
    def parts(self) -> dict[str, Model]:
        return {"mean": self.mean} if isinstance(self.mean, Model) else {}

    @property
    def takes_regressors(self) -> bool:
        return any(model.takes_regressors for model in self.parts.values())

    @property
    def size(self) -> int:
        """How many parameters it estimates, apart from those of a model for the mean."""
        return 1 + self.p * (1 + self.asymmetric) + self.q + (self.errors == "t") + (self.mean == "constant")

    @property
    def _width(self) -> int:
        return HEAD + BLOCKS * max(self.p, self.q)

    def _refuse(self, batch: Batch) -> Refusals:
        return self._too_short(batch) | (self.parts["mean"].screen(batch)[2] if self.parts else {})

    def _too_short(self, batch: Batch) -> Refusals:
        return too_short(self, batch, 3 * self.size, "use a model with a constant variance, such as Mean()")

    def _check_rows(self, rows: Rows) -> None:
        rows.require_length(self._width)
        rows.number(TAIL, "weight of the tails", 0, 1 / 2.04)
        rows.whole(OBSERVED, "number of values", 1)

    def _compose(self, batch: Batch, fitter: Fitter) -> Estimates:
        parts = tuple(fitter.fit(name, batch) for name in self.parts)
        errors = self._errors(parts, batch)
        flat = ~(errors.reduce(np.fmax) - errors.reduce(np.fmin) > 1e-13 * batch.reduce(np.fmax, np.abs(batch.values)))
        reason = f"{self!r} models the variance, but there is none: the mean fits every value. Use a simpler model."
        notes = np.where(flat, reason, texts(len(batch)))
        for series, refusal in self._too_short(errors).items():
            notes[series] = f"The mean uses up the first values. {refusal}"
        failed = notes != ""
        rows = np.zeros((len(batch), self._width))
        rows[~failed] = self._maximise(errors.take(np.flatnonzero(~failed)) if failed.any() else errors)
        notes[persistence(rows) > 1 - 1e-6] = _INTEGRATED
        label = f"GARCH({self.p},{self.q})" if self.q else f"ARCH({self.p})"
        label = f"{'GJR-' if self.asymmetric else ''}{label}{'-t' if self.errors == 't' else ''}"
        if not parts:
            return Estimates.of(rows, label, notes, failed)
        notes[parts[0].failed] = ""
        return Estimates.of(rows, parts[0].labels + f" + {label}", parts[0].notes, failed, parts).noting(notes)

    def _maximise(self, errors: Batch) -> Floats:
        rows = np.zeros((len(errors), self._width))
        form = Form(
            p=self.p,
            q=self.q,
            asymmetric=bool(self.asymmetric),
            student=self.errors == "t",
            mean=self.mean == "constant",
            start=math.nan if self.start is None else float(self.start),
        )
        estimate_garch(errors.values, errors.offsets, form, rows)
        return rows

    def _errors(self, parts: tuple[Estimates, ...], batch: Batch) -> Batch:
        """What the variance recursion sees: the series itself, or the residuals of the mean's model."""
        if not self.parts:
            return batch
        return batch.with_values(batch.values - self.parts["mean"].replay(parts[0], batch).fitted)

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        rows = estimates.parameters.matrix()
        if self.parts:
            fitted = super()._replay(estimates, batch).fitted
            errors = batch.with_values(batch.values - fitted)
        else:
            fitted, errors = np.repeat(_means(rows), batch.lengths), batch
        volatility = np.sqrt(_variances(rows, errors, 0)[0]) * np.repeat(rows[:, SCALE], batch.lengths)
        return Replay(fitted, (batch.values - fitted) / volatility)

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        rows, errors, horizon = estimates.parameters.matrix(), self._errors(estimates.parts, batch), future.horizon
        variance, freedom, effects = _variances(rows, errors, horizon)[1], np.empty((len(rows), horizon)), None
        matched_freedom(rows, variance, freedom)
        if self.parts:
            inner = super()._predict(estimates, batch, future)
            point, effects = inner.point, _effects(inner, rows[:, SCALE], np.isnan(batch.values[batch.offsets[1:] - 1]))
            variance = np.maximum(_convolve(effects**2, variance), variance)
        else:
            point = np.repeat(_means(rows)[:, None], horizon, axis=1)
        return Clustered(point, rows[:, SCALE, None] * np.sqrt(variance), freedom, effects, rows, errors)

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "GARCHFit":
        return GARCHFit(self, estimates, batch, index)


@dataclass
class Clustered(Distribution):
    """Limits with the forecast variance and kurtosis, and paths in which each drawn error feeds the next variance."""

    point: Floats
    deviation: Floats
    freedom: Floats
    weights: Floats | None  # the effect of an error j steps later, under a model for the mean
    rows: Floats
    errors: Batch

    def quantiles(self, probabilities: Sequence[float]) -> Floats:
        return self.point + self.deviation * _unit_t(self.freedom, np.array(probabilities)[:, None, None])

    def sample(self, paths: int, seeds: Ints) -> Floats:
        from scipy.special import ndtr

        horizon, blocks = self.point.shape[1], -(-paths // WIDTH)
        result = np.empty((len(self.point), paths, horizon))
        for series, row in enumerate(self.rows):
            normal = shocks(blocks * WIDTH, horizon, seeds[series]).reshape(blocks, WIDTH, horizon).transpose(0, 2, 1)
            tail = row[TAIL]
            draws = np.array(_unit_t(1 / tail, ndtr(normal)) if tail else normal, order="C")
            simulate_garch(self.errors.series(series), row, draws)
            result[series] = row[SCALE] * draws.transpose(0, 2, 1).reshape(-1, horizon)[:paths]
        return self.point[:, None] + (result if self.weights is None else _convolve(self.weights[:, None], result))


class GARCHFit(Fit):
    """Its `innovations` are the residuals over their volatility."""

    model: GARCH

    @cached_property
    def mean(self) -> Fit | None:
        """The fit of the model for the mean, if there is one."""
        return part_fit(self, "mean") if self.model.parts else None

    @property
    def _slots(self) -> dict[str, int]:
        """Where each estimated parameter lies in the row."""
        model, r = self.model, max(self.model.p, self.model.q)
        slots = {"mu": MEAN, "omega": OMEGA} if model.mean == "constant" else {"omega": OMEGA}
        blocks = ("alpha", ALPHAS, model.p), ("gamma", GAMMAS, model.p * model.asymmetric), ("beta", BETAS, model.q)
        for name, block, count in blocks:
            slots |= {f"{name}{lag + 1}": HEAD + block * r + lag for lag in range(count)}
        return slots | ({"nu": TAIL} if model.errors == "t" else {})

    @property
    def params(self) -> dict[str, float]:
        row = self.row.tolist()
        row[MEAN] = row[CENTRE] + row[SCALE] * row[MEAN]
        row[OMEGA] *= row[SCALE] * row[SCALE]
        row[TAIL] = 1 / row[TAIL] if row[TAIL] else math.inf
        own = {name: row[slot] for name, slot in self._slots.items()}
        inner = self.mean.params if self.mean else {}
        return {f"mean.{name}" if name in own else name: value for name, value in inner.items()} | own

    @property
    def likelihood(self) -> Likelihood:
        inner = self.mean.likelihood if self.mean else None
        size = self.model.size + (inner.parameters - 1 if inner else 0)
        return Likelihood(float(self.row[LOGLIK]), size, int(self.row[OBSERVED]))

    @property
    def persistence(self) -> float:
        """The share of a rise in variance that is left a period later, summed over the lags."""
        return float(persistence(self.row[None])[0])

    @property
    def long_run_volatility(self) -> float:
        """The deviation that forecasts settle at."""
        fading = 1 - self.persistence
        return float(self.row[SCALE]) * math.sqrt(self.row[OMEGA] / fading) if fading > 1e-6 else math.inf

    @cached_property
    def _errors(self) -> Batch:
        return Batch.of(Ragged.of_rows([self.mean.residuals if self.mean else self.y]))

    @property
    def volatility(self) -> Floats:
        """The deviation of each period's error, given the periods before it."""
        return self.row[SCALE] * np.sqrt(_variances(self.row[None], self._errors, 0)[0])

    def forecast_variance(self, horizon: int) -> Floats:
        """The expected variance of each coming period's own error."""
        horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
        return _variances(self.row[None], self._errors, horizon)[1][0] * self.row[SCALE] * self.row[SCALE]

    @property
    def components(self) -> dict[str, Floats]:
        return (self.mean.components if self.mean else {}) | {"volatility": self.volatility}

    @cached_property
    def standard_errors(self) -> dict[str, float]:
        """Robust to non-normal errors (Bollerslev and Wooldridge 1992). NaN for a weight that ended at zero."""
        row = self.row
        free = [slot for slot in self._slots.values() if slot < HEAD or row[slot] != 0]
        steps = np.eye(len(row))[free] * np.where(np.isin(np.arange(len(row)), (OMEGA, TAIL)), 1e-4 * row, 1e-5)
        errors = np.full(len(row), np.nan)
        with np.errstate(all="ignore"):
            scores = _slopes(self._densities, row, steps)
            curvature = _slopes(lambda at: _slopes(self._densities, at, steps).sum(axis=1), row, steps)
            if np.isfinite(curvature).all():
                errors[free] = np.linalg.norm(np.linalg.pinv(curvature) @ scores, axis=1)
            errors[[MEAN, OMEGA, TAIL]] *= row[SCALE], row[SCALE] ** 2, row[TAIL] ** -2
        return {name: float(errors[slot]) for name, slot in self._slots.items()}

    def _densities(self, row: Floats) -> Floats:
        """The log-likelihood of each value, but for a constant."""
        known = ~np.isnan(self._errors.values)
        variance = _variances(row[None], self._errors, 0)[0][known]
        squares = ((self._errors.values[known] - row[CENTRE]) / row[SCALE] - row[MEAN]) ** 2 / variance
        if not row[TAIL]:
            return -0.5 * (np.log(variance) + squares)
        nu = 1 / row[TAIL]
        constant = math.lgamma(nu / 2 + 0.5) - math.lgamma(nu / 2)
        return constant - 0.5 * (np.log(variance * (nu - 2)) + (nu + 1) * np.log1p(squares / (nu - 2)))

    def explain(self) -> str:
        coming = self.row[SCALE] * math.sqrt(_variances(self.row[None], self._errors, 1)[1][0, 0])
        lasting = "A rise in variance does not fade."
        if math.isfinite(self.long_run_volatility):
            half_life = math.log(0.5) / math.log(max(self.persistence, 1e-9))
            lasting = f"It settles at {self.long_run_volatility:.4g}; a rise halves in about {half_life:.1f} periods."
        own = f"The size of the errors follows the recent ones. Their deviation is now {coming:.4g}. {lasting}"
        return f"{self.mean.explain()} {own}" if self.mean else own

    def _details(self) -> list[str]:
        params, lines = self.params, [*self.mean._details(), ""] if self.mean else []
        lines.append(f"{'':<11} {'estimate':>12} {'robust s.e.':>12}")
        lines += [f"{name:<11} {params[name]:12.6g} {error:12.4g}" for name, error in self.standard_errors.items()]
        return [*lines, f"{'persistence':<11} {self.persistence:12.6g}"]

    def plot_volatility(self, ax: Any = None, *, horizon: int = 0) -> Any:
        """Draw the residuals within twice their volatility, and the forecast of that band. Return the axes."""
        from lagwise.report.plots.garch import plot_volatility

        return plot_volatility(self, ax, whole_number("horizon", horizon, 0, MAX_HORIZON))


def persistence(rows: Floats) -> Floats:
    return rows[:, HEAD:] @ np.repeat([1.0, 0.5, 1.0], (rows.shape[1] - HEAD) // BLOCKS)


def _unit_t(freedom: Floats, probabilities: Floats) -> Floats:
    """Quantiles of the Student-t with unit variance."""
    from scipy.special import stdtrit

    return stdtrit(freedom, probabilities) * np.sqrt(1 - 2 / freedom)


def _means(rows: Floats) -> Floats:
    return rows[:, CENTRE] + rows[:, SCALE] * rows[:, MEAN]


def _variances(rows: Floats, errors: Batch, horizon: int) -> tuple[Floats, Floats]:
    """Those of the past if there is no horizon, and those ahead."""
    past, ahead = np.empty(0 if horizon else len(errors.values)), np.empty((len(rows), horizon))
    filter_garch(errors.values, errors.offsets, rows, past, ahead)
    return past, ahead


def _effects(inner: Distribution, deviation: Floats, ends_in_gap: Any) -> Floats:
    """How much of an error is left after each step, read from how the mean's own limits grow."""
    lower, upper = inner.quantiles([1 - _ONE_DEVIATION, _ONE_DEVIATION])
    spread = np.maximum.accumulate((upper - lower) / 2, axis=1) / deviation[:, None]
    spread = np.maximum(spread, 1e-150)
    spread /= np.where(ends_in_gap, np.minimum(spread[:, 0], 1.0), spread[:, 0])[:, None]
    signs = inner.weights if isinstance(inner, Bell) and inner.weights is not None else 1.0
    return np.copysign(np.sqrt(np.diff(spread**2, prepend=0.0)), signs)


def _convolve(effects: Floats, values: Floats) -> Floats:
    size = 2 * values.shape[-1]
    return np.fft.irfft(np.fft.rfft(effects, size) * np.fft.rfft(values, size))[..., : size // 2]


def _slopes(function: Callable[[Floats], Floats], at: Floats, steps: Floats) -> Floats:
    return np.array([(function(at + step) - function(at - step)) / (2 * step.sum()) for step in steps])
