"""Simulated stores in the shape of the M5 competition: at scale 1, 30,000 daily series under 12,000 totals.

The model is seasonal naive wherever only the work on the hierarchy is of interest.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

import lagwise as lw
from benchmarks.harness import Case

TREE = "state/store * category/department/item"
COLUMNS = ["state", "store", "category", "department", "item"]
DAYS, HORIZON = 365, 28


def stores(items: int) -> pl.DataFrame:
    rng, (store, item) = np.random.default_rng(0), np.divmod(np.arange(10 * items), items)
    names = zip(COLUMNS, (store % 3, store, item % 7 // 3, item % 7, item))
    ids = pl.DataFrame({name: [f"{name}{code}" for code in codes] for name, codes in names}).cast(pl.Categorical)
    rates = np.outer(rng.lognormal(0, 1, len(item)), 1 + 0.3 * np.sin(np.arange(DAYS) * 2 * np.pi / 7))
    days = pl.DataFrame({"ds": np.datetime64("2025-01-01") + np.arange(DAYS)})
    return ids.join(days, how="cross", maintain_order="left_right").with_columns(y=rng.poisson(rates).ravel() * 1.0)


def by_hierarchicalforecast(rows: pl.DataFrame) -> object:
    """Its sparse structural reconciliation of points; it offers no limits for sparse methods."""
    from hierarchicalforecast.core import HierarchicalReconciliation
    from hierarchicalforecast.methods import MinTraceSparse
    from hierarchicalforecast.utils import aggregate

    spec = [["all", *COLUMNS[:outer], *COLUMNS[2 : 2 + inner]] for outer in range(3) for inner in range(4)]
    table = rows.with_columns(pl.col(COLUMNS).cast(pl.String), all=pl.lit("all")).to_pandas()
    history, sums, tags = aggregate(table, spec, sparse_s=True)
    base = history.groupby("unique_id").tail(HORIZON).rename(columns={"y": "naive"})
    base["ds"] += np.timedelta64(HORIZON, "D")
    return HierarchicalReconciliation([MinTraceSparse("wls_struct")]).reconcile(Y_hat_df=base, S_df=sums, tags=tags)


def cases(scale: float) -> Iterator[Case]:
    plan = partial(lw.forecast, horizon=HORIZON, threads=1)
    for items in (int(300 * scale), int(3000 * scale)):
        rows = stores(items)
        cheap = partial(plan, rows, model="seasonal-naive", hierarchy=TREE, reconcile="structural")
        name, count = f"{10 * items:,} series", 10 * items
        yield Case(
            f"{name}, seasonal naive", cheap, partial(by_hierarchicalforecast, rows), "hierarchicalforecast", count
        )
        alone = partial(plan, rows, id=COLUMNS)
        yield Case(f"{name}, Auto", partial(plan, rows, hierarchy=TREE), alone, "no hierarchy", count)
