"""What every model is: an immutable spec that estimates, predicts and replays a batch of series.

A fit is only (model, estimates, series). States are recomputed by one pass over the series, so an update, a
backtest without refits and a loaded file are all the same estimates with other data.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lagwise.arrays import Bools, Floats, Ints, Texts
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import positions
from lagwise.data.series import as_batch
from lagwise.errors import MAX_SEASON, InputError, whole_number
from lagwise.models.distributions import Distribution, Patchwork
from lagwise.models.estimates import Estimates, join_notes, texts
from lagwise.models.fit import Fit
from lagwise.models.layout import Rows, check_batch, check_fits

Refusals = dict[int, str]  # series -> the cause and the cure
OneStep = tuple[Ints, Distribution] | None  # the places of the slots that are answered, and a row for each


class Replay(NamedTuple):
    """One-step results, aligned with the batch's values and NaN where undefined."""

    fitted: Floats
    innovations: Floats  # the errors that the model takes to be white noise


@dataclass(frozen=True, repr=False)
class Model(ABC):
    """Subclasses are `@dataclass(frozen=True, repr=False)` and write the methods that start with an underscore.

    Those see only series that start with a value, hold nothing infinite and passed `_refuse`. If the spec has a
    `season` field, `batch.seasons` is settled for them.
    """

    @property
    def joint(self) -> bool:
        """Whether it learns from all series together, so that a panel is never split."""
        return any(model.joint for model in self.parts.values())

    @property
    def takes_regressors(self) -> bool:
        return False

    @property
    def parts(self) -> dict[str, "Model"]:
        """The models inside this one by name, in the order of `Estimates.parts`."""
        return {}

    @property
    def learnt_version(self) -> str:
        """Names the learnt constants that it reads when it forecasts. Estimates hold only under the same ones."""
        return "+".join(sorted({model.learnt_version for model in self.parts.values()} - {""}))

    @property
    def makes_remarks(self) -> bool:
        """Whether `_remarks` can have anything to say."""
        return any(model.makes_remarks for model in self.parts.values())

    @abstractmethod
    def _estimate(self, batch: Batch) -> Estimates: ...

    @abstractmethod
    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        """Forecast from the end of `batch`, which may be longer or shorter than the one estimated on."""

    @abstractmethod
    def _replay(self, estimates: Estimates, batch: Batch) -> Replay: ...

    def _one_step(self, estimates: Estimates, batch: Batch, owners: Ints, slots: Ints) -> OneStep:
        """What `_predict` would give for each slot from the ones before it, as far as one pass can tell.

        `slots` rise, and none is the first of its series. `owners` says whose each is.
        """
        return None

    def _refuse(self, batch: Batch) -> Refusals:
        """The series that this model cannot take."""
        return {}

    def _reestimate(self, previous: Estimates, batch: Batch) -> Estimates:
        """A model that chooses orders, forms or members overrides this to keep its previous choice."""
        return self._estimate(batch)

    def _admit(self, trained: Estimates, batch: Batch) -> Estimates:
        """A joint model that can take new series without training again overrides this."""
        reason = f"{self!r} learns from all the series together, and this one was not among them. Refit all of them."
        return Estimates.none(len(batch)).noting(texts(len(batch), reason))

    def _remarks(self, estimates: Estimates, batch: Batch, future: Future | None) -> Texts:
        """Notes that depend on the latest values or on the future regressors, and so cannot be stored."""
        return texts(len(batch))

    def _refused_inside(self, estimates: Estimates, batch: Batch) -> Bools:
        return np.zeros(len(batch), np.bool_)

    def _check(self) -> None:  # noqa: B027
        """Raise InputError for impossible settings."""

    def _check_rows(self, rows: Rows) -> None:  # noqa: B027
        """Raise InputError for loaded rows that do not fit the layout. A model whose kernels index by them needs it."""

    def _regressors_of(self, part: str, rows: Rows) -> Ints | int:
        """How many regressors that part was given."""
        return rows.regressors

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> Fit:
        """The fit of one series. A family returns its own subclass of Fit."""
        return Fit(self, estimates, batch, index)

    def fit(self, y: Any, X: Any = None) -> Fit:
        """Fit one series: a list, array or Series, with NaN or None where a value is missing. X holds regressors."""
        batch = as_batch(y, X)
        estimates = self.estimate(batch)
        if estimates.failed[0]:
            raise InputError(estimates.notes[0])
        return self.view(estimates, batch)

    def check_estimates(self, estimates: Estimates, batch: Batch) -> None:
        """Raise InputError unless these, which come from outside, are safe for the kernels of this model's parts."""
        check_batch(batch)
        check_fits(self, estimates, batch, len(batch.regressor_names), np.arange(len(batch)))

    def check_regressors(self, batch: Batch) -> None:
        if batch.regressor_names and not self.takes_regressors:
            raise InputError(
                f"{self!r} cannot use the regressors {', '.join(batch.regressor_names)}. "
                "Leave them out, or choose a model that takes regressors, such as AutoARIMA()."
            )

    def estimate(self, batch: Batch) -> Estimates:
        """Fit every series. One that cannot be fitted is marked as failed, with the reason in its note."""
        return self._fit_screened(self._estimate, batch)

    def admit(self, trained: Estimates, batch: Batch) -> Estimates:
        """Fit series that are new. A joint model keeps what it has learnt from the `trained` ones."""
        return self._fit_screened(partial(self._admit, trained) if self.joint else self._estimate, batch)

    def _fit_screened(self, fit: Callable[[Batch], Estimates], batch: Batch) -> Estimates:
        self.check_regressors(batch)
        batch, kept, refusals = self.screen(batch)
        estimates = fit(batch) if len(kept) else Estimates.none(0)
        estimates = replace(estimates, seasons=batch.seasons)
        return estimates.spread(kept, len(kept) + len(refusals)).failing(refusals) if refusals else estimates

    def predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        """Forecast every series from its last slot; failed ones get NaN."""
        kept, prepared = self._runnable(estimates, batch)
        if len(kept) == len(batch):
            return self._predict(estimates, prepared, future)
        patches = [(kept, self._predict(estimates.take(kept), prepared, future.take(kept)))] if len(kept) else []
        return Patchwork(len(batch), future.horizon, patches)

    def replay(self, estimates: Estimates, batch: Batch) -> Replay:
        """Predict each slot from those before it, at the estimated parameters."""
        result = Replay(np.full(len(batch.values), np.nan), np.full(len(batch.values), np.nan))
        kept, prepared = self._runnable(estimates, batch)
        if len(kept):
            rows = positions(batch.offsets[kept + 1] - prepared.lengths, prepared.lengths)
            result.fitted[rows], result.innovations[rows] = self._replay(estimates.take(kept), prepared)
        return result

    def one_step(self, estimates: Estimates, batch: Batch, owners: Ints, slots: Ints) -> OneStep:
        """The forecasts of those `slots` that need no pass of their own. Every series must have a fit."""
        prepared = self.prepared(batch, estimates)
        slots = slots - batch.offsets[owners + 1] + prepared.offsets[owners + 1]
        if not (prepared.lengths.all() and (slots > prepared.offsets[owners]).all()):
            return None
        return self._one_step(estimates, prepared, owners, slots)

    def _runnable(self, estimates: Estimates, batch: Batch) -> tuple[Ints, Batch]:
        """The places of the series that have a fit and a value, and those series, prepared."""
        prepared = self.prepared(batch, estimates)
        kept = np.flatnonzero(~estimates.failed & (prepared.lengths > 0))
        return kept, prepared.take(kept)

    def reestimate(self, previous: Estimates, batch: Batch) -> Estimates:
        """Fit every series again with its previous choice of model, or afresh where it has none that still works."""
        if self.joint and previous.failed.any():  # all the series must be fitted in one go
            return self.estimate(batch)
        chosen = np.flatnonzero(~previous.failed)
        estimates = Estimates.none(len(batch))
        taken, kept, _ = self.screen(replace(batch, seasons=previous.seasons).take(chosen))
        if len(kept):
            again = self._reestimate(previous.take(chosen[kept]), taken)
            estimates = replace(again, seasons=taken.seasons).spread(chosen[kept], len(batch))
        lost = np.flatnonzero(estimates.failed)
        return overwritten(estimates, lost, self.estimate(batch.take(lost))) if len(lost) else estimates

    def can_forecast(self, estimates: Estimates, batch: Batch) -> Bools:
        """Whether the next step is finite, with the regressors held at their last values."""
        future = Future(np.nan_to_num(batch.regressors[batch.offsets[1:] - 1, None]))
        return np.isfinite(self.predict(estimates, batch, future).point[:, 0])

    def notes(self, estimates: Estimates, batch: Batch, future: Future | None = None) -> Texts:
        """Those from fitting, and any on the series as they are now."""
        if not self.makes_remarks:
            return estimates.notes
        return join_notes(estimates.notes, self.remarks(estimates, batch, future))

    def remarks(self, estimates: Estimates, batch: Batch, future: Future | None) -> Texts:
        remarks = texts(len(batch))
        if len(kept := np.flatnonzero(~estimates.failed)):
            fitted = estimates.take(kept)
            ahead = None if future is None else future.take(kept)
            remarks[kept] = self._remarks(fitted, self.prepared(batch.take(kept), fitted), ahead)
        return remarks

    def refused(self, estimates: Estimates, batch: Batch) -> Bools:
        """The fitted series that now hold a value that the model cannot take, or the parts that it relies on."""
        flags = np.zeros(len(batch), np.bool_)
        fitted = np.flatnonzero(~estimates.failed)
        taken, kept, refusals = self.screen(replace(batch, seasons=estimates.seasons).take(fitted))
        flags[fitted[list(refusals)]] = True
        if len(kept):
            flags[fitted[kept]] = self._refused_inside(estimates.take(fitted[kept]), taken)
        return flags

    def still_valid(self, estimates: Estimates, batch: Batch) -> Estimates:
        """Fail the series whose later values this model cannot take, such as a zero under a log."""
        refusals = self.screen(replace(batch, seasons=np.maximum(estimates.seasons, 1)))[2]
        return estimates.failing({i: reason for i, reason in refusals.items() if not estimates.failed[i]})

    @staticmethod
    def prepared(batch: Batch, estimates: Estimates) -> Batch:
        """Fitted series as the methods that start with an underscore see them."""
        return replace(_trimmed(batch), seasons=estimates.seasons)

    def screen(self, batch: Batch) -> tuple[Batch, Ints, Refusals]:
        """The series that the model can take, ready for it; their places in `batch`; and why it refuses the others."""
        kept, refusals = np.arange(len(batch)), Refusals()
        for step, refuse in ((_trimmed, _unusable), (self._with_seasons, self._refuse)):
            if not len(kept):
                break
            batch = step(batch)
            if refused := refuse(batch):
                refusals |= {int(kept[index]): reason for index, reason in refused.items()}
                remaining = np.setdiff1d(np.arange(len(batch)), list(refused))
                batch, kept = batch.take(remaining), kept[remaining]
        return batch, kept, refusals

    @property
    def seasonal_cycles(self) -> tuple[float, ...]:
        """The seasons that this spec was given; empty if it leaves them to the data."""
        season: Any = getattr(self, "season", None)
        return () if season is None else season if isinstance(season, tuple) else (season,)

    @property
    def needs_season(self) -> bool:
        return hasattr(self, "season")

    def _with_seasons(self, batch: Batch) -> Batch:
        if self.seasonal_cycles:
            return replace(batch, seasons=np.full(len(batch), round(min(self.seasonal_cycles))))
        if not self.needs_season or batch.seasons.all():
            return batch
        from lagwise.kernels.series.season import find_seasons

        found = find_seasons(batch.values, batch.offsets)
        return replace(batch, seasons=np.where(batch.seasons > 0, batch.seasons, found))

    def _check_season(self) -> None:
        """Most models take one whole season; those that take several or fractional ones override this."""
        if self.seasonal_cycles:
            whole_number("season", getattr(self, "season", None), 1, MAX_SEASON)

    def __post_init__(self) -> None:
        for field in fields(self):
            value = _frozen(getattr(self, field.name))
            object.__setattr__(self, field.name, _whole_as_int(value) if field.name == "season" else value)
        self._check_season()
        self._check()

    def __repr__(self) -> str:
        """The call that makes this spec, without its defaults."""
        settings = ((field, getattr(self, field.name)) for field in fields(self))
        shown = (
            f"{field.name}={value!r}" for field, value in settings if field.default is MISSING or value != field.default
        )
        return f"{type(self).__name__}({', '.join(shown)})"


