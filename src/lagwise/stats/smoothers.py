"""Moving averages.

Gaps: a missing value is left out and the other weights are scaled up; a window with no value gives NaN.
Edges: a window that reaches past the series gives NaN, or with edges="partial" uses the part that is inside.
"""

import math
from typing import Any, Literal, TypeAlias

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.series import as_values
from lagwise.errors import InputError, number_between, one_of, whole_number
from lagwise.stats.samples import checked, in_time_order

Align: TypeAlias = Literal["centre", "trailing"]
Edges: TypeAlias = Literal["nan", "partial"]

_DIRECT_PRODUCTS = 200_000_000  # up to here, sum directly: the FFT spreads a huge value's rounding error around


def moving_average(y: Any, window: int, *, align: Align = "centre", edges: Edges = "nan") -> Floats:
    """The mean of `window` values. A centred even window spans one more, with half weights at its ends (2 x m)."""
    values, window = checked(in_time_order(y), "A moving average"), whole_number("window", window)
    straddles = align == "centre" and window % 2 == 0
    weights = np.ones(_fitting(window + straddles, values))
    if straddles:
        weights[0] = weights[-1] = 0.5
    return _smooth(values, weights, align, edges)


def weighted_moving_average(y: Any, weights: Any, *, align: Align = "centre", edges: Edges = "nan") -> Floats:
    """Weights run from oldest to newest, and are scaled to sum to 1. With a negative one, only full windows count."""
    values, weights = checked(in_time_order(y), "A moving average"), as_values(weights)
    if not (np.isfinite(weights).all() and weights.sum() > 1e-9 * np.abs(weights).sum()):
        raise InputError(f"The weights must be finite and have a positive sum, but they are {weights}.")
    if _fitting(len(weights), values) % 2 == 0 and align == "centre":
        raise InputError(f'{len(weights)} weights have no middle one. Give an odd number, or use align="trailing".')
    return _smooth(values, weights, align, edges)


def gaussian_moving_average(y: Any, sigma: float, *, align: Align = "centre", edges: Edges = "partial") -> Floats:
    """Weights from a bell curve with a standard deviation of `sigma` periods, cut off at four of those."""
    values = checked(in_time_order(y), "A moving average")
    sigma = number_between("sigma, at most the length of the series,", sigma, 0.01, len(values))
    reach = math.floor(4 * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1 if align == "centre" else 1) / sigma) ** 2)
    if edges == "nan":
        _fitting(len(weights), values)
    return _smooth(values, weights, align, edges)


def _fitting(span: int, values: Floats) -> int:
    if span > len(values):
        raise InputError(f"The window spans {span} periods, but the series has {len(values)}. Use a shorter window.")
    return span


def _smooth(values: Floats, weights: Floats, align: str, edges: str) -> Floats:
    one_of("align", align, "centre", "trailing")
    one_of("edges", edges, "nan", "partial")
    n, weights, missing = len(values), weights / weights.sum(), np.isnan(values)
    ahead = len(weights) // 2 if align == "centre" else 0

    def totals(series: Floats, taps: Floats) -> Floats:
        return _convolve(series, taps[::-1])[ahead : ahead + n]

    gaps = missing.any()
    result = totals(np.where(missing, 0.0, values) if gaps else values, weights)
    if edges == "partial" and not gaps and weights.min() > 0 and len(weights) <= n:
        shares = np.cumsum(weights)  # only the windows at the ends lack any weight
        result[: len(weights) - 1 - ahead] /= 1 - shares[: len(weights) - 1 - ahead][::-1]
        result[n - ahead :] /= shares[len(weights) - 1 - ahead : -1][::-1]
    elif gaps or edges == "partial":
        present = 1.0 - missing
        if weights.min() < 0:  # the remaining weights could sum to nothing
            result[totals(present, np.ones(len(weights))) < len(weights) - 0.5] = np.nan
        else:
            share = totals(present, weights)
            result /= np.where(share > 1e-12, share, np.nan)
    if edges == "nan":
        result[: len(weights) - 1 - ahead] = result[n - ahead :] = np.nan
    return result


def _convolve(values: Floats, taps: Floats) -> Floats:
    if len(taps) <= 256 or len(values) * len(taps) <= _DIRECT_PRODUCTS:
        return np.convolve(values, taps)
    from scipy.signal import oaconvolve

    return oaconvolve(values, taps)
