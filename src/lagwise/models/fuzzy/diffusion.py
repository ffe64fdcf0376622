"""The multivariate normal information diffusion model of Xue, Li and Fu."""

from dataclasses import dataclass
from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from lagwise.arrays import Bools, Floats, Ints, Texts
from lagwise.data.batch import Batch, Future
from lagwise.data.ragged import Ragged
from lagwise.errors import InputError, one_of, whole_number
from lagwise.kernels.fuzzy.diffusion import (
    FACTOR,
    FACTORS,
    GIVEN,
    GRID_FIELDS,
    GRIDS,
    HIGH,
    LOW,
    STEP,
    Diffusion,
    H,
    first_cell,
    grid_place,
)
from lagwise.kernels.fuzzy.sets import TIE
from lagwise.models.contract import Refusals
from lagwise.models.distributions import Distribution
from lagwise.models.estimates import Estimates, texts_by_code
from lagwise.models.fuzzy.base import (
    DIFFERENCED,
    HEADER,
    MAX_CELLS,
    FuzzyFit,
    FuzzyForecast,
    FuzzyModel,
    Matrices,
    Plan,
    number_labels,
    series_names,
)

RULES = ("nearness", "average_distance", "mise", "cv")  # in the kernel's order
MAX_LAG = 10_000
MAX_WORK = 200_000_000  # values times entries of the matrix, summed over the folds of h="cv"


@dataclass(frozen=True, repr=False)
class NormalDiffusion(FuzzyModel):
    """Normal information diffusion: each past case is spread over its neighbours, so that few cases fill a rule table.

    The inputs are the regressors at each of `lags` (a count, or the lags themselves), and the target's own past if
    there are no regressors or `own_lags` is set. Each has `nodes` grid points. `h` is the width of the spread: a rule,
    a number, or a number for each regressor and then the target. `bounds` gives the grids' ends in that order.
    """

    lags: int | tuple[int, ...] = 1
    nodes: int = 5
    h: str | float | tuple[float, ...] = "nearness"
    normalize: str = "column"
    own_lags: bool = False
    bounds: tuple[tuple[float, float] | None, ...] | None = None

    def _check(self) -> None:
        super()._check()
        for lag in self.lags if isinstance(self.lags, tuple) and self.lags else (self.lags,):
            whole_number("lags", lag, 1, MAX_LAG)
        whole_number("nodes", self.nodes, 2, 1000)
        one_of("normalize", self.normalize, "column", "row")
        one_of("own_lags", self.own_lags, True, False)
        widths = self.h if isinstance(self.h, tuple) and self.h else (self.h,)
        if self.h not in RULES and not all(isinstance(h, Real) and 0 < float(h) < np.inf for h in widths):
            raise InputError(f"h must be above zero, or one of {', '.join(map(repr, RULES))}, but it is {self.h!r}.")
        self._grid_ends()

    def _grid_ends(self) -> list[tuple[float, float]]:
        """A single (lowest, highest) is the target's."""
        bounds: Any = self.bounds
        if not isinstance(bounds, tuple) or not bounds or isinstance(bounds[0], Real):
            bounds = (bounds,)
        return [(np.nan, np.nan) if pair is None else self._bounds("bounds", pair) for pair in bounds]

    def _in_levels(self) -> bool:
        return self.bounds is not None

    def _shortest_lag(self) -> int:
        return min(self.lags) if isinstance(self.lags, tuple) else 1

    def _variables(self, regressors: int) -> tuple[Ints, Ints]:
        """The series and the lag of each input, and then of the target."""
        lags = sorted(set(self.lags)) if isinstance(self.lags, tuple) else range(1, self.lags + 1)
        inputs = list(product(range(regressors + (self.own_lags or not regressors)), lags))
        if self.nodes ** (len(inputs) + 1) > MAX_CELLS:
            raise InputError(
                f"{len(inputs)} inputs and the target, with {self.nodes} nodes each, make a relation matrix of "
                f"{self.nodes}^{len(inputs) + 1} entries, but the limit is {MAX_CELLS:,}. "
                "Use fewer nodes, lags or regressors."
            )
        columns, lagged = np.array([*inputs, (regressors, 0)], np.int64).T.copy()
        return columns, lagged

    def _given(self, width: int) -> Floats:
        given = np.full((width, GRID_FIELDS), np.nan)
        ends = self._grid_ends()
        for name, values in (("bounds", ends), ("h", self.h if isinstance(self.h, tuple) else ())):
            if len(values) not in (0, 1, width):
                raise InputError(
                    f"{name} has {len(values)} entries, but needs {width}: one for each regressor, then the target's."
                )
        given[-len(ends) :, [LOW, HIGH]] = ends
        given[:, H] = np.nan if isinstance(self.h, str) else self.h
        return given

    def _plan(self, regressors: int) -> Plan:
        columns, lags = self._variables(regressors)
        cells = self.nodes ** len(lags)
        engine = Diffusion(
            columns=columns,
            lags=lags,
            nodes=self.nodes,
            cells=cells,
            rule=RULES.index(self.h) if self.h in RULES else GIVEN,
            by_row=self.normalize == "row",
            given=self._given(regressors + 1),
        )
        return Plan(engine, first_cell(len(lags)) + 2 * cells, reach=int(lags.max()), sets=self.nodes)

    def _refuse(self, batch: Batch) -> Refusals:
        cells = self.nodes ** len(self._variables(len(batch.regressor_names))[0])
        most = int(np.sqrt(MAX_WORK / cells / len(FACTORS))) if self.h == "cv" else MAX_WORK // cells
        observed = batch.observed
        other_cure = ", or another h" if self.h == "cv" else ""
        return super()._refuse(batch) | {
            int(i): f"With a relation matrix of {cells:,} entries, {self!r} takes at most {most:,} values, but the "
            f"series has {observed[i]:,}. Use its latest values, or fewer nodes{other_cure}."
            for i in np.flatnonzero(observed > most)
        }

    def _input_names(self, batch: Batch) -> list[str]:
        columns, lags = self._variables(len(batch.regressor_names))
        return [f"{series_names(batch)[column]}[t-{lag}]" for column, lag in zip(columns[:-1], lags)]

    def _outside(self, inputs: Floats, lows: Floats, steps: Floats) -> Bools:
        middle = (self.nodes - 1) / 2
        return (steps > 0) & (np.abs(inputs - lows - middle * steps) > (middle + TIE) * steps)

    def _notes(self, rows: Ragged, batch: Batch) -> Texts:
        """Name the inputs of the first forecast that lie off their grids."""
        columns, lags = self._variables(len(batch.regressor_names))
        table, inputs, starts = self._table(batch), np.arange(len(lags) - 1), batch.offsets[:-1, None]
        at = np.maximum(batch.offsets[1:, None] - lags[:-1], starts)
        before = np.where(rows.column(DIFFERENCED)[:, None] > 0, table[np.maximum(at - 1, starts), columns[:-1]], 0)
        grids = rows.offsets[:-1, None] + HEADER + inputs
        lows, steps = (rows.values[grids + grid_place(field, 0, len(lags))] for field in (LOW, STEP))
        outside = self._outside(table[at, columns[:-1]] - before, lows, steps)
        names = self._input_names(batch)

        def describe(code: int) -> str:
            clipped = ", ".join(name for bit, name in enumerate(names) if code >> bit & 1)
            return clipped and f"The first forecast after fitting clips {clipped} to the range that was learnt."

        return texts_by_code(outside @ (1 << inputs), describe)

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "DiffusionFit":
        return DiffusionFit(self, estimates, batch, index)


