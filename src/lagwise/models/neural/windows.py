"""What the LSTM reads: windows of a panel, each a stretch of history followed by the periods to forecast.

Every period has a base, its latest known value at the same point of the season, and references: other simple
forecasts, as distances from that base. The network says how far to move towards each reference and what to add, so
before any training it is the seasonal naive forecast.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lagwise.arrays import Bools, Ints

Singles = NDArray[np.floating]  # float32, which is what the network computes in

CYCLES = 7  # so that hourly data reach back a week
REFERENCES = CYCLES + 3
DESCRIPTORS = 3  # numbers that sum up a series
CODE = 4  # learnt numbers that tell it from the others
_OTHER_FEATURES = 8
_FEATURES_OF_A_REGRESSOR = 3


def feature_count(regressors: int) -> int:
    return REFERENCES + _OTHER_FEATURES + DESCRIPTORS + _FEATURES_OF_A_REGRESSOR * regressors


class Windows(NamedTuple):
    features: Singles  # (windows, history + horizon, features)
    references: Singles  # (windows, horizon, REFERENCES), in units of `scale`
    growth: Singles  # (windows, horizon): how a seasonal random walk's spread would grow
    targets: Singles  # (windows, horizon): distances from the base in units of `scale`, NaN where unknown
    base: Singles  # (windows, horizon)
    scale: Singles  # (windows, 1)


@dataclass(frozen=True)
class Scaled:
    """A panel with each series centred, and in units of its mean seasonal change."""

    values: Singles
    offsets: Ints
    seasons: Ints
    descriptors: Singles  # (series, DESCRIPTORS)
    own_regressors: Singles  # (values, regressors), standardised within each series
    panel_regressors: Singles  # standardised over the panel, so that one that is constant still tells series apart

    def windows(self, series: Ints, origins: Ints, ends: Ints, history: int, horizon: int) -> Windows:
        """Forecast each of `series` from the slot `origins` on. Slots from `ends` on are treated as absent."""
        first, season = self.offsets[series][:, None], self.seasons[series][:, None]
        steps = np.arange(-history, horizon)
        slots, cycles = origins[:, None] + steps, np.maximum(steps, 0) // season + 1
        inside = (slots >= first) & (slots < ends[:, None])
        values = _at(self.values, slots, inside)
        past = values[:, :history]
        mean = _mean(past, 1)

        earlier = slots - (cycles + np.arange(CYCLES)[:, None, None]) * season
        lags = _at(self.values, earlier, earlier >= first)
        base = np.broadcast_to(mean, slots.shape)
        for lag in lags[::-1]:
            base = np.where(np.isnan(lag), base, lag)
        changes = values - base
        past_changes = np.where(np.isnan(lags[0, :, :history]), np.nan, changes[:, :history])
        scale = 0.25 + 0.75 * _mean(np.abs(past_changes), 1, 1.0)
        spread = scale + _mean(np.abs(past - mean), 1)

        ahead = steps >= 0
        last, drift = past[:, -1:] - base, _mean(past_changes, 1) * cycles.astype(np.float32)
        recent = [ahead * reference for reference in (last, past_changes[:, -1:], drift)]
        references = _known(np.stack([*(lags[1:] - base), mean - base, *recent], dtype=np.float32)) / scale
        known = ~(np.isnan(values) | ahead)
        others = (
            known,
            known * changes / scale,
            known * (values - mean) / spread,
            (base - mean) / spread,
            np.isnan(lags[0]),
            np.maximum(steps + 1, 0) / 12,
            np.log(scale),
            np.log(spread / scale),
            *self.descriptors[series].T[:, :, None],
            *self._regressors(slots, inside, earlier[0], earlier[0] >= first),
        )
        features = np.empty((REFERENCES + len(others), *slots.shape), np.float32)
        for place, feature in enumerate((*references, *others)):
            features[place] = feature
        return Windows(
            np.arcsinh(_known(features)).transpose(1, 2, 0),
            references[:, :, history:].transpose(1, 2, 0),
            np.sqrt(cycles[:, history:], dtype=np.float32),
            changes[:, history:] / scale,
            base[:, history:],
            scale,
        )

    def _regressors(self, slots: Ints, inside: Bools, bases: Ints, has_base: Bools) -> list[Singles]:
        """Each regressor in both scalings, and as it was at the base, whose value it helped to make."""
        features = []
        for own, panel in zip(self.own_regressors.T, self.panel_regressors.T):
            features += [_at(own, slots, inside), _at(panel, slots, inside), _at(own, bases, has_base)]
        return features


def _at(values: Singles, slots: Ints, valid: Bools) -> Singles:
    return np.where(valid, values[np.where(valid, slots, 0)], np.float32("nan"))


def _known(values: Singles) -> Singles:
    return np.where(np.isnan(values), np.float32(0), values)


def _mean(values: Singles, axis: int, otherwise: float = 0.0) -> Singles:
    counts = np.sum(~np.isnan(values), axis, keepdims=True, dtype=np.float32)
    return np.where(counts > 0, np.nansum(values, axis, keepdims=True) / np.maximum(counts, 1), np.float32(otherwise))
