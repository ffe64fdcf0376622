"""How often `lw.stock`'s reorder points and the limits of totals held, on the daily and weekly tasks.

A reorder point in whole units can only meet its target or pass it, so one unit less is scored too.
"""

import importlib
import sys

import polars as pl

import lagwise as lw
from benchmarks.field import FIELD

LEAD_TIMES = {"1d": (3, 7, 14), "1w": (2, 4)}


def held(history: pl.DataFrame, hidden: pl.DataFrame, task: dict, lead_time: int) -> pl.DataFrame:
    """A row for each series."""
    coming = hidden.group_by("unique_id", maintain_order=True).head(lead_time)
    options = {"regressors": task["regressors"], "future": coming.drop("y")} if task["regressors"] else {}
    options |= {} if history["ds"].dtype.is_temporal() else {"season": 52}
    rows = coming.group_by("unique_id").agg(pl.col("y").sum())
    totals = lw.forecast(history, lead_time, levels=80, per="horizon", **options)
    rows = rows.join(totals.select("unique_id", "lo_80", "hi_80"), on="unique_id")
    checks = {"total_80": pl.col("y").is_between("lo_80", "hi_80")}
    for service in (90, 95):
        points = lw.stock(history, lead_time, service, **options).select(
            "unique_id", **{f"at {service}": "reorder_point"}
        )
        rows = rows.join(points, on="unique_id")
        checks[f"service_{service}"] = pl.col("y") <= pl.col(f"at {service}")
        checks[f"one_less_{service}"] = pl.col("y") < pl.col(f"at {service}")
    return rows.select(**checks)


if __name__ == "__main__":
    sys.path.append(str(FIELD))
    score, results = importlib.import_module("score"), []
    for name, task in score.tasks_in(score.TASKS).items():
        if lead_times := LEAD_TIMES.get(task["frequency"]):
            windows = list(score.windows(score.TASKS, name, task))
            cases = pl.concat([held(*window, task, lead_time) for window in windows for lead_time in lead_times])
            results.append(cases.select(pl.lit(name).alias("task"), pl.len(), pl.all().mean() * 100))
    table = pl.concat(results, how="vertical_relaxed")
    with pl.Config(tbl_rows=-1, tbl_cols=-1, float_precision=1):
        print(table, table.drop("task", "len").mean(), sep="\n")