class DiffusionFit(FuzzyFit):
    model: NormalDiffusion

    @property
    def variables(self) -> list[str]:
        """The inputs, and then the target."""
        return [*self.model._input_names(self.batch), self.series_names[-1]]

    @property
    def _settings(self) -> Floats:
        """The lowest nodes, the steps and the coefficients h."""
        return self._learnt[GRIDS : first_cell(len(self.variables))].reshape(GRID_FIELDS, -1)

    @property
    def grids(self) -> dict[str, Floats]:
        """The nodes of each variable. A constant has one."""
        nodes = np.arange(self.model.nodes)
        return {
            name: low + step * nodes[: None if step else 1]
            for name, (low, step, _) in zip(self.variables, self._settings.T)
        }

    @property
    def centres(self) -> Floats:
        return self.grids[self.variables[-1]]

    @property
    def h(self) -> Floats:
        """The diffusion coefficient of each of `variables`."""
        return self._settings[H].copy()

    def _matrix(self, which: int) -> Floats:
        logs = self._learnt[GRIDS + self._settings.size :].reshape(2, *[self.model.nodes] * len(self.variables))[which]
        return np.exp(logs[tuple(slice(len(grid)) for grid in self.grids.values())]).reshape(-1, len(self.centres))

    @property
    def information(self) -> Floats:
        """Q: a row for each combination of input nodes, the last input's changing fastest; a column a target node."""
        return self._matrix(0)

    @property
    def relation(self) -> Floats:
        """R: the information matrix, scaled so that each column (or row) peaks at 1."""
        return self._matrix(1)

    @property
    def params(self) -> dict[str, float]:
        factor = {"factor on h": float(self._learnt[FACTOR])} if self.model.h == "cv" else {}
        return {f"h {name}": float(h) for name, h in zip(self.variables, self.h)} | factor

    def _matrices(self) -> Matrices:
        *inputs, targets = map(number_labels, self.grids.values())
        cells = [", ".join(cell) for cell in product(*inputs)]
        by = f"\nrows: {', '.join(self.variables[:-1])}"
        return {
            f"Information matrix Q{by}": (self.information, cells, targets),
            f"Relation matrix R{by}": (self.relation, cells, targets),
        }

    def _forecast(self, distribution: Distribution, future: Future) -> "DiffusionForecast":
        return DiffusionForecast(self, distribution, future)


class DiffusionForecast(FuzzyForecast):
    fit: DiffusionFit

    @property
    def clipped(self) -> dict[str, Bools]:
        """For each input, the steps at which it lay off its grid and was moved to the nearest end."""
        fit, z = self.fit, self._trace[2]
        columns, lags = fit.model._variables(len(fit.batch.regressor_names))
        inputs = z[np.arange(-len(self.point), 0)[:, None] - lags[:-1], columns[:-1]]
        return dict(zip(fit.variables, fit.model._outside(inputs, *fit._settings[[LOW, STEP], :-1]).T))
