"""Finding lone wild values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lagwise.arrays import Floats, Ints
from lagwise.errors import number_between
from lagwise.stats.decomposition import fill_gaps, season_of, stl
from lagwise.stats.samples import checked, closed_up, one_series

_REACH = 3  # neighbours on each side, so runs of up to three wild values are found
_MEDIAN_CHANGE = 0.9539  # the median of |x[t] - x[t - 1]| for standard normal noise


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class Outliers:
    positions: Ints
    values: Floats
    replacements: Floats
    cleaned: Floats  # the series with the replacements in place; its gaps stay

    @property
    def conclusion(self) -> str:
        count = len(self.positions)
        if not count:
            return "No value stands out."
        shown = [
            f"{value:g} at position {position} (expected about {expected:.4g})"
            for position, value, expected in zip(self.positions[:5], self.values, self.replacements)
        ]
        return f"{count} outlier{'s' * (count > 1)}: {', '.join(shown)}{', ...' if count > 5 else '.'}"

    def __repr__(self) -> str:
        return self.conclusion


def find_outliers(y: Any, season: int | None = None, *, threshold: float = 5.0) -> Outliers:
    """Values more than `threshold` noise deviations from their neighbours' median, once the season is taken out.

    A lasting shift of level is no outlier. Where a positive series' spread grows with its level, logs are judged.
    """
    batch = one_series(y)
    values = checked(batch.values, "Finding outliers", 2 * _REACH + 1)
    threshold, season = number_between("threshold", threshold, 1, 1000), season_of(batch, season)
    present = np.flatnonzero(~np.isnan(values))
    usable = season if len(present) >= 3 * season else 1  # of two cycles, either could be the wild one
    scores = _scores(np.log(values) if _spread_grows(values, season) else values, usable)
    positions, cleaned = present[scores > threshold], values.copy()
    cleaned[positions] = np.nan
    if len(positions):
        cleaned[positions] = fill_gaps(cleaned, season)[positions]
    return Outliers(positions, values[positions], cleaned[positions], cleaned)


def _scores(values: Floats, season: int) -> Floats:
    """For each present value, its distance from the running median of the adjusted series, in noise deviations."""
    adjusted = closed_up(stl(values, season, robust=True).adjusted if season > 1 else values)
    level = adjusted - np.median(np.diff(adjusted)) * np.arange(len(adjusted))
    medians = np.median(sliding_window_view(np.pad(level, _REACH, "reflect"), 2 * _REACH + 1), axis=1)
    rounding = max(1e-9 * np.nanmax(np.abs(values)), 1e-300)
    # Robust STL fits most values too closely, so the noise is measured on seasonal differences of the raw ones.
    raw = closed_up(values[season:] - values[:-season]) / np.sqrt(2) if season > 1 else level
    return np.abs(level - medians) / max(_noise(level, rounding), _noise(raw, rounding), rounding)


def _noise(values: Floats, rounding: float) -> float:
    """The standard deviation of the noise, from the median change, or from all changes if most are zero."""
    if len(values) < 3:
        return 0.0
    changes = np.diff(values)
    changes = np.abs(changes - np.median(changes))
    typical = float(np.median(changes))
    return (
        typical / _MEDIAN_CHANGE if typical > rounding else float(np.hypot.reduce(changes) / np.sqrt(2 * len(changes)))
    )


def _spread_grows(values: Floats, season: int) -> bool:
    """Whether the changes of a positive series are more alike in size as shares of its level than as they are."""
    positive, width = closed_up(values), max(season, 6)
    if positive.min() <= 0 or len(positive) < 2 * width:
        return False
    blocks = positive[len(positive) % width :].reshape(-1, width)
    levels, spreads = np.median(blocks, axis=1), np.median(np.abs(np.diff(blocks)), axis=1)
    if spreads.min() == 0 or levels.max() < 1.5 * levels.min():
        return False
    return bool(np.log(spreads / levels).var() < np.log(spreads).var())
