"""How often the range that a report gives to the sum of series without a hierarchy holds what then happened.

The tables are in the folders named by LAGWISE_DATA and LAGWISE_FIELD.
"""

import numpy as np
import polars as pl

from benchmarks.field import FIELD
from benchmarks.harness import DATA
from lagwise.report.html.outlook import Outlook
from lagwise.report.html.ranges import ranges_of
from lagwise.workflow.job import Job
from lagwise.workflow.pipeline import run


def check(name: str, rows: pl.DataFrame, horizon: int, windows: int) -> None:
    totals, ids = rows.group_by("ds").agg(pl.sum("y")).sort("ds"), rows.drop("ds", "y").columns
    whole, periods = {80: 0, 95: 0}, {80: 0.0, 95: 0.0}
    for back in range(horizon, horizon * windows + 1, horizon):
        outcome = run(Job.of(horizon=horizon, id=ids), rows.filter(pl.col("ds") < totals["ds"][-back]), threads=1)
        ranges, actual = ranges_of(Outlook(outcome), np.arange(1), threads=1), totals["y"].to_numpy()[-back:][:horizon]
        for level in whole:
            low, high = f"lo_{level}", f"hi_{level}"
            whole[level] += int(ranges.over_horizon[low][0] <= actual.sum() <= ranges.over_horizon[high][0])
            periods[level] += np.mean((ranges.by_step[low][0] <= actual) & (actual <= ranges.by_step[high][0]))
    shares = f"{periods[80] / windows:.0%} and {periods[95] / windows:.0%}"
    print(f"| {name} | {windows} of {horizon} periods | {whole[80]} and {whole[95]} | {shares} |")


if __name__ == "__main__":
    check("Car parts", pl.read_csv(DATA / "carparts.csv.gz", try_parse_dates=True, null_values="NA"), 3, 8)
    check("Australian tourism", pl.read_parquet(FIELD / "hierarchies" / "tourism_quarterly.parquet"), 4, 10)
    store = pl.read_parquet(FIELD / "hierarchies" / "m5_one_store.parquet")
    check("Every tenth item of an M5 store", store.filter(pl.col("item").rank("dense") % 10 == 0), 28, 8)
