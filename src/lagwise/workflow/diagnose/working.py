"""The series as the tests see it: transformed, differenced, and net of its regressors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.batch import Batch
from lagwise.stats.decomposition import stl
from lagwise.stats.samples import closed_up
from lagwise.stats.transforms import box_cox

LEAST_VALUES = 8  # below this, no test or correlogram means anything
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Working:
    batch: Batch
    season: int
    lam: float | None = None
    d: int = 0
    D: int = 0

    def differenced(self, d: int = 0, D: int = 0) -> Self:
        return replace(self, d=self.d + d, D=self.D + D) if d or D else self

    @cached_property
    def levels(self) -> Floats:
        return self.batch.values if self.lam is None else box_cox(self.batch.values, self.lam)

    @cached_property
    def values(self) -> Floats:
        """Regressors are differenced first, because a regression between wandering series is spurious."""
        columns = np.column_stack([self.levels, self.batch.regressors])
        for lag in [self.season] * self.D + [1] * self.d:
            columns = columns[lag:] - columns[:-lag]
        values, known = columns[:, 0].copy(), ~np.isnan(columns).any(axis=1)
        if columns.shape[1] > 1 and known.any():
            centred = columns - columns[known].mean(axis=0)
            sizes = np.abs(centred[known, 1:]).max(axis=0)
            regressors = centred[:, 1:] / np.where(sizes > 0, sizes, 1.0)
            values -= regressors @ np.linalg.lstsq(regressors[known], centred[known, 0])[0]
        return values

    @cached_property
    def present(self) -> Floats:
        return closed_up(self.values)

    @property
    def count(self) -> int:
        return len(self.present)

    @cached_property
    def spread(self) -> float:
        """The standard deviation, and 0 where only rounding is left."""
        return self.spread_of(self.present)

    def spread_of(self, values: Floats) -> float:
        size = float(np.ptp(values)) if len(values) else 0.0
        return size * float(np.std(values / size)) if size > _ROUNDING * np.nanmax(np.abs(self.levels)) else 0.0

    @property
    def is_shifted(self) -> bool:
        """Whether the mean is further from zero than rounding."""
        return self.count > 0 and self.spread_of(np.array([0.0, self.present.mean()])) > 0

    @property
    def testable(self) -> bool:
        return self.count >= LEAST_VALUES and self.spread > 0

    @cached_property
    def strength(self) -> float | None:
        """Of the season, from 0 to 1. None without one."""
        return stl(self.values, self.season).seasonal_strength if self.season > 1 and self.testable else None

    @property
    def name(self) -> str:
        """Such as "log + seasonal difference"."""
        times = ("", "{}difference", "two {}differences", "three {}differences")
        parts = [
            scale_name(self.lam) * (self.lam is not None),
            times[self.D].format("seasonal "),
            times[self.d].format(""),
        ]
        return " + ".join(filter(None, parts)) or "as given"


def scale_name(lam: float | None) -> str:
    return {None: "no transform", 0.0: "log", 0.5: "square root"}.get(lam) or f"Box-Cox {lam:g}"
