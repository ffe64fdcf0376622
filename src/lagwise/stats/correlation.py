"""Autocorrelations, partial autocorrelations and Yule-Walker estimates."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Literal

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.errors import InputError, number_between, whole_number
from lagwise.stats.samples import varying

MAX_ORDER = 20_000  # the Durbin-Levinson recursion takes time in proportion to its square
_DIRECT_LAGS = 200  # beyond this many, the FFT is quicker than a dot product for each lag


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class Correlogram:
    """values[k] is the correlation at lag k, from 0. One beyond plus or minus band[k] is significant."""

    kind: Literal["ACF", "PACF"]
    values: Floats
    band: Floats
    level: float
    observations: int

    @property
    def lags(self) -> Ints:
        return np.arange(len(self.values))

    @property
    def significant(self) -> Ints:
        """The lags, from 1, that lie outside the band."""
        return np.flatnonzero(np.abs(self.values[1:]) > self.band[1:]) + 1

    @property
    def conclusion(self) -> str:
        outside, count = self.significant.tolist(), len(self.values) - 1
        if not outside:
            return f"No lag up to {count} lies outside the {self.level:g}% band."
        shown = ", ".join(f"{lag} ({self.values[lag]:.2f})" for lag in outside[:8]) + ", ..." * (len(outside) > 8)
        tally = f"That is {len(outside)} of {count}; chance gives {count * (1 - self.level / 100):.1f}."
        return f"Lags outside the {self.level:g}% band: {shown}. {tally}"

    def plot(self, ax: Any = None) -> Any:
        from lagwise.report.plots.series import plot_correlogram

        return plot_correlogram(self, ax)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return f"{self.kind} of {self.observations:,} values\n{self.conclusion}"


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class YuleWalker:
    """y[t] - mean = sum of ar[k] (y[t - k - 1] - mean) + an error with standard deviation sigma."""

    ar: Floats
    mean: float
    sigma: float

    def __repr__(self) -> str:
        coefficients = ", ".join(f"{value:.4f}" for value in self.ar)
        return f"Yule-Walker AR({len(self.ar)}): coefficients {coefficients}; mean {self.mean:g}; sigma {self.sigma:g}"


def acf(y: Any, lags: int | None = None, *, level: float = 95, bartlett: bool = False) -> Correlogram:
    """Autocorrelations, with the band of white noise. With `bartlett`, lag k's band is that of an MA(k - 1)."""
    z, count = _prepared(y, "The ACF")
    values = autocorrelations(z, _lags(lags, z, count))
    band = _band(level, count, len(values))
    if bartlett:
        band[2:] *= np.sqrt(1 + 2 * np.cumsum(values[1:-1] ** 2))
    return Correlogram("ACF", values, band, level, count)


def pacf(y: Any, lags: int | None = None, *, level: float = 95) -> Correlogram:
    """Partial autocorrelations by the Durbin-Levinson recursion, with the band of white noise."""
    z, count = _prepared(y, "The PACF")
    partials, _, _ = _durbin_levinson(z, whole_number("lags", _lags(lags, z, count), 1, MAX_ORDER))
    return Correlogram("PACF", partials, _band(level, count, len(partials)), level, count)


def yule_walker(y: Any, order: int) -> YuleWalker:
    """The autoregression whose first `order` autocorrelations are those of the series."""
    sample = varying(y, "Yule-Walker estimation", 3)
    z = sample.deviations(gaps=True)
    _, ar, unexplained = _durbin_levinson(z, within_series("order", whole_number("order", order, 1, MAX_ORDER), len(z)))
    present = z if len(z) == len(sample.present) else sample.deviations()
    return YuleWalker(ar, sample.mean, sample.size * math.sqrt(unexplained * float(present @ present) / len(present)))


def autocorrelations(z: Floats, lags: int) -> Floats:
    """Of a centred series, for lags 0 to `lags`. With gaps, each comes from the pairs that are present."""
    products = _lagged_products(z, lags)
    if not math.isnan(products[0]):
        return products / products[0]
    missing = np.isnan(z)
    pairs = np.rint(_lagged_products(1.0 - missing, lags))
    covariances = _lagged_products(np.where(missing, 0.0, z), lags) / (pairs + np.arange(lags + 1))
    return np.clip(covariances / covariances[0], -1.0, 1.0)


def within_series(name: str, lags: Any, length: int) -> int:
    if (lags := whole_number(name, lags)) >= length:
        raise InputError(f"{name}={lags} reaches past a series of {length} periods. Use {length - 1} or fewer.")
    return lags


def _lagged_products(z: Floats, lags: int) -> Floats:
    if lags <= _DIRECT_LAGS:
        return np.correlate(np.concatenate([z, np.zeros(lags)]), z)
    from scipy.fft import irfft, next_fast_len, rfft

    size = next_fast_len(len(z) + lags, real=True)
    spectrum = rfft(z, size)
    return irfft(spectrum.real**2 + spectrum.imag**2, size)[: lags + 1]


def _durbin_levinson(z: Floats, order: int) -> tuple[Floats, Floats, float]:
    """The partial autocorrelations from lag 0; the longest autoregression, and the share of variance that it leaves."""
    correlations = autocorrelations(z, order)
    partials, ar, variance = np.ones(order + 1), np.zeros(order), 1.0
    for k in range(order):
        earlier = ar[:k]
        partial = float(correlations[k + 1] - earlier.dot(correlations[k:0:-1])) / variance
        if abs(partial) >= 1 and np.isnan(z).any():  # pairs can contradict each other; a series at its mean cannot
            return _durbin_levinson(np.nan_to_num(z), order)
        earlier -= partial * earlier[::-1]
        partials[k + 1] = ar[k] = partial
        variance *= 1 - partial * partial
    return partials, ar, variance


def _prepared(y: Any, what: str) -> tuple[Floats, int]:
    sample = varying(y, what, 3)
    return sample.deviations(gaps=True), len(sample.present)


def _lags(lags: int | None, z: Floats, count: int) -> int:
    return min(int(10 * math.log10(count)), count - 1) if lags is None else within_series("lags", lags, len(z))


def _band(level: float, count: int, size: int) -> Floats:
    level = number_between("level, in percent,", level, 1, 99.9999)
    band = np.full(size, NormalDist().inv_cdf(0.5 + level / 200) / math.sqrt(count))
    band[0] = 0.0
    return band
