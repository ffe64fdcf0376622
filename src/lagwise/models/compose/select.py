"""Choosing among models by backtest, series by series."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.batch import Batch
from lagwise.errors import MAX_HORIZON, one_of, whole_number
from lagwise.models.compose.combination import Ensemble, EnsembleFit, check_members, numbered
from lagwise.models.compose.composite import Fitter
from lagwise.models.contract import Model
from lagwise.models.estimates import Estimates, join_notes, texts
from lagwise.models.layout import Rows
from lagwise.models.rolling import origins, rolling_errors


def comparable_scores(errors: Floats, power: int = 1) -> Floats:
    """From (models, windows, series, horizon) errors, each model's MAE or RMSE on each series: (models, series).

    Models are scored on the points that all of them forecast; one that forecast none of a series gets infinity there.
    """
    finite = np.isfinite(errors)
    takes_part = finite.any(axis=(1, 3), keepdims=True)
    shared = (finite | ~takes_part).all(axis=0) & finite
    sizes, counts = np.abs(np.where(shared, errors, 0.0)), shared.sum(axis=(1, 3))
    by_series = np.ascontiguousarray(sizes.transpose(0, 2, 1, 3)).reshape(*counts.shape, -1)
    totals = (np.add if power == 1 else np.hypot).accumulate(by_series, axis=2)[
        :, :, -1
    ]  # in order, so padding is inert
    return np.where(counts > 0, totals / np.maximum(counts, 1) ** (1 / power), np.inf)


@dataclass(frozen=True, repr=False)
class Select(Ensemble):
    """For each series, the model that forecast it best in a backtest on its own history.

    The backtest has `windows` origins, `horizon` steps apart. If a series is too short for it, the first model in the
    list that can be fitted is used.
    """

    models: Sequence[Model]
    horizon: int = 6
    windows: int = 3
    metric: Literal["mae", "rmse"] = "mae"

    def _check(self) -> None:
        check_members(self.models)
        whole_number("horizon", self.horizon, 1, MAX_HORIZON)
        whole_number("windows", self.windows, 1, 1000)
        one_of("metric", self.metric, "mae", "rmse")

    @property
    def parts(self) -> dict[str, Model]:
        return numbered(self.models)

    def _scores(self, batch: Batch) -> Floats:
        cuts = origins(batch, self.horizon, self.windows, self.horizon)
        errors = np.array([rolling_errors(model, batch, cuts, self.horizon) for model in self.models])
        return comparable_scores(errors, 2 if self.metric == "rmse" else 1)

    def _check_rows(self, rows: Rows) -> None:
        rows.require_length(2 * len(self.models))  # the weights, and then the scores
        super()._check_rows(rows)

    def _compose(self, batch: Batch, fitter: Fitter) -> Estimates:
        scores = (
            self._scores(batch) if fitter.kept is None else fitter.kept.parameters.matrix()[:, len(self.models) :].T
        )
        ranked, series = np.argsort(scores, axis=0, kind="stable"), np.arange(len(batch))
        wanted = np.zeros_like(scores)
        wanted[ranked[0], series] = 1
        if self.joint:
            wanted[:] = 1
        parts, weights, notes = self._fit_members(batch, wanted, fitter)
        if (lost := ~weights.any(axis=0)).any():  # the winner cannot take the whole series, so the others get a turn
            wanted[:, lost] = 1
            parts, weights, notes = self._fit_members(batch, wanted, fitter)
        winners = ranked[np.take_along_axis(weights > 0, ranked, 0).argmax(axis=0), series]
        labels = np.array([part.labels for part in parts])[winners, series]
        failed, chosen = weights.sum(axis=0) == 0, np.eye(len(self.models))[winners]
        untested = texts(len(batch))
        untested[np.isinf(scores).all(axis=0) & ~failed] = (
            "Too short for a backtest: this is the first model that fits."
        )
        return Estimates.of(np.column_stack([chosen, scores.T]), labels, join_notes(notes, untested), failed, parts)

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "SelectFit":
        return SelectFit(self, estimates, batch, index)


class SelectFit(EnsembleFit):
    model: Select

    @property
    def scores(self) -> dict[str, float]:
        """Each candidate's backtest error; infinite if it made no forecast."""
        return dict(zip(map(repr, self.model.models), self.row[len(self.model.models) :].tolist()))

    @property
    def params(self) -> dict[str, float]:
        return self.fits[0].params

    def _details(self) -> list[str]:
        scores = [f"{score:12.6g}  {name}" for name, score in sorted(self.scores.items(), key=lambda item: item[1])]
        return [f"Backtest {self.model.metric.upper()}:", *scores, "", *self.fits[0]._details()]
