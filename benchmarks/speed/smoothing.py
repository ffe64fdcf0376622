"""The smoothing methods, Theta, MSTL, intermittent demand and the wrappers: a table, and one series of two lengths."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import lagwise as lw
from benchmarks.competitions import long_frame
from benchmarks.harness import Case
from benchmarks.simulated import seasonal, sporadic

H = 12


def _statsmodels(**form: object) -> Callable[[np.ndarray], object]:
    from statsmodels.tsa.holtwinters import ExponentialSmoothing

    return lambda y: ExponentialSmoothing(y, initialization_method="heuristic", **form).fit().forecast(H)


def _statsforecast(name: str, limits: bool = True, **settings: object) -> Callable[[np.ndarray], object]:
    from statsforecast import models

    return lambda y: getattr(models, name)(**settings).forecast(y, H, level=[80, 95] if limits else None)


def _each(peer: Callable[[np.ndarray], object], series: list[np.ndarray]) -> None:
    for y in series:
        peer(y)


def _one(model: lw.Model, y: np.ndarray) -> np.ndarray:
    return model.fit(y).forecast(H).point


def cases(scale: float) -> Iterator[Case]:
    monthly = {"season_length": 12}
    contests = [
        (lw.SES(), "statsmodels", _statsmodels()),
        (lw.Holt(), "statsmodels", _statsmodels(trend="add")),
        (lw.HoltWinters(12), "statsmodels", _statsmodels(trend="add", seasonal="add", seasonal_periods=12)),
        (lw.ETS("AAA", 12), "statsforecast", _statsforecast("AutoETS", model="AAA", damped=False, **monthly)),
        (lw.Theta(12), "statsforecast", _statsforecast("Theta", **monthly)),
        (lw.Theta(12, "dynamic"), "statsforecast", _statsforecast("DynamicOptimizedTheta", **monthly)),
        (lw.CES(12), "statsforecast", _statsforecast("AutoCES", **monthly)),
        (lw.MSTL(season=12), "statsforecast", _statsforecast("MSTL", **monthly)),
        (lw.Croston(), "statsforecast, no limits", _statsforecast("CrostonClassic", False)),
        (lw.SBA(), "statsforecast, no limits", _statsforecast("CrostonSBA", False)),
        (lw.TSB(), "statsforecast, no limits", _statsforecast("TSB", False, alpha_d=0.1, alpha_p=0.1)),
        (lw.IMAPA(), "statsforecast, no limits", _statsforecast("IMAPA", False)),
        (lw.HarmonicARIMA(season=12), "", None),
        (lw.Log(lw.AutoETS(12)), "", None),
        (lw.BoxCox(lw.AutoETS(12)), "", None),
        (lw.Combination([lw.AutoETS(12), lw.Theta(12)]), "", None),
        (lw.Select([lw.AutoETS(12), lw.Theta(12)]), "", None),
    ]
    count = max(int(2000 * scale), 20)
    for model, peer_name, peer in contests:
        make, name = sporadic if isinstance(model, lw.Croston) else seasonal, type(model).__name__
        name += " dynamic" * (getattr(model, "method", "") == "dynamic")
        series = [make(100, seed=seed) for seed in range(count)]
        table = partial(lw.forecast, long_frame(series), H, model, season=12, threads=1)
        yield Case(f"{name}, table", table, peer and partial(_each, peer, series[:20]), peer_name, count, 20)
        for y in (series[0], make(int(20_000 * scale))):
            yield Case(f"{name}, {len(y):,} points", partial(_one, model, y), peer and partial(peer, y), peer_name)