def overwritten(estimates: Estimates, series: Ints, others: Estimates) -> Estimates:
    """With `others` in the places of `series`."""
    source = np.arange(len(estimates))
    source[series] = len(estimates) + np.arange(len(series))
    return Estimates.concat([estimates, others]).take(source)


def too_short(model: Model, batch: Batch, needed: int | Ints, cure: str = "use Naive(), which needs one") -> Refusals:
    observed = batch.observed
    short = np.flatnonzero(observed < needed)
    return {
        int(i): f"{model!r} needs at least {needed[i] if isinstance(needed, np.ndarray) else needed} values, "
        f"but the series has {observed[i]}. Supply more history, or {cure}."
        for i in short
    }


def not_positive(what: str, batch: Batch, cure: str) -> Refusals:
    least = batch.reduce(np.fmin)
    return {
        int(i): f"{what} needs values above zero, but the series goes down to {least[i]:g}. {cure}."
        for i in np.flatnonzero(least <= 0)
    }


def seasonless(model: Model, batch: Batch) -> Refusals:
    reason = f"{model!r} is seasonal, but the series shows no season. Give one, such as season=12."
    return dict.fromkeys(np.flatnonzero(batch.seasons == 1).tolist(), reason)


def brevity_notes(batch: Batch) -> Texts:
    """What an automatic model owes the reader of a series too short for it."""
    notes, observed = texts(len(batch)), batch.observed
    notes[(batch.seasons > 1) & (batch.lengths < 2 * batch.seasons)] = "Under two seasons of history."
    notes[observed <= 3] = "Three values or fewer: the limits say little."
    return notes


