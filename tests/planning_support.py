"""A small chain of shops, for the tests of totals, knowledge, stock and scores."""

from datetime import date

import numpy as np
import polars as pl

TREE = "region/store * product"
IDS = ["region", "store", "product"]
STORES = {"Oslo": "north", "Umea": "north", "Rome": "south", "Bari": "south", "Faro": "south"}


def months(count, first="2020-01"):
    return (np.datetime64(first) + np.arange(count)).astype("M8[D]")


def shops(length=60, seed=0):
    """Monthly from January 2020, with a season and with shocks that all the series share."""
    rng, frames = np.random.default_rng(seed), []
    common = rng.normal(0, 0.05, length)
    for store, region in STORES.items():
        for phase, product in enumerate(["hose", "rake"]):
            season = 1 + 0.4 * np.sin(2 * np.pi * (np.arange(length) - 3 - phase) / 12)
            units = rng.uniform(50, 300) * season * (1 + common + rng.normal(0, 0.05, length))
            frames.append(
                pl.DataFrame(
                    {"region": region, "store": store, "product": product, "month": months(length), "units": units}
                )
            )
    return pl.concat(frames)


def until(rows, year, month):
    return rows.filter(pl.col("month") <= date(year, month, 1))


def assert_adds_up(plan, column="forecast", time="month"):
    bottom = plan.filter(pl.col("level") == "/".join(IDS))
    totals = plan.filter(pl.col("level") != "/".join(IDS))
    assert totals.height
    for (level,), rows in totals.group_by("level"):
        keys = [name for name in IDS if name in level.split("/")]
        sums = bottom.group_by(*keys, time).agg(summed=pl.col(column).sum())
        paired = rows.join(sums, on=[*keys, time])
        assert paired.height == rows.height
        np.testing.assert_allclose(paired[column], paired["summed"], rtol=1e-12, atol=1e-9)
