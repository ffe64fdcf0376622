"""Auto's predictive distribution.

A member's limits assume that its form and parameters are right, so they are too narrow. Here the members' spread and
their disagreement are scaled by a factor learnt from backtests, and given the heavier, skewed tails seen there.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.models.auto import learnt
from lagwise.models.compose.combination import Blend, pooled
from lagwise.models.distributions import Distribution, normal_quantiles, series_shocks


def spread_and_disagreement(
    points: Floats, deviations: Floats, weights: Floats, trim: float | Floats
) -> tuple[Floats, Floats]:
    """From the members' (members, series, ...) arrays."""
    return pooled(deviations, weights, trim), pooled(np.abs(points - pooled(points, weights, trim)), weights, trim)


def width_terms(features: Floats, seasons: Ints, horizon: int) -> list[Floats]:
    """What the logarithm of the widening is linear in; each term broadcasts to (series, horizon)."""
    steps = np.arange(1, horizon + 1)
    return [
        *features.T[:, :, None],
        np.log(np.minimum(steps, 24))[None],
        np.log(np.clip(steps / seasons[:, None], 0.05, 8)),
    ]


def offsets(scores: Floats, scale: Floats, relative: Floats, shape: Sequence[float]) -> Floats:
    """From standard normal scores to distances from the point. It rises with the score, so quantiles never cross."""
    tail, skew, skew_by_spread = shape
    stretched = np.sinh(tail * scores) / tail
    return scale * stretched * (1 + np.clip(skew + skew_by_spread * relative, -0.7, 0.7) * np.tanh(stretched / 2))


@dataclass
class Widened(Distribution):
    blend: Blend
    features: Floats
    seasons: Ints
    floor: Floats  # 0 or minus infinity; like the factor and the addition, a column
    own_widening: Floats  # from the series' own backtest; NaN to use the learnt one
    factor: Floats  # with the addition, a shift in level that the members have not seen
    addition: Floats
    least_spread: Floats  # as a share of the point

    def __post_init__(self) -> None:
        self.point = np.maximum(self.factor * self.blend.point + self.addition, self.floor)

    def sources(self) -> tuple[Floats, Floats]:
        points, deviations = zip(*((member.point, member.spread()) for member in self.blend.members))
        return spread_and_disagreement(np.array(points), np.array(deviations), self.blend.weights, self.blend.trim)

    @cached_property
    def _scale(self) -> Floats:
        spread, disagreement = self.sources()
        terms = width_terms(self.features, self.seasons, self.point.shape[1])
        widening = np.exp(sum(constant * term for constant, term in zip(learnt.WIDTH, terms)))
        widening = np.where(np.isnan(self.own_widening)[:, None], widening, self.own_widening[:, None])
        scale = self.factor * widening * (spread + learnt.DISAGREEMENT * disagreement)
        return np.maximum(scale, self.least_spread * np.abs(self.point))

    def _values(self, scores: Floats) -> Floats:
        relative = relative_spread(self._scale, self.point) * (self.floor == 0)
        return np.maximum(self.point + offsets(scores, self._scale, relative, learnt.SHAPE), self.floor)

    def quantiles(self, probabilities: Sequence[float]) -> Floats:
        return self._values(normal_quantiles(probabilities)[:, None, None])

    def sample(self, paths: int, seeds: Ints) -> Floats:
        """Each series' first member ties the steps together, and an error in the model is common to them all."""
        own = series_shocks(paths, self.point.shape[1], seeds)
        firsts = np.argmax(self.blend.weights > 0, axis=0)
        for place in np.unique(firsts).tolist():
            member = self.blend.members[place]
            spread = member.spread()[:, None]
            usable = (firsts == place)[:, None, None] & (spread > 0)
            np.divide(member.sample(paths, seeds) - member.point[:, None], spread, out=own, where=usable)
        common = series_shocks(paths, self.point.shape[1] + 1, seeds)[:, :, -1:]
        scores = np.sqrt(1 - learnt.COMMON) * own + np.sqrt(learnt.COMMON) * common
        return self._values(scores.transpose(1, 0, 2)).transpose(1, 0, 2)


def relative_spread(scale: Floats, point: Floats) -> Floats:
    """From 0 to 1: near zero, a series has more room above than below."""
    return scale / np.maximum(scale + np.abs(point), 1e-300)
