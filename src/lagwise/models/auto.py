"""The default model: the pretrained network, drawn toward a few statistical models where those earn their time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.batch import Batch, Future
from lagwise.data.wording import listed
from lagwise.kernels.arima.estimation import fit_arimas, run_arimas
from lagwise.kernels.pretrained.extent import Extent
from lagwise.kernels.pretrained.network import MIDDLE, PROBABILITIES
from lagwise.kernels.pretrained.study import FEW_PHASES
from lagwise.kernels.pretrained.view import Series
from lagwise.kernels.runtime.warming import compile_together
from lagwise.kernels.theta import fit_thetas, run_thetas
from lagwise.models.arima.spec import ARIMA
from lagwise.models.baselines import Naive
from lagwise.models.compose.transformed import Log
from lagwise.models.contract import Model, OneStep
from lagwise.models.estimates import Estimates
from lagwise.models.fit import Fit
from lagwise.models.intermittent import IMAPA
from lagwise.models.pretrained.answer import extent_of, near_history
from lagwise.models.pretrained.distribution import Learnt, lasting_share
from lagwise.models.pretrained.fit import PretrainedFit
from lagwise.models.pretrained.spec import Pretrained, network_kernels
from lagwise.models.theta import Theta


class Blend(NamedTuple):
    """Learnt on series that the network never saw, by `python -m training.blend`."""

    plain: Sequence[float]  # each member's weight for a series without a season
    seasonal: Sequence[float]
    sporadic: float  # that of the last member, which is for slow movers alone
    tolerance: float  # a member that is this many spreads from the network counts half


class Suitability(NamedTuple):
    """How far each series suits the members, from 0 to 1."""

    steady: Floats
    sporadic: Floats


MEMBERS: tuple[Model, ...] = (Theta(), Naive(), Log(ARIMA((1, 0, 0), (0, 1, 1), method="css")), IMAPA())
BLEND = Blend(plain=(0.05, 0.17, 0.0), seasonal=(0.06, 0.0, 0.15), sporadic=0.5, tolerance=1.42)
LASTING_POWER = 1.5  # any lower, and the points of sporadic demand add up to too little
LONGEST_HISTORY = 120  # that the members see
_DECILES = PROBABILITIES.index(0.1), PROBABILITIES.index(0.9)


@dataclass(frozen=True, repr=False)
class Auto(Pretrained):
    """The default: a pretrained network, joined on monthly and coarser data by a few statistical models.

    It estimates nothing ahead of a forecast, so an update gives what a fresh fit would. `season` may be a tuple, such
    as (24, 168). A series that has never been negative gets no negative forecast or limit, unless `allow_negative`.
    With `tame_spikes=False`, lone wild values are not drawn in.
    """

    def _estimate(self, batch: Batch) -> Estimates:
        return Estimates.of(np.empty((len(batch), 0)), "Auto")

    def members_view(self, batch: Batch) -> tuple[Batch, Suitability]:
        """The series as the members see them, and how far each suits them.

        Most need a few values, two short seasons and more, and hardly any zeros. The last needs sales that pause again
        and again, which a launch, an ending or a stock-out does not. Each need fades in.
        """
        series = self.series(batch, 0)
        lengths = np.minimum(batch.lengths, LONGEST_HISTORY + batch.trailing_gaps())
        recent = batch.windows(np.arange(len(batch)), batch.lengths - lengths, lengths)
        seasons, values = np.rint(series.longs).astype(np.int64), recent.observed
        suits = _has_short_season(series) & (not batch.regressor_names)
        enough = np.clip((values - np.maximum(2 * seasons, 6)) / np.maximum(seasons, 6), 0, 1)
        zeros = recent.values == 0
        steady = np.clip(1 - 10 * recent.count(zeros) / values, 0, 1)
        pauses = zeros & np.roll(recent.values > 0, 1)
        pauses[recent.offsets[:-1]] = False
        sporadic = np.clip(3 * recent.count(pauses) / (values - recent.count(zeros) + 2) - 0.3, 0, 1)
        return replace(recent, seasons=seasons), Suitability(suits * enough * steady, suits * sporadic)

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Learnt:
        recent, suitability = self.members_view(batch)
        members = (fit_thetas, run_thetas, fit_arimas, run_arimas) if suitability.steady.any() else ()
        compile_together(*network_kernels(batch), *members)
        extent = extent_of(batch)
        network = self._network(batch, future, extent)
        weights = member_weights(BLEND, recent, suitability)
        blend = blended(
            network, member_points(MEMBERS, recent, weights, future.horizon), weights, suitability.steady, BLEND
        )
        return replace(blend, point=near_history(blend.point, extent))

    def _one_step(self, estimates: Estimates, batch: Batch, owners: Ints, slots: Ints) -> OneStep:
        if _has_short_season(self.series(batch, 0)).any():  # the members would be fitted to each past
            return None
        return super()._one_step(estimates, batch, owners, slots)

    def _alone(self, network: Learnt, extent: Extent) -> Learnt:
        nobody = np.empty(0)
        blend = blended(network, nobody, nobody, np.zeros(len(network.point)), BLEND)
        return replace(blend, point=near_history(blend.point, extent))

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "AutoFit":
        return AutoFit(self, estimates, batch, index)


def _has_short_season(series: Series) -> Bools:
    """Or none."""
    return (series.shorts == 1) & (np.rint(series.longs) <= FEW_PHASES)


def member_points(members: Sequence[Model], batch: Batch, weights: Floats, horizon: int) -> Floats:
    """(members, series, horizon), NaN where a member has none, or no weight."""
    points = np.full((len(members), len(batch), horizon), np.nan)
    for member, weight, rows in zip(members, weights, points):
        if len(series := np.flatnonzero(weight)):
            some = batch.take(series)
            rows[series] = member.predict(member.estimate(some), some, Future.blank(len(series), horizon)).point
    return points


def member_weights(blend: Blend, batch: Batch, suitability: Suitability) -> Floats:
    """(members, series)"""
    steady = np.where(batch.seasons > 1, np.array(blend.seasonal)[:, None], np.array(blend.plain)[:, None])
    return np.vstack([steady * suitability.steady, blend.sporadic * suitability.sporadic])


def blended(network: Learnt, points: Floats, weights: Floats, steady: Floats, blend: Blend) -> Learnt:
    """Move the network's distribution toward its members' points.

    The point is the mean of the noise round the median of the level: as far as an error would last, the chance of a
    boom or a bust does not tilt the plan. Sporadic and spiky demand keeps its mean, so that it adds up. A member counts
    for less the further it strays, so none can carry the point away.
    """
    steps = np.arange(1, network.point.shape[1] + 1)
    lasting = lasting_share(network.dependence, steps) ** LASTING_POWER
    lasting += (1 - lasting) * steady[:, None]
    point = network.point + lasting * (network.knots[:, :, MIDDLE] - network.point)
    low, high = (network.knots[:, :, place] for place in _DECILES)
    pull = np.zeros_like(point)
    with np.errstate(all="ignore"):
        for member, weight in zip(points, weights):
            away = member - point
            pull += np.nan_to_num(weight[:, None] * away / (1 + (2 * away / (high - low) / blend.tolerance) ** 2))
    floors = network.floors[:, None]
    knots = network.knots + pull[:, :, None] * (network.knots > floors[:, :, None])  # a chance of nothing remains
    np.maximum(knots, floors[:, :, None], out=knots)
    return replace(network, point=np.maximum(point + pull, floors), knots=knots)


class AutoFit(PretrainedFit):
    model: Auto

    @cached_property
    def _weighted(self) -> list[tuple[Fit, float]]:
        recent, suitability = self.model.members_view(self._batch)
        weighted = []
        for member, weight in zip(MEMBERS, member_weights(BLEND, recent, suitability)[:, 0].tolist()):
            if weight and not (estimates := member.estimate(recent)).failed[0]:
                weighted.append((member.view(estimates, recent), weight))
        return weighted

    @property
    def members(self) -> dict[str, float]:
        """With the weights that they have where they agree."""
        others = {fit.name: weight for fit, weight in self._weighted}
        return {"Pretrained": 1 - sum(others.values())} | others

    def explain(self) -> str:
        if not self._weighted:
            return super().explain()
        return f"{super().explain()} It is then drawn toward {listed([fit.name for fit, _ in self._weighted])}."
