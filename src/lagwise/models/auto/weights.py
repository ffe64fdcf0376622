"""What kind a series is, and how much each member counts for it."""

from collections.abc import Sequence

import numpy as np

from lagwise.arrays import Bools, Floats, Ints
from lagwise.data.batch import Batch
from lagwise.data.ragged import positions
from lagwise.kernels.series.traits import NOISE, SEASONALITY, STEADINESS, ZERO_PATTERN, ZEROS
from lagwise.models.auto import learnt
from lagwise.models.auto.limits import spread_and_disagreement
from lagwise.models.auto.members import Kind, Member
from lagwise.models.compose.combination import pooled, seen_by
from lagwise.models.compose.select import comparable_scores
from lagwise.models.rolling import actuals, origins, rolling_forecasts

TRIM = 0.25
_MEAN_SIZE = 0.8  # of a standard normal error
FEWEST_VALUES = 7
LAUNCH_VALUES = 5
LONGEST_ORDINARY_SEASON = 13
INTERMITTENT_ZEROS = 0.24  # a mean interval of 1.32 between demands (Syntetos, Boylan and Croston 2005)
PATTERNED_ZEROS = 0.65
BACKTEST_WINDOWS = 4
BACKTEST_POWER = 6  # a member with 12% more error gets half the weight


def after_launch(batch: Batch, known: Ints) -> Batch:
    """Blank the zeros before a launch: a first sale after which, in the `known` slots, there are hardly any more."""
    starts = batch.offsets[:-1] + batch.leading_gaps()
    if not (candidates := np.append(batch.values, 1.0)[starts] == 0).any():
        return batch
    sales = np.append(np.flatnonzero(np.abs(batch.values) > 0), len(batch.values))
    ends = np.minimum(starts + known, batch.offsets[1:])
    first, last = np.searchsorted(sales, [starts, ends])
    since, waited = ends - sales[first], sales[first] - starts
    launched = candidates & (waited >= 3) & (since >= LAUNCH_VALUES) & (last - first >= 0.9 * since)
    values = batch.values.copy()
    values[positions(starts[launched], waited[launched])] = np.nan
    return batch.with_values(values)


def is_sporadic(batch: Batch, traits: Floats) -> Bools:
    unpatterned = (traits[:, ZEROS] >= INTERMITTENT_ZEROS) & (traits[:, ZERO_PATTERN] < PATTERNED_ZEROS)
    return unpatterned & (batch.reduce(np.fmin) >= 0)


def kinds_of(batch: Batch, traits: Floats, cycles: Floats) -> Ints:
    regressors = len(batch.regressor_names)
    kinds = np.full(len(batch), int(Kind.WITH_REGRESSORS if regressors else Kind.ORDINARY))
    if not regressors:
        kinds[(cycles > LONGEST_ORDINARY_SEASON).any(axis=1)] = Kind.LONG_SEASON
    kinds[batch.observed < max(FEWEST_VALUES, 2 * regressors + 2)] = Kind.SHORT
    kinds[is_sporadic(batch, traits) & (kinds != Kind.WITH_REGRESSORS)] = Kind.INTERMITTENT
    return kinds


def eligible(members: Sequence[Member], batch: Batch, kinds: Ints, sporadic: Bools) -> Bools:
    """(members, series). With regressors, a sporadic series also tries the intermittent members."""
    positive, observed = batch.reduce(np.fmin) > 0, batch.observed
    whole_seasons = np.where(batch.seasons > 1, np.maximum(observed - 2, 0) // batch.seasons, 0)
    suited = np.array([[kind in member.kinds for kind in Kind] for member in members])[:, kinds]
    for row, member in zip(suited, members):
        row |= sporadic & (Kind.INTERMITTENT in member.kinds)
        row &= (positive | (not member.positive)) & (whole_seasons >= member.cycles) & (observed >= member.values)
        if batch.regressor_names and member.model.takes_regressors:
            row &= kinds == Kind.WITH_REGRESSORS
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


def backtest_weights(members: Sequence[Member], batch: Batch, suited: Bools, sporadic: Bools) -> tuple[Floats, Floats]:
    """Weights by each member's errors over the series' last stretches, and the widening that their blend then needed.

    With too little history for that, the weights are equal and the widening is NaN.
    """
    weights, widening = suited.astype(np.float64), np.full(len(batch), np.nan)
    horizons = np.where(
        (batch.seasons == 12) | (np.abs(batch.seasons - 52) <= 1), 12, np.clip(2 * batch.seasons, 6, 200)
    )
    for horizon in np.unique(horizons).tolist():
        series = np.flatnonzero(horizons == horizon)
        part, used = batch.take(series), np.flatnonzero(suited[:, series].any(axis=1))
        cuts = origins(part, horizon, BACKTEST_WINDOWS, horizon)
        cuts[3 * cuts < 2 * part.lengths] = 0  # errors from much less history mislead
        errors, deviations = np.full((2, len(used), len(part), len(cuts), horizon), np.nan)
        actual, unit = actuals(part, cuts, horizon), np.maximum(part.reduce(np.fmax, np.abs(part.values)), 1e-300)
        for place, i in enumerate(used.tolist()):
            for number, some, _, _, forecast in rolling_forecasts(
                members[i].model, seen_by(members[i].model, part), cuts * suited[i, series], horizon, refit=False
            ):
                errors[place, some, number] = actual[number, some] - forecast.point
                deviations[place, some, number] = forecast.spread()
        scores = comparable_scores(errors.transpose(0, 2, 1, 3))
        if sporadic[series].any():  # absolute errors would reward a forecast of no demand
            scores = np.where(sporadic[series], comparable_scores(errors.transpose(0, 2, 1, 3), 2), scores)
        scores = scores / unit + 1e-12
        tested = np.isfinite(scores).any(axis=0)
        earned = (scores[:, tested].min(axis=0) / scores[:, tested]) ** BACKTEST_POWER
        weights[np.ix_(used, series[tested])] = earned = np.where(earned > 0.02, earned, 0.0)
        if tested.any():
            widening[series[tested]] = _widening(errors[:, tested], deviations[:, tested], earned)
    return weights, widening


def _widening(errors: Floats, deviations: Floats, weights: Floats) -> Floats:
    """The blend's errors beside its spread; drawn towards one, since a few windows say only so much."""
    spread, disagreement = spread_and_disagreement(errors, deviations, weights, TRIM)
    ratios = np.abs(pooled(errors, weights, TRIM)) / np.maximum(spread + learnt.DISAGREEMENT * disagreement, 1e-300)
    typical = np.nanmean(np.minimum(ratios, 20).reshape(len(ratios), -1), axis=1) / _MEAN_SIZE
    return np.clip(typical, 0.3, 5) ** 0.7
