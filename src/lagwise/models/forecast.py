"""The forecast of one series."""

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from lagwise.arrays import Floats
from lagwise.errors import InputError, whole_number
from lagwise.forking import require_polars_threads
from lagwise.models.distributions import Distribution, series_seeds

if TYPE_CHECKING:
    import polars as pl

    from lagwise.models.fit import Fit

DEFAULT_LEVELS = (80, 95)
WIDE_LEVEL = 95  # such limits always hold the point, even where nearly every value is zero; quantiles need not
MAX_SAMPLE_VALUES = 200_000_000


def as_levels(levels: float | Iterable[float] | None) -> tuple[float, ...]:
    """Interval levels in percent, checked and without repeats."""
    given = () if levels is None else levels if isinstance(levels, Iterable) else (levels,)
    checked: list[float] = []
    for level in given:
        if not isinstance(level, Real) or not 0 < float(level) < 100:
            raise InputError(f"A level is a percentage between 0 and 100, such as 95, but it is {level!r}.")
        if level <= 1:
            raise InputError(f"Levels are in percent: for a {level:.0%} interval write {level * 100:g}, not {level:g}.")
        checked.append(float(level))
    return tuple(dict.fromkeys(checked))


def as_quantiles(quantiles: float | Iterable[float] | None) -> tuple[float, ...]:
    given = () if quantiles is None else tuple(quantiles) if isinstance(quantiles, Iterable) else (quantiles,)
    for probability in given:
        if not isinstance(probability, Real) or not 0 < float(probability) < 1:
            raise InputError(f"A quantile lies between 0 and 1, such as 0.9, but it is {probability!r}.")
    return tuple({f"{100 * probability:g}": float(probability) for probability in given}.values())


def column_names(levels: Sequence[float], quantiles: Sequence[float] = ()) -> list[str]:
    limits = [f"{side}_{level:g}" for level in levels for side in ("lo", "hi")]
    return ["forecast", *limits, *(f"q_{100 * probability:g}" for probability in quantiles)]


def probabilities_of(levels: Sequence[float], quantiles: Sequence[float] = ()) -> list[float]:
    """Of the columns after the first."""
    return [*(0.5 + sign * level / 200 for level in levels for sign in (-1, 1)), *quantiles]


def forecast_columns(
    distribution: Distribution, levels: Sequence[float], quantiles: Sequence[float] = ()
) -> dict[str, Floats]:
    """forecast, lo_80, hi_80 and so on, each (series, horizon)."""
    tails = probabilities_of(levels, quantiles)
    limits = list(distribution.quantiles(tails)) if tails else []
    for place, level in enumerate(levels):
        if level >= WIDE_LEVEL:
            limits[2 * place] = -_reaching(-limits[2 * place], -distribution.point)
            limits[2 * place + 1] = _reaching(limits[2 * place + 1], distribution.point)
    return dict(zip(column_names(levels, quantiles), [distribution.point, *limits]))


def _reaching(upper: Floats, point: Floats) -> Floats:
    """A whole number stays one."""
    short = upper < point
    return np.where(short, np.where(upper % 1 == 0, np.ceil(point), point), upper) if short.any() else upper


class Forecast:
    """A distribution for each period ahead."""

    def __init__(self, fit: "Fit", distribution: Distribution) -> None:
        self.fit, self.distribution = fit, distribution
        self.point: Floats = distribution.point[fit.index].copy()

    def interval(self, level: float = 95) -> tuple[Floats, Floats]:
        """The lower and upper limits that hold the value `level` percent of the time."""
        _, lower, upper = forecast_columns(self.distribution, as_levels([level])).values()
        return lower[self.fit.index], upper[self.fit.index]

    def quantile(self, probability: float) -> Floats:
        return self.distribution.quantiles(as_quantiles([probability]))[0, self.fit.index]

    def sample(self, paths: int = 1000, seed: int = 0) -> Floats:
        """Possible futures, one a row: (paths, horizon)."""
        paths = whole_number("paths", paths, 1, MAX_SAMPLE_VALUES // len(self.point))
        seeds = series_seeds(self.fit.batch, whole_number("seed", seed, 0))
        return self.distribution.sample(paths, seeds)[self.fit.index]

    def total(self, level: float = 95, *, paths: int = 10_000, seed: int = 0) -> tuple[float, float, float]:
        """The sum over the horizon as (point, lower, upper). Summing the limits would overstate its spread."""
        tail = 0.5 - as_levels([level])[0] / 200
        lower, upper = np.quantile(self.sample(paths, seed).sum(axis=1), [tail, 1 - tail])
        return float(self.point.sum()), float(lower), float(upper)

    @property
    def times(self) -> "pl.Series":
        """The periods forecast: dates if the series had them, and otherwise positions that run on from it."""
        import polars as pl

        batch = self.fit.batch
        steps = batch.ends[self.fit.index] + np.arange(len(self.point))
        return (batch.calendar.shown(steps) if batch.calendar else pl.Series(steps)).alias("ds")

    def to_frame(self, levels: Iterable[float] = DEFAULT_LEVELS) -> "pl.DataFrame":
        require_polars_threads()
        columns = forecast_columns(self.distribution, as_levels(levels))
        return self.times.to_frame().with_columns(**{name: rows[self.fit.index] for name, rows in columns.items()})

    def plot(self, ax: Any = None, *, levels: Iterable[float] = DEFAULT_LEVELS, actual: Any = None) -> Any:
        """Draw the history, the forecast's fan and any held-out `actual` values, and return the matplotlib axes."""
        from lagwise.report.plots.series import plot_forecast

        return plot_forecast(self, ax, levels=levels, actual=actual)

    def __repr__(self) -> str:
        return f"Forecast of {self.fit.name}\n{self.to_frame()}"
