"""A forecast distribution that is known at a few quantiles."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.models.distributions import Distribution, between_knots, normal_quantiles, series_shocks

PROBABILITIES = (0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975)
MEDIAN = PROBABILITIES.index(0.5)


@dataclass
class Knots(Distribution):
    """Along a sample path the normal scores follow an AR(1) with the given correlation."""

    knots: Floats  # (series, horizon, PROBABILITIES)
    correlation: float

    def __post_init__(self) -> None:
        self.point = self.knots[:, :, MEDIAN]

    def quantiles(self, probabilities: Sequence[float]) -> Floats:
        return between_knots(self.knots, PROBABILITIES, normal_quantiles(probabilities)).transpose(1, 0, 2)

    def sample(self, paths: int, seeds: Ints) -> Floats:
        scores = series_shocks(paths, self.point.shape[1], seeds)
        fresh = np.sqrt(1 - self.correlation**2)
        for step in range(1, scores.shape[2]):
            scores[:, :, step] = self.correlation * scores[:, :, step - 1] + fresh * scores[:, :, step]
        return between_knots(self.knots, PROBABILITIES, scores)
