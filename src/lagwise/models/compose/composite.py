"""The one base of models that hold other models.

A composite says which `parts` it has, what each of them sees (`inputs`), and how it is fitted (`_compose`). Refits,
the admission of new series, notes and refusals then reach its parts without further code.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lagwise.arrays import Bools, Floats, Ints, Texts
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged, positions
from lagwise.errors import InputError
from lagwise.models.contract import Model, Replay
from lagwise.models.distributions import Distribution, Patchwork
from lagwise.models.estimates import Estimates, join_notes, texts
from lagwise.models.fit import Fit, Likelihood


class Input(NamedTuple):
    """Some series as a part sees them. Series that get different regressors come in different inputs."""

    series: Ints
    batch: Batch
    future: Future | None


@dataclass(frozen=True)
class Fitter:
    """Fits the parts of a composite: afresh, as a refit, or for series that are new to a joint model."""

    composite: Model
    kept: Estimates | None = None  # in a refit, these series' estimates, whose choices are kept
    trained: Estimates | None = None  # for new series, the estimates of the others

    def fit(self, name: str, batch: Batch, series: Ints | None = None) -> Estimates:
        """`series` says which of the composite's series `batch` holds, if not all."""
        part = self.composite.parts[name]
        place = list(self.composite.parts).index(name)
        if self.trained is not None:
            return part.admit(self.trained.parts[place], batch)
        if self.kept is None:
            return part.estimate(batch)
        previous = self.kept.parts[place]
        return part.reestimate(previous if series is None else previous.take(series), batch)

    def fit_groups(self, name: str, groups: Iterable[Input]) -> Estimates:
        """The groups together hold every series."""
        places, pieces = zip(*((series, self.fit(name, batch, series)) for series, batch, _ in groups))
        return Estimates.concat(pieces).take(np.argsort(np.concatenate(places)))


@dataclass(frozen=True, repr=False)
class Composite(Model):
    """Unless a subclass says otherwise, the first part leads: its forecast is passed on, and it must have a fit."""

    def _compose(self, batch: Batch, fitter: Fitter) -> Estimates:
        """Estimate the composite, with `fitter.fit` for each part."""
        raise NotImplementedError

    def inner_batch(self, name: str, estimates: Estimates, batch: Batch) -> Batch:
        """The series as that part sees them."""
        return batch

    def inputs(self, name: str, estimates: Estimates, batch: Batch, future: Future | None = None) -> Iterator[Input]:
        yield Input(np.arange(len(batch)), self.inner_batch(name, estimates, batch), future)

    def _estimate(self, batch: Batch) -> Estimates:
        return self._compose(batch, Fitter(self))

    def _reestimate(self, previous: Estimates, batch: Batch) -> Estimates:
        return self._compose(batch, Fitter(self, kept=previous))

    def _admit(self, trained: Estimates, batch: Batch) -> Estimates:
        return self._compose(batch, Fitter(self, trained=trained))

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        name, lead = next(iter(self.parts.items()))
        patches = []
        for series, seen, ahead in self.inputs(name, estimates, batch, future):
            assert ahead is not None
            patches.append((series, lead.predict(estimates.parts[0].take(series), seen, ahead)))
        return patches[0][1] if len(patches) == 1 else Patchwork(len(batch), future.horizon, patches)

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        name, lead = next(iter(self.parts.items()))
        result = Replay(np.empty(len(batch.values)), np.empty(len(batch.values)))
        for series, seen, _ in self.inputs(name, estimates, batch):
            slots = positions(batch.offsets[series], seen.lengths)
            result.fitted[slots], result.innovations[slots] = lead.replay(estimates.parts[0].take(series), seen)
        return result

    def in_use(self, estimates: Estimates) -> Bools:
        """(parts, series): which parts shape each forecast."""
        return np.array([~part.failed for part in estimates.parts])

    def _remarks(self, estimates: Estimates, batch: Batch, future: Future | None) -> Texts:
        remarks = texts(len(batch))
        for (name, model), part, used in zip(self.parts.items(), estimates.parts, self.in_use(estimates)):
            if model.makes_remarks and used.any():
                part = replace(part, failed=~used)
                for series, seen, ahead in self.inputs(name, estimates, batch, future):
                    remarks[series] = join_notes(remarks[series], model.remarks(part.take(series), seen, ahead))
        return remarks

    def _refused_by_part(self, name: str, estimates: Estimates, batch: Batch) -> Bools:
        part = estimates.parts[list(self.parts).index(name)]
        flags = part.failed.copy()
        for series, seen, _ in self.inputs(name, estimates, batch):
            flags[series] |= self.parts[name].refused(part.take(series), seen)
        return flags

    def _refused_inside(self, estimates: Estimates, batch: Batch) -> Bools:
        if not self.parts:
            return super()._refused_inside(estimates, batch)
        return self._refused_by_part(next(iter(self.parts)), estimates, batch)


def require_model(name: str, value: object) -> None:
    if not isinstance(value, Model):
        raise InputError(f"{name} must be a model, such as AutoARIMA(), but it is {value!r}.")


def part_fit(fit: Fit, name: str) -> Fit:
    """The fit of one part of a composite, on the series as that part sees them."""
    model = fit.model
    assert isinstance(model, Composite)
    seen = model.inner_batch(name, fit.estimates, replace(fit.batch, seasons=fit.estimates.seasons))
    return model.parts[name].view(fit.estimates.parts[list(model.parts).index(name)], seen, fit.index)


@dataclass(frozen=True, repr=False)
class Wrapper(Composite):
    """A composite with one part."""

    model: Model

    def _check(self) -> None:
        require_model("model", self.model)

    @property
    def parts(self) -> dict[str, Model]:
        return {"model": self.model}

    @property
    def takes_regressors(self) -> bool:
        return self.model.takes_regressors

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "WrapperFit":
        return WrapperFit(self, estimates, batch, index)


def wrapped(inner: Estimates, parameters: Ragged | Floats, suffix: Texts | str = "") -> Estimates:
    """A wrapper's estimates, which take their label, notes and failures from the inner model's."""
    labels = np.where(inner.failed, "", inner.labels + suffix)
    return Estimates.of(parameters, labels, inner.notes, inner.failed, (inner,))


class WrapperFit(Fit):
    """Offers what the inner fit has, such as an ARIMA's coefficients."""

    model: Wrapper

    @cached_property
    def inner(self) -> Any:
        return part_fit(self, "model")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("inner", "model"):
            raise AttributeError(name)
        return getattr(self.inner, name)

    def _restored(self, values: Floats) -> Floats:
        """Values of the inner fit, aligned with the series, on the series' own scale."""
        return values

    def predict(self, dynamic: int | None = None) -> Floats:
        """The inner fit's in-sample predictions, on the series' own scale."""
        return self._restored(self.inner.predict(dynamic))

    @property
    def unwrapped(self) -> Fit:
        return self.inner.unwrapped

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
