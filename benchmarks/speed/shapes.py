"""One call on one series, and the hard shapes: gaps, long seasons and long series."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import lagwise as lw
from benchmarks.harness import Case
from benchmarks.simulated import seasonal


def ours(model: lw.Model, *series: np.ndarray) -> None:
    for y in series:
        model.fit(y).forecast(12).interval(95)


def _statsforecast(name: str, season: int, y: np.ndarray) -> None:
    from statsforecast import models

    getattr(models, name)(season_length=season).forecast(y, 12, level=[95])


def _statsmodels(y: np.ndarray) -> None:
    from statsmodels.tsa.arima.model import ARIMA

    ARIMA(y, order=(0, 1, 1), seasonal_order=(0, 1, 1, 12)).fit().forecast(12)


def _rustima(y: np.ndarray) -> None:
    import rustima

    rustima.SARIMAXModel(y, order=(0, 1, 1), seasonal_order=(0, 1, 1, 12)).fit().forecast(steps=12)


def cases(scale: float) -> Iterator[Case]:
    y = seasonal(144)
    for name, peer in (("statsmodels", _statsmodels), ("rustima", _rustima)):
        yield Case(
            "ARIMA(0,1,1)(0,1,1)[12], one call",
            lambda: lw.ARIMA((0, 1, 1), (0, 1, 1), 12).fit(y).forecast(12),
            partial(peer, y),
            name,
        )
    for name in ("AutoARIMA", "AutoETS"):
        model = getattr(lw, name)
        yield Case(
            f"{name}, one call", partial(ours, model(12), y), partial(_statsforecast, name, 12, y), "statsforecast"
        )

    for season, n in ((12, 144), (12, 5000), (52, 260), (168, 840), (365, 1100)):
        for model in (lw.ARIMA((0, 1, 1), (0, 1, 1), season), lw.AutoARIMA(season), lw.AutoETS(season)):
            whole, gappy = ([seasonal(n, season, seed, gaps) for seed in range(3)] for gaps in (0, 0.05))
            name = f"gaps: {type(model).__name__}, season {season}, {n:,} points, complete"
            yield Case(name, partial(ours, model, *whole), partial(ours, model, *gappy), "with 5% gaps", 3)

    for season, n in ((52, 208), (168, 672), (365, 1100)):
        y = seasonal(n, season)
        peer = partial(_statsforecast, "AutoARIMA", season, y) if season == 52 or scale > 1 else None  # many minutes
        yield Case(f"season {season}: AutoETS", partial(ours, lw.AutoETS(season), y))
        yield Case(f"season {season}: AutoARIMA", partial(ours, lw.AutoARIMA(season), y), peer, "statsforecast")

    for model in (lw.ARIMA((0, 1, 1), (0, 1, 1), 12), lw.ETS("AAA", 12), lw.AutoETS(12), lw.AutoARIMA(12)):
        for n in (int(100_000 * scale), int(1_000_000 * scale)):
            yield Case(f"length: {type(model).__name__}, {n:,} points", partial(ours, model, seasonal(n)))
