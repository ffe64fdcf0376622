"""Splitting a series into trend, season and remainder; finding its season; filling its gaps."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.data.batch import Batch
from lagwise.errors import MAX_SEASON, InputError, one_of, whole_number
from lagwise.stats.samples import checked, one_series
from lagwise.stats.smoothers import moving_average

MAX_SEASONS = 10
MAX_WINDOW = 1_000_000_000


@dataclass(frozen=True, repr=False, eq=False)
class Decomposition:
    """Parts aligned with the series, which add up to it, or multiply up to it if `multiplicative`."""

    method: str
    batch: Batch  # the series, and its dates if it had them
    trend: Floats
    seasonals: dict[int, Floats]  # by season
    multiplicative: bool = False

    @property
    def observed(self) -> Floats:
        return self.batch.values.copy()

    @property
    def seasonal(self) -> Floats:
        """All the seasonal parts together."""
        return (np.prod if self.multiplicative else np.sum)(list(self.seasonals.values()), axis=0)

    @property
    def adjusted(self) -> Floats:
        """The seasonally adjusted series."""
        return self.observed / self.seasonal if self.multiplicative else self.observed - self.seasonal

    @property
    def remainder(self) -> Floats:
        return self.adjusted / self.trend if self.multiplicative else self.adjusted - self.trend

    @property
    def trend_strength(self) -> float:
        """From 0 to 1: the share of the adjusted series' variance that the trend accounts for."""
        return self._strength(self.trend)

    @property
    def seasonal_strength(self) -> float:
        """From 0 to 1: the share of the detrended series' variance that the season accounts for."""
        return self._strength(self.seasonal)

    def _strength(self, part: Floats) -> float:
        from lagwise.kernels.series.stl import strengths

        values, remainder = self.batch.values, self.remainder
        if self.multiplicative:
            values, part, remainder = np.ones(len(values)), np.log(part), np.log(remainder)
        return strengths(values, self.batch.offsets, part, remainder).item()

    @property
    def conclusion(self) -> str:
        trend, season = self.trend_strength, self.seasonal_strength
        return f"The trend is {_in_words(trend)} ({trend:.2f}) and the season is {_in_words(season)} ({season:.2f})."

    def to_frame(self) -> Any:
        import polars as pl

        batch, several = self.batch, len(self.seasonals) > 1
        steps = batch.starts[0] + np.arange(len(batch.values))
        seasonals = {f"seasonal_{season}" if several else "seasonal": part for season, part in self.seasonals.items()}
        columns = {"y": self.observed, "trend": self.trend, **seasonals, "remainder": self.remainder}
        return pl.DataFrame({"ds": batch.calendar.times(steps) if batch.calendar else steps, **columns}).fill_nan(None)

    def plot(self, axes: Any = None) -> Any:
        from lagwise.report.plots.series import plot_decomposition

        return plot_decomposition(self, axes)

    def __repr__(self) -> str:
        seasons = " and ".join(map(str, self.seasonals))
        return f"{self.method} decomposition of {len(self.trend):,} periods, season {seasons}\n{self.conclusion}"


def find_season(y: Any) -> int:
    """The length of the season that the values show, or 1 if they show none."""
    from lagwise.kernels.series.season import find_seasons

    batch = one_series(y)
    return find_seasons(checked(batch.values, "Finding the season"), batch.offsets).item()


def season_of(batch: Batch, season: int | None) -> int:
    """For a batch of one: the season given, or else that of the dates, or else that of the values."""
    if season is not None:
        return whole_number("season", season, 1, MAX_SEASON)
    return int(batch.seasons[0]) or find_season(batch.values)


def fill_gaps(y: Any, season: int | None = None) -> Floats:
    """A complete copy. A gap gets the local seasonal pattern plus a straight line through the adjusted values."""
    batch = one_series(y)
    checked(batch.values, "Filling gaps")
    return _filled(batch, season_of(batch, season)).copy()


def decompose(y: Any, season: int | None = None, *, multiplicative: bool = False) -> Decomposition:
    """Classical decomposition: a centred moving average (NaN for half a season at each end) and a fixed season."""
    batch, season = _seasonal_series(y, season, "A classical decomposition")
    if multiplicative and (least := np.nanmin(batch.values)) <= 0:
        raise InputError(
            f"A multiplicative decomposition needs values above zero, but the series goes down to {least:g}. "
            "Use an additive one."
        )
    remove = np.divide if multiplicative else np.subtract
    values = _filled(batch, season)
    trend, half = moving_average(values, season), season // 2
    figure = _phase_means(remove(values, trend)[half:-half], season)
    seasonal = _repeated(remove(figure, figure.mean()), season - half, len(values))
    return Decomposition("Classical", batch, trend, {season: seasonal}, multiplicative)


