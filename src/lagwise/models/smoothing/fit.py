"""An exponential smoothing fit: its parameters, states and likelihood."""

import math
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.batch import Future
from lagwise.data.ragged import Ragged
from lagwise.errors import InputError
from lagwise.kernels.numerics.selection import FIRST_MODEL, MODELS
from lagwise.kernels.smoothing.ets_filter import ADDITIVE, ALPHA, BETA, COMMON, GAMMA, MULTIPLICATIVE, PHI, Form
from lagwise.kernels.smoothing.ets_layout import (
    ESTIMATED,
    FIRST_REGRESSOR,
    HEADER,
    SEASONAL,
    SIGMA,
    WEIGHT,
    form_of,
    model_width,
)
from lagwise.models.fit import Fit, Likelihood
from lagwise.models.regressors import distinct_names
from lagwise.models.smoothing.forms import form_label, run, settings_of

if TYPE_CHECKING:
    from lagwise.models.arima.spec import ARIMA


class ETSFit(Fit):
    """Of a fit that averages forms, everything but the forecasts and fitted values is the heaviest one's."""

    @cached_property
    def _models(self) -> list[Floats]:
        models, rest = [], self.row[FIRST_MODEL:]
        for _ in range(int(self.row[MODELS])):
            width = model_width(rest[SEASONAL] > 0, len(self.batch.regressor_names), self.season)
            models.append(rest[:width])
            rest = rest[width:]
        return models

    @property
    def form(self) -> Form:
        return form_of(self._models[0])

    @property
    def members(self) -> dict[str, float]:
        return {form_label(*form_of(model)): float(model[WEIGHT]) for model in self._models}

    @property
    def params(self) -> dict[str, float]:
        values, settings = self._models[0][HEADER:].tolist(), settings_of(self.form)
        params = {name: value for (name, has), value in zip(settings.items(), values) if has}
        regressors = zip(distinct_names(self.batch.regressor_names, [*settings, "sigma2"]), values[COMMON:])
        sigma = float(self._models[0][SIGMA])
        return params | {name: value for name, value in regressors if not math.isnan(value)} | {"sigma2": sigma * sigma}

    @property
    def initial_seasons(self) -> Floats:
        """Starting with the first value's; empty if the form has no season."""
        return self._models[0][FIRST_REGRESSOR + len(self.batch.regressor_names) :].copy()

    @cached_property
    def _states(self) -> Floats:
        """The heaviest form's fit, innovation, level, slope and season, aligned with the series."""
        row = np.concatenate([[1.0], self._models[0]])
        row[FIRST_MODEL + WEIGHT] = 1.0
        alone = replace(self.estimates, parameters=Ragged.of_matrix(row[None]))
        series = self.model.prepared(self.batch, alone)
        states = run(alone, series, Future.blank(1, 0))[1][:5]
        return np.pad(states, ((0, 0), (len(self.batch.values) - len(series.values), 0)), constant_values=np.nan)

    @property
    def components(self) -> dict[str, Floats]:
        """The states after each value. The trend is the slope: the change in level from one period to the next."""
        present = {"level": True, "trend": self.form.trend, "season": self.form.seasonal}
        return {name: state.copy() for (name, has), state in zip(present.items(), self._states[2:]) if has}

    @property
    def level(self) -> Floats:
        return self.components["level"]

    @property
    def trend(self) -> Floats | None:
        return self.components.get("trend")

    @property
    def seasonal(self) -> Floats | None:
        return self.components.get("season")

    @cached_property
    def likelihood(self) -> Likelihood | None:
        fitted, errors = self._states[:2, ~np.isnan(self._states[1])]
        jacobian = -float(np.log(np.abs(fitted)).sum()) if self.form.error == MULTIPLICATIVE else 0.0
        return Likelihood.of_errors(errors, round(self._models[0][ESTIMATED]), jacobian)

    def to_arima(self) -> "ARIMA":
        """The ARIMA, with fixed coefficients, that forecasts as this linear form does once the start has faded."""
        from lagwise.models.arima.spec import ARIMA

        form = self.form
        alpha, beta, gamma, phi = self._models[0][HEADER:][[ALPHA, BETA, GAMMA, PHI]]
        if max(form.error, form.trend, form.seasonal) > ADDITIVE or len(self._models) > 1 or self.batch.regressor_names:
            raise InputError(
                f"Only one additive form without regressors equals an ARIMA, and this fit is {' + '.join(self.members)}"
                f'{" with regressors" if self.batch.regressor_names else ""}. Fit one such as ETS("AAdA").'
            )
        m = self.season if form.seasonal else 1
        damping, cycle = np.array([1.0, -phi] if form.trend else [1.0]), np.r_[1.0, np.zeros(m - 1), gamma - 1.0]
        ma = np.convolve(damping, cycle + alpha * np.r_[0.0, np.ones(m)])
        ma[1 : m + 1] += beta * phi
        fixed = {f"ma{lag}": float(ma[lag]) for lag in range(1, len(ma))} | ({"ar1": float(phi)} if form.damped else {})
        d = int(not form.seasonal) + int(bool(form.trend and not form.damped))
        seasonal = (0, int(bool(form.seasonal)), 0)
        return ARIMA((form.damped, d, len(ma) - 1), seasonal, m if form.seasonal else None, fixed=fixed)

    def explain(self) -> str:
        form, alpha = self.form, self.params["alpha"]
        pace = "quickly" if alpha > 0.6 else "slowly" if alpha < 0.2 else "steadily"
        parts = []
        if form.trend:
            growth = "a growth rate" if form.trend == MULTIPLICATIVE else "a trend"
            parts.append(f"{growth} that {'fades' if form.damped else 'carries on'}")
        if form.seasonal:
            size = "is of constant size" if form.seasonal == ADDITIVE else "grows with the level"
            parts.append(f"a season of {self.season} periods that {size}")
        if self.batch.regressor_names:
            parts.append(f"the effect of {', '.join(self.batch.regressor_names)}")
        return f"Follows a level that adapts {pace}" + (f", with {' and '.join(parts)}." if parts else ".")
