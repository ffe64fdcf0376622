"""The LSTM's per-series scaling.

A profile is a centre and a scale for the series and for each regressor, then the series' descriptors.
"""

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.batch import Batch
from lagwise.models.neural.windows import DESCRIPTORS, Scaled, Singles

_ROUNDING = 1e-13


def profiles_of(batch: Batch) -> Floats:
    """(series, profile)"""
    centres, spreads = _centres_and_spreads(batch, np.column_stack([batch.values, batch.regressors]))
    earlier = np.arange(len(batch.values)) - np.repeat(batch.seasons, batch.lengths)
    has_earlier = earlier >= np.repeat(batch.offsets[:-1], batch.lengths)
    changes = np.where(has_earlier, np.abs(batch.values - batch.values[earlier * has_earlier]), np.nan)
    spread, change = spreads[:, 0].copy(), _means(batch, changes)
    scale = spreads[:, 0] = np.where((change > 0) & (spread > 0), np.maximum(change, 1e-3 * spread), spread)
    ratios = np.divide([scale, centres[:, 0]], spread, np.zeros((2, len(batch))), where=spread > 0)
    zeros = batch.count(batch.values == 0) / np.maximum(batch.observed, 1)
    return np.column_stack([centres, spreads, *np.arcsinh(ratios), zeros])


def refreshed(profiles: Floats, batch: Batch) -> Floats:
    """A series that was constant in training has no scale, so it takes one from its values now."""
    constant, profiles = np.flatnonzero(units(profiles)[1] == 0), profiles.copy()
    if len(constant):
        profiles[constant] = profiles_of(batch.take(constant))
    return profiles


def panel_profile(batch: Batch) -> Floats:
    """The regressors' centres, then their scales, over all series."""
    whole = Batch(batch.values, batch.offsets[[0, -1]], batch.regressors, (), batch.starts[:1], batch.seasons[:1])
    return np.concatenate(_centres_and_spreads(whole, batch.regressors), axis=1)[0]


def units(profiles: Floats) -> tuple[Floats, Floats]:
    """Each series' own centre and scale."""
    return profiles[:, 0], profiles[:, (profiles.shape[1] - DESCRIPTORS) // 2]


def scaled(batch: Batch, profiles: Floats, panel: Floats) -> Scaled:
    centres, scales = np.split(np.repeat(profiles[:, :-DESCRIPTORS], batch.lengths, axis=0), 2, axis=1)
    return Scaled(
        _scores(batch.values, centres[:, 0], scales[:, 0]),
        batch.offsets,
        batch.seasons,
        _scores(profiles[:, -DESCRIPTORS:], np.zeros(1), np.ones(1)),
        _scores(batch.regressors, centres[:, 1:], scales[:, 1:]),
        _scores(batch.regressors, *np.split(panel, 2)),
    )


def _scores(values: Floats, centres: Floats, scales: Floats) -> Singles:
    """Zero where the scale is. Snapped to a grid, since training would amplify the rounding of a change of units."""
    scores = (values - centres) / np.where(scales > 0, scales, np.inf)
    return (np.rint(np.clip(scores, -1e12, 1e12) * 2**14) / 2**14).astype(np.float32)


def _means(batch: Batch, values: Floats) -> Floats:
    present = ~np.isnan(values)
    return batch.reduce(np.add, np.where(present, values, 0.0)) / np.maximum(batch.reduce(np.add, present * 1.0), 1)


def _centres_and_spreads(batch: Batch, columns: Floats) -> tuple[Floats, Floats]:
    """Means and mean absolute deviations, (series, columns)."""
    centres = _means(batch, columns)
    spreads = _means(batch, np.abs(columns - np.repeat(centres, batch.lengths, axis=0)))
    return centres, np.where(spreads > _ROUNDING * np.abs(centres), spreads, 0.0)
