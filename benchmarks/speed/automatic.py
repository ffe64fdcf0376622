"""AutoARIMA, AutoETS and Auto through lw.forecast with intervals, beside statsforecast on a sample."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

import lagwise as lw
from benchmarks.competitions import groups
from benchmarks.harness import Case
from benchmarks.peers import FOUR, statsforecast

# Each model with its peers, and how many monthly series those get; they get more of the shorter ones.
CONTESTS = [("AutoARIMA", ("AutoARIMA",), 40), ("AutoETS", ("AutoETS",), 100), ("Auto", FOUR, 40)]


def cases(scale: float) -> Iterator[Case]:
    for model, peers, count in CONTESTS:
        for kind, more in (("monthly", 1), ("quarterly", 2), ("yearly", 4)):
            whole = groups("M3")[kind]
            group, sample = whole.sample(int(len(whole.train) * scale)), whole.sample(int(count * more * scale))
            yield Case(
                f"{model}, M3 {kind}, a series",
                partial(lw.forecast, group.frame(), group.horizon, model, season=group.season, threads=1),
                partial(statsforecast, peers, group.season, sample.frame().to_pandas(), group.horizon),
                "statsforecast" + ", four models" * (len(peers) > 1),
                len(group.train),
                len(sample.train),
            )
    days = pl.DataFrame({"ds": np.datetime64("2023-01-01") + np.arange(1096)})
    table = pl.DataFrame({"unique_id": np.arange(int(200 * scale))}).join(days, how="cross")
    rates = 50 * (1 + 0.3 * np.sin(table["ds"].to_physical().to_numpy() * 2 * np.pi / 7))
    table = table.with_columns(y=np.random.default_rng(0).poisson(rates))
    ours, peer = (
        partial(lw.forecast, table, 28, threads=1),
        table.head(5 * 1096).with_columns(pl.col("ds").cast(int)).to_pandas(),
    )
    theirs = partial(statsforecast, ("AutoETS",), 7, peer, 28)
    yield Case("Auto, three years of days", ours, theirs, "statsforecast's AutoETS", int(200 * scale), 5)
