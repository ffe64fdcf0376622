"""The fit of a decomposable model: its changepoints, seasons and effects."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.regressors.fourier import waves
from lagwise.data.wording import counted, listed
from lagwise.kernels.decomposable import (
    ENTRY,
    FIRST_CHANGE,
    HEAD,
    KNOTS,
    NOISE,
    ORIGIN,
    SCALE,
    SEASONS,
    SLOPE,
    SPAN,
    WAVES,
)
from lagwise.models.fit import Fit

if TYPE_CHECKING:
    from lagwise.models.decomposable.spec import Decomposable


class DecomposableFit(Fit):
    """`fitted` is the curve itself, and `update` moves along it: only a new fit bends the trend to new values."""

    model: "Decomposable"

    @cached_property
    def _pieces(self) -> tuple[Floats, dict[str, Floats], Floats, Floats]:
        """The seasons' and regressors' entries in the row, the changepoints and the coefficients."""
        names = self.model.split(self.batch.regressor_names, self.batch.regressors)[0]
        sizes = np.cumsum([HEAD, ENTRY * self.row[SEASONS], ENTRY * len(names), self.row[KNOTS]], dtype=np.int64)
        _, seasons, regressors, knots, coefficients = np.split(self.row, sizes)
        return seasons.reshape(-1, ENTRY), dict(zip(names, regressors.reshape(-1, ENTRY))), knots, coefficients

    @property
    def seasons(self) -> dict[float, Floats]:
        """The coefficients of each season's waves, in the series' units or as shares of the trend."""
        seasons, _, knots, coefficients = self._pieces
        blocks = np.split(coefficients[FIRST_CHANGE + len(knots) :], np.cumsum(seasons[:, WAVES], dtype=np.int64))
        return {
            float(period): block * (1 if multiplied else self.row[SCALE])
            for (period, count, multiplied), block in zip(seasons, blocks)
            if count
        }

    def multiplies(self, period: float) -> bool:
        return any(flag for length, _, flag in self._pieces[0] if length == period)

    @property
    def _effects(self) -> dict[str, float]:
        _, regressors, _, coefficients = self._pieces
        pairs = zip(regressors.items(), coefficients[len(coefficients) - len(regressors) :])
        return {name: float(b * (1 if shared else self.row[SCALE]) / unit) for (name, (_, unit, shared)), b in pairs}

    @property
    def _slope_unit(self) -> float:
        return float((self.row[SCALE] if self.model.capacity is None else 1) / self.row[SPAN])

    @property
    def changepoints(self) -> dict[Any, float]:
        """When the trend bends, as a date or a position, and by how much its slope changes."""
        _, _, knots, coefficients = self._pieces
        used = np.flatnonzero(coefficients[FIRST_CHANGE : FIRST_CHANGE + len(knots)])
        steps = np.round(self.row[ORIGIN] + knots[used] * self.row[SPAN]).astype(np.int64)
        times = self.batch.calendar.times(steps) if self.batch.calendar else steps.tolist()
        return dict(zip(times, (coefficients[FIRST_CHANGE + used] * self._slope_unit).tolist()))

    @property
    def params(self) -> dict[str, float]:
        """Slopes are for one period; under a capacity they are those of the logit."""
        _, _, knots, coefficients = self._pieces
        slopes = {
            "first_slope": coefficients[SLOPE],
            "last_slope": coefficients[SLOPE : FIRST_CHANGE + len(knots)].sum(),
        }
        own = {name: float(slope * self._slope_unit) for name, slope in slopes.items()}
        return own | {"sigma": float(self.row[NOISE] * self.row[SCALE])} | self._effects

    def decompose(self, first: int, regressors: Floats) -> dict[str, Floats]:
        """The parts of the curve, which add up to it, for the periods from step `first` with these regressors."""
        steps, names = first + np.arange(len(regressors)), self.batch.regressor_names
        trace = self.model.trace(self.estimates.parameters, names, steps[:1], np.array([0, len(steps)]), regressors)
        parts = {"trend": (trend := trace.trend(trace.line))}
        for period, coefficients in self.seasons.items():
            season = waves(steps, period, len(coefficients)) @ coefficients
            parts[f"season_{period:g}"] = season * trend if self.multiplies(period) else season
        for name, (centre, _, flag) in self._pieces[1].items():
            parts[name] = self._effects[name] * (regressors[:, names.index(name)] - centre) * (trend if flag else 1)
        return parts

    @property
    def components(self) -> dict[str, Floats]:
        return self.decompose(int(self.batch.starts[0]), self.batch.regressors) | {"remainder": self.residuals}

    def explain(self) -> str:
        shape = "level" if self.model.growth == "flat" else "straight" if self.model.capacity is None else "saturating"
        bends = f" with {counted(len(self.changepoints), 'bend')}" if self.changepoints else ""
        parts = [f"a season of {period:g} periods" for period in self.seasons]
        parts += [f"the effect of {name}" for name in self._effects]
        return f"The series is a {shape} trend{bends}" + (f", with {listed(parts)}." if parts else ".")

    def _details(self) -> list[str]:
        changes = [f"slope changes by {change:+.4g} at {time}" for time, change in self.changepoints.items()]
        return [*super()._details(), "", *changes] if changes else super()._details()

    def plot_components(self) -> Any:
        """Draw the trend with its changepoints, one cycle of each season, and the effects. Return the figure."""
        from lagwise.report.plots.decomposable import plot_decomposable

        return plot_decomposable(self)
