"""The fit of the pretrained network: what its forecast leans on, and the regressors' effects in words."""

from functools import cached_property
from typing import Any

import numpy as np

from lagwise.data.batch import Batch
from lagwise.data.wording import counted, listed
from lagwise.kernels.pretrained import candidates
from lagwise.kernels.pretrained.network import MEAN_GATES
from lagwise.kernels.pretrained.view import Series
from lagwise.models.fit import Fit
from lagwise.models.pretrained.effects import Effect, effects_of
from lagwise.models.pretrained.inputs import effects_on, view_of
from lagwise.models.pretrained.network import last_layer

_WORTH_SAYING = 0.1


class PretrainedFit(Fit):
    model: Any

    @cached_property
    def _batch(self) -> Batch:
        return self.model.prepared(self.batch, self.estimates)

    @cached_property
    def _series(self) -> Series:
        past = self.model.series(self._batch, 0)
        return self.model.series(self._batch, _horizon(int(past.shorts[0]), float(past.longs[0])))

    @cached_property
    def effects(self) -> dict[str, Effect]:
        """Of each regressor: its size, and a sentence."""
        return effects_of(self._batch, self._series)

    @cached_property
    def leanings(self) -> dict[str, float]:
        """The share of the coming cycle's forecast that each kind of plain forecast has."""
        series, batch = self._series, self._batch
        if batch.regressor_names:
            series = series._replace(values=effects_on(series, batch.regressors, batch.regressors[None, :0]).adjusted)
        short, long = int(series.shorts[0]), float(series.longs[0])
        view = view_of(series, np.arange(1, _horizon(short, long) + 1)[None])
        count, absent = candidates.CANDIDATES, view.step_inputs[0, :, -candidates.CANDIDATES :] > 0
        gates = np.where(absent, -np.inf, last_layer(view)[0][: len(absent), MEAN_GATES : MEAN_GATES + count])
        weights = np.exp(gates - gates.max(axis=1, keepdims=True))
        shares = (weights / weights.sum(axis=1, keepdims=True)).mean(axis=0)
        kinds = _kinds(short, long, len(batch.values), bool(batch.calendar and batch.calendar.dated))
        leanings: dict[str, float] = {}
        for (_, name), share in zip(kinds, np.add.reduceat(shares, [first for first, _ in kinds]).tolist()):
            leanings[name] = leanings.get(name, 0.0) + share
        return dict(sorted(leanings.items(), key=lambda item: -item[1]))

    def explain(self) -> str:
        main = [f"{name} ({share:.0%})" for name, share in self.leanings.items() if share >= _WORTH_SAYING]
        values = counted(int(self._batch.observed[0]), "value")
        text = f"From {values}, the forecast leans on {listed(main)}."
        if used := [name for name, effect in self.effects.items() if effect.counts]:
            text += f" It allows for {listed(used)}."
        return text

    def _details(self) -> list[str]:
        return [effect.sentence for effect in self.effects.values()]


def _horizon(short: int, long: float) -> int:
    return 4 * short if 1 < short <= 7 else min(max(round(long), 6), 400)


def _kinds(short: int, long: float, length: int, dated: bool) -> list[tuple[int, str]]:
    """Where each group of candidates starts, and what to call it for this series."""
    if short > 7 and long == 7 * short:
        near, far = "day", "week"
    elif 1 < short <= 7 and long > 100:
        near, far = "week", "year"
    else:
        near, far = f"cycle of {short}", "year" if dated else f"cycle of {long:g}"
    level = "the recent level" if short == 1 else f"the recent level with the pattern of the {near}"
    has_season = 1 < long <= length
    return [
        (
            candidates.SAME_PHASE,
            "the latest values" if short == 1 else f"the latest values at this point of the {near}",
        ),
        (candidates.RECENT, level),
        (candidates.LAST_CYCLES, f"the same point of the last {far} and those before"),
        (candidates.SEASONAL, f"the recent level with the pattern of the {far}" if has_season else level),
        (candidates.TRENDING, f"the trend with the pattern of the {far}" if has_season else "the trend"),
        (candidates.DATED, "what the same dates have done before"),
        (candidates.NOTHING, "no sales"),
    ]
