"""The ways to reconcile, on the two hierarchies in the folder named by LAGWISE_FIELD.

The last window of each is the test. The windows before it are for validation, and chose the default.
"""

import argparse

import numpy as np
import polars as pl

import lagwise as lw
from benchmarks.field import FIELD
from lagwise.models.rolling import known_future
from lagwise.workflow.totals.reconcile import METHODS

SETS = {"tourism_quarterly": ("state/region * purpose", 8, 5), "m5_one_store": ("cat/dept/item", 28, 3)}


def unreconciled(test: lw.Backtest) -> np.ndarray:
    """Each total's and series' own forecasts from the same origins, (windows, rows, horizon)."""
    batch, model, points = test.panel.batch, lw.Auto(), np.full(test.actual.shape, np.nan)
    for window, cuts in enumerate(test.cuts):
        begun = np.flatnonzero(cuts)
        past = batch.windows(begun, 0 * begun, cuts[begun])
        future = known_future(batch, begun, cuts[begun], test.plan.horizon)
        points[window, begun] = model.predict(model.estimate(past), past, future).point
    return points


def by_level(test: lw.Backtest, points: np.ndarray, windows: slice) -> dict[str, np.ndarray]:
    """Each row's RMSE and MASE over a window, averaged over the windows and then within each level."""
    levels, errors = test.panel.ids["level"], (test.actual - points)[windows]
    with np.errstate(all="ignore"):
        rows = {
            "rmse": np.sqrt(np.mean(errors**2, axis=2)),
            "mase": np.abs(errors).mean(axis=2) / test.scales[0, windows],
        }
    masks = [(levels == level).to_numpy() for level in levels.unique(maintain_order=True)]
    return {
        name: np.array([*(np.nanmean(scores[:, mask]) for mask in masks), np.nanmean(scores)])
        for name, scores in rows.items()
    }


def compare(name: str, methods: list[str]) -> None:
    hierarchy, horizon, windows = SETS[name]
    rows = pl.read_parquet(FIELD / "hierarchies" / f"{name}.parquet")
    tests = {each: lw.backtest(rows, "auto", horizon, windows, hierarchy=hierarchy, reconcile=each) for each in methods}
    first = tests[methods[0]]
    points = {"unreconciled": unreconciled(first)} | {
        each: tests[each].runs["Auto"].columns["forecast"] for each in tests
    }
    print(f"\n{name}: the mean over levels of the ratio to the unreconciled forecasts; then the means over all rows")
    for part, chosen in (("validation", slice(-1)), ("test", slice(-1, None))):
        base = by_level(first, points["unreconciled"], chosen)
        for method, made in points.items():
            scores = by_level(first, made, chosen)
            ratios = "  ".join(f"{key} {np.mean(scores[key][:-1] / base[key][:-1]):.3f}" for key in scores)
            print(f"{part:11}{method:13}{ratios}    RMSE {scores['rmse'][-1]:.2f}  MASE {scores['mase'][-1]:.3f}")
    whole = lw.backtest(rows, "auto", horizon, windows, hierarchy=hierarchy, per="horizon")
    for title, test in (("each step", first), ("the horizon's total", whole)):
        board = test.leaderboard("level").filter(model="Auto")
        print(
            f"80% limits, {title}:",
            ", ".join(f"{level} {held:.0f}" for level, held in board["level", "coverage_80"].rows()),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--methods", nargs="+", default=list(METHODS))
    arguments = parser.parse_args()
    for each in arguments.sets:
        compare(each, arguments.methods)
