"""What kind a series is, and how much each member counts for it."""

from collections.abc import Sequence

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.batch import Batch
from lagwise.kernels.traits import NOISE, SEASONALITY, STEADINESS, ZERO_PATTERN, ZEROS
from lagwise.models.auto import learnt
from lagwise.models.auto.members import Kind, Member
from lagwise.models.rolling import origins, rolling_errors
from lagwise.models.select import comparable_scores

FEWEST_VALUES = 7
LONGEST_ORDINARY_SEASON = 13
INTERMITTENT_ZEROS = 0.24  # a mean interval of 1.32 between demands (Syntetos, Boylan and Croston 2005)
PATTERNED_ZEROS = 0.65
BACKTEST_WINDOWS = 4
BACKTEST_POWER = 6  # a member with 12% more error gets half the weight


def kinds_of(batch: Batch, traits: Floats, cycles: Floats) -> Ints:
    kinds = np.full(len(batch), int(Kind.ORDINARY))
    kinds[(cycles > LONGEST_ORDINARY_SEASON).any(axis=1)] = Kind.LONG_SEASON
    kinds[batch.observed < FEWEST_VALUES] = Kind.SHORT
    sporadic = (traits[:, ZEROS] >= INTERMITTENT_ZEROS) & (traits[:, ZERO_PATTERN] < PATTERNED_ZEROS)
    kinds[sporadic & (batch.reduce(np.fmin) >= 0)] = Kind.INTERMITTENT
    return np.full(len(batch), int(Kind.WITH_REGRESSORS)) if batch.regressor_names else kinds


def eligible(members: Sequence[Member], batch: Batch, kinds: Ints, cycles: Floats) -> Bools:
    """(members, series)"""
    positive, observed = batch.reduce(np.fmin) > 0, batch.observed
    whole_seasons = np.where(batch.seasons > 1, (observed - 2) // batch.seasons, 0)
    suited = np.array([[kind in member.kinds for kind in Kind] for member in members])[:, kinds]
    for row, member in zip(suited, members):
        row &= (positive | (not member.positive)) & (whole_seasons >= member.cycles)
        row &= (observed >= 3) | (member.name != "Theta")
        if member.model.takes_regressors and member.name == "MSTL" and batch.regressor_names:
            row |= (cycles[:, 1] > 1) & (positive | (not member.positive))
    return suited


def features_of(batch: Batch, traits: Floats) -> Floats:
    """(series, 6): the traits on scales of about one, held to the range that the constants were learnt on."""
    seasonal = (batch.seasons > 1) & (batch.lengths > batch.seasons + 1)
    cycles = batch.observed / np.where(seasonal, batch.seasons, 1)
    columns = [
        np.ones(len(batch)),
        seasonal,
        2 * np.log(np.clip(cycles, 3, 40) / 10),
        np.log(np.clip(traits[:, NOISE], 0.005, 0.7) / 0.07),
        2 * np.tanh(traits[:, STEADINESS]),
        2 * np.log(np.clip(traits[:, SEASONALITY], 0.2, 4)),
    ]
    return np.column_stack(columns)


def learnt_weights(features: Floats) -> Floats:
    """For the first members, which are those of an ordinary series. The sum runs in a fixed order, unlike a matmul."""
    return np.exp(sum(np.outer(row, column) for row, column in zip(learnt.WEIGHTS, features.T)))


def backtest_weights(members: Sequence[Member], batch: Batch, suited: Bools) -> Floats:
    """By each member's errors over the series' own last stretches; equal where there is too little history."""
    weights = suited.astype(np.float64)
    horizons = np.where(np.abs(batch.seasons - 52) <= 1, 13, np.clip(2 * batch.seasons, 6, 200))
    for horizon in np.unique(horizons).tolist():
        series = np.flatnonzero(horizons == horizon)
        part, used = batch.take(series), np.flatnonzero(suited[:, series].any(axis=1))
        cuts = origins(part, horizon, BACKTEST_WINDOWS, horizon)
        cuts[3 * cuts < 2 * part.lengths] = 0  # errors from much less history mislead
        errors = [rolling_errors(members[i].model, part, cuts * suited[i, series], horizon, False) for i in used]
        scores = comparable_scores(np.array(errors)) / np.maximum(part.reduce(np.fmax, np.abs(part.values)), 1e-300)
        tested = np.isfinite(scores).any(axis=0)
        scores = scores[:, tested] + 1e-12
        weights[np.ix_(used, series[tested])] *= (scores.min(axis=0) / scores) ** BACKTEST_POWER
    return np.where(weights > 0.02, weights, 0.0)
