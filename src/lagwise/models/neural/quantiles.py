"""A forecast distribution that is known at a few quantiles."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.models.distributions import Distribution, normal_quantiles, series_shocks

PROBABILITIES = (0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975)
MEDIAN = PROBABILITIES.index(0.5)


@dataclass
class Knots(Distribution):
    """Straight lines between the quantiles against their normal scores, continued into the tails.

    Along a sample path the scores follow an AR(1) with the given correlation.
    """

    knots: Floats  # (series, horizon, PROBABILITIES)
    correlation: float

    def __post_init__(self) -> None:
        self.point = self.knots[:, :, MEDIAN]

    def quantiles(self, probabilities: Sequence[float]) -> Floats:
        return self._at(normal_quantiles(probabilities)[None, :, None]).transpose(1, 0, 2)

    def sample(self, paths: int, seeds: Ints) -> Floats:
        scores = series_shocks(paths, self.point.shape[1], seeds)
        fresh = np.sqrt(1 - self.correlation**2)
        for step in range(1, scores.shape[2]):
            scores[:, :, step] = self.correlation * scores[:, :, step - 1] + fresh * scores[:, :, step]
        return self._at(scores)

    def _at(self, scores: Floats) -> Floats:
        """For scores that broadcast to (series, rows, horizon)."""
        grid = normal_quantiles(PROBABILITIES)
        series, _, steps = np.ix_(range(len(self.point)), [0], range(self.point.shape[1]))
        below = np.searchsorted(grid[1:-1], scores, side="right")
        lower, upper = self.knots[series, steps, below], self.knots[series, steps, below + 1]
        return lower + (scores - grid[below]) / np.diff(grid)[below] * (upper - lower)
