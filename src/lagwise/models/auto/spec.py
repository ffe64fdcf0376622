"""The spec Auto."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Bools, Floats, Ints, Texts
from lagwise.data.batch import Batch, Future
from lagwise.data.wording import counted, listed
from lagwise.kernels.series.spikes import without_spikes
from lagwise.kernels.series.traits import NOISE, STEADINESS, ZEROS, measure_traits
from lagwise.models.auto.limits import Widened
from lagwise.models.auto.members import Kind, Member, members_for
from lagwise.models.auto.weights import (
    TRIM,
    after_launch,
    backtest_weights,
    eligible,
    features_of,
    is_sporadic,
    kinds_of,
    learnt_weights,
)
from lagwise.models.compose.combination import Blend, Ensemble, EnsembleFit, numbered
from lagwise.models.compose.composite import Fitter
from lagwise.models.contract import Model, Replay
from lagwise.models.cycles import check_cycles, cycles_of
from lagwise.models.distributions import Distribution, Mapped, Patchwork
from lagwise.models.estimates import Estimates, join_notes, texts, texts_by_code

_TRIMS = np.array([{Kind.INTERMITTENT: 0.5, Kind.SHORT: 0.0}.get(kind, TRIM) for kind in Kind])


class Layout(NamedTuple):
    """What follows the members' weights in each series' parameters."""

    kinds: Ints
    known: Ints  # how many slots the members were fitted to
    widening: Floats  # of the limits, by the series' own backtest; NaN where the learnt one applies
    features: Floats


@dataclass(frozen=True, repr=False)
class Auto(Ensemble):
    """The default: a combination of the models that suit each series, with calibrated limits.

    `season` may be a tuple, such as (24, 168). A series that has never been negative gets no negative forecast or
    limit, unless `allow_negative`. A lone wild value is drawn in before fitting, unless `tame_spikes=False`.
    """

    season: float | tuple[float, ...] | None = None
    allow_negative: bool = False
    tame_spikes: bool = True

    def _check_season(self) -> None:
        check_cycles(self.seasonal_cycles)

    @property
    def pool(self) -> tuple[Member, ...]:
        return members_for(self.seasonal_cycles if isinstance(self.season, tuple | float) else None)

    @property
    def parts(self) -> dict[str, Model]:
        return numbered([member.model for member in self.pool])

    @property
    def learnt_version(self) -> str:
        return "auto-1"

    @property
    def makes_remarks(self) -> bool:
        return True

    def trims(self, estimates: Estimates) -> Floats:
        return _TRIMS[self.layout(estimates).kinds]

    @property
    def takes_regressors(self) -> bool:
        return True

    @property
    def needs_season(self) -> bool:
        return True

    def layout(self, estimates: Estimates) -> Layout:
        rest = estimates.parameters.matrix()[:, len(self.pool) :]
        return Layout(rest[:, 0].astype(np.int64), rest[:, 1].astype(np.int64), rest[:, 2], rest[:, 3:])

    def inner_batch(self, name: str, estimates: Estimates, batch: Batch) -> Batch:
        return batch.with_values(self._tamed(replace(batch, seasons=estimates.seasons), *self.layout(estimates)[:2])[0])

    def _tamed(self, batch: Batch, kinds: Ints, known: Ints) -> Floats:
        """The values that the members see, and the factor and the addition that lead back from those."""
        values = after_launch(batch, known).values
        if not self.tame_spikes:
            return np.array([values, np.ones(len(values)), np.zeros(len(values))])
        cautious = (kinds == Kind.WITH_REGRESSORS) | (kinds == Kind.INTERMITTENT)
        waited = batch.with_values(values).leading_gaps() - batch.leading_gaps()
        return without_spikes(values, batch.offsets, batch.seasons, cautious, known - waited)

    def _compose(self, batch: Batch, fitter: Fitter) -> Estimates:
        launched = after_launch(batch, batch.lengths)
        kinds = kinds_of(launched, _traits(launched), cycles_of(self, launched))
        tamed = batch.with_values(self._tamed(batch, kinds, batch.lengths)[0])
        traits = _traits(tamed)
        features = features_of(tamed, traits)
        if fitter.kept is None:
            weights, widening = self._weights(tamed, kinds, traits, features)
        else:
            weights = self.weights_of(fitter.kept)
            kinds, _, widening, features = self.layout(fitter.kept)
        parts, weights, notes = self._fit_members(tamed, weights, fitter)
        said = texts(len(batch))
        said[launched.observed < batch.observed] = "The zeros before the first sale are left out."
        if batch.regressor_names:
            said[kinds != Kind.WITH_REGRESSORS] = "Too few values to tell the regressors' effects, so none are used."
        rows = np.column_stack([weights.T, *Layout(kinds, batch.lengths, widening, features)])
        return Estimates.of(rows, self._labels(weights > 0), join_notes(notes, said), weights.sum(axis=0) == 0, parts)

    def _remarks(self, estimates: Estimates, batch: Batch, future: Future | None) -> Texts:
        return _spike_notes(batch, *self._tamed(batch, *self.layout(estimates)[:2]))

    def _weights(self, batch: Batch, kinds: Ints, traits: Floats, features: Floats) -> tuple[Floats, Floats]:
        sporadic = is_sporadic(batch, traits) & (kinds == Kind.WITH_REGRESSORS)
        suited = eligible(self.pool, batch, kinds, sporadic)
        weights, widening, ordinary = suited.astype(np.float64), np.full(len(batch), np.nan), kinds == Kind.ORDINARY
        learnt = learnt_weights(features[ordinary])
        weights[: len(learnt), ordinary] *= learnt
        drift = [member.name for member in self.pool].index("drift")
        weights[drift] *= np.minimum(traits[:, STEADINESS] ** 2, 12)  # a few values show a trend only if it is steady
        if len(tested := np.flatnonzero((kinds == Kind.LONG_SEASON) | (kinds == Kind.WITH_REGRESSORS))):
            arguments = batch.take(tested), suited[:, tested], sporadic[tested]
            weights[:, tested], widening[tested] = backtest_weights(self.pool, *arguments)
        weights[0] = np.maximum(weights[0], 1e-3 * suited[0])  # it shapes the sample paths
        return weights, widening

    def _labels(self, used: Bools) -> Texts:
        def label(code: int) -> str:
            return f"Auto({'+'.join(dict.fromkeys(m.name for i, m in enumerate(self.pool) if code >> i & 1))})"

        return texts_by_code((used << np.arange(len(used))[:, None]).sum(axis=0), label)

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        kinds, known, widening, features = self.layout(estimates)
        sporadic = kinds == Kind.INTERMITTENT
        if sporadic.any() and not sporadic.all():
            groups = np.flatnonzero(sporadic), np.flatnonzero(~sporadic)
            patches = [(i, self._predict(estimates.take(i), batch.take(i), future.take(i))) for i in groups]
            return Patchwork(len(batch), future.horizon, patches)
        tamed = self._tamed(batch, kinds, known)
        seen = batch.with_values(tamed[0])
        members, weights = self._working(estimates, seen)
        blend = Blend([model.predict(part, seen, future) for model, part in members], weights, self.trims(estimates))
        floor = self._floors(batch)[:, None]
        if sporadic.all():
            return Mapped(np.maximum(blend.point, floor), blend, partial(np.maximum, floor))
        least = np.where(kinds == Kind.SHORT, 0.4 / batch.observed**2, 0.0)[:, None]  # one value shows no spread
        factor, addition = tamed[1:, batch.offsets[1:] - 1, None]
        return Widened(blend, features, batch.seasons, floor, widening, factor, addition, least)

    def _floors(self, batch: Batch) -> Floats:
        return np.where((batch.reduce(np.fmin) >= 0) & (not self.allow_negative), 0.0, -np.inf)

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        # A shift is certain only once a second value has shown it.
        earlier = np.maximum(np.arange(len(batch.values)) - 2, np.repeat(batch.offsets[:-1], batch.lengths))
        factor, addition = self._tamed(batch, *self.layout(estimates)[:2])[1:, earlier]
        fitted = factor * super()._replay(estimates, self.inner_batch("", estimates, batch)).fitted + addition
        fitted = np.maximum(fitted, np.repeat(self._floors(batch), batch.lengths))
        return Replay(fitted, batch.values - fitted)

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "AutoFit":
        return AutoFit(self, estimates, batch, index)


def _traits(batch: Batch) -> Floats:
    return measure_traits(batch.values, batch.offsets, batch.seasons)


def _spike_notes(batch: Batch, tamed: Floats, factor: Floats, addition: Floats) -> Texts:
    rounding = 1e-9 * np.abs(batch.values - addition) + 1e-9 * np.abs(tamed)
    notes, changed = texts(len(batch)), np.abs(batch.values - (factor * tamed + addition)) > rounding
    counts, last = batch.count(changed), batch.offsets[1:] - 1 - batch.trailing_gaps()
    for i in np.flatnonzero(counts):
        earlier = int(counts[i] - changed[last[i]])
        said = [f"Discounted {counted(earlier, 'lone spike')}."] * bool(earlier)
        said += [f"The last value, {batch.values[last[i]]:g}, is discounted as a spike unless it lasts."] * bool(
            changed[last[i]]
        )
        notes[i] = " ".join(said)
    return notes


class AutoFit(EnsembleFit):
    model: Auto

    def explain(self) -> str:
        kind, series = (
            self.model.layout(self.estimates)[0][0],
            self.model.prepared(self.model.inner_batch("", self.estimates, self.batch), self.estimates),
        )
        traits = _traits(series)[0]
        count, leader = len(self.fits), max(self.members, key=self.members.__getitem__)
        tested = f"weighted by their errors on its own recent past; {leader} did best"
        if kind == Kind.INTERMITTENT:
            return f"{traits[ZEROS]:.0%} of the values are zero, so it uses models of intermittent demand."
        if kind == Kind.SHORT:
            return f"With only {counted(int(series.observed[0]), 'value')}, it averages {count} of the simplest models."
        if kind == Kind.WITH_REGRESSORS:
            return f"Combines {count} models that can use {listed(self.batch.regressor_names)}, {tested}."
        if kind == Kind.LONG_SEASON:
            cycles = listed([f"{cycle:g}" for cycle in cycles_of(self.model, series)[0] if cycle > 1])
            return f"The series has a long season ({cycles} periods), so it mixes {count} such models, {tested}."
        noise = "noisy" if traits[NOISE] > 0.15 else "smooth" if traits[NOISE] < 0.04 else "fairly regular"
        trend = (
            "no steady trend"
            if abs(traits[STEADINESS]) < 0.5
            else f"a steady {'rise' if traits[STEADINESS] > 0 else 'fall'}"
        )
        seasonal = any("season" in fit.components for fit in self.fits[:2])  # the two ETS members test for one
        season = f" and a season of {self.season} periods" if seasonal else " and no clear season" * (self.season > 1)
        return (
            f"The series is {noise}, with {trend}{season}. It combines {count} models, weighted by how they do on "
            "such series, and sets the highest and lowest forecasts aside."
        )
