"""The whole Box-Jenkins walk beside statsforecast's AutoARIMA, which does only its search and forecast."""

from collections.abc import Iterator

import numpy as np
from statsforecast.models import AutoARIMA

import lagwise as lw
from benchmarks.competitions import groups
from benchmarks.diagnose_accuracy import simulated
from benchmarks.harness import Case

PEER = "statsforecast AutoARIMA"


def peer(y: np.ndarray, season: int) -> object:
    return AutoARIMA(season_length=season).forecast(y, 12, level=[80, 95])


def cases(scale: float) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    for length in (500, max(int(100_000 * scale), 1000)):
        y = simulated((0.5, 0.3), (), length, rng)
        yield Case(f"diagnose, AR(2) of {length:,}", lambda y=y: lw.diagnose(y, season=1), lambda y=y: peer(y, 1), PEER)
    monthly = groups("M3")["monthly"].sample(int(12 * scale))
    yield Case(
        "diagnose, M3 monthly, with its text",
        lambda: [str(lw.diagnose(y, season=12)) for y in monthly.train],
        lambda: [peer(y, 12) for y in monthly.train],
        PEER,
        len(monthly.train),
    )
    table = monthly.frame()
    yield Case("diagnose, one series of a table", lambda: lw.diagnose(table, series="s0000000", season=12))
