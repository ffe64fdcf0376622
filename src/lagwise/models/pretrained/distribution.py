"""The network's forecast as a distribution."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.kernels.numerics.scores import mix_scores
from lagwise.kernels.pretrained.network import MIDDLE, PROBABILITIES
from lagwise.models.distributions import Distribution, between_knots, normal_quantiles, shocks_by_step

_FURTHEST_SCORE = 3.0  # so that one wild value does not carry the next ones' forecasts away


@dataclass
class Learnt(Distribution):
    """Quantiles at PROBABILITIES, never below a series' floor, and whole numbers where its history is.

    Along a path, the normal score of step k is sqrt(w) x + sqrt(1 - w) e, where e is fresh and x lasts. A series'
    four numbers in `dependence` give the share, logit(w) = a + b log(k), and a clock, c log(k) + d k, on which the
    correlation of x decays. Steady noise has w near 0; a random walk has w = 1, c = 1/2 and d = 0.
    """

    point: Floats
    knots: Floats  # (series, horizon, PROBABILITIES)
    dependence: Floats  # (series, 4)
    floors: Floats  # (series,)
    whole: Bools
    rising: Bools  # running totals, which never fall

    def __post_init__(self) -> None:
        for part in (self.point, self.knots):
            part[self.rising] = np.maximum.accumulate(part[self.rising], axis=1)

    def _at(self, scores: Floats) -> Floats:
        values = between_knots(self.knots, PROBABILITIES, scores)
        np.maximum(values, self.floors[:, None, None], out=values)
        return np.rint(values, out=values, where=self.whole[:, None, None])

    def quantiles(self, probabilities: Sequence[float]) -> Floats:
        return self._at(normal_quantiles(probabilities)).transpose(1, 0, 2)

    def sample(self, paths: int, seeds: Ints) -> Floats:
        horizon, (shares, kept) = self.point.shape[1], self._lasting()
        scores = np.empty((len(seeds), paths, horizon))
        for i, seed in enumerate(seeds.tolist()):
            mix_scores(shocks_by_step(paths, 2 * horizon, seed), kept[i], shares[i], scores[i])
        return self._at(scores)

    def _lasting(self) -> tuple[Floats, Floats]:
        """For each series: w at each step, and how much of x each step keeps of the one before."""
        steps = np.arange(1, self.point.shape[1] + 1)
        return _share(self.dependence, steps), np.exp(-np.diff(_clock(self.dependence, steps)))

    def step_by_step(self, values: Floats, series: Ints, steps: Ints) -> "Learnt":
        """A row for each of these steps (from 0) of these series, given the `values` before it: (series, horizon).

        A Kalman filter follows the lasting part of the normal scores.
        """
        (share, kept), grid = self._lasting(), normal_quantiles(PROBABILITIES)
        scores, middle = self._scores_of(values), self.knots[:, :, MIDDLE]
        centres, variances = np.zeros(share.shape), np.ones(share.shape)
        mean, variance = np.zeros(len(share)), np.ones(len(share))
        for k in range(1, share.shape[1]):
            gain = np.sqrt(share[:, k - 1]) * variance / variances[:, k - 1] * ~np.isnan(scores[:, k - 1])
            mean = kept[:, k - 1] * (mean + gain * np.nan_to_num(scores[:, k - 1] - centres[:, k - 1]))
            variance = 1 + kept[:, k - 1] ** 2 * (variance - gain**2 * variances[:, k - 1] - 1)
            centres[:, k], variances[:, k] = np.sqrt(share[:, k]) * mean, 1 + share[:, k] * (variance - 1)
        moved = centres[:, None] + np.sqrt(variances)[:, None] * grid[:, None]
        knots = between_knots(self.knots, PROBABILITIES, moved).transpose(0, 2, 1)
        points = np.maximum(knots[:, :, MIDDLE] + (self.point - middle) * variances, self.floors[:, None])
        points[:, 0], knots[:, 0] = self.point[:, 0], self.knots[:, 0]  # to the last bit
        own = self.dependence[series], self.floors[series], self.whole[series], self.rising[series]
        return Learnt(points[series, steps, None], knots[series, steps, None], *own)

    def _scores_of(self, values: Floats) -> Floats:
        """The inverse of `between_knots`. A value that several quantiles share lies in their middle."""
        grid = normal_quantiles(PROBABILITIES)
        ends = []
        for passed in (self.knots[:, :, 1:-1] < values[:, :, None], self.knots[:, :, 1:-1] <= values[:, :, None]):
            below = passed.sum(axis=2)
            lower, upper = (np.take_along_axis(self.knots, below[:, :, None] + i, 2)[:, :, 0] for i in (0, 1))
            with np.errstate(all="ignore"):
                part = np.where(values == lower, 0, (values - lower) / (upper - lower))
            ends.append(np.clip(grid[below] + part * np.diff(grid)[below], -_FURTHEST_SCORE, _FURTHEST_SCORE))
        return (ends[0] + ends[1]) / 2


def _share(dependence: Floats, steps: Ints) -> Floats:
    return 0.5 + 0.5 * np.tanh((dependence[:, :1] + dependence[:, 1:2] * np.log(steps)) / 2)


def _clock(dependence: Floats, steps: Ints) -> Floats:
    fading, forgetting = np.logaddexp(0, dependence[:, 2:] - [0, 3]).T[:, :, None]
    return fading * np.log(steps) + forgetting * steps


def lasting_share(dependence: Floats, steps: Ints) -> Floats:
    """(series, steps): the correlation of each step's error with the one three steps later."""
    later = steps + 3
    shares = np.sqrt(_share(dependence, steps) * _share(dependence, later))
    return shares * np.exp(_clock(dependence, steps) - _clock(dependence, later))
