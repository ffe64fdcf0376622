"""Making forecasts of series and of their totals agree (Wickramasuriya, Athanasopoulos and Hyndman 2019).

With A the matrix of sums, the constraint is C y = 0 for C = [I, -A], and the forecasts move by -W C' (C W C')^-1 C y.
W is diagonal, or for MinT diagonal plus a product of residuals, so nothing of series by series is ever formed.
"""

import numpy as np

from lagwise.arrays import Bools, Floats
from lagwise.data.batch import Batch
from lagwise.workflow.totals.tree import Tree

METHODS = ("scaled", "bottom-up", "top-down", "ols", "structural", "wls", "mint")
NEED_RESIDUALS = ("wls", "mint")
SCALE_POWER = 0.75  # chosen on validation windows by benchmarks/hierarchies.py
_RECENT = 100  # periods, from which a series' scale is taken


def reconciled(
    tree: Tree, method: str, base: Floats, history: Batch, fixed: Bools, residuals: Floats | None = None
) -> Floats:
    """The series' new points, from the `base` ones of the totals and then the series.

    `history` and `residuals` (NaN where unknown) are in that order too. The `fixed` series stay as they are, and a
    total with no forecast of its own is passed over.
    """
    totals, series = base[: tree.totals], np.nan_to_num(base[tree.totals :])
    if method == "bottom-up":
        return series
    if method == "top-down":
        sizes = history.reduce(np.add, np.nan_to_num(history.values))[tree.totals :] * ~fixed
        if not (np.isfinite(totals[0]).all() and sizes.sum()):
            return series
        return np.where(fixed[:, None], series, np.outer(sizes / sizes.sum(), totals[0] - series[fixed].sum(axis=0)))
    variances, factors = _weights(tree, method, history, residuals)
    variances[tree.totals :][fixed] = factors[tree.totals :][fixed] = 0.0
    used = np.flatnonzero(np.isfinite(totals).all(axis=1))
    if not len(used):
        return series
    sums = tree.sums[used]
    gaps = totals[used] - sums @ series
    return series + _share_out(
        sums, gaps, variances[used], variances[tree.totals :], factors[used], factors[tree.totals :]
    )


def _share_out(
    sums: Floats, gaps: Floats, of_totals: Floats, of_series: Floats, total_factors: Floats, series_factors: Floats
) -> Floats:
    """How far each series moves, for W = diag(variances) + factors @ factors.T, by Woodbury's identity."""
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import splu

    system = sums @ diags_array(of_series) @ sums.T
    system += diags_array(of_totals + 1e-10 * system.diagonal() + 1e-300)
    options = {"SymmetricMode": True}
    solve = splu(system.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options=options).solve
    prices, loadings = solve(gaps), total_factors - sums @ series_factors
    if loadings.shape[1]:
        solved = solve(loadings)
        prices -= solved @ np.linalg.solve(np.eye(loadings.shape[1]) + loadings.T @ solved, loadings.T @ prices)
    return of_series[:, None] * (sums.T @ prices) - series_factors @ (loadings.T @ prices)


def _weights(tree: Tree, method: str, history: Batch, residuals: Floats | None) -> tuple[Floats, Floats]:
    no_factors = np.empty((len(history), 0))
    if method == "ols":
        return np.ones(len(history)), no_factors
    if method == "structural":
        return tree.with_totals(np.ones(len(history) - tree.totals)), no_factors
    if method == "scaled":
        scales = _scales(history)
        return (scales / max(scales.max(), 1e-300)) ** SCALE_POWER, no_factors
    assert residuals is not None
    counts = np.maximum(np.isfinite(residuals).sum(axis=1), 1)
    errors = np.nan_to_num(residuals) / np.sqrt(counts)[:, None]
    errors = errors[:, errors.any(axis=0)] / max(np.abs(errors).max(initial=0.0), 1e-300)
    variances = np.einsum("st,st->s", errors, errors)
    if method == "wls":
        return variances, no_factors
    shrinkage = _shrinkage(errors / np.sqrt(np.maximum(variances, 1e-300))[:, None])
    return shrinkage * variances, np.sqrt(1 - shrinkage) * errors


def _shrinkage(units: Floats) -> float:
    """Schäfer and Strimmer's (2005) share for the diagonal, from residuals whose rows have unit length."""
    periods, squares = units.shape[1], units**2
    correlations = np.sum((units.T @ units) ** 2) - np.sum(squares.sum(axis=1) ** 2)  # their squares, off the diagonal
    products = np.sum(squares.sum(axis=0) ** 2) - np.sum(squares**2)
    if periods < 2 or correlations <= 0:
        return 1.0
    return float(np.clip((periods * products - correlations) / (periods - 1) / correlations, 1e-6, 1))


def _scales(batch: Batch) -> Floats:
    """The mean error of naive or of seasonal naive over the latest periods, whichever is less."""
    lengths = np.minimum(batch.lengths, _RECENT)
    rows, firsts = batch.last_rows(lengths), np.repeat(batch.offsets[:-1], lengths)
    owners, errors = np.repeat(np.arange(len(batch)), lengths), []
    for lag in (1, np.repeat(np.maximum(batch.seasons, 1), lengths)):
        changes = np.abs(batch.values[rows] - batch.values[np.maximum(rows - lag, 0)])
        known = (rows - lag >= firsts) & np.isfinite(changes)
        counts = np.bincount(owners[known], minlength=len(batch))
        errors.append(np.bincount(owners[known], changes[known], len(batch)) / np.where(counts, counts, np.nan))
    level = np.bincount(owners, np.nan_to_num(np.abs(batch.values[rows]), posinf=0.0), len(batch)) / np.maximum(
        lengths, 1
    )
    return np.where(np.isnan(errors[0]), level, np.fmin(*errors))


def moved_with_points(limits: Floats, old: Floats, new: Floats, floors: Floats) -> Floats:
    """Limits after their points have moved. Between a floor and its point a limit is scaled, so zero stays zero."""
    with np.errstate(all="ignore"):
        share = np.where(np.isfinite(floors) & (old > floors), np.clip((limits - floors) / (old - floors), 0, 1), 1.0)
    return limits + share * (new - old)
