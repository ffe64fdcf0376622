"""The network's forecast as a distribution."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.kernels.pretrained.network import PROBABILITIES
from lagwise.models.distributions import Distribution, between_knots, normal_quantiles, series_shocks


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
        values = np.maximum(between_knots(self.knots, PROBABILITIES, scores), self.floors[:, None, None])
        values[self.whole] = np.rint(values[self.whole])
        return values

    def quantiles(self, probabilities: Sequence[float]) -> Floats:
        return self._at(normal_quantiles(probabilities)).transpose(1, 0, 2)

    def sample(self, paths: int, seeds: Ints) -> Floats:
        steps = np.arange(1, self.point.shape[1] + 1)
        draws = series_shocks(paths, 2 * len(steps), seeds)
        lasting, fresh = draws[:, :, ::2], draws[:, :, 1::2]
        kept = np.exp(-np.diff(_clock(self.dependence, steps)))[:, None]
        for k in range(1, len(steps)):
            lasting[:, :, k] = (
                kept[:, :, k - 1] * lasting[:, :, k - 1] + np.sqrt(1 - kept[:, :, k - 1] ** 2) * lasting[:, :, k]
            )
        share = _share(self.dependence, steps)[:, None]
        return self._at(np.sqrt(share) * lasting + np.sqrt(1 - share) * fresh)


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
