"""The specs ARIMA and AutoARIMA."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from lagwise.arrays import Bools, Floats, Ints, Texts
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged, equal_rows
from lagwise.errors import InputError, number_between, one_of, whole_number
from lagwise.kernels.arima.estimation import fit_arimas
from lagwise.kernels.arima.layout import (
    AR,
    DIFFERENCES,
    FACTORS,
    FIRST_CANDIDATE,
    FIRST_REGRESSOR,
    HEADER,
    MA,
    ORDERS,
    SEASONAL_AR,
    SEASONAL_DIFFERENCES,
    SEASONAL_MA,
    SIGMA,
    WEIGHT,
)
from lagwise.kernels.numerics.selection import CRITERIA, FIRST_MODEL, MODELS
from lagwise.models.arima.terms import arima_label, coefficient_names, run
from lagwise.models.contract import Model, OneStep, Refusals, Replay, brevity_notes, seasonless, too_short
from lagwise.models.distributions import Bell, Distribution, normal_where_known
from lagwise.models.estimates import Estimates, join_notes, texts, texts_by_code
from lagwise.models.layout import Rows
from lagwise.models.regressors import regressor_notes

if TYPE_CHECKING:
    from lagwise.models.arima.fit import ARIMAFit

MAX_ORDER = 100
MAX_SEARCHED_ORDER = 30
MAX_LAG = 5000
MAX_DIFFERENCES = 3


def _check_model(rows: Rows) -> Ints:
    seasons = rows.seasons
    coefficients = np.zeros(len(seasons), np.int64)
    for plain, seasonal, name in ((AR, SEASONAL_AR, "AR"), (MA, SEASONAL_MA, "MA")):
        lags = rows.whole(plain, f"{name} order", 0, MAX_ORDER)
        cycles = rows.whole(seasonal, f"seasonal {name} order", 0, MAX_ORDER * (seasons > 1))
        rows.require(lags + seasons * cycles <= MAX_LAG, f"seasonal {name} order")
        coefficients += lags + cycles
    rows.whole(DIFFERENCES, "number of differences", 0, MAX_DIFFERENCES)
    rows.whole(SEASONAL_DIFFERENCES, "number of seasonal differences", 0, MAX_DIFFERENCES * (seasons > 1))
    return HEADER + coefficients + FIRST_REGRESSOR + rows.regressors


def _models_at(rows: Ragged, starts: Ints, regressors: int) -> tuple[Ints, Floats, Ints]:
    """The orders, the regression terms and the ends of the models that start there."""
    orders = rows.values[starts[:, None] + np.arange(ORDERS)].astype(np.int64)
    first_terms = starts + HEADER + orders[:, :FACTORS].sum(axis=1)
    count = FIRST_REGRESSOR + regressors
    return orders, rows.values[first_terms[:, None] + np.arange(count)], first_terms + count


@dataclass(frozen=True, repr=False)
class ARIMAFamily(Model):
    @property
    def takes_regressors(self) -> bool:
        return True

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        return Bell(*run(estimates.parameters, batch, future)[0])

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        fitted, variance, _ = run(estimates.parameters, batch, Future.blank(len(batch), 0))[1]
        return Replay(fitted, (batch.values - fitted) / np.sqrt(variance))

    def _one_step(self, estimates: Estimates, batch: Batch, owners: Ints, slots: Ints) -> OneStep:
        fitted, _, deviation = run(estimates.parameters, batch, Future.blank(len(batch), 0))[1]
        return normal_where_known(fitted[slots], deviation[slots])

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "ARIMAFit":
        from lagwise.models.arima.fit import ARIMAFit

        return ARIMAFit(self, estimates, batch, index)


@dataclass(frozen=True, repr=False)
class ARIMA(ARIMAFamily):
    """A seasonal ARIMA of given orders, or a regression with such errors, by exact maximum likelihood.

    `order` is (p, d, q) and `seasonal` is (P, D, Q). `mean` defaults to True when nothing is differenced.
    `fixed` holds coefficients by name, such as {"ar2": 0}. `method="css"` minimises the conditional sum of squares.
    """

    searches = False

    order: tuple[int, int, int]
    seasonal: tuple[int, int, int] = (0, 0, 0)
    season: int | None = None
    mean: bool | None = None
    drift: bool = False
    fixed: Mapping[str, float] | tuple[tuple[str, float], ...] | None = None
    method: Literal["ml", "css"] = "ml"

    def _check(self) -> None:
        for name, letters in (("order", "pdq"), ("seasonal", "PDQ")):
            given = getattr(self, name)
            if not isinstance(given, tuple) or len(given) != 3:
                raise InputError(
                    f"{name} must be three numbers ({', '.join(letters)}), but it is {given!r}. "
                    "The length of the season goes in season=."
                )
            for letter, value, most in zip(letters, given, (MAX_ORDER, MAX_DIFFERENCES, MAX_ORDER)):
                whole_number(f"{letter} in {name}={given}", value, 0, most)
        one_of("method", self.method, "ml", "css")
        differences = self.order[1] + self.seasonal[1]
        if self.mean and differences:
            raise InputError("Differencing removes the mean. Leave out mean=True; for a trend, use drift=True.")
        if self.drift and differences > 1:
            raise InputError(f"{differences} differences remove a drift. Leave out drift=True, or difference once.")
        if self.season == 1 and any(self.seasonal):
            raise InputError(f"seasonal={self.seasonal} needs a season above 1, such as season=12 for months.")
        for name, coefficient in dict(self.fixed or ()).items():
            number_between(f"fixed[{name!r}]", coefficient, -1e300, 1e300)

    @property
    def needs_season(self) -> bool:
        return any(self.seasonal)

    @property
    def orders(self) -> tuple[int, ...]:
        """(p, q, P, Q, d, D), as the kernels take them."""
        (p, d, q), (P, D, Q) = self.order, self.seasonal
        return p, q, P, Q, d, D

    def given(self, regressors: tuple[str, ...]) -> Floats:
        """A value for each coefficient that is fixed or left out, and NaN for each to estimate."""
        has_mean = not (self.order[1] or self.seasonal[1]) and self.mean is not False
        absent = {name: 0.0 for name, present in (("mean", has_mean), ("drift", self.drift)) if not present}
        names, fixed = coefficient_names(self.orders, regressors), dict(self.fixed or ())
        if unknown := [name for name in fixed if name not in names or name in absent]:
            present = ", ".join(name for name in names if name not in absent) or "none"
            raise InputError(f"Cannot fix {unknown[0]!r}. This model's coefficients are: {present}.")
        return np.array([fixed.get(name, absent.get(name, np.nan)) for name in names], np.float64)

    def _refuse(self, batch: Batch) -> Refusals:
        p, q, P, Q, d, D = self.orders
        estimated = int(np.isnan(self.given(batch.regressor_names)).sum())
        needed = d + batch.seasons * D + estimated + 1
        if self.method == "css":
            needed += p + batch.seasons * P
        refusals = too_short(self, batch, needed, "lower the orders, or use AutoARIMA(), which adapts to short series")
        if any(self.seasonal):
            longest = np.maximum(p + batch.seasons * P, q + batch.seasons * Q)
            for i in np.flatnonzero(longest > MAX_LAG).tolist():
                refusals[i] = (
                    f"{self!r} reaches back {longest[i]:,} steps, and the limit is {MAX_LAG:,}. "
                    "For so long a season, use MSTL() or HarmonicARIMA()."
                )
            refusals |= seasonless(self, batch)
        return refusals

    def _check_rows(self, rows: Rows) -> None:
        rows.after_models(_check_model).require_length(0)

    def _estimate(self, batch: Batch) -> Estimates:
        given, k = self.given(batch.regressor_names), len(batch.regressor_names)
        series = batch.values, batch.offsets, batch.regressors, batch.seasons
        rows = fit_arimas(*series, np.array(self.orders), given, self.method == "css")
        mean, drift = (bool(value) for value in given[sum(self.orders[:FACTORS]) :][:FIRST_REGRESSOR])
        labels = texts_by_code(batch.seasons, lambda m: arima_label(*self.orders, m, mean, drift))
        notes = texts(len(batch))
        if k:
            notes = regressor_notes(batch, np.where(given[-k:] == 0, 0.0, rows[:, -k:]))
        failed = np.isnan(rows[:, FIRST_MODEL + SIGMA])
        if failed.any():
            notes[failed] = (
                f"No stationary and invertible model has the fixed coefficients of {self!r}. "
                "Change them, or difference the series in place of a unit root."
            )
        return Estimates.of(rows, labels, notes, failed)


@dataclass(frozen=True, repr=False)
class AutoARIMA(ARIMAFamily):
    """The best ARIMA for each series: differences by tests, then orders by an information criterion.

    The defaults are those of R's auto.arima without approximation. `d` and `D` fix the differences. `stepwise=False`
    tries every order with p + q + P + Q up to `max_order`. `average` mixes that many of the best models.
    """

    searches = True

    season: int | None = None
    d: int | None = None
    D: int | None = None
    max_p: int = 5
    max_q: int = 5
    max_P: int = 2
    max_Q: int = 2
    max_d: int = 2
    max_order: int = 5
    criterion: Literal["aicc", "aic", "bic"] = "aicc"
    stepwise: bool = True
    mean: bool = True
    drift: bool = True
    average: int = 1

    def _check(self) -> None:
        one_of("criterion", self.criterion, *CRITERIA)
        whole_number("average", self.average, 1, 100)
        limits = dict.fromkeys(("max_p", "max_q", "max_order"), MAX_SEARCHED_ORDER) | {"max_P": 5, "max_Q": 5}
        for name, most in (limits | {"max_d": 3, "d": 3, "D": 2}).items():
            if len(name) > 1 or getattr(self, name) is not None:
                whole_number(name, getattr(self, name), 0, most)

    def _refuse(self, batch: Batch) -> Refusals:
        if not (self.d or self.D):
            return {}
        used_up = (self.d or 0) + (self.D or 0) * np.where(batch.seasons > 1, batch.seasons, 0)
        return too_short(self, batch, used_up + 2, "leave d and D to the search")

    def _check_rows(self, rows: Rows) -> None:
        candidates = rows.after_models(_check_model).after(FIRST_CANDIDATE)
        rows.require((candidates.lengths >= 0) & (candidates.lengths % 2 == 0), "record of its search")

    def _estimate(self, batch: Batch) -> Estimates:
        from lagwise.kernels.arima.search import Search, search_arimas

        search = Search(
            max_p=self.max_p,
            max_q=self.max_q,
            max_P=self.max_P,
            max_Q=self.max_Q,
            max_d=self.max_d,
            max_order=self.max_order,
            d=-1 if self.d is None else self.d,
            D=-1 if self.D is None else self.D,
            criterion=CRITERIA.index(self.criterion),
            keep=self.average,
            stepwise=bool(self.stepwise),
            mean=bool(self.mean),
            drift=bool(self.drift),
        )
        rows = Ragged(*search_arimas(batch.values, batch.offsets, batch.regressors, batch.seasons, search))
        orders, terms, _ = _models_at(rows, rows.offsets[:-1] + FIRST_MODEL, len(batch.regressor_names))
        notes = join_notes(regressor_notes(batch, terms[:, FIRST_REGRESSOR:]), brevity_notes(batch))
        return Estimates.of(rows, _labels(orders, batch.seasons, ~np.isnan(terms[:, :FIRST_REGRESSOR])), notes)

    def _reestimate(self, previous: Estimates, batch: Batch) -> Estimates:
        """Each of a series' models keeps its orders, constants and weight."""
        rows = Ragged(previous.parameters.values.copy(), previous.parameters.offsets)
        starts = rows.offsets[:-1] + FIRST_MODEL
        counts = rows.column(MODELS)
        failed = np.zeros(len(batch), np.bool_)
        for place in range(int(counts.max())):
            series = np.flatnonzero(counts > place)
            orders, terms, ends = _models_at(rows, starts[series], len(batch.regressor_names))
            used_up = orders[:, DIFFERENCES] + orders[:, SEASONAL_DIFFERENCES] * batch.seasons[series]
            failed[series] |= (batch.lengths - batch.trailing_gaps())[series] <= used_up
            absent = np.isnan(terms[:, :FIRST_REGRESSOR])
            for alike in equal_rows(np.column_stack([orders, absent])):
                some = series[alike][~failed[series[alike]]]
                models = _fit_orders(batch.take(some), orders[alike[0]], absent[alike[0]])
                models[:, WEIGHT] = rows.values[starts[some] + WEIGHT]
                rows.values[starts[some, None] + np.arange(models.shape[1])] = models
                failed[some] |= np.isnan(models[:, SIGMA])
            starts[series] = ends
        return replace(previous, parameters=rows, failed=failed)


def _fit_orders(batch: Batch, orders: Ints, absent: Bools) -> Floats:
    """A model for each series. `absent` flags the mean and the drift, if they are left out."""
    coefficients = np.full(orders[:FACTORS].sum(), np.nan)
    given = np.concatenate([coefficients, np.where(absent, 0.0, np.nan), np.full(len(batch.regressor_names), np.nan)])
    rows = fit_arimas(batch.values, batch.offsets, batch.regressors, batch.seasons, orders, given, False)
    return rows[:, FIRST_MODEL:]


def _labels(orders: Ints, seasons: Ints, constants: np.ndarray) -> Texts:
    shape = (MAX_SEARCHED_ORDER + 1,) * ORDERS + (int(seasons.max()) + 1, 2, 2)
    codes = np.ravel_multi_index((*orders.T, seasons, *constants.T), shape)
    return texts_by_code(codes, lambda code: arima_label(*map(int, np.unravel_index(code, shape))))
