"""GARCH beside the arch package."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from arch import arch_model

import lagwise as lw
from benchmarks.harness import DATA, Case

PEER_SAMPLE = 20


def simulated(series: int, periods: int) -> np.ndarray:
    y, variance = np.random.default_rng(0).normal(size=(periods, series)), np.ones(series)
    for row in y:
        row *= np.sqrt(variance)
        variance = 0.05 + 0.1 * row**2 + 0.85 * variance
    return y.T


def cases(scale: float) -> Iterator[Case]:
    y = np.loadtxt(DATA / "dem_gbp_returns.csv", delimiter=",", skiprows=1)[:, 1]
    forms = {
        "GARCH(1,1)": (lw.GARCH(), {}),
        "GJR-GARCH(1,1)-t": (lw.GARCH(asymmetric=True, errors="t"), {"o": 1, "dist": "t"}),
        "ARCH(5)": (lw.GARCH(p=5, q=0), {"p": 5, "q": 0}),
        "AR(1)-GARCH(1,1)": (lw.GARCH(mean=lw.ARIMA(order=(1, 0, 0))), {"mean": "AR", "lags": 1}),
    }
    for name, (model, settings) in forms.items():
        yield Case(
            f"{name}, mark/pound",
            lambda model=model: model.fit(y),
            lambda settings=settings: arch_model(y, **settings).fit(disp="off"),
            "arch",
        )
    fit, peer = lw.GARCH().fit(y), arch_model(y).fit(disp="off")
    yield Case(
        "GARCH, 10,000 paths of 20",
        lambda: fit.simulate(20, paths=10_000),
        lambda: peer.forecast(horizon=20, method="simulation", simulations=10_000),
        "arch",
    )
    panel = simulated(max(int(1000 * scale), PEER_SAMPLE), 750)
    ids, steps = np.indices(panel.shape).reshape(2, -1)
    table = pl.DataFrame({"unique_id": ids, "ds": steps, "y": panel.ravel()})
    yield Case(
        "GARCH(1,1), table of 750 days a series",
        lambda: lw.forecast(table, 10, lw.GARCH(), threads=1),
        lambda: [arch_model(row).fit(disp="off").forecast(horizon=10) for row in panel[:PEER_SAMPLE]],
        "arch",
        len(panel),
        PEER_SAMPLE,
    )
