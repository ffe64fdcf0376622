"""Several models in one: their mean, median or weighted average."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from lagwise.arrays import Floats, Texts
from lagwise.data.batch import Batch, Future
from lagwise.errors import InputError, number_between, one_of
from lagwise.kernels.numerics.pooling import trimmed_means
from lagwise.models.compose.wrapper import require_model
from lagwise.models.contract import Model, Replay, with_parts
from lagwise.models.distributions import Distribution
from lagwise.models.estimates import Estimates, join_notes, texts
from lagwise.models.fit import Fit


def pooled(values: Floats | Sequence[Floats], weights: Floats, trim: float | Floats) -> Floats:
    """Average (members, series, ...) values with (members, series) weights, leaving out what is not finite.

    `trim`, for all series or for each, is the share of the weight to drop at each end: 0.5 gives the median.
    """
    stacked, trims = np.ascontiguousarray(values), np.minimum(np.full(weights.shape[1], trim), 0.5 - 1e-7)
    means = trimmed_means(stacked.reshape(*weights.shape, -1), np.ascontiguousarray(weights), trims)
    return means.reshape(stacked.shape[1:])


@dataclass
class Blend(Distribution):
    """Averages its members' points, their quantiles, and their paths from the same shocks."""

    members: Sequence[Distribution]
    weights: Floats  # (members, series)
    trim: Floats

    def __post_init__(self) -> None:
        self.point = pooled([member.point for member in self.members], self.weights, self.trim)

    def quantiles(self, probabilities: Sequence[float]) -> Floats:
        each = [member.quantiles(probabilities).transpose(1, 0, 2) for member in self.members]
        return pooled(each, self.weights, self.trim).transpose(1, 0, 2)

    def sample(self, paths: int, seed: int) -> Floats:
        return pooled([member.sample(paths, seed) for member in self.members], self.weights, self.trim)


@dataclass(frozen=True, repr=False)
class Ensemble(Model):
    """A series' parameters start with a weight for each of `members`, whose estimates are the parts."""

    @property
    def members(self) -> Sequence[Model]:
        return self.inner_models

    def trims(self, estimates: Estimates) -> Floats:
        """For each series, the share of the weight to drop from each end."""
        return np.zeros(len(estimates))

    @property
    def takes_regressors(self) -> bool:
        return all(member.takes_regressors for member in self.members)

    @property
    def needs_season(self) -> bool:
        return any(member.needs_season for member in self.members)

    def weights_of(self, estimates: Estimates) -> Floats:
        """(members, series)"""
        return estimates.parameters.matrix()[:, : len(self.members)].T

    def inner_batch(self, estimates: Estimates, batch: Batch) -> Batch:
        """The series as the members see them."""
        return batch

    def _fit_members(self, batch: Batch, weights: Floats) -> tuple[tuple[Estimates, ...], Floats, Texts]:
        """Fit each member where it has weight. Returns the parts, the weights of those that worked, and notes."""
        parts, notes, weights = [], texts(len(batch)), weights.copy()
        for member, wanted in zip(self.members, weights):
            series = np.flatnonzero(wanted)
            if len(series) == len(batch):
                part = member.estimate(seen_by(member, batch))
            else:
                part = (
                    member.estimate(seen_by(member, batch.take(series))).spread(series, len(batch))
                    if len(series)
                    else Estimates.none(len(batch))
                )
            said = part.notes.copy()
            for i in np.flatnonzero(part.failed & (wanted > 0)):
                said[i] = f"Left out {member!r}: {said[i]}"
            wanted[part.failed] = 0.0
            parts.append(part)
            notes = join_notes(notes, said)
        return tuple(parts), weights / np.maximum(weights.cumsum(axis=0)[-1], 1e-300), notes

    def _reestimate(self, previous: Estimates, batch: Batch) -> Estimates:
        """The members in use and their weights are kept."""
        inner, parts = self.inner_batch(previous, batch), []
        for member, part in zip(self.members, previous.parts):
            used = np.flatnonzero(~part.failed)
            parts.append(member.reestimate(part.take(used), seen_by(member, inner.take(used))).spread(used, len(batch)))
        return with_parts(previous, tuple(parts))

    def _working(self, estimates: Estimates, batch: Batch) -> tuple[list[tuple[Model, Estimates]], Floats]:
        """The members in use with their estimates, and their weights."""
        weights = self.weights_of(estimates)
        used = np.flatnonzero(weights.any(axis=1)).tolist()
        return [(self.members[i], self.members[i].still_valid(estimates.parts[i], batch)) for i in used], weights[used]

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        return self._blend(estimates, self.inner_batch(estimates, batch), future)

    def _blend(self, estimates: Estimates, batch: Batch, future: Future) -> Blend:
        members, weights = self._working(estimates, batch)
        return Blend([member.predict(part, batch, future) for member, part in members], weights, self.trims(estimates))

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        inner = self.inner_batch(estimates, batch)
        members, weights = self._working(estimates, inner)
        each = [member.replay(part, inner).fitted for member, part in members]
        fitted = pooled(
            each, np.repeat(weights, batch.lengths, axis=1), np.repeat(self.trims(estimates), batch.lengths)
        )
        return Replay(fitted, batch.values - fitted)

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "EnsembleFit":
        return EnsembleFit(self, estimates, batch, index)


