"""Complex exponential smoothing."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged
from lagwise.errors import one_of
from lagwise.kernels.smoothing.ces import A0, A1, B0, B1, ESTIMATED, HEADER, KIND, LEVEL, SIGMA, fit_ces, run_ces
from lagwise.models.contract import Model, Refusals, Replay, seasonless, too_short
from lagwise.models.distributions import Bell, Distribution
from lagwise.models.estimates import Estimates, texts_by_code
from lagwise.models.fit import Fit, Likelihood
from lagwise.models.layout import LARGEST_WHOLE, Rows

KINDS = ("none", "partial", "full")


@dataclass(frozen=True, repr=False)
class CES(Model):
    """Complex exponential smoothing, which moves smoothly between a steady level and exponential growth or decay.

    `seasonal` is "none", "partial" (an additive season) or "full" (one that can grow). By default AICc chooses.
    """

    season: int | None = None
    seasonal: Literal["none", "partial", "full"] | None = None

    def _check(self) -> None:
        one_of("seasonal", self.seasonal, None, *KINDS)

    def _refuse(self, batch: Batch) -> Refusals:
        if self.seasonal in (None, "none"):
            return too_short(self, batch, 6)
        return too_short(self, batch, 2 * batch.seasons + 4, 'use seasonal="none"') | seasonless(self, batch)

    def _check_rows(self, rows: Rows) -> None:
        seasonal = rows.whole(KIND, "kind of season", 0, len(KINDS) - 1) > 0
        rows.number(ESTIMATED, "count of estimates", 0, LARGEST_WHOLE)
        rows.require_length(HEADER + np.maximum(seasonal * rows.seasons, 1))

    def _estimate(self, batch: Batch) -> Estimates:
        kinds = np.arange(len(KINDS)) if self.seasonal is None else np.array([KINDS.index(self.seasonal)])
        rows = Ragged(*fit_ces(batch.values, batch.offsets, batch.seasons, kinds))
        return Estimates.of(rows, texts_by_code(rows.column(KIND), lambda kind: f"CES({KINDS[int(kind)]})"))

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        return Bell(*_run(estimates, batch, future.horizon)[0])

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        fitted = _run(estimates, batch, 0)[1]
        return Replay(fitted, batch.values - fitted)

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> Fit:
        return CESFit(self, estimates, batch, index)


def _run(estimates: Estimates, batch: Batch, horizon: int) -> tuple[Floats, Floats]:
    return run_ces(batch.values, batch.offsets, estimates.parameters.values, estimates.parameters.offsets, horizon)


class CESFit(Fit):
    @property
    def params(self) -> dict[str, float]:
        row = self.row.tolist()
        places = [("a0", A0), ("a1", A1), ("b0", B0), ("b1", B1)]
        smoothing = {name: row[place] for name, place in places[: 2 + int(row[KIND])]}
        return smoothing | {"initial_level": row[LEVEL], "sigma2": row[SIGMA] * row[SIGMA]}

    @property
    def likelihood(self) -> Likelihood | None:
        return Likelihood.of_errors(self.innovations, round(self.row[ESTIMATED]))

    def explain(self) -> str:
        growth = (self.params["a1"] - 1) / self.params["a0"]
        season = f", with a season of {self.season} periods" if self.row[KIND] else ""
        return (
            f"Follows a level that {'grows' if growth > 0 else 'shrinks'} by about {abs(growth):.1%} a period{season}."
        )
