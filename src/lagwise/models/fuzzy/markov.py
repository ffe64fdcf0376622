"""The first-order fuzzy Markov model."""

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.batch import Batch
from lagwise.errors import InputError, whole_number
from lagwise.kernels.fuzzy.markov import LOWS, RELATION, STEPS, Markov
from lagwise.models.estimates import Estimates
from lagwise.models.fuzzy.base import MAX_CELLS, FuzzyFit, FuzzyModel, Matrices, Plan, number_labels


@dataclass(frozen=True, repr=False)
class FuzzyMarkov(FuzzyModel):
    """Fuzzy Markov: how strongly each level of each series has led to each level of the target one period later."""

    nodes: int = 5

    def _check(self) -> None:
        super()._check()
        whole_number("nodes", self.nodes, 2, 1000)

    def _plan(self, regressors: int) -> Plan:
        width = regressors + 1
        cells = (width * self.nodes) ** 2
        if cells > MAX_CELLS:
            raise InputError(
                f"{width} series with {self.nodes} nodes each make a relation matrix of {cells:,} entries, "
                f"but the limit is {MAX_CELLS:,}. Use fewer nodes or regressors."
            )
        return Plan(Markov(self.nodes), RELATION * width + cells, reach=1, sets=self.nodes)

    def view(self, estimates: Estimates, batch: Batch, index: int = 0) -> "MarkovFit":
        return MarkovFit(self, estimates, batch, index)


class MarkovFit(FuzzyFit):
    model: FuzzyMarkov

    @property
    def grids(self) -> dict[str, Floats]:
        """The nodes of each series."""
        blocks = self._learnt[: RELATION * len(self.series_names)].reshape(RELATION, -1, 1)
        return dict(zip(self.series_names, blocks[LOWS] + blocks[STEPS] * np.arange(self.model.nodes)))

    @property
    def centres(self) -> Floats:
        return self.grids[self.series_names[-1]]

    @property
    def relation(self) -> Floats:
        """From the nodes of all series (rows) to the same one period later (columns), with the target's last."""
        width = len(self.series_names)
        return self._learnt[RELATION * width :].reshape(width * self.model.nodes, -1).copy()

    @property
    def params(self) -> dict[str, float]:
        ends = (("lowest", 0), ("highest", -1))
        return {f"{end} {name}": float(grid[at]) for name, grid in self.grids.items() for end, at in ends}

    def _matrices(self) -> Matrices:
        names = [f"{name} {label}" for name, grid in self.grids.items() for label in number_labels(grid)]
        return {"Relation matrix": (self.relation, names, names)}
