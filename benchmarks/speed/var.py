"""VAR beside statsmodels."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from statsmodels.tsa.api import VAR as PeerVAR

import lagwise as lw
from benchmarks.harness import Case


def system(periods: int, series: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    y, lags = rng.normal(size=(periods, series)), 0.5 * np.eye(series) + rng.normal(0, 0.2 / series, (series, series))
    for t in range(1, periods):
        y[t] += lags @ y[t - 1]
    return y


def peer_forecast(y: np.ndarray, lags: int, criterion: str | None = None) -> object:
    return PeerVAR(y).fit(lags, ic=criterion).forecast_interval(y[-lags:], 12)


def cases(scale: float) -> Iterator[Case]:
    for periods, series in ((84, 4), (max(int(5000 * scale), 400), 20)):
        y, size = system(periods, series), f"{series} series of {periods}"
        fit, peer = lw.VAR(p=2).fit(y), PeerVAR(y).fit(2)
        pairs = {
            "VAR(2) fit": (lambda y=y: lw.VAR(p=2).fit(y), lambda y=y: PeerVAR(y).fit(2)),
            "VAR(2) fit and limits": (
                lambda y=y: lw.VAR(p=2).fit(y).forecast(12).interval(95),
                lambda y=y: peer_forecast(y, 2),
            ),
            "VAR lag choice and limits": (
                lambda y=y: lw.VAR(max_p=8).fit(y).forecast(12).interval(95),
                lambda y=y: peer_forecast(y, 8, "aic"),
            ),
            "VAR responses and shares": (
                lambda fit=fit: (fit.impulse_responses(20), fit.variance_decomposition(20)),
                lambda peer=peer: (peer.irf(20), peer.fevd(20)),
            ),
            "VAR tests": (
                lambda fit=fit: (fit.granger("y1", "y2"), fit.portmanteau(16), fit.normality()),
                lambda peer=peer: (peer.test_causality(1, 0), peer.test_whiteness(16), peer.test_normality()),
            ),
        }
        yield from (Case(f"{name}, {size}", *calls, "statsmodels") for name, calls in pairs.items())
    ids, steps = np.indices(y.T.shape).reshape(2, -1)
    table = pl.DataFrame({"unique_id": ids, "ds": steps, "y": y.T.ravel()})
    yield Case(
        f"VAR from a long table, {size}",
        lambda: lw.forecast(table, 12, lw.VAR(p=2), threads=1),
        lambda: peer_forecast(table.pivot("unique_id", index="ds").drop("ds").to_numpy(), 2),
        "statsmodels",
    )
