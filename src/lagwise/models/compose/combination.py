"""Several models in one: their mean, median or weighted average."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from lagwise.arrays import Bools, Floats, Ints, Texts
from lagwise.data.batch import Batch, Future
from lagwise.errors import InputError, number_between, one_of
from lagwise.kernels.numerics.pooling import trimmed_means
from lagwise.models.compose.composite import Composite, Fitter, part_fit, require_model
from lagwise.models.contract import Model, Replay
from lagwise.models.distributions import Distribution
from lagwise.models.estimates import Estimates, join_notes, texts
from lagwise.models.fit import Fit
from lagwise.models.layout import Rows


def pooled(values: Floats | Sequence[Floats], weights: Floats, trim: float) -> Floats:
    """Average (members, series, ...) values with (members, series) weights, leaving out what is not finite.

    `trim` is the share of the weight to drop at each end: 0.5 gives the median.
    """
    stacked, trims = np.ascontiguousarray(values), np.minimum(np.full(weights.shape[1], trim), 0.5 - 1e-7)
    means = trimmed_means(stacked.reshape(*weights.shape, -1), np.ascontiguousarray(weights), trims)
    return means.reshape(stacked.shape[1:])


@dataclass
class Blend(Distribution):
    """Averages its members' points, their quantiles, and their paths from the same shocks."""

    members: Sequence[Distribution]
    weights: Floats  # (members, series)
    trim: float

    def __post_init__(self) -> None:
        self.point = pooled([member.point for member in self.members], self.weights, self.trim)

    def quantiles(self, probabilities: Sequence[float]) -> Floats:
        each = [member.quantiles(probabilities).transpose(1, 0, 2) for member in self.members]
        return pooled(each, self.weights, self.trim).transpose(1, 0, 2)

    def sample(self, paths: int, seeds: Ints) -> Floats:
        return pooled([member.sample(paths, seeds) for member in self.members], self.weights, self.trim)


@dataclass(frozen=True, repr=False)
class Ensemble(Composite):
    """A composite that pools its parts' forecasts, and goes on while any of them works.

    A series' parameters start with a weight for each part.
    """

    @property
    def trim(self) -> float:
        """The share of the weight to drop from each end."""
        return 0.0

    @property
    def takes_regressors(self) -> bool:
        return all(member.takes_regressors for member in self.parts.values())

    @property
    def needs_season(self) -> bool:
        return any(member.needs_season for member in self.parts.values())

    def weights_of(self, estimates: Estimates) -> Floats:
        """(parts, series)"""
        return estimates.parameters.matrix()[:, : len(self.parts)].T

    def _check_rows(self, rows: Rows) -> None:
        rows.require_length(rows.lengths[0])
        weights = [rows.number(place, "weight", 0, np.inf) for place in range(len(self.parts))]
        rows.require(np.any(weights, axis=0), "weight")

    def in_use(self, estimates: Estimates) -> Bools:
        return self.weights_of(estimates) > 0

    def _fit_members(
        self, batch: Batch, weights: Floats, fitter: Fitter
    ) -> tuple[tuple[Estimates, ...], Floats, Texts]:
        """Fit each member where it has weight. Returns the parts, the weights of those that worked, and notes."""
        parts, weights = [], weights.copy()
        notes = texts(len(batch))
        for (name, member), wanted in zip(self.parts.items(), weights):
            series = np.flatnonzero(wanted)
            part = Estimates.none(len(batch))
            if len(series):
                part = fitter.fit(name, batch.take(series), series).spread(series, len(batch))
            said = part.notes.copy()
            for i in np.flatnonzero(part.failed & (wanted > 0)):
                said[i] = f"Left out {member!r}: {said[i]}"
            wanted[part.failed] = 0.0
            parts.append(part)
            notes = join_notes(notes, said)
        return tuple(parts), weights / np.maximum(weights.cumsum(axis=0)[-1], 1e-300), notes

    def _working(self, estimates: Estimates, batch: Batch) -> tuple[list[tuple[Model, Estimates]], Floats]:
        """The members in use with their estimates, and their weights."""
        members, weights = list(self.parts.values()), self.weights_of(estimates)
        used = np.flatnonzero(weights.any(axis=1)).tolist()
        return [(members[i], members[i].still_valid(estimates.parts[i], batch)) for i in used], weights[used]

    def _refused_inside(self, estimates: Estimates, batch: Batch) -> Bools:
        flags = np.ones(len(batch), np.bool_)
        for name, used in zip(self.parts, self.in_use(estimates)):
            if (flags & used).any():
                flags &= ~used | self._refused_by_part(name, estimates, batch)
        return flags

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        members, weights = self._working(estimates, batch)
        return Blend([member.predict(part, batch, future) for member, part in members], weights, self.trim)

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        members, weights = self._working(estimates, batch)
        each = [member.replay(part, batch).fitted for member, part in members]
        fitted = pooled(each, np.repeat(weights, batch.lengths, axis=1), self.trim)
        return Replay(fitted, batch.values - fitted)

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "EnsembleFit":
        return EnsembleFit(self, estimates, batch, index)


def numbered(models: Sequence[Model]) -> dict[str, Model]:
    """Names for the parts that a user has listed."""
    return {f"member{place}": model for place, model in enumerate(models, 1)}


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

    @property
    def parts(self) -> dict[str, Model]:
        return numbered(self.models)

    @property
    def trim(self) -> float:
        return 0.5 if self.method == "median" else 0.0

    def _compose(self, batch: Batch, fitter: Fitter) -> Estimates:
        given = np.array(self.weights or [1] * len(self.models), float)
        parts, weights, notes = self._fit_members(batch, np.repeat(given[:, None], len(batch), axis=1), fitter)
        names = zip(*(part.labels for part in parts))
        labels = np.array([f"{self.method.capitalize()} of {', '.join(filter(None, each))}" for each in names], object)
        failed = weights.sum(axis=0) == 0
        return Estimates.of(weights.T, np.where(failed, "", labels), notes, failed, parts)


class EnsembleFit(Fit):
    model: Ensemble
    is_mixture = True

    @cached_property
    def _weighted(self) -> list[tuple[Fit, float]]:
        entries = zip(self.model.parts.items(), self.estimates.parts, self.row.tolist())
        return [
            (part_fit(self, name), weight)
            for (name, member), part, weight in entries
            if weight and not member.still_valid(part, self.batch).failed[self.index]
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
            members[fit.name if seen[fit.name] == 1 else f"{fit.name} ({seen[fit.name]})"] = weight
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
        pooling = "middle" if self.model.trim else "average"
        return f"Takes the {pooling} of {len(self.fits)} models' forecasts."

    def _details(self) -> list[str]:
        return []
