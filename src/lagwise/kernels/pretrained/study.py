"""Everything that is worked out once for a series, from which its summary and its candidates are read."""

from typing import NamedTuple

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.pretrained.dates import Likenesses, tally_dates
from lagwise.kernels.pretrained.dynamics import (
    Analogues,
    Autoregression,
    Smoothed,
    autoregress,
    filled,
    find_analogues,
    smooth_level,
    smooth_trend,
)
from lagwise.kernels.pretrained.history import History, long_lag
from lagwise.kernels.pretrained.seasons import (
    BLEND,
    FAINT,
    Index,
    Profile,
    fit_index,
    fit_profile,
    half_widths,
    without_profile,
)
from lagwise.kernels.pretrained.windows import known_or, mean, mean_change, running
from lagwise.kernels.runtime.compiler import subroutine

LONGEST_PATH = 400
FEW_PHASES = 13  # a long cycle of up to this many periods is measured phase by phase, as months are


class Study(NamedTuple):
    history: History
    profile: Profile
    indices: Index
    adjusted: Floats  # the tamed values without either cycle
    raw_sums: Floats
    flat_sums: Floats  # of the tamed values without the short cycle
    adjusted_sums: Floats
    blocks: Floats  # the mean of `adjusted` over each short cycle, without gaps
    level: Smoothed  # of the single values
    trend: Smoothed  # of the blocks
    swings: Autoregression  # of the single values
    changes: Autoregression  # of the changes from block to block
    analogues: Analogues
    likenesses: Likenesses
    noise: float


@subroutine
def study_of(history: History, dates: Ints, furthest: int) -> Study:
    """`dates` starts at the history's first slot, and `furthest` is the last step that will be asked for."""
    n, short, live = len(history.raw), history.short, history.live
    profile = fit_profile(history)
    flat = without_profile(history.tamed, profile.blend)
    flat_sums = running(flat)
    index = fit_index(history, flat, flat_sums)
    adjusted = np.empty(n)
    for t in range(n):
        adjusted[t] = flat[t] / index.past[BLEND, t] if index.past[BLEND, t] > FAINT else np.nan
    adjusted_sums = running(adjusted)

    latest = filled(adjusted_sums, live, 1, min(max(150, 40 * short), 500))
    blocks = latest if short == 1 else filled(adjusted_sums, live, short, 104)
    steps = min(furthest + n - live, LONGEST_PATH)
    differences = np.zeros(max(len(blocks) - 1, 1))
    for t in range(1, len(blocks)):
        differences[t - 1] = blocks[t] - blocks[t - 1]
    return Study(
        history,
        profile,
        index,
        adjusted,
        running(history.raw),
        flat_sums,
        adjusted_sums,
        blocks,
        smooth_level(latest),
        smooth_trend(blocks),
        autoregress(latest, min(max(2 * short + 1, 13), 30), steps),
        autoregress(differences, 6, steps // short + 2),
        find_analogues(history.raw, short),
        tally_dates(
            history.tamed, _local_ratios(history, profile, index, flat_sums, adjusted_sums, len(dates) > 0), dates
        ),
        _noise(history, adjusted, latest[-1]),
    )


@subroutine
def _local_ratios(
    history: History, profile: Profile, index: Index, flat_sums: Floats, adjusted_sums: Floats, wanted: bool
) -> Floats:
    """Each raw value over the level around it, which is what a date can explain."""
    ratios = without_profile(history.raw[: len(history.raw) if wanted else 0], profile.blend)
    period = long_lag(history.short, history.long, 1)
    half = half_widths(history.short, period)[1] if period > FEW_PHASES else 2
    for t in range(len(ratios)):
        if np.isnan(history.tamed[t]):
            ratios[t] = np.nan
        elif period > FEW_PHASES:
            ratios[t] /= mean(flat_sums, t - half, t + half + 1)
        else:
            ratios[t] /= index.past[BLEND, t] * mean(adjusted_sums, t - half, t + half + 1)
    return ratios


@subroutine
def _noise(history: History, adjusted: Floats, level: float) -> float:
    """The usual change, with floors for a series that is often zero, and for one too short to have shown any."""
    live, short = history.live, history.short
    start = live - max(24, 8 * short, min(int(history.long), 52))
    step = known_or(mean_change(adjusted, 1, start, live), 0.0)
    noise = (step + known_or(mean_change(adjusted, short, start, live), step)) / 2
    values = min(live - history.launch, 40)
    return noise + 0.05 * history.zeros + (0.3 * 0.3 ** (values - 1) + 1e-11) * max(abs(level - history.lift), 1.0)
