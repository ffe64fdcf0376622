"""The Theta method."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged
from lagwise.errors import one_of
from lagwise.kernels.theta import ALPHA, HEADER, LEVEL, RELATIVE, SHARE, SIGMA, SLOPE, fit_thetas, run_thetas
from lagwise.models.contract import Model, Refusals, Replay, too_short
from lagwise.models.distributions import Bell, Distribution
from lagwise.models.estimates import Estimates
from lagwise.models.fit import Fit
from lagwise.models.layout import Rows

METHODS = {"standard": "Theta", "optimized": "Optimized Theta", "dynamic": "Dynamic optimized Theta"}
SEASON_SHRINKAGE = 1.5


@dataclass(frozen=True, repr=False)
class Theta(Model):
    """Simple smoothing plus a part of the long-run trend, on the seasonally adjusted series.

    The standard method takes half the trend, as R's thetaf does; "optimized" estimates that share; "dynamic" also
    refits the trend at every step. `shrink_season=True` keeps the part of the seasonal pattern that stands out from
    the noise, in place of a test that keeps all of it or none.
    """

    season: int | None = None
    method: Literal["standard", "optimized", "dynamic"] = "standard"
    shrink_season: bool = False

    def _check(self) -> None:
        one_of("method", self.method, *METHODS)

    def _refuse(self, batch: Batch) -> Refusals:
        return too_short(self, batch, 6 if self.method == "dynamic" else 3 + (self.method == "optimized"))

    def _check_rows(self, rows: Rows) -> None:
        rows.where(rows.lengths != HEADER + rows.seasons).require_length(HEADER)

    def _estimate(self, batch: Batch) -> Estimates:
        shrinkage = SEASON_SHRINKAGE if self.shrink_season else 0.0
        rows = fit_thetas(batch.values, batch.offsets, batch.seasons, list(METHODS).index(self.method), shrinkage)
        return Estimates.of(Ragged(*rows), METHODS[self.method])

    def _run(self, estimates: Estimates, batch: Batch, horizon: int) -> tuple[Floats, Floats]:
        rows, method = estimates.parameters, list(METHODS).index(self.method)
        return run_thetas(batch.values, batch.offsets, rows.values, rows.offsets, horizon, method)

    def _predict(self, estimates: Estimates, batch: Batch, future: Future) -> Distribution:
        point, deviation = self._run(estimates, batch, future.horizon)[0]
        return Bell(
            point, deviation, np.where(np.arange(future.horizon), estimates.parameters.column(ALPHA)[:, None], 1.0)
        )

    def _replay(self, estimates: Estimates, batch: Batch) -> Replay:
        return Replay(*self._run(estimates, batch, 0)[1])

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> Fit:
        return ThetaFit(self, estimates, batch, index)


class ThetaFit(Fit):
    @property
    def params(self) -> dict[str, float]:
        row = self.row.tolist()
        params = {"alpha": row[ALPHA], "theta": 1 / (1 - row[SHARE]) if row[SHARE] < 1 else math.inf}
        drift = {} if math.isnan(row[SLOPE]) else {"drift": row[SHARE] * row[SLOPE]}
        return params | drift | {"initial_level": row[LEVEL], "sigma2": row[SIGMA] * row[SIGMA]}

    @property
    def components(self) -> dict[str, Floats]:
        if len(self.row) == HEADER:
            return {}
        phases = (np.arange(len(self.y)) - self.batch.leading_gaps()[0]) % self.season
        return {"season": self.row[HEADER:][phases]}

    def explain(self) -> str:
        kind = "proportional" if self.row[RELATIVE] else "fixed"
        season = f", with a {kind} season of {self.season} periods" if len(self.row) > HEADER else ""
        return f"Follows the recent level and carries on {self.row[SHARE]:.0%} of the long-run trend{season}."