def seen_by(member: Model, batch: Batch) -> Batch:
    """Auto keeps members that use no regressors for the series that cannot support any."""
    return batch if member.takes_regressors else batch.without_regressors()


def check_members(models: object) -> None:
    if not isinstance(models, tuple) or not models:
        raise InputError(f"models must be a list of models, such as [AutoETS(), AutoARIMA()], but it is {models!r}.")
    for model in models:
        require_model("Each of models", model)


@dataclass(frozen=True, repr=False)
class Combination(Ensemble):
    """The mean or median of any models' forecasts and limits, with equal or given weights.

    A member that cannot be fitted to a series is left out, and named in the note.
    """

    models: Sequence[Model]
    method: Literal["mean", "median"] = "mean"
    weights: Sequence[float] | None = None

    def _check(self) -> None:
        check_members(self.models)
        one_of("method", self.method, "mean", "median")
        if self.weights is not None:
            if np.shape(self.weights) != (len(self.models),):
                raise InputError(
                    f"weights needs a number for each of {len(self.models)} models, but it is {self.weights!r}."
                )
            if not sum(number_between("Each weight", weight, 0, 1e300) for weight in self.weights):
                raise InputError("All the weights are zero. Give at least one model some weight.")

    def trims(self, estimates: Estimates) -> Floats:
        return np.full(len(estimates), 0.5 * (self.method == "median"))

    def _estimate(self, batch: Batch) -> Estimates:
        given = np.array(self.weights or [1] * len(self.models), float)
        parts, weights, notes = self._fit_members(batch, np.repeat(given[:, None], len(batch), axis=1))
        names = zip(*(part.labels for part in parts))
        labels = np.array([f"{self.method.capitalize()} of {', '.join(filter(None, each))}" for each in names], object)
        failed = weights.sum(axis=0) == 0
        return Estimates.of(weights.T, np.where(failed, "", labels), notes, failed, parts)


class EnsembleFit(Fit):
    model: Ensemble

    @cached_property
    def _weighted(self) -> list[tuple[Fit, float]]:
        batch = self.model.inner_batch(self.estimates, self.batch)
        entries = zip(self.model.members, self.estimates.parts, self.row.tolist())
        return [
            (member.view(part, batch, self.index), weight)
            for member, part, weight in entries
            if weight and not member.still_valid(part, batch).failed[self.index]
        ]

    @property
    def fits(self) -> list[Fit]:
        """The members' own fits, in the order of `members`."""
        return [fit for fit, _ in self._weighted]

    @property
    def members(self) -> dict[str, float]:
        members, seen = {}, Counter[str]()
        for fit, weight in self._weighted:
            seen[fit.name] += 1
            members[fit.name + f" ({seen[fit.name]})" * (seen[fit.name] > 1)] = weight
        return members

    @property
    def params(self) -> dict[str, float]:
        return {f"weight of {name}": weight for name, weight in self.members.items()}

    @property
    def components(self) -> dict[str, Floats]:
        return next(filter(None, (fit.components for fit in self.fits)), {})

    def explain(self) -> str:
        if len(self.fits) == 1:
            return self.fits[0].explain()
        pooling = "middle" if self.model.trims(self.estimates).any() else "average"
        return f"Takes the {pooling} of {len(self.fits)} models' forecasts."

    def _details(self) -> list[str]:
        return []
