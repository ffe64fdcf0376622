"""A backtest of five windows, beside one forecast of the same table. The ratio is that forecast's share."""

from collections.abc import Iterator
from functools import partial

import lagwise as lw
from benchmarks.competitions import groups
from benchmarks.harness import Case


def _backtest(frame: object, model: str, refit: bool) -> object:
    return lw.backtest(frame, [model], 6, 5, refit=refit, season=12, threads=1).leaderboard()


def cases(scale: float) -> Iterator[Case]:
    for model, count in (("AutoETS", 1400), ("AutoARIMA", 300), ("Auto", 200)):
        group = groups("M3")["monthly"].sample(int(count * scale))
        once = partial(lw.forecast, group.frame(), 6, model, season=12, threads=1)
        for refit in (True, False):
            name = f"{model}, five windows {'with' if refit else 'without'} refits"
            yield Case(name, partial(_backtest, group.frame(), model, refit), once, "one forecast", len(group.train))
