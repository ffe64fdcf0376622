"""The equations of a vector autoregression: least squares, the choice of lags, and the recursions.

Everything here is in standard units, each series and term less its centre and over its scale.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from lagwise.arrays import Floats, Ints
from lagwise.kernels.var.recursions import filter_system, propagate
from lagwise.kernels.var.regression import back_substitute, triangulate

CRITERIA = ("aic", "hq", "bic", "fpe")
LAGS, OBSERVATIONS, ORIGIN, COUNTS = range(4)  # ORIGIN is the first calendar step


class DependentColumnError(Exception):
    """Column `column` of [terms, lag 1, ..., lag p, series] is a combination of those before it."""

    def __init__(self, column: int) -> None:
        self.column = column


@dataclass(frozen=True)
class System:
    centre: Floats  # of the terms, then of the series
    scale: Floats
    coefficients: Floats  # (series, terms + series * p)
    covariance: Floats  # of the errors, corrected for degrees of freedom
    root: Floats  # inv(Z'Z) = root @ root.T
    criteria: Floats  # (lags tried, CRITERIA), in the user's units; the FPE as a logarithm
    own: Floats  # for each regressor, 1 if every series has its own values
    counts: Floats  # the COUNTS above

    def pack(self) -> Floats:
        """Each array's rows and columns, with -1 for those of a vector, and then the arrays."""
        arrays = vars(self).values()
        shapes = [size for array in arrays for size in (*array.shape, -1)[:2]]
        return np.concatenate([shapes, *arrays], axis=None)

    @classmethod
    def unpack(cls, packed: Floats) -> Self:
        packed = packed if packed.flags.writeable else packed.copy()
        arrays, at = [], 2 * len(cls.__dataclass_fields__)
        for rows, columns in packed[:at].astype(np.int64).reshape(-1, 2).tolist():
            array = packed[at : at + rows * abs(columns)]
            arrays.append(array if columns < 0 else array.reshape(rows, columns))
            at += array.size
        return cls(*arrays)

    @classmethod
    def is_packed(cls, packed: Floats, deterministic: int, regressors: int) -> bool:
        """Whether these numbers are a whole system with that many deterministic terms and regressors."""
        shapes = packed[: 2 * len(cls.__dataclass_fields__)]
        if len(shapes) == len(packed) or not ((shapes == np.floor(shapes)) & (np.abs(shapes) < len(packed))).all():
            return False
        heights, widths = shapes.reshape(-1, 2).T
        if heights.min() < 0 or len(shapes) + heights @ np.abs(widths) != len(packed):
            return False
        system = cls.unpack(packed)
        if system.counts.shape != (COUNTS,) or not np.isfinite(system.counts).all() or abs(system.origin) >= 2**62:
            return False
        k, separate = system.k, np.count_nonzero(system.own)
        terms = deterministic + regressors + (k - 1) * separate
        size = terms + k * system.p
        return (
            k > 0
            and system.p >= 0
            and system.own.shape == (regressors,)
            and system.centre.shape == system.scale.shape == (terms + k,)
            and system.coefficients.shape == (k, size)
            and system.covariance.shape == (k, k)
            and system.root.shape == (size, size)
            and system.criteria.shape[1:] == (len(CRITERIA),)
        )

    @property
    def k(self) -> int:
        return len(self.covariance)

    @property
    def p(self) -> int:
        return int(self.counts[LAGS])

    @property
    def observations(self) -> int:
        return int(self.counts[OBSERVATIONS])

    @property
    def origin(self) -> int:
        return int(self.counts[ORIGIN])

    @property
    def terms(self) -> int:
        """How many columns come before the lags: the deterministic terms and the regressors."""
        return len(self.centre) - self.k

    @property
    def units(self) -> Floats:
        return self.scale[self.terms :]

    @property
    def freedom(self) -> int:
        return self.observations - self.coefficients.shape[1]

    @property
    def lags(self) -> Floats:
        """(series, series * max(p, 1)), as the kernels take them."""
        return np.ascontiguousarray(self.coefficients[:, self.terms :]) if self.p else np.zeros((self.k, self.k))

    @property
    def roots(self) -> Floats:
        """The moduli of the companion matrix's eigenvalues, largest first."""
        companion = np.eye(self.lags.shape[1], k=-self.k)
        companion[: self.k] = self.lags
        return np.sort(np.abs(np.linalg.eigvals(companion)))[::-1][: self.k * self.p]

    @property
    def stable(self) -> bool:
        """An arbitrary shock that dies away shows it without the eigenvalues, which cost far more."""
        path = np.zeros((1, 100 + 20 * self.p, self.k))
        path[0, 0] = np.sin(np.arange(1, self.k + 1))
        propagate(self.lags, path, 0)
        return bool(np.abs(path[0, -self.p - 1 :]).max() < 1e-8 or self.roots[0] < 1)

    def responses(self, horizon: int, order: Ints | None = None, orthogonal: bool = True) -> Floats:
        """[step, response, impulse] for steps 0 to `horizon`. An orthogonal shock moves no earlier series at once."""
        impulses = np.zeros((self.k, horizon + 1, self.k))
        if orthogonal:
            order = np.arange(self.k) if order is None else order
            impulses[:, 0][np.ix_(order, order)] = np.linalg.cholesky(self.covariance[np.ix_(order, order)]).T
        else:
            impulses[:, 0] = np.diag(1 / self.units)
        return self.run(impulses).transpose(1, 2, 0)

    def standard(self, terms: Floats, y: Floats) -> tuple[Floats, Floats]:
        d = self.terms
        return (terms - self.centre[:d]) / self.scale[:d], np.ascontiguousarray((y - self.centre[d:]) / self.units)

    def filter(self, terms: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Each period's mean and deviation given the earlier ones. This method alone works in the user's units."""
        terms, y = self.standard(terms, y)
        drive = np.nan_to_num(terms) @ self.coefficients[:, : self.terms].T
        mean, variance = drive.copy(), np.tile(self.covariance.diagonal(), (len(y), 1))
        mean[: self.p] = np.nan
        filter_system(y, drive, self.lags, self.covariance, mean, variance)
        with np.errstate(over="ignore", invalid="ignore"):  # an explosive system, far ahead
            return self.centre[self.terms :] + self.units * mean, self.units * np.sqrt(variance)

    def run(self, inputs: Floats, first: int = 0) -> Floats:
        """The paths that inputs (paths, time, series) cause, the first periods being given."""
        paths = np.array(inputs, order="C")
        propagate(self.lags, paths, first)
        return paths


def triangle(rows: Floats, k: int, p: int) -> tuple[Floats, int, int]:
    """`triangulate` for rows of terms and then k series: R, the periods used and the first dependent column."""
    factor = np.zeros((len(rows) + k * p, len(rows) + k * p))
    return factor, *triangulate(rows, k, p, factor)


def solve(rows: Floats, k: int, p: int) -> tuple[Floats, Floats, Floats, int]:
    """Least squares: the coefficients, the errors' covariance, the root of inv(Z'Z), and the periods used."""
    factor, used, dependent = triangle(rows, k, p)
    m = len(factor) - k
    if dependent < (m + k if k > 1 else m):  # one series may well be fitted exactly
        raise DependentColumnError(dependent)
    results = np.zeros((k, m)), np.zeros((k, k)), np.zeros((m, m))
    back_substitute(factor, used, *results)
    return *results, used


def lag_criteria(rows: Floats, most: int, units: Floats) -> Floats:
    """The criteria of 1 to `most` lags on the same periods, all from one QR (Lütkepohl 2005, section 4.3).

    The table stops before an order whose lags are collinear.
    """
    k, d = len(units), len(rows) - len(units)
    factor, n, dependent = triangle(rows, k, most)
    sizes = d + k * np.arange(1, min(most, max((dependent - d) // k, 1)) + 1)
    products = np.array([factor[m:, -k:].T @ factor[m:, -k:] for m in sizes])
    fit = np.linalg.slogdet(products / n + 1e-30 * np.eye(k))[1] + 2 * np.log(units).sum()
    penalties = 2.0, 2 * math.log(math.log(n)), math.log(n)
    final_prediction = fit + k * np.log((n + sizes) / (n - sizes))
    return np.column_stack([*(fit + penalty * k * sizes / n for penalty in penalties), final_prediction])
