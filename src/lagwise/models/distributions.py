"""Forecast distributions for a batch of series."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from statistics import NormalDist

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.data.batch import Batch

QUANTILE_PATHS = 2000
_VALUES_AT_ONCE = 4_000_000


def normal_quantiles(probabilities: Sequence[float]) -> Floats:
    return np.array([NormalDist().inv_cdf(probability) for probability in probabilities])


def shocks_by_step(paths: int, horizon: int, seed: int) -> Floats:
    """Standard normal draws, (horizon, paths). A longer horizon starts with the same ones."""
    return np.random.default_rng(seed).standard_normal((horizon, paths))


def shocks(paths: int, horizon: int, seed: int) -> Floats:
    """(paths, horizon)"""
    return np.ascontiguousarray(shocks_by_step(paths, horizon, seed).T)


def series_shocks(paths: int, horizon: int, seeds: Ints) -> Floats:
    """(series, paths, horizon)"""
    return np.array([shocks(paths, horizon, seed) for seed in seeds.tolist()])


def series_seeds(batch: Batch, seed: int) -> Ints:
    """A seed for each series, from its id, so that its paths depend neither on its neighbours nor on their draws.

    A series without an id is known by its ups and downs, which are the same in any units.
    """
    seeds = np.empty(len(batch), np.int64)
    for i in range(len(batch)):
        if batch.names is None:
            values = batch.series(i)
            identity = (np.diff(values[~np.isnan(values)]) > 0).tobytes()
        else:
            identity = batch.names[i].encode(errors="replace")
        seeds[i] = int.from_bytes(blake2b(f"{seed}:".encode() + identity, digest_size=7).digest())
    return seeds


def between_knots(knots: Floats, probabilities: Sequence[float], scores: Floats) -> Floats:
    """Straight lines through quantiles, (series, horizon, probabilities), against their normal scores.

    The outer lines go on into the tails. `scores` is (series, rows, horizon), or one score for each row, and the
    result is (series, rows, horizon).
    """
    grid = normal_quantiles(probabilities)
    if scores.ndim > 1:
        from lagwise.kernels.numerics.scores import interpolate

        values = np.empty(scores.shape)
        interpolate(np.ascontiguousarray(knots), grid, np.ascontiguousarray(scores), values)
        return values
    below = np.searchsorted(grid[1:-1], scores, side="right")
    lower, upper = knots[:, :, below], knots[:, :, below + 1]
    return (lower + (scores - grid[below]) / np.diff(grid)[below] * (upper - lower)).transpose(0, 2, 1)


class Distribution(ABC):
    point: Floats  # (series, horizon)

    @abstractmethod
    def quantiles(self, probabilities: Sequence[float]) -> Floats:
        """(probabilities, series, horizon)"""

    @abstractmethod
    def sample(self, paths: int, seeds: Ints) -> Floats:
        """(series, paths, horizon), with a seed for each series."""

    def spread(self) -> Floats:
        """Half the width of the central 68%: the standard deviation, if the distribution is normal."""
        lower, upper = self.quantiles([NormalDist().cdf(-1), NormalDist().cdf(1)])
        return (upper - lower) / 2


@dataclass
class Bell(Distribution):
    """Normal limits around the point, or Student-t ones given each series' degrees of freedom.

    Sample paths have exactly these margins. `weights[i, j]`, the effect of an error j steps later, ties their steps
    together; without weights each step adds independent variance, as in a random walk.
    """

    point: Floats
    scale: Floats
    weights: Floats | None = None
    freedom: Floats | None = None

    def quantiles(self, probabilities: Sequence[float]) -> Floats:
        if self.freedom is None:
            return self.point + normal_quantiles(probabilities)[:, None, None] * self.scale
        from scipy.special import stdtrit

        return self.point + stdtrit(self.freedom, np.array(probabilities)[:, None])[:, :, None] * self.scale

    def sample(self, paths: int, seeds: Ints) -> Floats:
        scores = correlated_scores(self.scale, self.weights, paths, seeds)
        if self.freedom is not None:
            from scipy.special import ndtr, stdtrit

            scores = stdtrit(self.freedom[:, None, None], ndtr(scores))
        return self.point[:, None] + self.scale[:, None] * scores


def normal_where_known(point: Floats, deviation: Floats) -> tuple[Ints, Bell]:
    """The places where both are finite, and a forecast of one step for each."""
    places = np.flatnonzero(np.isfinite(point + deviation))
    return places, Bell(point[places, None], deviation[places, None])


def correlated_scores(scale: Floats, weights: Floats | None, paths: int, seeds: Ints) -> Floats:
    """Paths of standard normal scores, (series, paths, horizon), correlated in time as `Bell` describes."""
    horizon = scale.shape[1]
    draws = series_shocks(paths, horizon, seeds)
    if weights is None:
        variance = np.maximum.accumulate((scale / np.maximum(scale.max(axis=1, keepdims=True), 1e-300)) ** 2, axis=1)
        variance += 1e-12 * np.arange(1, horizon + 1)
        errors = np.cumsum(np.sqrt(np.diff(variance, prepend=0.0))[:, None] * draws, axis=2)
    else:
        variance = np.cumsum(weights**2, axis=1)
        spectrum = np.fft.rfft(weights, 2 * horizon)[:, None] * np.fft.rfft(draws, 2 * horizon)
        errors = np.fft.irfft(spectrum)[:, :, :horizon]
    return errors / np.sqrt(variance)[:, None]


@dataclass
class Simulated(Distribution):
    """Known through its sample paths. `draw(series, paths, seed)` gives those of the listed series.

    Quantiles describe each series alone, so they all come from one seed. `draw` must pickle, as a partial does.
    """

    point: Floats
    draw: Callable[[Ints, int, int], Floats]
    paths: int = QUANTILE_PATHS
    limits: Distribution | None = None  # gives the quantiles, where a formula exists

    def quantiles(self, probabilities: Sequence[float]) -> Floats:
        if self.limits:
            return self.limits.quantiles(probabilities)
        count, horizon = self.point.shape
        result = np.empty((len(probabilities), count, horizon))
        paths = min(self.paths, max(200, _VALUES_AT_ONCE // horizon))
        ranks = np.array(probabilities) * (paths - 1)
        below, share = ranks.astype(np.int64), ranks % 1
        at_once = max(1, _VALUES_AT_ONCE // (paths * horizon))
        for first in range(0, count if probabilities else 0, at_once):
            series = np.arange(first, min(first + at_once, count))
            ordered = np.ascontiguousarray(self.draw(series, paths, 0).transpose(0, 2, 1))
            ordered.sort()
            between = ordered[:, :, below] + share * (ordered[:, :, below + 1] - ordered[:, :, below])
            result[:, series] = between.transpose(2, 0, 1)
        return result

    def sample(self, paths: int, seeds: Ints) -> Floats:
        return np.concatenate([self.draw(np.array([i]), paths, seed) for i, seed in enumerate(seeds.tolist())])


@dataclass
class Mapped(Distribution):
    """Another distribution under a rising function, which must pickle and takes arrays of (..., series, horizon)."""

    point: Floats
    inner: Distribution
    function: Callable[[Floats], Floats]

    def quantiles(self, probabilities: Sequence[float]) -> Floats:
        return self.function(self.inner.quantiles(probabilities))

    def sample(self, paths: int, seeds: Ints) -> Floats:
        return self.function(self.inner.sample(paths, seeds).transpose(1, 0, 2)).transpose(1, 0, 2)


class Patchwork(Distribution):
    """Different distributions for different series of one batch, and NaN for any series left out."""

    def __init__(self, count: int, horizon: int, patches: Sequence[tuple[Ints, Distribution]]) -> None:
        self.patches = patches
        self.point = np.full((count, horizon), np.nan)
        for series, patch in patches:
            self.point[series] = patch.point

    def quantiles(self, probabilities: Sequence[float]) -> Floats:
        result = np.full((len(probabilities), *self.point.shape), np.nan)
        for series, patch in self.patches:
            result[:, series] = patch.quantiles(probabilities)
        return result

    def sample(self, paths: int, seeds: Ints) -> Floats:
        result = np.full((len(self.point), paths, self.point.shape[1]), np.nan)
        for series, patch in self.patches:
            result[series] = patch.sample(paths, seeds[series])
        return result
