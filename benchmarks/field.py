"""Accuracy and CPU time on real business data, beside Chronos-2 in the same run, both on one thread.

The tasks and their scorer, `score.py`, are in the folder named by LAGWISE_FIELD.
"""

import argparse
import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

FIELD = Path(os.environ.get("LAGWISE_FIELD", Path(__file__).parents[2] / "shared" / "field"))


def by_chronos() -> Callable[..., tuple[np.ndarray, np.ndarray]]:
    """In batches of 32, on the last 2,048 values (4,096 for a few series), with regressors as known covariates."""
    import torch
    from chronos import Chronos2Pipeline

    torch.set_num_threads(1)
    pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")

    def predict(history: pl.DataFrame, future: pl.DataFrame, task: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        inputs, context = [], 4096 if task["series"] < 5 else 2048
        for past, coming in zip(history.partition_by("unique_id"), future.partition_by("unique_id")):
            past = past.tail(context)
            known = {
                key: {name: rows[name].cast(pl.Float32).to_numpy(writable=True) for name in task["regressors"]}
                for key, rows in (("past_covariates", past), ("future_covariates", coming))
            }
            inputs.append({"target": past["y"].cast(pl.Float32).to_numpy(writable=True)} | known)
        deciles = torch.cat(pipeline.predict_quantiles(inputs, task["horizon"], batch_size=32)[0]).reshape(-1, 9)
        return deciles[:, 4].double().numpy(), deciles.double().numpy()

    return predict


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--model", default="auto")
    arguments = parser.parse_args()
    sys.path.append(str(FIELD))
    score = importlib.import_module("score")
    ours, peer = (
        score.compare(score.TASKS, predict, arguments.tasks)
        for predict in (score.by_lagwise(arguments.model), by_chronos())
    )
    table = pl.DataFrame(
        {
            "task": ours["task"],
            "quantile loss": ours["quantile"] / peer["quantile"],
            "point error": ours["point"] / peer["point"],
            "80% held": ours["held_80"],
            "ms": ours["ms"],
            "Chronos-2's ms": peer["ms"],
            "times less CPU": peer["ms"] / ours["ms"],
        }
    )
    means = table.select(pl.lit("geometric mean").alias("task"), pl.exclude("task").log().mean().exp())
    with pl.Config(tbl_rows=-1, float_precision=3, tbl_formatting="MARKDOWN", tbl_hide_column_data_types=True):
        print(pl.concat([table, means]))
    tasks = score.tasks_in(score.TASKS)
    forecasts = np.array([tasks[name]["series"] * tasks[name]["windows"] for name in ours["task"]])
    own_seconds, peer_seconds = (forecasts @ scores["ms"].to_numpy() / 1000 for scores in (ours, peer))
    print(f"In all: {own_seconds:.2f} s against {peer_seconds:.0f} s")
