"""The fit of one series: a view of a model, its estimates and its data."""

import math
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.batch import Batch
from lagwise.data.series import as_future, extended
from lagwise.errors import MAX_HORIZON, InputError, whole_number
from lagwise.models.estimates import Estimates
from lagwise.models.forecast import Forecast

if TYPE_CHECKING:
    from lagwise.models.contract import Model, Replay


class Likelihood(NamedTuple):
    loglik: float
    parameters: int  # estimated ones, the variance included
    observations: int
    comparable: bool = True  # False for a conditional likelihood, which has no information criteria

    @classmethod
    def of_errors(cls, errors: Floats, parameters: int, log_jacobian: float = 0.0) -> "Likelihood | None":
        """Of independent normal errors with one unknown variance. NaN marks an error that does not count."""
        errors = errors[~np.isnan(errors)]
        n, size = len(errors), float(np.hypot.reduce(errors, initial=0.0))
        if not n:
            return None
        loglik = -n / 2 * (math.log(2 * math.pi / n) + 1) - n * math.log(size) if size else math.inf
        return cls(loglik + log_jacobian, parameters, n)

    @property
    def aic(self) -> float:
        return 2 * self.parameters - 2 * self.loglik

    @property
    def aicc(self) -> float:
        spare = self.observations - self.parameters - 1
        return self.aic + 2 * self.parameters * (self.parameters + 1) / spare if spare > 0 else math.inf

    @property
    def bic(self) -> float:
        return self.parameters * math.log(self.observations) - 2 * self.loglik


class Text(str):
    """Text that a prompt or notebook shows as it is, without quotes."""

    def __repr__(self) -> str:
        return str(self)


class Fit:
    """A fitted series. Families subclass this to name their parameters and to add what is particular to them."""

    is_mixture = False  # of other models' forecasts, so that it has no components of its own

    def __init__(self, model: "Model", estimates: Estimates, batch: Batch, index: int = 0) -> None:
        if not model.joint and len(batch) > 1:
            estimates, batch, index = estimates.take(np.array([index])), batch.take(np.array([index])), 0
        self.model, self.estimates, self.batch, self.index = model, estimates, batch, index
        self.checksums: dict[Path, str] = {}  # of the stores that this fit came from or went to

    @property
    def params(self) -> dict[str, float]:
        return {}

    @property
    def likelihood(self) -> Likelihood | None:
        return None

    @property
    def members(self) -> dict[str, float]:
        """The models that the forecast mixes, with their weights."""
        return {self.name: 1.0}

    @property
    def unwrapped(self) -> "Fit":
        """The fit inside any transforms and other wrappers."""
        return self

    @property
    def components(self) -> dict[str, Floats]:
        """The parts that the model sees in the series, such as level and season, each aligned with it."""
        return {}

    def explain(self) -> str:
        """The model in plain words, for a reader who is no statistician."""
        return (type(self.model).__doc__ or self.name).splitlines()[0]

    def _details(self) -> list[str]:
        """The lines of the summary between its heading and its scores."""
        width = max(map(len, self.params), default=0)
        return [f"{name:<{width}}  {value:12.6g}" for name, value in self.params.items()]

    @property
    def name(self) -> str:
        """What ran, such as ETS(M,A,M)."""
        return self.estimates.labels[self.index]

    @property
    def note(self) -> str:
        return self.model.notes(self.estimates, self.batch)[self.index]

    @property
    def season(self) -> int:
        return max(int(self.estimates.seasons[self.index]), 1)

    @property
    def row(self) -> Floats:
        """This series' raw parameter vector."""
        return self.estimates.parameters[self.index]

    @property
    def y(self) -> Floats:
        return self.batch.series(self.index).copy()

    @cached_property
    def _replayed(self) -> "Replay":
        return self.model.replay(self.estimates, self.batch)

    @property
    def fitted(self) -> Floats:
        """One-step predictions, NaN where there is none."""
        return self.batch.with_values(self._replayed.fitted).series(self.index).copy()

    @property
    def residuals(self) -> Floats:
        return self.y - self.fitted

    @property
    def innovations(self) -> Floats:
        """The errors on the model's own scale, which should be white noise."""
        return self.batch.with_values(self._replayed.innovations).series(self.index).copy()

    @property
    def loglik(self) -> float | None:
        return self.likelihood.loglik if self.likelihood else None

    @property
    def aic(self) -> float | None:
        return self.likelihood.aic if self.likelihood and self.likelihood.comparable else None

    @property
    def aicc(self) -> float | None:
        return self.likelihood.aicc if self.likelihood and self.likelihood.comparable else None

    @property
    def bic(self) -> float | None:
        return self.likelihood.bic if self.likelihood and self.likelihood.comparable else None

    def forecast(self, horizon: int, X: Any = None) -> Forecast:
        """The next `horizon` periods. X holds their regressors, if the fit has any."""
        horizon, batch = whole_number("horizon", horizon, 1, MAX_HORIZON), self.batch
        if len(batch) == 1:
            return Forecast(self, self.model.predict(self.estimates, batch, as_future(batch, horizon, X)))
        own = batch.take(np.array([self.index]))
        if batch.regressor_names and not np.array_equal(
            batch.regressors, np.tile(own.regressors, (len(batch), 1)), True
        ):
            raise InputError(
                "These series are modelled together, and each has its own regressors. Forecast them all, with future=."
            )
        future = as_future(own, horizon, X).take(np.zeros(len(batch), np.int64))
        return Forecast(self, self.model.predict(self.estimates, batch, future))

    def simulate(self, horizon: int, X: Any = None, *, paths: int = 1000, seed: int = 0) -> Floats:
        """Possible futures, one a row: (paths, horizon)."""
        return self.forecast(horizon, X).sample(paths, seed)

    def update(self, y: Any, X: Any = None) -> "Fit":
        """A new fit that has also seen these values, with the same parameters."""
        if len(self.batch) > 1:
            raise InputError("These series are modelled together, and move on together. Update them all in one call.")
        batch = extended(self.batch, y, X)
        for reason in self.model.screen(batch)[2].values():
            raise InputError(reason)
        if self.model.parts and not self.model.can_forecast(self.estimates, batch)[0]:
            least = np.nanmin(batch.values)
            raise InputError(f"{self.name} cannot take the new values, which go down to {least:g}. Fit it again.")
        updated = self.model.view(self.estimates, batch, self.index)
        updated.checksums = self.checksums.copy()
        return updated

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a store for `lagwise.load`. One that has changed since this fit came from it needs `overwrite`."""
        from lagwise.workflow.store.columns import save_fit

        save_fit(self, path, overwrite)

    def summary(self) -> Text:
        present = int(np.isfinite(self.y).sum())
        missing = len(self.y) - present
        heading = f"{self.name} on {present} values" + (f" and {missing} missing" if missing else "")
        scores = {"log-likelihood": self.loglik, "AIC": self.aic, "AICc": self.aicc, "BIC": self.bic}
        score_line = ", ".join(f"{name} {value:.2f}" for name, value in scores.items() if value is not None)
        members = [f"{weight:6.1%}  {name}" for name, weight in self.members.items()]
        blocks = [[heading, self.explain()]]
        if len(members) > 1:
            blocks.append(["The forecast mixes:", *members])
        blocks.append(self._details())
        blocks += [[line] for line in (score_line, self.note) if line]
        return Text("\n\n".join("\n".join(block) for block in blocks if block))

    def __repr__(self) -> str:
        return f"<fit of {self.name}>"