def stl(
    y: Any,
    season: int | None = None,
    *,
    window: int | Literal["periodic"] = 11,
    trend_window: int | None = None,
    degree: Literal[0, 1] = 0,
    robust: bool = False,
    exact: bool = False,
) -> Decomposition:
    """Seasonal-trend decomposition by loess.

    The seasonal pattern is smoothed over `window` cycles, by local means (`degree` 0) or lines (1); "periodic" holds it
    fixed. `robust` keeps outliers in the remainder. `exact` fits loess at every point instead of ten to a window.
    """
    from lagwise.kernels.numerics.loess import Loess
    from lagwise.kernels.series.stl import Settings, default_settings, loess_of, stl_series

    batch, season = _seasonal_series(y, season, "STL")
    one_of("degree", degree, 0, 1)
    n, periodic = len(batch.values), window == "periodic"
    cycles = 10 * n + 1 if periodic else whole_number('window, unless it is "periodic",', window, 3, MAX_WINDOW)
    usual = default_settings(season, cycles, bool(robust))
    trend = usual.trend
    if trend_window is not None:
        trend = loess_of(whole_number("trend_window", trend_window, 3, MAX_WINDOW), 1)
    smoothers = [loess_of(cycles, 0 if periodic else int(degree)), trend, usual.low_pass]
    if exact:
        _limit_exact_work(n, max(trend.window, 0 if periodic else min(cycles, n // season), season))
        smoothers[periodic:] = [Loess(loess.window, loess.degree, 1) for loess in smoothers[periodic:]]
    settings = Settings(season, smoothers[0], smoothers[1], smoothers[2], usual.inner, usual.outer)
    level, seasonal = stl_series(_filled(batch, season), settings)
    if periodic:
        seasonal = _repeated(_phase_means(seasonal, season), 0, n)
    return Decomposition("Robust STL" if robust else "STL", batch, level, {season: seasonal})


def mstl(y: Any, season: int | Iterable[int] | None = None, *, robust: bool = False) -> Decomposition:
    """STL for several seasons, such as (24, 168). Unless given, they are those of the dates that fit twice."""
    batch = one_series(y)
    if season is None and batch.calendar and batch.calendar.cycles:
        season = [round(cycle) for cycle in batch.calendar.cycles if 2 * round(cycle) <= batch.observed[0]] or None
    given: list[Any] = list(season) if isinstance(season, Iterable) else [season]
    if not 1 <= len(given) <= MAX_SEASONS:
        raise InputError(f"MSTL takes from 1 to {MAX_SEASONS} seasons, such as (24, 168), but got {len(given)}.")
    seasons = sorted({_usable_season(batch, one, "MSTL") for one in given})
    trend, parts = mstl_parts(batch, np.array([seasons]), robust)
    return Decomposition("Robust MSTL" if robust else "MSTL", batch, trend, dict(zip(seasons, parts)))


def mstl_parts(batch: Batch, seasons: Ints, robust: bool = False) -> tuple[Floats, Floats]:
    """The trend and the seasonal parts of every series, given a row of rising seasons for each."""
    from lagwise.kernels.series.stl import SEASONAL_WINDOW, mstl_batch

    windows = SEASONAL_WINDOW + 4 * np.arange(seasons.shape[1])
    return mstl_batch(batch.values, batch.offsets, np.ascontiguousarray(seasons), windows, bool(robust))


def _phase_means(values: Floats, season: int) -> Floats:
    cycles, spare = divmod(len(values), season)
    totals = np.ones(cycles) @ values[: cycles * season].reshape(cycles, season)
    totals[:spare] += values[cycles * season :]
    return totals / (cycles + (np.arange(season) < spare))


def _repeated(figure: Floats, skip: int, length: int) -> Floats:
    return np.tile(figure, length // len(figure) + 2)[skip : skip + length]


def _filled(batch: Batch, season: int) -> Floats:
    if not np.isnan(batch.values).any():
        return batch.values
    from lagwise.kernels.series.gaps import fill_batch

    return fill_batch(batch.values, batch.offsets, np.array([season]))


def _seasonal_series(y: Any, season: int | None, what: str) -> tuple[Batch, int]:
    batch = one_series(y)
    return batch, _usable_season(batch, season, what)


def _usable_season(batch: Batch, season: int | None, what: str) -> int:
    found = season_of(batch, season)
    if found == 1:
        cause = "the series shows none" if season is None else "it is 1"
        raise InputError(
            f"{what} needs a season of 2 or more, but {cause}. Give one, as in season=12, "
            "or take the trend alone with moving_average."
        )
    checked(batch.values, f"{what}, which takes two seasons of {found},", 2 * found)
    return found


def _limit_exact_work(length: int, window: int) -> None:
    if length * min(window, length) > 2_000_000_000:
        raise InputError(f"exact=True is too slow for {length:,} periods with a window of {window:,}. Leave it out.")


def _in_words(strength: float) -> str:
    return "strong" if strength > 0.64 else "moderate" if strength > 0.4 else "weak"
