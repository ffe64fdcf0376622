"""AutoARIMA, AutoETS and Auto through lw.forecast with intervals, beside statsforecast on a sample."""

from collections.abc import Iterator
from functools import partial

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
