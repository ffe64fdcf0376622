"""The base of models that wrap one other model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lagwise.arrays import Floats, Texts
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged
from lagwise.errors import InputError
from lagwise.models.contract import Model, Replay, with_parts
from lagwise.models.distributions import Distribution
from lagwise.models.estimates import Estimates
from lagwise.models.fit import Fit, Likelihood


def require_model(name: str, value: object) -> None:
    if not isinstance(value, Model):
        raise InputError(f"{name} must be a model, such as AutoARIMA(), but it is {value!r}.")


@dataclass(frozen=True, repr=False)
class Wrapper(Model):
    """The inner model's estimates are `parts[0]`."""

    model: Model

    def _check(self) -> None:
        require_model("model", self.model)

    @property
    def takes_regressors(self) -> bool:
        return self.model.takes_regressors

    def inner_batch(self, estimates: Estimates, batch: Batch) -> Batch:
        """The series as the inner model sees them."""
        return batch

    def _around(self, inner: Estimates, parameters: Ragged | Floats, suffix: Texts | str = "") -> Estimates:
        labels = np.where(inner.failed, "", inner.labels + suffix)
        return Estimates.of(parameters, labels, inner.notes, inner.failed, (inner,))

    def _reestimate(self, previous: Estimates, batch: Batch) -> Estimates:
        """A transform of the values is kept. What adds regressors or learns from errors has to start again."""
        inner = self.inner_batch(previous, batch)
        if inner.values is batch.values or inner.regressors is not batch.regressors or len(previous.parts) > 1:
            return self._estimate(batch)
        seasons = previous.parts[0].seasons
        return with_parts(previous, (self.model.reestimate(previous.parts[0], replace(inner, seasons=seasons)),))

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        return self.model.predict(estimates.parts[0], self.inner_batch(estimates, batch), future)

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        return self.model.replay(estimates.parts[0], self.inner_batch(estimates, batch))

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "WrapperFit":
        return WrapperFit(self, estimates, batch, index)


class WrapperFit(Fit):
    """Offers what the inner fit has, such as an ARIMA's coefficients."""

    model: Wrapper

    @cached_property
    def inner(self) -> Fit:
        batch = self.model.inner_batch(self.estimates, replace(self.batch, seasons=self.estimates.seasons))
        return self.model.model.view(self.estimates.parts[0], batch, self.index)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("inner", "model"):
            raise AttributeError(name)
        return getattr(self.inner, name)

    @property
    def params(self) -> dict[str, float]:
        return self.inner.params

    @property
    def likelihood(self) -> Likelihood | None:
        return self.inner.likelihood

    @property
    def members(self) -> dict[str, float]:
        return self.inner.members

    @property
    def season(self) -> int:
        return self.inner.season

    @property
    def components(self) -> dict[str, Floats]:
        return self.inner.components

    def explain(self) -> str:
        return self.inner.explain()

    def _details(self) -> list[str]:
        return self.inner._details()