def _frozen(value: Any) -> Any:
    """Lists, arrays and dicts as tuples of plain values, so that a spec can be hashed and written out."""
    if isinstance(value, np.ndarray | np.generic):
        return _frozen(value.tolist())
    if isinstance(value, dict):
        return _frozen(list(value.items()))
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple | range) else value


def _whole_as_int(value: Any) -> Any:
    """24.0 as 24: specs that compare equal must behave alike."""
    if isinstance(value, tuple):
        return tuple(map(_whole_as_int, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _trimmed(batch: Batch) -> Batch:
    """Treat a value whose regressors are unknown as missing, and drop the slots before each series' first value."""
    if batch.regressor_names and (unknown := np.isnan(batch.regressors).any(axis=1)).any():
        batch = batch.with_values(np.where(unknown, np.nan, batch.values))
    if not np.isnan(batch.values).any() or not (skip := batch.leading_gaps()).any():
        return batch
    return batch.windows(np.arange(len(batch)), skip, batch.lengths - skip)


def _unusable(batch: Batch) -> Refusals:
    refusals = Refusals()
    if not batch.lengths.all():
        reason = "The series has no values: it is empty, or all of it is missing. Supply at least one number."
        refusals = dict.fromkeys(np.flatnonzero(batch.lengths == 0).tolist(), reason)
    for what, infinite in (("series has", np.isinf(batch.values)), ("regressors have", np.isinf(batch.regressors))):
        if infinite.any():
            counts = batch.count(infinite.reshape(len(batch.values), -1).sum(axis=1) > 0)
            for i in np.flatnonzero(counts).tolist():
                refusals[i] = (
                    f"The {what} {counts[i]} infinite value{'s' if counts[i] > 1 else ''}. "
                    "Put finite numbers there, or leave the places blank to mark them as missing."
                )
    return refusals
